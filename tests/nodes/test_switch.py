"""The SWX host, with small pipelines of its own."""

import random
import select
import zlib

import pytest

from nfweave.nodes.p4.switch import CPU_PORT, Cells, Entry, Frame, Meter, Notice, Rates, Switch
from nfweave.nodes.server.process import NodeRefusedError

PACKET = [["a", 16], ["b", 32], ["c", 48], ["d", 128], ["out", 64]]


def pipeline(*instructions, key=(), **more):
    """It reads PACKET into metadata, and writes its result to the field `out`."""
    return {
        "structs": {
            "packet_t": PACKET,
            "meta_t": [["port", 16], ["a", 16], ["gap", 8], ["b", 32], ["c", 48], ["x", 64]],
            "give_t": [["small", 16], ["value", 64]],
            "digest_t": [["owner", 16], ["b", 32]],
            "tag_t": [["bytes", 1600]],
        },
        "headers": {"p": "packet_t", "tag": "tag_t"},
        "metadata": "meta_t",
        "digest": "digest_t",
        "registers": {"cells": 16384},
        "meters": {"police": 4},
        "actions": {
            "give": {"args": "give_t", "instructions": ["mov m.port t.small", "mov h.p.out t.value", "return"]},
            "lose": {"instructions": ["drop"]},
        },
        "tables": {"t": {"key": key, "actions": ["give", "lose"], "default": "give", "size": 1024}},
        "instructions": [
            *("rx m.port", "extern f.arrival", "extract h.p", "mov m.a h.p.a", "mov m.b h.p.b", "mov m.c h.p.c"),
            *instructions,
            *("END : emit h.tag", "emit h.p", "tx m.port"),
        ],
    } | more


def frame(a=0, b=0, c=0, d=0, **where):
    return Frame(a.to_bytes(2) + b.to_bytes(4) + c.to_bytes(6) + d.to_bytes(16) + bytes(8) + b"payload", **where)


def results(switch, frames):
    return [int.from_bytes(left[0].data[28:36]) if left else None for left in switch.run(frames)]


def give(key, value, priority=0):
    return Entry("t", key, "give", (0, value), priority)


@pytest.fixture(scope="module")
def switch():
    with Switch(pipeline()) as running:
        free = running.call("counts")["free_buffers"]
        yield running
        assert running.call("counts")["free_buffers"] == free
        assert running.stop() == 0, running.last_words()


@pytest.mark.parametrize("holder", ["m", "h.p"])
def test_exact_entries_are_added_replaced_and_removed(switch, holder):
    switch.load(pipeline("table t", key=[[f"{holder}.c", "exact"], [f"{holder}.a", "exact"]]))
    frames = [frame(1, 99, 0x010203040506), frame(2, 0, 7), frame(3)]
    switch.commit([give((0x010203040506, 1), 11), give((7, 2), 1), Entry("t", (7, 2), "give", (5, 22))])
    assert results(switch, frames) == [11, 22, 0]
    assert [left.port for (left,) in switch.run(frames)] == [0, 5, 0]
    switch.commit([Entry("t", (7, 2), None), Entry("t", None, "lose")])
    assert results(switch, frames) == [11, None, None]
    assert switch.lookups() == {"t": (5, 4)}


def test_a_field_wider_than_a_word_is_matched_by_prefix(switch):
    switch.load(pipeline("table t", key=[["h.p.d", "lpm"]]))
    switch.commit([give([(0x20 << 120, 8)], 1), give([((0x20 << 120) + 256, 120)], 2), give([(0, 0)], 3)])
    assert results(switch, [frame(d=0x20 << 120), frame(d=(0x20 << 120) + 300), frame(d=1)]) == [1, 2, 3]


@pytest.mark.parametrize(("count", "masks"), [(3, 3), (50, 50), (700, 300), (3000, 5)])
def test_each_kind_of_search_finds_the_highest_priority(switch, count, masks):
    switch.load(pipeline("table t", key=[["m.b", "ternary"], ["m.a", "exact"], ["m.c", "ternary"]]))
    draw = random.Random(count)
    shapes = [
        (draw.getrandbits(32) & draw.getrandbits(32), draw.getrandbits(48) & 0xF000000000F0) for _ in range(masks)
    ]
    held = {}
    for _ in range(3):
        gone = draw.sample(sorted(held), len(held) // 3)
        changes = [Entry("t", held.pop(priority), None, priority=priority) for priority in gone]
        for priority in draw.sample(sorted({*range(1, 9999)} - held.keys()), count - len(held)):
            b, c = draw.choice(shapes)
            held[priority] = (draw.getrandbits(32) & b, b), draw.randrange(2), (draw.getrandbits(48) & c, c)
            changes.append(give(held[priority], priority, priority))
        switch.commit(changes, atomic=False)
        keys = [
            (draw.randrange(2), b | draw.getrandbits(32) & ~b_mask, c | draw.getrandbits(48) & ~c_mask)
            for (b, b_mask), _, (c, c_mask) in draw.choices([*held.values()], k=100)
        ]
        assert results(switch, [frame(*key) for key in keys]) == [
            max((p for p, (x, group, y) in held.items() if (group, b & x[1], c & y[1]) == (a, x[0], y[0])), default=0)
            for a, b, c in keys
        ]


def test_packets_take_effect_one_at_a_time_and_in_order_even_when_some_recirculate(switch):
    switch.load(
        pipeline(
            *("recircid m.x", "jmpneq SECOND m.x 0", "regrd h.p.out cells 5", "table t", "jmpeq SECOND m.a 0"),
            *("recirculate", "jmp END", "SECOND : mov m.x h.p.out", "add m.x 1", "regwr cells 5 m.x"),
            key=[["m.a", "exact"]],
            actions={"give": {"instructions": ["return"]}, "lose": {"instructions": ["drop"]}},
        )
    )
    draw = random.Random(1)
    assert results(switch, [frame(draw.randrange(2)) for _ in range(1000)]) == [*range(1000)]


def test_registers_are_written_filled_and_read(switch):
    switch.load(pipeline("regrd h.p.out cells m.a"))
    switch.fill("cells", 10, 9000, 2**64 - 1)
    switch.commit([Cells("cells", 11, [1, 2**63])])
    assert [*switch.read("cells", 9, 9002)] == [0, 2**64 - 1, 1, 2**63, *[2**64 - 1] * 8997, 0]
    assert results(switch, [frame(12)]) == [2**63]


def test_a_swap_writes_a_group_only_if_all_its_cells_are_as_expected(switch):
    switch.load(pipeline())
    groups = [[("cells", 0, 0, 2**64 - 1)], [("cells", 1, None, 5), ("cells", 0, 0, 6)], [("cells", 2, None, 7)]]
    assert switch.swap(groups) == [True, False, True]
    with pytest.raises(NodeRefusedError, match="no register"):
        switch.swap([[("cells", 1, None, 8)], [("cells", 16384, None, 8)]])
    assert [*switch.read("cells", 0, 3)] == [2**64 - 1, 0, 7]


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (Cells("cells", 16383, [1, 2]), "no register 'cells' with 2 cells"),
        (Meter("police", 4, None), "no meter 4"),
        (give([1 << 16], 1), "does not fit in 16 bits"),
        (give([-1], 1), "does not fit"),
        (give([(1, 1)], 1), "no exact match"),
        (Entry("t", None, None), "cannot be removed"),
        (Entry("t", [1], "other"), "no action 'other'"),
    ],
)
def test_a_refused_commit_changes_nothing(switch, change, words):
    switch.load(pipeline("table t", key=[["m.a", "exact"]]))
    with pytest.raises(NodeRefusedError, match=words):
        switch.commit([give([1], 7), Cells("cells", 0, [1]), change])
    assert (results(switch, [frame(1)]), switch.read("cells", 0, 1)[0]) == ([0], 0)


@pytest.mark.parametrize(
    ("wrong", "words"),
    [("X : mul m.a 2", "'X : mul m.a 2'"), ("mov m.z 1", "no field m.z"), ("regadd cells 1 1", "must be a field")],
)
def test_a_wrong_instruction_is_named(switch, wrong, words):
    with pytest.raises(NodeRefusedError, match=words):
        switch.load(pipeline("jmpeq END m.a 1", "table t", "jmp END", wrong))


def test_a_meter_follows_the_packets_own_times(switch):
    marking = "mov e.police.index m.a", "mov e.police.amount f.arrival.port", "extern e.police.execute"
    switch.load(pipeline(*marking, "mov h.p.out e.police.colour"))
    switch.commit([Meter("police", 1, Rates(cir=10, cbs=10, pir=20, pbs=20))])
    times = [0, 0, 0, 499_999, 500_000, 400_000, 1_000_000]
    assert results(switch, [frame(1, port=10, time=time) for time in times]) == [0, 1, 2, 2, 1, 2, 0]
    assert results(switch, [frame(2, port=500)]) == [0]


@pytest.mark.parametrize(
    ("algorithm", "expected"),
    [(0, zlib.crc32(b"123456789")), (1, 0xBB3D), (2, 0xF62A), (3, 0x3908), (4, 0x3132333435363738), (5, 0xE3069283)],
)
def test_hashes_give_their_check_values_over_fields_of_odd_widths(switch, algorithm, expected):
    text = int.from_bytes(b"123456789")
    adding = [
        step
        for value, bits in [(text >> 69, 3), (text >> 5 & 2**64 - 1, 64), (text & 255, 5)]
        for step in (f"mov e.hash.value {value}", f"mov e.hash.bits {bits}", "extern e.hash.add")
    ]
    ending = "mov e.hash.modulus m.b", "extern e.hash.finish", "mov h.p.out e.hash.result"
    switch.load(pipeline(f"mov e.hash.algorithm {algorithm}", "extern e.hash.start", *adding, *ending))
    assert results(switch, [frame(), frame(b=1000)]) == [expected, expected % 1000]


def test_a_packet_may_outgrow_the_headroom_and_be_copied(switch):
    switch.load(pipeline("validate h.tag", "mov f.multicast.ports m.b", "extern f.multicast", "mov m.port 511"))
    sent = frame(b=0b1010)
    (left,) = switch.run([sent])
    assert [(each.port, each.data[200:]) for each in left] == [(1, sent.data), (3, sent.data)]
    switch.load(pipeline("validate h.tag"))
    assert switch.run([sent])[0][0].data[200:] == sent.data


def test_a_flood_of_notices_costs_only_its_owner(switch):
    switch.load(pipeline("mov f.digest.owner m.a", "mov f.digest.b m.b", "extern f.digest", f"mov m.port {CPU_PORT}"))
    switch.inject([frame(0x0101)] * 1000 + [frame(0x0202, 9)])
    assert select.select([switch.doorbell], [], [], 0)[0]
    notices = switch.notices()
    assert notices[-2:] == [Notice(True, bytes([2, 2, 9, 0, 0, 0])), Notice(False, frame(0x0202, 9).data)]
    assert (len(notices), switch.lost_notices) == (258, 2002 - 258)
    assert not select.select([switch.doorbell], [], [], 0)[0]


def test_an_owners_digests_have_a_rate(switch):
    switch.load(pipeline("mov f.digest.owner m.a", "extern f.digest"))
    began, heard = switch.call("counts")["time"], 0
    for _ in range(20):
        switch.inject([frame(0x0303)] * 200)
        heard += len(switch.notices())
    assert 1000 <= heard <= 1001 + (switch.call("counts")["time"] - began) / 1000


def test_a_run_can_stop_at_the_first_packet_for_the_control_plane(switch):
    switch.load(pipeline("mov m.port m.a"))
    frames = [frame(1), frame(CPU_PORT), frame(2)]
    assert [left.port for (left,) in switch.run(frames, stop=True)] == [1, CPU_PORT]
    assert len(switch.run(frames)) == 3


def test_a_loop_counts_what_left(switch):
    switch.load(pipeline("jmpeq END m.a 0", "drop"))
    timing = switch.loop([frame(0), frame(1), frame(1)], 30_000)
    assert (timing.packets, timing.sent) == (30_000, 10_000)
    assert timing.seconds > 0
