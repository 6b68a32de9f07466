"""A packing that is being built, a few bins at a time."""

from typing import NamedTuple

import numpy as np

from nfweave.models.compiled import Ints
from nfweave.solvers.packing.instance import Instance, Layout


class Bin(NamedTuple):
    type: int
    contents: tuple[tuple[int, int], ...]  # (kind, copies)


Choice = list[tuple[Bin, int]]  # bins, and how many of each


class Partial(NamedTuple):
    instance: Instance
    demand: Ints  # [kinds]: still to pack
    spare: Ints  # [types]: bins still to be had
    spent: float = 0.0
    fixed: tuple[tuple[Bin, int], ...] = ()

    def adding(self, choice: Choice) -> "Partial":
        instance, demand, spare = self.instance, self.demand.copy(), self.spare.copy()
        spent, fixed = self.spent, list(self.fixed)
        for (bin_type, contents), times in choice:
            # Patterns may cover an item more often than it is wanted, so the last bins can be short of it.
            while (times := min(times, int(spare[bin_type]))) and (
                contents := tuple((k, min(copies, int(demand[k]))) for k, copies in contents if demand[k])
            ):
                full = min(times, *(int(demand[kind]) // copies for kind, copies in contents))
                for kind, copies in contents:
                    demand[kind] -= full * copies
                    spent += full * copies * instance.fees[kind, bin_type]
                spent += full * instance.cost[bin_type]
                spare[bin_type] -= full
                times -= full
                fixed.append((Bin(bin_type, contents), full))
        return Partial(instance, demand, spare, spent, tuple(fixed))

    def layout(self) -> Layout:
        demand = self.instance.demand
        bin_of = np.full(int(demand.sum()), -1)
        following = np.cumsum(demand) - demand
        types: list[int] = []
        for (bin_type, contents), times in self.fixed:
            for kind, copies in contents:
                first = following[kind]
                following[kind] += times * copies
                bin_of[first : following[kind]] = len(types) + np.arange(times * copies) // copies
            types += [bin_type] * times
        return Layout(bin_of, np.array(types, np.int64))
