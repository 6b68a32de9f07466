"""Local search: take some chains out, put them back another way, and keep the result if it is better."""

import math
import random
from collections.abc import Callable, Sequence
from dataclasses import replace
from fractions import Fraction

import numpy as np

from nfweave.models.chains import Chain
from nfweave.solvers.budget import Budget
from nfweave.solvers.chaining.admission import Admitted
from nfweave.solvers.chaining.pricing import AMORTISED, DIRECT, THRIFTY, Pricing
from nfweave.solvers.chaining.records import BANNED
from nfweave.solvers.chaining.router import Limits, flow_of
from nfweave.solvers.solution import Solution

_MOST_REMOVED = 400
_SECONDS_PER_MOVE = 1.5e-4
_SECONDS_PER_REMOVAL = 1e-4
_SHORTEST = Pricing(filling=1e-5, hardware=0.5, links=1e-6, per_ns=1e-9)


class Improver:
    def __init__(self, solution: Solution, hopeless: set[str], budget: Budget, seed: int) -> None:
        self.solution = solution
        self.ledger = solution.ledger
        self.hopeless = hopeless
        self.budget = budget
        self.random = random.Random(seed)
        self.score = solution.score()
        self._rank = self._ranking()

    def run(self, lower_bound: float) -> None:
        """Until the budget ends, the cost meets the bound, or many moves in a row gain nothing."""
        stalled = 0
        while not self.budget.exhausted:
            waiting = [chain for name, chain in self.solution.refused.items() if name not in self.hopeless]
            patience = 60 + 12 * (self.ledger.queue_count - self.ledger.arc_count + len(waiting))
            if stalled > patience or not self.solution.admitted:
                return
            if not waiting and self.score.cost <= lower_bound * (1 + 1e-9):
                return
            moves: list[Callable[[], None]] = [
                self._close_device,
                self._close_instance,
                self._rebuild_devices,
            ]
            before = self._rank
            self.budget.spend(_SECONDS_PER_MOVE + 2e-8 * (len(waiting) + self.ledger.queue_count))
            if waiting and self.random.random() < 0.6:
                self._make_way(self.random.choice(waiting))
            else:
                self.random.choices(moves, (1, 6, 1))[0]()
            stalled = 0 if self._rank[:4] < before[:4] else stalled + 1

    def straighten(self) -> None:
        """Give each chain the shortest route that costs nothing more, and software where it will do."""
        for name in list(self.solution.admitted):
            if self.budget.exhausted:
                return
            admitted = self.solution.admitted[name]
            before = self._length(admitted)
            with self.ledger.trial() as trial:
                self.solution.remove(admitted)
                if self.solution.admit(admitted.chain, _SHORTEST):
                    score = self.solution.score()
                    if (score, self._length(self.solution.admitted[name])) < (self.score, before):
                        self.score = score
                        trial.keep()
            self.budget.spend(_SECONDS_PER_MOVE)

    @staticmethod
    def _length(admitted: Admitted) -> float:
        return sum(float(leg.share) * each.propagation for leg in admitted.legs for each in leg.bookings)

    def _ranking(self) -> tuple[float, ...]:
        """The score, then signs of progress that cost does not show yet: fewer instances, and fuller ones."""
        instances = self.ledger.accounts.queues[self.ledger.arc_count : self.ledger.queue_count]
        fill = instances["work"] / np.maximum(instances["limit"], 1)
        return *self.score[:3], int(np.count_nonzero(instances["users"])), -round(float(fill @ fill), 9)

    def _devices(self) -> list[int]:
        """Those in use, emptiest first."""
        ledger = self.ledger
        devices = ledger.accounts.devices[: ledger.device_count]
        capacity = ledger.tables.capacity[ledger.tables.groups["type"][devices["group"]]]
        fill = ((capacity - ledger.accounts.free[: len(devices)]) / np.maximum(capacity, 1)).max(axis=1, initial=0)
        return [int(device) for device in np.argsort(fill, kind="stable") if devices["users"][device]]

    def _early(self, ranked: Sequence[int]) -> int:
        return ranked[int(len(ranked) * self.random.random() ** 3)]

    def _close_device(self) -> None:
        if not (devices := self._devices()):
            return
        device = self._early(devices)
        price = self.ledger.tables.groups["price"][self.ledger.accounts.devices["group"][device]]
        limits = Limits(spend=math.nextafter(price, -1) if price else 0.0, device_marks={device: BANNED})
        if self.random.random() < 0.3:
            limits = replace(limits, spend=math.inf)
        self._attempt(self.solution.chains_on(self.ledger.instances_on(device)), THRIFTY, limits, [device])

    def _close_instance(self) -> None:
        ledger = self.ledger
        instances = ledger.accounts.queues[ledger.arc_count : ledger.queue_count]
        order = np.argsort(instances["work"] / np.maximum(instances["limit"], 1), kind="stable")
        used = order[instances["users"][order] > 0]
        if not len(used):
            return
        first = self._early(used.tolist())
        alike = used[instances["profile"][used] // 3 == instances["profile"][first] // 3].tolist()
        chosen = [first, *(self._early(alike) for _ in range(self.random.randint(0, 2)))]
        self._attempt(self.solution.chains_on(ledger.arc_count + each for each in chosen), THRIFTY, Limits())

    def _rebuild_devices(self) -> None:
        if not (devices := self._devices()):
            return
        chosen = [self._early(devices) for _ in range(self.random.randint(2, 4))]
        queues = [queue for device in chosen for queue in self.ledger.instances_on(device)]
        self._attempt(self.solution.chains_on(queues), self.random.choice((THRIFTY, AMORTISED)), Limits())

    def _make_way(self, chain: Chain) -> None:
        """Remove chains from the route that a refused one would take alone, and admit it before them."""
        empty = self.solution.admission.empty
        flow = flow_of(chain, Fraction(1, empty.fewest_routes(chain) or 1))
        burden = empty.inventory.burden(chain.traffic)
        path = empty.router.find(chain, flow, burden, Limits(empty.bound(chain)), DIRECT)
        if path is None:
            return
        arcs = [int(arc) for arc in path if arc < self.ledger.arc_count]
        sites = {empty.inventory.site_index[chain.source], *self.ledger.tables.arcs["head"][arcs].tolist()}
        groups = self.ledger.tables.groups["site"][self.ledger.accounts.devices["group"]]
        near = [device for device in self._devices() if groups[device] in sites]
        crossing = self.solution.chains_on([*arcs, *(each for one in near for each in self.ledger.instances_on(one))])
        removed = self.random.sample(crossing, min(len(crossing), self.random.randint(1, 8)))
        self._attempt(removed, self.random.choice((THRIFTY, DIRECT)), Limits(), newcomer=chain)

    def _attempt(
        self,
        removed: list[Admitted],
        pricing: Pricing,
        limits: Limits,
        vacated: Sequence[int] = (),
        newcomer: Chain | None = None,
    ) -> None:
        solution = self.solution
        if len(removed) > _MOST_REMOVED:
            return
        self.budget.spend(_SECONDS_PER_REMOVAL * sum(len(each.legs) for each in removed))
        chains = sorted(
            (each.chain for each in removed),
            key=lambda chain: -(chain.rate + chain.rate_back) * self.random.uniform(0.3, 1),
        )
        if self.random.random() < 0.3:
            self.random.shuffle(chains)
        with self.ledger.trial() as trial:
            for admitted in removed:
                solution.remove(admitted)
            if newcomer and not solution.admit(newcomer, pricing, limits):
                return
            may_drop = newcomer is not None
            for chain in chains:
                if not solution.admit(chain, pricing, limits):
                    if not may_drop:
                        return
                    may_drop = False
                if not newcomer and self.ledger.cost() > self.score.cost * (1 + 1e-9) and not vacated:
                    return
            for item in [item for item, hold in solution.holds.items() if hold.device in vacated]:
                if not (hold := solution.fixed.best_fit(self.ledger, item, vacated)):
                    return
                solution.move_fixed(item, hold)
            before, self.score = self.score, solution.score()
            if (rank := self._ranking()) <= self._rank and (not newcomer or self.score[:3] < before[:3]):
                self._rank = rank
                trial.keep()
            else:
                self.score = before
