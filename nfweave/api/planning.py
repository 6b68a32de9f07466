"""Planning, and checking a plan."""

from os import PathLike
from pathlib import Path

from nfweave.api.loading import ScenarioLike, load
from nfweave.api.result import Result
from nfweave.api.running import reporting_compilation, seconds_in
from nfweave.models.memory import collecting_seldom
from nfweave.models.plan import Plan
from nfweave.models.progress import Progress, silent
from nfweave.models.readers.plans import read_plan
from nfweave.orchestrator.planner import make_plan
from nfweave.solvers import verifier
from nfweave.solvers.registry import SolverLike


@collecting_seldom()
def plan(
    scenario: ScenarioLike,
    *,
    time_limit: str | float = "10s",
    simulate: bool = True,
    solver: SolverLike = "joint",
    earlier: Plan | str | PathLike[str] | None = None,
    progress: Progress = silent,
) -> Result:
    """Solve, verify and simulate a scenario.

    `time_limit` (text with a unit, or seconds) bounds the search for a cheaper plan. It is counted in work
    done, so one scenario gives one plan. With an `earlier` plan, or its file, chains and fixed instances stay
    where they were unless a move saves more than the scenario's `move_cost`. `progress` is called with
    each step's name and the share done.
    """
    seconds = seconds_in(time_limit)
    loaded = load(scenario)
    start = earlier if earlier is None or isinstance(earlier, Plan) else read_plan(Path(earlier))
    with reporting_compilation(progress):
        return Result(loaded, make_plan(loaded, solver, seconds, progress, start, simulate=simulate))


@collecting_seldom()
def verify(scenario: ScenarioLike, plan: Plan) -> list[verifier.Violation]:
    """Everything that is wrong with a plan for this scenario. Empty if it is sound."""
    return verifier.verify(load(scenario), plan)


def export_model(scenario: ScenarioLike, path: str | PathLike[str]) -> None:
    """Write the exact model as an .lp or .mps file."""
    from nfweave.solvers import exact

    exact.export_model(load(scenario), Path(path))
