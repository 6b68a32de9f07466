"""A tenant's entries: how they are written, which wins, and how a mistake is reported."""

import pytest

from nfweave.models.errors import BadValueError
from nfweave.models.p4.entries import number
from tests.p4.sources import running, through

TABLE = """
action set(bit<8> to) { hdr.h.b = to; }
table t { key = { %s } actions = { set; @defaultonly NoAction; } size = 8; %s }
"""


def filled(keys, *entries, more="", **config):
    rows = [{"action": "set", "params": {"to": at + 1}} | entry for at, entry in enumerate(entries)]
    return running({"tables": {"t": {"entries": rows} | config}}, local=TABLE % (keys, more), body="t.apply();")


def winners(switch, *values):
    return [int(through(switch, f"0000{value:04x}")[2:4], 16) for value in values]


def on(match, **more):
    return {"match": {"c": match}, **more}


@pytest.mark.parametrize(
    ("written", "width", "value"),
    [
        *((each, 8, 10) for each in (10, "10", "010", " 0x0A ", "0b1010", "1_0")),
        (-1, 8, 255),
        (True, 1, 1),
        ("False", 1, 0),
        ("10.0.0.1", 32, 0x0A000001),
        ("02:00:00:00:00:Ab", 48, 0x0200000000AB),
        ("2001:DB8::1", 128, 0x20010DB8 << 96 | 1),
    ],
)
def test_values(written, width, value):
    assert number(written, width) == value


def test_the_longest_prefix_wins():
    switch = filled("hdr.h.c: lpm;", on("0x1000/4"), on("0x1200/8"), on(0x1234), {})
    assert winners(switch, 0x1100, 0x1200, 0x1234, 0x2000) == [1, 2, 3, 4]


def test_the_highest_priority_wins_and_then_the_first():
    switch = filled("hdr.h.c: ternary;", on("1&&&1"), on("2&&&2"), on("4&&&4", priority=1))
    assert winners(switch, 3, 2, 7, 8) == [1, 2, 3, 0]


def test_a_range_holds_both_its_ends():
    assert winners(filled("hdr.h.c: range;", on("3..9")), 2, 3, 9, 10) == [0, 1, 1, 0]


def test_the_programs_own_entries_stay_and_the_default_can_change():
    default = {"action": "set", "params": {"to": 7}}
    switch = filled("hdr.h.c: exact;", on(5), more="entries = { 4: set(9); }", default=default)
    assert winners(switch, 4, 5, 6) == [9, 1, 7]


@pytest.mark.parametrize(
    ("kind", "entries", "words", "at"),
    [
        ("exact", [on(1 << 16)], "does not fit in 16 bits", (0, "match", "c")),
        ("exact", [on("ten")], "not a number or an address", (0, "match", "c")),
        ("exact", [on("1/8")], "cannot be matched with /", (0, "match", "c")),
        ("exact", [{}], "needs one value", (0,)),
        ("exact", [on(1), on("0x1")], "two entries with the same match", (1,)),
        ("exact", [on(1, priority=1)], "only a table with a ternary", (0, "priority")),
        ("exact", [{"match": {"cc": 1}}], "did you mean 'c'?", (0, "match", "cc")),
        ("exact", [{"match": {"c": 1, "h.c": 1}}], "given twice", (0, "match", "h.c")),
        ("exact", [on(1, action="sett")], "did you mean 'set'?", (0, "action")),
        ("exact", [on(1, action="NoAction")], "@defaultonly", (0, "action")),
        ("exact", [on(1, params={})], "needs a value for to", (0,)),
        ("exact", [on(1, params={"to": 1, "fro": 2})], "has no parameter 'fro'", (0, "params", "fro")),
        ("exact", [on(1, meter={"rate": "1pps", "burst": 1})], "no direct meter", (0, "meter")),
        ("exact", [on(n) for n in range(9)], "at most 8 entries", (8,)),
        ("lpm", [on("0x1234/8")], "bits set outside its mask", (0, "match", "c")),
        ("lpm", [on("0/17")], "from 0 to 16 bits", (0, "match", "c")),
        ("lpm", [on("1&&&1")], "not a prefix", (0,)),
        ("range", [on("9..3")], "is empty", (0, "match", "c")),
        ("range", [on("1..65534")], "an entry for each of its prefixes", (0,)),
    ],
)
def test_a_mistake_is_named_and_placed(kind, entries, words, at):
    with pytest.raises(BadValueError) as caught:
        filled(f"hdr.h.c: {kind};", *entries)
    assert words in str(caught.value)
    assert caught.value.at == ("tables", "t", "entries", *at)


def test_what_is_const_cannot_change():
    with pytest.raises(BadValueError, match="has const entries"):
        filled("hdr.h.c: exact;", on(5), more="const entries = { 4: set(9); }")
    with pytest.raises(BadValueError, match="is const"):
        filled("hdr.h.c: exact;", more="const default_action = set(1);", default={"action": "NoAction"})


@pytest.mark.parametrize(
    ("cells", "words"),
    [
        ({"index": 4}, "has no cell 4"),
        ({"rate": "1pps"}, "not a unit of rate"),
        ({"peak_rate": "1kbps"}, "below the rate"),
    ],
)
def test_a_meters_rates_are_checked(cells, words):
    parts = {"local": "meter(4, MeterType.bytes) m;", "body": "m.execute_meter(0, hdr.h.a);"}
    with pytest.raises(BadValueError, match=words):
        running({"meters": {"m": [{"rate": "1Mbps", "burst": 100} | cells]}}, **parts)
