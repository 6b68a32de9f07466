"""Routes and metrics of scaling and of swaps."""

from collections.abc import Iterator

from fastapi import APIRouter, Request
from prometheus_client.core import GaugeMetricFamily, Metric
from sqlalchemy import Connection

from nfweave.models.service.scaling import Policies, ScalingView
from nfweave.orchestrator.rest.bodies import read_object
from nfweave.orchestrator.rest.calls import Operator
from nfweave.orchestrator.rest.described import body
from nfweave.orchestrator.rest.recent import recent_events
from nfweave.orchestrator.service.books import Books
from nfweave.orchestrator.service.elastic import views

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
    yield recent_events(connection, "scaling_events", _EVENTS)
