"""`replay --on fpga`, with the server as its judge."""

import os
import shutil

import pytest

import nfweave
from nfweave.fpga.board.virtual import Design
from nfweave.lab.conformance.cases import cases_for
from nfweave.lab.conformance.frames import UDP, Frame
from nfweave.lab.conformance.runner import run_cases
from nfweave.lab.replay.captures import read_frames, write_capture
from nfweave.lab.replay.directions import is_reply
from nfweave.lab.replay.fpga import VirtualTarget
from nfweave.lab.replay.targets import Packet, Trial, open_target
from nfweave.models.rules import Match
from nfweave.models.settings.config import Config
from nfweave.models.templates import template
from tests.fpga import office
from tests.nfweave.test_cli import run

PACKETS = int(os.environ.get("NFWEAVE_PACKETS", "2500"))
DATAGRAM = Frame("10.1.0.5", "198.51.100.7", UDP, 4000, 53)


@pytest.fixture
def replay(tmp_path):
    def replayed(scenario, packets, on="fpga", **options):
        write_capture(tmp_path / "in.pcap", packets)
        return nfweave.replay(scenario, tmp_path / "in.pcap", tmp_path / "out.pcap", on=on, **options)

    return replayed


@pytest.mark.parametrize(
    ("functions", "share", "reasons"),
    [
        (("firewall", "nat"), 1, {"denied", "no_binding", "bad_checksum", "fragment"}),
        (("syn_flood_detector", "firewall", "elephant_detector", "rate_limiter"), 1, {"syn_flood", "over_rate"}),
        (("nat", "rate_limiter"), 0.4, {"over_rate"}),
        (("sqli_detector",), 0.1, {"sql_injection"}),
    ],
    ids=lambda each: "+".join(each) if isinstance(each, tuple) else "",
)
def test_a_capture_has_the_same_verdicts_on_server_and_fpga(replay, tmp_path, functions, share, reasons):
    packets, results = list(office.packets(int(PACKETS * share), translated="nat" in functions)), []
    for on in ("server", "fpga"):
        done = replay(office.scenario(*functions), packets, on)
        alerts = sorted(repr(sorted(each.items())) for each in done.alerts)
        counts = done.packets_out, done.replies, set(done.drops), done.lost, done.alert_counts
        results.append((counts, alerts, (tmp_path / "out.pcap").read_bytes()))
    assert results[1] == results[0]
    assert done.packets_out > len(packets) / 3
    assert reasons <= {each.reason for each in done.drops}


@pytest.mark.parametrize("kinds", [("server", "fpga"), ("fpga", "server")], ids="-".join)
def test_flows_carry_on_when_their_records_move_between_kinds(kinds):
    functions, reverse = ["firewall", "elephant_detector", "nat"], is_reply([Match(src="10.1.0.0/16")])
    configs = dict(Config.model_validate(office.CONFIG))
    trial = Trial(functions, {name: template(name) for name in functions}, configs)
    packets = [Packet(frame, reverse(frame), time) for time, frame in office.packets(300, translated=True, pause=0.01)]
    with (
        open_target(kinds[0]) as first,
        first.rig(trial) as old,
        open_target(kinds[1]) as second,
        second.rig(trial) as new,
    ):
        old.send(packets[:150])
        for name in functions:
            new.migrate(name, packets[149].time, old.records(name))
        assert new.send(packets[150:]) == old.send(packets[150:])
        for name in functions:
            assert len(held := {each.key: each.state for each in new.records(name)}) > 10
            assert held == {each.key: each.state for each in old.records(name)}


def test_a_reply_does_not_overtake_a_packet_on_its_way_to_the_bucket_that_they_share(replay, tmp_path):
    config = {"firewall": {"default": "allow"}, "rate_limiter": {"burst_bytes": 100}}
    scenario = office.scenario("firewall", "rate_limiter", config=config, rate="1kbps")
    replay(scenario, [(0, DATAGRAM.build()), (0, DATAGRAM.answer(src="192.0.2.1").build())])
    assert list(read_frames(tmp_path / "out.pcap")) == [DATAGRAM.build()]


def test_the_command_counts_what_the_board_cannot_carry(write, tmp_path):
    frames = [DATAGRAM, DATAGRAM.but(src="2001:db8::1", dst="2001:db8::2"), DATAGRAM.but(payload=bytes(9300))]
    write_capture(
        tmp_path / "in", [(0, each) for each in (*(each.build() for each in frames), bytes(70_000), b"x", b"")]
    )
    scenario = write("s.yaml", "chains: [{name: web, functions: [firewall]}]")
    done = run("replay", scenario, "--on", "fpga", "in", "out", cwd=tmp_path)
    assert (done.returncode, list(read_frames(tmp_path / "out"))) == (3, [DATAGRAM.build()]), done.stderr
    assert sorted(done.stdout.splitlines()) == [
        "Dropped by firewall: 1 not_ipv4",
        "Lost by the device: 2 bad_nsh",
        "Lost by the device: 2 too_long",
        "web on fpga: 6 in (6 forward, 0 replies), 1 out.",
    ]


def test_a_long_capture_reuses_the_entries_of_flows_that_have_ended():
    trial = Trial(["firewall"], {"firewall": template("firewall")})
    packets = [Packet(DATAGRAM.but(src_port=1 + n).build(), False, n // 1500 * 400 * 10**9) for n in range(4500)]
    with VirtualTarget().rig(trial) as rig:
        assert None not in rig.send(packets)
        assert len(rig.records("firewall")) == 1500


def test_a_capture_that_outlasts_the_boards_clock_is_refused(replay):
    with pytest.raises(nfweave.InputError, match="spans over four years"):
        replay(office.scenario("firewall"), [(month * 30 * 86400 * 10**9, DATAGRAM.build()) for month in range(200)])


def test_a_board_is_as_deep_as_the_reserved_flows_need():
    assert [Design().holding(flows).shape.depth for flows in (0, 1536, 1537, 10**7)] == [4096, 4096, 8192, 1 << 20]


@pytest.mark.parametrize(
    ("chain", "options", "said"),
    [
        ({"functions": ["firewall", "ids"]}, {}, "'ids' has no FPGA core\n  fix: use --on server"),
        ({"functions": ["firewall"] * 7}, {}, "has up to 6"),
        ({"functions": ["firewall"], "flows": 10**6}, {}, "holds up to 393,216"),
        ({"functions": ["firewall"]}, {"plugins": [__file__]}, "plug-ins run only on a server"),
        (
            {
                "functions": ["firewall"],
                "config": {"firewall": {"rules": [{"action": "deny", "dst_port": n + 1} for n in range(1100)]}},
            },
            {},
            "on an FPGA, 'firewall' would have 1,100 rules",
        ),
    ],
)
def test_a_chain_that_does_not_fit_is_refused(replay, tmp_path, chain, options, said):
    with pytest.raises(nfweave.InputError, match=said):
        replay({"chains": [{"name": "web"} | chain]}, [], **options)
    assert not (tmp_path / "out.pcap").exists()


def test_a_missing_tool_is_named_and_fails_no_case(monkeypatch):
    monkeypatch.setattr(shutil, "which", lambda _: None)
    with pytest.raises(nfweave.InputError, match="apt-get install verilator build-essential"):
        list(run_cases(VirtualTarget(), cases_for(["firewall"])))
