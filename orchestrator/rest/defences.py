"""Routes for blocks and limits."""

from typing import Annotated, Literal

from fastapi import APIRouter, Path, Query

from nfweave.models.service.defences import Defence
from nfweave.models.service.resources import Page
from nfweave.orchestrator.rest.calls import Anyone
from nfweave.orchestrator.rest.chains import ForTenant
from nfweave.orchestrator.rest.described import problems
from nfweave.orchestrator.rest.paging import Paged
from nfweave.orchestrator.service.defence import stored
from nfweave.orchestrator.store import tables

router = APIRouter(tags=["Chains"])

DefenceId = Annotated[str, Path(alias="id", description="The `id` of the block or limit.")]
_COLUMNS = tables.defences.c


@router.get("/defences")
async def list_defences(
    call: Anyone,
    window: Paged,
    chain: Annotated[str | None, Query(description="Only those of the chain with this `id`.")] = None,
    show: Annotated[
        Literal["live", "all"], Query(description="`all` adds those that ended in the last 30 days.")
    ] = "live",
    tenant: ForTenant = None,
) -> Page[Defence]:
    """The blocks and limits with which the service defends chains. Newest first."""
    query = stored.visible(call.for_tenant(tenant).caller)
    query = query if chain is None else query.where(_COLUMNS.chain_id == chain)
    query = query if show == "all" else query.where(_COLUMNS.ended.is_(None))
    return await call.replica.read(
        lambda connection: window.of_rows(connection, query, _COLUMNS.id, stored.shown, newest_first=True)
    )


@router.get("/defences/{id}", responses=problems(404))
async def get_defence(call: Anyone, defence_id: DefenceId) -> Defence:
    """One block or limit, also after it has ended."""
    return await call.replica.read(lambda connection: stored.one(connection, call.caller, defence_id))


@router.delete("/defences/{id}", responses=problems(404))
async def lift_defence(call: Anyone, defence_id: DefenceId) -> Defence:
    """End it now. A new injection blocks its sender again, but a limit stays off until it would have expired."""
    return await call.change("defence.lift", defence_id, lambda session: stored.lift(session, call.caller, defence_id))
