"""The route that moves a chain, and the metrics of migrations."""

import time
from collections.abc import Iterator

from fastapi import APIRouter, Request, Response
from prometheus_client.core import GaugeMetricFamily, Metric
from sqlalchemy import Connection, select

from nfweave.models.service.moves import Move
from nfweave.models.service.resources import Operation
from nfweave.orchestrator.rest.bodies import as_model, read_object
from nfweave.orchestrator.rest.calls import Operator
from nfweave.orchestrator.rest.chains import ChainId
from nfweave.orchestrator.rest.described import accepted, body
from nfweave.orchestrator.service import relocating
from nfweave.orchestrator.store import tables

router = APIRouter(tags=["Chains"])

_HOUR = 3600


@router.post(
    "/chains/{id}/move",
    status_code=202,
    responses=accepted(404, 409),
    openapi_extra=body(Move, one_function={"device": "server-metro-1", "function": "firewall"}),
)
async def move_chain(request: Request, response: Response, call: Operator, chain_id: ChainId) -> Operation:
    """For operators. Its flows go with it, with no packet lost or reordered. If that fails, it runs on as it was."""
    asked = as_model(Move, await read_object(request))
    return await call.start(
        "chain.move", chain_id, lambda session: relocating.move(session, call.caller, chain_id, asked), response
    )


def migration_gauges(connection: Connection) -> Iterator[Metric]:
    events = tables.events.c
    query = select(events.detail).where(events.kind == "chain.migrated", events.time > time.time() - _HOUR)
    made = connection.scalars(query).all()
    for name, text, value in (
        ("migrations", "Chains that moved with their state", len(made)),
        ("migrations_unordered", "Migrations not known to have kept order", sum(not each["in_order"] for each in made)),
        ("migration_flows", "Flows that moved", sum(each["flows"] for each in made)),
        ("migration_packets_held", "Packets that waited", sum(each["packets_held"] for each in made)),
        ("migration_packets_dropped", "Packets with no room to wait", sum(each["packets_dropped"] for each in made)),
        ("migration_longest_seconds", "The longest migration", max((each["seconds"] for each in made), default=0)),
        ("migration_longest_hold_seconds", "The longest wait", max((each["held_seconds"] for each in made), default=0)),
    ):
        yield GaugeMetricFamily(f"nfweave_{name}", f"{text} in the last hour.", value)
