"""Cursors for a table of flows that is read whole, and knows what has changed since a mark of its own."""

from collections.abc import Callable, Iterable

from nfweave.models.flow_pages import FROM_NOW, Reading, record_pages
from nfweave.models.flows import FlowRecord

NO_FLOWS = Reading((), "", more=False)


def reading_since(cursor: str | None, table: str, mark: int, changed: Callable[[int], Iterable[FlowRecord]]) -> Reading:
    """`table` differs whenever its marks start again. `changed` gives every record for a mark of 0."""
    known, _, since = (cursor or "").rpartition(":")
    records = () if cursor == FROM_NOW else changed(int(since) if known == table and since.isdecimal() else 0)
    return Reading(record_pages(records), f"{table}:{mark}", more=False)
