"""One seat's lease on one pool, kept true both in the store and on the device.

A port that the seat may give out, or that a flow holds there, is in its claim. It enters the claim before it reaches
the device, and leaves it only after the device has let it go.
"""

import time
from concurrent.futures import Future
from typing import Any

from nfweave.models.rules import NAT_PORTS_PER_ADDRESS
from nfweave.models.stocks import Holding, Pool, Seat, Stock
from nfweave.state.nat.claims import Claims
from nfweave.state.nat.resting import Resting
from nfweave.state.nat.shares import Outlook, Terms, plan
from nfweave.state.nat.times import Times
from nfweave.state.proxy import StateProxy
from nfweave.state.shards import Epoch

_BUSY_SECONDS = 5


class Lease:
    """Each renewal is `begin`, and then `finish` if the store answers. Both raise DriverError if the seat is lost."""

    def __init__(self, proxy: StateProxy, seat: Seat, pool: Pool, holder: str, times: Times) -> None:
        self.pool, self.claims = pool, Claims(proxy, pool, holder, times)
        self._seat, self._times, self._start = seat, times, int(holder[-2:], 16)
        self.holding = Holding()
        self._resting = Resting(times.rest, time.monotonic())
        self._asked, self._sent, self._wanted = 0, 0.0, False
        self._unmet = 0, 0
        self._stays = time.monotonic() + times.rest
        """Its peers may tell an empty store of its last claim, so it says for a while that it has left."""
        self._settled: Outlook | None = None
        """What was last found to need no change."""
        self.until = 0.0
        self.ran_low = float("-inf")
        self.open = False
        """The store could tell which ports are free, when it last answered."""
        self.served = False
        """It has had its turn to ask for ports, or must wait long for it."""
        self.unanswered = False

    @property
    def claimed(self) -> int:
        return self._resting.ports | self.holding.held | self.holding.spare

    @property
    def over(self) -> bool:
        return not (self._wanted or self.claimed) and self.claims.empty and self._sent >= self._stays

    @property
    def within_reach(self) -> int:
        """How many ports are spare here, or free and not reserved by another chain."""
        return NAT_PORTS_PER_ADDRESS - (self._taken | self.holding.held).bit_count() - self._unmet[0]

    @property
    def _taken(self) -> int:
        return self._resting.ports | self.claims.taken

    def lose(self) -> None:
        """Its seat is lost, and may have given out any spare port. So they all rest."""
        self._seat = Stock()
        self._resting.add(self._asked)

    def begin(self, terms: Terms | None, epoch: Epoch, period: float) -> Future[Any]:
        """With no `terms` for its pool it gives up what is spare, and keeps only what flows have had."""
        self._asked, self._wanted = 0, bool(terms and terms.covers(self.pool))
        self._swap()
        surplus = 0 if self._wanted else self.holding.spare
        if terms and self._wanted and self.open and self.claims.epoch == epoch.name:
            self._asked, surplus = self._plan(terms)
            self.served = True
        if surplus:
            self._swap(revoke=surplus)
        self._sent = time.monotonic()
        if not (terms and self._wanted):
            self._settled = None
            return self.claims.write(self.claimed, None, epoch.name)
        self._stays = self._sent + self._times.rest
        return self.claims.write(self.claimed | self._asked, 3 * period, epoch.name, terms.reserved_in(self.pool))

    def finish(self, reply: list[list[Any]], epoch: Epoch) -> bool:
        """Whether to renew again at once, as it has not had all that it could."""
        times, claims, was_open = self._times, self.claims, self.open and self.claims.epoch == epoch.name
        claims.read(reply, epoch.name)
        age = self._sent - epoch.began
        self.open, self.unanswered = age >= times.grace and claims.whole, False
        self.served |= not self._wanted or (age >= times.grace and not self.open)
        grant = self._asked & ~claims.taken if self.open else 0
        if not self._wanted:
            self.until = 0
        elif self.open or self._sent < self.until:  # a lease that has lapsed may be another's by now
            self.until = self._sent + times.lease * 0.9
        self._swap(grant, self.holding.spare & claims.taken, self.until)
        if self.open:
            self._resting.age(self._sent, heard=self._sent - claims.overdue)
        return self._wanted and self.open and (not was_open or grant != self._asked)

    def _plan(self, terms: Terms) -> tuple[int, int]:
        claims, busy = self.claims, time.monotonic() - self.ran_low < _BUSY_SECONDS
        self._unmet = claims.unmet(self.claimed, terms.reserved_in(self.pool))
        others = self._taken, claims.lapsed, self._unmet, len(claims.holders)
        outlook = Outlook(self.pool, terms, self.holding, *others, busy, self._start)
        change = (0, 0) if outlook == self._settled else plan(outlook)
        self._settled = None if any(change) else outlook
        return change

    def _swap(self, grant: int = 0, revoke: int = 0, until: float | None = None) -> None:
        found = self._seat.swap(self.pool, grant, revoke, until)
        self._resting.add((self.holding.held | self.holding.spare) & ~(found.held | found.spare))
        self.holding = found.after(grant, revoke)
