"""Records failovers and the replication lag, so that every replica can show them."""

from collections.abc import Iterable

from sqlalchemy import Connection, select, update

from nfweave.models.deployment import Notice
from nfweave.models.service.protection import Failovers, Protection, Replicated
from nfweave.models.service.records import ChainRecord
from nfweave.orchestrator.service.books import Books
from nfweave.orchestrator.service.keeper import Session
from nfweave.orchestrator.store.tables import leases

_FIELDS = {"backup": "onto_backups", "new route": "onto_new_routes"}


def protection(connection: Connection) -> Protection:
    return Protection.model_validate(connection.scalar(select(leases.c.protection)) or {})


def cover(books: Books) -> tuple[int, list[ChainRecord]]:
    """How many chains are protected, and those that should be."""
    running = [(each, applied.entry) for each in books.records.values() if (applied := each.reserved.applied)]
    protected = sum(not entry.degraded and any(route.backup for route in entry.routes) for _, entry in running)
    return protected, [record for record, entry in running if entry.degraded and entry.routes]


def record_replication(connection: Connection, replicated: Replicated) -> None:
    if (before := protection(connection)).replicated != replicated:
        _store(connection, before.model_copy(update={"replicated": replicated}))


def record_failovers(session: Session, notices: Iterable[Notice]) -> None:
    if not (failovers := [each for each in notices if each.kind == "failed_over"]):
        return
    totals = dict(protection(session.connection))
    for *_, detail in failovers:
        field, seconds = _FIELDS[detail["onto"]], detail["seconds"]
        before = totals[field]
        totals[field] = Failovers(count=before.count + 1, seconds=before.seconds + seconds, last_seconds=seconds)
    _store(session.connection, Protection(**totals))


def _store(connection: Connection, now: Protection) -> None:
    connection.execute(update(leases).values(protection=now.model_dump(mode="json")))
