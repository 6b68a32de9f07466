"""Brings traffic onto the routes that the ledger has booked, once they are ready, and keeps the log of it."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial

from nfweave.models.capacity.ledger import Booking
from nfweave.models.history import Cause, Happening
from nfweave.models.units import SECOND
from nfweave.simulator.longrun.world import World
from nfweave.solvers.policies import migration
from nfweave.solvers.policies.overload import NEVER
from nfweave.solvers.solution import Solution

Routes = Mapping[str, Sequence[Booking]]
"""By chain."""


@dataclass
class Change:
    """Set `done` to the time of its switch, or the ledger is left as it was."""

    involved: list[int] = field(default_factory=list)
    """Instances that are left alone until then."""
    done: int | None = None


class Handover:
    def __init__(self, solution: Solution, world: World) -> None:
        self._solution = solution
        self._ledger = solution.ledger
        self._world = world
        self._settings = solution.ledger.inventory.scenario.timeline.migration
        self._sending_until = NEVER
        self._coming: dict[str, list[tuple[int, Sequence[Booking]]]] = {}
        """By chain: when it switches, and to what, in order."""
        self._kept: Counter[int] = Counter()
        self.changing: Counter[int] = Counter()
        self.events: list[Happening] = []
        self.moves: list[tuple[int, str]] = []
        self.flows_reset = 0

    @property
    def waiting(self) -> dict[str, int]:
        """The chains whose traffic is not yet where it is booked, with the time that it will be."""
        return {chain: coming[-1][0] for chain, coming in self._coming.items()}

    def booked(self, chain: str) -> list[Booking]:
        admitted = self._solution.admitted.get(chain)
        return [leg.primary for leg in admitted.legs] if admitted else []

    def moved(self, chains: Iterable[str]) -> Routes:
        """The booked routes of those that have moved in the ledger since they were last handed over."""
        return {each: new for each in chains if _loads(new := self.booked(each)) != _loads(self._latest(each))}

    @contextmanager
    def change(self, kept: Iterable[int]) -> Iterator[Change]:
        """Make before break: the `kept` instances run, and take their room, until the switch."""
        change, instances = Change(), list(kept)
        with self._ledger.trial() as trial:
            for instance in instances:
                self._ledger.keep_running(instance)
            yield change
            if change.done is not None:
                trial.keep()
                self._kept.update(instances)
                self.changing.update(change.involved)
                self._world.at(change.done, partial(self._finish, instances, change.involved))

    @contextmanager
    def settled(self) -> Iterator[None]:
        """The ledger as it will be once every change is over."""
        with self._ledger.trial():
            self.let_go()
            yield

    def let_go(self) -> None:
        for instance in self._kept.elements():
            self._ledger.keep_running(instance, -1)

    def migrate(self, routes: Routes, ready: int) -> int:
        """Switch to these when their state has reached instances that run from `ready`. Returns that time."""
        states: Counter[str] = Counter()
        for chain, new in routes.items():
            for instance, flows in self._leaving(self._latest(chain), new).items():
                states[str(self._ledger.accounts.queues["device"][instance])] += flows
        time, keeps_state, self._sending_until = migration.schedule(self._settings, ready, states, self._sending_until)
        time = max([time, *(self._coming[chain][-1][0] for chain in routes if chain in self._coming)])
        self._enqueue(routes, time, keeps_state=keeps_state)
        return time

    def switch(self, chains: Iterable[str], time: int, *, keeps_state: bool) -> None:
        """To what is booked now, in place of any switch that they were waiting for."""
        routes = {chain: self.booked(chain) for chain in chains}
        for chain in routes:
            self.forget(chain)
        self._enqueue(routes, time, keeps_state=keeps_state)

    def forget(self, chain: str) -> None:
        self._coming.pop(chain, None)

    def note(self, cause: Cause, subject: str, detail: str = "", chains: int = 0, done: int | None = None) -> None:
        now = self._world.now
        takes = 0 if done is None else (done - now) / SECOND
        self.events.append(
            Happening(time_s=now / SECOND, cause=cause, subject=subject, detail=detail, chains=chains, takes_s=takes)
        )

    def _latest(self, chain: str) -> Sequence[Booking]:
        return self._coming[chain][-1][1] if chain in self._coming else self._world.routes(chain)

    def _leaving(self, before: Sequence[Booking], after: Sequence[Booking]) -> Counter[int]:
        """By instance: the flows that it loses."""
        flows: Counter[int] = Counter()
        for routes, sign in ((before, 1), (after, -1)):
            for route in routes:
                for instance in route.path[route.path >= self._ledger.arc_count].tolist():
                    flows[instance] += sign * route.flow.flows
        return +flows

    def _enqueue(self, routes: Routes, time: int, *, keeps_state: bool) -> None:
        for chain, new in routes.items():
            if not keeps_state:
                self.flows_reset += max(self._leaving(self._latest(chain), new).values(), default=0)
            if new:
                self._coming.setdefault(chain, []).append((time, new))
            else:
                self._world.steer(chain, new)
        self._world.at(time, partial(self._steer, list(routes)))

    def _steer(self, chains: list[str]) -> None:
        for chain in chains:
            if (coming := self._coming.get(chain)) and coming[0][0] <= self._world.now:
                self._world.steer(chain, coming.pop(0)[1])
                self.moves.append((self._world.now, chain))
                if not coming:
                    del self._coming[chain]

    def _finish(self, kept: list[int], involved: list[int]) -> None:
        for instance in kept:
            self._ledger.keep_running(instance, -1)
        self._kept -= Counter(kept)
        self.changing -= Counter(involved)
        self._world.look_at(self._world.now)


def _loads(routes: Iterable[Booking]) -> dict[bytes, int]:
    rates: dict[bytes, int] = defaultdict(int)
    for route in routes:
        rates[route.path.tobytes()] += route.flow.rate
    return rates
