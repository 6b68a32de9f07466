"""Blocks and limits in the database. Each change is made under the books' lock, with its event."""

from collections.abc import Collection
from typing import Any

from sqlalchemy import Connection, Row, Select, delete, func, insert, select, update

from nfweave.models.chains import Chain
from nfweave.models.flows import Address
from nfweave.models.service.answers import RejectedError
from nfweave.models.service.defences import LIVE, Defence, DefenceState
from nfweave.models.service.records import Caller, Placement, new_id
from nfweave.orchestrator.service.books import Books
from nfweave.orchestrator.service.keeper import Session
from nfweave.orchestrator.store import reads, tables

KEPT_SECONDS = 30 * 86400
MOST_KEPT = 10_000
"""Of one chain's that have ended."""
_COLUMNS = tables.defences.c


def running(books: Books, chain: str) -> tuple[Chain, Placement] | None:
    """The revision that the devices have, whose keys are the ones that count."""
    record = books.records.get(chain)
    applied = record and record.reserved.applied
    return (books.chain_of(record, applied), applied) if record and applied else None


def visible(caller: Caller) -> Select[Any]:
    chains = reads.visible(tables.chains, caller).with_only_columns(tables.chains.c.id)
    return select(tables.defences).where(_COLUMNS.chain_id.in_(chains))


def shown(row: Row[Any]) -> Defence:
    return Defence(chain=row.chain_id, **{key: getattr(row, key) for key in Defence.model_fields if key != "chain"})


def one(connection: Connection, caller: Caller, defence_id: str) -> Defence:
    if not (row := connection.execute(visible(caller).where(_COLUMNS.id == defence_id)).first()):
        raise RejectedError("not_found", "There is no such block or limit.")
    return shown(row)


def lift(session: Session, caller: Caller, defence_id: str) -> Defence:
    """One that has ended already stays as it is."""
    if one(session.connection, caller, defence_id).state in LIVE:
        enter(session, [defence_id], "lifted")
        session.audit(caller, "defence.lift", defence_id)
    return one(session.connection, caller, defence_id)


def add(
    session: Session, chain: str, cause: str, seconds: float, address: Address | None = None, *, reverse: bool = False
) -> None:
    """A block of the address, or with none a limit."""
    row = {
        "id": new_id(),
        "chain_id": chain,
        "kind": "block" if address else "limit",
        "state": "pending",
        "cause": cause,
    }
    row |= {"address": str(address), "direction": "reverse" if reverse else "forward"} if address else {}
    times = {"created": session.now, "expires": session.now + seconds, "version": session.version}
    session.connection.execute(insert(tables.defences).values(**row, **times))
    session.audit(Caller("defence", session.books.records[chain].tenant), f"defence.{row['kind']}", row["id"])


def prolong(session: Session, defence_id: str, seconds: float) -> None:
    change = update(tables.defences).where(_COLUMNS.id == defence_id)
    session.connection.execute(change.values(expires=session.now + seconds, version=session.version))


def enter(session: Session, ids: Collection[str], state: DefenceState) -> None:
    """Those that have ended meanwhile are left alone."""
    change = update(tables.defences).where(_COLUMNS.id.in_(ids), _COLUMNS.ended.is_(None), _COLUMNS.state != state)
    change = change.values(state=state, ended=None if state in LIVE else session.now, version=session.version)
    for row in session.connection.execute(change.returning(tables.defences)).all():
        if record := session.books.records.get(row.chain_id):
            about = {"address": row.address} if row.address else {}
            session.tell(record, f"defence.{state}", measure=row.kind, **about, cause=row.cause, defence=row.id)


def limit_was_lifted(session: Session, chain: str) -> bool:
    """Whether one was lifted that would still be in force. The flood that it answered would bring it straight back."""
    lifted = select(_COLUMNS.id).filter_by(chain_id=chain, kind="limit", state="lifted")
    return session.connection.scalar(lifted.where(_COLUMNS.expires > session.now).limit(1)) is not None


def sweep(connection: Connection, now: float) -> None:
    connection.execute(delete(tables.defences).where(_COLUMNS.ended < now - KEPT_SECONDS))
    newer = func.row_number().over(partition_by=_COLUMNS.chain_id, order_by=_COLUMNS.id.desc()).label("place")
    ended = select(_COLUMNS.id, newer).where(_COLUMNS.ended.is_not(None)).subquery()
    surplus = select(ended.c.id).where(ended.c.place > MOST_KEPT)
    connection.execute(delete(tables.defences).where(_COLUMNS.id.in_(surplus)))
