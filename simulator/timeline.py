"""The timeline, on SimPy: changes happen at their times, and the kernel moves packets in between."""

import math
from collections.abc import Callable, Generator, Sequence
from dataclasses import dataclass

import numpy as np
import simpy

from nfweave.models.compiled import Records
from nfweave.simulator.engine import Engine
from nfweave.simulator.fabric import PICOSECONDS, Fabric
from nfweave.simulator.machine import NEVER, SENT
from nfweave.simulator.sources import Sources

_SLICE_PACKETS = 8192
"""Sent in one call of the kernel: few enough to stay in the processor's cache."""

Process = Generator[simpy.Event, None, None]


@dataclass(frozen=True)
class RateChange:
    """A factor of 0 is a departure, and a later one above 0 an arrival."""

    time: int
    streams: Sequence[int]
    factor: float


@dataclass(frozen=True)
class Outage:
    """While down, a queue drops what arrives. What it already holds is still served."""

    time: int
    queues: Sequence[int]
    down: bool = True


class Timeline:
    def __init__(
        self, fabric: Fabric, sources: Sources, counted: tuple[int, int], take: Callable[[Records], None]
    ) -> None:
        self._environment = simpy.Environment()
        self._fabric = fabric
        self._engine = Engine(fabric, counted)
        self._sources = sources
        self._take = take

    def run(self, end: int, changes: Sequence[RateChange | Outage], report: Callable[[float], None]) -> None:
        """Send until `end`, then let the network drain."""
        ordered = sorted((change for change in changes if change.time < end), key=lambda change: change.time)
        self._environment.run(self._environment.process(self._life(ordered, end, report)))

    def _life(self, changes: list[RateChange | Outage], end: int, report: Callable[[float], None]) -> Process:
        for index, change in enumerate([*changes, None]):
            self._engine.expect_change(next((each.time for each in changes[index:] if isinstance(each, Outage)), NEVER))
            yield from self._send(change.time if change else end, lambda: report(self._engine.now / end))
            if isinstance(change, RateChange):
                self._sources.scale(change.streams, change.factor, change.time)
            elif change:
                self._fabric.queues["down"][list(change.queues)] = change.down
        span = self._slice(end)
        while self._engine.in_flight:
            yield self._environment.timeout(span)
            self._take(self._engine.advance(int(self._environment.now), np.zeros(0, SENT)))
            span *= 2

    def _send(self, until: int, report: Callable[[], None]) -> Process:
        span = self._slice(until)
        while self._engine.now < until:
            yield self._environment.timeout(min(span, until - self._engine.now))
            now = int(self._environment.now)
            self._take(self._engine.advance(now, self._sources.emit(now)))
            report()

    def _slice(self, longest: int) -> int:
        packets = max(_SLICE_PACKETS, len(self._fabric.entries))
        rate = self._sources.packet_rate
        return max(math.ceil(min(packets * PICOSECONDS / rate if rate else longest, longest)), 1)
