"""A stretch of a chain's history, in a form that can be added up without losing its percentiles."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field

_WIDTH = math.log(1.01)
_SHORTEST_US = 1e-3


@dataclass(slots=True)
class Histogram:
    """Latencies in bins that are each 1% wider than the last. Empty bins take no room."""

    counts: dict[int, float] = field(default_factory=dict)
    longest_us: float = 0

    def add(self, latencies_us: Iterable[float]) -> None:
        counts = self.counts
        for latency in latencies_us:
            if latency < math.inf:
                index = round(math.log(max(latency, _SHORTEST_US)) / _WIDTH)
                counts[index] = counts.get(index, 0) + 1
                if latency > self.longest_us:
                    self.longest_us = latency

    def merge(self, other: "Histogram", share: float = 1) -> None:
        counts = self.counts
        for index, count in other.counts.items():
            counts[index] = counts.get(index, 0) + share * count
        self.longest_us = max(self.longest_us, other.longest_us)

    def quantile(self, share: float) -> float | None:
        """The middle of its bin, but never above the longest latency seen."""
        wanted = share * sum(self.counts.values()) * (1 - 1e-12)
        for index, count in sorted(self.counts.items()):
            if (wanted := wanted - count) <= 0:
                return min(math.exp(index * _WIDTH), self.longest_us)
        return None


@dataclass(slots=True, eq=False)
class Span:
    """A chain was measured throughout, and was up throughout or down throughout. Times are Unix seconds."""

    chain_id: str
    start: float
    end: float
    up: bool
    sent: int = 0
    lost: int = 0
    latencies: Histogram = field(default_factory=Histogram)

    def absorb(self, later: "Span") -> None:
        self.end = max(self.end, later.end)
        self.sent += later.sent
        self.lost += later.lost
        self.latencies.merge(later.latencies)
