"""Leased NAT ports, for the API and the metrics."""

from collections.abc import Iterator

from fastapi import APIRouter
from prometheus_client.core import GaugeMetricFamily, Metric
from sqlalchemy import Connection, func, select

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


def port_gauges(connection: Connection) -> Iterator[Metric]:
    sums = connection.execute(select(*(func.sum(each).label(each.name) for each in _FIGURES))).mappings().one()
    ports = GaugeMetricFamily("nfweave_nat_ports", "Leased ports that flows hold, or that are spare.", labels=["state"])
    for state in ("held", "spare"):
        ports.add_metric([state], float(sums[state] or 0))
    yield ports
    text = "New flows that got a port, and packets that were dropped for want of one."
    rates = GaugeMetricFamily("nfweave_nat_bindings_per_second", text, labels=["outcome"])
    for outcome in ("bound", "refused"):
        rates.add_metric([outcome], sums[f"{outcome}_per_second"] or 0)
    yield rates
