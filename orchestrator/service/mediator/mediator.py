"""The mediator's calls. Any thread may make them: see `turns`."""

from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future
from dataclasses import replace
from functools import partial
from threading import Event
from typing import TypeVar

from nfweave.models.deployment import Counters, Deployment, FixedDeployment, Notice, Observation
from nfweave.models.drivers import Device, Driver
from nfweave.models.holdings import NOWHERE, InstanceSpec, Layout
from nfweave.models.scenario import Scenario
from nfweave.models.service.protection import Replicated
from nfweave.orchestrator.service.mediator.change import Change, want
from nfweave.orchestrator.service.mediator.crew import Crew, Lane
from nfweave.orchestrator.service.mediator.draining import Draining
from nfweave.orchestrator.service.mediator.errors import ApplyError, was_refused
from nfweave.orchestrator.service.mediator.failing_over import FailingOver, Left
from nfweave.orchestrator.service.mediator.journal import AnyMember
from nfweave.orchestrator.service.mediator.path_ids import Compiled, Installed, PathIds, compiled
from nfweave.orchestrator.service.mediator.replication import Replication
from nfweave.orchestrator.service.mediator.roster import Roster, layouts_of
from nfweave.orchestrator.service.mediator.sentinel import Sentinel
from nfweave.orchestrator.service.mediator.sharing import Sharing
from nfweave.orchestrator.service.mediator.watch import Watch
from nfweave.southbound.compiler import compile_fixed

R = TypeVar("R")

_NOTHING = Compiled(NOWHERE, {})


def _essential(new: Deployment | None, *, urgent: bool) -> Callable[[AnyMember], bool]:
    """A deletion waits for no part, and a failover only for those that the traffic will pass."""
    if new is None or not urgent:
        return lambda _: new is not None
    parts = {f"site:{site}" for route in new.routes for site in route.sites}
    parts |= {f"device:{new.hosts[name].name}" for route in new.routes for name in route.instances}
    return lambda member: member.part in parts


class Mediator:
    def __init__(self, scenario: Scenario, driver: Driver, wake: Event | None = None) -> None:
        """With `wake`, and a driver that is `concurrent`, it keeps watch in threads of its own until it is closed.

        It then sets `wake` whenever there is `news`, or work that was started is done.
        """
        self._scenario = scenario
        self._driver = driver
        self._crew = Crew(wake if getattr(driver, "concurrent", False) else None)
        self._sentinel: Sentinel | None = None
        self._begin(0)

    def close(self) -> None:
        """Changes that are under way stop where they are, and are put right by whoever takes over."""
        lease = self._roster.lease
        if not lease.closed.done():
            lease.replaced = lease.replaced or "the mediator has been closed"
            lease.closed.set_result(lease.replaced)
        if self._sentinel:
            self._sentinel.join()
            self._replication.join()
        self._crew.close()

    def start(self, work: Callable[[], R], lane: Lane) -> Future[R]:
        """For work that calls the mediator, and so may have to wait for parts."""
        future = self._crew.start(work, lane)
        if self._crew.threaded:
            future.add_done_callback(lambda _: self._crew.wake.set())
        return future

    def ask(self, device: str, request: Callable[[Device], R]) -> R:
        """Raises ApplyError."""
        with self._turns.taken():
            return self._roster.device(device).call(request)

    def layout(self, chain_id: str) -> Layout:
        """Where its packets go now."""
        return self._diversions.layout(chain_id, self._running.get(chain_id, _NOTHING).layout)

    def use(self, scenario: Scenario) -> None:
        """Devices, links or profiles changed."""
        self._scenario = scenario
        self._driver.use(scenario)

    def take_over(self, token: int, running: Mapping[str, Deployment], fixed: Sequence[FixedDeployment]) -> None:
        """This is what should be there: read everything, and converge. What cannot be done now, repairs do."""
        self._begin(token)
        with self._turns.taken():
            self._take_over(running, fixed)

    def _take_over(self, running: Mapping[str, Deployment], fixed: Sequence[FixedDeployment]) -> None:
        self._beat()
        found = self._found()
        adopted: set[int] = set()
        installed = {chain: Installed(layout, adopted) for chain, layout in found.items()}
        self._ids.reserve(number for each in installed.values() for number in each.entries)
        self._want_fixed(fixed)
        for chain, deployment in running.items():
            known = installed[chain].adopt if chain in installed else _NOTHING.ids.get
            try:
                self._running[chain] = compiled(deployment, known, self._ids)
            except ApplyError as error:
                self._roster.lease.tell(Notice("repair_failed", error.part, chain, {"reason": error.reason}))
            else:
                self._failing_over.inherit(chain, self._running[chain].layout, found.get(chain, NOWHERE))
                want(self._roster, chain, NOWHERE, self.layout(chain))
                self._replication.follow(chain, self._running[chain].layout)
        if self._crew.threaded:
            self._sentinel = Sentinel(self._roster, self._watch, self._scenario.timeline.failover)
            self._replication.start()
        for chain, layout in found.items():
            if layout != (wanted := self.layout(chain)):
                # Traffic may be on half a change, so it is moved back as carefully as it was moved there.
                change = Change(self._roster, chain, layout, wanted)
                change.make(lambda _: False, urgent=True)
                if self._drain_seconds and change.moves_traffic:
                    self._draining.add(chain, self._drain_seconds, change.clear_up)
                else:
                    change.clear_up()
        self._draining.finish_all()
        self._beat()  # for devices that nothing had named before
        self._watch.repair()

    def apply(self, chain_id: str, new: Deployment | None, *, urgent: bool = False) -> None:
        """Create, change or delete a chain. After an ApplyError every device is as it was, or will be repaired.

        `urgent` is failover: flow state moves only if it can, and parts off the working routes may be dead.
        """
        with self._turns.taken():
            self._roster.lease.check()
            if not urgent:
                self._draining.finish_due()
            try:
                self._apply(chain_id, new, urgent=urgent)
            except ApplyError as error:
                if not (self._draining and was_refused(error)):
                    raise
                # What other chains have left may be taking the room.
                self._turns.pause(self._drain_seconds)
                self._draining.finish_due()
                self._apply(chain_id, new, urgent=urgent)

    def _apply(self, chain_id: str, new: Deployment | None, *, urgent: bool) -> None:
        with self._turns.claim(chain_id):
            before = self._running.get(chain_id, _NOTHING)
            after = compiled(new, before.ids.get, self._ids) if new else _NOTHING
            if after.layout == before.layout:
                return
            self._draining.finish(chain_id, wait=bool(new) and not urgent)
            self._failing_over.expect(chain_id, after.layout)
            before = before._replace(layout=self.layout(chain_id))
            try:
                self._change(chain_id, new, before, after, urgent=urgent)
            finally:
                self._failing_over.conclude(chain_id, before.layout)
                self._replication.follow(chain_id, self._running.get(chain_id, _NOTHING).layout)

    def _change(self, chain_id: str, new: Deployment | None, before: Compiled, goal: Compiled, *, urgent: bool) -> None:
        """It starts from where the packets really go, and leaves them off any device that has died."""
        after = goal._replace(layout=self._diversions.layout(chain_id, goal.layout))
        if chain_id in self._diversions:
            want(self._roster, chain_id, before.layout, before.layout)
        change = Change(self._roster, chain_id, before.layout, after.layout)
        try:
            change.make(_essential(new, urgent=urgent), urgent=urgent)
        except ApplyError as error:
            self._release(after, before)
            error.transient = error.transient or self._roster.named(error.part).awaits_repair(chain_id)
            raise
        if new:
            self._running[chain_id] = goal
        else:
            del self._running[chain_id]

        def finish(*, drained: bool) -> None:
            with self._turns.claim(chain_id):
                if drained:
                    change.copy_stragglers()
                want(self._roster, chain_id, before.layout, after.layout)
                change.clear_up()
                self._release(before, after)

        if self._drain_seconds and change.moves_traffic:
            want(self._roster, chain_id, before.layout, change.overlap)
            self._draining.add(chain_id, self._drain_seconds, partial(finish, drained=True))
        else:
            finish(drained=False)

    def fix(self, fixed: Sequence[FixedDeployment]) -> None:
        """Exactly these fixed instances are to run. One that cannot start now is reported, and tried at each look."""
        with self._turns.taken():
            self._roster.lease.check()
            for name in self._want_fixed(fixed):
                member = self._roster.device(name)
                member.dirty = True
                if not self._sentinel:
                    member.attempt(member.repair)

    def observe(self, *, probe: bool) -> Observation:
        """See what is down and repair what is back. `probe` adds each chain's probes and each instance's load."""
        return self.news(self.look(probe=probe))

    def look(self, *, probe: bool) -> Observation:
        """The part of `observe` that waits for parts."""
        with self._turns.taken():
            self._roster.lease.check()
            self._beat()
            self._draining.finish_due()
            self._watch.audit()
            self._watch.repair()
            if not self._sentinel:
                self._replication.catch_up()
            return Observation(probes=self._watch.probes(), instances=self._watch.loads()) if probe else Observation()

    def news(self, look: Observation | None = None) -> Observation:
        """The part that waits for nothing: what is down, and the notices since the last time."""
        lease = self._roster.lease
        lease.check()
        down = self._watch.down() | self._sharing.look()
        notices = [lease.notices.popleft() for _ in range(len(lease.notices))]
        return replace(look or Observation(), down=down, notices=notices)

    def left(self) -> Left:
        return self._failing_over.left()

    def replicated(self) -> Replicated:
        with self._turns.taken():
            return self._replication.report()

    def counters(self) -> Mapping[str, Counters]:
        """By chain, over the switches that answer."""
        with self._turns.taken():
            return self._watch.counters()

    @property
    def _drain_seconds(self) -> float:
        return getattr(self._driver, "drain_seconds", 0)

    def _begin(self, token: int) -> None:
        self._roster = Roster(self._driver, token, self._crew)
        self._turns, self._diversions = self._roster.lease.turns, self._roster.lease.diversions
        self._draining = Draining(self._turns)
        self._running: dict[str, Compiled] = {}
        self._failing_over = FailingOver(self._roster, self._running)
        self._watch = Watch(self._roster, self._failing_over)
        self._sharing = Sharing(self._roster, self._driver)
        self._replication = Replication(self._roster)
        self._ids = PathIds(token)

    def _beat(self) -> None:
        self._roster.enrol(self._scenario)
        if not self._sentinel:
            self._watch.beat()

    def _found(self) -> dict[str, Layout]:
        return layouts_of(
            {name: each.attempt(each.read) or {} for name, each in self._roster.devices.items()},
            {site: each.attempt(each.read) or {} for site, each in self._roster.switches.items()},
        )

    def _release(self, gone: Compiled, kept: Compiled) -> None:
        self._ids.release(set(gone.ids.values()).difference(kept.ids.values()))

    def _want_fixed(self, fixed: Sequence[FixedDeployment]) -> list[str]:
        """The devices for which this is a change."""
        wanted: dict[str, dict[str, InstanceSpec]] = {name: {} for name in self._roster.devices}
        for each in fixed:
            wanted.setdefault(each.host.name, {})[each.name] = compile_fixed(self._scenario, each)
        changed = [name for name, specs in wanted.items() if self._roster.device(name).fixed != specs]
        for name in changed:
            self._roster.device(name).fixed = wanted[name]
        return changed
