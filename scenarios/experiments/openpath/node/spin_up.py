"""Figure 24: how long a running chain takes to gain a function."""

import time
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

from nfweave.dashboards.page import Axis
from nfweave.dashboards.reproduction import Panel
from nfweave.scenarios.experiments.claims import Claim
from nfweave.scenarios.experiments.experiment import Experiment, Finding
from nfweave.scenarios.experiments.openpath.node.functions import MONITOR, write_flows
from nfweave.scenarios.experiments.openpath.node.measuring import LONGEST
from nfweave.scenarios.experiments.openpath.node.server import Server
from nfweave.scenarios.experiments.run import Run, point

_INSIDE, _OUTSIDE = "In the switch", "In a new process"


def _growth(capture: Path, *, outside: bool, longest: int = LONGEST) -> list[float]:
    """The seconds that each function in turn takes to join."""
    times, stages = [], []
    with ExitStack() as stack:
        server = Server(stack, ())
        for number in range(longest):
            started, link = time.perf_counter(), f"process-{number}" if outside else None
            if link:
                server.launch(link)
            stages.append([server.deploy(MONITOR, link)])
            server.configure(stages)
            server.carry(capture)
            times.append(time.perf_counter() - started)
    return times


def _findings(run: Run) -> Iterator[Finding]:
    with TemporaryDirectory(prefix="nfweave-") as folder:
        capture = write_flows(Path(folder, "first.pcap"), 64, flows=1)
        _growth(capture, outside=False, longest=1)  # fills Python's caches
        for series in _INSIDE, _OUTSIDE:
            chains = [_growth(capture, outside=series == _OUTSIDE) for _ in range(run.pick(1, 10))]
            for length, times in enumerate(zip(*chains, strict=True), 1):
                yield point("delay", series, "measured", length, times)


SPIN_UP = Experiment(
    "A chain grows by one monitor at a time. Each is timed from the request until a packet has passed the whole new "
    "chain. That takes in the instance's tables and compiling the chain. Outside the switch it also takes in starting "
    "a DPDK process and its memif link, which stand for the paper's virtual machine. A full run grows ten chains.",
    [
        Panel(
            name="delay",
            title="From the request to the first packet",
            x=Axis("The new function's place in the chain", "count", from_zero=False),
            y=Axis("Delay", "seconds", log=True),
        )
    ],
    _findings,
    [
        Claim(
            "A function outside the switch takes longer to start, at the place where the two are nearest",
            "Section 7.4",
            "at least",
            1,
            "factor",
            lambda data: min(y / data.y("delay", _INSIDE, x) for x, y in data.series("delay", _OUTSIDE).items()),
            "A process starts far sooner than a virtual machine, and other work on the machine can hide the rest.",
        ),
        Claim(
            "In the switch the delay is constant: the sixth function, against the second",
            "Section 7.4",
            "about",
            1,
            "factor",
            lambda data: data.y("delay", _INSIDE, LONGEST) / data.y("delay", _INSIDE, 2),
            "The whole chain is compiled again, so that it can change at one instant. That grows with its length.",
        ),
    ],
)
