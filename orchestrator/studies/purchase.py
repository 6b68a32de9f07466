"""What to buy, where and when, for a forecast.

Planning each period in turn buys what is cheapest now, and may fill the sites with small devices that later
growth would have had larger. Planning the last period first, and then buying its devices as late as will do,
may pay early for what only the end needs. Both are tried.
"""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import accumulate

from nfweave.models.devices import Kind
from nfweave.models.errors import Fault
from nfweave.models.plan import Plan
from nfweave.models.progress import Progress, silent
from nfweave.models.readers.document import KeyPath
from nfweave.models.readers.validation import Locate
from nfweave.models.scenario import Scenario
from nfweave.models.studies.changes import Forecast
from nfweave.models.studies.growth import Order, PeriodPlan, Purchase
from nfweave.models.units import GBPS
from nfweave.orchestrator.planner import make_plan
from nfweave.orchestrator.studies.comparison import compare
from nfweave.orchestrator.studies.editing import Editor
from nfweave.orchestrator.studies.naming import in_the_names_of
from nfweave.orchestrator.studies.situation import NO_PLAN, Place, Situation, in_use, owned_in, places, restocked
from nfweave.solvers.earlier import move_cost_in

_MOVE_COST = 0.002
"""In cheapest devices. There are months in which to move chains, so only needless moves should be held back."""

_Step = tuple[Scenario, Plan]


@dataclass(frozen=True)
class Stage:
    name: str
    months: int
    scenario: Scenario
    retired: Counter[Place]
    """At its start."""


def stages_of(scenario: Scenario, present: Plan | None, forecast: Forecast, locate: Locate) -> list[Stage]:
    editor = Editor(Situation.of(scenario, present or NO_PLAN))
    stages = [Stage("today", forecast.length, scenario, Counter())]
    for index, period in enumerate(forecast.periods):
        before = editor.situation.devices()
        editor.apply(period, period.growth, (), partial(_within, locate, ("periods", index)))
        gone = (each for name, each in before.items() if name in editor.situation.gone)
        name, retired = period.name or f"period {index + 1}", Counter((each.type, each.site) for each in gone)
        stages.append(Stage(name, period.length or forecast.length, editor.scenario, retired))
    return stages


def _within(locate: Locate, outer: KeyPath, at: KeyPath, cause: str, fix: str | None) -> Fault:
    return locate((*outer, *at), cause, fix)


def purchase(
    stages: Sequence[Stage], present: Plan | None, seconds: float, progress: Progress, *, simulate: bool
) -> tuple[list[Scenario], Purchase]:
    """The devices and licences of the `present` plan count as bought. With the scenario that each plan is for."""
    planner = _Planner(stages, present, seconds / (2 * len(stages)), progress, simulate)
    made = {"period by period": planner.forwards(), "last period first": planner.backwards()}
    ways = [_accounts(name, stages, [plan for _, plan in steps], present) for name, steps in made.items()]

    def refusals(way: Purchase) -> int:
        return sum(len(each.refused) for each in way.periods)

    best, other = sorted(ways, key=lambda way: (refusals(way), way.total))
    answer = best.model_copy(update={"other_total": other.total if refusals(other) == refusals(best) else None})
    return [scenario for scenario, _ in made[best.strategy]], answer


class _Planner:
    def __init__(
        self, stages: Sequence[Stage], present: Plan | None, seconds: float, progress: Progress, simulate: bool
    ) -> None:
        self._stages = stages
        self._present = present
        self._bought = Situation.of(stages[0].scenario, present or NO_PLAN).present
        self._seconds = seconds
        self._progress = progress
        self._simulate = simulate
        self._done = 0

    def forwards(self) -> list[_Step]:
        steps: list[_Step] = []
        fleet = self._bought.copy()
        for stage in self._stages:
            fleet -= stage.retired
            steps.append(self._plan(_owning(stage.scenario, fleet), steps[-1][1] if steps else self._present))
            fleet |= in_use(steps[-1][1])
        return steps

    def backwards(self) -> list[_Step]:
        retired = accumulate(each.retired for each in self._stages)
        *earlier, last = (
            _owning(each.scenario, self._bought - gone) for each, gone in zip(self._stages, retired, strict=True)
        )
        steps = [self._plan(last, None)]
        for scenario in reversed(earlier):
            _, later = steps[-1]
            fleet = in_use(later) | owned_in(scenario)
            counts = {place: min(fleet[place], entry.count_at(place[1])) for place, entry in places(scenario)}
            steps.append(self._plan(restocked(scenario, counts, {}), later))
        return steps[::-1]

    def _plan(self, scenario: Scenario, earlier: Plan | None) -> _Step:
        self._progress("Planning each period", self._done / (2 * len(self._stages)))
        self._done += 1
        scenario = replace(scenario, move_cost=move_cost_in(scenario, _MOVE_COST))
        return scenario, make_plan(scenario, "joint", self._seconds, silent, earlier, simulate=self._simulate)


def _owning(scenario: Scenario, fleet: Counter[Place]) -> Scenario:
    return restocked(scenario, {}, fleet | owned_in(scenario))


def _licences(plan: Plan | None) -> Counter[tuple[str, Kind]]:
    kinds = {device.name: device.kind for device in (plan.devices if plan else ())}
    return Counter((each.function, kinds[each.device]) for each in (plan.instances if plan else ()) if each.function)


def _accounts(strategy: str, stages: Sequence[Stage], plans: list[Plan], present: Plan | None) -> Purchase:
    """Each device and licence is paid for once, when it is first used, and monthly while it is."""
    fleet, licences = Situation.of(stages[0].scenario, present or NO_PLAN).present, _licences(present)
    orders, periods, before = [], [], present
    for stage, plan, month in zip(stages, plans, accumulate((each.months for each in stages), initial=0), strict=False):
        scenario = stage.scenario
        fleet = (fleet - stage.retired) | owned_in(scenario)
        new = list(_orders(stage, month, in_use(plan) - fleet, _licences(plan) - licences))
        fleet, licences = fleet | in_use(plan), licences | _licences(plan)
        changes = compare(before, in_the_names_of(before, plan)).chains if before else []
        period = PeriodPlan(
            name=stage.name,
            month=month,
            months=stage.months,
            demand_bps=sum(chain.rate_both_ways for chain in scenario.chains.values()),
            refused=[each.name for each in plan.refused] + [each.name for each in plan.unplaced],
            moved=sum(each.outcome in ("replanned", "protected") for each in changes),
            devices=len(plan.devices),
            purchases=math.fsum(each.cost for each in new),
            running=stage.months * _monthly(scenario, plan),
            plan=plan,
        )
        orders += new
        periods.append(period)
        before = plan
    purchases, running = (math.fsum(getattr(each, key) for each in periods) for key in ("purchases", "running"))
    return Purchase(
        total=purchases + running,
        purchases=purchases,
        running=running,
        strategy=strategy,
        other_total=None,
        orders=orders,
        periods=periods,
    )


def _orders(stage: Stage, month: int, devices: Counter[Place], licences: Counter[tuple[str, Kind]]) -> Iterator[Order]:
    when = {"period": stage.name, "month": month}
    for (name, site), count in devices.items():
        entry = stage.scenario.devices[name]
        yield Order(**when, item=name, kind=entry.kind, site=site, quantity=count, cost=count * entry.cost)
    for (function, kind), count in licences.items():
        if price := stage.scenario.functions[function].profiles[kind].cost:
            yield Order(
                **when, item=f"{function} on {kind}", kind="licence", site=None, quantity=count, cost=count * price
            )


def _monthly(scenario: Scenario, plan: Plan) -> float:
    costs = [scenario.devices[each.type].monthly_cost for each in plan.devices]
    costs += [scenario.functions[name].profiles[kind].monthly_cost * n for (name, kind), n in _licences(plan).items()]
    costs += [scenario.network.links[each.name].monthly_cost * sum(each.reserved_bps) / GBPS for each in plan.links]
    return math.fsum(costs)
