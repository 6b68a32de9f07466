"""What a device's leaser keeps for one seat."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

from nfweave.models.drivers import DriverError
from nfweave.models.stocks import Pool, Seat
from nfweave.state.nat.claims import chain_of, new_holder
from nfweave.state.nat.lease import Lease
from nfweave.state.nat.shares import Terms


class Tenancy:
    def __init__(self, chain: str, seat: Seat, terms: Terms) -> None:
        self.chain, self.seat, self.instance = chain, seat, terms.instance
        self.terms: Terms | None = terms
        """None once its chain has left, or its seat is lost."""
        self.holder = new_holder(chain)
        """New for each seat, so one that starts again takes nothing for granted."""
        self.leases: dict[Pool, Lease] = {}
        self.ended = 0.0
        self.peers: frozenset[str] = frozenset()
        """The chain's other seats, on any device."""
        self.bound = self.refused = 0
        self.quiet: dict[str, float] = {}
        """By kind of alert: until when it is not raised again."""
        self._cursor, self._retelling = 0, 0.0

    @contextmanager
    def using(self) -> Iterator[None]:
        """Around whatever calls the seat."""
        try:
            yield
        except DriverError:
            self.terms, self.ended = None, time.monotonic()
            for lease in self.leases.values():
                lease.lose()

    def meet(self, lease: Lease) -> None:
        """Every seat of a chain claims its first pool, so that one shows who they are."""
        if self.terms is None:
            peers: frozenset[str] = frozenset()
        elif lease.pool == self.terms.first_pool:
            peers = frozenset(each for each in lease.claims.holders if chain_of(each) == chain_of(self.holder))
        else:
            return
        if bool(peers) != bool(self.peers):
            self.seat.tell(bool(peers))
        if peers - self.peers:
            self.retell()
        self.peers = peers

    def retell(self) -> None:
        self._cursor, self._retelling = 0, 0

    def retold(self, period: float) -> bytes:
        """The next page, if it is time to tell the peers everything again before their hints run out."""
        if not self._cursor:
            if (now := time.monotonic()) < self._retelling:
                return b""
            self._retelling = now + period
        mappings, self._cursor = self.seat.mappings(self._cursor)
        return mappings

    def summary(self) -> dict[str, int]:
        holdings = [lease.holding for lease in list(self.leases.values())]
        return {
            "held": sum(each.held.bit_count() for each in holdings),
            "spare": sum(each.spare.bit_count() for each in holdings),
            "bound": self.bound,
            "refused": self.refused,
        }
