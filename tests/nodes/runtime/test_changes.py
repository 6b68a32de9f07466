"""Changes while a real port carries traffic, and what an idle node costs."""

import random
import tempfile
import threading
import time
from contextlib import closing
from pathlib import Path

import numpy as np
import psutil
import pytest

from nfweave.lab.bench.memif import Memif
from nfweave.lab.replay.nsh import wrap
from nfweave.nodes.server.process import NodeGoneError, NodeRefusedError
from tests.nodes.runtime.graphs import PATH, PAYLOAD, lanes, udp
from tests.waiting import until

BATCH = 1000
FRAME = wrap(udp(), PATH)
AT = len(FRAME) - len(udp()) + PAYLOAD
NUMBER = slice(AT + 10, AT + 12)


@pytest.fixture
def wired(start):
    with tempfile.TemporaryDirectory() as folder:
        graphs = start(f"net_memif0,role=server,socket={folder}/s,socket-abstract=no")
        with closing(Memif(Path(folder, "s"))) as port:
            port.frames[:BATCH, : len(FRAME)] = np.frombuffer(FRAME, np.uint8)
            port.frames[:BATCH, NUMBER] = np.arange(BATCH, dtype="<u2").view(np.uint8).reshape(BATCH, 2)
            yield graphs, port


def exchange(port):
    port.stage(BATCH, len(FRAME))
    port.release()
    deadline = time.monotonic() + 30
    while port.returned < BATCH and time.monotonic() < deadline:
        time.sleep(1e-5)
    return port.received(len(FRAME))


def test_a_thousand_graph_changes_lose_no_packet_and_none_sees_two_graphs(wired):
    graphs, port = wired
    stamps = [[graphs.block("stamp", at, version, on=[(at + version) % 2]) for at in range(3)] for version in range(4)]
    shapes = [
        lambda a, b, c: (a, b, c),
        lambda a, b, c: (lanes([a], [b]), c),
        lambda a, b, c: (c, lanes([b], [a], copy=[1])),
    ]
    graphs.configure(*stamps[0])
    draw, failures = random.Random(3), []

    def change():
        try:
            for _ in range(1000):
                graphs.configure(*draw.choice(shapes)(*draw.choice(stamps)))
        except Exception as error:
            failures.append(error)

    changer, sent, mixed_batches = threading.Thread(target=change), 0, 0
    changer.start()
    while changer.is_alive():
        back = exchange(port)
        sent += BATCH
        assert sorted(back[:, NUMBER].copy().view("<u2").ravel()) == list(range(BATCH))
        assert (back[:, AT : AT + 3] == back[:, AT : AT + 1]).all()
        mixed_batches += len(set(back[:, AT])) > 1
    stats = graphs.node.call("stats")
    print(f"{sent} packets, and {mixed_batches} batches that a change fell within")
    assert (failures, stats["drops"], stats["received"]) == ([], {}, sent)
    assert mixed_batches > 0
    until(graphs.pool_is_full)


def test_a_flow_stays_in_order_through_rings_and_a_join(wired):
    graphs, port = wired
    steps = [graphs.block("stamp", at, on=on) for at, on in enumerate([[1], [0], [0, 1], [1]])]
    graphs.configure(steps[0], lanes([steps[1]], [steps[3]]), steps[2])
    for _ in range(50):
        assert list(exchange(port)[:, NUMBER].copy().view("<u2").ravel()) == list(range(BATCH))


def test_removing_a_chain_drains_its_queues(wired):
    graphs, port = wired
    graphs.configure(graphs.block("dawdle", 0, 20_000, on=[1]))
    port.stage(5 * BATCH, len(FRAME))
    port.frames[: 5 * BATCH] = port.frames[0]
    port.release()
    until(lambda: graphs.node.call("stats", chains=[])["received"] == 5 * BATCH)
    graphs.node.call("configure", chain="c")
    assert graphs.pool_is_full()
    assert 0 < graphs.drops()["queue_full"] == 5 * BATCH - port.returned


def test_a_refused_change_leaves_the_old_graph(graphs):
    step = graphs.block("stamp", 0, 1)
    graphs.configure(step)
    good = {"path": PATH, "steps": []}
    wrong = {
        "no block 1": [good, {"path": 8, "steps": [step | {"block": 1}]}],
        "no role": [good, {"path": 8, "steps": [step | {"instance": "absent"}]}],
        "two programs": [good, good],
        "no position": [good, {"path": 1 << 24, "steps": []}],
    }
    roles = {step["instance"]: {"settings": [{"at": PAYLOAD, "value": 2}]}}
    for cause, programs in wrong.items():
        with pytest.raises(NodeRefusedError, match=cause):
            graphs.node.call("configure", chain="c", roles=roles, programs=programs)
    with pytest.raises(NodeRefusedError, match="another chain holds path"):
        graphs.node.call("configure", chain="other", programs=[good])
    assert graphs.send([udp()]) == [udp(1)]


def test_idle_workers_sleep(wired):
    graphs, port = wired
    graphs.configure(graphs.block("stamp", 0, on=[1]))
    exchange(port)
    time.sleep(0.1)
    process = psutil.Process(graphs.node.pid)
    before = sum(process.cpu_times()[:2])
    time.sleep(1)
    assert sum(process.cpu_times()[:2]) - before < 0.15


def test_a_stuck_worker_is_found_and_the_node_stopped(wired):
    graphs, port = wired
    graphs.configure(graphs.block("dawdle", 0, 900_000))
    port.stage(BATCH, len(FRAME))
    port.release()
    until(lambda: graphs.node.call("stats", chains=[])["received"])
    with pytest.raises(NodeGoneError, match="SIGKILL"):  # noqa: PT012
        for _ in range(10):
            graphs.node.ping(0.1)


def test_packets_that_pass_a_branch_by_do_not_overtake_those_that_take_it(wired):
    graphs, port = wired
    port.frames[:BATCH:3, AT] = 1
    graphs.configure(graphs.block("label_if", 0, 1, labels=[1]), graphs.block("dawdle", 0, 200, on=[1], needs=1))
    assert list(exchange(port)[:, NUMBER].copy().view("<u2").ravel()) == list(range(BATCH))
