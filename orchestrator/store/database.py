"""Connections to SQLite or PostgreSQL, brought up to the present schema."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from sqlalchemy import (
    URL,
    ColumnElement,
    Connection,
    Double,
    create_engine,
    event,
    func,
    literal_column,
    make_url,
    select,
)
from sqlalchemy.exc import ArgumentError, DBAPIError

from nfweave.models.errors import Fault, InputError

_MIGRATION_LOCK = int.from_bytes(b"nfweave")
_POSTGRESQL = {
    "connect_timeout": 5,
    # A replica that hangs while it holds the books must not stop the others.
    "options": "-c idle_in_transaction_session_timeout=60s",
    "application_name": "nfweave",
}


def _address(given: str) -> URL:
    fix = "write sqlite:///FILE or postgresql://USER:PASSWORD@HOST/DATABASE"
    try:
        url = make_url(given) if "://" in given else URL.create("sqlite", database=given)
    except (ArgumentError, ValueError):
        raise InputError(Fault("the database's address is not understood", fix)) from None
    if url.get_backend_name() in ("postgresql", "postgres"):
        return url.set(drivername="postgresql+psycopg")
    if url.get_backend_name() != "sqlite" or url.database in (None, "", ":memory:"):
        raise InputError(Fault("the database must be a SQLite file or PostgreSQL", fix))
    return url


class Database:
    def __init__(self, address: str) -> None:
        self._url = _address(address)
        self.is_sqlite = self._url.get_backend_name() == "sqlite"
        options = {"timeout": 60, "isolation_level": None} if self.is_sqlite else _POSTGRESQL
        self.engine = create_engine(self._url, connect_args=options, pool_size=8, max_overflow=8, hide_parameters=True)
        if self.is_sqlite:
            event.listen(self.engine, "connect", _prepare_sqlite)

    def __str__(self) -> str:
        """Without a password."""
        return self._url.set(query={}, drivername=self._url.get_backend_name()).render_as_string()

    @property
    def clock(self) -> ColumnElement[float]:
        """The database's time, on which all replicas agree."""
        sqlite, postgresql = "((julianday('now') - 2440587.5) * 86400)", "date_part('epoch', clock_timestamp())"
        return literal_column(sqlite if self.is_sqlite else postgresql, Double)

    @contextmanager
    def reading(self) -> Iterator[Connection]:
        """Every query sees the same moment."""
        with self.engine.connect() as connection:
            if self.is_sqlite:
                connection.exec_driver_sql("BEGIN")
            else:
                connection.execution_options(isolation_level="REPEATABLE READ")
            yield connection

    @contextmanager
    def writing(self) -> Iterator[Connection]:
        """One transaction, which is on disk when the block ends."""
        with self.engine.begin() as connection:
            if self.is_sqlite:
                connection.exec_driver_sql("BEGIN IMMEDIATE")
            yield connection

    def migrate(self) -> "Database":
        """Replicas that start together take turns."""
        from alembic.util import CommandError

        try:
            if self.is_sqlite and not Path(self._url.database or "").exists():
                Path(self._url.database or "").touch(mode=0o600)
            with self.writing() as connection:
                if not self.is_sqlite:
                    connection.execute(select(func.pg_advisory_xact_lock(_MIGRATION_LOCK)))
                upgrade(connection)
        except CommandError:
            raise InputError(Fault("a later nfweave has written this database", "upgrade nfweave", str(self))) from None
        except (DBAPIError, OSError) as error:
            cause = " ".join(str(getattr(error, "orig", error)).split())
            raise InputError(Fault(f"the database cannot be opened: {cause}", "check --db", str(self))) from None
        return self

    def close(self) -> None:
        self.engine.dispose()


def upgrade(connection: Connection, revision: str = "head") -> None:
    from alembic import command
    from alembic.config import Config

    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(Path(__file__).with_name("migrations")).replace("%", "%%"))
    command.upgrade(config, revision)


def _prepare_sqlite(connection: Any, _: object) -> None:
    connection.executescript("PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL; PRAGMA foreign_keys=ON")
