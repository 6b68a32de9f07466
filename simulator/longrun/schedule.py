"""How long a timeline runs, and how it is cut into intervals and steps."""

from typing import NamedTuple

from nfweave.models.errors import Fault, InputError
from nfweave.models.scenario import Scenario
from nfweave.models.units import DAY, HOUR, MINUTE, SECOND, SPAN
from nfweave.models.workload import Listed

MAX_INTERVALS = 10_000
_INTERVALS = 120
_STEPS = 1440
_WINDOWS = 100
_ROUND_LENGTHS = (
    *(digit * 10**power for power in range(9) for digit in (1, 2, 5)),
    *(count * unit for unit in (SECOND, MINUTE) for count in (1, 2, 5, 10, 15, 30)),
    *(count * HOUR for count in (1, 2, 3, 6, 12)),
    *(count * DAY for count in (1, 2, 7, 14, 35)),
)


class Schedule(NamedTuple):
    duration: int
    interval: int

    @property
    def starts(self) -> range:
        return range(0, self.duration, self.interval)

    def end_of(self, start: int) -> int:
        return min(start + self.interval, self.duration)

    def steps(self, start: int) -> list[int]:
        """The times in an interval at which the fluid model catches up with arrivals and daily curves."""
        count, length = max(_STEPS // len(self.starts), 1), self.end_of(start) - start
        return sorted({start + length * step // count for step in range(count)})

    @property
    def windows(self) -> list[int]:
        """The times at which packets are sampled."""
        return [(start + self.end_of(start)) // 2 for start in self.starts[:: -(-len(self.starts) // _WINDOWS)]]


def schedule_of(scenario: Scenario) -> Schedule:
    settings = scenario.timeline
    duration = settings.duration or min(_recorded(scenario), SPAN.most) or DAY
    interval = settings.interval or next(each for each in _ROUND_LENGTHS if each * _INTERVALS >= duration)
    if interval * MAX_INTERVALS < duration:
        cause = f"{SPAN.show(duration)} has more than {MAX_INTERVALS:,} intervals of {SPAN.show(interval)}"
        raise InputError(Fault(cause, "lengthen timeline.interval, or leave it out", scenario.file))
    if settings.warm_up >= duration:
        cause = f"the warm-up of {SPAN.show(settings.warm_up)} takes the whole duration"
        raise InputError(Fault(cause, "shorten timeline.warm_up, or lengthen the duration", scenario.file))
    return Schedule(duration, min(interval, duration))


def _recorded(scenario: Scenario) -> int:
    """When the traces and matrices end. The last matrix lasts as long as the one before it."""
    requests = (each for entry in scenario.workload if isinstance(entry, Listed) for each in entry.requests)
    ends = [each.at + (each.lifetime or MINUTE) for each in requests]
    ends += [2 * load.times[-1] - load.times[-2] for load in scenario.timeline.load if load.times and load.times[1:]]
    return max(ends, default=0)
