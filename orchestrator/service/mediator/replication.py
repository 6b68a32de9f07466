"""Keeps each backup's flow records up with those of the instance that it stands in for.

What has changed is copied ten times a second. A flow that only carries packets changes nothing, and neither does one
that idles out, so now and then each table is renewed: the backup forgets what has ended, and gets the rest afresh.
"""

import logging
import time
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, wait
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from threading import Thread

from nfweave.models.deployment import Notice
from nfweave.models.flow_pages import changed_flows
from nfweave.models.flows import BRANCH_MEMORY
from nfweave.models.holdings import Layout
from nfweave.models.service.protection import Replicated
from nfweave.orchestrator.service.mediator.devices import DeviceMember
from nfweave.orchestrator.service.mediator.errors import ApplyError, ReplacedError, was_refused
from nfweave.orchestrator.service.mediator.feeds import Holder
from nfweave.orchestrator.service.mediator.roster import Roster
from nfweave.orchestrator.service.mediator.standbys import Copy, LapsedError, standbys

ROUND_SECONDS = 0.1
RENEWAL_SECONDS = 30.0
"""Half of the shortest time for which a flow may be idle."""
_ROUNDS_PER_SECOND = 250
"""With more devices than this allows, each has fewer."""
_COPYING_SECONDS, _RENEWING_SECONDS = 0.2, 0.025
"""Of one round, at most, though a page is never cut short."""
_RENEWAL_REST = 4
"""Times as long as renewing took, over all devices together."""
_RETRY_SECONDS = 1.0

log = logging.getLogger(__name__)


@dataclass
class _Source:
    """A device that has working instances of protected chains."""

    member: DeviceMember
    polled: float
    """When it was last asked what had changed."""
    copies: dict[str, list[Copy]] = field(default_factory=dict)
    """By chain."""
    behind: dict[Copy, float] = field(default_factory=dict)
    """Each with the time from which its changes may be missing."""
    renewed: dict[Copy, float] = field(default_factory=dict)
    """Each with when it last was, the oldest first."""
    renewal: tuple[Copy, Iterator[None]] | None = None
    cursor: str | None = None
    lives: int = -1
    round: Future[None] | None = None
    due: float = 0


class Replication:
    """With threads, each device has its rounds by itself. Without, `catch_up` makes one for each."""

    def __init__(self, roster: Roster, clock: Callable[[], float] = time.monotonic) -> None:
        self._roster, self._lease, self._clock = roster, roster.lease, clock
        self._sources: dict[str, _Source] = {}
        self._copies: dict[str, dict[Holder, Copy]] = {}
        self._renew_at = self._worst = 0.0
        self._thread = Thread(target=self._run, name="replication", daemon=True)

    def start(self) -> None:
        self._thread.start()

    def join(self) -> None:
        """It ends with the lease."""
        self._thread.join()

    def follow(self, chain: str, layout: Layout) -> None:
        """The chain now has this layout. Copies that it leaves as they were go on from where they are."""
        before, wanted, now = self._copies.pop(chain, {}), standbys(layout), self._clock()
        for holder, copy in before.items():
            source = self._sources[holder.device]
            source.copies.pop(chain, None)
            if wanted.get(holder) != copy.targets:
                copy.retired = True
                source.behind.pop(copy, None)
                del source.renewed[copy]
        for holder, targets in wanted.items():
            if holder.device not in self._sources:
                self._sources[holder.device] = _Source(self._roster.device(holder.device), now)
            source = self._sources[holder.device]
            if (kept := before.get(holder)) is None or kept.retired:
                kept = Copy(self._roster, chain, holder, targets)
                source.behind[kept] = source.renewed[kept] = now
            source.copies.setdefault(chain, []).append(kept)
            self._copies.setdefault(chain, {})[holder] = kept
        for device in {holder.device for holder in before}:
            if not self._sources[device].copies:
                del self._sources[device]

    def catch_up(self) -> None:
        for source in list(self._sources.values()):
            self._make_round(source)

    def report(self) -> Replicated:
        """The lag is the worst since the last report."""
        now, sources = self._clock(), list(self._sources.values())
        lag, self._worst = max([self._worst, *(self._lag(each, now) for each in sources)]), 0.0
        renewal = now - min((next(iter(each.renewed.values())) for each in sources), default=now)
        return Replicated(chains=len(self._copies), lag_seconds=round(lag, 3), renewal_seconds=round(renewal, 1))

    @staticmethod
    def _lag(source: _Source, now: float) -> float:
        return now - min(source.polled, *source.behind.values(), now)

    def _run(self) -> None:
        while not self._lease.replaced:
            now, sources = self._clock(), list(self._sources.values())
            for source in sources:
                if source.due <= now and not (source.round and not source.round.done()):
                    source.round = self._lease.crew.start(partial(self._make_timed_round, source), "call")
            wait([self._lease.closed], max(ROUND_SECONDS, len(sources) / _ROUNDS_PER_SECOND))

    def _make_timed_round(self, source: _Source) -> None:
        """Unless it is behind, it rests for at least as long as it has worked."""
        began = self._clock()
        try:
            with self._lease.turns.taken():
                self._make_round(source)
        except ReplacedError:
            return
        except Exception:
            log.exception("Could not replicate the flows of %s", source.member.part)
        source.due = 0 if source.behind else began + 2 * (self._clock() - began)

    def _make_round(self, source: _Source) -> None:
        if source.member.down or not source.copies:
            return
        self._worst = max(self._worst, self._lag(source, self._clock()))
        try:
            self._poll(source)
        except ApplyError:
            return
        self._copy(source)
        if (began := self._clock()) >= self._renew_at:
            self._renew_at = began + _RENEWING_SECONDS
            self._renew(source, self._renew_at)
            self._renew_at = began + (1 + _RENEWAL_REST) * (self._clock() - began)

    def _poll(self, source: _Source) -> None:
        """When any device has been away, every copy is looked at, as it may have to start again."""
        now, lives = self._clock(), self._lease.lives
        chains, source.cursor = source.member.call(lambda device: changed_flows(device, source.cursor))
        for chain in source.copies if chains is None else chains:
            for copy in source.copies.get(chain, ()):
                source.behind.setdefault(copy, source.polled)
        if source.lives != lives:
            for copy in (each for copies in source.copies.values() for each in copies if each.interrupted):
                source.behind.setdefault(copy, source.polled)
        source.polled, source.lives = now, lives

    def _copy(self, source: _Source) -> None:
        """In turn, so that one large table holds up no other."""
        waiting, deadline = deque(source.behind), self._clock() + _COPYING_SECONDS
        while waiting and (now := self._clock()) < deadline:
            if (copy := waiting.popleft()).retry_at > now or not copy.possible:
                continue
            try:
                done = copy.step(now)
            except LapsedError:
                continue
            except ApplyError as error:
                if copy.source.instance == BRANCH_MEMORY and was_refused(error):
                    source.behind.pop(copy, None)  # only a server has one
                else:
                    self._put_off(copy, error)
                continue
            copy.refused = False
            # It goes to the back, for the next round too.
            if (since := source.behind.pop(copy, None)) is not None and not done:
                source.behind[copy] = max(since, copy.complete_until)
                waiting.append(copy)

    def _put_off(self, copy: Copy, error: ApplyError) -> None:
        """What a failure or a change explains is no news."""
        if error.transient or copy.changing or copy.retired or not self._roster.named(error.part).settled:
            return
        copy.retry_at, copy.used = self._clock() + _RETRY_SECONDS, True
        if not copy.refused:
            copy.refused = True
            self._lease.tell(Notice("replication_failed", error.part, copy.chain, {"reason": error.reason}))

    def _renew(self, source: _Source, deadline: float) -> None:
        while (now := self._clock()) < deadline and (copy := next(iter(source.renewed), None)):
            if source.renewal is None or source.renewal[0] is not copy:
                if now < source.renewed[copy] + RENEWAL_SECONDS:
                    return
                source.renewal = copy, copy.renewal() if copy.used and copy.possible else iter(())
            with suppress(ApplyError, LapsedError):
                for _ in source.renewal[1]:
                    if self._clock() >= deadline:
                        return
            source.renewal = None
            if source.renewed.pop(copy, None) is not None:
                source.renewed[copy] = self._clock()
