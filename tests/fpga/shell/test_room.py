"""The waiting room."""

from random import Random

import pytest

from nfweave.fpga.host.shell import Route, Shell
from tests.fpga.shell.rig import DESIGNS, MAX_FRAME, Packet, frame

HELD, BACK, OTHER = 1, 2, 3
ROUTES = {
    (HELD, 0): Route(False, ((0, 0), (1, 0)), held=True),
    (BACK, 0): Route(True, ((1, 0), (0, 0)), held=True),
    (OTHER, 0): Route(False, ((1, 1),)),
}


def _holding(board):
    board.shell.set_paths(ROUTES)
    board.shell.hold()
    return board


@pytest.mark.parametrize("width", DESIGNS)
@pytest.mark.slow_after(1)
def test_held_packets_leave_unharmed_and_ahead_of_later_ones(rig, width):
    board, random = _holding(rig(width)), Random(width)
    board.shell.set_lossless(True)

    def traffic(count):
        for _ in range(count):
            data = frame(random, MAX_FRAME if random.random() < 0.005 else random.randrange(14, 200))
            tlv, probe = random.choice([None, 0, 9]), random.random() < 0.05
            yield Packet(random.choice([HELD, BACK, OTHER]), data, tlv=tlv, probe=probe, ttl=random.randrange(64))

    for turn in range(3):
        board.stall(0.2 * turn, 0.2 * turn, turn)
        before = len(board.sent)
        early = board.send(traffic(200))
        free = {number for number, (each, _) in enumerate(board.sent) if each.probe or each.path == OTHER}
        assert early.keys() == {number for number in free if number >= before}
        assert board.shell.waited() == (200 - len(early), 0)
        board.start(traffic(200))
        assert board.shell.let_go()
        assert len(early) + len(board.send([])) == 400
        board.shell.hold()
    assert board.shell.totals() == (1200, 1200, 0, {})


@pytest.mark.parametrize("gap", [1, 2, 5, 11, 23, 29])
def test_a_release_on_a_busy_line_ends_and_loses_nothing(rig, gap):
    """Far more wait than a region's queue takes, and the path's own packets keep coming."""
    board, random = _holding(rig()), Random(gap)
    board.cores[0].stalls = 0.5
    assert not board.send(Packet(HELD, frame(random, 40)) for _ in range(600))
    board.start(Packet(random.choice([HELD, OTHER]), frame(random, 40), gap=gap + 2) for _ in range(9000 // (gap + 3)))
    assert board.shell.let_go()
    assert board.waiting, "it ended only when the line fell silent"
    assert len(board.send([])) == len(board.sent)


def test_a_hold_delays_no_other_path(rig):
    def latency():
        board.start([Packet(OTHER, frame(random, 64))])
        began = board.state.cycle
        return next(iter(board.finish().values())).first - began

    board, random = rig(), Random(1)
    board.shell.set_paths(ROUTES)
    usual = latency()
    board.shell.hold()
    board.send([Packet(HELD, frame(random, 1500))] * 100)
    assert latency() == usual


def test_a_full_room_loses_the_newest_and_counts_them(rig):
    board, random = _holding(rig()), Random(1)
    board.send([Packet(HELD, frame(random, 9000))] * 130)
    queued, lost = board.shell.waited()
    assert (queued, lost) == (116, 14)
    assert list(board.send([Packet(OTHER, frame(random, 64))])) == [130]
    assert board.shell.let_go()
    assert list(board.send([])) == list(range(queued))
    board.shell.hold()
    assert board.shell.waited() == (0, 0)


def test_a_line_with_no_gap_does_not_keep_packets_waiting_for_ever(rig):
    board, random = _holding(rig()), Random(1)
    board.send([Packet(HELD, frame(random, 40))] * 2)
    board.start([Packet(OTHER, frame(random, 1500))] * 500)
    assert board.shell.let_go()
    assert board.waiting
    assert len(board.send([])) == 502


def test_packets_take_the_route_that_their_path_has_when_they_are_let_go(rig):
    board, random = _holding(rig()), Random(1)
    board.send(Packet(path, frame(random, 64)) for path in (HELD, BACK))
    board.shell.set_paths({(HELD, 0): (new := Route(False, ((2, 3),), held=True))}, [(BACK, 0)])
    board.sent[0] = board.sent[0][0], new
    assert board.shell.let_go()
    assert (list(board.send([])), board.shell.totals().drops) == ([0], {"unknown_path": 1})


def test_a_new_host_empties_the_room(rig):
    board = _holding(rig())
    board.send([Packet(HELD, bytes(64))] * 5)
    assert (Shell(board).totals().drops, board.finish()) == ({"unknown_path": 5}, {})
