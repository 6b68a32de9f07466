"""A plan as queues, routes and streams of packets."""

from collections.abc import Collection
from dataclasses import dataclass
from fractions import Fraction

from nfweave.models.chains import Chain
from nfweave.models.plan import ChainPlan, Graph, Plan
from nfweave.models.policies import variants
from nfweave.models.scenario import Scenario
from nfweave.models.walks import HEADER_COPY_NS, Hop, Step, parallel_runs, steps_of
from nfweave.simulator.fabric import Parallel, Queue, Visit

PER_NANOSECOND = 1000


@dataclass(frozen=True)
class Direction:
    """One way of one chain, over its primary routes."""

    chain: Chain
    reverse: bool
    routes: list[list[Visit | Parallel]]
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
        self._server_of = {name: device.name for name, device in self._device_of.items() if device.kind == "server"}
        self.numbers: dict[Step, int] = {}
        self.queues: list[Queue] = []
        self.directions = [each for entry in plan.chains if entry.accepted for each in self._directions(entry)]

    def _directions(self, entry: ChainPlan) -> list[Direction]:
        chain = self._scenario.chains[entry.name]
        ways = (
            variants(chain.functions, chain.branches)
            if chain.branches
            else [(Fraction(1), tuple(range(len(chain.functions))))]
        )
        walks = [steps_of(route, self._site_of) for route in entry.routes]
        shares = [route.share * float(chance) for route in entry.routes for chance, _ in ways]
        directions = []
        for reverse in (False, True) if chain.rate_back else (False,):
            stages = [
                self._stages(steps, entry.graph, passed, reverse=reverse) for steps in walks for _, passed in ways
            ]
            fixed = max(
                sum(max(self.queues[v.queue].latency + v.delay for v in stage) for stage in each) for each in stages
            )
            routes = [
                [stage[0] if len(stage) == 1 else Parallel([[v] for v in stage]) for stage in each] for each in stages
            ]
            planned = max(round((entry.latency_us or 0) * 1e6), fixed)
            directions.append(Direction(chain, reverse, routes, shares, fixed, planned))
        return directions

    def _stages(
        self, steps: list[Step], graph: Graph | None, passed: Collection[int], *, reverse: bool
    ) -> list[list[Visit]]:
        """The visits of packets that pass only the functions at `passed`, grouped where they run in parallel."""
        positions = {index: n for n, index in enumerate(i for i, step in enumerate(steps) if not isinstance(step, Hop))}
        stages, visiting = [], None
        for run in parallel_runs(graph, steps, self._server_of):
            first = steps[run[0]]
            if isinstance(first, Hop):
                stages.append([Visit(self._number(first.reversed() if reverse else first))])
                visiting = None
            elif positions[run[0]] in passed:
                host = self._device_of[first]
                entering = self._scenario.devices[host.type].latency if host is not visiting else 0
                stage = []
                for index in run:
                    copy = HEADER_COPY_NS if graph and index != run[0] and positions[index] in graph.copies else 0
                    work = 1 - graph.merged[positions[index]] if graph and host.kind == "server" else 1
                    stage.append(Visit(self._number(steps[index]), (entering + copy) * PER_NANOSECOND, work))
                stages.append(stage)
                visiting = host
        return stages[::-1] if reverse else stages

    def _number(self, step: Step) -> int:
        if step not in self.numbers:
            self.numbers[step] = len(self.queues)
            self.queues.append(self._queue(step))
        return self.numbers[step]

    def _queue(self, step: Step) -> Queue:
        if isinstance(step, Hop):
            link = self._scenario.network.links[step.link]
            return Queue(link.capacity, link.latency * PER_NANOSECOND, buffer=link.buffer)
        profile = self._scenario.functions[self._instances[step].function or ""].profiles[self._device_of[step].kind]
        return Queue(profile.throughput, profile.latency * PER_NANOSECOND, profile.packet_rate, profile.buffer)
