"""How busy each instance is, and which is to blame when a process does not keep up."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial

from nfweave.models.deployment import RECOVERED, InstanceLoad
from nfweave.models.drivers import Event
from nfweave.models.overloads import Overloads
from nfweave.nodes.server.counters import Totals
from nfweave.nodes.server.hosting import Hosted
from nfweave.nodes.server.processes import Link

Placed = Callable[[str], Sequence[Sequence[int]]]
"""The workers of each of an instance's blocks, if any is placed."""


class Meter:
    def __init__(self, placed: Placed) -> None:
        self._placed = placed
        self._overloads = defaultdict[Link, Overloads](Overloads)

    def loads(self, window: Totals, instances: Mapping[str, Hosted], hz: int) -> dict[str, InstanceLoad]:
        """A busy process's losses are its bottleneck's. An idle one's come from bursts."""
        busy = (link for link in +window.lost if max(window.busy(link), default=0) >= RECOVERED)
        lost = {self._bottleneck(window, link, instances): window.lost[link] for link in busy}
        seconds, loads = max(window.seconds, 1e-6), {}
        for name, hosted in instances.items():
            octets, packets = (window.passed(name, hosted, what) for what in ("octets", "packets"))
            share = min(self._cycles(window, name, hosted) / (hz * seconds), 1)
            dropped = lost[name] / (lost[name] + packets) if name in lost else 0
            rates = 8 * octets / seconds, packets / seconds
            loads[name] = InstanceLoad(hosted.function, "server", *rates, share, None, dropped)
        return loads

    def overloads(self, window: Totals, instances: Mapping[str, Hosted], links: Sequence[Link]) -> Iterator[Event]:
        """An event for the bottleneck of a process that is not keeping up, unless it has had one."""
        for link in links:
            busy, bottleneck = max(window.busy(link), default=0), partial(self._bottleneck, window, link, instances)
            yield from self._overloads[link].look(busy, window.lost[link], bottleneck)

    def _bottleneck(self, window: Totals, link: Link, instances: Mapping[str, Hosted]) -> str | None:
        costs = {name: self._cycles(window, name, each) for name, each in instances.items() if each.link == link}
        return max(filter(costs.get, costs), key=costs.__getitem__, default=None)

    def _cycles(self, window: Totals, instance: str, hosted: Hosted) -> float:
        """On the worker where it spends most. A block that is placed nowhere runs where the one before it did."""
        received = window.received(hosted.link) or {0: 1}
        shares = {worker: count / sum(received.values()) for worker, count in received.items()}
        placed, spent = self._placed(instance), defaultdict[int, float](float)
        for block in range(len(hosted.blocks)):
            if placed and placed[block]:
                shares = dict.fromkeys(placed[block], 1 / len(placed[block]))
            for worker, share in shares.items():
                spent[worker] += share * window.blocks[instance, block, "cycles"]
        return max(spent.values(), default=0)
