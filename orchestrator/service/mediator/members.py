"""Each device and switch as the mediator knows it: what it should hold, and how to bring it there."""

import logging
import math
import time
from abc import ABC, abstractmethod
from collections import Counter, deque
from collections.abc import Callable, Collection, Hashable, Iterable, Mapping, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import partial
from threading import Lock
from typing import Any, Generic, TypeVar, cast

from nfweave.models.deployment import Notice
from nfweave.models.drivers import (
    Device,
    Driver,
    DriverError,
    Part,
    Pulse,
    RefusedError,
    RemoteSwitch,
    StaleTokenError,
    Switch,
    UnreachableError,
)
from nfweave.models.holdings import ChainConfig, InstanceSpec, Steering
from nfweave.orchestrator.service.mediator.crew import Crew
from nfweave.orchestrator.service.mediator.diversions import Diversions
from nfweave.orchestrator.service.mediator.errors import ApplyError, ReplacedError
from nfweave.orchestrator.service.mediator.turns import Turns

log = logging.getLogger(__name__)

NOT_HELD = "it does not hold what it was given"
BATCH = 250
"""Chains in one write to a switch."""
_MOST_NOTICES = 100_000

P = TypeVar("P", bound=Part)
H = TypeVar("H", ChainConfig, Steering)
R = TypeVar("R")


@dataclass
class Lease:
    token: int = 0
    replaced: str | None = None
    """How it was found to be over."""
    notices: deque[Notice] = field(default_factory=lambda: deque(maxlen=_MOST_NOTICES))
    crew: Crew = field(default_factory=Crew)
    turns: Turns = field(default_factory=Turns)
    diversions: Diversions = field(default_factory=Diversions)
    dead: set[str] = field(default_factory=set)
    """The devices that are down."""
    lives: int = 0
    """Of all parts together."""
    closed: Future[str] = field(default_factory=Future)

    def tell(self, *notices: Notice) -> None:
        if notices:
            self.notices.extend(notices)
            self.crew.wake.set()

    def check(self) -> None:
        if self.replaced:
            raise ReplacedError(self.replaced)


def was_refused(error: ApplyError) -> bool:
    """The failed call is known to have changed nothing."""
    return isinstance(error.__cause__, RefusedError)


def emptied(pulse: Pulse) -> set[str]:
    """The instances that have lost their flows, as their process has stopped."""
    return {name for each in pulse.events if each.kind == "lost_contact" for name in each.detail.get("instances", ())}


def remote(switch: Switch) -> RemoteSwitch | None:
    return cast(RemoteSwitch, switch) if hasattr(switch, "steer_many") else None


def _batches(items: Sequence[R]) -> list[Sequence[R]]:
    return [items[start : start + BATCH] for start in range(0, len(items), BATCH)]


def _refusals(writes: Iterable[Callable[[], None]]) -> list[ApplyError]:
    """Make them all, unless the part stops answering."""
    refusals = []
    for write in writes:
        try:
            write()
        except ApplyError as error:
            if not was_refused(error):
                raise
            refusals.append(error)
    return refusals


class Member(ABC, Generic[P, H]):
    def __init__(self, lease: Lease, part: str, reach: Callable[[], P]) -> None:
        self.lease = lease
        self.part = part
        self.name = part.partition(":")[2]
        self.wanted: dict[str, H] = {}
        self.pulse: Pulse | None = None
        """The last that it gave."""
        self.down = False
        """It does not answer heartbeats."""
        self.returning = False
        """It has been down, and has yet to be repaired. Nothing new is placed on it."""
        self.failed_at = 0.0
        """When it last fell silent or rebooted, by `time.monotonic`."""
        self.excused_until = 0.0
        """It may only have stalled, so until then it is not reported as down, and its unprotected chains stay."""
        self.lives = 0
        """Rises whenever it goes down or loses flows."""
        self.silent = False
        """Calls that can wait are not made, so that a dead part costs one timeout and not one for each chain."""
        self.dirty = False
        """It may not hold what is wanted."""
        self._reach = reach
        self._stuck = False
        self._changing: set[Hashable] = set()
        """During a repair: the chains and instances that a change has touched, so that what was read may be stale."""
        self._put_off = False
        self._explained = False
        """During a repair: what differs is no drift."""

    @abstractmethod
    def write(self, chain: str, holding: H | None) -> None: ...

    @abstractmethod
    def read(self, chains: Collection[str] | None = None) -> Mapping[str, H]: ...

    @abstractmethod
    def _corrections(self) -> list[Callable[[], None]]:
        """The writes that would make it hold what is wanted. Removals come first, to make room."""

    def want(self, chain: str, holding: H | None) -> None:
        if holding is None:
            self.wanted.pop(chain, None)
        else:
            self.wanted[chain] = holding

    def call(self, request: Callable[[P], R]) -> R:
        with self.lease.turns.released():
            answer = self._call(partial(self._ask, request))
        self.silent = False
        return answer

    def _ask(self, request: Callable[[P], R]) -> R:
        return request(self._reach())

    def _call(self, make: Callable[[], R]) -> R:
        self.lease.check()
        try:
            return make()
        except StaleTokenError as error:
            self.lease.replaced = f"{self.part}: {error}"
            raise ReplacedError(self.lease.replaced) from error
        except (DriverError, OSError) as error:
            self.lease.check()
            transient = isinstance(error, UnreachableError | OSError)
            raise ApplyError(self.part, str(error) or type(error).__name__, transient) from error
        except Exception as error:  # a driver's bug must not leave half a change
            log.exception("The driver failed on %s", self.part)
            raise ApplyError(self.part, f"its driver failed with {type(error).__name__}") from error

    def attempt(self, action: Callable[[], R]) -> R | None:
        """Do what can wait. If it cannot be done now, the next repair sees to it."""
        if not self.silent:
            try:
                return action()
            except ApplyError as error:
                self.silent = error.transient
        self.dirty = True
        return None

    def notify(self, kind: str, **detail: Any) -> None:
        self.lease.tell(Notice(kind, self.part, None, detail))

    def sound(self) -> Pulse:
        """Send a heartbeat, even if it is down. Raises ApplyError if there is no answer."""
        cursor = self.pulse.cursor if self.pulse else None
        with self.lease.turns.released():
            return self._call(lambda: self._reach().heartbeat(self.lease.token, cursor))

    def has_rebooted(self, pulse: Pulse) -> bool:
        return self.pulse is not None and self.pulse.boot != pulse.boot

    def hear(self, pulse: Pulse) -> bool:
        """Whether it has rebooted."""
        last, was_down, rebooted = self.pulse, self.down, self.has_rebooted(pulse)
        if was_down and time.monotonic() < self.excused_until:
            self.excused_until = math.inf
        if was_down or rebooted or last is None:
            self.dirty = True
        self.pulse, self.down, self.silent = pulse, False, False
        if was_down:
            self.notify("back")
        if rebooted:
            self.notify("rebooted")
        self.lease.tell(*(Notice(kind, self.part, chain, detail) for kind, chain, detail in pulse.events))
        return rebooted

    def end_life(self) -> None:
        self.lives += 1
        self.lease.lives += 1

    def lose(self, reason: str, since: float, grace: float = 0) -> None:
        self.excused_until = time.monotonic() + grace
        self.down = self.silent = self.returning = True
        self.failed_at = since
        self.end_life()
        self.notify("lost_contact", reason=reason, seconds=round(time.monotonic() - since, 3))

    @property
    def settled(self) -> bool:
        """It holds what is wanted, as far as it can be brought to."""
        return not (self.down or (self.dirty and not self._stuck))

    def awaits_repair(self, chain: str) -> bool:
        """Whether it has lost the chain, as in a reboot that no heartbeat has seen yet, and a repair may help."""
        held = self.attempt(partial(self.read, [chain]))
        lost = held is not None and held.get(chain) != self.wanted.get(chain)
        self.dirty |= lost
        return lost and not self._stuck

    def repair(self) -> None:
        """Read everything, correct what differs, and read again. What is being changed is left for the next."""
        expected, self.dirty, self._put_off, self._explained = self.dirty, False, False, False
        try:
            with self.lease.turns.noting() as self._changing:
                corrections = self._corrections()
                refusals = _refusals(corrections)
                differs = bool(corrections and self._corrections())
        except ApplyError as error:
            self.dirty, self.silent = True, error.transient
            return
        if corrections and not (expected or self.dirty or self._explained):
            self.notify("drift", corrections=len(corrections))
        if differs or (expected and self._put_off):
            self.dirty = True
        stuck = differs and (self._stuck or not self._put_off)
        if stuck and not self._stuck:
            self.notify("repair_failed", reason=refusals[0].reason if refusals else NOT_HELD)
        self._stuck = stuck

    def _is_still(self, key: Hashable) -> bool:
        self._put_off |= key in self._changing
        return key not in self._changing

    def _correct(self, chain: str, holding: H | None) -> None:
        if self._is_still(chain):
            with self.lease.turns.claim(chain):
                self.write(chain, holding)


class SwitchMember(Member[Switch, Steering]):
    def __init__(self, lease: Lease, driver: Driver, site: str) -> None:
        super().__init__(lease, f"site:{site}", partial(driver.switch, site))
        self.starting: set[str] = set()
        """The chains that have a working path from here."""
        self._told: dict[str, Steering | None] = {}
        """What it was last given, before any diversion, where that is not what is wanted."""
        self._writing = Lock()

    def want(self, chain: str, holding: Steering | None) -> None:
        super().want(chain, holding)
        self._told.pop(chain, None)
        if holding and any(bucket.path for each in holding.classifiers for bucket in each.buckets):
            self.starting.add(chain)
        else:
            self.starting.discard(chain)

    def write(self, chain: str, holding: Steering | None) -> None:
        self.call(partial(self._steer, {chain: holding}))

    def read(self, chains: Collection[str] | None = None) -> Mapping[str, Steering]:
        return self._undiverted(self.call(lambda switch: switch.get_state(chains)).chains)

    def divert(self, chains: Collection[str]) -> None:
        """Write again what it was last told of them, now with their diversions."""

        def rewrite(some: Sequence[str], switch: Switch) -> None:
            with self._writing:
                self._send({chain: told for chain in some if (told := self._last_told(chain))}, switch)

        for some in _batches(list(chains)):
            self.call(partial(rewrite, some))

    def passes(self, paths: Collection[int], seconds: float) -> bool:
        """Whether a probe arrives along any of these paths, which start here. One that cannot tell says no."""
        return self.call(lambda switch: bool((asked := remote(switch)) and asked.probe_paths(paths, seconds)))

    def tidy(self) -> None:
        if switch := self.call(remote):
            self.call(lambda _: switch.tidy(self.lease.token))

    def _last_told(self, chain: str) -> Steering | None:
        return self._told.get(chain, self.wanted.get(chain))

    def _steer(self, steerings: Mapping[str, Steering | None], switch: Switch) -> None:
        with self._writing:
            before = {chain: self._last_told(chain) for chain in steerings}
            self._note(steerings)
            try:
                self._send(steerings, switch)
            except RefusedError:
                self._note(before)
                raise

    def _note(self, steerings: Mapping[str, Steering | None]) -> None:
        for chain, each in steerings.items():
            if each == self.wanted.get(chain):
                self._told.pop(chain, None)
            else:
                self._told[chain] = each

    def _send(self, steerings: Mapping[str, Steering | None], switch: Switch) -> None:
        steerings = {chain: self.lease.diversions.steering(chain, each) for chain, each in steerings.items()}
        if len(steerings) > 1 and (batching := remote(switch)):
            batching.steer_many(self.lease.token, steerings)
        else:
            for chain, each in steerings.items():
                switch.steer(self.lease.token, chain, each)

    def _undiverted(self, held: Mapping[str, Steering]) -> Mapping[str, Steering]:
        """What it was told, if that is what it holds but for a diversion. One that it has missed is damage."""
        diversions, found = self.lease.diversions, {}
        for chain in diversions.chains():
            if chain in held and (told := self._last_told(chain)):
                diverted = diversions.steering(chain, told)
                found[chain] = told if held[chain] == diverted else held[chain]._replace(damaged=True)
                self._explained |= found[chain].damaged  # the diversion may be on its way
        return {**held, **found} if found else held

    def _corrections(self) -> list[Callable[[], None]]:
        held, _, intact = self.call(lambda switch: switch.get_state())
        held = self._undiverted(held)
        differing: dict[str, Steering | None] = {chain: None for chain in held if chain not in self.wanted}
        differing |= {chain: each for chain, each in self.wanted.items() if held.get(chain) != each}
        items = [each for each in differing.items() if self._is_still(each[0])]
        if (intact and not items) or not self.call(remote):
            return [partial(self._correct, *each) for each in items]
        return [*(partial(self._correct_many, each) for each in _batches(items)), *[self.tidy] * (not intact)]

    def _correct_many(self, steerings: Sequence[tuple[str, Steering | None]]) -> None:
        """If they are refused together, each is tried alone, so that one chain does not hold up the rest."""
        steerings = [each for each in steerings if self._is_still(each[0])]
        try:
            with ExitStack() as claims:
                for chain, _ in steerings:
                    claims.enter_context(self.lease.turns.claim(chain))
                self.call(partial(self._steer, dict(steerings)))
        except ApplyError as error:
            if not was_refused(error):
                raise
            if refusals := _refusals([partial(self._correct, *each) for each in steerings]):
                raise refusals[0] from refusals[0].__cause__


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
