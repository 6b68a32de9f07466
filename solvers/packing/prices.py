"""Lower bounds, all in one form: a price for each kind of item, and the most that a bin can hold at those prices.

Any packing must hold the price of all its items, so it needs enough bins. That is Lagrangian duality, and it
holds for any prices at all: a poor choice gives a weak bound and never a wrong one. One set of prices also
bounds any subset of the items, under any limits on the bins.
"""

from typing import NamedTuple

import numpy as np

from nfweave.models.compiled import Floats, Ints
from nfweave.solvers.packing.instance import Instance

# Taken off every bound, as a share of the terms that it sums. Rounding errors are far smaller.
_MARGIN = 1e-12


class Prices(NamedTuple):
    item: Floats  # [kinds], not negative
    worth: Floats  # [types], not negative: no bin holds more than this in prices less fees

    def bound(self, cost: Floats, demand: Ints, most: Ints, least: Ints | int = 0) -> float:
        """On packing `demand`, with between `least` and `most` bins of each type."""
        # Prices can be scaled down. The best scale is 0, 1, or one at which some type just pays for itself.
        scale = np.concatenate([(0.0, 1.0), cost / np.maximum(np.maximum(self.worth, cost), 1e-300)])
        held = scale[:, None] * self.worth
        bins = np.where(cost > held, least, most)
        value = scale * ((self.item * demand).sum() * (1 - _MARGIN))
        return float((value + ((cost * (1 - _MARGIN) - held * (1 + _MARGIN)) * bins).sum(axis=1)).max())

    def bound_on_any(self, instance: Instance, items: int) -> float:
        """On packing that many items, whichever they are."""
        demand = instance.demand
        if items < len(instance.kind_of):
            cheapest = np.argsort(self.item[instance.kind_of], kind="stable")[:items]
            demand = np.bincount(instance.kind_of[cheapest], minlength=len(demand))
        return self.bound(instance.cost, demand, instance.count)

    def most_placed(self, instance: Instance) -> int:
        """A number of items that all the bins together cannot exceed."""
        net = np.maximum(self.item * (1 - 1e-9) - instance.fees.max(axis=1), 0.0)
        totals = np.cumsum(np.sort(net[instance.kind_of]))
        return int(np.searchsorted(totals, (self.worth * instance.count).sum(), side="right"))
