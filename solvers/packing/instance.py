"""The solver's own view of a problem: identical items grouped into kinds, and numbers made small."""

import math
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property
from typing import NamedTuple

import numpy as np

from nfweave.models.compiled import Flags, Floats, Ints
from nfweave.solvers.packing.problem import PackingProblem

# Costs that differ by less than this share count as equal: 0.1 + 0.2 is 0.3.
TOLERANCE = 1e-11


class Layout(NamedTuple):
    """Where each item is. No bin is empty."""

    bin_of: Ints  # [items]; -1 if unplaced
    types: Ints  # [bins]

    @staticmethod
    def without_empty_bins(bin_of: Ints, types: Ints) -> "Layout":
        used = np.bincount(bin_of[bin_of >= 0], minlength=len(types)) > 0
        return Layout(np.append(np.cumsum(used) - 1, -1)[bin_of], types[used])

    def replacing(self, items: Ints, part: "Layout") -> "Layout":
        """With `items` taken out of their bins, and put in new ones as `part` lays them out."""
        bin_of = self.bin_of.copy()
        bin_of[items] = np.where(part.bin_of < 0, -1, part.bin_of + len(self.types))
        return Layout.without_empty_bins(bin_of, np.concatenate([self.types, part.types]))


class Score(NamedTuple):
    """The objective, most important first."""

    unplaced: int
    cost: float
    bins: int
    type_sum: int

    def beats(self, other: "Score") -> bool:
        tied = math.isclose(self.cost, other.cost, rel_tol=TOLERANCE)
        return (self._replace(cost=other.cost) if tied else self) < other


@dataclass(frozen=True)
class Instance:
    """Items are numbered kind by kind."""

    sizes: Ints  # [kinds, types, resources]; 0 where the kind does not fit
    fits: Flags  # [kinds, types]
    fees: Floats  # [kinds, types]; 0 where the kind does not fit
    demand: Ints  # [kinds]: how many items
    capacity: Ints  # [types, resources]
    cost: Floats  # [types]
    count: Ints  # [types]

    @cached_property
    def kind_of(self) -> Ints:
        return np.repeat(np.arange(len(self.demand)), self.demand)

    @cached_property
    def shares(self) -> Floats:
        """[kinds, types, resources]: sizes as fractions of a bin. They guide, and never decide what fits."""
        return self.sizes / np.maximum(self.capacity, 1)

    @cached_property
    def bulk(self) -> Floats:
        """[kinds]: how large an item is, on the type where it is smallest."""
        return np.asarray(np.where(self.fits, self.shares.sum(axis=2), np.inf).min(axis=1))

    @cached_property
    def step(self) -> float:
        """What every packing's cost is a multiple of; 0 if nothing is."""
        step = Fraction(0)
        for price in np.unique(np.append(self.fees[self.fees > 0], self.cost)).tolist():
            exact = Fraction(price).limit_denominator(10**6)
            denominator = math.lcm(step.denominator, exact.denominator)
            if abs(exact - price) > 1e-15 * price or denominator > 10**9:
                return 0.0
            step = Fraction(math.gcd(int(step * denominator), int(exact * denominator)), denominator)
        return float(step)

    @cached_property
    def scale(self) -> float:
        """The size of a typical cost, which tolerances are relative to."""
        return float(max(self.cost.max(), self.fees.max())) or 1.0

    def round_up(self, bound: float) -> float:
        """To the next cost that a packing can have."""
        return math.ceil(bound / self.step * (1 - 1e-14)) * self.step if self.step else bound

    def score(self, layout: Layout) -> Score:
        placed = layout.bin_of >= 0
        fees = self.fees[self.kind_of[placed], layout.types[layout.bin_of[placed]]]
        cost = math.fsum(self.cost[layout.types].tolist() + fees[fees > 0].tolist())
        return Score(int((~placed).sum()), cost, len(layout.types), int(layout.types.sum()))

    def fill(self, layout: Layout) -> Floats:
        """[bins]: the shares taken, summed over resources."""
        placed = layout.bin_of >= 0
        bins = layout.bin_of[placed]
        shares = self.shares[self.kind_of[placed], layout.types[bins]].sum(axis=1)
        return np.asarray(np.bincount(bins, shares, len(layout.types)), float)

    def spare(self, types: Ints) -> Ints:
        """[types]: the bins left when these are in use."""
        return self.count - np.bincount(types, minlength=len(self.count))

    def only(self, fits: Flags) -> "Instance":
        """With fewer places for items to go."""
        return replace(self, sizes=self.sizes * fits[:, :, None], fits=fits, fees=self.fees * fits)

    def around(self, layout: Layout, items: Ints) -> tuple["Instance", Layout]:
        """The instance and layout of only these items, in rising order, while all the others stay put.

        A bin's items must be all among them or all not.
        """
        part = Layout.without_empty_bins(layout.bin_of[items], layout.types)
        count = self.spare(layout.types) + np.bincount(part.types, minlength=len(self.count))
        return self.subset(items, count), part

    def subset(self, items: Ints, count: Ints) -> "Instance":
        """Only these items, in rising order, and this many bins."""
        kinds, demand = np.unique(self.kind_of[items], return_counts=True)
        fits = self.fits[kinds]
        count = np.minimum(count, demand @ fits)
        return Instance(self.sizes[kinds], fits, self.fees[kinds], demand, self.capacity, self.cost, count)


class Part(NamedTuple):
    """An instance, and what its items and types are called in the problem."""

    instance: Instance
    items: Ints
    types: Ints


def split(problem: PackingProblem) -> list[Part]:
    """Parts that share no type, and so are solved and bounded apart. Items that fit nowhere are left out."""
    fits = problem.allowed.astype(bool) & (problem.count > 0) & (problem.sizes <= problem.capacity).all(axis=2)
    group = np.arange(len(problem.count))
    for one in range(len(group)):
        linked = fits[fits[:, one]].any(axis=0)
        group[np.isin(group, group[linked])] = group[one]
    parts = []
    for label in np.unique(group[fits.any(axis=0)]):
        types = np.flatnonzero(group == label)
        parts.append(_reduce(problem, fits, np.flatnonzero(fits[:, types].any(axis=1)), types))
    return parts


def _reduce(problem: PackingProblem, fits: Flags, items: Ints, types: Ints) -> Part:
    first_of: dict[bytes, int] = {}
    firsts = [
        first_of.setdefault(problem.sizes[i].tobytes() + fits[i].tobytes() + problem.fees[i].tobytes(), i)
        for i in items.tolist()
    ]
    first_of.clear()
    examples, kind_of, demand = np.unique(firsts, return_inverse=True, return_counts=True)
    cells = np.ix_(examples, types)
    fits = fits[cells]
    sizes = problem.sizes[cells].astype(np.int64, copy=False)
    sizes[~fits] = 0
    # A resource of which one bin has enough for everything only told which items fit.
    total, room = np.einsum("k,ktr->tr", demand, sizes, dtype=float), problem.capacity[types]
    sizes[:, total <= np.where(room < 2**53, room, 0.999 * room)] = 0
    divisor = np.gcd.reduce(sizes, axis=0)
    sizes //= np.maximum(divisor, 1)
    capacity = np.where(divisor > 0, problem.capacity[types].astype(np.int64) // np.maximum(divisor, 1), 0)
    used = divisor.any(axis=0)
    if not used.any():  # the searches expect at least one resource
        sizes, capacity = np.zeros((*fits.shape, 1), np.int64), np.zeros((len(types), 1), np.int64)
    elif not used.all():
        sizes, capacity = sizes[:, :, used], capacity[:, used]
    instance = Instance(
        sizes=np.ascontiguousarray(sizes),
        fits=fits,
        fees=np.where(fits, problem.fees[cells], 0.0).astype(np.float64),
        demand=demand,
        capacity=np.ascontiguousarray(capacity),
        cost=problem.cost[types].astype(np.float64),
        count=np.minimum(problem.count[types].astype(np.int64), demand @ fits),
    )
    return Part(instance, items[np.argsort(kind_of, kind="stable")], types)
