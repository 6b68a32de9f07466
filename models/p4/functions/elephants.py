"""The host's side of elephant_detector.p4."""

from collections.abc import Mapping, Sequence
from typing import Any

from nfweave.models.drivers import RefusedError
from nfweave.models.flows import FlowRecord
from nfweave.models.p4.functions import tracking
from nfweave.models.p4.functions.cells import Cell, Cells, Tag, key_of
from nfweave.models.p4.memory import Memory

_TOTALS = "elephants", "untracked"
"""The cells of the counter `totals`, and of the host's books."""


class ElephantDetector(tracking.Tracker):
    function, block = "elephant_detector", "detect_elephants"
    registers = (*tracking.Tracker.registers, "sizes")
    restless = ("values", "versions", "sizes")

    def _config(self) -> Mapping[str, Any]:
        params = self.settings | {"idle_timeout": tracking.microseconds(self.settings["idle_timeout"])}
        return {"tables": {"settings": {"default": {"action": "configure", "params": params}}}}

    def heard(self, memory: Memory, digest: str, values: Sequence[int]) -> dict[str, Any] | None:
        ends, ports, octets = values
        if digest == "crowded_t" and not (octets := self._count(memory, (ends, ports), octets)):
            return None
        key = key_of(ends, ports)
        return {"kind": "elephant", "key": key, "text": f"the flow has carried {octets} bytes"}

    def _count(self, memory: Memory, tag: Tag, length: int) -> int:
        """Do as the program would have with room. Gives the flow's size, if this makes it an elephant."""

        def add(cells: Cells, _: object) -> None:
            nonlocal total, size
            _, ports, life, version, before = cells.get(tag) or (*tag, 0, 1 << 32, 0)
            size, now = before + length, memory.now()
            elephant = bool(tracking.state_of(life)) or size >= self.settings["elephant_bytes"]
            renewed = tracking.life(now, self.settings["idle_timeout"], elephant)
            if not cells.put((tag[0], ports, renewed, tracking.version((version >> 32) + 1, now), size)):
                total = "untracked"
            else:
                total = "elephants" if elephant and not tracking.state_of(life) else None

        total: str | None = None
        size = 0
        try:
            self._each(memory, [tag], add)
        except RefusedError:
            total = "untracked"
        if total:
            tracking.add_to_books(memory, _TOTALS.index(total))
        return size if total == "elephants" else 0

    def settle(self, memory: Memory) -> None:
        """No settings deny a flow."""

    def report(self, memory: Memory) -> dict[str, Any]:
        parts = zip(_TOTALS, memory.counter("totals")[0], memory.read("books", 0, len(_TOTALS)), strict=True)
        return {name: switch + host for name, switch, host in parts}

    def _state(self, cell: Cell) -> tracking.State:
        return {name: value for name, value in (("octets", cell[4]), ("elephant", tracking.state_of(cell[2]))) if value}

    def _cell(self, record: FlowRecord, now: int) -> Cell:
        elephant = tracking.field(record.state, "elephant", tracking.below(256), "0")
        life = tracking.life(now, self.settings["idle_timeout"], bool(elephant))
        octets = tracking.field(record.state, "octets", tracking.below(1 << 63), "0")
        return tracking.cell_of(record, life, tracking.version(record.version, now), octets)
