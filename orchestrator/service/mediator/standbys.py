"""Which instances stand in for which, and the copying of one's flows to its backups."""

from collections.abc import Iterator
from functools import partial

from nfweave.models.holdings import Layout
from nfweave.orchestrator.service.mediator.devices import emptied
from nfweave.orchestrator.service.mediator.feeds import Feed, Holder, Ranges
from nfweave.orchestrator.service.mediator.handover import buckets_of, holders_of, memory_pairs
from nfweave.orchestrator.service.mediator.roster import Roster

Targets = dict[Holder, Ranges]


def standbys(layout: Layout) -> dict[Holder, Targets]:
    """For each working instance: its backups, and the flows for which they are."""
    found: dict[Holder, Targets] = {}
    buckets = [each for each in buckets_of(layout) if each.path and each.backup]
    holders = holders_of(layout) if buckets else {}
    for low, high, path, backup in buckets:
        pairs = [(source, holders.get(backup, {}).get(use)) for use, source in holders.get(path, {}).items()]
        for source, target in dict.fromkeys([*pairs, *memory_pairs(layout, path, layout, backup)]):
            if target and target != source:
                targets = found.setdefault(source, {})
                targets[target] = (*targets.get(target, ()), range(low, high))
    return found


class LapsedError(Exception):
    """What was read must not be written, as the backup may know better by now."""


class Copy:
    """One instance's flows of one chain. Calls raise ApplyError and LapsedError, and can then be made again."""

    def __init__(self, roster: Roster, chain: str, source: Holder, targets: Targets) -> None:
        self.chain, self.source, self.targets = chain, source, targets
        self.retry_at = 0.0
        self.complete_until = 0.0
        """When the last pass that has ended began."""
        self.refused = self.retired = False
        self.used = True
        """The backups may hold something."""
        self._lease, self._ends = roster.lease, [roster.device(each.device) for each in (source, *targets)]
        self._steps: list[float] = []
        """When each of this pass was made."""
        self._new_feed = partial(Feed, roster, chain, source, targets)
        self._start()

    @property
    def possible(self) -> bool:
        failed = self.chain in self._lease.diversions or any(each.down or each.returning for each in self._ends)
        return not (self.retired or failed)

    @property
    def changing(self) -> bool:
        return self._lease.turns.is_in_use(self.chain)

    @property
    def interrupted(self) -> bool:
        """One of its devices has been away, so it must start again."""
        return self._lives != [each.lives for each in self._ends]

    def step(self, now: float) -> bool:
        """Copy a page. Says whether that was all that had changed."""
        if self.interrupted:
            self._start()
        self.used |= self._feed.step() > 0
        self._steps.append(now)
        if not self._feed.caught_up:
            return False
        steps, self._steps = self._steps, []
        self.complete_until = steps[0]
        return len(steps) == 1

    def renewal(self) -> Iterator[None]:
        """A page at a time, with steps in between. Pruning comes first, as the backup may be full."""
        yield from self._new_feed(valid=self._may_prune).pruning()
        whole, count = self._writing_feed(), 0
        self.used = False
        try:
            while not whole.caught_up:
                count += whole.step()
                yield
        finally:
            self.used |= count > 0 or not whole.caught_up

    def _start(self) -> None:
        self._feed, self._lives = self._writing_feed(), [each.lives for each in self._ends]
        self._steps = []

    def _writing_feed(self) -> Feed:
        def may_write() -> bool:
            # A change may be turning the backup into the working instance, whose newer records must then stay.
            feed.replace = not self.changing
            return self._check()

        feed = self._new_feed(valid=may_write)
        return feed

    def _may_prune(self) -> bool:
        """A source that has just lost its flows would wipe out the only copy of them, so it is asked first."""
        source = self._ends[0]
        pulse = source.sound()
        return self._check(lapsed=source.has_rebooted(pulse) or bool(emptied(pulse)) or self.changing)

    def _check(self, *, lapsed: bool = False) -> bool:
        if lapsed or self.interrupted or not self.possible:
            raise LapsedError
        return True
