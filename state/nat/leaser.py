"""The thread that keeps all of one device's seats in ports."""

import heapq
import logging
import time
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Future
from contextlib import suppress
from functools import partial
from itertools import count
from threading import Condition, Thread
from typing import Any

from nfweave.models.drivers import DriverError, Event
from nfweave.models.stocks import News, Pool, Seat
from nfweave.state.errors import StoreError
from nfweave.state.nat.alerts import Alerts
from nfweave.state.nat.lease import Lease
from nfweave.state.nat.post import Post
from nfweave.state.nat.shares import Terms
from nfweave.state.nat.tenancy import Tenancy
from nfweave.state.nat.times import Times
from nfweave.state.proxy import StateProxy
from nfweave.state.shards import Epoch

log = logging.getLogger(__name__)

_TICK, _BUSY_TICK = 0.01, 0.002
_AT_ONCE = 32
"""Leases in one round, so that one which runs low is not long behind the others."""
_RENEWALS_A_SECOND = 100
_BACKOFF, _PATIENCE = 0.1, 5

_Key = tuple[Tenancy, Pool]


class Leaser:
    """`news` gives what seats have had to say since it was last called. Any thread may call the methods."""

    times = Times()

    def __init__(
        self, proxy: StateProxy, news: Callable[[], Mapping[Seat, News]], emit: Callable[[Event], None]
    ) -> None:
        self._proxy, self._news, self._alerts = proxy, news, Alerts(emit)
        self._changed = Condition()
        """It guards the next four. The rest are the thread's."""
        self._wishes: dict[str, dict[Seat, Terms]] = {}
        self._seats: dict[str, dict[Seat, Terms]] = {}
        self._unserved: set[str] = set()
        self._closing = False
        self._tenancies: dict[Seat, Tenancy] = {}
        self._chains: dict[str, list[Tenancy]] = {}
        self._due: dict[_Key, float] = {}
        self._agenda: list[tuple[float, int, _Key]] = []
        """A heap. An entry counts only if `_due` agrees."""
        self._serial = count()
        self._barren: dict[_Key, float] = {}
        """Those that last got nothing, and when they may hurry again."""
        self._post = Post(proxy, self.times, self._chains)
        self._epoch: Epoch | None = None
        self._thread = Thread(target=self._run, name="leaser", daemon=True)
        self._thread.start()

    def follow(self, chain: str, seats: Mapping[Seat, Terms]) -> None:
        """These are all that the chain has now. Any other gives up its ports, and is then closed."""
        with self._changed:
            if seats != (earlier := self._seats.get(chain, {})):
                # Each new seat is kept, even one that goes before the thread has seen it.
                self._wishes[chain] = self._wishes.get(chain, {}) | dict(seats)
                self._seats[chain] = dict(seats)
                if any(seat not in earlier or earlier[seat].public != each.public for seat, each in seats.items()):
                    self._unserved.add(chain)
                self._changed.notify_all()

    def wait(self, chain: str) -> None:
        """Until the chain's new seats have their first ports, unless the store cannot give them soon."""
        with self._changed:
            self._changed.wait_for(lambda: chain not in self._unserved, self.times.grace + _PATIENCE)

    def describe(self, chains: Mapping[str, Mapping[str, dict[str, Any]]]) -> None:
        """Add `ports` to what a device's `inspect` says of each NAT."""
        for chain, instances in chains.items():
            for tenancy in self._chains.get(chain, ()):
                if tenancy.terms and tenancy.instance in instances:
                    ports: Counter[str] = Counter(instances[tenancy.instance].get("ports"))
                    ports.update(tenancy.summary())
                    instances[tenancy.instance]["ports"] = dict(ports)

    def close(self) -> None:
        """Spare ports go back to the store, if it answers. Those of flows stay claimed until the lease lapses."""
        with self._changed:
            self._closing = True
            self._changed.notify_all()
        self._thread.join()

    def _run(self) -> None:
        pause = 0.0
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._closing or self._wishes, pause if self._tenancies else None)
                self._take_wishes()
                if self._closing:
                    break
            try:
                pause = self._round()
            except Exception:  # leases must still be renewed
                log.exception("Could not lease NAT ports")
                pause = _BACKOFF
        if self._epoch:
            for tenancy in self._tenancies.values():
                tenancy.terms = None
            self._renew(list(self._due), self._epoch)

    def _take_wishes(self) -> None:
        for chain, wished in self._wishes.items():
            for seat in wished.keys() - self._tenancies.keys():
                self._tenancies[seat] = tenancy = Tenancy(chain, seat, wished[seat])
                self._chains[chain] = [*self._chains.get(chain, ()), tenancy]
            for tenancy in self._chains.get(chain, ()):
                if tenancy.terms:
                    tenancy.terms, tenancy.ended = self._seats[chain].get(tenancy.seat), time.monotonic()
                    terms = tenancy.terms or wished.get(tenancy.seat)
                    for pool in dict.fromkeys((*(terms.pools if terms else ()), *tenancy.leases)):
                        self._plan((tenancy, pool), tenancy.ended)
            if not self._seats[chain]:
                del self._seats[chain]
        self._wishes.clear()

    def _round(self) -> float:
        """Gives how long to pause."""
        status, now = self._proxy.status, time.monotonic()
        epoch = status.epoch if status.up else None
        if epoch and not (self._epoch and self._epoch.name == epoch.name):
            for key in self._due:
                self._plan(key, now)
            for tenancy in self._tenancies.values():
                tenancy.retell()
        self._epoch = epoch
        news = {self._tenancies[seat]: each for seat, each in self._news().items() if seat in self._tenancies}
        for tenancy, each in news.items():
            self._hear(tenancy, each, now)
        if epoch:
            self._renew(list(self._take_due(now)), epoch)
            self._post.carry(news, now, epoch.name, partial(self._reply, epoch))
        else:
            self._agenda.clear()
            self._forget_the_departed(now)
        self._announce_the_served()
        if self._agenda and self._agenda[0][0] <= time.monotonic():
            return 0
        return _BUSY_TICK if any(each.wanting for each in news.values()) else _TICK

    def _hear(self, tenancy: Tenancy, news: News, now: float) -> None:
        tenancy.bound += news.bound
        tenancy.refused += news.refused
        for pool in news.wanting:
            self._plan((tenancy, pool), self._barren.get((tenancy, pool), 0))
            tenancy.leases[pool].ran_low = now
        if news.refused:
            self._alerts.refused(tenancy, news.wanting, now, away=not self._epoch)

    def _plan(self, key: _Key, when: float) -> None:
        """It is renewed by then."""
        tenancy, pool = key
        if pool not in tenancy.leases:
            tenancy.leases[pool] = Lease(self._proxy, tenancy.seat, pool, tenancy.holder, self.times)
        self._due[key] = when = min(when, self._due.get(key, when))
        heapq.heappush(self._agenda, (when, next(self._serial), key))

    def _take_due(self, now: float) -> Iterator[_Key]:
        taken = 0
        while self._agenda and self._agenda[0][0] <= now and taken < _AT_ONCE:
            when, _, key = heapq.heappop(self._agenda)
            if self._due.get(key) == when:
                self._due[key], taken = float("inf"), taken + 1
                yield key

    def _renew(self, keys: list[_Key], epoch: Epoch) -> None:
        period = min(max(self.times.renewal, len(self._due) / _RENEWALS_A_SECOND), self.times.slowest_renewal)
        calls: list[tuple[_Key, Lease, Future[Any]]] = []
        for key in keys:
            self._plan(key, time.monotonic() + period)
        for key in keys:
            tenancy, lease = key[0], key[0].leases[key[1]]
            with tenancy.using():
                calls.append((key, lease, lease.begin(tenancy.terms, epoch, period)))
        for key, lease, call in calls:
            if (reply := self._reply(epoch, call)) is None:
                lease.served = lease.unanswered = True
            else:
                with key[0].using():
                    self._finish(key, lease, reply, epoch)

    def _finish(self, key: _Key, lease: Lease, reply: Any, epoch: Epoch) -> None:
        tenancy, before = key[0], lease.holding.spare
        again = lease.finish(reply, epoch)
        tenancy.meet(lease)
        now, opening = time.monotonic(), epoch.began + self.times.grace
        self._alerts.renewed(tenancy, lease, now)
        self._barren[key] = 0 if lease.holding.spare & ~before else now + _BACKOFF
        if again:
            self._plan(key, now)
        elif not lease.open and now < opening:
            self._plan(key, opening)
        elif lease.over:
            self._drop(key)

    def _reply(self, epoch: Epoch, call: Future[Any]) -> Any:
        """None unless the store answered, in this epoch."""
        with suppress(StoreError):
            reply, now = call.result(), self._proxy.status.epoch
            return reply if now and now.name == epoch.name else None
        return None

    def _drop(self, key: _Key) -> None:
        tenancy, pool = key
        del self._due[key], tenancy.leases[pool]
        self._barren.pop(key, None)
        if not (tenancy.leases or tenancy.terms):
            del self._tenancies[tenancy.seat]
            self._chains[tenancy.chain] = [each for each in self._chains[tenancy.chain] if each is not tenancy]
            if not self._chains[tenancy.chain]:
                del self._chains[tenancy.chain]
            with suppress(DriverError):
                tenancy.seat.close()

    def _forget_the_departed(self, now: float) -> None:
        """The store has been away for so long that their claims have lapsed."""
        for tenancy in [each for each in self._tenancies.values() if not each.terms]:
            for pool in list(tenancy.leases) if now - tenancy.ended > self.times.lease else ():
                self._drop((tenancy, pool))

    def _announce_the_served(self) -> None:
        if not self._unserved:
            return
        with self._changed:
            for chain in self._unserved - self._wishes.keys():
                leases = (lease for each in self._chains.get(chain, ()) if each.terms for lease in each.leases.values())
                if not self._epoch or all(lease.served for lease in leases):
                    self._unserved.remove(chain)
                    self._changed.notify_all()
