"""Turn a fractional solution into a packing: fix the patterns that it uses most, solve again, and repeat.

A dive that can no longer beat the best packing backs up and takes another pattern. Each pass allows more such
departures than the last.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count

import numpy as np

from nfweave.solvers.budget import Budget
from nfweave.solvers.packing.partial import Bin, Choice, Partial
from nfweave.solvers.packing.progress import Progress
from nfweave.solvers.packing.relaxation import Relaxation

# A node's program is solved until it could be wrong by only this share of the room left.
_PRECISION = 0.05
_MOST_EFFORT = 1_000_000
# Children tried at a node, beyond one for each departure.
_TRIES = 4


@dataclass
class _Node:
    relaxation: Relaxation
    partial: Partial
    departures: int  # still allowed
    tabu: set[Bin]
    choices: Iterator[Choice] | None = None  # set once its program is solved
    tries: int = 0


def dives(root: Relaxation, progress: Progress, rng: np.random.Generator, budget: Budget) -> Iterator[None]:
    """Ends only when the root's bound shows that there is nothing to find."""
    for turn in count():
        if root.bound > progress.cutoff:
            return
        # Each number of departures is tried twice, since a dive's first choices are seldom revisited.
        yield from _dive(root.copy(), (turn + 1) // 2, progress, rng, budget)


def _dive(
    root: Relaxation, departures: int, progress: Progress, rng: np.random.Generator, budget: Budget
) -> Iterator[None]:
    instance = root.master.instance
    taste = int(rng.integers(3))
    path = [_Node(root, Partial(instance, root.master.demand, root.master.most), departures, set())]
    while path:
        node = path[-1]
        relaxation = node.relaxation

        def allowance(spent: float = node.partial.spent) -> float:
            return progress.cutoff - spent

        if node.choices is None:
            budget.spend(5e-5)
            yield from relaxation.converge(allowance, _MOST_EFFORT, _PRECISION, 2 + 20 * departures)
            yield
            jitter = 1e-5 * (instance.scale + progress.score.cost)
            if relaxation.bound > allowance() or relaxation.master.value > allowance() + jitter:
                path.pop()
                continue
            if len(path) > 1:
                path[-2].departures -= 1
            node.choices = _choices(relaxation, node.tabu, taste, rng)
        if node.departures < 0 or node.tries >= _TRIES + departures or relaxation.bound > allowance():
            path.pop()
        elif choice := next(node.choices, None):
            node.tries += 1
            partial = node.partial.adding(choice)
            budget.spend(1.5e-5 * len(choice))
            if not partial.demand.any():
                progress.offer(partial.layout(), budget)
                path.pop()
                continue
            child = relaxation.narrowed(partial.demand, partial.spare, 0 * partial.spare)
            path.append(_Node(child, partial, node.departures, set(node.tabu)))
            node.tabu.add(choice[-1][0])
        else:
            if not node.tabu:  # the program leaves all the rest out
                progress.offer(node.partial.layout(), budget)
            path.pop()


def _choices(relaxation: Relaxation, tabu: set[Bin], taste: int, rng: np.random.Generator) -> Iterator[Choice]:
    """What to fix next, likeliest first. With more `taste`, patterns of dear items go before well-used ones."""
    patterns, values = relaxation.master.solution()
    demand = relaxation.master.demand
    patterns = patterns._replace(copies=np.minimum(patterns.copies, demand[patterns.kinds]))

    # Most of a large solution is not in doubt. The last of each pattern is left for the search.
    whole = np.floor(values + 1e-3).astype(np.int64)
    sure = whole - 1 if (whole > 1).any() else whole
    if batch := [one for one in patterns.bins(sure) if one[0].contents and one[0] not in tabu]:
        yield batch

    appeal = np.minimum(values, 1) * (1 + 0.05 * rng.random(len(values)))
    price = relaxation.prices.item[patterns.kinds] / relaxation.master.instance.scale
    for _ in range(taste):
        appeal *= patterns.totals(price * price) / (patterns.totals(price) + 1e-9) + 1e-3
    appeal *= patterns.fullness(relaxation.master.instance)
    for index in np.argsort(-appeal, kind="stable").tolist():
        if (one := patterns.bin(index)).contents and one not in tabu:
            yield [(one, 1)]
