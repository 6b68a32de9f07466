"""Retrieval state on a real server, which fills up, hangs, forgets and dies."""

import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from random import Random

import pytest

from nfweave.state import proxy as proxies
from nfweave.state import wire
from nfweave.state.errors import StoreAwayError, StoreError
from nfweave.state.tables import Table
from tests.test_containers import ROOT
from tests.waiting import until

APPEND = "redis.call('RPUSH', KEYS[1], ARGV[1]) return redis.call('LLEN', KEYS[1])"


def claim(proxy, value=b"v", key=b"k", seconds=600):
    return Table(proxy, "chain", "table").claim({key: value}, seconds).result()[0]


def test_of_devices_that_claim_the_same_keys_at_once_one_wins_each_and_all_learn_which(new_proxy):
    keys = [b"%d" % number for number in range(5000)]

    def claim_all(name):
        table, order = Table(new_proxy(), "chain", "table"), Random(name).sample(keys, len(keys))
        calls = [table.claim(dict.fromkeys(order[at : at + 7], name), 600) for at in range(0, len(keys), 7)]
        return dict(zip(order, (holder for call in calls for holder in call.result()), strict=True))

    with ThreadPoolExecutor() as threads:
        first, *others = threads.map(claim_all, [b"a", b"b", b"c"])
    assert others == [first, first]
    assert set(first.values()) <= {b"a", b"b", b"c"}


def test_any_bytes_come_back_and_no_two_names_share_a_table(new_proxy):
    proxy, random = new_proxy(), Random(1)
    values = {random.randbytes(size): random.randbytes(size * 997) for size in range(40)} | {b"%b\r\n$1": b"\0"}
    names = ["a", "a:b", "b", "a}", "{a}", "%d", "a%3Ab", "", "网", "\ud800"]
    for number, (chain, name) in enumerate((chain, name) for chain in names for name in names):
        assert Table(proxy, chain, name).claim({b"": b"%d" % number}, 600).result() == [b"%d" % number]
    Table(proxy, "% 网", "t").claim(values, 600).result()
    assert Table(new_proxy(), "% 网", "t").claim(dict.fromkeys(values, b"x"), 600).result() == list(values.values())


def test_a_value_expires(new_proxy):
    proxy = new_proxy()
    assert claim(proxy, b"first", seconds=0.05) == b"first"
    until(lambda: claim(proxy, b"second") == b"second")
    with pytest.raises(ValueError, match="cannot last 0 s"):
        claim(proxy, seconds=0)


def test_calls_keep_their_order_and_a_refusal_fails_only_its_own(new_proxy):
    table = Table(new_proxy(), "chain", "table")
    calls = [table.run("error('no')" if at % 10 == 3 else APPEND, [b"list"], [at]) for at in range(200)]
    assert [type(each.exception()) for each in calls[3::10]] == [StoreError] * 20
    assert [each.result() for each in calls if not each.exception()] == list(range(1, 181))


def test_a_killed_store_fails_calls_and_comes_back_in_an_epoch_that_all_name_alike(new_proxy, redis_server):
    proxy, seen = new_proxy(), []
    proxy.watch(seen.append)
    first = proxy.reached().result()
    assert claim(proxy, b"before") == b"before"
    redis_server.kill()
    with pytest.raises(StoreAwayError):
        claim(proxy)
    latecomer = new_proxy()
    with pytest.raises(StoreAwayError, match="connection refused"):
        claim(latecomer)
    redis_server.start()
    until(lambda: len(seen) == 3 and latecomer.status.up)
    assert [(each.up, each.emptied) for each in seen] == [(True, False), (False, False), (True, True)]
    assert first.name != proxy.status.reached == latecomer.status.reached
    assert claim(proxy, b"after") == claim(latecomer) == b"after"


def test_a_restart_from_an_old_snapshot_is_a_new_epoch_too(new_proxy, redis_server):
    proxy = new_proxy()
    assert claim(proxy, b"saved") == b"saved"
    first = proxy.status.reached
    redis_server.client().save()
    redis_server.kill()
    redis_server.start()
    until(lambda: proxy.status.reached not in ("", first))
    assert claim(proxy) == b"saved"


def test_no_answer_is_trusted_from_a_store_that_has_forgotten(new_proxy, redis_server, monkeypatch):
    monkeypatch.setattr(proxies, "_CHECK_SECONDS", 600)
    proxy = new_proxy()
    assert claim(proxy, b"first") == b"first"
    redis_server.client().flushall()
    with pytest.raises(StoreAwayError, match="lost its data"):
        claim(proxy, b"second")
    until(lambda: proxy.status.emptied)


def test_a_store_that_hangs_is_given_up_and_found_again_in_the_same_epoch(new_proxy, redis_server, monkeypatch):
    proxy = new_proxy()
    assert claim(proxy, b"first") == b"first"
    epoch, table = proxy.status.reached, Table(proxy, "chain", "table")
    redis_server.process.send_signal(signal.SIGSTOP)
    with monkeypatch.context() as patch:
        patch.setattr(proxies, "MOST_WAITING_BYTES", 1 << 20)
        calls = [table.claim({b"big": bytes(400_000)}, 600) for _ in range(3)]
        assert "1 MiB of calls would wait" in str(calls[2].exception(0))
        patch.setattr(wire, "PATIENCE", 0.2)
        assert "did not answer" in str(calls[0].exception())
    until(lambda: not proxy.status.up)
    redis_server.process.send_signal(signal.SIGCONT)
    until(lambda: proxy.status.up)
    assert (proxy.status.reached, proxy.status.emptied, claim(proxy)) == (epoch, False, b"first")


def test_a_full_store_says_so_and_one_that_would_drop_keys_is_not_used(new_proxy, redis_server):
    proxy = new_proxy()
    assert claim(proxy) == b"v"
    redis_server.client().config_set("maxmemory", 1)
    with pytest.raises(StoreError, match="OOM"):
        claim(proxy, key=b"other")
    assert proxy.status.up
    redis_server.client().config_set("maxmemory-policy", "allkeys-lru")
    with pytest.raises(StoreAwayError, match="set maxmemory-policy to noeviction"):
        claim(new_proxy())


def test_closing_leaves_no_call_waiting(new_proxy, redis_server):
    redis_server.process.send_signal(signal.SIGSTOP)
    table = Table(proxy := new_proxy(), "chain", "table")
    early = table.claim({b"k": b"v"}, 600)
    proxy.close()
    assert [type(each.exception(0)) for each in (early, table.claim({b"k": b"v"}, 600))] == [StoreAwayError] * 2


def test_the_benchmark_runs():
    command = [sys.executable, "-m", "benchmarks.state", "--states", "4000", "--rounds", "1"]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert "With 4,000 states, the proxy reaches at least" in done.stdout, done.stderr
