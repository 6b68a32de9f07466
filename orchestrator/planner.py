"""Solve, verify, simulate, and solve again until every accepted chain holds."""

from dataclasses import replace

from nfweave.models.plan import Plan
from nfweave.models.progress import Progress
from nfweave.models.scenario import Scenario
from nfweave.orchestrator.feedback import Feedback, corrected
from nfweave.simulator import run
from nfweave.solvers.budget import Budget
from nfweave.solvers.registry import Solver, SolverLike, name_of, solver_named
from nfweave.solvers.verifier import verify


class RejectedPlanError(Exception):
    """A solver returned a plan that the verifier refuses. The fault is the solver's, not the scenario's."""


def make_plan(
    scenario: Scenario, given: SolverLike, seconds: float, progress: Progress, earlier: Plan | None, *, simulate: bool
) -> Plan:
    return checked_plan(scenario, solver_named(given, earlier), name_of(given), seconds, progress, simulate=simulate)


def checked_plan(
    scenario: Scenario, solve: Solver, solver: str, seconds: float, progress: Progress, *, simulate: bool
) -> Plan:
    feedback = Feedback(scenario)
    rounds = 0
    while True:
        chains = {name: chain for name, chain in scenario.chains.items() if name not in feedback.given_up}
        # Later rounds get less, so that all together take at most a few times the limit.
        plan = solve(replace(scenario, chains=chains), Budget(seconds / (rounds + 1)), feedback.margins, progress)
        if feedback.review_refusals(plan):
            continue
        plan = _completed(plan, scenario, feedback, solver)
        progress("Verifying", None)
        if violations := verify(scenario, plan):
            faults = "".join(f"\n  {violation}" for violation in violations[:10])
            raise RejectedPlanError(f"the plan from the solver '{solver}' failed verification:{faults}")
        if not simulate:
            return plan
        plan = run.simulate(scenario, plan, progress)
        rounds += 1
        if not feedback.review_simulation(plan):
            simulation = plan.simulation.model_copy(update={"rounds": rounds}) if plan.simulation else None
            return plan.model_copy(update={"simulation": simulation, "chains": list(map(corrected, plan.chains))})


def _completed(plan: Plan, scenario: Scenario, feedback: Feedback, solver: str) -> Plan:
    """With the chains that simulation refused put back in their places."""
    entries = {entry.name: entry for entry in plan.chains} | feedback.given_up
    return plan.model_copy(
        update={
            "chains": [entries[name] for name in scenario.chains if name in entries],
            "status": "feasible" if feedback.given_up else plan.status,
            "solver": solver,
        }
    )
