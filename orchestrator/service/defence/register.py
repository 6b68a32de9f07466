"""One replica's copy of the blocks and limits that have not ended."""

from collections.abc import Mapping
from ipaddress import ip_address
from typing import NamedTuple

from sqlalchemy import Connection, bindparam, select

from nfweave.models.flows import Address
from nfweave.models.service.defences import LIVE, DefenceKind
from nfweave.orchestrator.store import tables

_COLUMNS = tables.defences.c
_LIVE = select(tables.defences).where(_COLUMNS.ended.is_(None)).order_by(_COLUMNS.id)
_SINCE = select(tables.defences).where(_COLUMNS.version > bindparam("seen"))


class Measure(NamedTuple):
    id: str
    kind: DefenceKind
    address: Address | None
    reverse: bool
    expires: float
    pending: bool


class Register:
    """It follows what has been committed, so a session that fails leaves nothing to undo."""

    def __init__(self) -> None:
        self.by_chain: dict[str, Mapping[str, Measure]] = {}
        """Then by id. A chain's mapping is replaced whenever it changes."""
        self.version = -1

    def catch_up(self, connection: Connection, version: int) -> None:
        if version == self.version:
            return
        changed: dict[str, dict[str, Measure]] = {}
        for row in (
            connection.execute(_SINCE, {"seen": self.version}) if self.version >= 0 else connection.execute(_LIVE)
        ):
            if row.chain_id not in changed:
                changed[row.chain_id] = dict(self.by_chain.get(row.chain_id, {}))
            if row.state in LIVE:
                address, reverse = row.address and ip_address(row.address), row.direction == "reverse"
                measure = Measure(row.id, row.kind, address, reverse, row.expires, row.state == "pending")
                changed[row.chain_id][row.id] = measure
            else:
                changed[row.chain_id].pop(row.id, None)
        for chain, measures in changed.items():
            if measures:
                self.by_chain[chain] = measures
            else:
                self.by_chain.pop(chain, None)
        self.version = version
