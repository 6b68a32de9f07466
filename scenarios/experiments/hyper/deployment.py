"""VII-B: the time to deploy a firewall."""

import time
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

from nfweave.dashboards.page import Axis
from nfweave.dashboards.reproduction import Panel
from nfweave.fpga.board.virtual import VirtualBoard
from nfweave.fpga.host.logic import Logic
from nfweave.lab.bench import trials
from nfweave.lab.bench.agents import started
from nfweave.models.devices import Kind
from nfweave.models.holdings import InstanceSpec
from nfweave.models.keys import make_keys
from nfweave.models.synthesis import ASSUMED_MHZ
from nfweave.scenarios.experiments.claims import Claim
from nfweave.scenarios.experiments.experiment import Experiment, Finding
from nfweave.scenarios.experiments.hyper import DEVICES
from nfweave.scenarios.experiments.run import Run, point

_RULES = [{"action": "allow", "proto": "tcp", "dst_port": 8000 + number} for number in range(16)]
_CONFIG = trials.chain("firewall").chain_config(["firewall"], (1, 2), {"firewall": {"rules": _RULES}})
_BOTH, _CONFIGURE, _LOGIC = "deploy and configure", "configure alone", "the logic's own time"
_FPGA = DEVICES["fpga"]


def _timed(kind: Kind, rounds: int) -> Iterator[tuple[float, float]]:
    """In µs: both calls, and the second alone. One more round comes first, to load the core or compile the program."""
    with TemporaryDirectory(prefix="nfweave-") as folder:
        make_keys(folder, [kind])
        with started(kind, kind, Path(folder), 1000) as device:
            device.heartbeat(1)
            for turn in range(rounds + 1):
                began = time.perf_counter()
                device.deploy(1, InstanceSpec("firewall", "firewall"))
                deployed = time.perf_counter()
                device.configure(1, "chain", _CONFIG)
                ended = time.perf_counter()
                device.configure(1, "chain", None)
                device.destruct(1, "firewall")
                if turn:
                    yield 1e6 * (ended - began), 1e6 * (ended - deployed)


def _cycles() -> int:
    with VirtualBoard() as board:
        logic, began = Logic(board, lambda _: None), board.models.state.cycle
        logic.start("firewall", "firewall", 0)
        logic.stage("chain", _CONFIG)()
        return int(board.models.state.cycle - began)


def _findings(run: Run) -> Iterator[Finding]:
    for kind, title in DEVICES.items():
        for series, times in zip((_BOTH, _CONFIGURE), zip(*_timed(kind, run.pick(5, 50)), strict=True), strict=True):
            yield point("time", series, "measured", title, times)
    yield point("time", _LOGIC, "RTL", _FPGA, _cycles() / ASSUMED_MHZ)
    yield point("time", "HYPER", "from the paper", _FPGA, 6100)


DEPLOYMENT = Experiment(
    f"A driver deploys a stateful firewall and configures it with {len(_RULES)} rules, which stand for the paper's 16 "
    "table entries. Each device is a process of its own. The FPGA is the Verilog under Verilator, behind its agent, "
    "and its region holds the firewall's core already, as the paper's board holds its pipeline. The measured time "
    f"includes simulating each cycle. The logic's own time is those cycles at an assumed {ASSUMED_MHZ} MHz, with no "
    "host and no PCIe. The server and the P4 switch are for comparison.",
    [Panel(name="time", title="Time to deploy a firewall", x=Axis("", "text"), y=Axis("Mean time", "us", log=True))],
    _findings,
    [
        Claim(
            "A hardware firewall is deployed and configured",
            "VII-B",
            "at most",
            6100,
            "us",
            lambda data: data.y("time", _BOTH, _FPGA),
            lambda data: (
                f"Verilator must simulate {data.y('time', _LOGIC, _FPGA) * ASSUMED_MHZ:,.0f} cycles, and the driver "
                f"and the agent are Python. The logic itself takes {data.y('time', _LOGIC, _FPGA):.0f} µs."
            ),
        )
    ],
)
