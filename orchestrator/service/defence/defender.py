"""The lease holder's part: it acts on alerts, keeps the devices true to the stored measures, and ends them."""

import math
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple

from nfweave.models.defence import INJECTION, MERGED_FLOOD
from nfweave.models.deployment import Notice
from nfweave.models.service.defences import DefenceState
from nfweave.models.units import SECOND
from nfweave.orchestrator.service.books import Books
from nfweave.orchestrator.service.defence import stored
from nfweave.orchestrator.service.defence.inquiries import Inquiries
from nfweave.orchestrator.service.defence.register import Measure
from nfweave.orchestrator.service.defence.settings import Defences
from nfweave.orchestrator.service.keeper import Session, Writing
from nfweave.orchestrator.service.mediator import Mediator

_RENEWED_AT = 0.75
"""The share of a limit's time that is left."""


class _Followed(NamedTuple):
    """What was worked out from one chain's measures and the placement that it runs on."""

    measures: Mapping[str, Measure]
    serial: int | None
    settings: Mapping[str, object]
    pending: Sequence[str]
    withdrawn: Sequence[str]
    expires: float


class Defender:
    def __init__(self, books: Books, mediator: Mediator, writing: Writing, refresh: Callable[[str], None]) -> None:
        """`books` are those by which the mediator took over. `refresh` has a running chain applied again."""
        self._mediator, self._writing, self._refresh = mediator, writing, refresh
        self._inquiries = Inquiries(mediator)
        self._heard: list[tuple[str, Mapping[str, object], float]] = []
        self._followed = {chain: _follow(books, chain) for chain in books.defences.by_chain}
        self._version, self._expires, self._waiting = -1, 0.0, set[str]()

    def hear(self, notices: Iterable[Notice], now: float) -> None:
        self._heard += [(chain, detail, now) for kind, _, chain, detail in notices if kind == "alert" and chain]

    def step(self, books: Books, now: float) -> bool:
        """Whether it has stored something, which the next step takes up."""
        self._keep_up(books)
        floods, heard, self._heard = {}, self._heard, []
        for chain, alert, when in heard:
            if alert.get("kind") == INJECTION:
                self._inquiries.hear(books, chain, alert, when)
            elif alert.get("kind") == MERGED_FLOOD and _wants_limit(books, chain):
                floods[chain] = str(alert.get("text"))
        changes = self._changes()
        if not (self._inquiries.pursue(books, now) or changes or floods):
            return False
        with self._writing() as session:
            for state, ids in changes:
                stored.enter(session, ids, state)
            for chain, cause in floods.items():
                _limit(session, chain, cause)
            self._inquiries.conclude(session, now)
        return True

    def _keep_up(self, books: Books) -> None:
        if books.defences.version == self._version:
            return
        self._version, before, self._followed = books.defences.version, self._followed, {}
        for chain in {**before, **books.defences.by_chain}:
            measures, was, running = books.defences.by_chain.get(chain), before.get(chain), stored.running(books, chain)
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


def _follow(books: Books, chain: str) -> _Followed:
    measures = books.defences.by_chain.get(chain, {})
    expires = min((each.expires for each in measures.values()), default=math.inf)
    if not (running := stored.running(books, chain)):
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
    if not ((running := stored.running(books, chain)) and Defences(running[0], books.scenario).may_limit):
        return False
    limit = _limit_of(books, chain)
    return not limit or limit.expires - time.time() < _RENEWED_AT * running[0].defence.limit_for / SECOND


def _limit(session: Session, chain: str, cause: str) -> None:
    if running := stored.running(session.books, chain):
        seconds = running[0].defence.limit_for / SECOND
        if limit := _limit_of(session.books, chain):
            stored.prolong(session, limit.id, seconds)
        elif not stored.limit_was_lifted(session, chain):
            stored.add(session, chain, cause, seconds)
