"""From an injection as a detector saw it to its sender as the firewall knows it, through the flow's records."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from nfweave.models.blocks import Behaviour
from nfweave.models.defence import BALANCER, INJECTION_DETECTOR, NAT, Lineup
from nfweave.models.finding import leaving
from nfweave.models.flows import Address, FlowKey, FlowRecord
from nfweave.models.holdings import Layout
from nfweave.orchestrator.service.defence.settings import NO_GUARD
from nfweave.orchestrator.service.mediator.feeds import Holder
from nfweave.orchestrator.service.mediator.handover import buckets_of, holders_of

Find = Callable[[Holder, Collection[FlowKey]], Sequence[FlowRecord]]


class Lead(NamedTuple):
    instance: str
    key: FlowKey
    """Of a forward packet, as it reaches the detector."""
    reverse: bool
    """The way that the request went."""


class Traced(NamedTuple):
    lead: Lead
    sender: Address | None
    doubt: str | None = None
    """Why it is not to be blocked."""


class Tracer:
    """For one chain. A device is asked once for all the leads that took the same way."""

    def __init__(self, layout: Layout, behaviours: Mapping[str, Behaviour], *, strict: bool) -> None:
        self._buckets, self._strict = buckets_of(layout), strict
        holders, branches = holders_of(layout), next((each.branches for each in layout.configs.values()), ())
        self._paths = {
            path: (Lineup.of([name for name, _ in holders[path]], branches, behaviours), list(holders[path].values()))
            for path in (each.path for each in self._buckets)
            if path in holders
        }

    def trace(self, leads: Iterable[Lead], find: Find) -> list[Traced]:
        alike: dict[tuple[int | None, str, bool], list[Lead]] = {}
        for lead in leads:
            path = next((each.path for each in self._buckets if each.low <= lead.key.flow_hash() < each.high), None)
            alike.setdefault((path, lead.instance, lead.reverse), []).append(lead)
        return [
            each
            for (path, *_), group in alike.items()
            if path in self._paths
            for each in self._along(path, group, find)
        ]

    def _along(self, path: int | None, leads: Sequence[Lead], find: Find) -> Iterator[Traced]:
        (lineup, holders), (instance, _, reverse) = self._paths[path], leads[0]
        if not (detectors := lineup.having(INJECTION_DETECTOR)):
            return
        # The chain may have moved since the alert.
        detector = next((place for place in detectors if holders[place].instance == instance), detectors[0])
        if (guard := lineup.guard(detector, reverse=reverse)) is None:
            yield from (Traced(lead, None, NO_GUARD) for lead in leads)
            return
        keys, upstream = {lead: lead.key for lead in leads}, guard < detector
        for place in range(detector - 1, guard - 1, -1) if upstream else range(detector, guard):
            if keys and not lineup.blocks[place].isdisjoint((NAT, BALANCER)):
                sides = [(each.key, leaving(each)) for each in find(holders[place], set(keys.values()))]
                across = {after: before for before, after in sides} if upstream else dict(sides)
                # A balancer keeps no record of what it leaves alone, but a NAT's address must never pass for a sender.
                hides = NAT in lineup.blocks[place] and lineup.on_trunk[place]
                keys = {lead: across.get(key, key) for lead, key in keys.items() if key in across or not hides}
        records = {each.key: each for each in find(holders[guard], set(keys.values()))} if keys else {}
        for lead in leads:
            if key := keys.get(lead):
                yield Traced(lead, key.dst if reverse else key.src, self._doubt(records.get(key), reverse=reverse))
            else:
                yield Traced(lead, None, "the NAT no longer knows whose flow it was")

    def _doubt(self, record: FlowRecord | None, *, reverse: bool) -> str | None:
        if record and record.state.get("opened") != ("reverse" if reverse else "forward"):
            return "the request came from the end that did not open the connection"
        # A request that is still being sent again when its block ends must not bring the block back.
        if self._strict and (not record or record.state.get("tcp") == "picked_up"):
            return "the firewall did not see the connection open"
        return None
