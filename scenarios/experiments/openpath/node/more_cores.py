"""A burst on a server with a core for each function, in the simulator, from costs that two cores can measure."""

from collections.abc import Mapping
from dataclasses import dataclass
from statistics import fmean, median
from typing import Literal

import numpy as np

from nfweave.scenarios.experiments.openpath.node.functions import Function
from nfweave.scenarios.experiments.openpath.node.layouts import Case, Layout
from nfweave.scenarios.experiments.openpath.node.measuring import BURST, Results
from nfweave.simulator.engine import Engine
from nfweave.simulator.fabric import PICOSECONDS, Fabric, Parallel, Queue, Route, Visit
from nfweave.simulator.machine import SENT

SIMULATION_METHOD = (
    "Measured functions take two cores in turn. The simulated series give each its own core, with the costs of a "
    "burst that chains of one and two functions show on this machine."
)

_MICROSECOND = PICOSECONDS // 10**6
_CORE = Queue(throughput=1e18, packet_rate=1e6)
"""A visit's `work` is then in µs."""


Figure = Literal["latency", "rate"]


def calibration(function: Function) -> list[Case]:
    """No case has over two functions, so longer chains are predictions."""
    layouts = Layout.CALLS, Layout.RINGS, Layout.PARALLEL, Layout.COPYING
    return [Case((function,), Layout.CALLS), *(Case((function,) * 2, layout) for layout in layouts)]


@dataclass(frozen=True)
class Costs:
    """In µs for a burst. They predict one figure, as a core that is never idle pays other costs than a lone burst."""

    figure: Figure
    ports: float
    function: float
    ring: float
    """For latency, the way to another core and back, as a timed burst ends on the first.

    For rate, work of the core that hands over.
    """
    lane: Mapping[Layout, float]
    """What the core that forks and joins spends on each."""

    @classmethod
    def of(cls, figure: Figure, function: Function, results: Results) -> "Costs":
        """`results` has the function's `calibration`."""
        means = ((case, fmean(results[case])) for case in calibration(function))
        one, two, rings, shared, copied = (y if figure == "latency" else _bits(case) / y * 1e6 for case, y in means)
        work = min(max(two - one, 0), one)
        ring = max(rings - (two if figure == "latency" else one), 0)
        unforked = one + ring * (figure == "latency")
        lanes = {Layout.PARALLEL: max(shared - unforked, 0) / 2, Layout.COPYING: max(copied - unforked, 0) / 2}
        return cls(figure, one - work, work, ring, lanes)

    def simulate(self, case: Case, cores: int | None = None) -> float:
        """Functions take the cores in turn, as on the node. By default each has its own."""
        cores = cores or case.length
        delay, handover = (round(self.ring * _MICROSECOND / 2), 0.0) if self.figure == "latency" else (0, self.ring)
        steps: list[Visit | Parallel] = [Visit(0, work=self.ports)]
        holder = 0
        for stage in case.stages([place % cores for place in range(case.length)]):
            crossings = 1 if len(stage) == 1 else 2
            visits = [Visit(core, crossings * delay * (core != holder), self.function) for core in stage]
            if len(stage) == 1:
                steps += [Visit(holder, work=handover * (stage[0] != holder)), *visits]
                holder = stage[0]
            else:
                half = Visit(holder, work=len(stage) * self.lane[case.layout] / 2)
                steps += [half, Parallel([[visit] for visit in visits]), half]
        steps.append(Visit(0, delay * (holder != 0), 0))
        fabric = Fabric([_CORE] * cores, [Route(steps)])
        (fate,) = Engine(fabric).advance(PICOSECONDS, np.array([(0, 0, 1)], SENT))
        if self.figure == "latency":
            return int(fate["time"]) / _MICROSECOND
        return _bits(case) * PICOSECONDS / int(fabric.queues["busy"].max())

    def described(self, results: Results) -> str:
        """With how well it predicts what was measured."""
        longer = (case for case in results if case.length > 2 and case.layout not in (Layout.CALLS, Layout.PROCESSES))
        errors = [self.simulate(case, 2) / fmean(results[case]) - 1 for case in longer]
        return (
            f"In the simulated {self.figure}, a burst costs {self.ports:.2f} µs at the ports, {self.function:.2f} in a "
            f"function and {self.ring:.2f} at a ring. A lane costs {self.lane[Layout.PARALLEL]:.2f}, or "
            f"{self.lane[Layout.COPYING]:.2f} with copies. Held to two cores, it misses the longer measured chains by "
            f"{min(errors):+.0%} to {max(errors):+.0%}, with a median of {median(errors):+.0%}."
        )


def _bits(case: Case) -> int:
    return 8 * case.size * BURST
