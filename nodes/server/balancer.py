"""Keeps the node's blocks on the workers that `mapping` chooses, by what they are measured to cost."""

from collections.abc import Hashable, Iterable, Mapping
from itertools import permutations
from typing import NamedTuple

from nfweave.models.drivers import Event
from nfweave.nodes.server.counters import Totals
from nfweave.nodes.server.hosting import Hosted, remote_workers
from nfweave.nodes.server.installed import Fork
from nfweave.nodes.server.layouts import is_light
from nfweave.nodes.server.mapping import Demand, Machine, Workers, narrower, revise
from nfweave.nodes.server.processes import Processes

_PACKET_BITS = 8000
"""Turns a reserved rate into packets."""
_EVIDENCE = 1000
"""The packets that a measurement needs, to replace the declared cost,"""
_TELLING = 0.1
"""unless they took this share of a core."""
CALM_SAMPLES = 30
"""A block gives up workers once it has not needed them for so many, and a measurement lapses after as many."""
_HEAVY = 1000
"""A lane that takes fewer cycles for each packet would lose more in a fork and a join than it gained."""


class Unit(NamedTuple):
    """Blocks of one instance that share state, and so a worker."""

    instance: str
    blocks: tuple[int, ...]


def units_of(instance: str, hosted: Hosted) -> list[Unit]:
    """A light block is in none: it runs wherever the packet is."""
    groups: dict[Hashable, list[int]] = {}
    for index, block in enumerate(hosted.blocks):
        if block.state or not is_light([block]):
            groups.setdefault(min(block.state, default=index), []).append(index)
    return [Unit(instance, tuple(blocks)) for blocks in groups.values()]


def declared_cycles(hosted: Hosted, block: int, hz: int) -> float:
    """For each packet: the block's share of what its function's profile allows."""
    cost = hosted.blocks[block].cost
    if hosted.profile is None:
        return cost
    rate = hosted.profile.packet_rate or hosted.profile.throughput / _PACKET_BITS
    return hz / rate * cost / sum(each.cost for each in hosted.blocks)


class Balancer:
    def __init__(self, processes: Processes) -> None:
        self._processes = processes
        self._mapping: dict[Unit, Workers] = {}
        self._measured: dict[Unit, tuple[float, int]] = {}
        """Cycles for each packet, and the sample that showed it."""
        self._calm: dict[Unit, int] = {}
        """For how many samples each could have done with fewer workers."""
        self._samples = 0
        self._told: dict[str, list[list[int]]] = {}

    def workers(self, instance: str) -> list[list[int]]:
        """For each of its blocks, where that was placed. Empty if none was."""
        return self._told.get(instance, [])

    def forget(self, instance: str) -> None:
        self._told.pop(instance, None)
        self._mapping = {unit: each for unit, each in self._mapping.items() if unit.instance != instance}
        self._measured = {unit: each for unit, each in self._measured.items() if unit.instance != instance}

    def restore(self) -> None:
        """The node has been restarted."""
        for instance, workers in self._told.items():
            self._processes.call(None, "place", instance=instance, workers=workers)

    def balance(
        self, instances: Mapping[str, Hosted], reserved: Mapping[str, int], forks: Iterable[Fork], window: Totals
    ) -> list[Event]:
        """`reserved` is in bit/s. A block is given room for that, or for the traffic that it sees if that is more.

        Gives an event for each that gained or lost workers.
        """
        self._samples += 1
        hello = self._processes.hellos[None]
        hz, seconds = hello["hz"], max(window.seconds, 1e-6)
        own = {name: hosted for name, hosted in instances.items() if hosted.link is None}
        cycles, cores, counted = {}, {}, 0
        for unit in (unit for name, hosted in own.items() for unit in units_of(name, hosted)):
            spent, packets = (
                sum(window.blocks[unit.instance, each, what] for each in unit.blocks) for what in ("cycles", "packets")
            )
            if packets >= _EVIDENCE or (packets and spent >= _TELLING * hz):
                self._measured[unit] = spent / packets, self._samples
            declared = max(declared_cycles(own[unit.instance], block, hz) for block in unit.blocks)
            measured, when = self._measured.get(unit, (declared, 0))
            cycles[unit] = measured if self._samples - when <= CALM_SAMPLES else declared
            cores[unit] = cycles[unit] * max(packets / seconds, reserved.get(unit.instance, 0) / _PACKET_BITS) / hz
            counted += spent
        rivals = _rivals(forks, cycles)
        demands = {
            unit: Demand(cores[unit], _shards(unit, own[unit.instance]), frozenset(rivals.get(unit, ())))
            for unit in cores
        }
        overhead = max(sum(window.busy(None)) - counted / (hz * seconds), 0)
        received = [window.workers[None, worker, "received"] for worker in range(len(hello["workers"]))]
        machine = Machine(remote_workers(hello), tuple(overhead * each / max(sum(received), 1) for each in received))
        before, self._mapping = self._mapping, revise(self._mapping, demands, machine)
        self._narrow(demands, machine)
        for name, hosted in own.items():
            where = {block: self._mapping[unit] for unit in units_of(name, hosted) for block in unit.blocks}
            workers = [list(where.get(block, ())) for block in range(len(hosted.blocks))]
            if workers != self._told.get(name):
                self._processes.call(None, "place", instance=name, workers=workers)
                self._told[name] = workers
        return [
            _scaled(unit, own[unit.instance], had, len(now), cores[unit])
            for unit, now in self._mapping.items()
            if (had := len(before[unit]) if unit in before else 1) != len(now)
        ]

    def _narrow(self, demands: Mapping[Unit, Demand], machine: Machine) -> None:
        calm, self._calm = self._calm, {}
        for unit in self._mapping:
            if workers := narrower(unit, self._mapping, demands, machine):
                if (samples := calm.get(unit, 0) + 1) < CALM_SAMPLES:
                    self._calm[unit] = samples
                else:
                    self._mapping[unit] = workers


def _scaled(unit: Unit, hosted: Hosted, before: int, workers: int, cores: float) -> Event:
    about = {"instance": unit.instance, "block": hosted.blocks[unit.blocks[0]].type}
    return Event("scaled", None, about | {"before": before, "workers": workers, "cores": round(cores, 2)})


def _shards(unit: Unit, hosted: Hosted) -> int:
    return hosted.deploy["shards"] if all(hosted.spreads[block] for block in unit.blocks) else 1


def _rivals(forks: Iterable[Fork], cycles: Mapping[Unit, float]) -> dict[Unit, set[Unit]]:
    unit_of = {(unit.instance, block): unit for unit in cycles for block in unit.blocks}
    rivals: dict[Unit, set[Unit]] = {}
    for fork in forks:
        lanes = ({unit_of[step] for step in lane if step in unit_of} for lane in fork)
        for lane, other in permutations((lane for lane in lanes if sum(map(cycles.__getitem__, lane)) >= _HEAVY), 2):
            for unit in lane:
                rivals.setdefault(unit, set()).update(other - lane)
    return rivals
