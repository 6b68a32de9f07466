"""Table II: each function's throughput and latency, in software and on the FPGA."""

from collections.abc import Iterator, Mapping
from statistics import fmean

from nfweave.dashboards.page import Axis
from nfweave.dashboards.reproduction import Panel, Source
from nfweave.fpga.synthesis.cycles import Flow
from nfweave.lab.bench.speeds import PPS, Speed, in_rtl, on_the_node
from nfweave.models.synthesis import ASSUMED_MHZ
from nfweave.scenarios.experiments.claims import Claim
from nfweave.scenarios.experiments.confv import SIZES, TITLES
from nfweave.scenarios.experiments.experiment import Experiment, Finding
from nfweave.scenarios.experiments.run import Run, point

_STATED: dict[str, dict[str, tuple[float, float]]] = {
    "nat": {"VM": (522e6, 1009), "FPGA": (915e6, 2)},
    "sqli_detector": {"VM": (408e6, 10.6), "FPGA": (898e6, 0.336)},
    "syn_flood_detector": {"VM": (442e6, 5.04), "FPGA": (908e6, 0.135)},
}
"""Bit/s, and µs."""
_NODE, _CORE = "node", "FPGA"
_SCANS_ALL = "Ours decodes and scans the whole URL, a byte in each cycle. The paper's matchers take 64 characters."


def _requests(size: int) -> list[bytes]:
    """Those that the RTL is timed with, as the payload decides this function's cost."""
    return [Flow(bytes([10, 1, 0, client, 10, 2, 0, 1]), bytes([4, 0, 0, 80])).frame(size) for client in range(1, 17)]


def _mixed(name: str, series: str, source: Source, speeds: Mapping[int, Speed]) -> Iterator[Finding]:
    bps = sum(speeds) / sum(size / speed.bps for size, speed in speeds.items())
    yield point("throughput", series, source, TITLES[name], bps)
    times = [speed.latency_us for speed in speeds.values() if speed.latency_us is not None]
    yield point("latency", series, source, TITLES[name], fmean(times) if len(times) == len(speeds) else None)
    if len(times) < len(speeds):
        yield f"The machine was too busy to time the {TITLES[name]} on the node."


def _findings(run: Run) -> Iterator[Finding]:
    for name, stated in _STATED.items():
        software = on_the_node([name], SIZES, run.pick(3, 15), traffic=_requests if name == "sqli_detector" else int)
        yield from _mixed(name, _NODE, "measured", software)
        yield from _mixed(name, _CORE, "RTL", in_rtl([name], SIZES))
        for series, figures in stated.items():
            for panel, figure in zip(("throughput", "latency"), figures, strict=True):
                yield point(panel, f"CoNFV's {series}", "from the paper", TITLES[name], figure)


def _claims(name: str) -> Iterator[Claim]:
    title, sqli = TITLES[name], name == "sqli_detector"
    (_, software), (_, hardware) = _STATED[name].values()
    yield Claim(
        f"{title}: the circuit approaches this rate",
        "VI",
        "at least",
        10e9,
        "bps",
        lambda data: data.y("throughput", _CORE, title),
        _SCANS_ALL if sqli else "The core does not keep up with the shell.",
    )
    yield Claim(
        f"{title}: latency on the FPGA",
        "Table II",
        "at most",
        hardware,
        "us",
        lambda data: data.y("latency", _CORE, title),
        _SCANS_ALL if sqli else "Ours includes the shell, which parses NSH and queues at each port.",
    )
    yield Claim(
        f"{title}: software's latency over the FPGA's",
        "Table II",
        "about",
        software / hardware,
        "factor",
        lambda data: data.y("latency", _NODE, title) / data.y("latency", _CORE, title),
        "Our software polls with DPDK, and the paper's runs in VirtualBox. " + _SCANS_ALL * sqli,
    )


_FUNCTION = Axis("", "text")
TABLE_2 = Experiment(
    f"Each function runs on one polling core of the DPDK node, and in the Verilog at an assumed {ASSUMED_MHZ} MHz, "
    f"from port to port of the shell. Figures are for an equal mix of {len(SIZES)} sizes from {SIZES[0]} to "
    f"{SIZES[-1]:,} bytes, on established connections. Both SQL-injection detectors get requests whose URL fills the "
    f"packet. The node's throughput is by its busy time, and its latency the median at {PPS:,} packets a second, with "
    "memif's copies. The FPGA's latency is a lone packet's. No port limits ours, where the paper's have 1 Gbit/s.",
    [
        Panel(name="throughput", title="Throughput", x=_FUNCTION, y=Axis("At saturation", "bps")),
        Panel(name="latency", title="Latency", x=_FUNCTION, y=Axis("Mean over the sizes", "us", log=True)),
    ],
    _findings,
    [claim for name in _STATED for claim in _claims(name)],
)
