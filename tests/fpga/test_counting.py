import random

import pytest

from nfweave.models.drivers import RefusedError
from tests.fpga.bench import Bench, In
from tests.fpga.twins import SECOND, SEEDS, SMALL, datagram, random_flows, random_traffic, shape, twins
from tests.nodes.conftest import node  # noqa: F401


@pytest.mark.parametrize("seed", SEEDS)
def test_the_elephant_detector_agrees_with_the_server(node, seed):  # noqa: F811
    rng = random.Random(seed)
    configs = {0: {"elephant_bytes": 2000}, 42: {"elephant_bytes": 60, "idle_timeout": "1h"}}
    configs[63] = {"elephant_bytes": 900, "idle_timeout": "30s"}
    flows, now = random_flows(rng, 12), SECOND
    with twins(node, "elephant_detector", configs, seed=seed, **shape(seed)) as both:
        bench = both.bench
        for stalls in (0, 0.3, 0.7):
            bench.stall(stalls * rng.random(), stalls, seed)
            packets = random_traffic(rng, flows, list(configs), 1200, now, (1, SECOND, 30 * SECOND - 1, 30 * SECOND))
            now = packets[-1].time
            both.send([*packets, *(In(datagram(0).build(), now, slot) for slot in configs)])
            for slot, rig in both.rigs.items():
                report, alerts = bench.core.report(slot), sum(own == slot for own, _ in bench.alerts)
                assert {"detect_elephants": report} == rig.reports()["elephant_detector"]
                assert alerts + bench.core.missed_alerts(slot) == report["elephants"] > 0
                assert both.records(slot)
            both.configure(0, {"elephant_bytes": rng.randint(1, 5000)})


def test_an_elephant_alerts_once_and_is_labelled_going_forward(node):  # noqa: F811
    there, back = In(datagram(1).build(), SECOND), In(datagram(1).answer().build(), SECOND, reverse=True)
    with twins(node, "elephant_detector", {0: {"elephant_bytes": 180}}) as both:
        assert [out.label for out in both.send([there, back, there, back, there])] == [0, 0, 1, 0, 1]
        [(_, alert)], [told] = both.bench.alerts, both.rigs[0].alerts()
        assert (alert.kind, alert.text, alert.key) == (told["kind"], told["text"], both.records(0)[0].key)


def test_a_flow_goes_on_from_its_record():
    frame = In(datagram(1).build())
    with Bench("elephant_detector", **SMALL) as bench:
        bench.configure(0, {"elephant_bytes": 10**15})
        bench.send([frame])
        [record] = bench.core.records(0)
        with pytest.raises(RefusedError, match="has a wrong `octets`"):
            bench.core.migrate(0, [record._replace(state={"octets": -1})], ())
        bench.core.migrate(0, [record._replace(version=3, state={"octets": 10**15 - 61})], ())
        assert [out.label for out in bench.send([frame, frame])] == [0, 1]
        assert bench.core.records(0) == [record._replace(version=5, state={"octets": 10**15 + 59, "elephant": 1})]


def test_alerts_that_wait_delay_no_packet_and_never_reach_the_slots_next_chain():
    with Bench("elephant_detector", **SMALL) as bench:
        bench.configure(3, {"elephant_bytes": 1})
        bench.take_events(False)
        bench.send([In(datagram(n).build(), slot=3) for n in range(40)])
        missed = bench.core.missed_alerts(3)
        bench.core.release(3)
        bench.configure(3)
        bench.take_events(True)
        bench.idle(100)
        assert 0 < len(bench.signals) == 40 - missed < 40
        assert (bench.alerts, bench.core.records(3), bench.core.missed_alerts(3)) == ([], [], 0)
        assert bench.core.report(3) == {"elephants": 0, "untracked": 0}


def random_limit(rng):
    rate, other = (rng.choice((1, 999, 1001, 10**6 + 1, 3 * 10**7, 10**9, 4 * 10**11)) for _ in range(2))
    rates = rng.choice(({}, {"rate": f"{rate}bps"}, {"rate": f"{rate}bps", "reverse_rate": f"{other}bps"}))
    return rates | rng.choice(({}, *({"burst_bytes": size} for size in (64, 500, 1514, 3000))))


@pytest.mark.parametrize("seed", SEEDS)
def test_the_rate_limiter_agrees_with_the_server(node, seed):  # noqa: F811
    rng = random.Random(seed)
    configs = {slot: random_limit(rng) for slot in (0, 1, 32, 63)}
    flows, now = random_flows(rng, 3), SECOND
    pauses = 1, 2, 7, 100, 5000, (1 << 17) + 1, 100 * SECOND, (1 << 34) + 1
    with twins(node, "rate_limiter", configs, bps=8 * 10**6, seed=seed, **shape(seed)) as both:
        for stalls in (0, 0.3, 0, 0.7, 0, 0):
            both.bench.stall(stalls * rng.random(), stalls, seed)
            packets = random_traffic(rng, flows, list(configs), 800, now, pauses)
            now = packets[-1].time
            assert {out.drop for out in both.send(packets)} == {None, "over_rate"}
            both.configure(rng.choice(list(configs)), random_limit(rng))


@pytest.mark.parametrize(("kbps", "wait"), [(1, 1 << 37), (131_073, (1 << 20) + 5), ((1 << 34) - 1, 1), (7, 3 << 32)])
def test_a_bucket_gains_exactly_its_rate(kbps, wait):
    """Each case uses other limbs of the multiplier."""
    gained, jumbo = kbps * wait // 8000, In(bytes(9000))
    size = gained + 20_000
    with Bench("rate_limiter") as bench:
        bench.configure(0, {"rate": f"{kbps}kbps", "burst_bytes": 9000})
        bench.send([jumbo])
        bench.configure(0, {"rate": f"{kbps}kbps", "burst_bytes": size})
        whole, rest = divmod(gained - 14, 9000)
        frames = [jumbo.frame] * whole + [bytes(rest + 15), bytes(rest + 14), bytes(14)]
        outs = bench.send([In(frame, wait) for frame in frames])
        assert [out.drop for out in outs] == [None] * whole + ["over_rate", None, "over_rate"]


def test_an_earlier_stamp_gains_nothing_and_a_new_chain_starts_full():
    settings = {"rate": "8Mbps", "burst_bytes": 100}
    with Bench("rate_limiter", **SMALL) as bench:
        bench.configure(0, settings)
        outs = bench.send([In(bytes(100), time) for time in (1000, 500, 1099, 1100)])
        assert [out.drop for out in outs] == [None, "over_rate", "over_rate", None]
        bench.core.release(0)
        bench.configure(0, settings)
        assert [out.drop for out in bench.send([In(bytes(100), 1100)] * 2)] == [None, "over_rate"]


@pytest.mark.parametrize(("function", "latency"), [("elephant_detector", 19), ("rate_limiter", 18)])
def test_they_take_a_packet_a_cycle_with_no_jitter(function, latency):
    with Bench(function) as bench:
        bench.configure(0, bps=10**11)
        outs = bench.send([In(datagram(n // 3).build()) for n in range(1500)])
        assert {(out.drop, out.latency) for out in outs} == {(None, latency)}
        assert outs[-1].entered - outs[0].entered == 1499
