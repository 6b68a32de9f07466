"""The NAT's state proxy. It chooses each new flow's port, and takes it back when the core has forgotten the flow."""

import heapq
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from ipaddress import IPv4Address, IPv4Network
from typing import NamedTuple

from nfweave.fpga.cores.aliases import Alias, Aliases
from nfweave.fpga.cores.base import Alert, Commit, Core, Lease, Shape, Signal
from nfweave.fpga.cores.table import (
    Entry,
    FlowTable,
    hash_of,
    load_transitions,
    microseconds,
    note_of,
    pack_key,
    unpack_key,
)
from nfweave.fpga.registers import Bus, drop_reasons
from nfweave.models.connections import ICMP, TCP, State, idle_time
from nfweave.models.drivers import RefusedError
from nfweave.models.flows import HASHES, FlowKey, FlowRecord
from nfweave.models.ports import Binding, Ports

_PROTOCOLS = ICMP, TCP, 17
_POLLS = 1000
"""An answer takes a few. It takes more only while no packet can leave the core."""
_HIGHEST = (1 << 32) - 1
"""Of a version, and of the core's patience."""


@dataclass
class _Chain:
    slot: int
    public: IPv4Network
    ports: Ports = field(default_factory=Ports)
    flows: dict[FlowKey, "_Flow"] = field(default_factory=dict)
    outside: dict[FlowKey, "_Flow"] = field(default_factory=dict)
    """The same, by their keys once translated."""


@dataclass(order=True)
class _Flow:
    due: int
    """It cannot have expired before this time."""
    chain: _Chain = field(compare=False)
    key: FlowKey = field(compare=False)
    binding: Binding = field(compare=False)
    barred: bool = field(compare=False)

    @property
    def alias(self) -> Alias:
        return Alias(self.chain.slot, pack_key(self.binding.outside(self.key)), int(self.key.src), self.key.src_port)

    @property
    def held(self) -> bool:
        return self.chain.flows.get(self.key) is self


class _Arrival(NamedTuple):
    record: FlowRecord
    binding: Binding
    state: State


class Nat(Core):
    """The core counts a flow's binding as a change, so its versions are one above their records'."""

    function = "nat"
    block = "translate_source"
    has_flows = True

    def __init__(self, window: Bus, shape: Shape, clock: Callable[[], int]) -> None:
        super().__init__(window, shape, clock)
        self.table = FlowTable(self.registers.part("flows"), shape.depth, clock)
        load_transitions(self.registers.part("steps"))
        self._aliases = Aliases(self.registers)
        self._value = self.registers.block.layouts["flow"]
        self._chains: dict[int, _Chain] = {}
        self._agenda: list[_Flow] = []
        """A heap, by when each must be looked for in the core."""

    def prepare(self, slot: int, lease: Lease) -> Commit:
        public = IPv4Network(self.settings(lease)["public"])
        reserved = self._reserved() | {slot: lease.role.flows}
        self.table.check(self.function, reserved)

        def commit() -> None:
            self.table.share(self._reserved() | {slot: lease.role.flows})
            chain = self._chains.setdefault(slot, _Chain(slot, public))
            chain.public = public
            for flow in list(chain.flows.values()):
                denied = flow.binding.address not in public
                if denied and not lease.tentative:
                    self._end(flow)
                elif denied != flow.barred:
                    flow.barred = denied
                    self.table.bar(slot, pack_key(flow.key), denied)

        return commit

    def forget(self, slot: int) -> None:
        for flow in list(self._chains.pop(slot).flows.values()):
            self._release(flow)
        self.table.clear(slot)
        self.table.share({other: flows for other, flows in self._reserved().items() if other != slot})

    def handle(self, signal: Signal) -> Iterable[Alert]:
        """If the core cannot take an answer now, the flow's packets time out."""
        _, miss = self.registers.block.event(signal.data)
        if self._settled() is None:
            return ()
        self.upkeep()
        chain, key = self._chains.get(signal.slot), unpack_key(miss["key"])
        # A record may have come since the miss.
        known = chain.flows.get(key) if chain else None
        if known and not self._entry(known):
            self._release(known)
            known = None
        flow = known or (self._bind(chain, key) if chain else "no_binding")
        ticket = {"number": miss["number"], "serial": miss["serial"]}
        if isinstance(flow, str) or flow.barred:
            reason = flow if isinstance(flow, str) else "no_binding"
            self.registers["answer"].write(**ticket, drop=drop_reasons().index(reason))
        else:
            self.registers["answer"].write(**ticket, address=int(flow.binding.address), port=flow.binding.port)
            if self._settled() is False and not known:
                self._release(flow)
        return ()

    def upkeep(self) -> None:
        now = self.clock()
        while self._agenda and self._agenda[0].due <= now:
            flow = heapq.heappop(self._agenda)
            if flow.held and (entry := self._entry(flow)):
                flow.due = max(min(entry.expires, now + _shortest_life(flow.key)), now + 1)
                heapq.heappush(self._agenda, flow)
            elif flow.held:
                self._release(flow)

    def records(self, slot: int) -> Iterable[FlowRecord]:
        return self.changed(slot, 0)

    def mark(self) -> int:
        return self.table.mark()

    def changed(self, slot: int, since: int) -> Iterable[FlowRecord]:
        return [self._record(entry) for entry in self.table.entries(slot, since) if not self._waits(entry)]

    def migrate(self, slot: int, arriving: Sequence[FlowRecord], leaving: Collection[FlowKey]) -> None:
        chain, gone = self._chains[slot], {key for key in leaving if _can_hold(key)}
        # No ticket may close meanwhile: a refusal puts back what was deleted, waiting flows too.
        with self._without_timeouts():
            newer = self._newer(chain, arriving, gone)
            # Of two flows with one outside key, the later is kept.
            claims = {each.binding.outside(key): key for key, each in newer.items()}
            kept = {key: newer[key] for key in claims.values()}
            rivals = {chain.outside[outside].key for outside in claims.keys() & chain.outside.keys()}
            gone |= (rivals | newer.keys()) - kept.keys()
            entries = [self._arrival(chain, each) for each in kept.values()]
            self.table.exchange(slot, [pack_key(key) for key in gone], entries)
        for key in (gone | kept.keys()) & chain.flows.keys():
            if key in gone or chain.flows[key].binding != kept[key].binding:
                self._release(chain.flows[key])
        for key, each in kept.items():
            if key not in chain.flows:
                chain.ports.adopt(key, each.binding)
                if not self._hold(chain, key, each.binding):
                    self.table.delete(slot, pack_key(key))

    def _newer(self, chain: _Chain, records: Sequence[FlowRecord], gone: set[FlowKey]) -> dict[FlowKey, _Arrival]:
        """The records to take. A waiting flow that one replaces is added to `gone`."""
        newer: dict[FlowKey, _Arrival] = {}
        for arrival in map(_read, records):
            key, version = arrival.record.key, arrival.record.version
            allowed = self.leases[chain.slot].tentative or arrival.binding.address in chain.public
            if not (allowed and _can_hold(key)) or (key in newer and newer[key].record.version >= version):
                continue
            own = None if key in gone else self.table.get(chain.slot, pack_key(key))
            if own and self._waits(own):
                gone.add(key)
            if not own or key in gone or own.version <= version:
                newer[key] = arrival
        return newer

    def _bind(self, chain: _Chain, key: FlowKey) -> _Flow | str:
        """A new flow, or why its packets are dropped."""
        hashes = self.leases[chain.slot].hashes_around(key.flow_hash())
        binding = chain.ports.take(key, chain.public, hashes, chain.outside.__contains__)
        return (self._hold(chain, key, binding) or "table_full") if binding else "no_ports"

    def _hold(self, chain: _Chain, key: FlowKey, binding: Binding) -> _Flow | None:
        """Keep a flow that has its port, and lead its replies to it. None if there is no room."""
        # The core evicts borrowed entries without a word. Their aliases must not crowd the others out.
        if sum(len(each.flows) for each in self._chains.values()) >= self.shape.depth * 9 // 8:
            for evicted in [each for each in self._agenda if each.held and not self._entry(each)]:
                self._release(evicted)
        flow = _Flow(self.clock() + _shortest_life(key), chain, key, binding, binding.address not in chain.public)
        if not self._aliases.add(flow.alias):
            chain.ports.release(key)
            return None
        chain.flows[key] = chain.outside[binding.outside(key)] = flow
        if len(self._agenda) > 2 * self.shape.depth:
            self._agenda = sorted(each for each in self._agenda if each.held)
        heapq.heappush(self._agenda, flow)
        return flow

    def _release(self, flow: _Flow) -> None:
        self._aliases.remove(flow.alias)
        flow.chain.ports.release(flow.key)
        del flow.chain.flows[flow.key], flow.chain.outside[flow.binding.outside(flow.key)]

    def _end(self, flow: _Flow) -> None:
        if self._entry(flow):
            self.table.delete(flow.chain.slot, pack_key(flow.key))
        self._release(flow)

    def _entry(self, flow: _Flow) -> Entry | None:
        """None once the flow has ended, even if its key has opened another that waits."""
        entry = self.table.get(flow.chain.slot, pack_key(flow.key))
        return None if entry is None or self._waits(entry) else entry

    def _waits(self, entry: Entry) -> bool:
        return bool(self._value.unpack(entry.value)["waits"])

    def _record(self, entry: Entry) -> FlowRecord:
        key, value = unpack_key(entry.key), self._value.unpack(entry.value)
        state: dict[str, int | str] = {"address": str(IPv4Address(value["address"])), "port": value["port"]}
        if value["state"]:
            state["tcp"] = State(value["state"]).name.lower()
        return FlowRecord(key, hash_of(entry.note, key), (entry.version - 1) & _HIGHEST, state)

    def _arrival(self, chain: _Chain, arrival: _Arrival) -> tuple[Entry, int]:
        record, binding, state = arrival
        value = self._value.pack(address=int(binding.address), port=binding.port, state=state)
        version, barred = min(record.version + 1, _HIGHEST), binding.address not in chain.public
        entry = Entry(chain.slot, pack_key(record.key), value, version, note_of(record.hash), barred)
        return entry, microseconds(idle_time(record.key.proto, state))

    def _settled(self) -> bool | None:
        """Whether the last answer was taken, once the core is done with it. None if the core is held up."""
        for _ in range(_POLLS):
            if not (status := self.registers["answering"].fields())["busy"]:
                return bool(status["taken"])
        return None

    @contextmanager
    def _without_timeouts(self) -> Iterator[None]:
        patience = self.registers["patience"].read()
        self.registers["patience"].write(_HIGHEST)
        try:
            yield
        finally:
            self.registers["patience"].write(patience)

    def _reserved(self) -> dict[int, int]:
        return {slot: lease.role.flows for slot, lease in self.leases.items()}


def _shortest_life(key: FlowKey) -> int:
    """In microseconds, after any packet. A TCP flow may be reset by its next."""
    return microseconds(idle_time(key.proto, State.RESET))


def _can_hold(key: FlowKey) -> bool:
    return key.src.version == 4 and key.proto in _PROTOCOLS


def _read(record: FlowRecord) -> _Arrival:
    if not (0 <= record.hash < HASHES and 0 <= record.version <= _HIGHEST):
        raise RefusedError("a flow's record must have a hash of 16 bits and a version of 32")
    address, port = record.state.get("address"), record.state.get("port")
    states = {each.name.lower(): each for each in State}
    state = states.get(str(record.state.get("tcp", "established")))
    if not isinstance(port, int) or not 0 <= port <= 0xFFFF:
        raise RefusedError("a flow's record has no `port`, or a wrong one")
    if state is None:
        raise RefusedError("a flow's record has a wrong `tcp`")
    try:
        return _Arrival(record, Binding(IPv4Address(str(address)), port), state)
    except ValueError:
        raise RefusedError("a flow's record has no `address`, or a wrong one") from None
