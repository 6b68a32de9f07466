"""How long packets wait in a FIFO queue that many chains share.

Each chain sends Poisson bursts (of one packet, unless it is bursty). If the bursts of all chains arrive
at rates r and bring work B, then P(wait > x) <= exp(-θx) for any θ at which the *effective load*,
sum(r * (E[exp(θB)] - 1)) / θ, is at most 1 (Kingman's bound). Effective loads add, so a queue keeps one
integer curve of them over a grid of θ, and a chain is added or removed exactly.

The mean of the worst 1% of such waits is at most (1 + ln 100) / θ. Unlike a percentile, that figure may be
added along a route however the queues depend on each other, and the sum is at least the route's p99.
"""

import math
from typing import NamedTuple

import numpy as np

from nfweave.models.compiled import Floats, Ints, kernel_in_place, kernel_step
from nfweave.models.traffic import Traffic
from nfweave.models.units import SECOND

_POINTS_PER_DOUBLING = 4
THETAS = 2.0 ** (np.arange(-160, 25) / _POINTS_PER_DOUBLING)
"""Per ns, ascending: from waits of many minutes to waits far below 1 ns."""

UNSTABLE = 1 << 52
"""The wait in a queue that never drains."""

_TAIL = 1 + math.log(100)
_FULL = 1 << 32
# One chain's load is cut off here, so that sums stay within 64 bits.
_CUT_OFF = 1 << 42


class Service(NamedTuple):
    """How fast a queue is served."""

    throughput: int
    packet_rate: int | None = None


class Burden(NamedTuple):
    """What one kind of traffic asks of each service."""

    stretch: Floats
    """Busy time over the time that its bits alone would take: above 1 where the packet rate binds."""
    own: Ints
    """ns to serve a packet and the rest of its own burst, at the 99% tail."""
    curve: Floats
    """Effective load for each bit/s, at each θ."""

    def queueless(self) -> "Burden":
        """As if packets took no time in any queue."""
        return self._replace(own=0 * self.own, curve=0 * self.curve)


def burden(traffic: Traffic, services: list[Service]) -> Burden:
    bits, weights = np.array(traffic.packet_size).T * [[8], [1]]
    weights /= weights.sum()
    bursts_per_bit = 1 / (traffic.mean_bits * traffic.burst * SECOND)
    stretch, own, curve = [], [], []
    for throughput, packet_rate in services:
        on_wire = bits * SECOND / throughput
        times = np.maximum(on_wire, SECOND / packet_rate) if packet_rate else on_wire
        stretch.append(times @ weights / (on_wire @ weights))
        # Hoeffding: a long burst of mixed sizes is not made of the largest alone.
        spread = (times[-1] - times[0]) * math.sqrt(traffic.burst * math.log(100) / 2)
        own.append(math.ceil(min(traffic.burst * times[-1], traffic.burst * (times @ weights) + spread)))
        one_packet = np.log1p(np.expm1(np.minimum(np.outer(THETAS, times), 200)) @ weights)
        curve.append(bursts_per_bit * np.expm1(np.minimum(traffic.burst * one_packet, 200)) / THETAS * _FULL)
    return Burden(np.array(stretch), np.array(own, np.int64), np.array(curve).reshape(-1, len(THETAS)))


def wait_at_load(load: float) -> float:
    """The tail wait, in service times, of equal packets that arrive at random."""
    low, high = 0.0, 50.0
    for _ in range(40):
        middle = (low + high) / 2
        low, high = (middle, high) if load * math.expm1(middle) <= middle else (low, middle)
    return _TAIL / high


@kernel_step
def effective_load(curve: Floats, point: int, rate: int) -> int:
    return math.ceil(min(curve[min(point, len(curve) - 1)] * rate, _CUT_OFF))


@kernel_step
def shift_for(passes: int) -> int:
    """Where the curve starts for each pass of packets that meet one queue several times.

    Their passes are not independent, so they count as one burst with all that work. That is a shift in θ.
    """
    return 0 if passes == 1 else math.ceil(_POINTS_PER_DOUBLING * math.log2(passes) - 1e-9)


@kernel_in_place
def tail_wait(present: Ints, curve: Floats, rate: int) -> int:
    """The 99% tail of the wait in ns, were `rate` bit/s with `curve` to join the `present` effective load."""
    low, high = -1, len(THETAS)
    below, above = 0, _CUT_OFF
    while high - low > 1:
        middle = (low + high) // 2
        load = present[middle] + effective_load(curve, middle, rate)
        if load <= _FULL:
            low, below = middle, load
        else:
            high, above = middle, load
    if low < 0:
        return UNSTABLE
    if high == len(THETAS) and not below:
        return 0
    theta: float = THETAS[low]
    if above < _CUT_OFF:
        # The curve is convex, so the chord reaches a full load first.
        theta += (THETAS[high] - theta) * (_FULL - below) / (above - below)
    return math.ceil(_TAIL / theta)
