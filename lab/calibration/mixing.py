"""A batch whose packets are of several chains, directions or sizes, in random order."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from nfweave.lab.bench.memif import SLOTS
from nfweave.lab.bench.rig import Bench
from nfweave.lab.bench.traffic import NSH

BATCH = 8192
"""The most packets that are sent at a time."""


class Part(NamedTuple):
    bench: Bench
    size: int
    weight: float = 1
    reverse: bool = False


def warm_up(parts: Sequence[Part], rng: np.random.Generator) -> None:
    """Pass packets like these through every buffer of the port. The first to use a buffer's later bytes are slow."""
    lengths, bench = shuffled(parts, BATCH, rng), parts[0].bench
    for _ in range(SLOTS // BATCH):
        bench.meter.carry(bench.rig, len(lengths), lengths)


def shuffled(parts: Sequence[Part], packets: int, rng: np.random.Generator) -> NDArray[np.int64]:
    """Fill the buffers of the port that the benches share. Gives the packets' lengths."""
    frames, packets = parts[0].bench.meter.port.frames, min(packets, parts[0].bench.rig.trial.flows)
    if len(parts) == 1:
        return np.full(*parts[0].bench.write(parts[0].size, packets, reverse=parts[0].reverse))
    whole, written = sum(each.weight for each in parts), []
    for bench, size, weight, reverse in parts:
        count, _ = bench.write(size, round(packets * weight / whole), reverse=reverse)
        written.append(frames[:count, : NSH + size].copy())
    order = rng.permutation(np.repeat(np.arange(len(parts)), list(map(len, written))))
    for number, rows in enumerate(written):
        frames[np.flatnonzero(order == number), : rows.shape[1]] = rows
    return np.take([rows.shape[1] for rows in written], order)
