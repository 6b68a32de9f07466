"""The path table, and the host's cuckoo hashing."""

from random import Random

import pytest

from nfweave.fpga.host.cuckoo import arranged, places
from nfweave.fpga.host.shell import MAX_HOPS, Route
from nfweave.models.drivers import RefusedError
from tests.fpga.shell.rig import Packet, frame


def _keys(kind, random, count):
    if kind == "random":
        return [random.getrandbits(32) for _ in range(count)]
    step, visits = {"in a row": (1, 1), "every 256th": (256, 1), "three visits": (1, 3)}[kind]
    first = random.randrange(1, 1 << 20)
    return [first + number // visits * step << 8 | 255 - 2 * (number % visits) for number in range(count)]


@pytest.mark.parametrize("kind", ["random", "in a row", "every 256th", "three visits"])
def test_nine_tenths_of_the_table_can_be_filled(kind):
    for seed in range(3):
        keys = _keys(kind, Random(seed), 921)
        table = arranged({}, keys, 1024)
        assert sorted(table.values()) == sorted(keys)
        assert all(place in places(key, 1024) for place, key in table.items())


def test_the_hardware_finds_every_path_of_a_full_table(rig):
    board, random = rig(128), Random(1)
    steps = [(key >> 8, key % 255) for key in _keys("random", random, 900)]
    board.shell.set_paths({step: Route(n % 2 == 1, ((n % 2, n % 256),)) for n, step in enumerate(steps)})
    board.shell.set_paths({}, steps[:100])
    left = board.send(Packet(path, frame(random, 20), position) for path, position in steps)
    assert sorted(left) == list(range(100, 900))


def test_a_change_under_traffic_takes_effect_at_one_instant_and_hides_no_path(rig):
    board, random = rig(), Random(1)
    steps = [(path, 0) for path in range(1, 41)]
    board.shell.set_paths(dict.fromkeys(steps, Route(False, ((0, 0),))))
    board.start(Packet(1 + number % 40, frame(random, 100)) for number in range(8000))
    new = Route(True, ((1, 1),))
    board.shell.set_paths(dict.fromkeys(steps, new))
    left = board.finish()
    first = min(number for number, each in left.items() if each.frame != board.expected(number))
    board.sent[first:] = [(packet, new) for packet, _ in board.sent[first:]]
    assert 0 < first < len(board.checked(left)) == 8000


@pytest.mark.parametrize(
    ("routes", "why"),
    [
        ({(path, 0): Route(False, ()) for path in range(2, 1027)}, "no room for 1,026"),
        ({(2, 0): Route(False, ((0, 0),) * (MAX_HOPS + 1))}, "limit is 6"),
        ({(2, 0): Route(False, ((4, 0),))}, "no region 4"),
        ({(2, 0): Route(False, ((0, 64),))}, "no slot 64"),
        ({(2, 255): Route(False, ())}, "position 255"),
        ({(1 << 24, 0): Route(False, ())}, "path 16777216"),
    ],
)
def test_what_does_not_fit_is_refused_and_changes_nothing(rig, routes, why):
    board = rig()
    board.route(1, 0)
    with pytest.raises(RefusedError, match=why):
        board.shell.set_paths(routes, [(1, 1)])
    assert list(board.send(Packet(path, bytes(60)) for path in (1, 2))) == [0]
