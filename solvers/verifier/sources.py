"""What a queue needs to know of each kind of traffic."""

import math
from dataclasses import dataclass
from functools import lru_cache

from nfweave.models.traffic import Mix

_ENCAPSULATION_BYTES = 14 + 8


@dataclass(frozen=True, eq=False, slots=True)
class Shape:
    """A chain's packets. Like a source it is hashed by identity, which is quick; an equal twin does no harm."""

    sizes: Mix
    """Each with its share of the packets."""
    burst: int


@dataclass(frozen=True, eq=False, slots=True)
class Source:
    """Packets of one shape, as one queue serves them."""

    busy_per_bit: float
    wire_per_bit: float
    """With encapsulation."""
    bursts_per_bit: float
    burst: int
    work: tuple[tuple[float, float], ...]
    """The seconds that a packet of each size brings, and its share of the packets."""
    own_seconds: float
    """To serve a packet and the rest of its own burst, at the 99% tail."""


@lru_cache(maxsize=4096)
def shape_of(sizes: Mix, burst: int) -> Shape:
    total = sum(weight for _, weight in sizes)
    return Shape(tuple((size, weight / total) for size, weight in sizes), burst)


@lru_cache(maxsize=16384)
def source_of(shape: Shape, throughput: float, packet_rate: float, passes: int) -> Source:
    """A packet that passes the queue several times brings all that work as one."""
    times = [(max(8 * size / throughput, 1 / packet_rate), share) for size, share in shape.sizes]
    mean_bits = sum(8 * size * share for size, share in shape.sizes)
    mean = sum(time * share for time, share in times)
    shortest, longest = times[0][0], times[-1][0]
    hoeffding = (longest - shortest) * math.sqrt(shape.burst * math.log(10))
    return Source(
        busy_per_bit=mean / mean_bits,
        wire_per_bit=1 + 8 * _ENCAPSULATION_BYTES / mean_bits,
        bursts_per_bit=1 / (mean_bits * shape.burst * passes),
        burst=shape.burst,
        work=tuple((passes * time, share) for time, share in times),
        own_seconds=min(shape.burst * longest, shape.burst * mean + hoeffding),
    )
