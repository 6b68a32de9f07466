"""Books what the scaling and rebalancing policies decide. Timelines and the service then bring the traffic over.

The policies know a device by its number in the ledger. Every change is undone with the ledger's trial.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from fractions import Fraction
from functools import cache
from itertools import islice
from typing import NamedTuple

from nfweave.models.capacity.inventory import RESOURCE_UNIT
from nfweave.models.chains import Chain
from nfweave.models.compiled import Ints
from nfweave.models.devices import Kind
from nfweave.solvers.chaining.legs import Admitted
from nfweave.solvers.policies import rebalancing, scaling
from nfweave.solvers.policies.overload import Reading
from nfweave.solvers.solution import Solution
from nfweave.solvers.steering import Steering

_PLACES = 6
"""Devices that are tried for one change."""


class Sight(NamedTuple):
    """What the caller knows of the moment, and the ledger does not."""

    readings: Callable[[Iterable[int]], list[Reading]]
    loaded: Callable[[int], Collection[int]]
    """The devices that should take no load from this one."""
    sending: Callable[[str], float]
    """What a chain sends, as a factor on its rate."""
    may_spread: Callable[[str, int], bool] = lambda _chain, _instance: True
    """Whether scaling out may put a chain on an instance."""
    number: Callable[[str], int] = int
    """An instance's row in the ledger, from its name in a reading."""


class Move(NamedTuple):
    source: int
    target: int
    chains: list[str]


class Rebooking:
    def __init__(self, solution: Solution) -> None:
        self._ledger = solution.ledger
        self._steering = Steering(solution)
        self._scenario = solution.ledger.inventory.scenario
        self._settings = self._scenario.timeline
        self._speeds = cache(self._speeds_of)

    def loads(self, profile: int, bits: float, packets: float) -> tuple[Kind, dict[Kind, float]]:
        """The profile's kind, and how busy these rates would keep its function on each kind."""
        kind, speeds = self._speeds(profile)
        return kind, {each: max(bits / throughput, packets / packet_rate) for each, throughput, packet_rate in speeds}

    def scale_out(self, busy: Reading, siblings: Iterable[Reading], sight: Sight) -> Move | None:
        instance = sight.number(busy.instance)
        for way in scaling.ways_out(self._settings.scaling, self._scenario.max_utilization, busy, siblings):
            for target in (
                [sight.number(way.sibling)] if way.sibling else self._new_instances(instance, way.kind, sight)
            ):
                parts = self._parts(instance, target, way.share, sight)
                if moved := [each for each in parts if self._steering.move(each, instance, target, parts[each])]:
                    return Move(instance, target, [each.chain.name for each in moved])
        return None

    def scale_in(self, instance: int, into: int) -> Move | None:
        """The instance carries nothing afterwards, though a protected chain may have taken it for a backup."""
        chains = self._steering.move_all(instance, into)
        return Move(instance, into, chains) if chains else None

    def swaps(self, busy: Reading, sight: Sight) -> list[rebalancing.Swap]:
        """To be tried in order, each by `make_way` and then `move_in`."""
        if "fpga" not in busy.loads:
            return []
        instance = sight.number(busy.instance)
        needs = self._named(self._ledger.tables.needs[self._steering.profile(instance, "fpga")])
        near = self._steering.devices_near(instance, "fpga")
        boards = (self._board(each, sight) for each in islice(near, _PLACES))
        return rebalancing.swaps(self._settings.rebalancing, self._scenario.max_utilization, busy, needs, boards)

    def make_way(self, swap: rebalancing.Swap, sight: Sight) -> list[Move] | None:
        """The displaced functions go to software. If one cannot, the others stay moved, so call it within a trial."""
        moves = []
        for each in map(sight.number, swap.displaced):
            tries = (self.scale_in(each, target) for target in self._new_instances(each, "server", sight))
            if not (move := next(filter(None, tries), None)) or self._steering.users(each):
                return None
            moves.append(move)
        return moves

    def move_in(self, instance: int, device: int, displaced: Iterable[int] = ()) -> Move | None:
        """As many of its chains as can go to the FPGA."""
        steering = self._steering
        target = self._ledger.spare_instance(device, steering.profile(instance, "fpga"), set(displaced))
        chains = [each.chain.name for each in steering.users(instance) if steering.move(each, instance, target)]
        return Move(instance, target, chains) if chains else None

    def divisible(self, chain: Chain, instance: int) -> bool:
        """Each instance polices by itself, so a limit that the chain has set would be multiplied."""
        name = self._ledger.inventory.describe_profile(int(self._ledger.accounts.queues["profile"][instance]))[0]
        polices = any(block.type == "police" for block in self._scenario.functions[name].blocks or ())
        return not (polices and chain.configs.get(name))

    def _speeds_of(self, profile: int) -> tuple[Kind, list[tuple[Kind, float, float]]]:
        function, kind = self._ledger.inventory.describe_profile(profile)
        profiles = self._scenario.functions[function].profiles.items()
        return kind, [(each, its.throughput, its.packet_rate or math.inf) for each, its in profiles]

    def _new_instances(self, like: int, kind: Kind, sight: Sight) -> Iterator[int]:
        """Rows for the same function on the nearest devices with room and throughput to spare. Buying comes last."""
        steering, profile = self._steering, self._steering.profile(like, kind)
        loaded = sight.loaded(steering.host(like))
        for bought in (False, True):
            near = steering.devices_near(like, kind, bought=bought, shunned=loaded)
            for device in islice((each for each in near if steering.has_room(each, profile)), _PLACES):
                yield self._ledger.spare_instance(device, profile, set())

    def _parts(self, instance: int, target: int, share: float, sight: Sight) -> dict[Admitted, dict[int, Fraction]]:
        """By chain and route: how much of it moves."""
        routes = [
            (admitted, index, rate * sight.sending(admitted.chain.name))
            for admitted in self._steering.users(instance)
            for index, entries in enumerate(leg.primary.entries for leg in admitted.legs)
            if (rate := int(entries["rate"][entries["queue"] == instance].sum()))
        ]
        free = [each for each in routes if sight.may_spread(each[0].chain.name, target)]
        rates = [rate for _, _, rate in free]
        share *= sum(rate for _, _, rate in routes) / (sum(rates) or 1)
        parts: dict[Admitted, dict[int, Fraction]] = defaultdict(dict)
        for (admitted, index, _), part in zip(free, scaling.share_out(rates, share), strict=True):
            if part == 1 or (part and self.divisible(admitted.chain, instance)):
                parts[admitted][index] = part
        return parts

    def _named(self, amounts: Ints) -> dict[str, float]:
        return dict(zip(self._ledger.inventory.resources, (amounts / RESOURCE_UNIT).tolist(), strict=True))

    def _board(self, device: int, sight: Sight) -> rebalancing.Board:
        ledger = self._ledger
        running = [each for each in ledger.instances_on(device) if ledger.users[each]]
        needs = map(self._named, ledger.tables.needs[ledger.accounts.queues["profile"][running]])
        residents = list(map(rebalancing.Resident, sight.readings(running), needs))
        alone = bool(ledger.accounts.devices["users"][device] == len(residents))
        return rebalancing.Board(str(device), self._named(ledger.accounts.free[device]), residents, alone)
