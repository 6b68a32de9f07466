"""The threads that wait for real parts. Each kind of work has its own, so a slow kind delays no other."""

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from threading import Event
from typing import Literal, TypeVar

R = TypeVar("R")
Lane = Literal["change", "urgent", "look", "call"]

_THREADS: dict[Lane, int] = {"change": 4, "urgent": 8, "look": 4, "call": 4096}
"""At most. One starts only when the others of its lane are busy."""


class Crew:
    """With no `wake` it has no threads, and work is done before `start` returns."""

    def __init__(self, wake: Event | None = None) -> None:
        self.threaded = wake is not None
        self.wake = wake or Event()
        """Set when the service has something to fetch."""
        self._lanes = {lane: ThreadPoolExecutor(most, lane) for lane, most in _THREADS.items() if wake}

    def start(self, work: Callable[[], R], lane: Lane) -> Future[R]:
        if self.threaded:
            return self._lanes[lane].submit(work)
        done = Future[R]()
        done.set_result(work())
        return done

    def close(self) -> None:
        """A call to a part that hangs is not waited for."""
        for lane, threads in self._lanes.items():
            threads.shutdown(wait=lane != "call", cancel_futures=True)
