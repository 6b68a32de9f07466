"""A simulated server, FPGA or P4 switch."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from nfweave.models.deployment import InstanceLoad
from nfweave.models.devices import DeviceType, Kind, Profile
from nfweave.models.drivers import DeviceState, Event, Pulse, RefusedError
from nfweave.models.flows import FlowKey, FlowRecord
from nfweave.models.holdings import ChainConfig, InstanceSpec, Role
from nfweave.models.units import GBPS, MICROSECOND
from nfweave.southbound.simulated.functions import allows, handle
from nfweave.southbound.simulated.world import SimulatedPart, World, remote

SLOWDOWN = 10.0
_SLACK = 1e-5  # planning rounds each need to millionths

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

    def forget(self, keys: Iterable[FlowKey]) -> None:
        for key in keys:
            self.records.pop(key, None)
            self.marks.pop(key, None)


@dataclass
class _Instance:
    spec: InstanceSpec
    profile: Profile | None
    tables: dict[str, _Table] = field(default_factory=dict)
    """For each chain that has a role on it."""
    bps: int = 0
    overloaded: bool = False

    def needs(self, bps: int) -> Iterable[tuple[str, float]]:
        if self.spec.needs is not None:
            yield from self.spec.needs.items()
        elif self.profile:
            yield from self.profile.needs.items()
            yield from ((name, amount * bps / GBPS) for name, amount in self.profile.needs_per_gbps.items())


class SimulatedDevice(SimulatedPart):
    def __init__(
        self, world: World, name: str, site: str, model: DeviceType, abilities: Abilities, rates: Callable[[], Rates]
    ) -> None:
        super().__init__(world, f"device:{name}", site)
        self.name = name
        self.model = model
        self._abilities = abilities
        self._rates = rates

    def _start(self) -> None:
        super()._start()
        self.chains: dict[str, ChainConfig] = {}
        self._instances: dict[str, _Instance] = {}
        self._paths: dict[int, str] = {}
        self._mark = 0

    @remote
    def heartbeat(self, token: int, cursor: str | None = None) -> Pulse:
        return self._pulse(token, cursor)

    @remote
    def deploy(self, token: int, instance: InstanceSpec) -> None:
        self._admit_write(token)
        if running := self._instances.get(instance.name):
            if running.spec != instance:
                raise RefusedError(f"it runs a different instance called '{instance.name}'")
            return
        profile = self._abilities.profiles.get((instance.function or "", self.model.kind))
        if instance.function is not None and profile is None:
            raise RefusedError(f"it cannot run '{instance.function}'")
        new = _Instance(instance, profile)
        self._check_room([*self._instances.values(), new], {})
        self._instances[instance.name] = new

    @remote
    def destruct(self, token: int, instance: str) -> None:
        self._admit_write(token)
        if instance in self._instances and self._instances[instance].tables:
            raise RefusedError(f"the instance '{instance}' still serves a chain")
        self._instances.pop(instance, None)

    @remote
    def configure(self, token: int, chain: str, config: ChainConfig | None) -> None:
        self._admit_write(token)
        if config:
            self._check(chain, config)
        self.hold(chain, config)

    @remote
    def migrate(
        self, token: int, instance: str, chain: str, arriving: Sequence[FlowRecord], leaving: Collection[FlowKey] = ()
    ) -> None:
        self._admit_write(token)
        config = self.chains.get(chain)
        if config is None or instance not in config.roles:
            raise RefusedError(f"the instance '{instance}' is not configured for the chain")
        table, settings = self._instances[instance].tables[chain], config.roles[instance].settings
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
        configs = dict(self.chains) if chains is None else {c: self.chains[c] for c in chains if c in self.chains}
        names = self._instances if chains is None else [name for each in configs.values() for name in each.roles]
        return DeviceState(
            {name: self._instances[name].spec for name in names},
            configs,
            {} if flows_since is None else self._flows(configs, flows_since),
            self._mark,
            self._load(names) if load else {},
        )

    def hold(self, chain: str, config: ChainConfig | None) -> None:
        """Change a chain's configuration with no call and no check, as someone at the console would."""
        before = self.chains.pop(chain, None)
        if before:
            for name, role in before.roles.items():
                self._instances[name].bps -= role.bps
                if config is None or name not in config.roles:
                    del self._instances[name].tables[chain]
            for path in before.paths:
                self._paths.pop(path, None)
        if config:
            self.chains[chain] = config
            self._paths.update(dict.fromkeys(config.paths, chain))
            for name, role in config.roles.items():
                self._instances[name].bps += role.bps
                table = self._instances[name].tables.setdefault(chain, _Table())
                if table.records and not config.tentative:
                    table.forget([key for key, record in table.records.items() if not allows(role.settings, record)])
        self.world.touch(chain)

    def latency_us(self, instance: str) -> float:
        running = self._instances[instance]
        return running.profile.latency / MICROSECOND * self._slowdown(running) if running.profile else 0.0

    def process(self, instance: str, chain: str, packet: FlowKey, flow_hash: int, *, reverse: bool) -> FlowKey | None:
        """The packet as it leaves the instance, or None if it is dropped."""
        table, settings = self._instances[instance].tables[chain], self.chains[chain].roles[instance].settings
        outcome = handle(settings, table.records, packet, flow_hash, reverse=reverse)
        if outcome is None or not self._has_entries(instance, outcome[1].key not in table.records):
            return None
        self._keep(table, outcome[1])
        return outcome[0]

    def _keep(self, table: _Table, record: FlowRecord) -> None:
        self._mark += 1
        table.records[record.key], table.marks[record.key] = record, self._mark

    def _has_entries(self, instance: str, more: int) -> bool:
        running = self._instances[instance]
        if more <= 0 or running.profile is None or running.profile.max_flows is None:
            return True
        return sum(len(table.records) for table in running.tables.values()) + more <= running.profile.max_flows

    def _check(self, chain: str, config: ChainConfig) -> None:
        before: Mapping[str, Role] = self.chains[chain].roles if chain in self.chains else {}
        more = {name: -role.bps for name, role in before.items()}
        grows = False
        for name, role in config.roles.items():
            running = self._instances.get(name)
            if running is None or running.spec.function != role.function:
                raise RefusedError(f"it has no instance '{name}' of '{role.function}'")
            more[name] = more.get(name, 0) + role.bps
            grows |= more[name] > 0 and bool(running.profile and running.profile.needs_per_gbps)
        for path, visits in config.paths.items():
            if self._paths.get(path, chain) != chain:
                raise RefusedError(f"another chain holds path {path}")
            if any(task.instance not in config.roles for visit in visits for stage in visit.stages for task in stage):
                raise RefusedError(f"path {path} visits an instance that has no role")
        if grows:
            self._check_room(self._instances.values(), more)

    def _check_room(self, instances: Iterable[_Instance], more_bps: Mapping[str, int]) -> None:
        needed: dict[str, float] = {}
        for each in instances:
            for resource, amount in each.needs(each.bps + more_bps.get(each.spec.name, 0)):
                needed[resource] = needed.get(resource, 0) + amount
        for resource, amount in needed.items():
            if amount > (capacity := (self.model.capacity or {}).get(resource, 0)) * (1 + _SLACK):
                raise RefusedError(f"it would need {amount:g} {resource}, and has {capacity:g}")

    def _flows(self, configs: Mapping[str, ChainConfig], since: int) -> dict[tuple[str, str], Sequence[FlowRecord]]:
        flows: dict[tuple[str, str], Sequence[FlowRecord]] = {}
        for chain, config in configs.items():
            for name in config.roles:
                table = self._instances[name].tables[chain]
                if records := [record for key, record in table.records.items() if table.marks[key] > since]:
                    flows[name, chain] = records
        return flows

    def _slowdown(self, running: _Instance) -> float:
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
            if busy > 1 and not running.overloaded:
                self.emit(Event("overload", None, {"instance": name, "offered": busy}))
            running.overloaded = busy > 1
            served, latency = 1 / max(busy, 1), self.latency_us(name) if bps else None
            loads[name] = InstanceLoad(
                running.spec.function, self.model.kind, bps * served, pps * served, busy * served, latency
            )
        return loads
