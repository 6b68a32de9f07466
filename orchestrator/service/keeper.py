"""Keeps one replica's books in step with the database, and makes each change to both or to neither."""

import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import replace
from typing import Any

from sqlalchemy import Connection, Row, bindparam, delete, insert, select, update

from nfweave.models.chains import Chain
from nfweave.models.devices import Function
from nfweave.models.service.records import Caller, ChainRecord, NetworkRecord, PartRecord, ProgramRecord
from nfweave.models.written import entry
from nfweave.orchestrator.service.books import Books
from nfweave.orchestrator.store import tables
from nfweave.orchestrator.store.database import Database

_HEAD = tables.books.c.version, tables.books.c.epoch
_LOCK = update(tables.books).values(version=tables.books.c.version + 1).returning(*_HEAD)
_CHAINS_SINCE = select(tables.chains).where(tables.chains.c.version > bindparam("seen"))
_PARTS_SINCE = select(tables.parts).where(tables.parts.c.version > bindparam("seen"))
_PROGRAMS_SINCE = select(tables.programs).where(tables.programs.c.version > bindparam("seen"))
_REWRITE = update(tables.chains).where(tables.chains.c.id == bindparam("key"))


class UnverifiedError(Exception):
    """The verifier refuses what the solver booked. The fault is ours, and nothing was stored."""


class Session:
    """Changes made while this replica holds the books' lock."""

    def __init__(self, books: Books, connection: Connection, version: int) -> None:
        self.books = books
        self.connection = connection
        self.version = version
        self.now = time.time()
        self.tenants: dict[str, Any] = {}
        """Rows that were read in this transaction."""
        self.keys: dict[tuple[str | None, str], tuple[str, str]] = {}
        """By tenant and idempotency key, for new chains: the id and the request's digest."""
        self.refusals = 0
        self.checked = True
        """False where routes that were in use already are booked again, which the verifier has no say in."""
        self._before: dict[str, ChainRecord | None] = {}
        self._after: dict[str, ChainRecord] = {}
        self._parts: dict[str, PartRecord] = {}
        self._programs: dict[str, ProgramRecord | None] = {}
        self._events: list[dict[str, Any]] = []
        self._audit: list[dict[str, Any]] = []

    @property
    def idle(self) -> bool:
        """No chain has changed."""
        return not self._after

    def put(self, record: ChainRecord, chain: Chain | None = None) -> ChainRecord:
        """A change of state is an event."""
        old, record = self.books.records.get(record.id), replace(record, updated=self.now)
        self._before.setdefault(record.id, old)
        self._after[record.id] = record
        self.books.put(record.id, record, chain)
        if not old or old.state != record.state:
            self.tell(record, f"chain.{record.state}", **({"error": record.error} if record.error else {}))
        return record

    def set_part(self, name: str, **changes: Any) -> None:
        self._parts.setdefault(name, old := self.books.part(name))
        self.books.set_part(name, old._replace(**changes))

    def set_program(self, function: str, program: ProgramRecord | None) -> None:
        self._programs.setdefault(function, self.books.programs.get(function))
        self.books.set_program(function, program)
        stored = {"tenant": program.tenant, "declaration": entry(program.declaration)} if program else {}
        self.connection.execute(delete(tables.programs).where(tables.programs.c.function == function))
        self.connection.execute(
            insert(tables.programs).values(function=function, updated=self.now, version=self.version, **stored)
        )

    def set_network(self, network: NetworkRecord) -> None:
        """Every replica builds its books again, this one at its next transaction."""
        stored = network.model_dump(mode="json")
        self.connection.execute(update(tables.books).values(network=stored, epoch=tables.books.c.epoch + 1))

    def tell(self, record: ChainRecord, kind: str, **detail: Any) -> None:
        """An event that the chain's tenant sees."""
        self.event(record.tenant, record.id, kind, {"name": record.name, "revision": record.revision, **detail})

    def tell_operators(self, kind: str, chain_id: str | None = None, **detail: Any) -> None:
        self.event(None, chain_id, kind, detail)

    def audit(self, caller: Caller, action: str, target: str | None, outcome: str = "done") -> None:
        self._audit.append(
            {"time": self.now, **caller._asdict(), "action": action, "target": target, "outcome": outcome}
        )

    def write(self) -> None:
        if (faults := self.books.verifier.check()) and self.checked:
            raise UnverifiedError("; ".join(map(str, faults[:5])))
        keys = {
            chain_id: {"request_key": key, "request_digest": digest}
            for (_, key), (chain_id, digest) in self.keys.items()
        }
        keyless = {"request_key": None, "request_digest": None}
        new, changed = [], []
        for name, record in self._after.items():
            row = record.to_row() | {"version": self.version}
            changed.append(row | {"key": name}) if self._before[name] else new.append(row | keys.get(name, keyless))
        parts = [{"name": name, "version": self.version, **self.books.parts[name]._asdict()} for name in self._parts]
        if parts:
            self.connection.execute(delete(tables.parts).where(tables.parts.c.name.in_(self._parts)))
        for statement, rows in (
            (insert(tables.chains), new),
            (_REWRITE, changed),
            (insert(tables.parts), parts),
            (insert(tables.events), self._events),
            (insert(tables.audit), self._audit),
        ):
            if rows:
                self.connection.execute(statement, rows)

    def undo(self) -> None:
        for name, part in self._parts.items():
            self.books.set_part(name, part)
        with self.books.offering(self._programs):
            for name, record in self._before.items():
                self.books.put(name, record)
        self.books.verifier.trust()

    def event(self, tenant: str | None, chain_id: str | None, kind: str, detail: dict[str, Any]) -> None:
        self._events.append({"time": self.now, "tenant": tenant, "chain_id": chain_id, "kind": kind, "detail": detail})


Writing = Callable[[], AbstractContextManager[Session]]


def _program(row: Row[Any]) -> ProgramRecord | None:
    if row.declaration is None:
        return None
    return ProgramRecord(row.function, row.tenant, Function.model_validate(row.declaration), row.updated)


class Keeper:
    """For one thread at a time."""

    def __init__(self, database: Database) -> None:
        self.database = database
        self.version = -1
        self._epoch = -1
        self._books: Books | None = None

    def current(self) -> Books:
        with self.database.reading() as connection:
            return self._caught_up(connection, *connection.execute(select(*_HEAD)).one())

    @contextmanager
    def writing(self) -> Iterator[Session]:
        """If the commit's fate is unknown, the next catching up finds out."""
        session = None
        try:
            with self._locked() as (connection, version, epoch):
                session = Session(self._caught_up(connection, version - 1, epoch), connection, version)
                yield session
                session.write()
        except BaseException:
            if session:
                # Should undoing fail too, the books are built again.
                self._books = None
                session.undo()
                self._books = session.books
            raise
        self.version = version

    @contextmanager
    def _locked(self) -> Iterator[tuple[Connection, int, int]]:
        while True:
            with self.database.writing() as connection:
                version, epoch = connection.execute(_LOCK).one()
                if self._books and epoch == self._epoch:
                    yield connection, version, epoch
                    return
            # Building the books takes seconds, for which the other replicas should not wait.
            self.current()

    def _caught_up(self, connection: Connection, version: int, epoch: int) -> Books:
        books, self._books = self._books, None
        # A version that went back means that the database was restored.
        if books is None or epoch != self._epoch or version < self.version or books.worn:
            books = Books(NetworkRecord.model_validate(connection.scalar(select(tables.books.c.network))))
            self.version, changes = -1, _CHAINS_SINCE.where(tables.chains.c.state != "deleted")
        else:
            changes = _CHAINS_SINCE
        if version != self.version:
            seen = {"seen": self.version}
            with books.offering({row.function: _program(row) for row in connection.execute(_PROGRAMS_SINCE, seen)}):
                for row in connection.execute(changes.order_by(tables.chains.c.version), seen).mappings():
                    books.put(row["id"], ChainRecord.from_row(row))
            for part in connection.execute(_PARTS_SINCE, seen):
                books.set_part(part.name, PartRecord(part.use, part.down, part.fault))
            books.verifier.trust()
        books.defences.catch_up(connection, version)
        self._books, self.version, self._epoch = books, version, epoch
        return books
