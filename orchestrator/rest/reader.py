"""Queries, off the event loop."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from sqlalchemy import Connection
from sqlalchemy.exc import DBAPIError

from nfweave.orchestrator.store.database import Database

T = TypeVar("T")


class Reader:
    def __init__(self, database: Database, threads: int) -> None:
        self._database = database
        self._threads = ThreadPoolExecutor(threads, "reader")

    def __call__(self, query: Callable[[Connection], T]) -> asyncio.Future[T]:
        return asyncio.wrap_future(self._threads.submit(self._run, query))

    def close(self) -> None:
        self._threads.shutdown(cancel_futures=True)

    def _run(self, query: Callable[[Connection], T], *, again: bool = True) -> T:
        try:
            with self._database.reading() as connection:
                return query(connection)
        except DBAPIError as error:
            # The pool learns of a database's restart only from a query that fails.
            if again and error.connection_invalidated:
                return self._run(query, again=False)
            raise
