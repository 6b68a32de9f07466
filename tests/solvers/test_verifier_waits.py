"""The verifier's tail waits, against plain bisection."""

import math
import random
from functools import partial

import numpy as np
import pytest

from nfweave.models.traffic import Traffic
from nfweave.solvers.verifier.sources import Shapes
from nfweave.solvers.verifier.tallies import Queue
from tests.builders import random_traffic


def test_a_wait_counts_sources_that_differ_only_in_packet_rate():
    """Merging gives one instance a packet rate for each chain."""
    shape = Shapes().of(Traffic())
    queue, alone = Queue(), Queue()
    for packet_rate in (2e6, 3e6):
        queue.add(shape[1e10, packet_rate, 1], 2.5e9)
    alone.add(shape[1e10, math.inf, 1], 5e9)
    assert queue.strain() == pytest.approx(alone.strain())


@pytest.mark.parametrize("seed", range(40))
def test_the_tail_wait_is_that_of_the_worst_mixture_by_bisection(seed):
    rng, shapes, queue = random.Random(seed), Shapes(), Queue()
    kinds = [Traffic(**random_traffic(rng)) for _ in range(3)] + [Traffic(arrivals="bursty", burst=10_000)]
    kinds = list({(each.packet_size, each.burst): each for each in rng.sample(kinds, 3)}.values())
    mixtures = [[10 ** rng.uniform(rng.choice([0, 9]), 9.52) for _ in kinds] for _ in range(6)]
    for traffic, (rate, *others) in zip(kinds, zip(*mixtures, strict=True), strict=True):
        source = shapes.of(traffic)[1e10, math.inf, 1]
        queue.add(source, rate)
        for failure, other in enumerate(others):
            queue.add(source, other - rate, [failure])

    def growth(traffic, rate, theta):
        sizes, weights = np.array(traffic.packet_size).T
        packet = np.average(np.expm1(theta * 8 * sizes / 1e10), weights=weights)
        return rate / traffic.mean_bits / traffic.burst * np.expm1(traffic.burst * np.log1p(packet))

    low, high = 1e-5, 1e14
    with np.errstate(over="ignore"):
        for _ in range(45):
            theta = math.sqrt(low * high)
            most = max(sum(map(partial(growth, theta=theta), kinds, rates)) for rates in mixtures)
            low, high = (theta, high) if most <= theta else (low, theta)
    assert queue.strain().wait == pytest.approx((1 + math.log(100)) / low, rel=1e-6)
