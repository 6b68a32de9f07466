"""Figure 17: how short and long TCP flows fare across a fat tree of ten switches."""

import json
import sys
from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from nfweave.dashboards.page import Axis
from nfweave.dashboards.reproduction import Panel
from nfweave.lab import programs
from nfweave.lab.namespaces import isolated
from nfweave.scenarios.experiments.claims import Claim, Data
from nfweave.scenarios.experiments.experiment import Experiment, Finding
from nfweave.scenarios.experiments.hypervdp import testbed
from nfweave.scenarios.experiments.hypervdp.contest import NATIVE, NO_HYPER4, OURS
from nfweave.scenarios.experiments.run import Run, point

_ELEPHANT, _GAP = 10_000_000, 0.02
_STEPS = 200


def across(load: testbed.Load) -> dict[str, testbed.Flows]:
    found = programs.run(*isolated(sys.executable, "-P", "-m", testbed.__name__), text=json.dumps(load))
    return {name: testbed.Flows(*flows) for name, flows in json.loads(found).items()}


def _flows(run: Run) -> Iterator[Finding]:
    values, seeds = defaultdict[tuple[str, str], list[float]](list), run.seeds(1, 4)
    for seed in seeds:
        for name, flows in across(testbed.Load(run.pick(4, 10), _ELEPHANT, _GAP, seed)).items():
            values["mice", name] += flows.mice
            values["elephants", name] += [8 * _ELEPHANT / seconds for seconds in flows.elephants]
    for (panel, name), each in values.items():
        yield f"{name}: {len(each):,} {panel}."
        shares = np.linspace(0, 1, min(len(each), _STEPS) + 1)[1:]
        for x, share in zip(np.quantile(each, shares, method="inverted_cdf"), shares, strict=True):
            yield point(panel, name, "measured", float(x), float(share), seeds)
    yield point("mice", "HyperVDP", "from the paper", 0.085, 0.9)
    yield point("mice", "Hyper4", "from the paper", 0.085, 0.219)
    yield point("mice", "Hyper4", "from the paper", 0.515, 0.9)
    yield point("elephants", "HyperVDP", "from the paper", 249e6, 0.1)
    yield point("elephants", "Hyper4", "from the paper", 85e6, 0.9)


def _reached(data: Data, panel: str, series: str, share: float) -> float:
    return min(float(x) for x, y in data.series(panel, series).items() if y >= share - 1e-9)


_SHARED = (
    "Ten switches and all the hosts share this machine's cores, and the kernel carries each packet over every hop."
)
FLOWS = Experiment(
    "Ten switches make the paper's fat tree of two pods, joined by veth pairs in network namespaces. Each runs the "
    "programs of its Figure 16, in one virtual data plane for flows within a pod and one for flows between pods. Our "
    "planes are told apart by port, so each kind has its own cables, and an edge runs its inward programs both ways. "
    f"Each of four servers sends elephants of {_ELEPHANT // 10**6} MB, one after another, to peers chosen at random: "
    "40 in a full run, where the paper's 40 have 100 MB. While any is under way, each also opens a mouse of "
    f"{testbed.MOUSE // 1000} kB about every {_GAP * 1000:.0f} ms. All use the kernel's TCP, and end when the receiver "
    "has confirmed every byte. All share this machine's cores, and most of a hop's cost is the kernel's, which hides "
    "much of the hypervisor's. The paper uses BMv2.",
    [
        Panel(
            name="mice",
            title="(a) Mice",
            x=Axis("Completion time", "seconds", log=True),
            y=Axis("Share of flows", "share"),
            style="steps",
        ),
        Panel(
            name="elephants",
            title="(b) Elephants",
            x=Axis("Throughput", "bps"),
            y=Axis("Share of flows", "share"),
            style="steps",
        ),
    ],
    _flows,
    [
        Claim(
            "Time in which 90% of mice complete",
            "V-D",
            "at most",
            0.085,
            "seconds",
            lambda data: _reached(data, "mice", OURS, 0.9),
            f"{_SHARED} Mice wait behind the elephants' packets.",
        ),
        Claim(
            "Throughput that 90% of elephants exceed",
            "V-D",
            "at least",
            249e6,
            "bps",
            lambda data: _reached(data, "elephants", OURS, 0.1),
            _SHARED,
        ),
        Claim(
            "That throughput, over the native switches' (249 Mbit/s for both in the paper)",
            "V-D",
            "about",
            1,
            "factor",
            lambda data: _reached(data, "elephants", OURS, 0.1) / _reached(data, "elephants", NATIVE, 0.1),
            "The slowest tenth are few, and vary with how the kernel shares the cores.",
        ),
        Claim("Time in which 90% of mice complete on Hyper4", "V-D", "about", 0.515, "seconds", None, NO_HYPER4),
    ],
)
