"""Runs a timeline on SimPy. It knows what arrives, what fails and what traffic meets; a controller decides the rest.

The fluid model is solved at once after a failure, a step in load, a change of routes, or an arrival that may tip a
queue over. Other arrivals, departures and daily curves are caught up with at the schedule's steps.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Protocol

import numpy as np
import simpy

from nfweave.models.capacity.ledger import Booking, Ledger
from nfweave.models.chains import Chain
from nfweave.models.compiled import Ints, grown
from nfweave.models.history import Window
from nfweave.models.progress import Progress
from nfweave.simulator.longrun.fluid import Carried, Fluid, Look
from nfweave.simulator.longrun.incidents import Incident
from nfweave.simulator.longrun.load import Offered
from nfweave.simulator.longrun.meter import Key, Meter, gauges_of
from nfweave.simulator.longrun.requests import Arrival
from nfweave.simulator.longrun.schedule import Schedule
from nfweave.simulator.longrun.window import Sampler
from nfweave.simulator.timeline import Process

Action = Callable[[], None]

_CHAINS_PER_WINDOW = 1000
"""With n times as many present, only every nth window is simulated."""


class Controller(Protocol):
    def admit(self, chain: Chain) -> Sequence[Booking] | None:
        """Its routes, or None if it is refused."""

    def depart(self, chain: Chain) -> None: ...

    def begin(self, incident: Incident) -> None: ...

    def end(self, incident: Incident) -> None: ...

    def observe(self, look: Look) -> None: ...


class World:
    def __init__(self, ledger: Ledger, requests: Sequence[Arrival], schedule: Schedule) -> None:
        self.ledger = ledger
        self.requests = requests
        self.schedule = schedule
        self.meter = Meter([each.chain for each in requests])
        self.sums: list[dict[Key, float]] = []
        """The meter's, by interval."""
        self.windows: dict[int, Window | None] = {}
        """By interval."""
        scenario = ledger.inventory.scenario
        self._environment = simpy.Environment()
        self._numbers = {each.chain.name: number for number, each in enumerate(requests)}
        self._offered = Offered(scenario.timeline.load, [(each.chain.name, each.group) for each in requests])
        self._fluid = Fluid(ledger)
        self._sampler = Sampler(ledger, scenario.seed, scenario.timeline.window)
        self._present: dict[int, Carried] = {}
        self._failed: Counter[int] = Counter()
        self._closed = ledger.outages.closed_by(frozenset())
        self._looks: set[int] = set()
        self._load = np.zeros(0)
        self._curve_time = self._unsampled = 0
        self._changed = True

    # For the controller

    @property
    def now(self) -> int:
        return int(self._environment.now)

    def at(self, time: int, action: Action) -> None:
        self._environment.timeout(time - self.now).callbacks.append(lambda _: self._do(action))

    def look_at(self, time: int) -> None:
        """Solve the fluid model then, after whatever else happens at that time, and show it to the controller."""
        if time not in self._looks:
            self._looks.add(time)
            self.at(time, partial(self.at, time, self._observe))

    def routes(self, chain: str) -> Sequence[Booking]:
        return self._present[self._numbers[chain]].bookings

    def steer(self, chain: str, routes: Sequence[Booking]) -> None:
        """With no routes, its traffic is lost."""
        number = self._numbers[chain]
        self._present[number] = self._fluid.carried(self._present[number].chain, routes)
        self.look_at(self.now)

    def factor(self, chain: str) -> float:
        """What it sends, over what it reserved."""
        return float(self._offered.factors(np.array([self._numbers[chain]]))[0])

    # For whoever runs it

    def run(self, controller: Controller, incidents: Iterable[Incident], progress: Progress) -> None:
        """Chains that are present at the end stay so."""
        self._controller, schedule = controller, self.schedule
        self._environment.process(self._arrivals())
        for incident in incidents:
            self.at(incident.start, partial(self._incident, incident, 1))
            self.at(incident.end, partial(self._incident, incident, -1))
        for time in self._offered.changes:
            self.at(time, self._follow_load)
        for time in schedule.windows if self.ledger.inventory.scenario.timeline.simulate else ():
            self.at(time, partial(self.at, time, self._sample))
        for start in schedule.starts:
            progress("Running the timeline", start / schedule.duration)
            steps = schedule.steps(start)
            for time, following in zip(steps, [*steps[1:], schedule.end_of(start)], strict=True):
                self._curve_time = (time + following) // 2
                if self._offered.drifts or not time:
                    self._follow_load()
                self.at(time, self._catch_up)
                self._environment.run(following)
            self.sums.append(self.meter.close(self.now, self._numbers_present()))

    def chains(self) -> list[Chain]:
        return [each.chain for each in self._present.values()]

    def _do(self, action: Action) -> None:
        action()
        self.meter.gauge(self.now, {"chains": len(self._present), "cost": self.ledger.cost()})

    def _arrivals(self) -> Process:
        for number, request in enumerate(self.requests):
            if request.at > self.now:
                yield self._environment.timeout(request.at - self.now)
                # Whoever leaves at this moment makes room first.
                yield self._environment.timeout(0)
            self._do(partial(self._arrive, number))

    def _arrive(self, number: int) -> None:
        at, lifetime, chain, _ = self.requests[number]
        if (routes := self._controller.admit(chain)) is not None:
            self._present[number], self._changed = self._fluid.carried(chain, routes), True
            factors = self._offered.factors(alone := np.array([number]))
            self.meter.enter(at, alone, factors)
            if self._offered.exceeds and self._tips_over(routes, float(factors[0]), 1):
                self.look_at(at)
            if lifetime:
                self.at(at + lifetime, partial(self._depart, number))

    def _depart(self, number: int) -> None:
        self.meter.leave(self.now, alone := np.array([number]))
        if self._offered.exceeds:
            self._tips_over(self._present[number].bookings, float(self._offered.factors(alone)[0]), -1)
        self._controller.depart(self._present.pop(number).chain)
        self._changed = True

    def _tips_over(self, routes: Sequence[Booking], factor: float, sign: int) -> bool:
        """Keeps a running estimate of each queue's load between solutions of the fluid model."""
        self._load, tips = grown(self._load, self.ledger.queue_count), False
        for route in routes:
            queues, before = route.entries["queue"], self._load[route.entries["queue"]]
            np.add.at(self._load, queues, sign * factor * self._fluid.load_of(route))
            tips |= bool(((before <= 1) & (self._load[queues] > 1)).any())
        return tips

    def _incident(self, incident: Incident, sign: int) -> None:
        if not incident.drain:
            self._failed[self.ledger.outages.element(incident.part)] += sign
            self._failed = +self._failed
            self._closed = self.ledger.outages.closed_by(frozenset(self._failed))
        (self._controller.begin if sign > 0 else self._controller.end)(incident)
        self.look_at(self.now)

    def _follow_load(self) -> None:
        self._offered.set_time(self.now, self._curve_time)
        self.look_at(self.now)

    def _catch_up(self) -> None:
        if self._changed:
            self.look_at(self.now)

    def _numbers_present(self) -> Ints:
        return np.fromiter(self._present, np.int64, len(self._present))

    def _observe(self) -> None:
        self._looks.remove(self.now)
        self._changed, numbers = False, self._numbers_present()
        factors = self._offered.factors(numbers)
        look = self._fluid.look(list(self._present.values()), factors, self._closed)
        self._load = look.load.copy()
        self.meter.see(self.now, numbers, factors, look)
        self.meter.gauge(self.now, gauges_of(self.ledger, look, self._fluid.throughputs()))
        self._controller.observe(look)

    def _sample(self) -> None:
        self._unsampled += 1
        if self._unsampled * _CHAINS_PER_WINDOW < len(self._present):
            return
        self._unsampled = 0
        present, factors = list(self._present.values()), self._offered.factors(self._numbers_present())
        factors *= [not self._closed.sites[self.ledger.inventory.site_index[each.chain.source]] for each in present]
        look = self._fluid.look(present, factors, self._closed)
        window = self._sampler.sample(self.now, present, factors, look, self._fluid.buffers())
        self.windows[self.now // self.schedule.interval] = window
