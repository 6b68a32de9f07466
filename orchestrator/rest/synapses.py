"""Routes that export a chain's synapses."""

import re

from fastapi import APIRouter, Request, Response
from sqlalchemy import Connection

from nfweave.models.errors import InputError
from nfweave.models.readers.validation import validate
from nfweave.models.service.answers import RejectedError
from nfweave.models.service.resources import Operation
from nfweave.models.service.synapses import Synapse, SynapseExport, SynapsePage
from nfweave.models.synapses import flows_of
from nfweave.orchestrator.rest.bodies import read_object
from nfweave.orchestrator.rest.calls import Anyone
from nfweave.orchestrator.rest.chains import ChainId
from nfweave.orchestrator.rest.described import accepted, body, problems
from nfweave.orchestrator.rest.paging import BAD_CURSOR, Paged, cursor_of
from nfweave.orchestrator.service import synapses
from nfweave.orchestrator.store import reads
from nfweave.orchestrator.store import synapses as stored

router = APIRouter(tags=["Chains"])


@router.post(
    "/chains/{id}/synapses",
    status_code=202,
    responses=accepted(404, 409),
    openapi_extra=body(SynapseExport, required=False, longer_flows={"min_packets": 10}),
)
async def export_synapses(request: Request, response: Response, call: Anyone, chain_id: ChainId) -> Operation:
    """Reads the histograms of the chain's live flows from its devices. They can be listed once it has succeeded."""
    asked = validate(SynapseExport, await read_object(request, optional=True))
    return await call.start(
        "synapses.export", chain_id, lambda session: synapses.ask(session, call.caller, chain_id, asked), response
    )


@router.get("/chains/{id}/synapses", responses=problems(404, 409))
async def list_synapses(call: Anyone, chain_id: ChainId, window: Paged) -> SynapsePage:
    """The flows of the chain's latest export, which is kept for an hour. A cursor into an earlier one gets 409."""
    if not (place := re.fullmatch(r"(?:([0-9a-f]{26}):([0-9]{1,9}))?", window.after or "")):
        raise InputError(BAD_CURSOR)
    start = int(place[2] or 0)

    def page(connection: Connection) -> SynapsePage:
        export = stored.latest(connection, reads.chain(connection, call.caller, chain_id).tenant, chain_id)
        if place[1] and not (export and export.id == place[1]):
            raise RejectedError("conflict", "That export has been replaced, or has expired.")
        if not export:
            raise RejectedError("not_found", "The chain has no export of synapses. POST here to make one.")
        rows = stored.read(connection, export.id, len(export.result["bins"]), start, window.limit)
        items = [
            Synapse(**key._asdict() | {"src": str(key.src), "dst": str(key.dst)}, packets=packets, counts=counts)
            for key, packets, counts in flows_of(rows)
        ]
        end = start + window.limit
        cursor = cursor_of(f"{export.id}:{end}") if end < export.result["flows"] else None
        return SynapsePage(**export.result, operation=export.id, taken=export.finished, items=items, next=cursor)

    return await call.replica.read(page)
