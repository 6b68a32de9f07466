"""A chain's mappings on their way between its seats, so that an inside endpoint has one outside port on all of them.

Each seat adds those that it makes to the chain's stream, and caches what the others add. So a new flow looks nothing up
in the store. The bytes are passed on as devices pack them.
"""

import time
from collections.abc import Iterator
from concurrent.futures import Future
from typing import Any

from nfweave.state.nat.times import Times
from nfweave.state.proxy import StateProxy
from nfweave.state.tables import Table

# ARGV is the last entry read, the store's time when the mappings were read, and then each holder with its mappings.
# Entries last only seconds, as a seat that joins is told everything again.
_PASS = """
local clock = redis.call('TIME')
local now = clock[1] * 1000 + math.floor(clock[2] / 1000)
for at = 3, #ARGV, 2 do
  redis.call('XADD', KEYS[1], 'MAXLEN', 1024, '*', 'read', ARGV[2], 'holder', ARGV[at], 'mappings', ARGV[at + 1])
  redis.call('XTRIM', KEYS[1], 'MINID', string.format('%d', now - 10000))
  redis.call('PEXPIRE', KEYS[1], 10000)
end
return {now, redis.call('XRANGE', KEYS[1], '(' .. ARGV[1], '+', 'COUNT', 64)}
"""


class Channel:
    """One device's end. Each pass is `begin`, and then `finish` if the store answers."""

    def __init__(self, proxy: StateProxy, chain: str, times: Times) -> None:
        self._table, self._life = Table(proxy, chain, "nat"), times.hint
        self._epoch, self._last, self._sent = "", b"0-0", 0.0
        self._offset: float | None = None
        """The store's clock less ours, or a little under."""

    def begin(self, told: list[tuple[str, bytes]], read: float, epoch: str) -> Future[Any]:
        """`told` is by holder, and was read from the device at `read` or later. A first pass only learns the time."""
        if epoch != self._epoch:
            self._epoch, self._last, self._offset = epoch, b"0-0", None
        rows = [] if self._offset is None else [each for pair in told for each in pair]
        self._sent = time.monotonic()
        return self._table.run(_PASS, [b"mappings"], [self._last, int((read + (self._offset or 0)) * 1000), *rows])

    def ready(self, epoch: str) -> bool:
        return epoch == self._epoch and self._offset is not None

    def finish(self, reply: list[Any]) -> Iterator[tuple[str, bytes, float]]:
        """Each holder's mappings, and until when they serve."""
        now, entries = reply
        self._offset = now / 1000 - time.monotonic()
        for name, (_, read, _, holder, _, mappings) in entries:
            self._last = name
            yield holder.decode(), mappings, self._sent + self._life - max(now - int(read), 0) / 1000
