"""The route that moves a chain."""

from fastapi import APIRouter, Request, Response

from nfweave.models.readers.validation import validate
from nfweave.models.service.moves import Move
from nfweave.models.service.resources import Operation
from nfweave.orchestrator.rest.bodies import read_object
from nfweave.orchestrator.rest.calls import Operator
from nfweave.orchestrator.rest.chains import ChainId
from nfweave.orchestrator.rest.described import accepted, body
from nfweave.orchestrator.service import relocating

router = APIRouter(tags=["Chains"])


@router.post(
    "/chains/{id}/move",
    status_code=202,
    responses=accepted(404, 409),
    openapi_extra=body(Move, one_function={"device": "server-metro-1", "function": "firewall"}),
)
async def move_chain(request: Request, response: Response, call: Operator, chain_id: ChainId) -> Operation:
    """For operators. Its flows go with it, with no packet lost or reordered. If that fails, it runs on as it was."""
    asked = validate(Move, await read_object(request))
    return await call.start(
        "chain.move", chain_id, lambda session: relocating.move(session, call.caller, chain_id, asked), response
    )
