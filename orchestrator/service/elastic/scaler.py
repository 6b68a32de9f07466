"""The lease holder's loop: it keeps the policies' memory, and stores what they decide."""

import logging
import math
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import Future
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

from sqlalchemy import Row

from nfweave.models.deployment import RECOVERED, Counters, InstanceLoad, Observation
from nfweave.models.service.scaling import SwapProgress
from nfweave.models.units import MINUTE, SECOND
from nfweave.orchestrator.service import operations
from nfweave.orchestrator.service.books import Books
from nfweave.orchestrator.service.elastic import moves, swaps
from nfweave.orchestrator.service.elastic.survey import Sending, Survey
from nfweave.orchestrator.service.keeper import Session, UnverifiedError, Writing
from nfweave.orchestrator.store.database import Database
from nfweave.solvers.policies import overload, scaling
from nfweave.solvers.policies.overload import NEVER, Reading, Watch
from nfweave.solvers.rebooking import Move

_MOST_CHANGES = 8
"""At one look. Requests wait while the books are locked."""
_SHUN = 60 * SECOND
"""A device that has turned a change down is not tried again for so long."""
_REMIND = 5 * MINUTE
"""How often it is said again that an instance cannot be relieved."""

log = logging.getLogger("nfweave.reconciler")


class _Change(NamedTuple):
    way: str
    """`out` or `in`."""
    function: str
    instances: tuple[str, str]
    device: str
    chains: moves.Serials


class Scaler:
    """All that it has decided is in the database. A new one only has to see an overload, or quiet, for itself."""

    def __init__(
        self, database: Database, writing: Writing, counters: Callable[[], Future[Mapping[str, Counters]]]
    ) -> None:
        self._database, self._writing, self._sending = database, writing, Sending(counters)
        self._now = 0
        self._watch, self._quiet_since = Watch(), NEVER
        self._wariness: dict[str, scaling.Wariness] = {}
        self._loads: Mapping[str, InstanceLoad] = {}
        self._reported: dict[str, int] = {}
        """When a device said that an instance is overloaded, until it recovers."""
        self._changes: list[_Change] = []
        self._swaps: list[tuple[Row[Any], SwapProgress]] = []
        self._shunned: dict[str, int] = {}
        self._stuck: dict[str, int] = {}
        """When it was last said of each that nothing can relieve it."""
        self._read_swaps()

    @property
    def tending(self) -> set[str]:
        """The instances that are overloaded, and that it has not yet failed to relieve."""
        return self._watch.dropping_since.keys() - self._stuck.keys()

    def observe(self, books: Books, seen: Observation, now: float) -> None:
        """After each look at the devices. One with no loads only gives their events."""
        self._now, settings = round(now * SECOND), books.stated.timeline
        for notice in seen.notices:
            if notice.kind == "overload" and isinstance(name := notice.detail.get("instance"), str):
                self._reported.setdefault(name, self._now)
        self._follow(books)
        if not seen.instances:
            return
        self._take(seen.instances, settings.overload.drops)
        dropping = [name for name, each in self._loads.items() if each.dropped > settings.overload.drops]
        self._stuck = {name: self._stuck[name] for name in self._stuck.keys() & dropping}
        self._sending.look(now, wanted=bool(dropping))
        self._shunned = {name: until for name, until in self._shunned.items() if until > self._now}
        self._wariness = {
            name: each for name, each in self._wariness.items() if not each.stale(settings.scaling, self._now)
        }
        if (dropping or books.scaled) and (settings.scaling.enabled or settings.rebalancing.enabled):
            self._decide(self._survey(books), dropping)
        else:
            self._watch = overload.watched(settings.overload, self._now, [], self._watch)
            self._quiet_since = NEVER

    def _take(self, loads: Mapping[str, InstanceLoad], drops: float) -> None:
        """A deep queue drops nothing for a while, so an instance that was reported and is still busy counts too."""
        self._reported = {
            name: since for name, since in self._reported.items() if name in loads and loads[name].busy >= RECOVERED
        }
        least = math.nextafter(drops, 1)
        self._loads = {
            **loads,
            **{name: loads[name]._replace(dropped=max(loads[name].dropped, least)) for name in self._reported},
        }
        self._watch = self._watch._replace(dropping_since={**self._reported, **self._watch.dropping_since})

    def _decide(self, survey: Survey, dropping: list[str]) -> None:
        settings, now, readings = survey.books.stated.timeline, self._now, survey.readings(dropping)
        self._watch = overload.watched(settings.overload, now, readings, self._watch)
        ripe = overload.overloaded(settings.overload, now, readings, self._watch)[:_MOST_CHANGES]
        relatives, before = survey.readings(survey.families), self._quiet_since
        merges, quiet = scaling.ways_in(settings.scaling, now, relatives, self._watch, before)
        waits = {family: each.wait(settings.scaling) for family, each in self._wariness.items()}
        self._quiet_since = {
            family: since if since == before.get(family) else since + waits.get(family, 0)
            for family, since in quiet.items()
        }
        for busy in ripe:
            self._relieve(busy.instance)
        for merge in merges[:_MOST_CHANGES]:
            self._attempt(merge.instance, partial(self._scale_in, into=merge.into))

    def _survey(self, books: Books) -> Survey:
        changing = {name for each in self._changes for name in each.instances}
        for _, each in self._swaps:
            changing |= {each.instance, each.loaded or "", *each.displaced, *each.displaced.values()}
        return Survey(books, self._loads, changing, self._shunned)

    def _relieve(self, instance: str) -> None:
        if self._attempt(instance, self._swap):
            self._read_swaps()
        elif self._attempt(instance, self._scale_out):
            self._stuck.pop(instance, None)
        elif self._now >= self._stuck.get(instance, -_REMIND) + _REMIND:
            self._attempt(instance, self._tell_stuck)

    def _tell_stuck(self, session: Session, survey: Survey, busy: Reading) -> bool:
        """Unless its chains are only in the middle of another change."""
        records = [session.books.records[name] for name in survey.users(survey.rows[busy.instance])]
        if all(each.due for each in records):
            return False
        dropped, function = round(busy.dropped, 4), moves.function_of(session.books, survey.rows[busy.instance])
        session.tell_operators("scaling.stuck", target=busy.instance, dropped=dropped, reason=survey.obstacle(busy))
        for record in records:
            session.tell(record, "chain.overloaded", function=function)
        self._stuck[busy.instance] = self._now
        return True

    def _attempt(self, instance: str, change: Callable[[Session, Survey, Reading], bool]) -> bool:
        """On the books as they are under the lock. Whatever comes of it, the instance is then left alone a while."""
        changes, done = list(self._changes), False
        try:
            with suppress(moves.NoRoomError), self._writing() as session:
                survey = self._survey(session.books)
                self._cool(session.books, [instance])
                done = any(not each.changing and change(session, survey, each) for each in survey.readings([instance]))
        except UnverifiedError:
            log.exception("the verifier refuses the scaled routes")
            self._changes, done = changes, False
        return done

    def _swap(self, session: Session, survey: Survey, busy: Reading) -> bool:
        taken = {*self._shunned, *(each.device for _, each in self._swaps)}
        return swaps.begin(session, survey, busy, survey.sight(busy.instance, self._sending.rates), taken)

    def _scale_out(self, session: Session, survey: Survey, busy: Reading) -> bool:
        sight = survey.sight(busy.instance, self._sending.rates)
        siblings = [
            each if survey.takes_more(each.instance) else each._replace(changing=True)
            for each in survey.relatives(busy.family)
        ]
        with session.books.ledger.trial():
            if not (move := survey.rebooking.scale_out(busy, siblings, sight)):
                return False
            draft = moves.drafted(session.books, [move], {busy.instance: busy.family})
        if not self._store(session, survey, "out", move, draft, dropped=round(busy.dropped, 4)):
            return False
        if wary := self._wariness.get(busy.family):
            self._wariness[busy.family] = wary.regretted()
        return True

    def _scale_in(self, session: Session, survey: Survey, quiet: Reading, into: str) -> bool:
        if not survey.takes_more(into):
            return False
        with session.books.ledger.trial():
            if not (move := survey.rebooking.scale_in(survey.rows[quiet.instance], survey.rows[into])):
                return False
            draft = moves.drafted(session.books, [move], survey.families)
        self._store(session, survey, "in", move, draft)
        regrets = wary.regrets if (wary := self._wariness.get(quiet.family)) else 0
        self._wariness[quiet.family] = scaling.Wariness(self._now, regrets)
        return True

    def _store(self, session: Session, survey: Survey, way: str, move: Move, draft: moves.Draft, **about: Any) -> bool:
        if not (chains := moves.store(session, draft, whole=way == "in")):
            return False
        source, target = (session.books.names.instances[each] for each in (move.source, move.target))
        function = moves.function_of(session.books, move.source)
        self._changes.append(_Change(way, function, (source, target), survey.device(move.target), chains))
        session.tell_operators(f"scaling.{way}", target=source, to=target, chains=len(chains), **about)
        return True

    def _follow(self, books: Books) -> None:
        """Sees to the changes that the devices now have, or have turned down."""
        for change in [each for each in self._changes if not moves.under_way(books, each.chains)]:
            with self._writing() as session:
                if failed := moves.refused(session.books, change.chains):
                    self._shunned[change.device] = self._now + _SHUN
                    source, target = change.instances
                    session.tell_operators("scaling.failed", target=source, to=target, chains=len(failed))
                moves.tell_tenants(session, change.chains, f"chain.scaled_{change.way}", change.function)
            self._changes.remove(change)
            self._cool(books, change.instances)
        ready = [(operation, each) for operation, each in self._swaps if not swaps.waits(books, operation, each)]
        for operation, progress in ready:
            if not self._advance(operation):
                self._shunned[progress.device] = self._now + _SHUN
            self._cool(books, [progress.instance, progress.loaded or "", *progress.displaced.values()])
        if ready:
            self._read_swaps()

    def _advance(self, operation: Row[Any]) -> bool:
        try:
            with self._writing() as session:
                return swaps.advance(session, operation)
        except UnverifiedError:
            log.exception("the verifier refuses the swapped routes")
        with self._writing() as session:
            return swaps.finish(session, operation, "It failed through a fault of nfweave's. The log has the details.")

    def _cool(self, books: Books, instances: Iterable[str]) -> None:
        self._watch = overload.cooled(books.stated.timeline.overload, self._now, list(instances), self._watch)

    def _read_swaps(self) -> None:
        with self._database.reading() as connection:
            unfinished = operations.unfinished(connection, "rebalance")
        self._swaps = [(each, SwapProgress.model_validate(each.request)) for each in unfinished]
