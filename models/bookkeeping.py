"""What every device or switch keeps track of, real or simulated: fencing, events, and what it has agreed to hold."""

import time
from collections import OrderedDict, deque
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from heapq import merge
from threading import Lock
from uuid import uuid4

from nfweave.models.devices import Profile
from nfweave.models.drivers import Event, Pulse, RefusedError, StaleTokenError
from nfweave.models.holdings import ChainConfig, InstanceSpec, Role
from nfweave.models.units import GBPS

MAX_EVENTS = 1024
_MARKS = 512
_SLACK = 1e-5  # planning rounds each need to millionths


class Pulses:
    """A part's side of heartbeats. Any thread may call it."""

    def __init__(self) -> None:
        self.token = 0
        self.store: str | None = None
        self._boot = self._epoch = uuid4().hex
        self._events: dict[str | None, deque[tuple[int, Event]]] = {}
        """By chain. When there are too many, the noisiest loses its oldest, so no tenant can drown out another."""
        self._waiting = 0
        self._serial = 0
        self._lock = Lock()

    def fence(self, token: int) -> None:
        with self._lock:
            if token < self.token:
                raise StaleTokenError(f"it has seen token {self.token}, which is later than {token}")
            self.token = token

    def emit(self, event: Event) -> None:
        with self._lock:
            self._serial += 1
            self._waiting += 1
            self._events.setdefault(event.chain, deque()).append((self._serial, event))
            if self._waiting > MAX_EVENTS:
                self._drop_oldest(max(self._events, key=lambda chain: len(self._events[chain])))

    def new_boot(self) -> None:
        """Tell the mediator that something was lost. The token and the events are kept."""
        self._boot = uuid4().hex

    def pulse(self, token: int, cursor: str | None, ports_down: frozenset[str] = frozenset()) -> Pulse:
        self.fence(token)
        epoch, _, serial = (cursor or "").partition(":")
        with self._lock:
            for chain, queue in list(self._events.items()):
                while queue and epoch == self._epoch and queue[0][0] <= int(serial):
                    self._drop_oldest(chain)
            events = [event for _, event in merge(*self._events.values())] if self._events else []
            return Pulse(self._boot, events, f"{self._epoch}:{self._serial}", ports_down, self.store)

    def _drop_oldest(self, chain: str | None) -> None:
        self._waiting -= 1
        self._events[chain].popleft()
        if not self._events[chain]:
            del self._events[chain]


class Marks:
    """A device's mark stands for those of all its tables. One that is no longer known selects every flow."""

    def __init__(self) -> None:
        self._latest = time.time_ns() // 1000  # above the marks of any earlier agent
        self._readings: OrderedDict[int, Mapping[Hashable, int]] = OrderedDict()

    def mark(self, reading: Mapping[Hashable, int]) -> int:
        """`reading` has each table's own mark, under a key that changes when the table starts again."""
        if reading != self._readings.get(self._latest):
            self._latest += 1
            self._readings[self._latest] = reading
            if len(self._readings) > _MARKS:
                self._readings.popitem(last=False)
        return self._latest

    def own(self, mark: int, table: Hashable) -> int:
        return self._readings.get(mark, {}).get(table, 0)


@dataclass
class Running:
    spec: InstanceSpec
    profile: Profile | None
    chains: set[str] = field(default_factory=set)
    """Those that have a role on it."""
    bps: int = 0

    def needs(self, bps: int) -> Iterator[tuple[str, float]]:
        if self.spec.needs is not None:
            yield from self.spec.needs.items()
        elif self.profile:
            yield from self.profile.needs.items()
            yield from ((name, amount * bps / GBPS) for name, amount in self.profile.needs_per_gbps.items())


class DeviceBooks:
    """A device's instances and chains. Each check raises RefusedError, and changes nothing."""

    def __init__(self, capacity: Callable[[str], float]) -> None:
        self.instances: dict[str, Running] = {}
        self.chains: dict[str, ChainConfig] = {}
        self._paths: dict[int, str] = {}
        self._capacity = capacity

    def check_instance(self, instance: InstanceSpec, profile: Profile | None) -> Running | None:
        """Its entry for `instances`, or None if it runs already."""
        if running := self.instances.get(instance.name):
            if running.spec != instance:
                raise RefusedError(f"it runs a different instance called '{instance.name}'")
            return None
        if instance.function is not None and profile is None:
            raise RefusedError(f"it cannot run '{instance.function}'")
        new = Running(instance, profile)
        self._check_room([*self.instances.values(), new], {})
        return new

    def check_unused(self, instance: str) -> None:
        if instance in self.instances and self.instances[instance].chains:
            raise RefusedError(f"the instance '{instance}' still serves a chain")

    def check_role(self, instance: str, chain: str) -> None:
        if chain not in self.chains or instance not in self.chains[chain].roles:
            raise RefusedError(f"the instance '{instance}' is not configured for the chain")

    def check_chain(self, chain: str, config: ChainConfig) -> None:
        before: Mapping[str, Role] = self.chains[chain].roles if chain in self.chains else {}
        more = {name: -role.bps for name, role in before.items()}
        grows = False
        for name, role in config.roles.items():
            running = self.instances.get(name)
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
            self._check_room(self.instances.values(), more)

    def hold(self, chain: str, config: ChainConfig | None) -> None:
        if before := self.chains.pop(chain, None):
            for name, role in before.roles.items():
                self.instances[name].bps -= role.bps
                self.instances[name].chains.discard(chain)
            for path in before.paths:
                self._paths.pop(path, None)
        if config:
            self.chains[chain] = config
            self._paths.update(dict.fromkeys(config.paths, chain))
            for name, role in config.roles.items():
                self.instances[name].bps += role.bps
                self.instances[name].chains.add(chain)

    def select(self, chains: Collection[str] | None) -> tuple[dict[str, InstanceSpec], dict[str, ChainConfig]]:
        """Everything, or only these chains and their instances."""
        configs = dict(self.chains) if chains is None else {c: self.chains[c] for c in chains if c in self.chains}
        names = self.instances if chains is None else [name for each in configs.values() for name in each.roles]
        return {name: self.instances[name].spec for name in names}, configs

    def _check_room(self, instances: Iterable[Running], more_bps: Mapping[str, int]) -> None:
        needed: dict[str, float] = {}
        for each in instances:
            for resource, amount in each.needs(each.bps + more_bps.get(each.spec.name, 0)):
                needed[resource] = needed.get(resource, 0) + amount
        for resource, amount in needed.items():
            if amount > (capacity := self._capacity(resource)) * (1 + _SLACK):
                raise RefusedError(f"it would need {amount:g} {resource}, and has {capacity:g}")
