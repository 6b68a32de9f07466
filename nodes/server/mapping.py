"""Which workers run which blocks. Nothing here talks to a node.

After Chowdhury et al., "A Disaggregated Packet Processing Architecture for Network Function Virtualization", IV-E
and V. A hop between workers costs more than a call, so work fills one worker before it goes to the next, and stays
on the port's NUMA node while there is room there.
"""

import math
from collections.abc import Hashable, Mapping
from typing import NamedTuple, TypeVar

K = TypeVar("K", bound=Hashable)

FULL = 0.7
"""The share of a worker that is filled before another is used."""
REMOTE = 1.2
"""How many times as much work is taken to cost on another NUMA node than the port's."""
_WORTH = 0.1
"""How much strain a new mapping must save, as packets wait at the port while a block moves."""
_MARGIN = 1.25
"""A block gives up a worker only if it could then still grow by this factor."""

Workers = tuple[int, ...]


class Demand(NamedTuple):
    """Blocks that run together."""

    cores: float
    shards: int = 1
    """Into how many equal parts it can be cut. Shard k runs on workers[k % n]."""
    rivals: frozenset[Hashable] = frozenset()
    """What runs in parallel with it, and gains nothing on the same worker."""


class Machine(NamedTuple):
    remote: tuple[bool, ...]
    """For each worker, whether it is on another NUMA node than the port."""
    taken: tuple[float, ...]
    """For each worker, the share that receiving and sending take."""


def assign(demands: Mapping[K, Demand], machine: Machine, keep: Mapping[K, Workers] | None = None) -> dict[K, Workers]:
    """The largest first, around those in `keep`."""
    placed = {key: workers for key, workers in (keep or {}).items() if key in demands}
    load = loads(placed, demands, machine)
    for key in sorted(demands, key=lambda key: -demands[key].cores):
        if key not in placed:
            demand = demands[key]
            rivals = [worker for other, workers in placed.items() if other in demand.rivals for worker in workers]
            placed[key] = _choose(demand, load, rivals, machine)
            _add(load, placed[key], demand, machine)
    return placed


def revise(current: Mapping[K, Workers], demands: Mapping[K, Demand], machine: Machine) -> dict[K, Workers]:
    """What is placed stays, unless a new mapping is clearly better."""
    kept, fresh = assign(demands, machine, current), assign(demands, machine)
    saved = strain(kept, demands, machine) - strain(fresh, demands, machine)
    parts_rivals = clashes(fresh, demands) < clashes(kept, demands)
    return fresh if saved > _WORTH or (parts_rivals and saved >= 0) else kept


def narrower(key: K, current: Mapping[K, Workers], demands: Mapping[K, Demand], machine: Machine) -> Workers | None:
    """Fewer workers for a block that is spread, if they would do as well. The others stay."""
    if len(current[key]) == 1:
        return None
    grown = {**demands, key: demands[key]._replace(cores=demands[key].cores * _MARGIN)}
    after = assign(grown, machine, {other: workers for other, workers in current.items() if other != key})
    fits = strain(after, grown, machine) <= strain(current, grown, machine)
    return after[key] if fits and len(after[key]) < len(current[key]) else None


def loads(mapping: Mapping[K, Workers], demands: Mapping[K, Demand], machine: Machine) -> list[float]:
    load = list(machine.taken)
    for key, workers in mapping.items():
        _add(load, workers, demands[key], machine)
    return load


def strain(mapping: Mapping[K, Workers], demands: Mapping[K, Demand], machine: Machine) -> float:
    """How far workers are past FULL, in cores. One that is far past counts for more than several that are a little."""
    return math.hypot(*(max(each - FULL, 0) for each in loads(mapping, demands, machine)))


def clashes(mapping: Mapping[K, Workers], demands: Mapping[K, Demand]) -> int:
    """Rivals that share a worker."""
    used: dict[Hashable, set[int]] = {key: set(workers) for key, workers in mapping.items()}
    return sum(bool(used[key] & used.get(rival, set())) for key in mapping for rival in demands[key].rivals)


def _choose(demand: Demand, load: list[float], rivals: list[int], machine: Machine) -> Workers:
    most = min(demand.shards, len(load))
    count = min(range(1, most + 1), key=lambda n: max(_parts(demand, n)[0], FULL))
    chosen: list[int] = []
    for part in _parts(demand, count):
        after = [each + part * (REMOTE if remote else 1) for each, remote in zip(load, machine.remote, strict=True)]
        ranks = (
            (max(after[worker], FULL), rivals.count(worker), machine.remote[worker], worker)
            for worker in range(len(load))
            if worker not in chosen
        )
        chosen.append(min(ranks)[-1])
    return tuple(chosen)


def _parts(demand: Demand, count: int) -> list[float]:
    return [demand.cores * len(range(index, demand.shards, count)) / demand.shards for index in range(count)]


def _add(load: list[float], workers: Workers, demand: Demand, machine: Machine) -> None:
    for worker, part in zip(workers, _parts(demand, len(workers)), strict=True):
        load[worker] += part * (REMOTE if machine.remote[worker] else 1)
