"""Heartbeats for real parts, in a thread that waits for nothing else.

A part is dead when its heartbeats have failed for the scenario's `failover.detection`. One that is merely not answered
may be a slow agent on a busy machine, so probes are sent through the device first, and it lives while they arrive.

Protected chains leave a dead device at once, which costs them nothing. The others would lose their flows, so while it
may only have stalled, or still forwards, they wait for half of `failover.reroute`. So do those of a switch, whose
neighbours' ports tell of a real failure.
"""

import logging
import math
import time
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from queue import Empty, SimpleQueue
from threading import Thread
from typing import Any, TypeVar

from nfweave.models.control import Failover
from nfweave.models.drivers import Pulse
from nfweave.models.units import MILLISECOND, SECOND
from nfweave.orchestrator.service.mediator.devices import DeviceMember
from nfweave.orchestrator.service.mediator.errors import ApplyError, ReplacedError
from nfweave.orchestrator.service.mediator.members import Member
from nfweave.orchestrator.service.mediator.roster import Roster
from nfweave.orchestrator.service.mediator.switches import SwitchMember
from nfweave.orchestrator.service.mediator.watch import Watch
from nfweave.solvers.policies.failover import verdict

R = TypeVar("R")

_BEATS = 6
"""In the detection time."""
_SHORTEST, _LONGEST = 10 * MILLISECOND, 50 * MILLISECOND
"""Between two. Alerts ride on them, so a long detection time does not make them rare."""
_RESTFUL = 500 * MILLISECOND
"""Between those of a switch, or of a device that holds no chain or is down."""
_BEATS_PER_SECOND = 500
"""With more devices than this allows, each has fewer."""
_MEMORY = 20 * SECOND
"""How long a slow answer makes for patience."""
_TRIED_PATHS = 4
_MOST_EXCUSED = 30.0
"""Seconds for which a device that forwards may be out of reach."""

log = logging.getLogger(__name__)


@dataclass
class _Vigil:
    """Times are the sentinel's own."""

    due: int = 0
    asking: bool = False
    silent_since: int | None = None
    began: float = 0
    """The same, by `time.monotonic`."""
    error: ApplyError | None = None
    """What is known to be wrong since then."""
    probing: bool = False
    probe_due: int = 0
    doubtful: bool = False
    """It may only have stalled, or its packets still pass."""
    slowest: float = 0
    answered: int = 0


class Sentinel:
    def __init__(self, roster: Roster, watch: Watch, settings: Failover) -> None:
        self._roster, self._watch, self._lease = roster, watch, roster.lease
        self._settings = Failover.model_construct(detection=settings.detection)
        self._grace = settings.reroute / 2 / SECOND
        self._tick = min(max(settings.detection // _BEATS, _SHORTEST), _LONGEST)
        self._now = 0
        """It stands still while this thread is kept from running, as the answers are then kept waiting too."""
        self._vigils: dict[DeviceMember | SwitchMember, _Vigil] = {}
        self._inbox: SimpleQueue[Callable[[], None]] = SimpleQueue()
        self._thread = Thread(target=self._run, name="sentinel", daemon=True)
        self._thread.start()

    def join(self) -> None:
        """It ends with the lease."""
        self._thread.join()

    def _run(self) -> None:
        last = time.monotonic_ns()
        while not self._lease.replaced:
            try:
                with suppress(Empty):
                    self._inbox.get(timeout=max(last + self._tick - time.monotonic_ns(), 0) / SECOND)()
                if (passed := time.monotonic_ns() - last) >= self._tick and self._inbox.empty():
                    last += passed
                    self._now += min(passed, 2 * self._tick)
                    self._go_round()
            except ReplacedError:
                break
            except Exception:  # nothing else would notice a dead device
                log.exception("Could not keep watch")
        self._lease.crew.wake.set()

    def _go_round(self) -> None:
        self._vigils = vigils = {member: self._vigils.get(member) or _Vigil() for member in self._roster}
        working = {each for each in vigils if isinstance(each, DeviceMember) and each.wanted and not each.down}
        brisk = min(len(working) * SECOND // _BEATS_PER_SECOND, _RESTFUL)
        for member, vigil in vigils.items():
            if not vigil.asking and (self._now >= vigil.due or (vigil.error and not member.down)):
                vigil.asking, vigil.due = True, self._now + (brisk if member in working else _RESTFUL)
                if vigil.silent_since is None:
                    vigil.silent_since, vigil.began = self._now, time.monotonic()
                self._start(member.sound, partial(self._hear, member, vigil))
            if member.down and self._now >= vigil.probe_due and time.monotonic() < member.excused_until:
                vigil.probe_due = self._now + min(_RESTFUL, int(self._grace * SECOND) // 4)
                self._probe(member, vigil, partial(self._excuse, member))
        silent = {m: since for m, v in vigils.items() if (since := v.silent_since) is not None and not m.down}
        dead = verdict(self._settings, self._now, {member.part: since for member, since in silent.items()}).dead
        for member, since in silent.items():
            if (vigil := vigils[member]).error and member.part in dead:
                doubtful = vigil.doubtful or isinstance(member, SwitchMember)
                self._watch.lose(member, vigil.error, vigil.began, self._grace * doubtful)
            elif member in working and self._now - since >= self._settings.detection / 3:
                self._probe(member, vigil, partial(self._judge, member, vigil, since, self._time_lost()))

    def _probe(self, member: DeviceMember | SwitchMember, vigil: _Vigil, then: Callable[[bool | None], None]) -> None:
        def conclude(forwards: Future[bool | None]) -> None:
            vigil.probing = False
            then(forwards.result())

        if isinstance(member, DeviceMember) and not vigil.probing:
            patience = self._settings.detection * 2 / 3 + min(2 * vigil.slowest, self._settings.detection)
            vigil.probing = True
            self._start(partial(self._forwards, member, patience / SECOND), conclude)

    def _start(self, work: Callable[[], R], then: Callable[[Future[R]], None]) -> None:
        self._lease.crew.start(work, "call").add_done_callback(lambda done: self._inbox.put(partial(then, done)))

    def _hear(self, member: DeviceMember | SwitchMember, vigil: _Vigil, answer: Future[Pulse]) -> None:
        vigil.asking = False
        try:
            pulse = answer.result()
        except ApplyError as error:
            vigil.error = error
            return
        if not (member.down or vigil.error) and member.pulse:
            faded = vigil.slowest * math.exp((vigil.answered - self._now) / _MEMORY)
            vigil.slowest, vigil.answered = max(faded, (time.monotonic() - vigil.began) * SECOND), self._now
        vigil.silent_since, vigil.error, vigil.doubtful = None, None, False
        self._watch.hear(member, pulse, vigil.began)

    def _forwards(self, device: DeviceMember, patience: float) -> bool | None:
        """Whether a probe gets through it, if there is a path to try and a switch to ask."""
        if not (found := self._paths_through(device)):
            return None
        site, paths = next(iter(found.items()))
        try:
            return self._roster.switch(site).passes(paths, patience)
        except ApplyError:
            return None

    def _paths_through(self, device: DeviceMember) -> dict[str, list[int]]:
        """A few, by the site where they start."""
        found: dict[str, list[int]] = {}
        switches = {site: each for site, each in self._roster.switches.copy().items() if not each.down}
        for chain, config in device.wanted.copy().items():
            for site, switch in switches.items():
                for classifier in steering.classifiers if (steering := switch.wanted.get(chain)) else ():
                    starting = (path for each in classifier.buckets for path in (each.path, each.backup))
                    if path := next((each for each in starting if each in config.paths), None):
                        found.setdefault(site, []).append(path)
            if sum(map(len, found.values())) >= _TRIED_PATHS:
                break
        return found

    def _time_lost(self) -> int:
        return time.monotonic_ns() - self._now

    def _judge(self, device: Member[Any, Any], vigil: _Vigil, since: int, lost: int, forwards: bool | None) -> None:
        """Probes that were missed while this process stood still are sent again."""
        if vigil.silent_since != since:
            return
        if vigil.error:
            vigil.doubtful |= bool(forwards)
        elif forwards is not False:
            vigil.silent_since, vigil.began, vigil.doubtful = self._now, time.monotonic(), bool(forwards)
        elif self._time_lost() - lost < 2 * self._tick:
            vigil.doubtful = True
            vigil.error = ApplyError(device.part, "it neither answers nor passes probes", transient=True)

    def _excuse(self, device: Member[Any, Any], forwards: bool | None) -> None:
        if forwards and device.down and (now := time.monotonic()) < device.excused_until:
            device.excused_until = max(device.excused_until, min(now + self._grace, device.failed_at + _MOST_EXCUSED))
