"""What passes between a sweep, a Dask worker and the process that does the worker's runs."""

import pickle
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from queue import SimpleQueue
from typing import IO, Any


@dataclass(frozen=True)
class Job:
    call: bytes
    """Pickled. Only the process that runs it opens it."""
    sources: dict[str, str]
    """The digest that each package which it names must have."""


@dataclass(frozen=True)
class Outcome:
    value: Any = None
    """What the run returned, as JSON reads it back."""
    error: str | None = None
    seconds: float | None = None
    """Compilation aside."""
    versions: dict[str, str] = field(default_factory=dict)
    """Of nfweave, Python and the numerical libraries where it ran."""
    reused: bool = False


def send(stream: IO[bytes], message: object) -> None:
    pickle.dump(message, stream)
    stream.flush()


def receive(stream: IO[bytes], at_end: Callable[[], object] = lambda: None) -> SimpleQueue[Any]:
    """The stream's messages as they come, and None after the last."""
    inbox: SimpleQueue[Any] = SimpleQueue()

    def read() -> None:
        with stream, suppress(EOFError, OSError, pickle.UnpicklingError):
            while True:
                inbox.put(pickle.load(stream))
        at_end()
        inbox.put(None)

    threading.Thread(target=read, daemon=True).start()
    return inbox
