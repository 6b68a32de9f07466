"""Sets a timeline up, runs it, verifies its snapshots, and checks that the ledger ends at zero."""

import math
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from nfweave.models.capacity.inventory import Inventory
from nfweave.models.history import History, Snapshot
from nfweave.models.plan import Plan
from nfweave.models.progress import Progress
from nfweave.models.scenario import Scenario
from nfweave.models.units import SECOND, SPAN
from nfweave.models.workload import terms_in
from nfweave.orchestrator.planner import RejectedPlanError
from nfweave.orchestrator.timelines import results
from nfweave.orchestrator.timelines.control import Control
from nfweave.simulator.longrun.incidents import incidents_of
from nfweave.simulator.longrun.requests import digest_of, requests_of
from nfweave.simulator.longrun.schedule import schedule_of
from nfweave.simulator.longrun.world import World
from nfweave.solvers.budget import Budget
from nfweave.solvers.chaining.empty import EmptyNetwork
from nfweave.solvers.export import export
from nfweave.solvers.fixed import FixedInventory
from nfweave.solvers.registry import SolverLike, name_of
from nfweave.solvers.solution import Solution
from nfweave.solvers.verifier import verify

_PACKING_SECONDS = 5


class Moment(NamedTuple):
    time: int
    scenario: Scenario
    """With the chains that had routes then."""
    plan: Plan


def run_timeline(
    scenario: Scenario, solver: SolverLike, start: Plan | None, progress: Progress
) -> tuple[History, list[Moment]]:
    settings, schedule = scenario.timeline, schedule_of(scenario)
    progress("Drawing requests", None)
    requests = requests_of(scenario, schedule.duration)
    incidents = incidents_of(scenario, schedule.duration)
    solution = _opening_solution(scenario, start)
    world = World(solution.ledger, requests, schedule)
    control, moments = Control(solution, world, solver), list[Moment]()

    def snapshot() -> Moment:
        with control.handover.settled():
            return _verified(solution, world, name_of(solver))

    for time in settings.snapshots:
        world.at(time, partial(world.at, time, lambda: moments.append(snapshot())))
    notes = [*scenario.notes, *_remarks(solution, schedule.duration)]
    world.run(control, incidents, progress)
    progress("Verifying", None)
    last = snapshot()
    moments += [last] * (schedule.duration in settings.snapshots)
    for chain in world.chains():
        control.depart(chain)
    for item in list(solution.holds):
        solution.set_fixed(item, None)
    control.handover.let_go()
    intervals = results.intervals(world, control)
    history = History(
        name=scenario.name,
        solver=name_of(solver),
        seed=scenario.seed,
        duration_s=schedule.duration / SECOND,
        interval_s=schedule.interval / SECOND,
        warm_up_s=settings.warm_up / SECOND,
        queueing=settings.queueing,
        currency=scenario.currency,
        requests_digest=digest_of(requests),
        ledger_empty=solution.ledger.empty,
        summary=results.summary(world, control),
        intervals=intervals,
        events=control.handover.events,
        bottlenecks=results.bottlenecks(world),
        requests=results.stays(world, control),
        snapshots=[Snapshot(time_s=each.time / SECOND, plan=each.plan) for each in moments],
        notes=notes,
    )
    return history, moments


def _opening_solution(scenario: Scenario, start: Plan | None) -> Solution:
    expected = {terms.traffic for terms in terms_in(scenario.workload)}
    inventory = Inventory(scenario, queueing=scenario.timeline.queueing, expected=expected)
    solution = Solution(EmptyNetwork(inventory), FixedInventory(inventory), [], Budget(math.inf), start)
    for item, instance in enumerate(solution.fixed.instances):
        if solution.earlier and (device := solution.earlier.fixed.get(instance.name)) is not None:
            solution.hold_fixed(item, device)
    solution.place_fixed(set(range(len(scenario.instances))) - solution.holds.keys(), Budget(_PACKING_SECONDS))
    return solution


def _remarks(solution: Solution, duration: int) -> list[str]:
    scenario, notes = solution.ledger.inventory.scenario, []
    if unplaced := len(scenario.instances) - len(solution.holds):
        notes.append(f"{unplaced:,} of the fixed instances have no place.")
    events, snapshots = scenario.timeline.events, scenario.timeline.snapshots
    if late := sum(each.at >= duration for each in events) + sum(each > duration for each in snapshots):
        notes.append(f"{late:,} of the events and snapshots fall after the end, at {SPAN.show(duration)}.")
    return notes


def _verified(solution: Solution, world: World, solver: str) -> Moment:
    now, chains = world.now, {chain.name: chain for chain in world.chains() if chain.name in solution.admitted}
    began = solution.ledger.inventory.scenario
    settings = began.timeline
    scenario = replace(began, chains=chains, workload=(), timeline=type(settings)())
    plan = export(solution, {}, 0.0, refusals_proved=False, names=({}, {}), scenario=scenario)
    plan = plan.model_copy(update={"solver": solver, "moved": None})
    violations = [each for each in verify(scenario, plan) if settings.queueing or each.rule != "latency"]
    if violations:
        faults = "".join(f"\n  {violation}" for violation in violations[:10])
        raise RejectedPlanError(f"the timeline's plan at {SPAN.show(now)} failed verification:{faults}")
    return Moment(now, scenario, plan)
