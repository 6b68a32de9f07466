"""Bearer tokens. Only a digest of each is stored."""

import hashlib
import re
import secrets
import time
from typing import Any, NamedTuple

from sqlalchemy import Connection, Row, insert, select, update

from nfweave.models.service.accounts import NewToken, Token, TokenEntry
from nfweave.models.service.answers import RejectedError
from nfweave.models.service.records import Caller, new_id
from nfweave.orchestrator.store import tables, tenants

_MARK = "nfw_"
"""Lets a secret scanner, and `redacted`, tell a token from other text."""
_SECRET = re.compile(rf"{_MARK}[\w-]{{20,}}")
_COLUMNS = tables.tokens.c


class Grant(NamedTuple):
    caller: Caller
    expires: float | None


def digest_of(secret: str) -> str:
    """A secret is 256 random bits, so a slow hash would add nothing."""
    return hashlib.sha256(secret.encode()).hexdigest()


def redacted(text: str) -> str:
    return _SECRET.sub(f"{_MARK}...", text)


def issue(connection: Connection, entry: TokenEntry) -> NewToken:
    if entry.tenant is not None:
        tenants.get(connection, entry.tenant)
    secret = _MARK + secrets.token_urlsafe(32)
    values = {"id": new_id(), "digest": digest_of(secret), "created": time.time()}
    values |= entry.model_dump(include={"tenant", "label"}) | {"expires": entry.expires}
    row = connection.execute(insert(tables.tokens).values(values).returning(tables.tokens)).one()
    return NewToken(**dict(shown(row)), token=secret)


def find(connection: Connection, digest: str) -> Grant | None:
    row = connection.execute(select(tables.tokens).where(_COLUMNS.digest == digest, _COLUMNS.revoked.is_(None))).first()
    return Grant(Caller(row.id, row.tenant), row.expires) if row else None


def revoke(connection: Connection, token_id: str) -> None:
    if not (row := connection.execute(select(tables.tokens).where(_COLUMNS.id == token_id)).first()):
        raise RejectedError("not_found", "There is no such token.")
    connection.execute(update(tables.tokens).where(_COLUMNS.id == token_id).values(revoked=row.revoked or time.time()))


def any_for_operators(connection: Connection) -> bool:
    """Revoked and expired ones count, so that a restart does not undo a revocation."""
    return connection.execute(select(_COLUMNS.id).where(_COLUMNS.tenant.is_(None)).limit(1)).first() is not None


def shown(row: Row[Any]) -> Token:
    fields = {key: value for key, value in row._asdict().items() if key != "digest"}
    return Token(**fields, operator=row.tenant is None)
