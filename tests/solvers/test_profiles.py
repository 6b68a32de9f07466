"""Profiles follow what is observed: rarely, and never beyond what was stated."""

import json
import random

import pytest

import nfweave
from nfweave.models.deployment import InstanceLoad
from nfweave.solvers.policies.profiles import ProfileEstimator, with_revisions
from tests.builders import line, profile

SCENARIO = nfweave.load(line(functions={"f": {"server": profile(packet_rate="5Mpps"), "fpga": profile("0us")}}))
SLOW = {"f": {"server": {"latency": 60_000, "throughput": 3_333_333_333}}}


def load(slowdown=1.0, bps=1e9, size=1000):
    pps = bps / (8 * size)
    return InstanceLoad("f", "server", bps, pps, slowdown * max(bps / 1e10, pps / 5e6), 20 * slowdown if bps else None)


def changes(looks, revised=None):
    """By second, for one look a second."""
    estimator = ProfileEstimator(SCENARIO.functions, revised or {})
    answers = (estimator.take(1, {str(number): each for number, each in enumerate(loads)}) for loads in looks)
    return {second: answer for second, answer in enumerate(answers, 1) if answer is not None}


def test_sustained_slowness_revises_once_and_its_end_restores():
    seen = changes([[load(3)]] * 100 + [[load()]] * 100)
    assert json.loads(json.dumps(list(seen.items()))) == [[10, SLOW], [110, {}]]


@pytest.mark.parametrize(
    "looks",
    [
        pytest.param(([[load(5)]] * 9 + [[load()]]) * 10, id="brief"),
        pytest.param([[load(1.15)]] * 100, id="inside the dead band"),
        pytest.param([[load(0.3)]] * 100, id="better than stated"),
        pytest.param([[load(9), load(), load()]] * 100, id="one odd instance"),
        pytest.param([[load(9), load()]] * 100, id="one of two"),
        pytest.param([[load(bps=1e3)._replace(busy=0.005)]] * 100, id="idle"),
        pytest.param([[load(size=250)._replace(busy=0.19)]] * 100, id="mixed packet sizes"),
        pytest.param([[load(9)._replace(function="unknown")]] * 100, id="unknown"),
        pytest.param([[load()._replace(latency_us=float("nan"), busy=float("inf"))]] * 100, id="nonsense"),
        pytest.param([[load()._replace(kind="fpga", latency_us=0.2)]] * 100, id="noise on no latency"),
    ],
)
def test_nothing_is_revised_for(looks):
    assert changes(looks) == {}


@pytest.mark.parametrize("slowdown", [1.25, 1.5, 3])
def test_noise_does_not_move_a_revision_to_and_fro(slowdown):
    rng = random.Random(1)
    assert 1 <= len(changes([[load(slowdown * rng.uniform(0.93, 1.1))] for _ in range(3000)])) <= 2


def test_a_profile_that_flaps_is_left_at_its_worse():
    seen = changes(([[load(3)]] * 15 + [[load()]] * 15) * 50)
    assert list(seen.values()) == [SLOW, {}, SLOW]


def test_small_packets_revise_the_packet_rate():
    (revised,) = changes([[load(2, bps=5e8, size=64)]] * 20).values()
    assert revised == {"f": {"server": {"latency": 40_000, "throughput": 10**10, "packet_rate": 2_500_000}}}


def test_a_stored_revision_is_kept_eased_or_in_long_silence_forgotten():
    assert changes([[load(3)]] * 50, SLOW) == {}
    assert changes([[load(2)]] * 50, SLOW) == {10: {"f": {"server": {"latency": 40_000, "throughput": 5 * 10**9}}}}
    assert changes([[load(bps=0)]] * 4000, SLOW) == {3600: {}}


def test_planning_gets_only_figures_that_are_worse():
    revised = {"f": {"server": {"latency": 5, "throughput": 10**9}, "p4": {"latency": 9}}, "gone": {"server": {}}}
    function, stated = with_revisions(SCENARIO, revised).functions["f"], SCENARIO.functions["f"]
    assert function.server == stated.server.model_copy(update={"throughput": 10**9})
    assert (function.fpga, function.p4, stated.server.throughput) == (stated.fpga, None, 10**10)
