"""The steady traffic of every chain: what probes meet, and what load instances carry.

A path is followed again only when a write or a fault may have changed it.
"""

from collections.abc import Collection, Iterator
from random import Random
from typing import NamedTuple

from nfweave.models.deployment import Probes
from nfweave.models.flows import HASHES
from nfweave.southbound.simulated.device import TICKS, Rates
from nfweave.southbound.simulated.journeys import Fabric
from nfweave.southbound.simulated.world import World

OFFERED = 0.5
"""The share of its metered rate that every chain is taken to send."""
JITTER = 0.1
"""Functions take up to this share less than their latency."""


class _Stream(NamedTuple):
    """A chain's traffic on one path."""

    site: str
    longest_us: float | None
    """None if it is lost."""
    spread_us: float
    sound: bool
    """It arrives, and by no detour. Only a part on its way can change that."""
    sites: tuple[str, ...]
    links: tuple[str, ...]
    loads: tuple[tuple[str, str, int, int], ...]
    """The device, the instance, and the stream's part of their Rates."""


class Traffic:
    def __init__(self, world: World, fabric: Fabric, seed: int) -> None:
        self._world = world
        self._fabric = fabric
        self._random = Random(seed).random
        self._streams: dict[str, tuple[_Stream, ...]] = {}
        self._rates: dict[tuple[str, str], list[int]] = {}

    def probe(self, site: str, chains: Collection[str], count: int) -> dict[str, Probes]:
        self._refresh()
        random, found, probes = self._random, {}, range(count)
        for chain in chains:
            sent, latencies = 0, []
            for start, longest, spread, _, _, _, _ in self._streams.get(chain, ()):
                if start == site:
                    sent += count
                    if longest is not None:
                        latencies += [longest - spread * random() for _ in probes]
            found[chain] = Probes(sent or count, tuple(latencies))
        return found

    def rates(self) -> Rates:
        self._refresh()
        return self._rates

    def forget(self) -> None:
        """Anything may have changed."""
        for chain in self._streams:
            self._world.touch(chain)

    def _refresh(self) -> None:
        if self._world.upset:
            self._touch_upset()
        for chain, entrances in self._world.changed.items():
            before = self._streams.pop(chain, ())
            sites = dict.fromkeys([*(each.site for each in before), *entrances])
            after = tuple(stream for site in sites for stream in self._follow(chain, site))
            if after:
                self._streams[chain] = after
            self._add(after, 1)
            self._add(before, -1)
        self._world.changed.clear()

    def _touch_upset(self) -> None:
        sites, links, devices = (
            {part.removeprefix(kind) for part in self._world.upset if part.startswith(kind)}
            for kind in ("site:", "link:", "device:")
        )
        self._world.upset.clear()
        for chain, streams in self._streams.items():
            for each in streams:
                clear = each.sound and sites.isdisjoint(each.sites) and links.isdisjoint(each.links)
                if not clear or (devices and any(load[0] in devices for load in each.loads)):
                    self._world.touch(chain)

    def _follow(self, chain: str, site: str) -> Iterator[_Stream]:
        for _, _, meter, buckets, *_ in self._fabric.classifiers(site, chain):
            for low, high, path, _ in buckets:
                if path is None:
                    continue
                sites, links, tasks, lost, transit, processing, detoured, *_ = self._fabric.follow(chain, site, path)
                seconds = OFFERED * TICKS * (high - low) / HASHES
                bits, packets = meter.bps * seconds, meter.pps * seconds
                loads = [(device, t.instance, round(bits * t.share), round(packets * t.share)) for device, t in tasks]
                longest, sound = None if lost else transit + processing, not (lost or detoured)
                yield _Stream(site, longest, JITTER * processing, sound, tuple(sites), tuple(links), tuple(loads))

    def _add(self, streams: tuple[_Stream, ...], sign: int) -> None:
        for stream in streams:
            for device, instance, bits, packets in stream.loads:
                total = self._rates.setdefault((device, instance), [0, 0])
                total[0] += sign * bits
                total[1] += sign * packets
                if total == [0, 0]:
                    del self._rates[device, instance]
