"""Routes for what is going on: operations and events."""

from collections.abc import AsyncIterator
from typing import Annotated

from fastapi import APIRouter, Depends, Header, Path, Query
from fastapi.responses import StreamingResponse
from sqlalchemy import Connection

from nfweave.models.service.resources import Event, Operation, OperationState, Page
from nfweave.orchestrator.rest.calls import Anyone
from nfweave.orchestrator.rest.described import problems, reference
from nfweave.orchestrator.rest.paging import Paged
from nfweave.orchestrator.service.operations import Kind
from nfweave.orchestrator.store import reads, tables

router = APIRouter(tags=["Activity"])

_LAST_ID = 10**15
_TEXT = {"type": "string"}
_FIELDS = {
    "id": _TEXT,
    "event": _TEXT,
    "data": _TEXT | {"contentMediaType": "application/json", "contentSchema": reference(Event)},
    "retry": {"type": "integer"},
}
_STREAM = {
    "description": "Server-sent events. Each has an `id`, its kind as `event`, and an `Event` as `data`.",
    "content": {"text/event-stream": {"schema": {"type": "object", "properties": _FIELDS}}},
}


@router.get("/operations")
async def list_operations(
    call: Anyone,
    window: Paged,
    state: Annotated[OperationState | None, Query(description="Only those in it.")] = None,
    kind: Annotated[Kind | None, Query(description="Only those of it.")] = None,
) -> Page[Operation]:
    """Newest first."""
    query, key = reads.visible(tables.operations, call.caller, state=state, kind=kind), tables.operations.c.id
    return await call.replica.read(
        lambda connection: window.of_rows(connection, query, key, reads.shown_operation, newest_first=True)
    )


@router.get("/operations/{id}", responses=problems(404))
async def get_operation(
    call: Anyone, operation_id: Annotated[str, Path(alias="id", description="The operation's `id`.")]
) -> Operation:
    """It is `pending`, and then `succeeded` with any `result`, or `failed` with an `error`."""
    return await call.replica.read(lambda connection: reads.operation(connection, call.caller, operation_id))


async def _holding_a_place(call: Anyone) -> AsyncIterator[None]:
    with call.replica.feed.place(call.caller):
        yield


@router.get(
    "/events", response_class=StreamingResponse, responses={200: _STREAM}, dependencies=[Depends(_holding_a_place)]
)
async def stream_events(
    call: Anyone,
    resumed: Annotated[
        int | None, Header(alias="Last-Event-ID", ge=0, le=_LAST_ID, description="Like `after`, and it wins.")
    ] = None,
    after: Annotated[int | None, Query(ge=0, le=_LAST_ID, description="Start after this event.")] = None,
    last: Annotated[int | None, Query(ge=0, le=_LAST_ID, description="Start this many back; 0 is from now.")] = None,
    follow: Annotated[bool, Query(description="With `false`, end after the events so far.")] = True,
) -> StreamingResponse:
    """From the oldest that is kept, unless told otherwise. It ends when the token does, or the server stops."""

    def first(connection: Connection) -> reads.Events:
        start = after if resumed is None else resumed
        if start is None and last is not None:
            start = reads.before_last_events(connection, call.caller, last)
        return reads.events(connection, call.caller, start or 0)

    events = call.replica.feed.stream(call.caller, call.digest, await call.replica.read(first), follow=follow)
    return StreamingResponse(events, headers={"X-Accel-Buffering": "no"}, media_type="text/event-stream")
