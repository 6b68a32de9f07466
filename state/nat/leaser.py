"""The thread that keeps all of one device's seats in ports."""

import heapq
import logging
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from itertools import count
from threading import Condition, Thread
from typing import Any

from nfweave.models.drivers import DriverError, Event
from nfweave.models.stocks import News, Pool, Seat
from nfweave.state.errors import StoreError
from nfweave.state.nat.lease import Lease
from nfweave.state.nat.mappings import Channel
from nfweave.state.nat.shares import Terms
from nfweave.state.nat.tenancy import Tenancy
from nfweave.state.nat.times import Times
from nfweave.state.proxy import StateProxy
from nfweave.state.shards import Epoch

log = logging.getLogger(__name__)

_TICK, _BUSY_TICK = 0.01, 0.002
_AT_ONCE = 32
"""Leases in one round, so that one which runs low is not long behind the others."""
_RENEWALS_A_SECOND, _PASSES_A_SECOND = 100, 500
_PASS_SECONDS = 0.025
_BACKOFF, _REPORT_SECONDS, _PATIENCE = 0.1, 10, 5

_Key = tuple[Tenancy, Pool]


class Leaser:
    """`news` gives what seats have had to say since it was last called. Any thread may call the methods."""

    times = Times()

    def __init__(
        self, proxy: StateProxy, news: Callable[[], Mapping[Seat, News]], emit: Callable[[Event], None]
    ) -> None:
        self._proxy, self._news, self._emit = proxy, news, emit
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
        self._channels: dict[str, Channel] = {}
        self._passed = 0.0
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
        """Spare ports go back to the store, if it answers. Those of flows stay claimed while ports rest."""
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
            self._pass_mappings(news, now, epoch)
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
        if news.refused and now - tenancy.reported >= _REPORT_SECONDS:
            tenancy.reported = now
            text = f"new flows are dropped, as {self._shortage(tenancy, news)}"
            where = {"instance": tenancy.instance, "block": "translate_source"}
            self._emit(Event("alert", tenancy.chain, where | {"kind": "no_ports", "key": None, "text": text}))

    def _shortage(self, tenancy: Tenancy, news: News) -> str:
        leases = [tenancy.leases[pool] for pool in news.wanting]
        if not self._epoch:
            return "the store is away and no leased port is left"
        if not all(lease.open for lease in leases):
            return "the store has just started, and waits to hear which ports are in use"
        return "no leased port is left: flows open faster than leases come, or the public address is used up"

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
        period = min(max(self.times.renewal, len(self._due) / _RENEWALS_A_SECOND), self.times.rest / 4)
        calls: list[tuple[_Key, Lease, Future[Any]]] = []
        for key in keys:
            self._plan(key, time.monotonic() + period)
        for key in keys:
            tenancy, lease = key[0], key[0].leases[key[1]]
            with self._using(tenancy):
                if not tenancy.lost:
                    calls.append((key, lease, lease.begin(tenancy.terms, epoch, period)))
                    continue
            calls.append((key, lease, lease.leave(epoch)))
        for key, lease, call in calls:
            tenancy = key[0]
            if (reply := self._reply(call, epoch)) is None:
                lease.served = True
            elif tenancy.lost:
                self._drop(key)
            else:
                with self._using(tenancy):
                    self._finish(key, lease, reply, epoch)

    def _finish(self, key: _Key, lease: Lease, reply: Any, epoch: Epoch) -> None:
        tenancy, before = key[0], lease.holding.spare
        again = lease.finish(reply, epoch)
        tenancy.meet(lease)
        now, opening = time.monotonic(), epoch.began + self.times.grace
        self._barren[key] = 0 if lease.holding.spare & ~before else now + _BACKOFF
        if again:
            self._plan(key, now)
        elif not lease.open and not lease.served:
            self._plan(key, opening)
        elif lease.over:
            self._drop(key)

    def _reply(self, call: Future[Any], epoch: Epoch) -> Any:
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

    def _pass_mappings(self, news: Mapping[Tenancy, News], read: float, epoch: Epoch) -> None:
        told: dict[str, list[tuple[str, bytes]]] = defaultdict(list)
        if read - self._passed >= max(_PASS_SECONDS, len(self._channels) / _PASSES_A_SECOND):
            self._passed, sharing = read, [each for each in self._tenancies.values() if each.peers and each.terms]
            self._channels = {
                each.chain: self._channels.get(each.chain) or Channel(self._proxy, each.chain, self.times)
                for each in sharing
            }
            for tenancy in sharing:
                own, ready = told[tenancy.chain], self._channels[tenancy.chain].ready(epoch.name)
                with self._using(tenancy):
                    if ready and (mappings := tenancy.retold(self.times.hint / 2)):
                        own.append((tenancy.holder, mappings))
        for tenancy, each in news.items():
            if each.mappings and tenancy.chain in self._channels:
                told[tenancy.chain].append((tenancy.holder, each.mappings))
        calls = {chain: self._channels[chain].begin(own, read, epoch.name) for chain, own in told.items()}
        for chain, call in calls.items():
            reply = self._reply(call, epoch)
            for holder, mappings, until in self._channels[chain].finish(reply) if reply else ():
                for tenancy in self._chains.get(chain, ()):
                    with self._using(tenancy):
                        if tenancy.terms and tenancy.holder != holder:
                            tenancy.seat.hint(mappings, until)

    def _announce_the_served(self) -> None:
        if not self._unserved:
            return
        with self._changed:
            for chain in self._unserved - self._wishes.keys():
                leases = (lease for each in self._chains.get(chain, ()) if each.terms for lease in each.leases.values())
                if not self._epoch or all(lease.served for lease in leases):
                    self._unserved.remove(chain)
                    self._changed.notify_all()

    @contextmanager
    def _using(self, tenancy: Tenancy) -> Iterator[None]:
        """Of a seat that is lost, any spare port may have been given out. So its whole claim is left to run out."""
        try:
            yield
        except DriverError:
            tenancy.lost, tenancy.terms, tenancy.ended = True, None, time.monotonic()
