"""Counts every packet's fate, and keeps a sample of latencies of bounded size."""

from collections.abc import Sequence

import numpy as np

from nfweave.models.compiled import Ints, Records, kernel_in_place
from nfweave.simulator.machine import LOST
from nfweave.simulator.sources import scramble

_ALL_SAMPLES = 24_000_000
_MOST_SAMPLES = 1_000_000
_LEAST_SAMPLES = 512

TALLY = np.dtype(
    [
        *((name, "i8") for name in ("sent", "probes", "lost", "bytes", "longest", "floor", "first", "room", "kept")),
        ("total", "f8"),
        ("chance", "f8"),  # that a latency is kept; halved whenever the room is full
        ("random", "u8"),
    ]
)
"""`floor` is the first latency seen. Samples are kept as differences from it, which 32 bits hold well."""


class Recorder:
    def __init__(self, expected: Sequence[float], tally_of: Ints, is_probe: Records, counted: tuple[int, int]) -> None:
        """`expected` is each tally's packets; `tally_of` and `is_probe` are by route."""
        wanted = np.array(expected) * 1.25 + _LEAST_SAMPLES
        most = _MOST_SAMPLES
        while np.minimum(wanted, most).sum() > _ALL_SAMPLES and most > 4 * _LEAST_SAMPLES:
            most = most * 3 // 4
        self.tallies = np.zeros(len(expected), TALLY)
        self.tallies["room"] = np.minimum(wanted, most)
        self.tallies["first"] = np.cumsum(self.tallies["room"]) - self.tallies["room"]
        self.tallies["chance"] = np.minimum(most / wanted, 1)
        self._samples = np.empty(self.tallies["room"].sum(), np.float32)
        self._routes = tally_of, is_probe
        self._counted = counted

    def take(self, fates: Records) -> None:
        _take(fates, *self._routes, self.tallies, self._samples, *self._counted)

    def latencies(self, tally: int) -> Records:
        """In ps, in about the order that the packets were sent."""
        row = self.tallies[tally]
        kept: Records = self._samples[row["first"] : row["first"] + row["kept"]].astype(float) + row["floor"]
        return kept


@kernel_in_place
def _take(
    fates: Records, tally_of: Ints, is_probe: Records, tallies: Records, samples: Records, start: int, end: int
) -> None:
    for index in range(len(fates)):
        fate = fates[index]
        if not start <= fate.birth < end:
            continue
        tally, probe = tallies[tally_of[fate.route]], is_probe[fate.route]
        tally.sent += 1
        tally.probes += probe
        if fate.time == LOST:
            tally.lost += 1
            continue
        latency = fate.time - fate.birth
        if tally.sent - tally.lost == 1:
            tally.floor = latency
        tally.bytes += fate.size * (not probe)
        tally.total += latency
        tally.longest = max(tally.longest, latency)
        if tally.kept == tally.room:
            tally.chance /= 2
            tally.kept = 0
            for old in range(tally.first, tally.first + tally.room):
                tally.random, draw = scramble(tally.random)
                samples[tally.first + tally.kept] = samples[old]
                tally.kept += draw < 0.5
        tally.random, draw = scramble(tally.random)
        if draw <= tally.chance:
            samples[tally.first + tally.kept] = latency - tally.floor
            tally.kept += 1
