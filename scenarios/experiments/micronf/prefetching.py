"""Figure 7: two MAC swaps on frames that another core received, by how far ahead they prefetch."""

from collections.abc import Iterator
from pathlib import Path

from nfweave.dashboards.page import Axis
from nfweave.dashboards.reproduction import Panel
from nfweave.lab.bench.staging import two_cores
from nfweave.lab.spinning import build_plugin
from nfweave.scenarios.experiments.claims import Claim, Data, UntestableError
from nfweave.scenarios.experiments.experiment import Experiment, Finding
from nfweave.scenarios.experiments.micronf import measuring
from nfweave.scenarios.experiments.micronf.measuring import LINE_MPPS, MPPS, Reading
from nfweave.scenarios.experiments.run import Run, point

_SWAP = {"type": "swap_ahead", "reads": ["eth_src", "eth_dst"], "writes": ["eth_src", "eth_dst"]}
_NEAR, _FAR = "Within one NUMA node", "Across NUMA nodes"


def _series() -> str:
    homes = {each.name for core in two_cores() for each in Path(f"/sys/devices/system/cpu/cpu{core}").glob("node*")}
    return _FAR if len(homes) > 1 else _NEAR


def _launch(run: Run, folder: Path) -> Iterator[Reading]:
    distances = run.pick((0, 2, 8, 32), (0, 1, 2, 4, 8, 12, 16, 24, 32))
    cases = {ahead: (measuring.repeated(2, _SWAP, settings={"ahead": ahead}), [1, 1]) for ahead in distances}
    with measuring.looped(folder, two_cores(), plugins=[build_plugin("swap_ahead", folder)]) as node:
        yield from (("rate", _series(), ahead, rate) for ahead, rate in measuring.mpps(run, node, cases).items())


def _findings(run: Run) -> Iterator[Finding]:
    yield from measuring.measured(measuring.launched(run, _launch))
    yield from (point("rate", _FAR, "from the paper", ahead, share * LINE_MPPS) for ahead, share in ((0, 0.3), (8, 1)))


def _gain(data: Data) -> float:
    series = _series()
    gain = data.y("rate", series, 8) / data.y("rate", series, 0)
    if series == _NEAR:
        raise UntestableError(f"It needs two NUMA nodes. Between two cores of one, the gain is ×{gain:.2f}.")
    return gain


PREFETCHING = Experiment(
    "The Rx service runs on the machine's last core, and two MAC swaps on its first, which with two sockets is "
    "mostly on the other. The swaps are a plug-in that prefetches as the paper does, within bursts of 64. The node's "
    f"own blocks do not: its Rx service prefetches each whole burst, for its own core. {measuring.RATE_METHOD} "
    "Packets have 64 bytes.",
    [Panel(name="rate", title="Throughput", x=Axis("Packets prefetched ahead", "count"), y=MPPS)],
    _findings,
    [
        Claim(
            "Across NUMA nodes, prefetching eight packets ahead triples throughput",
            "VII-B2",
            "at least",
            3,
            "factor",
            _gain,
            "A burst's swaps do not depend on each other, so a processor can overlap their cache misses by itself.",
        )
    ],
)
