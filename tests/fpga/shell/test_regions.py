"""A region's life, its registers and its events."""

from random import Random

import pytest

from nfweave.fpga.host.shell import NO_ANSWER, WINDOW_WORDS, Shell
from nfweave.models.drivers import RefusedError, UnreachableError
from tests.fpga.shell.rig import DESIGNS, PARK, Packet, frame

PATIENCE = 65536


def _swap(board, region, cycles):
    board.shell.isolate(region)
    board.replace(region, garbage=True)
    board.idle(cycles)
    board.replace(region)
    board.shell.release(region)


@pytest.mark.parametrize("width", DESIGNS)
@pytest.mark.slow_after(1)
def test_a_region_is_swapped_while_the_others_lose_nothing(rig, width):
    board, random = rig(width), Random(width)
    other = board.regions[-1]
    for path, regions in {1: [other], 2: [0], 3: [other, 0], 4: [0, other]}.items():
        board.route(path, *regions)
    board.stall(0, 0.05)
    sizes = range(14, width // 2)
    board.start(Packet(1 + number % 4, frame(random, random.choice(sizes)), gap=2) for number in range(1600))
    board.idle(500)
    assert board.shell.drain(0)
    given = board.shell.counters(0, 0).packets
    _swap(board, 0, 2000)
    assert board.waiting, "the traffic ended too soon"
    left = board.send([])
    assert left.keys() >= set(range(0, 1600, 4))
    assert board.drops() == {(0, "region_down"): 1600 - len(left)}
    assert 0 < given < board.shell.counters(0, 0).packets == len(left) - 400
    assert (board.shell.events(), board.shell.totals().misframed) == ([], 0)


@pytest.mark.parametrize("width", [64, 512])
def test_regions_that_are_cut_off_at_any_moment_leak_nothing(rig, width):
    """More packets are lost inside cores than there are tags, so a leak would stop the shell."""
    board, random = rig(width), Random(width)
    for path, regions in {1: [1], 2: [0], 3: [1, 0], 4: [0, 2]}.items():
        board.route(path, *regions)
    board.shell.set_lossless(True)
    left = {}
    for _ in range(12):
        board.cores[0].parking, board.cores[0].stalls = True, random.choice([0, 0.3])
        for _ in range(250):
            data = frame(random, random.randint(14, width // 3), victim=random.choice([0, 0, 0, None]), order=PARK)
            board.start([Packet(random.randint(1, 4), data, probe=random.random() < 0.2)])
        board.idle(random.randrange(400, 1000))
        _swap(board, 0, 100)
        left |= board.finish()
    spared = {number for number, (packet, _) in enumerate(board.sent) if packet.path == 1}
    board.checked({number: left[number] for number in sorted(spared)})
    assert board.drops() == {(0, "region_down"): 3000 - len(left)}
    assert len(left) < 3000 - 1024
    assert sum(each.frame != board.expected(n) for n, each in left.items()) <= board.shell.totals().misframed <= 12


@pytest.mark.parametrize("beats", [1, 2, 3])
def test_a_core_that_hangs_inside_a_packet_is_cut_off(rig, beats):
    board, random = rig(), Random(1)
    board.route(1, 0)
    board.route(2, 1)
    board.cores[0].beats = beats
    board.start([Packet(1, frame(random, 256))] * 30 + [Packet(2, frame(random, 256))] * 30)
    board.idle(1000)
    assert not board.shell.drain(0, seconds=0.01)
    board.shell.isolate(0)
    left = board.finish()
    assert left.pop(0).frame == board.expected(0)[: 22 + 64 * beats].ljust(22 + 256, b"\0")
    assert list(board.checked(left)) == list(range(30, 60))
    assert board.drops() == {(0, "region_down"): 29}
    assert board.shell.totals().misframed == 1


def test_a_new_host_starts_from_nothing_whatever_the_last_one_left(rig):
    board, random = rig(), Random(1)
    board.route(1, 0)
    board.cores[0].parking, board.cores[1].events = True, 500
    board.start([Packet(1, frame(random, 64, victim=0, order=PARK))] * 5)
    board.idle(2000)
    board.shell = Shell(board)
    assert not board.send([Packet(1, frame(random, 64))])
    assert (board.shell.events(), board.shell.totals().drops) == ([], {"unknown_path": 1})


@pytest.mark.parametrize("width", [64, 512])
def test_each_region_has_its_own_window(rig, width):
    board = rig(width)
    cells = [(region, address) for region in board.regions for address in (0, 5, WINDOW_WORDS - 1)]
    for region, address in cells:
        board.cores[region].delay = 3 * region
        board.shell.window(region).write(address, region << 28 | address)
    assert all(board.shell.window(region).read(address) == region << 28 | address for region, address in cells)
    board.shell.window(0).write(9, NO_ANSWER)
    assert board.shell.window(0).read(9) == NO_ANSWER
    assert {board.read(window * WINDOW_WORDS) for window in range(len(board.regions) + 1, 16)} == {NO_ANSWER}
    with pytest.raises(RefusedError, match="no region"):
        board.shell.window(len(board.regions))


def test_the_bus_outlives_a_region_that_is_isolated_or_does_not_answer(rig):
    board = rig(128)
    window = board.shell.window(0)
    window.write(1, 11)
    window.write(2, 22)
    board.cores[0].delay = PATIENCE + 2000
    for _ in range(2):
        with pytest.raises(UnreachableError, match="region 0"):
            window.read(1)
    board.cores[0].delay = 0
    assert board.shell.window(1).read(1) == 0
    board.idle(2000)
    assert window.read(2) == 22

    board.shell.isolate(0)
    board.cores[0].garbage = True
    with pytest.raises(UnreachableError, match="region 0"):
        window.read(1)


def test_events_come_in_order_and_a_full_queue_loses_none(rig):
    board = rig()
    board.cores[0].events = board.cores[3].events = 400
    board.idle(2000)
    assert board.cores[0].events
    board.cores[1].events = 1
    events = board.shell.events()
    for region, count in {0: 400, 1: 1, 3: 400}.items():
        words = [(region + 1 << 24 | number).to_bytes(4) * 8 for number in range(count)]
        assert [data.to_bytes(32) for source, data in events if source == region] == words
    assert [region for region, _ in events].index(1) < 140, "a busy region crowded a quiet one out"
    assert not board.shell.events()


def test_isolation_takes_only_that_regions_events(rig):
    board = rig()
    board.cores[0].events = board.cores[1].events = 20
    board.idle(200)
    board.shell.isolate(0)
    assert [region for region, _ in board.shell.events()] == [1] * 20
