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
from typing import Any, NamedTuple

from nfweave.models.wiring import Endpoint
from nfweave.state import keys
from nfweave.state.access import Access
from nfweave.state.errors import StoreAwayError, StoreError
from nfweave.state.wire import Wire, command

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
    check: bytes
    """The command that reads its marker."""
    marker: bytes

    async def send(self, commands: bytes, count: int) -> list[Any]:
        try:
            replies = await self.wire.send(commands + self.check, count + 1)
        except StoreAwayError as error:
            if not str(error).startswith(("ASK", "TRYAGAIN")):  # those concern one slot, while it moves
                self.wire.close(str(error))
            raise
        if replies.pop() != self.marker:
            self.wire.close("it has lost its data")
            raise StoreAwayError("it has lost its data")
        return replies


class Shards:
    """Good until any of its connections is lost. A lone server is one shard with every slot."""

    def __init__(self) -> None:
        self.nodes: dict[Endpoint, Shard] = {}
        self._wires: dict[Endpoint, Wire] = {}
        self._starts: list[int] = []
        self._owners: list[Shard] = []

    async def open(self, access: Access, seed: Endpoint) -> Epoch:
        self._wires[seed] = await Wire.open(seed, access)
        began = 0.0
        for slots, address in await _layout(self._wires[seed], seed):
            if address not in self.nodes:
                if address not in self._wires:
                    self._wires[address] = await Wire.open(address, access)
                self.nodes[address], age = await _marked(self._wires[address], keys.marker(slots))
                began = max(began, time.monotonic() - age) if began else time.monotonic() - age
            self._starts.append(slots.start)
            self._owners.append(self.nodes[address])
        return Epoch(sha256(b"".join(each.marker for each in self.nodes.values())).hexdigest()[:16], began)

    def holding(self, slot: int) -> Shard:
        return self._owners[bisect(self._starts, slot) - 1]

    async def watch(self, interval: float) -> str:
        """Returns once a node is lost, and says why."""
        lost = [each.wire.lost for each in self.nodes.values()]
        while not (done := (await asyncio.wait(lost, timeout=interval, return_when=asyncio.FIRST_COMPLETED))[0]):
            await asyncio.gather(*(each.send(b"", 0) for each in self.nodes.values()), return_exceptions=True)
        return done.pop().result()

    def close(self, why: str) -> None:
        for wire in self._wires.values():
            wire.close(why)


async def _info(wire: Wire) -> dict[str, str]:
    lines = (await wire.call("INFO")).decode(errors="replace").splitlines()
    return dict(line.split(":", 1) for line in lines if ":" in line)


async def _layout(wire: Wire, seed: Endpoint) -> list[tuple[range, Endpoint]]:
    if (await _info(wire)).get("cluster_enabled") != "1":
        return [(range(keys.SLOTS), seed)]
    scheme = seed.scheme if seed.scheme == "ssl" else "tcp"
    layout = [
        (range(first, last + 1), Endpoint(scheme, host.decode() if host else seed.host, port))
        for first, last, (host, port, *_), *_ in sorted(await wire.call("CLUSTER", "SLOTS"), key=lambda row: row[0])
    ]
    if sum(len(slots) for slots, _ in layout) != keys.SLOTS:
        raise StoreError("some of the cluster's slots are on no node")
    return layout


async def _marked(wire: Wire, key: bytes) -> tuple[Shard, float]:
    """With the marker's age in seconds."""
    info = await _info(wire)
    if int(info["redis_version"].partition(".")[0]) < 7:
        raise StoreError(f"it is version {info['redis_version']}, and 7.0 or later is needed")
    if info.get("maxmemory", "0") != "0" and info["maxmemory_policy"] != "noeviction":
        raise StoreError("it drops keys when it is full: set maxmemory-policy to noeviction")
    marker, age_ms = await wire.call("EVAL", _MARK, 1, key, info["run_id"], secrets.token_hex(8))
    return Shard(wire, command("GET", key), marker), max(age_ms, 0) / 1000
