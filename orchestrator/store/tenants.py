"""Tenants and their terms. Whoever writes them holds the books' lock."""

import time
from typing import Any

from sqlalchemy import Connection, Row, delete, insert, select, update

from nfweave.models.errors import shorten
from nfweave.models.service.accounts import TenantEntry, TenantTerms
from nfweave.models.service.answers import RejectedError
from nfweave.orchestrator.store import tables

_COLUMNS = tables.tenants.c


def find(connection: Connection, name: str) -> Row[Any] | None:
    return connection.execute(select(tables.tenants).where(_COLUMNS.name == name)).first()


def get(connection: Connection, name: str) -> Row[Any]:
    if not (row := find(connection, name)):
        raise RejectedError("not_found", f"There is no tenant {shorten(name)}.")
    return row


def create(connection: Connection, entry: TenantEntry) -> None:
    if find(connection, entry.name):
        raise RejectedError("conflict", f"There is a tenant {shorten(entry.name)} already.")
    connection.execute(insert(tables.tenants).values(name=entry.name, created=time.time(), **columns_of(entry)))


def columns_of(entry: TenantTerms) -> dict[str, Any]:
    prefixes = list(dict.fromkeys(map(str, entry.prefixes or ())))
    return {"prefixes": prefixes, "max_chains": entry.max_chains, "max_rate": entry.max_rate}


def change(connection: Connection, name: str, columns: dict[str, Any]) -> None:
    if columns:
        connection.execute(update(tables.tenants).where(_COLUMNS.name == name).values(columns))


def remove(connection: Connection, name: str) -> None:
    """Its history passes to the operators, so that a later tenant of the same name sees none of it."""
    for table in (tables.chains, tables.operations, tables.events):
        keyless = {"request_key": None, "request_digest": None} if table is tables.chains else {}
        connection.execute(update(table).where(table.c.tenant == name).values(tenant=None, **keyless))
    connection.execute(delete(tables.tokens).where(tables.tokens.c.tenant == name))
    connection.execute(delete(tables.tenants).where(_COLUMNS.name == name))
