"""Figure 4: a function, and chains of them, in hardware and in software."""

import random
import string
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from statistics import fmean

from nfweave.dashboards.page import Axis
from nfweave.dashboards.reproduction import Panel, Source
from nfweave.lab.bench.samples import RULES
from nfweave.lab.bench.speeds import PPS, Speed, in_rtl, on_the_node
from nfweave.models.synthesis import ASSUMED_MHZ
from nfweave.scenarios.experiments.claims import Claim, Data
from nfweave.scenarios.experiments.experiment import Experiment, Finding
from nfweave.scenarios.experiments.run import Run, point

_HARDWARE, _SOFTWARE, _HYBRID = "FPGA", "DPDK", "FPGA's cycles, then DPDK"
_CHAIN = "firewall", "nat", "elephant_detector"
_SIZES = 64, 128, 256, 512, 1024, 1500
_PORT_BPS, _FRAMING_BYTES = 10e9, 24
_PATTERNS = 100


def patterns(seed: int) -> dict[str, str]:
    """Each is two words with a gap between them, and none matches the traffic."""
    rng = random.Random(seed)

    def word() -> str:
        return "".join(rng.choices(string.ascii_lowercase, k=rng.randint(4, 8)))

    return {f"pattern_{number}": f"(?i){word()}[^\\r\\n]{{0,16}}{word()}" for number in range(_PATTERNS)}


def _software(run: Run, *functions: str) -> dict[int, Speed]:
    settings = {"ids": {"patterns": patterns(run.seed), "built_in": False}} if "ids" in functions else None
    return on_the_node(functions, _SIZES, run.pick(3, 15), settings)


def _hardware_chain(_: Run) -> dict[int, Speed]:
    return in_rtl(_CHAIN, _SIZES)


def _points(series: str, source: Source, speeds: Mapping[int, Speed]) -> Iterator[Finding]:
    for size, speed in speeds.items():
        yield point("latency", series, source, size, speed.latency_us)
        yield point("jitter", series, source, size, speed.jitter_us)
        yield point("throughput", series, source, size, speed.bps)
        yield point("port", series, source, size, min(speed.bps, _PORT_BPS * size / (size + _FRAMING_BYTES)))
    if sizes := [str(size) for size, speed in speeds.items() if speed.jitter_us is None]:
        yield f"The machine was too busy to time {series} in full at {', '.join(sizes)} bytes."


def _firewall(run: Run) -> Iterator[Finding]:
    yield from _points(_HARDWARE, "RTL", in_rtl(["firewall"], _SIZES))
    yield from _points(_SOFTWARE, "measured", _software(run, "firewall"))


def _chain(run: Run) -> Iterator[Finding]:
    yield from _points(_HARDWARE, "RTL", run.once(_hardware_chain))
    yield from _points(_SOFTWARE, "measured", _software(run, *_CHAIN))


def in_series(first: Speed, then: Speed) -> Speed:
    delays = [None if a is None or b is None else a + b for a, b in zip(first[:2], then[:2], strict=True)]
    return Speed(delays[0], delays[1], min(first.bps, then.bps))


def _hybrid(run: Run) -> Iterator[Finding]:
    board, inspection = run.once(_hardware_chain), _software(run, "ids")
    yield from _points(_HYBRID, "measured", {size: in_series(board[size], inspection[size]) for size in _SIZES})
    yield from _points(_SOFTWARE, "measured", _software(run, *_CHAIN, "ids"))


def _ratio(panel: str, over: str, under: str, of: Callable[[Sequence[float]], float], data: Data) -> float:
    return of([data.y(panel, over, size) / data.y(panel, under, size) for size in _SIZES])


_SIZE = Axis("Frame, bytes", "count")
_PANELS = (
    Panel(name="latency", title="Latency", x=_SIZE, y=Axis("Median", "us")),
    Panel(name="jitter", title="Jitter", x=_SIZE, y=Axis("10th to 90th percentile", "us")),
    Panel(name="throughput", title="Throughput", x=_SIZE, y=Axis("At saturation", "bps", log=True)),
    Panel(name="port", title="Throughput, cut to the paper's 10 Gbit/s port", x=_SIZE, y=Axis("At saturation", "bps")),
)
_SET_UP = (
    " Packets belong to established TCP connections. The FPGA's figures are cycles from port to port of its shell, at "
    f"an assumed {ASSUMED_MHZ} MHz, and its latency is a lone packet's. The node runs all its functions to completion "
    f"on one polling core, behind a memif port, and its firewall has {RULES} rules. Its throughput is by that core's "
    f"busy time, and its latency is at an even {PPS:,} packets a second. Neither side has a NIC or a MAC, which the "
    "paper's times include."
)
_KEEPS_UP = Claim(
    "DPDK is as fast as hardware on a 10 Gbit/s port: its share, at the worst size",
    "VII-A",
    "about",
    1,
    "share",
    partial(_ratio, "port", _SOFTWARE, _HARDWARE, min),
    "One core of this machine cannot fill the port with the smallest frames, while it also does memif's copies.",
    tolerance=0.1,
)
_SAVES_LITTLE = (
    "The node runs a chain to completion, so moving three light functions saves only their own work, and inspection "
    "stays. In the paper each is a virtual machine, and moving it also saves a trip through a switch."
)

FIGURE_4A = Experiment(
    "A stateful firewall runs in the Verilog and on the DPDK node." + _SET_UP,
    _PANELS,
    _firewall,
    [
        Claim(
            "DPDK's latency over hardware's, on average over the sizes",
            "VII-A",
            "about",
            6.4,
            "factor",
            partial(_ratio, "latency", _SOFTWARE, _HARDWARE, fmean),
            "The paper says 5.4 times higher, or 6.4 times in all, from port to port of real cards. With no NIC on "
            "either side, ours sets a short pipeline against two copies and a hand-over between cores.",
        ),
        _KEEPS_UP,
        Claim(
            "Software without DPDK has this many times hardware's latency",
            "VII-A",
            "at least",
            119,
            "factor",
            None,
            "nfweave has no function that runs without DPDK.",
        ),
    ],
)
FIGURE_4B = Experiment(
    "A chain of a firewall, a NAT and an elephant detector runs in three regions of the FPGA, and on the DPDK node."
    + _SET_UP,
    _PANELS,
    _chain,
    [
        Claim(
            "The DPDK chain's latency is above the hardware chain's: their ratio, at the closest size",
            "VII-A",
            "at least",
            1,
            "factor",
            partial(_ratio, "latency", _SOFTWARE, _HARDWARE, min),
            "The node runs the chain to completion, and no NIC's latency is counted.",
        ),
        _KEEPS_UP,
    ],
)
FIGURE_4C = Experiment(
    f"The chain of Figure 4b ends in deep inspection with {_PATTERNS} regular expressions, which only the node runs. "
    "The hybrid chain adds the RTL's cycles for the first three functions to the node's measured time for the last, "
    "as Verilator is too slow to feed a node in real time. The link between the two is not counted." + _SET_UP,
    _PANELS,
    _hybrid,
    [
        Claim(
            "The hybrid chain cuts latency, at the size where it gains least",
            "VII-A",
            "at least",
            0.4,
            "share",
            lambda data: 1 - _ratio("latency", _HYBRID, _SOFTWARE, max, data),
            _SAVES_LITTLE,
        ),
        Claim(
            "The same, where it gains most",
            "VII-A",
            "about",
            0.67,
            "share",
            lambda data: 1 - _ratio("latency", _HYBRID, _SOFTWARE, min, data),
            _SAVES_LITTLE,
        ),
    ],
)
