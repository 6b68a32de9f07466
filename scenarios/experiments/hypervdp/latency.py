"""Figure 12: how long an L2 switch takes over a frame, by its size, among small ones."""

from collections.abc import Iterator

import numpy as np

from nfweave.dashboards.page import Axis
from nfweave.dashboards.reproduction import Panel
from nfweave.lab.bench.pacing import arrivals
from nfweave.scenarios.experiments.claims import Claim
from nfweave.scenarios.experiments.experiment import Experiment, Finding
from nfweave.scenarios.experiments.hypervdp.contest import OURS, SIZES
from nfweave.scenarios.experiments.hypervdp.crossing import METHOD, by_turns, crossings, typical
from nfweave.scenarios.experiments.hypervdp.workload import POLICIES, plane, traffic
from nfweave.scenarios.experiments.run import Run, point

_PPS = 1e9 / (8 * (64 + 20))
"""A core's quarter of the paper's 4 Gbit/s."""
_PACKETS, _EVERY = 2048, 32


def _latency(run: Run) -> Iterator[Finding]:
    due = arrivals(np.random.default_rng(run.seed), _PACKETS, _PPS, poisson=False)
    with crossings() as rigs:
        for rig in rigs.values():
            rig.switch.host("policy", plane(POLICIES[1]))
        for size in SIZES:
            frames = list(traffic(64, run.seed))
            frames[::_EVERY] = traffic(size, run.seed)[::_EVERY]
            for name, batches in by_turns(rigs, frames, due, run.pick(4, 30)).items():
                samples = [each[::_EVERY] for each in batches]
                yield point("mean", name, "measured", size, typical(map(np.mean, samples)))
                yield point("tail", name, "measured", size, typical(np.quantile(each, 0.9) for each in samples))
    yield point("mean", "HyperVDP", "from the paper", 64, 6.28)


_SIZE = Axis("Frame, bytes", "count", log=True)
_BUSY = "The processor is another, and the slower it is at this rate, the longer packets queue."
LATENCY = Experiment(
    f"Frames of 64 bytes come evenly at {_PPS / 1e6:.2f} Mpps, which is one core's quarter of the paper's 4 Gbit/s. "
    f"One in {_EVERY} is a sample of the size shown. A batch has {_PACKETS:,} frames. {METHOD} The paper's times "
    "include its cards and fibres, so meeting them here says little about a real network. Open vSwitch is in Figure "
    "11 only.",
    [
        Panel(name="mean", title="Mean", x=_SIZE, y=Axis("Latency", "us")),
        Panel(name="tail", title="90th percentile", x=_SIZE, y=Axis("Latency", "us")),
    ],
    _latency,
    [
        Claim("Mean at 64 bytes", "V-B2", "at most", 6.28, "us", lambda data: data.y("mean", OURS, 64), _BUSY),
        Claim(
            "Mean at the slowest size",
            "VII",
            "at most",
            9,
            "us",
            lambda data: max(data.y("mean", OURS, size) for size in SIZES),
            _BUSY,
        ),
        Claim("90th percentile at 64 bytes", "VII", "at most", 7, "us", lambda data: data.y("tail", OURS, 64), _BUSY),
        Claim(
            "Open vSwitch's and PISCES's means, from card to card",
            "V-B2",
            "at most",
            7.24,
            "us",
            None,
            "It takes 10 Gbit/s cards, and PISCES.",
        ),
    ],
)
