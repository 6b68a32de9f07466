"""How much growth fits, what to buy for more, and what tighter bounds cost."""

from collections.abc import Callable, Sequence
from functools import partial

from nfweave.api.result import Result
from nfweave.api.running import reporting_compilation, seconds_in
from nfweave.api.starting import PlanLike, Question, Subject, asked, files_for, scenario_of, situation_of
from nfweave.api.study import Study
from nfweave.dashboards.studies.headroom import headroom_page
from nfweave.dashboards.studies.purchase import purchase_page
from nfweave.dashboards.studies.tradeoff import tradeoff_page
from nfweave.models.errors import BadValueError, bad_input
from nfweave.models.memory import collecting_seldom
from nfweave.models.progress import Progress, silent
from nfweave.models.scenario import Scenario
from nfweave.models.studies.changes import Forecast
from nfweave.models.studies.growth import Headroom, Purchase, Tradeoff
from nfweave.models.units import TIME
from nfweave.orchestrator.studies import headroom as growing
from nfweave.orchestrator.studies import purchase as buying
from nfweave.orchestrator.studies import tradeoff as tightening
from nfweave.orchestrator.studies.targets import matching

MAX_BOUNDS = 200


def _chains(scenario: Scenario, patterns: str | Sequence[str]) -> list[str]:
    if not scenario.chains:
        raise BadValueError("the scenario has no chains", "add chains or demands")
    patterns = [patterns] if isinstance(patterns, str) else patterns or ["*"]
    return list(dict.fromkeys(name for pattern in patterns for name in matching("chain", pattern, scenario.chains)))


@collecting_seldom()
def headroom(
    scenario: Subject,
    *,
    plan: PlanLike | None = None,
    chains: str | Sequence[str] = "*",
    time_limit: str | float = "300ms",
    simulate: bool = False,
    progress: Progress = silent,
) -> Study[Headroom]:
    """How far the rates of `chains` can grow on the owned and planned devices, and what binds first.

    `time_limit` is for each demand that is tried, as in `whatif`.
    """
    seconds, subject = seconds_in(time_limit), scenario if isinstance(scenario, Result) else scenario_of(scenario)
    with bad_input(), reporting_compilation(progress):
        grown = _chains(scenario_of(subject), chains)
        present = situation_of(subject, plan, progress, simulate=simulate)
        at_limit, answer = growing.headroom(present, grown, seconds, progress, simulate=simulate)
    page = partial(headroom_page, answer, present.scenario, present.plan, simulated=simulate)
    return Study(answer, page, files_for(answer.plan, at_limit))


@collecting_seldom()
def purchase(
    scenario: Subject,
    forecast: Question,
    *,
    plan: PlanLike | None = None,
    time_limit: str | float = "20s",
    simulate: bool = False,
    progress: Progress = silent,
) -> Study[Purchase]:
    """What to buy, where and when, for a forecast such as `{"periods": [{"growth": "30%"}] * 3}`, or its file.

    Owned devices count as bought, and so do those of a `plan` or a `Result`. `time_limit` is for all periods.
    """
    seconds, (periods, document) = seconds_in(time_limit), asked(Forecast, forecast)
    with reporting_compilation(progress):
        known = plan is not None or isinstance(scenario, Result)
        present = situation_of(scenario, plan, progress, simulate=False) if known else None
        loaded, bought = (present.scenario, present.plan) if present else (scenario_of(scenario), None)
        stages = buying.stages_of(loaded, bought, periods, document.fault)
        planned_for, answer = buying.purchase(stages, bought, seconds, progress, simulate=simulate)
    files: dict[str, Callable[[], str]] = {}
    for number, (its_scenario, period) in enumerate(zip(planned_for, answer.periods, strict=True)):
        files |= {f"{number}-{end}": make for end, make in files_for(period.plan, its_scenario).items()}
    return Study(answer, partial(purchase_page, answer, stages[-1].scenario, simulated=simulate), files)


@collecting_seldom()
def tradeoff(
    scenario: Subject,
    *,
    chains: str | Sequence[str] = "*",
    bounds: Sequence[str] = (),
    time_limit: str | float = "1s",
    simulate: bool = False,
    progress: Progress = silent,
) -> Study[Tradeoff]:
    """Cost against the latency bound of `chains`, and where FPGAs and P4 switches start to pay.

    `bounds` are times with units. By default they are chosen to span the curve. `time_limit` is for each plan.
    """
    seconds, loaded = seconds_in(time_limit), scenario_of(scenario)
    with bad_input(), reporting_compilation(progress):
        limits = [TIME.parse(each) for each in ([bounds] if isinstance(bounds, str) else bounds)]
        if len(limits) > MAX_BOUNDS or not all(limits):
            raise BadValueError("the bounds are too many, or one is zero", f"give up to {MAX_BOUNDS} times above zero")
        answer = tightening.tradeoff(loaded, _chains(loaded, chains), limits, seconds, progress, simulate=simulate)
    return Study(answer, partial(tradeoff_page, answer, loaded, simulated=simulate))
