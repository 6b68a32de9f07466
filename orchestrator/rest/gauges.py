"""The state of the service at the moment of a scrape. All replicas report the same books, so take the `max`."""

import time
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any, get_args

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector
from sqlalchemy import Connection, func, or_, select
from sqlalchemy.exc import SQLAlchemyError

from nfweave.models.service.records import State
from nfweave.orchestrator.rest import protection, scaling
from nfweave.orchestrator.rest.branch_gauges import branch_events, branch_gauges
from nfweave.orchestrator.rest.defences import defence_gauges
from nfweave.orchestrator.rest.moves import migration_gauges
from nfweave.orchestrator.rest.ports import port_gauges
from nfweave.orchestrator.rest.sharing import store_gauge
from nfweave.orchestrator.service import operations, views
from nfweave.orchestrator.service.books import Books
from nfweave.orchestrator.service.desk import BusyError, Desk
from nfweave.orchestrator.store import tables
from nfweave.orchestrator.store.database import Database

_PATIENCE_SECONDS = 4
_HOUR = 3600
_PARTS = "device", "link", "site"


class Gauges(Collector):
    def __init__(self, desk: Desk, database: Database) -> None:
        self._desk = desk
        self._database = database

    def collect(self) -> Iterator[Metric]:
        yield _gauge("requests_waiting", "Requests that wait for this replica's books.", self._desk.waiting)
        try:
            found = self._read()
        except (SQLAlchemyError, BusyError, TimeoutError):
            # The counts of requests matter most at just such a time.
            found = []
        yield _gauge("books_readable", "1 if this replica could read the books in time.", bool(found))
        yield from found

    def _read(self) -> list[Metric]:
        booked = self._desk.look(
            lambda books: [
                *_chains(books),
                *branch_gauges(books),
                *_network(books),
                *scaling.booked(books),
                *protection.booked(books),
            ]
        ).result(_PATIENCE_SECONDS)
        with self._database.reading() as connection:
            return [
                *booked,
                *_operations(connection),
                *scaling.recent(connection),
                branch_events(connection),
                *protection.recorded(connection),
                *defence_gauges(connection),
                *port_gauges(connection),
                *migration_gauges(connection),
                *_control(connection, self._database),
            ]


def _gauge(name: str, text: str, value: float) -> Metric:
    return GaugeMetricFamily(f"nfweave_{name}", text, value)


def _gauges(name: str, text: str, labels: list[str], values: Mapping[Any, float]) -> Metric:
    family = GaugeMetricFamily(f"nfweave_{name}", text, labels=labels)
    for key, value in values.items():
        family.add_metric(key, value)
    return family


def _age(since: float | None) -> float:
    return max(time.time() - since, 0) if since else 0


def _chains(books: Books) -> Iterator[Metric]:
    states = Counter(each.state for each in books.records.values())
    live = {(each,): states[each] for each in get_args(State) if each != "deleted"}
    yield _gauges("chains", "Chains by state.", ["state"], live)
    yield _gauge("reconciler_backlog", "Chains with a change that the devices have yet to get.", len(books.due))
    oldest = min((books.records[each].updated for each in books.due), default=None)
    yield _gauge("reconciler_backlog_age_seconds", "How long the oldest of those has waited.", _age(oldest))


def _network(books: Books) -> Iterator[Metric]:
    yield _gauge("ceiling_ratio", "The most of a link that may be reserved.", books.scenario.max_utilization)
    links = {
        (link.name, towards): bits / link.capacity_bps
        for link in views.links(books)
        for towards, bits in zip(reversed(link.between), link.reserved_bps, strict=True)
    }
    yield _gauges("link_reserved_ratio", "The share of a link that is reserved.", ["link", "towards"], links)
    loads: dict[tuple[str, ...], float] = {}
    for device in (each for each in views.devices(books) if each.instances):
        shares = {name: device.used[name] / amount for name, amount in device.capacity.items() if amount}
        if throughput := books.scenario.devices[device.type].throughput:
            shares["throughput"] = device.reserved_bps / throughput
        loads |= {(device.name, device.kind, device.site, name): share for name, share in shares.items()}
    labels = ["device", "kind", "site", "resource"]
    yield _gauges("device_reserved_ratio", "The share of a resource that is taken, on devices in use.", labels, loads)
    parts = [(name.partition(":")[0], each) for name, each in books.parts.items() if each.use != "removed"]
    down = Counter(kind for kind, each in parts if each.down)
    yield _gauges("parts_down", "Parts that do not answer.", ["kind"], {(each,): down[each] for each in _PARTS})
    yield store_gauge(books)
    closed = Counter(kind for kind, each in parts if each.use != "open")
    yield _gauges("parts_drained", "Parts drained or draining.", ["kind"], {(each,): closed[each] for each in _PARTS})


def _operations(connection: Connection) -> Iterator[Metric]:
    columns, kinds = tables.operations.c, get_args(operations.Kind)
    query = (
        select(columns.state, columns.kind, func.count(), func.min(columns.created))
        .where(columns.state.in_(["pending", "failed"]))
        .where(or_(columns.finished.is_(None), columns.finished > time.time() - _HOUR))
        .group_by(columns.state, columns.kind)
    )
    found = {(state, kind): figures for state, kind, *figures in connection.execute(query)}
    pending, failed = ({(k,): found.get((state, k), [0, 0]) for k in kinds} for state in ("pending", "failed"))
    for name, text, values in (
        ("pending", "Operations that have not finished.", {key: count for key, (count, _) in pending.items()}),
        ("pending_age_seconds", "The age of the oldest.", {key: _age(since) for key, (_, since) in pending.items()}),
        ("failed", "Operations that failed in the last hour.", {key: count for key, (count, _) in failed.items()}),
    ):
        yield _gauges(f"operations_{name}", text, ["kind"], values)


def _control(connection: Connection, database: Database) -> Iterator[Metric]:
    leases = tables.leases.c
    token, held = connection.execute(select(leases.token, leases.expires > database.clock)).first() or (0, False)
    yield _gauge("lease_held", "1 if some replica holds the lease on the devices.", held)
    yield CounterMetricFamily("nfweave_lease_terms", "Times that the lease has been taken.", token)
    edits = connection.scalar(select(tables.books.c.held_back)) or ()
    yield _gauge("scenario_edits_held_back", "Edits to the scenario file that would have broken a booking.", len(edits))
