"""Loading, changing and removing: what each write does to packets, and that what fits by its needs can be loaded."""

import random
from collections import Counter

import pytest
from pydantic import TypeAdapter

from nfweave.models.errors import BadValueError
from nfweave.models.p4.allocation import Allocator, Placement, Plane, Visit, entries
from nfweave.models.p4.allocation.placing import arrays_of, pages_of
from nfweave.models.p4.changes import Entry
from nfweave.models.p4.compiler import CAPACITY, needs
from nfweave.models.p4.pipeline import PIPELINE, sizes
from nfweave.nodes.p4.switch import Frame
from tests.p4.hosted import FRAME, PORTS, alone, assert_same, in_nsh, simple

COUNTING = "bit<16> seen; cells.read(seen, 0); cells.write(0, seen + 1);"


def stamped(mark, extra="", sources=()):
    """It counts packets, and writes its mark in two stages."""
    call = {"action": "put", "params": {"mark": mark}}
    listed = [{"match": {"src": source}, "action": "put", "params": {"mark": source}} for source in sources]
    return simple(
        f"{COUNTING} first.apply(); {extra} second.apply();",
        """register<bit<16>>(1) cells;
        action put(bit<8> mark) { hdr.ethernet.dst = hdr.ethernet.dst[39:0] ++ mark; }
        table first { key = { hdr.ethernet.src: exact; } actions = { put; } }
        table second { actions = { put; } }""",
        tables={"first": {"default": call, "entries": listed}, "second": {"default": call}},
    )


def both_ways(guest, path=10):
    return Plane({"g": guest}, {(path, 1): Visit(("g",), 1), (11, 1): Visit(("g",), 2)})


def marks(switch, paths=(10, 11)):
    return [
        left[0][1][26:28].hex() if left else None
        for left in switch.out(Frame(in_nsh(FRAME, path, 1)) for path in paths)
    ]


def write_one_by_one(switch, update, paths=(10, 11)):
    """What packets get before the flip, and after it."""
    seen = []
    for fill in update.zero:
        switch.fill(*fill)
    for changes in (update.prepare, [update.flip, *update.tidy]):
        seen.append({tuple(marks(switch, paths))} if not seen else set())
        for change in changes:
            switch.commit([change])
            seen[-1].add(tuple(marks(switch, paths)))
    switch.allocator.commit(update)
    return seen


def test_one_write_makes_each_version_live_and_state_outlasts_them(hypervisor):
    hypervisor.clear()
    allocator, counts = hypervisor.allocator, [0]
    was = None
    for mark, extra in (("01", ""), ("02", ""), ("03", "if (hdr.ethernet.src > 5) { mark_to_drop(std); }")):
        update = allocator.load("a", both_ways(stamped(int(mark), extra)))
        assert write_one_by_one(hypervisor, update) == [{(was, was)}, {(mark * 2, mark * 2)}]
        was = mark * 2
        counts += hypervisor.cells("a", "g", "Ingress.cells")
        assert counts[-1] - counts[-2] >= 2 * (1 + len(update.tidy))
    assert write_one_by_one(hypervisor, allocator.remove("a")) == [{(was, was)}, {(None, None)}]


def test_a_path_meets_only_the_version_that_has_it(hypervisor):
    hypervisor.clear()
    hypervisor.host("a", both_ways(stamped(1)))
    update = hypervisor.allocator.load("a", both_ways(stamped(2), path=12))
    before, after = write_one_by_one(hypervisor, update, (10, 11, 12))
    assert before == {("0101", "0101", None), (None, "0101", None)}
    assert after == {(None, "0202", None), (None, "0202", "0202")}


def test_one_entry_more_or_less_is_a_few_writes_however_full_the_table(hypervisor):
    hypervisor.clear()
    hypervisor.host("a", both_ways(stamped(9, sources=range(1, 200))))
    for sources, expected in ((range(200), "0009"), (range(200), "0009"), (range(1, 200), "0909")):
        update = hypervisor.host("a", both_ways(stamped(9, sources=sources)))
        assert len(update.prepare + update.tidy) < 8
        assert marks(hypervisor) == [expected] * 2


def holding(held, changes):
    for change in changes:
        if isinstance(change, Entry):
            held[change.table, change.key, change.priority] = change.action, change.args
        elif change and hasattr(change, "rates"):
            held[change.position] = change.rates and (change.rates,)
    return {key: value for key, value in held.items() if value and value[0]}


def metered(rate, sources):
    meters = {"police": [{"rate": f"{rate}pps", "burst": 1, "index": f"0..{rate}"}]}
    listed = [{"match": {"src": source}, "action": "send", "params": {"port": source}} for source in sources]
    return simple(
        "bit<2> colour; police.execute_meter(0, colour); if (colour == 0) { t.apply(); }",
        """meter(8, MeterType.packets) police; action send(bit<9> port) { std.egress_spec = port; }
        table t { key = { hdr.ethernet.src: exact; } actions = { send; } }""",
        meters=meters,
        tables={"t": {"entries": listed}},
    )


def test_updates_leave_just_what_the_planes_hold_and_can_be_undone_or_taken_over():
    draw, allocator, planes, held = random.Random(1), Allocator(), {}, {}
    guests = [metered(rate, range(count)) for rate in (1, 2) for count in (1, 2, 4)] + [stamped(1)]
    for _ in range(150):
        name = draw.randrange(3)
        chosen = {guest: draw.choice(guests) for guest in draw.sample("xy", draw.choice((1, 1, 1, 2)))}
        plane = Plane(chosen, {(name, position): Visit((*chosen,), 1) for position in range(draw.randint(1, 2))})
        if draw.random() < 0.2:
            plane = Plane(chosen, ports={draw.randint(1, 2): 1 + name})
        removing = name in planes and draw.random() < 0.2
        update = allocator.remove(name) if removing else allocator.load(name, plane)
        assert holding(dict(held), [*update.prepare, *update.undo]) == held
        held = holding(held, [*update.prepare, update.flip, *update.tidy])
        allocator.commit(update)
        planes = {other: each for other, each in (planes | {name: plane}).items() if other in allocator.placements}
        assert held == holding(
            {}, (each for other in planes for each in entries(planes[other], allocator.placements[other]))
        )
        if draw.random() < 0.1:
            adapter, placements, allocator = TypeAdapter(Placement), allocator.placements, Allocator()
            for other, placement in placements.items():
                allocator.adopt(other, planes[other], adapter.validate_json(adapter.dump_json(placement)))


def test_whatever_fits_by_its_needs_is_loaded_in_any_order_and_shares_no_cell():
    draw, allocator, loaded, refused = random.Random(2), Allocator(), {}, 0
    guests = [
        simple(COUNTING, f"register<bit<16>>({size}) cells;")
        for size in (1, 257, 70_000, sizes.CELLS // 8 + 1, sizes.CELLS // 3, sizes.CELLS // 2 + 1, sizes.CELLS)
    ]
    for _ in range(200):
        name, guest = draw.randrange(8), draw.choice(guests)
        plane = Plane({"g": guest}, ports={1: 1 + name})
        total = sum((Counter(needs(each.compiled)) for each in (loaded | {name: guest}).values()), Counter())
        if any(total[resource] > most for resource, most in CAPACITY.items()):
            with pytest.raises(BadValueError, match=r"the switch would need [\d,]+ cells, and has 4,194,304"):
                allocator.load(name, plane)
            refused += 1
            allocator.commit(allocator.remove(name := draw.choice([*loaded])))
            del loaded[name]
            continue
        update = allocator.load(name, plane)
        arrays = {array for each in (update.placement, *allocator.placements.values()) for array in arrays_of(each)}
        pages = [page for array in arrays for page in pages_of(array)]
        directories = [array.directory + n for array in arrays for n, _ in enumerate(pages_of(array))]
        for used, room in (
            (pages, PIPELINE.registers["cells"] // sizes.PAGE),
            (directories, PIPELINE.registers["pages"]),
        ):
            assert len(set(used)) == len(used)
            assert max(used) < room
        allocator.commit(update)
        loaded[name] = guest
    assert 20 < refused < 150


def test_a_register_whose_pages_are_scattered_is_one_array(hypervisor):
    hypervisor.clear()
    for name in range(6):
        hypervisor.host(name, Plane({"g": stamped(1)}, ports={1: 1 + name}))
    for name in (0, 2, 4):
        hypervisor.write(hypervisor.allocator.remove(name))
    guest = simple("cells.write(hdr.ethernet.src[31:0], hdr.ethernet.src);", "register<bit<48>>(1100) cells;")
    hypervisor.host("wide", Plane({"g": guest}, ports={1: 1}))
    hypervisor.run(Frame(bytes(6) + index.to_bytes(6) + b"..", 1) for index in range(1200))
    assert [count for _, count in hypervisor.allocator.cells("wide", "g", "Ingress.cells", 250, 600)] == [
        6,
        256,
        256,
        82,
    ]
    assert hypervisor.cells("wide", "g", "Ingress.cells") == [*range(1100)]


def wide_key(count, width=64):
    names = [f"k{number}" for number in range(count)]
    declared = "".join(f"bit<{width}> {name};" for name in names)
    table = f"table t {{ key = {{ {': exact;'.join(names)}: exact; }} actions = {{ put; }} }}"
    return (
        "".join(f"cells.read({name}, 0); cells.write(0, {name} + 1);" for name in names) + "t.apply();",
        f"register<bit<{width}>>(1) cells; {declared} action put() {{ std.egress_spec = 1; }} {table}",
    )


def test_more_keys_than_the_pipeline_has_words_share_them(hypervisor):
    entry = {"match": {f"k{number}": 20 + number for number in range(20)}, "action": "put"}
    guest = simple(*wide_key(20, 21), tables={"t": {"entries": [entry]}})
    left = assert_same(hypervisor, alone(guest), [(FRAME, 2, 0)] * 3)
    assert [port for ((port, _),) in left] == [PORTS[0], PORTS[1], PORTS[0]]


@pytest.mark.parametrize(
    ("program", "words"),
    [
        (wide_key(9), "the key of table Ingress.t needs 9 64-bit words, and the switch has 8"),
        (("digest<bit<520>>(1, 0);", ""), "has 520 bits, and the switch sends at most 512"),
        ((COUNTING, "register<bit<16>>(5000000) cells;"), "needs 5,000,192 cells, and a switch has 4,194,304"),
        (
            (
                "t.apply();" * 2050,
                "action put() { meta.word = 1; hdr.ethernet.dst = 1; } table t { actions = { put; } }",
            ),
            "passes",
        ),
    ],
    ids=["key", "digest", "cells", "passes"],
)
def test_what_the_switch_cannot_run_is_refused_with_its_cause(program, words):
    with pytest.raises(BadValueError, match=words):
        simple(*program)


def test_multicast_is_refused_where_copies_would_have_to_meet_later_programs():
    flooding = simple("std.mcast_grp = 1;", groups={1: [1, 2]})
    with pytest.raises(BadValueError, match="a has multicast groups, so it must be the last"):
        Allocator().load("plane", Plane({"a": flooding, "b": flooding}, ports={1: 1}))
    with pytest.raises(BadValueError, match="a multicast group has at most 64 ports"):
        Allocator().load("plane", Plane({"a": simple("std.mcast_grp = 1;", groups={1: range(65)})}, ports={1: 1}))
