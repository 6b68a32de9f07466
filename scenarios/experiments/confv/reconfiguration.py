"""Figures 9 and 10: traffic while an FPGA changes its function."""

from collections import Counter
from collections.abc import Iterator
from functools import partial

from nfweave.dashboards.page import Axis
from nfweave.dashboards.reproduction import Mark, Panel
from nfweave.models.control import RECONFIGURATION
from nfweave.models.units import SECOND
from nfweave.scenarios.experiments.claims import Claim
from nfweave.scenarios.experiments.confv import swapping
from nfweave.scenarios.experiments.confv.swapping import CALM, CALM_SECONDS, FLOOD, SERVER, SQLI, SURGE, Swap
from nfweave.scenarios.experiments.experiment import Experiment, Finding
from nfweave.scenarios.experiments.run import Run, point

_NAMES = {SQLI: "SQLi", FLOOD: "DDoS"}
_MARKS = {"rebalance.started": "decided", "rebalance.loading": "loading", "operation.succeeded": "swapped"}
_NOTICING, _MAKING_WAY, _LOADING = "From the surge to the decision", "Making way", "Loading and steering"


def measured(swap: Swap) -> Iterator[Finding]:
    seconds = int(max(each[-1] for each in swap.sent.values()))
    for name, title in _NAMES.items():
        counts = Counter(int(when) for when, _ in swap.arrived[name])
        yield from (point("lab", title, "measured", second, counts[second]) for second in range(seconds))
        delivered = len({number for _, number in swap.arrived[name]})
        yield point("delivered", "nfweave", "measured", title, delivered / len(swap.sent[name]))
    times = [swap.events[kind] for kind in _MARKS]
    yield from (Mark(panel="lab", x=when, label=label) for when, label in zip(times, _MARKS.values(), strict=True))
    for step, start, end in zip((_NOTICING, _MAKING_WAY, _LOADING), (CALM_SECONDS, *times), times, strict=False):
        yield point("steps", "nfweave", "measured", step, end - start)


def simulated(reconfiguration: str, seconds: int) -> Iterator[Finding]:
    intervals = swapping.on_a_timeline(reconfiguration, seconds).intervals
    for name, title in _NAMES.items():
        for kind, device in (("server", "a server"), ("fpga", "the FPGA")):
            for each in intervals:
                served = each.served_bps.get(f"{name} on {kind}", 0)
                yield point("timeline", f"{title} on {device}", "simulated", each.start_s, served)


def _findings(reconfiguration: str, _: Run) -> Iterator[Finding]:
    load = RECONFIGURATION[reconfiguration] / SECOND
    yield from measured(swapping.in_a_lab(reconfiguration))
    yield from simulated(reconfiguration, round(load) + 10)
    yield point("steps", "CoNFV", "from the paper", _LOADING, load)


def _figure(reconfiguration: str, *more: Claim) -> Experiment:
    load, clock = RECONFIGURATION[reconfiguration] / SECOND, Axis("Time", "seconds")
    return Experiment(
        f"A SYN-flood (DDoS) detector has the FPGA, and an SQL-injection (SQLi) detector a server. At {CALM_SECONDS} s "
        f"the second's traffic grows from {CALM[SQLI]} to {SURGE}, and the service swaps the two by {reconfiguration} "
        "reconfiguration. In the lab the switches, nodes, service and Verilog are real, and numbered UDP packets stand "
        f"for the paper's traffic, one a second for each Mbit/s. Servers are slowed to the paper's {SERVER[SQLI]} and "
        f"{SERVER[FLOOD]}, and the virtual board waits the paper's {load:g} s to load a core. The slowed server builds "
        "a queue, which has 2 s to empty at the swap. The rest of it is lost, and what was held meanwhile comes out as "
        "a peak. The timeline runs the same policy at the paper's own rates, and has no queues.",
        [
            Panel(name="lab", title="Delivered in the lab", x=clock, y=Axis("Packets a second"), style="steps"),
            Panel(name="timeline", title="On a timeline", x=clock, y=Axis("Throughput", "bps"), style="steps"),
            Panel(name="steps", title="The steps, in the lab", x=Axis("", "text"), y=Axis("Time", "seconds")),
            Panel(name="delivered", title="Packets delivered in all", x=Axis("", "text"), y=Axis("Share", "share")),
        ],
        partial(_findings, reconfiguration),
        [
            Claim(
                "Software carries the DDoS detector's traffic through the swap: the share delivered",
                "VI",
                "about",
                1,
                "share",
                lambda data: data.y("delivered", "nfweave", _NAMES[FLOOD]),
                "The whole lab shares this machine's cores, and a device that is kept from them drops packets.",
                tolerance=0.01,
            ),
            Claim(
                f"A {reconfiguration} reconfiguration takes",
                "VI",
                "about",
                load,
                "seconds",
                None,
                lambda data: (
                    "The virtual board is given this time, as it has no bitstream to load. Starting the core, emptying "
                    f"the server's queue and steering add {data.y('steps', 'nfweave', _LOADING) - load:.1f} s to it."
                ),
            ),
            *more,
        ],
    )


FIGURE_9 = _figure("full")
FIGURE_10 = _figure(
    "partial",
    Claim("Partial reconfiguration is faster than full", "VII", "about", 5, "factor", None, "Both times are given."),
)
