"""The NAT's state proxy. It chooses each new flow's port, and takes it back when the core has forgotten the flow."""

import heapq
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import lru_cache
from ipaddress import IPv4Address, IPv4Network

from nfweave.fpga.cores.aliases import Alias, Aliases
from nfweave.fpga.cores.base import Alert, Commit, Lease, Shape, Signal
from nfweave.fpga.cores.table import Entry, microseconds, pack_key, unpack_key
from nfweave.fpga.cores.tracking import Fields, TrackingCore
from nfweave.fpga.cores.transitions import load_transitions
from nfweave.fpga.registers import Bus, drop_reasons
from nfweave.models.connections import ICMP, TCP, State, idle_time
from nfweave.models.flow_checks import wrong_field
from nfweave.models.flows import FlowKey, FlowRecord
from nfweave.models.ports import Binding, Ports
from nfweave.models.stocks import Stock

_PROTOCOLS = ICMP, TCP, 17
_STATES = {each.name.lower(): each for each in State}
_POLLS = 1000
"""An answer takes a few. It takes more only while no packet can leave the core."""
_FOREVER = (1 << 32) - 1
_address = lru_cache(maxsize=1 << 10)(IPv4Address)


@dataclass
class _Chain:
    slot: int
    public: IPv4Network
    ports: Ports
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


class Nat(TrackingCore):
    function = "nat"
    block = "translate_source"

    def __init__(self, window: Bus, shape: Shape, clock: Callable[[], int]) -> None:
        super().__init__(window, shape, clock)
        load_transitions(self.registers.part("steps"))
        self.aliases = Aliases(self.registers)
        self._value = self.registers.block.layouts["flow"]
        self._chains: dict[int, _Chain] = {}
        self._agenda: list[_Flow] = []
        """A heap, by when each must be looked for in the core."""
        self.new_stock: Callable[[], Stock] | None = None
        """If it is set, a chain that joins gives out only the ports that are leased to its stock."""
        self.stocks: dict[int, Stock] = {}
        """By slot."""

    def prepare_settings(self, slot: int, lease: Lease) -> Commit:
        public = IPv4Network(self.settings(lease)["public"])

        def commit() -> None:
            if slot not in self._chains:
                self.stocks |= {slot: self.new_stock()} if self.new_stock else {}
                self._chains[slot] = _Chain(slot, public, Ports(self.stocks.get(slot)))
            chain = self._chains[slot]
            chain.public = public
            for flow in list(chain.flows.values()):
                denied = flow.binding.address not in public
                if denied and not lease.tentative:
                    if self._entry(flow):
                        self.table.delete(slot, pack_key(flow.key))
                    self._release(flow)
                elif denied != flow.barred:
                    flow.barred = denied
                    self.table.bar(slot, pack_key(flow.key), denied)

        return commit

    def forget(self, slot: int) -> None:
        for flow in list(self._chains.pop(slot).flows.values()):
            self._release(flow)
        self.stocks.pop(slot, None)
        super().forget(slot)

    def handle(self, signal: Signal) -> Iterable[Alert]:
        """If the core cannot take an answer now, the flow's packets time out."""
        _, miss = self.registers.block.event(signal.data)
        if self._settled() is None:
            return ()
        self._reap()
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
        super().upkeep()
        self._reap()

    def fields(self, value: int) -> Fields:
        flow = self._value.unpack(value)
        tcp = {"tcp": State(flow["state"]).name.lower()} if flow["state"] else {}
        return {"address": str(IPv4Address(flow["address"])), "port": flow["port"], **tcp}

    def value(self, fields: Fields) -> int:
        port, state = fields.get("port"), _STATES.get(str(fields.get("tcp", "established")))
        try:
            address = _address(str(fields.get("address")))
        except ValueError:
            raise wrong_field(fields, "address") from None
        if not isinstance(port, int) or not 0 <= port <= 0xFFFF:
            raise wrong_field(fields, "port")
        if state is None:
            raise wrong_field(fields, "tcp")
        return self._value.pack(address=int(address), port=port, state=state)

    def lifetime(self, slot: int, key: FlowKey, value: int) -> int:
        return microseconds(idle_time(key.proto, State(self._value.unpack(value)["state"])))

    def admits(self, slot: int, key: int, value: int) -> bool:
        return self._binding(value).address in self._chains[slot].public

    def find(self, slot: int, keys: Collection[FlowKey]) -> Sequence[FlowRecord]:
        outside = self._chains[slot].outside
        return super().find(slot, [outside[key].key if key in outside else key for key in keys])

    def migrate(self, slot: int, arriving: Sequence[FlowRecord], leaving: Collection[FlowKey]) -> None:
        chain, gone = self._chains[slot], set(leaving)
        # No ticket may close meanwhile: a refusal puts back what was deleted, waiting flows too.
        with self._without_timeouts():
            newer = self._newer(chain, arriving, gone)
            bindings = {key: self._binding(self.value(record.state)) for key, record in newer.items()}
            # Of two flows with one outside key, the later is kept.
            claims = {binding.outside(key): key for key, binding in bindings.items()}
            kept = {key: bindings[key] for key in claims.values()}
            rivals = {chain.outside[outside].key for outside in claims.keys() & chain.outside.keys()}
            gone |= (rivals | newer.keys()) - kept.keys()
            super().migrate(slot, [newer[key] for key in kept], gone)
        for key in (gone | kept.keys()) & chain.flows.keys():
            if chain.flows[key].binding != kept.get(key):
                self._release(chain.flows[key])
        for key, binding in kept.items():
            if key not in chain.flows:
                chain.ports.adopt(key, binding)
                if not self._hold(chain, key, binding):
                    self.table.delete(slot, pack_key(key))

    def _newer(self, chain: _Chain, records: Sequence[FlowRecord], gone: set[FlowKey]) -> dict[FlowKey, FlowRecord]:
        """The records to take."""
        newer: dict[FlowKey, FlowRecord] = {}
        for record in records:
            key = record.key
            allowed = self._binding(self.value(record.state)).address in chain.public
            translated = key.src.version == 4 and key.proto in _PROTOCOLS
            if not (translated and (allowed or self.leases[chain.slot].tentative)):
                continue
            own = None if key in gone else chain.flows.get(key)
            held = newer.get(key) or (own and self._entry(own))
            if not held or held.version < record.version:
                newer[key] = record
        return newer

    def _bind(self, chain: _Chain, key: FlowKey) -> _Flow | str:
        """A new flow, or why its packets are dropped."""
        hashes = self.leases[chain.slot].hashes_around(key.flow_hash())
        binding = chain.ports.take(key, chain.public, hashes, chain.outside.__contains__)
        if not binding:
            return "no_ports"
        if flow := self._hold(chain, key, binding):
            chain.ports.confirm(key)
        return flow or "table_full"

    def _hold(self, chain: _Chain, key: FlowKey, binding: Binding) -> _Flow | None:
        """Keep a flow that has its port, and lead its replies to it. None if there is no room."""
        # The core evicts borrowed entries without a word. Their aliases must not crowd the others out.
        if sum(len(each.flows) for each in self._chains.values()) >= self.shape.depth * 9 // 8:
            for evicted in [each for each in self._agenda if each.held and not self._entry(each)]:
                self._release(evicted)
        flow = _Flow(self.clock() + _shortest_life(key), chain, key, binding, binding.address not in chain.public)
        if not self.aliases.add(flow.alias):
            chain.ports.release(key)
            return None
        if len(self._agenda) > 2 * self.shape.depth:
            self._agenda = sorted(each for each in self._agenda if each.held)
        chain.flows[key] = chain.outside[binding.outside(key)] = flow
        heapq.heappush(self._agenda, flow)
        return flow

    def _release(self, flow: _Flow) -> None:
        self.aliases.remove(flow.alias)
        flow.chain.ports.release(flow.key)
        del flow.chain.flows[flow.key], flow.chain.outside[flow.binding.outside(flow.key)]

    def _reap(self) -> None:
        """Take back the ports of flows that have expired."""
        now = self.clock()
        while self._agenda and self._agenda[0].due <= now:
            flow = heapq.heappop(self._agenda)
            if flow.held and (entry := self._entry(flow)):
                flow.due = max(min(entry.expires, now + _shortest_life(flow.key)), now + 1)
                heapq.heappush(self._agenda, flow)
            elif flow.held:
                self._release(flow)

    def _entry(self, flow: _Flow) -> Entry | None:
        """None once the flow has ended, even if its key has opened another that waits."""
        if (entry := self.table.get(flow.chain.slot, pack_key(flow.key))) is None:
            # A packet that was stamped a moment ago could still revive it, with a port that is no longer its own.
            self.table.delete(flow.chain.slot, pack_key(flow.key))
        return None if entry is None or self.waits(entry) else entry

    def waits(self, entry: Entry) -> bool:
        return bool(self._value.unpack(entry.value)["waits"])

    def _binding(self, value: int) -> Binding:
        flow = self._value.unpack(value)
        return Binding(IPv4Address(flow["address"]), flow["port"])

    def _settled(self) -> bool | None:
        """Whether the last answer was taken, once the core is done with it. None if the core is held up."""
        for _ in range(_POLLS):
            if not (status := self.registers["answering"].fields())["busy"]:
                return bool(status["taken"])
        return None

    @contextmanager
    def _without_timeouts(self) -> Iterator[None]:
        patience = self.registers["patience"].read()
        self.registers["patience"].write(_FOREVER)
        try:
            yield
        finally:
            self.registers["patience"].write(patience)


def _shortest_life(key: FlowKey) -> int:
    """In microseconds, after any packet. A TCP flow may be reset by its next."""
    return microseconds(idle_time(key.proto, State.RESET))
