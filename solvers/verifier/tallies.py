"""The traffic on one queue or device: with everything up, and after each single failure."""

from collections.abc import Hashable, Sequence
from typing import Generic, TypeVar

import numpy as np

from nfweave.solvers.verifier.sources import Source
from nfweave.solvers.verifier.waits import Strain, Tables, strain_of, tables_of

K = TypeVar("K")

_GRAIN = 2.0**-10


def exact(amount: float) -> float:
    """Rounded down so that sums of up to 2**43 are exact: what is taken away again then leaves nothing behind."""
    return amount - amount % _GRAIN


class Tally(Generic[K]):
    """bit/s in a table with a column for each kind of traffic.

    The first row holds them with everything up, and each other row what one failure changes.
    """

    __slots__ = ("_columns", "_rates", "_rows", "users")

    def __init__(self) -> None:
        self.users = 0
        self._columns: dict[K, int] = {}
        self._rows: dict[Hashable, int] = {}
        self._rates = np.zeros((1, 1))

    def add(self, kind: K, rate: float, failures: Sequence[Hashable] = ()) -> None:
        """With `failures`, the rate comes only after one of them."""
        try:
            column = self._columns[kind]
            if failures:
                self._rates[:, column][np.fromiter(map(self._rows.__getitem__, failures), np.intp)] += rate
            else:
                self._rates[0, column] += rate
        except KeyError:
            self._make_room(kind, failures)
            self.add(kind, rate, failures)

    def peak(self) -> float:
        totals = self._rates.sum(axis=1)
        return float(totals[0] + totals[1:].max(initial=0))

    def _make_room(self, kind: K, failures: Sequence[Hashable]) -> None:
        height, width = self._rates.shape
        if 1 + len(self._rows) + len(failures) > height or len(self._columns) + (kind not in self._columns) > width:
            self._rebuild(kind, len(failures))
        self._columns.setdefault(kind, len(self._columns))
        for failure in failures:
            self._rows.setdefault(failure, 1 + len(self._rows))

    def _rebuild(self, kind: K, more_rows: int) -> None:
        """Rows and columns that have returned to zero are left out."""
        in_rows, in_columns = (np.count_nonzero(self._rates, axis=axis).tolist() for axis in (1, 0))
        rows = {failure: row for failure, row in self._rows.items() if in_rows[row]}
        columns = {each: column for each, column in self._columns.items() if in_columns[column]}
        kept = self._rates.take([0, *rows.values()], axis=0).take(list(columns.values()), axis=1)
        self._rates = np.zeros((1 + 2 * (len(rows) + more_rows), len(columns) * 5 // 4 + (kind not in columns)))
        self._rates[: len(rows) + 1, : len(columns)] = kept
        self._rows = {failure: row for row, failure in enumerate(rows, 1)}
        self._columns = {each: column for column, each in enumerate(columns)}


class Queue(Tally[Source]):
    __slots__ = ("_tables", "known", "working")

    def __init__(self) -> None:
        super().__init__()
        self.working = 0.0
        """bit/s of routes, without any backup."""
        self.known: Strain | None = None
        """Whoever changes the traffic resets this."""
        self._tables: Tables | None = None

    def strain(self) -> Strain:
        if self.known is None:
            self._tables = self._tables or tables_of(self._columns)
            self.known = strain_of(self._tables, self._rates[: 1 + len(self._rows)])
        return self.known

    def _make_room(self, kind: Source, failures: Sequence[Hashable]) -> None:
        super()._make_room(kind, failures)
        self._tables = None
