import numpy as np
import pytest

from nfweave.models.traffic import Traffic
from nfweave.simulator.fabric import Fabric, Parallel, Queue, Route, Visit
from nfweave.simulator.machine import LOST, SENT
from nfweave.simulator.sources import Sources, Stream
from nfweave.simulator.timeline import Outage, RateChange, Timeline
from tests.simulator.reference import kernel_fates, poisson_packets, simpy_fates

MICROSECOND = 10**6


def random_network(rng, *, forks):
    """Rates and delays are odd, so that different packets never meet at the same picosecond by design."""
    queues = [
        Queue(
            throughput=rng.uniform(4e8, 2e9),
            latency=int(rng.choice([rng.integers(1, 10**4), rng.integers(10**7), rng.integers(10**10)])),
            packet_rate=rng.choice([None, rng.uniform(2e5, 1e6)]),
            buffer=int(rng.choice([1, 3, 20, 100, 4096])),
        )
        for _ in range(rng.integers(1, 9))
    ]

    def steps(depth):
        made = []
        for _ in range(rng.integers(0 if depth == 0 else 1, 5 - depth)):
            if forks and depth < 2 and rng.random() < 0.25:
                # Each branch starts with a queue of its own, or copies would tie.
                starts = range(len(queues), len(queues) + rng.integers(2, 4))
                queues.extend(Queue(rng.uniform(1e9, 2e9), int(rng.integers(10**6)), buffer=8) for _ in starts)
                made.append(Parallel([[Visit(start), *steps(depth + 1)] for start in starts]))
            else:
                made.append(Visit(int(rng.integers(shared)), int(rng.choice([0, rng.integers(10**6)]))))
        return made

    shared = len(queues)
    return queues, [Route(steps(0)) for _ in range(rng.integers(1, 6))]


@pytest.mark.parametrize("forks", [False, True])
def test_every_packet_meets_the_fate_that_a_plain_simpy_model_gives_it(forks):
    lost = arrived = 0
    for seed in range(25):
        rng = np.random.default_rng(seed)
        queues, routes = random_network(rng, forks=forks)
        burst = int(rng.choice([1, 1, 6]))
        sent = poisson_packets(
            rng, 1500 // burst, rng.uniform(3, 20) * MICROSECOND, len(routes), range(64, 1500), burst
        )
        expected = simpy_fates(queues, routes, sent)
        np.testing.assert_array_equal(kernel_fates(queues, routes, sent, int(rng.choice([7, 200, 8192]))), expected)
        lost, arrived = lost + np.sum(expected == LOST), arrived + np.sum(expected != LOST)
    assert min(lost, arrived) > 1000


def test_a_backlog_longer_than_every_table_is_served_in_order():
    sent = np.zeros(50_000, SENT)
    sent["size"] = 125
    fates = kernel_fates([Queue(1e9, buffer=40_000), Queue(1e9)], [Route([Visit(0), Visit(1)])], sent)
    np.testing.assert_array_equal(fates[:40_000], (np.arange(40_000) + 2) * MICROSECOND)
    assert (fates[40_000:] == LOST).all()


def test_probes_wait_like_packets_and_delay_none():
    queues = [Queue(1e9), Queue(1.1e9)]
    routes = [Route([Visit(0), Visit(1)]), Route([Visit(1)]), Route([Visit(0), Visit(1)], probe=True)]
    sent = poisson_packets(np.random.default_rng(1), 600_000, 5 * MICROSECOND, 3, [1000])
    fates, real = kernel_fates(queues, routes, sent), sent["route"] < 2
    np.testing.assert_array_equal(fates[real], kernel_fates(queues, routes, sent[real]))
    latency = fates - sent["time"]
    assert latency[~real].mean() == pytest.approx(latency[sent["route"] == 0].mean(), rel=0.15)


def run_timeline(changes):
    fabric = Fabric([Queue(1e10, 100 * MICROSECOND), Queue(1e10)], [Route([Visit(0), Visit(1)])])
    sources = Sources([Stream("steady", 1e5, Traffic(arrivals="constant"))], seed=1)
    fates = []
    timeline = Timeline(fabric, sources, (0, 10**12), lambda settled: fates.append(settled.copy()))
    timeline.run(30_000 * MICROSECOND, changes, lambda done: None)
    return np.sort(np.concatenate(fates), order="birth")


def test_a_rate_change_takes_effect_at_its_time():
    fates = run_timeline([RateChange(10_000 * MICROSECOND, [0], 3), RateChange(20_000 * MICROSECOND, [0], 0)])
    assert np.histogram(fates["birth"], 3, (0, 30_000 * MICROSECOND))[0].tolist() == [1000, 3000, 0]


def test_an_outage_drops_exactly_the_packets_that_reach_the_queue_while_it_is_down():
    fates = run_timeline([Outage(10_000 * MICROSECOND, [1]), Outage(12_000 * MICROSECOND, [1], down=False)])
    reached = fates["birth"] + 100_800_000
    down = (reached >= 10_000 * MICROSECOND) & (reached < 12_000 * MICROSECOND)
    assert down.sum() == 200
    np.testing.assert_array_equal(fates["time"], np.where(down, LOST, reached + 800_000))
