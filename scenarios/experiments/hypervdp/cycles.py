"""Figure 13: a packet's cycles by the size of its burst, and the cycles of single primitives."""

from collections.abc import Iterator
from functools import partial
from statistics import median

import numpy as np

from nfweave.dashboards.page import Axis
from nfweave.dashboards.reproduction import Panel
from nfweave.lab.bench.pacing import Times, arrivals
from nfweave.lab.hypervisor import Hypervisor, over_ethernet, written
from nfweave.models.p4.allocation import Plane
from nfweave.nodes.p4.switch import Frame
from nfweave.scenarios.experiments.claims import Claim, Data
from nfweave.scenarios.experiments.experiment import Experiment, Finding
from nfweave.scenarios.experiments.hypervdp.contest import NATIVE, OURS, looped
from nfweave.scenarios.experiments.hypervdp.crossing import METHOD, Crossing, by_turns, crossings, typical
from nfweave.scenarios.experiments.hypervdp.workload import POLICIES, entry, plane, traffic
from nfweave.scenarios.experiments.run import Run, RunError, point

_BURSTS = 1, 2, 4, 8, 16, 32
_PPS, _PACKETS = 1e6, 1536
_TOTAL, _PORTS, _TABLES = "Total", "Input and output", "The hypervisor's tables"
PRIMITIVES = {
    "Modify a field": ("hdr.ethernet.src = value;", False, 33),
    "Modify with a mask": ("hdr.ethernet.src = hdr.ethernet.src & ~48w0xff00ff | value & 48w0xff00ff;", False, 39),
    "Add a header": ("hdr.tag.setValid(); hdr.tag.value = (bit<64>) value;", False, 51),
    "Remove a header": ("hdr.tag.setInvalid();", True, 45),
}
"""Its P4, whether the packet comes with the header, and the paper's cycles."""


def _cycles(rig: Crossing, frames: list[bytes], due: Times, rounds: int) -> float | None:
    """Of the turns that found work. A worker that is kept waiting finds longer bursts, so such rounds are left out."""
    hz, costs = rig.switch.call("hello")["hz"], []
    rig.load(frames, len(due))
    for _ in range(rounds):
        before = rig.switch.call("counts")["busy"]
        if not rig.send(due).disturbed:
            costs.append(hz * (rig.switch.call("counts")["busy"] - before) / len(due))
    return typical(costs)


def _bursts(run: Run) -> Iterator[Finding]:
    rng, frames, turns = np.random.default_rng(run.seed), traffic(64, run.seed), run.pick(4, 30)
    with crossings() as rigs:
        rigs[NATIVE].switch.host("wire", Plane({}, ports={0: 1}))
        rigs[OURS].switch.host("policy", plane(POLICIES[1]))
        for burst in _BURSTS:
            due = arrivals(rng, _PACKETS, _PPS, burst, poisson=False)
            total, ports = (_cycles(rigs[name], frames, due, 8 * turns) for name in (OURS, NATIVE))
            for series, cycles in {_TOTAL: total, _PORTS: ports, _TABLES: total and ports and total - ports}.items():
                yield point("cycles", series, "measured", burst, cycles)
            batches = by_turns({OURS: rigs[OURS]}, frames, due, turns)[OURS]
            yield point("delay", OURS, "measured", burst, typical(map(np.mean, batches)))


def acting(steps: str, *, tagged: bool, port: int) -> Plane:
    """One table, whose action every IPv4 frame from `port` takes."""
    declarations = (
        f"action act(bit<48> value) {{ {steps} }}"
        "table only { key = { hdr.ethernet.ether_type: exact; } actions = { act; NoAction; } }"
    )
    tables = {"only": {"entries": [entry({"ether_type": 0x800}, "act", value=0x0A0B0C0D0E0F)]}}
    guest = written(over_ethernet("only.apply();", declarations, tagged=tagged), tables=tables)
    return Plane({"guest": guest}, ports={0: port})


def _primitives(run: Run) -> Iterator[Finding]:
    frames = traffic(64, run.seed)
    with Hypervisor() as switch:
        hz = switch.call("hello")["hz"]
        for name, (steps, tagged, theirs) in PRIMITIVES.items():
            switch.host("without", acting("", tagged=tagged, port=0))
            switch.host("with", acting(steps, tagged=tagged, port=1))
            (plain,), (changed,) = switch.run(Frame(frames[0], port) for port in (0, 1))
            if plain.data == changed.data:
                raise RunError(f"{name} changed nothing")
            cost = partial(looped, switch, frames, 50_000)
            extra = median(cost(1) - cost(0) for _ in range(run.pick(15, 101)))
            yield point("primitives", OURS, "measured", name, hz * extra)
            yield point("primitives", "HyperVDP", "from the paper", name, theirs)


def _both(run: Run) -> Iterator[Finding]:
    yield from _bursts(run)
    yield from _primitives(run)


def _gain(data: Data, panel: str, series: str) -> float:
    return data.y(panel, series, _BURSTS[-1]) / data.y(panel, series, 1)


_BURST = Axis("Packets in a burst", "count", log=True)
CYCLES = Experiment(
    "An L2 switch gets 64-byte frames at 1 Mpps, in bursts of the size shown. Cycles are of the time-stamp counter, in "
    "the worker's turns that found work. Input and output is a pipeline that only forwards, and the tables are the "
    f"rest. The worker takes a burst to its end, so there is no queue between elements to measure. {METHOD} A "
    "primitive's cycles are the CPU time that it adds to a table's empty action: the median of rounds taken by turns.",
    [
        Panel(name="cycles", title="Cycles for a packet", x=_BURST, y=Axis("Cycles")),
        Panel(name="delay", title="Mean delay", x=_BURST, y=Axis("Delay", "us")),
        Panel(name="primitives", title="Cycles for a primitive", x=Axis("", "text"), y=Axis("Cycles", "count")),
    ],
    _both,
    [
        Claim(
            "The queues' share of the cycles, in bursts of 32",
            "V-B3",
            "about",
            0.8674,
            "share",
            None,
            "Our pipeline has no queues inside it.",
        ),
        Claim(
            "Cycles of input and tables in bursts of 32, over single packets'",
            "V-B3",
            "at most",
            1,
            "factor",
            partial(_gain, panel="cycles", series=_TOTAL),
            "Another process took turns on the worker's core.",
        ),
        Claim(
            "Delay in bursts of 32, over single packets'",
            "V-B3",
            "at least",
            1,
            "factor",
            partial(_gain, panel="delay", series=OURS),
            "Single packets at this rate keep the worker so busy that they queue too.",
        ),
        *(
            Claim(
                f"{name}: cycles",
                "V-B3",
                "at most",
                theirs,
                "count",
                partial(Data.y, panel="primitives", series=OURS, x=name),
                "A match can set one field itself. This takes further tables, and each is a lookup.",
            )
            for name, (_, _, theirs) in PRIMITIVES.items()
        ),
    ],
)
