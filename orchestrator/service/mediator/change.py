"""One chain's change, make before break."""

import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from functools import partial
from typing import Any

from nfweave.models.deployment import Notice
from nfweave.models.holdings import ChainConfig, InstanceSpec, Layout, Steering
from nfweave.models.holds import Hold
from nfweave.orchestrator.service.mediator.emptying import await_empty, passage, working_paths
from nfweave.orchestrator.service.mediator.errors import ApplyError
from nfweave.orchestrator.service.mediator.handover import Handover
from nfweave.orchestrator.service.mediator.holding import USUAL_SECONDS, Holds
from nfweave.orchestrator.service.mediator.journal import AnyMember, Journal
from nfweave.orchestrator.service.mediator.members import NOT_HELD
from nfweave.orchestrator.service.mediator.roster import Roster


def _both(old: ChainConfig | None, new: ChainConfig) -> ChainConfig:
    """A configuration that serves the old paths and the new, and forgets no flow."""
    if old is None:
        return new
    tentative = any(name in old.roles and old.roles[name].settings != role.settings for name, role in new.roles.items())
    roles, paths = {**old.roles, **new.roles}, {**old.paths, **new.paths}
    return new._replace(roles=roles, paths=paths, tentative=tentative or old.tentative)


def want(roster: Roster, chain: str, old: Layout, new: Layout) -> None:
    """From now on, repairs work towards `new`."""
    for device in {**old.configs, **new.configs}:
        roster.device(device).want(chain, new.configs.get(device))
    for site in {**old.steerings, **new.steerings}:
        roster.switch(site).want(chain, new.steerings.get(site))


class Change:
    def __init__(self, roster: Roster, chain: str, old: Layout, new: Layout) -> None:
        self._roster, self._chain, self._old, self._new = roster, chain, old, new
        self._held: dict[AnyMember, Any] = {roster.device(name): each for name, each in old.configs.items()}
        self._held |= {roster.switch(site): each for site, each in old.steerings.items()}
        self._unread: dict[AnyMember, None] = {}
        self._made: tuple[Journal, Handover] | None = None

    @property
    def moves_traffic(self) -> bool:
        """Packets may still be on a path that `clear_up` removes."""
        kept = {path for each in self._new.steerings.values() for path in each.paths}
        return bool(kept) and not kept.issuperset(working_paths(self._old))

    @property
    def overlap(self) -> Layout:
        """What is held between `make` and `clear_up`."""
        held, roster = self._held, self._roster
        return Layout(
            {name: held[roster.device(name)] for name in {**self._old.configs, **self._new.configs}},
            {site: held[roster.switch(site)] for site in {**self._old.steerings, **self._new.steerings}},
        )

    def make(self, essential: Callable[[AnyMember], bool], *, urgent: bool) -> None:
        """Build the new beside the old, and move the traffic. On failure, undo it all and raise ApplyError.

        Unless it is urgent, packets wait on the new paths until the old are empty and the last records have come.
        """
        journal, began = Journal(essential), time.monotonic()
        handover = Handover(self._roster, journal, self._chain, self._old, self._new, urgent=urgent)
        with ExitStack() as claims:
            try:
                self._deploy(journal)
                for device, config in self._new.configs.items():
                    self._write(journal, self._roster.device(device), _both(self._old.configs.get(device), config))
                self._steer_transit(journal)
                # Before any packet depends on it, as a full table may have accepted entries and dropped them.
                self._read_back(journal)
                holding = None if urgent else Holds(self._roster, self._chain, self._old, self._new)
                handover.begin()
                handover.prepare_return()
                holds, turns = holding.decide() if holding else {}, self._roster.lease.turns
                # A device has room for one hold, and the flows go on changing while this one waits its turn.
                queued = any(turns.is_in_use((Hold, name)) for name in holds)
                for name in sorted(holds):
                    claims.enter_context(turns.claim((Hold, name)))
                if queued or (holding and holding.may_run_out):
                    handover.copy()
                switched = self._switch(journal, handover, holds)
            except (ApplyError, KeyboardInterrupt):
                journal.roll_back()
                raise
            self._made = journal, handover
            if not urgent:
                self._report(handover, holds, time.monotonic() - began, *switched)

    def undo(self) -> None:
        """Take back a change that was made, and not yet cleared up."""
        if self._made:
            self._made[0].roll_back()

    def copy_stragglers(self) -> None:
        """The records of flows whose first packets were still on the old paths when the change was made."""
        with suppress(ApplyError):
            if self._made:
                self._made[1].copy()

    def clear_up(self) -> None:
        """Remove what only the old needed. What cannot be removed now is left to repairs."""
        roster, journal = self._roster, Journal(lambda _: False)
        for site in self._old.steerings:
            self._write(journal, roster.switch(site), self._new.steerings.get(site))
        for device, config in self._old.configs.items():
            member = roster.device(device)
            self._write(journal, member, self._new.configs.get(device))
            for name, role in config.roles.items():
                if not member.needs(name, role.function):
                    member.attempt(partial(member.destruct, name))
        if self._made:
            self._made[1].forget_moved()

    def _switch(self, journal: Journal, handover: Handover, holds: dict[str, Hold]) -> tuple[float, bool]:
        """How long packets waited, and whether every flow is known to have kept its order."""
        roster, old, new = self._roster, working_paths(self._old), working_paths(self._new)
        members = {roster.device(name): hold for name, hold in holds.items()}
        if members:
            # On the way back, what was held must get through before the new paths go.
            drain = partial(self._drain_if_possible, new.keys() - old)
            journal.on_undo(next(iter(members)), drain)
        began = time.monotonic()
        for member, hold in members.items():
            config = self._held[member]
            write = partial(member.write, self._chain)
            journal.do(member, partial(write, config._replace(hold=hold)), partial(write, config))
        if members:
            journal.on_undo(next(iter(members)), handover.copy_if_possible)
        self._steer_classifiers(journal)
        if any(hold.seconds < USUAL_SECONDS for hold in holds.values()):
            handover.copy()  # the target may be running packets already
        self._read_back(journal)
        emptied = bool(members) and await_empty(roster, self._chain, self._old, old.keys() - new)
        handover.copy()
        for member in members:
            journal.do(member, partial(member.write, self._chain, self._held[member]))
        waited = time.monotonic() - began if members else 0
        held = {path for hold in holds.values() if waited < hold.seconds for path in hold.paths}
        return waited, emptied and held == new.keys() - old

    def _drain_if_possible(self, paths: set[int]) -> None:
        with suppress(ApplyError):
            await_empty(self._roster, self._chain, self._new, paths)

    def _report(self, handover: Handover, holds: dict[str, Hold], seconds: float, waited: float, ordered: bool) -> None:
        sources, targets = handover.devices
        if not targets:
            return
        asked = (self._roster.device(name).attempt(partial(passage, self._roster, name, self._chain)) for name in holds)
        passages = [each for each in asked if each]
        detail = {
            "from": sources,
            "to": targets,
            "flows": handover.flows,
            "records": handover.records,
            "seconds": round(seconds, 4),
            "held_seconds": round(waited, 4),
            "packets_held": sum(each.held for each in passages),
            "packets_dropped": sum(each.dropped for each in passages),
            "in_order": ordered,
        }
        self._roster.lease.tell(Notice("migrated", f"device:{targets[0]}", self._chain, detail))

    def _deploy(self, journal: Journal) -> None:
        for device, config in self._new.configs.items():
            member, before = self._roster.device(device), self._old.configs.get(device)
            for name, role in config.roles.items():
                if before is None or name not in before.roles:
                    undo = None if member.needs(name, role.function) else partial(member.destruct, name)
                    journal.do(member, partial(member.deploy, InstanceSpec(name, role.function)), undo)

    def _steer_transit(self, journal: Journal) -> None:
        for site, steering in self._new.steerings.items():
            before = self._old.steerings.get(site) or Steering({})
            both = Steering({**before.paths, **steering.paths}, before.classifiers)
            self._write(journal, self._roster.switch(site), both)

    def _steer_classifiers(self, journal: Journal) -> None:
        """Ways back come first, so that no flow opens whose replies have nowhere to go. Removals come last."""
        ends = {site: each.classifiers for site, each in self._new.steerings.items() if each.classifiers}
        sites = sorted(ends, key=lambda site: not all(each.reverse for each in ends[site]))
        sites += [site for site, each in self._old.steerings.items() if each.classifiers and site not in ends]
        for site in sites:
            member = self._roster.switch(site)
            self._write(journal, member, Steering(self._held[member].paths, ends.get(site, ())))

    def _write(self, journal: Journal, member: AnyMember, holding: ChainConfig | Steering | None) -> None:
        before = self._held.get(member)
        if holding != before:
            write = partial(member.write, self._chain)
            journal.do(member, partial(write, holding), partial(write, before))
            self._held[member] = holding
        elif member.silent or not member.dirty:
            return
        self._unread[member] = None

    def _read_back(self, journal: Journal) -> None:
        for member in self._unread:
            journal.do(member, partial(self._check, member))
        self._unread = {}

    def _check(self, member: AnyMember) -> None:
        if member.read([self._chain]).get(self._chain) != self._held[member]:
            member.dirty = True
            raise ApplyError(member.part, NOT_HELD)
