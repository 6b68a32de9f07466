"""Counts of recent events, as metrics. Every replica gives the same, which a counter of its own could not."""

import time
from collections.abc import Sequence

from prometheus_client.core import GaugeMetricFamily, Metric
from sqlalchemy import Connection, func, select

from nfweave.orchestrator.store import tables

_RECENT_SECONDS = 600


def recent_events(connection: Connection, name: str, kinds: Sequence[str]) -> Metric:
    events = tables.events.c
    lately = events.time > time.time() - _RECENT_SECONDS, events.kind.in_(kinds)
    counts = dict(connection.execute(select(events.kind, func.count()).where(*lately).group_by(events.kind)).all())
    family = GaugeMetricFamily(f"nfweave_{name}", "Those of the last ten minutes.", labels=["kind"])
    for kind in kinds:
        family.add_metric([kind], counts.get(kind, 0))
    return family
