"""Leased NAT ports as a device holds them. state/nat decides which, and nodes/dpdk's leases.c is the server's Stock."""

import struct
import time
from collections.abc import Callable, Collection, Mapping
from threading import Lock
from typing import NamedTuple, Protocol

MAPPING = struct.Struct("!IHBIH")
"""An inside address, port and protocol, then its outside address and port."""
MOST_TOLD = 16384
"""New mappings between two readings. The rest are told when all are."""
MOST_HINTS = 1 << 20
SET_BYTES = 8192
_NONE = [0] * 256

Inside = tuple[int, int, int]
Outside = tuple[int, int]


class Pool(NamedTuple):
    """The ports of one protocol on one public address."""

    address: int
    proto: int


class Holding(NamedTuple):
    """Sets of a pool's ports. Each is an integer with a row of 256 bits for each low byte, and a bit for each high."""

    held: int = 0
    """By flows."""
    spare: int = 0
    """For new flows. A port that has been given out does not come back here when its flows end."""

    def after(self, grant: int, revoke: int) -> "Holding":
        return Holding(self.held, (self.spare | grant & ~self.held) & ~revoke)


class News(NamedTuple):
    wanting: Collection[Pool] = ()
    """They run low, or have no lease."""
    mappings: bytes = b""
    bound: int = 0
    refused: int = 0
    """Packets that found no port for their flow."""


class Seat(Protocol):
    """One chain's ports in one table of a device. It answers after its chain has left, until it is closed.

    Times are time.monotonic's. It raises DriverError once the table is lost.
    """

    def swap(self, pool: Pool, grant: int = 0, revoke: int = 0, until: float | None = None) -> Holding:
        """Change the spare ports, and the time until which they may be given out. Gives what it had before."""

    def tell(self, telling: bool) -> None:
        """Whether its news are to have new mappings."""

    def mappings(self, cursor: int) -> tuple[bytes, int]:
        """A page of all that it has, and the next cursor. The first cursor and the last are 0."""

    def hint(self, mappings: bytes, until: float) -> None:
        """What other seats have mapped. Until then, these inside endpoints may be given the same here."""

    def close(self) -> None: ...


def rows_of(ports: int) -> list[int]:
    packed = ports.to_bytes(SET_BYTES, "little")
    return [int.from_bytes(packed[at : at + 32], "little") for at in range(0, SET_BYTES, 32)]


def from_rows(rows: list[int]) -> int:
    return int.from_bytes(b"".join([row.to_bytes(32, "little") for row in rows]), "little")


class Holder(Protocol):
    def held(self, pool: Pool) -> int: ...

    def mapped(self) -> Mapping[Inside, Outside]: ...


class _Lent:
    def __init__(self) -> None:
        self.rows, self.marks, self.until = [0] * 256, [0] * 256, 0.0


class Stock:
    """The seat of a device whose host chooses its ports. `ring` is told when there is news."""

    def __init__(self, ring: Callable[["Stock"], object] = lambda _: None) -> None:
        self.lock = Lock()
        """The holder has it for `spare`, `hinted` and `spend`, and until it holds what it chose."""
        self.holder: Holder | None = None
        self._ring = ring
        self._lent: dict[Pool, _Lent] = {}
        self._hints: dict[Inside, tuple[Outside, float]] = {}
        self._purged = 0.0
        self._wanting: set[Pool] = set()
        self._told: list[bytes] | None = None
        self._bound = self._refused = 0

    def spare(self, pool: Pool) -> list[int]:
        """By low byte."""
        lent = self._lent.get(pool)
        return lent.rows if lent and time.monotonic() < lent.until else _NONE

    def hinted(self, inside: Inside) -> Outside | None:
        outside, until = self._hints.get(inside, (None, 0))
        return outside if time.monotonic() < until else None

    def spend(self, pool: Pool, port: int) -> None:
        """A flow has the port, from here or from elsewhere."""
        lent, low, bit = self._lent.get(pool), port & 0xFF, 1 << (port >> 8)
        if not (lent and lent.until):
            self.want(pool)
        if lent and lent.rows[low] & bit:
            lent.rows[low] &= ~bit
            if lent.rows[low].bit_count() <= lent.marks[low]:
                self.want(pool)

    def want(self, pool: Pool) -> None:
        self._wanting.add(pool)
        self._ring(self)

    def count(self, mapping: tuple[Inside, Outside] | None, *, refused: bool = False) -> None:
        """A new flow, with any mapping that others may share."""
        self._bound, self._refused = self._bound + (not refused), self._refused + refused
        if mapping and self._told is not None and len(self._told) < MOST_TOLD:
            self._told.append(MAPPING.pack(*mapping[0], *mapping[1]))
        self._ring(self)

    def news(self) -> News:
        with self.lock:
            news = News(self._wanting, b"".join(self._told or ()), self._bound, self._refused)
            self._wanting, self._bound, self._refused = set(), 0, 0
            self._told = None if self._told is None else []
        return news

    def swap(self, pool: Pool, grant: int = 0, revoke: int = 0, until: float | None = None) -> Holding:
        with self.lock:
            lent = self._lent.get(pool) or self._lent.setdefault(pool, _Lent())
            before = Holding(self.holder.held(pool) if self.holder else 0, from_rows(lent.rows))
            if grant or revoke:
                lent.rows = rows_of(before.after(grant, revoke).spare)
                lent.marks = [row.bit_count() * 3 // 4 for row in lent.rows]
            lent.until = lent.until if until is None else until
        return before

    def tell(self, telling: bool) -> None:
        with self.lock:
            self._told = (self._told or []) if telling else None

    def mappings(self, cursor: int) -> tuple[bytes, int]:
        mapped = self.holder.mapped() if self.holder else {}
        return b"".join(MAPPING.pack(*inside, *outside) for inside, outside in mapped.items()), 0

    def hint(self, mappings: bytes, until: float) -> None:
        if (now := time.monotonic()) - self._purged > 30:
            self._hints, self._purged = {key: each for key, each in self._hints.items() if each[1] > now}, now
        if len(self._hints) < MOST_HINTS:
            self._hints.update((each[:3], (each[3:], until)) for each in MAPPING.iter_unpack(mappings))

    def close(self) -> None:
        self._lent, self._hints = {}, {}
