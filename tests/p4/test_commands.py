"""`nfweave p4 check`, and `nfweave replay --on p4`."""

import json
import re
from pathlib import Path

import pytest

import nfweave
from nfweave.lab.conformance.cases.common import DATAGRAM, DATAGRAM6
from nfweave.lab.replay.captures import SECOND, read_frames, write_capture
from nfweave.models.p4 import programs
from nfweave.models.p4.summary import lines_of, summary_of
from tests.nfweave.test_cli import run

FOLDER = Path(programs.__file__).parent
MANUAL = (Path(__file__).parents[2] / "docs/reference/p4.md").read_text()

SCENARIO = """\
functions:
  learner: {p4: {program: mac_learning.p4}}
chains:
  - name: web
    functions: [firewall, nat, learner]
    match: {src: 10.1.0.0/16}
    config:
      firewall: {rules: [{action: allow, dst_port: 5353}]}
      nat: {public: 203.0.113.1}
      learner:
        tables: {sources: {entries: [{match: {src: "02:00:00:00:00:0a", ingress_port: 1}, action: NoAction}]}}
"""


def test_check_describes_a_program_as_the_manual_shows():
    done = run("p4", "check", "router.p4", "--entries", "router.yaml", "--json", cwd=FOLDER)
    summary = json.loads(done.stdout)
    assert summary["tables"][0]["entries"] == 3
    assert summary["needs"]["p4_entries"] > 1024
    shown = re.search(r"\$ nfweave p4 check.*\n((?:    .*\n)+)", MANUAL)[1]
    assert [line[4:] for line in shown.splitlines()][:5] == list(lines_of(summary))[:5]


def test_check_names_the_file_and_the_line(write):
    wrong = write("wrong.p4", programs.source("router").replace("hdr.ipv4.ttl - 1", "hdr.ipv4.tll - 1"))
    line = 1 + wrong.read_text().partition("tll")[0].count("\n")
    with pytest.raises(
        nfweave.InputError, match=rf"wrong.p4:{line}: ipv4_t has no field tll\n  fix: did you mean 'ttl'"
    ):
        summary_of(wrong)
    entries = write("e.yaml", "tables:\n  routes:\n    entries:\n      - {match: {dst: 10.0.0.1/8}, action: drop}\n")
    with pytest.raises(nfweave.InputError, match=r"e.yaml:4: tables.routes.entries\[0\].match.dst: .*outside its mask"):
        summary_of(FOLDER / "router.p4", entries)
    huge = write("huge.p4", programs.source("router").replace("size = 1024", "size = 1 << 20"))
    with pytest.raises(nfweave.InputError, match=r"huge.p4: the program needs .* entries"):
        summary_of(huge)


@pytest.fixture
def replayed(write, tmp_path):
    def replay(frames, scenario=SCENARIO, on="p4"):
        write("mac_learning.p4", programs.source("mac_learning"))
        write_capture(tmp_path / "in.pcap", [(1_700_000_000 * SECOND + time, each) for time, each in frames])
        done = nfweave.replay(write("s.yaml", scenario), tmp_path / "in.pcap", tmp_path / "out.pcap", on=on)
        return done, list(read_frames(tmp_path / "out.pcap"))

    return replay


def test_a_capture_goes_through_the_catalogues_functions_and_the_scenarios_own(replayed):
    outside, jumbo = DATAGRAM.but(src="203.0.113.1"), {"payload": bytes(8972)}
    frames = [DATAGRAM, outside.answer(), DATAGRAM.but(dst_port=1), DATAGRAM6, DATAGRAM.but(**jumbo)]
    frames += [DATAGRAM.but(payload=bytes(20000))]
    late = (301 * SECOND, outside.answer().build())
    done, left = replayed([*((0, each.build()) for each in frames), (0, b"runt"), late])
    assert left == [each.build() for each in (outside, DATAGRAM.answer(), outside.but(**jumbo))]
    assert set(done.drops) == {("firewall", "denied", 1), ("nat", "not_ipv4", 1), ("nat", "no_binding", 1)}
    assert done.lost == {"too_long": 1, "runt": 1}
    assert done.alert_counts == {"learner": 3}
    assert done.alerts[0]["text"] == "mac=0x2000000000b port=0x2"


def test_a_program_is_not_passed_over_on_another_kind_of_device(replayed):
    with pytest.raises(nfweave.InputError, match="'learner' is a P4 program\n  fix: use --on p4"):
        replayed([], on="server")


def test_a_function_with_no_program_is_refused(replayed):
    with pytest.raises(nfweave.InputError, match="'ids' has no P4 program"):
        replayed([], "chains: [{name: web, functions: [ids]}]")
