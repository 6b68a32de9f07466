"""Work that goes on after its request has been answered."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal

from sqlalchemy import Connection, Row, insert, select, update

from nfweave.models.service.records import ChainRecord, new_id
from nfweave.orchestrator.service.keeper import Session
from nfweave.orchestrator.store import tables

Kind = Literal["change", "delete", "drain", "move", "whatif", "optimise", "apply", "synapses", "rebalance"]
_COLUMNS = tables.operations.c


def start(
    session: Session,
    tenant: str | None,
    kind: Kind,
    target: str | None,
    request: Any = None,
    revision: int | None = None,
) -> str:
    row = {"id": new_id(), "tenant": tenant, "kind": kind, "target": target, "request": request, "revision": revision}
    session.connection.execute(insert(tables.operations), row | {"state": "pending", "created": session.now})
    return str(row["id"])


def unfinished(connection: Connection, *kinds: Kind) -> Sequence[Row[Any]]:
    query = select(tables.operations).where(_COLUMNS.state == "pending", _COLUMNS.kind.in_(kinds))
    return connection.execute(query.order_by(_COLUMNS.id)).all()


def amend(session: Session, operation: Row[Any], request: Any) -> None:
    session.connection.execute(update(tables.operations).where(_COLUMNS.id == operation.id).values(request=request))


def finish(session: Session, operation: Row[Any], result: Any = None, error: str | None = None) -> None:
    state = "failed" if error else "succeeded"
    values = {"state": state, "result": result, "error": error, "finished": session.now}
    session.connection.execute(update(tables.operations).where(_COLUMNS.id == operation.id).values(values))
    session.event(
        operation.tenant,
        None,
        f"operation.{state}",
        {"operation": operation.id, "of": operation.kind, "target": operation.target},
    )


def conclude(session: Session, chains: Mapping[str, ChainRecord]) -> None:
    """The changes and deletions that waited for these chains, as far as they are now settled."""
    asked = {name: each for name, each in chains.items() if each.revision > 1 or each.state == "deleted"}
    query = select(tables.operations).where(_COLUMNS.state == "pending", _COLUMNS.target.in_(asked))
    query = query.where(_COLUMNS.kind.in_(("change", "delete")))
    for operation in session.connection.execute(query).all() if asked else ():
        chain = asked[operation.target]
        if operation.kind == "delete":
            if chain.state == "deleted":
                finish(session, operation)
        elif (chain.applied_revision or 0) >= operation.revision:
            finish(session, operation)
        elif not chain.due:
            finish(session, operation, error="The chain was deleted." if chain.state == "deleted" else chain.error)
