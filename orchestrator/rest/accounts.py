"""Routes for tenants, tokens and the audit log."""

from collections.abc import Mapping
from typing import Annotated, Any, NamedTuple
from urllib.parse import quote

from fastapi import APIRouter, Path, Query, Request, Response
from sqlalchemy import Row, select

from nfweave.models.claims import ends_of
from nfweave.models.readers.validation import validate
from nfweave.models.service.accounts import Me, NewToken, Tenant, TenantEntry, TenantPatch, Token, TokenEntry
from nfweave.models.service.answers import RejectedError
from nfweave.models.service.resources import AuditEntry, Page
from nfweave.models.units import RATE
from nfweave.orchestrator.rest.bodies import read_object
from nfweave.orchestrator.rest.calls import ROOT, Anyone, Operator
from nfweave.orchestrator.rest.described import body, headers, problems
from nfweave.orchestrator.rest.paging import Paged
from nfweave.orchestrator.service.books import Books
from nfweave.orchestrator.service.keeper import Session
from nfweave.orchestrator.service.terms import outside
from nfweave.orchestrator.store import reads, tables, tenants, tokens

router = APIRouter(tags=["Accounts"])

TenantName = Annotated[str, Path(description="The tenant's name.", examples=["acme"])]
OfTenant = Annotated[str | None, Query(description="Only this tenant's.")]


class _Usage(NamedTuple):
    counts: Mapping[str | None, int]
    rates: Mapping[str | None, int]

    @classmethod
    def of(cls, books: Books) -> "_Usage":
        return cls(books.counts.copy(), books.rates.copy())

    def standing(self, row: Row[Any] | None) -> dict[str, Any]:
        name, rate = (row.name, row.max_rate) if row else (None, None)
        return {
            "prefixes": row.prefixes if row else [],
            "max_chains": row.max_chains if row else None,
            "max_rate": None if rate is None else RATE.write(rate),
            "max_rate_bps": rate,
            "chains": self.counts[name],
            "rate_bps": self.rates[name],
        }

    def tenant(self, row: Row[Any]) -> Tenant:
        return Tenant(name=row.name, created=row.created, **self.standing(row))


@router.get("/me")
async def get_me(call: Anyone) -> Me:
    """Whose token this is, what it may book, and what it has."""
    name, usage = call.caller.tenant, await call.look(_Usage.of)
    row = await call.replica.read(lambda connection: tenants.find(connection, name)) if name else None
    if name and not row:
        raise RejectedError("forbidden", "The tenant does not exist.")
    return Me(tenant=name, operator=call.by_operator, driver=call.replica.driver, **usage.standing(row))


@router.get("/tenants")
async def list_tenants(call: Operator, window: Paged) -> Page[Tenant]:
    """By name."""
    usage = await call.look(_Usage.of)
    return await call.replica.read(
        lambda connection: window.of_rows(connection, select(tables.tenants), tables.tenants.c.name, usage.tenant)
    )


@router.post(
    "/tenants",
    status_code=201,
    responses={201: headers("Location"), **problems(409)},
    openapi_extra=body(TenantEntry, with_quotas={"name": "acme", "prefixes": ["192.0.2.0/24"], "max_rate": "10Gbps"}),
)
async def create_tenant(request: Request, response: Response, call: Operator) -> Tenant:
    """It needs a token before it can call."""
    entry = validate(TenantEntry, await read_object(request))

    def work(session: Session) -> Tenant:
        tenants.create(session.connection, entry)
        session.audit(call.caller, "tenant.create", entry.name)
        return _Usage.of(session.books).tenant(tenants.get(session.connection, entry.name))

    response.headers["Location"] = f"{ROOT}/tenants/{quote(entry.name, safe='')}"
    return await call.change("tenant.create", entry.name, work)


@router.get("/tenants/{name:path}", responses=problems(404))
async def get_tenant(call: Operator, name: TenantName) -> Tenant:
    """Its terms, and how much of them it uses."""
    usage = await call.look(_Usage.of)
    return usage.tenant(await call.replica.read(lambda connection: tenants.get(connection, name)))


@router.patch(
    "/tenants/{name:path}",
    responses=problems(404, 409),
    openapi_extra=body(TenantPatch, new_quotas={"max_chains": 50, "max_rate": None}),
)
async def change_tenant(request: Request, call: Operator, name: TenantName) -> Tenant:
    """A prefix that a chain uses cannot be withdrawn. A quota below what is in use stops only further bookings."""
    given = await read_object(request)
    patch = validate(TenantPatch, given)

    def work(session: Session) -> Tenant:
        tenants.get(session.connection, name)
        if patch.name not in (None, name):
            raise RejectedError("invalid", "A tenant's name cannot change.")
        if "prefixes" in given:
            _check_still_granted(session.books, name, patch)
        tenants.change(session.connection, name, {k: v for k, v in tenants.columns_of(patch).items() if k in given})
        session.tenants.pop(name, None)
        session.audit(call.caller, "tenant.change", name)
        return _Usage.of(session.books).tenant(tenants.get(session.connection, name))

    return await call.change("tenant.change", name, work)


def _check_still_granted(books: Books, tenant: str, patch: TenantPatch) -> None:
    """Earlier placements count, since a change that fails goes back to one."""
    for record in (each for each in books.records.values() if each.tenant == tenant):
        for chain in (books.chain_of(record, each) for each in record.reserved.placements):
            if lost := outside(ends_of(chain, books.scenario), patch.prefixes or ()):
                raise RejectedError("conflict", f"The chain '{record.name}' ({record.id}) uses {lost[1]}.")


@router.delete("/tenants/{name:path}", status_code=204, responses=problems(404, 409))
async def delete_tenant(call: Operator, name: TenantName) -> None:
    """Its chains must be deleted first. Its tokens and programs go with it, and its history passes to the operators."""

    def work(session: Session) -> None:
        tenants.get(session.connection, name)
        if count := sum(each.tenant == name for each in session.books.records.values()):
            raise RejectedError("conflict", f"The tenant has chains ({count:,}). Delete them first.")
        for program in [each for each in session.books.programs.values() if each.tenant == name]:
            session.set_program(program.function, None)
        tenants.remove(session.connection, name)
        session.audit(call.caller, "tenant.delete", name)

    await call.change("tenant.delete", name, work, alone=True)
    call.replica.door.forget()


@router.get("/tokens")
async def list_tokens(call: Operator, window: Paged, tenant: OfTenant = None) -> Page[Token]:
    """Oldest first, without their secrets."""
    query = reads.visible(tables.tokens, call.caller, tenant=tenant)
    return await call.replica.read(lambda each: window.of_rows(each, query, tables.tokens.c.id, tokens.shown))


@router.post(
    "/tokens",
    status_code=201,
    responses=problems(404),
    openapi_extra=body(
        TokenEntry, for_a_tenant={"tenant": "acme", "expires": "90d"}, for_an_operator={"operator": True, "label": "ci"}
    ),
)
async def create_token(request: Request, call: Operator) -> NewToken:
    """The secret is in this answer and nowhere else."""
    entry = validate(TokenEntry, await read_object(request))

    def work(session: Session) -> NewToken:
        issued = tokens.issue(session.connection, entry)
        session.audit(call.caller, "token.create", issued.id)
        return issued

    return await call.change("token.create", None, work)


@router.delete("/tokens/{id}", status_code=204, responses=problems(404))
async def revoke_token(
    call: Operator, token_id: Annotated[str, Path(alias="id", description="The token's `id`, not its secret.")]
) -> None:
    """At once on this replica, and within a second on the others."""

    def work(session: Session) -> None:
        tokens.revoke(session.connection, token_id)
        session.audit(call.caller, "token.revoke", token_id)

    await call.change("token.revoke", token_id, work)
    call.replica.door.forget()


@router.get("/audit")
async def list_audit(call: Operator, window: Paged, tenant: OfTenant = None) -> Page[AuditEntry]:
    """Every change, and every one that was refused or forbidden. Newest first."""
    query, key = reads.visible(tables.audit, call.caller, tenant=tenant), tables.audit.c.id
    return await call.replica.read(
        lambda each: window.of_rows(each, query, key, lambda row: AuditEntry(**row._asdict()), newest_first=True)
    )
