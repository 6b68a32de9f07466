"""What a caller may read of the tables. Every query here starts from `visible`."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from sqlalchemy import Connection, Row, Select, Table, func, select

from nfweave.models.service.answers import RejectedError
from nfweave.models.service.records import Caller, ChainRecord
from nfweave.models.service.resources import Event, Operation
from nfweave.orchestrator.store import tables

EVENTS_AT_ONCE = 1000
_EVENT_ID = tables.events.c.id


class Events(NamedTuple):
    """All that the reader may see with ids above `after`, up to `through`. Each comes with its tenant."""

    after: int
    through: int
    found: list[tuple[str | None, Event]]
    more: bool


def visible(table: Table, caller: Caller, **equal: object) -> Select[Any]:
    """A tenant's own rows, or for an operator all. A filter that is None is left out."""
    query = select(table).filter_by(**{key: value for key, value in equal.items() if value is not None})
    return query if caller.tenant is None else query.where(table.c.tenant == caller.tenant)


def chain(connection: Connection, caller: Caller, chain_id: str, *, even_deleted: bool = False) -> ChainRecord:
    row = connection.execute(visible(tables.chains, caller, id=chain_id)).mappings().first()
    if not row or (row["state"] == "deleted" and not even_deleted):
        raise RejectedError("not_found", "There is no such chain.")
    return ChainRecord.from_row(row)


def operation(connection: Connection, caller: Caller, operation_id: str) -> Operation:
    if not (row := connection.execute(visible(tables.operations, caller, id=operation_id)).first()):
        raise RejectedError("not_found", "There is no such operation.")
    return shown_operation(row)


def shown_operation(row: Row[Any]) -> Operation:
    return Operation(**{key: getattr(row, key) for key in Operation.model_fields})


def events(connection: Connection, caller: Caller, after: int) -> Events:
    query = visible(tables.events, caller).where(after < _EVENT_ID).order_by(_EVENT_ID).limit(EVENTS_AT_ONCE)
    rows: Sequence[Row[Any]] = connection.execute(query).all()
    found = [
        (row.tenant, Event(id=row.id, time=row.time, kind=row.kind, chain=row.chain_id, detail=row.detail))
        for row in rows
    ]
    more = len(rows) == EVENTS_AT_ONCE
    return Events(after, rows[-1].id if more else connection.scalar(select(func.max(_EVENT_ID))) or 0, found, more)


def before_last_events(connection: Connection, caller: Caller, count: int) -> int:
    """The id after which the caller's last `count` events come."""
    query = visible(tables.events, caller).with_only_columns(_EVENT_ID).order_by(_EVENT_ID.desc())
    return connection.scalar(query.offset(count).limit(1)) or 0
