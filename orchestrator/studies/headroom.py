"""How far demand can grow on the hardware that is there. Each probe is a what-if from the present plan."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace

from nfweave.models.errors import BadValueError
from nfweave.models.plan import Plan
from nfweave.models.progress import Progress, silent
from nfweave.models.scenario import Scenario
from nfweave.models.studies.changes import MAX_FACTOR
from nfweave.models.studies.growth import Headroom, Probe, Usage
from nfweave.models.units import RATE, round_digits
from nfweave.orchestrator.studies.editing import scaled
from nfweave.orchestrator.studies.situation import Loss, Situation
from nfweave.orchestrator.studies.whatif import Replanner
from nfweave.solvers.verifier import verify

_CLOSE = 1.002
_FIRST_STEP = 1.04
_BEYOND = 1.01, 1.03
_BELOW = 0.99, 0.97, 0.9
"""A demand may fit where a smaller one does not, as when a chain grows large enough to be split. So these
multiples of a limit are tried before it is believed, and the lower ones have the last word."""


def _rounded(factor: float) -> float:
    return round_digits(factor * 10**6 + 0.5, 4, up=False) / 10**6


def _limit(fits: Callable[[float], bool], low: float, most: float) -> tuple[float, float | None]:
    """From a factor that fits to one just under one that does not; or to `most` and None."""
    step = _FIRST_STEP
    while fits(high := min(_rounded(low * step), most)):
        if high == most:
            return most, None
        low, step = high, step**2
    return _narrowed(fits, low, high)


def _narrowed(fits: Callable[[float], bool], low: float, high: float) -> tuple[float, float]:
    while high > low * _CLOSE and low < (middle := _rounded(math.sqrt(low * high))):
        low, high = (middle, high) if fits(middle) else (low, middle)
    return low, high


class _Search:
    def __init__(
        self, situation: Situation, grown: list[str], seconds: float, progress: Progress, simulate: bool
    ) -> None:
        self._situation = situation
        self._grown = grown
        self._seconds = seconds
        self._progress = progress
        self._simulate = simulate
        self.probes: dict[float, Probe] = {}
        self.plans = {1.0: situation.plan}

    def scenario_at(self, factor: float) -> Scenario:
        return scaled(self._situation.scenario, dict.fromkeys(self._grown, factor))

    def strain(self, factor: float) -> str | None:
        """What gives first with nothing moved."""
        self._progress("Growing in place", None)
        faults = verify(self.scenario_at(factor), self._situation.plan)
        return next((each.message for each in faults if not each.misstated), None)

    def plan_at(self, factor: float, *, explain: bool) -> Plan:
        situation = replace(self._situation, scenario=self.scenario_at(factor))
        replanner = Replanner(situation, Loss(), edited=True, explain=explain)
        return replanner.plan(self._seconds, silent, simulate=self._simulate)

    def fits(self, factor: float) -> bool:
        if factor not in self.probes:
            self._progress("Growing with moves", None)
            plan, chains = self.plan_at(factor, explain=False), self.scenario_at(factor).chains
            rates = {name: chain.rate_both_ways for name, chain in chains.items()}
            carried = 1 - sum(rates[each.name] for each in plan.refused) / sum(rates.values())
            fits = not plan.refused and len(plan.unplaced) <= len(self._situation.plan.unplaced)
            self.probes[factor] = Probe(factor=factor, fits=fits, carried=carried, moved=len(plan.moved or ()))
            if fits:
                self.plans[factor] = plan
        return self.probes[factor].fits

    def limit(self, start: float, most: float) -> tuple[float, float | None]:
        low, high = _limit(self.fits, start if self.fits(start) else 1, most)
        while high and (further := next(filter(self.fits, (min(_rounded(low * k), most) for k in _BEYOND)), None)):
            low, high = _limit(self.fits, further, most)
        while high and (gaps := [f for k in _BELOW if (f := _rounded(low * k)) > start and not self.fits(f)]):
            low, high = _narrowed(self.fits, max(each for each in self.plans if each < gaps[-1]), gaps[-1])
        return low, high


def headroom(
    situation: Situation, grown: list[str], seconds: float, progress: Progress, *, simulate: bool
) -> tuple[Scenario, Headroom]:
    """Of the chains that are carried. With the scenario that the answer's plan is for."""
    carried = [each for each in situation.plan.chains if each.accepted]
    chains = {each.name: situation.scenario.chains[each.name] for each in carried}
    if not (grown := [name for name in grown if name in chains]):
        raise BadValueError("the plan carries no chain that could grow", "plan the scenario, and see why")
    situation = replace(
        situation,
        scenario=replace(situation.scenario, chains=chains),
        plan=situation.plan.model_copy(update={"chains": carried}),
    )
    search = _Search(situation, grown, seconds, progress, simulate)
    most = _rounded(min(MAX_FACTOR, RATE.most / max(max(chains[name].rate, chains[name].rate_back) for name in grown)))
    in_place, strained = _limit(lambda factor: not search.strain(factor), 1, most)
    low, high = search.limit(in_place, most)
    over = search.plan_at(high, explain=True) if high else None
    first = next((each for each in (over.refused if over else ()) if each.refusal), None)
    plan = search.plans[low]
    scenario = search.scenario_at(low)
    today = {(name, resource): share for name, resource, share in _usage(scenario, situation.plan)}
    usage = [
        Usage(name=name, resource=resource, today=today.get((name, resource), 0), at_limit=share)
        for name, resource, share in _usage(scenario, plan)
    ]
    return scenario, Headroom(
        grown=grown,
        headroom=low if high else None,
        too_much=high,
        binding=first.refusal.binding if first and first.refusal else None,
        reason=first and f"{first.name}: {first.reason}",
        in_place=min(in_place, low) if strained else None,
        in_place_reason=search.strain(strained) if strained and in_place <= low * _CLOSE else None,
        probes=[search.probes[each] for each in sorted(search.probes)],
        usage=sorted(usage, key=lambda each: -each.at_limit),
        plan=plan,
    )


def _usage(scenario: Scenario, plan: Plan) -> Iterator[tuple[str, str, float]]:
    """Shares of what may be used: of links, of devices, and of all the instances of each function."""
    ceiling = scenario.max_utilization
    for link in plan.links:
        yield f"link:{link.name}", "capacity", max(link.reserved_bps) / link.capacity_bps / ceiling
    for device in plan.devices:
        entry = scenario.devices[device.type]
        if entry.throughput:
            yield f"device:{device.name}", "throughput", device.reserved_bps / entry.throughput / ceiling
        for resource, used in device.used.items():
            yield f"device:{device.name}", resource, used / (entry.capacity or {})[resource]
    loads: dict[str | None, list[float]] = {}
    for instance in plan.instances:
        if instance.utilization is not None:
            loads.setdefault(instance.function, []).append(instance.utilization / ceiling)
    for function, shares in loads.items():
        yield f"function:{function}", "throughput", sum(shares) / len(shares)
