"""Events for any number of streams, from one poller."""

import asyncio
import time
from collections import Counter
from collections.abc import AsyncIterator, Iterator
from contextlib import contextmanager, suppress
from functools import partial

from sqlalchemy import Connection
from sqlalchemy.exc import SQLAlchemyError

from nfweave.models.service.records import Caller
from nfweave.models.service.resources import Event
from nfweave.orchestrator.rest.door import Door
from nfweave.orchestrator.rest.limits import MAX_STREAMS
from nfweave.orchestrator.rest.problems import too_many
from nfweave.orchestrator.rest.reader import Reader
from nfweave.orchestrator.store import reads

_POLL_SECONDS = 0.1
_HEARTBEAT_SECONDS = 15
_EVERYONE = Caller("feed", None)


class Feed:
    def __init__(self, read: Reader, door: Door) -> None:
        self._read = read
        self._door = door
        self._streams: Counter[str] = Counter()
        self._latest: reads.Events | None = None
        self._polled = asyncio.Event()
        self._poller: asyncio.Task[None] | None = None
        self._closed = False

    def close(self) -> None:
        self._closed = True
        self._polled.set()

    @contextmanager
    def place(self, caller: Caller) -> Iterator[None]:
        """A stream is read only while it holds one."""
        if self._streams[caller.actor] >= MAX_STREAMS:
            raise too_many(f"A token may have {MAX_STREAMS} streams open.", 1)
        self._streams[caller.actor] += 1
        if not self._poller or self._poller.done():
            self._poller = asyncio.create_task(self._poll())
        try:
            yield
        finally:
            self._streams -= Counter([caller.actor])

    async def stream(self, caller: Caller, digest: str, batch: reads.Events, *, follow: bool) -> AsyncIterator[str]:
        """`batch` and what comes after. If the database fails it ends, and the client resumes where it was."""
        yield "retry: 1000\n\n"
        spoke = time.monotonic()
        with suppress(SQLAlchemyError):
            while not self._closed and await self._door.holder(digest):
                text = "".join(_written(event) for _, event in batch.found)
                if text or time.monotonic() > spoke + _HEARTBEAT_SECONDS:
                    yield text or ":\n\n"
                    spoke = time.monotonic()
                if batch.more:
                    batch = await self._read(partial(reads.events, caller=caller, after=batch.through))
                elif follow:
                    await self._polled.wait()
                    batch = self._since(caller, batch.through)
                else:
                    return

    def _since(self, caller: Caller, after: int) -> reads.Events:
        latest = self._latest
        if not latest or after < latest.after:
            # It has fallen behind the poller, and must read for itself.
            return reads.Events(after, after, [], more=bool(latest))
        found = [(owner, each) for owner, each in latest.found if each.id > after and caller.tenant in (None, owner)]
        return reads.Events(after, max(after, latest.through), found, more=False)

    async def _poll(self) -> None:
        self._latest = None
        while self._streams and not self._closed:
            with suppress(SQLAlchemyError):
                self._latest = await self._read(partial(_following, latest=self._latest))
            self._polled.set()
            if not self._closed:
                self._polled.clear()
            await asyncio.sleep(0 if self._latest and self._latest.more else _POLL_SECONDS)


def _following(connection: Connection, latest: reads.Events | None) -> reads.Events:
    after = latest.through if latest else reads.before_last_events(connection, _EVERYONE, 0)
    return reads.events(connection, _EVERYONE, after)


def _written(event: Event) -> str:
    return f"id: {event.id}\nevent: {event.kind}\ndata: {event.model_dump_json()}\n\n"
