"""Observed latency and load, fed back into the profiles that planning uses.

After Sun et al., "HYPER: A Hybrid High-Performance Framework for Network Function Virtualization", IV-A.
Every revision makes ledgers start again, so a figure moves only when most instances have disagreed with it for a while.
"""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from statistics import median_low

from nfweave.models.deployment import InstanceLoad
from nfweave.models.devices import Function, Profile
from nfweave.models.scenario import Scenario
from nfweave.models.units import MICROSECOND

Revisions = dict[str, dict[str, dict[str, int]]]
"""By function and kind: `latency` in ns, `throughput` in bit/s, and `packet_rate` if that was found lower."""

_FIGURES = ("latency", "throughput", "packet_rate")
_WORSE = 1.2
"""A figure is revised once it is this many times worse than planning takes it to be,"""
_BETTER = 1.3
"""and eased once it is this many times better."""
_AS_STATED = 1.1
_NOISE_NS = 500
_IDLE = 0.01
"""An instance that is less busy says nothing of its throughput."""
_FORGET_SECONDS = 3600
"""Planning may shun a slow profile, and would then never see it recover."""
_MOST_DOUBLINGS = 5


def _cost(figure: str, value: float) -> float:
    """Higher is worse. For the rates this is its own inverse."""
    return value if figure == "latency" else 1 / value


@dataclass
class _Estimate:
    """One figure of one profile, as a cost."""

    stated: float
    planned: float
    noise: float
    streak: list[float] = field(default_factory=list)
    """The latest observations, while all are on one side of the dead band."""
    seconds: float = 0
    silent: float = 0
    steady: float = 0
    """Seconds since it last moved."""
    recoveries: int = 0
    """Recent ones. Each doubles the evidence that the next needs, which damps a profile that flaps."""

    def observe(self, seconds: float, seen: float | None, sustained: float) -> None:
        self.steady += seconds
        self.silent = self.silent + seconds if seen is None else 0
        if self.steady > _FORGET_SECONDS:
            self.recoveries = 0
        side = 0 if seen is None else self._side(seen)
        if self.streak and (self.silent > sustained if seen is None else side != self._side(self.streak[0])):
            self.streak, self.seconds = [], 0
        if seen is not None and side:
            self.streak.append(seen)
            self.seconds += seconds

    def settle(self, sustained: float) -> bool:
        """Move if the evidence is enough, and say whether it was."""
        if self.silent >= _FORGET_SECONDS and self.planned > self.stated:
            self.planned = self.stated
        elif not self.streak:
            return False
        else:
            seen = median_low(self.streak)
            easing = seen < self.planned
            if self.seconds < sustained * 2 ** (easing * min(self.recoveries, _MOST_DOUBLINGS)):
                return False
            self.planned = self.stated if self._as_stated(seen) else seen
            self.recoveries += easing
        self.streak, self.seconds, self.steady = [], 0, 0
        return True

    def _side(self, seen: float) -> int:
        if seen > self.planned * _WORSE + self.noise:
            return 1
        better = self._as_stated(seen) or seen * _BETTER + self.noise < self.planned
        return -1 if better and self.planned > max(self.stated, seen) else 0

    def _as_stated(self, seen: float) -> bool:
        return seen <= self.stated * _AS_STATED + self.noise / 2


class ProfileEstimator:
    def __init__(self, stated: Mapping[str, Function], revised: Revisions, sustained: float = 10) -> None:
        """A revision takes `sustained` seconds of evidence, and no two are closer together than that."""
        self._sustained = sustained
        self._since_change = math.inf
        self._profiles: dict[tuple[str, str], Profile] = {
            (name, kind): profile for name, function in stated.items() for kind, profile in function.profiles.items()
        }
        self._estimates: dict[tuple[str, str, str], _Estimate] = {}
        for (name, kind), profile in self._profiles.items():
            planned = _revised(profile, revised.get(name, {}).get(kind, {}))
            for figure in _FIGURES:
                if (value := getattr(profile, figure)) is not None:
                    costs = _cost(figure, value), _cost(figure, getattr(planned, figure))
                    self._estimates[name, kind, figure] = _Estimate(*costs, _NOISE_NS * (figure == "latency"))

    def take(self, seconds: float, instances: Mapping[str, InstanceLoad]) -> Revisions | None:
        """What the instances did in the last `seconds`. Returns all the revisions if any changed: perhaps `{}`."""
        seen: dict[tuple[str, str, str], list[float]] = defaultdict(list)
        for load in instances.values():
            if profile := self._profiles.get((load.function, load.kind)):
                for figure, cost in _evidence(profile, load):
                    if 0 <= cost < math.inf:
                        seen[load.function, load.kind, figure].append(cost)
        for key, estimate in self._estimates.items():
            # The lower median is slow only if most instances are.
            estimate.observe(seconds, median_low(seen[key]) if key in seen else None, self._sustained)
        self._since_change += seconds
        if self._since_change < self._sustained:
            return None
        if not sum(estimate.settle(self._sustained) for estimate in self._estimates.values()):
            return None
        self._since_change = 0
        return self._revisions()

    def _revisions(self) -> Revisions:
        revisions: Revisions = {}
        for (name, kind, figure), estimate in self._estimates.items():
            if estimate.planned > estimate.stated:
                profile = self._profiles[name, kind]
                stated = {"latency": profile.latency, "throughput": profile.throughput}
                figures = revisions.setdefault(name, {}).setdefault(kind, stated)
                figures[figure] = max(round(_cost(figure, estimate.planned)), 1)
        return revisions


def _evidence(profile: Profile, load: InstanceLoad) -> Iterator[tuple[str, float]]:
    """The costs that one instance shows: its latency, and the rate that binds it."""
    if load.latency_us is not None:
        yield "latency", load.latency_us * MICROSECOND
    if load.busy >= _IDLE and load.bps > 0:
        by_bits, by_packets = load.bps / profile.throughput, load.pps / (profile.packet_rate or math.inf)
        # Large packets are bound by bits and small ones by packets, so a sound instance can be as busy as the sum.
        busy = load.busy if load.busy > by_bits + by_packets else max(by_bits, by_packets)
        yield ("packet_rate", busy / load.pps) if by_packets > by_bits else ("throughput", busy / load.bps)


def _revised(profile: Profile, figures: Mapping[str, int]) -> Profile:
    worse = {
        figure: value
        for figure in _FIGURES
        if (value := figures.get(figure))
        and (stated := getattr(profile, figure)) is not None
        and _cost(figure, value) > _cost(figure, stated)
    }
    return profile.model_copy(update=worse)


def with_revisions(scenario: Scenario, revised: Revisions) -> Scenario:
    """Revisions of profiles that it lacks are passed over, and so are figures better than its own."""
    functions = dict(scenario.functions)
    for name in functions.keys() & revised.keys():
        profiles = functions[name].profiles.items()
        update: dict[str, Profile] = {kind: _revised(each, revised[name].get(kind, {})) for kind, each in profiles}
        functions[name] = functions[name].model_copy(update=update)
    return replace(scenario, functions=functions)
