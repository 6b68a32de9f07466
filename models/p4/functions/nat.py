"""The host's side of nat.p4: the state proxy, which chooses each flow's binding."""

from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import cache, cached_property, lru_cache
from ipaddress import IPv4Address, IPv4Network
from typing import Any, TypeVar

from nfweave.models.connections import ICMP, TCP, State, idle_time
from nfweave.models.drivers import RefusedError
from nfweave.models.flow_checks import checked
from nfweave.models.flows import HASHES, FlowKey, FlowRecord
from nfweave.models.p4.functions import connections, tracking
from nfweave.models.p4.functions.base import PORTS, REASONS, Host, check_flows, entry
from nfweave.models.p4.functions.bindings import Bindings, Flow
from nfweave.models.p4.functions.cells import way_bits
from nfweave.models.p4.functions.connections import LEAVING, NO_FLOW, Kind
from nfweave.models.p4.functions.tracking import UDP
from nfweave.models.p4.memory import Memory
from nfweave.models.ports import Binding
from nfweave.models.stocks import Stock

T = TypeVar("T")

_address, _port = lru_cache(maxsize=1 << 10)(IPv4Address), tracking.below(1 << 16)

_SWEEP_EVERY, _SWEEP_IF_FULL = 60 * 10**6, 10**6
"""µs after the last, when a new flow has the ended ones' ports and cells freed first."""


class Nat(Host):
    function, block = "nat", "translate_source"
    _bindings: Bindings | None = None
    _stock: Stock | None = None
    _swept = 0

    @classmethod
    def _macros(cls, flows: int) -> dict[str, int]:
        check_flows(flows)
        sizes = {"BITS": way_bits(2 * flows), "RECORDS": max(flows, 1), "STEPS": len(_steps()["entries"])}
        return super()._macros(flows) | connections.MACROS | sizes

    @cached_property
    def _public(self) -> IPv4Network:
        return IPv4Network(self.settings["public"])

    def _config(self) -> Mapping[str, Any]:
        public = {"entries": [entry({"outside": str(self._public)}, "NoAction")]}
        return {"tables": {"kinds": connections.kinds(), "steps": _steps(), "public": public}}

    def share(self, stock: Stock, memory: Memory | None = None) -> None:
        """Give out only the ports that are leased to `stock`. It learns now of the flows that `memory` has."""
        if stock is not self._stock or memory:
            self._stock = stock
            self._bindings = self._read(memory) if memory else None

    def _read(self, memory: Memory) -> Bindings:
        return Bindings(memory, way_bits(2 * self.flows), self._stock)

    def _changing(self, memory: Memory, plan: Callable[[Bindings], T]) -> T:
        """Plan on what it knows, and read the switch afresh if that proves out of date."""
        for _ in range(tracking.ATTEMPTS):
            bindings, self._bindings = self._bindings or self._read(memory), None
            bindings.memory = memory
            try:
                result = plan(bindings)
            except RefusedError:
                if self._stock:  # it must not go by what was only planned
                    self._bindings = self._read(memory)
                raise
            if bindings.commit():
                self._bindings = bindings
                return result
        raise RefusedError("something else keeps changing the NAT's flows")

    def admit(self, memory: Memory, packets: Sequence[tuple[bytes, bool]]) -> list[str | None]:
        flows = [(tracking.key_in(frame, reverse), connections.opening(frame)) for frame, reverse in packets]

        def plan(bindings: Bindings) -> list[str | None]:
            self._swept = swept
            self._sweep(bindings, now, _SWEEP_EVERY)
            bindings.read_records(key for key, _ in flows)
            return [self._bind(bindings, key, state, now) for key, state in flows]

        now, swept = memory.now(), self._swept
        return tracking.counted(memory, self._changing(memory, plan))

    def _bind(self, bindings: Bindings, key: FlowKey, state: State, now: int) -> str | None:
        if bindings.version_of(key, now) is not None:
            return None
        bindings.end(key)
        hashes = next((each for each in self.hashes if each[0] <= key.flow_hash() < each[1]), (0, HASHES))
        record = FlowRecord(key, key.flow_hash(), 1, {})
        life = tracking.life(now, idle_time(key.proto, state), state)
        while True:
            binding = bindings.ports.take(key, self._public, hashes, bindings.is_bound)
            if binding and bindings.add(record, binding, life, now):
                bindings.ports.confirm(key)
                return None
            if not self._sweep(bindings, now, _SWEEP_IF_FULL):
                return "table_full" if binding else "no_ports"

    def _sweep(self, bindings: Bindings, now: int, gap: int) -> bool:
        if due := not 0 <= now - self._swept < gap:
            self._swept = now
            bindings.sweep(now)
        return due

    def settle(self, memory: Memory) -> None:
        def plan(bindings: Bindings) -> None:
            for key, flow in list(bindings.flows.items()):
                if flow.binding.address not in self._public:
                    bindings.end(key)

        self._changing(memory, plan)

    def records(self, memory: Memory, since: int = 0) -> list[FlowRecord]:
        if not (numbers := set(memory.stamped("versions", since))):
            return []
        flows = self._changing(memory, lambda bindings: bindings.flows)
        return _records(memory, [each for each in flows.items() if each[1].number in numbers])

    def find(self, memory: Memory, keys: Collection[FlowKey]) -> list[FlowRecord]:
        bindings = self._changing(memory, lambda bindings: bindings)
        inside = dict.fromkeys(bindings.inside(key) or key for key in keys)
        return _records(memory, [(key, bindings.flows[key]) for key in inside if key in bindings.flows])

    def migrate(
        self,
        memory: Memory,
        arriving: Sequence[FlowRecord],
        leaving: Collection[FlowKey] = (),
        *,
        tentative: bool = False,
    ) -> None:
        def plan(bindings: Bindings) -> None:
            self._swept, gone = swept, set(leaving)
            self._sweep(bindings, now, _SWEEP_EVERY)
            bindings.read_records(record.key for record, _, _ in coming if not (gone and record.key in gone))
            for key in gone.difference(record.key for record, _, _ in coming) if gone else ():
                bindings.end(key)
            for record, binding, life in coming:
                key = record.key
                if gone and key in gone:
                    gone.remove(key)
                elif (own := bindings.version_of(key, now)) is not None and own >= record.version:
                    continue
                if not bindings.take(record, binding, life, now):
                    bindings.sweep(now)
                    if not bindings.take(record, binding, life, now):
                        raise RefusedError(f"'nat' keeps {self.flows:,} flows, and has no room for those that arrive")

        now, swept = memory.now(), self._swept
        read = ((each, _binding(each), _life(each, now)) for each in checked(arriving))
        translated = (each for each in read if each[0].key.proto in (TCP, UDP, ICMP))
        coming = [each for each in translated if tentative or each[1].address in self._public]
        self._changing(memory, plan)

    def drops(self, memory: Memory) -> Counter[str]:
        return super().drops(memory) + tracking.refused(memory)


def _records(memory: Memory, flows: Sequence[tuple[FlowKey, Flow]]) -> list[FlowRecord]:
    """Of those that are not over."""
    rows, now = memory.rows(("lives", "versions"), [flow.number for _, flow in flows]), memory.now()
    return [
        FlowRecord(key, flow.hash, version >> 32, _state(flow.binding, tracking.state_of(life)))
        for (key, flow), (life, version) in zip(flows, rows, strict=True)
        if not tracking.is_over(life, now)
    ]


def _state(binding: Binding, state: int) -> tracking.State:
    return {"address": str(binding.address), "port": binding.port, **connections.tcp_field(state)}


def _binding(record: FlowRecord) -> Binding:
    return Binding(tracking.field(record.state, "address", _address), tracking.field(record.state, "port", _port))


def _life(record: FlowRecord, now: int) -> int:
    state = connections.state_in(record.key, record.state)
    return tracking.life(now, idle_time(record.key.proto, state), state)


@cache
def _steps() -> dict[str, Any]:
    situations = connections.situations()
    return {"entries": [_step(kind, state, reverse) for kind, state in situations for reverse in (False, True)]}


def _step(kind: Kind, state: State | None, reverse: bool) -> dict[str, Any]:
    match = {"kind": int(kind), "before": NO_FLOW if state is None else int(state), "direction": PORTS[reverse]}
    if kind in (Kind.OTHER, Kind.OTHER_ICMP, Kind.ICMPV6):
        return entry(match, "refuse", reason=REASONS.index("unsupported_protocol"))
    backwards = kind == (Kind.REQUEST if reverse else Kind.REPLY)
    if backwards or (state is None and (reverse or kind == Kind.ICMP_ERROR)):
        return entry(match, "refuse", reason=REASONS.index("no_binding"))
    if state is None:
        return entry(match, "ask_host")
    if kind == Kind.ICMP_ERROR or (after := connections.followed(kind, state, reverse)) is None:
        return entry(match, "step", **LEAVING)
    return entry(match, "step", **connections.entering(kind, after, state, after))
