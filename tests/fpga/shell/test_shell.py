"""The shell's packets: NSH, routes, load and counters."""

import os
from collections import Counter
from random import Random

import pytest

from nfweave.fpga.board.harness import Sent
from nfweave.fpga.host.shell import MAX_HOPS, Route
from nfweave.fpga.registers import drop_reasons
from nfweave.lab.replay import nsh
from tests.fpga.shell.rig import DESIGNS, MAX_FRAME, PARK, Packet, frame

every_width = pytest.mark.parametrize("width", DESIGNS)
SEEDS = range(int(os.environ.get("NFWEAVE_SHELL_SEEDS", "1")))
CORES_REASONS = drop_reasons()[drop_reasons().index("not_ip") :]


def test_a_packet_returns_as_a_server_returns_it(rig):
    board, inner = rig(), bytes(range(60))
    board.route(0x123456)
    board.push([Sent(wire := nsh.wrap(inner, 0x123456, 7), user=len(wire))])
    header = "0201 0000 0007  0200 0000 0000  894f  0fc2 0203 123456 fe"
    assert board.finish()[7].frame == bytes.fromhex(header) + inner


@every_width
@pytest.mark.parametrize("stalls", [0, 0.4])
def test_every_size_comes_back_with_its_own_header(rig, width, stalls):
    board, random = rig(width), Random(width)
    board.shell.set_lossless(True)
    steps = [(1, 0), (0xFFFFFF, 254), (1, 7)]
    board.shell.set_paths({step: Route(False, ((1, 1),)) for step in steps})
    board.stall(stalls, stalls)
    sizes = [*range(14, 200), 1514, 1518, MAX_FRAME - 1, MAX_FRAME]
    packets = [
        Packet(path, frame(random, size), position, tlv, ttl=random.randrange(64))
        for size in sizes
        for (path, position), tlv in zip(steps, [None, random.getrandbits(32), 0], strict=True)
    ]
    random.shuffle(packets)
    assert len(board.send(packets)) == len(packets)
    assert board.shell.totals() == (len(packets), len(packets), 0, {})


def test_cores_are_told_when_each_packet_arrived(rig):
    board, random = rig(), Random(1)
    board.route(1, 0, 1, 2)
    assert len(board.send(Packet(1, frame(random, 100), time=time) for time in range(1, 500, 7))) == 72


def _broken(wire):
    def changed(at, value):
        return wire[:at] + bytes([value]) + wire[at + 1 :]

    header = 14 + 4 * (wire[15] & 63)
    yield from (wire[:size] for size in range(1, header + 14))
    yield from (changed(12, 0x08), changed(13, 0x4E), changed(14, 0x4F), changed(14, 0x8F), changed(17, 1))
    yield from (changed(16, md_type) for md_type in (0, 1, 3, 10))
    yield from (changed(15, 0xC0 | words) for words in (0, 1, 3, 5, 6, 10, 12, 34, 36, 63))
    yield from (changed(at, 0x77) for at in range(22, header - 4))


@every_width
def test_bad_frames_are_counted_and_harm_no_neighbour(rig, width):
    board, random = rig(width), Random(width)
    board.route(1, 0)
    board.shell.set_lossless(True)
    board.stall(0.1, 0.1)
    good = [Packet(1, frame(random, 64), tlv=tlv) for tlv in (None, 5)]
    bad = {
        "bad_nsh": [wire for each in good for wire in _broken(each.wire(0))],
        "unknown_path": [
            each._replace(**other).wire(0)
            for each in good
            for other in ({"path": 0}, {"path": 2}, {"position": 1}, {"position": 255}, {"path": 2, "probe": True})
        ],
        "too_long": [
            each._replace(frame=bytes(size)).wire(0) for each in good for size in (MAX_FRAME + 1, 16384 + 64, 65000)
        ],
    }
    wires = [wire for own in bad.values() for wire in own]
    random.shuffle(wires)
    for wire in wires:
        board.push([Sent(wire, user=len(wire))])
        board.start(random.sample(good, random.randrange(2)))
    assert len(board.send([])) == len(board.sent) > 0
    drops = {reason: len(own) for reason, own in bad.items()}
    assert board.shell.totals() == (len(wires) + len(board.sent), len(board.sent), 0, drops)
    assert board.shell.counters(0, 0) == (len(board.sent), 64 * len(board.sent), {})


@every_width
def test_a_frame_from_the_port_is_cut_or_padded_to_its_stated_length(rig, width):
    board, random = rig(width), Random(width)
    board.route(1)
    wires = [Packet(1, frame(random, size - 22)).wire(100 + size) for size in (128, 512)]
    for wire in wires:
        board.push([Sent(wire, user=256)])
        board.start([Packet(1, frame(random, 64))])
    left = board.finish()
    assert left.pop(228).frame[22:] == wires[0][22:] + bytes(128)
    assert left.pop(612).frame[22:] == wires[1][22:256]
    assert len(board.checked(left)) == board.shell.totals().misframed == 2


@every_width
@pytest.mark.parametrize("lossless", [False, True])
@pytest.mark.parametrize("seed", SEEDS)
def test_any_routes_under_full_load_account_for_every_packet(rig, width, lossless, seed):
    """Routes run both ways, in rings and through one region twice, while the port and the cores stall."""
    board, random = rig(width), Random(f"{width} {seed}")
    slots = 0, board.shell.chains - 1
    routes = {}
    for path in range(1, 25, 2):
        hops = [(random.choice(board.regions), random.choice(slots)) for _ in range(path // 2 % (MAX_HOPS + 1))]
        routes |= {(path, 0): Route(False, tuple(hops)), (path + 1, 0): Route(True, tuple(hops[::-1]))}
    board.shell.set_paths(routes)
    board.shell.set_lossless(lossless)
    left = {}
    for sizes, port_stalls in ((range(14, 43), 0), (range(14, 400), 0.7), ([14, 64, 1500, 1500, MAX_FRAME], 0.2)):
        board.stall(random.choice([0, 0.1]), port_stalls, seed)
        for core in board.cores.values():
            core.stalls = random.choice([0, 0.1, 0.6])
        for _ in range(min(1500, 1000 * width // max(sizes) + 30)):
            victim = random.choice([None, None, random.choice(board.regions)])
            data = frame(random, random.choice(sizes), victim=victim, order=random.choice(CORES_REASONS))
            tlv, probe = random.choice([None, 1]), random.random() < 0.1
            board.start([Packet(random.randint(1, 24), data, tlv=tlv, probe=probe)])
        left |= board.send([])

    packets, sizes, drops, passing = Counter(), Counter(), Counter(), set()
    for number, (packet, route) in enumerate(board.sent):
        for hop in () if packet.probe else route.hops:
            packets[hop] += 1
            sizes[hop] += len(packet.frame)
            if packet.frame[6] == hop[0] + 1:
                drops[hop[0], drop_reasons()[packet.frame[7]]] += 1
                break
        else:
            passing.add(number)
    counted = board.drops(slots)
    assert board.shell.totals() == (len(board.sent), len(left), 0, {})
    assert counted.total() + len(left) == len(board.sent)
    if lossless:
        assert (left.keys(), counted) == (passing, drops)
        assert all(board.shell.counters(*hop)[:2] == (packets[hop], sizes[hop]) for hop in packets)
    else:
        assert left.keys() <= passing
        assert {reason for _, reason in counted - drops} <= {"queue_full"}


@pytest.mark.parametrize("size", [60, 1500, MAX_FRAME])
def test_a_slow_region_drops_its_own_packets_and_no_others(rig, size):
    board, random = rig(), Random(size)
    for path, regions in {1: [0], 2: [1, 0], 3: [1, 2]}.items():
        board.route(path, *regions)
    board.cores[0].pause = size
    count = 3 * (40_000 // (size + 20) + 10)
    left = board.send(Packet(1 + number % 3, frame(random, size)) for number in range(count))
    assert left.keys() >= set(range(2, count, 3))
    assert board.drops() == {(0, "queue_full"): count - len(left)}


def test_a_probe_shares_its_chains_fate_and_no_core_sees_it(rig):
    board, random = rig(), Random(1)
    board.route(1, 0, 1)
    probe = Packet(1, frame(random, 60, victim=1), probe=True)
    assert list(board.send([probe])) == [0]
    assert board.shell.counters(1, 0) == (0, 0, {})

    board.cores[1].beats = 0
    board.start([Packet(1, frame(random, 60))] * 20 + [probe])
    board.idle(1000)
    assert not board.left()
    board.cores[1].beats = -1
    assert len(board.send([])) == 21

    board.shell.isolate(1)
    assert not board.send([probe])


def test_packets_that_a_core_parks_keep_their_routes_while_others_pass(rig):
    board, random = rig(), Random(1)
    board.route(1, 0, 1)
    board.cores[0].parking = True
    board.start(Packet(1, frame(random, 300, victim=0, order=PARK), tlv=number) for number in range(10))
    board.idle(200)
    board.route(1, 0, 2)
    board.start(Packet(1, frame(random, 60)) for _ in range(3000))
    board.idle(7000)
    assert len(board.checked(board.left())) == 3000
    assert not board.shell.settle(seconds=0.01)
    board.cores[0].parking = False
    assert board.shell.settle()
    assert list(board.send([])) == list(range(10))


@pytest.mark.parametrize("excess", [-1, 3])
def test_a_core_that_breaks_a_packets_length_harms_no_other_packet(rig, excess):
    board, random = rig(), Random(1)
    board.route(1, 0, 1)
    board.route(2, 1)
    board.shell.set_lossless(True)
    board.cores[0].excess = excess
    board.start(Packet(1 + number % 2, frame(random, 300)) for number in range(40))
    left = board.finish()
    assert [len(each.frame) for each in left.values()] == [322] * 40
    board.checked({number: each for number, each in left.items() if number % 2})
    assert board.shell.totals().misframed == 20


def test_counters_are_read_and_cleared_while_a_packet_comes_in_every_cycle(rig):
    board, random = rig(), Random(1)
    board.route(1, 0, slot=1)
    board.route(2, 0, slot=2)
    board.shell.set_lossless(True)
    board.send([Packet(2, frame(random, 14, victim=0))] * 5)
    assert board.shell.counters(0, 2) == (5, 70, {"denied": 5})
    board.start([Packet(1, frame(random, 14, victim=0))] * 5000)
    board.idle(100)
    board.shell.clear(0, 2)
    midway = board.shell.counters(0, 1)
    assert 0 < midway.packets < midway.drops["denied"] < 5000
    assert midway.bytes == 14 * midway.packets
    board.finish()
    assert board.shell.counters(0, 1) == (5000, 70000, {"denied": 5000})
    assert board.shell.counters(0, 2) == (0, 0, {})
