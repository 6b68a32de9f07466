"""Verifies and simulates a plan that someone edited, or that another tool made."""

from nfweave.models.capacity.inventory import Margins
from nfweave.models.errors import Fault, InputError
from nfweave.models.plan import ChainPlan, Plan
from nfweave.models.progress import Progress
from nfweave.models.scenario import Scenario
from nfweave.models.studies.review import ChainReview, Finding, Review
from nfweave.models.units import MICROSECOND
from nfweave.orchestrator.feedback import missed
from nfweave.simulator import run
from nfweave.solvers.budget import Budget
from nfweave.solvers.export import export
from nfweave.solvers.repair import Repair
from nfweave.solvers.verifier import Violation, verify


def restated(scenario: Scenario, plan: Plan) -> Plan | None:
    """The same placement with every figure worked out again, if the ledger takes all of it."""
    solution = Repair(scenario, plan, Budget(0), Margins()).unchanged()
    refusals = {each.name: each for each in plan.refused}
    if solution.refused.keys() != refusals.keys() or len(solution.holds) != len(scenario.instances) - len(
        plan.unplaced
    ):
        return None
    fresh = export(solution, refusals, 0, refusals_proved=False).model_copy(
        update={"solver": plan.solver, "moved": None}
    )
    return None if verify(scenario, fresh) else fresh


def starting_point(scenario: Scenario, plan: Plan, file: str | None) -> Plan:
    """For a study: the plan must be one for this scenario, though its figures may be missing or stale."""
    violations = verify(scenario, plan)
    if faults := [each for each in violations if not each.misstated]:
        raise _misfit(faults, file)
    bare = plan.costs is None or any(each.accepted and each.latency_us is None for each in plan.chains)
    return (restated(scenario, plan) if violations or bare else None) or plan


def _misfit(faults: list[Violation], file: str | None) -> InputError:
    fix = "name the scenario that it was made for, or bring it up to date with `nfweave plan --from`"
    first, *others = (f"the plan does not fit the scenario: {each}" for each in faults)
    return InputError(Fault(first, fix, file), *(Fault(each, None, file) for each in others))


def _findings(violations: list[Violation]) -> list[Finding]:
    return [Finding(**each._asdict()) for each in sorted(violations, key=lambda each: each.misstated)]


def verified(scenario: Scenario, plan: Plan) -> Review:
    findings = _findings(verify(scenario, plan))
    placed_well = all(each.misstated for each in findings)
    return Review(
        sound=not findings, findings=findings, chains=[], plan=restated(scenario, plan) if placed_well else None
    )


def simulated(scenario: Scenario, plan: Plan, file: str | None, progress: Progress) -> Review:
    """Overloaded plans too: their queues then drop packets."""
    violations = verify(scenario, plan)
    if faults := [each for each in violations if each.rule in ("structure", "graph")]:
        raise _misfit(faults, file)
    # How long a run lasts follows from the planned waits, so those should not be stale.
    fresh = restated(scenario, plan) or plan
    seen = run.simulate(scenario, fresh.model_copy(update={"simulation": None}), progress)
    stated = {each.name: each.latency_us for each in plan.chains}
    chains = [review for each in seen.chains if (review := _chain_review(scenario, each, stated[each.name]))]
    findings = _findings(violations)
    sound = all(each.holds for each in chains) and all(each.misstated for each in findings)
    return Review(sound=sound, findings=findings, chains=chains, plan=seen)


def _chain_review(scenario: Scenario, entry: ChainPlan, stated: float | None) -> ChainReview | None:
    chain, seen = scenario.chains[entry.name], entry.simulated
    if not seen:
        return None
    return ChainReview(
        name=entry.name,
        holds=not missed(chain, seen),
        max_latency_us=chain.max_latency and chain.max_latency / MICROSECOND,
        stated_us=stated,
        p99_us=seen.worst_p99_us,
        max_loss=chain.max_loss,
        loss=seen.worst_loss,
        packets=seen.packets + (seen.reverse.packets if seen.reverse else 0),
    )
