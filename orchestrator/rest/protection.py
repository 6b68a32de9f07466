"""The route that shows how chains are protected."""

from fastapi import APIRouter

from nfweave.models.service.protection import Exposed, ProtectionView
from nfweave.orchestrator.rest.calls import Operator
from nfweave.orchestrator.service import protecting

_MOST_LISTED = 100

router = APIRouter(tags=["Network"])


@router.get("/protection")
async def get_protection(call: Operator) -> ProtectionView:
    """How far backups lag, how long failovers took, and the chains that lack a backup."""
    protected, exposed = await call.look(protecting.cover)
    first = [Exposed(id=each.id, name=each.name, tenant=each.tenant) for each in exposed[:_MOST_LISTED]]
    stored = await call.replica.read(protecting.protection)
    return ProtectionView(**dict(stored), protected=protected, exposed=len(exposed), first_exposed=first)
