"""What every route starts from: the replica, and who is calling it."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Annotated, NoReturn, TypeVar

from fastapi import Depends, Request, Response
from fastapi.security import HTTPBearer

from nfweave.models.fields import MAX_NAME_LENGTH
from nfweave.models.service.answers import RejectedError
from nfweave.models.service.records import Caller
from nfweave.models.service.resources import Operation
from nfweave.orchestrator.rest.compiler import Compiler
from nfweave.orchestrator.rest.door import Door
from nfweave.orchestrator.rest.feed import Feed
from nfweave.orchestrator.rest.reader import Reader
from nfweave.orchestrator.service.books import Books
from nfweave.orchestrator.service.desk import BusyError, Desk
from nfweave.orchestrator.service.keeper import Session
from nfweave.orchestrator.store import reads, tokens
from nfweave.orchestrator.store.database import Database

T = TypeVar("T")

ROOT = "/v1"


class Replica:
    def __init__(self, database: Database, desk: Desk, driver: str, rate_limit: float) -> None:
        self.database = database
        self.desk = desk
        self.driver = driver
        self.read = Reader(database, 4)
        self.read_quickly = Reader(database, 2)
        """For what must not wait behind a long list."""
        self.door = Door(self.read_quickly, rate_limit)
        self.feed = Feed(self.read_quickly, self.door)
        self.compiler = Compiler()

    def close(self) -> None:
        self.compiler.close()
        self.read.close()
        self.read_quickly.close()


@dataclass(frozen=True, slots=True)
class Call:
    replica: Replica
    caller: Caller
    digest: str

    @property
    def by_operator(self) -> bool:
        return self.caller.tenant is None

    def for_tenant(self, tenant: str | None) -> "Call":
        """An operator may act as any tenant."""
        if tenant is None:
            return self
        if self.caller.tenant not in (None, tenant):
            raise RejectedError("forbidden", "Only an operator may name another tenant.")
        return replace(self, caller=self.caller._replace(tenant=tenant))

    async def look(self, work: Callable[[Books], T]) -> T:
        return await asyncio.wrap_future(self.replica.desk.look(work))

    async def change(self, action: str, target: str | None, work: Callable[[Session], T], *, alone: bool = False) -> T:
        """`work` audits what it does. What it rejects is audited here, as `action` on `target`."""

        def audited(session: Session) -> T:
            try:
                return work(session)
            except RejectedError as error:
                outcome = "forbidden" if error.kind == "forbidden" else "refused"
                session.audit(self.caller, action, target and tokens.redacted(target)[: 2 * MAX_NAME_LENGTH], outcome)
                raise

        return await asyncio.wrap_future(self.replica.desk.change(audited, alone=alone))

    async def start(
        self, action: str, target: str | None, work: Callable[[Session], str], response: Response
    ) -> Operation:
        """A change whose `work` starts an operation."""
        operation = await self.change(
            action, target, lambda session: reads.operation(session.connection, self.caller, work(session))
        )
        response.headers["Location"] = f"{ROOT}/operations/{operation.id}"
        return operation


class _Bearer(HTTPBearer):
    """One dependency does it all, since FastAPI spends time on each."""

    async def __call__(self, request: Request) -> Call:  # type: ignore[override]
        scope, credentials = request.scope, await super().__call__(request)
        replica: Replica = request.app.state.replica
        digest = tokens.digest_of(credentials.credentials) if credentials else ""
        caller = scope["caller"] = await replica.door.identify(digest, request.client.host if request.client else "")
        replica.door.count(caller)
        if "\0" in scope["path"] or b"%00" in scope["query_string"]:
            raise RejectedError("invalid", "The address holds a NUL.")
        return Call(replica, caller, digest)


Anyone = Annotated[
    Call,
    Depends(_Bearer(scheme_name="token", description="From `nfweave token` or `POST /v1/tokens`.", auto_error=False)),
]


async def operator(request: Request, call: Anyone) -> Call:
    if call.by_operator:
        return call
    forbidden = RejectedError("forbidden", "Only an operator may do this.")

    def forbid(_: Session) -> NoReturn:
        raise forbidden

    if request.method not in ("GET", "HEAD"):
        with suppress(BusyError):
            await call.change(request.method, request.scope["path"], forbid)
    raise forbidden


Operator = Annotated[Call, Depends(operator)]
