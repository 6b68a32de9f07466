"""A copy of the NAT's flows. Only the host adds and ends those, so it stays true from call to call."""

from collections.abc import Iterable
from ipaddress import IPv4Address
from secrets import randbits
from typing import NamedTuple

from nfweave.models.flows import FlowKey, FlowRecord
from nfweave.models.p4.changes import Swap
from nfweave.models.p4.functions import tracking
from nfweave.models.p4.functions.base import PORTS
from nfweave.models.p4.functions.cells import Cell, Cells, tag_of
from nfweave.models.p4.memory import Memory
from nfweave.models.ports import Binding, Ports
from nfweave.models.stocks import Stock

_FORWARD, _REVERSE = PORTS
_SERIAL = 0
"""The cell of `books` that each change sets anew. The next expects it, so a stale copy writes nothing."""
_MOST_STEPS = 64


class Flow(NamedTuple):
    number: int
    """Of its record."""
    binding: Binding
    hash: int


class Bindings:
    """Changes are only planned until `commit`."""

    def __init__(self, memory: Memory, bits: int, stock: Stock | None = None) -> None:
        self.memory = memory
        self.flows: dict[FlowKey, Flow] = {}
        self.ports = Ports(stock)
        self._serial = memory.read("books", _SERIAL, 1)[0]
        self._planned: list[Swap] = []
        self._steps: list[tuple[str, int, int | None, int]] = []
        self._records: dict[int, tuple[int, ...]] = {}
        """The lives and versions that the present plan has read or written."""
        self._cells = Cells(memory, ("ends", "ports", "values"), bits, lambda cell: not cell[1])
        self._cells.read_all()
        for cell in self._cells.taken():
            if cell[1] >> 40 & 0xFF == _FORWARD:
                key, hashed, *_ = tracking.record_of(cell, 0, {})
                self.flows[key] = Flow(cell[2] >> 48, binding := _endpoint(cell), hashed)
                self.ports.adopt(key, binding)
        used = {flow.number for flow in self.flows.values()}
        self._free = [number for number in reversed(range(len(memory.read("lives")))) if number not in used]

    def inside(self, outside: FlowKey) -> FlowKey | None:
        """The flow that is translated to this key."""
        cell = self._cells.get(tag_of(outside, _REVERSE))
        return _endpoint(cell).outside(outside) if cell else None

    def is_bound(self, outside: FlowKey) -> bool:
        return self.inside(outside) is not None

    def read_records(self, keys: Iterable[FlowKey]) -> None:
        """Those that `version_of` is to be asked about."""
        numbers = list({flow.number for flow in map(self.flows.get, keys) if flow}.difference(self._records))
        self._records.update(zip(numbers, self.memory.rows(("lives", "versions"), numbers), strict=True))

    def version_of(self, key: FlowKey, now: int) -> int | None:
        """None if there is no such flow, or it is over. No packet revives one."""
        if (flow := self.flows.get(key)) is None:
            return None
        life, version = self._records[flow.number]
        return None if tracking.is_over(life, now) else version >> 32

    def add(self, record: FlowRecord, binding: Binding, life: int, now: int) -> bool:
        """The flow holds its binding in `ports` already. With no room, it gives that up and says False."""
        key, number = record.key, self._free[-1] if self._free else 0
        inward = (*tag_of(binding.outside(key), _REVERSE), number << 48 | int(key.src) << 16 | key.src_port)
        outward = tracking.cell_of(record, number << 48 | int(binding.address) << 16 | binding.port)
        if not (self._free and self._cells.put(inward) and self._cells.put(outward)):
            self._remove(key, binding)
            return False
        self.flows[key] = Flow(self._free.pop(), binding, record.hash)
        self._renew(number, life, tracking.version(record.version, now))
        return True

    def take(self, record: FlowRecord, binding: Binding, life: int, now: int) -> bool:
        """A flow that another device bound. It replaces its own record, and ends any flow with its outside key."""
        key = record.key
        if own := self.flows.get(key):
            if own[1:] == (binding, record.hash):
                self._renew(own.number, life, tracking.version(record.version, now))
                return True
            self.end(key)
        if rival := self.inside(binding.outside(key)):
            self.end(rival)
        self.ports.adopt(key, binding)
        return self.add(record, binding, life, now)

    def end(self, key: FlowKey) -> None:
        if flow := self.flows.pop(key, None):
            self._free.append(flow.number)
            self._remove(key, flow.binding)

    def sweep(self, now: int) -> None:
        if self.flows:
            self._records = (
                dict(enumerate(zip(*self.memory.read_together(("lives", "versions")), strict=True))) | self._records
            )
        for key in [key for key, flow in self.flows.items() if tracking.is_over(self._records[flow.number][0], now)]:
            self.end(key)

    def commit(self) -> bool:
        """False if the switch is not as the copy had it. The copy is then of no more use."""
        self._close_swap()
        planned, self._planned, self._records = self._planned, [], {}
        return all(self.memory.swap(planned))

    def _remove(self, key: FlowKey, binding: Binding) -> None:
        self.ports.release(key)
        self._cells.remove(tag_of(key))
        self._cells.remove(tag_of(binding.outside(key), _REVERSE))
        if self._cells.due:
            self._close_swap()

    def _renew(self, number: int, life: int, version: int) -> None:
        self._records[number] = life, version
        self._steps += ("lives", number, None, life), ("versions", number, None, version)
        if self._cells.due or len(self._steps) >= _MOST_STEPS:
            self._close_swap()

    def _close_swap(self) -> None:
        before, steps, self._steps = self._serial, [*self._cells.change(), *self._steps], []
        self._serial = randbits(64) if steps else before
        self._planned.append([("books", _SERIAL, before, self._serial), *steps])


def _endpoint(cell: Cell) -> Binding:
    """What the cell's packets are translated to."""
    return Binding(IPv4Address(cell[2] >> 16 & 0xFFFFFFFF), cell[2] & 0xFFFF)
