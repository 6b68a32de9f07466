"""The reports' map of the live network, for the web UI."""

import asyncio

from fastapi import APIRouter
from fastapi.responses import PlainTextResponse

from nfweave.dashboards.html import render_map
from nfweave.dashboards.network_map import draw_network
from nfweave.models.plan import Device
from nfweave.orchestrator.rest.calls import Operator
from nfweave.orchestrator.service import views
from nfweave.orchestrator.studies.situation import NO_PLAN

router = APIRouter(include_in_schema=False)


@router.get("/ui/map", response_class=PlainTextResponse)
async def get_map(call: Operator) -> str:
    """With the devices in use. Loads change far more often, so the page colours the links itself."""
    scenario, devices = await call.look(lambda books: (books.stated, views.devices(books)))
    used = [
        Device(name=each.name, type=each.type, kind=each.kind, site=each.site) for each in devices if each.instances
    ]
    plan, ceiling = NO_PLAN.model_copy(update={"devices": used}), scenario.max_utilization
    return await asyncio.to_thread(lambda: render_map(draw_network(scenario.network, plan, ceiling), ceiling))
