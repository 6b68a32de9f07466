"""The table, through the elephant detector: with a threshold of 1, a label shows that a packet's flow had an entry."""

import random
from collections import Counter

import pytest

from nfweave.fpga.cores.table import promised
from nfweave.models.drivers import RefusedError
from tests.fpga.bench import Bench, In
from tests.fpga.twins import SECOND, SEEDS, SMALL, datagram

TRACK = {"elephant_bytes": 1, "idle_timeout": "1s"}
SIZE = len(datagram(0).build())


@pytest.fixture(autouse=True)
def _same_secret(monkeypatch):
    monkeypatch.setattr("nfweave.fpga.cores.table.secrets.randbits", random.Random(0).getrandbits)


def packets(numbers, slot=0, time=0):
    return [In(datagram(n).build(), time, slot) for n in numbers]


def counts(bench, slot=0):
    """Packets, by the flow's number."""
    records = bench.core.records(slot)
    found = {int(each.key.src) & 0xFFFFFF: each.state["octets"] // SIZE for each in records}
    assert len(found) == len(records), "a flow has two entries"
    return found


def tracked(numbers, outs):
    return Counter(number for number, out in zip(numbers, outs, strict=True) if out.label)


@pytest.mark.parametrize("seed", SEEDS)
def test_no_update_is_lost_as_new_flows_crowd_in_and_the_host_walks(seed):
    rng = random.Random(seed)
    with Bench("elephant_detector") as bench:
        bench.configure(0, TRACK)
        bench.answering = False
        for turn in range(2):  # the second finds the table full of expired flows
            numbers = [max(n - rng.choice((0, 0, 0, 0, 1, 2, 3, 4, 5, 6, 7, 8, n // 2)), 0) for n in range(7000)]
            bench.start(packets(numbers, time=turn * SECOND))
            bench.core.table.tend()
            expected = tracked(numbers, bench.finish())
            assert counts(bench) == expected
            assert len(set(numbers)) > len(expected) > 3800
            assert expected.keys() >= set(numbers[:2400])


def test_the_host_changes_flows_between_back_to_back_packets():
    with Bench("elephant_detector") as bench:
        bench.configure(0, TRACK)
        bench.configure(1, TRACK)
        bench.send(packets(range(20)) + packets(range(20), 1))
        records = [each._replace(version=9, state={"octets": 5 * SIZE}) for each in sorted(bench.core.records(1))]
        bench.start(packets([0, 1, 1] * 20) * 400)
        bench.core.migrate(1, records[:10], [each.key for each in records[10:]])
        done = bench.cycle
        assert bench.finish()[-1].entered > done
        assert counts(bench, 1) == dict.fromkeys(range(10), 5)
        assert counts(bench) == dict.fromkeys(range(20), 1) | {0: 8001, 1: 16001}


def test_a_flood_costs_another_chain_nothing_of_its_share():
    share = promised(4096) // 2
    with Bench("elephant_detector") as bench:
        bench.answering = False
        bench.configure(0, TRACK)
        bench.configure(1, TRACK)
        bench.send(packets(range(share // 2)))
        mixed = zip(packets(range(share // 2, share)), packets(range(8000, 8000 + share // 2), 1), strict=True)
        bench.send(
            [*packets(range(8000), 1), *(each for pair in mixed for each in pair), *packets(range(9000, 11000), 1)]
        )
        assert counts(bench) == dict.fromkeys(range(share), 1)
        assert bench.core.table.count(1) > 2900


def test_a_chain_that_has_its_share_takes_nothing_that_another_has_borrowed():
    with Bench("elephant_detector", **SMALL) as bench:
        bench.configure(0, TRACK)
        bench.configure(1, TRACK)
        bench.send(packets(range(promised(256) // 2), 1) + packets(range(100)) + packets(range(100, 700), 1))
        assert counts(bench).keys() == set(range(100))


def test_a_new_chain_gets_what_it_reserves_of_a_full_table():
    with Bench("elephant_detector") as bench:
        bench.answering = False
        bench.configure(0, TRACK, flows=48)
        bench.send(packets(range(7000)))
        with pytest.raises(RefusedError, match="would keep 1,537 flows, and can promise 1,536"):
            bench.configure(1, TRACK, flows=1489)
        bench.configure(1, TRACK, flows=1488)
        bench.send(packets(range(1488), 1) + packets(range(7000, 9000)))
        assert bench.core.table.count(1) == 1488


@pytest.mark.parametrize("by", ["sweeper", "host"])
def test_expired_flows_stop_counting_against_a_share(by):
    with Bench("elephant_detector", **SMALL) as bench:
        later = 20 * SECOND
        bench.configure(0, TRACK, flows=40)
        bench.configure(1, TRACK | {"idle_timeout": "1h"})
        bench.send(packets(range(68)) + packets(range(600), 1))
        if by == "sweeper":
            bench.state.now = later
            bench.idle(20_000)
        else:
            bench.now = later
        bench.send(packets(range(600, 900), 1, later) + packets(range(100, 140), 0, later))
        assert counts(bench).keys() == set(range(100, 140))


def test_a_flow_lives_until_its_timeout_to_the_microsecond():
    for distance in range(9):
        with Bench("elephant_detector") as bench:
            bench.configure(0, TRACK)
            times = 0, SECOND - 1, 2 * SECOND - 2, 3 * SECOND - 2, 3 * SECOND
            bench.send([In(datagram(1).build(), time, gap=distance) for time in times])
            assert (counts(bench), bench.core.report(0)["elephants"]) == ({1: 2}, 2)


def test_records_that_do_not_all_fit_change_nothing():
    with Bench("elephant_detector", **SMALL) as bench:
        bench.configure(0, TRACK)
        bench.send(packets(range(20)))
        before = sorted(bench.core.records(0))
        newer = before[1]._replace(version=9)
        crowd = [newer._replace(key=newer.key._replace(src_port=port)) for port in range(300)]
        with pytest.raises(RefusedError, match="no room for 301 more flows"):
            bench.core.migrate(0, [newer, *crowd], [before[0].key])
        assert sorted(bench.core.records(0)) == before


def test_a_mark_selects_the_flows_that_have_changed_since():
    with Bench("elephant_detector", **SMALL) as bench:
        bench.configure(0, TRACK)
        bench.send(packets(range(10)))
        mark = bench.core.mark()
        bench.send(packets([3, 10]))
        assert sorted(str(each.key.src) for each in bench.core.changed(0, mark)) == ["10.0.0.10", "10.0.0.3"]
        assert not bench.core.changed(0, bench.core.mark())
        for leap in (32_000, 800, 32_000):
            bench.core.table._mark += leap
            mark = bench.core.mark()
            bench.send(packets([5]))
            bench.core.mark()
            assert [str(each.key.src) for each in bench.core.changed(0, mark)] == ["10.0.0.5"]


def test_reads_of_what_has_changed_miss_no_flow_that_opens_during_one():
    with Bench("elephant_detector", **SMALL) as bench:
        bench.configure(0, TRACK)
        bench.start([each._replace(gap=400) for each in packets([*range(40), *range(40)])])
        copy, since, reads, end = {}, 0, 0, bench.state.cycle + 90 * 400
        while bench.state.cycle < end:
            mark, reads = bench.core.mark(), reads + 1
            copy, since = copy | {each.key: each for each in bench.core.changed(0, since)}, mark
        bench.finish()
        assert (sorted(copy.values()), reads > 10) == (sorted(bench.core.records(0)), True)


def test_a_chain_that_leaves_takes_only_its_own_flows():
    with Bench("elephant_detector", **SMALL) as bench:
        for slot in (0, 32):
            bench.configure(slot, TRACK)
            bench.send(packets(range(40), slot))
        bench.core.release(0)
        bench.configure(0, TRACK)
        assert (counts(bench), counts(bench, 32)) == ({}, dict.fromkeys(range(40), 1))
