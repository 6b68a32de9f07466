"""Keeps the network true to the books, for as long as this replica holds the lease."""

import logging
import threading
import time
from collections.abc import Callable
from concurrent.futures import Executor
from contextlib import suppress
from pathlib import Path

from sqlalchemy.exc import SQLAlchemyError

from nfweave.orchestrator.service.keeper import Keeper
from nfweave.orchestrator.service.lease import Lease, LeaseLostError
from nfweave.orchestrator.service.mediator import Mediator, ReplacedError
from nfweave.orchestrator.service.term import Term
from nfweave.orchestrator.store.database import Database
from nfweave.southbound.registry import driver_named

_IDLE_SECONDS = 0.02
_DOZE_SECONDS = 0.1
_ALERT_SECONDS = 10.0
"""After so long with nothing to do, it looks for work less often."""
_STANDBY_SECONDS = 0.5
_RECOVERY_SECONDS = 2.0
_LARGEST_STEP = 1 << 29

log = logging.getLogger("nfweave.reconciler")


class Reconciler:
    """Whatever goes wrong, it starts again from what the database and the devices hold."""

    def __init__(
        self,
        database: Database,
        lease: Lease,
        background: Executor,
        driver: str,
        *,
        simulate: bool,
        wiring: Path | None = None,
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        self._clock = clock
        self._keeper = Keeper(database)
        self._lease = lease
        self._background = background
        self._simulate = simulate
        scenario = self._keeper.current().stated
        self.driver = driver_named(driver, scenario, wiring)
        self._term: Term | None = None
        self._mediator: Mediator | None = None
        self._accepted: int | None = None
        """The last token with which it took over."""
        self._step = 1
        self._wake = threading.Event()

    def run(self, stop: threading.Event) -> None:
        worked_at = self._clock()
        while not stop.is_set():
            self._wake.clear()
            try:
                if self.step():
                    worked_at, pause = self._clock(), 0.0
                elif self._term:
                    pause = _IDLE_SECONDS if self._clock() < worked_at + _ALERT_SECONDS else _DOZE_SECONDS
                else:
                    pause = _STANDBY_SECONDS
            except SQLAlchemyError as error:
                log.warning("the database cannot be reached", extra={"cause": type(error).__name__})
                pause = _STANDBY_SECONDS
            except Exception:
                log.exception("reconciling failed")
                pause = _RECOVERY_SECONDS
            (self._wake if self._term else stop).wait(pause)
        with suppress(SQLAlchemyError, LeaseLostError):
            if self._term:
                self._term.close()
        self._dismiss()

    def step(self) -> bool:
        """Whether it did anything."""
        try:
            return self._advance()
        finally:
            if not self._term:
                self._dismiss()

    def _dismiss(self) -> None:
        if mediator := self._mediator:
            self._mediator = None
            mediator.close()

    def _advance(self) -> bool:
        term, self._term = self._term, None
        books, token = self._keeper.current(), self._lease.token
        if token is None:
            return False
        try:
            if not term or term.token != token:
                log.info("taking over the devices", extra={"lease": token})
                self._dismiss()
                self._mediator = mediator = Mediator(books.offered, self.driver, self._wake)
                term = Term(
                    self._keeper, self._lease, token, mediator, self._background, self._clock, simulate=self._simulate
                )
                self._accepted, self._step = token, 1
            if set_faults := getattr(self.driver, "set_faults", None):
                set_faults({name: each.fault for name, each in books.parts.items() if each.fault})
            worked = term.step()
        except LeaseLostError:
            log.warning("another replica has taken over the devices")
            return False
        except ReplacedError as error:
            log.warning("something else has taken over the devices", extra={"cause": str(error)})
            if token != self._accepted and self._step < _LARGEST_STEP:
                # They remember `nfweave apply`, or an earlier database. A holder that they did accept never does this,
                # so two services do not take turns.
                self._lease.raise_token(self._step)
                self._step *= 2
            return False
        self._term = term
        return worked
