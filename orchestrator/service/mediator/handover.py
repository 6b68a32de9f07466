"""Carrying a chain's flow state from the instances that have it to those that will need it."""

from collections import Counter
from collections.abc import Iterator, Mapping
from functools import partial
from itertools import product
from typing import NamedTuple

from nfweave.models.edges import remembers
from nfweave.models.flow_pages import FROM_NOW
from nfweave.models.flows import BRANCH_MEMORY
from nfweave.models.holdings import Bucket, Layout
from nfweave.orchestrator.service.mediator.errors import ApplyError
from nfweave.orchestrator.service.mediator.feeds import Feed, Flows, Holder
from nfweave.orchestrator.service.mediator.journal import Journal
from nfweave.orchestrator.service.mediator.roster import Roster

FEW = 1000
"""So many records are copied in about a millisecond, so packets may wait for them."""
MOST_ROUNDS = 6

_Use = tuple[str, int]
"""A function, and which of the chain's uses of it."""


class _Move(NamedTuple):
    use: _Use
    hashes: range
    source: Holder
    standby: Holder | None
    """The source's backup, for when the source is dead."""
    target: Holder
    working: bool
    """The target will get packets, and is no backup."""
    foreign: bool
    """The target has had no part in these flows, not even as a backup."""
    leaves: bool
    """The source will have none."""


Holders = Mapping[_Use, Holder]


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


def memories_of(layout: Layout, path: int | None) -> list[Holder]:
    """Where the branches that the path's flows took may be remembered. Only a server has such a table."""
    configs = layout.configs.items()
    return [Holder(name, BRANCH_MEMORY) for name, config in configs if path in config.paths and remembers(config)]


def memory_pairs(old: Layout, source: int | None, new: Layout, target: int | None) -> list[tuple[Holder, Holder]]:
    """From one path's to another's. What is said of a flow follows its function. One that comes or goes meets all."""
    if not (pairs := list(product(memories_of(old, source), memories_of(new, target)))):
        return []
    had, has = holders_of(old)[source], holders_of(new)[target]
    return [
        (giver, taker)
        for giver, taker in pairs
        if any(
            had.get(use, giver).device == giver.device and has.get(use, taker).device == taker.device
            for use in {*had, *has}
        )
    ]


def _moves(old: Layout, new: Layout) -> Iterator[_Move]:
    before, after = buckets_of(old), buckets_of(new)
    if not before or before == after:
        return
    had, has = holders_of(old), holders_of(new)

    def parts(layout: Layout, holders: Mapping[int | None, Holders], bucket: Bucket) -> set[Holder]:
        paths = bucket.path, bucket.backup
        return {each for path in paths for each in (*holders.get(path, {}).values(), *memories_of(layout, path))}

    for was, now in product(before, after):
        if not (hashes := range(max(was.low, now.low), min(was.high, now.high))):
            continue
        earlier, later = parts(old, had, was), parts(new, has, now)
        for path, working in ((now.path, True), (now.backup, False)):
            pairs = [(use, source, has.get(path, {}).get(use)) for use, source in had.get(was.path, {}).items()]
            memories = memory_pairs(old, was.path, new, path)
            pairs += [((BRANCH_MEMORY, 1), source, target) for source, target in memories]
            for use, source, target in pairs:
                standby = had.get(was.backup, {}).get(use)
                if target and target != source and (working or target != standby):
                    yield _Move(
                        use, hashes, source, standby, target, working, target not in earlier, source not in later
                    )


def _has_role(layout: Layout, holder: Holder) -> bool:
    config = layout.configs.get(holder.device)
    return config is not None and (
        remembers(config) if holder.instance == BRANCH_MEMORY else holder.instance in config.roles
    )


class Handover:
    """Sources keep their records until the change is final, so undoing it loses none."""

    def __init__(self, roster: Roster, journal: Journal, chain: str, old: Layout, new: Layout, *, urgent: bool) -> None:
        self._roster, self._journal, self._chain, self._urgent = roster, journal, chain, urgent
        self._old, self._new = old, new
        self._flows = Flows(roster, chain)
        self._moves = list(_moves(old, new))
        self._feeds: dict[_Move, Feed] = {}
        self.flows = 0
        """How many there were to move, on the function that had most."""
        self.records = 0
        """Those that have been copied, for every function and each time that they changed."""

    @property
    def devices(self) -> tuple[list[str], list[str]]:
        """Those that flows leave, and those that they go to."""
        moves = [each for each in self._moves if each.working]
        return sorted({each.source.device for each in moves}), sorted({each.target.device for each in moves})

    def begin(self) -> None:
        """Copy every record, and then catch up for as long as that helps."""
        self._moves = [each for each in self._moves if self._is_kept(each.target)]
        counts: Counter[_Use] = Counter()
        for move in self._moves:
            # A target that serves other flows of the chain may have stale records of these, with any version.
            shared = move.foreign and _has_role(self._old, move.target)
            if shared:
                forget = partial(self._flows.forget, move.target, [move.hashes])
                self._journal.on_undo(self._roster.device(move.target.device), forget)
            self._feeds[move] = feed = self._feed(move.source, move.target, move.hashes)
            feed.replace = shared and not self._urgent
            counts[move.use] += self._flush(move) * (move.working and move.use[0] != BRANCH_MEMORY)
            feed.replace = False
        self.flows, last = max(counts.values(), default=0), self.records
        for _ in range(0 if self._urgent else MOST_ROUNDS):
            if last <= FEW or (changed := self.copy()) > last * 3 // 4:
                break
            last = changed

    def copy(self) -> int:
        """Copy what has changed since the last copy."""
        return sum(map(self._flush, self._moves))

    def copy_if_possible(self) -> None:
        for feed in self._feeds.values():
            self._flush_if_possible(feed)

    def prepare_return(self) -> None:
        """Targets are about to get packets. If the change is undone, what they learn from now on goes back."""
        for move in (each for each in self._moves if each.working):
            member, back = self._roster.device(move.target.device), self._feed(move.target, move.source, move.hashes)
            self._journal.do(member, back.skip)
            self._journal.on_undo(member, partial(self._flush_if_possible, back))

    def forget_moved(self) -> None:
        """A source that goes on with other flows of the chain has no use for these."""
        left = dict.fromkeys((each.source, each.hashes) for each in self._moves if each.leaves)
        for source, hashes in left:
            if _has_role(self._new, source):
                self._roster.device(source.device).attempt(partial(self._flows.forget, source, [hashes]))

    def _feed(self, source: Holder, target: Holder, hashes: range) -> Feed:
        return Feed(self._roster, self._chain, source, {target: [hashes]})

    def _is_kept(self, holder: Holder) -> bool:
        if holder.instance != BRANCH_MEMORY:
            return True
        read = partial(self._flows.read, holder, FROM_NOW)
        reading = self._journal.do(self._roster.device(holder.device), read, optional=self._urgent)
        return bool(reading and reading.cursor)

    def _flush(self, move: _Move) -> int:
        feed = self._feeds[move]
        count = self._flush_if_possible(feed) if self._urgent else feed.flush()
        if count is None and move.standby and move.standby not in (feed.source, move.target):
            self._feeds[move] = feed = self._feed(move.standby, move.target, move.hashes)
            count = self._flush_if_possible(feed)
        self.records += count or 0
        return count or 0

    def _flush_if_possible(self, feed: Feed) -> int | None:
        members = [self._roster.device(each.device) for each in (feed.source, *feed.targets)]
        if any(each.silent for each in members):
            return None
        try:
            return feed.flush()
        except ApplyError as error:
            member = self._roster.named(error.part)
            member.dirty, member.silent = True, error.transient
            return None
