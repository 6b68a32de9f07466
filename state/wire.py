"""One pipelined connection to one node of the store.

A batch is written as one piece, and no Python code runs for each reply. A client library would spend several times
the server's own time on each command.
"""

import asyncio
from collections import deque
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple, Self, cast

from hiredis import ProtocolError, Reader, pack_command

from nfweave.models.wiring import Endpoint
from nfweave.state.access import Access, is_private
from nfweave.state.errors import StoreAwayError, StoreError

PATIENCE = 2.0
"""Seconds of silence after which a node that owes a reply counts as away."""
_PASSING = ("MOVED", "ASK", "TRYAGAIN", "CLUSTERDOWN", "LOADING", "READONLY", "MASTERDOWN", "BUSY")
_INCOMPLETE = object()

Argument = bytes | str | int | float


def command(*arguments: Argument) -> bytes:
    return cast(bytes, pack_command(arguments))  # type: ignore[arg-type]


class Replies(NamedTuple):
    values: list[Any]
    """A command that was refused has a StoreError."""
    refused: bool
    """Whether any was."""


class Wire(asyncio.Protocol):
    """Only its event loop's thread may use it."""

    def __init__(self) -> None:
        self._loop = asyncio.get_running_loop()
        self._reader = Reader(replyError=self._refused, notEnoughData=_INCOMPLETE)
        self._waiting: deque[tuple[int, asyncio.Future[Replies]]] = deque()
        self._unsent: list[bytes] = []
        self._refusal = False
        self._replies: list[Any] = []
        self._heard = False
        self.lost: asyncio.Future[str] = self._loop.create_future()
        """Its result says why."""

    @classmethod
    async def open(cls, address: Endpoint, access: Access) -> Self:
        loop = asyncio.get_running_loop()
        async with asyncio.timeout(PATIENCE):
            if address.scheme == "unix":
                _, wire = await loop.create_unix_connection(cls, address.host)
            else:
                _, wire = await loop.create_connection(cls, address.host, address.port, ssl=access.tls)
        try:
            await wire._enter(address, access)
        except BaseException:
            wire.close("it was not entered")
            raise
        return wire

    def send(self, commands: list[bytes], count: int) -> "asyncio.Future[Replies]":
        """What is sent in one turn of the loop leaves together."""
        future: asyncio.Future[Replies] = self._loop.create_future()
        if self.lost.done():
            future.set_exception(StoreAwayError(self.lost.result()))
            return future
        if not self._waiting:
            self._heard = True
        if not self._unsent:
            self._loop.call_soon(self._flush)
        self._unsent += commands
        self._waiting.append((count, future))
        return future

    async def call(self, *arguments: Argument) -> Any:
        (reply,), refused = await self.send([command(*arguments)], 1)
        if refused:
            raise reply if isinstance(reply, StoreError) else StoreError(f"it refused a part of {arguments[0]!s}")
        return reply

    def close(self, why: str) -> None:
        if not self.lost.done():
            self.lost.set_result(why)
            self._timer.cancel()
            self._transport.abort()
        while self._waiting:
            if not (future := self._waiting.popleft()[1]).done():
                future.set_exception(StoreAwayError(why))

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)
        self._watch(0)

    def connection_lost(self, exc: Exception | None) -> None:
        self.close("it closed the connection")

    def data_received(self, data: bytes) -> None:
        self._heard = True
        self._reader.feed(data)
        replies = iter(self._reader.gets, _INCOMPLETE)
        try:
            while self._waiting:
                count, future = self._waiting[0]
                self._replies += islice(replies, count - len(self._replies))
                if len(self._replies) < count:
                    return
                self._waiting.popleft()
                answer, self._replies, self._refusal = Replies(self._replies, self._refusal), [], False
                if not future.done():
                    future.set_result(answer)
        except ProtocolError:
            self.close("what answers is not Redis or Valkey")

    def _refused(self, text: str) -> StoreError:
        self._refusal = True
        return (StoreAwayError if text.partition(" ")[0] in _PASSING else StoreError)(text[:200])

    def _flush(self) -> None:
        if not self.lost.done():
            self._transport.write(b"".join(self._unsent))
        self._unsent.clear()

    def _watch(self, silences: int) -> None:
        """It counts turns and not seconds, so that a pause of this process is not blamed on the store."""
        silences = silences + 1 if self._waiting and not self._heard else 0
        self._heard = False
        self._timer = self._loop.call_later(PATIENCE / 8, self._watch, silences)
        if silences >= 8:
            self.close(f"it did not answer for {PATIENCE:g} s")

    async def _enter(self, address: Endpoint, access: Access) -> None:
        try:
            await self.call("PING")
        except StoreError as error:
            if not str(error).startswith(("NOAUTH", "NOPERM")):
                raise
        else:
            if address.scheme != "unix" or not is_private(Path(address.host)):
                raise StoreError("it lets anyone in: give it a password, or only a Unix socket of mode 600")
            return
        if not access.password:
            raise StoreError("it asks for a password, and none was given")
        try:
            await self.call("AUTH", access.user, access.password)
        except StoreAwayError:
            raise
        except StoreError:  # the server's words may quote the arguments
            raise StoreError("it refused the password") from None
