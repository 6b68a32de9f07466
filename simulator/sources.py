"""Traffic. Each stream draws from a generator of its own, so it is the same whatever else is simulated."""

import hashlib
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from nfweave.models.compiled import Floats, Ints, Records, grown, kernel_in_place, kernel_step
from nfweave.models.traffic import Traffic
from nfweave.simulator.fabric import PICOSECONDS
from nfweave.simulator.machine import SENT

_STREAM = np.dtype(
    [
        ("next", "f8"),
        ("gap", "f8"),  # mean time between bursts
        ("arrivals", "u8"),  # state of the generator for times and sizes
        ("routing", "u8"),  # and of the one for routes, which depend on the plan
        *((name, "i8") for name in ("constant", "burst", "first_size", "sizes", "first_route", "routes")),
    ]
)


@dataclass(frozen=True)
class Stream:
    name: str
    """With the seed, it fixes every packet."""
    packet_rate: float
    traffic: Traffic
    shares: Sequence[float] = (1.0,)
    """Of its routes. Routes are numbered through all the streams, in order. A burst takes one route."""


class Sources:
    def __init__(self, streams: Sequence[Stream], seed: int) -> None:
        self._gaps = np.array([PICOSECONDS * each.traffic.burst / each.packet_rate for each in streams])
        self._streams = np.zeros(len(streams), _STREAM)
        first_size: dict[object, int] = {}
        sizes: list[int] = []
        size_odds: list[float] = []
        route_odds: list[float] = []
        for index, stream in enumerate(streams):
            mix = stream.traffic.packet_size
            if first_size.setdefault(mix, len(sizes)) == len(sizes):
                sizes += [size for size, _ in mix]
                size_odds += _cumulative([weight for _, weight in mix])
            digest = hashlib.blake2b(f"traffic {seed} {stream.name}".encode(), digest_size=16).digest()
            self._streams[index] = (
                *(0, 0, *np.frombuffer(digest, "<u8"), stream.traffic.arrivals == "constant", stream.traffic.burst),
                *(first_size[mix], len(mix), len(route_odds), len(stream.shares)),
            )
            route_odds += _cumulative(stream.shares)
        self._tables = np.array(sizes, np.int64), np.array(size_odds), np.array(route_odds)
        self._sent = np.zeros(1024, SENT)
        self.scale(range(len(streams)), 1.0, now=0)

    @property
    def packet_rate(self) -> float:
        return float(np.sum(PICOSECONDS * self._streams["burst"] / self._streams["gap"]))

    def scale(self, streams: Sequence[int], factor: float, now: int) -> None:
        """From `now` on, these streams send at `factor` times their stated rates."""
        chosen = np.array(streams, np.int64)
        self._streams["gap"][chosen] = self._gaps[chosen] / factor if factor else math.inf
        _restart(self._streams, chosen, float(now))

    def emit(self, until: int) -> Records:
        """The packets sent before `until`, stream by stream, in a buffer that the next call reuses."""
        stream = count = 0
        while True:
            stream, count = _emit(self._streams, *self._tables, self._sent, stream, count, float(until))
            if stream == len(self._streams):
                return self._sent[:count]
            self._sent = grown(self._sent, len(self._sent) + 1)


def _cumulative(weights: Sequence[float]) -> list[float]:
    totals: list[float] = (np.cumsum(weights) / math.fsum(weights)).tolist()
    return totals


@kernel_step
def scramble(state: Any) -> tuple[Any, float]:
    """SplitMix64: the next state, and a number in (0, 1)."""
    state += np.uint64(0x9E3779B97F4A7C15)
    bits = (state ^ (state >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return state, (np.int64((bits ^ (bits >> np.uint64(31))) >> np.uint64(12)) + 0.5) * 2.0**-52


@kernel_step
def _pick(odds: Floats, first: int, count: int, draw: float) -> int:
    while count > 1:
        half = count >> 1
        first += half * (odds[first + half - 1] < draw)
        count -= half
    return first


@kernel_in_place
def _restart(streams: Records, chosen: Ints, now: float) -> None:
    for index in chosen:
        stream = streams[index]
        stream.arrivals, draw = scramble(stream.arrivals)
        stream.next = now + stream.gap * (draw if stream.constant else -math.log(draw))


@kernel_in_place
def _emit(
    streams: Records,
    sizes: Ints,
    size_odds: Floats,
    route_odds: Floats,
    sent: Records,
    first: int,
    count: int,
    until: float,
) -> tuple[int, int]:
    """Returns the stream that it stopped at for want of room, and how many packets there are."""
    for index in range(first, len(streams)):
        stream = streams[index]
        while stream.next < until:
            if count + stream.burst > len(sent):
                return index, count
            route, size = stream.first_route, stream.first_size
            if stream.routes > 1:
                stream.routing, draw = scramble(stream.routing)
                route = _pick(route_odds, route, stream.routes, draw)
            for _ in range(stream.burst):
                if stream.sizes > 1:
                    stream.arrivals, draw = scramble(stream.arrivals)
                    size = _pick(size_odds, stream.first_size, stream.sizes, draw)
                sent[count].time, sent[count].route, sent[count].size = int(stream.next), route, sizes[size]
                count += 1
            if stream.constant:
                stream.next += stream.gap
            else:
                stream.arrivals, draw = scramble(stream.arrivals)
                stream.next -= stream.gap * math.log(draw)
    return len(streams), count
