"""Trigger state: counts that devices add to together, and a check on their sums that fires an action once."""

import asyncio
import logging
import math
import secrets
import time
from collections.abc import Callable, Mapping
from concurrent.futures import Future
from itertools import takewhile
from threading import Lock

from nfweave.state.errors import StoreError
from nfweave.state.proxy import StateProxy
from nfweave.state.tables import Table
from nfweave.state.wire import Argument

Totals = tuple[int, ...]

STEPS = 5
"""A window slides by a fifth of its length, and is the four last steps with the one under way."""
MOST_KEYS = 4096
"""In one step, of all devices together. Counts for further keys are left out."""
_FLUSH_SECONDS = 0.1
_RING = [b"step:%d" % number for number in range(STEPS)]

# A ring of hashes, each stamped with its step, by the store's clock. ARGV is the step's length in ms, the counts to a
# key, the most fields, and then each key with its counts.
_ADD = """
local length, width, most = tonumber(ARGV[1]), tonumber(ARGV[2]), tonumber(ARGV[3])
local now = redis.call('TIME')
local step = math.floor((now[1] * 1000 + now[2] / 1000) / length)
local current, earlier = KEYS[step % #KEYS + 1], {}
for _, key in ipairs(KEYS) do
  local age = step - (tonumber(redis.call('HGET', key, 'step')) or -1)
  if key ~= current then
    if age > 0 and age < #KEYS then earlier[#earlier + 1] = key end
  elseif age ~= 0 then
    redis.call('UNLINK', key)
    redis.call('HSET', key, 'step', string.format('%d', step))
    redis.call('PEXPIRE', key, length * #KEYS)
  end
end
local totals = {}
for at = 4, #ARGV, width + 1 do
  local room = redis.call('HLEN', current) <= most or redis.call('HEXISTS', current, '1:' .. ARGV[at]) == 1
  for column = 1, width do
    local field, amount = column .. ':' .. ARGV[at], ARGV[at + column]
    local total = room and redis.call('HINCRBY', current, field, amount) or tonumber(amount)
    for _, key in ipairs(earlier) do total = total + (redis.call('HGET', key, field) or 0) end
    totals[#totals + 1] = total
  end
end
return totals
"""

log = logging.getLogger(__name__)


def add_counts(table: Table, counts: Mapping[bytes, Totals], step_ms: int, width: int) -> Future[list[int]]:
    """Gives each key's totals over the window, one key after another."""
    rows: list[Argument] = []
    for key, amounts in counts.items():
        rows += (key, *amounts)
    return table.run(_ADD, _RING, [step_ms, width, MOST_KEYS * width, *rows])


class Trigger:
    """Each device makes one with the same chain, name, window and width.

    After a device has added to a key, `check` sees that key's totals over the last `window` seconds, from all devices.
    If it holds, `action` runs on one device only, and on none again for that key for `quiet` seconds. Both run in the
    proxy's thread. With no proxy, or while the store is away, `add` itself runs them, on this device's counts alone.
    """

    def __init__(
        self,
        proxy: StateProxy | None,
        chain: str,
        name: str,
        *,
        window: float,
        check: Callable[[bytes, Totals], bool],
        action: Callable[[bytes, Totals], None],
        quiet: float,
        width: int = 1,
    ) -> None:
        self._proxy, self._step_ms, self._quiet, self._width = proxy, math.ceil(window * 1000 / STEPS), quiet, width
        self._check, self._action = check, action
        self._lock, self._name = Lock(), secrets.token_bytes(8)
        self._unsent: dict[bytes, Totals] = {}
        self._steps: dict[int, dict[bytes, Totals]] = {}
        """This device's own counts."""
        self._fired: dict[bytes, float] = {}
        """When each may fire again, soonest first."""
        self._table = proxy and Table(proxy, chain, name)

    def add(self, key: bytes, *amounts: int) -> None:
        """`width` amounts, which may be negative. It does not wait: they are sent within a tenth of a second."""
        if len(amounts) != self._width:
            raise ValueError(f"give {self._width} amounts")
        step = int(time.monotonic() * 1000 / self._step_ms)
        with self._lock:
            if step not in self._steps:
                self._steps = {each: counts for each, counts in self._steps.items() if each > step - STEPS}
            _tally(self._steps.setdefault(step, {}), key, amounts)
            if self._proxy and self._table and self._proxy.status.up:
                if not self._unsent:
                    self._proxy.start(self._flush(self._table))
                _tally(self._unsent, key, amounts)
                return
            totals = self._own(key, amounts)
        self._decide_alone({key: totals})

    async def _flush(self, table: Table) -> None:
        await asyncio.sleep(_FLUSH_SECONDS)
        with self._lock:
            counts, self._unsent = self._unsent, {}
        try:
            try:
                await self._decide(table, await self._merge(table, counts))
            except StoreError:
                with self._lock:
                    own = {key: self._own(key, amounts) for key, amounts in counts.items()}
                self._decide_alone(own)
        except Exception:  # no one waits for this task
            log.exception("A trigger failed")

    async def _merge(self, table: Table, counts: dict[bytes, Totals]) -> dict[bytes, Totals]:
        width = self._width
        flat = await asyncio.wrap_future(add_counts(table, counts, self._step_ms, width))
        return {key: tuple(flat[at * width : (at + 1) * width]) for at, key in enumerate(counts)}

    async def _decide(self, table: Table, merged: dict[bytes, Totals]) -> None:
        if due := self._due(merged):
            # A claim bears this trigger's name, so one whose reply was lost is still won at the next try.
            winners = await asyncio.wrap_future(table.claim({b"fired:" + key: self._name for key in due}, self._quiet))
            for key, winner in zip(due, winners, strict=True):
                if winner == self._name:
                    self._fire(key, merged[key])

    def _decide_alone(self, own: dict[bytes, Totals]) -> None:
        for key in self._due(own):
            self._fire(key, own[key])

    def _due(self, totals: dict[bytes, Totals]) -> list[bytes]:
        now = time.monotonic()
        return [key for key, each in totals.items() if self._fired.get(key, now) <= now and self._check(key, each)]

    def _fire(self, key: bytes, totals: Totals) -> None:
        with self._lock:
            now = time.monotonic()
            for each in list(takewhile(lambda each: self._fired[each] <= now, self._fired)):
                del self._fired[each]
            if key in self._fired:
                return
            self._fired[key] = now + self._quiet
        self._action(key, totals)

    def _own(self, key: bytes, otherwise: Totals) -> Totals:
        counts = [each[key] for each in self._steps.values() if key in each]
        return tuple(map(sum, zip(*counts, strict=True))) or otherwise


def _tally(counts: dict[bytes, Totals], key: bytes, amounts: Totals) -> None:
    if earlier := counts.get(key):
        counts[key] = tuple(map(sum, zip(earlier, amounts, strict=True)))
    elif len(counts) < MOST_KEYS:
        counts[key] = amounts
