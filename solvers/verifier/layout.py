"""Where instances are, and structurally sound chains with their names looked up."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal, NamedTuple

from nfweave.models.chains import Chain
from nfweave.models.devices import DeviceType, Profile
from nfweave.models.plan import Backup, ChainPlan, Device, Graph, Walk
from nfweave.models.policies import shares
from nfweave.models.scenario import Scenario
from nfweave.models.walks import HEADER_COPY_NS, Hop, Step, parallel_runs, steps_of
from nfweave.solvers.verifier.sources import Shape, Shapes, Source
from nfweave.solvers.verifier.tallies import exact

Element = tuple[Literal["link", "device", "switch", "domain"], str]
"""Something that can fail."""

Demand = tuple[Step, Source, float]
"""With its bit/s."""

_NANOSECOND = 1e-9


class Placed(NamedTuple):
    function: str | None
    host: Device


@dataclass(eq=False, slots=True)
class Path:
    """A route or a backup."""

    chain: Chain
    share: float
    walk: Walk
    ways: list[list[Demand]]
    """Each direction that has traffic."""
    visits: list[str]
    """Devices, one entry for each run of functions on one."""
    unqueued: float
    """The seconds of its p99 that no other chain's traffic changes."""
    most_passes: int
    """How often it meets the queue that it meets most."""
    elements: frozenset[Element] | None = None
    """Looked up on demand, by `Layout.elements`."""
    backup: "Path | None" = None

    @property
    def pooled(self) -> bool:
        return isinstance(self.walk, Backup) and self.walk.shared


@dataclass(eq=False, slots=True)
class Carried:
    """An accepted chain."""

    chain: Chain
    entry: ChainPlan
    shape: Shape
    routes: list[Path]
    paths: list[Path]
    """Each route, and then its backup."""

    def steps(self) -> Iterator[Step]:
        return (step for path in self.paths for way in path.ways for step, _, _ in way)

    def seats(self) -> set[tuple[str, str]]:
        """Its anti-affinity group with each of its devices."""
        group = self.chain.anti_affinity and self.chain.anti_affinity.group
        return {(group, device) for path in self.paths for device in path.visits} if group else set()


class Layout:
    def __init__(self, scenario: Scenario) -> None:
        self.scenario = scenario
        self.placed: dict[str, Placed] = {}
        self.device_of: dict[str, str] = {}
        self.site_of: dict[str, str] = {}
        self.profiles: dict[str, Profile] = {}
        self._server_of: dict[str, str] = {}
        self.devices: dict[str, Device] = {}
        """Those that have instances."""
        self.types: dict[str, DeviceType] = {}
        self.hosted: dict[str, list[str]] = {}
        self.stock: Counter[tuple[str, str]] = Counter()
        """Devices by type and site."""
        self._shapes = Shapes()
        self._arcs = {
            Hop(name, *ends): (Hop(name, *ends), Hop(name, *ends[::-1]), link)
            for name, link in scenario.network.links.items()
            for ends in (link.between, link.between[::-1])
        }
        self._domains: dict[tuple[str, str], list[Element]] = defaultdict(list)
        for name, domain in scenario.failure_domains.items():
            for kind, members in (("switch", domain.sites), ("link", domain.links), ("type", domain.devices)):
                for member in members:
                    self._domains[kind, member].append(("domain", name))

    def place(self, name: str, placed: Placed) -> None:
        function, host = self.placed[name] = placed
        self.device_of[name], self.site_of[name] = host.name, host.site
        if function is not None:
            self.profiles[name] = self.scenario.functions[function].profiles[host.kind]
        if host.kind == "server":
            self._server_of[name] = host.name
        if host.name not in self.devices:
            self.devices[host.name], self.types[host.name] = host, self.scenario.devices[host.type]
            self.stock[host.type, host.site] += 1
        self.hosted.setdefault(host.name, []).append(name)

    def remove(self, name: str) -> None:
        host = self.placed.pop(name).host
        for table in (self.device_of, self.site_of, self.profiles, self._server_of):
            table.pop(name, None)
        self.hosted[host.name].remove(name)
        if not self.hosted[host.name]:
            del self.hosted[host.name], self.devices[host.name], self.types[host.name]
            self.stock -= Counter([(host.type, host.site)])

    def carried(self, chain: Chain, entry: ChainPlan) -> Carried:
        shape, routes, paths = self._shapes.of(chain.traffic), [], []
        for route in entry.routes:
            routes.append(path := self._path(chain, shape, entry.graph, route.share, route))
            paths.append(path)
            if route.backup:
                path.backup = self._path(chain, shape, entry.graph, route.share, route.backup)
                paths.append(path.backup)
        return Carried(chain, entry, shape, routes, paths)

    def elements(self, path: Path) -> frozenset[Element]:
        if path.elements is None:
            own: list[Element] = [("link", name) for name in path.walk.links]
            own += [("switch", name) for name in path.walk.sites]
            members = [*own, *(("type", self.types[device].name) for device in path.visits)] if self._domains else []
            own += [("device", name) for name in path.visits]
            path.elements = frozenset(own + [domain for member in members for domain in self._domains.get(member, ())])
        return path.elements

    def _path(self, chain: Chain, shape: Shape, graph: Graph | None, share: float, walk: Walk) -> Path:
        steps = steps_of(walk, self.site_of)
        repeats = Counter(steps) if len(set(steps)) < len(steps) else None
        seen = shares(chain.functions, chain.branches) if chain.branches else None
        whole = exact(chain.rate * share), exact(chain.rate_back * share)
        there: list[Demand] = []
        back: list[Demand] = []
        visits, latencies = [], []
        position, previous, served = 0, None, 0.0
        for step in steps:
            passes, rates, host = repeats[step] if repeats else 1, whole, None
            opposite: Step = step
            if isinstance(step, Hop):
                step, opposite, link = self._arcs[step]
                source = shape[link.capacity, math.inf, passes]
                latencies.append(link.latency)
            else:
                profile, host = self.profiles[step], self.device_of[step]
                left = 1 - graph.merged[position] if graph and step in self._server_of else 1
                packet_rate = profile.packet_rate / left if profile.packet_rate and left > 0 else math.inf
                source = shape[profile.throughput, packet_rate, passes]
                latencies.append(profile.latency)
                if seen:
                    rates = exact(whole[0] * seen[position]), exact(whole[1] * seen[position])
                if host != previous:
                    visits.append(host)
                position += 1
            previous = host
            served += source.own_seconds
            there.append((step, source, rates[0]))
            back.append((opposite, source, rates[1]))
        fixed = sum([self.types[device].latency for device in visits]) + self._delay(graph, steps, latencies)
        ways = [there, back[::-1]] if chain.rate_back else [there]
        most_passes = max(repeats.values()) if repeats else 1
        return Path(chain, share, walk, ways, visits, fixed * _NANOSECOND + served, most_passes)

    def _delay(self, graph: Graph | None, steps: list[Step], latencies: list[int]) -> int:
        """Functions that run side by side take as long as the slowest, and their copies."""
        if not (graph and graph.parallel):
            return sum(latencies)
        stops = [index for index, step in enumerate(steps) if not isinstance(step, Hop)]
        copied = {stops[position] for position in graph.copies}
        return sum(
            max([latencies[index] for index in run]) + len(copied.intersection(run[1:])) * HEADER_COPY_NS
            if len(run) > 1
            else latencies[run[0]]
            for run in parallel_runs(graph, steps, self._server_of)
        )
