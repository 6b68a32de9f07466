"""Routes that show and steer the network."""

import asyncio
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Annotated, Any

from fastapi import APIRouter, Path, Request, Response
from pydantic import BaseModel
from sqlalchemy import select

from nfweave.dashboards.network_map import NetworkMap, draw_network
from nfweave.models.devices import DeviceType
from nfweave.models.errors import shorten
from nfweave.models.network import Network
from nfweave.models.plan import Plan
from nfweave.models.readers.validation import validate
from nfweave.models.service.answers import DeviceView, LedgerAudit, LinkView, RejectedError
from nfweave.models.service.records import Fault
from nfweave.models.service.resources import Added, Injection, NetworkView, Operation, Page, SiteView
from nfweave.models.topology import LinkEntry
from nfweave.orchestrator.rest.bodies import read_object
from nfweave.orchestrator.rest.calls import Call, Operator
from nfweave.orchestrator.rest.described import accepted, body, problems
from nfweave.orchestrator.rest.paging import Paged
from nfweave.orchestrator.service import auditing, steering, views
from nfweave.orchestrator.service.books import Books
from nfweave.orchestrator.service.keeper import Keeper, Session
from nfweave.orchestrator.store import tables
from nfweave.orchestrator.studies.situation import NO_PLAN

router = APIRouter(tags=["Network"])

PartName = Annotated[
    str, Path(description="`device:NAME`, `link:NAME` or `site:NAME`.", examples=["device:server-metro-1"])
]


@router.get("/plan", response_model=Plan)
async def get_plan(call: Operator) -> Response:
    """The live plan, as `plan.json`."""
    _, plan = await call.look(views.live_plan)
    return Response(await asyncio.to_thread(plan.model_dump_json), media_type="application/json")


@router.get("/network")
async def get_network(request: Request, call: Operator) -> NetworkView:
    """Sites, links and devices with their load, and where to draw each site."""

    def seen(books: Books) -> tuple[Network, set[str], dict[str, Any]]:
        figures = {
            "name": books.stated.name,
            "max_utilization": books.stated.max_utilization,
            "links": views.links(books),
            "devices": views.devices(books),
            "states": Counter(each.state for each in books.records.values()),
            "revisions": books.network.revisions,
            "cut_off": views.cut_off(books),
        }
        return books.stated.network, {name for name, each in books.parts.items() if each.down}, figures

    network, down, figures = await call.look(seen)
    drawing = await _drawing(request, network)
    sites = [
        SiteView(name=e.name, prefix=str(network.sites[e.name].prefix), x=e.x, y=e.y, down=f"site:{e.name}" in down)
        for e in drawing.sites
    ]
    return NetworkView(
        **figures,
        geographic=network.geographic,
        sites=sites,
        held_back=await call.replica.read(lambda each: each.scalar(select(tables.books.c.held_back))) or [],
        driver=call.replica.driver,
        width=drawing.width,
        height=drawing.height,
    )


async def _drawing(request: Request, network: Network) -> NetworkMap:
    """Laying out sites that have no position is slow, so the last drawing is kept."""
    drawn: tuple[Network, NetworkMap] | None = getattr(request.app.state, "drawn", None)
    if not drawn or drawn[0] != network:
        drawn = request.app.state.drawn = network, await asyncio.to_thread(draw_network, network, NO_PLAN, 1)
    return drawn[1]


@router.get("/ledger/audit")
async def audit_ledger(call: Operator) -> LedgerAudit:
    """Checks this replica's ledger against one built afresh from the stored chains, and verifies the plan."""
    fresh = Keeper(call.replica.database)

    def compared(books: Books) -> tuple[Books, list[str]]:
        stored = fresh.current()
        return stored, auditing.drift(books, stored)

    await asyncio.to_thread(fresh.current)
    # Under the books' lock nobody writes, so both are at one version.
    work = call.replica.desk.change(lambda session: compared(session.books), alone=True)
    return await asyncio.to_thread(auditing.audit, *await asyncio.wrap_future(work))


def _routes_for(
    kind: str, view: Any, listed: Callable[[Books], Sequence[Any]], entry: type[BaseModel], example: dict[str, Any]
) -> None:
    """Devices and links are steered alike."""
    many, one = f"/{kind}s", f"/{kind}s/{{name:path}}"
    named = Path(description=f"The {kind}'s name.")

    @router.get(many, name=f"list_{kind}s", response_model=Page[view])
    async def show_all(call: Operator, window: Paged) -> Any:
        """By name, with what is reserved on each."""
        return window.of_named(await call.look(listed))

    @router.post(many, name=f"add_{kind}", status_code=201, openapi_extra=body(entry, one_more=example))
    async def add(request: Request, call: Operator) -> Added:
        """An entry as a scenario writes it. Chains may use it at once."""
        new = await read_object(request)
        return Added(
            names=await call.change(f"{kind}.add", None, lambda s: steering.add(s, call.caller, kind, new), alone=True)
        )

    @router.post(f"{one}/drain", name=f"drain_{kind}", status_code=202, responses=accepted(404))
    async def drain(response: Response, call: Operator, name: Annotated[str, named]) -> Operation:
        """Nothing new goes on it, and what is there moves, with its state."""
        part = f"{kind}:{name}"
        return await call.start(f"{kind}.drain", part, lambda each: steering.drain(each, call.caller, part), response)

    @router.post(f"{one}/resume", name=f"resume_{kind}", status_code=204, responses=problems(404))
    async def resume(call: Operator, name: Annotated[str, named]) -> None:
        """Chains may use it again."""
        part = f"{kind}:{name}"
        await call.change(f"{kind}.resume", part, lambda session: steering.resume(session, call.caller, part))

    @router.get(one, name=f"get_{kind}", response_model=view, responses=problems(404))
    async def show(call: Operator, name: Annotated[str, named]) -> Any:
        """With what is reserved on it."""
        if not (found := next((each for each in await call.look(listed) if each.name == name), None)):
            raise RejectedError("not_found", f"There is no {kind} {shorten(name)}.")
        return found

    @router.delete(one, name=f"remove_{kind}", status_code=204, responses=problems(404, 409))
    async def remove(call: Operator, name: Annotated[str, named]) -> None:
        """One that is in use must be drained first."""
        part = f"{kind}:{name}"
        await call.change(f"{kind}.remove", part, lambda each: steering.remove(each, call.caller, part), alone=True)


_routes_for("device", DeviceView, views.devices, DeviceType, {"name": "spare", "kind": "server", "site": "metro"})
_routes_for(
    "link", LinkView, views.links, LinkEntry, {"between": ["office", "cloud"], "latency": "200us", "capacity": "10Gbps"}
)


@router.put(
    "/faults/{part:path}",
    status_code=204,
    responses=problems(404, 409),
    openapi_extra=body(Injection, take_it_down={"fault": "down"}),
)
async def inject_fault(request: Request, call: Operator, part: PartName) -> None:
    """With the simulated driver, or `slow` for a lab's server. It lasts until it is cleared."""
    await _set_fault(call, part, validate(Injection, await read_object(request)).fault)


@router.delete("/faults/{part:path}", status_code=204, responses=problems(404, 409))
async def clear_fault(call: Operator, part: PartName) -> None:
    """With the simulated driver, or in a lab."""
    await _set_fault(call, part, None)


async def _set_fault(call: Call, part: str, fault: Fault | None) -> None:
    def work(session: Session) -> None:
        device = session.books.names.described(part.removeprefix("device:"))
        slows_a_server = fault in ("slow", None) and device and device.kind == "server"
        if call.replica.driver != "simulated" and not (call.replica.driver == "lab" and slows_a_server):
            raise RejectedError("conflict", "Only the simulated driver takes faults, and a lab's servers take `slow`.")
        steering.inject(session, call.caller, part, fault)

    await call.change(f"fault.{fault or 'clear'}", part, work)
