"""Routes that study the live plan."""

from typing import Annotated

from fastapi import APIRouter, Path, Query, Request, Response

from nfweave.models.readers.validation import validate
from nfweave.models.service.resources import Operation, Search
from nfweave.models.studies.changes import Changes
from nfweave.models.units import SECOND
from nfweave.orchestrator.rest.bodies import read_object
from nfweave.orchestrator.rest.calls import Operator
from nfweave.orchestrator.rest.described import accepted, body
from nfweave.orchestrator.service import steering

router = APIRouter(tags=["Studies"])


@router.post(
    "/whatifs",
    status_code=202,
    responses=accepted(409),
    openapi_extra=body(Changes, a_failure={"fail": ["device:server-metro-1"]}, growth={"scale": "+30%", "buy": True}),
)
async def ask_whatif(
    request: Request,
    response: Response,
    call: Operator,
    simulate: Annotated[bool, Query(description="Check the new plan packet by packet.")] = False,
) -> Operation:
    """It changes nothing. The operation's `result` gives each chain's outcome."""
    changes = await read_object(request)
    return await call.start(
        "plan.whatif", None, lambda each: steering.ask_whatif(each, call.caller, changes, simulate=simulate), response
    )


@router.post(
    "/optimisations",
    status_code=202,
    responses=accepted(409),
    openapi_extra=body(Search, required=False, a_short_search={"time_limit": "2s"}),
)
async def preview_optimisation(request: Request, response: Response, call: Operator) -> Operation:
    """Searches for a cheaper plan, and moves nothing. The operation's `result` is the preview."""
    seconds = validate(Search, await read_object(request, optional=True)).time_limit / SECOND
    return await call.start("plan.optimise", None, lambda each: steering.optimise(each, call.caller, seconds), response)


@router.post("/optimisations/{id}/apply", status_code=202, responses=accepted(404, 409))
async def apply_optimisation(
    response: Response, call: Operator, preview: Annotated[str, Path(alias="id", description="The preview's `id`.")]
) -> Operation:
    """Makes the preview's moves. Chains that have changed since stay where they are."""
    return await call.start("plan.apply", preview, lambda each: steering.apply(each, call.caller, preview), response)
