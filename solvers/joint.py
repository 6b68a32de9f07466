"""The default solver: HYPER's three algorithms under one cost, then local search.

The fixed inventory is packed offline, each chain is routed by the search over stages, and new instances
go where they fit best. That is done under a few pricings, and the best result is improved.
"""

import math

from nfweave.models.capacity.inventory import Inventory, Margins
from nfweave.models.chains import Chain
from nfweave.models.plan import ChainPlan, Plan
from nfweave.models.progress import Progress
from nfweave.models.scenario import Scenario
from nfweave.solvers.bounds import lower_bound
from nfweave.solvers.budget import Budget
from nfweave.solvers.chaining.empty import EmptyNetwork
from nfweave.solvers.chaining.pricing import AMORTISED, DIRECT, THRIFTY, Pricing
from nfweave.solvers.export import export
from nfweave.solvers.fixed import FixedInventory
from nfweave.solvers.improve import Improver
from nfweave.solvers.reach import Reaches
from nfweave.solvers.refusals import Explainer
from nfweave.solvers.solution import Solution

_TIGHT = 2.0
"""A chain whose bound is under this many times its least latency has few places to go, and goes first."""


def solve(scenario: Scenario, budget: Budget, margins: Margins, progress: Progress) -> Plan:
    return _Run(scenario, budget, margins, progress).plan()


class _Run:
    def __init__(self, scenario: Scenario, budget: Budget, margins: Margins, progress: Progress) -> None:
        self.scenario = scenario
        self.budget = budget
        self.margins = margins
        self.progress = progress
        self.empty = EmptyNetwork(Inventory(scenario, margins))
        self.fixed = FixedInventory(Inventory(scenario) if margins.ceilings else self.empty.inventory)
        self.hopeless: set[str] = set()
        self.chains = self._hardest_first()
        self._packing_bounds: dict[frozenset[int], float] = {}
        self._bounds: dict[tuple[frozenset[str], frozenset[int]], float] = {}

    def plan(self) -> Plan:
        best = self._best_start()
        improver = Improver(best, self.hopeless, self.budget.part(0.9), self.scenario.seed)
        self.progress("Lowering the cost", None)
        improver.run(self._bound(best))
        improver.budget = self.budget
        improver.straighten()
        for chain in self.chains:
            if chain.name in best.refused and chain.name not in self.hopeless:
                best.admit(chain, THRIFTY)
        explainer = Explainer(best.admission, len(best.refused))
        refusals: dict[str, ChainPlan] = {}
        for chain in best.refused.values():
            self.progress("Explaining refusals", len(refusals) / len(best.refused))
            refusals[chain.name] = explainer.explain(chain)
        plan = export(best, refusals, self._bound(best), refusals_proved=self._nothing_more_fits(best))
        return plan.model_copy(update={"clock_hit": self.budget.clock_hit})

    def _hardest_first(self) -> list[Chain]:
        reaches, ranks = Reaches(self.empty), {}
        for name, chain in self.scenario.chains.items():
            reach = reaches(chain)
            if reach.hopeless:
                self.hopeless.add(name)
            tight = (chain.max_latency or math.inf) < _TIGHT * reach.least_latency
            ranks[name] = not reach.needs_hardware, not tight, -(chain.rate + chain.rate_back)
        return sorted(self.scenario.chains.values(), key=lambda chain: ranks[chain.name])

    def _best_start(self) -> Solution:
        before = self.budget.left
        best = self._build(THRIFTY, fixed_first=True)
        effort = before - self.budget.left
        if not self.chains:
            return best
        starts = [(AMORTISED, True), (DIRECT, True), *([(THRIFTY, False)] if self.fixed.instances else [])]
        if not self._nothing_more_fits(best):
            starts.reverse()
        for pricing, fixed_first in starts:
            complete = self._nothing_more_fits(best)
            if complete and (self.budget.left < 2 * effort or best.score().cost <= self._bound(best)):
                break
            if self.budget.exhausted and pricing != DIRECT:
                continue
            best = min(best, self._build(pricing, fixed_first=fixed_first), key=Solution.score)
        return best

    def _build(self, pricing: Pricing, *, fixed_first: bool) -> Solution:
        solution = Solution(self.empty, self.fixed, self.chains, self.budget)
        items = range(len(self.fixed.instances))
        if items and fixed_first:
            self.progress("Packing instances", None)
            bound = solution.place_fixed(items, self.budget.part(0.25 if self.chains else 1.0))
            self._packing_bounds[frozenset(solution.holds)] = bound
        for index, chain in enumerate(self.chains):
            self.progress("Placing chains", index / len(self.chains))
            if chain.name not in self.hopeless:
                solution.admit(chain, pricing)
        if items and not fixed_first:
            solution.place_fixed(items, self.budget.part(0.25))
        return solution

    def _nothing_more_fits(self, solution: Solution) -> bool:
        """Whatever is left out could be in no plan."""
        unplaced = (item for item in range(len(self.fixed.instances)) if item not in solution.holds)
        return solution.refused.keys() <= self.hopeless and not any(
            self.fixed.possible(item).any() for item in unplaced
        )

    def _bound(self, solution: Solution) -> float:
        key = names, items = frozenset(solution.admitted), frozenset(solution.holds)
        if key not in self._bounds:
            bound = self._packing_bounds.get(items, 0.0)
            if (names or items not in self._packing_bounds) and solution.ledger.cost() > bound:
                chains = [chain for chain in self.chains if chain.name in names]
                # Margins bind this plan, but not every plan.
                empty = self.empty if self.margins == Margins() else EmptyNetwork(Inventory(self.scenario))
                bound = max(bound, lower_bound(empty, chains, self.fixed, sorted(items)))
            self._bounds[key] = bound
        return self._bounds[key]
