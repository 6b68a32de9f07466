import os

import numpy as np
import pytest

from nfweave.lab.bench import captures, looping
from nfweave.lab.bench.meter import UnmeasurableError
from nfweave.lab.bench.pacing import arrivals
from nfweave.lab.bench.rig import bench
from nfweave.lab.bench.trials import chain, firewall_and_nat, small_blocks

pytestmark = pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="the bench needs two cores")


def test_trains_come_at_the_rate_that_was_asked():
    due = arrivals(np.random.default_rng(1), 40_000, 1e6, train=4)
    assert (len(due), len(set(due))) == (40_000, 10_000)
    assert due[-1] == pytest.approx(4e7, rel=0.05)


def test_every_packet_is_timed_or_known_to_be_dropped():
    frames = [*captures.udp_frames(3), *captures.udp_frames(1, action="deny")]
    with bench(firewall_and_nat(64)) as rig:
        found = rig.latency(frames, 1e5, batches=1, packets=400)
        assert (np.isnan(found.taken) == (np.arange(400) % 4 == 3)).all()
        assert (found.lost, np.nanmin(found.taken) > 0) == (0.25, True)
        with pytest.raises(UnmeasurableError, match="drops"):
            rig.cost(frames, packets=400)


def test_a_worker_is_charged_only_once_a_block_is_placed_on_it():
    with bench(chain("firewall", "nat", "monitor", flows=4000), workers=2) as rig:
        first, second = rig.cost(128, repeats=1).workers
        assert (first > 0, second) == (True, 0)
        rig.place("monitor", [[1]] * len(rig.rig.trial.behaviours["monitor"].blocks))
        assert min(rig.cost(128, repeats=1).workers) > 0
        assert rig.rig.stats()["nat"]["flows"] == 4000


def test_a_program_can_be_replaced():
    with bench(small_blocks("swap_macs", "swap_macs")) as rig:
        rig.reprogram(lambda steps: steps[:1])
        rig.cost(list(captures.udp_frames(1)), repeats=1, packets=10)
        assert [each["packets"] for each in rig.rig.stats()["small"]["blocks"]] == [10, 0]


def test_a_looping_capture_keeps_the_node_busy(tmp_path):
    ports = looping.ports(captures.write_flows(tmp_path / "flows.pcap", 100))
    with looping.polling(ports, firewall_and_nat(1000)) as (rig, running):
        assert looping.mpps(running, 0.1) > 0
        assert rig.stats()["nat"]["flows"] == 100
