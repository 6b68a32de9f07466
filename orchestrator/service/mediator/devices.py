"""A device as the mediator knows it."""

from collections import Counter
from collections.abc import Callable, Collection, Mapping
from concurrent.futures import FIRST_COMPLETED, Future, wait
from functools import partial
from typing import Any, TypeVar, cast

from nfweave.models.drivers import (
    Device,
    Driver,
    Pulse,
    UnreachableError,
)
from nfweave.models.holdings import ChainConfig, InstanceSpec
from nfweave.orchestrator.service.mediator.lease import Lease
from nfweave.orchestrator.service.mediator.members import Member

R = TypeVar("R")


def emptied(pulse: Pulse) -> set[str]:
    """The instances that have lost their flows, as their process has stopped."""
    return {name for each in pulse.events if each.kind == "lost_contact" for name in each.detail.get("instances", ())}


class DeviceMember(Member[Device, ChainConfig]):
    def __init__(self, lease: Lease, driver: Driver, name: str) -> None:
        super().__init__(lease, f"device:{name}", partial(driver.device, name))
        self.fixed: dict[str, InstanceSpec] = {}
        self._users: Counter[tuple[str, str]] = Counter()
        """How many chains want each instance, by its name and function."""
        self._lost = Future[str]()
        """Why it is down, for the calls that wait for it."""

    def hear(self, pulse: Pulse) -> bool:
        if self.down:
            self._lost = Future()
            self.lease.dead.discard(self.name)
        return super().hear(pulse)

    def lose(self, reason: str, since: float, grace: float = 0) -> None:
        self.lease.dead.add(self.name)
        super().lose(reason, since, grace)
        self._lost.set_result(reason)

    def _ask(self, request: Callable[[Device], R]) -> R:
        """Under a sentinel, a call is given up as soon as the device is found dead, long before its own timeout."""
        crew, ends = self.lease.crew, (self._lost, self.lease.closed)
        if not crew.threaded:
            return super()._ask(request)
        if not any(each.done() for each in ends):
            answer = crew.start(partial(super()._ask, request), "call")
            if answer in wait(cast(list[Future[Any]], [answer, *ends]), return_when=FIRST_COMPLETED).done:
                return answer.result()
        raise UnreachableError(next(each.result() for each in ends if each.done()))

    def want(self, chain: str, holding: ChainConfig | None) -> None:
        for config, step in ((holding, 1), (self.wanted.get(chain), -1)):
            for name, role in config.roles.items() if config else ():
                self._users[name, role.function] += step
                if not self._users[name, role.function]:
                    del self._users[name, role.function]
        super().want(chain, holding)

    def write(self, chain: str, holding: ChainConfig | None) -> None:
        self.call(lambda device: device.configure(self.lease.token, chain, holding))

    def read(self, chains: Collection[str] | None = None) -> Mapping[str, ChainConfig]:
        return self.call(lambda device: device.get_state(chains)).chains

    def deploy(self, instance: InstanceSpec) -> None:
        with self.lease.turns.claim(key := (self.name, instance.name)):
            self.lease.turns.keep(key)
            self.call(lambda device: device.deploy(self.lease.token, instance))

    def destruct(self, instance: str) -> None:
        """Unless another chain's change has come to rely on it."""
        if self.lease.turns.is_in_use(key := (self.name, instance)):
            self.dirty = True
            return
        with self.lease.turns.claim(key):
            self.call(lambda device: device.destruct(self.lease.token, instance))

    def needs(self, instance: str, function: str) -> bool:
        return (instance, function) in self._users or instance in self.fixed

    def _corrections(self) -> list[Callable[[], None]]:
        state = self.call(lambda device: device.get_state())
        instances = {name: InstanceSpec(name, function) for name, function in self._users} | self.fixed
        surplus = {n for n, spec in state.instances.items() if instances.get(n) != spec and self._is_idle(n)}
        self._explained |= bool(surplus and self._changing)  # a change may be about to stop them
        corrections: list[Callable[[], None]] = []
        held = dict(state.chains)
        for chain, config in state.chains.items():
            if chain not in self.wanted:
                corrections += [partial(self._correct, chain, None)] * self._is_still(chain)
            elif not surplus.isdisjoint(config.roles):
                # Its other instances keep their flows.
                roles = {name: role for name, role in config.roles.items() if name not in surplus}
                held[chain] = config._replace(roles=roles, paths={})
                corrections.append(partial(self._correct, chain, held[chain]))
        corrections += [partial(self.destruct, name) for name in sorted(surplus)]
        missing = (spec for n, spec in instances.items() if state.instances.get(n) != spec and self._is_idle(n))
        corrections += [partial(self.deploy, spec) for spec in missing]
        differing = (each for each in self.wanted.items() if held.get(each[0]) != each[1] and self._is_still(each[0]))
        return corrections + [partial(self._correct, *each) for each in differing]

    def _is_idle(self, instance: str) -> bool:
        return self._is_still((self.name, instance))
