"""A structurally sound plan, with its names looked up."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

from nfweave.models.chains import Chain
from nfweave.models.devices import DeviceType, Profile
from nfweave.models.plan import Plan, Walk
from nfweave.models.scenario import Scenario
from nfweave.models.walks import Hop, Step, steps_of, way_back

Element = tuple[Literal["link", "device", "switch"], str]
"""Something that can fail."""


class Violation(NamedTuple):
    rule: Literal["structure", "capacity", "latency", "availability", "cost"]
    message: str

    def __str__(self) -> str:
        return self.message


def exceeds(amount: float, limit: float) -> bool:
    """By more than floating point can account for."""
    return not amount <= limit + 1e-9 * abs(limit)


@dataclass(eq=False)
class Path:
    """A route or a backup."""

    chain: Chain
    share: float
    walk: Walk
    steps: list[Step]
    visits: list[str]
    """Devices, one entry for each run of functions on one."""
    backup: "Path | None" = None

    @property
    def ways(self) -> list[tuple[list[Step], float]]:
        """Each direction that has traffic, with its rate."""
        there = [(self.steps, self.chain.rate * self.share)]
        return [*there, (way_back(self.steps), self.chain.rate_back * self.share)] if self.chain.rate_back else there

    @cached_property
    def elements(self) -> frozenset[Element]:
        links: list[Element] = [("link", name) for name in self.walk.links]
        devices: list[Element] = [("device", name) for name in self.visits]
        switches: list[Element] = [("switch", name) for name in self.walk.sites]
        return frozenset(links + devices + switches)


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
        self.routes: dict[str, list[Path]] = {}
        """By accepted chain."""
        for entry in plan.chains:
            for route in entry.routes:
                path = self._path(scenario.chains[entry.name], route.share, route)
                path.backup = self._path(path.chain, route.share, route.backup) if route.backup else None
                self.routes.setdefault(entry.name, []).append(path)

    def paths(self, chain: str) -> list[Path]:
        return [path for route in self.routes[chain] for path in (route, route.backup) if path]

    def speed(self, step: Step) -> tuple[float, float]:
        """Bits and packets a second."""
        if isinstance(step, Hop):
            return self.scenario.network.links[step.link].capacity, float("inf")
        return self.profiles[step].throughput, self.profiles[step].packet_rate or float("inf")

    def _path(self, chain: Chain, share: float, walk: Walk) -> Path:
        steps = steps_of(walk, self._site_of)
        hosts = [None if isinstance(step, Hop) else self.device_of[step] for step in steps]
        visits = [host for host, before in zip(hosts, [None, *hosts], strict=False) if host and host != before]
        return Path(chain, share, walk, steps, visits)
