"""The host's side of the monitor and the elephant detector. They drop no packet for want of room."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from itertools import chain
from typing import Any, ClassVar

from nfweave.models.agents.messages import key_rows
from nfweave.models.drivers import RefusedError
from nfweave.models.flows import FlowRecord
from nfweave.models.p4.functions import tracking
from nfweave.models.p4.functions.base import PORTS, Host
from nfweave.models.p4.functions.cells import Cell, Cells, Tag, key_of, tag_in
from nfweave.models.p4.memory import Memory

_UNTRACKED, _ELEPHANTS = 0, 3
"""Cells of the counter `totals`, and of the host's books. Between them is one for each of a chain's ports."""
_TALLY = "packets", "octets", "reverse_packets", "reverse_octets"
_LISTED = 10
_ROW = 2 + len(_TALLY)
"""The cells of a listed flow: its key, and its tally."""


class _Counting(tracking.Tracker):
    counts: ClassVar[tuple[str, ...]]
    """What a record calls the registers after `versions`."""

    @classmethod
    def _macros(cls, flows: int) -> dict[str, int]:
        totals = {"UNTRACKED": _UNTRACKED, "ELEPHANTS": _ELEPHANTS, "TOTALS": _ELEPHANTS + 1}
        return super()._macros(flows) | totals | {"LARGEST_CELLS": _LISTED * _ROW}

    def _config(self) -> Mapping[str, Any]:
        params = self.settings | {"idle_timeout": tracking.microseconds(self.settings["idle_timeout"])}
        return {"tables": {"settings": {"default": {"action": "configure", "params": params}}}}

    def _count(self, memory: Memory, tag: Tag, amounts: Sequence[int]) -> tuple[Cell, Cell] | None:
        """Do as the program would have with room. Gives the flow's cell before and after, if there is any."""
        change: tuple[Cell, Cell] | None = None

        def add(cells: Cells, _: Tag) -> None:
            nonlocal change
            before, now = cells.get(tag) or (*tag, 0, tracking.version(1, 0), *[0] * len(amounts)), memory.now()
            counts = [had + more for had, more in zip(before[4:], amounts, strict=True)]
            life = tracking.life(now, self.settings["idle_timeout"], tracking.state_of(before[2]) | self._marks(counts))
            after = (*before[:2], life, tracking.version((before[3] >> 32) + 1, now), *counts)
            change = (before, after) if cells.put(after) else None

        try:
            self._each(memory, [tag], add)
        except RefusedError:
            change = None
        if change is None:
            tracking.add_to_books(memory, _UNTRACKED)
        return change

    def _marks(self, counts: Sequence[int]) -> bool:
        return False

    def _total(self, memory: Memory, index: int) -> int:
        return memory.counter("totals")[0][index] + memory.read("books", index, 1)[0]

    def settle(self, memory: Memory) -> None:
        """No settings deny a flow."""

    def drops(self, memory: Memory) -> Counter[str]:
        return Host.drops(self, memory)

    def _state(self, cell: Cell) -> tracking.State:
        fields = (*zip(self.counts, cell[4:], strict=True), ("elephant", tracking.state_of(cell[2])))
        return {name: value for name, value in fields if value}

    def _cell(self, record: FlowRecord, now: int) -> Cell:
        counts = [tracking.field(record.state, name, tracking.below(1 << 63), "0") for name in self.counts]
        elephant = tracking.field(record.state, "elephant", tracking.below(256), "0")
        life = tracking.life(now, self.settings["idle_timeout"], bool(elephant))
        return tracking.cell_of(record, life, tracking.version(record.version, now), *counts)


class ElephantDetector(_Counting):
    function, block, counts = "elephant_detector", "detect_elephants", ("octets",)
    registers = (*tracking.Tracker.registers, "sizes")
    restless = registers[2:]

    def heard(self, memory: Memory, digest: str, values: Sequence[int]) -> dict[str, Any] | None:
        ends, ports, octets, *_ = values
        if digest == "crowded_t":
            change = self._count(memory, (ends, ports), [octets])
            if not change or tracking.state_of(change[0][2]) == tracking.state_of(change[1][2]):
                return None
            tracking.add_to_books(memory, _ELEPHANTS)
            octets = change[1][4]
        return {"kind": "elephant", "key": key_of(ends, ports), "text": f"the flow has carried {octets} bytes"}

    def _marks(self, counts: Sequence[int]) -> bool:
        return bool(counts[0] >= self.settings["elephant_bytes"])

    def report(self, memory: Memory) -> dict[str, Any]:
        return {"elephants": self._total(memory, _ELEPHANTS), "untracked": self._total(memory, _UNTRACKED)}


class Monitor(_Counting):
    function, block, counts = "monitor", "count_flows", _TALLY
    registers = (*tracking.Tracker.registers, *_TALLY)
    restless = registers[2:]

    def heard(self, memory: Memory, digest: str, values: Sequence[int]) -> None:
        if digest == "ended_t":
            self._keep(memory, [tuple(values)])
        else:
            ends, ports, octets, reverse = values
            self._count(memory, (ends, ports), [0, 0, 1, octets] if reverse else [1, octets, 0, 0])

    def _evicting(self, memory: Memory, ended: Sequence[Cell]) -> None:
        if ended:
            self._keep(memory, map(_row, ended))

    def _keep(self, memory: Memory, ended: Iterable[Cell]) -> None:
        rows = _largest(memory, ended)
        cells = [("largest", index, None, value) for index, value in enumerate(chain(*rows))]
        memory.swap([[*cells, ("bar", 0, None, _size(rows[-1]) if len(rows) == _LISTED else 0)]])

    def report(self, memory: Memory) -> dict[str, Any]:
        rows = _largest(memory, map(_row, self._cells(memory, whole=True).taken(ended=True)))
        keys = key_rows([key_of(row[0], row[1]) for row in rows])
        largest = [{"key": list(key), **_tally(row[2:])} for key, row in zip(keys, rows, strict=True)]
        totals = memory.counter("totals")
        whole = _tally([counts[port] for port in PORTS for counts in totals])
        return {"largest": largest, **whole, "untracked": self._total(memory, _UNTRACKED)}


def _row(cell: Cell) -> Cell:
    return *cell[:2], *cell[4:]


def _size(row: Cell) -> int:
    return row[3] + row[5]


def _tally(counts: Sequence[int]) -> dict[str, int]:
    return dict(zip(_TALLY, counts, strict=True))


def _largest(memory: Memory, more: Iterable[Cell]) -> list[Cell]:
    """Of those that are kept, and more. A flow that has had several lives is listed for its largest."""
    cells = memory.read("largest")
    rows = [*(tuple(cells[first : first + _ROW]) for first in range(0, len(cells), _ROW)), *more]
    by_key = {tag_in(row): row for row in sorted(filter(_size, rows), key=_size)}
    return sorted(by_key.values(), key=_size, reverse=True)[:_LISTED]
