"""Brings the devices up to the books: simulate, apply, and record what came of it."""

import logging
from collections import Counter
from concurrent.futures import Executor, Future
from functools import partial
from itertools import islice
from typing import NamedTuple

from nfweave.models.deployment import Deployment
from nfweave.models.errors import BadValueError, InputError
from nfweave.models.service.records import ChainRecord, Placement
from nfweave.models.settings import check_runnable
from nfweave.orchestrator.service import operations, outcomes
from nfweave.orchestrator.service.books import Books
from nfweave.orchestrator.service.keeper import Session, Writing
from nfweave.orchestrator.service.mediator import ApplyError, Mediator
from nfweave.orchestrator.service.placing import Placer, moved_to, only_rules_differ
from nfweave.orchestrator.service.rehearsal import Miss, Rehearsal
from nfweave.solvers.chaining.protection import both_arcs
from nfweave.solvers.chaining.records import BANNED
from nfweave.solvers.chaining.router import Limits

_MOST_REHEARSED = 2000
_MOST_APPLIED = 100
"""Under way at one time, of urgent changes and of others, so that the books are locked briefly."""
_REHEARSALS = 3
_ATTEMPTS = 4
_RETRY_SECONDS = 0.5

log = logging.getLogger("nfweave.reconciler")


class _Done(NamedTuple):
    chain_id: str
    placement: Placement | None
    """None for a deletion."""
    failure: ApplyError | None = None


class _Started(NamedTuple):
    placement: Placement | None
    urgent: bool
    refreshing: bool
    failure: Future[ApplyError | None]


class Applier:
    """Changes to different chains are under way together, and urgent ones never queue behind the others."""

    def __init__(self, mediator: Mediator, writing: Writing, background: Executor, *, simulate: bool) -> None:
        self._mediator = mediator
        self._writing = writing
        self._background = background
        self._simulate = simulate
        self._rehearsal: tuple[Rehearsal, Future[dict[str, Miss]]] | None = None
        self._passed: dict[str, int] = {}
        """By chain: the serial that simulation has passed."""
        self._misses: Counter[str] = Counter()
        self._attempts: dict[str, tuple[int, float]] = {}
        """By chain: how many have failed, and when to try again."""
        self._started: dict[str, _Started] = {}
        self._stale: dict[str, float] = {}
        """The chains to refresh, each with when."""
        self.rolled_back = False
        self.refusals: dict[str, float] = {}
        """By device: when it last turned a change down."""

    def step(self, books: Books, now: float) -> bool:
        """Whether it did anything."""
        ready, unrehearsed, worked = [], {}, self._collect(now)
        for record in (books.records[name] for name in books.due):
            placed = record.reserved.placed
            if started := self._started.get(record.id):
                if not started.urgent and _urgent(books, record):
                    started.failure.cancel()
            elif placed and self._needs_rehearsal(books, record, placed):
                unrehearsed[record.id] = placed
            elif self._attempts.get(record.id, (0, now))[1] <= now:
                ready.append(record)
        if unrehearsed and not self._rehearsal:
            rehearsal = Rehearsal(books, dict(list(unrehearsed.items())[:_MOST_REHEARSED]))
            self._rehearsal = rehearsal, self._background.submit(rehearsal)
        self._start_refreshes(books, now)
        for urgent in (True, False):
            room = _MOST_APPLIED - sum(each.urgent == urgent for each in self._started.values())
            waiting = (each for each in ready if each.id not in self._started and _urgent(books, each) == urgent)
            for record in islice(waiting, max(room, 0)):
                placed = None if record.state == "deleting" else record.reserved.placed
                self._start(books, record, placed, urgent=urgent)
        worked |= self._collect(now)
        return self._review() or worked

    def refresh(self, chain_id: str) -> None:
        """`Books.deployment` now gives something else for the placement that runs. It is tried until it is taken."""
        self._stale[chain_id] = 0

    def _needs_rehearsal(self, books: Books, record: ChainRecord, placed: Placement) -> bool:
        if not self._simulate or record.state == "deleting" or self._passed.get(record.id) == placed.serial:
            return False
        running = record.reserved.applied
        same = running and running.entry.routes == placed.entry.routes
        rules_only = running and same and only_rules_differ(books.chain_of(record, running), books.chains[record.id])
        return bool(placed.entry.routes and not rules_only and not _urgent(books, record))

    def _start_refreshes(self, books: Books, now: float) -> None:
        for name in [name for name, when in self._stale.items() if when <= now]:
            if (started := self._started.get(name)) and not started.failure.cancel():
                continue
            del self._stale[name]
            record = books.records.get(name)
            # One that a failure has cut is about to be applied anyway.
            if (
                record
                and record.state != "deleting"
                and record.reserved.applied
                and not (record.due and _urgent(books, record))
            ):
                self._start(books, record, record.reserved.applied, urgent=True, refreshing=True)

    def _start(
        self, books: Books, record: ChainRecord, placement: Placement | None, *, urgent: bool, refreshing: bool = False
    ) -> None:
        work = partial(self._apply, record.id, books.deployment(record, placement), urgent=urgent)
        failure = self._mediator.start(work, "urgent" if urgent else "change")
        self._started[record.id] = _Started(placement, urgent, refreshing, failure)

    def _apply(self, chain_id: str, deployment: Deployment | None, *, urgent: bool) -> ApplyError | None:
        try:
            self._mediator.apply(chain_id, deployment, urgent=urgent)
        except ApplyError as error:
            return error
        return None

    def _collect(self, now: float) -> bool:
        """Record the changes that have ended, if any have."""
        ended, done = [name for name, each in self._started.items() if each.failure.done()], []
        for name in ended:
            if (started := self._started.pop(name)).failure.cancelled():
                continue
            if not started.refreshing:
                done.append(_Done(name, started.placement, started.failure.result()))
            elif failure := started.failure.result():
                log.warning("a chain could not be refreshed", extra={"chain": name, "cause": str(failure)})
                self._stale.setdefault(name, now + _RETRY_SECONDS * (1 if failure.transient else _ATTEMPTS))
        if done:
            self._record(done, now)
        return bool(ended)

    def _record(self, done: list[_Done], now: float) -> None:
        with self._writing() as session:
            ended = {}
            for name, placement, failure in done:
                record, attempts = session.books.records[name], self._attempts.pop(name, (0, 0))[0] + 1
                if failure:
                    session.tell_operators("apply.failed", name, part=failure.part, error=str(failure))
                    self.refusals |= {failure.part: now} if failure.part.startswith("device:") else {}
                if failure and (not placement or (failure.transient and attempts < _ATTEMPTS)):
                    self._attempts[name] = attempts, now + _RETRY_SECONDS * min(attempts, _ATTEMPTS)
                    continue
                if not placement:
                    after = session.put(outcomes.deleted(record))
                elif failure:
                    after = self._give_up(session, record, placement, _why_not_taken(session.books, record, placement))
                else:
                    after = session.put(outcomes.applied(record, placement))
                    if record.applied_revision not in (None, after.applied_revision):
                        session.tell(after, "chain.changed")
                self._passed.pop(name, None)
                self._misses.pop(name, None)
                ended[name] = after
            operations.conclude(session, ended)

    def _give_up(self, session: Session, record: ChainRecord, placement: Placement, cause: str) -> ChainRecord:
        session.checked = False
        after, self.rolled_back = session.put(outcomes.rolled_back(record, placement, cause)), True
        if after.state == record.state and after.error != record.error:
            session.tell(after, "chain.change_failed", error=after.error)
        return after

    def _review(self) -> bool:
        if not (self._rehearsal and self._rehearsal[1].done()):
            return False
        (rehearsal, future), self._rehearsal = self._rehearsal, None
        try:
            misses = future.result()
        except InputError as error:
            log.warning("too large to simulate, so only verified", extra={"cause": error.faults[0].cause})
            misses = {}
        self._passed |= {name: each.serial for name, each in rehearsal.batch.items() if name not in misses}
        if misses:
            with self._writing() as session:
                ended = (self._replan(session, name, rehearsal.batch[name], miss) for name, miss in misses.items())
                operations.conclude(session, {each.id: each for each in ended if each})
        return True

    def _replan(self, session: Session, name: str, placement: Placement, miss: Miss) -> ChainRecord | None:
        """Away from the queues that dropped packets, or with less room for queueing. Returns a record that gave up."""
        books, record = session.books, session.books.records.get(name)
        if not record or record.state == "deleting" or record.reserved.placed != placement:
            return None
        self._misses[name] += 1
        queues = [queue for queue, instance in books.names.instances.items() if instance in miss.lossy]
        queues += both_arcs(number for number, link in enumerate(books.scenario.network.links) if link in miss.lossy)
        limits, bound = Limits(queue_marks=dict.fromkeys(queues, BANNED)), None if miss.lossy else miss.bound
        if self._misses[name] < _REHEARSALS and (other := Placer.again(books, record).anywhere(limits, bound)):
            session.put(moved_to(record, other), books.chains[name])
            return None
        del self._misses[name]
        return self._give_up(session, record, placement, miss.cause)


def _urgent(books: Books, record: ChainRecord) -> bool:
    running = record.reserved.applied
    dead = (books.part(f"device:{host}").down for host in (running.hosts.values() if running else ()))
    return bool(running and running.entry.routes and (running.abandoned or any(dead)))


def _why_not_taken(books: Books, record: ChainRecord, placement: Placement) -> str:
    """A device's own words are for operators, but a tenant can be told what its own chain lacks."""
    chain, cause = books.chain_of(record, placement), "a device did not take it"
    try:
        check_runnable(chain.functions, chain.configs, books.scenario.functions)
    except BadValueError as error:
        return f"{cause}. The chain {error.cause}"
    return cause
