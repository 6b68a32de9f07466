"""Routes for P4 programs, and for the tables of the chains that run them."""

import asyncio
from collections.abc import Callable
from dataclasses import replace
from typing import Annotated, Any

from fastapi import APIRouter, Path, Query, Request, Response
from fastapi.responses import JSONResponse

from nfweave.models.devices import Function
from nfweave.models.errors import InputError
from nfweave.models.p4.entries import TableConfig
from nfweave.models.p4.profiles import checked, profile_of
from nfweave.models.readers.document import Document
from nfweave.models.readers.validation import validate
from nfweave.models.service.programs import ProgramEntry, ProgramView, TableChange, TableContents, WholeProgram
from nfweave.models.service.records import ChainRecord, Spec
from nfweave.models.service.resources import Operation, Page
from nfweave.orchestrator.rest.bodies import read_object
from nfweave.orchestrator.rest.calls import Anyone, Call
from nfweave.orchestrator.rest.chains import ChainId, ForTenant, IfMatch, revisions_in
from nfweave.orchestrator.rest.described import accepted, body, headers, problems
from nfweave.orchestrator.rest.paging import Paged
from nfweave.orchestrator.service import bookings, filling, programs
from nfweave.orchestrator.service.books import Books
from nfweave.orchestrator.service.keeper import Session

router = APIRouter(tags=["Programs"])

ProgramName = Annotated[str, Path(description="The program's `name`.")]
TableName = Annotated[str, Path(description="As in the program. Its first parts may be left out.")]
InFunction = Annotated[str | None, Query(description="Which of the chain's programs, if several have such a table.")]

_SOURCE = """#include <v1model.p4>
header ethernet_t { bit<48> dst; bit<48> src; bit<16> kind; }
struct headers_t { ethernet_t ethernet; }
struct meta_t {}
parser P(packet_in p, out headers_t h, inout meta_t m, inout standard_metadata_t s) {
    state start { p.extract(h.ethernet); transition accept; }
}
control Guard(inout headers_t h, inout meta_t m, inout standard_metadata_t s) {
    action drop() { mark_to_drop(s); }
    table kinds { key = { h.ethernet.kind: exact @name("kind"); } actions = { drop; NoAction; } size = 16; }
    apply { kinds.apply(); }
}
control E(inout headers_t h, inout meta_t m, inout standard_metadata_t s) { apply {} }
control C(inout headers_t h, inout meta_t m) { apply {} }
control D(packet_out p, in headers_t h) { apply { p.emit(h.ethernet); } }
V1Switch(P(), C(), Guard(), E(), C(), D()) main;
"""
_ENTRY = {"match": {"kind": "0x86dd"}, "action": "drop"}


@router.get("/programs")
async def list_programs(call: Anyone, window: Paged, tenant: ForTenant = None) -> Page[ProgramView]:
    """The caller's own, by name. The catalogue also lists the operators', which every chain may run."""
    owner = call.for_tenant(tenant).caller.tenant
    own = await call.look(lambda books: [each for each in books.programs.values() if each.tenant == owner])
    return window.of_named([ProgramView.of(each) for each in own])


@router.put(
    "/programs/{name}",
    responses={201: {"description": "It is new.", "model": WholeProgram}, **problems(404, 409)},
    openapi_extra=body(ProgramEntry, a_filter={"source": _SOURCE}),
)
async def put_program(
    request: Request, response: Response, call: Anyone, name: ProgramName, tenant: ForTenant = None
) -> WholeProgram:
    """Compile and keep it. It runs once a chain names its `function`, and cannot be replaced while one does."""
    caller = call.for_tenant(tenant).caller
    programs.check_name(caller.tenant, name)
    entry = validate(ProgramEntry, await read_object(request))
    declaration = await call.replica.compiler(call.caller, lambda: _declared(entry))

    def work(session: Session) -> bool:
        return programs.put(session, caller, name, declaration)

    response.status_code = 201 if await call.change("program.put", name, work) else 200
    return await get_program(call, name, tenant)


@router.get("/programs/{name}", responses=problems(404))
async def get_program(call: Anyone, name: ProgramName, tenant: ForTenant = None) -> WholeProgram:
    """With its source, and the keys and actions of its tables."""
    owner = call.for_tenant(tenant).caller.tenant
    record = await call.look(lambda books: programs.own(books, owner, name))
    return WholeProgram.with_tables(record, await asyncio.to_thread(checked, record.declaration.source))


@router.delete("/programs/{name}", status_code=204, responses=problems(404, 409))
async def delete_program(call: Anyone, name: ProgramName, tenant: ForTenant = None) -> None:
    """No chain may be running it."""
    caller = call.for_tenant(tenant).caller
    await call.change("program.delete", name, lambda session: programs.delete(session, caller, name))


@router.get(
    "/chains/{id}/tables/{table}", response_model=TableContents, responses={200: headers("ETag"), **problems(404)}
)
async def get_table(call: Anyone, chain_id: ChainId, table: TableName, function: InFunction = None) -> Response:
    """What the chain's `config` gives the table. Entries in the program's source are not listed."""

    def look(books: Books) -> tuple[ChainRecord, dict[str, Any]]:
        record = bookings.own(books, call.caller, chain_id)
        return record, filling.find(books, record.spec, table, function).contents(record.spec)

    record, contents = await call.look(look)
    shown = {"entries": contents.get("entries") or [], "default": contents.get("default")}
    return JSONResponse(shown, headers={"ETag": f'"{record.revision}"'})


@router.put(
    "/chains/{id}/tables/{table}",
    status_code=202,
    responses=accepted(404, 409, 412),
    openapi_extra=body(TableConfig, one_entry={"entries": [_ENTRY]}),
)
async def put_table(
    request: Request,
    response: Response,
    call: Anyone,
    chain_id: ChainId,
    table: TableName,
    function: InFunction = None,
    if_match: IfMatch = None,
) -> Operation:
    """Replace its entries and its default action. Packets see all of the change or none, and registers are kept."""
    contents = await read_object(request)
    validate(TableConfig, contents)

    def edit(place: filling.Place, spec: Spec) -> Spec:
        return place.filled(spec, contents)

    return await _fill(call, response, chain_id, table, function, if_match, edit)


@router.patch(
    "/chains/{id}/tables/{table}",
    status_code=202,
    responses=accepted(404, 409, 412),
    openapi_extra=body(TableChange, one_more={"add": [_ENTRY]}, one_less={"remove": [{"match": _ENTRY["match"]}]}),
)
async def change_table(
    request: Request,
    response: Response,
    call: Anyone,
    chain_id: ChainId,
    table: TableName,
    function: InFunction = None,
    if_match: IfMatch = None,
) -> Operation:
    """Remove some entries and add others, as one change."""
    written = await read_object(request)
    change = validate(TableChange, written)

    def edit(place: filling.Place, spec: Spec) -> Spec:
        return place.changed(spec, change, Document(written))

    return await _fill(call, response, chain_id, table, function, if_match, edit)


async def _fill(
    call: Call,
    response: Response,
    chain_id: str,
    table: str,
    function: str | None,
    if_match: str | None,
    edit: Callable[[filling.Place, Spec], Spec],
) -> Operation:
    def work(session: Session) -> str:
        def revised(spec: Spec) -> Spec:
            return edit(filling.find(session.books, spec, table, function), spec)

        return bookings.revise(session, call.caller, chain_id, revised, revisions_in(if_match))

    return await call.start("chain.change", chain_id, work, response)


def _declared(entry: ProgramEntry) -> Function:
    source = entry.source.removeprefix("\ufeff")
    try:
        profile = profile_of(checked(source))
    except InputError as error:
        lines = (replace(each, cause=f"line {each.line}: {each.cause}") if each.line else each for each in error.faults)
        raise InputError(*lines) from None
    return Function.model_validate({"description": entry.description, "p4": profile | {"source": source}})
