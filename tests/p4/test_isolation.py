"""What one tenant of the hypervisor can and cannot do to another, and to the NSH."""

import pytest

from nfweave.models.errors import BadValueError
from nfweave.models.p4 import ir
from nfweave.models.p4.allocation import Guest, Plane, Visit
from nfweave.models.p4.changes import Cells, Entry
from nfweave.models.p4.pipeline import sizes
from nfweave.nodes.p4.switch import Frame
from tests.p4.hosted import FRAME, PORTS, alone, assert_same, in_nsh, simple


@pytest.fixture
def switch(hypervisor):
    hypervisor.clear()
    return hypervisor


def chain(path, **guests):
    return Plane(guests, {(path, 1): Visit((*guests,), 1), (path + 1, 4): Visit((*guests,)[::-1], 2)})


def stamping(digit):
    return simple(f"hdr.ethernet.src = hdr.ethernet.src << 4 | {digit};")


def with_source(number):
    return FRAME[:6] + number.to_bytes(6) + FRAME[12:]


def on_trunk(switch, *frames):
    return [[data for _, data in left] for left in switch.out(Frame(frame, 0) for frame in frames)]


def test_a_visit_meets_its_programs_in_order_and_returns_one_position_on_with_its_labels(switch):
    switch.host("a", chain(10, one=stamping(1), two=stamping(2)))
    switch.host("b", chain(20, one=stamping(3)))
    labels = b"\0\5\0\7"
    assert on_trunk(switch, in_nsh(FRAME, 10, 1), in_nsh(FRAME, 11, 4, labels=labels), in_nsh(FRAME, 20, 1)) == [
        [in_nsh(with_source(0x12), 10, 2, back=True)],
        [in_nsh(with_source(0x21), 11, 5, labels=labels, back=True)],
        [in_nsh(with_source(3), 20, 2, back=True)],
    ]
    assert switch.tallies("a", "two") == (2, 2 * len(FRAME), 0)


def test_a_probe_passes_a_program_that_drops_everything(switch):
    switch.host("a", chain(10, wall=simple("mark_to_drop(std);")))
    left = on_trunk(switch, in_nsh(FRAME, 10, 1, probe=True), in_nsh(FRAME, 10, 1))
    assert left == [[in_nsh(FRAME, 10, 2, probe=True, back=True)], []]
    assert switch.tallies("a", "wall") == (1, len(FRAME), 1)


def test_what_is_not_well_formed_nsh_on_a_known_path_is_dropped_and_counted(switch):
    switch.host("a", chain(10, one=stamping(1)))
    good = in_nsh(FRAME, 10, 1)
    changes = [(13, 0x50), (14, 0x4F), (15, 0xC1), (15, 0xFF), (16, 1), (17, 1), (20, 12), (21, 0xFD)]
    frames = [*(good[:at] + bytes([byte]) + good[at + 1 :] for at, byte in changes), *(good[:n] for n in range(1, 36))]
    before = sum(switch.read("tallies", 0, 2))
    assert not any(on_trunk(switch, *frames))
    assert switch.out([Frame(good, 5)]) == [[]]
    assert sum(switch.read("tallies", 0, 2)) - before == len(frames) + 1


def test_a_program_can_neither_read_nor_forge_the_nsh(switch):
    forged = in_nsh(FRAME, 20, 1)
    switch.host("victim", chain(20, one=stamping(3)))
    switch.host(
        "reader", chain(10, one=simple("digest<bit<48>>(1, hdr.ethernet.src); hdr.ethernet.ether_type = 0x894f;"))
    )
    switch.host("plain", alone(simple("std.egress_spec = 2;")))
    assert on_trunk(switch, in_nsh(with_source(9), 10, 1), in_nsh(forged, 10, 1))[1] == [
        in_nsh(forged, 10, 2, back=True)
    ]
    assert switch.digests()[0].values == (9,)
    assert switch.out([Frame(forged, PORTS[1])]) == [[(PORTS[2], forged)]]
    assert switch.tallies("victim", "one") == (0, 0, 0)


def test_a_program_reaches_only_its_own_ports(switch):
    guest = simple("std.egress_spec = hdr.ethernet.src[8:0];")
    switch.host("a", Plane({"g": guest}, ports={1: 5, 2: 6}))
    switch.host("b", chain(10, g=guest))
    frames = [with_source(port) for port in range(512)]
    left = switch.out(Frame(frame, 5) for frame in frames)
    assert {number: port for number, each in enumerate(left) for port, _ in each} == {1: 5, 2: 6}
    left = switch.out(Frame(in_nsh(frame, 10, 1), 0) for frame in frames)
    assert [number for number, each in enumerate(left) if not each] == [1, ir.HOST_PORT, ir.DROP_PORT]
    assert {port for each in left for port, _ in each} == {0}


@pytest.mark.parametrize(
    ("plane", "words"),
    [
        (Plane({}, ports={1: 5}), "port 5 of the switch is in use"),
        (Plane({}, ports={1: 0}), "port 0 of the switch is in use"),
        (Plane({}, ports={1: ir.HOST_PORT}), "below 510"),
        (Plane({}, {(11, 4): Visit((), 1)}), "path 11 at position 4 belongs to another"),
        (Plane({}, {(30, 4): Visit(("one",), 1)}), "only the plane's own programs"),
    ],
)
def test_a_plane_cannot_claim_what_is_anothers(switch, plane, words):
    switch.host("a", Plane({}, ports={1: 5}))
    switch.host("b", chain(10, one=stamping(1)))
    with pytest.raises(BadValueError, match=words):
        switch.allocator.load("c", plane)


def swapping(size=300, last=""):
    """Its source address is the index, and it swaps its destination for what the cell held."""
    return simple(
        "bit<48> held; bit<48> index = hdr.ethernet.src; cells.read(held, index); cells.write(index, hdr.ethernet.dst);"
        f"hdr.ethernet.dst = held; seen.count(index); {last}",
        f"register<bit<48>, bit<48>>({size}) cells; counter<bit<48>>({size}, CounterType.packets) seen;",
    )


def test_no_index_reaches_anothers_cells_and_cells_are_zero_when_they_are_dealt_again(switch):
    for name, port in (("a", 1), ("b", 2), ("c", 3)):
        switch.host(name, Plane({"g": swapping()}, ports={0: port}))
    indices = [*range(3000), *(2**power + step for power in range(12, 48) for step in (-256, -1, 0, 1)), 2**48 - 1]
    for port in (1, 3):
        switch.run(Frame(with_source(index), port) for index in range(300))
    held = {
        (name, array): switch.cells(name, "g", array) for name in "ac" for array in ("Ingress.cells", "Ingress.seen")
    }
    assert all(map(all, held.values()))
    left = switch.out(Frame(with_source(index), 2) for index in indices * 2)
    assert [index for index, ((_, data),) in zip(indices * 2, left, strict=True) if any(data[:6])] == [*range(300)]
    assert held == {(name, array): switch.cells(name, "g", array) for name, array in held}

    cells = switch.allocator.cells("a", "g", "Ingress.cells")
    switch.write(switch.allocator.remove("a"))
    switch.host("d", Plane({"g": swapping()}, ports={0: 1}))
    assert switch.allocator.cells("d", "g", "Ingress.cells") == cells
    assert not any(switch.cells("d", "g", "Ingress.cells") + switch.cells("d", "g", "Ingress.seen"))


def test_a_program_sees_no_field_and_no_byte_of_the_packet_before(switch):
    switch.host("a", Plane({"g": swapping()}, ports={0: 1}))
    guest = simple("hdr.ethernet.dst = meta.word[47:0] | hdr.tag.value[47:0]; hdr.tag.setValid(); meta.word = 1;")
    switch.host("b", Plane({"g": guest}, ports={0: 2}))
    left = switch.out([Frame(b"\xff" * 100, 1), Frame(FRAME[:14], 2)] * 2000)
    assert {data for ((_, data),) in left[1::2]} == {bytes(6) + FRAME[6:14] + bytes(8)}


def test_a_packet_that_outgrows_its_buffer_is_lost_whole(switch):
    switch.host("a", alone(simple("hdr.tag.setValid();")))
    lengths = range(2020, 2049)
    left = switch.out(Frame(FRAME.ljust(length, b"\1"), PORTS[1]) for length in lengths)
    assert (len(left[0]), len(left[-1])) == (1, 0)
    for length, each in zip(lengths, left, strict=True):
        assert each in ([], [(PORTS[0], FRAME[:14] + bytes(8) + FRAME[14:].ljust(length - 14, b"\1"))])


def test_the_pipeline_ends_a_packet_that_entries_would_keep_going_round(switch):
    stage = 1 << sizes.TABLE_SHIFT
    loop = [
        Entry("ports", (9,), "plain", (0, 0)),
        Entry(sizes.table_name(1), (stage,), "go", (stage + sizes.NEXT_PASS,)),
    ]
    switch.commit([*loop, Cells("versions", 0, [stage])])
    assert switch.lookups_for(Frame(FRAME, 9))[sizes.table_name(1)] == sizes.PASSES
    switch.commit(entry._replace(action=None) for entry in loop)
    switch.fill("tallies", sizes.SWITCH_DROPS.index("lost"), 1)


def test_a_packet_goes_to_a_host_side_and_comes_back_to_the_same_program(switch):
    asking = simple(
        "bit<8> known; cells.read(known, 0); if (known == 0) { hdr.ethernet.src = 7; std.egress_spec = 510; }",
        "register<bit<8>>(1) cells;",
    )
    plane = chain(10, one=stamping(1), asking=Guest(asking.compiled, asking.contents, hosted=True), two=stamping(2))
    switch.host("a", plane)
    (((port, packet),),) = switch.out([Frame(in_nsh(FRAME, 11, 4, labels=b"\0\1\0\0"), 0)])
    assert (port, switch.allocator.handed(packet)) == (ir.HOST_PORT, ("a", "asking", with_source(7), True))
    switch.fill("cells", *switch.allocator.cells("a", "asking", "Ingress.cells")[0], 1)
    assert switch.out([Frame(packet, port)]) == [[(0, in_nsh(with_source(0x71), 11, 5, labels=b"\0\1\0\0", back=True))]]
    switch.write(switch.allocator.remove("a"))
    switch.host("a", plane)
    assert (switch.allocator.handed(packet), switch.out([Frame(packet, port)])) == (None, [[]])


def test_each_copy_of_a_multicast_begins_egress_with_the_packet_as_ingress_left_it(switch):
    egress = """hdr.ethernet.src = hdr.ethernet.src + (bit<48>)std.egress_port;
        if (std.egress_port == 2) { hdr.tag.setValid(); hdr.tag.value = 7; }
        if (std.egress_port == 3) { mark_to_drop(std); }"""
    guest = simple("std.mcast_grp = 1;", egress=egress, groups={1: [2, 3, 99, 4]})
    (left,) = assert_same(switch, alone(guest), [(FRAME, 1, 0)])
    assert [(port, len(data)) for port, data in left] == [(PORTS[2], len(FRAME) + 8), (PORTS[4], len(FRAME))]
