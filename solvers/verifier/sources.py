"""What a queue needs to know of each kind of traffic."""

import math
from dataclasses import dataclass
from weakref import WeakValueDictionary

import numpy as np

from nfweave.models.compiled import Floats
from nfweave.models.traffic import Mix, Traffic

_ENCAPSULATION_BYTES = 14 + 8


@dataclass(frozen=True, eq=False, slots=True)
class Source:
    """Packets of one shape, as one queue serves them. It is hashed by identity, which is quick."""

    busy_per_bit: float
    wire_per_bit: float
    """With encapsulation."""
    bursts_per_bit: float
    burst: int
    work: Floats
    """A row for each size: the seconds that a packet brings, and its share of the packets."""
    own_seconds: float
    """To serve a packet and the rest of its own burst, at the 99% tail."""


class Shape(dict[tuple[float, float, int], Source]):
    """One kind of traffic's sources, by a queue's throughput and packet rate and how often a packet passes it."""

    def __init__(self, traffic: Traffic) -> None:
        sizes, weights = np.array(traffic.packet_size).T
        self._bits, self._shares = 8 * sizes, weights / weights.sum()
        self._mean_bits, self._burst = traffic.mean_bits, traffic.burst

    def __missing__(self, queue: tuple[float, float, int]) -> Source:
        throughput, packet_rate, passes = queue
        times, burst = np.maximum(self._bits / throughput, 1 / packet_rate), self._burst
        mean, shortest, longest = float(times @ self._shares), float(times[0]), float(times[-1])
        hoeffding = (longest - shortest) * math.sqrt(burst * math.log(10))
        self[queue] = Source(
            busy_per_bit=mean / self._mean_bits,
            wire_per_bit=1 + 8 * _ENCAPSULATION_BYTES / self._mean_bits,
            # A packet that passes a queue several times brings all that work as one.
            bursts_per_bit=1 / (self._mean_bits * burst * passes),
            burst=burst,
            work=np.array([passes * times, self._shares]).T.copy(),
            own_seconds=min(burst * longest, burst * mean + hoeffding),
        )
        return self[queue]


class Shapes:
    """Chains with equal traffic share a shape, for as long as any holds it."""

    def __init__(self) -> None:
        self._held: WeakValueDictionary[tuple[Mix, int], Shape] = WeakValueDictionary()

    def of(self, traffic: Traffic) -> Shape:
        key = traffic.packet_size, traffic.burst
        if (shape := self._held.get(key)) is None:
            shape = self._held[key] = Shape(traffic)
        return shape
