"""The route that shows a chain's leased NAT ports."""

from fastapi import APIRouter
from sqlalchemy import Connection, select

from nfweave.models.service.ports import ChainPorts
from nfweave.orchestrator.rest.calls import Anyone
from nfweave.orchestrator.rest.chains import ChainId
from nfweave.orchestrator.rest.described import problems
from nfweave.orchestrator.store import reads, tables

router = APIRouter(tags=["Chains"])

_COLUMNS = tables.ports.c
_FIGURES = [_COLUMNS[name] for name in ChainPorts.model_fields]


@router.get("/chains/{id}/ports", responses=problems(404))
async def get_ports(call: Anyone, chain_id: ChainId) -> ChainPorts | None:
    """The ports that its NAT has leased, a few seconds ago. Null if it has no NAT, or its devices share no store."""

    def read(connection: Connection) -> ChainPorts | None:
        chain = reads.chain(connection, call.caller, chain_id)
        row = connection.execute(select(*_FIGURES).where(_COLUMNS.chain_id == chain.id)).mappings().first()
        return ChainPorts(**row) if row else None

    return await call.replica.read(read)
