"""A linear program that grows by columns: minimise the cost, where every row is at least its right-hand side.

The first columns are each row's surplus, and the next are each row's shortfall, which has a price. So there
is always a solution. Costs should be near 1.
"""

from collections.abc import Generator

import numpy as np

from nfweave.models.compiled import Flags, Floats, Ints
from nfweave.solvers.budget import Budget
from nfweave.solvers.packing import simplex

# What leaving an item out costs, and what using a bin that does not exist does.
PENALTY = 1e3
FORBIDDEN = 1e5
# Each call also resets the pricing weights, which is worth doing this often.
_NANOSECONDS_A_CALL = 2e6


class Program:
    """Only the basis, its inverse and the duals change in place, so a copy can share everything else."""

    def __init__(self, rhs: Floats, shortfall: Floats) -> None:
        height = len(rhs)
        self.rhs = rhs
        self.starts = np.arange(2 * height + 1)
        self.rows = np.tile(np.arange(height), 2)
        self.entries = np.repeat([-1.0, 1.0], height)
        self.cost = np.concatenate([np.zeros(height), shortfall])
        self._reduced = np.zeros(2 * height)
        self._restart()

    def _restart(self) -> None:
        height, short = len(self.rhs), self.rhs > 0
        self.basis = np.arange(height) + height * short
        self.duals = self.cost[self.basis]
        self.values = np.abs(self.rhs)  # of the columns in the basis
        self._inverse = np.diag(np.where(short, 1.0, -1.0))

    def solve(self, budget: Budget) -> Generator[None, None, float]:
        """Returns the seconds of work that it took."""
        self.values, self._reduced = np.empty(len(self.rhs)), np.empty(len(self.cost))
        status, seconds = simplex.UNFINISHED, 0.0
        while status != simplex.OPTIMAL:
            status, work = simplex.optimise(
                self.starts,
                self.rows,
                self.entries,
                self.cost,
                self.rhs,
                self.basis,
                self._inverse,
                self.duals,
                self.values,
                self._reduced,
                _NANOSECONDS_A_CALL,
            )
            if status == simplex.LOST:
                self._restart()
            budget.spend(1e-5 + 1e-9 * work)
            seconds += 1e-9 * work
            yield
        return seconds

    def solve_within(self, budget: Budget) -> None:
        for _ in self.solve(budget):
            if budget.exhausted:
                return

    @property
    def value(self) -> float:
        return float((self.cost[self.basis] * self.values).sum())

    def add(self, lengths: Ints, rows: Ints, entries: Floats, cost: Floats) -> None:
        """Columns, given end to end."""
        self.starts = np.concatenate([self.starts, self.starts[-1] + np.cumsum(lengths)])
        self.rows = np.concatenate([self.rows, rows])
        self.entries = np.concatenate([self.entries, entries])
        self.cost = np.concatenate([self.cost, cost])

    def add_dense(self, columns: Floats, cost: Floats) -> None:
        """Columns, given as [columns, rows]."""
        filled = columns != 0
        self.add(filled.sum(axis=1), np.nonzero(filled)[1], columns[filled], cost)

    def prune(self) -> None:
        """After a solve: if there are many columns, drop those furthest from being used."""
        height = len(self.rhs)
        pool = 3 * height // 2 + 100
        if len(self.cost) > 2 * height + 1.5 * pool:
            keep = self._reduced <= np.sort(self._reduced[2 * height :])[pool]
            keep[: 2 * height] = keep[self.basis] = True
            self._keep(keep, np.repeat(keep, np.diff(self.starts)))

    def narrow(self, limit: Floats) -> Flags:
        """Drop the columns with an entry above its row's limit, and the rows whose limit is 0.

        Whatever the basis rests on stays. Returns which rows did. Nothing is shared with a copy afterwards.
        """
        height = len(self.rhs)
        basic = np.zeros(len(self.cost), bool)
        basic[self.basis] = True
        live = (limit > 0) | ~basic[:height]
        keep = basic | ~np.logical_or.reduceat(self.entries > limit[self.rows], self.starts[:-1])
        keep[:height] = keep[height : 2 * height] = live
        places = keep[self.basis]
        self.rhs, self.basis, self.duals = self.rhs[live], self.basis[places], self.duals[live]
        self._inverse = self._inverse[live].compress(places, axis=1)
        self._keep(keep, np.repeat(keep, np.diff(self.starts)) & live[self.rows])
        self.rows = (np.cumsum(live) - 1)[self.rows]
        return live

    def _keep(self, columns: Flags, entries: Flags) -> None:
        lengths = np.add.reduceat(entries, self.starts[:-1], dtype=np.int64)[columns]
        self.starts = np.concatenate([[0], np.cumsum(lengths)])
        self.rows, self.entries, self.cost = self.rows[entries], self.entries[entries], self.cost[columns]
        self.basis = (np.cumsum(columns) - 1)[self.basis]
