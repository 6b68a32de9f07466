import csv
import json
import os
from importlib.resources import files

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scapy.layers.inet import IP, TCP
from scapy.layers.l2 import Ether

import nfweave
from nfweave.lab.bench.pacing import Played
from nfweave.lab.bench.traffic import NSH, Connections
from nfweave.lab.calibration import run as calibration
from nfweave.lab.calibration.checking import Check, Row
from nfweave.lab.calibration.fitting import fit
from nfweave.lab.calibration.measuring import SIZES, Effort
from nfweave.lab.calibration.observing import rate_of
from nfweave.models.catalogue import catalogue
from nfweave.models.profiles import Point
from nfweave.models.progress import silent
from nfweave.models.readers.profiles import read_profiles
from tests.builders import chain, line, solve
from tests.lab.plugins import plugin
from tests.nfweave.test_cli import run


def served_ns(profile, size):
    return max(1e9 / profile.packet_rate, size * 8e9 / profile.throughput)


@given(st.lists(st.floats(5, 1e6), min_size=len(SIZES), max_size=len(SIZES)))
def test_a_profile_never_promises_more_than_was_measured(costs):
    profile = fit([Point(size=size, ns=ns, best_ns=ns) for size, ns in zip(SIZES, costs, strict=True)], 12_345, None)
    sizes = np.arange(64, 1501, 4)
    assert all(
        served_ns(profile, n) >= ns * (1 - 1e-9) for n, ns in zip(sizes, np.interp(sizes, SIZES, costs), strict=True)
    )
    assert profile.latency == 12_400


def test_costs_that_have_a_profiles_shape_give_that_profile():
    profile = fit([Point(size=size, ns=max(256, size / 2), best_ns=1) for size in SIZES], 1000, 7)
    assert (profile.packet_rate, profile.throughput, profile.max_flows) == (3_900_000, 16 * 10**9, 7)


def test_the_traffic_is_sound_tcp_that_follows_on():
    connections, frames, flows = Connections(1000, (1, 2)), np.zeros((3, 2048), np.uint8), np.array([5, 6, 999])

    def packets(flags, size, **options):
        length = connections.write(frames, flows, flags, size, **options)
        return [Ether(bytes(row[NSH:length])) for row in frames]

    opening = packets(2, 54)
    assert connections.learn(flows, frames[:, :76].copy())
    for first, data, reply in zip(opening, packets(24, 1500), packets(24, 128, reverse=True), strict=True):
        assert (len(data), data.seq, data.load[:5], data.load[-4:]) == (1500, first.seq + 1, b"GET /", b"\r\n\r\n")
        assert (reply[IP].dst, reply.dport, reply.ack) == (first[IP].src, first.sport, data.seq + 1446)
        for packet in (first, data, reply):
            built = bytes(packet)
            del packet[IP].chksum, packet[TCP].chksum
            assert bytes(packet) == built


@pytest.mark.slow
def test_every_function_of_the_catalogue_can_be_measured():
    cores, wanted = os.sched_getaffinity(0), {name: (each, None) for name, each in catalogue().functions.items()}
    done = calibration.calibrate(wanted, Effort(flows=1000, repeats=1, bursts=4, rounds=1), (), silent)
    assert (done.unmeasured, os.sched_getaffinity(0)) == ({}, cores)
    found = {name: each.server for name, each in done.profiles.functions.items()}
    assert (found["nat"].max_flows, found["router"].max_flows) == (1000, None)
    assert all(0 < each.latency < 10**9 and 10**3 < each.packet_rate < 10**9 for each in found.values())


@pytest.mark.slow
def test_the_command_measures_a_chains_own_functions_for_its_scenario(write, tmp_path):
    own = {"light": {"blocks": ["swap_macs"]}, "heavy": {"blocks": [{"type": "read_all"}]}}
    closed = chain("closed", functions=["light", "heavy", "firewall"], config={"firewall": {"default": "deny"}})
    scenario = write("s.json", json.dumps(line(closed, functions=own, profiles="mine.yaml")))
    options = "--chain", "closed", "--flows", 2000, "--plugin", plugin(tmp_path), "--out", tmp_path / "mine.yaml"
    done = run("calibrate", scenario, *options)
    assert done.returncode == 3
    assert "'firewall' cannot be measured: it drops the test traffic (denied)" in done.stderr
    assert [row.split()[0] for row in done.stdout.splitlines()[2:]] == ["light", "heavy"]
    light, heavy = read_profiles(tmp_path / "mine.yaml").functions.values()
    assert heavy.points[-1].best_ns > 2 * max(light.points[-1].best_ns, heavy.points[0].best_ns)
    assert nfweave.load(scenario).functions["heavy"].server == heavy.server
    assert solve(line(chain(functions=["heavy"], rate="1Mbps"), functions=own, profiles=str(options[-1]))).complete


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ({"functions": ["nta"]}, "did you mean 'nat'"),
        ({"table": "rows.csv"}, "the table needs the check"),
        ({"flows": 5}, "use 1,000 to"),
        ({"chain": "web"}, "unknown chain"),
        ({"scenario": {"functions": {"mine": {}}}, "functions": "mine"}, "'mine' cannot be measured"),
    ],
)
def test_a_bad_request_leaves_the_old_file(options, said, write):
    out = write("profiles.yaml", "earlier")
    with pytest.raises(nfweave.InputError, match=said):
        nfweave.calibrate(out=out, **options)
    assert out.read_text() == "earlier"


def test_the_catalogues_server_figures_are_a_calibration_of_todays_functions():
    file = files("nfweave.models") / "calibrated.yaml"
    measured, functions = read_profiles(file), catalogue().functions
    assert list(measured.functions) == list(functions)
    for name, each in measured.functions.items():
        assert each.blocks == tuple(block.type for block in functions[name].blocks)
        assert functions[name].server == each.server == fit(each.points, each.server.latency, each.server.max_flows)
    shown = " ".join(run("catalogue").stdout.split())
    assert all(text in shown for text in (measured.source, measured.machine, measured.method))


@pytest.mark.slow
def test_the_check_compares_each_size_and_load_and_names_a_chain_that_drops():
    wanted = {name: (catalogue().functions[name], None) for name in ("nat", "firewall")}
    checked = [[["firewall"], ["nat"]], [["nat", "firewall"]]]
    done = calibration.calibrate(wanted, Effort(flows=1000, repeats=1, bursts=4, rounds=1), (), silent, checked)
    assert done.unmeasured == {"nat, firewall": "it drops the test traffic (denied)"}
    rows = list(csv.DictReader(done.check.to_csv().splitlines()))
    assert len({(each["size"], each["load"], each["figure"]) for each in rows}) == len(rows) == 4 * (1 + 2 * 5)
    assert all(float(each[key]) > 0 for each in rows for key in ("measured", "simulated", "without_workers"))
    assert [(len(headings), len(cells), len(cells[0])) for _, headings, cells in done.check.tables()] == [
        (8, 4, 8),
        (7, 4, 7),
    ]


def test_the_check_counts_its_misses():
    found = [("saturation_mpps", 2, 2.1), ("saturation_mpps", 2, 1.7), ("median_us", 10, 11.5), ("p99_us", 50, 10)]
    check = Check([Row("a", "64", None, *each, 1) for each in found], disturbed=0.5)
    assert [each["missed"] for each in check.records()] == [False, True, False, False]
    assert list(check.summary()) == [
        "Saturation: the median error is 10%, and the worst -15%. 1 of 2 are within 10%.",
        "Median latency: the median error is 15%, and the worst +15%. 1 of 1 are within 20%.",
        "p99 latency: the median error is 80%, and the worst -80%.",
        "The machine was busy: other work got in the way of 50% of the batches.",
    ]


def test_saturation_is_not_decided_by_one_interruption():
    left = 1000.0 * (1 + np.arange(6400) // 64)
    left[3000:] += 10**6
    assert rate_of(Played(left, np.arange(6400), 0)) == pytest.approx(64e6)
