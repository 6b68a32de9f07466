"""Large-neighbourhood search: take some chains out, put them back another way, and anneal on the result.

The compiled search on a sketch goes first. The one here is far slower, but knows all that the ledger does.
Cost falls only when a whole device or licence goes, so the search is steered by an energy that also rewards
uneven use: a device or an instance that is nearly empty is nearly gone.
"""

import math
import random
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from nfweave.models.capacity.accounts import Accounts
from nfweave.models.capacity.inventory import UNLIMITED, Tables
from nfweave.models.capacity.ledger import Hold
from nfweave.models.chains import Chain
from nfweave.models.compiled import Floats, kernel_in_place
from nfweave.solvers.budget import Budget
from nfweave.solvers.chaining.legs import Admitted
from nfweave.solvers.chaining.pricing import THRIFTY, PriceList, Pricing
from nfweave.solvers.chaining.records import FREE
from nfweave.solvers.chaining.router import Marks
from nfweave.solvers.moves import Move, Moves
from nfweave.solvers.sketch.search import SketchSearch, meets
from nfweave.solvers.solution import Solution

_MOST_REMOVED = 600
_FOLLOWERS = 4
_SECONDS_PER_MOVE = 4e-5
_SECONDS_PER_REMOVAL = 1.2e-5
_SECONDS_PER_HOP = 2e-6
_HEAT = 0.5
"""The first temperature for one chain, in cheapest devices. It falls as their number grows."""
_FEW_CHAINS = 40
"""Up to this many are heated and cooled over and over. More are cooled once."""
_REHEAT = 4
_CYCLE = 200
_SHORTEST = Pricing(filling=1e-5, hardware=0.5, links=1e-6, per_ns=1e-9)

Snapshot = tuple[dict[str, Admitted], dict[int, Hold]]


@kernel_in_place
def _unevenness(tables: Tables, accounts: Accounts, unit: float, fullness: Floats) -> float:
    """The part of the energy that is not cost. It also fills in each device's `fullness`, or -1."""
    energy = 0.0
    for number in range(len(fullness)):
        device = accounts.devices[number]
        group = tables.groups[device.group]
        capacity = tables.capacity[group.type]
        full = device.bits / group.limit if group.limit != UNLIMITED else 0.0
        for resource in range(len(capacity)):
            if capacity[resource]:
                full = max(full, 1 - accounts.free[number, resource] / capacity[resource])
        fullness[number] = full if device.users else -1.0
        energy += 0.3 * group.price * math.sqrt(full)
    for number in range(len(accounts.queues)):
        queue = accounts.queues[number]
        if queue.users and queue.device < 0:
            energy += 0.01 * unit * (queue.work / queue.limit) ** 2
        elif queue.users:
            group, share = tables.groups[accounts.devices[queue.device].group], 0.0
            for resource in range(tables.needs.shape[1]):
                share = max(
                    share, tables.needs[queue.profile, resource] / max(tables.capacity[group.type, resource], 1)
                )
            energy += (
                0.3 * (share * group.price + tables.profiles[queue.profile].fee) * math.sqrt(queue.work / queue.limit)
            )
    return energy


class Improver:
    def __init__(self, solution: Solution, hopeless: set[str], seed: int) -> None:
        self._solution = solution
        self._ledger = solution.ledger
        self._hopeless = hopeless
        self._rng = random.Random(f"search {seed}")
        self._moves = Moves(solution, self._rng)
        self._sketches = SketchSearch(solution, seed)
        self._unit = PriceList(solution.ledger.inventory, THRIFTY).server
        self._score = solution.score()
        self._extra, self._fullness = self._survey()

    def run(self, lower_bound: float, budget: Budget) -> None:
        """Until the budget ends, the cost meets the bound, or many moves in a row gain nothing."""
        with self._charging(budget):
            self._sketches.run(self._waiting(), lower_bound, budget)
            self._score = self._solution.score()
            self._extra, self._fullness = self._survey()
            self._anneal(lower_bound, budget)

    @contextmanager
    def _charging(self, budget: Budget) -> Iterator[None]:
        """The router's work counts against `budget`, which may be only a part of the solution's."""
        router = self._solution.admission.router
        whole, router.budget = router.budget, budget
        try:
            yield
        finally:
            router.budget = whole

    def _anneal(self, lower_bound: float, budget: Budget) -> None:
        solution, rng = self._solution, self._rng
        best, snapshot = self._score, self._snapshot()
        size = len(solution.movable()) + len(self._waiting())
        patience, stalled, start = min(300 + 40 * size**2, 400 * size), 0, max(budget.left, 1e-9)
        first_heat = _HEAT * self._unit / math.sqrt(size + 1) * min(3 * _FEW_CHAINS / (size + 1), 1)
        waiting = self._waiting()
        while stalled < patience and not budget.exhausted and (waiting or not meets(best, lower_bound)):
            budget.spend(_SECONDS_PER_MOVE + 4e-8 * (size + self._ledger.queue_count))
            urgent = waiting and (rng.random() < 0.6 or not solution.admitted)
            move = (
                self._moves.making_way(rng.choice(waiting)) if urgent else self._moves.cheaper(self._fullness.tolist())
            )
            heat = first_heat * (
                _REHEAT * (1 - stalled % _CYCLE / _CYCLE) if size <= _FEW_CHAINS else budget.left / start
            )
            stalled += 1
            if self._attempt(move, -heat * math.log(1 - rng.random()), budget):
                waiting = self._waiting() if move.newcomer else waiting
                if self._score < best:
                    best, stalled = self._score, 0
                if self._score <= best:
                    snapshot = self._snapshot()
        if self._score > best:
            self._go_back(snapshot)

    def straighten(self, budget: Budget) -> None:
        """Give each chain the shortest route that costs nothing more, and software where it will do."""
        solution = self._solution
        for before in sorted(solution.movable(), key=self._detour, reverse=True):
            if budget.exhausted:
                return
            with self._ledger.trial() as trial:
                solution.remove(before)
                if solution.admit(before.chain, _SHORTEST):
                    score = solution.score()
                    if (score, self._detour(solution.admitted[before.chain.name])) < (
                        self._score,
                        self._detour(before),
                    ):
                        self._score = score
                        trial.keep()
            budget.spend(_SECONDS_PER_MOVE + 2e-8 * self._ledger.queue_count)

    def _detour(self, admitted: Admitted) -> tuple[int, float]:
        """Its functions on hardware, and its propagation beyond the least."""
        ledger, chain = self._ledger, admitted.chain
        devices = np.concatenate([ledger.accounts.queues["device"][booking.path] for booking in admitted.bookings])
        kinds = ledger.tables.groups["kind"][ledger.accounts.devices["group"][devices[devices >= 0]]]
        least = self._solution.admission.empty.distances.latency(chain.exits)[ledger.inventory.site_index[chain.source]]
        further = (float(leg.share) * (each.propagation - least) for leg in admitted.legs for each in leg.bookings)
        return int(np.count_nonzero(kinds)), sum(further)

    def _waiting(self) -> list[Chain]:
        refused, pinned = self._solution.refused, self._solution.pinned
        return [chain for name, chain in refused.items() if name not in self._hopeless and name not in pinned]

    def _survey(self) -> tuple[float, Floats]:
        fullness = np.empty(self._ledger.device_count)
        return _unevenness(self._ledger.tables, self._ledger.accounts, self._unit, fullness), fullness

    def _snapshot(self) -> Snapshot:
        return dict(self._solution.admitted), dict(self._solution.holds)

    def _go_back(self, snapshot: Snapshot) -> None:
        solution, (admitted, holds) = self._solution, snapshot
        with self._ledger.trial() as trial:
            for each in [each for name, each in solution.admitted.items() if admitted.get(name) is not each]:
                solution.remove(each)
            for item, hold in holds.items():
                if solution.holds[item] is not hold:
                    solution.set_fixed(item, hold)
            missing = [each for name, each in admitted.items() if name not in solution.admitted]
            if all(solution.adopt(each.chain, [leg.choice for leg in each.legs]) for each in missing):
                trial.keep()
        self._score = solution.score()

    def _attempt(self, move: Move, tolerance: float, budget: Budget) -> bool:
        """Keep the move if it carries more, or raises the energy by less than `tolerance`."""
        solution, rng = self._solution, self._rng
        if len(move.removed) > _MOST_REMOVED:
            return False
        budget.spend(
            sum(_SECONDS_PER_REMOVAL + _SECONDS_PER_HOP * len(b.path) for each in move.removed for b in each.bookings)
        )
        noise = rng.choice((0.2, 1, 1, 20))
        chains = sorted(
            (each.chain for each in move.removed),
            key=lambda chain: (-chain.priority, -chain.rate_both_ways * (1 + noise * rng.random())),
        )
        dearest = math.inf if move.newcomer else self._score.cost + 2 * tolerance + 1e-9 * self._unit
        waiting = len(solution.refused)
        with self._ledger.trial() as trial:
            for admitted in move.removed:
                solution.remove(admitted)
            vacated = () if solution.pinned else move.vacated
            evicted = [item for item, hold in solution.holds.items() if hold.device in vacated] if vacated else []
            for item in evicted:
                solution.set_fixed(item, None)
            if not (self._reinsert(chains, move, dearest) and all(self._refit(item, move) for item in evicted)):
                return False
            if move.newcomer and len(solution.refused) >= waiting:
                # What it displaced may have left room for more.
                displaced = {chain.name for chain in chains}
                others = [chain for chain in self._waiting() if chain.name not in displaced]
                for chain in rng.sample(others, min(len(others), _FOLLOWERS)):
                    solution.admit(chain, move.pricing, move.limits)
            score, (extra, fullness) = solution.score(), self._survey()
            if move.newcomer:
                better = score < self._score
            else:
                better = score < self._score or score.cost + extra <= self._score.cost + self._extra + tolerance
            if better:
                self._score, self._extra, self._fullness = score, extra, fullness
                trial.keep()
        return better

    def _reinsert(self, chains: list[Chain], move: Move, dearest: float) -> bool:
        solution, limits = self._solution, move.limits
        if move.newcomer and not solution.admit(move.newcomer, move.pricing, limits):
            return False
        may_drop = move.newcomer is not None
        for chain in chains:
            if not (
                solution.earlier and not limits.device_marks and self._rng.random() < 0.8 and solution.restore(chain)
            ):
                limits = limits._replace(spend=dearest - solution.cost())
                if limits.spend < 0:
                    return False
                if not solution.admit(chain, move.pricing, limits):
                    # A newcomer may displace any number of chains below it, and one of its own priority.
                    if not move.newcomer or not (chain.priority < move.newcomer.priority or may_drop):
                        return False
                    may_drop = may_drop and chain.priority < move.newcomer.priority
            if limits.group_marks and chain.name in solution.admitted:
                limits = limits._replace(group_marks=self._unclaimed(limits.group_marks, chain))
        return True

    def _unclaimed(self, offers: Marks, chain: Chain) -> dict[int, int]:
        """Each group is offered for one device."""
        accounts = self._ledger.accounts
        paths = [booking.path for booking in self._solution.admitted[chain.name].bookings]
        devices = accounts.queues["device"][np.concatenate(paths)]
        visited = set(accounts.devices["group"][devices[devices >= 0]].tolist())
        return {group: mark for group, mark in offers.items() if mark != FREE or group not in visited}

    def _refit(self, item: int, move: Move) -> bool:
        if hold := self._solution.fixed.best_fit(self._ledger, item, move.vacated):
            self._solution.set_fixed(item, hold)
        return hold is not None
