"""v1model's behaviour, against values worked out apart from the code."""

import pytest

from nfweave.models.p4.interpreter import Interpreter
from tests.p4.generate import generate
from tests.p4.random_source import FEATURES
from tests.p4.sources import running, through

SHOW_ERROR = "hdr.h.setValid(); hdr.h.b = (bit<8>)(bit<1>)(std.parser_error == error.%s);"
TAGS = "state more { packet.extract(hdr.tags.next); transition select(hdr.tags.last.value) { 0: accept; _: more; } }"


@pytest.mark.parametrize(
    ("algorithm", "check"),
    # The CRCs' published check values, for "123456789".
    [("crc16", 0xBB3D), ("crc32", 0xCBF43926), ("crc32_custom", 0xE3069283), ("csum16", 0xF62A), ("xor16", 0x3908)],
)
def test_hashes(algorithm, check):
    body = f"hash(hdr.h.y, HashAlgorithm.{algorithm}, 32w0, {{hdr.h.x}}, 33w0x100000000);"
    body += f"hash(hdr.h.z, HashAlgorithm.{algorithm}, 8w100, {{hdr.h.x}}, 8w77);"
    switch = running(fields="bit<72> x; bit<32> y; bit<8> z;", body=body)
    assert through(switch, b"123456789".hex() + "00" * 5)[18:] == f"{check:08x}{100 + check % 77:02x}"


@pytest.mark.parametrize(
    ("states", "frame", "error"),
    [
        (TAGS, "00000000 01 00 ff", "NoError"),
        (TAGS, "00000000 01", "PacketTooShort"),
        (TAGS, "00000000 01 02 00", "StackOutOfBounds"),
        ("state more { transition select(hdr.h.a) { 1: accept; } }", "00000000", "NoMatch"),
        ("state more { verify(hdr.h.a == 1, error.HeaderTooShort); transition accept; }", "00000000", "HeaderTooShort"),
        ("state more { meta.m = packet.lookahead<bit<8>>(); transition accept; }", "00000000", "PacketTooShort"),
    ],
)
def test_a_parser_error_is_recorded_and_loses_no_byte(states, frame, error):
    assert through(running(states=states, body=SHOW_ERROR % error), frame) == "0001" + frame.replace(" ", "")[4:]


def test_headers_are_added_and_removed():
    push = "hdr.tags.push_front(1); hdr.tags[0] = {7};"
    assert through(running(states=TAGS, body=push), "aabbccdd 00 ee") == "aabbccdd0700ee"
    assert (
        through(running(states=TAGS, body="hdr.tags.pop_front(1); hdr.h.setInvalid();"), "aabbccdd 01 00 ee") == "00ee"
    )


def test_what_the_parser_skips_is_gone():
    states = "state more { packet.advance((bit<32>)hdr.h.a * 8); transition accept; }"
    assert through(running(states=states), "02000000 112233") == "0200000033"


def test_each_copy_of_a_multicast_meets_egress_by_itself():
    egress = "hdr.h.a = hdr.h.a + (bit<8>)std.egress_port; if (std.egress_port == 2) { mark_to_drop(std); }"
    switch = running({"groups": {5: [1, 2, 3]}}, body="std.mcast_grp = (bit<16>)hdr.h.b;", egress=egress)
    assert switch.process(b"\x10\x05\0\0", 1).packets == [(1, b"\x11\x05\0\0"), (3, b"\x13\x05\0\0")]
    assert switch.process(b"\x10\x06\0\0", 1).packets == []


def test_an_index_past_the_end_touches_nothing():
    body = "bit<32> i = (bit<32>)hdr.h.a; r.read(hdr.h.b, i); r.write(i, hdr.h.b + 1); c.count(i);"
    switch = running(local="register<bit<8>>(2) r; counter(2, CounterType.bytes) c;", body=body)
    assert [through(switch, f"0{index}ff0000")[2:4] for index in (1, 1, 2, 2)] == ["00", "01", "00", "00"]
    assert (switch.registers, switch.counters) == ({"I.r": {1: 2}}, {"I.c": {1: (2, 8)}})


def test_a_meter_has_two_buckets():
    rates = {"index": 0, "rate": "1pps", "burst": 1, "peak_rate": "2pps", "peak_burst": 2}
    parts = {"local": "meter(2, MeterType.packets) m;", "body": "m.execute_meter((bit<32>)hdr.h.b, hdr.h.a);"}
    switch = running({"meters": {"m": [rates]}}, **parts)
    times = 0, 0, 0, 499_999, 500_000, 1_000_000
    assert [through(switch, "00000000", time)[1] for time in times] == list("012210")
    assert {through(switch, "00010000")[1] for _ in range(5)} == {"0"}


def test_a_direct_counter_counts_each_entry():
    local = "direct_counter(CounterType.packets) c;"
    local += "table t { key = { hdr.h.a: exact; } actions = { NoAction; } counters = c; }"
    entries = [{"match": {"a": value}, "action": "NoAction"} for value in (9, 4)]
    switch = running({"tables": {"t": {"entries": entries}}}, local=local, body="t.apply();")
    for value in (4, 4, 9, 1):
        through(switch, f"0{value}000000")
    assert switch.counters == {"I.c": {0: (1, 4), 1: (2, 8)}}


def test_random_programs_reach_their_tables_and_repeat():
    cases = [generate(seed, packets=20) for seed in range(15)]
    tables = hit = 0
    for case in cases:
        switch = Interpreter(case.program, case.contents)
        for packet in case.packets:
            switch.process(*packet)
        tables += sum(bool(table.keys) for table in case.program.tables.values())
        hit += sum(bool(each["hit"]) for each in switch.lookups.values())
    assert hit > 0.6 * tables > 10
    assert generate(3, packets=20) == cases[3]
    assert "register" not in generate(3, without=FEATURES).source
