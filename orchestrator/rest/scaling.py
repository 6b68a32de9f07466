"""Routes and metrics of scaling and of swaps."""

import time
from collections.abc import Iterator

from fastapi import APIRouter, Request
from prometheus_client.core import GaugeMetricFamily, Metric
from sqlalchemy import Connection, func, select

from nfweave.models.service.scaling import Policies, ScalingView
from nfweave.orchestrator.rest.bodies import read_object
from nfweave.orchestrator.rest.calls import Operator
from nfweave.orchestrator.rest.described import body
from nfweave.orchestrator.service.books import Books
from nfweave.orchestrator.service.elastic import views
from nfweave.orchestrator.store import tables

_RECENT_SECONDS = 600
_EVENTS = "scaling.out", "scaling.in", "scaling.stuck", "scaling.failed", "rebalance.started"

router = APIRouter(tags=["Network"])


@router.get("/scaling")
async def get_scaling(call: Operator) -> ScalingView:
    """The instances that are scaled out, those that swaps have put on FPGAs, and the policies' settings."""
    policies, families, promoted = await call.look(
        lambda books: (views.policies(books), views.families(books), views.promoted(books))
    )
    swaps = await call.replica.read(views.swaps)
    return ScalingView(policies=policies, families=families, promoted=promoted, swaps=swaps)


@router.patch("/scaling/policies", openapi_extra=body(Policies, scale_in_sooner={"scaling": {"in_after": "1min"}}))
async def set_scaling_policies(request: Request, call: Operator) -> Policies:
    """A JSON Merge Patch. It lasts until the scenario file changes the same section."""
    patch = await read_object(request)
    return await call.change("scaling.set", None, lambda each: views.set_policies(each, call.caller, patch), alone=True)


def booked(books: Books) -> Iterator[Metric]:
    families = books.families()
    copies = len(families) - len(set(families.values()))
    yield GaugeMetricFamily("nfweave_scaled_copies", "Instances that scaling out has added.", copies)
    yield GaugeMetricFamily(
        "nfweave_promoted_instances", "Instances that swaps put on FPGAs.", len(views.promoted(books))
    )


def recent(connection: Connection) -> Iterator[Metric]:
    events = tables.events.c
    lately = events.time > time.time() - _RECENT_SECONDS, events.kind.in_(_EVENTS)
    counts = dict(connection.execute(select(events.kind, func.count()).where(*lately).group_by(events.kind)).all())
    family = GaugeMetricFamily("nfweave_scaling_events", "Those of the last ten minutes.", labels=["kind"])
    for kind in _EVENTS:
        family.add_metric([kind], counts.get(kind, 0))
    yield family
