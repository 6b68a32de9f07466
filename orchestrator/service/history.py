"""Each chain's SLA history: probes become spans, spans age, and a report adds them up."""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from itertools import pairwise
from typing import Any
from zlib import crc32

from sqlalchemy import Connection

from nfweave.models.deployment import Probes
from nfweave.models.service.sla import MAX_OUTAGES, Outage, SlaPoint, SlaReport
from nfweave.models.service.spans import Histogram, Span
from nfweave.orchestrator.store import spans
from nfweave.orchestrator.store.spans import DAY, HOUR

KEPT_SECONDS = 397 * DAY
"""The longest that 13 months can be."""
_ROLL_UPS = (DAY, 7 * DAY), (HOUR, 6 * HOUR)
"""A span's length, and the age at which it gets it."""
_LENGTHS = 10, 60, 300, 900
"""Of a new span: the shortest that keeps the new rows a second below `_NEW_ROWS`."""
_NEW_ROWS = 12
_WRITES = 200
"""Rows a second, while no chain starts, fails or recovers."""
_LATE = 2.5
"""A probe speaks for the time since the one before, unless that was more than this many intervals."""
_STEPS = 1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, *(HOUR * each for each in (1, 2, 3, 6, 12))
_POINTS = 100


@dataclass(slots=True)
class _Track:
    span: Span
    """The latest."""
    closes: float
    unsaved: dict[Span, None] = field(default_factory=dict)
    due: float = -math.inf


class Recorder:
    """A start, an outage and a recovery are written at once. Otherwise chains take turns, so writes stay few."""

    def __init__(self) -> None:
        self._tracks: dict[str, _Track] = {}
        self._interval = 0.0
        self._unconfirmed: list[Span] = []
        self._witness: tuple[str, float, float] | None = None
        """One of the spans that were last written, as it was then."""

    def record(self, now: float, probes: Mapping[str, Probes], interval: float) -> None:
        """Probes that were due every `interval` seconds. A chain is down while half or more of them are lost."""
        self._interval = interval
        length = next((each for each in _LENGTHS if each * _NEW_ROWS >= len(probes)), _LENGTHS[-1])
        closes = math.ceil(now / length) * length
        for chain_id, (sent, latencies) in probes.items():
            track = self._tracks.get(chain_id)
            if sent <= 0 or (track and now <= track.span.end):
                continue
            lost = max(sent - len(latencies), 0)
            up = 2 * lost < sent
            if track is None:
                track = self._tracks[chain_id] = _Track(Span(chain_id, now - interval, now, up), closes)
            elif (broken := now - track.span.end > _LATE * interval) or up != track.span.up:
                start = now - interval if broken else track.span.end
                track.span, track.closes, track.due = Span(chain_id, start, now, up), closes, -math.inf
            elif now > track.closes:
                track.span.end = track.closes
                track.unsaved[track.span] = None
                track.span, track.closes = Span(chain_id, track.closes, now, up), closes
            span = track.span
            span.end, span.sent, span.lost = now, span.sent + sent, span.lost + lost
            span.latencies.add(latencies)
            track.unsaved[span] = None

    def flush(self, connection: Connection, now: float, *, everything: bool = False) -> None:
        """Write what is due, or before stopping `everything`. What a failed transaction held is written again."""
        if self._witness and spans.reaches(connection, *self._witness):
            self._unconfirmed = []
        writing, turn = dict.fromkeys(self._unconfirmed), max(len(self._tracks) / _WRITES, 1)
        for chain_id, track in [each for each in self._tracks.items() if everything or each[1].due <= now]:
            if track.unsaved:
                writing |= track.unsaved
                # Each chain has its own moment in the turn, or they would all come at once.
                track.unsaved, track.due = {}, now + turn - (now + crc32(chain_id.encode()) / 2**32 * turn) % turn
            elif now - track.span.end > _LATE * self._interval:
                del self._tracks[chain_id]
        self._unconfirmed, self._witness = list(writing), None
        if writing:
            spans.save(connection, writing)
            last = max(writing, key=lambda span: span.end)
            self._witness = last.chain_id, last.start, last.end


def expire(connection: Connection, now: float) -> None:
    """Delete what is over 13 months old, and roll older spans up. Each call does the hours since the last."""
    spans.delete_before(connection, now - KEPT_SECONDS)
    for grain, age in _ROLL_UPS:
        spans.roll_up(connection, grain, (now - age) // HOUR * HOUR)


@dataclass
class _Sum:
    start: float
    end: float
    measured: float = 0
    down: float = 0
    sent: float = 0
    lost: float = 0
    latencies: Histogram = field(default_factory=Histogram)

    def add(self, span: Span, start: float, end: float) -> None:
        """The part of the span between these times, as far as it is inside this period."""
        seconds = min(end, self.end) - max(start, self.start)
        share = seconds / (span.end - span.start)
        self.measured += seconds
        self.down += 0 if span.up else seconds
        self.sent += share * span.sent
        self.lost += share * span.lost
        self.latencies.merge(span.latencies, share)

    def figures(self) -> dict[str, Any]:
        return {
            "start": _moment(self.start),
            "end": _moment(self.end),
            "measured_seconds": round(self.measured, 3),
            "unknown_seconds": round(max(self.end - self.start - self.measured, 0), 3),
            "down_seconds": round(self.down, 3),
            "availability": 1 - self.down / self.measured if self.measured else None,
            "p99_us": self.latencies.quantile(0.99),
            "loss": self.lost / self.sent if self.sent else None,
            "probes": round(self.sent),
        }


def sla_report(connection: Connection, chain_id: str, start: float, end: float) -> SlaReport:
    """A period that ends before it starts is empty."""
    edges = _edges(start, end := max(start, end))
    whole, points = _Sum(start, end), [_Sum(*ends) for ends in pairwise(edges)]
    outages: list[list[float]] = []
    for span, since, until in _once(spans.during(connection, chain_id, start, end), start, end):
        whole.add(span, since, until)
        for point in points[bisect_right(edges, since) - 1 : bisect_left(edges, until)]:
            point.add(span, since, until)
        if not span.up:
            if outages and outages[-1][1] == since:
                outages[-1][1] = until
            else:
                outages.append([since, until])
    return SlaReport(
        **whole.figures(),
        outage_count=len(outages),
        outages=[Outage(start=_moment(a), end=_moment(b), seconds=round(b - a, 3)) for a, b in outages[-MAX_OUTAGES:]],
        series=[SlaPoint(**point.figures()) for point in points],
    )


def _once(ordered: Iterator[Span], start: float, end: float) -> Iterator[tuple[Span, float, float]]:
    """Each span with the part of the period that it adds. Where two lease holders overlap, the earlier counts."""
    for span in ordered:
        if (since := max(span.start, start)) < (until := min(span.end, end)):
            yield span, since, until
            start = until


def _edges(start: float, end: float) -> list[float]:
    """Steps of a round length, on round times, so that a chart's points stay put as its period moves."""
    least = (end - start) / _POINTS
    step = next((each for each in _STEPS if each >= least), math.ceil(least / DAY) * DAY)
    return [start, *range((math.floor(start / step) + 1) * step, math.ceil(end), step), end] if end > start else []


def _moment(time: float) -> datetime:
    return datetime.fromtimestamp(time, UTC)
