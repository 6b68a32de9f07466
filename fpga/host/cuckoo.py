"""Finds each path a place in the shell's table, by cuckoo hashing. A key has one possible place in each way."""

from collections import deque
from collections.abc import Iterable
from typing import NamedTuple

from nfweave.fpga.registers import block

_CONSTANTS = block("shell").constants
SEEDS = [_CONSTANTS[f"path_seed_{way}"] for way in range(_CONSTANTS["path_ways"])]


class Place(NamedTuple):
    way: int
    bucket: int


class FullError(Exception):
    """No arrangement of the keys has room for this one."""


def places(key: int, entries: int) -> list[Place]:
    bits = range((entries // len(SEEDS) - 1).bit_length())
    return [
        Place(way, sum(((key & (seed << i | seed >> 32 - i)).bit_count() & 1) << i for i in bits))
        for way, seed in enumerate(SEEDS)
    ]


def arranged(held: dict[Place, int], keys: Iterable[int], entries: int) -> dict[Place, int]:
    """A table of exactly these keys, in which as few as can be have moved from where `held` has them."""
    wanted = set(keys)
    table = {place: key for place, key in held.items() if key in wanted}
    for key in sorted(wanted.difference(table.values())):
        _insert(table, key, entries)
    return table


def _insert(table: dict[Place, int], key: int, entries: int) -> None:
    """Search outwards for a free place, then move each key on the way there one step along."""
    came_from: dict[Place, Place | None] = dict.fromkeys(places(key, entries))
    frontier = deque(came_from)
    while frontier:
        place = frontier.popleft()
        if place not in table:
            while (earlier := came_from[place]) is not None:
                table[place], place = table[earlier], earlier
            table[place] = key
            return
        for other in places(table[place], entries):
            if other not in came_from:
                came_from[other] = place
                frontier.append(other)
    raise FullError
