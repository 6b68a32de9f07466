"""Detectors' counts, merged."""

from types import SimpleNamespace

import pytest

from nfweave.models.holdings import Role
from nfweave.models.templates import template
from nfweave.state import triggers
from nfweave.state.floods import FloodFeed, Reading
from tests.waiting import until

BLOCKS = template("syn_flood_detector").blocks


def reading(syns, completed, chain="web", instance="one", **settings):
    return Reading(chain, instance, Role("syn_flood_detector", settings or None), BLOCKS, syns, completed)


def sent_by(now, rate, start=1.0, end=4.0):
    return round(rate * min(max(now - start, 0), end - start))


@pytest.fixture
def alert_times(monkeypatch):
    """When one detector's feed alerts, in eight seconds of its totals."""

    def run(totals, **settings):
        now, times = 0.0, []
        monkeypatch.setattr(triggers, "time", SimpleNamespace(monotonic=lambda: now))
        monkeypatch.setattr("nfweave.state.floods._REST", 0)
        feed = FloodFeed(None, lambda _: times.append(now), lambda: now)
        for tick in range(80):
            now = tick / 10
            feed.look([reading(*totals(now), **settings)])
        return times

    return run


@pytest.mark.parametrize("settings", [{}, {"half_open": 100, "window": "100ms"}, {"limit": 10}], ids=str)
def test_a_flood_alerts_each_second_while_it_lasts_and_less_than_that_never(alert_times, settings):
    times = alert_times(lambda now: (sent_by(now, 1800), 0), **settings)
    assert 1 < times[0] <= 2
    assert 3 <= len(times) <= 4
    assert not alert_times(lambda now: (sent_by(now, 900), 0), **settings)


@pytest.mark.parametrize("round_trip", [0.001, 0.05, 0.2])
def test_a_crowd_is_no_flood_as_it_comes_or_goes(alert_times, round_trip):
    assert not alert_times(lambda now: (sent_by(now, 100_000), sent_by(now - round_trip, 90_000)))


def test_a_flood_is_found_inside_a_crowd(alert_times):
    assert alert_times(lambda now: (sent_by(now, 10_000 + 4000), sent_by(now - 0.05, 10_000)))


def test_a_detector_that_starts_again_is_no_flood(alert_times):
    assert not alert_times(lambda now: (50_000, 50_000) if now < 3 else (10, 10))


def test_a_flood_too_thin_for_each_device_is_found_in_their_sum_and_in_its_own_chain_only(new_proxy, monkeypatch):
    monkeypatch.setattr("nfweave.state.floods._REST", 0)
    events, now, proxies = [], 0, [new_proxy() for _ in range(3)]
    until(lambda: all(each.status.up for each in proxies))
    feeds = [FloodFeed(each, events.append, lambda: now) for each in proxies]
    for now in (0, 1):  # noqa: B007
        for feed in feeds:
            feed.look([reading(300, 0, "quiet", window="1h"), reading(400, 0, "web", window="1h")])
    until(lambda: events)
    assert {(each.chain, each.detail["kind"]) for each in events} == {("web", "merged_syn_flood")}
    assert "1200 SYNs" in events[0].detail["text"]
