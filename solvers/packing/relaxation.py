"""Column generation: solve the master, find patterns that its prices favour, and repeat.

The master's prices swing widely, so patterns are sought near the best prices known (Wentges, "Weighted
Dantzig-Wolfe decomposition for linear mixed-integer programming"). Every round proves a bound.
"""

from collections.abc import Callable, Iterator

import numpy as np

from nfweave.models.compiled import Flags, Floats, Ints
from nfweave.solvers.budget import Budget
from nfweave.solvers.packing.knapsack import best_patterns
from nfweave.solvers.packing.master import Master
from nfweave.solvers.packing.patterns import Patterns
from nfweave.solvers.packing.prices import Prices

# How far towards the best prices to look, on the first try and after each miss.
_SMOOTHING = (0.9, 0.5, 0.0)
_LEAST_EFFORT = 100_000


class Relaxation:
    def __init__(self, master: Master, prices: Prices, budget: Budget) -> None:
        self.master, self.prices, self._budget = master, prices, budget
        self.bound = self._bound_from(prices)
        self.solved = False  # the master has a solution to read
        self._effort = _LEAST_EFFORT

    def narrowed(self, demand: Ints, most: Ints, least: Ints) -> "Relaxation":
        return Relaxation(self.master.narrowed(demand, most, least, self._budget), self.prices, self._budget)

    def copy(self) -> "Relaxation":
        return self.narrowed(self.master.demand, self.master.most, self.master.least)

    def converge(
        self, cutoff: Callable[[], float], most_effort: int, precision: float = 0.0, patience: float = np.inf
    ) -> Iterator[None]:
        """Until the bound passes the cutoff, or the value is within `precision` of the way there from it.

        After `patience` rounds, any value under the cutoff will do.
        """
        master = self.master
        while self.bound <= cutoff():
            self.solved = False
            pivoting = yield from master.program.solve(self._budget)
            self.solved, value = True, master.value
            patience -= 1
            if patience < 0 and value <= cutoff():
                return
            close = 1e-6 * (value + master.instance.scale)
            misses = 0
            while True:
                if self.bound > cutoff() or value - self.bound <= max(close, precision * (cutoff() - self.bound)):
                    return
                before = self._budget.left
                added, complete = self._generate(_SMOOTHING[min(misses, len(_SMOOTHING) - 1)])
                # Where pivots are what costs most, better patterns are worth a longer search.
                cheap = before - self._budget.left < 0.3 * pivoting
                yield
                if added:
                    if cheap and self._effort < most_effort:
                        self._effort *= 2
                    break
                misses += 1
                if not complete and self._effort < most_effort:
                    self._effort *= 4
                elif misses >= len(_SMOOTHING):
                    return

    def prices_for_any_fleet(self) -> Prices:
        """`prices` overrates the types that go unused, and says nothing of those with no bins here."""
        item, known = self.prices.item, np.where(self.master.most > 0, self.prices.worth, np.inf)
        worth = self._best_patterns(item, np.zeros(len(known)), np.ones(len(known), bool), _LEAST_EFFORT)[1]
        return Prices(item, np.minimum(worth, known))

    def _bound_from(self, prices: Prices) -> float:
        master = self.master
        return prices.bound(master.instance.cost, master.demand, master.most, master.least)

    def _generate(self, smoothing: float) -> tuple[bool, bool]:
        """Returns whether patterns were added, and whether the search was sure of finding any."""
        master, instance = self.master, self.master.instance
        duals, break_even = master.duals()
        item = smoothing * self.prices.item + (1 - smoothing) * duals
        wanted = smoothing * self.prices.worth + (1 - smoothing) * break_even + 2e-7 * instance.scale
        patterns, worth = self._best_patterns(item, wanted, master.most > 0, self._effort)
        prices = Prices(item, worth)
        if (bound := self._bound_from(prices)) > self.bound:
            self.prices, self.bound = prices, bound
        complete = bool((worth <= wanted * (1 + 1e-9)).all())
        if not len(patterns.types):
            return False, complete
        held = patterns.totals(duals[patterns.kinds]) - patterns.fees(instance)
        gain = held - break_even[patterns.types]
        keep = gain > 1.5e-7 * instance.scale
        keep[np.argsort(-gain, kind="stable")[len(master.kinds) + 20 :]] = False
        if keep.any():
            master.add(patterns.only(keep))
        self._budget.spend(6e-5)
        return bool(keep.any()), True

    def _best_patterns(self, item: Floats, wanted: Floats, types: Flags, effort: int) -> tuple[Patterns, Floats]:
        master, instance = self.master, self.master.instance
        order = np.argsort(-item, kind="stable")
        order = order[master.demand[order] > 0]
        worth = np.zeros(len(wanted))
        found = [Patterns(*np.zeros((4, 0), np.int64))]
        for t in np.flatnonzero(types).tolist():
            lengths = np.empty(2 * len(order) + 20, np.int64)
            kinds, copies = np.empty((2, 20 * len(lengths)), np.int64)
            # The kernel's tolerance is absolute, so it works in units of the scale.
            number, ceiling, work = best_patterns(
                np.ascontiguousarray(instance.sizes[:, t]),
                np.ascontiguousarray(instance.fits[:, t]),
                instance.capacity[t],
                master.demand,
                (item - instance.fees[:, t]) / instance.scale,
                order,
                wanted[t] / instance.scale,
                effort,
                lengths,
                kinds,
                copies,
            )
            worth[t] = ceiling * instance.scale
            entries = lengths[:number].sum()
            found.append(Patterns(np.full(number, t), lengths[:number], kinds[:entries], copies[:entries]))
            self._budget.spend(1.5e-5 + 1e-9 * work)
        self._budget.spend(4e-5)
        return Patterns(*map(np.concatenate, zip(*found, strict=True))), worth
