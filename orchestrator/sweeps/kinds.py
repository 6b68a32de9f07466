"""The two kinds of run, and the figures that each reports."""

import gc
from collections import Counter
from dataclasses import replace
from functools import cache
from statistics import fmean

from nfweave.models.compiled import clock
from nfweave.models.devices import KINDS
from nfweave.models.progress import silent
from nfweave.models.readers.scenario import read_scenario
from nfweave.models.scenario import Scenario
from nfweave.models.studies.sweep import Kind, Row, Settings
from nfweave.models.units import GBPS, SECOND
from nfweave.orchestrator.planner import make_plan
from nfweave.orchestrator.timelines.run import run_timeline
from nfweave.solvers.registry import SolverLike

_TINY = {"chains": [{"name": "first", "from": "site", "to": "site", "functions": ["nat"], "rate": "1Mbps"}]}


def figures_of(kind: Kind, scenario: Scenario, solver: SolverLike, settings: Settings) -> Row:
    _warm_up()
    if isinstance(solver, str) and solver.partition(":")[0] == "exact":
        _one_highs_thread()
    started = clock()
    figures = (_of_a_plan if kind == "plan" else _of_a_timeline)(scenario, solver, settings)
    return figures | {"seconds": clock() - started}


@cache
def _warm_up() -> None:
    """So that a process's first run is not charged for what is loaded on first use."""
    make_plan(read_scenario(_TINY), "online", 1, silent, None, simulate=False)
    # Or the collector would walk all the libraries' objects in the middle of some run.
    gc.freeze()


@cache
def _one_highs_thread() -> None:
    """The first solve sizes the pool for all later ones."""
    import highspy

    highs = highspy.Highs()  # type: ignore[no-untyped-call]
    highs.silent()
    highs.setOptionValue("threads", 1)
    highs.run()


def _of_a_timeline(scenario: Scenario, solver: SolverLike, settings: Settings) -> Row:
    if settings.simulate is not None:
        scenario = replace(scenario, timeline=scenario.timeline.model_copy(update={"simulate": settings.simulate}))
    history, _ = run_timeline(scenario, solver, None, silent)
    return history.summary.model_dump() | {"requests_digest": history.requests_digest}


def _of_a_plan(scenario: Scenario, solver: SolverLike, settings: Settings) -> Row:
    seconds, simulate = settings.time_limit / SECOND, settings.simulate is not False
    plan = make_plan(scenario, solver, seconds, silent, None, simulate=simulate)
    accepted = [entry for entry in plan.chains if entry.accepted]
    rates = {name: chain.rate_both_ways for name, chain in scenario.chains.items()}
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
