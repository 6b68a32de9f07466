"""Packets sent at set times, whether or not the node keeps up, and how long each takes."""

import time
from bisect import bisect
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from nfweave.lab.bench.memif import Lengths, Memif
from nfweave.lab.bench.meter import Meter, UnmeasurableError
from nfweave.models.units import MICROSECOND, MILLISECOND, SECOND

Times = NDArray[np.float64]
"""In ns."""

_QUIET_NS, _PATIENCE_NS = 10 * MILLISECOND, 10 * SECOND
_DISTURBED_NS = 100 * MICROSECOND
_WAKING = 0.025
"""The share of its time that a napping worker waits for its core, even on a quiet machine."""
_TRIES = 3
_SENT_NUMBER, _RETURNED_NUMBER = slice(8, 12), slice(2, 6)
"""In the outer addresses, which the node swaps."""


class Played(NamedTuple):
    taken: Times
    """By packet, from when it was sent until it was seen again. NaN if it was dropped."""
    order: NDArray[np.int64]
    """The packets that came back, as they did."""
    kept_off_ns: int
    """How long the workers and the sender waited for a core."""
    lasted_ns: float = 0

    @property
    def disturbed(self) -> bool:
        return self.kept_off_ns >= max(_DISTURBED_NS, _WAKING * self.lasted_ns)


def arrivals(rng: np.random.Generator, count: int, pps: float, train: int = 1, *, poisson: bool = True) -> Times:
    """Trains of packets that come at once."""
    trains, gap = -(-count // train), train * SECOND / pps
    gaps = rng.exponential(gap, trains) if poisson else np.full(trains, gap)
    return np.repeat(np.cumsum(gaps), train)[:count]


def play(meter: Meter, due: Times, lengths: Lengths, dropped: Callable[[], int]) -> Played:
    """Send the port's first frames, each `due` ns from now. `dropped` counts the packets that the node has dropped."""
    port, count = meter.port, len(due)
    port.frames[:count, _SENT_NUMBER] = np.arange(count, dtype="u4").view(np.uint8).reshape(-1, 4)
    port.stage(count, lengths)
    earlier, before = dropped(), meter.kept_off_ns()
    sent, seen = exchange(port, due, lambda: dropped() - earlier)
    kept_off = meter.kept_off_ns() - before
    order = port.received(_RETURNED_NUMBER.stop)[:, _RETURNED_NUMBER].copy().view("u4")[:, 0].astype(np.int64)
    taken = np.full(count, np.nan)
    taken[order] = seen - sent[order]
    return Played(taken, order, kept_off, float(due[-1]))


def calmest(attempt: Callable[[], Played], count: int) -> list[Played]:
    """That many batches: those that other processes disturbed least, of a few times as many at most."""
    played: list[Played] = []
    while len(played) < _TRIES * count and sum(not each.disturbed for each in played) < count:
        played.append(attempt())
    return sorted(played, key=lambda each: each.kept_off_ns)[:count]


def exchange(port: Memif, due: Times, dropped: Callable[[], int]) -> tuple[Times, Times]:
    """Send what is staged. Gives when each packet was sent, and when the first, second and so on came back."""
    sent, seen = _exchange(port, due.astype(int).tolist(), dropped)
    return _each(sent), _each(seen)


def _exchange(port: Memif, due: list[int], dropped: Callable[[], int]) -> tuple[list[int], list[int]]:
    """Two logs of a time and a count in turn: of the packets sent, and of those seen again.

    A turn of the loop is the measurement's resolution, so it touches nothing but local names.
    """
    clock, count = time.perf_counter_ns, len(due)
    (head, first_out), (tail, first_in) = port.counters()
    sent: list[int] = []
    seen: list[int] = []
    out, mark, goal = 0, first_in, (first_in + count) & 0xFFFF
    due.append(2 * _PATIENCE_NS + due[-1])
    start, upcoming, check = clock(), due[0], due[-2] + _QUIET_NS
    while mark != goal:
        if (now := clock() - start) >= upcoming:
            out = bisect(due, now, out, count)
            head[0] = (first_out + out) & 0xFFFF
            sent += now, out
            upcoming = due[out]
        if tail[0] != mark:
            mark = tail[0]
            seen += clock() - start, (mark - first_in) & 0xFFFF
        elif now > check:
            if ((mark - first_in) & 0xFFFF) + dropped() >= count:
                break
            if now > due[-2] + _PATIENCE_NS:
                raise UnmeasurableError("packets neither came back nor were dropped")
            check = now + _QUIET_NS
    return sent, seen


def _each(log: list[int]) -> Times:
    return np.repeat(np.array(log[::2], float), np.diff(np.array(log[1::2], int), prepend=0))
