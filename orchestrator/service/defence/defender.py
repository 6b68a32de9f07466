"""The lease holder's part: it acts on alerts, keeps the devices true to the stored measures, and ends them."""

import logging
import math
import time
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from concurrent.futures import Future
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from functools import partial
from ipaddress import ip_address
from typing import Any, NamedTuple

from nfweave.models.chains import Chain
from nfweave.models.defence import INJECTION, MERGED_FLOOD
from nfweave.models.deployment import Notice
from nfweave.models.finding import find_flows
from nfweave.models.flows import FlowKey, FlowRecord
from nfweave.models.service.defences import DefenceState
from nfweave.models.service.records import Placement
from nfweave.models.units import SECOND
from nfweave.orchestrator.service.books import Books
from nfweave.orchestrator.service.defence import stored
from nfweave.orchestrator.service.defence.register import Measure
from nfweave.orchestrator.service.defence.settings import Defences
from nfweave.orchestrator.service.defence.tracing import Lead, Traced, Tracer
from nfweave.orchestrator.service.keeper import Session
from nfweave.orchestrator.service.mediator import ApplyError, Mediator
from nfweave.orchestrator.service.mediator.feeds import Holder

_SETTLE_SECONDS = 0.25
"""Before a lead is followed. A host in whose name a handshake was forged resets it meanwhile."""
_MOST_LEADS = 256
"""For a chain. The detector still drops what there is no room for, and a real sender sends it again."""
_MOST_TRACED = 2
"""Chains at once."""
_REST = 4
"""Times as long as a chain's last tracing took."""
_DECLINE_SECONDS = 60.0
_RENEWED_AT = 0.75
"""The share of a limit's time that is left."""

log = logging.getLogger("nfweave.reconciler")


@dataclass
class _Inquiry:
    """One chain's injections."""

    leads: dict[Lead, tuple[float, str]] = field(default_factory=dict)
    """Each with when to follow it, and the alert's text."""
    resting_until: float = 0


class _Tracing(NamedTuple):
    began: float
    causes: Mapping[Lead, str]
    future: Future[list[Traced]]


class _Followed(NamedTuple):
    """What was worked out from one chain's measures and the placement that it runs on."""

    measures: Mapping[str, Measure]
    serial: int | None
    settings: Mapping[str, object]
    pending: Sequence[str]
    withdrawn: Sequence[str]
    expires: float


class Defender:
    def __init__(
        self,
        books: Books,
        mediator: Mediator,
        writing: Callable[[], AbstractContextManager[Session]],
        refresh: Callable[[str], None],
    ) -> None:
        """`books` are those by which the mediator took over. `refresh` has a running chain applied again."""
        self._mediator, self._writing, self._refresh = mediator, writing, refresh
        self._inquiries: dict[str, _Inquiry] = {}
        self._tracings: dict[str, _Tracing] = {}
        self._floods: dict[str, str] = {}
        self._declined: dict[tuple[str, str], float] = {}
        """By chain and reason: when the tenant was last told, oldest first."""
        self._followed = {chain: _follow(books, chain) for chain in books.defences.by_chain}
        self._version, self._expires, self._waiting = -1, 0.0, set[str]()

    def hear(self, notices: Iterable[Notice], now: float) -> None:
        for kind, _, chain, detail in notices:
            if kind != "alert" or chain is None:
                continue
            if detail.get("kind") == MERGED_FLOOD:
                self._floods[chain] = str(detail.get("text"))
            elif detail.get("kind") == INJECTION and (lead := _lead(detail)):
                leads = self._inquiries.setdefault(chain, _Inquiry()).leads
                if len(leads) < _MOST_LEADS:
                    leads.setdefault(lead, (now + _SETTLE_SECONDS, str(detail.get("text"))))

    def step(self, books: Books, now: float) -> bool:
        """Whether it has stored something, which the next step takes up."""
        self._keep_up(books)
        self._trace(books, now)
        ended, traced = self._changes(), [chain for chain, each in self._tracings.items() if each.future.done()]
        floods = {chain: cause for chain, cause in self._floods.items() if _wants_limit(books, chain)}
        self._floods.clear()
        if not (ended or traced or floods):
            return False
        with self._writing() as session:
            for state, ids in ended:
                stored.enter(session, ids, state)
            for chain, cause in floods.items():
                _limit(session, chain, cause)
            for chain in traced:
                self._conclude(session, chain, self._tracings.pop(chain), now)
        return True

    def _keep_up(self, books: Books) -> None:
        if books.defences.version == self._version:
            return
        self._version, before, self._followed = books.defences.version, self._followed, {}
        for chain in {**before, **books.defences.by_chain}:
            measures, was, running = books.defences.by_chain.get(chain), before.get(chain), _running(books, chain)
            same = was and was.measures is measures and running and was.serial == running[1].serial
            now = was if was and same else _follow(books, chain)
            if running and now.settings != (was.settings if was else {}):
                self._refresh(chain)
            if measures:
                self._followed[chain] = now
        self._expires = min((each.expires for each in self._followed.values()), default=math.inf)
        self._waiting = {chain for chain, each in self._followed.items() if each.pending or each.withdrawn}

    def _changes(self) -> list[tuple[DefenceState, list[str]]]:
        changes: list[tuple[DefenceState, list[str]]] = []
        for chain in self._waiting:
            followed = self._followed[chain]
            changes.append(("withdrawn", list(followed.withdrawn)))
            if followed.pending and self._in_force(chain, followed.settings):
                changes.append(("active", list(followed.pending)))
        if self._expires <= (now := time.time()):
            due = (each.measures.values() for each in self._followed.values() if each.expires <= now)
            changes += [("expired", [each.id for each in measures if each.expires <= now]) for measures in due]
        return [(state, ids) for state, ids in changes if ids]

    def _in_force(self, chain: str, settings: Mapping[str, object]) -> bool:
        roles = [role for each in self._mediator.layout(chain).configs.values() for role in each.roles.values()]
        return bool(roles) and all(role.settings == settings.get(role.function, role.settings) for role in roles)

    def _trace(self, books: Books, now: float) -> None:
        for chain, inquiry in list(self._inquiries.items()):
            if len(self._tracings) >= _MOST_TRACED:
                return
            if chain in self._tracings or now < inquiry.resting_until:
                continue
            running = _running(books, chain)
            if not (inquiry.leads and running and running[0].defence.blocks):
                del self._inquiries[chain]
            elif due := [lead for lead, (when, _) in inquiry.leads.items() if when <= now]:
                handshake = running[0].defence.require_handshake
                tracer = Tracer(self._mediator.layout(chain), books.scenario.functions, require_handshake=handshake)
                causes = {lead: inquiry.leads.pop(lead)[1] for lead in due}
                work = partial(tracer.trace, due, partial(self._find, chain))
                self._tracings[chain] = _Tracing(now, causes, self._mediator.start(work, "look"))
                # It goes to the back, so that chains take turns.
                self._inquiries[chain] = self._inquiries.pop(chain)

    def _find(self, chain: str, holder: Holder, keys: Collection[FlowKey]) -> Sequence[FlowRecord]:
        return self._mediator.ask(holder.device, lambda device: find_flows(device, holder.instance, chain, keys))

    def _conclude(self, session: Session, chain: str, tracing: _Tracing, now: float) -> None:
        self._inquiries[chain].resting_until = now + _REST * (now - tracing.began)
        try:
            found = tracing.future.result()
        except ApplyError as error:
            log.warning("an injection could not be traced", extra={"chain": chain, "cause": str(error)})
            return
        if not (running := _running(session.books, chain)):
            return
        defences, seconds = Defences(running[0], session.books.scenario), running[0].defence.block_for / SECOND
        measures = session.books.defences.by_chain.get(chain, {}).values()
        blocked = {(each.address, each.reverse) for each in measures if each.address}
        # A sender with one proven flow is blocked, whatever its others are like.
        for lead, sender, doubt in sorted(found, key=lambda each: each.doubt is not None):
            if (sender, lead.reverse) in blocked:
                continue
            if sender and not doubt:
                doubt = defences.why_not_block(sender, reverse=lead.reverse, others=len(blocked))
                if not doubt:
                    blocked.add((sender, lead.reverse))
                    stored.add(session, chain, tracing.causes[lead], seconds, sender, reverse=lead.reverse)
            if doubt and self._is_news(chain, doubt, now):
                address = sender and str(sender)
                session.tell(session.books.records[chain], "defence.declined", address=address, reason=doubt)

    def _is_news(self, chain: str, reason: str, now: float) -> bool:
        while self._declined and self._declined[oldest := next(iter(self._declined))] <= now - _DECLINE_SECONDS:
            del self._declined[oldest]
        if news := (chain, reason) not in self._declined:
            self._declined[chain, reason] = now
        return news


def _lead(alert: Mapping[str, Any]) -> Lead | None:
    if not (alert.get("key") and alert.get("direction") in ("forward", "reverse")):
        return None
    src, dst, *numbers = alert["key"]
    return Lead(
        str(alert.get("instance")), FlowKey(ip_address(src), ip_address(dst), *numbers), alert["direction"] == "reverse"
    )


def _running(books: Books, chain: str) -> tuple[Chain, Placement] | None:
    record = books.records.get(chain)
    applied = record and record.reserved.applied
    return (books.chain_of(record, applied), applied) if record and applied else None


def _follow(books: Books, chain: str) -> _Followed:
    measures = books.defences.by_chain.get(chain, {})
    expires = min((each.expires for each in measures.values()), default=math.inf)
    if not (running := _running(books, chain)):
        return _Followed(measures, None, {}, (), () if chain in books.records else list(measures), expires)
    defences, placement = Defences(running[0], books.scenario), running[1]
    allowed = {each.id: each for each in defences.allowed(measures.values())}
    pending, withdrawn = [name for name, each in allowed.items() if each.pending], list(measures.keys() - allowed)
    settings = defences.settings(allowed.values(), placement.entry.routes)
    return _Followed(measures, placement.serial, settings, pending, withdrawn, expires)


def _limit_of(books: Books, chain: str) -> Measure | None:
    return next((each for each in books.defences.by_chain.get(chain, {}).values() if each.kind == "limit"), None)


def _wants_limit(books: Books, chain: str) -> bool:
    """A new one, or more time for the one that it has."""
    if not ((running := _running(books, chain)) and Defences(running[0], books.scenario).may_limit):
        return False
    limit = _limit_of(books, chain)
    return not limit or limit.expires - time.time() < _RENEWED_AT * running[0].defence.limit_for / SECOND


def _limit(session: Session, chain: str, cause: str) -> None:
    if running := _running(session.books, chain):
        seconds = running[0].defence.limit_for / SECOND
        if limit := _limit_of(session.books, chain):
            stored.prolong(session, limit.id, seconds)
        elif not stored.limit_was_lifted(session, chain):
            stored.add(session, chain, cause, seconds)
