"""The linear program over patterns (Gilmore and Gomory), restricted to the patterns found so far.

It has a row for each kind still to pack, then for each type's fewest bins, then (negated) for its most. Falling
short of a kind means leaving it unplaced, and of the fewest bins means paying for empty ones. Costs are in
units of `Instance.scale`. They and the right-hand sides are jittered, so that pivots do not stall on ties.
"""

import copy

import numpy as np

from nfweave.models.compiled import Floats, Ints
from nfweave.solvers.budget import Budget
from nfweave.solvers.packing.instance import Instance
from nfweave.solvers.packing.partial import Choice
from nfweave.solvers.packing.patterns import Patterns
from nfweave.solvers.packing.program import FORBIDDEN, PENALTY, Program


class Master:
    def __init__(self, instance: Instance, rng: np.random.Generator) -> None:
        self.instance, self._rng = instance, rng
        kinds, types = instance.fits.shape
        self.kinds = np.arange(kinds)  # of the first rows
        self.demand, self.most, self.least = instance.demand, instance.count, np.zeros(types, np.int64)
        self._jitter = 1e-6 * (1 + rng.random(kinds + 2 * types))
        shortfall = np.full(kinds, PENALTY), instance.cost / instance.scale, np.full(types, FORBIDDEN)
        self.program = Program(self._rhs(), np.concatenate(shortfall))

    def _rhs(self) -> Floats:
        needed = np.concatenate([self.demand[self.kinds], self.least])
        # A row that asks for nothing is made slack, so that its price falls to 0.
        return np.asarray(np.concatenate([np.where(needed > 0, needed, -1), -self.most]) - self._jitter)

    @property
    def value(self) -> float:
        return self.program.value * self.instance.scale

    def duals(self) -> tuple[Floats, Floats]:
        """The price of each kind, and what a bin of each type must hold to be worth adding."""
        duals = np.maximum(self.program.duals, 0.0) * self.instance.scale
        prices = np.zeros(len(self.demand))
        prices[self.kinds] = np.minimum(duals[: len(self.kinds)], PENALTY * self.instance.scale)
        fewest, most = duals[len(self.kinds) :].reshape(2, -1)
        return prices, np.maximum(self.instance.cost - fewest + most, 0.0)

    def solution(self) -> tuple[Patterns, Floats]:
        """The patterns in use, and how often each is."""
        program = self.program
        used = (program.basis >= 2 * len(program.rhs)) & (program.values > 1e-4)
        starts = program.starts[program.basis[used]]
        # A pattern's column ends with the two rows of its type.
        lengths = program.starts[program.basis[used] + 1] - starts - 2
        at = np.repeat(starts - np.cumsum(lengths) + lengths, lengths) + np.arange(lengths.sum())
        types = program.rows[starts + lengths] - len(self.kinds)
        copies = program.entries[at].astype(np.int64)
        return Patterns(types, lengths, self.kinds[program.rows[at]], copies), program.values[used]

    def whole_bins(self) -> Choice:
        """The solution, rounded down."""
        patterns, values = self.solution()
        return patterns.bins(np.floor(values + 1e-3).astype(np.int64))

    def add(self, patterns: Patterns) -> None:
        ends = np.cumsum(patterns.lengths + 2)
        rows, entries = np.full(ends[-1], -1), np.ones(ends[-1])
        rows[ends - 2] = len(self.kinds) + patterns.types
        rows[ends - 1], entries[ends - 1] = rows[ends - 2] + len(self.most), -1.0
        items = rows < 0
        rows[items], entries[items] = np.searchsorted(self.kinds, patterns.kinds), patterns.copies
        cost = (self.instance.cost[patterns.types] + patterns.fees(self.instance)) / self.instance.scale
        cost += 1e-7 * self._rng.random(len(ends))
        self.program.prune()
        self.program.add(patterns.lengths + 2, rows, entries, cost)

    def narrowed(self, demand: Ints, most: Ints, least: Ints, budget: Budget) -> "Master":
        """A copy for no more demand than this one's, without the rows and patterns that have no more use."""
        child = copy.copy(self)
        child.program = copy.copy(self.program)
        live = child.program.narrow(np.concatenate([demand[self.kinds], np.ones(2 * len(most))]))
        child.kinds, child._jitter = self.kinds[live[: len(self.kinds)]], self._jitter[live]
        child.demand, child.most, child.least = demand, most, least
        child.program.rhs = child._rhs()
        budget.spend(6e-5 + 1e-9 * len(live) ** 2 + 1e-8 * len(self.program.rows))
        return child
