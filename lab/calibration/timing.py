"""What bursts of each length and size take in the port and in each block, and what else holds a worker up."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from nfweave.lab.bench.memif import Lengths
from nfweave.lab.bench.pacing import Played, Times, exchange
from nfweave.lab.bench.rig import Bench
from nfweave.lab.calibration.mixing import BATCH, Part, shuffled, warm_up
from nfweave.lab.replay import nsh
from nfweave.models.timings import BURSTS, SIZES, Timing, Way, Worker
from nfweave.models.units import MICROSECOND, MILLISECOND

CALM = 25
"""The percentile of a time that is kept from the rounds. Other work on the host only ever adds to it."""

_BATCH_NS, _FEWEST_BURSTS = MILLISECOND, 16
_REST_NS = 5 * MICROSECOND, 20 * MICROSECOND
"""The least and most between bursts: enough for the last to leave, and too little for the worker to fall asleep."""
_ASLEEP_NS, _LONE_PACKETS = (150 * MICROSECOND, 300 * MICROSECOND), 32
_AWAKE_NS = 150 * MICROSECOND
"""By then a batch has woken the worker."""
_HELD_NS = 10 * MICROSECOND
"""A lone packet that takes this much longer than usual has met a pause."""
_MOST_PAUSED = 0.1

Row = NDArray[np.float64]
"""The ns in the port, and in each block."""


class Timer:
    """One function."""

    def __init__(self, bench: Bench, peer: Bench | None) -> None:
        """`peer` is the other end of a tunnel."""
        self._bench, self._peer, self._rng = bench, peer, np.random.default_rng(1)
        self._rounds: dict[bool, list[Row]] = defaultdict(list)
        """By direction: the rows of each round, by size and burst."""
        self.seen: dict[str, list[float]] = defaultdict(list)
        """Samples of the worker's own figures."""

    def round(self) -> None:
        """Replies are timed in every other one."""
        replies = (self._peer or self._bench.answered) and not len(self._rounds[False]) % 2
        ways, by_size = (False, True) if replies else (False,), []
        for size in SIZES:
            warm_up([Part(self._bench, size)], self._rng)
            by_size.append([self._rows(size, reverse=reverse) for reverse in ways])
        rows = np.swapaxes(by_size, 0, 1)
        for reverse, own in zip(ways, rows, strict=True):
            self._rounds[reverse].append(own)
        self._wake()
        ports = rows[:, :, -1, 0] / BURSTS[-1]
        self._mix("size_change", [Part(self._bench, size) for size in SIZES], ports[0].mean())
        if replies and not self._peer:
            self._mix("chain_change", [Part(self._bench, SIZES[0], reverse=each) for each in ways], ports[:, 0].mean())

    def ways(self) -> dict[str, Way]:
        (behaviour,), ways = self._bench.rig.trial.behaviours.values(), {}
        for reverse, rounds in self._rounds.items():
            port, *grids = np.moveaxis(np.percentile(rounds, CALM, axis=0).clip(0), -1, 0).round().astype(int).tolist()
            blocks = zip(behaviour.blocks or (), grids, strict=True)
            own = tuple(grid for block, grid in blocks if block.runs(reverse=reverse))
            ways["reverse" if reverse else "forward"] = Way(port=port, blocks=own)
        return ways

    def _rows(self, size: int, *, reverse: bool) -> list[Row]:
        """By burst. The longest come back to back, as at saturation. Others are spaced by the least that they take."""
        full, rows = self._row(size, BURSTS[-1], 0, BATCH, reverse=reverse), list[Row]()
        for burst in BURSTS[:-1]:
            least = max(full.sum() * burst / BURSTS[-1], rows[-1].sum() if rows else 0)
            gap = least + min(_REST_NS[0] + least if rows else _REST_NS[1] / 2, _REST_NS[1])
            packets = min(max(int(_BATCH_NS / gap), _FEWEST_BURSTS) * burst, BATCH)
            rows.append(self._row(size, burst, gap, packets, reverse=reverse))
        return [*rows, full]

    def _row(self, size: int, burst: int, gap: float, packets: int, *, reverse: bool) -> Row:
        peer = self._peer if reverse else None
        count, lengths = self._bench.write(size, packets, reverse=reverse and not peer)
        if peer:
            peer.meter.carry(self._bench.rig, count, lengths)
            lengths = peer.meter.port.turn_round(nsh.wrap(b"", peer.rig.paths[True]))
        played, row = _play(peer or self._bench, (np.arange(count) // burst * gap).astype(float), lengths)
        if burst == 1:
            self._learn_from_lone(played, played.taken[min(int(_AWAKE_NS / gap), count // 2) :], row.sum())
        return burst * row

    def _learn_from_lone(self, played: Played, taken: Times, work: float) -> None:
        excess = taken - np.nanmedian(taken)
        self.seen["excess"] += excess.tolist() * (not played.disturbed)
        usual = taken[excess <= _HELD_NS]
        low, high = np.percentile(usual, [25, 75])
        self.seen["awake"].append(float(np.median(usual)))
        self.seen["transit"].append(usual.mean() - work)
        # An exponential's quartiles lie ln 3 times its mean apart.
        self.seen["spread"].append((high - low) / math.log(3) / work)

    def _wake(self) -> None:
        """Packets that a held-up sender sent together say nothing of the nap, so only the first of those is kept."""
        count, lengths = self._bench.write(SIZES[0], _LONE_PACKETS)
        port = self._bench.meter.port
        port.stage(count, lengths)
        sent, seen = exchange(port, np.cumsum(self._rng.uniform(*_ASLEEP_NS, count)), lambda: 0)
        self.seen["asleep"] += (seen - sent)[np.diff(sent, prepend=-np.inf) > _ASLEEP_NS[0] / 2].tolist()

    def _mix(self, figure: str, parts: Sequence[Part], unmixed: float) -> None:
        """What the port takes more for a packet that is not of the part of the one before it."""
        lengths = shuffled(parts, BATCH, self._rng)
        _, (port, *_) = _play(self._bench, np.zeros(len(lengths)), lengths)
        self.seen[figure].append((port - unmixed) / (1 - 1 / len(parts)))


def timings(timers: Mapping[str, Timer]) -> dict[str, Timing]:
    """The worker's own figures do not depend on the function, so all its samples are pooled."""

    def pooled(figure: str) -> Times:
        return np.array([sample for each in timers.values() for sample in each.seen[figure]] or [0])

    figures = {key: max(np.nanmedian(pooled(key)), 0) for key in ("transit", "size_change", "chain_change")}
    # A packet that finds the worker asleep waits for half a nap.
    figures["nap"] = max(2 * (np.median(pooled("asleep")) - np.median(pooled("awake"))), 0)
    excess = pooled("excess")
    if len(held := excess[excess > _HELD_NS]):
        # Those that met a pause waited for any part of it, with equal odds. Half of the pauses were the sender's.
        pause = 2 * np.median(held) - _HELD_NS
        share = len(held) / len(excess) * pause / (pause - _HELD_NS) / 2
        figures |= {"pause": pause, "pause_every": pause / min(share, _MOST_PAUSED)}
    times = {key: f"{value:.0f}ns" for key, value in figures.items()}
    worker = Worker.model_validate({**times, "spread": round(min(float(np.median(pooled("spread"))), 1), 2)})
    return {name: Timing(worker=worker, **each.ways()) for name, each in timers.items()}


def _play(bench: Bench, due: Times, lengths: Lengths) -> tuple[Played, Row]:
    """With what one packet took."""
    before = _spent(bench)
    return bench.play(due, lengths), (_spent(bench) - before) / len(due)


def _spent(bench: Bench) -> Row:
    stats = bench.meter.node.call("stats", chains=[bench.rig.chain])
    (instance,) = bench.rig.instances.values()
    blocks = [each["cycles"] for each in stats["chains"][bench.rig.chain][instance]["blocks"]]
    return np.array([bench.meter.ns(each) for each in (stats["workers"][0]["busy_cycles"] - sum(blocks), *blocks)])
