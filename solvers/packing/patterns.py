"""Ways to fill a bin, many at a time."""

from typing import NamedTuple

import numpy as np

from nfweave.models.compiled import Flags, Floats, Ints
from nfweave.solvers.packing.instance import Instance, Layout
from nfweave.solvers.packing.partial import Bin, Choice


def prefer_full(fill: Floats) -> Floats:
    """A weight for bins with this mean share taken.

    Prices ignore the resources that are not yet scarce, but the last bins run short of those if the first ones
    waste them. Squaring is used since `power` differs between processors.
    """
    return np.square(np.square(np.square(fill))) + 1e-9


class Patterns(NamedTuple):
    """`kinds` and `copies` hold the patterns end to end."""

    types: Ints
    lengths: Ints
    kinds: Ints
    copies: Ints

    @staticmethod
    def used_by(instance: Instance, layout: Layout) -> "Patterns":
        bin_of, types = layout
        kinds = len(instance.demand)
        cells, copies = np.unique((bin_of * kinds + instance.kind_of)[bin_of >= 0], return_counts=True)
        patterns = Patterns(types, np.bincount(cells // kinds), cells % kinds, copies)
        # Dropping one by mistake is harmless, so a rough fingerprint is enough to tell repeats.
        fingerprints = patterns.totals(np.sqrt(patterns.kinds + 0.3)) + types / 7
        distinct = np.zeros(len(types), bool)
        distinct[np.unique(fingerprints, return_index=True)[1]] = True
        return patterns.only(distinct)

    def totals(self, amounts: Floats) -> Floats:
        """For each pattern, the sum over its items of `amounts`, which runs alongside `kinds`."""
        return np.add.reduceat(amounts * self.copies, np.cumsum(self.lengths) - self.lengths)

    def fees(self, instance: Instance) -> Floats:
        return self.totals(instance.fees[self.kinds, np.repeat(self.types, self.lengths)])

    def fullness(self, instance: Instance) -> Floats:
        shares = instance.shares[self.kinds, np.repeat(self.types, self.lengths)]
        return prefer_full(self.totals(shares.mean(axis=1)))

    def only(self, keep: Flags) -> "Patterns":
        entries = np.repeat(keep, self.lengths)
        return Patterns(self.types[keep], self.lengths[keep], self.kinds[entries], self.copies[entries])

    def bin(self, index: int) -> Bin:
        first = self.lengths[:index].sum()
        span = slice(first, first + self.lengths[index])
        contents = zip(self.kinds[span].tolist(), self.copies[span].tolist(), strict=True)
        return Bin(int(self.types[index]), tuple(sorted(one for one in contents if one[1])))

    def bins(self, times: Ints) -> Choice:
        return [(self.bin(index), int(times[index])) for index in np.flatnonzero(times > 0).tolist()]
