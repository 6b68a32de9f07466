"""A case on the real node: its saturation, and its latency at each load."""

from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from itertools import product
from statistics import mean
from typing import NamedTuple

import numpy as np

from nfweave.lab.bench.pacing import Played, arrivals, calmest
from nfweave.lab.bench.rig import Bench
from nfweave.lab.calibration.cases import LOADS, SIZES
from nfweave.lab.calibration.mixing import BATCH, Part, shuffled, warm_up
from nfweave.lab.calibration.timing import CALM
from nfweave.models.units import MICROSECOND, SECOND

_BATCH_SECONDS, _FEWEST_PACKETS = 0.002, 256
"""A short batch is less often disturbed."""
_WARM_UP = 0.25
"""The share of a batch that is not counted, as it finds the worker asleep."""
_FULL_BATCHES, _STRETCHES = 2, 7


class Percentiles(NamedTuple):
    """Of latency, in us."""

    median: float
    p99: float


class Loaded(NamedTuple):
    load: float
    pps: float
    latency: Percentiles
    disturbed: float
    """The share of the batches in which another process got in the way."""


class Observed(NamedTuple):
    """At one size."""

    size: str
    pps: float
    loads: list[Loaded]


class Observer:
    def __init__(self, benches: Sequence[Bench], rounds: int) -> None:
        """The first quarter of the `rounds` find the saturation, which sets the loads of the rest."""
        self._benches, self._rng, self._settling = benches, np.random.default_rng(1), 1 + rounds // 4
        self._rates: dict[str, list[float]] = defaultdict(list)
        self._played: dict[tuple[str, float], list[Played]] = defaultdict(list)

    def round(self) -> None:
        """Saturation is timed by the clock, while a whole batch waits."""
        for name, mix in SIZES.items():
            parts = [Part(bench, size, weight) for bench, (size, weight) in product(self._benches, mix)]
            warm_up(parts, self._rng)
            self._rates[name] += [rate_of(self._play(parts, np.inf)) for _ in range(_FULL_BATCHES)]
            for load in LOADS if len(self._rates[name]) >= _FULL_BATCHES * self._settling else ():
                self._played[name, load] += calmest(partial(self._play, parts, self._pps(name, load)), 1)

    def observed(self) -> list[Observed]:
        return [
            Observed(name, _calm_rate(rates), [self._loaded(name, load) for load in LOADS])
            for name, rates in self._rates.items()
        ]

    def _pps(self, name: str, load: float) -> float:
        return load * _calm_rate(self._rates[name][: _FULL_BATCHES * self._settling])

    def _loaded(self, name: str, load: float) -> Loaded:
        played = self._played[name, load]
        by_batch = [np.nanpercentile(each.taken, [50, 99]) / MICROSECOND for each in played]
        latency = Percentiles(*np.percentile(by_batch, CALM, axis=0).tolist())
        return Loaded(load, self._pps(name, load), latency, mean(each.disturbed for each in played))

    def _play(self, parts: Sequence[Part], pps: float) -> Played:
        lengths = shuffled(parts, int(np.clip(pps * _BATCH_SECONDS, _FEWEST_PACKETS, BATCH)), self._rng)
        played = self._benches[0].play(arrivals(self._rng, len(lengths), pps), lengths)
        return played._replace(taken=played.taken[int(_WARM_UP * len(lengths)) :])


def _calm_rate(rates: Sequence[float]) -> float:
    return float(np.percentile(rates, 100 - CALM))


def rate_of(played: Played) -> float:
    """Of a batch that was sent at once: the median over its stretches, so that one interruption does not decide it."""
    left = np.sort(played.taken[~np.isnan(played.taken)])
    marks = np.unique(left[np.linspace(0, len(left) - 1, _STRETCHES + 1).astype(int)])
    if len(marks) == 1:
        return float(len(left) * SECOND / marks[0])
    return float(np.median(np.diff(np.searchsorted(left, marks, "right")) / np.diff(marks)) * SECOND)
