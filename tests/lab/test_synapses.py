"""Choosing bins from generated captures, and reading their labels."""

import json
from collections import defaultdict
from ipaddress import ip_address
from itertools import pairwise

import numpy as np
import pytest
from scapy.layers.inet import IP
from scapy.utils import RawPcapReader

import nfweave
from nfweave.lab.synapses import bins
from nfweave.lab.synapses.flows import EDGES, Collector
from nfweave.lab.synapses.generated import bots, covert, generate
from nfweave.lab.synapses.labels import CLASH, Labels
from nfweave.models.errors import InputError
from nfweave.models.progress import silent
from nfweave.models.settings.synapses import SynapseConfig
from tests.nfweave.test_cli import run


@pytest.fixture(autouse=True)
def small_forests(monkeypatch):
    monkeypatch.setattr(bins, "_TREES", 35)
    monkeypatch.setattr(bins, "_QUICK_TREES", 10)


def test_chosen_bins_beat_even_ones_of_the_same_size_on_flows_held_out(tmp_path):
    found = nfweave.choose_bins(*generate(covert, 300, tmp_path), budget=8)
    assert (found.chosen.bytes, found.even.bytes, sum(found.held_out.values())) == (8, 8, 90)
    assert found.even.interval[1] < found.chosen.interval[0]
    # The tunnel's records have about 610 bytes.
    assert any(low <= 610 < end <= low + 64 for _, (low, end) in SynapseConfig.model_validate(found.config).bins)


def test_labels_that_mean_nothing_are_not_learnt(tmp_path):
    capture, labels = generate(lambda random: (random.choice(["x", "y"]), bots(random)[1]), 300, tmp_path)
    low, high = nfweave.choose_bins(capture, labels, budget=8).chosen.interval
    assert low < 0.5 < high


def test_the_full_histograms_are_those_that_scapy_gives(tmp_path):
    capture, _ = generate(bots, 12, tmp_path)
    flows = defaultdict(list)
    with RawPcapReader(str(capture)) as reader:
        for frame, about in reader:
            packet = IP(frame[14:])
            flows[frozenset((packet.src, packet.dst))].append((about.sec * 10**9 + about.usec, packet))
    collector = Collector(10**12, silent)
    collector.read(capture, lambda _: "any")
    ours = collector.flows(np.arange(12))
    for number, packets in enumerate(flows.values()):
        values = {
            "client_lengths": [each.len for _, each in packets if each.dport == 443],
            "server_lengths": [each.len for _, each in packets if each.dport != 443],
            "gaps": [(later - earlier) // 1000 for (earlier, _), (later, _) in pairwise(packets)],
        }
        for name, edges in EDGES.items():
            assert ours.below[name][number].tolist() == [sum(each < at for each in values[name]) for at in edges]


def test_the_command_takes_captures_by_label_and_prints_a_config(tmp_path):
    named = []
    for seed, size in enumerate((200, 900)):
        (folder := tmp_path / str(size)).mkdir()
        packets = np.zeros(5, bool), np.full(5, size), np.full(5, 0.01)
        named.append(f"size-{size}={generate(lambda _: ('', packets), 20, folder, seed)[0]}")  # noqa: B023
    done = run("synapses", "choose", *named, "--budget", "4", "--json")
    found = json.loads(done.stdout)
    assert (found["chosen"]["accuracy"], list(found["config"])) == (1, ["client_lengths"]), done.stderr


def key(src, dst, proto=6, src_port=5000, dst_port=80):
    return ip_address(src).packed, ip_address(dst).packed, proto, src_port, dst_port


def test_the_narrowest_row_labels_a_flow_in_either_direction(write):
    rows = [
        "Source IP;Destination IP;Protocol;Source Port;Destination Port;Bytes;Label",
        "10.0.0.0/8;;;;;1;Office",
        "10.0.0.7;*;;;;1;bot",
        "10.0.0.7;192.0.2.1;TCP;5000;80.0;1;office",
        "2001:db8::/32;;udp;;53;1;dns",
        "10.0.0.8;;;;;1;one",
        "10.0.0.8;;;;;1;another",
        "10.0.0.9;;arp;;;1;one",
    ]
    labels = Labels(write("labels.csv", "\r\n".join(["Capture of Monday", "", *rows])))
    assert labels.of(key("192.0.2.1", "10.0.0.7", 6, 80, 5000)) == labels.of(key("10.9.9.9", "192.0.2.1")) == "Office"
    assert labels.of(key("10.0.0.7", "192.0.2.2")) == "bot"
    assert labels.of(key("2001:db8::1", "2001:db9::1", 17, 1, 53)) == "dns"
    assert labels.of(key("10.0.0.8", "192.0.2.1")) == CLASH
    assert (labels.of(key("192.0.2.1", "192.0.2.2")), labels.skipped) == (None, 1)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("a,b\n1,2", "no table of labels"),
        ("src,lable\n10.0.0.1,x", "no column is headed 'label'"),
        ("src,label\n10.0.0.1,x\n10.0.0.300,y", r"csv:3: .* not an address"),
        ("src,port,label\n10.0.0.1,70000,x", "not a port"),
        ("src,proto,label\n10.0.0.1,tpc,x", "unknown protocol"),
        ("src,label\n*,x", "names no flow"),
        ("src,label\n10.0.0.1,", "no row has a label"),
    ],
)
def test_a_wrong_table_is_refused_with_its_line(write, text, words):
    with pytest.raises(InputError, match=words):
        Labels(write("labels.csv", text))
