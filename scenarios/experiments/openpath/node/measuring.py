"""Each case's latency and rate on the node."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

from nfweave.dashboards.page import Axis
from nfweave.dashboards.reproduction import Point
from nfweave.lab.bench.looping import ports
from nfweave.lab.bench.staging import burst_us, carried_pps
from nfweave.lab.spinning import build_plugin
from nfweave.scenarios.experiments.openpath.node.functions import FLOWS, write_flows
from nfweave.scenarios.experiments.openpath.node.layouts import Case
from nfweave.scenarios.experiments.openpath.node.server import cores_for, polling
from nfweave.scenarios.experiments.run import Run, point

BURST, LONGEST = 32, 6
TURNS, TURN_SECONDS = 4, 0.015
"""Of a rate. A turn is long beside the time that a ring takes to empty."""
Results = dict[Case, list[float]]
"""A value for each launch of the node."""

LATENCY_AXIS, RATE_AXIS, LENGTH_AXIS = (
    Axis("Latency", "us"),
    Axis("Rate", "bps"),
    Axis("Functions", "count", from_zero=False),
)
LATENCY_METHOD = (
    f"A latency is the time that a burst of {BURST} UDP packets takes through the otherwise idle server, with no NIC."
)
RATE_METHOD = (
    f"A rate is what leaves by a null port while a capture of {FLOWS:,} UDP flows loops into another as fast as the "
    "first core copies it. No line limits it. What a full ring refuses is dropped, at some cost to that core."
)
LAUNCH_METHOD = (
    "Each value is the best of several short turns, and a full run gives the mean of five launches. On a virtual "
    "machine, the cost of crossing cores can change severalfold as the host moves them."
)


def launches(run: Run) -> int:
    return run.pick(1, 5)


def lengths(run: Run) -> Iterable[int]:
    return run.pick((1, 2, 4, LONGEST), range(1, LONGEST + 1))


def latencies(run: Run, cases: Iterable[Case]) -> Results:
    """In µs."""
    return _measured(run, cases, looping=False)


def rates(run: Run, cases: Iterable[Case]) -> Results:
    """In bit/s of the frames that came in."""
    return _measured(run, cases, looping=True)


def by_layout(panel: str, results: Results, x: Callable[[Case], float | str]) -> Iterator[Point]:
    return (point(panel, case.layout.value, "measured", x(case), values) for case, values in results.items())


def _measured(run: Run, cases: Iterable[Case], *, looping: bool) -> Results:
    found: Results = {case: [] for case in cases}
    sharing = defaultdict(list)
    for case in found:
        sharing[cores_for(case.layout), case.size * looping].append(case)
    with TemporaryDirectory(prefix="nfweave-") as name:
        folder = Path(name)
        captures = {size: write_flows(folder / f"{size}.pcap", size) for size in {case.size for case in found}}
        plugins = [build_plugin("spin", folder)] if any(each.spins for case in found for each in case.functions) else []
        turns = list(sharing.items()) * launches(run)
        for number, ((cores, size), own) in enumerate(turns):
            run.progress("Measuring the node", number / len(turns))
            with polling(cores, ports(captures[size]) if looping else (), plugins) as server:
                for case in own:
                    with server.running(case):
                        if looping:
                            found[case].append(8 * size * carried_pps(server.node, TURNS, TURN_SECONDS))
                        else:
                            server.carry(captures[case.size])
                            found[case].append(burst_us(server.node, captures[case.size], BURST))
    return found
