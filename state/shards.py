"""The store as a whole: a connection to each node that holds slots, and evidence that none has lost data.

Each node holds a marker, which the first proxy to find it missing writes. It names the server's run, so a restart from
an old snapshot or a promoted replica gets a new one just as an empty store does. Every batch ends by reading it, so
no reply is trusted that came from a store which has forgotten something.
"""

import asyncio
import secrets
import time
from bisect import bisect
from hashlib import sha256
from operator import itemgetter
from typing import NamedTuple

from nfweave.models.wiring import Endpoint
from nfweave.state import keys
from nfweave.state.access import Access
from nfweave.state.errors import StoreAwayError, StoreError
from nfweave.state.wire import Replies, Wire, command

_MARK = """
local now = redis.call('TIME')
now = now[1] * 1000 + math.floor(now[2] / 1000)
local marker = redis.call('GET', KEYS[1])
if not marker or marker:sub(1, #ARGV[1]) ~= ARGV[1] then
  marker = string.format('%s %s %d', ARGV[1], ARGV[2], now)
  redis.call('SET', KEYS[1], marker)
end
return {marker, now - marker:match('%d+$')}
"""


class Epoch(NamedTuple):
    """A time in which the store has lost nothing. Every proxy gives it the same name."""

    name: str
    began: float
    """By `time.monotonic`. It is when the first proxy reached the store."""


class Shard(NamedTuple):
    wire: Wire
    key: bytes
    marker: bytes

    def send(self, commands: list[bytes], count: int) -> "asyncio.Future[Replies]":
        """Pass its outcome to `trusted`."""
        return self.wire.send([*commands, command("GET", self.key)], count + 1)

    def trusted(self, replies: Replies) -> Replies:
        """Raises StoreAwayError."""
        if (found := replies.values.pop()) != self.marker:
            self.wire.close(why := str(found) if isinstance(found, StoreError) else "it has lost its data")
            raise StoreAwayError(why)
        return replies

    async def check(self) -> None:
        self.trusted(await self.send([], 0))


_Layout = list[tuple[int, Endpoint]]
"""The first slot of each run of them, in order, and the node that has it."""


class Shards:
    """Good until any of its connections is lost. A lone server is one shard with every slot."""

    def __init__(self, seed: Endpoint) -> None:
        self.nodes: dict[Endpoint, Shard] = {}
        self._seed, self._clustered = seed, False
        self._wires: dict[Endpoint, Wire] = {}
        self._layout: _Layout = [(0, seed)]

    async def open(self, access: Access) -> Epoch:
        self._wires[self._seed] = await Wire.open(self._seed, access)
        self._clustered = (await _info(self._wires[self._seed])).get("cluster_enabled") == "1"
        self._layout, beginnings = await self._read_layout(), []
        for address, key in _marker_keys(self._layout).items():
            if address not in self._wires:
                self._wires[address] = await Wire.open(address, access)
            self.nodes[address], age = await _marked(self._wires[address], key)
            beginnings.append(time.monotonic() - age)
        return Epoch(sha256(b"".join(each.marker for each in self.nodes.values())).hexdigest()[:16], max(beginnings))

    def holding(self, slot: int) -> Shard:
        return self.nodes[_owner(self._layout, slot)]

    async def check(self) -> None:
        await asyncio.gather(*(each.check() for each in self.nodes.values()))

    async def watch(self, interval: float) -> str:
        """Returns or raises StoreError once a node is lost, and says why. Meanwhile it follows slots that move."""
        lost = [each.lost for each in self._wires.values()]
        while not (done := (await asyncio.wait(lost, timeout=interval, return_when=asyncio.FIRST_COMPLETED))[0]):
            await self.check()
            if (layout := await self._read_layout()) != self._layout:
                # All proxies must read the same markers, or they would name the epoch differently.
                if _marker_keys(layout) != {address: each.key for address, each in self.nodes.items()}:
                    return "the cluster's slots have moved"
                self._layout = layout
        return done.pop().result()

    def close(self, why: str) -> None:
        for wire in self._wires.values():
            wire.close(why)

    async def _read_layout(self) -> _Layout:
        if not self._clustered:
            return self._layout
        runs = sorted(await self._wires[self._seed].call("CLUSTER", "SLOTS"), key=itemgetter(0))
        if sum(last - first + 1 for first, last, *_ in runs) != keys.SLOTS:
            raise StoreError("some of the cluster's slots are on no node")
        scheme = self._seed.scheme if self._seed.scheme == "ssl" else "tcp"
        return [
            (first, Endpoint(scheme, host.decode() if host else self._seed.host, port))
            for first, _, (host, port, *_), *_ in runs
        ]


def _owner(layout: _Layout, slot: int) -> Endpoint:
    return layout[bisect(layout, slot, key=itemgetter(0)) - 1][1]


def _marker_keys(layout: _Layout) -> dict[Endpoint, bytes]:
    """The first that lies on each node, which seldom changes as slots move."""
    found: dict[Endpoint, bytes] = {}
    nodes, candidates = len({address for _, address in layout}), keys.markers()
    while len(found) < nodes:
        key = next(candidates)
        found.setdefault(_owner(layout, keys.slot_of(key)), key)
    return found


async def _info(wire: Wire) -> dict[str, str]:
    lines = (await wire.call("INFO")).decode(errors="replace").splitlines()
    return dict(line.split(":", 1) for line in lines if ":" in line)


async def _marked(wire: Wire, key: bytes) -> tuple[Shard, float]:
    """With the marker's age in seconds."""
    info = await _info(wire)
    if int(info["redis_version"].partition(".")[0]) < 7:
        raise StoreError(f"it is version {info['redis_version']}, and 7.0 or later is needed")
    if info.get("maxmemory", "0") != "0" and info["maxmemory_policy"] != "noeviction":
        raise StoreError("it drops keys when it is full: set maxmemory-policy to noeviction")
    marker, age_ms = await wire.call("EVAL", _MARK, 1, key, info["run_id"], secrets.token_hex(8))
    return Shard(wire, key, marker), max(age_ms, 0) / 1000
