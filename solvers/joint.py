"""The default solver: HYPER's three algorithms under one cost, then large-neighbourhood search.

The fixed inventory is packed offline, each chain is routed by the search over stages, and new instances
go where they fit best. That is done under a few pricings, and the best result is improved.
"""

import math
from collections.abc import Iterator
from itertools import groupby

from nfweave.models.capacity.inventory import Margins
from nfweave.models.chains import Chain
from nfweave.models.plan import Plan
from nfweave.models.progress import Progress
from nfweave.models.scenario import Scenario
from nfweave.solvers.budget import Budget
from nfweave.solvers.chaining.pricing import AMORTISED, DIRECT, THRIFTY, Pricing
from nfweave.solvers.export import export
from nfweave.solvers.improve import Improver
from nfweave.solvers.outcome import general_bound, groundwork, write_plan
from nfweave.solvers.reach import Reaches
from nfweave.solvers.refusals import plain_refusal
from nfweave.solvers.solution import Solution

_TIGHT = 2.0
"""A chain whose bound is under this many times its least latency has few places to go, and goes early."""


def solve(
    scenario: Scenario, budget: Budget, margins: Margins, progress: Progress, earlier: Plan | None = None
) -> Plan:
    run = _Run(scenario, budget, margins, progress, earlier)
    best = run.search()
    return write_plan(best, {}, run.bound(best), progress).model_copy(update={"clock_hit": budget.clock_hit})


def solve_tersely(scenario: Scenario, budget: Budget, margins: Margins, progress: Progress) -> Plan:
    """With no bound and no causes for its refusals, which can take longer than the search."""
    best = _Run(scenario, budget, margins, progress, None).search()
    refusals = {name: plain_refusal(name, "no room was found for it") for name in best.refused}
    return export(best, refusals, 0, refusals_proved=False)


class _Run:
    def __init__(
        self, scenario: Scenario, budget: Budget, margins: Margins, progress: Progress, earlier: Plan | None
    ) -> None:
        self.scenario = scenario
        self.budget = budget
        self.progress = progress
        self.earlier = earlier
        self.empty, self.fixed = groundwork(scenario, margins)
        self.hopeless: set[str] = set()
        self.chains = self._hardest_first()
        self._packing_bounds: dict[frozenset[int], float] = {}
        self._bounds: dict[tuple[frozenset[str], frozenset[int]], float] = {}

    def search(self) -> Solution:
        best = self._best_start()
        self.progress("Lowering the cost", None)
        improver = Improver(best, self.hopeless, self.scenario.seed)
        if self.chains:
            improver.run(self.bound(best), self.budget.part(0.9))
            improver.straighten(self.budget)
            self._admit(best, self.chains, THRIFTY)
        return best

    def _hardest_first(self) -> list[Chain]:
        reaches, ranks = Reaches(self.empty), {}
        for name, chain in self.scenario.chains.items():
            reach = reaches(chain)
            if reach.hopeless:
                self.hopeless.add(name)
            tight = (chain.max_latency or math.inf) < _TIGHT * reach.least_latency
            ranks[name] = -chain.priority, not reach.needs_hardware, not tight, -chain.rate_both_ways
        return sorted(self.scenario.chains.values(), key=lambda chain: ranks[chain.name])

    def _best_start(self) -> Solution:
        before = self.budget.left
        best = self._build(THRIFTY)
        effort = before - self.budget.left
        for pricing, fixed_first in self._other_starts(best):
            if best.lacks_only(self.hopeless):
                if self.earlier or self.budget.left < 4 * effort or best.cost() <= self.bound(best):
                    break
            elif self.budget.exhausted and pricing != DIRECT:
                continue
            other = self._build(pricing, fixed_first=fixed_first, by_priority=True)
            best = min(best, other, key=Solution.score)
        return best

    def _other_starts(self, first: Solution) -> Iterator[tuple[Pricing, bool]]:
        if not self.chains:
            return
        if not first.lacks_only(self.hopeless):
            yield DIRECT, True
        if self.fixed.instances:
            yield THRIFTY, False
        yield AMORTISED, True

    def _build(self, pricing: Pricing, *, fixed_first: bool = True, by_priority: bool = False) -> Solution:
        """What an earlier plan placed goes back first: all of it, or `by_priority`, which may displace some."""
        solution = Solution(self.empty, self.fixed, self.chains, self.budget, self.earlier)
        solution.restore_fixed()
        levels = [list(level) for _, level in groupby(self.chains, lambda chain: chain.priority * by_priority)]
        for index, level in enumerate(levels or [[]]):
            for chain in level:
                solution.restore(chain)
            if fixed_first and not index:
                self._pack(solution)
            self._admit(solution, level, pricing)
        if not fixed_first:
            self._pack(solution)
        return solution

    def _admit(self, solution: Solution, chains: list[Chain], pricing: Pricing) -> None:
        waiting = [chain for chain in chains if chain.name in solution.refused and chain.name not in self.hopeless]
        for index, chain in enumerate(waiting):
            self.progress("Placing chains", index / len(waiting))
            solution.admit(chain, pricing)

    def _pack(self, solution: Solution) -> None:
        if items := [item for item in range(len(self.fixed.instances)) if item not in solution.holds]:
            self.progress("Packing instances", None)
            alone = not solution.ledger.accounts.stock["used"].any()
            bound = solution.place_fixed(items, self.budget.part(0.25 if self.chains else 1.0))
            if alone:
                self._packing_bounds[frozenset(solution.holds)] = bound

    def bound(self, solution: Solution) -> float:
        key = names, items = frozenset(solution.admitted), frozenset(solution.holds)
        if key not in self._bounds:
            bound = self._packing_bounds.get(items, 0.0)
            if (names or items not in self._packing_bounds) and solution.ledger.cost() > bound:
                bound = max(bound, general_bound(solution))
            self._bounds[key] = bound
        return self._bounds[key]
