"""Which instances are overloaded: those that keep dropping packets, and have not just been changed.

After Chowdhury et al., "A Disaggregated Packet Processing Architecture for Network Function Virtualization", IV-E.
"""

from collections.abc import Iterable, Mapping, Sequence
from types import MappingProxyType
from typing import NamedTuple

from nfweave.models.control import Overload
from nfweave.models.devices import Kind

Times = Mapping[str, int]
NEVER: Times = MappingProxyType({})


class Reading(NamedTuple):
    """One instance, as measured."""

    instance: str
    kind: Kind
    loads: Mapping[Kind, float]
    """For each kind of device that runs its function: the share of the time that its traffic would keep one busy."""
    dropped: float
    """The share of its packets."""
    family: str
    """Instances that were scaled out of one another have the same."""
    changing: bool = False
    """Flows are on their way to it, or from it."""
    slowness: float = 1
    """How many times as busy it is as its profile says. Its device may be to blame, or its packets."""

    @property
    def load(self) -> float:
        return self.loads[self.kind]

    def expected(self, kind: Kind) -> float:
        """What its traffic would be to a new instance."""
        return self.loads[kind] / (self.slowness if kind == self.kind else 1)

    def load_on(self, other: "Reading") -> float:
        return self.expected(other.kind) * other.slowness


class Watch(NamedTuple):
    dropping_since: Times = NEVER
    cooling_until: Times = NEVER


def watched(settings: Overload, now: int, readings: Iterable[Reading], watch: Watch) -> Watch:
    """An instance without a reading is taken to drop nothing."""
    dropping = (each.instance for each in readings if each.dropped > settings.drops)
    return Watch(
        {name: watch.dropping_since.get(name, now) for name in dropping},
        {name: until for name, until in watch.cooling_until.items() if until > now},
    )


def overloaded(settings: Overload, now: int, readings: Iterable[Reading], watch: Watch) -> list[Reading]:
    """The busiest first."""
    due = due_times(settings, watch)
    ready = (each for each in readings if not each.changing and due.get(each.instance, now + 1) <= now)
    return sorted(ready, key=lambda each: -each.load)


def due_times(settings: Overload, watch: Watch) -> dict[str, int]:
    """When each instance that drops packets will count as overloaded, if it goes on."""
    return {
        name: max(since + settings.sustained, watch.cooling_until.get(name, 0))
        for name, since in watch.dropping_since.items()
    }


def cooled(settings: Overload, now: int, instances: Sequence[str], watch: Watch) -> Watch:
    """After a change to these, or an attempt at one."""
    return watch._replace(cooling_until={**watch.cooling_until, **dict.fromkeys(instances, now + settings.cool_down)})
