"""What devices and switches have in common: what each should hold, and how it is brought there."""

import logging
import math
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Hashable, Iterable, Mapping
from functools import partial
from typing import Any, Generic, TypeVar

from nfweave.models.deployment import Notice
from nfweave.models.drivers import (
    DriverError,
    Part,
    Pulse,
    StaleTokenError,
    UnreachableError,
)
from nfweave.models.holdings import ChainConfig, Steering
from nfweave.orchestrator.service.mediator.errors import ApplyError, ReplacedError, was_refused
from nfweave.orchestrator.service.mediator.lease import Lease

log = logging.getLogger(__name__)

NOT_HELD = "it does not hold what it was given"

P = TypeVar("P", bound=Part)
H = TypeVar("H", ChainConfig, Steering)
R = TypeVar("R")


def refusals_of(writes: Iterable[Callable[[], None]]) -> list[ApplyError]:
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
                refusals = refusals_of(corrections)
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
