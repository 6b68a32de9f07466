"""Lets old records go."""

from sqlalchemy import Connection, delete

from nfweave.orchestrator.service import history
from nfweave.orchestrator.service.defence import stored
from nfweave.orchestrator.store import tables
from nfweave.orchestrator.store.spans import DAY

_LOG_DAYS = 30
"""For events and finished operations."""
_DELETED_DAYS = 400
"""A deleted chain stays as long as its history."""


def sweep(connection: Connection, now: float) -> None:
    chains = tables.chains.c
    history.expire(connection, now)
    stored.sweep(connection, now)
    connection.execute(delete(tables.operations).where(tables.operations.c.finished < now - _LOG_DAYS * DAY))
    programs = tables.programs.c
    connection.execute(
        delete(tables.programs).where(programs.declaration.is_(None), programs.updated < now - _LOG_DAYS * DAY)
    )
    connection.execute(delete(tables.events).where(tables.events.c.time < now - _LOG_DAYS * DAY))
    connection.execute(
        delete(tables.chains).where(chains.state == "deleted", chains.updated < now - _DELETED_DAYS * DAY)
    )
