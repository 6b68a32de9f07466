"""A plan as queues, routes and streams of packets."""

from dataclasses import dataclass

from nfweave.models.chains import Chain
from nfweave.models.plan import ChainPlan, Plan
from nfweave.models.scenario import Scenario
from nfweave.models.walks import Hop, Step, steps_of, way_back
from nfweave.simulator.fabric import Queue, Visit

PER_NANOSECOND = 1000


@dataclass(frozen=True)
class Direction:
    """One way of one chain, over its primary routes."""

    chain: Chain
    reverse: bool
    routes: list[list[Visit]]
    shares: list[float]
    fixed: int
    """ps that its slowest route takes with no queueing."""
    planned: int

    @property
    def packet_rate(self) -> float:
        return (self.chain.rate_back if self.reverse else self.chain.rate) / self.chain.traffic.mean_bits


class Layout:
    def __init__(self, scenario: Scenario, plan: Plan) -> None:
        self._scenario = scenario
        devices = {device.name: device for device in plan.devices}
        self._instances = {instance.name: instance for instance in plan.instances}
        self._device_of = {instance.name: devices[instance.device] for instance in plan.instances}
        self._site_of = {name: device.site for name, device in self._device_of.items()}
        self.numbers: dict[Step, int] = {}
        self.queues: list[Queue] = []
        self.directions = [each for entry in plan.chains if entry.accepted for each in self._directions(entry)]

    def _directions(self, entry: ChainPlan) -> list[Direction]:
        chain = self._scenario.chains[entry.name]
        walks = [steps_of(route, self._site_of) for route in entry.routes]
        directions = []
        for reverse in (False, True) if chain.rate_back else (False,):
            routes = [self._visits(way_back(steps) if reverse else steps) for steps in walks]
            fixed = max(sum(self.queues[visit.queue].latency + visit.delay for visit in route) for route in routes)
            planned = max(round((entry.latency_us or 0) * 1e6), fixed)
            directions.append(Direction(chain, reverse, routes, [each.share for each in entry.routes], fixed, planned))
        return directions

    def _visits(self, steps: list[Step]) -> list[Visit]:
        hosts = [None if isinstance(step, Hop) else self._device_of[step] for step in steps]
        visits = []
        for step, host, following in zip(steps, hosts, [*hosts[1:], None], strict=False):
            if step not in self.numbers:
                self.numbers[step] = len(self.queues)
                self.queues.append(self._queue(step))
            delay = self._scenario.devices[host.type].latency if host and host is not following else 0
            visits.append(Visit(self.numbers[step], delay * PER_NANOSECOND))
        return visits

    def _queue(self, step: Step) -> Queue:
        if isinstance(step, Hop):
            link = self._scenario.network.links[step.link]
            return Queue(link.capacity, link.latency * PER_NANOSECOND, buffer=link.buffer)
        profile = self._scenario.functions[self._instances[step].function or ""].profiles[self._device_of[step].kind]
        return Queue(profile.throughput, profile.latency * PER_NANOSECOND, profile.packet_rate, profile.buffer)
