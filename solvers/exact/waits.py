"""A queue's tail wait as the verifier defines it, and lines that lie under it.

The ledger rounds waits up on a grid, so a bound built on its figures could be too high. These are never above the
true ones. The wait is not convex in the load: it leaps up from an idle queue, flattens, and only then bends upwards.
So the lines support its convex envelope, and are not plain tangents.
"""

import math
from collections.abc import Mapping
from functools import lru_cache

import numpy as np

from nfweave.models.capacity.queueing import Service
from nfweave.models.compiled import Floats
from nfweave.models.traffic import Traffic
from nfweave.models.units import SECOND

_TAIL = 1 + math.log(100)
_WAITS = np.geomspace(1e-3, 1e13, 8000)
"""ns. The grid on which lines are fitted."""


def _load_per_bit(traffic: Traffic, service: Service, waits: Floats) -> Floats:
    """The effective load of 1 bit/s. A queue's tail is within a wait while these add up to at most 1."""
    sizes, weights = np.array(traffic.packet_size).T
    times = np.maximum(8 * sizes / service.throughput, 1 / (service.packet_rate or math.inf)) * SECOND
    thetas = _TAIL / waits
    one_packet = np.log1p(np.expm1(np.minimum(np.outer(thetas, times), 200)) @ (weights / weights.sum()))
    load: Floats = np.expm1(np.minimum(traffic.burst * one_packet, 200)) / thetas
    return load / (traffic.mean_bits * traffic.burst * SECOND)


@lru_cache(256)
def _rates(traffic: Traffic, service: Service) -> Floats:
    """The rate at which the tail reaches each of the grid's waits. Ascending, but for the cut-off at its start."""
    return np.minimum.accumulate(1 / _load_per_bit(traffic, service, _WAITS)[::-1])[::-1]


def wait(mixture: Mapping[Traffic, float], service: Service) -> float:
    """ns, for so many bit/s of each kind of traffic."""
    return _wait(tuple(mixture.items()), service)


@lru_cache(65536)
def _wait(mixture: tuple[tuple[Traffic, float], ...], service: Service) -> float:
    waits = _WAITS
    loads = sum((rate / _rates(traffic, service) for traffic, rate in mixture), np.zeros(len(waits)))
    if not (over := int((loads > 1).sum())):
        return 0.0
    waits = np.linspace(waits[over - 1], waits[min(over, len(waits) - 1)], 500)
    loads = sum((rate * _load_per_bit(traffic, service, waits) for traffic, rate in mixture), np.zeros(len(waits)))
    return float(waits[max(int((loads > 1).sum()) - 1, 0)])


def most_rate(traffic: Traffic, service: Service, allowed: float) -> float:
    """No higher rate keeps the wait within `allowed` ns."""
    index = int(np.searchsorted(_WAITS, allowed))
    return float(_rates(traffic, service)[index]) if index < len(_WAITS) else math.inf


@lru_cache(4096)
def at_least_as_heavy(traffic: Traffic, other: Traffic, service: Service) -> bool:
    """Whether a bit of `traffic` delays a queue no less than a bit of `other`, whatever the load."""
    return traffic == other or bool((_rates(traffic, service) <= _rates(other, service) * (1 + 1e-12)).all())


@lru_cache(65536)
def lines(traffic: Traffic, service: Service, least: float, most: float, count: int = 4) -> list[tuple[float, float]]:
    """Pairs (start, slope) with wait >= start + slope * (rate - least), for every rate from `least` to `most`."""
    rates = _rates(traffic, service)
    first, last = max(int(np.searchsorted(rates, least)) - 1, 0), min(int(np.searchsorted(rates, most)), len(rates) - 1)
    # Between two points of the grid, the wait is at least the lower one's.
    waits, above = _WAITS[first:last], rates[first + 1 : last + 1] - least
    found = []
    for point in np.unique(np.linspace(0, len(waits) - 2, count + 1)[1:].astype(int)) if len(waits) > 2 else ():
        if (step := above[point + 1] - above[point]) > 0:
            slope = float((waits[point + 1] - waits[point]) / step)
            found.append((float((waits - slope * above).min()), slope))
    return found
