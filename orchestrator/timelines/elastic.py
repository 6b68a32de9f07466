"""Answers overload: takes readings for the scaling and rebalancing policies, and carries out what they decide."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from fractions import Fraction
from functools import cache, partial
from itertools import count, islice

import numpy as np

from nfweave.models.capacity.inventory import RESOURCE_UNIT
from nfweave.models.compiled import Ints
from nfweave.models.devices import Kind
from nfweave.models.units import SPAN
from nfweave.orchestrator.timelines.handover import Handover
from nfweave.simulator.longrun.fluid import Look
from nfweave.simulator.longrun.world import World
from nfweave.solvers.chaining.legs import Admitted
from nfweave.solvers.policies import overload, rebalancing, scaling
from nfweave.solvers.policies.overload import NEVER, Reading, Watch
from nfweave.solvers.solution import Solution
from nfweave.solvers.steering import Steering

_PLACES = 6
"""Devices that are tried for one change."""
_MANY = 500
_SURVEYS = 5
"""With more scaled instances than the first, all are read only this often in the time that scaling in waits."""


class Elastic:
    """The policies know an instance or a device by its number in the ledger."""

    def __init__(self, solution: Solution, world: World, handover: Handover) -> None:
        self._solution = solution
        self._ledger = solution.ledger
        self._world = world
        self._handover = handover
        self._steering = Steering(solution)
        self._scenario = solution.ledger.inventory.scenario
        self._settings = self._scenario.timeline
        self._watch, self._quiet_since = Watch(), NEVER
        self._families: dict[int, str] = {}
        """Oldest first."""
        self._serial = count()
        self._next_survey = 0
        self._speeds = cache(self._speeds_of)
        self._stuck: set[str] = set()
        """Instances and families for which the last attempt failed. Only another change makes the next worthwhile."""

    def prune(self) -> None:
        """An instance that has stopped leaves its family, as its number may be given to another."""
        if not all(self._ledger.users[each] for each in self._families):
            running = {each: family for each, family in self._families.items() if self._ledger.users[each]}
            sizes = Counter(running.values())
            self._families = {each: family for each, family in running.items() if sizes[family] > 1}

    def observe(self, look: Look) -> None:
        settings, now, arcs = self._settings, self._world.now, self._ledger.arc_count
        if not (settings.scaling.enabled or settings.rebalancing.enabled):
            return
        self.prune()
        readings = self._readings(np.flatnonzero(look.dropped[arcs:] > settings.overload.drops) + arcs, look)
        self._watch = overload.watched(settings.overload, now, readings, self._watch)
        for busy in overload.overloaded(settings.overload, now, readings, self._watch):
            if not self._handover.changing[int(busy.instance)]:
                self._tried(busy.instance, self._swap(busy, look) or self._scale_out(busy, look))
        due = overload.due_times(settings.overload, self._watch) | self._survey(look)
        self._stuck &= due.keys()
        if times := [time for name, time in due.items() if time > now and name not in self._stuck]:
            self._world.look_at(min(times))

    def _survey(self, look: Look) -> dict[str, int]:
        """Scales in where that is due. Returns when each family that is quiet will be."""
        settings, now = self._settings.scaling, self._world.now
        if now < self._next_survey:
            self._world.look_at(self._next_survey)
            return dict.fromkeys(self._quiet_since, self._next_survey)
        self._next_survey = now + settings.in_after // _SURVEYS * (len(self._families) > _MANY)
        readings = self._readings(self._families, look)
        merges, self._quiet_since = scaling.ways_in(settings, now, readings, self._watch, self._quiet_since)
        for merge in merges:
            self._tried(self._families[int(merge.instance)], self._scale_in(int(merge.instance), int(merge.into)))
        due = scaling.due_times(settings, readings, self._watch, self._quiet_since)
        return {family: max(time, self._next_survey) for family, time in due.items()}

    def _tried(self, name: str, changed: bool) -> None:
        (self._stuck.discard if changed else self._stuck.add)(name)
        self._watch = overload.cooled(self._settings.overload, self._world.now, [name], self._watch)

    def _readings(self, instances: Iterable[int], look: Look) -> list[Reading]:
        """One that has started since the look counts as idle, and as changing."""
        rows, changing, readings = np.fromiter(instances, np.int64), self._handover.changing, []
        seen = rows < len(look.load)
        figures = [(each[rows * seen] * seen).tolist() for each in (look.bits, look.packets, look.load, look.dropped)]
        profiles = self._ledger.accounts.queues["profile"][rows].tolist()
        for row, profile, bits, packets, load, dropped in zip(rows.tolist(), profiles, *figures, strict=True):
            kind, speeds = self._speeds(profile)
            loads = {each: max(bits / throughput, packets / packet_rate) for each, throughput, packet_rate in speeds}
            family, unsettled = self._families.get(row) or f"of {row}", row in changing or row >= len(look.load)
            readings.append(Reading(str(row), kind, loads | {kind: load}, dropped, family, unsettled))
        return readings

    def _speeds_of(self, profile: int) -> tuple[Kind, list[tuple[Kind, float, float]]]:
        """Its kind, and its function's throughput and packet rate on each."""
        function, kind = self._ledger.inventory.describe_profile(profile)
        profiles = self._scenario.functions[function].profiles.items()
        return kind, [(each, its.throughput, its.packet_rate or np.inf) for each, its in profiles]

    def _new_instances(self, like: int, kind: Kind, look: Look) -> Iterator[int]:
        """Rows for the same function on the nearest devices with room and throughput to spare. Buying comes last."""
        steering, profile = self._steering, self._steering.profile(like, kind)
        loaded = set(np.flatnonzero(look.device_load > self._scenario.max_utilization).tolist())
        if look.device_load[steering.host(like)] <= 1:
            loaded.discard(steering.host(like))
        for bought in (False, True):
            near = steering.devices_near(like, kind, bought=bought)
            for device in islice(
                (each for each in near if each not in loaded and steering.has_room(each, profile)), _PLACES
            ):
                yield self._ledger.spare_instance(device, profile, set())

    def _scale_out(self, busy: Reading, look: Look) -> bool:
        settings, handover, instance = self._settings.scaling, self._handover, int(busy.instance)
        family = self._families.get(instance, busy.family)
        siblings = self._readings((each for each, its in self._families.items() if its == family), look)
        for way in scaling.ways_out(settings, self._scenario.max_utilization, busy._replace(family=family), siblings):
            for target in [int(way.sibling)] if way.sibling else self._new_instances(instance, way.kind, look):
                with handover.change([instance]) as change:
                    parts = self._parts(instance, way.share)
                    moved = [
                        each.chain.name for each in parts if self._steering.move(each, instance, target, parts[each])
                    ]
                    if moved:
                        change.involved = [instance, target]
                        change.done = handover.migrate(
                            handover.moved(moved), self._world.now + (0 if way.sibling else settings.start_up)
                        )
                if moved:
                    self._families[target] = self._families.setdefault(instance, f"family {next(self._serial)}")
                    taker = f"{'' if way.sibling else 'a new '}{self._ledger.queue_name(target)}"
                    detail = f"it drops {busy.dropped:.1%}, so {taker} takes a share"
                    handover.note("scale_out", self._ledger.queue_name(instance), detail, len(moved), change.done)
                    return True
        return False

    def _parts(self, instance: int, share: float) -> dict[Admitted, dict[int, Fraction]]:
        """By chain and route: how much of it moves."""
        routes = [
            (admitted, index, rate * self._world.factor(admitted.chain.name))
            for admitted in self._steering.users(instance)
            for index, entries in enumerate(leg.primary.entries for leg in admitted.legs)
            if (rate := int(entries["rate"][entries["queue"] == instance].sum()))
        ]
        parts: dict[Admitted, dict[int, Fraction]] = defaultdict(dict)
        for (admitted, index, _), part in zip(
            routes, scaling.share_out([each[2] for each in routes], share), strict=True
        ):
            if part:
                parts[admitted][index] = part
        return parts

    def _scale_in(self, instance: int, into: int) -> bool:
        handover = self._handover
        with handover.change([instance]) as change:
            if rebooked := self._steering.move_all(instance, into):
                moved = handover.moved(rebooked)
                change.involved, change.done = [instance, into], handover.migrate(moved, self._world.now)
                handover.note(
                    "scale_in",
                    self._ledger.queue_name(instance),
                    f"into {self._ledger.queue_name(into)}",
                    len(moved),
                    change.done,
                )
        return change.done is not None

    def _swap(self, busy: Reading, look: Look) -> bool:
        if "fpga" not in busy.loads:
            return False
        instance = int(busy.instance)
        needs = self._named(self._ledger.tables.needs[self._steering.profile(instance, "fpga")])
        near = self._steering.devices_near(instance, "fpga")
        boards = (self._board(each, look) for each in islice(near, _PLACES))
        swaps = rebalancing.swaps(self._settings.rebalancing, self._scenario.max_utilization, busy, needs, boards)
        return any(self._reconfigure(instance, swap, look) for swap in swaps)

    def _named(self, amounts: Ints) -> dict[str, float]:
        return dict(zip(self._ledger.inventory.resources, (amounts / RESOURCE_UNIT).tolist(), strict=True))

    def _board(self, device: int, look: Look) -> rebalancing.Board:
        ledger = self._ledger
        running = [each for each in ledger.instances_on(device) if ledger.users[each]]
        needs = map(self._named, ledger.tables.needs[ledger.accounts.queues["profile"][running]])
        residents = list(map(rebalancing.Resident, self._readings(running, look), needs))
        alone = bool(ledger.accounts.devices["users"][device] == len(residents))
        return rebalancing.Board(str(device), self._named(ledger.accounts.free[device]), residents, alone)

    def _reconfigure(self, instance: int, swap: rebalancing.Swap, look: Look) -> bool:
        """The displaced functions move to software, the FPGA is loaded, and then the overloaded function moves in."""
        handover, steering, ledger, device = self._handover, self._steering, self._ledger, int(swap.device)
        displaced, involved, making_way = list(map(int, swap.displaced)), [instance], list[str]()
        with handover.change([instance]) as change:
            for each in displaced:
                for target in self._new_instances(each, "server", look):
                    if moved := steering.move_all(each, target):
                        making_way += moved
                        involved += [each, target]
                        break
                else:
                    return False
            interim = handover.moved(making_way)
            target = ledger.spare_instance(device, steering.profile(instance, "fpga"), set(displaced))
            if not (
                arriving := [
                    each.chain.name for each in steering.users(instance) if steering.move(each, instance, target)
                ]
            ):
                return False
            starting = self._world.now + self._settings.scaling.start_up * bool(displaced)
            vacated = handover.migrate(interim, starting)
            change.involved = [*involved, target]
            change.done = handover.migrate(handover.moved(arriving), vacated + swap.reconfiguration)
        closed = [ledger.failures.first_device + device]
        ledger.outages.add(closed)
        self._world.at(vacated + swap.reconfiguration, partial(ledger.outages.lift, closed))
        detail = f"takes {ledger.device_name(device)}, reconfigured in {SPAN.show(swap.reconfiguration)}" + "".join(
            f"; {self._ledger.queue_name(each)} moves to software" for each in displaced
        )
        handover.note("swap", self._ledger.queue_name(instance), detail, len({*interim, *arriving}), change.done)
        return True
