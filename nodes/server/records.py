"""Flow records into and out of a server's processes, a page at a time."""

from collections.abc import Collection, Iterator, Sequence
from typing import Any
from uuid import uuid4

from nfweave.models.bookkeeping import Marks
from nfweave.models.drivers import DriverError, RefusedError
from nfweave.models.flow_pages import FROM_NOW, Changes, Page, Reading, key_pages, record_pages
from nfweave.models.flows import FlowKey, FlowRecord
from nfweave.nodes.server.processes import Link, Processes


def migration(arriving: Sequence[FlowRecord], leaving: Collection[FlowKey]) -> dict[str, Any]:
    """The records of a node's `migrate`."""
    try:
        coming, going = record_pages(arriving), key_pages(leaving)
    except ValueError as error:
        raise RefusedError(str(error)) from None
    return {"arriving": len(coming), "attached": [bytes(page) for page in (*coming, *going)]}


def pages_in(answer: dict[str, Any]) -> list[Page]:
    """Of a node's answer to `flows`."""
    return [Page.read(each) for each in answer["attached"]]


class ServerRecords:
    """A cursor holds a process's own marks, behind a name that changes when the process starts again."""

    def __init__(self, processes: Processes) -> None:
        self._processes = processes
        self._marks = Marks()
        self._name = uuid4().hex

    def mark(self) -> int:
        processes = self._processes
        up = [link for link in processes.links if processes.up(link)]
        return self._marks.mark({(link, processes.starts[link]): processes.call(link, "mark")["mark"] for link in up})

    def since(self, link: Link, instance: str, chain: str, mark: int) -> Iterator[Page]:
        own = self._marks.own(mark, (link, self._processes.starts[link]))
        reading = Reading((), self._cursor(link, own), more=True)
        while reading.more:
            reading = self.read(link, instance, chain, reading.cursor)
            yield from reading.pages

    def read(self, link: Link, instance: str, chain: str, cursor: str | None) -> Reading:
        """A process that has stopped has no flows."""
        if not self._processes.up(link):
            return Reading((), "", more=False)
        if cursor == FROM_NOW:
            return Reading((), self._cursor(link, self._processes.call(link, "mark")["mark"]), more=False)
        since, *rest = self._numbers(link, cursor)
        began, *place = rest or [self._processes.call(link, "mark")["mark"]]
        answer = self._processes.call(link, "flows", instance=instance, chain=chain, since=since, cursor=place)
        onward = (since, began, *answer["cursor"]) if answer["cursor"] else (began,)
        return Reading(pages_in(answer), self._cursor(link, *onward), more=bool(answer["cursor"]))

    def changed(self, cursor: str | None) -> Changes:
        chains, cursors = set[str](), []
        for link in filter(self._processes.up, self._processes.links):
            since = max(self._numbers(link, each)[0] for each in (cursor or "").split(" "))
            answer = self._processes.call(link, "changed", since=since)
            chains.update(answer["chains"])
            cursors.append(self._cursor(link, answer["mark"]))
        return Changes(sorted(chains), " ".join(cursors))

    def migrate(
        self, link: Link, instance: str, chain: str, arriving: Sequence[FlowRecord], leaving: Collection[FlowKey]
    ) -> None:
        records = migration(arriving, leaving)
        if lost := self._processes.call(link, "migrate", instance=instance, chain=chain, **records)["lost"]:
            raise DriverError(f"new flows filled the table of '{instance}', and {lost} records found no room")

    def _cursor(self, link: Link, *numbers: int) -> str:
        return f"{self._name}.{link}.{self._processes.starts[link]}:{','.join(map(str, numbers))}"

    def _numbers(self, link: Link, cursor: str | None) -> list[int]:
        own = self._cursor(link)
        return [int(each) for each in cursor.removeprefix(own).split(",")] if cursor and cursor.startswith(own) else [0]
