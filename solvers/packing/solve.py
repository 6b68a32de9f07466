"""The solver's entry points, and the order in which it pursues its objectives.

The problem is split into parts that share no bin type (`instance`). For each part:

1. Place the most items, at the least cost (`search`).
2. If some are left out, set them aside, and lower and bound the cost of the rest.
3. At that cost, use fewer bins and lower types.

Every stage ends as soon as a bound shows that it can do no better.
"""

import math
from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from nfweave.solvers.budget import Budget
from nfweave.solvers.packing import greedy, search, volume
from nfweave.solvers.packing.instance import Instance, Layout, Part, split
from nfweave.solvers.packing.problem import Packing, PackingProblem
from nfweave.solvers.packing.progress import Progress


def pack(problem: PackingProblem, budget: Budget, seed: int) -> Packing:
    """The most items placed, then the least cost, then the fewest bins, then the lowest types."""
    rng = np.random.default_rng(seed % 2**64)
    # Small parts go first, and leave what they do not spend to the large ones.
    parts = sorted(split(problem), key=lambda part: len(part.items))
    budget.spend(1e-6 * len(problem.sizes) + 1e-8 * problem.sizes.size)
    solved = []
    for done, part in enumerate(parts):
        share = budget.part(1 / (len(parts) - done))
        start = greedy.decreasing(part.instance, share)
        solved.append((part, *_solve(part.instance, start, rng, share)))
    return _assemble(problem, solved)


def first_fit_decreasing(problem: PackingProblem) -> Packing:
    """The textbook baseline, with the volume bound."""
    solved = []
    for part in split(problem):
        progress = Progress(part.instance, greedy.textbook(part.instance))
        progress.learn(next(volume.simple_prices(part.instance, Budget(0.0))))
        solved.append((part, progress.layout, progress.lower_bound))
    return _assemble(problem, solved)


def _solve(instance: Instance, start: Layout, rng: np.random.Generator, budget: Budget) -> tuple[Layout, float]:
    """The best layout found, and a bound on the cost of the items that it places."""
    progress = Progress(instance, start)
    for_cost = budget if instance.cost.all() else budget.part(0.9)
    search.prepare(progress, for_cost)
    search.improve(progress, rng, for_cost)
    if progress.score.unplaced and not progress.proved:
        placed = np.flatnonzero(progress.layout.bin_of >= 0)
        layout, bound = _solve(*instance.around(progress.layout, placed), rng, budget)
        progress.offer(progress.layout.replacing(placed, layout), budget)
        progress.raise_bound(bound)
        return progress.layout, progress.lower_bound
    if not progress.finished:
        _repack_free_bins(progress, rng, budget.part(0.9))
        search.break_ties(progress, rng, budget)
    return progress.layout, progress.lower_bound


def _repack_free_bins(progress: Progress, rng: np.random.Generator, budget: Budget) -> None:
    """Bins that cost nothing are invisible to the search, so pack their items again at a cost of 1 a bin."""
    layout, free = progress.layout, progress.instance.cost == 0
    items = np.flatnonzero(np.append(free[layout.types], False)[layout.bin_of])
    if not len(items):
        return
    instance, start = progress.instance.around(layout, items)
    paid = np.zeros(len(instance.demand))
    np.maximum.at(paid, instance.kind_of, instance.fees[instance.kind_of, start.types[start.bin_of]])
    fits = instance.fits & free & (instance.fees <= paid[:, None])
    counted = replace(instance.only(fits), fees=np.zeros(fits.shape), cost=np.ones(len(free)))
    progress.offer(layout.replacing(items, _solve(counted, start, rng, budget)[0]), budget)


def _assemble(problem: PackingProblem, solved: Iterable[tuple[Part, Layout, float]]) -> Packing:
    bins: list[tuple[int, list[int]]] = []
    placed = np.zeros(len(problem.sizes), bool)
    costs, bounds = [], []
    for part, layout, bound in solved:
        contents: list[list[int]] = [[] for _ in layout.types]
        for item, at in sorted(zip(part.items.tolist(), layout.bin_of.tolist(), strict=True)):
            if at >= 0:
                contents[at].append(item)
        bins += zip(part.types[layout.types].tolist(), contents, strict=True)
        placed[part.items] = layout.bin_of >= 0
        costs.append(part.instance.score(layout).cost)
        bounds.append(bound)
    return Packing(sorted(bins), np.flatnonzero(~placed).tolist(), math.fsum(costs), math.fsum(bounds))
