"""The node's histograms, and that they are the ones which bins are chosen on."""

from random import Random

import numpy as np
import pytest

from nfweave.lab.replay.captures import write_capture
from nfweave.lab.synapses.flows import EDGES, Collector
from nfweave.models.errors import BadValueError
from nfweave.models.flow_pages import Page
from nfweave.models.progress import silent
from nfweave.models.settings.synapses import MAX_BINS, MAX_PACKETS, SynapseConfig, write_bin
from nfweave.models.synapses import flows_of, rows_of
from nfweave.models.units import SECOND
from tests.nodes.bench import at, back
from tests.nodes.shapes import SHAPES, V4

BINS = {"client_lengths": ["100-199", 150], "server_lengths": "0-999", "gaps": ["0-1ms", "1ms-2s"]}


def synapses(chain, bins=BINS):
    rows = rows_of(Page.of(chain.records()), SynapseConfig.model_validate(bins))
    return {key: (packets, counts) for key, packets, counts in flows_of(rows)}


@pytest.mark.parametrize("shape", SHAPES, ids=str)
def test_packets_count_by_ip_length_and_gap_in_every_bin_that_they_fit(bench, shape):
    chain = bench.chain(["synapses"], {"synapses": BINS})
    there = [shape.udp(size=shape.l3 + length) for length in (99, 100, 150, 199, 200)]
    home = [back(shape.udp(2, 1, 80, 5000, size=shape.l3 + length)) for length in (999, 1000)]
    sent = chain.send(*there, at(0.001, home[0]), at(2.001, home[1]))
    assert sent.frames[:5] == there
    assert synapses(chain) == {shape.key(1, 2, 17, 5000, 80): (7, [3, 1, 1, 4, 1])}


def test_the_client_is_whichever_end_sent_first(bench):
    chain = bench.chain(["synapses"], {"synapses": BINS})
    chain.send(back(V4.udp(2, 1, 80, 5000, size=164)), V4.udp(size=500))
    assert synapses(chain) == {V4.key(2, 1, 17, 80, 5000): (2, [1, 1, 1, 1, 0])}


def test_counts_move_with_a_flow_and_the_move_is_no_gap(bench):
    source, target = (bench.chain(["synapses"], {"synapses": BINS}) for _ in range(2))
    source.send(V4.udp(size=164), V4.udp(size=164))
    target.migrate(source.records())
    target.send(at(1, V4.udp(size=164)), at(2, V4.udp(size=164)))
    assert list(synapses(target).values()) == [(4, [4, 4, 0, 1, 1])]


def test_counts_in_other_bins_are_never_given_as_these(bench):
    chain, other = bench.chain(["synapses"], {"synapses": BINS}), {"client_lengths": "0-999"}
    chain.send(V4.udp(size=164), V4.udp(sport=1, size=164))
    chain.configure({"synapses": other})
    chain.send(V4.udp(size=164))
    assert synapses(chain, other) == {V4.key(1, 2, 17, 5000, 80): (1, [1])}


def test_all_counts_stop_together_and_still_travel(bench):
    bins = {"client_lengths": ["0-999"] * (MAX_BINS - 1), "server_lengths": "0-999"}
    chain = bench.chain(["synapses"], {"synapses": bins})
    chain.send([V4.udp()] * (MAX_PACKETS + 1) + [back(V4.udp(2, 1, 80, 5000))])
    assert list(synapses(chain, bins).values()) == [(MAX_PACKETS, [MAX_PACKETS] * (MAX_BINS - 1) + [0])]


def test_the_node_counts_what_the_choice_of_bins_did(bench, tmp_path):
    random, now, packets = Random(1), 0, []
    sizes = [random.randrange(100, 1400) for _ in range(8)]
    ways = [(shape, port, home) for port, shape in enumerate(SHAPES, 1) for home in (False, True)]
    frames = [
        (home, s.udp(*((2, 1, 80, port) if home else (1, 2, port, 80)), size=n))
        for s, port, home in ways
        for n in sizes
    ]
    frames += [(False, V4.ping()), (True, V4.ping(2, 1, reply=True)), (True, V4.error(9, 1, V4.udp(sport=1)))]
    for _ in range(600):
        now += random.choice([0, 300, 1000, 1100, 20_000, 900_000])
        packets.append((now, *random.choice(frames)))
    write_capture(tmp_path / "in.pcap", ((SECOND + 1000 * us, frame) for us, _, frame in packets))
    collector = Collector(60 * SECOND, silent)
    collector.read(tmp_path / "in.pcap", lambda _: "any")
    flows = collector.flows(np.arange(len(collector.labels)))
    spans = [
        (name, *sorted(random.sample(range(60 if name == "gaps" else 1400), 2))) for name in EDGES for _ in range(16)
    ]
    bins = {
        name: [write_bin(name, tuple(map(int, EDGES[name][ends]))) for own, *ends in spans if own == name]
        for name in EDGES
    }
    counts = np.column_stack([flows.below[name][:, end] - flows.below[name][:, low] for name, low, end in spans])

    chain = bench.chain(["synapses"], {"synapses": bins})
    chain.send([at(us / 1e6, back(frame) if home else frame) for us, home, frame in packets])
    assert sorted(synapses(chain, bins).values()) == sorted(zip(flows.packets.tolist(), counts.tolist(), strict=True))
    assert counts.any(axis=0).sum() > 30


@pytest.mark.parametrize(
    ("bins", "words"),
    [
        ({"gaps": "5ms"}, "not a range of times"),
        ({"gaps": "5ms-1ms"}, "rising times"),
        ({"gaps": "0-2h"}, "limit is 3600 s"),
        ({"client_lengths": "200-100"}, "not a length"),
        ({"client_lengths": []}, "0 bins"),
        ({"client_lengths": list(range(49))}, "49 bins"),
    ],
)
def test_wrong_bins_are_refused(bench, bins, words):
    with pytest.raises(BadValueError, match=words):
        bench.chain(["synapses"], {"synapses": bins})
