"""A queue's load and tail wait, at their worst over the mixtures of traffic that it may carry.

A wait's tail decays at the rate θ that solves sum(r * (E[exp(θB)] - 1)) = θ, over Poisson bursts of rate r
and work B. The mean of its worst 1% is then at most (1 + ln 100) / θ, and those means may be added.
"""

import math
from collections.abc import Collection
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from nfweave.models.compiled import Floats, kernel
from nfweave.solvers.verifier.sources import Source

_TAIL = 1 + math.log(100)
_SLOWEST, _FASTEST = 1e-5, 1e14
"""The range of θ, per second."""
_BUSY, _WIRE, _BURSTS, _BURST, _FIRST, _END = range(6)

Tables = tuple[Floats, Floats]
"""Some sources as the kernels read them: a row for each, and a row for each of their packet sizes."""


class Strain(NamedTuple):
    bits: float
    busy: float
    """The share of the time."""
    wire: float
    """bit/s with encapsulation."""
    wait: float
    """Seconds; infinite if the queue never drains."""


def strain_of(tables: Tables, rates: Floats) -> Strain:
    """`rates` has a column for each source. Its first row is one mixture, and each other row a change to that."""
    return Strain(*_worst(rates, *tables))


def tables_of(sources: Collection[Source]) -> Tables:
    kinds = [
        (each.busy_per_bit, each.wire_per_bit, each.bursts_per_bit, each.burst, end - len(each.work), end)
        for each, end in zip(sources, accumulate(len(each.work) for each in sources), strict=True)
    ]
    return np.array(kinds), np.concatenate([each.work for each in sources])


@kernel
def _rate(rates: Floats, case: int, source: int) -> float:
    rate: float = rates[0, source] + (rates[case, source] if case else 0.0)
    return rate


@kernel
def _growth(kinds: Floats, work: Floats, source: int, theta: float) -> tuple[float, float]:
    """r * (E[exp(θB)] - 1) for one bit/s of the source, and its slope in θ."""
    packet = slope = 0.0
    for size in range(int(kinds[source, _FIRST]), int(kinds[source, _END])):
        more = math.expm1(theta * work[size, 0])
        packet += work[size, 1] * more
        slope += work[size, 1] * work[size, 0] * (1 + more)
    bursts, length = kinds[source, _BURSTS], kinds[source, _BURST]
    burst = packet if length == 1 else math.expm1(length * math.log1p(packet))
    return bursts * burst, bursts * length * (1 + burst) * (slope / (1 + packet))


@kernel
def _root(rates: Floats, case: int, kinds: Floats, work: Floats, high: float) -> float:
    """Newton's method on log(growth / θ), which is convex and nearly straight. It bisects where that overflows."""
    low, theta = _SLOWEST, min(high, 1 / (work[-1, 0] * kinds[-1, _BURST]))
    for _ in range(100):
        growth = slope = 0.0
        for source in range(len(kinds)):
            rate = _rate(rates, case, source)
            if rate > 0:
                each, steepness = _growth(kinds, work, source, theta)
                growth, slope = growth + rate * each, slope + rate * steepness
        if growth <= theta:
            low = theta
        else:
            high = theta
        step = np.log(growth / theta) / (slope / growth - 1 / theta)
        if abs(step) < 1e-9 * theta and slope < math.inf:
            return float(theta - step)
        if high <= low * (1 + 1e-12):
            break
        theta = theta - step if low < theta - step < high else math.sqrt(low * high)
    return low


@kernel
def _heaviest(rates: Floats, weights: Floats) -> tuple[int, float]:
    heaviest, most = 0, 0.0
    for case in range(len(rates)):
        total = 0.0
        for source in range(len(weights)):
            rate = _rate(rates, case, source)
            if rate > 0:
                total += rate * weights[source]
        if total > most:
            heaviest, most = case, total
    return heaviest, most


@kernel
def _worst(rates: Floats, kinds: Floats, work: Floats) -> tuple[float, float, float, float]:
    weights = np.ones(len(kinds))
    bits, wire = _heaviest(rates, weights)[1], _heaviest(rates, kinds[:, _WIRE].copy())[1]
    case, busy = _heaviest(rates, kinds[:, _BUSY].copy())
    theta = _SLOWEST if busy >= 1 else _FASTEST
    # Only a mixture that outgrows θ at the lowest root so far can have a lower one, so few are solved.
    while theta > _SLOWEST:
        root = _root(rates, case, kinds, work, theta)
        if root >= theta:
            break
        theta, solved = root, case
        for source in range(len(kinds)):
            weights[source] = _growth(kinds, work, source, theta)[0]
        case = _heaviest(rates, weights)[0]
        if case == solved:
            break
    return bits, busy, wire, _TAIL / theta if theta > _SLOWEST else math.inf
