"""The hypervisor on real SWX against the plain interpreter. NFWEAVE_P4_PROGRAMS=2000 tries more random programs."""

import os
import random

import pytest

from benchmarks.p4 import native, workload
from benchmarks.p4.__main__ import prepare
from nfweave.models.p4 import programs
from nfweave.models.p4.allocation import Guest, Plane, Visit
from nfweave.models.p4.compiler import compile_program
from nfweave.models.p4.pipeline import PIPELINE, sizes
from nfweave.nodes.p4.switch import Frame, Switch
from tests.p4.generate import generate
from tests.p4.hosted import FRAME, PORTS, alone, assert_same, packaged, simple
from tests.p4.samples import PACKETS, POLICIES

RANDOM_PROGRAMS = int(os.environ.get("NFWEAVE_P4_PROGRAMS", "36"))


def mangled(frames, count):
    draw = random.Random(count)
    for _ in range(count):
        frame = bytearray(draw.choice(frames))
        for _ in range(draw.randrange(3)):
            frame[draw.randrange(min(44, len(frame)))] ^= 1 << draw.randrange(8)
        yield bytes(frame[: draw.choice((None, None, draw.randrange(1, 64)))]), draw.randint(1, 3), 0


@pytest.mark.parametrize("names", [*((name,) for name in programs.NAMES), *[*POLICIES.values()][1:]], ids="+".join)
def test_each_packaged_program_and_policy_gives_the_interpreters_packets(hypervisor, names):
    samples = [sample for name in names for sample in PACKETS[name]]
    packets = [*((each.frame, each.port, 0) for each in samples), *mangled([each.frame for each in samples], 200)]
    assert any(assert_same(hypervisor, Plane({name: packaged(name) for name in names}, ports=PORTS), packets))


@pytest.mark.parametrize("first", range(0, RANDOM_PROGRAMS, 3))
def test_random_programs_give_the_interpreters_packets_and_state_alone_and_in_a_chain(hypervisor, first):
    cases = [generate(seed, statements=(3, 8, 16)[seed % 3]) for seed in range(first, first + 3)]
    guests = {each.program.name: Guest(compile_program(each.program), each.contents) for each in cases}
    for case, guest in zip(cases, guests.values(), strict=True):
        assert_same(hypervisor, alone(guest), case.packets)
    visits = {
        (7, 0): Visit((*guests,), 1),
        (8, 254): Visit((*guests,)[::-1], 2),
        (2**24 - 1, 3): Visit((*guests,)[1:2], 1),
    }
    assert_same(hypervisor, Plane(guests, visits), [packet for case in cases for packet in case.packets[:20]])


def test_a_program_with_three_times_as_many_stages_as_slots_takes_three_passes(hypervisor):
    stages = range(3 * sizes.SLOTS)
    tables = "".join(
        f"table t{n} {{ key = {{ hdr.ethernet.src: exact; }} actions = {{ put; }} size = 2; }}" for n in stages
    )
    entries = {
        f"t{n}": {"entries": [{"match": {"src": n}, "action": "put", "params": {"next": n + 1}}]} for n in stages
    }
    guest = simple(
        "".join(f"t{n}.apply();" for n in stages),
        f"action put(bit<48> next) {{ hdr.ethernet.src = next; }} {tables}",
        tables=entries,
    )
    frames = [FRAME[:6] + first.to_bytes(6) + FRAME[12:] for first in (0, 13, 99)]
    left = assert_same(hypervisor, alone(guest), [(frame, 1, 0) for frame in frames])
    assert [int.from_bytes(frame[6:12]) for ((_, frame),) in left] == [len(stages), len(stages), 99]
    assert guest.compiled.passes == 3
    used = hypervisor.lookups_for(Frame(frames[0], PORTS[1]))
    assert [count for table, count in used.items() if "slot" in table] == [3] * sizes.SLOTS


def test_exclusive_branches_share_a_slot(hypervisor):
    tables = "".join(f"table t{n} {{ key = {{ hdr.ethernet.src: exact; }} actions = {{ put; }} }}" for n in (1, 2))
    guest = simple(
        "if (std.ingress_port == 1) { t1.apply(); } else { t2.apply(); }",
        f"action put() {{ hdr.ethernet.dst = 1; }} {tables}",
    )
    assert_same(hypervisor, alone(guest), [])
    one, other = (hypervisor.lookups_for(Frame(FRAME, PORTS[port])) for port in (1, 2))
    assert one == other


@pytest.mark.parametrize(("name", "figure_9"), [("l2_switch", 5), ("firewall", 8), ("router", 16), ("arp_proxy", 10)])
def test_a_packet_uses_no_more_tables_than_in_hypervdp(hypervisor, name, figure_9):
    assert len([table for table in PIPELINE.tables if table.startswith("slot0_")]) <= 12
    guest = packaged(name)
    assert_same(hypervisor, alone(guest), [])
    for sample in PACKETS[name]:
        used = hypervisor.lookups_for(Frame(sample.frame, PORTS[sample.port])).total()
        # A flood goes through egress once for each copy.
        assert 0 < used <= (figure_9 if len(sample.leaves) < 2 else 1 + 3 * guest.compiled.tables)
        assert used <= 1 + guest.compiled.tables or len(sample.leaves) > 1


def test_the_benchmarks_native_pipelines_do_what_the_programs_do(hypervisor):
    hypervisor.clear()
    with Switch(native.pipeline(POLICIES[1])) as switch:
        for policy in (2, 3, 7):
            prepare(hypervisor, switch, POLICIES[policy])
            assert all(switch.run(Frame(frame, 1) for frame in workload.traffic(20)))
