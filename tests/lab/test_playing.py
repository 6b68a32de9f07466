"""Captures that Python reads are treated as those that the node reads."""

import random
from contextlib import ExitStack

import pytest
from scapy.layers.l2 import Ether
from scapy.utils import wrpcap, wrpcapng

from nfweave.lab.conformance.cases import common
from nfweave.lab.conformance.frames import ICMP, ICMPV6, Frame
from nfweave.lab.replay.captures import file_header, read_frames, record, write_capture
from nfweave.lab.replay.directions import is_reply
from nfweave.lab.replay.playing import play
from nfweave.lab.replay.targets import CaptureError, Trial, open_target
from nfweave.models.rules import Match
from nfweave.models.templates import template


def unchanged(packets):
    return [each.frame for each in packets]


@pytest.fixture(scope="module")
def rig():
    with open_target("server") as server, ExitStack() as stack:
        yield lambda *names, **more: stack.enter_context(
            server.rig(Trial(names, {name: template(name) for name in names}, **more))
        )


def damaged_frames(count):
    four = [common.DATAGRAM, common.SEGMENT, common.PING, common.DATAGRAM.but(options=bytes(8), vlans=(7,))]
    six = [common.DATAGRAM6, common.SEGMENT6, common.PING6, common.DATAGRAM6.but(options=bytes(6))]
    sound = [*four, *six, *common.FRAGMENTS, common.DATAGRAM6.but(fragment=0x2000), common.DATAGRAM6.but(fragment=4)]
    sound += [each.answer() for each in four + six]
    for each in sound[:]:
        kind = {"proto": ICMPV6, "icmp": (1, 0)} if ":" in each.src else {"proto": ICMP, "icmp": (3, 1)}
        sound.append(Frame(each.dst, each.src, quotes=each, **kind))
    chance, built = random.Random(1), [each.build() for each in sound]
    for _ in range(count):
        frame = bytearray(chance.choice(built))
        for _ in range(chance.choice([0, 1, 1, 2])):
            frame[chance.randrange(12, len(frame))] = chance.choice([0, 1, 6, 8, 17, 44, 58, 60, 132, 0x46, 255])
        yield bytes(frame[: chance.randrange(14, len(frame))] if chance.random() < 0.05 else frame)


@pytest.mark.parametrize(
    "matches",
    [[{}], [{"src": "10.1.0.0/16"}, {"src": "2001:db8:1::/48"}], [{"src_port": "40000-40002"}], [{"proto": "udp"}]],
)
def test_directions_are_the_nodes_even_for_damaged_packets(matches, rig, tmp_path):
    forward, frames = [Match.model_validate(each) for each in matches], list(damaged_frames(8000))
    reverse = is_reply(forward)
    for wanted in (False, True):
        chosen = [frame for frame in frames if reverse(frame) == wanted]
        write_capture(tmp_path / "in", enumerate(chosen))
        assert len(chosen) > 500
        assert rig().play(tmp_path / "in", tmp_path / "out", forward).replies == wanted * len(chosen)


@pytest.mark.parametrize("form", ["pcap", "pcapng", "nanoseconds", "cut short", "no packets"])
def test_the_output_is_the_nodes_byte_for_byte(form, rig, tmp_path):
    given, frames = tmp_path / "in", list(damaged_frames(5000 if form == "nanoseconds" else 20))
    if form.startswith("pcap"):
        (wrpcap if form == "pcap" else wrpcapng)(str(given), [Ether(common.DATAGRAM.build())] * 3)
    else:
        stamped = [
            (each, 10**18 + n, 9) if form == "nanoseconds" else (each, 1000, 40) for n, each in enumerate(frames)
        ]
        given.write_bytes(file_header() + b"".join(record(*each) for each in stamped if form != "no packets"))
    assert play(unchanged, given, tmp_path / "ours", None) == rig().play(given, tmp_path / "nodes", None)
    assert (tmp_path / "ours").read_bytes() == (tmp_path / "nodes").read_bytes()


def test_dropped_packets_are_left_out(tmp_path):
    write_capture(tmp_path / "in", enumerate([common.DATAGRAM.build(), common.DATAGRAM.answer().build()]))
    forward = [Match.model_validate({"src": common.CLIENT})]
    played = play(
        lambda all: [b"x" * 14 if p.reverse else None for p in all], tmp_path / "in", tmp_path / "out", forward
    )
    assert (played, list(read_frames(tmp_path / "out"))) == ((2, 1, 1), [b"x" * 14])


@pytest.mark.parametrize(
    "content",
    [b"chains: []" * 9, file_header()[:10], file_header() + record(bytes(60), 0)[:-3], file_header()[:20] + b"q\0\0\0"],
)
def test_a_bad_capture_is_refused_in_the_nodes_words_before_any_packet_is_sent(content, rig, write, tmp_path):
    with pytest.raises(CaptureError) as nodes:
        rig().play(write("in", content), tmp_path / "out", None)
    with pytest.raises(CaptureError) as ours:
        play(pytest.fail, tmp_path / "in", tmp_path / "out", None)
    assert (ours.value.cause, ours.value.fix) == (nodes.value.cause, nodes.value.fix)
    assert ours.value.fix


def test_a_long_capture_reports_its_progress(tmp_path):
    write_capture(tmp_path / "in", [(0, bytes(60))] * 8192)
    told = []
    play(unchanged, tmp_path / "in", tmp_path / "out", None, lambda *step: told.append(step))
    assert told == [("Replaying", 0), ("Replaying", 0.5)]
