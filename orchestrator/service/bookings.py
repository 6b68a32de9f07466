"""What tenants and operators ask of chains. Each call changes the session wholly or not at all."""

import hashlib
import json
from collections.abc import Callable
from dataclasses import replace
from fractions import Fraction
from typing import Any

from sqlalchemy import select

from nfweave.models.chains import Chain
from nfweave.models.claims import claims_of, ends_of
from nfweave.models.errors import BadValueError, check_known
from nfweave.models.plan import Binding, ChainPlan
from nfweave.models.readers.document import Document
from nfweave.models.readers.validation import validate
from nfweave.models.service.answers import Limits, Quote, RejectedError
from nfweave.models.service.records import Caller, ChainRecord, Placement, Reserved, Spec, new_id
from nfweave.orchestrator.service import operations
from nfweave.orchestrator.service.books import Books
from nfweave.orchestrator.service.charges import charge
from nfweave.orchestrator.service.demand.outlook import outlook
from nfweave.orchestrator.service.keeper import Session
from nfweave.orchestrator.service.placing import Placer, moved_to
from nfweave.orchestrator.service.runnable import require_settings
from nfweave.orchestrator.service.terms import check_terms
from nfweave.orchestrator.store import tables
from nfweave.solvers.chaining.router import flow_of
from nfweave.solvers.refusals import plain_refusal, refusal

SCENARIO = Caller("scenario", None)
MAX_SPLIT = 64
MAX_CLAIMS = 10_000
MAX_UNAPPLIED = 8
MAX_SPEC_BYTES = 2 << 20
_MOST_NEGOTIATED = 4
"""In one transaction. Finding the nearest SLA takes far longer than a booking."""
_UNCHANGED = " The chain is as it was."

_FOR_TENANTS: dict[Binding, str] = {
    "connectivity": "no working path joins its ends",
    "function": "no device that it can reach runs one of its functions",
    "latency": "no route meets its max_latency",
    "availability": "no route, even with a backup, reaches its min_availability",
    "link_capacity": "the links have too little capacity left",
    "device_capacity": "the devices have too little capacity left",
    "nat_ports": "its public address has too few NAT ports left",
    "placement_rules": "wherever it fits, it would break its placement rules",
    "mtu": "its largest packets do not fit the network's MTU once they are encapsulated",
    "switch_tables": "the switches' tables have too little room left for its rules",
    "steering": "the switches could not steer it: a tunnel cannot be split, and a route has at most 255 steps",
}
"""An operator's reason names links and loads, which tell of other tenants' traffic."""


def read_chain(books: Books, spec: Any, tenant: str | None) -> Chain:
    chain = validate(Chain, spec)
    with Document(spec).blaming():
        if chain.split > MAX_SPLIT:
            raise BadValueError("too many routes are asked for", f"the limit is {MAX_SPLIT}", "split")
        if chain.min_availability and any(each.availability is None for each in books.scenario.devices.values()):
            raise BadValueError(
                "this network states no availability for its devices", "leave it out", "min_availability"
            )
        if any(name not in books.stated.functions for name in chain.functions):
            check_known("function", chain.functions, books.functions_for(tenant), "functions")
        return books.settle(chain)


def create(
    session: Session, caller: Caller, spec: Spec, key: str | None = None, suggested: Placement | None = None
) -> ChainRecord:
    """With a `key` that the caller has used before, the chain that it made then. `suggested` routes are tried first."""
    digest = hashlib.sha256(json.dumps(spec, sort_keys=True).encode()).hexdigest() if key else ""
    if key and (earlier := _made_with(session, caller, key, digest)):
        return earlier
    record, chain = _draft(session, caller, spec)
    placement = _placed(session, caller, record, chain, 1, spec, suggested)
    record = session.put(moved_to(record, placement), chain)
    if key:
        session.keys[caller.tenant, key] = record.id, digest
    session.audit(caller, "chain.create", record.id)
    return record


def quote(session: Session, caller: Caller, spec: Spec, instead_of: str | None = None) -> Quote:
    """For a new chain, or for one as a change to the chain with the id `instead_of`."""
    record, chain = _draft(session, caller, spec, own(session.books, caller, instead_of, None) if instead_of else None)
    flow, scenario = flow_of(chain, Fraction(1)), session.books.scenario
    limits = Limits(
        rate_bps=flow.rate,
        packets_per_second=flow.packets,
        reverse_rate_bps=flow.rate_back,
        reverse_packets_per_second=flow.packets_back,
    )
    try:
        placement = _placed(session, caller, record, chain, 1, spec)
    except RejectedError as error:
        if error.kind != "conflict":
            raise
        return Quote(accepted=False, reason=str(error), refusal=error.details.get("refusal"), limits=limits)
    entry, cost = placement.entry, charge(scenario, chain, placement.entry, session.books.hosts(placement))
    return Quote(
        accepted=True,
        latency_us=entry.latency_us,
        availability=entry.availability,
        protected=any(route.backup for route in entry.routes),
        cost=cost,
        monthly_cost=cost / max(scenario.horizon, 1),
        currency=scenario.currency,
        on_demand=outlook(session.books, record, chain, spec),
        limits=limits,
    )


def change(session: Session, caller: Caller, chain_id: str, patch: Spec, revisions: list[int] | None = None) -> str:
    """`patch` is a JSON Merge Patch."""
    return revise(session, caller, chain_id, lambda spec: merge_patch(spec, patch), revisions)


def revise(
    session: Session, caller: Caller, chain_id: str, edit: Callable[[Spec], Spec], revisions: list[int] | None
) -> str:
    """One of `revisions` must be the chain's. Returns the operation's id."""
    record = own(session.books, caller, chain_id, revisions)
    if record.state == "deleting":
        raise RejectedError("conflict", "The chain is being deleted.")
    if len(record.reserved.held) >= MAX_UNAPPLIED:
        raise RejectedError("conflict", "Too many of the chain's changes are waiting to be applied." + _UNCHANGED)
    spec, revision = edit(record.spec), record.revision + 1
    if len(json.dumps(spec, separators=(",", ":"))) > MAX_SPEC_BYTES:
        raise RejectedError("invalid", f"The chain would be larger than {MAX_SPEC_BYTES >> 20} MiB.{_UNCHANGED}")
    asked = read_chain(session.books, spec, record.tenant)
    chain = session.books.internal(asked, record.id, record.tenant)
    try:
        placement = _placed(session, caller, record, chain, revision, spec)
    except RejectedError as error:
        raise RejectedError(error.kind, f"{error}{_UNCHANGED}", **error.details) from None
    state = "pending" if record.state == "failed" else record.state
    record = replace(
        moved_to(record, placement), name=asked.name, state=state, spec=spec, revision=revision, error=None
    )
    session.put(record, chain)
    session.audit(caller, "chain.change", record.id)
    return operations.start(session, record.tenant, "change", record.id, revision=revision)


def delete(session: Session, caller: Caller, chain_id: str, revisions: list[int] | None = None) -> str:
    """Its capacity is free once the devices have let go of it. Returns the operation's id."""
    record = own(session.books, caller, chain_id, revisions)
    session.put(replace(record, state="deleting"))
    session.audit(caller, "chain.delete", record.id)
    return operations.start(session, record.tenant, "delete", record.id)


def merge_patch(target: Any, patch: Any) -> Any:
    """RFC 7396."""
    if not isinstance(patch, dict):
        return patch
    old = target if isinstance(target, dict) else {}
    merged = old | {key: merge_patch(old.get(key), value) for key, value in patch.items()}
    return {key: value for key, value in merged.items() if patch.get(key, True) is not None}


def _draft(session: Session, caller: Caller, spec: Spec, old: ChainRecord | None = None) -> tuple[ChainRecord, Chain]:
    chain, now = read_chain(session.books, spec, old.tenant if old else caller.tenant), session.now
    record = old or ChainRecord(
        new_id(), caller.tenant, chain.name, "pending", spec, 1, None, None, Reserved(), now, now
    )
    return record, session.books.internal(chain, record.id, record.tenant)


def own(books: Books, caller: Caller, chain_id: str, revisions: list[int] | None = None) -> ChainRecord:
    record = books.records.get(chain_id)
    if not record or caller.tenant not in (None, record.tenant):
        raise RejectedError("not_found", "There is no such chain.")
    if revisions is not None and record.revision not in revisions:
        raise RejectedError("stale", f"The chain is at revision {record.revision}.")
    return record


def _made_with(session: Session, caller: Caller, key: str, digest: str) -> ChainRecord | None:
    chains = tables.chains.c
    if (caller.tenant, key) in session.keys:
        chain_id, used = session.keys[caller.tenant, key]
        record = session.books.records[chain_id]
    else:
        query = select(tables.chains).where(chains.request_key == key, chains.tenant == caller.tenant)
        if not (row := session.connection.execute(query).mappings().first()):
            return None
        record, used = session.books.records.get(row["id"]) or ChainRecord.from_row(row), row["request_digest"]
    if used != digest:
        raise RejectedError("invalid", "This Idempotency-Key was used for another chain.")
    return record


def _placed(
    session: Session,
    caller: Caller,
    record: ChainRecord,
    chain: Chain,
    revision: int,
    spec: Spec,
    suggested: Placement | None = None,
) -> Placement:
    books = session.books
    if caller != SCENARIO:
        require_settings(books, chain, spec)
    ends = ends_of(chain, books.scenario)
    if len(ends.back) * len(chain.exits) > MAX_CLAIMS:
        cause = f"Its replies would be claimed by more than {MAX_CLAIMS:,} matches."
        raise RejectedError("invalid", f"{cause} Give it a match, or fewer exits or backends.")
    if record.tenant:
        check_terms(session, caller, record.tenant, chain, ends)
    if met := books.claims.rival(record.id, claims_of(chain, books.scenario)):
        rival = books.records[met[0]]
        whose = f"the chain '{rival.name}' ({rival.id})" if caller.tenant in (None, rival.tenant) else None
        what = f"{'replies to' if met[1].reverse else 'packets of'} its match at '{met[1].site}'"
        fix = f" Give it another address than {met[1].match.dst}." * met[1].answers
        raise RejectedError("conflict", f"Some {what} are claimed {f'by {whose}' if whose else 'already'}.{fix}")
    placer = Placer(books, record, chain, revision, spec)
    first = placer.on(books.choices(chain, suggested)) if suggested else placer.in_place()
    if placement := first or placer.anywhere() or placer.as_it_is():
        return placement
    session.refusals += 1
    entry = placer.refusal(negotiate=session.refusals <= _MOST_NEGOTIATED)
    entry = _for_a_tenant(entry) if caller.tenant else entry
    raise RejectedError("conflict", entry.reason or "", refusal=entry.refusal)


def _for_a_tenant(entry: ChainPlan) -> ChainPlan:
    assert entry.refusal
    binding, nearest = entry.refusal.binding, entry.refusal.nearest
    cause = _FOR_TENANTS[binding]
    return refusal(entry.name, binding, cause, nearest) if nearest else plain_refusal(entry.name, cause, entry.refusal)
