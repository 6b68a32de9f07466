"""Brings a plan back into line with a scenario that has changed or lost something, and moves little."""

import math
from collections.abc import Collection, Iterator
from functools import partial
from itertools import groupby

from nfweave.models.capacity.inventory import Margins
from nfweave.models.chains import Chain
from nfweave.models.plan import Plan
from nfweave.models.scenario import Scenario
from nfweave.solvers.budget import Budget
from nfweave.solvers.chaining.pricing import AMORTISED, DIRECT, THRIFTY, Pricing
from nfweave.solvers.chaining.router import Limits
from nfweave.solvers.improve import Improver
from nfweave.solvers.outcome import groundwork
from nfweave.solvers.reach import Reaches
from nfweave.solvers.recovery import Casualty, Recovery, as_it_runs, by_urgency
from nfweave.solvers.solution import Solution

_SHARE_AFTER_FAILURE = 0.5
"""Of the budget. With few chains free to move, a longer search seldom carries more."""
_MANY_CHAINS = 200
"""With more, a search that finds nothing is not followed by the slow second tries."""


class Repair:
    def __init__(
        self, scenario: Scenario, earlier: Plan, budget: Budget, margins: Margins, gone: Collection[str] = ()
    ) -> None:
        """No new device gets one of the names that are `gone`."""
        self._gone = gone
        many = len(scenario.chains) > _MANY_CHAINS
        self._limits = Limits(hasty=many, quick=many)
        self._whole_or_nothing = False
        self._scenario = scenario
        self._earlier = earlier
        self._budget = budget
        self._empty, self._fixed = groundwork(scenario, margins)
        self._reaches = Reaches(self._empty)
        self._exposed = [
            scenario.chains[each.name] for each in earlier.chains if each.degraded and each.name in scenario.chains
        ]
        self._chains = scenario.chains | {chain.name: as_it_runs(chain) for chain in self._exposed}
        """One that is degraded already may stay so."""

    def unchanged(self) -> Solution:
        """Whatever still fits where it was."""
        solution = self._blank()
        for chain in self._chains.values():
            solution.restore(chain)
        return solution

    def after_changes(self, *, thrifty: bool, fit_only: bool = False, whole_or_nothing: bool = False) -> Solution:
        """Chains move to make room and, if `thrifty`, where that saves more than a move costs.

        With `fit_only` the search ends once everything is carried, though a cheaper plan might do. With
        `whole_or_nothing` it ends at the first refusal after the budget has.
        """
        self._whole_or_nothing = whole_or_nothing
        starts = self._starts()
        best = next(starts)
        hopeless = self._hopeless(best)
        while not best.lacks_only(hopeless) and (other := next(starts, None)):
            best = min(best, other, key=Solution.score)
            hopeless |= self._hopeless(best)
        start = best.score()
        if not best.lacks_only(hopeless):
            self._search(best, hopeless, self._budget, until_complete=True)
        assert best.earlier
        placed_anew = {*best.moved, *(best.admitted.keys() - best.earlier.routes)}
        if not fit_only and (thrifty or placed_anew):
            best.pinned = set() if thrifty else best.admitted.keys() - placed_anew
            self._search(best, hopeless, self._budget, until_complete=False)
        for chain in sorted(best.refused.values(), key=by_urgency) if best.score() < start else ():
            best.admit(chain, THRIFTY, self._limits)
        Recovery(best, self._exposed).protect(THRIFTY)
        return best

    def after_failure(self, cut_off: Collection[str], *, thrifty: bool) -> Solution:
        """Only chains that the failure cuts may move. The earlier plan lists no failed device."""
        solution, chains = self._blank(), self._scenario.chains
        assert solution.earlier
        remains = {name: routes for name, routes in solution.earlier.remains.items() if name not in cut_off}
        hit = [Casualty(chains[name], routes) for name, routes in remains.items() if not solution.restore(chains[name])]
        recovery = Recovery(solution)
        stranded = recovery.hold_on(hit)
        self._place_fixed(solution, among=solution.earlier.fixed)
        solution.pinned = chains.keys() - {each.chain.name for each in stranded}
        hopeless = self._hopeless(solution)
        stranded = [each for each in stranded if each.chain.name not in hopeless]
        solution.admission.router.budget = budget = self._budget.part(_SHARE_AFTER_FAILURE)

        def reroute(casualty: Casualty, pricing: Pricing) -> bool:
            admit = partial(solution.admit, pricing=pricing, limits=self._limits)
            return casualty.chain.name in solution.admitted or recovery.reroute(casualty, pricing, admit)

        def reroute_all() -> bool:
            """Sparing the links takes a far longer search."""
            return sum(reroute(each, THRIFTY if budget.exhausted else DIRECT) for each in stranded) == len(stranded)

        def cheaply(pricing: Pricing, *, keep: bool) -> float:
            """Given up at the first refusal."""
            with solution.ledger.trial() as trial:
                if not all(reroute(each, pricing) for each in stranded):
                    return math.inf
                trial.kept = keep
                return solution.cost()

        cheaply(min((THRIFTY, AMORTISED), key=partial(cheaply, keep=False)) if thrifty else THRIFTY, keep=True)
        carried, score = reroute_all(), solution.score()
        if stranded and (thrifty or not carried):
            self._search(solution, hopeless, budget, until_complete=not thrifty)
        if not carried and solution.score() < score:
            reroute_all()
        recovery.protect(THRIFTY)
        return solution

    def _blank(self) -> Solution:
        chains = list(self._chains.values())
        solution = Solution(self._empty, self._fixed, chains, self._budget, self._earlier, by_rate=True)
        assert solution.earlier
        solution.earlier.taken.update(self._gone)
        solution.restore_fixed()
        return solution

    def _hopeless(self, solution: Solution) -> set[str]:
        waiting = (chain for name, chain in solution.refused.items() if name not in solution.pinned)
        return {chain.name for chain in waiting if self._reaches(chain).hopeless}

    def _starts(self) -> Iterator[Solution]:
        """From the one that moves least to the one that packs best."""
        chains = sorted(self._chains.values(), key=by_urgency)
        # Where small chains keep their places, fewest have to leave.
        solution = self._blank()
        for chain in sorted(chains, key=lambda chain: (-chain.priority, chain.rate_both_ways)):
            solution.restore(chain)
        yield self._filled(solution, chains, THRIFTY)
        if not self._budget.exhausted or len({chain.priority for chain in chains}) > 1:
            solution = self._blank()
            for level in (list(level) for _, level in groupby(chains, lambda chain: chain.priority)):
                for chain in level:
                    solution.restore(chain)
                self._filled(solution, level, DIRECT)
            yield solution
        chains.sort(key=lambda chain: (-chain.priority, not self._reaches(chain).needs_hardware))
        for pricing in (AMORTISED, DIRECT):
            if not self._budget.exhausted:
                yield self._filled(self._blank(), chains, pricing)

    def _filled(self, solution: Solution, chains: list[Chain], pricing: Pricing) -> Solution:
        assert solution.earlier
        carried = solution.earlier.routes
        self._place_fixed(solution, among=self._scenario.instances)
        for chain in sorted(chains, key=lambda chain: (-chain.priority, chain.name not in carried)):
            late = self._budget.exhausted
            if chain.name in solution.admitted or solution.admit(chain, THRIFTY if late else pricing, self._limits):
                continue
            if late and self._whole_or_nothing:
                break
        return solution

    def _place_fixed(self, solution: Solution, among: Collection[str]) -> None:
        items = [n for n, each in enumerate(self._fixed.instances) if n not in solution.holds and each.name in among]
        if items:
            solution.place_fixed(items, self._budget.part(0.25))

    def _search(self, solution: Solution, hopeless: set[str], budget: Budget, *, until_complete: bool) -> None:
        def complete() -> bool:
            return all(name in hopeless or name in solution.pinned for name in solution.refused)

        if not budget.exhausted:
            Improver(solution, hopeless, self._scenario.seed).run(
                0, budget.part(1, complete if until_complete else None)
            )
