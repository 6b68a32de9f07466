"""The lease on the devices and switches. One replica holds it at a time, and each new holder gets a higher token."""

import logging
import secrets
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress

from sqlalchemy import Connection, insert, select, update
from sqlalchemy.exc import SQLAlchemyError

from nfweave.orchestrator.store.database import Database
from nfweave.orchestrator.store.tables import leases

SECONDS = 6.0
_NAME = "network"
_RENEWALS = 6
"""In each term, so that a few may fail."""

log = logging.getLogger("nfweave.lease")


Fenced = Callable[[], AbstractContextManager[Connection]]
"""A transaction outside the books, which fails unless this replica still holds the lease."""


class LeaseLostError(Exception):
    pass


class Lease:
    def __init__(self, database: Database, seconds: float = SECONDS) -> None:
        self._database = database
        self._seconds = seconds
        self._holder = secrets.token_hex(8)
        self._held: tuple[int, float] | None = None
        """The token, and when it runs out by our own clock."""

    @property
    def token(self) -> int | None:
        held = self._held
        return held[0] if held and time.monotonic() < held[1] else None

    def renew(self) -> None:
        """Or take it, if it is free."""
        asked, clock = time.monotonic(), self._database.clock
        with self._database.writing() as connection:
            query = select(leases, (leases.c.expires < clock).label("free")).where(leases.c.name == _NAME)
            row = connection.execute(query.with_for_update()).first()
            if row and not (row.free or row.holder == self._holder):
                self._held = None
                return
            token = (row.token + (row.holder != self._holder)) if row else 1
            statement = update(leases).where(leases.c.name == _NAME) if row else insert(leases)
            connection.execute(
                statement.values(name=_NAME, holder=self._holder, token=token, expires=clock + self._seconds)
            )
        self._held = token, asked + self._seconds

    def raise_token(self, step: int) -> None:
        """If this replica still holds the lease."""
        with self._database.writing() as connection:
            connection.execute(
                update(leases).where(leases.c.holder == self._holder).values(token=leases.c.token + step)
            )
        self.renew()

    def confirm(self, connection: Connection, token: int) -> None:
        """Within a transaction: what a replaced holder has done must not be recorded."""
        if connection.scalar(select(leases.c.token).where(leases.c.name == _NAME).with_for_update(read=True)) != token:
            raise LeaseLostError

    @contextmanager
    def fenced(self, token: int) -> Iterator[Connection]:
        with self._database.writing() as connection:
            self.confirm(connection, token)
            yield connection

    def keep(self, stop: threading.Event) -> None:
        """Until `stop`. Then the next holder need not wait."""
        while not stop.is_set():
            try:
                self.renew()
            except SQLAlchemyError as error:
                log.warning("the lease cannot be renewed", extra={"cause": type(error).__name__})
            stop.wait(self._seconds / _RENEWALS)
        self._held = None
        with suppress(SQLAlchemyError), self._database.writing() as connection:
            connection.execute(update(leases).where(leases.c.holder == self._holder).values(expires=0))
