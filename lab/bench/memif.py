"""A memif client (protocol 2.0). Its rings hold a whole batch, so the node never has to wait for Python.

Memif is a real DPDK port that needs no NIC, namespace or privilege.
"""

import mmap
import os
import platform
import socket
import struct
import time
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

SLOTS = 1 << 14

_STRIDE = 2048 + 64  # not a power of two, or all the headers would share a few cache sets
_LINE = 64 if platform.machine() == "x86_64" else 128
_DESCRIPTOR = np.dtype([("flags", "u2"), ("region", "u2"), ("length", "u4"), ("offset", "u4"), ("metadata", "u4")])
_RING = 2 * _LINE + SLOTS * _DESCRIPTOR.itemsize
_ACK, _HELLO, _INIT, _ADD_REGION, _ADD_RING, _CONNECT, _CONNECTED = range(1, 8)
_MESSAGE = 128
_PATIENCE_SECONDS = 30

Frames = NDArray[np.uint8]
"""A row for each."""
Lengths = int | NDArray[np.int64]
"""Of all, or of each."""


class _Ring:
    def __init__(self, memory: mmap.mmap, offset: int, buffers: int) -> None:
        struct.pack_into("=IH", memory, offset, 0x3E31F20, 1)  # the cookie, and no interrupts
        # One aligned store or load each, so the other side never sees half of a change.
        self.head = memoryview(memory)[offset + 6 : offset + 8].cast("H")
        self.tail = memoryview(memory)[offset + _LINE : offset + _LINE + 2].cast("H")
        self.slots: NDArray[Any] = np.frombuffer(memory, _DESCRIPTOR, SLOTS, offset + 2 * _LINE)
        self.slots["offset"] = buffers + _STRIDE * np.arange(SLOTS)
        self.frames: Frames = np.frombuffer(memory, np.uint8, SLOTS * _STRIDE, buffers).reshape(SLOTS, _STRIDE)


class Memif:
    """Raises OSError if the node's end does not answer as it should."""

    def __init__(self, path: Path) -> None:
        with ExitStack() as stack:
            region, signal = os.memfd_create("bench"), os.eventfd(0, os.EFD_NONBLOCK)
            stack.callback(os.close, region)
            stack.callback(os.close, signal)
            size = 2 * (_RING + SLOTS * _STRIDE)
            os.ftruncate(region, size)
            memory = mmap.mmap(region, size)
            self._out, self._in = (_Ring(memory, n * _RING, 2 * _RING + n * SLOTS * _STRIDE) for n in (0, 1))
            self._socket = stack.enter_context(socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET))
            self._socket.settimeout(_PATIENCE_SECONDS)
            self._socket.connect(str(path))
            self._expect(_HELLO)
            self._ask(struct.pack("=HHI", _INIT, 2 << 8, 0))
            self._ask(struct.pack("=HHQ", _ADD_REGION, 0, size), region)
            for outward, offset in ((1, 0), (0, _RING)):
                self._ask(struct.pack("=HHHHIB", _ADD_RING, outward, 0, 0, offset, SLOTS.bit_length() - 1), signal)
            self._ask(struct.pack("=H", _CONNECT), answer=_CONNECTED)
            self.close = stack.pop_all().close
        self.frames = self._out.frames
        """Where the packets of the next batch are written."""
        self._offsets = self._out.slots["offset"].copy()
        self._first = self._staged = 0

    def _ask(self, message: bytes, *descriptors: int, answer: int = _ACK) -> None:
        socket.send_fds(self._socket, [message.ljust(_MESSAGE, b"\0")], descriptors)
        self._expect(answer)

    def _expect(self, kind: int) -> None:
        if not (message := self._socket.recv(_MESSAGE)).startswith(struct.pack("=H", kind)):
            raise ConnectionError(f"the node's memif port said {message[6:].rstrip(bytes(1))!r}")

    def stage(self, count: int, length: Lengths) -> None:
        """Make the first `count` frames ready to go. The last batch's packets are forgotten."""
        slots = (self._out.head[0] + np.arange(count)) % SLOTS
        self._out.slots["offset"][slots] = self._offsets[:count]
        self._out.slots["length"][slots] = length
        self._first, self._staged = self._in.tail[0], count
        self._in.slots["length"][(self._first + np.arange(count)) % SLOTS] = _STRIDE
        self._in.head[0] = (self._first + count) & 0xFFFF

    def release(self, count: int | None = None) -> None:
        """The whole batch, or its next `count` packets."""
        self._out.head[0] = (self._out.head[0] + (self._staged if count is None else count)) & 0xFFFF

    @property
    def returned(self) -> int:
        return (self._in.tail[0] - self._first) & 0xFFFF

    def counters(self) -> tuple[tuple[memoryview, int], tuple[memoryview, int]]:
        """For a loop with no time for calls: those of packets sent and returned, and their values at `stage`."""
        return (self._out.head, self._out.head[0]), (self._in.tail, self._first)

    def timed(self) -> int | None:
        """Release the batch, and give the ns until all of it is back. None if it never is."""
        tail, goal, clock = self._in.tail, (self._first + self._staged) & 0xFFFF, time.perf_counter_ns
        started = clock()
        self.release()
        while tail[0] != goal:
            if clock() - started > 10**9:
                return None
        return clock() - started

    def received(self, width: int) -> Frames:
        """The first bytes of each packet that came back."""
        return self._in.frames[(self._first + np.arange(self.returned)) % SLOTS, :width]

    def turn_round(self, header: bytes) -> int:
        """Copy what came back into `frames`, with `header` over its start. Gives the length, which all must share."""
        length = int(self._in.slots["length"][self._first % SLOTS])
        self.frames[: self.returned, :length] = self.received(length)
        self.frames[: self.returned, : len(header)] = np.frombuffer(header, np.uint8)
        return length
