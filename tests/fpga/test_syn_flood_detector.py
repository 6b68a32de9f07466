"""The SYN-flood detector's core."""

import random
from collections import Counter

import pytest

from nfweave.lab.conformance.frames import ACK, FIN, MORE_FRAGMENTS, RST, SYN, TCP, UDP, Frame
from nfweave.lab.replay.server import ServerTarget
from nfweave.lab.replay.targets import Packet, Trial
from nfweave.models.blocks import Behaviour
from nfweave.models.policies import Branch
from nfweave.models.templates import template
from tests.fpga.bench import Bench, In
from tests.fpga.damage import damaged, reshaped
from tests.fpga.twins import SEEDS, shape
from tests.nodes.conftest import node  # noqa: F401
from tests.nodes.test_syn_limit import LIMITED

NAME = "syn_flood_detector"
ROUNDS = 60
SMALL = {"half_open": 3, "budget": 2}


def syn(client, server=1, seq=7):
    return Frame(
        f"10.0.{client >> 8}.{client & 255}", f"198.51.{server >> 8}.{server & 255}", TCP, 4000, 80, b"", SYN, seq
    )


def ack(opening):
    return opening.but(flags=ACK, seq=(opening.seq + 1) % 2**32)


def verdicts(bench, frames, **more):
    """A letter for each: passed, suspect or dropped."""
    outs = bench.send([In(frame.build(), **more) for frame in frames])
    return "".join("d" if out.drop else "ps"[out.label] for out in outs)


@pytest.fixture
def bench():
    with Bench(NAME) as made:
        made.configure(0, SMALL)
        yield made


def _round(rng, opened, servers):
    for _ in range(40):
        way = rng.random()
        if way < 0.55 or not opened:
            frame = syn(rng.randrange(12), rng.choice(servers), rng.choice([rng.getrandbits(32), 2**32 - 1]))
            opened.append(frame)
        else:
            frame = ack(rng.choice(opened[-30:]))
        if rng.random() < 0.15:
            frame = frame.but(flags=frame.flags ^ rng.choice([FIN, SYN, RST, ACK, 0xC8]))
        frame = reshaped(frame, rng).but(**rng.choice([{}] * 12 + [{"fragment": MORE_FRAGMENTS}, {"proto": UDP}]))
        yield damaged(frame, rng) if rng.random() < 0.15 else frame.build(), rng.random() < 0.2


def _sharing_a_set(count):
    """Servers whose addresses' CRC-32C have one low byte."""

    def crc(data):
        state = 0xFFFFFFFF ^ int.from_bytes(data, "little")
        for _ in range(32):
            state = state >> 1 ^ 0x82F63B78 * (state & 1)
        return state & 255

    return [n for n in range(4096) if crc(bytes([198, 51, n >> 8, n & 255])) == 0][:count]


@pytest.mark.parametrize("seed", SEEDS)
def test_random_traffic_gets_the_servers_verdicts_alerts_and_report(node, seed):  # noqa: F811
    """On the server, suspect packets pass a function that swaps their MACs."""
    rng, settings, servers = random.Random(seed), SMALL | {"window": "50ms"}, _sharing_a_set(7)
    behaviours = {NAME: template(NAME), "marker": Behaviour.model_validate({"blocks": ["swap_macs"]})}
    branch = Branch.model_validate({"from": NAME, "label": "suspect", "to": "marker", "share": 0.5})
    trial = Trial([NAME, "marker"], behaviours, {NAME: settings}, (branch,))
    now, opened, reasons = 10**6, [], Counter()
    stalls, width = 0.3 * (seed % 3 > 0), shape(seed)["width"]
    with ServerTarget(node).rig(trial) as rig, Bench(NAME, width=width, stalls=stalls, seed=seed) as bench:
        bench.configure(0, settings)
        for number in range(ROUNDS):
            packets = []
            for frame, reverse in _round(rng, opened, servers[: rng.choice([1, 7])]):
                now += rng.choice([0] * 60 + [1, 10_000, 25_000])
                packets.append(In(frame, now, 0, reverse))
            expected = rig.send([Packet(each.frame, each.reverse, each.time * 1000) for each in packets])
            outs = bench.send(packets)
            for packet, out, wanted in zip(packets, outs, expected, strict=True):
                assert out.frame == packet.frame
                assert (not out.drop, out.label) == (bool(wanted), bool(wanted) and wanted != packet.frame), number
            reasons.update(out.drop for out in outs if out.drop)
            assert reasons == {reason: count for (_, reason), count in rig.tally().drops.items()}, number
            assert [alert.text for _, alert in bench.alerts] == [alert["text"] for alert in rig.alerts()]
            bench.alerts.clear()
            report, theirs = bench.core.report(0), rig.reports()[NAME]["detect_syn_flood"]
            # The server stops listing a destination whose count has gone to another.
            assert set(report.pop("flooded")) >= set(theirs.pop("flooded"))
            assert report == theirs
    assert min(reasons["syn_flood"], report["completed"]) > ROUNDS


def test_under_a_limit_only_syns_that_come_again_after_a_while_have_the_budget(bench):
    def at(seconds, clients, seq=7, slot=0):
        return verdicts(bench, [syn(client, seq=seq) for client in clients], time=int(seconds * 10**6), slot=slot)

    for slot in (0, 1):
        bench.configure(slot, LIMITED)
    assert (at(1, range(100, 108)), at(1.1, [103])) == ("pppddddd", "d")
    assert at(2, [200, 201, 202, 103], slot=1) == "pppd"
    assert (at(2, range(200, 204)), at(2, [103], seq=8), at(2, [103, 104, 105])) == ("pppd", "d", "ssd")
    assert (verdicts(bench, [ack(syn(103))], time=2 * 10**6), at(2, [105])) == ("p", "s")
    assert at(14, [300, 301, 302, 106]) == "pppd"


def test_a_flood_and_open_connections_take_a_cycle_a_packet(bench):
    verdicts(bench, [syn(n) for n in range(6)])
    outs = bench.send([In(frame.build()) for n in range(300) for frame in (syn(n), ack(syn(n, seq=9)))])
    assert [out.drop for out in outs] == ["syn_flood", None] * 300
    assert outs[-1].entered - outs[0].entered == 599
    assert {out.latency for out in outs} == {23}


def test_a_segment_that_changes_a_count_takes_ten_cycles(bench):
    outs = bench.send([In(frame.build()) for n in range(200) for frame in (syn(n), ack(syn(n)))])
    assert outs[-1].left - outs[0].left == 10 * 399
    assert bench.core.report(0) == {"syns": 200, "completed": 200, "suspect": 0, "flooded": []}


def test_one_chain_cannot_fill_anothers_tables(bench):
    bench.configure(1, SMALL)
    assert verdicts(bench, [syn(1), ack(syn(1))], slot=1) == "pp"
    spray = [syn(n % 7, n, n) for n in range(12_000)]
    verdicts(bench, [*spray, *(syn(n) for n in range(9))], slot=0)
    assert verdicts(bench, [frame for n in range(2, 60) for frame in (syn(n, n), ack(syn(n, n)))], slot=1) == "pp" * 58
    assert verdicts(bench, [syn(n) for n in (2, 3, 4, 5, 6, 7, 1, 1)], slot=1) == "pppssdpd"
    assert bench.core.report(1) == {"syns": 67, "completed": 59, "suspect": 4, "flooded": ["198.51.0.1"]}


def test_a_slots_next_chain_inherits_no_count_proof_or_alert(bench):
    bench.take_events(False)
    assert verdicts(bench, [syn(1), ack(syn(1)), *(syn(n) for n in range(2, 8))]) == "pp" + "pppssd"
    bench.core.release(0)
    bench.configure(0, SMALL)
    bench.take_events(True)
    bench.idle(20)
    assert (len(bench.signals), bench.alerts) == (1, [])
    assert bench.core.report(0) == {"syns": 0, "completed": 0, "suspect": 0, "flooded": []}
    assert verdicts(bench, [syn(n) for n in (2, 3, 4, 5, 6, 1)]) == "pppssd"


def test_new_settings_keep_the_counts_and_the_next_window_ends_the_flood(bench):
    assert verdicts(bench, [syn(n) for n in range(6)]) == "pppssd"
    bench.configure(0, {"half_open": 3, "budget": 3})
    assert verdicts(bench, [syn(6), syn(7)], time=999_999) == "sd"
    assert bench.core.report(0)["flooded"] == ["198.51.0.1"]
    assert verdicts(bench, [syn(8)], time=10**6) == "p"
    assert bench.core.report(0)["flooded"] == []


def test_alerts_that_find_the_queue_full_are_counted(bench):
    bench.take_events(False)
    verdicts(bench, [syn(n, server) for server in range(80) for n in range(4)])
    bench.take_events(True)
    bench.idle(200)
    assert (len(bench.alerts), bench.core.missed_alerts(0)) == (65, 15)


def test_the_longest_window_lasts_its_hour(bench):
    bench.configure(0, SMALL | {"window": "1h"})
    verdicts(bench, [syn(n) for n in range(5)], time=5)
    assert [verdicts(bench, [syn(9)], time=3600 * 10**6 + more) for more in (4, 5)] == ["d", "p"]
