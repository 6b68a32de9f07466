"""What the NAT's core has that the server's NAT does not: parking, a proxy, cycles and tables of a fixed size."""

import random
from collections import Counter
from ipaddress import IPv4Address
from itertools import pairwise

import pytest

from nfweave.fpga.cores.aliases import Alias
from nfweave.fpga.cores.table import promised
from nfweave.lab.conformance.frames import ACK, ICMP, RST, SYN, TCP, UDP, Frame
from nfweave.models.drivers import RefusedError
from nfweave.models.flows import FlowRecord
from tests.fpga.bench import Bench, In
from tests.fpga.twins import SECOND, SMALL
from tests.nodes.wire import PUBLIC, key_of

CELLS = 128


def flow(number, proto=UDP, **more):
    """It keeps its port, unless it is given another."""
    far = 0 if proto == ICMP else 443
    return Frame(f"10.0.{number >> 8}.{number & 255}", "198.51.100.7", proto, 2000 + number, far).but(**more)


def outside(frame, **more):
    return frame.but(**{"src": PUBLIC} | more)


def forth(frame, time=0, slot=0):
    return In(frame.build(), time, slot)


def back(frame, time=0, slot=0, **binding):
    return In(outside(frame, **binding).answer().build(), time, slot, reverse=True)


def drops(outs):
    return [out.drop for out in outs]


def record(frame, port, version=1, address=PUBLIC, **state):
    key = key_of(frame.build())
    return FlowRecord(key, key.flow_hash(), version, {"address": address, "port": port, **state})


def opened(bench, frames, **more):
    """In bursts that can all park."""
    bursts = [frames[at : at + 32] for at in range(0, len(frames), 32)]
    return [out for burst in bursts for out in bench.send([forth(frame, **more) for frame in burst])]


def held_back(bench, packets, cycles=3000):
    """Send them while the proxy is silent. Gives the misses."""
    bench.answering, before = False, len(bench.signals)
    bench.start(packets)
    bench.idle(cycles)
    bench.answering = True
    return bench.signals[before:]


def answer(bench, signals):
    for signal in signals:
        bench.core.handle(signal)


def running(**options):
    made = Bench("nat", **options)
    for slot in range(2):
        made.configure(slot, {"public": PUBLIC})
    return made


@pytest.fixture(autouse=True)
def same_hashes(monkeypatch):
    """A crowded table refuses a flow now and then, by the luck of its secret."""
    monkeypatch.setattr("secrets.randbits", random.Random(0).getrandbits)


@pytest.fixture(params=[{}, SMALL | {"stalls": 0.3}], ids=["512", "64"])
def bench(request):
    with running(**request.param) as made:
        yield made
        assert made.core.registers["room"].read() == CELLS


@pytest.fixture
def wide():
    with running() as made:
        yield made


@pytest.fixture
def small():
    with running(**SMALL) as made:
        yield made


def test_known_flows_take_a_cycle_a_packet_and_28_cycles_each(wide):
    rng, flows = random.Random(1), [flow(n, TCP, payload=bytes(10)) for n in range(100)]
    opened(wide, flows)
    chosen = [(each, rng.random() < 0.5) for _ in range(800) for each in [rng.choice(flows)] * rng.randint(1, 4)]
    outs = wide.send([back(each) if reverse else forth(each) for each, reverse in chosen])
    assert [out.frame for out in outs] == [
        (each.answer() if reverse else outside(each)).build() for each, reverse in chosen
    ]
    assert {(len(out.frame), out.drop, out.latency) for out in outs} == {(64, None, 28)}
    assert outs[-1].entered - outs[0].entered == len(outs) - 1


def test_latency_does_not_depend_on_a_packets_size_or_its_gap(wide):
    opened(wide, [flow(0)])
    outs = wide.send([forth(flow(0, payload=bytes(size)))._replace(gap=size % 41) for size in range(0, 9000, 97)])
    assert {out.latency for out in outs} == {28}


def test_a_new_flow_waits_in_order_while_others_pass(bench):
    opened(bench, [flow(0)])
    sent = [flow(n % 4, payload=bytes([n]) * (23 * n)) for n in range(24)]
    misses = held_back(bench, [forth(each) for each in sent])
    assert len(misses) == 3
    answer(bench, misses[::-1])
    outs = bench.finish()
    assert [out.frame for out in outs] == [outside(each).build() for each in sent]
    assert sorted(range(24), key=lambda n: outs[n].order) == [n for first in (0, 3, 2, 1) for n in range(first, 24, 4)]


def test_a_parked_packet_leaves_with_no_gap_between_its_cells(wide):
    answer(wide, held_back(wide, [forth(flow(0, payload=bytes(64 * beats - 42))) for beats in (1, 4, 5, 40, 1)]))
    left = [out.left for out in wide.finish()]
    assert [later - earlier for earlier, later in pairwise(left)] == [beats + 5 for beats in (1, 4, 5, 40)]


def test_no_packet_overtakes_those_of_its_flow_that_are_parked(bench):
    """Answers and timeouts come at every moment of the traffic."""
    rng = random.Random(2)
    bench.core.registers["patience"].write(1500)
    numbers = [n // 12 + rng.randrange(6) for n in range(900)]
    sent = [flow(number, payload=rng.randbytes(rng.choice([2, 22, 214, 215, 900]))) for number in numbers]
    outs = bench.send([forth(each)._replace(gap=rng.choice([0, 0, 5, 70])) for each in sent])
    passed = [(number, each, out) for number, each, out in zip(numbers, sent, outs, strict=True) if not out.drop]
    assert len(passed) > 450
    assert all(out.frame == outside(each).build() for _, each, out in passed)
    assert sorted(passed, key=lambda each: each[0]) == sorted(passed, key=lambda each: (each[0], each[2].order))


def test_a_chain_that_overflows_its_parking_leaves_room_for_another(bench):
    opened(bench, [flow(0)])
    hog = [forth(flow(1 + n % 50))._replace(gap=4) for n in range(100)]
    other = [forth(flow(n), slot=1)._replace(gap=4) for n in range(40)]
    answer(bench, held_back(bench, [*hog, forth(flow(0)), *other], 4000))
    assert drops(bench.finish()) == [None] * 64 + ["parking_full"] * 36 + [None] * 33 + ["parking_full"] * 8


def test_the_longest_frame_parks_and_is_read_whole_as_an_error(bench):
    jumbo = flow(0, payload=random.Random(3).randbytes(9216 - 42))
    quoted = jumbo.but(payload=jumbo.payload[28:])
    assert bench.send([forth(jumbo)])[0].frame == outside(jumbo).build()
    error = outside(quoted).error("192.0.2.1").build()
    outs = bench.send([In(error, reverse=True), In(error[:-1] + bytes([error[-1] ^ 1]), reverse=True)])
    assert (outs[0].frame, drops(outs)) == (quoted.error("192.0.2.1").build(), [None, "bad_checksum"])


def test_a_silent_proxy_costs_only_new_flows_and_its_late_answer_binds_nothing(bench):
    opened(bench, [flow(0)])
    bench.core.registers["patience"].write(500)
    late = held_back(bench, [forth(flow(1)), forth(flow(1)), forth(flow(0))])
    assert drops(bench.finish()) == ["proxy_timeout", "proxy_timeout", None]
    bench.core.registers["patience"].write(10**6)
    # Every ticket's number is used again.
    opened(bench, [flow(n) for n in range(2, CELLS - 10)])
    misses = held_back(bench, [forth(flow(n)) for n in range(200, 240)])
    answer(bench, late + misses)
    assert [out.frame for out in bench.finish()] == [outside(flow(n)).build() for n in range(200, 240)]
    assert drops(bench.send([back(flow(1))])) == ["no_binding"]
    assert bench.send([forth(flow(1))])[0].frame == outside(flow(1)).build()


def test_misses_that_nobody_takes_stop_no_known_flow(wide):
    opened(wide, [flow(0)])
    wide.core.registers["patience"].write(10)
    wide.take_events(False)
    outs = wide.send([each for n in range(1, 200) for each in (forth(flow(n))._replace(gap=60), forth(flow(0)))])
    assert set(drops(outs[::2])) == {"proxy_timeout", "parking_full"}
    assert set(drops(outs[1::2])) == {None}


def test_tcp_moves_on_while_its_flow_waits(bench):
    answer(bench, held_back(bench, [forth(flow(0, TCP, flags=flags)) for flags in (SYN, ACK, RST)]))
    bench.finish()
    assert bench.core.records(0) == [record(flow(0, TCP), 2000, version=3, tcp="reset")]


def test_an_expired_flows_port_goes_to_another_and_a_busy_one_keeps_its_own(bench):
    first, busy = flow(0), flow(1)
    opened(bench, [first, busy])
    bench.send([back(busy, 200 * SECOND)])
    rivals = [flow(2, src_port=2000), flow(3, src_port=2001)]
    assert [key_of(out.frame).src_port for out in opened(bench, rivals, time=300 * SECOND)] == [2000, 2001 + 256]
    outs = bench.send([back(first, 300 * SECOND), back(busy, 300 * SECOND)])
    assert [out.frame for out in outs] == [rivals[0].answer().build(), busy.answer().build()]


def test_a_packet_stamped_before_its_port_was_taken_back_opens_a_new_flow(wide):
    wide.core.release(1)
    opened(wide, [flow(0)])
    wide.now = 300 * SECOND
    opened(wide, [flow(0)], time=300 * SECOND - 1)
    assert drops(wide.send([back(flow(0), 300 * SECOND)])) == [None]


def test_with_no_port_left_a_flow_is_refused_until_one_is_free(wide):
    """Only one low byte leads back here, and it has 252 ports."""
    crowd = [flow(n, src_port=5000) for n in range(253)]
    own = key_of(crowd[0].build()).flow_hash()
    wide.configure(0, {"public": PUBLIC}, hashes=(own, own + 1))
    assert drops(opened(wide, crowd)) == [None] * 252 + ["no_ports"]
    assert drops(opened(wide, crowd[-1:] * 2)) == ["no_ports"] * 2
    assert len(wide.core.records(0)) == 252
    assert drops(opened(wide, crowd[-1:], time=300 * SECOND)) == [None]


def test_chains_with_the_same_addresses_share_nothing(bench):
    ours, theirs = flow(0), flow(1, src_port=2000)
    opened(bench, [ours])
    assert drops(bench.send([back(ours, slot=1)])) == ["no_binding"]
    opened(bench, [theirs], slot=1)
    outs = bench.send([back(ours), back(theirs, slot=1)])
    assert [out.frame for out in outs] == [ours.answer().build(), theirs.answer().build()]
    bench.core.release(0)
    bench.configure(0, {"public": PUBLIC})
    assert drops(bench.send([back(ours), back(theirs, slot=1)])) == ["no_binding", None]
    assert bench.core.records(0) == []


def test_a_chain_that_fills_the_table_leaves_others_their_share_and_every_flow_its_replies(small):
    """Each turn evicts more of the first chain's flows, which the proxy must find out."""
    others = [flow(n) for n in range(promised(SMALL["depth"]) // 2)]
    hog = [flow(n) for n in range(1300)]
    assert set(drops(opened(small, hog[:300]))) == {None, "table_full"}
    for turn in range(300, len(hog), 125):
        small.core.release(1)
        small.configure(1, {"public": PUBLIC})
        opened(small, hog[turn : turn + 125])
        assert Counter(drops(opened(small, others, slot=1)))[None] >= len(others) - 3
    for slot in range(2):
        live = {each.key for each in small.core.records(slot)}
        outs = small.send([back(each, slot=slot) for each in hog])
        assert [not out.drop for out in outs] == [key_of(each.build()) in live for each in hog]
    assert len(live) + len(small.core.records(0)) > 0.9 * SMALL["depth"]


def test_replies_lose_nothing_while_their_aliases_move(small):
    flows, aliases = [flow(n) for n in range(10)], small.core.aliases
    opened(small, flows)
    crowd = [Alias(1, n * n * n, 0, 0) for n in range(1, 700)]
    for alias in crowd[:310]:
        aliases.add(alias)
    small.start([back(each) for each in flows] * 800)
    for old, new in zip(crowd, crowd[310:], strict=False):
        aliases.remove(old)
        aliases.add(new)
    assert set(drops(small.finish())) == {None}


def test_a_flow_that_expires_while_it_waits_keeps_its_order(wide):
    first, second = held_back(wide, [forth(flow(0)), forth(flow(0), 400 * SECOND)])
    answer(wide, [first])
    assert held_back(wide, [forth(flow(0), 400 * SECOND)]) == []
    answer(wide, [second])
    assert [(out.order, out.frame) for out in wide.finish()] == [(n, outside(flow(0)).build()) for n in range(3)]
    assert drops(wide.send([back(flow(0), 400 * SECOND)])) == [None]


def test_the_proxy_is_served_under_replies_at_full_rate(wide):
    opened(wide, [flow(0)])
    outs = wide.send([forth(flow(1)), *[back(flow(0))] * 1000])
    assert set(drops(outs)) == {None}
    assert outs[0].order < 1000


def test_tentative_settings_bar_a_flow_and_final_ones_end_it(bench):
    opened(bench, [flow(0)])
    both = [forth(flow(0)), back(flow(0))]
    bench.configure(0, {"public": "192.0.2.1"}, tentative=True)
    assert (drops(bench.send(both)), len(bench.core.records(0))) == (["no_binding"] * 2, 1)
    bench.configure(0, {"public": PUBLIC})
    assert drops(bench.send(both)) == [None, None]
    bench.configure(0, {"public": "192.0.2.1"})
    assert (bench.core.records(0), drops(bench.send(both))) == ([], [None, "no_binding"])


def test_a_newer_record_replaces_a_flow_and_ends_its_rival(wide):
    one, other, third = flow(0), flow(1), flow(2, TCP)
    opened(wide, [one, other])
    ignored = [record(one, 7000), record(flow(3), 7001, address="192.0.2.1")]
    wide.core.migrate(0, ignored, ())
    assert sorted(wide.core.records(0)) == [record(one, 2000), record(other, 2001)]
    arriving = [record(one, 2001, 2), record(third, 9, 7, tcp="closed")._replace(hash=77)]
    wide.core.migrate(0, arriving, ())
    assert sorted(wide.core.records(0)) == arriving
    outs = wide.send([back(other), back(one), forth(third)])
    assert (outs[0].frame, outs[1].drop) == (one.answer().build(), "no_binding")
    assert outs[2].frame == outside(third, src_port=9).build()
    wide.core.migrate(0, [], [each.key for each in arriving])
    assert (wide.core.records(0), drops(wide.send([back(other)]))) == ([], ["no_binding"])
    assert key_of(opened(wide, [other])[0].frame).src_port == 2001


def test_a_record_that_arrives_while_its_flow_waits_gives_the_binding(wide):
    misses = held_back(wide, [forth(flow(0, TCP, flags=flags)) for flags in (SYN, ACK, RST)])
    wide.core.migrate(0, [record(flow(0, TCP), 7000)], ())
    answer(wide, misses)
    assert [key_of(out.frame).src_port for out in wide.finish()] == [7000] * 3
    assert wide.core.records(0) == [record(flow(0, TCP), 7000)]


@pytest.mark.parametrize("gap", [40, 150])
def test_a_record_gives_the_binding_though_its_flow_opens_meanwhile(wide, gap):
    wide.start([forth(flow(0))._replace(gap=gap)] * 12)
    wide.core.migrate(0, [record(flow(0), 7000)], ())
    assert [key_of(out.frame).src_port for out in wide.finish()] == [7000] * 12
    assert wide.core.records(0) == [record(flow(0), 7000)]


def test_a_flow_that_is_bound_after_a_mark_has_changed(wide):
    opened(wide, [flow(0)])
    misses = held_back(wide, [forth(flow(1))])
    mark = wide.core.mark()
    assert wide.core.records(0) == [record(flow(0), 2000)]
    answer(wide, misses)
    wide.finish()
    assert wide.core.changed(0, mark) == [record(flow(1), 2001)]


@pytest.mark.parametrize("wrong", [{"port": 65536}, {"port": "1"}, {"address": "::1"}, {"tcp": "ajar"}, "too many"])
def test_a_refused_migration_changes_nothing(small, wrong):
    opened(small, [flow(0)])
    arriving = [record(flow(n), 2000 + n, 5) for n in range(600 if wrong == "too many" else 3)]
    if wrong != "too many":
        arriving[-1].state.update(wrong)
    with pytest.raises(RefusedError, match="no room" if wrong == "too many" else next(iter(wrong))):
        small.core.migrate(0, arriving, [arriving[0].key])
    assert small.core.records(0) == [record(flow(0), 2000)]
    assert key_of(small.send([back(flow(0))])[0].frame).dst == IPv4Address("10.0.0.0")
