"""The virtual board in real time, with a socket as its port.

Its clock ticks only while there is work: in a thread of its own for packets, and in the caller's for a register. Both
kinds of tick move packets, so that thread gives way to the host and no traffic stops.
"""

import logging
import os
import select
import socket
import time
from collections.abc import Sequence
from contextlib import suppress
from threading import Event, Lock, Thread

from nfweave.fpga.board.harness import Sent
from nfweave.fpga.board.port import newly_missed
from nfweave.fpga.board.virtual import LONGEST_FRAME, Design, Models
from nfweave.models.control import RECONFIGURATION
from nfweave.models.drivers import UnreachableError
from nfweave.models.units import SECOND

log = logging.getLogger(__name__)

_SLICE, _IDLE_SLICE = 128, 256
"""Cycles: between looks at the port, and for the cores' sweepers after each nap."""
_AHEAD_BYTES = 1 << 14
_NEGLECT_SECONDS = 0.005
"""A host that reads without rest keeps the thread from the lock, so it then serves the port itself."""
_NAP_SECONDS, _GIVING_WAY_SECONDS = 0.25, 0.0005


class LiveBoard:
    """A card for any thread. It closes `port`, which gives and takes one frame a message.

    `partial` and `full` are the seconds that reconfiguration takes. `holds` is what the regions are loaded with first.
    """

    lossless = True

    def __init__(
        self,
        port: socket.socket,
        design: Design | None = None,
        holds: Sequence[str | None] = (),
        *,
        partial: float = RECONFIGURATION["partial"] / SECOND,
        full: float = RECONFIGURATION["full"] / SECOND,
    ) -> None:
        self._port, self._design, self._partial, self._full = port, design or Design(), partial, full
        self._lock, self._interrupt, self._closing = Lock(), Event(), Event()
        self._accesses = self._missed = 0
        self._served = 0.0
        self._models: Models | None = None
        self._bell = os.eventfd(0, os.EFD_NONBLOCK | os.EFD_CLOEXEC)
        """A write may set packets moving, so it ends the thread's nap."""
        self._power_on(holds)
        port.setblocking(False)
        self._thread = Thread(target=self._serve, name="board", daemon=True)
        self._thread.start()

    def read(self, address: int) -> int:
        with self._lock:
            return self._accessed().read(address)

    def write(self, address: int, value: int) -> None:
        with self._lock:
            self._accessed().write(address, value)
            os.eventfd_write(self._bell, 1)

    def load(self, region: int, function: str) -> None:
        with self._lock:
            self._accessed().load(region, None)
        done = time.monotonic() + self._partial
        core = self._design.core(function)  # slow, so the other regions must not wait for it
        self._closing.wait(done - time.monotonic())
        with self._lock:
            self._accessed().load(region, core)

    def load_all(self, functions: Sequence[str | None]) -> None:
        self._power_off()
        if not self._closing.wait(self._full):
            self._power_on(functions)

    def missed(self) -> int:
        with self._lock:
            self._missed += newly_missed(self._port)
            return self._missed

    def wait(self, seconds: float) -> None:
        self._interrupt.wait(seconds)
        self._interrupt.clear()

    def close(self) -> None:
        self._closing.set()
        self._thread.join()
        self._power_off()
        self._port.close()
        os.close(self._bell)

    def _power_on(self, functions: Sequence[str | None]) -> None:
        models = Models(self._design, functions)
        with self._lock:
            self._models, self._powered = models, time.monotonic_ns()

    def _power_off(self) -> None:
        with self._lock:
            models, self._models = self._models, None
        if models:
            models.close()

    def _accessed(self) -> Models:
        if self._models is None:
            raise UnreachableError("the board is not configured")
        self._accesses += 1
        self._keep_time(self._models)
        if time.monotonic() > self._served + _NEGLECT_SECONDS and self._exchange(self._models, 0, idling=False):
            os.eventfd_write(self._bell, 1)
        return self._models

    def _keep_time(self, models: Models) -> None:
        models.state.now = (time.monotonic_ns() - self._powered) // 1000

    def _serve(self) -> None:
        seen, busy, arrivals = 0, False, select.poll()
        arrivals.register(self._port, select.POLLIN)
        arrivals.register(self._bell, select.POLLIN)
        try:
            while not self._closing.is_set():
                giving_way, seen = seen != self._accesses, self._accesses
                if giving_way:
                    time.sleep(_GIVING_WAY_SECONDS)
                idling = not (busy or giving_way or arrivals.poll(1000 * _NAP_SECONDS))
                with suppress(BlockingIOError):
                    os.eventfd_read(self._bell)
                busy = self._turn(_IDLE_SLICE if idling else 0 if seen != self._accesses else _SLICE, idling)
        except Exception:
            log.exception("The virtual board has stopped")
            self._power_off()

    def _turn(self, cycles: int, idling: bool) -> bool:
        """Says whether packets are still inside."""
        with self._lock:
            if (models := self._models) is None:
                self._receive(_AHEAD_BYTES)
                return False
            self._keep_time(models)
            return self._exchange(models, cycles, idling=idling)

    def _exchange(self, models: Models, cycles: int, *, idling: bool) -> bool:
        self._served = time.monotonic()
        if frames := self._receive(_AHEAD_BYTES - models.waiting):
            models.push(Sent(frame, 0, len(frame)) for frame in frames)
        interrupts, busy = models.carry(cycles, idling=idling)
        for each in models.pull():
            try:
                self._port.send(each.frame)
            except OSError:
                self._missed += 1
        if interrupts:
            self._interrupt.set()
        return busy

    def _receive(self, room: int) -> list[bytes]:
        frames = []
        with suppress(OSError):  # no more have come, or the interface has just gone down
            while room > 0 and (frame := self._port.recv(LONGEST_FRAME)):
                frames.append(frame)
                room -= len(frame)
        return frames
