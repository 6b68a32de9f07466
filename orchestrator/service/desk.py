"""The one thread that works on a replica's books. Requests that wait together share a transaction."""

import threading
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from queue import Empty, SimpleQueue
from typing import Any, Literal, NamedTuple, TypeVar

from sqlalchemy.exc import SQLAlchemyError

from nfweave.models.errors import InputError
from nfweave.models.service.answers import RejectedError
from nfweave.orchestrator.kernels import load_kernels
from nfweave.orchestrator.service.books import Books
from nfweave.orchestrator.service.keeper import Keeper, Session
from nfweave.orchestrator.store.database import Database

T = TypeVar("T")

MAX_WAITING = 2000
_BATCH = 64
_IDLE_SECONDS = 0.5


class BusyError(Exception):
    """Too many requests are waiting."""


class _Job(NamedTuple):
    work: Callable[[Any], Any]
    kind: Literal["shared", "alone", "look"]
    future: Future[Any]


class Desk:
    """A future fails with `RejectedError` or `InputError` if the request is at fault, and with a database's error
    if that is. After the latter, the change may or may not have been stored."""

    def __init__(self, database: Database) -> None:
        self._keeper = Keeper(database)
        load_kernels()
        self._keeper.current()
        self._waiting: SimpleQueue[_Job | None] = SimpleQueue()
        self._thread = threading.Thread(target=self._serve, name="desk", daemon=True)
        self._thread.start()

    @property
    def waiting(self) -> int:
        return self._waiting.qsize()

    def change(self, work: Callable[[Session], T], *, alone: bool = False) -> Future[T]:
        """Its result is there once it is on disk. Work that changes the network must go `alone`."""
        return self._submit(work, "alone" if alone else "shared")

    def look(self, work: Callable[[Books], T]) -> Future[T]:
        return self._submit(work, "look")

    def close(self) -> None:
        """What is waiting is done first."""
        self._waiting.put(None)
        self._thread.join()

    def _submit(self, work: Callable[[Any], T], kind: Literal["shared", "alone", "look"]) -> Future[T]:
        if self.waiting >= MAX_WAITING:
            raise BusyError
        self._waiting.put(job := _Job(work, kind, Future()))
        return job.future

    def _serve(self) -> None:
        while True:
            try:
                jobs = [self._waiting.get(timeout=_IDLE_SECONDS)]
            except Empty:
                # So that the next request has little to catch up on. If this fails, so will that, and say why.
                with suppress(Exception):
                    self._keeper.current()
                continue
            jobs += [self._waiting.get() for _ in range(min(self.waiting, _BATCH - 1))]
            wanted = [job for job in jobs if job and job.future.set_running_or_notify_cancel()]
            if shared := [job for job in wanted if job.kind == "shared"]:
                self._run(shared)
            for job in (job for job in wanted if job.kind != "shared"):
                self._run([job])
            if None in jobs:
                return

    def _run(self, jobs: list[_Job]) -> None:
        try:
            if jobs[0].kind == "look":
                outcomes = [_attempt(jobs[0], self._keeper.current())]
            else:
                with self._keeper.writing() as session:
                    outcomes = [_attempt(job, session) for job in jobs]
        except Exception as error:
            if len(jobs) > 1 and not isinstance(error, SQLAlchemyError):
                for job in jobs:
                    self._run([job])
                return
            outcomes = [(None, error)] * len(jobs)
        for job, (result, failure) in zip(jobs, outcomes, strict=True):
            job.future.set_exception(failure) if failure else job.future.set_result(result)


def _attempt(job: _Job, subject: Session | Books) -> tuple[Any, Exception | None]:
    try:
        return job.work(subject), None
    except (RejectedError, InputError) as error:
        return None, error
