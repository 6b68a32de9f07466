"""Where a change's packets wait, and for how long at most."""

import time
from operator import methodcaller

from nfweave.models.holdings import Layout
from nfweave.models.holds import Hold
from nfweave.orchestrator.service.mediator.emptying import can_hold, passage, working_paths
from nfweave.orchestrator.service.mediator.roster import Roster

USUAL_SECONDS = 0.1
"""A hold is shorter, unless something is wrong."""
SAMPLE_SECONDS = 1.0
"""A switch's counters may lag by half of this."""
_FILL = 0.5
"""Of a queue, as the rate is known only roughly."""
_OVERHEAD = 64
"""Bytes that a waiting packet takes beyond its own."""


class Holds:
    """Packets wait at the first device of their new path, so those of a flow wait in one line.

    A hold that would overflow the device's queue is made to run out first. Order is then lost, and no packet is.
    """

    def __init__(self, roster: Roster, chain: str, old: Layout, new: Layout) -> None:
        self._roster, self._chain = roster, chain
        before, after = working_paths(old), working_paths(new)
        self._sites = set(before.values())
        self._paths: dict[str, list[int]] = {}
        for path in sorted(after.keys() - before) if before.keys() - after else ():
            if (name := _first_device(new, path)) and roster.device(name).call(can_hold):
                self._paths.setdefault(name, []).append(path)
        meters = {(site, each.reverse): each.meter for site, at in new.steerings.items() for each in at.classifiers}
        booked = sum(each.bps / 8 + each.pps * _OVERHEAD for each in meters.values())
        rooms = ((name, passage(roster, name, chain).room) for name in self._paths)
        self._tight = {name: room * _FILL for name, room in rooms if room and room * _FILL < booked * USUAL_SECONDS}
        """The bytes that may wait on each device which has too little room for the booked rate."""
        self._first = self._carried() if self._tight else (0.0, 0)

    @property
    def may_run_out(self) -> bool:
        return bool(self._tight)

    def decide(self) -> dict[str, Hold]:
        """By device. A chain seldom sends all that it has booked, so where room is tight its rate is measured."""
        holds = {name: Hold(tuple(each)) for name, each in self._paths.items()}
        if self._tight:
            began, before = self._first
            self._roster.lease.turns.pause(began + SAMPLE_SECONDS - time.monotonic())
            now, after = self._carried()
            if (rate := (after - before) / (now - began)) > 0:
                for name, room in self._tight.items():
                    holds[name] = holds[name]._replace(seconds=min(holds[name].seconds, room / rate))
        return holds

    def _carried(self) -> tuple[float, int]:
        """The time, and the bytes that the chain's packets so far would have taken in a queue."""
        found = [self._roster.switch(site).call(methodcaller("counters", [self._chain])) for site in self._sites]
        return time.monotonic(), sum(each.octets + each.packets * _OVERHEAD for at in found for each in at.values())


def _first_device(layout: Layout, path: int) -> str | None:
    visits = ((visit.position, name) for name, each in layout.configs.items() for visit in each.paths.get(path, ()))
    return min(visits, default=(0, None))[1]
