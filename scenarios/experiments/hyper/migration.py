"""VII-C: how fast a firewall's flows migrate."""

from collections.abc import Iterator
from statistics import fmean

from nfweave.dashboards.page import Axis
from nfweave.dashboards.reproduction import Panel
from nfweave.lab.bench.moving import most_flows, moves
from nfweave.models.devices import Kind
from nfweave.scenarios.experiments.claims import Claim, Data
from nfweave.scenarios.experiments.experiment import Experiment, Finding
from nfweave.scenarios.experiments.hyper import DEVICES
from nfweave.scenarios.experiments.run import Run, point

_FLOWS = 30_000
_BOARDS = "FPGA to FPGA"


def _findings(run: Run) -> Iterator[Finding]:
    counts: dict[Kind, tuple[int, ...]] = {
        "fpga": (most_flows("fpga"), *run.pick((), (_FLOWS,))),
        "server": (most_flows("fpga"), *run.pick((_FLOWS,), (10_000, _FLOWS, 100_000))),
    }
    for kind, some in counts.items():
        series = f"{DEVICES[kind]} to {DEVICES[kind]}"
        for flows in some:
            made = list(moves(kind, kind, flows, 1 if run.quick or kind == "fpga" else 5, ["firewall"]))
            yield point("time", series, "measured", flows, [each.seconds for each in made])
            yield point("rate", series, "measured", flows, [flows / each.seconds for each in made])
        yield point("size", "nfweave", "measured", series, fmean(each.record_bytes for each in made))
    yield point("time", "HYPER", "from the paper", _FLOWS, 3.3)
    yield point("rate", "HYPER", "from the paper", _FLOWS, 9000)
    yield point("size", "HYPER", "from the paper", _BOARDS, 32)


def _rate(data: Data) -> float:
    rates = data.series("rate", _BOARDS)
    return rates[max(rates, key=float)]


_COUNT = Axis("Flows", "count", log=True)
_SIMULATED = "Each record is read and written through registers, and Verilator must simulate every cycle of that."
MIGRATION = Experiment(
    "The mediator moves a stateful firewall's established connections between two devices, each a process of its own "
    "behind its agent. An FPGA is the Verilog under Verilator, with tables as deep as the flows need. A quick run "
    "keeps to the default depth, and the first full one takes minutes to compile the deeper. "
    "The time runs from starting the new instance to releasing the held packets, with "
    "simulated switches and no traffic. The paper's leaves the new instance out. Every flow is then counted on the "
    "target.",
    [
        Panel(name="time", title="Time to migrate", x=_COUNT, y=Axis("Time", "seconds", log=True)),
        Panel(name="rate", title="Rate", x=_COUNT, y=Axis("Flows a second", "count", log=True)),
        Panel(name="size", title="What a flow's record takes", x=Axis("", "text"), y=Axis("Bytes")),
    ],
    _findings,
    [
        Claim(
            "Flows a second between FPGAs, in the largest move", "VII-C", "at least", 9000, "count", _rate, _SIMULATED
        ),
        Claim(
            f"{_FLOWS:,} flows move between FPGAs",
            "VII-C",
            "at most",
            3.3,
            "seconds",
            lambda data: data.y("time", _BOARDS, _FLOWS),
            _SIMULATED,
        ),
        Claim(
            "Bytes for each flow",
            "VII-C",
            "about",
            32,
            "number",
            lambda data: data.y("size", "nfweave", _BOARDS),
            "One format serves every kind of device. It has room for IPv6, a version and a hash, and 8 bytes a field.",
        ),
    ],
)
