"""What a server's processes have counted, as totals that outlast chains and restarts."""

import time
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from nfweave.nodes.server.hosting import Hosted
from nfweave.nodes.server.processes import Link, Processes


class Totals(NamedTuple):
    """Since the device started. The difference of two is what happened between them."""

    seconds: float
    blocks: Counter[tuple[str, int, str]]
    """By instance, block and what is counted."""
    workers: Counter[tuple[Link, int, str]]
    """`busy_cycles`, `cycles` and the packets `received`, by process and worker."""
    lost: Counter[Link]
    """Packets that found a queue full."""

    def since(self, earlier: "Totals") -> "Totals":
        counts = self.blocks - earlier.blocks, self.workers - earlier.workers, self.lost - earlier.lost
        return Totals(self.seconds - earlier.seconds, *counts)

    def busy(self, link: Link) -> list[float]:
        """Each worker's share of the time."""
        workers = sorted(worker for at, worker, what in self.workers if (at, what) == (link, "cycles"))
        return [self.workers[link, each, "busy_cycles"] / self.workers[link, each, "cycles"] for each in workers]

    def received(self, link: Link) -> dict[int, int]:
        """By each worker that took packets from a port."""
        return {worker: count for (at, worker, what), count in self.workers.items() if (at, what) == (link, "received")}

    def passed(self, instance: str, hosted: Hosted, what: str) -> int:
        """Its busiest block stands for it, as others may be merged away or come after a drop."""
        most = dict.fromkeys(("both", "forward", "reverse"), 0)
        for index, block in enumerate(hosted.blocks):
            most[block.direction] = max(most[block.direction], self.blocks[instance, index, what])
        return max(most["both"], most["forward"] + most["reverse"])


class Counters:
    def __init__(self, processes: Processes) -> None:
        self._processes = processes
        self.totals = Totals(time.monotonic(), Counter(), Counter(), Counter())
        self._last: dict[Link, tuple[int, dict[tuple[str, Any], int]]] = {}

    def read(self) -> Totals:
        processes = self._processes
        found = {link: processes.call(link, "stats", chains=[]) for link in filter(processes.up, processes.links)}
        totals = Totals(
            time.monotonic(), self.totals.blocks.copy(), self.totals.workers.copy(), self.totals.lost.copy()
        )
        for link, stats in found.items():
            start, before = self._last.get(link, (0, {}))
            now = dict(_flatten(link, stats))
            if start != processes.starts[link]:
                # A worker's `cycles` is a clock, and does not start from zero.
                before = {(field, key): count for (field, key), count in now.items() if field == "workers"}
            self._last[link] = processes.starts[link], now
            for (field, key), count in now.items():
                getattr(totals, field)[key] += max(count - before.get((field, key), 0), 0)
        self.totals = totals
        return totals

    def forget(self, instance: str) -> None:
        """Another of its name would count from zero."""
        blocks = Counter({key: count for key, count in self.totals.blocks.items() if key[0] != instance})
        self.totals = self.totals._replace(blocks=blocks)
        for _, counts in self._last.values():
            for stale in [(field, key) for field, key in counts if field == "blocks" and key[0] == instance]:
                del counts[stale]


def _flatten(link: Link, stats: Mapping[str, Any]) -> Iterator[tuple[tuple[str, Any], int]]:
    """Each count with its field of Totals, and its key there."""
    for instance, counted in stats["instances"].items():
        for index, block in enumerate(counted["blocks"]):
            yield from ((("blocks", (instance, index, what)), block[what]) for what in ("packets", "octets", "cycles"))
    for index, worker in enumerate(stats["workers"]):
        yield from ((("workers", (link, index, what)), worker[what]) for what in ("busy_cycles", "cycles", "received"))
    yield ("lost", link), stats["drops"].get("queue_full", 0) + sum(port["missed"] for port in stats["ports"])
