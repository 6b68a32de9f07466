"""The hypervisor on real SWX against the plain interpreter. NFWEAVE_P4_PROGRAMS=2000 tries more random programs."""

import os
import random

import pytest

from nfweave.lab.hypervisor import packaged, written
from nfweave.models.p4 import programs
from nfweave.models.p4.allocation import Guest, Plane, Visit
from nfweave.models.p4.compiler import compile_program, mapping
from nfweave.models.p4.pipeline import PIPELINE, sizes
from nfweave.nodes.p4.switch import Frame
from nfweave.scenarios.experiments.hypervdp.workload import POLICIES
from tests.p4.generate import generate
from tests.p4.hosted import FRAME, PORTS, alone, assert_same, simple
from tests.p4.samples import PACKETS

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
@pytest.mark.slow_after(4)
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


def test_exclusive_branches_share_a_slot_and_unused_tables_are_bypassed(hypervisor):
    ports = range(1, 2 * sizes.SLOTS)
    guest = simple(
        " else ".join(f"if (std.ingress_port == {port}) {{ t{port}.apply(); }}" for port in ports),
        "action put() { hdr.ethernet.dst = 1; }"
        + "".join(f"table t{port} {{ key = {{ hdr.ethernet.src: exact; }} actions = {{ put; }} }}" for port in ports),
    )
    assert_same(hypervisor, alone(guest), [])
    used = [hypervisor.lookups_for(Frame(FRAME, PORTS[port])) for port in ports]
    assert max(each.total() for each in used) <= 4
    assert set().union(*used) <= {"ports", "slot0_match", "slot1_match", "slot2_match"}


def test_tables_behind_random_conditions_on_the_same_bits_give_the_interpreters_packets(hypervisor):
    """The compiler matches a condition and the table behind it in one lookup."""
    draw, merged = random.Random(1), 0
    values = ["hdr.ethernet.src[2:0]", "hdr.ethernet.src[4:2]", "hdr.ethernet.dst[2:0]", "std.packet_length[2:0]"]

    def condition():
        tests = [f"{draw.choice(values)} {draw.choice(['==', '!=', '<', '>='])} {draw.randrange(8)}" for _ in "ab"]
        return draw.choice([" && ", " || "]).join(tests)

    def entry(mask):
        match = {"src": f"{draw.randrange(32) & mask}&&&{mask}"}
        return {"match": match, "action": "send", "params": {"port": draw.randint(1, 5)}, "priority": draw.randrange(3)}

    for _ in range(25):
        guest = simple(
            f"if ({condition()}) {{ t.apply(); }} else if ({condition()}) {{ std.egress_spec = 7; }}",
            """action send(bit<9> port) { std.egress_spec = port; }
            table t { key = { hdr.ethernet.src: ternary; } actions = { send; } default_action = send(6); }""",
            tables={"t": {"entries": [entry(mask) for mask in draw.sample(range(1, 32), 6)]}},
        )
        merged += any(getattr(each, "table", "") and each.rows[1:] for each in mapping.ordered(guest.compiled.start))
        frames = [b"".join(draw.randrange(32).to_bytes(6) for _ in "ab") + bytes(draw.randint(2, 9)) for _ in range(80)]
        assert_same(hypervisor, alone(guest), [(frame, 1, 0) for frame in frames])
    assert merged >= 5


def reshaping(draw):
    """Headers that are extracted twice, emitted in any order, added and removed, with lengths that may be odd."""
    names = ["a", "b", "v", "w", "far"]
    emits = draw.sample(names, draw.randint(3, 5)) if draw.random() < 0.5 else names

    def extract(name):
        return f"packet.extract(hdr.{name}{', (bit<32>)hdr.first.n[3:0] * 8' * (name in 'vw')});"

    def change():
        name, low, rest = draw.choice("ab"), draw.randrange(1, 64), draw.choice("vw")
        return draw.choice(
            [
                f"hdr.{draw.choice(names)}.set{draw.choice(['Valid', 'Invalid'])}();",
                f"hdr.{name}.wide[{low + 63}:{low}] = hdr.far.last ^ hdr.b.wide[{low + 63}:{low}];",
                f"hdr.far.last = hdr.far.last + (bit<64>)hdr.{name}.odd;",
                f"hash(hdr.first.sum, HashAlgorithm.csum16, 16w0, {{hdr.{rest}, hdr.first.n, hdr.{name}}}, 32w65536);",
                f"if (hdr.far.last[1:0] == 1) {{ hdr.{rest}.x = 5; std.mcast_grp = 1; }}",
            ]
        )

    parsed = [
        draw.choices(names, k=3) if draw.random() < 0.3 else sorted(draw.sample(names, 3), key=names.index)
        for _ in "ab"
    ]
    both = "inout headers_t hdr, inout meta_t meta"
    return f"""#include <v1model.p4>
        header first_t {{ bit<8> n; bit<16> sum; }}
        header wide_t {{ bit<3> odd; bit<128> wide; bit<5> rest; }}
        header varying_t {{ bit<8> x; varbit<104> bytes; }}
        header far_t {{ bit<1024> skipped; bit<64> last; }}
        struct headers_t {{ first_t first; wide_t a; wide_t b; varying_t v; varying_t w; far_t far; }}
        struct meta_t {{}}
        parser Parse(packet_in packet, out headers_t hdr, inout meta_t meta, inout standard_metadata_t std) {{
            state start {{ packet.extract(hdr.first); transition select(hdr.first.n[7:7]) {{ 0: one; 1: other; }} }}
            state one {{ {"".join(map(extract, parsed[0]))} transition accept; }}
            state other {{ {"".join(map(extract, parsed[1]))} transition accept; }}
        }}
        control Ingress({both}, inout standard_metadata_t std) {{ apply {{ {change()} {change()} {change()} }} }}
        control Egress({both}, inout standard_metadata_t std) {{
            apply {{ if (std.egress_port < 2) {{ {change()} }} }}
        }}
        control Idle({both}) {{ apply {{}} }}
        control Update({both}) {{ apply {{
            update_checksum_with_payload(hdr.first.n[6:6] == 1, {{hdr.first.n}}, hdr.first.sum, HashAlgorithm.csum16);
        }} }}
        control Deparse(packet_out packet, in headers_t hdr) {{
            apply {{ {"".join(f"packet.emit(hdr.{name});" for name in ["first", *emits])} }}
        }}
        V1Switch(Parse(), Idle(), Ingress(), Egress(), Update(), Deparse()) main;"""


@pytest.mark.parametrize("seed", range(RANDOM_PROGRAMS // 3))
def test_random_programs_that_reshape_packets_give_the_interpreters(hypervisor, seed):
    draw = random.Random(seed)
    guest = written(reshaping(draw), groups={1: [1, 2, 0]})
    packets = [(draw.randbytes(draw.choice((draw.randint(14, 60), 300, 451))), 3, 0) for _ in range(60)]
    assert any(assert_same(hypervisor, alone(guest), packets))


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
