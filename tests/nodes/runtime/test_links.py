"""Blocks in a process of their own."""

import os
import signal
import tempfile

import pytest

from nfweave.nodes.server.process import NodeRefusedError
from tests.nodes.runtime.graphs import PAYLOAD, udp
from tests.waiting import until

LINK = {"link": "far", "path": 99}


@pytest.fixture
def other_process(graphs, start):
    with tempfile.TemporaryDirectory() as folder:
        graphs.node.call("attach", link="far", socket=f"{folder}/s")

        def connect(make_steps):
            other = start(f"net_memif0,role=client,socket={folder}/s,socket-abstract=no", workers=1)
            other.configure(*make_steps(other), path=LINK["path"])
            graphs.configure(LINK)
            until(lambda: graphs.send([udp()]))
            return other

        yield connect


def test_packets_drops_labels_and_results_cross_as_in_one_process(graphs, other_process):
    other = other_process(
        lambda far: [far.block("drop_if", 0, 1), far.block("label_if", 0, 2, labels=[8]), far.block("stamp", 1, 5)]
    )
    graphs.configure(
        graphs.block("parse"), LINK, graphs.block("decrement_ttl", on=[1]), graphs.block("stamp", 2, 6, needs=8)
    )
    before = graphs.drops()
    out = graphs.send([udp(n % 4) for n in range(400)])
    assert [(frame[22], *frame[PAYLOAD : PAYLOAD + 3]) for frame in out] == [(63, 0, 5, 0), (63, 2, 5, 6)] * 100
    assert (other.counted({"instance": "drop_if-0"})["drops"], graphs.drops()) == ({"asked": 200}, before)


def test_only_a_branchs_packets_cross(graphs, other_process):
    other = other_process(lambda far: [far.block("grow", 0, 10)])
    graphs.configure(graphs.block("label_if", 0, 1, labels=[1]), LINK | {"needs": 1})
    assert [len(frame) for frame in graphs.send([udp(0), udp(1), udp(0)])] == [64, 74, 64]
    other.node.close()
    assert graphs.send([udp(0), udp(1), udp(2)]) == [udp(0), udp(2)]


def test_tickets_wrap_round(graphs, other_process, tmp_path):
    other_process(lambda far: [])
    assert graphs.node.call("replay", input=str(tmp_path / "in.pcap"), rounds=2100, burst=1)["written"] == 2100


def test_a_crash_costs_only_that_chains_packets_and_the_process_can_return(graphs, other_process):
    for _ in range(5):
        other = other_process(lambda far: [far.block("crash_if", 0, 1)])
        before = graphs.drops()
        assert graphs.send([udp(1), udp(0)]) == []
        assert graphs.drops() - before == {"process_down": 2}
        until(lambda other=other: not other.node.alive)


def test_a_process_that_hangs_is_given_up_on_and_its_late_answer_ignored(graphs, other_process):
    other = other_process(lambda far: [])
    os.kill(other.node.pid, signal.SIGSTOP)
    try:
        os.waitid(os.P_PID, other.node.pid, os.WSTOPPED)
        assert graphs.send([udp(1)]) == []
    finally:
        os.kill(other.node.pid, signal.SIGCONT)
    assert graphs.send([udp(2)]) == [udp(2)]


def test_a_chain_needs_its_link_to_be_attached(graphs):
    with pytest.raises(NodeRefusedError, match="no link"):
        graphs.configure(LINK)
