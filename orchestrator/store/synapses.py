"""Exported synapses, which wait here between the reconciler that read them and the replicas that serve them."""

import base64
import time
from collections import Counter
from collections.abc import Container
from typing import Any

import numpy as np
from sqlalchemy import Connection, Row, Select, delete, insert, select

from nfweave.models.synapses import Rows, row_type
from nfweave.orchestrator.store import tables

KEPT_SECONDS = 3600
MOST_FLOWS = 1_000_000
"""In one export, and in all that are kept for one tenant."""
CHUNK = 4096
"""Flows in each row of the table but an export's last."""

_CHUNKS, _OPERATIONS = tables.synapses.c, tables.operations.c


def write(connection: Connection, export: str, number: int, rows: Rows) -> None:
    connection.execute(
        insert(tables.synapses),
        {"export": export, "number": number, "flows": base64.b64encode(rows.tobytes()).decode()},
    )


def read(connection: Connection, export: str, bins: int, start: int, count: int) -> Rows:
    numbers = _CHUNKS.number.between(start // CHUNK, (start + count - 1) // CHUNK)
    chunks = connection.scalars(select(_CHUNKS.flows).where(_CHUNKS.export == export, numbers).order_by(_CHUNKS.number))
    return np.frombuffer(b"".join(map(base64.b64decode, chunks)), row_type(bins))[start % CHUNK :][:count]


def latest(connection: Connection, tenant: str | None, chain_id: str) -> Row[Any] | None:
    """The operation of the chain's export, if that is still kept."""
    export = connection.execute(
        _recent().where(_OPERATIONS.tenant == tenant, _OPERATIONS.target == chain_id).limit(1)
    ).first()
    kept = export and (
        not export.result["flows"]
        or connection.scalar(select(_CHUNKS.number).where(_CHUNKS.export == export.id).limit(1)) is not None
    )
    return export if kept else None


def remove(connection: Connection, export: str) -> None:
    connection.execute(delete(tables.synapses).where(_CHUNKS.export == export))


def sweep(connection: Connection, chains: Container[str]) -> bool:
    """Keep the latest export of each of these chains, as far as its tenant has room. Whether any is left."""
    stored = set(connection.scalars(select(_CHUNKS.export).distinct()))
    kept, seen, flows = set(), set(), Counter[str | None]()
    for export in connection.execute(_recent()).all() if stored else ():
        if export.target in chains and export.target not in seen and export.id in stored:
            flows[export.tenant] += export.result["flows"]
            if flows[export.tenant] <= MOST_FLOWS:
                kept.add(export.id)
        seen.add(export.target)
    for export in stored - kept:
        remove(connection, export)
    return bool(kept)


def _recent() -> Select[Any]:
    query = select(tables.operations).where(_OPERATIONS.kind == "synapses", _OPERATIONS.state == "succeeded")
    return query.where(_OPERATIONS.finished > time.time() - KEPT_SECONDS).order_by(_OPERATIONS.id.desc())
