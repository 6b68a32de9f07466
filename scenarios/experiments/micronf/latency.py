"""Figures 8 and 9: the latency of functions that spin, in sequence and in parallel."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from functools import partial
from itertools import chain
from pathlib import Path
from statistics import correlation, fmean
from typing import NamedTuple

import numpy as np

from nfweave.dashboards.page import Axis
from nfweave.dashboards.reproduction import Panel
from nfweave.lab.bench import captures, rig
from nfweave.lab.bench.staging import AS_LISTED, burst_us, staged, two_cores
from nfweave.lab.replay.server import ServerRig, running_node
from nfweave.lab.replay.targets import Trial
from nfweave.lab.spinning import SPIN, build_plugin
from nfweave.models.units import MICROSECOND
from nfweave.scenarios.experiments.claims import Claim, Data
from nfweave.scenarios.experiments.experiment import Experiment, Finding
from nfweave.scenarios.experiments.micronf import measuring, pipelines
from nfweave.scenarios.experiments.micronf.measuring import Reading
from nfweave.scenarios.experiments.micronf.pipelines import LOAD, Costs
from nfweave.scenarios.experiments.run import Run, point

_BURST, _PACED = 64, 1024
_SEQUENCE, _PARALLEL = "In sequence", "In parallel"
_IDLE, _LOADED = "Idle, on two cores", f"At {LOAD:.0%} load, a core each"
_CALLS, _RINGS = "Calls on one core", "Rings between two cores"
_LENGTHS = {length: f"{length} functions" for length in (4, 5, 6)}
_CYCLES, _LATENCY = Axis("Cycles for each packet, in each function", "count"), Axis("Mean latency", "us")
_BURST_METHOD = (
    f"On two cores, a burst of {_BURST} packets of 64 bytes is timed through the otherwise idle node, with no NIC. One "
    "burst never needs more cores than its widest stage. Cycles are those of the processor's time-stamp counter. "
    "Cases take short turns, and each one's best counts."
)
_LOADED_METHOD = (
    f"The paper's core for each function, at {LOAD:.0%} of the most that it carries, is simulated with Poisson bursts. "
    "The time of a function, a ring and a fork come from measurements in the same run."
)


class _Case(NamedTuple):
    length: int
    cycles: int | None
    """With None, the functions swap MAC addresses."""
    rings: bool = True
    fork: tuple[int, ...] = ()


def _idle(run: Run, folder: Path, cases: Iterable[_Case]) -> dict[_Case, float]:
    """A burst's time. With rings, the functions take the two cores in turn."""
    capture = captures.write_flows(folder / "bursts.pcap", 4 * _BURST)
    with running_node([build_plugin("spin", folder)], cores=two_cores(), longest_sleep_us=0) as node:

        def timed(case: _Case) -> float:
            workers = [(place + 1) % 2 for place in range(case.length) if case.rings]
            with staged(node, _chain(case), workers, case.fork):
                return burst_us(node, capture, _BURST)

        return {case: min(times) for case, times in measuring.in_turns(run, cases, timed).items()}


def _paced(run: Run, folder: Path, cases: Iterable[_Case]) -> dict[_Case, float]:
    """A packet's mean time, in bursts under load on one core."""
    frames = list(captures.udp_frames(_BURST))
    with rig.metered([build_plugin("spin", folder)]) as meter:

        def timed(case: _Case) -> float:
            with closing(ServerRig(meter.node, _chain(case), style=AS_LISTED)) as own:
                own.start()
                bench = rig.Bench(meter, own)
                most = bench.cost(frames, repeats=3, packets=1024).pps
                played = bench.latency(
                    frames, LOAD * most, batches=4, packets=_PACED, train=_BURST, poisson=False
                ).batches
                return min(float(np.nanmean(each.taken)) for each in played) / MICROSECOND

        return {case: min(times) for case, times in measuring.in_turns(run, cases, timed).items()}


def _chain(case: _Case) -> Trial:
    if case.cycles is None:
        return measuring.repeated(case.length, "swap_macs")
    return measuring.repeated(case.length, *SPIN.blocks or (), settings={"cycles": case.cycles})


def _cycles(run: Run) -> Sequence[int]:
    return run.pick((100, 300, 500, 700), range(100, 800, 100))


def _calibration(run: Run, folder: Path) -> Iterator[Reading]:
    """No case has over two functions, so the simulated chains are predictions."""
    cases = {
        cycles: (_Case(1, cycles, False), _Case(2, cycles, False), _Case(2, cycles), _Case(2, cycles, fork=(0, 1)))
        for cycles in _cycles(run)
    }
    times = _idle(run, folder, chain.from_iterable(cases.values()))
    for cycles, own in cases.items():
        alone, calls, rings, forked = (times[case] for case in own)
        ring = max(rings - calls, 0) / 2
        costs = Costs(calls - alone, ring, max(forked - alone - ring, 0))
        yield from (("costs", name, cycles, each) for name, each in costs._asdict().items())


def _costs(run: Run) -> dict[int, Costs]:
    found = measuring.launched(run, _calibration)
    return {cycles: Costs(*(fmean(found["costs", name, cycles]) for name in Costs._fields)) for cycles in _cycles(run)}


def _costs_note(costs: Mapping[int, Costs]) -> str:
    ring, fork = fmean(each.ring for each in costs.values()), fmean(each.fork for each in costs.values())
    return (
        f"For a burst, a function takes from {costs[100].function:.1f} to {costs[700].function:.1f} µs, a ring "
        f"{ring:.2f}, and a fork and its join {fork:.2f} more."
    )


def _forked(run: Run, folder: Path) -> Iterator[Reading]:
    cases = {cycles: (_Case(4, cycles), _Case(4, cycles, fork=(1, 2))) for cycles in _cycles(run)}
    times = _idle(run, folder, chain.from_iterable(cases.values()))
    for cycles, (sequence, parallel) in cases.items():
        yield "idle", _SEQUENCE, cycles, times[sequence]
        yield "idle", _PARALLEL, cycles, times[parallel]
        yield "saved", _IDLE, cycles, 1 - times[parallel] / times[sequence]


def _parallelism(run: Run) -> Iterator[Finding]:
    yield from measuring.measured(measuring.launched(run, _forked))
    seeds = run.seeds(6, 12)
    for cycles, costs in run.once(_costs).items():
        means = []
        for series, widths in (_SEQUENCE, (1, 1, 1, 1)), (_PARALLEL, (1, 2, 1)):
            taken = np.array([pipelines.latencies(costs, widths, seed) for seed in seeds])
            means.append(taken.mean(axis=1))
            yield point("loaded", series, "simulated", cycles, means[-1].tolist(), seeds)
            for rank in 5, 95:
                ranked = np.percentile(taken, rank, axis=1).tolist()
                yield point("spread", f"{series}, {rank}th", "simulated", cycles, ranked, seeds)
        yield point("saved", _LOADED, "simulated", cycles, (1 - means[1] / means[0]).tolist(), seeds)
    yield point("saved", "Saves over", "from the paper", 700, 0.2)
    yield point("saved", "Saves under", "from the paper", 100, 0.1)
    yield _costs_note(run.once(_costs))


def _lengthened(run: Run, folder: Path) -> Iterator[Reading]:
    # An odd chain needs one more crossing, back to the first core.
    swaps = [_Case(length, None, rings) for rings in (True, False) for length in range(2, 12, 2)]
    for case, taken in _idle(run, folder, swaps).items():
        yield "length", _RINGS if case.rings else _CALLS, case.length, taken
    spinners = [_Case(length, cycles) for length in _LENGTHS for cycles in _cycles(run)]
    for panel, measure in ("idle", _idle), ("paced", _paced):
        for case, taken in measure(run, folder, spinners).items():
            yield panel, _LENGTHS[case.length], case.cycles or 0, taken


def _length(run: Run) -> Iterator[Finding]:
    yield from measuring.measured(measuring.launched(run, _lengthened))
    seeds = run.seeds(6, 12)
    for length, series in _LENGTHS.items():
        for cycles, costs in run.once(_costs).items():
            means = [float(pipelines.latencies(costs, [1] * length, seed).mean()) for seed in seeds]
            yield point("loaded", series, "simulated", cycles, means, seeds)
    yield _costs_note(run.once(_costs))


def _straightness(panel: str, series: Sequence[str], data: Data) -> float:
    """The least correlation of any of them with its x."""
    lines = [data.series(panel, each) for each in series]
    return min(correlation(list(map(float, line)), list(line.values())) for line in lines)


def _linear(text: str, panel: str, series: Sequence[str], why: str) -> Claim:
    ours = partial(_straightness, panel, series)
    return Claim(f"{text} (correlation)", "VII-B4", "about", 1, "number", ours, why, tolerance=0.02)


PARALLELISM = Experiment(
    "Four functions each spin for a set time on each packet. They run in sequence over rings, or with the middle two "
    "in parallel on the same buffers. The paper's also swap MAC addresses, which two cores cannot safely do to one "
    f"packet at once. {_BURST_METHOD} {_LOADED_METHOD}",
    [
        Panel(name="idle", title="A burst through the idle node, on two cores", x=_CYCLES, y=_LATENCY),
        Panel(name="saved", title="Mean latency saved", x=_CYCLES, y=Axis("Saved", "share")),
        Panel(name="loaded", title=_LOADED, x=_CYCLES, y=_LATENCY),
        Panel(name="spread", title=f"{_LOADED}: percentiles", x=_CYCLES, y=Axis("Latency", "us")),
    ],
    _parallelism,
    [
        Claim(
            "At 100 cycles, the parallel stage saves under 10% of the latency",
            "VII-B3",
            "at most",
            0.1,
            "share",
            lambda data: data.y("saved", _IDLE, 100),
            "The paper's latency includes two NICs and its queues, which dilute the saving. This has neither.",
        ),
        Claim(
            "At 700 cycles, it saves over 20%",
            "VII-B3",
            "at least",
            0.2,
            "share",
            lambda data: data.y("saved", _IDLE, 700),
            "At most a quarter can be saved. The fork and the join take some of that back, as they move a "
            "description of each packet between the cores' caches.",
        ),
    ],
)

LENGTH = Experiment(
    "Chains of MAC swaps, and of functions that spin for a set time on each packet, take two cores in turn, so that a "
    f"ring leads to each. {_BURST_METHOD} Under load, one core must send. So the chain is then called on the other, "
    f"behind a memif port, with runs of {_PACED // _BURST} evenly spaced bursts at {LOAD:.0%} of its measured rate. "
    f"{_LOADED_METHOD}",
    [
        Panel(name="length", title="(a) A burst through MAC swaps", x=Axis("Functions", "count"), y=_LATENCY),
        Panel(name="idle", title="(b) A burst through the idle node, on two cores", x=_CYCLES, y=_LATENCY),
        Panel(name="paced", title=f"At {LOAD:.0%} load, calls on one core", x=_CYCLES, y=_LATENCY),
        Panel(name="loaded", title=_LOADED, x=_CYCLES, y=_LATENCY),
    ],
    _length,
    [
        _linear(
            "Latency grows linearly with the chain's length",
            "length",
            [_RINGS],
            "A ring takes under a microsecond, so another process on either core shows.",
        ),
        _linear(
            "Latency grows linearly with the functions' cost",
            "idle",
            list(_LENGTHS.values()),
            "Another process took turns on the cores.",
        ),
        _linear(
            f"It still does at {LOAD:.0%} load, so no queue builds up",
            "paced",
            list(_LENGTHS.values()),
            "So near saturation, a pause of either core, or a rate that was measured a little high, leaves a queue.",
        ),
    ],
)
