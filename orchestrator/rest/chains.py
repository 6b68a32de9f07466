"""Routes for chains, from the catalogue and a quote to deletion."""

import asyncio
import re
import time
from datetime import UTC, datetime
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Header, Path, Query, Request, Response
from pydantic import WithJsonSchema
from sqlalchemy import Connection, Row, bindparam

from nfweave.models.chains import Chain
from nfweave.models.service.answers import Quote, RejectedError
from nfweave.models.service.records import ChainRecord
from nfweave.models.service.resources import (
    Catalogue,
    ChainSla,
    ChainView,
    OfferedFunction,
    OfferedSite,
    Operation,
    Page,
)
from nfweave.models.units import MICROSECOND
from nfweave.orchestrator.rest.bodies import read_object
from nfweave.orchestrator.rest.calls import ROOT, Anyone, Call
from nfweave.orchestrator.rest.described import accepted, body, headers, problems
from nfweave.orchestrator.rest.paging import Paged
from nfweave.orchestrator.service import bookings, history
from nfweave.orchestrator.store import reads, tables

router = APIRouter(tags=["Chains"])

ChainId = Annotated[str, Path(alias="id", description="The chain's `id`.")]
ForTenant = Annotated[str | None, Query(min_length=1, description="For operators: act as this tenant.")]
Moment = Annotated[datetime, WithJsonSchema({"type": ["string", "number"], "examples": ["2030-01-31T00:00:00Z"]})]
IfMatch = Annotated[str | None, Header(alias="If-Match", description="The chain's ETag, as it was last read.")]

_USUAL_PERIOD = 30 * 86400
_WEB = {"name": "shop", "from": "office", "to": "metro", "functions": ["firewall"], "rate": "100Mbps"}
_RULES = {"firewall": {"default": "deny", "rules": [{"action": "allow", "proto": "tcp", "dst_port": 443}]}}
_CHAIN = body(
    Chain,
    between_two_sites=_WEB | {"max_latency": "1ms"},
    with_a_match_and_rules=_WEB | {"match": {"src": "192.0.2.0/24", "dst": "198.51.100.0/24"}, "config": _RULES},
)


@router.post(
    "/chains",
    status_code=202,
    response_model=ChainView,
    responses={202: {"description": "It is reserved.", **headers("Location", "ETag")}, **problems(409)},
    openapi_extra=_CHAIN,
)
async def create_chain(
    request: Request,
    call: Anyone,
    tenant: ForTenant = None,
    key: Annotated[
        str | None,
        Header(alias="Idempotency-Key", max_length=255, description="Sent again, it returns the first chain."),
    ] = None,
) -> Response:
    """Its capacity is reserved and on disk before the answer. It is `pending` until the devices run it."""
    spec = await read_object(request)
    record = await call.change(
        "chain.create", None, lambda session: bookings.create(session, call.for_tenant(tenant).caller, spec, key)
    )
    return _answer(call, record, 202, Location=f"{ROOT}/chains/{record.id}")


@router.get("/chains")
async def list_chains(
    call: Anyone,
    window: Paged,
    state: Annotated[
        Literal["pending", "active", "degraded", "failed", "deleting"] | None, Query(description="Only those in it.")
    ] = None,
    name: Annotated[str | None, Query(description="Only those of this name.")] = None,
    search: Annotated[str | None, Query(description="Only those with this in their name, in any case.")] = None,
    tenant: ForTenant = None,
    through: Annotated[
        str | None,
        Query(pattern="^(device|link):", description="For operators: only those on `device:NAME` or `link:NAME`."),
    ] = None,
) -> Page[ChainView]:
    """Oldest first."""

    def show(row: Row[Any]) -> ChainView:
        return ChainView.of(ChainRecord.from_row(row._asdict()), operator=call.by_operator)

    columns = tables.chains.c
    query = reads.visible(tables.chains, call.for_tenant(tenant).caller, state=state, name=name)
    query = query.where(columns.name.icontains(search, autoescape=True)) if search else query
    if through:
        if not call.by_operator:
            raise RejectedError("forbidden", "Only an operator may ask what is on a device or link.")
        users = await call.look(lambda books: [each.id for each in books.users_of(through)])
        # As literals, since there may be more than a database takes as parameters.
        query = query.where(columns.id.in_(bindparam("users", users, expanding=True, literal_execute=True)))
    return await call.replica.read(
        lambda connection: window.of_rows(connection, query.where(columns.state != "deleted"), columns.id, show)
    )


@router.get("/chains/{id}", response_model=ChainView, responses={200: headers("ETag"), **problems(404)})
async def get_chain(call: Anyone, chain_id: ChainId) -> Response:
    """What was submitted, and how far it has come."""
    return _answer(call, await call.replica.read(lambda connection: reads.chain(connection, call.caller, chain_id)))


@router.patch(
    "/chains/{id}",
    status_code=202,
    responses=accepted(404, 409, 412),
    openapi_extra=body(None, more_rate={"rate": "200Mbps"}, new_rules={"config": _RULES}),
)
async def change_chain(
    request: Request, response: Response, call: Anyone, chain_id: ChainId, if_match: IfMatch = None
) -> Operation:
    """A JSON Merge Patch (RFC 7396) of the chain's keys. A refused or failed change leaves the old chain running."""
    patch, revisions = await read_object(request), revisions_in(if_match)
    return await call.start(
        "chain.change", chain_id, lambda each: bookings.change(each, call.caller, chain_id, patch, revisions), response
    )


@router.delete("/chains/{id}", status_code=202, responses=accepted(404, 412))
async def delete_chain(response: Response, call: Anyone, chain_id: ChainId, if_match: IfMatch = None) -> Operation:
    """It is `deleting` until the devices have let go of it. Its SLA history stays readable."""
    revisions = revisions_in(if_match)
    return await call.start(
        "chain.delete", chain_id, lambda session: bookings.delete(session, call.caller, chain_id, revisions), response
    )


@router.get("/chains/{id}/sla", responses=problems(404))
async def get_sla(
    call: Anyone,
    chain_id: ChainId,
    start: Annotated[
        Moment | None, Query(alias="from", description="Default: 30 days before `to`, or when it was made if later.")
    ] = None,
    end: Annotated[Moment | None, Query(alias="to", description="Default: now.")] = None,
) -> ChainSla:
    """Availability, p99, loss and outages, for 13 months. Time with no measurements is unknown, not up.

    The period's ends are RFC 3339 times or Unix seconds.
    """
    until = _seconds(end) if end else time.time()
    if start and end and _seconds(start) > until:
        raise RejectedError("invalid", "The period ends before it starts.")

    def report(connection: Connection) -> ChainSla:
        record = reads.chain(connection, call.caller, chain_id, even_deleted=True)
        usual = max(until - _USUAL_PERIOD, record.created if record.created < until else 0)
        asked = Chain.model_validate(record.spec)
        return ChainSla(
            **dict(history.sla_report(connection, chain_id, _seconds(start) if start else usual, until)),
            max_latency_us=asked.max_latency and asked.max_latency / MICROSECOND,
            min_availability=asked.min_availability,
            max_loss=asked.max_loss,
        )

    return await call.replica.read(report)


def _seconds(moment: datetime) -> float:
    if not 1970 <= moment.year < 9999:
        raise RejectedError("invalid", "A period lies between the years 1970 and 9998.")
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()


@router.post("/quotes", responses=problems(404), openapi_extra=_CHAIN)
async def quote_chain(
    request: Request,
    call: Anyone,
    tenant: ForTenant = None,
    chain: Annotated[str | None, Query(description="Quote it in place of the chain with this `id`.")] = None,
) -> Quote:
    """What a chain would get and cost, or why it would be refused. Nothing is reserved."""
    spec, caller = await read_object(request), call.for_tenant(tenant).caller
    return await asyncio.wrap_future(call.replica.desk.change(lambda each: bookings.quote(each, caller, spec, chain)))


@router.get("/catalogue")
async def get_catalogue(call: Anyone) -> Catalogue:
    """The functions and sites that a chain may name."""
    scenario, functions = await call.look(lambda books: (books.stated, books.functions_for(call.caller.tenant)))
    return Catalogue(
        functions=[
            OfferedFunction(name=name, description=each.description, kinds=list(each.profiles))
            for name, each in functions.items()
        ],
        sites=[OfferedSite(name=name, prefix=str(each.prefix)) for name, each in scenario.network.sites.items()],
        currency=scenario.currency,
        horizon_months=scenario.horizon,
    )


def _answer(call: Call, record: ChainRecord, status: int = 200, **more: str) -> Response:
    view = ChainView.of(record, operator=call.by_operator)
    return Response(view.model_dump_json(), status, {"ETag": f'"{record.revision}"', **more}, "application/json")


def revisions_in(if_match: str | None) -> list[int] | None:
    """A weak tag counts too, since a proxy that compresses makes them so."""
    if if_match is None or if_match.strip() == "*":
        return None
    tags = (re.fullmatch(r'(?:W/)?"?([0-9]{1,9})"?', each.strip()) for each in if_match.split(","))
    return [int(tag[1]) for tag in tags if tag]
