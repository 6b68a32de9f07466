"""Changes whose old paths are kept for a moment, as packets may still be on them."""

import time
from collections.abc import Callable
from itertools import takewhile

from nfweave.orchestrator.service.mediator.turns import Turns


class Draining:
    def __init__(self, turns: Turns) -> None:
        self._turns = turns
        self._waiting: dict[str, tuple[float, Callable[[], None]]] = {}
        """By chain, oldest first: when its change can be finished, and how."""

    def __bool__(self) -> bool:
        return bool(self._waiting)

    def add(self, chain: str, seconds: float, finish: Callable[[], None]) -> None:
        self._waiting[chain] = time.monotonic() + seconds, finish

    def finish(self, chain: str, *, wait: bool) -> None:
        with self._turns.claim(chain):
            if chain in self._waiting:
                due, finish = self._waiting.pop(chain)
                if wait:
                    self._turns.pause(due - time.monotonic())
                finish()

    def finish_due(self) -> None:
        """A chain that another thread is busy with is left to it."""
        now = time.monotonic()
        for chain in list(takewhile(lambda each: self._waiting[each][0] <= now, self._waiting)):
            if chain in self._waiting and self._waiting[chain][0] <= now and not self._turns.is_in_use(chain):
                self.finish(chain, wait=False)

    def finish_all(self) -> None:
        for chain in list(self._waiting):
            self.finish(chain, wait=True)
