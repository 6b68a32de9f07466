"""Decides when a branch on demand comes and goes. What it decides is a placement, stored and applied like any other."""

import logging
from collections.abc import Iterable
from dataclasses import dataclass

from nfweave.models.deployment import Notice
from nfweave.models.on_demand import declared, on_demand, report_interval
from nfweave.models.policies import Branch
from nfweave.models.service.records import ChainRecord
from nfweave.models.units import SECOND
from nfweave.orchestrator.service.books import Books
from nfweave.orchestrator.service.demand.splicing import placed_with
from nfweave.orchestrator.service.keeper import Session, UnverifiedError, Writing
from nfweave.orchestrator.service.placing import moved_to

_SURVEY_SECONDS = 1.0
_FIRST_PAUSE, _LONGEST_PAUSE = 2.0, 60.0
_MOST_TRIED = 8
"""In one step, so that the books are locked briefly."""
_NO_ROOM = "There is no room for it within the chain's SLA."
_NOT_APPLIED = "It could not be started."

log = logging.getLogger("nfweave.reconciler")


@dataclass
class _Demand:
    """For a branch that runs, or is wanted. A new lease holder begins each afresh, and so removes none too soon."""

    began: float
    latest: float
    running: bool = False
    placed: bool = False
    """Its placement is on its way to the devices."""
    refusal: str | None = None
    pause: float = _FIRST_PAUSE
    due: float = 0

    def put_off(self, now: float) -> None:
        self.due, self.pause = now + self.pause, min(2 * self.pause, _LONGEST_PAUSE)


class Inserter:
    def __init__(self, writing: Writing) -> None:
        self._writing = writing
        self._demands: dict[tuple[str, str], _Demand] = {}
        """By chain, and the branch's first function."""
        self._lively: set[tuple[str, str]] = set()
        """Those that are looked at in every step. The rest wait for a survey."""
        self._survey_due = 0.0

    def hear(self, books: Books, notices: Iterable[Notice], now: float) -> list[Notice]:
        """Gives the notices that are about something else."""
        others = []
        for notice in notices:
            if notice.kind != "demand":
                others.append(notice)
            elif chain := books.chains.get(notice.chain or ""):
                for index, branch in enumerate(declared(chain).branches):
                    if branch.on_demand and index == notice.detail.get("branch"):
                        self._demands.setdefault((chain.name, branch.to[0]), _Demand(now, now)).latest = now
                        self._lively.add((chain.name, branch.to[0]))
        return others

    def step(self, books: Books, now: float) -> bool:
        """Whether it tried to change a chain."""
        if now >= self._survey_due:
            self._survey_due = now + _SURVEY_SECONDS
            for name, chain in books.chains.items():
                for first in (each.to[0] for each in on_demand(chain) if each.to[0] in chain.functions):
                    self._demands.setdefault((name, first), _Demand(now, now, running=True))
            self._lively = set(self._demands)
        tried = 0
        for key in sorted(self._lively):
            if tried < _MOST_TRIED:
                tried += self._look(books, key, now)
        return bool(tried)

    def _look(self, books: Books, key: tuple[str, str], now: float) -> bool:
        (name, first), demand = key, self._demands[key]
        record, chain = books.records.get(name), books.chains.get(name)
        branch = next((each for each in on_demand(chain) if each.to[0] == first), None) if chain else None
        if not (record and chain and branch) or record.state == "deleting":
            self._forget(key)
            return False
        if record.due:
            return False
        self._lively.discard(key)
        there = first in chain.functions
        if demand.placed:
            self._conclude(record, branch, demand, now, there=there)
        lost, demand.running = demand.running and not there, there
        idle = (now - demand.latest) * SECOND > branch.idle_timeout + report_interval(branch)
        if lost:
            self._demands[key] = demand = _Demand(now, demand.latest)
        if lost and record.state == "failed":
            # A failure may have left room for the chain, but none for the branch.
            self._change(record, branch, demand, wanted=False)
            return True
        if idle and not there:
            self._forget(key)
        elif idle == there and now >= demand.due:
            demand.put_off(now)
            self._change(record, branch, demand, wanted=not there)
            self._lively.add(key)
            return True
        return False

    def _change(self, record: ChainRecord, branch: Branch, demand: _Demand, *, wanted: bool) -> None:
        placement = None
        try:
            with self._writing() as session:
                books = session.books
                if books.records.get(record.id) != record:
                    demand.due = 0
                    return
                running = set(books.chains[record.id].functions) - {branch.to[0]}
                if placement := placed_with(books, record, running | {branch.to[0]} if wanted else running):
                    session.put(moved_to(record, placement, abandon=record.state == "failed"))
                    if wanted and not demand.refusal:
                        _tell(session, record, branch, "wanted")
                    elif not wanted and demand.running:
                        _tell(session, record, branch, "removed")
        except UnverifiedError:
            log.exception("the verifier refuses a chain with other branches")
            placement = None
        demand.placed = bool(wanted and placement)
        if wanted and not placement:
            self._refuse(record, branch, demand, _NO_ROOM)

    def _conclude(self, record: ChainRecord, branch: Branch, demand: _Demand, now: float, *, there: bool) -> None:
        demand.placed = False
        if not there:
            return self._refuse(record, branch, demand, _NOT_APPLIED)
        with self._writing() as session:
            _tell(session, record, branch, "inserted", seconds=round(now - demand.began, 3))
        demand.latest, demand.refusal, demand.pause, demand.due = now, None, _FIRST_PAUSE, 0
        return None

    def _refuse(self, record: ChainRecord, branch: Branch, demand: _Demand, cause: str) -> None:
        """It is tried again and again, but told of once."""
        if demand.refusal != cause:
            fate = "are dropped" if branch.meanwhile == "drop" else "pass it by"
            with self._writing() as session:
                _tell(session, record, branch, "failed", error=f"{cause} Until it runs, its packets {fate}.")
        demand.refusal = cause

    def _forget(self, key: tuple[str, str]) -> None:
        del self._demands[key]
        self._lively.discard(key)


def _tell(session: Session, record: ChainRecord, branch: Branch, what: str, **detail: object) -> None:
    session.tell(record, f"chain.branch_{what}", label=branch.label, functions=list(branch.to), **detail)
