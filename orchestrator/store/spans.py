"""Chains' history in the database. As spans age they are joined, but never across an outage's end or a gap."""

import math
from collections.abc import Iterable, Iterator
from typing import Any

from sqlalchemy import ColumnElement, Connection, delete, func, insert, select
from sqlalchemy.dialects import postgresql, sqlite

from nfweave.models.service.spans import Histogram, Span
from nfweave.orchestrator.store.tables import spans

HOUR = 3600
DAY = 24 * HOUR


def save(connection: Connection, changed: Iterable[Span]) -> None:
    """Add the spans, or replace shorter forms of them."""
    adding = sqlite.insert(spans) if connection.dialect.name == "sqlite" else postgresql.insert(spans)
    statement = adding.on_conflict_do_update(
        index_elements=spans.primary_key,
        set_={column.name: adding.excluded[column.name] for column in spans.c if not column.primary_key},
        where=adding.excluded.end >= spans.c.end,
    )
    connection.execute(statement, [_row(span, 0) for span in changed])


def reaches(connection: Connection, chain_id: str, start: float, end: float) -> bool:
    """Whether the span that begins at `start` is stored as far as `end`."""
    query = select(spans.c.end).where(spans.c.chain_id == chain_id, spans.c.start == start, spans.c.end >= end)
    return connection.scalar(query) is not None


def during(connection: Connection, chain_id: str, start: float, end: float) -> Iterator[Span]:
    """The chain's spans that reach into the period, by their starts. Two lease holders' may overlap."""
    # No span is much longer than a day, and saying so keeps the search short.
    return _read(
        connection,
        spans.c.chain_id == chain_id,
        spans.c.start > start - 2 * DAY,
        spans.c.start < end,
        spans.c.end > start,
    )


def delete_before(connection: Connection, time: float) -> None:
    connection.execute(delete(spans).where(spans.c.end < time))


def roll_up(connection: Connection, grain: int, until: float) -> None:
    """Join the spans that end by `until` within each `grain` seconds, going on from where the last call stopped."""
    aged = spans.c.end <= until
    rolled = select(spans.c.end).where(aged, spans.c.latencies["grain"].as_integer() >= grain)
    done = connection.scalar(rolled.order_by(spans.c.end.desc()).limit(1)) or -1.0
    while (first := connection.scalar(select(func.min(spans.c.end)).where(aged, spans.c.end > done))) is not None:
        done = math.ceil(first / grain) * grain
        within = aged, spans.c.end > done - grain, spans.c.end <= done
        rows = [_row(span, grain) for span in _joined(_read(connection, *within))]
        connection.execute(delete(spans).where(*within))
        connection.execute(insert(spans), rows)


def _joined(ordered: Iterator[Span]) -> Iterator[Span]:
    last = next(ordered)
    for span in ordered:
        if span.chain_id == last.chain_id and span.up == last.up and span.start <= last.end:
            last.absorb(span)
        else:
            yield last
            last = span
    yield last


def _read(connection: Connection, *conditions: ColumnElement[bool]) -> Iterator[Span]:
    rows = connection.execute(select(spans).where(*conditions).order_by(spans.c.chain_id, spans.c.start))
    for chain_id, start, end, up, sent, lost, kept in rows:
        latencies = Histogram(dict(zip(kept["bins"], kept["counts"], strict=True)), kept["max"])
        yield Span(chain_id, start, end, up, sent, lost, latencies)


def _row(span: Span, grain: int) -> dict[str, Any]:
    """`grain` says how far it has been rolled up."""
    counts, longest = span.latencies.counts, float(f"{span.latencies.longest_us:.7g}")
    return {
        "chain_id": span.chain_id,
        "start": span.start,
        "end": span.end,
        "up": span.up,
        "sent": span.sent,
        "lost": span.lost,
        "latencies": {"grain": grain, "max": longest, "bins": [*counts], "counts": [*counts.values()]},
    }
