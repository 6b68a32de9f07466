"""Each chain's planned p99 is safe, and within its bound.

A wait's tail decays at the rate θ that solves sum(r * (E[exp(θB)] - 1)) = θ, over Poisson bursts of rate r
and work B. The mean of its worst 1% is then at most (1 + ln 100) / θ, and those means may be added.
"""

import math
from collections import defaultdict
from collections.abc import Iterator
from functools import cache

import numpy as np

from nfweave.models.traffic import Traffic
from nfweave.models.walks import Step
from nfweave.solvers.verifier.layout import Layout, Path, Violation, exceeds
from nfweave.solvers.verifier.loads import Loads

_NANOSECOND = 1e-9
_THETA_RANGE = math.log(1e-5), math.log(1e14)
"""Per second."""


def check_latency(layout: Layout, loads: Loads) -> Iterator[Violation]:
    waits = _tail_waits(layout, loads)

    @cache
    def own_burst(traffic: Traffic, throughput: float, packet_rate: float) -> float:
        times = [(max(8 * size / throughput, 1 / packet_rate), weight) for size, weight in traffic.packet_size]
        mean = sum(time * weight for time, weight in times) / sum(weight for _, weight in times)
        shortest, longest = min(times)[0], max(times)[0]
        hoeffding = (longest - shortest) * math.sqrt(traffic.burst * math.log(10))
        return min(traffic.burst * longest, traffic.burst * mean + hoeffding)

    def seconds(path: Path) -> float:
        served = sum(
            own_burst(each.traffic, layout.throughput(step), each.packet_rate) for step, each, _ in path.ways[0]
        )
        return path.fixed_ns * _NANOSECOND + served + max(sum(waits[each.step] for each in way) for way in path.ways)

    for entry in layout.plan.chains:
        if not entry.accepted:
            continue
        bound = layout.scenario.chains[entry.name].max_latency or math.inf
        p99_us = 1e6 * max(map(seconds, layout.paths(entry.name)))
        stated = p99_us if entry.latency_us is None else entry.latency_us
        if math.isinf(p99_us):
            yield Violation("latency", f"chain '{entry.name}' passes a queue that never drains")
        elif exceeds(p99_us, bound / 1000):
            yield Violation("latency", f"chain '{entry.name}' takes {p99_us:.6g} us, above its max_latency")
        elif exceeds(p99_us, stated) or exceeds(stated, bound / 1000):
            message = f"chain '{entry.name}' takes {p99_us:.6g} us, and the plan says {stated:.6g}"
            yield Violation("latency", message + ", above its max_latency" * (stated > p99_us), misstated=True)


def _tail_waits(layout: Layout, loads: Loads) -> dict[Step, float]:
    """Each queue's worst, over the mixtures that it may carry. All are solved in one bisection."""
    cases = [(step, mixture) for step, mixtures in loads.queues.items() for mixture in mixtures]
    rows: dict[tuple[Traffic, int], list[tuple[float, ...]]] = defaultdict(list)
    for index, (step, mixture) in enumerate(cases):
        for (traffic, packet_rate, passes), rate in mixture.items():
            if rate:
                rows[traffic, passes].append((index, rate, layout.throughput(step), packet_rate))
    terms = []
    for (traffic, passes), entries in rows.items():
        case, rates, throughput, packet_rate = np.array(entries).T
        sizes, weights = np.array(traffic.packet_size).T
        # A packet that passes a queue several times brings all that work as one.
        times = passes * np.maximum(8 * sizes / throughput[:, None], 1 / packet_rate[:, None])
        bursts = rates / (traffic.mean_bits * traffic.burst * passes)
        terms.append((case.astype(int), bursts, times, weights / weights.sum(), traffic.burst))
    low, high = (np.full(len(cases), end) for end in _THETA_RANGE)
    with np.errstate(over="ignore"):
        for _ in range(42):
            middle = (low + high) / 2
            theta, growth = np.exp(middle), np.zeros(len(cases))
            for case, bursts, times, shares, burst in terms:
                growth[case] += bursts * np.expm1(burst * np.log1p(np.expm1(theta[case, None] * times) @ shares))
            low, high = np.where(growth <= theta, middle, low), np.where(growth <= theta, high, middle)
    waits: dict[Step, float] = defaultdict(float)
    for (step, _), root in zip(cases, low.tolist(), strict=True):
        wait = (1 + math.log(100)) / math.exp(root) if root > _THETA_RANGE[0] else math.inf
        waits[step] = max(waits[step], wait)
    return waits
