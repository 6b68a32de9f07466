"""Calls, rings, load balancing, and branch and join."""

import random

import pytest
from scapy.layers.inet import IP, UDP
from scapy.layers.l2 import Ether
from scapy.utils import wrpcap

from nfweave.lab.replay.nsh import wrap
from tests.nodes.runtime.graphs import PATH, PAYLOAD, lanes, udp
from tests.waiting import until


def threads(graphs):
    return [worker["tid"] & 0xFF for worker in graphs.node.call("stats")["workers"]]


def test_each_block_runs_where_it_is_placed_or_else_where_the_packet_is(graphs):
    graphs.configure(*(graphs.block("stamp_thread", at, on=on) for at, on in enumerate([[], [1], [], [0]])))
    first, second = threads(graphs)
    assert [list(frame[PAYLOAD : PAYLOAD + 4]) for frame in graphs.send([udp()] * 100)] == [
        [first, second, second, first]
    ] * 100


def test_balancing_spreads_flows_and_keeps_each_on_one_worker(graphs):
    graphs.configure(graphs.block("stamp_thread", 0, on=[0, 1]))
    # Linux gives its connections even ports.
    ran = [frame[PAYLOAD] for frame in graphs.send([udp(port=40000 + 2 * n) for n in range(128)] * 2)]
    assert ran[:128] == ran[128:]
    assert all(100 < ran.count(thread) < 156 for thread in threads(graphs))


def test_lanes_run_on_their_own_workers_and_write_one_packet(graphs):
    one, other = graphs.block("stamp_thread", 0, on=[0]), graphs.block("stamp_thread", 1, on=[1])
    graphs.configure(lanes([one], [other]), graphs.block("stamp", 2, 9))
    assert {frame[PAYLOAD : PAYLOAD + 3] for frame in graphs.send([udp()] * 200)} == {bytes([*threads(graphs), 9])}


@pytest.mark.parametrize(("copy", "seen"), [((1,), 5), ((), 6)])
def test_a_copy_keeps_a_lanes_write_from_the_others(graphs, copy, seen):
    reader, writer = graphs.block("copy_late", 0, 1, on=[1]), graphs.block("stamp", 0, 6, on=[0])
    graphs.configure(lanes([reader], [writer], copy=copy))
    found = {frame[PAYLOAD : PAYLOAD + 2] for _ in range(20) for frame in graphs.send([udp(5)])}
    assert bytes([6, seen]) in found
    assert not copy or len(found) == 1


def test_a_join_adds_up_changes_to_one_checksum(graphs):
    parse, ttl = graphs.block("parse"), graphs.block("decrement_ttl", on=[0])
    graphs.configure(parse, lanes([ttl], [graphs.block("mark_dscp", on=[1], settings={"dscp": 46})], copy=[1]))

    def packet(number, **fields):
        return bytes(Ether(udp()[:14]) / IP(src="10.0.0.1", dst="10.0.0.2", id=number, **fields) / UDP(dport=9))

    numbers = range(0, 65536, 131)
    assert graphs.send([packet(n, ttl=9, tos=1) for n in numbers]) == [packet(n, ttl=8, tos=185) for n in numbers]


def test_a_packet_that_two_lanes_drop_counts_against_the_first(graphs):
    first, second = graphs.block("drop_if", 0, 1, on=[1]), graphs.block("drop_if", 0, 2, on=[0])
    graphs.configure(lanes([first], [second]))
    assert graphs.send([udp(n) for n in range(4)]) == [udp(0)]
    assert [graphs.counted(each)["drops"] for each in (first, second)] == [{"asked": 2}, {"asked": 1}]


def test_a_lanes_results_serve_the_blocks_after_the_join(graphs):
    fork = lanes([graphs.block("stamp", 0, on=[0])], [graphs.block("parse", on=[1])])
    graphs.configure(fork, graphs.block("decrement_ttl"))
    assert Ether(graphs.send([udp()])[0]).ttl == 63


def test_any_placement_gives_the_packets_and_drops_of_none(graphs):
    draw = random.Random(2)
    for _ in range(25):
        blocks = []

        def block(blocks=blocks):
            kind = draw.choice(["drop_if", "stamp"])
            at, value = (0, 1 << draw.randrange(2, 8)) if kind == "drop_if" else (1 + len(blocks), 7)
            blocks.append(graphs.block(kind, at, value, needs=draw.choice([0, 0, 1, 2, 3])))
            return blocks[-1]

        def fork():
            return lanes(*([block() for _ in range(draw.randint(1, 2))] for _ in range(3)), copy=[draw.randrange(4)])

        labels = [graphs.block("label_if", 0, bit, labels=[bit]) for bit in (1, 2)]
        graphs.configure(*labels, *(draw.choice([block, fork])() for _ in range(3)))
        sent = [udp(draw.getrandbits(8) & draw.getrandbits(8), draw.randrange(65536)) for _ in range(100)]

        def dropped(blocks=blocks):
            counted = graphs.node.call("stats", chains=[])["instances"]
            return [counted[each["instance"]]["blocks"][0]["drops"].get("asked", 0) for each in blocks]

        plain, drops = graphs.send(sent), dropped()
        for each in blocks:
            graphs.node.call("place", instance=each["instance"], workers=[draw.choice([[], [0], [1], [0, 1]])])
        assert graphs.send(sent) == plain
        assert dropped() == [2 * each for each in drops]


def test_blocks_count_packets_bytes_and_cycles(graphs):
    dropper, slow = graphs.block("drop_if", 0, 1), graphs.block("dawdle", 0, 5000)
    graphs.configure(dropper, graphs.block("grow", 0, 10), slow)
    graphs.send([udp(0), udp(1), udp(0)])
    graphs.node.call("configure", chain="c")
    assert [(each["packets"], each["octets"]) for each in map(graphs.counted, (dropper, slow))] == [(3, 192), (2, 148)]
    assert graphs.counted(slow)["cycles"] > 0.004 * graphs.node.call("hello")["hz"]


def test_with_a_queue_for_each_worker_a_graph_runs_to_completion_on_each(start, tmp_path):
    """The same flows come to both queues, as when RSS parts a flow's two directions. They must still meet one state."""
    frames = [wrap(udp(port=1000 + n), PATH) for n in range(500)]
    files = [tmp_path / f"queue-{number}.pcap" for number in range(2)]
    for path in files:
        wrpcap(str(path), frames, linktype=1)
    source = f"net_pcap0,rx_pcap={files[0]},rx_pcap={files[1]},infinite_rx=1"
    node = start(source, "net_null1,no-rx=1", paired=True, queues=2, buffers=2000).node
    node.call("deploy", instance="f", blocks=["parse", "flow_key", "track_and_filter"], max_flows=4096, shards=8)
    roles = {"f": {"settings": [None, None, {"default": "allow", "rules": []}]}}
    steps = [{"instance": "f", "block": index} for index in range(3)]
    node.call("configure", chain="c", roles=roles, programs=[{"path": PATH, "steps": steps}])
    node.ping(30)  # until each worker has moved on, it may still count a packet that found no path
    before = node.call("stats")

    def both_have_run():
        pairs = zip(node.call("stats")["workers"], before["workers"], strict=True)
        return all(now["received"] > then["received"] + 5000 for now, then in pairs)

    until(both_have_run)
    after = node.call("stats")
    assert (after["chains"]["c"]["f"]["flows"], after["drops"]) == (500, before["drops"])
    assert node.stop() == 0
