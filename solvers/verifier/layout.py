"""A structurally sound plan, with its names looked up."""

import math
from collections import Counter, defaultdict
from dataclasses import dataclass
from typing import Literal, NamedTuple

from nfweave.models.chains import Chain
from nfweave.models.devices import DeviceType, Profile
from nfweave.models.plan import Backup, Graph, Plan, Walk
from nfweave.models.policies import shares
from nfweave.models.scenario import Scenario
from nfweave.models.traffic import Traffic
from nfweave.models.walks import HEADER_COPY_NS, Hop, Step, parallel_runs, steps_of, way_back

Element = tuple[Literal["link", "device", "switch", "domain"], str]
"""Something that can fail."""


class Violation(NamedTuple):
    rule: Literal["structure", "rules", "graph", "capacity", "latency", "availability", "cost"]
    message: str
    misstated: bool = False
    """Only a figure in the plan is wrong, and not the placement."""

    def __str__(self) -> str:
        return self.message


def exceeds(amount: float, limit: float) -> bool:
    """By more than floating point can account for."""
    return not amount <= limit + 1e-9 * abs(limit)


class Source(NamedTuple):
    """What a queue needs to know of some of its traffic."""

    traffic: Traffic
    packet_rate: float
    """At which the queue serves it."""
    passes: int
    """How often each packet meets this queue."""


class Demand(NamedTuple):
    step: Step
    source: Source
    rate: float


@dataclass(eq=False)
class Path:
    """A route or a backup."""

    chain: Chain
    share: float
    walk: Walk
    steps: list[Step]
    ways: list[list[Demand]]
    """Each direction that has traffic."""
    visits: list[str]
    """Devices, one entry for each run of functions on one."""
    fixed_ns: int
    elements: frozenset[Element]
    backup: "Path | None" = None

    @property
    def pooled(self) -> bool:
        return isinstance(self.walk, Backup) and self.walk.shared


class Layout:
    def __init__(self, scenario: Scenario, plan: Plan) -> None:
        self.scenario = scenario
        self.plan = plan
        self.types: dict[str, DeviceType] = {device.name: scenario.devices[device.type] for device in plan.devices}
        self.device_of = {instance.name: instance.device for instance in plan.instances}
        self.profiles: dict[str, Profile] = {
            instance.name: scenario.functions[instance.function].profiles[self.types[instance.device].kind]
            for instance in plan.instances
            if instance.function is not None
        }
        sites = {device.name: device.site for device in plan.devices}
        self._site_of = {name: sites[device] for name, device in self.device_of.items()}
        self._server_of = {name: host for name, host in self.device_of.items() if self.types[host].kind == "server"}
        self._domains: dict[tuple[str, str], list[Element]] = defaultdict(list)
        for name, domain in scenario.failure_domains.items():
            for kind, members in (("switch", domain.sites), ("link", domain.links), ("type", domain.devices)):
                for member in members:
                    self._domains[kind, member].append(("domain", name))
        self.routes: dict[str, list[Path]] = {}
        """By accepted chain."""
        for entry in plan.chains:
            for route in entry.routes:
                path = self._path(scenario.chains[entry.name], entry.graph, route.share, route)
                path.backup = self._path(path.chain, entry.graph, route.share, route.backup) if route.backup else None
                self.routes.setdefault(entry.name, []).append(path)

    def paths(self, chain: str) -> list[Path]:
        return [path for route in self.routes[chain] for path in (route, route.backup) if path]

    def throughput(self, step: Step) -> float:
        return (
            self.scenario.network.links[step.link].capacity if isinstance(step, Hop) else self.profiles[step].throughput
        )

    def site_of(self, instance: str) -> str:
        return self._site_of[instance]

    def _path(self, chain: Chain, graph: Graph | None, share: float, walk: Walk) -> Path:
        steps = steps_of(walk, self._site_of)
        hosts = [None if isinstance(step, Hop) else self.device_of[step] for step in steps]
        visits = [host for host, before in zip(hosts, [None, *hosts], strict=False) if host and host != before]
        position_of = {index: position for position, index in enumerate(i for i, host in enumerate(hosts) if host)}
        seen, passes = shares(chain.functions, chain.branches) if chain.branches else None, Counter(steps)
        there, latencies = [], []
        for index, step in enumerate(steps):
            rate, packet_rate = chain.rate * share, math.inf
            if isinstance(step, Hop):
                latencies.append(self.scenario.network.links[step.link].latency)
            else:
                profile, position = self.profiles[step], position_of[index]
                left = 1 - graph.merged[position] if graph and step in self._server_of else 1
                packet_rate = profile.packet_rate / left if profile.packet_rate and left > 0 else math.inf
                rate *= float(seen[position]) if seen else 1
                latencies.append(profile.latency)
            there.append(Demand(step, Source(chain.traffic, packet_rate, passes[step]), rate))
        ratio = chain.rate_back / chain.rate
        back = (
            [
                Demand(step, each.source, each.rate * ratio)
                for step, each in zip(way_back(steps), reversed(there), strict=True)
            ]
            if ratio
            else []
        )
        fixed = sum(self.types[device].latency for device in visits)
        for run in parallel_runs(graph, steps, self._server_of):
            copies = sum(position_of[index] in graph.copies for index in run[1:]) if graph else 0
            fixed += max(latencies[index] for index in run) + copies * HEADER_COPY_NS
        return Path(
            chain, share, walk, steps, [there, back] if ratio else [there], visits, fixed, self._elements(walk, visits)
        )

    def _elements(self, walk: Walk, devices: list[str]) -> frozenset[Element]:
        own: list[Element] = [("link", name) for name in walk.links]
        own += [("switch", name) for name in walk.sites]
        members = [*own, *(("type", self.types[device].name) for device in devices)]
        own += [("device", name) for name in devices]
        return frozenset(own + [domain for member in members for domain in self._domains.get(member, ())])
