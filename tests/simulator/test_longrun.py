"""What a timeline draws: requests, failures and load."""

from collections import Counter
from statistics import fmean

import numpy as np
import pytest

import nfweave
from nfweave.models.units import DAY, GBPS, HOUR, MINUTE, SECOND
from nfweave.simulator.longrun.incidents import incidents_of
from nfweave.simulator.longrun.load import Offered
from nfweave.simulator.longrun.requests import requests_of
from nfweave.simulator.longrun.schedule import schedule_of
from tests.builders import chain, line, square

DRAWN = {"arrivals": "10000/d", "functions": ["f", "g", "nat"], "rate": "1Gbps"}


def drawn(duration=DAY, **keys):
    return requests_of(nfweave.load(line(workload=DRAWN | keys)), duration)


@pytest.mark.parametrize(
    ("lifetime", "median"),
    [
        ({"exponential": "60min"}, 41.6),
        ({"lognormal": "60min", "sigma": 1}, 36.4),
        ({"pareto": "60min", "shape": 3}, 50.4),
        ({"uniform": ["30min", "90min"]}, 60),
        ({"choice": ["30min", "150min"], "weights": [3, 1]}, 30),
    ],
)
def test_each_distribution_has_its_mean_and_its_shape(lifetime, median):
    minutes = [each.lifetime / MINUTE for each in drawn(lifetime=lifetime)]
    assert (len(minutes), fmean(minutes), np.median(minutes)) == pytest.approx((10_000, 60, median), rel=0.04)


def test_arrivals_follow_their_daily_curve():
    hours = Counter(each.at // HOUR % 24 for each in drawn(2 * DAY, daily={"0h": 0, "6h": 0, "12h": 3, "18h": 3}))
    assert not any(hours[hour] for hour in range(6))
    assert sum(hours[hour] for hour in range(12, 18)) == pytest.approx(2 * 3 * 2500, rel=0.03)


def test_ends_and_functions_are_drawn_as_asked():
    chains = [each.chain for each in drawn(sources={"a": 3, "b": 1}, length={"uniform": [1, 2]}, reverse_ratio=2)]
    assert fmean(each.source == "a" for each in chains) == pytest.approx(0.75, abs=0.02)
    assert {(each.source, *each.exits) for each in chains} == {("a", "b"), ("a", "c"), ("b", "a"), ("b", "c")}
    assert {" ".join(each.functions) for each in chains} == {"f", "g", "nat", "f g", "f nat", "g nat"}
    assert {each.rate_back for each in chains} == {2 * GBPS}


def test_one_stream_never_disturbs_another():
    keys = {"lifetime": {"exponential": "1h"}, "length": {"uniform": [1, 3]}}
    short, long = drawn(HOUR, **keys), drawn(DAY, **keys)
    assert long[: len(short)] == short
    other_rates = drawn(HOUR, **keys, rate={"exponential": "1Gbps", "max": "2Gbps"})
    assert [each[:2] for each in other_rates] == [each[:2] for each in short]
    assert max(each.chain.rate for each in other_rates) == 2 * GBPS
    two = requests_of(nfweave.load(line(workload=[DRAWN | {"name": "first"}, DRAWN | keys])), HOUR)
    assert [each for each in two if each.group == "request"] == short


def test_a_fixed_gap_and_a_count():
    assert [each.at for each in drawn(arrivals=None, gap="2s", count=3)] == [2 * SECOND, 4 * SECOND, 6 * SECOND]


def test_too_many_requests_are_refused_before_they_are_made():
    with pytest.raises(nfweave.InputError, match="more than 1,000,000 requests"):
        drawn(arrivals="1e9/s")


def test_random_failures_give_each_part_its_availability():
    scenario = nfweave.load(square(timeline={"failures": {"of": "link:*", "mttr": "1min"}}))
    incidents = incidents_of(scenario, 1000 * DAY)
    assert sum(each.end - each.start for each in incidents) / (4000 * DAY) == pytest.approx(0.001, rel=0.06)


def test_a_repair_ends_only_what_it_names():
    events = [{"at": "2h", "repair": "link:a-b"}, {"at": "1h", "fail": "link:*"}]
    incidents = incidents_of(nfweave.load(line(timeline={"events": events})), DAY)
    assert [(str(each.part), each.end) for each in incidents] == [("link:a-b", 2 * HOUR), ("link:b-c", DAY)]


def test_load_entries_multiply_and_a_daily_curve_wraps():
    loads = [{"daily": {"6h": 1, "18h": 3}}, {"chains": "request", "steps": {"1h": 10}}]
    scenario = nfweave.load(line(chain(), workload=DRAWN, timeline={"load": loads}))
    offered = Offered(scenario.timeline.load, [("web", None), ("request-1", "request")])
    assert offered.factors(np.arange(2)).tolist() == [2, 2]
    offered.set_time(DAY + 9 * HOUR, DAY + 9 * HOUR)
    assert offered.factors(np.arange(2)).tolist() == [1.5, 15]


def test_a_timeline_lasts_as_long_as_its_trace_or_else_a_day():
    assert schedule_of(nfweave.load(line())) == (DAY, 15 * MINUTE)
    trace = {"requests": [{"at": "1min", "lifetime": "1min", "chain": chain()}]}
    assert schedule_of(nfweave.load(line(workload=trace))) == (2 * MINUTE, SECOND)
