"""The two kinds of run, and the figures that each reports."""

from collections import Counter
from dataclasses import replace
from statistics import fmean

from nfweave.models.compiled import clock
from nfweave.models.devices import KINDS
from nfweave.models.plan import Plan
from nfweave.models.progress import silent
from nfweave.models.scenario import Scenario
from nfweave.models.studies.sweep import Row, Settings
from nfweave.models.units import GBPS, SECOND
from nfweave.orchestrator.planner import make_plan
from nfweave.orchestrator.timelines.run import run_timeline
from nfweave.solvers.registry import SolverLike


def plan_figures(scenario: Scenario, solver: SolverLike, settings: Settings) -> Row:
    _prepare(solver)
    started = clock()
    plan = make_plan(
        scenario, solver, settings.time_limit / SECOND, silent, None, simulate=settings.simulate is not False
    )
    return {"seconds": clock() - started, **_figures(scenario, plan)}


def timeline_figures(scenario: Scenario, solver: SolverLike, settings: Settings) -> Row:
    if settings.simulate is not None:
        scenario = replace(scenario, timeline=scenario.timeline.model_copy(update={"simulate": settings.simulate}))
    history, _ = run_timeline(scenario, solver, None, silent)
    return history.summary.model_dump() | {"requests_digest": history.requests_digest}


def _prepare(solver: SolverLike) -> None:
    """A process's first run is not charged for imports, and the exact model gets one thread like the others."""
    from ortools.linear_solver import pywraplp  # noqa: F401

    if isinstance(solver, str) and solver.partition(":")[0] == "exact":
        import highspy

        # The first solve sizes the pool for all later ones.
        highs = highspy.Highs()  # type: ignore[no-untyped-call]
        highs.silent()
        highs.setOptionValue("threads", 1)
        highs.run()


def _figures(scenario: Scenario, plan: Plan) -> Row:
    accepted = [entry for entry in plan.chains if entry.accepted]
    rates = {name: chain.rate + chain.rate_back for name, chain in scenario.chains.items()}
    offered, carried = sum(rates.values()), sum(rates[entry.name] for entry in accepted)
    latencies = [entry.latency_us for entry in accepted if entry.latency_us is not None]
    seen = [entry.simulated for entry in accepted if entry.simulated]
    kinds = Counter(device.kind for device in plan.devices)
    return {
        "acceptance": len(accepted) / len(rates) if rates else None,
        "cost": float(plan.cost),
        "cost_per_gbps": plan.cost * GBPS / carried if carried else None,
        "lower_bound": float(plan.lower_bound),
        "chains": len(rates),
        "accepted": len(accepted),
        "unplaced": len(plan.unplaced),
        "offered_bps": offered,
        "carried_bps": carried,
        "carried_share": carried / offered if offered else None,
        "devices": len(plan.devices),
        **{f"{kind}_devices": kinds[kind] for kind in KINDS},
        "instances": len(plan.instances),
        "mean_p99_us": fmean(latencies) if latencies else None,
        "max_p99_us": max(latencies, default=None),
        "simulated_p99_us": max((p99 for each in seen if (p99 := each.worst_p99_us) is not None), default=None),
        "simulated_loss": max((each.worst_loss for each in seen), default=None),
        "max_link_utilization": max((max(link.reserved_bps) / link.capacity_bps for link in plan.links), default=0.0),
        "status": plan.status,
        "clock_hit": plan.clock_hit,
    }
