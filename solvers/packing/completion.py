"""Bin completion, for a fleet with little room to spare.

At any prices, a bin wastes what it could be worth less what it holds, and all the bins together can waste only
the fleet's worth less the price of the items. When that slack is small, so is the list of patterns that could be
used. Packing is then an exact cover (`cover`), and a search that finds none has ruled the fleet out.

If the list is too long, only its shortest patterns are kept. A quarter of the bins are chosen from those, and the
list is made again for the rest. That saves the small items for last, when there are many ways to combine them.
"""

from collections import Counter
from collections.abc import Generator, Iterator
from itertools import count

import numpy as np

from nfweave.models.compiled import Ints
from nfweave.solvers.budget import Budget
from nfweave.solvers.packing import cover
from nfweave.solvers.packing.partial import Bin, Partial
from nfweave.solvers.packing.patterns import prefer_full
from nfweave.solvers.packing.prices import Prices
from nfweave.solvers.packing.progress import Progress
from nfweave.solvers.packing.relaxation import Relaxation

_MOST_PATTERNS = 40_000
_FEW_PATTERNS = 8_000  # enough to search to the end
_LONGEST = 10
_NANOSECONDS_A_LIST = 4e6  # for one type and one length
_MOST_BINS = 250
# A short list is of use only if the slack is under this share of the fleet's worth.
_TIGHT = 0.01


def complete_bins(
    start: Relaxation, goal: float, progress: Progress, rng: np.random.Generator, budget: Budget
) -> Generator[None, None, bool]:
    """Search the fleet that `start` is limited to. Returns whether it is proved to cost more than `goal`."""
    master = start.master
    instance, fleet = master.instance, master.most
    whole = Partial(instance, master.demand, fleet)
    known = [start.prices, *progress.prices]
    prices = min(known, key=lambda one: (one.worth * fleet).sum() / ((one.item * whole.demand).sum() + 1e-300))
    if whole.demand.sum() > 0.7 * _LONGEST * fleet.sum():
        return False

    first = whole
    if fleet.sum() > len(instance.demand):
        # Many items are alike, and the linear program can say where most of them go.
        first = whole.adding(master.whole_bins())
    if not 0 < first.spare.sum() <= _MOST_BINS:
        return False
    stages = [_Stage(first, prices, goal)]
    yield from stages[0].list_patterns(budget)
    if not stages[0].complete and stages[0].slack > _TIGHT * (prices.worth * fleet).sum():
        return False

    for attempt in count(1):
        stage = stages[-1]
        bins = int(stage.partial.spare.sum())
        if not stage.complete or len(stage.waste) > _FEW_PATTERNS:
            outcome, partial = stage.search(-(-bins // 4), 0, 0.5, rng, budget)
        elif len(stages) > 1:
            outcome, partial = stage.search(bins, 2, 0.02, rng, budget)
        else:
            outcome, partial = stage.search(bins, attempt * attempt, 0.02 * attempt, rng, budget)
        yield
        if outcome == cover.NONE and len(stages) == 1:
            return first is whole and stage.complete and _no_longer_patterns(whole)
        if outcome != cover.FOUND:
            del stages[max(len(stages) - int(rng.geometric(0.3)), 1) :]
        elif partial.demand.any() and partial.spare.any():
            stages.append(_Stage(partial, prices, goal))
            yield from stages[-1].list_patterns(budget)
        elif progress.offer(partial.layout(), budget):
            goal = min(goal, progress.target)  # there is less to spend on fees now
            stages = [_Stage(first, prices, goal)]
            yield
            yield from stages[0].list_patterns(budget)
        else:
            break
    return False


def _no_longer_patterns(partial: Partial) -> bool:
    """Whether no bin of the fleet can hold more items than were listed."""
    instance = partial.instance
    for t in np.flatnonzero(partial.spare):
        shares = np.repeat(instance.shares[:, t], partial.demand * instance.fits[:, t], axis=0)
        smallest = np.sort(shares, axis=0)[: _LONGEST + 1]
        if len(shares) > _LONGEST and (smallest.sum(axis=0) <= 1 + 1e-9).all():
            return False
    return True


class _Stage:
    """The patterns that could fill the spare bins of a partial packing. Prices are in units of the scale."""

    def __init__(self, partial: Partial, prices: Prices, goal: float) -> None:
        instance = partial.instance
        self.partial = partial
        self._item, self._worth = prices.item / instance.scale, prices.worth / instance.scale
        fees = goal - partial.spent - (instance.cost * partial.spare).sum()
        fees = min(fees, (instance.fees.max(axis=1) * partial.demand).sum()) / instance.scale
        held = (self._worth * partial.spare).sum() * (1 + 1e-10) + 1e-10
        self.slack = float(held + fees - (self._item * partial.demand).sum())
        self.complete = True  # nothing up to the longest length is missing

    def list_patterns(self, budget: Budget) -> Iterator[None]:
        """Shortest first, since the long ones are the most numerous and each the least likely."""
        instance, demand = self.partial.instance, self.partial.demand
        types = np.flatnonzero(self.partial.spare).tolist()
        lists = [(t, np.zeros((1, 0), np.int64)) for t in types]  # a bin may stay empty
        space = _MOST_PATTERNS
        for length in range(1, _LONGEST + 1):
            for done, t in enumerate(types):
                profit = self._item - instance.fees[:, t] / instance.scale
                order = np.argsort(-profit, kind="stable")
                order = order[(instance.fits[:, t] & (demand > 0))[order]]
                out = np.empty((space // (len(types) - done), length), np.int64)
                found, complete, work = cover.list_patterns(
                    instance.sizes[order, t],
                    instance.capacity[t],
                    demand[order],
                    profit[order],
                    self._worth[t] - self.slack,
                    self._worth[t] * (1 + 1e-10) + 1e-10,
                    _NANOSECONDS_A_LIST,
                    out,
                )
                budget.spend(2e-5 + 1e-9 * work + 2e-7 * found)
                self.complete &= complete
                space -= found
                if found:
                    lists.append((t, order[out[:found]]))
                yield
            if not self.complete:
                break
        self._tabulate(lists)

    def _tabulate(self, lists: list[tuple[int, Ints]]) -> None:
        instance = self.partial.instance
        width = 1 + max(kinds.shape[1] for _, kinds in lists)
        rows, waste, fill = [], [], []
        for t, kinds in lists:
            rows.append(np.full((len(kinds), width), -1))
            rows[-1][:, 0], rows[-1][:, 1 : 1 + kinds.shape[1]] = len(self._item) + t, kinds
            held = (self._item - instance.fees[:, t] / instance.scale)[kinds].sum(axis=1)
            waste.append(np.maximum(self._worth[t] - held, 0.0))
            fill.append(instance.shares[:, t].mean(axis=1)[kinds].sum(axis=1))
        self._rows, self.waste = np.concatenate(rows), np.concatenate(waste)
        # Beliefs see what the last bins will need only if they see every pattern.
        self._weight = np.ones(len(self.waste)) if self.complete else prefer_full(np.concatenate(fill))

    def search(
        self, bins: int, departures: int, seconds: float, rng: np.random.Generator, budget: Budget
    ) -> tuple[int, Partial]:
        """Choose this many more bins."""
        partial, kinds = self.partial, len(self._item)
        chosen = np.zeros((bins, self._rows.shape[1]), np.int64)
        outcome, work = cover.find_cover(
            self._rows.copy(),
            self.waste.copy(),
            self._weight * (1 + 0.3 * rng.random(len(self.waste))),
            np.concatenate([partial.demand, partial.spare]),
            self.slack,
            int(partial.spare.sum()),
            departures,
            1e9 * min(seconds, budget.left),
            chosen,
        )
        budget.spend(1e-4 + 1e-9 * work + 2e-8 * len(self.waste))
        if outcome == cover.FOUND:
            contents = [tuple(Counter(row[row >= 0].tolist()).items()) for row in chosen[:, 1:]]
            types = (chosen[:, 0] - kinds).tolist()
            empty = [t for t, held in zip(types, contents, strict=True) if not held]
            partial = partial.adding([(Bin(*one), 1) for one in zip(types, contents, strict=True)])
            partial = partial._replace(spare=partial.spare - np.bincount(empty, minlength=len(partial.spare)))
        return outcome, partial
