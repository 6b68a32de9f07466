"""One spell of holding the lease: watching, healing, applying, and running operations."""

import logging
import time
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Executor, Future
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Any

from sqlalchemy import Row

from nfweave.models.deployment import Counters, Observation
from nfweave.models.errors import InputError
from nfweave.orchestrator.service import analyst, healing, measuring, operations, protecting, retention, telling
from nfweave.orchestrator.service.applying import Applier
from nfweave.orchestrator.service.books import Books
from nfweave.orchestrator.service.defence.defender import Defender
from nfweave.orchestrator.service.demand.inserter import Inserter
from nfweave.orchestrator.service.elastic.scaler import Scaler
from nfweave.orchestrator.service.keeper import Keeper, Session, UnverifiedError
from nfweave.orchestrator.service.lease import Lease
from nfweave.orchestrator.service.mediator import Mediator
from nfweave.orchestrator.service.moving import Mover
from nfweave.orchestrator.service.ports import PortMeter
from nfweave.orchestrator.service.synapses import Exporter

_WATCH_SECONDS = 0.5
_COUNT_SECONDS = 5.0
_COUNTED_PER_SECOND = 200
_HEAL_SECONDS = 2.0
_SHUN_SECONDS = 10.0
_SWEEP_SECONDS = 3600.0
_PROBES_PER_SECOND = 1000
"""Chains that are probed, at most."""

log = logging.getLogger("nfweave.reconciler")


class Term:
    def __init__(
        self,
        keeper: Keeper,
        lease: Lease,
        token: int,
        mediator: Mediator,
        background: Executor,
        clock: Callable[[], float],
        *,
        simulate: bool,
    ) -> None:
        self.token = token
        self._clock = clock
        self._keeper = keeper
        self._lease = lease
        self._fenced = partial(lease.fenced, token)
        self._mediator = mediator
        self._background = background
        self._books = books = keeper.current()
        running = {
            name: each
            for name, record in books.records.items()
            if (each := books.deployment(record, record.reserved.applied))
        }
        mediator.use(books.offered)
        self._uploads = books.uploads
        mediator.take_over(token, running, books.fixed)
        self._applier = Applier(mediator, self._writing, background, simulate=simulate)
        self._defender = Defender(books, mediator, self._writing, self._applier.refresh)
        self._left = mediator.left()
        self._mover = Mover()
        self._inserter = Inserter(self._writing)
        self._exporter = Exporter(keeper, mediator, self._writing, self._fenced)
        self._scaler = Scaler(keeper.database, self._writing, lambda: mediator.start(mediator.counters, "look"))
        self._ports = PortMeter(mediator, self._fenced)
        self._gauge = measuring.Gauge(clock())
        self._excess = measuring.Excess()
        self._study: tuple[Row[Any], Future[analyst.Findings]] | None = None
        self._look: tuple[bool, Future[Observation]] | None = None
        """Whether it probes, and what it finds."""
        self._counting: Future[Mapping[str, Counters]] | None = None
        self._due = dict.fromkeys(("watch", "probe", "count", "heal", "sweep"), 0.0)
        self._healed = self._moved = -1
        """The books' version when that was last done."""

    def step(self) -> bool:
        books = self._current()
        self._watch(books)
        self._count(books)
        self._ports.step(books, self._clock())
        self._inserter.step(self._current(), self._clock())
        if self._healed != self._keeper.version and self._is_time("heal", _HEAL_SECONDS) and self._unwell(books):
            self._heal()
        worked = self._defender.step(books, self._clock())
        worked |= self._applier.step(self._current(), self._clock())
        if self._is_time("sweep", _SWEEP_SECONDS):
            with self._keeper.database.writing() as connection:
                retention.sweep(connection, time.time())
        self._operate()
        self._exporter.step(self._clock())
        return worked

    def close(self) -> None:
        with self._writing() as session:
            self._gauge.close(session.connection)

    def _current(self) -> Books:
        if (books := self._keeper.current()) is not self._books:
            self._books, self._healed, self._due["heal"] = books, -1, 0
            self._mediator.use(books.offered)
            self._mediator.fix(books.fixed)
        elif books.uploads != self._uploads:
            self._mediator.use(books.offered)
        self._uploads = books.uploads
        return books

    @contextmanager
    def _writing(self) -> Iterator[Session]:
        # Catching up first keeps the lock short.
        self._keeper.current()
        with self._keeper.writing() as session:
            self._lease.confirm(session.connection, self.token)
            yield session

    def _is_time(self, task: str, interval: float) -> bool:
        if due := self._clock() >= self._due[task]:
            self._due[task] = self._clock() + interval
        return due

    def _watch(self, books: Books) -> None:
        interval = max(1, len(books.chains) / _PROBES_PER_SECOND)
        if not self._look and self._is_time("watch", _WATCH_SECONDS):
            probe = self._is_time("probe", interval - _WATCH_SECONDS / 2)
            self._look = probe, self._mediator.start(partial(self._mediator.look, probe=probe), "look")
        probe, found = False, None
        if self._look and self._look[1].done():
            probe, found, self._look = self._look[0], self._look[1].result(), None
        seen = self._mediator.news(found)
        self._defender.hear(seen.notices, self._clock())
        seen = replace(seen, notices=self._inserter.hear(books, seen.notices, self._clock()))
        if probe:
            self._measure(books, seen, interval)
        self._scaler.observe(books, seen, self._clock())
        left, self._left = self._left, self._mediator.left()
        if left != self._left:
            self._healed, self._due["heal"] = -1, 0
        changed = seen.down ^ {name for name, each in books.parts.items() if each.down}
        if not (changed or seen.notices):
            return
        with self._writing() as session:
            for name in sorted(changed):
                session.set_part(name, down=name in seen.down)
                session.tell_operators(f"{name.partition(':')[0]}.{'down' if name in seen.down else 'up'}", target=name)
            telling.tell(session, seen.notices)
        if changed:
            self._healed, self._due["heal"] = -1, 0

    def _count(self, books: Books) -> None:
        if not self._counting and self._is_time("count", max(_COUNT_SECONDS, len(books.chains) / _COUNTED_PER_SECOND)):
            self._counting = self._mediator.start(self._mediator.counters, "look")
        if not (self._counting and self._counting.done()):
            return
        counters, self._counting = self._counting.result(), None
        if excesses := self._excess.take(counters, self._clock()):
            with self._writing() as session:
                for name, counted in excesses.items():
                    if record := session.books.records.get(name):
                        session.tell(record, "chain.over_rate", packets=counted.packets, dropped=counted.over_rate)

    def _measure(self, books: Books, seen: Observation, interval: float) -> None:
        replicated = self._mediator.replicated()
        with self._fenced() as connection:
            self._gauge.record(connection, books, seen, interval)
            protecting.record_replication(connection, replicated)
        if (revisions := self._gauge.revisions(books, seen, self._clock(), self._scaler.tending)) is not None:
            with self._writing() as session:
                session.set_network(session.books.network.model_copy(update={"revisions": revisions}))
                session.tell_operators("profiles.revised", revisions=revisions)

    def _unwell(self, books: Books) -> bool:
        rolled_back, self._applier.rolled_back = self._applier.rolled_back, False
        first = self._healed < 0 and bool(books.parts or books.network.revisions or books.solution.fixed.instances)
        return (
            first
            or rolled_back
            or bool(self._left.culprits)
            or any(each.state in ("degraded", "failed") and each.reserved.placed for each in books.records.values())
        )

    def _heal(self) -> None:
        """Requests wait meanwhile, so with many chains to try again it is done less often."""
        started = self._clock()
        shunned = [name for name, when in self._applier.refusals.items() if started < when + _SHUN_SECONDS]
        try:
            with self._writing() as session:
                healing.heal(session, {*shunned, *self._left.shunned}, self._left.culprits)
                healing.relieve(session)
                healing.rehouse(session)
        except UnverifiedError:
            log.exception("the verifier refuses the new routes")
        self._healed = -1 if shunned else self._keeper.version
        self._due["heal"] += 10 * (self._clock() - started)

    def _operate(self) -> None:
        if self._study and self._study[1].done():
            self._conclude(*self._study)
            self._study = None
        if self._moved == self._keeper.version:
            return
        with self._keeper.database.reading() as connection:
            waiting = operations.unfinished(connection, "drain", "apply", "move", "whatif", "optimise")
        studies = [each for each in waiting if each.kind in ("whatif", "optimise")]
        if studies and not self._study:
            work = analyst.study(self._keeper.current(), studies[0].kind, studies[0].request)
            self._study = studies[0], self._background.submit(work)
        moving, self._moved = [each for each in waiting if each not in studies], self._keeper.version
        if moving:
            with self._writing() as session:
                for operation in moving:
                    self._mover.step(session, operation)
            # Only another change is a reason to look again.
            self._moved = self._keeper.version if session.idle else -1

    def _conclude(self, operation: Row[Any], future: Future[analyst.Findings]) -> None:
        findings, error = None, None
        try:
            findings = future.result()
        except InputError as fault:
            error = str(fault)
        except Exception:
            log.exception("a study failed", extra={"operation": operation.id})
            error = "The study failed through a fault of nfweave's. The log has the details."
        with self._writing() as session:
            if findings and findings.moves is not None:
                operations.amend(session, operation, operation.request | {"moves": findings.moves})
            operations.finish(session, operation, findings and findings.result, error)
