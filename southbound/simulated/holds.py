"""A simulated device's hold."""

import time
from collections import Counter
from collections.abc import Callable

from nfweave.models.drivers import RefusedError
from nfweave.models.holdings import ChainConfig
from nfweave.models.holds import Hold, Passage

ROOM = 100_000


class WaitingRoom:
    def __init__(self) -> None:
        self.passed: Counter[int] = Counter()
        """By path."""
        self._chain: str | None = None
        self._hold: Hold | None = None
        self._deadline = 0.0
        self._queue: list[Callable[[], None]] = []
        self._held = self._dropped = 0

    def begin(self, chain: str, old: ChainConfig | None, new: ChainConfig | None) -> None:
        """Before a change."""
        self._look()
        if new and new.hold and new.hold != (old.hold if old else None):
            if self._hold:
                raise RefusedError("it is holding other packets")
            self._chain, self._hold, self._deadline = chain, new.hold, time.monotonic() + new.hold.seconds
            self._held = self._dropped = 0

    def end(self, chain: str, old: ChainConfig | None, new: ChainConfig | None) -> None:
        """After it."""
        if chain == self._chain and not (new and new.hold):
            self._lift()
        for path in old.paths.keys() - (new.paths if new else ()) if old else ():
            del self.passed[path]

    def holds(self, path: int, resume: Callable[[], None]) -> bool:
        """Whether a packet must wait. If there is room, `resume` is called when its turn comes."""
        self._look()
        if not (self._hold and path in self._hold.paths):
            return False
        if len(self._queue) < ROOM:
            self._queue.append(resume)
            self._held += 1
        else:
            self._dropped += 1
        return True

    def passage(self, chain: str, config: ChainConfig | None) -> Passage:
        self._look()
        counts = (self._held, self._dropped) if chain == self._chain else ()
        return Passage({path: self.passed[path] for path in (config.paths if config else ())}, *counts)

    def _look(self) -> None:
        if self._hold and time.monotonic() >= self._deadline:
            self._lift()

    def _lift(self) -> None:
        queue, self._queue, self._hold = self._queue, [], None
        for resume in queue:
            resume()
