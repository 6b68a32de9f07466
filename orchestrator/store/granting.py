"""Tokens for whoever can open the database. It needs no books, and works beside a running service."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

from sqlalchemy import Connection, insert, update

from nfweave.models.service.accounts import TenantEntry, TokenEntry
from nfweave.orchestrator.store import tables, tenants, tokens
from nfweave.orchestrator.store.database import Database


def grant(database: Database, entry: TokenEntry, tenant: TenantEntry | None) -> str:
    """A new token. The tenant is created, or gets these prefixes beside those that it has."""
    with _locked(database) as connection:
        if tenant and (row := tenants.find(connection, tenant.name)):
            if more := [each for each in tenants.columns_of(tenant)["prefixes"] if each not in row.prefixes]:
                tenants.change(connection, tenant.name, {"prefixes": row.prefixes + more})
                _audit(connection, "tenant.change", tenant.name)
        elif tenant:
            tenants.create(connection, tenant)
            _audit(connection, "tenant.create", tenant.name)
        return _issue(connection, entry)


def first_token(database: Database) -> str | None:
    """An operator's, unless one has been issued before."""
    with _locked(database) as connection:
        if tokens.any_for_operators(connection):
            return None
        return _issue(connection, TokenEntry(operator=True, label="first start"))


@contextmanager
def _locked(database: Database) -> Iterator[Connection]:
    with database.writing() as connection:
        connection.execute(update(tables.books).values(version=tables.books.c.version + 1))
        yield connection


def _issue(connection: Connection, entry: TokenEntry) -> str:
    issued = tokens.issue(connection, entry)
    _audit(connection, "token.create", issued.id)
    return issued.token


def _audit(connection: Connection, action: str, target: str) -> None:
    row = {"time": time.time(), "actor": "command line", "action": action, "target": target, "outcome": "done"}
    connection.execute(insert(tables.audit), row)
