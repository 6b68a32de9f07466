"""From alerts of injections to blocks of their senders, or to the reasons why there are none."""

import logging
from collections.abc import Collection, Mapping, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field
from functools import partial
from ipaddress import ip_address
from typing import Any, NamedTuple

from nfweave.models.finding import find_flows
from nfweave.models.flows import Address, FlowKey, FlowRecord
from nfweave.models.units import SECOND
from nfweave.orchestrator.service.books import Books
from nfweave.orchestrator.service.defence import stored
from nfweave.orchestrator.service.defence.settings import Defences
from nfweave.orchestrator.service.defence.tracing import Lead, Traced, Tracer
from nfweave.orchestrator.service.keeper import Session
from nfweave.orchestrator.service.mediator import ApplyError, Mediator
from nfweave.orchestrator.service.mediator.feeds import Holder

_MOST_LEADS = 256
"""For a chain. The detector still drops what there is no room for, and a real sender sends it again."""
_MOST_TRACED = 2
"""Chains at once."""
_REST = 4
"""Times as long as a chain's last tracing took."""
_DECLINE_SECONDS = 60.0
_UNPROVEN = "the request did not acknowledge what its source was last sent, so that source may be forged"

log = logging.getLogger("nfweave.reconciler")


@dataclass
class _Inquiry:
    """One chain's injections."""

    leads: dict[Lead, str] = field(default_factory=dict)
    """Each with the alert's text."""
    resting_until: float = 0


class _Tracing(NamedTuple):
    began: float
    causes: Mapping[Lead, str]
    future: Future[list[Traced]]


class Inquiries:
    def __init__(self, mediator: Mediator) -> None:
        self._mediator = mediator
        self._inquiries: dict[str, _Inquiry] = {}
        self._tracings: dict[str, _Tracing] = {}
        self._unproven: set[str] = set()
        """The chains whose tenants are to be told."""
        self._declined: dict[tuple[str, str], float] = {}
        """By chain and reason: when the tenant was last told, oldest first."""

    def hear(self, books: Books, chain: str, alert: Mapping[str, Any], now: float) -> None:
        """What may be forged costs no device a look, and takes no other lead's place."""
        if not ((running := stored.running(books, chain)) and running[0].defence.blocks):
            return
        if running[0].defence.require_proof and not alert.get("proven"):
            self._unproven |= {chain} if self._is_news(chain, _UNPROVEN, now) else set()
        elif lead := _lead(alert):
            leads = self._inquiries.setdefault(chain, _Inquiry()).leads
            if len(leads) < _MOST_LEADS:
                leads.setdefault(lead, str(alert.get("text")))

    def pursue(self, books: Books, now: float) -> bool:
        """Whether there is anything to conclude."""
        for chain, inquiry in list(self._inquiries.items()):
            if len(self._tracings) >= _MOST_TRACED:
                break
            if chain in self._tracings or now < inquiry.resting_until:
                continue
            del self._inquiries[chain]
            if inquiry.leads and (running := stored.running(books, chain)):
                layout, strict = self._mediator.layout(chain), running[0].defence.require_proof
                tracer = Tracer(layout, books.scenario.functions, strict=strict)
                work = partial(tracer.trace, list(inquiry.leads), partial(self._find, chain))
                self._tracings[chain] = _Tracing(now, inquiry.leads, self._mediator.start(work, "look"))
                # It goes to the back, so that chains take turns.
                self._inquiries[chain] = _Inquiry()
        return bool(self._unproven) or any(each.future.done() for each in self._tracings.values())

    def conclude(self, session: Session, now: float) -> None:
        while self._unproven:
            _decline(session, self._unproven.pop(), None, _UNPROVEN)
        for chain in [chain for chain, each in self._tracings.items() if each.future.done()]:
            began, causes, future = self._tracings.pop(chain)
            self._inquiries[chain].resting_until = now + _REST * (now - began)
            try:
                self._block(session, chain, future.result(), causes, now)
            except ApplyError as error:
                log.warning("an injection could not be traced", extra={"chain": chain, "cause": str(error)})

    def _find(self, chain: str, holder: Holder, keys: Collection[FlowKey]) -> Sequence[FlowRecord]:
        return self._mediator.ask(holder.device, lambda device: find_flows(device, holder.instance, chain, keys))

    def _block(self, session: Session, chain: str, found: list[Traced], causes: Mapping[Lead, str], now: float) -> None:
        if not (running := stored.running(session.books, chain)):
            return
        defences, seconds = Defences(running[0], session.books.scenario), running[0].defence.block_for / SECOND
        measures = session.books.defences.by_chain.get(chain, {}).values()
        blocked = {(each.address, each.reverse) for each in measures if each.address}
        # A sender with one flow beyond doubt is blocked, whatever its others are like.
        for lead, sender, doubt in sorted(found, key=lambda each: each.doubt is not None):
            if (sender, lead.reverse) in blocked:
                continue
            if sender and not doubt:
                doubt = defences.why_not_block(sender, reverse=lead.reverse, others=len(blocked))
                if not doubt:
                    blocked.add((sender, lead.reverse))
                    stored.add(session, chain, causes[lead], seconds, sender, reverse=lead.reverse)
            if doubt and self._is_news(chain, doubt, now):
                _decline(session, chain, sender, doubt)

    def _is_news(self, chain: str, reason: str, now: float) -> bool:
        while self._declined and self._declined[oldest := next(iter(self._declined))] <= now - _DECLINE_SECONDS:
            del self._declined[oldest]
        if news := (chain, reason) not in self._declined:
            self._declined[chain, reason] = now
        return news


def _decline(session: Session, chain: str, sender: Address | None, reason: str) -> None:
    if record := session.books.records.get(chain):
        session.tell(record, "defence.declined", **({"address": str(sender)} if sender else {}), reason=reason)


def _lead(alert: Mapping[str, Any]) -> Lead | None:
    if not (alert.get("key") and alert.get("direction") in ("forward", "reverse")):
        return None
    src, dst, *numbers = alert["key"]
    key = FlowKey(ip_address(src), ip_address(dst), *numbers)
    return Lead(str(alert.get("instance")), key, alert["direction"] == "reverse")
