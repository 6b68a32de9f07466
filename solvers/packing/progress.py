"""The best packing and the best bound so far, which all the searches share."""

from nfweave.models.compiled import Ints
from nfweave.solvers.budget import Budget
from nfweave.solvers.packing.instance import TOLERANCE, Instance, Layout
from nfweave.solvers.packing.prices import Prices
from nfweave.solvers.packing.program import PENALTY
from nfweave.solvers.packing.retype import retype


class Progress:
    def __init__(self, instance: Instance, layout: Layout) -> None:
        self.instance = instance
        self.layout = layout
        self.score = instance.score(layout)
        self.prices: list[Prices] = []
        self.bound = 0.0  # on the cost of any packing of as many items as `layout` places
        self.fewest_unplaced = 0
        self.finished = False  # nothing at all scores better
        self.fleets: list[Ints] = []  # bins of each type that the linear program says may be enough

    def offer(self, layout: Layout, budget: Budget) -> bool:
        """Keep the layout, with its bins on their best types, if it is the best yet."""
        return self.offer_as_it_is(retype(self.instance, layout, budget), budget)

    def offer_as_it_is(self, layout: Layout, budget: Budget) -> bool:
        budget.spend(3e-5 + 4e-8 * len(layout.bin_of))
        score = self.instance.score(layout)
        if not score.beats(self.score):
            return False
        placed_more = score.unplaced < self.score.unplaced
        self.layout, self.score = layout, score
        if placed_more:
            for prices in self.prices:
                self._apply(prices)
        return True

    def learn(self, prices: Prices) -> None:
        self.prices.append(prices)
        self._apply(prices)

    def _apply(self, prices: Prices) -> None:
        items = len(self.instance.kind_of)
        self.raise_bound(prices.bound_on_any(self.instance, items - self.score.unplaced))
        if self.score.unplaced:
            self.fewest_unplaced = max(self.fewest_unplaced, items - prices.most_placed(self.instance))

    def raise_bound(self, bound: float) -> None:
        self.bound = max(self.bound, self.instance.round_up(min(bound, self.score.cost)))

    def finish(self) -> None:
        self.finished, self.bound, self.fewest_unplaced = True, self.score.cost, self.score.unplaced

    @property
    def cost_proved(self) -> bool:
        return self.bound >= self.score.cost * (1 - TOLERANCE)

    @property
    def proved(self) -> bool:
        return self.cost_proved and self.score.unplaced <= self.fewest_unplaced

    @property
    def lower_bound(self) -> float:
        if self.cost_proved:
            return self.score.cost
        # A multiple of a step such as 0.1 is rounded, and perhaps upwards.
        return self.bound if (self.instance.step * 1024).is_integer() else self.bound * (1 - TOLERANCE)

    @property
    def target(self) -> float:
        """Any cheaper packing costs at most this."""
        slack = TOLERANCE * self.score.cost
        return self.score.cost - max(self.instance.step - slack / 2, slack)

    @property
    def cutoff(self) -> float:
        """The same for a linear program, which pays a penalty for each item left out."""
        return self.target + PENALTY * self.instance.scale * self.score.unplaced

    def strongest_prices(self) -> list[Prices]:
        """Best first."""
        instance = self.instance
        return sorted(self.prices, key=lambda p: -p.bound(instance.cost, instance.demand, instance.count))
