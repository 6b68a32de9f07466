"""The C++ harness, from Python."""

import struct
from collections.abc import Iterable, Iterator
from ctypes import (
    CDLL,
    POINTER,
    RTLD_GLOBAL,
    Structure,
    byref,
    c_bool,
    c_char_p,
    c_double,
    c_int,
    c_int64,
    c_size_t,
    c_uint32,
    c_uint64,
    c_void_p,
    string_at,
)
from enum import IntEnum
from functools import cache
from typing import Any, NamedTuple

from nfweave.fpga.board import build
from nfweave.fpga.cores.base import Shape
from nfweave.models.drivers import DriverError

_HEADER = struct.Struct("=QQ32sII")
_FAULTS = {1: "tkeep is not full, or has a gap", 2: "a beat changed while it waited for tready"}


class State(Structure):
    _fields_ = (("cycle", c_uint64), ("now", c_uint64), ("moved", c_uint64))


class Outcome(IntEnum):
    QUIET = 0
    EVENT = 1
    BUSY = 2


class Sent(NamedTuple):
    frame: bytes
    time: int = 0
    """In microseconds."""
    user: int = 0
    gap: int = 0
    """Idle cycles before it."""


class Received(NamedTuple):
    frame: bytes
    user: int
    first: int
    last: int
    """The cycles of its first and last beats."""


_BYTES = c_void_p, c_void_p, POINTER(c_size_t)
_CALLS: dict[str, tuple[Any, ...]] = {
    "nf_state": (POINTER(State), c_void_p),
    "nf_free": (None, c_void_p),
    "nf_stall": (None, c_void_p, c_double, c_double, c_uint32),
    "nf_push": (None, c_void_p, c_char_p, c_size_t),
    "nf_pull": _BYTES,
    "nf_run": (c_int, c_void_p, c_uint64, c_bool),
    "nf_access": (c_int64, c_void_p, c_bool, c_uint32, c_uint32),
    "nf_waiting": (c_size_t, c_void_p),
    "nf_new_board": (c_void_p, c_void_p, c_uint32),
    "nf_board_load": (None, c_void_p, c_uint32, c_void_p),
    "nf_board_run": (c_int, c_void_p, c_uint64, c_bool),
    "nf_new_bench": (c_void_p, c_void_p, c_uint32),
    "nf_bench_events": _BYTES,
    "nf_bench_entries": _BYTES,
    "nf_bench_take_events": (None, c_void_p, c_bool),
    "nf_bench_ready": (c_bool, c_void_p),
}
"""Each with the type of its result, and then those of its arguments."""


@cache
def library() -> CDLL:
    CDLL(str(build.runtime().folder() / build.LIBRARY), RTLD_GLOBAL)
    loaded = CDLL(str(build.harness().folder() / build.LIBRARY))
    for name, (result, *arguments) in _CALLS.items():
        call = getattr(loaded, name)
        call.restype, call.argtypes = result, arguments
    return loaded


def new_model(name: str, **parameters: int) -> int:
    """Its address. Whichever harness is given it owns it."""
    return int(_maker(name, *sorted(parameters.items()))())


def core_parameters(shape: Shape) -> dict[str, int]:
    return {"WIDTH": shape.width, "DEPTH": shape.depth, "CHAINS": shape.chains}


@cache
def _maker(name: str, *parameters: tuple[str, int]) -> Any:
    library()
    call = CDLL(str(build.model(name, dict(parameters)).folder() / build.LIBRARY)).nf_new_model
    call.restype = c_void_p
    return call


class Harness:
    """Models under one clock, which ticks only during a call. One thread at a time may use it."""

    def __init__(self, handle: int) -> None:
        self._library, self._handle = library(), c_void_p(handle)
        self.state: State = self._library.nf_state(self._handle).contents

    def close(self) -> None:
        self.state = State()
        self._library.nf_free(self._handle)
        self._handle = c_void_p()

    def stall(self, arriving: float, leaving: float, seed: int = 0) -> None:
        """Hold tvalid, and tready, low in these shares of the cycles."""
        self._call("nf_stall", arriving, leaving, seed)

    def push(self, packets: Iterable[Sent]) -> None:
        pack = _HEADER.pack
        data = b"".join(
            [pack(time, gap, user.to_bytes(32, "little"), len(frame), 0) + frame for frame, time, user, gap in packets]
        )
        self._call("nf_push", data, len(data))

    def run(self, cycles: int, *, idling: bool = False) -> Outcome:
        """It stops early if an event waits or, unless it is `idling`, once no packet is left."""
        return Outcome(self._call("nf_run", cycles, idling))

    def pull(self) -> Iterator[Received]:
        data, at = self._bytes("nf_pull"), 0
        while at < len(data):
            last, first, user, length, faults = _HEADER.unpack_from(data, at)
            if faults:
                broken = " and ".join(text for bit, text in _FAULTS.items() if faults & bit)
                raise DriverError(f"in the packet that left at cycle {first}, {broken}")
            at += _HEADER.size + length
            yield Received(data[at - length : at], int.from_bytes(user, "little"), first, last)

    def read(self, address: int) -> int:
        return self._access(False, address, 0)

    def write(self, address: int, value: int) -> None:
        if not 0 <= value < 1 << 32:
            raise ValueError(f"{value:#x} does not fit a register")
        self._access(True, address, value)

    def _access(self, write: bool, address: int, value: int) -> int:
        answer: int = self._call("nf_access", write, address, value)
        if answer < 0:
            raise DriverError(f"the register {address:#x} gave no answer")
        return answer

    def _call(self, name: str, *arguments: object) -> Any:
        if not self._handle:
            raise DriverError("the model is closed")
        return getattr(self._library, name)(self._handle, *arguments)

    def _bytes(self, name: str) -> bytes:
        size = c_size_t()
        return string_at(self._call(name, byref(size)), size.value)
