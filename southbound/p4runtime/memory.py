"""A program's registers and counters, through the switch's own extern."""

from array import array
from collections.abc import Callable, Sequence
from typing import Any

from finsy import GRPCStatusCode
from pydantic_core import from_json

from nfweave.models.agents.messages import in_pages
from nfweave.models.drivers import DriverError
from nfweave.models.p4 import ir
from nfweave.models.p4.changes import MOST_READ, Swap
from nfweave.models.p4.runtime import externs
from nfweave.models.p4.runtime.externs import Extern
from nfweave.southbound.p4runtime.connection import Connection
from nfweave.southbound.p4runtime.updates import update

CELLS = "cells"
SPARSE = 32
"""A cell that is read by itself costs as much as this many in a run."""
_READS, _SWAPS = 32, 128
"""In one message. The switch answers no heartbeat during one."""
_STAMPS = 1 << 32
_SCAN_MICROSECONDS = 60 * 10**6
"""Allowed for the time from `now` until a scan ends."""

Run = tuple[str, int, int]
"""One of the pipeline's registers, a start and a count."""
Locator = Callable[[str, int, int], Sequence[tuple[int, int]]]
"""From a run of a program's array to the runs of CELLS that hold it."""


def status(connection: Connection) -> dict[str, Any]:
    (answer,) = connection.read([externs.entity(Extern.STATUS)])
    return dict(from_json(externs.content(answer.extern_entry)))


def snapshots(connection: Connection, groups: Sequence[Sequence[Run]]) -> "list[array[int]]":
    """The cells of each group are from one moment, and are joined."""
    pages = in_pages([externs.entity(Extern.CELLS, runs) for runs in groups], _READS)
    return [array("Q", externs.content(each.extern_entry)) for page in pages for each in connection.read(page)]


class RemoteMemory:
    """A models.p4.memory.Memory."""

    def __init__(self, connection: Connection, program: ir.Program, locate: Locator, now: Callable[[], int]) -> None:
        self._connection, self._program, self._locate, self.now = connection, program, locate, now
        self._cells: dict[str, Sequence[int]] = {}

    def read(self, register: str, start: int = 0, count: int | None = None) -> "array[int]":
        return self.read_together([register], start, count)[0]

    def read_together(self, registers: Sequence[str], start: int = 0, count: int | None = None) -> "list[array[int]]":
        end = self._program.registers[registers[0]].size if count is None else start + count
        return self._read(registers, start, end)

    def rows(self, registers: Sequence[str], indices: Sequence[int]) -> list[tuple[int, ...]]:
        if len(indices) * SPARSE > self._program.registers[registers[0]].size:
            columns = self.read_together(registers)
            return list(zip(*(map(each.__getitem__, indices) for each in columns), strict=True))
        places = [self._places(name) for name in registers]
        pages = in_pages(indices, MOST_READ // len(registers))
        groups = [[(CELLS, own[index], 1) for index in page for own in places] for page in pages]
        return [tuple(row) for cells in snapshots(self._connection, groups) for row in in_pages(cells, len(registers))]

    def stamped(self, register: str, since: int) -> Sequence[int]:
        runs = [(CELLS, *run) for run in self._locate(register, 0, self._program.registers[register].size)]
        span = min(max(self.now() - since, 0) + _SCAN_MICROSECONDS if since else _STAMPS, _STAMPS - 1)
        (answer,) = self._connection.read([externs.entity(Extern.SCAN, (runs, since % _STAMPS, span))])
        return array("I", externs.content(answer.extern_entry))

    def counter(self, name: str) -> "tuple[array[int], array[int]]":
        (cells,) = self._read([name], 0, 2 * self._program.counters[name].size)
        return cells[::2], cells[1::2]

    def swap(self, groups: Sequence[Swap]) -> list[bool]:
        written: list[bool] = []
        for page in in_pages(groups, _SWAPS):
            placed = [[(CELLS, self._places(name)[index], *rest) for name, index, *rest in each] for each in page]
            errors = self._connection.write([update(externs.entity(Extern.SWAP, each)) for each in placed])
            if wrong := [each for each in errors.values() if each.canonical_code != GRPCStatusCode.ABORTED]:
                raise DriverError(f"the switch answered: {wrong[0].message}")
            written += [place not in errors for place in range(len(page))]
        return written

    def _places(self, register: str) -> Sequence[int]:
        """Of each of its cells, in CELLS."""
        if register not in self._cells:
            size = self._program.registers[register].size
            runs = [range(start, start + count) for start, count in self._locate(register, 0, size)]
            self._cells[register] = runs[0] if len(runs) == 1 else [place for run in runs for place in run]
        return self._cells[register]

    def _read(self, names: Sequence[str], start: int, end: int) -> "list[array[int]]":
        step = MOST_READ // len(names)
        groups = [
            [(CELLS, *run) for name in names for run in self._locate(name, first, min(step, end - first))]
            for first in range(start, end, step)
        ]
        found = [array("Q") for _ in names]
        for cells in snapshots(self._connection, groups):
            size = len(cells) // len(names)
            for place, each in enumerate(found):
                each += cells[place * size : (place + 1) * size]
        return found
