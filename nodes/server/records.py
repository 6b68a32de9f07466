"""Flow records into and out of a server's processes, a page at a time."""

from collections.abc import Iterator, Sequence

from nfweave.models.agents.messages import PAGE, Row, in_pages
from nfweave.models.bookkeeping import Marks
from nfweave.models.drivers import DriverError, RefusedError
from nfweave.nodes.server.processes import Link, Processes


class Records:
    def __init__(self, processes: Processes) -> None:
        self._processes = processes
        self._marks = Marks()

    def mark(self) -> int:
        processes = self._processes
        up = [link for link in processes.links if processes.up(link)]
        return self._marks.mark({(link, processes.starts[link]): processes.call(link, "mark")["mark"] for link in up})

    def own_mark(self, link: Link, mark: int) -> int:
        return self._marks.own(mark, (link, self._processes.starts[link]))

    def pages(self, link: Link, instance: str, chain: str, since: int) -> Iterator[list[Row]]:
        """`since` is the process's own mark. A page may be empty. A process that has stopped has no flows."""
        onward: dict[str, object] = {}
        start = self._processes.starts[link]
        while self._processes.up(link) and self._processes.starts[link] == start:
            answer = self._processes.call(link, "flows", instance=instance, chain=chain, since=since, **onward)
            yield answer["records"]
            if answer["cursor"] is None:
                return
            onward = {"cursor": answer["cursor"]}

    def migrate(self, link: Link, instance: str, chain: str, arriving: Sequence[Row], leaving: Sequence[Row]) -> None:
        """The node takes one page whole or not at all. If it refuses a later one, the earlier are undone."""

        def send(arriving: Sequence[Row], leaving: Sequence[Row]) -> None:
            where = {"instance": instance, "chain": chain}
            if lost := self._processes.call(link, "migrate", **where, arriving=arriving, leaving=leaving)["lost"]:
                raise DriverError(f"new flows filled the table of '{instance}', and {lost} records found no room")

        def send_all(arriving: Sequence[Row], leaving: Sequence[Row]) -> None:
            for page in in_pages(leaving):
                send((), page)
            for page in in_pages(arriving):
                send(page, ())

        if len(arriving) + len(leaving) <= PAGE:
            send(arriving, leaving)
            return
        earlier = [row for page in self.pages(link, instance, chain, 0) for row in page]
        try:
            send_all(arriving, leaving)
        except RefusedError:
            touched = {tuple(key) for key in (*leaving, *(row[0] for row in arriving))}
            send_all([row for row in earlier if tuple(row[0]) in touched], list(touched))
            raise
