"""The host's side of the cuckoo table in flows.p4.

Changes are planned on a copy of the cells, and then written only if no packet has changed those meanwhile.
"""

from collections.abc import Callable, Sequence
from functools import lru_cache
from ipaddress import IPv4Address
from itertools import compress, pairwise
from typing import TypeAlias

from nfweave.models.flows import FlowKey
from nfweave.models.p4.changes import Swap
from nfweave.models.p4.interpreter import digest
from nfweave.models.p4.memory import Memory

Cell: TypeAlias = tuple[int, ...]
"""What the table's registers have at one index. The first two are `ends` and `ports`."""
Tag: TypeAlias = tuple[int, int]
"""A key as those two have it."""

TAG_BITS = 48
_LONGEST_MOVE = 64
_TOGETHER = 24
"""Cells that are worth a swap. Each swap has a cost of its own, and packets wait for a long one."""


def tag_of(key: FlowKey, side: int = 1) -> Tag:
    return int(key.src) << 32 | int(key.dst), side << 40 | key.proto << 32 | key.src_port << 16 | key.dst_port


def tag_in(cell: Cell) -> Tag:
    return cell[0], cell[1] % (1 << TAG_BITS)


def key_of(ends: int, ports: int) -> FlowKey:
    src, dst = map(IPv4Address, divmod(ends, 1 << 32))
    return FlowKey(src, dst, ports >> 32 & 0xFF, ports >> 16 & 0xFFFF, ports & 0xFFFF)


def way_bits(keys: int) -> int:
    """A quarter full at most. Two ways begin to fail near a half."""
    return max(10, (2 * keys - 1).bit_length())


@lru_cache(maxsize=1 << 12)
def places(tag: Tag, bits: int) -> tuple[int, int]:
    crc = digest("crc32c", tag[0].to_bytes(8) + tag[1].to_bytes(TAG_BITS // 8))
    way, high = 1 << bits, crc >> 32 - bits
    return (crc + high) % way, way + (high - (crc >> 3)) % way


class Cells:
    """They are read as they are needed, unless `read_all` has been called."""

    def __init__(self, memory: Memory, registers: Sequence[str], bits: int, is_free: Callable[[Cell], bool]) -> None:
        self.memory, self._registers, self._bits, self._is_free = memory, registers, bits, is_free
        self._empty = (0,) * len(registers)
        self._known: dict[int, Cell] = {}
        self._complete = False
        self._before: dict[int, Cell] = {}
        """The cells that the change being planned rests on, as they were."""
        self.evicted: list[Cell] = []
        """Those of ended flows that the changes write over."""

    def read_all(self) -> None:
        columns = self.memory.read_together(self._registers)
        indices = list(compress(range(len(columns[1])), columns[1]))
        self._known = dict(
            zip(indices, zip(*(map(each.__getitem__, indices) for each in columns), strict=True), strict=True)
        )
        self._complete = True

    def read_places(self, tags: Sequence[Tag]) -> None:
        """Those of all these keys at once."""
        if not self._complete:
            indices = list({index for tag in tags for index in places(tag, self._bits)}.difference(self._known))
            self._known.update(zip(indices, self.memory.rows(self._registers, indices), strict=True))

    def taken(self, *, ended: bool = False) -> list[Cell]:
        """After `read_all`. With `ended`, those too that still hold what an ended flow left."""
        return [cell for cell in self._known.values() if (cell[1] if ended else not self._is_free(cell))]

    def __getitem__(self, index: int) -> Cell:
        if not self._complete and index not in self._known:
            self._known[index] = self.memory.rows(self._registers, [index])[0]
        return self._known.get(index, self._empty)

    def __setitem__(self, index: int, cell: Cell) -> None:
        if index not in self._before:
            self._before[index] = self[index]
        self._known[index] = cell

    def get(self, tag: Tag) -> Cell | None:
        index = self._index(tag)
        return None if index is None or self._is_free(self[index]) else self[index]

    def remove(self, tag: Tag) -> None:
        if (index := self._index(tag)) is not None:
            self[index] = self._empty

    def put(self, cell: Cell) -> bool:
        """False if there is no room."""
        if (index := self.room(tag_in(cell))) is not None:
            self[index] = cell
        return index is not None

    def room(self, tag: Tag) -> int | None:
        """The key's cell, or else one of its places that is free, after moving other flows if need be."""
        if (index := self._index(tag)) is not None:
            return index
        own = places(tag, self._bits)
        paths = [[index] for index in own]
        for _ in range(_LONGEST_MOVE):
            for path in paths:
                if self._is_free(self[path[-1]]):
                    for source, target in reversed(list(pairwise(path))):
                        self[target], self[source] = self[source], self._empty
                    for index in own:  # a packet must not put the key in the other meanwhile
                        self._before.setdefault(index, self[index])
                    return path[0]
            onward = (sum(places(tag_in(self[path[-1]]), self._bits)) - path[-1] for path in paths)
            paths = [[*path, index] for path, index in zip(paths, onward, strict=True) if index not in path]
        return None

    @property
    def due(self) -> bool:
        """Enough has been planned for one `change`."""
        return len(self._before) >= _TOGETHER

    def change(self, restless: Sequence[str] = ()) -> Swap:
        """What has been planned since the last call. It holds though packets change a live flow's `restless`."""
        steps: list[tuple[str, int, int | None, int]] = []
        for index, before in self._before.items():
            after, free = self[index], self._is_free(before)
            if free and before[1] and after != before:
                self.evicted.append(before)
            # Of a cell that stays as it is, only the key matters.
            registers = self._registers[:2] if after == before else self._registers
            for register, old, new in zip(registers, before, after, strict=False):
                steps.append((register, index, old if free or register not in restless else None, new))
        self._before = {}
        return steps

    def _index(self, tag: Tag) -> int | None:
        for index in places(tag, self._bits):
            if (cell := self[index])[0] == tag[0] and tag_in(cell) == tag:
                return index
        return None
