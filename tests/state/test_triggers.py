"""Counts merged across devices on a real server, and the actions that their checks fire."""

import pytest

from nfweave.state import triggers
from nfweave.state.tables import Table
from nfweave.state.triggers import Trigger, add_counts
from tests.waiting import until


class Device:
    """It fires when a key's first count reaches 30."""

    def __init__(self, proxy, fired, chain="chain", window=6000, quiet=6000):
        self.proxy, self.seen = proxy, {}
        if proxy:
            proxy.reached().result()
        options = {"window": window, "quiet": quiet, "width": 2, "action": lambda *event: fired.append(event)}
        self.trigger = Trigger(proxy, chain, "counts", check=self._check, **options)

    def _check(self, key, totals):
        self.seen[key] = totals
        return totals[0] >= 30

    def add(self, key, *amounts):
        """Gives the totals that the check saw."""
        self.seen.pop(key, None)
        self.trigger.add(key, *amounts)
        return until(lambda: self.seen.get(key))


@pytest.fixture(autouse=True)
def quick(monkeypatch):
    monkeypatch.setattr(triggers, "_FLUSH_SECONDS", 0.01)


def test_counts_that_are_too_small_on_each_device_fire_together(new_proxy):
    fired = []
    a, b, c = (Device(new_proxy(), fired) for _ in range(3))
    assert (a.add(b"k", 10, 1), b.add(b"k", 15, 1), b.add(b"k", -5, 0)) == ((10, 1), (25, 2), (20, 2))
    assert c.add(b"other", 20, 0) == Device(c.proxy, fired, "another's").add(b"k", 20, 0) == (20, 0)
    assert fired == []
    c.add(b"k", 10, 1)
    assert until(lambda: fired) == [(b"k", (30, 3))]


def test_of_devices_that_all_see_it_one_acts(new_proxy):
    fired, keys = [], [b"%d" % number for number in range(200)]
    devices = [Device(new_proxy(), fired) for _ in range(4)]
    for key in keys:
        for device in devices:
            device.trigger.add(key, 30, 0)
    # A device's claims are answered in order, so its own key fires after all that it won.
    for number, device in enumerate(devices):
        until(lambda: len(device.seen) == len(keys))  # noqa: B023
        device.add(b"last %d" % number, 30, 0)
    until(lambda: sum(key.startswith(b"last") for key, _ in fired) == len(devices))
    assert sorted(key for key, _ in fired if not key.startswith(b"last")) == sorted(keys)


def test_it_fires_again_after_its_quiet_time_and_old_counts_leave_the_window(new_proxy):
    fired = []
    device = Device(new_proxy(), fired, quiet=0.1)
    until(lambda: device.trigger.add(b"k", 30, 0) or len(fired) > 1)
    brief = Device(device.proxy, fired, "brief", window=0.2)
    assert brief.add(b"k", 20, 7) == (20, 7)
    until(lambda: brief.add(b"k", 0, 0) == (0, 0))


def test_a_device_goes_by_its_own_counts_while_the_store_is_away_and_then_merges_again(new_proxy, redis_server):
    fired = []
    a, b = (Device(new_proxy(), fired) for _ in range(2))
    assert (a.add(b"k", 20, 0), b.add(b"k", 5, 0)) == ((20, 0), (25, 0))
    redis_server.kill()
    assert (b.add(b"k", 10, 0), a.add(b"k", 10, 0)) == ((15, 0), (30, 0))
    assert until(lambda: fired) == [(b"k", (30, 0))]
    redis_server.start()
    until(lambda: a.proxy.status.emptied and b.proxy.status.emptied)
    assert (a.add(b"new", 1, 0), b.add(b"new", 2, 0)) == ((1, 0), (3, 0))


def test_with_no_store_a_device_decides_alone():
    device = Device(None, fired := [])
    for _ in range(5):
        device.trigger.add(b"k", 10, 1)
    assert fired == [(b"k", (30, 3))]


def test_a_flood_of_keys_takes_bounded_room_which_expires(new_proxy, redis_server, monkeypatch):
    monkeypatch.setattr(triggers, "MOST_KEYS", 10)
    table, counts = Table(new_proxy(), "chain", "counts"), {b"%d" % number: (1,) for number in range(25)}
    add_counts(table, counts, 10**10, 1).result()
    assert add_counts(table, counts, 10**10, 1).result() == [2] * 10 + [1] * 15
    client = redis_server.client()
    ((size, life),) = ((client.hlen(key), client.ttl(key)) for key in client.keys("*counts*"))
    assert (size, life > 0) == (11, True)
