"""Carrying a chain's flow state from the instances that have it to those that will need it."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import NamedTuple

from nfweave.models.drivers import DeviceState
from nfweave.models.flows import FlowRecord
from nfweave.models.holdings import Bucket, Layout
from nfweave.orchestrator.service.mediator.feeds import Holder
from nfweave.orchestrator.service.mediator.journal import Journal
from nfweave.orchestrator.service.mediator.members import DeviceMember
from nfweave.orchestrator.service.mediator.roster import Roster


class _Move(NamedTuple):
    hashes: range
    source: Holder
    standby: Holder | None
    """The source's backup, for when the source is dead."""
    target: Holder
    working: bool
    """The target will get packets, and is no backup."""


Holders = Mapping[tuple[str, int], Holder]
"""By function, and which of the chain's uses of it."""


def buckets_of(layout: Layout) -> tuple[Bucket, ...]:
    forward = (each for steering in layout.steerings.values() for each in steering.classifiers if not each.reverse)
    return next((each.buckets for each in forward), ())


def holders_of(layout: Layout) -> dict[int | None, Holders]:
    """By path."""
    tasks: dict[int, list[tuple[int, str, Holder]]] = {}
    for device, config in layout.configs.items():
        for path, visits in config.paths.items():
            for task in (task for visit in visits for stage in visit.stages for task in stage):
                function = config.roles[task.instance].function
                tasks.setdefault(path, []).append((task.place, function, Holder(device, task.instance)))
    holders: dict[int | None, Holders] = {}
    for path, met in tasks.items():
        uses: Counter[str] = Counter()
        holders[path] = on_path = {}
        for _, function, holder in sorted(met):
            uses[function] += 1
            on_path[function, uses[function]] = holder
    return holders


def _moves(old: Layout, new: Layout) -> Iterator[_Move]:
    before, after = buckets_of(old), buckets_of(new)
    if not before or before == after:
        return
    had, has = holders_of(old), holders_of(new)
    for was in before:
        for now in (each for each in after if each.low < was.high and was.low < each.high):
            hashes = range(max(was.low, now.low), min(was.high, now.high))
            for use, source in had.get(was.path, {}).items():
                standby = had.get(was.backup, {}).get(use)
                if (target := has.get(now.path, {}).get(use)) and target != source:
                    yield _Move(hashes, source, standby, target, working=True)
                if (target := has.get(now.backup, {}).get(use)) and target not in (source, standby):
                    yield _Move(hashes, source, standby, target, working=False)


class Handover:
    """Sources keep their records until the change is final, so undoing it loses none."""

    def __init__(self, roster: Roster, journal: Journal, chain: str, old: Layout, new: Layout, *, urgent: bool) -> None:
        self._roster, self._journal, self._chain, self._urgent = roster, journal, chain, urgent
        self._moves = list(_moves(old, new))
        self._marks: dict[str, int] = {}

    def copy(self) -> None:
        """Copy what has changed since the last copy."""
        states: dict[str, DeviceState | None] = {}

        def records_of(holder: Holder) -> Sequence[FlowRecord] | None:
            if holder.device not in states:
                member = self._roster.device(holder.device)
                read = partial(self._read, member, self._marks.get(holder.device, 0))
                states[holder.device] = self._journal.do(member, read, optional=self._urgent)
            state = states[holder.device]
            return state.flows.get((holder.instance, self._chain), ()) if state else None

        arriving: dict[Holder, list[FlowRecord]] = {}
        for hashes, source, standby, target, _ in self._moves:
            records = records_of(source)
            if records is None and standby and standby != target:
                records = records_of(standby)
            if chosen := [record for record in records or () if record.hash in hashes]:
                arriving.setdefault(target, []).extend(chosen)
        self._marks |= {device: state.mark for device, state in states.items() if state}
        for target, records in arriving.items():
            self._deliver(target, records)

    def prepare_return(self) -> None:
        """Targets are about to get packets. If the change is undone, what they learn from now on goes back."""
        for device in dict.fromkeys(move.target.device for move in self._moves if move.working):
            member = self._roster.device(device)
            if state := self._journal.do(member, partial(self._read, member, None)):
                self._journal.on_undo(member, partial(self._give_back, device, state.mark))

    def _give_back(self, device: str, since: int) -> None:
        flows = self._read(self._roster.device(device), since).flows
        for hashes, source, _, target, working in self._moves:
            if working and target.device == device:
                records = [each for each in flows.get((target.instance, self._chain), ()) if each.hash in hashes]
                if records:
                    self._roster.device(source.device).attempt(partial(self._migrate, source, records))

    def _deliver(self, target: Holder, records: Sequence[FlowRecord]) -> None:
        member = self._roster.device(target.device)
        if state := self._journal.do(member, partial(self._read, member, 0), optional=self._urgent):
            keys = {record.key for record in records}
            earlier = [each for each in state.flows.get((target.instance, self._chain), ()) if each.key in keys]
            undo = partial(self._migrate, target, earlier, records)
            self._journal.do(member, partial(self._migrate, target, records), undo, optional=self._urgent)

    def _read(self, member: DeviceMember, since: int | None) -> DeviceState:
        return member.call(lambda device: device.get_state([self._chain], flows_since=since))

    def _migrate(self, holder: Holder, arriving: Sequence[FlowRecord], leaving: Sequence[FlowRecord] = ()) -> None:
        token, keys = self._roster.lease.token, [record.key for record in leaving]
        member = self._roster.device(holder.device)
        member.call(lambda device: device.migrate(token, holder.instance, self._chain, arriving, keys))
