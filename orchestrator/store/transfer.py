"""The whole state, out of one database and into another.

Tables are taken as they are found, and made again as they were at that revision. Migrations then bring them up to
date, so a later release reads an earlier one's file.
"""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from typing import Any

from alembic.runtime.migration import MigrationContext
from alembic.util import CommandError
from sqlalchemy import JSON, Connection, MetaData, Table, create_engine, func, inspect, select, text
from sqlalchemy.exc import StatementError

from nfweave.models.errors import Fault, InputError
from nfweave.orchestrator.store import archive
from nfweave.orchestrator.store.archive import Archive, Entry, Header, Section
from nfweave.orchestrator.store.database import Database, upgrade

_BATCH = 1000
_VERSIONS = "alembic_version"


def export_state(database: Database, path: Path) -> Counter[str]:
    """One moment of a database that may be in use. It is not changed, or even migrated. Returns each table's rows."""
    if file := _file_of(database):
        if not file.exists():
            raise InputError(Fault("there is no such database", "check --db", str(database)))
        if path.resolve() in (file.with_name(file.name + suffix) for suffix in ("", "-wal", "-shm")):
            raise InputError(Fault("this is the database itself", "name another file", str(path)))
    counts: Counter[str] = Counter()
    with _in_words(database, "read"), database.reading() as connection:
        if not (revision := _revision(connection)):
            raise InputError(Fault("the database holds nothing of nfweave's", "check --db", str(database)))
        archive.write(path, _entries(connection, revision, counts))
    return counts


def import_state(database: Database, path: Path) -> Counter[str]:
    """Into an empty database, wholly or not at all. Returns each table's rows."""
    with archive.opened(path) as source:
        revision = _checked(source)
        with _in_words(database, "written"):
            if (file := _file_of(database)) and not file.exists():
                file.touch(mode=0o600)
            with database.writing() as connection:
                _clear(connection, str(database))
                upgrade(connection, revision)
                counts = _load(connection, _reflected(connection), source)
                upgrade(connection)
    return counts


def _file_of(database: Database) -> Path | None:
    return Path(database.engine.url.database or "").resolve() if database.is_sqlite else None


@contextmanager
def _in_words(database: Database, action: str) -> Iterator[None]:
    try:
        yield
    except CommandError:
        raise InputError(Fault("a later nfweave has written this database", "upgrade nfweave", str(database))) from None
    except (StatementError, OSError, OverflowError) as error:
        # The lines after the first may quote a row.
        cause = str(getattr(error, "orig", error)).splitlines()[0]
        raise InputError(Fault(f"the database cannot be {action}: {cause}", "check --db", str(database))) from None


def _revision(connection: Connection) -> str | None:
    return MigrationContext.configure(connection).get_current_revision()


def _layout(revision: str) -> dict[str, set[str]]:
    """Each table's columns at that revision."""
    engine = create_engine("sqlite://")
    try:
        with engine.connect() as connection:
            upgrade(connection, revision)
            return {name: set(each.c.keys()) for name, each in _reflected(connection).items() if name != _VERSIONS}
    finally:
        engine.dispose()


def _reflected(connection: Connection) -> dict[str, Table]:
    """A table comes after those that it refers to."""
    metadata = MetaData()
    metadata.reflect(connection)
    for column in (column for table in metadata.tables.values() for column in table.c):
        if isinstance(column.type, JSON):
            column.type.none_as_null = True
    return {table.name: table for table in metadata.sorted_tables}


def _entries(connection: Connection, revision: str, counts: Counter[str]) -> Iterator[Entry]:
    ours, now = _layout(revision), datetime.now(UTC).isoformat(timespec="seconds")
    if connection.dialect.name == "postgresql":
        # Whoever reads the other end of a pipe may be slow.
        connection.execute(text("SET LOCAL idle_in_transaction_session_timeout = 0"))
    yield Header(nfweave="state", format=archive.FORMAT, revision=revision, release=version("nfweave"), exported=now)
    for name, table in _reflected(connection).items():
        if name in ours:
            yield Section(table=name, columns=table.c.keys(), last_id=_last_id(connection, table))
            query = select(table).order_by(*table.primary_key).execution_options(yield_per=_BATCH)
            with connection.execute(query) as rows:
                for row in rows:
                    counts[name] += 1
                    yield list(row)


def _checked(source: Archive) -> str:
    """Reads it all before the database is touched. Returns its revision."""
    revision = source.header().revision
    found = [(each.table, sorted(each.columns)) for each in source.body() if isinstance(each, Section)]
    try:
        layout = _layout(revision)
    except CommandError:
        source.fail(f"a later nfweave wrote this file, with its tables at revision {revision}", "upgrade nfweave")
    if sorted(found) != sorted((name, sorted(columns)) for name, columns in layout.items()):
        source.fail(f"its tables are not those of revision {revision}")
    return revision


def _clear(connection: Connection, address: str) -> None:
    """Drops our tables, if there is nothing in any table."""
    found, revision = _reflected(connection), _revision(connection)
    names = {*_layout(revision), _VERSIONS} if revision else set()
    ours = [table for name, table in found.items() if name in names]
    # First without a lock, so that naming a live database by mistake holds nobody up.
    _check_empty(connection, found, address)
    if connection.dialect.name == "postgresql":
        for table in ours:
            connection.exec_driver_sql(f'LOCK TABLE "{table.name}"')
        _check_empty(connection, found, address)
    for table in reversed(ours):
        table.drop(connection)


def _check_empty(connection: Connection, tables: dict[str, Table], address: str) -> None:
    for name, table in tables.items():
        rows = select(1).select_from(table).limit(1)
        if name == "books" and "network" in table.c:
            # Its one row is there from the start.
            rows = rows.where(table.c.network.is_not(None))
        if name != _VERSIONS and connection.scalar(rows):
            fix = "import into a new database, before `nfweave serve` or `nfweave token` has used it"
            raise InputError(Fault(f"the database is not empty: '{name}' has rows", fix, address))


def _load(connection: Connection, tables: dict[str, Table], source: Archive) -> Counter[str]:
    counts: Counter[str] = Counter()
    rows: list[dict[str, Any]] = []
    sections: list[Section] = []

    def flush() -> None:
        if rows:
            connection.execute(tables[sections[-1].table].insert(), rows)
            counts[sections[-1].table] += len(rows)
            rows.clear()

    for entry in source.body():
        if isinstance(entry, Section):
            flush()
            sections.append(entry)
            connection.execute(tables[entry.table].delete())
        else:
            rows.append(dict(zip(sections[-1].columns, entry, strict=True)))
            if len(rows) == _BATCH:
                flush()
    flush()
    for section in sections:
        if section.last_id:
            _continue_from(connection, tables[section.table], section.last_id)
    return counts


def _last_id(connection: Connection, table: Table) -> int | None:
    last: int | None = None
    if connection.dialect.name == "postgresql":
        if (column := table.autoincrement_column) is not None:
            last = connection.scalar(
                select(func.pg_sequence_last_value(func.pg_get_serial_sequence(table.name, column.name)))
            )
    elif inspect(connection).has_table("sqlite_sequence"):
        last = connection.scalar(text("SELECT seq FROM sqlite_sequence WHERE name = :name"), {"name": table.name})
    return last


def _continue_from(connection: Connection, table: Table, last_id: int) -> None:
    values = {"name": table.name, "id": last_id}
    if connection.dialect.name == "sqlite":
        connection.execute(text("DELETE FROM sqlite_sequence WHERE name = :name"), values)
        connection.execute(text("INSERT INTO sqlite_sequence VALUES (:name, :id)"), values)
    elif (column := table.autoincrement_column) is not None:
        connection.execute(select(func.setval(func.pg_get_serial_sequence(table.name, column.name), last_id)))
