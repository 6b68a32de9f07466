"""Fleets (how many bins of each type) in order of the least that they could cost.

With several types, most of the gap between a linear program and a packing comes from fractions of bins. So this
branches on the fleet alone. All that it knows of the items is a list of prices, each of which demands that the
fleet, with the fees, be worth enough (Benders cuts). That keeps a node's program down to a few rows.
"""

import heapq
from itertools import count

import numpy as np

from nfweave.models.compiled import Floats, Ints
from nfweave.solvers.budget import Budget
from nfweave.solvers.packing.instance import Instance
from nfweave.solvers.packing.prices import Prices
from nfweave.solvers.packing.program import FORBIDDEN, Program

_MOST_CUTS = 80


class FleetTree:
    def __init__(self, instance: Instance, budget: Budget) -> None:
        self._instance, self._budget = instance, budget
        self._cuts: list[Floats] = []  # each type's worth, and last the price of all the items
        self._seen: set[bytes] = set()
        self._serial = count(0, -1)  # of equal bounds the newest goes first, so ties are searched in depth
        self._nodes: list[tuple[float, int, Ints, Ints]] = []
        self._push(0.0, np.where(instance.cost == 0, instance.count, 0), instance.count)

    @property
    def bound(self) -> float:
        """On the cost with any fleet that `step` has not returned."""
        return self._nodes[0][0] if self._nodes else np.inf

    def add_cut(self, prices: Prices) -> None:
        if len(self._cuts) == _MOST_CUTS:
            del self._cuts[_MOST_CUTS // 4]  # the first are the strongest
        self._cuts.append(np.append(prices.worth, (prices.item * self._instance.demand).sum()))

    def step(self) -> Ints | None:
        """Work on the node with the lowest bound. Returns a fleet if it comes to a new one."""
        known, _, least, most = heapq.heappop(self._nodes)
        bound, fleet = self._relax(least, most)
        if bound > known:
            self._push(bound, least, most)
            if bound > self.bound:
                return None
            heapq.heappop(self._nodes)
        bound = max(bound, known)
        whole = np.round(fleet).astype(np.int64)
        doubt = np.abs(fleet - whole)
        if doubt.max() > 1e-4:
            t = int(((doubt > 1e-4) * self._instance.cost).argmax())
            split = int(fleet[t])
        elif whole.tobytes() not in self._seen:
            self._seen.add(whole.tobytes())
            self._push(bound, least, most)
            return whole
        elif (least < most).any():
            t = int((least < most).argmax())
            split = min(whole[t], most[t] - 1)
        else:
            return None
        fewer, more = most.copy(), least.copy()
        fewer[t], more[t] = split, split + 1
        self._push(bound, least, fewer)
        self._push(bound, more, most)
        return None

    def _push(self, bound: float, least: Ints, most: Ints) -> None:
        heapq.heappush(self._nodes, (bound, next(self._serial), least, most))

    def _relax(self, least: Ints, most: Ints) -> tuple[float, Floats]:
        """The cheapest fractional fleet within the limits, and a bound on the cost with any."""
        instance, types = self._instance, len(least)
        cuts = np.array(self._cuts)
        size = np.maximum(cuts[:, :-1].max(axis=1), instance.scale)
        worth, needed = cuts[:, :-1] / size[:, None], cuts[:, -1] / size
        # The variables are the bins above `least`, and last the fees.
        columns = np.block([[worth.T, -np.eye(types)], [instance.scale / size, np.zeros(types)]])
        fee_cost = 1.0 if instance.fees.any() else FORBIDDEN / 100
        rhs = np.concatenate([needed - (worth * least).sum(axis=1) - 1e-6, least - most - 1e-6])
        program = Program(rhs, np.full(len(rhs), FORBIDDEN))
        program.add_dense(columns, np.append(instance.cost / instance.scale, fee_cost))
        program.solve_within(self._budget)
        self._budget.spend(1.2e-4)

        values = np.zeros(len(program.cost))
        values[program.basis] = program.values
        # A mix of prices is a set of prices, if fees are not scaled up. It makes the bound safe from the solver.
        mix = np.maximum(program.duals[: len(cuts)], 0.0) * instance.scale / size
        if instance.fees.any():
            mix /= max(mix.sum(), 1.0)
        mixed = (mix[:, None] * cuts).sum(axis=0)
        bound = Prices(mixed[-1:], mixed[:-1]).bound(instance.cost, np.ones(1, np.int64), most, least)
        return instance.round_up(bound), np.clip(least + values[-types - 1 : -1], least, most)
