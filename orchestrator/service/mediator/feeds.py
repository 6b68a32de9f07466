"""A stream of one instance's flow records to others, a page at a time."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from nfweave.models.flow_pages import FROM_NOW, HASH_AT, KEY_BYTES, Keys, Page, Reading, Records, read_flows
from nfweave.models.flows import HASHES
from nfweave.orchestrator.service.mediator.roster import Roster

Ranges = Sequence[range]
"""Of flow hashes."""


class Holder(NamedTuple):
    device: str
    instance: str


class Flows:
    """One chain's records, on whichever instances hold them. Calls raise ApplyError."""

    def __init__(self, roster: Roster, chain: str) -> None:
        self._roster, self._chain = roster, chain

    def read(self, holder: Holder, cursor: str | None) -> Reading:
        member = self._roster.device(holder.device)
        return member.call(lambda device: read_flows(device, holder.instance, self._chain, cursor))

    def write(self, holder: Holder, arriving: Sequence[Page], leaving: Sequence[Page]) -> None:
        if arriving or leaving:
            member, token = self._roster.device(holder.device), self._roster.lease.token
            coming, going = Records(*arriving), Keys(*leaving)
            member.call(lambda device: device.migrate(token, holder.instance, self._chain, coming, going))

    def pages(self, holder: Holder, ranges: Ranges) -> Iterator[Page]:
        return all_pages(partial(self.read, holder), ranges)

    def forget(self, holder: Holder, ranges: Ranges) -> None:
        for page in self.pages(holder, ranges):
            self.write(holder, (), [page])


class Feed:
    """The first pass has every flow, and each later one what has changed. A step that fails can be made again.

    With `replace`, a record takes the place of the target's own whatever their versions, and starts its idle time
    again. That is for a target that gets no packets. `valid` is asked before each write, and a no ends the pass.
    """

    def __init__(
        self,
        roster: Roster,
        chain: str,
        source: Holder,
        targets: Mapping[Holder, Ranges],
        *,
        replace: bool = False,
        valid: Callable[[], bool] = lambda: True,
    ) -> None:
        self.source, self.targets, self.replace = source, dict(targets), replace
        self.caught_up = False
        """The last step ended a pass."""
        self._flows, self._valid, self._lease = Flows(roster, chain), valid, roster.lease
        self._cursor: str | None = None

    def step(self) -> int:
        """Copy a page, and say how many of its records went to any target."""
        return self._deliver(self._flows.read(self.source, self._cursor))

    def flush(self) -> int:
        """Step to the end of a pass. The source is read for the next page while the targets take this one."""
        count, reading = 0, self._flows.read(self.source, self._cursor)
        while reading.more:
            ahead = self._lease.crew.start(partial(self._flows.read, self.source, reading.cursor), "call")
            count += self._deliver(reading)
            if self.caught_up:
                return count
            with self._lease.turns.released():
                reading = ahead.result()
        return count + self._deliver(reading)

    def _deliver(self, reading: Reading) -> int:
        pages, cursor, more = reading
        for target, ranges in self.targets.items():
            if chosen := within(pages, ranges):
                if not self._valid():
                    self.caught_up = True
                    return 0
                self._flows.write(target, chosen, chosen if self.replace else ())
        self._cursor, self.caught_up = cursor, not more
        everywhere = [each for ranges in self.targets.values() for each in ranges]
        return sum(map(len, within(pages, everywhere)))

    def skip(self) -> None:
        """Leave out what the source holds now."""
        self._cursor = self._flows.read(self.source, FROM_NOW).cursor

    def pruning(self) -> Iterator[None]:
        """Make the targets forget the flows that the source has ended, a page at a time. Steps may come in between.

        The targets are read first, so a flow that opens meanwhile is not taken for one that has ended.
        """
        held, alive = [np.zeros(0, np.uint64)], [np.zeros(0, np.uint64)]
        for digests, holders in ((held, self.targets), (alive, {self.source: [range(HASHES)]})):
            for holder, ranges in holders.items():
                for page in self._flows.pages(holder, ranges):
                    digests.append(_digests(page))
                    yield
        ended = np.setdiff1d(np.concatenate(held), np.concatenate(alive))
        for target, ranges in self.targets.items() if ended.size else ():
            for page in self._flows.pages(target, ranges):
                own = _digests(page)
                if (gone := _some(page, ended.take(ended.searchsorted(own), mode="clip") == own)) and self._valid():
                    self._flows.write(target, (), [gone])
                yield


def all_pages(read: Callable[[str | None], Reading], ranges: Ranges) -> Iterator[Page]:
    """One pass over an instance's records. `read` takes the cursor."""
    reading = Reading((), "", more=True)
    while reading.more:
        reading = read(reading.cursor or None)
        yield from within(reading.pages, ranges)


def within(pages: Sequence[Page], ranges: Ranges) -> list[Page]:
    """Without the rows whose hash is in no range, and then without the empty pages."""

    def chosen(page: Page) -> NDArray[np.bool_]:
        hashes = _table(page, "<u2")[:, HASH_AT // 2].astype(np.int32)
        wanted = np.zeros(len(page), np.bool_)
        for each in ranges:
            wanted |= (each.start <= hashes) & (hashes < each.stop)
        return wanted

    return [some for page in pages if page and (some := _some(page, chosen(page)))]


def _table(page: Page, cell: str) -> NDArray[np.unsignedinteger]:
    return np.frombuffer(page.rows, cell).reshape(len(page), -1)


def _some(page: Page, wanted: NDArray[np.bool_]) -> Page:
    return page if wanted.all() else replace(page, rows=_table(page, "<u8")[wanted].tobytes())


def _digests(page: Page) -> NDArray[np.uint64]:
    """Of each key. Two that are equal by chance only leave a flow that has ended to age out."""
    digests = np.zeros(len(page), np.uint64)
    for word in _table(page, "<u8").T[: KEY_BYTES // 8]:
        digests = (digests ^ word) * np.uint64(0x9E3779B97F4A7C15)
        digests ^= digests >> np.uint64(32)
    return digests
