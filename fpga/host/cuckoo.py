"""Finds each path a place in the shell's table, by cuckoo hashing. A key has one possible place in each way."""

from collections.abc import Iterable
from itertools import pairwise
from typing import NamedTuple

from nfweave.fpga.cuckoo import way_to_room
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
    way = way_to_room(places(key, entries), table, lambda place: places(table[place], entries))
    if not way:
        raise FullError
    for place, earlier in pairwise(way):
        table[place] = table[earlier]
    table[way[-1]] = key
