"""Figure 6: one MAC swap, by packet size."""

from collections.abc import Iterator
from pathlib import Path

from nfweave.dashboards.page import Axis
from nfweave.dashboards.reproduction import Panel
from nfweave.lab.bench.staging import two_cores
from nfweave.scenarios.experiments.claims import Claim
from nfweave.scenarios.experiments.experiment import Experiment, Finding
from nfweave.scenarios.experiments.micronf import measuring
from nfweave.scenarios.experiments.micronf.measuring import LINE, LINE_MPPS, MPPS, Reading
from nfweave.scenarios.experiments.run import Run, point

_APART, _TOGETHER = "Rx and the swap on two cores", "Both on one core"
_FRAMING = 20
"""A frame's preamble and gap, in bytes."""
_SIZE = Axis("Packet size, bytes", "count")


def _sizes(run: Run) -> tuple[int, ...]:
    return run.pick((64, 512, 1500), (64, 128, 256, 512, 768, 1024, 1280, 1500))


def _launch(run: Run, folder: Path) -> Iterator[Reading]:
    swap = measuring.repeated(1, "swap_macs")
    for size in _sizes(run):
        with measuring.looped(folder, two_cores(), size) as node:
            for series, rate in measuring.mpps(run, node, {_APART: (swap, [1]), _TOGETHER: (swap, [0])}).items():
                yield "packets", series, size, rate
                yield "bits", series, size, 8e6 * rate * (size + _FRAMING)


def _findings(run: Run) -> Iterator[Finding]:
    yield from measuring.measured(measuring.launched(run, _launch))
    yield point("packets", LINE, "from the paper", 64, LINE_MPPS)
    yield from (point("bits", LINE, "from the paper", size, 10e9) for size in _sizes(run))


BASELINE = Experiment(
    "One core runs the Rx service and hands each burst over a ring to another, which swaps MAC addresses and sends. "
    f"The node's default is to do all that on one. {measuring.RATE_METHOD} The port copies each frame, as a NIC "
    f"would not. Bits include {_FRAMING} bytes of framing for each packet.",
    [
        Panel(name="packets", title="Packets", x=_SIZE, y=MPPS),
        Panel(name="bits", title="Bits", x=_SIZE, y=Axis("Rate on a wire", "bps", log=True)),
    ],
    _findings,
    [
        Claim(
            "A MAC swap on its own core reaches line rate for 64-byte packets, in Mpps",
            "VII-B1",
            "at least",
            LINE_MPPS,
            "number",
            lambda data: data.y("packets", _APART, 64),
            "Each packet's frame, buffer and description move between two cores' caches, and the buffer back again. "
            "That takes longest between cores that share none.",
        )
    ],
)
