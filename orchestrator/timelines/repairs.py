"""Answers failures and drains: backups take over, other chains get new routes, and protection is restored."""

from collections import Counter
from collections.abc import Callable, Iterable
from functools import partial

import numpy as np

from nfweave.models.capacity.failures import Elements
from nfweave.models.capacity.ledger import Booking
from nfweave.models.chains import Chain
from nfweave.orchestrator.timelines.handover import Handover
from nfweave.simulator.longrun.incidents import Incident
from nfweave.simulator.longrun.world import World
from nfweave.solvers.chaining.pricing import ONLINE
from nfweave.solvers.policies import failover
from nfweave.solvers.recovery import Casualty, Recovery, by_urgency
from nfweave.solvers.solution import Solution


class Repairs:
    def __init__(self, solution: Solution, world: World, handover: Handover, admit: Callable[[Chain], bool]) -> None:
        self._solution = solution
        self._ledger = solution.ledger
        self._world = world
        self._handover = handover
        self._admit = admit
        self._settings = solution.ledger.inventory.scenario.timeline.failover
        self._recovery = Recovery(solution)
        self._elements: dict[str, int] = {}
        self._failures: Counter[str] = Counter()
        self._drains: Counter[str] = Counter()
        self._silent_since: dict[str, int] = {}
        self._dead: frozenset[str] = frozenset()
        self._stranded: dict[str, Casualty] = {}
        self._homeless: list[int] = []
        """Fixed instances that have lost their device."""
        self._freed = False

    @property
    def down(self) -> list[str]:
        return list(self._failures + self._drains)

    def begin(self, incident: Incident) -> None:
        part = str(incident.part)
        self._elements[part] = self._ledger.outages.element(incident.part)
        self._ledger.outages.add([self._elements[part]])
        self._handover.note("drain" if incident.drain else "fail", part)
        (self._drains if incident.drain else self._failures)[part] += 1
        # Parts that go down together are answered together.
        if incident.drain:
            self._world.at(self._world.now, partial(self._evacuate, part))
        else:
            self._silent_since.setdefault(part, self._world.now)
            self._world.at(self._world.now, self._review)

    def end(self, incident: Incident) -> None:
        part = str(incident.part)
        self._ledger.outages.lift([self._elements[part]])
        self._handover.note("repair", part)
        causes = self._drains if incident.drain else self._failures
        causes -= Counter([part])
        if part not in self._failures:
            self._silent_since.pop(part, None)
            self._dead -= {part}
        self._freed = True

    def forget(self, chain: Chain) -> None:
        self._recovery.forget(chain)
        self._stranded.pop(chain.name, None)
        self._freed = True

    def retry(self) -> None:
        """Whatever found no room tries again, if any has come free."""
        if self._freed:
            self._freed = False
            self._reroute(sorted(self._stranded.values(), key=lambda each: by_urgency(each.chain)), "room came free")
            for part in self._drains:
                self._evacuate(part)
            self._rehouse(frozenset(), "room came free")
            self._recovery.protect(ONLINE)

    def _review(self) -> None:
        dead, review = failover.verdict(self._settings, self._world.now, self._silent_since)
        if review is not None:
            self._world.at(review, self._review)
        if newly := sorted(dead - self._dead):
            self._dead = dead
            self._fail_over(
                frozenset(self._elements[part] for part in dead), ", ".join(newly[:3]) + ", ..." * (len(newly) > 3)
            )

    def _fail_over(self, dead: Elements, subject: str) -> None:
        handover, now, closed = self._handover, self._world.now, self._ledger.outages.closed_by(dead)
        cut = closed.queues(self._ledger)
        if closed.sites.any() or (self._ledger.accounts.queues["users"][: len(cut)][cut] > 0).any():
            casualties = self._recovery.strike(dead)
            stranded = self._recovery.hold_on(casualties)
            carried = [each.chain.name for each in casualties if each.chain.name in self._solution.admitted]
            if switched := handover.moved(carried):
                time, keeps_state = failover.resumption(self._settings, now, on_backup=True)
                handover.switch(switched, time, keeps_state=keeps_state)
                handover.note("failover", subject, "backups take over", len(switched), time)
            if lost := self._reroute(stranded, subject):
                handover.switch(lost, now, keeps_state=False)
                handover.note("stranded", subject, "no route has room", len(lost))
            self._recovery.protect(ONLINE)
        # Nothing more can be copied from routes that are cut, so a migration from them is not waited for.
        time, keeps_state = failover.resumption(self._settings, now, on_backup=False)
        for chain, due in handover.waiting.items():
            if due > time and any(cut[route.path].any() for route in self._world.routes(chain)):
                handover.switch([chain], time, keeps_state=keeps_state)
        self._rehouse(dead, subject)

    def _reroute(self, casualties: Iterable[Casualty], subject: str) -> list[str]:
        """Returns those that found no route."""
        found, lost = [], []
        for casualty in casualties:
            name = casualty.chain.name
            if self._recovery.reroute(casualty, ONLINE, self._admit):
                found.append(name)
                self._stranded.pop(name, None)
            else:
                lost.append(name)
                self._stranded[name] = casualty._replace(routes=())
        if found:
            time, keeps_state = failover.resumption(self._settings, self._world.now, on_backup=False)
            self._handover.switch(found, time, keeps_state=keeps_state)
            self._handover.note("reroute", subject, "new routes are set up", len(found), time)
        return lost

    def _evacuate(self, part: str) -> None:
        """A chain that finds no other route stays where it is."""
        solution, ledger, element = self._solution, self._ledger, frozenset([self._elements[part]])
        closed = np.flatnonzero(ledger.outages.closed_by(element).queues(ledger)).tolist()
        users = {solution.owners[booking]: None for queue in closed for booking in ledger.users[queue]}
        bookings: list[Booking] = [leg.primary for admitted in users for leg in admitted.legs]
        instances = {queue: None for each in bookings for queue in each.path.tolist() if queue >= ledger.arc_count}
        with self._handover.change(instances) as change:
            rebooked = []
            for admitted in sorted(users, key=lambda each: by_urgency(each.chain)):
                with ledger.trial() as trial:
                    solution.remove(admitted)
                    routes = [leg.choice for leg in admitted.legs]
                    # Where only a backup is in the way, the chain's traffic stays put.
                    if solution.protect(admitted.chain, routes, ONLINE) or self._admit(admitted.chain):
                        trial.keep()
                        rebooked.append(admitted.chain.name)
            if rebooked:
                moved = self._handover.moved(rebooked)
                change.done = self._handover.migrate(moved, self._world.now)
                staying = f"{len(users) - len(rebooked):,} find no other route" * (len(rebooked) < len(users))
                self._handover.note("migrate", part, staying, len(moved), change.done)
        self._rehouse(element, part, stay=True)

    def _rehouse(self, lost: Elements, subject: str, *, stay: bool = False) -> None:
        """Fixed instances leave the devices that are `lost`. With `stay`, only if another has room."""
        solution, ledger = self._solution, self._ledger
        hosts = ledger.outages.closed_by(lost).hosts(ledger)
        leaving = [item for item, hold in solution.holds.items() if hosts[hold.device]]
        waiting, self._homeless = leaving + self._homeless, []
        for item in waiting:
            down = np.flatnonzero(ledger.accounts.devices["down"]).tolist()
            best = solution.fixed.best_fit(ledger, item, down)
            stocked = solution.fixed.possible(item) & (ledger.accounts.stock["used"] < ledger.tables.groups["count"])
            groups = sorted(np.flatnonzero(stocked).tolist(), key=lambda group: ledger.tables.groups["price"][group])
            if best or groups:
                solution.hold_fixed(item, best.device if best else ledger.spare_device(groups[0], set()))
                self._handover.note("migrate", subject, f"the fixed instance '{solution.fixed.instances[item].name}'")
            elif item not in leaving or not stay:
                solution.set_fixed(item, None)
                self._homeless.append(item)
