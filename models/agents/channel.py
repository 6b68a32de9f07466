"""Messages over a stream socket.

A frame is a length of four bytes, a kind, and that much content. A message is any number of pages, of JSON or of plain
bytes, and then its body of JSON. So a million flow records need no large frame.
"""

import socket
import struct
import time
from collections.abc import Iterable
from typing import Any

from pydantic_core import from_json, to_json

from nfweave.models.wiring import Endpoint, agent_endpoint

VERSION = 1
MAX_FRAME = 64 << 20
MAX_MESSAGE = 1 << 30

_HEADER = struct.Struct("!IB")
_BODY, _PAGE, _BYTES = range(3)
_SLOWEST = 1 << 20
"""Bytes a second. A long message earns time at this rate, so a peer that trickles still meets the deadline."""


class ProtocolError(ConnectionError):
    """The peer sent what no agent or driver would."""


class TooLargeError(ValueError):
    """A message is past the limits, so it is not sent."""


def endpoint(address: str | Endpoint, *, any_port: bool = False) -> Endpoint:
    """HOST:PORT or unix:PATH. To a listener, port 0 is any free one. Raises BadValueError."""
    if isinstance(address, Endpoint):
        return address
    if any_port and address.endswith(":0") and not address.startswith("unix:"):
        return agent_endpoint(f"{address[:-1]}1")._replace(port=0)
    return agent_endpoint(address)


def frame(content: object, *, page: bool = False) -> bytes:
    data, kind = (content, _BYTES) if isinstance(content, bytes) else (to_json(content), _PAGE if page else _BODY)
    if len(data) > MAX_FRAME:
        raise TooLargeError(f"a message has {len(data):,} bytes in one piece, and the limit is {MAX_FRAME:,}")
    return _HEADER.pack(len(data), kind) + data


def frames(body: object, pages: Iterable[object] = ()) -> list[bytes]:
    made = [*(frame(each, page=True) for each in pages), frame(body)]
    if (size := sum(map(len, made))) > MAX_MESSAGE:
        raise TooLargeError(f"a message has {size:,} bytes, and the limit is {MAX_MESSAGE:,}")
    return made


def send(stream: socket.socket, made: Iterable[bytes], timeout: float) -> None:
    for each in made:
        stream.settimeout(timeout + len(each) / _SLOWEST)
        stream.sendall(each)


def receive(stream: socket.socket, timeout: float | None) -> tuple[Any, list[Any]]:
    """A message's body and pages. Raises OSError, after which the stream is of no use."""
    deadline = None if timeout is None else time.monotonic() + timeout
    pages: list[Any] = []
    total = 0
    while True:
        size, kind = _HEADER.unpack(_read(stream, _HEADER.size, deadline))
        total += size + _HEADER.size
        if size > MAX_FRAME or total > MAX_MESSAGE:
            raise ProtocolError("it sent a message that is too large, or is not nfweave's")
        data = _read(stream, size, deadline)
        try:
            # Each heartbeat has a new cursor, and a cache of values would grow for hours.
            content = bytes(data) if kind == _BYTES else from_json(data, cache_strings="keys")
        except ValueError:
            raise ProtocolError("it sent something that is not JSON") from None
        if kind == _BODY:
            return content, pages
        pages.append(content)
        if deadline is not None:
            deadline += size / _SLOWEST


def tune(stream: socket.socket) -> None:
    """Send at once, and notice within a minute a peer that has gone without a word."""
    if stream.family != socket.AF_UNIX:
        stream.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        stream.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
        for name, value in (("TCP_KEEPIDLE", 30), ("TCP_KEEPINTVL", 10), ("TCP_KEEPCNT", 3)):
            if hasattr(socket, name):
                stream.setsockopt(socket.IPPROTO_TCP, getattr(socket, name), value)


def _read(stream: socket.socket, size: int, deadline: float | None) -> bytearray:
    data = bytearray(size)
    rest = memoryview(data)
    while rest:
        stream.settimeout(None if deadline is None else max(deadline - time.monotonic(), 1e-3))
        if not (count := stream.recv_into(rest)):
            raise ConnectionResetError("it closed the connection")
        rest = rest[count:]
        if rest and deadline is not None and time.monotonic() > deadline:
            raise TimeoutError("timed out")
    return data
