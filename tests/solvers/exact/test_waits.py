import numpy as np
import pytest

from nfweave.models.capacity.queueing import THETAS, Service, burden, tail_wait
from nfweave.models.traffic import Traffic
from nfweave.solvers.exact import waits

SERVICE = Service(10**10, 4_000_000)
SMALL, LARGE = Traffic(packet_size=400), Traffic(packet_size=1500)
KINDS = [SMALL, LARGE, Traffic(packet_size="imix"), Traffic(arrivals="bursty", burst=16)]


@pytest.mark.parametrize("traffic", KINDS)
@pytest.mark.parametrize("rate", [10**6, 10**9, 4 * 10**9, 7 * 10**9])
def test_a_wait_is_just_below_the_ledgers(traffic, rate):
    ledgers = tail_wait(np.zeros(len(THETAS), np.int64), burden(traffic, [SERVICE]).curve[0], rate)
    assert 0.9 * ledgers < waits.wait({traffic: rate}, SERVICE) <= ledgers


@pytest.mark.parametrize("traffic", KINDS)
@pytest.mark.parametrize(("least", "most"), [(0, 7e9), (1e7, 2e9), (3e9, 7e9)])
def test_lines_stay_under_the_wait_and_come_close_to_it(traffic, least, most):
    rates = np.linspace(least, most, 60)
    true = np.array([waits.wait({traffic: rate}, SERVICE) for rate in rates])
    lines = np.array([start + slope * (rates - least) for start, slope in waits.lines(traffic, SERVICE, least, most)])
    assert (lines <= true + 0.01).all()
    assert lines[:, -1].max() > 0.75 * true[-1]


def test_larger_packets_are_heavier_bit_for_bit():
    assert waits.at_least_as_heavy(LARGE, SMALL, SERVICE)
    assert not waits.at_least_as_heavy(SMALL, LARGE, SERVICE)
