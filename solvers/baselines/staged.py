"""Chaining by dynamic programming over stages, with software-first, best-fit deployment.

From Sun, Bi, Zheng and Hu, "HYPER: A Hybrid High-Performance Framework for Network Function Virtualization",
IV-B and V-B. Beyond the printed algorithm, latency includes processing, queueing and the way in and out, links
must have room, and a device qualifies when the demand is at most what is free.
"""

import math
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

from nfweave.solvers.baselines.attempt import Attempt, Baseline, Option
from nfweave.solvers.plugins import Device, Instance, Stop


class Job(NamedTuple):
    """A new instance, as it would be on one device."""

    needs: Mapping[str, float]
    rate: float
    neighbours: int = 0
    """New instances that the same route puts there before it, which the ledger does not show yet."""


def fastest(attempt: Attempt, stages: Sequence[Mapping[Stop, int]]) -> tuple[list[Stop], float]:
    """HYPER's Algorithm 1: the fastest choice of one stop from each stage, and its latency."""
    best: list[tuple[float, list[Stop]]] = [(0, [])]
    for delays in stages:
        origins = [
            (so_far, stops, stops[-1].device, attempt.paths.latencies(stops[-1].site))
            if stops
            else (so_far, stops, None, attempt.paths.latencies(attempt.chain.source))
            for so_far, stops in best
        ]
        best = []
        for stop, delay in delays.items():
            least, way, device = math.inf, [], stop.device
            for so_far, stops, visiting, away in origins:
                arrival = so_far if visiting is device else so_far + away.get(stop.site, math.inf) + device.latency
                if arrival < least:
                    least, way = arrival, stops
            if least < math.inf:
                best.append((least + delay, [*way, stop]))
    ends = ((way, so_far + attempt.to_exit(way[-1].site if way else attempt.chain.source)) for so_far, way in best)
    return min(ends, key=lambda end: end[1], default=([], math.inf))


class Hyper(Baseline):
    """Takes the fastest route over running instances, and deploys only where that fails."""

    def propose(self, attempt: Attempt) -> list[Stop] | None:
        # Step 3 marks an instance without room as infinitely slow. Leaving those out first saves its reruns.
        running = [attempt.shared(stage) for stage in attempt.stages]
        if (stops := self._chained(attempt, running)) is not None:
            return stops
        # Steps 1 and 2: deploy what is missing or too slow, in software, then with one more node in hardware each time.
        for stricter in range(len(running) + 1):
            if deployed := attempt.search(partial(self._preference, attempt), hardware=range(stricter)):
                stages = [
                    nodes | {stop: attempt.workspace.delay(attempt.chain, stage, stop)}
                    for stage, (nodes, stop) in enumerate(zip(running, deployed, strict=True))
                ]
                return self._chained(attempt, stages) or deployed
        return None

    def rank(self, job: Job, device: Device) -> Any:
        """Which device gets a new instance, least first: here, the one in use that it fills best."""
        free = device.free
        fitness = math.prod(need / free[name] for name, need in job.needs.items() if need and free.get(name))
        if job.rate and device.free_throughput < math.inf:
            fitness *= job.rate / device.free_throughput
        return not (device.in_use or job.neighbours), -fitness

    def _chained(self, attempt: Attempt, stages: Sequence[Mapping[Stop, int]]) -> list[Stop] | None:
        stops, latency = fastest(attempt, stages)
        in_time = latency <= attempt.bound and latency < math.inf
        return stops if in_time and attempt.workspace.has_room(attempt.chain, stops) else None

    def _preference(self, attempt: Attempt, option: Option, stops: Sequence[Stop]) -> Any:
        device, chain = option.stop, attempt.chain
        if isinstance(device, Instance):
            return 0, option.reach
        profile = attempt.workspace.scenario.functions[chain.functions[option.stage]].profiles[device.kind]
        rate = chain.rate_both_ways
        job = Job(profile.needs_for(rate, chain.traffic.mean_bits), rate, neighbours=stops.count(device))
        return 1, device.kind != "server", self.rank(job, device), device.price, option.reach


class FunctionOnly(Hyper):
    """HYPER's strawman (VII-E): functions and resources count, and the latency bound does not.

    It takes the shortest way through running instances, however slow they are.
    """

    def propose(self, attempt: Attempt) -> list[Stop] | None:
        attempt.bound = math.inf
        return super().propose(attempt)

    def _chained(self, attempt: Attempt, stages: Sequence[Mapping[Stop, int]]) -> list[Stop] | None:
        return super()._chained(attempt, [dict.fromkeys(stops, 0) for stops in stages])
