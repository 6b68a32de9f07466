"""A server with a core for each function, in the packet simulator, where a packet stands for a burst."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from nfweave.lab.bench.pacing import arrivals
from nfweave.simulator.engine import Engine
from nfweave.simulator.fabric import PICOSECONDS, Fabric, Parallel, Queue, Route, Visit
from nfweave.simulator.machine import SENT

LOAD = 0.9
_BURSTS = 50_000
_MICROSECOND = PICOSECONDS // 10**6


class Costs(NamedTuple):
    """In µs for a burst."""

    function: float
    ring: float
    """It delays the burst, and keeps no core busy."""
    fork: float = 0
    """What a fork and its join add to that."""


def latencies(costs: Costs, widths: Sequence[int], seed: int, load: float = LOAD) -> np.ndarray:
    """In µs, of Poisson bursts through stages of so many parallel functions. `load` is each core's."""
    steps: list[Visit | Parallel] = []
    for place, width in enumerate(widths):
        delay = round(_MICROSECOND * (costs.ring + costs.fork * (width > 1)))
        visits = [Visit(sum(widths[:place]) + lane, delay) for lane in range(width)]
        steps.append(Parallel([[each] for each in visits]) if width > 1 else visits[0])
    core = Queue(throughput=1e18, packet_rate=1e6 / costs.function, buffer=_BURSTS)
    sent = np.zeros(_BURSTS, SENT)
    sent["time"] = 1000 * arrivals(np.random.default_rng(seed), _BURSTS, load * 1e6 / costs.function)
    sent["size"] = 1
    fates = Engine(Fabric([core] * sum(widths), [Route(steps)])).advance(2 * int(sent["time"][-1]), sent)
    taken: np.ndarray = (fates["time"] - fates["birth"]) / _MICROSECOND
    return taken
