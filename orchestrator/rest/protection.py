"""The route and metrics of failover."""

from collections.abc import Iterator

from fastapi import APIRouter
from prometheus_client.core import GaugeMetricFamily, Metric, SummaryMetricFamily
from sqlalchemy import Connection

from nfweave.models.service.protection import Exposed, ProtectionView
from nfweave.orchestrator.rest.calls import Operator
from nfweave.orchestrator.service import protecting
from nfweave.orchestrator.service.books import Books

_MOST_LISTED = 100

router = APIRouter(tags=["Network"])


@router.get("/protection")
async def get_protection(call: Operator) -> ProtectionView:
    """How far backups lag, how long failovers took, and the chains that lack a backup."""
    protected, exposed = await call.look(protecting.cover)
    first = [Exposed(id=each.id, name=each.name, tenant=each.tenant) for each in exposed[:_MOST_LISTED]]
    stored = await call.replica.read(protecting.protection)
    return ProtectionView(**dict(stored), protected=protected, exposed=len(exposed), first_exposed=first)


def booked(books: Books) -> Iterator[Metric]:
    protected, exposed = protecting.cover(books)
    yield GaugeMetricFamily("nfweave_protected_chains", "Chains that have their backups.", protected)
    yield GaugeMetricFamily("nfweave_exposed_chains", "Chains that lack them after a failure.", len(exposed))


def recorded(connection: Connection) -> Iterator[Metric]:
    now = protecting.protection(connection)
    lag, renewal = now.replicated.lag_seconds, now.replicated.renewal_seconds
    yield GaugeMetricFamily("nfweave_replication_lag_seconds", "A backup may lack what changed this long ago.", lag)
    yield GaugeMetricFamily("nfweave_replication_renewal_age_seconds", "Of the least recently renewed backup.", renewal)
    text = "For each chain, from a device's silence until its packets went elsewhere."
    family = SummaryMetricFamily("nfweave_failover_seconds", text, labels=["onto"])
    for onto, each in (("backup", now.onto_backups), ("new_route", now.onto_new_routes)):
        family.add_metric([onto], each.count, each.seconds)
    yield family
