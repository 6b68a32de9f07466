"""A simulated server, FPGA or P4 switch."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from nfweave.models.bookkeeping import DeviceBooks, Running
from nfweave.models.deployment import InstanceLoad
from nfweave.models.devices import DeviceType, Kind, Profile
from nfweave.models.drivers import DeviceState, Event, Pulse, RefusedError
from nfweave.models.flow_pages import Changes
from nfweave.models.flows import FlowKey, FlowRecord
from nfweave.models.holdings import ChainConfig, InstanceSpec
from nfweave.models.holds import Passage
from nfweave.models.units import MICROSECOND
from nfweave.southbound.simulated.functions import allows, handle
from nfweave.southbound.simulated.holds import WaitingRoom
from nfweave.southbound.simulated.world import SimulatedPart, World, remote

SLOWDOWN = 10.0

Rates = Mapping[tuple[str, str], Sequence[int]]
"""Bits and packets in TICKS seconds, by device and instance. As integers, they return to exactly zero."""
TICKS = 1000


@dataclass
class Abilities:
    """How functions really run, whatever planning has come to believe."""

    profiles: dict[tuple[str, Kind], Profile] = field(default_factory=dict)
    slowdowns: dict[str, float] = field(default_factory=dict)
    """By function."""


@dataclass
class _Table:
    """One chain's flows on one instance."""

    records: dict[FlowKey, FlowRecord] = field(default_factory=dict)
    marks: dict[FlowKey, int] = field(default_factory=dict)
    last: int = 0

    def forget(self, keys: Iterable[FlowKey]) -> None:
        for key in keys:
            self.records.pop(key, None)
            self.marks.pop(key, None)


class SimulatedDevice(SimulatedPart):
    def __init__(
        self, world: World, name: str, site: str, model: DeviceType, abilities: Abilities, rates: Callable[[], Rates]
    ) -> None:
        super().__init__(world, f"device:{name}", site)
        self.name = name
        self.model = model
        self._abilities = abilities
        self._rates = rates
        self._mark = 0
        """It outlasts a reboot, or an old mark would hide new flows."""

    def _start(self) -> None:
        super()._start()
        self._books = DeviceBooks(lambda resource: (self.model.capacity or {}).get(resource, 0))
        self.chains = self._books.chains
        self._instances = self._books.instances
        self._tables: dict[tuple[str, str], _Table] = {}
        """By instance and chain, for each role."""
        self._overloaded: set[str] = set()
        self.room = WaitingRoom()

    @remote
    def heartbeat(self, token: int, cursor: str | None = None) -> Pulse:
        return self._pulses.pulse(token, cursor)

    @remote
    def deploy(self, token: int, instance: InstanceSpec) -> None:
        self._admit_write(token)
        profile = self._abilities.profiles.get((instance.function or "", self.model.kind))
        if new := self._books.check_instance(instance, profile):
            self._instances[instance.name] = new

    @remote
    def destruct(self, token: int, instance: str) -> None:
        self._admit_write(token)
        self._books.check_unused(instance)
        self._overloaded.discard(instance)
        self._instances.pop(instance, None)

    @remote
    def configure(self, token: int, chain: str, config: ChainConfig | None) -> None:
        self._admit_write(token)
        if config:
            self._books.check_chain(chain, config)
        self.room.begin(chain, old := self.chains.get(chain), config)
        self.hold(chain, config)
        self.room.end(chain, old, config)

    @remote
    def passage(self, chain: str) -> Passage:
        return self.room.passage(chain, self.chains.get(chain))

    @remote
    def migrate(
        self, token: int, instance: str, chain: str, arriving: Sequence[FlowRecord], leaving: Collection[FlowKey] = ()
    ) -> None:
        self._admit_write(token)
        self._books.check_role(instance, chain)
        config = self.chains[chain]
        table, settings = self._tables[instance, chain], config.roles[instance].settings
        welcome = [record for record in arriving if config.tentative or allows(settings, record)]
        after = (table.records.keys() - leaving) | {record.key for record in welcome}
        if not self._has_entries(instance, len(after) - len(table.records)):
            raise RefusedError(f"the flow table of '{instance}' is full")
        table.forget(leaving)
        for record in welcome:
            if record.key not in table.records or table.records[record.key].version < record.version:
                self._keep(table, record)

    @remote
    def get_state(
        self, chains: Collection[str] | None = None, *, flows_since: int | None = None, load: bool = False
    ) -> DeviceState:
        instances, configs = self._books.select(chains)
        flows = {} if flows_since is None else self._flows(configs, flows_since)
        return DeviceState(instances, configs, flows, self._mark, self._load(instances) if load else {})

    @remote
    def changed_flows(self, cursor: str | None = None) -> Changes:
        since = int(cursor or 0)
        tables = self._tables.items() if since < self._mark else ()
        return Changes({chain for (_, chain), table in tables if table.last > since}, str(self._mark))

    def hold(self, chain: str, config: ChainConfig | None) -> None:
        """Change a chain's configuration with no call and no check, as someone at the console would."""
        for name in self.chains[chain].roles if chain in self.chains else ():
            if config is None or name not in config.roles:
                del self._tables[name, chain]
        self._books.hold(chain, config)
        if config:
            for name, role in config.roles.items():
                table = self._tables.setdefault((name, chain), _Table())
                if table.records and not config.tentative:
                    table.forget([key for key, record in table.records.items() if not allows(role.settings, record)])
        self.world.touch(chain)

    def latency_us(self, instance: str) -> float:
        running = self._instances[instance]
        return running.profile.latency / MICROSECOND * self._slowdown(running) if running.profile else 0.0

    def process(self, instance: str, chain: str, packet: FlowKey, flow_hash: int, *, reverse: bool) -> FlowKey | None:
        """The packet as it leaves the instance, or None if it is dropped."""
        table, settings = self._tables[instance, chain], self.chains[chain].roles[instance].settings
        outcome = handle(settings, table.records, packet, flow_hash, reverse=reverse)
        if outcome is None or not self._has_entries(instance, outcome[1].key not in table.records):
            return None
        self._keep(table, outcome[1])
        return outcome[0]

    def _keep(self, table: _Table, record: FlowRecord) -> None:
        self._mark += 1
        table.records[record.key], table.marks[record.key], table.last = record, self._mark, self._mark

    def _has_entries(self, instance: str, more: int) -> bool:
        running = self._instances[instance]
        if more <= 0 or running.profile is None or running.profile.max_flows is None:
            return True
        held = sum(len(self._tables[instance, chain].records) for chain in running.chains)
        return held + more <= running.profile.max_flows

    def _flows(self, configs: Mapping[str, ChainConfig], since: int) -> dict[tuple[str, str], Sequence[FlowRecord]]:
        flows: dict[tuple[str, str], Sequence[FlowRecord]] = {}
        for chain, config in configs.items():
            for name in config.roles:
                table = self._tables[name, chain]
                if records := [record for key, record in table.records.items() if table.marks[key] > since]:
                    flows[name, chain] = records
        return flows

    def _slowdown(self, running: Running) -> float:
        return self._abilities.slowdowns.get(running.spec.function or "", 1.0) * (SLOWDOWN if self.slow else 1.0)

    def _load(self, names: Iterable[str]) -> dict[str, InstanceLoad]:
        rates, loads = self._rates(), {}
        for name in names:
            running = self._instances[name]
            if (profile := running.profile) is None or running.spec.function is None:
                continue
            bps, pps = (total / TICKS for total in rates.get((self.name, name), (0, 0)))
            busy = max(bps / profile.throughput, pps / profile.packet_rate if profile.packet_rate else 0)
            busy *= self._slowdown(running)
            if busy <= 1:
                self._overloaded.discard(name)
            elif name not in self._overloaded:
                self._overloaded.add(name)
                self.emit(Event("overload", None, {"instance": name, "offered": busy}))
            served, latency = 1 / max(busy, 1), self.latency_us(name) if bps else None
            loads[name] = InstanceLoad(
                running.spec.function, self.model.kind, bps * served, pps * served, busy * served, latency, 1 - served
            )
        return loads
