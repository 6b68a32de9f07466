"""Figures 47 and 48: the node, laid out as each of four platforms lays out a chain."""

from collections.abc import Iterator

from nfweave.dashboards.page import Axis
from nfweave.dashboards.reproduction import Panel
from nfweave.scenarios.experiments.claims import Claim, Data
from nfweave.scenarios.experiments.experiment import Experiment, Finding
from nfweave.scenarios.experiments.openpath.node import measuring
from nfweave.scenarios.experiments.openpath.node.functions import FIREWALL, spinner
from nfweave.scenarios.experiments.openpath.node.layouts import Case, Layout
from nfweave.scenarios.experiments.openpath.node.measuring import LENGTH_AXIS, RATE_AXIS, by_layout, latencies, rates
from nfweave.scenarios.experiments.openpath.node.more_cores import SIMULATION_METHOD, Costs, calibration
from nfweave.scenarios.experiments.run import Run, point

_OURS, *_OTHERS = _LAYOUTS = Layout.PARALLEL, Layout.RINGS, Layout.CALLS, Layout.PROCESSES
_MANNERS = (
    "The other platforms are not run. The node is laid out in their manner: in parallel as OpenPATH, over rings as "
    "OpenNetVM, by calls on one core as Metron, and with a copy to another process and back for each function as "
    "NFVnice."
)
_LINE = 10e9 * 64 / 84
"""The 64-byte frames that 10 Gbit/s Ethernet carries."""
_LIGHT, _HEAVY = 300, 3000


def _length(run: Run) -> Iterator[Finding]:
    cases = [Case((FIREWALL,) * length, layout) for layout in _LAYOUTS for length in measuring.lengths(run)]
    results = rates(run, [*cases, *calibration(FIREWALL)])
    yield from by_layout("rate", {case: results[case] for case in cases}, lambda case: case.length)
    costs = Costs.of("rate", FIREWALL, results)
    for case in (case for case in cases if case.layout in (Layout.PARALLEL, Layout.RINGS)):
        yield point("rate", case.layout.value, "simulated", case.length, costs.simulate(case))
    yield costs.described(results)


def _parallel_rate(data: Data, length: int) -> float:
    return data.y("rate", _OURS, length, "simulated")


_ONE_CORE_FORKS = "One core forks and joins every lane, so each lane lowers the rate. The notes have its cost."

LENGTH = Experiment(
    f"Chains of a stateless firewall with 200 rules get 64-byte packets. {_MANNERS} {SIMULATION_METHOD} "
    f"{measuring.RATE_METHOD} {measuring.LAUNCH_METHOD}",
    [Panel(name="rate", title="Rate of 64-byte packets", x=LENGTH_AXIS, y=RATE_AXIS)],
    _length,
    [
        Claim(
            "Six functions in parallel carry this share of a 10 Gbit/s line",
            "Section 7.11.1",
            "at least",
            0.95,
            "share",
            lambda data: _parallel_rate(data, measuring.LONGEST) / _LINE,
            _ONE_CORE_FORKS,
        ),
        Claim(
            "The rate is steady: six functions in parallel, against one",
            "Section 7.11.1",
            "about",
            1,
            "factor",
            lambda data: _parallel_rate(data, measuring.LONGEST) / _parallel_rate(data, 1),
            f"{_ONE_CORE_FORKS} The paper's rate is held level by its line.",
        ),
        Claim(
            "With copies to another process, one function keeps this share of the rate",
            "Section 7.11",
            "about",
            0.95,
            "share",
            lambda data: data.y("rate", Layout.PROCESSES, 1) / data.y("rate", _OURS, 1, "measured"),
            "The copies cost more than this firewall does, and no line hides that here.",
        ),
    ],
)


def _complexity(run: Run) -> Iterator[Finding]:
    cycles = {spinner(each): each for each in run.pick((_LIGHT, 1200, _HEAVY), range(_LIGHT, _HEAVY + 1, 300))}
    cases = [Case((function,) * 2, layout) for layout in _LAYOUTS for function in cycles]
    yield from by_layout("latency", latencies(run, cases), lambda case: cycles[case.functions[0]])


def _saving(data: Data, cycles: int) -> float:
    return 1 - data.y("latency", _OURS, cycles) / min(data.y("latency", other, cycles) for other in _OTHERS)


_BOTH_CORES = "Two functions in parallel can save half at most, and only while both cores are free of other work."

COMPLEXITY = Experiment(
    "Two instances of a plug-in each spend a set number of the clock's cycles on every 64-byte packet. "
    f"{_MANNERS} {measuring.LATENCY_METHOD} {measuring.LAUNCH_METHOD}",
    [Panel(name="latency", title="Two functions", x=Axis("Cycles for a packet", "count"), y=measuring.LATENCY_AXIS)],
    _complexity,
    [
        Claim(
            "Latency that parallelism saves at 3,000 cycles, against the best of the others",
            "Section 7.11.2",
            "about",
            0.45,
            "share",
            lambda data: _saving(data, _HEAVY),
            _BOTH_CORES,
        ),
        Claim(
            "The saving is larger at 3,000 cycles than at 300, by",
            "Section 7.11.2",
            "at least",
            0,
            "share",
            lambda data: _saving(data, _HEAVY) - _saving(data, _LIGHT),
            _BOTH_CORES,
        ),
    ],
)
