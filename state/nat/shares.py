"""How many ports a seat keeps ahead of its flows, and which.

Each low byte is weighed apart. A replica can use only the low bytes whose flow hash leads back to it, so its lease
grows in just the rows that its flows draw on, and leaves the rest to the others.
"""

from functools import cache
from ipaddress import IPv4Network
from math import ceil
from typing import NamedTuple

from nfweave.models.connections import ICMP, TCP
from nfweave.models.flows import HASHES
from nfweave.models.holdings import ChainConfig
from nfweave.models.ports import ADDRESSES_USED, HIGH_BYTES
from nfweave.models.stocks import Holding, Pool, from_rows, rows_of

_AHEAD = {TCP: 32, 17: 32, ICMP: 4}
"""Of a row's 252, while ports are plentiful."""
_ROW = (1 << 256) - 1


class Terms(NamedTuple):
    instance: str
    public: IPv4Network
    reserved: int = 0
    """The flows that its chain has reserved, had it all flow hashes."""

    @classmethod
    def of(cls, config: ChainConfig, instance: str, public: str) -> "Terms":
        routes = {
            visit.hashes
            for visits in config.paths.values()
            for visit in visits
            if any(task.instance == instance for stage in visit.stages for task in stage)
        }
        hashes = min(sum(high - low for low, high in routes), HASHES) or HASHES
        return cls(instance, IPv4Network(public), config.roles[instance].flows * HASHES // hashes)

    @property
    def addresses(self) -> range:
        first = int(self.public.network_address)
        return range(first, first + min(self.public.num_addresses, ADDRESSES_USED))

    @property
    def pools(self) -> list[Pool]:
        return [Pool(address, proto) for proto in _AHEAD for address in self.addresses]

    @property
    def first_pool(self) -> Pool:
        return Pool(self.addresses[0], TCP)

    def reserved_in(self, pool: Pool) -> int:
        return 0 if pool.proto == ICMP else ceil(self.reserved / len(self.addresses))

    def covers(self, pool: Pool) -> bool:
        return pool.address in self.addresses and pool.proto in _AHEAD


class Outlook(NamedTuple):
    """All that a plan depends on."""

    pool: Pool
    terms: Terms
    holding: Holding
    taken: int
    """By other holders, or resting here."""
    lapsed: int
    unmet: tuple[int, int]
    """Of the ports that chains have reserved: how many are still owed to the others, and to its own."""
    holders: int
    """The others."""
    busy: bool
    """It has lately run low, so it takes the last ports of the rows that it uses. An idle seat gives those up."""
    start: int
    """The high byte that it takes from. Seats differ in it, so two that ask at once seldom clash."""


def plan(outlook: Outlook) -> tuple[int, int]:
    """The ports to ask for, and the spare ones to give up."""
    pool, terms, holding, taken, lapsed, unmet, holders, busy, start = outlook
    reserved, theirs, ours = (ceil(each / 256) for each in (terms.reserved_in(pool), *unmet))

    @cache  # idle rows are alike
    def row(held: int, spare: int, taken: int, lapsed: int) -> tuple[int, int]:
        free, has, used = HIGH_BYTES & ~(held | spare | taken), spare.bit_count(), held.bit_count()
        within_reach = max(free.bit_count() - theirs, min(free.bit_count(), ours)) + has
        # An idle share shrinks with each holder, so that a device which keeps crashing cannot drain the pool.
        idle = min(max(_AHEAD[pool.proto], reserved - used), within_reach // (holders + 2))
        last = min(within_reach, 1) if busy and (used or not holding.held) else 0
        wanted = max(idle, min(used, within_reach // 3), last)
        if has > 2 * wanted:
            return 0, _some(spare, has - wanted, start)
        if has >= wanted:
            return 0, 0
        return _some(free & ~lapsed or free, wanted - has, start), 0

    asked, surplus = zip(*map(row, *map(rows_of, (*holding, taken, lapsed))), strict=True)
    return from_rows(list(asked)), from_rows(list(surplus))


def _some(row: int, count: int, start: int) -> int:
    """Its first `count` bits from `start` on, and round again."""
    turned = rest = (row >> start | row << 256 - start) & _ROW
    for _ in range(count):
        rest &= rest - 1
    turned ^= rest
    return (turned << start | turned >> 256 - start) & _ROW
