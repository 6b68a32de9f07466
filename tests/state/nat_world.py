"""Leases against a real Redis, one step at a time, on a clock that the test moves."""

from concurrent.futures import Future
from contextlib import closing, contextmanager
from ipaddress import IPv4Address, IPv4Network
from itertools import count
from types import SimpleNamespace

from nfweave.models import stocks
from nfweave.models.flows import FlowKey
from nfweave.models.ports import Ports
from nfweave.models.stocks import MAPPING, Pool, Stock
from nfweave.state.nat import claims, lease
from nfweave.state.nat.lease import Lease
from nfweave.state.nat.shares import Terms
from nfweave.state.nat.times import Times
from nfweave.state.shards import Epoch

PUBLIC = IPv4Network("203.0.113.1")
POOL, TERMS, TIMES = Pool(int(PUBLIC[0]), 17), Terms("nat", PUBLIC), Times()
PERIOD = TIMES.slowest_renewal
ROW = 252
"""All flows have one flow hash, so this many ports are all that there are."""


class World:
    def __init__(self, redis):
        self.redis, self.now, self._serial = redis, 1000.0, count(1)
        self.restart()
        self.now += TIMES.grace

    def restart(self, snapshot=None):
        self.redis.flushall()
        if snapshot:
            self.redis.restore("pool", 0, snapshot)
        self.epoch = Epoch(f"epoch{next(self._serial)}", self.now)

    def snapshot(self):
        return self.redis.dump("pool")

    def run(self, script, keys, arguments):
        """As a Table's, with the test's time."""
        clock = f"{{{int(self.now)}, {int(self.now % 1 * 1e6)}}}"
        (future := Future()).set_result(
            self.redis.eval(script.replace("redis.call('TIME')", clock), 1, "pool", *arguments)
        )
        return future

    def seat(self, start=4, chain="web"):
        return Seat(self, f"{chain}.{next(self._serial):04x}{start:02x}")

    def key(self):
        return FlowKey(IPv4Address(0x0A000000 + next(self._serial)), IPv4Address("198.51.100.1"), 17, 40000, 53)

    def wait(self, seconds, *seats):
        """These seats go on renewing."""
        for _ in range(-int(-seconds // PERIOD)):
            self.now += PERIOD
            for seat in seats:
                seat.renew()


class Seat:
    def __init__(self, world, holder):
        self._world, self.stock, self.terms = world, Stock(), TERMS
        self._ports, self.flows = Ports(self.stock), {}
        self.lease = Lease(world, self.stock, POOL, holder, TIMES)

    def ask(self):
        """Gives what reads the answer."""
        epoch = self._world.epoch
        reply = self.lease.begin(self.terms, epoch, PERIOD).result()
        return lambda: self.lease.finish(reply, epoch)

    def renew(self):
        while self.ask()():
            pass

    def open(self, key=None):
        """Its port, or None."""
        key = key or self._world.key()
        if not (binding := self._ports.take(key, PUBLIC, (key.flow_hash(), key.flow_hash() + 1))):
            self.lease.ran_low = self._world.now
            return None
        self._ports.confirm(key)
        self.flows[key] = binding
        return binding.port

    def drain(self):
        """Open flows until no lease brings more, and give their ports."""
        ports = []
        while True:
            ports += iter(self.open, None)
            self.renew()
            if (port := self.open()) is None:
                return ports
            ports.append(port)

    def adopt(self, key, binding):
        self._ports.adopt(key, binding)
        self.flows[key] = binding

    def hint(self, key, binding):
        mapping = MAPPING.pack(int(key.src), key.src_port, key.proto, int(binding.address), binding.port)
        self.stock.hint(mapping, self._world.now + TIMES.hint)

    def end(self, *keys):
        for key in keys:
            self._ports.release(key)
            del self.flows[key]

    def leave(self):
        self.end(*self.flows)
        self.terms = None


@contextmanager
def world_on(redis_server, monkeypatch):
    with closing(redis_server.client()) as redis:
        world = World(redis)
        monkeypatch.setattr(claims, "Table", lambda *_: world)
        for module in (claims, lease, stocks):
            monkeypatch.setattr(module, "time", SimpleNamespace(monotonic=lambda: world.now))
        yield world
