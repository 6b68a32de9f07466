"""The search that the linear program over patterns leads: a bound, then dives, with any fleet and with chosen ones."""

from collections.abc import Iterator

import numpy as np

from nfweave.solvers.budget import Budget
from nfweave.solvers.packing import greedy
from nfweave.solvers.packing.completion import complete_bins
from nfweave.solvers.packing.dive import dives
from nfweave.solvers.packing.fleets import FleetTree
from nfweave.solvers.packing.instance import TOLERANCE, Instance
from nfweave.solvers.packing.master import Master
from nfweave.solvers.packing.partial import Partial
from nfweave.solvers.packing.patterns import Patterns
from nfweave.solvers.packing.progress import Progress
from nfweave.solvers.packing.relaxation import Relaxation
from nfweave.solvers.packing.turns import Turns, take_turns

_MOST_EFFORT = 10_000_000
# The share of the budget after which dives start, even if the first program is still improving.
_HEAD_START = 0.4
# Fleets that are searched at one time. Each holds the inverses along its dive, about as many bytes as kinds cubed.
_MOST_FLEETS = 12
_MOST_BYTES = 500_000_000


def pattern_search(progress: Progress, instance: Instance, rng: np.random.Generator, budget: Budget) -> Iterator[None]:
    """`instance` may give items fewer places to go than `progress` does. Then its bounds are kept to itself."""
    proves = instance is progress.instance
    master = Master(instance, rng)
    start = progress.layout if proves else greedy.decreasing(instance, budget)
    if len(start.types):
        master.add(Patterns.used_by(instance, start))
    root = Relaxation(master, progress.strongest_prices()[0], budget)
    budget.spend(5e-4 + 1e-7 * len(start.bin_of))

    def converge() -> Iterator[None]:
        due = 0.9 * budget.left
        for _ in root.converge(lambda: progress.cutoff, _MOST_EFFORT):
            if proves and not progress.score.unplaced:
                progress.raise_bound(root.bound)
            if root.solved and budget.left < due:
                due = 0.85 * budget.left
                _round_down(master, progress, budget)
            yield
        if proves:
            progress.learn(root.prices)
        if root.solved:
            _round_down(master, progress, budget)

    bounding, late = converge(), (1 - _HEAD_START) * budget.left
    for _ in bounding:
        yield
        if budget.left < late:
            break
    fleets = _FleetSearch(root, progress, rng, budget)
    yield from take_turns([(bounding, 0.5), (dives(root, progress, rng, budget), 1.0), (fleets.run(), 3.0)], budget)


def _round_down(master: Master, progress: Progress, budget: Budget) -> None:
    """With many identical items, the whole bins of any good solution are nearly all of a good packing."""
    instance = master.instance
    partial = Partial(instance, instance.demand, instance.count).adding(master.whole_bins())
    budget.spend(2e-4 + 3e-5 * len(partial.fixed))
    progress.offer(greedy.finish(instance, partial.layout(), budget), budget)


class _FleetSearch:
    """Test each fleet with the program, cheapest first. A failure rules out others, and a pass is searched."""

    def __init__(self, root: Relaxation, progress: Progress, rng: np.random.Generator, budget: Budget) -> None:
        self._root, self._progress, self._rng, self._budget = root, progress, rng, budget
        self._tree = FleetTree(root.master.instance, budget)
        self._open: list[float] = []  # the bounds of the fleets that have left the tree, and are not ruled out
        self._turns: Turns = [(self._grow(), 0.5)]

    def run(self) -> Iterator[None]:
        progress = self._progress
        while progress.score.unplaced:
            yield
        for prices in (self._root.prices_for_any_fleet(), *progress.strongest_prices()[:12]):
            self._tree.add_cut(prices)
        for _ in take_turns(self._turns, self._budget):
            if self._root.master.instance is progress.instance:
                progress.raise_bound(min([self._tree.bound, *self._open]))
            yield

    def _grow(self) -> Iterator[None]:
        progress, tree, instance = self._progress, self._tree, self._root.master.instance
        most = min(max(_MOST_BYTES // len(instance.demand) ** 3, 1), _MOST_FLEETS)
        while (known := tree.bound) <= progress.target:
            self._open = [bound for bound in self._open if bound <= progress.target]
            if len(self._open) < most and (fleet := tree.step()) is not None:
                self._open.append(known)
                # Without fees the fleet's cost is known, and it is enough to ask whether the items fit.
                node = self._root.narrowed(instance.demand, fleet, fleet * instance.fees.any())
                yield from node.converge(lambda: progress.target, _MOST_EFFORT // 10)
                tree.add_cut(node.prices_for_any_fleet())
                paid = instance.round_up(max(node.bound, (instance.cost * fleet).sum() * (1 - 1e-12)))
                self._open.remove(known)
                if (bound := max(known, paid)) <= progress.target:
                    self._open.append(bound)
                    progress.fleets.append(fleet)
                    start = node.narrowed(instance.demand, fleet, 0 * fleet)
                    self._turns.append((self._search(start, bound), 2 / len(self._open)))
            yield

    def _search(self, start: Relaxation, bound: float) -> Iterator[None]:
        progress, rng, budget = self._progress, self._rng, self._budget
        instance, ruled_out = start.master.instance, False
        # With one resource, patterns are cheap to find, and dives are the better search.
        diving = 4.0 if instance.capacity.shape[1] == 1 else 1.0

        def complete() -> Iterator[None]:
            nonlocal ruled_out
            if instance.fees.any():  # the least fees leave the least slack, and so the shortest list
                yield from complete_bins(start, bound * (1 + TOLERANCE), progress, rng, budget)
            ruled_out = yield from complete_bins(start, progress.target, progress, rng, budget)

        yield from start.master.program.solve(budget)
        for _ in take_turns([(dives(start, progress, rng, budget), diving), (complete(), 2.0)], budget):
            if bound > progress.target:
                return
            if ruled_out:
                self._open.remove(bound)
                return
            yield
