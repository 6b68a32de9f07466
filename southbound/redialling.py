"""Keeps dialling a device that was lost, so that heartbeats need not wait for it."""

from collections.abc import Callable
from contextlib import suppress
from threading import Event, Lock, Thread

from nfweave.models.drivers import UnreachableError

_FIRST_PAUSE, _LONGEST_PAUSE = 0.02, 0.5


class Redialler:
    """`connect` calls `found`, or raises what `lose` gives."""

    def __init__(self, name: str, connect: Callable[[], None]) -> None:
        self._name, self._connect = name, connect
        self._lock = Lock()
        self._running = False
        self.closed = Event()
        self.lost: str | None = None
        """Why the last attempt failed. Until one succeeds, a thread keeps dialling."""

    def found(self) -> None:
        self.lost = None

    def lose(self, reason: str) -> UnreachableError:
        with self._lock:
            self.lost = reason
            if not self._running and not self.closed.is_set():
                self._running = True
                Thread(target=self._redial, name=f"redial {self._name}", daemon=True).start()
        return UnreachableError(reason)

    def _redial(self) -> None:
        pause = _FIRST_PAUSE
        while not self.closed.wait(pause):
            with self._lock:
                if self.lost is None:
                    self._running = False
                    return
            with suppress(UnreachableError):
                self._connect()
            pause = min(2 * pause, _LONGEST_PAUSE)
