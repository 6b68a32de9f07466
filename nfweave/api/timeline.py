"""A scenario over time."""

import json
from dataclasses import replace
from functools import partial
from os import PathLike
from typing import Any

from nfweave.api.loading import ScenarioLike, load
from nfweave.api.running import reporting_compilation
from nfweave.api.starting import plan_of
from nfweave.api.study import Study
from nfweave.dashboards.studies.timeline import timeline_page
from nfweave.models import units
from nfweave.models.errors import BadValueError, Fault, InputError
from nfweave.models.history import History
from nfweave.models.memory import collecting_seldom
from nfweave.models.plan import Plan
from nfweave.models.progress import Progress, silent
from nfweave.models.scenario import Scenario
from nfweave.models.written import written
from nfweave.orchestrator.timelines.run import run_timeline
from nfweave.solvers.registry import SolverLike


@collecting_seldom()
def timeline(
    scenario: ScenarioLike,
    *,
    solver: SolverLike = "online",
    seed: int | None = None,
    duration: str | float | None = None,
    simulate: bool | None = None,
    queueing: bool | None = None,
    plan: Plan | str | PathLike[str] | None = None,
    progress: Progress = silent,
) -> Study[History]:
    """Run a scenario's `workload` and `timeline` under a solver that takes one chain at a time.

    `seed`, `duration` (text with a unit, or seconds), `simulate` and `queueing` override the scenario's. With a
    `plan`, or its file, the scenario's own chains start where that has them. One seed gives one answer, but for
    its decision times.
    """
    loaded = load(scenario)
    if seed is not None and not 0 <= seed < 2**63:
        raise InputError(Fault(f"the seed {seed} is out of range", "use a whole number, zero or more"))
    given = {"duration": None if duration is None else _span(duration), "simulate": simulate, "queueing": queueing}
    settings = loaded.timeline.model_copy(update={key: value for key, value in given.items() if value is not None})
    loaded = replace(loaded, timeline=settings, seed=loaded.seed if seed is None else int(seed))
    start = None if plan is None else plan_of(plan)
    with reporting_compilation(progress):
        history, moments = run_timeline(loaded, solver, start, progress)
    extras: dict[str, Any] = {}
    for time, its_scenario, its_plan in moments:
        extras[f"plan-{units.SPAN.write(time)}.json"] = partial(its_plan.model_dump_json, indent=1)
        extras[f"scenario-{units.SPAN.write(time)}.json"] = partial(_as_json, its_scenario)
    return Study(history, partial(timeline_page, history), extras)


def _span(duration: str | float) -> int:
    try:
        if span := units.SPAN.parse(duration if isinstance(duration, str) else f"{duration}s"):
            return span
        raise BadValueError("it is zero")
    except BadValueError as error:
        raise InputError(Fault(f"duration: {error.cause}", "write it like 90s, 24h or 7d")) from None


def _as_json(scenario: Scenario) -> str:
    return json.dumps(written(scenario), indent=1)
