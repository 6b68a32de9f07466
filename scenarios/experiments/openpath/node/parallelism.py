"""Figures 32 to 34: like functions in sequence, in parallel, and in parallel on copies of the headers."""

from collections.abc import Iterator
from functools import partial
from statistics import fmean

from nfweave.dashboards.page import Axis
from nfweave.dashboards.reproduction import Panel, Source
from nfweave.scenarios.experiments.claims import Claim, Data
from nfweave.scenarios.experiments.experiment import Experiment, Finding
from nfweave.scenarios.experiments.openpath.node import functions, measuring
from nfweave.scenarios.experiments.openpath.node.functions import FORWARDER, IDS, spinner
from nfweave.scenarios.experiments.openpath.node.layouts import Case, Layout
from nfweave.scenarios.experiments.openpath.node.measuring import LATENCY_AXIS, RATE_AXIS, by_layout, latencies, rates
from nfweave.scenarios.experiments.openpath.node.more_cores import SIMULATION_METHOD, Costs, calibration
from nfweave.scenarios.experiments.run import Run, point

_MODES = Layout.RINGS, Layout.PARALLEL, Layout.COPYING
"""Of the paper's Figure 31."""
_SEVEN = FORWARDER, functions.FIREWALL, functions.MONITOR, functions.SYNAPSES, functions.NAT, IDS, functions.VPN
_DEGREES = 2, 3, 4, 5
_SHAPES = (4,), (1, 3), (2, 2), (1, 2, 1), (1, 1, 2), (1, 1, 1, 1)
_HEAVY = spinner(3000)
_NAMES, _SIZE_AXIS, _DEGREE_AXIS = (
    Axis("", "text"),
    Axis("Packet size, bytes", "count"),
    Axis("IDSs", "count", from_zero=False),
)
_HOW = f"{measuring.LATENCY_METHOD} {measuring.RATE_METHOD} {measuring.LAUNCH_METHOD}"
_HANDOVER = (
    "Here a function takes some tens of nanoseconds for a small packet, so handing a burst to another core and joining "
    "it again costs about as much as it saves."
)


def _saving(data: Data, panel: str, layout: Layout, x: float | str, source: Source = "measured") -> float:
    """The share of the latency in sequence that the layout saves."""
    return 1 - data.y(panel, layout, x, source) / data.y(panel, Layout.RINGS, x, source)


def _forwarders(run: Run) -> list[Case]:
    sizes = run.pick((64, 512, 1500), (64, 128, 256, 512, 1024, 1500))
    return [Case((FORWARDER,) * 2, layout, size) for layout in _MODES for size in sizes]


def _functions(run: Run) -> Iterator[Finding]:
    pairs = [Case((function,) * 2, layout) for layout in _MODES for function in _SEVEN]
    safe = [case for case in pairs if case.safe]
    yield from by_layout("latency", latencies(run, safe), lambda case: case.functions[0].name)
    loaded = rates(run, [*safe, *_forwarders(run)])
    yield from by_layout("rate", {case: loaded[case] for case in safe}, lambda case: case.functions[0].name)
    yield from by_layout("sizes", {case: loaded[case] for case in _forwarders(run)}, lambda case: case.size)
    if refused := dict.fromkeys(case.functions[0].name for case in pairs if not case.safe):
        yield (
            f"{' and '.join(refused)} run only in sequence. The second of a pair reads what the first writes, so in "
            "parallel they would give other packets."
        )


FUNCTIONS = Experiment(
    "Two instances of a function run on two cores of the node, with 64-byte packets. The paper names only its "
    "forwarder, IDS and VPN. Our forwarder checks the IP header, and our firewall has 200 rules and no state. "
    "Copies are of the headers. They are forced, and so are forks that the compiler would not think worth it. "
    f"{_HOW}",
    [
        Panel(name="latency", title="(a) Latency of a pair", x=_NAMES, y=LATENCY_AXIS),
        Panel(name="rate", title="(b) Rate of a pair", x=_NAMES, y=RATE_AXIS),
        Panel(name="sizes", title="(c) Rate of two forwarders", x=_SIZE_AXIS, y=RATE_AXIS),
    ],
    _functions,
    [
        Claim(
            "Parallelism saves a larger share of the IDS's latency than of the forwarder's, by",
            "Section 7.6.1",
            "at least",
            0,
            "share",
            lambda data: (
                _saving(data, "latency", Layout.PARALLEL, IDS.name)
                - _saving(data, "latency", Layout.PARALLEL, FORWARDER.name)
            ),
            _HANDOVER,
        ),
        Claim(
            "Rate of two forwarders in parallel, at the worst size",
            "Section 7.6.1",
            "at least",
            9.6e9,
            "bps",
            lambda data: min(data.series("sizes", Layout.PARALLEL).values()),
            "One core reads, forks, joins and sends every packet. The paper's figure must count Ethernet's gaps, as a "
            "10 Gbit/s line carries only 7.6 Gbit/s of 64-byte frames. Ours counts the frames.",
        ),
    ],
)


def _degrees(run: Run) -> Iterator[Finding]:
    yield from by_layout("sizes", latencies(run, _forwarders(run)), lambda case: case.size)
    cases = [Case((IDS,) * degree, layout) for layout in _MODES for degree in _DEGREES]
    measured = [*cases, *calibration(IDS)]
    timed, loaded = latencies(run, measured), rates(run, measured)
    for costs, results in (Costs.of("latency", IDS, timed), timed), (Costs.of("rate", IDS, loaded), loaded):
        for case in cases:
            yield point(costs.figure, case.layout.value, "measured", case.length, results[case])
        for case in cases:
            yield point(costs.figure, case.layout.value, "simulated", case.length, costs.simulate(case))
        yield costs.described(results)


def _kept_rate(data: Data) -> float:
    found = data.series("rate", Layout.PARALLEL, "simulated")
    return found[_DEGREES[-1]] / found[_DEGREES[0]]


DEGREES = Experiment(
    "Two forwarders get packets of each size, and then two to five IDSs get 64-byte packets. The paper does not state "
    f"its highest degree. {SIMULATION_METHOD} {_HOW}",
    [
        Panel(name="sizes", title="(a) Latency of two forwarders", x=_SIZE_AXIS, y=LATENCY_AXIS),
        Panel(name="latency", title="(b) Latency by degree", x=_DEGREE_AXIS, y=LATENCY_AXIS),
        Panel(name="rate", title="(c) Rate by degree", x=_DEGREE_AXIS, y=RATE_AXIS),
    ],
    _degrees,
    [
        *(
            Claim(
                f"Latency that five IDSs save in parallel, {copies} copies",
                "Section 7.6.2",
                "about",
                stated,
                "share",
                partial(_saving, panel="latency", layout=layout, x=_DEGREES[-1], source="simulated"),
                "The saving depends on the degree, which the paper does not state, and on what an IDS costs beside "
                "a ring and a lane. The notes have ours.",
            )
            for layout, copies, stated in ((Layout.PARALLEL, "without", 0.55), (Layout.COPYING, "with", 0.35))
        ),
        Claim(
            "The rate stays the same: five IDSs in parallel, against two",
            "Section 7.6.2",
            "about",
            1,
            "factor",
            _kept_rate,
            "One core forks and joins every lane, and runs one of them too. The paper's may be held level by its line.",
        ),
    ],
)


def _shape(widths: tuple[int, ...]) -> str:
    return " → ".join(map(str, widths))


def _structures(run: Run) -> Iterator[Finding]:
    for function in IDS, _HEAVY:
        cases = [Case((function,) * 4, Layout.PARALLEL, widths=widths) for widths in _SHAPES]
        results = latencies(run, [*cases, *calibration(function)])
        costs = Costs.of("latency", function, results)
        for case in cases:
            yield point(function.name, "Two cores", "measured", _shape(case.widths), results[case])
            yield point(function.name, "Four cores", "simulated", _shape(case.widths), costs.simulate(case))
        yield f"{function.name}: {costs.described(results)}"


def _least_growth(data: Data, panel: str) -> float:
    """Of the graphs' mean latency, from one stage to two and from two to three."""
    found = data.series(panel, "Four cores")
    one, two, three = (fmean(found[_shape(each)] for each in _SHAPES if len(each) == n) for n in (1, 2, 3))
    return min(two / one, three / two)


STRUCTURES = Experiment(
    "Four like functions are put in stages, so `1 → 2 → 1` has two side by side in the middle. Packets have 64 bytes. "
    "The paper gives its graphs only as a picture, and does not name their function. We take the IDS, and a plug-in "
    f"as heavy as the paper's heaviest. {SIMULATION_METHOD} {measuring.LATENCY_METHOD} {measuring.LAUNCH_METHOD}",
    [
        Panel(name=each.name, title=title, x=Axis("Functions in each stage", "text"), y=LATENCY_AXIS)
        for each, title in ((IDS, "Four IDSs"), (_HEAVY, f"Four functions of {_HEAVY.name}"))
    ],
    _structures,
    [
        Claim(
            f"Shorter graphs are faster ({each.name}): the least that a stage more multiplies latency by, up to three",
            "Section 7.6.3",
            "at least",
            1,
            "factor",
            partial(_least_growth, panel=each.name),
            _HANDOVER,
        )
        for each in (IDS, _HEAVY)
    ],
)
