"""The garbage collector's settings, for processes that are our own and for calls into the library."""

import gc
import time
from collections.abc import Iterator
from contextlib import contextmanager
from threading import Thread

_SHORTEST_REST = 10
_REST_FOR_EACH_SECOND = 1000


def collect_seldom() -> None:
    """Plans are many small objects that live long, and the default sweeps through them far too often."""
    gc.set_threshold(50_000, 20, 20)


@contextmanager
def collecting_seldom() -> Iterator[None]:
    """For a call in someone else's process, whose own setting is put back."""
    before = gc.get_threshold()
    if before[0]:  # or they have turned it off
        collect_seldom()
    changed = gc.get_threshold() != before
    try:
        yield
    finally:
        # A call that began during another's must not put that one's setting back.
        if changed:
            gc.set_threshold(*before)


def collect_steadily(shortest_rest: float = _SHORTEST_REST) -> None:
    """For a server, once it has loaded its code. By count alone, a few large dead objects would stay for hours."""
    import ctypes  # every command imports this module

    # Only glibc has it, and only glibc keeps the free pages in the middle of its heap.
    trim = getattr(ctypes.CDLL(None), "malloc_trim", int)

    def collect() -> None:
        while True:
            began = time.thread_time()
            gc.collect()
            trim(0)
            time.sleep(max(shortest_rest, _REST_FOR_EACH_SECOND * (time.thread_time() - began)))

    collect_seldom()
    gc.freeze()
    Thread(target=collect, name="collector", daemon=True).start()
