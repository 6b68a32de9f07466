"""One function's cost at each packet size, and how long bursts wait for it."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from statistics import median
from typing import NamedTuple

from nfweave.lab.bench.meter import Meter, UnmeasurableError
from nfweave.lab.bench.rig import Bench
from nfweave.lab.bench.samples import other_end
from nfweave.lab.replay import nsh
from nfweave.lab.replay.server import ServerRig, ServerTarget
from nfweave.lab.replay.targets import Trial
from nfweave.models.profiles import Point

SIZES = 64, 128, 256, 512, 1024, 1500
BURST, BURST_SIZE = 32, 1000

_MOST_TRIES = 4
"""For each burst that is wanted."""


class Effort(NamedTuple):
    flows: int = 1_000_000
    repeats: int = 7
    """Batches at each size, each way."""
    bursts: int = 200
    rounds: int = 12
    """Of the timings, and of the check."""


class Measurements(NamedTuple):
    points: list[Point]
    waits: list[int]
    """In ns, of the bursts that nothing disturbed, or of all if those are too few."""
    disturbed: float
    """Their share."""
    flows: int | None
    """What it held, if it keeps any."""


def measure(meter: Meter, trial: Trial, effort: Effort) -> Measurements:
    """`trial` has one function. Raises UnmeasurableError and InputError."""
    with tunnel_ends(meter, trial) as (bench, peer):
        (name,), rig = trial.functions, bench.rig
        points, waits = _points(bench, peer.rig if peer else None, effort), _waits(bench, effort.bursts)
        reports = rig.reports().get(name, {}).values()
        if any(isinstance(each, dict) and each.get("untracked") for each in reports):
            raise UnmeasurableError(f"it has no room to follow {effort.flows:,} flows")
        return Measurements(points, *waits, rig.stats()[name]["flows"] or None)


@contextmanager
def tunnel_ends(meter: Meter, trial: Trial) -> Iterator[tuple[Bench, Bench | None]]:
    """The trial and, if it is one function that makes a tunnel, the other end of that."""
    with ExitStack() as stack:
        target, (name, *others) = ServerTarget(meter.node), trial.functions
        bench, peer = Bench(meter, stack.enter_context(target.rig(trial))), None
        types, settings = {block.type for block in trial.behaviours[name].blocks or ()}, trial.configs.get(name)
        if types >= {"encapsulate", "decapsulate"} and isinstance(settings, dict) and not others:
            peer = Bench(meter, stack.enter_context(target.rig(replace(trial, configs={name: other_end(settings)}))))
        yield bench, peer


def _points(bench: Bench, peer: ServerRig | None, effort: Effort) -> list[Point]:
    """Of the dearer direction. Sizes take turns, so that a slow spell does not fall on one of them."""
    costs: dict[int, dict[bool, list[float]]] = {size: defaultdict(list) for size in SIZES}
    for _ in range(effort.repeats):
        for size in SIZES:
            for reverse, cost in _costs(bench, peer, size):
                costs[size][reverse].append(cost)
    return [
        Point(size=size, ns=round(max(map(median, ways.values())), 1), best_ns=round(max(map(min, ways.values())), 1))
        for size, ways in costs.items()
    ]


def _costs(bench: Bench, peer: ServerRig | None, size: int) -> Iterator[tuple[bool, float]]:
    """`peer` is the other end of a tunnel."""
    yield False, bench.cost(size, repeats=1).ns
    if peer:
        port = bench.meter.port
        length = port.turn_round(nsh.wrap(b"", peer.paths[True]))
        yield True, bench.meter.costs(peer, port.returned, length)[0]
    elif bench.answered:
        yield True, bench.cost(size, repeats=1, reverse=True).ns


def _waits(bench: Bench, wanted: int) -> tuple[list[int], float]:
    clean, spoilt = list[int](), list[int]()
    while len(clean) < wanted and len(clean) + len(spoilt) < _MOST_TRIES * wanted:
        taken, disturbed = bench.meter.wait(*bench.write(BURST_SIZE, BURST))
        (spoilt if disturbed else clean).append(taken)
    return clean if len(clean) >= wanted // 4 else clean + spoilt, len(spoilt) / (len(clean) + len(spoilt))
