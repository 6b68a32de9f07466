"""A block is spread over workers and gathered again while a real port carries numbered packets."""

import tempfile
import threading
from collections import Counter
from contextlib import closing
from itertools import cycle, islice
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from nfweave.lab.bench.memif import Memif
from nfweave.nodes.server.balancer import CALM_SAMPLES
from nfweave.nodes.server.counters import Totals
from nfweave.nodes.server.load import Meter
from tests.nodes.configs import FORWARD
from tests.nodes.servers import FUNCTIONS, WEB, Listening, endless_port, frame, install, server, wrap
from tests.waiting import until

FLOWS, BATCH = 16, 800
FRAMES = [wrap(frame(WEB._replace(src_port=5000 + n % FLOWS), f"{n:04}"), FORWARD) for n in range(FLOWS)]
LENGTH = len(FRAMES[0])
PROFILE = FUNCTIONS["monitor"].server
SLOW = 100e-6 / max(1 / (PROFILE.packet_rate or np.inf), 8 * LENGTH / PROFILE.throughput)
"""The factor that makes a packet take about 100 us."""


class Wired:
    def __init__(self, device, port):
        self.device, self.port, self.batches = device, port, 0
        port.frames[:BATCH, :LENGTH] = [np.frombuffer(each, np.uint8) for each in FRAMES] * (BATCH // FLOWS)
        port.frames[:BATCH, LENGTH - 2 : LENGTH] = np.arange(BATCH, dtype="<u2").view(np.uint8).reshape(BATCH, 2)

    def exchange(self, meanwhile=lambda: None):
        """Every packet of a batch comes back, and each flow's in order."""
        self.port.stage(BATCH, LENGTH)
        self.port.release()
        meanwhile()
        until(lambda: self.port.returned == BATCH)
        numbers = self.port.received(LENGTH)[:, -2:].copy().view("<u2").ravel().tolist()
        assert sorted(numbers, key=lambda n: n % FLOWS) == sorted(range(BATCH), key=lambda n: n % FLOWS)
        self.batches += 1
        return True

    def counts(self):
        """Of each flow's record."""
        records = self.device.get_state(flows_since=0).flows["monitor", "web"]
        return [each.state["packets"] for each in records]


@pytest.fixture
def wired(request):
    with tempfile.TemporaryDirectory() as folder:
        port = f"net_memif0,role=server,socket={folder}/s,socket-abstract=no"
        with server(ports=[port], workers=3, **request.param) as device, closing(Memif(Path(folder, "s"))) as other:
            install(device, "monitor", bps=1000)
            yield Wired(device, other)


@pytest.mark.parametrize("wired", [{}], indirect=True)
def test_a_bottleneck_gains_workers_and_gives_them_back_and_its_flows_keep_their_state(wired):
    device, events = wired.device, Listening(wired.device)

    def widths():
        return [(each.detail["before"], each.detail["workers"]) for each in events.of("scaled")]

    device.balance()
    device.slow(4 * SLOW)
    until(lambda: wired.exchange(device.balance) and widths())
    assert (widths()[0][0], widths()[0][1] > 1, events.of("scaled")[0].detail["block"]) == (1, True, "count_flows")
    device.slow(0)
    for _ in range(CALM_SAMPLES // 2):
        device.balance()
    assert widths()[-1][1] > 1
    until(lambda: wired.exchange(device.balance) and widths()[-1][1] == 1)
    assert wired.counts() == [wired.batches * BATCH // FLOWS] * FLOWS


@pytest.mark.parametrize("wired", [{"run_to_completion": True}], indirect=True)
def test_no_change_of_placement_reorders_a_flow(wired):
    blocks = len(FUNCTIONS["monitor"].blocks)
    with wired.device.node() as node:
        # Packets keep coming in while others wait for the last block.
        node.call("slow", instance="monitor", block=0, packet_ns=15_000, octet_ns=1)
        node.call("slow", instance="monitor", block=blocks - 1, packet_ns=60_000, octet_ns=1)

    def place():
        for workers in islice(cycle([[1], [0], [1, 2], [2], [2, 0, 1], []]), 60):
            with wired.device.node() as node:
                node.call("place", instance="monitor", workers=[[]] * (blocks - 1) + [workers])

    placer = threading.Thread(target=place)
    placer.start()
    while placer.is_alive():
        wired.exchange()
    assert wired.counts() == [wired.batches * BATCH // FLOWS] * FLOWS


def test_what_a_full_queue_loses_counts_against_the_instance_that_is_behind(tmp_path):
    with server(ports=[endless_port(tmp_path, FRAMES)], workers=2, run_to_completion=True) as device:
        install(device, "ttl", "monitor")
        with device.node() as node:
            node.call("place", instance="monitor", workers=[[1]] * len(FUNCTIONS["monitor"].blocks))
        device.slow(SLOW)
        with device.node() as node:
            node.call("slow", instance="ttl", block=0, packet_ns=0, octet_ns=0)
            node.call("slow", instance="ttl", block=1, packet_ns=0, octet_ns=0)
        device.get_state(load=True)
        loads = until(lambda: (seen := device.get_state(load=True).load)["monitor"].dropped > 0.5 and seen)
    assert loads["ttl"].dropped == 0


def test_the_instance_that_fills_a_worker_is_blamed_and_not_the_one_that_costs_most():
    hosted = SimpleNamespace(function="f", link=None, blocks=[SimpleNamespace(direction="both")] * 2)
    instances, placed = {"wide": hosted, "narrow": hosted}, {"wide": [[], [1, 2, 3]], "narrow": [[0], [4]]}
    blocks = {("wide", 1, "cycles"): 180, ("narrow", 0, "cycles"): 10, ("narrow", 1, "cycles"): 98}
    workers = {(None, 0, "received"): 400, (None, 4, "cycles"): 100, (None, 4, "busy_cycles"): 100}
    window = Totals(1, Counter(blocks | {("narrow", 1, "packets"): 300}), Counter(workers), Counter({None: 100}))
    meter = Meter(placed.__getitem__)
    loads = meter.loads(window, instances, 100)
    assert [(each.busy, each.dropped) for each in loads.values()] == [(pytest.approx(0.6), 0), (0.98, 0.25)]
    assert [each.detail["instance"] for each in meter.overloads(window, instances, [None])] == ["narrow"]
