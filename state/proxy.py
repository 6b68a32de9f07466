"""A device's one way to the store, after Zhang et al., "Scalable Network Function Virtualization for Heterogeneous
Middleboxes".

No call waits. Each takes a batch and returns a future, and a thread of the proxy's own talks to the store. While the
store is away every call fails at once, and the proxy dials again. The epoch changes if it may have lost anything.
"""

import asyncio
import logging
import os
import ssl
from collections.abc import Callable, Coroutine
from concurrent.futures import Future
from dataclasses import dataclass, field
from functools import partial
from itertools import cycle
from threading import Lock, Thread
from typing import Any, NamedTuple, TypeVar

from nfweave.models.closing import Closing
from nfweave.models.wiring import Store
from nfweave.state.access import Access
from nfweave.state.errors import StoreAwayError, StoreError
from nfweave.state.shards import Epoch, Shard, Shards
from nfweave.state.wire import Replies

T = TypeVar("T")

MOST_WAITING_BYTES = 64 << 20
_CLOSED = "the proxy is closed"
_CHECK_SECONDS = 0.25
_REDIAL_SECONDS = 0.2
_TOGETHER = 32
"""Calls that share one look at the marker. With few, some are answered while the store works on the next."""

log = logging.getLogger(__name__)


class Status(NamedTuple):
    up: bool
    epoch: Epoch | None = None
    """While it is away, the last that was seen."""
    emptied: bool = False
    """It has come back in another epoch: what was written before may be gone."""
    reason: str = ""
    """Why it is away. There is none before the first attempt has ended."""

    @property
    def reached(self) -> str:
        """The epoch's name, or nothing while it is away."""
        return self.epoch.name if self.up and self.epoch else ""


class _Outcome(Future[Any]):
    def cancel(self) -> bool:
        """What has been queued cannot be taken back."""
        return False


@dataclass(slots=True)
class _Batch:
    """Calls in a row on one slot."""

    slot: int
    commands: list[bytes] = field(default_factory=list)
    calls: list[tuple[int, Callable[[list[Any]], Any], Future[Any]]] = field(default_factory=list)
    """Each with the number of replies up to its last."""
    replies: int = 0
    size: int = 0


class StateProxy(Closing):
    """Any thread may call it. Callbacks run in the proxy's thread, so they must not wait for one of its futures.

    Raises InputError if the password or certificate cannot be read.
    """

    def __init__(self, store: Store) -> None:
        self.store, self._access = store, Access(store)
        self.status = Status(False)
        self._watchers: dict[Callable[[Status], None], bool] = {}
        """With whether each has been told anything."""
        self._shards: Shards | None = None
        self._lock, self._waiting_bytes, self._closed = Lock(), 0, False
        self._batches: list[_Batch] = []
        self._runner = asyncio.Runner(loop_factory=asyncio.new_event_loop)
        self._loop = self._runner.get_loop()
        self._tried, self._closing = asyncio.Event(), asyncio.Event()
        self._thread = Thread(target=self._run, name="state", daemon=True)
        self._thread.start()

    def watch(self, callback: Callable[[Status], None]) -> None:
        """It is told the status once that is known, and of each change before any call is answered under it."""

        async def first() -> None:
            await self._tried.wait()
            if not self._watchers[callback]:
                self._tell(callback, self.status._replace(emptied=False))

        self._watchers[callback] = False
        self.start(first())

    def reached(self) -> Future[Epoch]:
        """A round trip to every shard."""

        async def ask() -> Epoch:
            await self._tried.wait()
            if not (self._shards and (epoch := self.status.epoch)):
                raise StoreAwayError(self.status.reason)
            await self._shards.check()
            return epoch

        return self.start(ask())

    def send(self, slot: int, commands: bytes, count: int, then: Callable[[list[Any]], T]) -> Future[T]:
        """For tables: send packed commands, after those of earlier calls, and make the result from their replies."""
        future: Future[T] = _Outcome()
        size = len(commands)
        with self._lock:
            if self._closed:
                return _failed(StoreAwayError(_CLOSED))
            if self._waiting_bytes + size > MOST_WAITING_BYTES:
                return _failed(StoreError(f"over {MOST_WAITING_BYTES >> 20} MiB of calls would wait for the store"))
            if not (batches := self._batches):
                self._loop.call_soon_threadsafe(self._dispatch)
            if not batches or batches[-1].slot != slot or len(batches[-1].calls) == _TOGETHER:
                batches.append(_Batch(slot))
            batch = batches[-1]
            self._waiting_bytes += size
            batch.size += size
            batch.replies += count
            batch.commands.append(commands)
            batch.calls.append((batch.replies, then, future))
        return future

    def start(self, work: Coroutine[Any, Any, T]) -> Future[T]:
        """Run it in the proxy's thread. It is cancelled when the proxy closes."""
        with self._lock:
            if not self._closed:
                return asyncio.run_coroutine_threadsafe(work, self._loop)
        work.close()
        return _failed(StoreAwayError(_CLOSED))

    def close(self) -> None:
        with self._lock:
            if not self._closed:
                self._closed = True
                self._loop.call_soon_threadsafe(self._closing.set)
        self._thread.join()

    def _dispatch(self) -> None:
        """Calls wait only for the first attempt to reach the store."""
        if not self._tried.is_set():
            return
        with self._lock:
            batches, self._batches = self._batches, []
        for batch in batches:
            if self._shards:
                shard = self._shards.holding(batch.slot)
                shard.send(batch.commands, batch.replies).add_done_callback(partial(self._answer, shard, batch))
            else:
                self._fail(batch, self.status.reason)

    def _answer(self, shard: Shard, batch: _Batch, sent: "asyncio.Future[Replies]") -> None:
        try:
            values, refused = shard.trusted(sent.result())
        except StoreAwayError as error:
            self._fail(batch, str(error))
            return
        self._make_room(batch)
        start = 0
        for end, then, future in batch.calls:
            own, start = values[start:end], end
            if refused and (refusal := next((each for each in own if isinstance(each, StoreError)), None)):
                future.set_exception(refusal)
            else:
                future.set_result(then(own))

    def _fail(self, batch: _Batch, why: str) -> None:
        self._make_room(batch)
        for *_, future in batch.calls:
            future.set_exception(StoreAwayError(why))

    def _make_room(self, batch: _Batch) -> None:
        with self._lock:
            self._waiting_bytes -= batch.size

    def _run(self) -> None:
        async def until_closed() -> None:
            dialling = asyncio.create_task(self._dial())
            await self._closing.wait()
            dialling.cancel()
            await asyncio.wait([dialling])
            self.status = self.status._replace(up=False, reason=_CLOSED)
            self._tried.set()
            self._dispatch()
            await asyncio.sleep(0.001)  # calls fail as the store's absence makes them, rather than being cancelled

        with self._runner:
            self._runner.run(until_closed())

    async def _dial(self) -> None:
        seeds = cycle([self._access.address])
        while True:
            shards, last = Shards(next(seeds)), self.status.epoch
            why = _CLOSED
            try:
                epoch = await shards.open(self._access)
                seeds = cycle(dict.fromkeys([self._access.address, *shards.nodes]))
                self._shards = shards
                self._become(Status(True, epoch, emptied=bool(last and last.name != epoch.name)))
                why = await shards.watch(_CHECK_SECONDS)
            except (OSError, StoreError) as error:
                why = _why(error)
            finally:
                self._shards = None
                shards.close(why)
            self._become(Status(False, self.status.epoch, reason=why))
            await asyncio.sleep(_REDIAL_SECONDS)

    def _become(self, status: Status) -> None:
        changed = status.up != self.status.up or not self._tried.is_set()
        if status.reason and (changed or status.reason != self.status.reason):
            log.warning("The store at %s cannot be used: %s", self.store.address, status.reason)
        self.status = status
        self._tried.set()
        for callback in list(self._watchers) if changed else ():
            self._tell(callback, status)
        self._dispatch()

    def _tell(self, callback: Callable[[Status], None], status: Status) -> None:
        self._watchers[callback] = True
        try:
            callback(status)
        except Exception:  # the proxy must go on
            log.exception("Could not pass on the store's status")


def _why(error: OSError | StoreError) -> str:
    if isinstance(error, ssl.SSLError):
        return f"TLS failed: {getattr(error, 'verify_message', None) or error.reason}"
    if isinstance(error, OSError) and error.errno:
        return (os.strerror(error.errno) if error.errno > 0 else str(error.strerror)).lower()
    return str(error) or "it did not answer"


def _failed(error: StoreError) -> Future[Any]:
    future: Future[Any] = Future()
    future.set_exception(error)
    return future
