"""Cost against the latency bound, and where each kind of hardware starts to pay.

A kind pays at a bound if the best plan with it is cheaper than the best without, or carries more. A plan for
one bound holds for every looser one, so each curve takes the best of all the plans made at or below its bound.
"""

import math
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from itertools import pairwise

import numpy as np

from nfweave.models.capacity.inventory import Inventory
from nfweave.models.devices import KINDS, Kind
from nfweave.models.errors import BadValueError
from nfweave.models.plan import Plan
from nfweave.models.progress import Progress, silent
from nfweave.models.scenario import Scenario
from nfweave.models.studies.growth import CostPoint, Threshold, Tradeoff
from nfweave.models.units import MICROSECOND, MILLISECOND, round_digits
from nfweave.orchestrator.planner import checked_plan
from nfweave.solvers import joint
from nfweave.solvers.chaining.empty import EmptyNetwork
from nfweave.solvers.reach import Reaches

_POINTS = 9
_CLOSE = 1.02


class _Curves:
    def __init__(
        self, scenario: Scenario, offsets: dict[str, int], seconds: float, progress: Progress, simulate: bool
    ) -> None:
        self._scenario = scenario
        self._offsets = offsets
        self._seconds = seconds
        self._progress = progress
        self._simulate = simulate
        self.kinds = [kind for kind in KINDS[1:] if any(each.kind == kind for each in scenario.devices.values())]
        self.plans: dict[int, list[Plan]] = {}
        self.unbounded = self._solve(None, None)

    def add(self, bound: int) -> None:
        if bound not in self.plans:
            self._progress("Planning for each bound", None)
            self.plans[bound] = [self._solve(bound, None)]
            for kind in self.kinds:
                if self.cost(bound) is not None and kind in _kinds(self.best(bound)):
                    self.plans[bound].append(self._solve(bound, kind))

    def best(self, bound: int, without: Kind | None = None) -> Plan | None:
        plans = (plan for tighter, made in self.plans.items() if tighter <= bound for plan in made)
        allowed = (plan for plan in plans if without not in _kinds(plan))
        return min(
            allowed, key=lambda plan: (_left_out(plan), plan.cost, len(_kinds(plan).keys() - {"server"})), default=None
        )

    def cost(self, bound: int, without: Kind | None = None) -> float | None:
        plan = self.best(bound, without)
        return plan.cost if plan and _left_out(plan) <= _left_out(self.unbounded) else None

    def pays(self, bound: int, kind: Kind) -> bool:
        cost, without = self.cost(bound), self.cost(bound, kind)
        return cost is not None and (without is None or cost < without * (1 - 1e-9))

    def sharpen(self, holds: Callable[[int], bool], base: int, *, loosest: bool) -> None:
        """Narrow the gap in which `holds` last stops being true, or first starts. No bound under `base` is met."""
        while True:
            gaps = [(a, b) for a, b in pairwise(sorted(self.plans)) if (holds(a), holds(b)) == (loosest, not loosest)]
            if not gaps:
                return
            low, high = gaps[-1 if loosest else 0]
            middle = _round(base, math.sqrt((low - base) * (high - base)))
            if high - base <= (low - base) * _CLOSE or not low < middle < high:
                return
            self.add(middle)

    def _solve(self, bound: int | None, without: Kind | None) -> Plan:
        scenario = self._scenario
        chains = {
            name: scenario.chains[name].model_copy(update={"max_latency": bound and offset + bound})
            for name, offset in self._offsets.items()
        }
        devices = {
            name: each.model_copy(update={"count": 0, "owned": 0}) if each.kind == without else each
            for name, each in scenario.devices.items()
        }
        scenario = replace(scenario, chains=scenario.chains | chains, devices=devices)
        return checked_plan(scenario, joint.solve_tersely, "joint", self._seconds, silent, simulate=self._simulate)


def _round(base: int, spare: float) -> int:
    return round_digits(base + spare, 3 + bool(base), up=True)


def _kinds(plan: Plan | None) -> Counter[Kind]:
    return Counter(device.kind for device in (plan.devices if plan else ()))


def _left_out(plan: Plan) -> int:
    return len(plan.refused) + len(plan.unplaced)


def tradeoff(
    scenario: Scenario, names: list[str], bounds: Sequence[int], seconds: float, progress: Progress, *, simulate: bool
) -> Tradeoff:
    """With no `bounds`, they span from one that cannot be met to one that costs nothing."""
    reaches = Reaches(EmptyNetwork(Inventory(scenario)))
    reach = {name: reaches(scenario.chains[name].model_copy(update={"max_latency": None})) for name in names}
    if not (reach := {name: each for name, each in reach.items() if not each.hopeless}):
        raise BadValueError("none of the chains can be carried at any bound", "plan the scenario, and see why")
    least = max(max(each.least_latency - each.propagation for each in reach.values()), MICROSECOND)
    # A bound that is nearly all distance, or one for near and far chains alike, says little of hardware.
    distances = {each.propagation for each in reach.values()}
    relative = not bounds and (len(distances) > 1 or max(distances) >= MILLISECOND)
    offsets = {name: each.propagation * relative for name, each in reach.items()}
    curves = _Curves(scenario, offsets, seconds, progress, simulate)
    if bounds:
        for bound in sorted(bounds):
            curves.add(bound)
    else:
        base = 0 if relative else next(iter(reach.values())).propagation
        taken = [
            (e.latency_us or 0) * MICROSECOND - reach[e.name].propagation
            for e in curves.unbounded.chains
            if e.name in reach
        ]
        for spare in np.geomspace(least, max(1.5 * max(taken), 4 * least), _POINTS):
            curves.add(_round(base, spare))
        curves.plans[max(curves.plans)].append(curves.unbounded)
        curves.sharpen(lambda bound: curves.cost(bound) is not None, base, loosest=False)
        for kind in curves.kinds:
            curves.sharpen(partial(curves.pays, kind=kind), base, loosest=True)
            curves.sharpen(partial(_needed, curves, kind), base, loosest=True)
    tried = sorted(curves.plans)
    return Tradeoff(
        chains=list(reach),
        relative=relative,
        tightest_us=next((bound / MICROSECOND for bound in tried if curves.cost(bound) is not None), None),
        thresholds=[_threshold(curves, kind, tried) for kind in curves.kinds],
        points=[_point(curves, bound) for bound in tried],
    )


def _needed(curves: _Curves, kind: Kind, bound: int) -> bool:
    return curves.cost(bound) is not None and curves.cost(bound, kind) is None


def _threshold(curves: _Curves, kind: Kind, tried: list[int]) -> Threshold:
    paying = max((bound for bound in tried if curves.pays(bound, kind)), default=None)
    needed = max((bound for bound in tried if _needed(curves, kind, bound)), default=None)
    return Threshold(
        kind=kind,
        pays="never" if paying is None else "always" if paying == tried[-1] else "below",
        bound_us=paying and paying / MICROSECOND,
        needed_us=needed and needed / MICROSECOND,
    )


def _point(curves: _Curves, bound: int) -> CostPoint:
    best = curves.best(bound)
    return CostPoint(
        bound_us=bound / MICROSECOND,
        cost=curves.cost(bound),
        refused=_left_out(best) if best else 0,
        devices=_kinds(best),
        cost_without={kind: curves.cost(bound, kind) for kind in curves.kinds},
    )
