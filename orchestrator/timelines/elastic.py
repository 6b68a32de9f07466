"""Answers overload: takes readings for the scaling and rebalancing policies, and carries out what they decide."""

from collections import Counter
from collections.abc import Iterable
from functools import partial
from itertools import count

import numpy as np

from nfweave.models.units import SPAN
from nfweave.orchestrator.timelines.handover import Handover
from nfweave.simulator.longrun.fluid import Look
from nfweave.simulator.longrun.world import World
from nfweave.solvers.policies import overload, rebalancing, scaling
from nfweave.solvers.policies.overload import NEVER, Reading, Watch
from nfweave.solvers.rebooking import Rebooking, Sight
from nfweave.solvers.solution import Solution

_MANY = 500
_SURVEYS = 5
"""With more scaled instances than the first, all are read only this often in the time that scaling in waits."""


class Elastic:
    """The policies know an instance or a device by its number in the ledger."""

    def __init__(self, solution: Solution, world: World, handover: Handover) -> None:
        self._ledger = solution.ledger
        self._world = world
        self._handover = handover
        self._rebooking = Rebooking(solution)
        self._scenario = solution.ledger.inventory.scenario
        self._settings = self._scenario.timeline
        self._watch, self._quiet_since = Watch(), NEVER
        self._families: dict[int, str] = {}
        """Oldest first."""
        self._serial = count()
        self._next_survey = 0
        self._stuck: set[str] = set()
        """Instances and families for which the last attempt failed. Only another change makes the next worthwhile."""

    def prune(self) -> None:
        """An instance that has stopped leaves its family, as its number may be given to another."""
        if not all(self._ledger.users[each] for each in self._families):
            self._keep(each for each in self._families if self._ledger.users[each])

    def _keep(self, instances: Iterable[int]) -> None:
        kept = {each: self._families[each] for each in instances}
        sizes = Counter(kept.values())
        self._families = {each: family for each, family in kept.items() if sizes[family] > 1}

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
            self._tried(self._families[int(merge.into)], self._scale_in(int(merge.instance), int(merge.into)))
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
            kind, loads = self._rebooking.loads(profile, bits, packets)
            family, unsettled = self._families.get(row) or f"of {row}", row in changing or row >= len(look.load)
            readings.append(Reading(str(row), kind, loads | {kind: load}, dropped, family, unsettled))
        return readings

    def _sight(self, look: Look) -> Sight:
        def loaded(own: int) -> set[int]:
            found = set(np.flatnonzero(look.device_load > self._scenario.max_utilization).tolist())
            return found - {own} if look.device_load[own] <= 1 else found

        return Sight(partial(self._readings, look=look), loaded, self._world.factor)

    def _scale_out(self, busy: Reading, look: Look) -> bool:
        handover, instance = self._handover, int(busy.instance)
        family = self._families.get(instance, busy.family)
        siblings = self._readings((each for each, its in self._families.items() if its == family), look)
        with handover.change([instance]) as change:
            if not (move := self._rebooking.scale_out(busy._replace(family=family), siblings, self._sight(look))):
                return False
            new = str(move.target) not in (each.instance for each in siblings)
            ready = self._world.now + self._settings.scaling.start_up * new
            change.involved, change.done = [instance, move.target], handover.migrate(handover.moved(move.chains), ready)
        self._families[move.target] = self._families.setdefault(instance, f"family {next(self._serial)}")
        detail = f"it drops {busy.dropped:.1%}, so {'a new ' * new}{self._ledger.queue_name(move.target)} takes a share"
        handover.note("scale_out", self._ledger.queue_name(instance), detail, len(move.chains), change.done)
        return True

    def _scale_in(self, instance: int, into: int) -> bool:
        handover, name = self._handover, self._ledger.queue_name
        with handover.change([instance]) as change:
            if move := self._rebooking.scale_in(instance, into):
                moved = handover.moved(move.chains)
                self._keep(each for each in self._families if each != instance)
                change.involved, change.done = [instance, into], handover.migrate(moved, self._world.now)
                handover.note("scale_in", name(instance), f"into {name(into)}", len(moved), change.done)
        return change.done is not None

    def _swap(self, busy: Reading, look: Look) -> bool:
        sight = self._sight(look)
        return any(self._reconfigure(int(busy.instance), swap, sight) for swap in self._rebooking.swaps(busy, sight))

    def _reconfigure(self, instance: int, swap: rebalancing.Swap, sight: Sight) -> bool:
        """The displaced functions move to software, the FPGA is loaded, and then the overloaded function moves in."""
        handover, ledger, device = self._handover, self._ledger, int(swap.device)
        with handover.change([instance]) as change:
            if (making_way := self._rebooking.make_way(swap, sight)) is None:
                return False
            interim = handover.moved(chain for each in making_way for chain in each.chains)
            if not (arriving := self._rebooking.move_in(instance, device, map(int, swap.displaced))):
                return False
            starting = self._world.now + self._settings.scaling.start_up * bool(making_way)
            vacated = handover.migrate(interim, starting)
            change.involved = [end for each in (*making_way, arriving) for end in (each.source, each.target)]
            change.done = handover.migrate(handover.moved(arriving.chains), vacated + swap.reconfiguration)
        closed = [ledger.failures.first_device + device]
        ledger.outages.add(closed)
        self._world.at(vacated + swap.reconfiguration, partial(ledger.outages.lift, closed))
        detail = f"takes {ledger.device_name(device)}, reconfigured in {SPAN.show(swap.reconfiguration)}" + "".join(
            f"; {ledger.queue_name(each.source)} moves to software" for each in making_way
        )
        handover.note("swap", ledger.queue_name(instance), detail, len({*interim, *arriving.chains}), change.done)
        return True
