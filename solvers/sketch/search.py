"""Rounds of annealing on a sketch of a solution: first to carry more chains, and then to cost less."""

import math
from collections.abc import Sequence

import numpy as np

from nfweave.models.capacity.accounts import NONE
from nfweave.models.chains import Chain
from nfweave.solvers.budget import Budget
from nfweave.solvers.sketch.annealing import Manner, anneal, seconds_worked
from nfweave.solvers.sketch.drawing import Drawing, can_draw, routes_of
from nfweave.solvers.sketch.records import BEST, Sketch
from nfweave.solvers.solution import Score, Solution

_SHARE = 0.85
"""Of the budget, if every chain is drawn whole. The search on the ledger has the rest, and can split chains afresh."""
_FITTING_SHARE = 0.75
_POLISHING_SHARE = 0.12
_ROUND = 4e-4
"""The least seconds in a round, over the square of the number of chains."""
_PATIENCE = 6
"""Rounds in a row that gain nothing."""
_CAUTION = 1.002
_MORE_CAUTION = 1.15
"""On waits, each time that the ledger turns a route down."""
_SECONDS_TO_DRAW = 1e-3
_SECONDS_TO_DRAW_CHAIN = 1e-4
_SECONDS_PER_WAY = 5e-8
_SECONDS_TO_ADOPT_CHAIN = 4e-5
_WORTHWHILE = 3
"""A budget must be this many times what it takes to draw."""


class SketchSearch:
    def __init__(self, solution: Solution, seed: int) -> None:
        self._solution = solution
        self._rng = np.random.default_rng(seed % 2**64)
        self._caution = _CAUTION

    def run(self, waiting: Sequence[Chain], lower_bound: float, budget: Budget) -> None:
        """The solution never gets worse. Chains that cannot be drawn stay as they are."""
        solution = self._solution
        chains = [*(each.chain for each in solution.movable()), *waiting]
        if not self._worthwhile(chains, budget):
            return
        drawn = [chain for chain in chains if can_draw(solution, chain)]
        whole = sum(len(routes_of(solution, chain)) == 1 for chain in drawn)
        budget = budget.part(_SHARE * whole / len(chains))
        self._rounds(drawn, None, budget.part(_FITTING_SHARE))
        self._rounds([chain for chain in drawn if chain.name in solution.admitted], lower_bound, budget)

    def _worthwhile(self, chains: list[Chain], budget: Budget) -> bool:
        return bool(chains) and budget.left >= _WORTHWHILE * self._seconds_to_draw(chains)

    def _seconds_to_draw(self, chains: list[Chain]) -> float:
        sites = len(self._solution.ledger.inventory.sites)
        return _SECONDS_TO_DRAW + _SECONDS_TO_DRAW_CHAIN * len(chains) + _SECONDS_PER_WAY * sites**2

    def _rounds(self, chains: list[Chain], lower_bound: float | None, budget: Budget) -> None:
        """With no bound, the aim is to carry all the chains."""
        solution, drawing, stalled = self._solution, None, 0
        while stalled < _PATIENCE and not budget.exhausted and not self._done(chains, lower_bound):
            if not drawing:
                if not self._worthwhile(chains, budget):
                    return
                budget.spend(self._seconds_to_draw(chains))
                drawing = Drawing(solution, chains, self._caution)
            sketch, score, before = drawing.sketch, solution.score(), seconds_worked(drawing.sketch)
            seconds = budget.left / max(budget.left // (_ROUND * len(chains) ** 2), 1)
            if lower_bound is None:
                gained = self._fit(sketch, seconds)
            else:
                gained = self._cheapen(sketch, seconds, lower_bound * (1 + 1e-9) - drawing.cost_outside)
            budget.spend(seconds_worked(sketch) - before + gained * _SECONDS_TO_ADOPT_CHAIN * len(chains))
            if gained and not drawing.adopt():
                drawing, self._caution = None, self._caution * _MORE_CAUTION
            stalled = 0 if solution.score() < score else stalled + 1

    def _done(self, chains: list[Chain], lower_bound: float | None) -> bool:
        if lower_bound is None:
            return all(chain.name in self._solution.admitted for chain in chains)
        return meets(self._solution.score(), lower_bound)

    def _fit(self, sketch: Sketch, seconds: float) -> bool:
        """Chains count alike whatever their rates, and for far more than cost or moves."""
        routes = sketch.routes
        price, levels = self._price_of_a_route(sketch) + routes["move_price"].max(), routes["level"].max()
        per_level = min(4, 1e6 ** (1 / max(levels, 1)))
        routes["penalty"], routes["weight"] = 4 * price * per_level ** (levels - routes["level"]), 1
        manner = Manner(
            first_heat=1.2 * price,
            last_heat=0.2 * price,
            refleeting=0.15,
            thrift=0.02,
            steering=0.001,
            per_link=1.2 * price,
            per_ns=3 * price / _haul(sketch),
            relief=0.0,
            forgetting=0.01,
            most_weight=4.0,
        )
        return anneal(sketch, self._rng, manner, seconds, math.inf)

    def _cheapen(self, sketch: Sketch, seconds: float, enough: float) -> bool:
        """Search widely, and then polish the best with little regard for anything but cost."""
        routes, price = sketch.routes, self._price_of_a_route(sketch)
        rates = routes["rate"] + routes["rate_back"]
        # Where a device serves many routes, at their mere price it would be too easy to give up.
        crowding = len(self._solution.owners) / max(int(np.sum(sketch.fleet[BEST] != NONE)), 1)
        routes["penalty"] = 1.2 * price * max(crowding / 4, 1) ** 0.7 * (rates / rates.mean()) ** 0.43
        routes["weight"] = 1
        manner = Manner(
            first_heat=0.23 * price,
            last_heat=0.02 * price,
            refleeting=0.7,
            thrift=1.0,
            steering=0.04,
            per_link=0.0,
            per_ns=0.15 * price / _haul(sketch),
            relief=0.013,
            forgetting=0.001,
            most_weight=1e4,
        )
        gained = anneal(sketch, self._rng, manner, (1 - _POLISHING_SHARE) * seconds, enough)
        if gained and sketch.state["cost"][0] <= enough:
            return True
        routes["weight"] = 2.5
        manner = manner._replace(first_heat=0.13 * price, last_heat=0.016 * price, steering=0.004, relief=0.004)
        return anneal(sketch, self._rng, manner, _POLISHING_SHARE * seconds, enough) or gained

    def _price_of_a_route(self, sketch: Sketch) -> float:
        """About what each pays for devices and licences, but never nothing. Penalties and heats are in proportion."""
        ledger = self._solution.ledger
        links = ledger.accounts.queues["bits"][: ledger.arc_count] @ ledger.tables.arcs["price"]
        worth = sketch.devices["worth"][sketch.fleet[BEST] != NONE].sum()
        total = max(ledger.cost() - links, 0.1 * links, 0.5 * worth) or sketch.state["unit"][0]
        return float(total) / max(len(self._solution.owners), 1)


def meets(score: Score, lower_bound: float) -> bool:
    """No plan for the same chains is better."""
    return score.cost <= lower_bound * (1 + 1e-9) and not score.moves


def _haul(sketch: Sketch) -> float:
    """A route's bit/s times its least propagation, on average."""
    routes = sketch.routes
    shortest = sketch.ways["latency"][routes["target"], routes["source"]]
    return float(np.mean((routes["rate"] + routes["rate_back"]) * np.maximum(shortest, 1)))
