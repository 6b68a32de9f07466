"""Small random problems, and their optimum by a method that shares nothing with the solver."""

from functools import cache

import numpy as np

from nfweave.solvers.packing import PackingProblem


def problem_of(sizes, capacity, cost, count=None, allowed=None, fees=None):
    """`sizes` is [items, resources] if it is the same on every type."""
    capacity, sizes = np.array(capacity, np.int64), np.array(sizes, np.int64)
    if sizes.ndim == 2:
        sizes = np.repeat(sizes[:, None], len(capacity), axis=1)
    cells = sizes.shape[:2]
    return PackingProblem(
        sizes,
        np.ones(cells, bool) if allowed is None else np.array(allowed, bool),
        np.zeros(cells) if fees is None else np.array(fees, float),
        capacity,
        np.array(cost, float),
        np.full(len(capacity), 10**6) if count is None else np.array(count),
    )


def small_problem(seed, items=7, scarce=False):
    """With repeats, zero sizes, free and fractional costs, and sometimes fees or huge numbers."""
    rng = np.random.default_rng(seed)
    types, resources = rng.integers(1, 4, 2)
    pick = rng.integers(0, items, items)
    sizes = rng.integers(1, 13, (items, types, resources)) * (rng.random((items, types, resources)) < 0.85)
    capacity = rng.integers(10, 25, (types, resources))
    if seed % 4 == 0:
        sizes = sizes * 4 * 10**16 + rng.integers(0, 2, sizes.shape)
        capacity = capacity * 4 * 10**16 + rng.integers(0, 3, capacity.shape)
    fees = rng.choice([0, 0, 0.25, 1.5], (items, types)) * (seed % 3 == 0)
    return problem_of(
        sizes[pick],
        capacity,
        rng.choice([0, 0.75, 1, 1, 2, 3.5], types),
        rng.integers(0, 3, types) if scarce else rng.choice([2, 10**6], types),
        (rng.random((items, types)) < 0.85)[pick],
        fees[pick],
    )


def score_of(packing):
    return len(packing.unplaced), packing.cost, len(packing.bins), sum(t for t, _ in packing.bins)


def brute_force(problem, leaving_out=()):
    """The best (unplaced, cost, bins, sum of types), by trying every subset as the first item's bin."""
    items = [i for i in range(len(problem.sizes)) if i not in leaving_out]
    fillings = []
    for mask in range(1, 2 ** len(items)):
        chosen = [item for bit, item in enumerate(items) if mask >> bit & 1]
        loads = problem.sizes[chosen].astype(object).sum(axis=0)
        for t in np.flatnonzero(problem.allowed[chosen].all(axis=0) & (loads <= problem.capacity).all(axis=1)):
            fillings.append((mask, int(t), problem.cost[t] + problem.fees[chosen, t].sum()))

    @cache
    def best(left, spare):
        if not left:
            return 0, 0.0, 0, 0
        first = left & -left
        unplaced, *rest = best(left ^ first, spare)
        options = [(unplaced + 1, *rest)]
        for mask, t, price in fillings:
            if mask & first and mask & left == mask and spare[t]:
                fewer = tuple(n - (at == t and n < len(items)) for at, n in enumerate(spare))
                unplaced, cost, bins, type_sum = best(left ^ mask, fewer)
                options.append((unplaced, cost + price, bins + 1, type_sum + t))
        return min(options)

    return best(2 ** len(items) - 1, tuple(problem.count.tolist()))
