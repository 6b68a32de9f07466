"""Figure 15: the delay and throughput of the paper's seven policies, on the hypervisor and natively."""

from collections.abc import Iterator

import numpy as np

from nfweave.dashboards.page import Axis
from nfweave.dashboards.reproduction import Panel
from nfweave.lab.bench.pacing import arrivals
from nfweave.lab.hypervisor import Hypervisor
from nfweave.scenarios.experiments.claims import Claim, Data
from nfweave.scenarios.experiments.experiment import Experiment, Finding
from nfweave.scenarios.experiments.hypervdp.contest import NATIVE, NO_HYPER4, OURS, host_alike, looped
from nfweave.scenarios.experiments.hypervdp.crossing import METHOD, by_turns, crossings, typical
from nfweave.scenarios.experiments.hypervdp.native import Native
from nfweave.scenarios.experiments.hypervdp.workload import FLOWS, POLICIES, plane, traffic
from nfweave.scenarios.experiments.run import Run, point

_PPS, _PACKETS = 200_000, 256
_SHORT = {"mac_learning": "Learn", "l2_switch": "L2", "router": "L3", "source_guard": "Guard", "firewall": "FW"}
_LABELS = {n: f"{n}: {', '.join(_SHORT.get(each, 'QoS') for each in names)}" for n, names in POLICIES.items()}


def _cost(run: Run) -> Iterator[Finding]:
    frames = traffic(64, run.seed)
    with Hypervisor() as hypervisor, Native() as native:
        for policy, programs in POLICIES.items():
            host_alike(hypervisor, native, plane(programs), frames)
            rounds = [[looped(each, frames, 100_000) for each in (hypervisor, native)] for _ in range(run.pick(7, 60))]
            for name, costs in zip((OURS, NATIVE), zip(*rounds, strict=True), strict=True):
                yield point("throughput", name, "measured", _LABELS[policy], [1e-6 / each for each in costs])
    due = arrivals(np.random.default_rng(run.seed), _PACKETS, _PPS, poisson=False)
    with crossings() as rigs:
        for policy, programs in POLICIES.items():
            for rig in rigs.values():
                rig.switch.host("policy", plane(programs))
            for name, batches in by_turns(rigs, frames, due, run.pick(4, 30)).items():
                yield point("delay", name, "measured", _LABELS[policy], typical(map(np.median, batches)))


def _changes(data: Data, panel: str) -> list[float]:
    """For each policy, as a share of the native figure."""
    return [data.y(panel, OURS, label) / data.y(panel, NATIVE, label) - 1 for label in _LABELS.values()]


_WHY = "The paper's switch is BMv2, whose own cost for a packet hides more of a hypervisor's than SWX's does."
COST = Experiment(
    "Each policy runs on the hypervisor, and as a pipeline written straight for SWX, in the same host with the same "
    "type of table and the same entries. First both must give the same packets and as many digests, for the traffic "
    f"and for some 900 odd frames. The traffic is {FLOWS:,} flows of 64-byte frames. Throughput is by the worker's CPU "
    "time, with copying each frame to a fresh buffer, and the two take turns. Delay is the median of packets that "
    f"come singly, {_PPS:,} a second. {METHOD} The paper uses BMv2, so only the ratios compare.",
    [
        Panel(name="delay", title="(a) Delay", x=Axis("Policy", "text"), y=Axis("Delay", "us")),
        Panel(name="throughput", title="(b) Throughput, on one core", x=Axis("Policy", "text"), y=Axis("Mpps")),
    ],
    _cost,
    [
        Claim("Delay added, at worst", "V-C", "at most", 0.41, "share", lambda d: max(_changes(d, "delay")), _WHY),
        Claim("Delay added, at best", "V-C", "at most", 0.274, "share", lambda d: min(_changes(d, "delay")), _WHY),
        Claim(
            "Throughput lost, at worst",
            "V-C",
            "at most",
            0.703,
            "share",
            lambda d: -min(_changes(d, "throughput")),
            _WHY,
        ),
        Claim(
            "Throughput lost, at best",
            "V-C",
            "at most",
            0.346,
            "share",
            lambda d: -max(_changes(d, "throughput")),
            _WHY,
        ),
        Claim("Delay saved against Hyper4, on average", "V-C", "at least", 0.265, "share", None, NO_HYPER4),
        Claim("Throughput gained over Hyper4, at best", "V-C", "at least", 4.663, "share", None, NO_HYPER4),
    ],
)
