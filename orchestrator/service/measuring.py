"""Turns what the devices report into SLA history and revised profiles."""

import math
import time
from collections.abc import Collection, Mapping
from operator import sub

from sqlalchemy import Connection

from nfweave.models.deployment import Counters, InstanceLoad, Observation, Probes
from nfweave.orchestrator.service import history
from nfweave.orchestrator.service.books import Books
from nfweave.solvers.policies.profiles import ProfileEstimator, Revisions

_QUIET_SECONDS = 60


class Gauge:
    def __init__(self, now: float) -> None:
        self._recorder = history.Recorder()
        self._estimator: ProfileEstimator | None = None
        self._basis: tuple[object, Revisions] | None = None
        self._last = now
        self._usual = 1
        """How many probes a chain is sent at each look."""

    def record(self, connection: Connection, books: Books, seen: Observation, interval: float) -> None:
        # A chain with no route has nothing to probe, and is down all the same.
        self._usual = max((each.sent for each in seen.probes.values()), default=0) or self._usual
        lost = dict.fromkeys(books.chains.keys() - books.solution.admitted.keys(), Probes(self._usual, ()))
        self._recorder.record(now := time.time(), {**lost, **seen.probes}, interval)
        self._recorder.flush(connection, now)

    def close(self, connection: Connection) -> None:
        self._recorder.flush(connection, time.time(), everything=True)

    def revisions(self, books: Books, seen: Observation, now: float, scaling: Collection[str] = ()) -> Revisions | None:
        """Overloaded instances that `scaling` still hopes to relieve are not heard, as a copy may prove faster."""
        # Its own revisions must not start it afresh, or it would forget how often they have swung.
        if not self._estimator or self._basis != (books.stated.functions, books.network.revisions):
            self._estimator = ProfileEstimator(books.stated.functions, books.network.revisions)
        seconds, self._last = now - self._last, now
        revised = self._estimator.take(
            seconds, _witnesses(books, {name: each for name, each in seen.instances.items() if name not in scaling})
        )
        self._basis = books.stated.functions, books.network.revisions if revised is None else revised
        return revised


def _witnesses(books: Books, loads: Mapping[str, InstanceLoad]) -> dict[str, InstanceLoad]:
    """Instances that were scaled out of one another have one voice on each kind of device: that of the fastest.

    Or one tenant's costly packets could outvote every other instance, and change the profile for all.
    """
    families, found = books.families(), dict[str, InstanceLoad]()
    for name, load in loads.items():
        voice = f"{load.kind} {families.get(name, name)}"
        if load.typical and (voice not in found or _cost(load) < _cost(found[voice])):
            found[voice] = load
    return found


def _cost(load: InstanceLoad) -> float:
    return load.busy / load.bps if load.bps else math.inf


class Excess:
    """Finds the chains whose meters drop packets, so that a tenant can tell its own excess from a fault."""

    def __init__(self) -> None:
        self._before: dict[str, Counters] | None = None
        self._quiet_until: dict[str, float] = {}

    def take(self, counters: Mapping[str, Counters], now: float) -> dict[str, Counters]:
        """What those chains have counted since the last look. Each is given at most once a minute."""
        before, self._before = self._before, dict(counters)
        self._quiet_until = {name: until for name, until in self._quiet_until.items() if until > now}
        found = {}
        for name in counters.keys() - self._quiet_until.keys() if before is not None else ():
            since = Counters(*map(sub, counters[name], (before or {}).get(name, Counters())))
            if since.over_rate > 0 and min(since) >= 0:
                found[name], self._quiet_until[name] = since, now + _QUIET_SECONDS
        return found
