"""Which chain's packets a server holds, and until when."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from threading import Timer

from nfweave.models.drivers import RefusedError, UnreachableError
from nfweave.models.holdings import ChainConfig
from nfweave.models.holds import Passage
from nfweave.nodes.server.processes import Processes


class Holds:
    """It is called under the device's `lock`. A node that restarts has lost its hold with its packets."""

    def __init__(self, processes: Processes, lock: AbstractContextManager[object]) -> None:
        self._processes, self._lock = processes, lock
        self._chain: str | None = None
        """That of the latest hold."""
        self._deadline: Timer | None = None
        """While it is in force."""

    @contextmanager
    def changing(self, chain: str, old: ChainConfig | None, new: ChainConfig | None) -> Iterator[None]:
        """A hold starts before the rest of the change, which is the body, and ends after it."""
        before, after = old.hold if old else None, new.hold if new else None
        starts = after is not None and after != before
        if after and starts:
            if self._deadline:
                raise RefusedError("it is holding other packets")
            self._processes.call(None, "hold", paths=after.paths)
            self._chain, self._deadline = chain, Timer(after.seconds, lambda: self._run_out(deadline))
            deadline = self._deadline
            deadline.daemon = True
            deadline.start()
        try:
            yield
        except BaseException:
            if starts:
                self._lift(at_once=False)
            raise
        # Packets that are still queued when their chain goes must not meet the next to have their path.
        if chain == self._chain and (new is None or (before and not after)):
            self._lift(at_once=new is None)

    def passage(self, chain: str) -> Passage:
        found = self._processes.call(None, "passage", chain=chain)
        counts = (found["held"], found["dropped"]) if chain == self._chain else ()
        return Passage(dict(found["passed"]), *counts)._replace(room=found["room"])

    def close(self) -> None:
        if self._deadline:
            self._deadline.cancel()
        self._deadline = None

    def _lift(self, *, at_once: bool) -> None:
        self.close()
        with suppress(UnreachableError):
            self._processes.call(None, "lift", at_once=at_once)

    def _run_out(self, deadline: Timer) -> None:
        with self._lock:
            if deadline is self._deadline:
                self._lift(at_once=False)
