"""The plan that follows from some changes and failures, starting from the present one."""

from collections.abc import Mapping
from dataclasses import replace

from nfweave.models.capacity.inventory import Margins
from nfweave.models.chains import Chain
from nfweave.models.plan import ChainPlan, Plan, Refusal
from nfweave.models.progress import Progress
from nfweave.models.scenario import Scenario
from nfweave.models.studies.comparison import WhatIf
from nfweave.orchestrator.planner import checked_plan
from nfweave.orchestrator.studies.comparison import compare
from nfweave.orchestrator.studies.editing import Editor
from nfweave.orchestrator.studies.situation import Loss, Situation, in_use
from nfweave.solvers.budget import Budget
from nfweave.solvers.export import export
from nfweave.solvers.outcome import bound_on
from nfweave.solvers.recovery import by_urgency, unprotected
from nfweave.solvers.refusals import Explainer, plain_refusal
from nfweave.solvers.repair import Repair
from nfweave.solvers.solution import Solution

_NO_ROOM = "no room is left for it"
_MOST_NEGOTIATED = 4
"""Lost chains that are offered their nearest SLA."""
_MOST_BLAMED = 40
"""Those that are told what binds."""


def cut_off_by(loss: Loss, chains: Mapping[str, Chain]) -> set[str]:
    """The chains that start at a failed site, or can end only at failed ones."""
    sites = loss.sites
    return (
        {name for name, each in chains.items() if each.source in sites or sites.issuperset(each.exits)}
        if sites
        else set()
    )


class Replanner:
    """A solver for one changed situation. Failures strike the plan that the other changes lead to."""

    def __init__(
        self,
        situation: Situation,
        loss: Loss,
        *,
        edited: bool,
        may_save: bool = False,
        buy: bool = False,
        explain: bool,
    ) -> None:
        """Without `explain`, a plan has no bound and no causes for what it loses."""
        self._situation = situation
        self._loss = loss
        self._edited = edited
        self._may_save = may_save
        self._buy = buy
        self._explain = explain
        self._after = situation.without(loss) if loss else situation
        self.scenario = self._after.scenario
        """What its plans are for, with all that is on offer."""

    def plan(self, seconds: float, progress: Progress, *, simulate: bool) -> Plan:
        allowed = self.scenario if self._buy else self._after.without_buying
        return self._after.with_spares(checked_plan(allowed, self, "repair", seconds, progress, simulate=simulate))

    def __call__(self, scenario: Scenario, budget: Budget, margins: Margins, progress: Progress) -> Plan:
        progress("Replanning", None)
        situation = replace(self._situation, scenario=replace(self._situation.scenario, chains=scenario.chains))
        cut_off, refusals = cut_off_by(self._loss, scenario.chains), {}
        if self._loss:
            if self._edited:
                situation = self._settled(situation, budget.part(0.5), margins)
            else:
                refusals = {each.name: each for each in situation.plan.refused if each.name in scenario.chains}
            gone = Refusal(binding="connectivity")
            refusals |= {name: plain_refusal(name, "a site that it ends at has failed", gone) for name in cut_off}
            solution = self._recovered(situation.without(self._loss), cut_off, budget, margins)
        else:
            solution = self._changed(situation, budget, margins)
        plan = self._written(solution, refusals)
        bound = (
            min(bound_on(replace(self.scenario, chains=scenario.chains), solution), plan.cost) if self._explain else 0
        )
        status = "optimal" if plan.complete and bound >= plan.cost * (1 - 1e-9) else "feasible"
        return plan.model_copy(update={"lower_bound": bound, "status": status, "clock_hit": budget.clock_hit})

    def _settled(self, situation: Situation, budget: Budget, margins: Margins) -> Situation:
        solution = self._changed(situation, budget, margins)
        plan = self._written(solution, {name: plain_refusal(name, _NO_ROOM) for name in solution.refused})
        return replace(situation, plan=plan, present=situation.present | in_use(plan))

    def _changed(self, situation: Situation, budget: Budget, margins: Margins) -> Solution:
        def repaired(scenario: Scenario, share: float, *, first: bool = False) -> Solution:
            repair = Repair(scenario, situation.plan, budget.part(share), margins, situation.gone)
            return repair.after_changes(thrifty=self._may_save, fit_only=not self._explain, whole_or_nothing=first)

        if not self._buy:
            return repaired(situation.without_buying, 1)
        # A search that may buy is quick to, so one that may not goes first.
        return min(
            repaired(situation.without_buying, 0.3, first=True), repaired(situation.scenario, 1), key=Solution.score
        )

    def _recovered(self, situation: Situation, cut_off: set[str], budget: Budget, margins: Margins) -> Solution:
        """Nothing is bought unless it carries or protects more."""

        def recovered(scenario: Scenario, *, thrifty: bool) -> Solution:
            return Repair(scenario, situation.plan, budget, margins, situation.gone).after_failure(
                cut_off, thrifty=thrifty
            )

        solution = recovered(situation.without_buying, thrifty=False)
        if self._buy and any(_shortfall(solution)):
            return min(solution, recovered(situation.scenario, thrifty=True), key=_shortfall)
        return solution

    def _written(self, solution: Solution, known: Mapping[str, ChainPlan]) -> Plan:
        chains, refusals = solution.ledger.inventory.scenario.chains, dict(known)
        lost = sorted((chains[name] for name in solution.refused if name not in known), key=by_urgency)
        explainer = Explainer(solution.admission, len(lost))
        for rank, chain in enumerate(map(unprotected, lost) if self._loss else lost):
            if not self._explain or rank >= _MOST_BLAMED:
                refusals[chain.name] = plain_refusal(chain.name, _NO_ROOM)
            else:
                refusals[chain.name] = explainer.explain(chain) if rank < _MOST_NEGOTIATED else explainer.blame(chain)
        return export(solution, refusals, 0, refusals_proved=False)


def _shortfall(solution: Solution) -> tuple[int, ...]:
    chains, score = solution.ledger.inventory.scenario.chains, solution.score()
    exposed = sum(
        each.chain.min_availability != chains[name].min_availability for name, each in solution.admitted.items()
    )
    return *score.left_out, score.rate_left_out, exposed


def what_if(
    present: Plan, editor: Editor, seconds: float, progress: Progress, *, buy: bool, simulate: bool
) -> tuple[Scenario, WhatIf]:
    """With the scenario that the new plan is for."""
    loss = editor.loss
    replanner = Replanner(editor.situation, loss, edited=editor.edited, may_save=editor.may_save, buy=buy, explain=True)
    plan, chains = replanner.plan(seconds, progress, simulate=simulate), replanner.scenario.chains
    difference = compare(present, plan, [each.name for each in present.devices if loss.takes(each)])
    moved = [each.name for each in difference.chains if each.outcome in ("protected", "replanned")]
    moved += [each.name for each in difference.instances if each.change == "moved"]
    lost = [chains[each.name] for each in difference.chains if each.outcome == "lost"]
    return replanner.scenario, WhatIf(
        **dict(difference),
        changes=editor.said,
        buy=buy,
        failed_links=sorted(loss.links),
        failed_sites=sorted(loss.sites),
        lost_bps=sum(chain.rate_both_ways for chain in lost),
        plan=plan.model_copy(update={"moved": sorted(moved)}),
    )
