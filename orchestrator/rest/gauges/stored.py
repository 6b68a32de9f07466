"""The gauges that a replica reads from the database."""

import time
from collections.abc import Iterator, Sequence
from typing import get_args

from prometheus_client.core import CounterMetricFamily, Metric, SummaryMetricFamily
from sqlalchemy import Connection, func, or_, select

from nfweave.models.service.defences import LIVE, DefenceKind
from nfweave.models.service.ports import ChainPorts
from nfweave.orchestrator.rest.gauges.families import age, gauge, gauges
from nfweave.orchestrator.service import operations, protecting
from nfweave.orchestrator.store import tables
from nfweave.orchestrator.store.database import Database

_HOUR = 3600
_RECENT_SECONDS = 600
_SCALING_EVENTS = "scaling.out", "scaling.in", "scaling.stuck", "scaling.failed", "rebalance.started"


def from_tables(connection: Connection, database: Database) -> Iterator[Metric]:
    yield from _operations(connection)
    yield _recent_events(connection, "scaling_events", _SCALING_EVENTS)
    yield branch_events(connection)
    for read in (_protection, _defences, _ports, _migrations):
        yield from read(connection)
    yield from _control(connection, database)


def _operations(connection: Connection) -> Iterator[Metric]:
    columns, kinds = tables.operations.c, get_args(operations.Kind)
    query = (
        select(columns.state, columns.kind, func.count(), func.min(columns.created))
        .where(columns.state.in_(["pending", "failed"]))
        .where(or_(columns.finished.is_(None), columns.finished > time.time() - _HOUR))
        .group_by(columns.state, columns.kind)
    )
    found = {(state, kind): figures for state, kind, *figures in connection.execute(query)}
    pending, failed = ({k: found.get((state, k), [0, 0]) for k in kinds} for state in ("pending", "failed"))
    for name, text, values in (
        ("pending", "Operations that have not finished.", {key: count for key, (count, _) in pending.items()}),
        ("pending_age_seconds", "The age of the oldest.", {key: age(since) for key, (_, since) in pending.items()}),
        ("failed", "Operations that failed in the last hour.", {key: count for key, (count, _) in failed.items()}),
    ):
        yield gauges(f"operations_{name}", text, ["kind"], values)


def branch_events(connection: Connection) -> Metric:
    kinds = [f"chain.branch_{what}" for what in ("wanted", "inserted", "removed", "failed")]
    return _recent_events(connection, "branch_events", kinds)


def _recent_events(connection: Connection, name: str, kinds: Sequence[str]) -> Metric:
    """Every replica gives the same, which a counter of its own could not."""
    events = tables.events.c
    lately = events.time > time.time() - _RECENT_SECONDS, events.kind.in_(kinds)
    counts = dict(connection.execute(select(events.kind, func.count()).where(*lately).group_by(events.kind)).all())
    return gauges(name, "Those of the last ten minutes.", ["kind"], dict.fromkeys(kinds, 0) | counts)


def _protection(connection: Connection) -> Iterator[Metric]:
    now = protecting.protection(connection)
    lag, renewal = now.replicated.lag_seconds, now.replicated.renewal_seconds
    yield gauge("replication_lag_seconds", "A backup may lack what changed this long ago.", lag)
    yield gauge("replication_renewal_age_seconds", "Of the least recently renewed backup.", renewal)
    text = "For each chain, from a device's silence until its packets went elsewhere."
    family = SummaryMetricFamily("nfweave_failover_seconds", text, labels=["onto"])
    for onto, each in (("backup", now.onto_backups), ("new_route", now.onto_new_routes)):
        family.add_metric([onto], each.count, each.seconds)
    yield family


def _defences(connection: Connection) -> Iterator[Metric]:
    columns = tables.defences.c
    query = select(columns.kind, columns.state, func.count()).where(columns.ended.is_(None))
    counts = {(kind, state): count for kind, state, count in connection.execute(query.group_by("kind", "state"))}
    live = {(kind, state): counts.get((kind, state), 0) for kind in get_args(DefenceKind) for state in LIVE}
    yield gauges("defences", "Blocks and limits that have not ended.", ["kind", "state"], live)


def _ports(connection: Connection) -> Iterator[Metric]:
    query = select(*(func.sum(tables.ports.c[name]).label(name) for name in ChainPorts.model_fields))
    sums = {name: float(total or 0) for name, total in connection.execute(query).mappings().one().items()}
    ports = {state: sums[state] for state in ("held", "spare")}
    yield gauges("nat_ports", "Leased ports that flows hold, or that are spare.", ["state"], ports)
    rates = {outcome: sums[f"{outcome}_per_second"] for outcome in ("bound", "refused")}
    text = "New flows that got a port, and packets that were dropped for want of one."
    yield gauges("nat_bindings_per_second", text, ["outcome"], rates)


def _migrations(connection: Connection) -> Iterator[Metric]:
    events = tables.events.c
    query = select(events.detail).where(events.kind == "chain.migrated", events.time > time.time() - _HOUR)
    made = connection.scalars(query).all()
    for name, text, value in (
        ("migrations", "Chains that moved with their state", len(made)),
        ("migrations_unordered", "Migrations not known to have kept order", sum(not each["in_order"] for each in made)),
        ("migration_flows", "Flows that moved", sum(each["flows"] for each in made)),
        ("migration_packets_held", "Packets that waited", sum(each["packets_held"] for each in made)),
        ("migration_packets_dropped", "Packets with no room to wait", sum(each["packets_dropped"] for each in made)),
        ("migration_longest_seconds", "The longest migration", max((each["seconds"] for each in made), default=0)),
        ("migration_longest_hold_seconds", "The longest wait", max((each["held_seconds"] for each in made), default=0)),
    ):
        yield gauge(name, f"{text} in the last hour.", value)


def _control(connection: Connection, database: Database) -> Iterator[Metric]:
    leases = tables.leases.c
    token, held = connection.execute(select(leases.token, leases.expires > database.clock)).first() or (0, False)
    yield gauge("lease_held", "1 if some replica holds the lease on the devices.", held)
    yield CounterMetricFamily("nfweave_lease_terms", "Times that the lease has been taken.", token)
    edits = connection.scalar(select(tables.books.c.held_back)) or ()
    yield gauge("scenario_edits_held_back", "Edits to the scenario file that would have broken a booking.", len(edits))
