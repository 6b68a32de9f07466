"""Figure 42: mice beside elephants on one worker of the node, in order of arrival and with mice first."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from itertools import product
from statistics import fmean, median
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from nfweave.dashboards.page import Axis
from nfweave.dashboards.reproduction import Panel
from nfweave.lab.bench import trials
from nfweave.lab.bench.pacing import Times, calmest
from nfweave.lab.bench.rig import Bench, bench
from nfweave.lab.conformance.frames import Frame
from nfweave.models.policies import Edges
from nfweave.models.units import MICROSECOND, MILLISECOND, SECOND
from nfweave.scenarios.experiments.claims import Claim, Data
from nfweave.scenarios.experiments.experiment import Experiment, Finding
from nfweave.scenarios.experiments.run import Run, RunError, point

_FIFO, _FIRST = "In order of arrival", "Mice first"
_ELEPHANTS, _TRAINS, _TRAIN = 4, 28, 128
_MICE = 16 * _TRAINS
_LARGE, _SMALL, _HEADERS = 1500, 200, 42
_PAGE = b'<p class="offer">Select a product for delivery, or search the list of garden and kitchen items.</p>\n' * 15
_BUSY, _OVERLOAD = 0.8, 1.5
_BATCHES = 3


class _Batch(NamedTuple):
    mice: Times
    elephants: Times
    disturbed: bool
    ns: float
    """Until its last packet was back."""


class _Mix:
    """Trains of elephants and single mice, each a Poisson stream."""

    def __init__(self, rig: Bench, seed: int) -> None:
        self._rig, self._rng = rig, np.random.default_rng(seed)
        senders = self._rng.permutation([*np.arange(_TRAINS) % _ELEPHANTS, *_ELEPHANTS + np.arange(_MICE)])
        self._sizes = np.where(senders < _ELEPHANTS, _TRAIN, 1)
        self._flows = np.repeat(senders, self._sizes)
        frames = {flow: _frame(flow) for flow in senders.tolist()}
        _, self._lengths = rig.write([frames[flow] for flow in self._flows.tolist()], len(self._flows))

    def play(self, span: float) -> _Batch:
        """Over that many ns. A batch that another process disturbs is sent again."""
        due = np.repeat(np.sort(self._rng.random(len(self._sizes))) * span, self._sizes)
        (played,) = calmest(partial(self._rig.play, due, self._lengths), 1)
        if overtaken(played.order, self._flows):
            raise RunError("a packet overtook another of its flow")
        taken, elephant = played.taken, self._flows < _ELEPHANTS
        return _Batch(taken[~elephant], taken[elephant], played.disturbed, float(np.nanmax(due + taken)))


def _frame(flow: int) -> bytes:
    payload = _PAGE[: (_LARGE if flow < _ELEPHANTS else _SMALL) - _HEADERS]
    return Frame("10.0.0.1", "198.18.0.1", src_port=1024 + flow, dst_port=443, payload=payload).build()


def overtaken(order: NDArray[np.int64], flows: NDArray[np.int64]) -> bool:
    """`order` has the numbers of the packets that came back, and `flows` each number's flow."""
    by_flow = order[np.argsort(flows[order], kind="stable")]
    return bool(((np.diff(flows[by_flow]) == 0) & (np.diff(by_flow) < 0)).any())


@contextmanager
def _mix(series: str, seed: int) -> Iterator[_Mix]:
    trial = trials.chain("elephant_detector", "ids", settings={"elephant_detector": {"elephant_bytes": 500_000}})
    with bench(replace(trial, edges=Edges(mice_first=series == _FIRST))) as rig:
        mix = _Mix(rig, seed)
        mix.play(20 * MILLISECOND)  # so that the elephants are known
        yield mix


def _findings(run: Run) -> Iterator[Finding]:
    loads = run.pick((0.5, _BUSY, _OVERLOAD), (0.2, 0.35, 0.5, 0.65, _BUSY, 1, 1.25, _OVERLOAD))
    batches: dict[tuple[str, float], list[_Batch]] = defaultdict(list)
    seeds, spans = run.seeds(4, 20), []
    # A machine's speed drifts, so the two take turns, and the full load is found again each time.
    for seed, series in product(seeds, (_FIFO, _FIRST)):
        with _mix(series, seed) as mix:
            if series == _FIFO:
                spans.append(median(mix.play(0).ns for _ in range(_BATCHES)))
            for load in loads:
                batches[series, load] += [mix.play(spans[-1] / load) for _ in range(_BATCHES)]
    for (series, load), own in batches.items():
        for panel, name, y in _figures(own):
            yield point(panel, f"{series}, {name}", "measured", load, y, seeds)
    yield f"A load of 100% is {(_TRAINS * _TRAIN + _MICE) * SECOND / median(spans) / 1e6:.2f} Mpps of this mix."
    if disturbed := fmean(each.disturbed for own in batches.values() for each in own):
        yield f"Other processes disturbed {disturbed:.0%} of the batches."


def _figures(batches: list[_Batch]) -> Iterator[tuple[str, str, float]]:
    for kind, taken in (("mice", [b.mice for b in batches]), ("elephants", [b.elephants for b in batches])):
        for name, rank in (("median", 50), ("p99", 99)):
            yield kind, name, median(float(np.nanpercentile(each, rank)) for each in taken) / MICROSECOND
        yield "lost", kind, median(float(np.isnan(each).mean()) for each in taken)
    rates = (8 * _LARGE * int(np.isfinite(each.elephants).sum()) * SECOND / each.ns for each in batches)
    yield "bandwidth", "elephants", median(rates)


def _ratio(panel: str, name: str, load: float, data: Data) -> float:
    return data.y(panel, f"{_FIRST}, {name}", load) / data.y(panel, f"{_FIFO}, {name}", load)


_LOAD = Axis("Offered load", "share")
MICE = Experiment(
    "One worker of the DPDK node runs the elephant detector and the IDS, with and without `mice_first`. Four "
    "elephants send trains of 128 frames of 1,500 bytes, and mice send single frames of 200 bytes, which are a ninth "
    "of the packets. Both come at random times over a memif port, whether or not the node keeps up. A point is the "
    "median of 60 batches of 4,032 packets, or 12 in a quick run, so an overload is short. The paper states no number, "
    "so the claims test only its directions. It gives mice another path, while here both share a core.",
    [
        Panel(name="mice", title="Latency of mice", x=_LOAD, y=Axis("Latency", "us", log=True)),
        Panel(name="elephants", title="Latency of elephants", x=_LOAD, y=Axis("Latency", "us", log=True)),
        Panel(name="bandwidth", title="Throughput of elephants", x=_LOAD, y=Axis("Rate", "bps")),
        Panel(name="lost", title="Packets lost", x=_LOAD, y=Axis("Share", "share")),
    ],
    _findings,
    [
        Claim(
            "Mice's latency improves: their p99 at 80% load, against order of arrival",
            *("7.9", "at most", 1, "factor", partial(_ratio, "mice", "p99", _BUSY)),
            "A p99 is decided by any other process that takes the worker's core, or the sender's.",
        ),
        Claim(
            "Elephants get more bandwidth: their throughput in overload, against order of arrival",
            *("7.9", "at least", 1, "factor", partial(_ratio, "bandwidth", "elephants", _OVERLOAD)),
            "Mice go first on the same core, so elephants gain no capacity. To find the mice, the worker also takes "
            "in every elephant, and then drops those that their line has no room for.",
        ),
    ],
)
