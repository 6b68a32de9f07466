"""A plan as queues, routes and streams of packets."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from fractions import Fraction
from itertools import groupby

from nfweave.models.chains import Chain
from nfweave.models.devices import Profile
from nfweave.models.plan import ChainPlan, Graph, Plan
from nfweave.models.policies import variants
from nfweave.models.scenario import Scenario
from nfweave.models.walks import HEADER_COPY_NS, Hop, Step, parallel_runs, steps_of
from nfweave.simulator.fabric import PER_NANOSECOND, Crew, Parallel, Queue, Run, Visit
from nfweave.simulator.servers import Programs, crew_of

_Stage = list[Visit] | Run


@dataclass(frozen=True)
class Direction:
    """One way of one chain, over its primary routes."""

    chain: Chain
    reverse: bool
    routes: list[list[Visit | Run | Parallel]]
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
        self.crews: list[Crew] = []
        self.crew_numbers: dict[str, int] = {}
        """By instance, for those on a server with workers."""
        self._programs = Programs(scenario.functions)
        self._jobs: dict[object, int] = {}
        self._muster(plan)
        self.directions = [each for entry in plan.chains if entry.accepted for each in self._directions(entry)]

    def _muster(self, plan: Plan) -> None:
        hosted = defaultdict(list)
        for name in dict.fromkeys(name for each in plan.chains for route in each.routes for name in route.instances):
            device = self._device_of[name]
            if workers := self._scenario.devices[device.type].workers:
                hosted[device.name, workers].append(name)
        for (_, workers), names in hosted.items():
            self.crew_numbers |= dict.fromkeys(names, len(self.crews))
            self.crews.append(crew_of(workers, [self._profile(name) for name in names]))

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
                self._stages(chain, steps, entry.graph, passed, reverse=reverse)
                for steps in walks
                for _, passed in ways
            ]
            fixed = max(sum(map(self._fixed, each)) for each in stages)
            routes = [list(map(_step, each)) for each in stages]
            planned = max(round((entry.latency_us or 0) * 1e6), fixed)
            directions.append(Direction(chain, reverse, routes, shares, fixed, planned))
        return directions

    def _fixed(self, stage: _Stage) -> int:
        if isinstance(stage, Run):
            return stage.delay + stage.program.latency + self.crews[stage.crew].nap
        return max(self.queues[each.queue].latency + each.delay for each in stage)

    def _stages(
        self, chain: Chain, steps: list[Step], graph: Graph | None, passed: Collection[int], *, reverse: bool
    ) -> list[_Stage]:
        """The visits of packets that pass only the functions at `passed`, grouped where they run in parallel."""
        positions = {index: n for n, index in enumerate(i for i, step in enumerate(steps) if not isinstance(step, Hop))}
        stages, visiting = list[_Stage](), None
        for crew, run in self._together(graph, steps):
            first = steps[run[0]]
            if isinstance(first, Hop):
                stages.append([Visit(self._number(first.reversed() if reverse else first))])
                visiting = None
            elif crew is not None:
                visit, visiting = range(positions[run[0]], positions[run[-1]] + 1), self._device_of[first]
                if any(position in passed for position in visit):
                    job = self._jobs.setdefault((chain.name, tuple(steps), run[0], reverse), len(self._jobs))
                    program = self._programs.of(chain, visit, passed, reverse=reverse)
                    entering = self._scenario.devices[visiting.type].latency
                    stages.append(Run(crew, job, program, entering * PER_NANOSECOND))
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

    def _together(self, graph: Graph | None, steps: list[Step]) -> Iterator[tuple[int | None, list[int]]]:
        """The steps' indices: a whole visit with its crew, or else those that run side by side."""

        def crew_at(run: list[int]) -> int | None:
            return None if isinstance(step := steps[run[0]], Hop) else self.crew_numbers.get(step)

        for crew, runs in groupby(parallel_runs(graph, steps, self._server_of), crew_at):
            for run in runs if crew is None else [[index for each in runs for index in each]]:
                yield crew, run

    def _number(self, step: Step) -> int:
        if step not in self.numbers:
            self.numbers[step] = len(self.queues)
            self.queues.append(self._queue(step))
        return self.numbers[step]

    def _queue(self, step: Step) -> Queue:
        if isinstance(step, Hop):
            link = self._scenario.network.links[step.link]
            return Queue(link.capacity, link.latency * PER_NANOSECOND, buffer=link.buffer)
        profile = self._profile(step)
        return Queue(profile.throughput, profile.latency * PER_NANOSECOND, profile.packet_rate, profile.buffer)

    def _profile(self, instance: str) -> Profile:
        function = self._scenario.functions[self._instances[instance].function or ""]
        return function.profiles[self._device_of[instance].kind]


def _step(stage: _Stage) -> Visit | Run | Parallel:
    if isinstance(stage, Run):
        return stage
    return stage[0] if len(stage) == 1 else Parallel([[each] for each in stage])
