"""The same functions in the FPGA's RTL and on the node, by the size of a frame."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from nfweave.fpga.cores.base import Shape
from nfweave.fpga.synthesis.cycles import InShell
from nfweave.lab.bench import trials
from nfweave.lab.bench.rig import Traffic, bench
from nfweave.models.synthesis import ASSUMED_MHZ
from nfweave.models.units import SECOND

PPS = 100_000
"""At which the node's latency is measured."""
_FLOWS, _PACKETS = 16, 2048
_RANKS = 10, 50, 90


class Speed(NamedTuple):
    latency_us: float | None
    """The median. It and the jitter are None if other processes kept the cores for long enough to decide them."""
    jitter_us: float | None
    """From the 10th percentile to the 90th."""
    bps: float
    """At saturation, without NSH."""


def in_rtl(functions: Sequence[str], sizes: Sequence[int]) -> dict[int, Speed]:
    """From port to port of the shell. Latency is a lone packet's."""
    found = {}
    with InShell(functions, Shape()) as chain:
        for size in sizes:
            least, median, most = np.percentile(chain.latencies(size, _FLOWS), _RANKS) / ASSUMED_MHZ
            found[size] = Speed(median, most - least, 8e6 * size * ASSUMED_MHZ / chain.interval(size, _FLOWS))
    return found


def on_the_node(
    functions: Sequence[str],
    sizes: Sequence[int],
    batches: int,
    settings: Mapping[str, object] | None = None,
    traffic: Callable[[int], Traffic] = int,
) -> dict[int, Speed]:
    """On one core that never sleeps. `traffic` makes that of a size. Default: web traffic."""
    found = {}
    with bench(trials.chain(*functions, settings=settings), longest_sleep_us=0) as node:
        for size in sizes:
            cost = node.cost(sent := traffic(size), repeats=batches)
            timed = node.latency(sent, PPS, batches=batches, packets=_PACKETS, poisson=False)
            least, median, most = (timed.percentile(rank) / 1000 for rank in _RANKS)
            kept_off = np.median([each.kept_off_ns for each in timed.batches]) / SECOND / (_PACKETS / PPS)
            delays = median if kept_off < 0.25 else None, most - least if kept_off < 0.1 else None
            found[size] = Speed(*delays, 8 * size * cost.pps)
    return found
