"""The state of the service at the moment of a scrape. All replicas report the same books, so take the `max`."""

from collections.abc import Iterator

from prometheus_client.core import Metric
from prometheus_client.registry import Collector
from sqlalchemy.exc import SQLAlchemyError

from nfweave.orchestrator.rest.gauges.booked import from_books
from nfweave.orchestrator.rest.gauges.families import gauge
from nfweave.orchestrator.rest.gauges.stored import from_tables
from nfweave.orchestrator.service.desk import BusyError, Desk
from nfweave.orchestrator.store.database import Database

_PATIENCE_SECONDS = 4


class Gauges(Collector):
    def __init__(self, desk: Desk, database: Database) -> None:
        self._desk = desk
        self._database = database

    def collect(self) -> Iterator[Metric]:
        yield gauge("requests_waiting", "Requests that wait for this replica's books.", self._desk.waiting)
        try:
            found = self._read()
        except (SQLAlchemyError, BusyError, TimeoutError):
            # The counts of requests matter most at just such a time.
            found = []
        yield gauge("books_readable", "1 if this replica could read the books in time.", bool(found))
        yield from found

    def _read(self) -> list[Metric]:
        booked = self._desk.look(lambda books: list(from_books(books))).result(_PATIENCE_SECONDS)
        with self._database.reading() as connection:
            return [*booked, *from_tables(connection, self._database)]
