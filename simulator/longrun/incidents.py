"""Every failure and drain of a timeline, scripted or drawn. Each part has a random stream of its own."""

from collections.abc import Iterator, Sequence
from itertools import chain, islice
from typing import NamedTuple

from nfweave.models.errors import Fault, InputError
from nfweave.models.parts import Part, Parts
from nfweave.models.scenario import Scenario
from nfweave.models.timeline import Event, RandomFailures
from nfweave.simulator.longrun.draws import stream

MAX_INCIDENTS = 100_000


class Incident(NamedTuple):
    start: int
    end: int
    part: Part
    drain: bool = False


def incidents_of(scenario: Scenario, duration: int) -> list[Incident]:
    settings, parts = scenario.timeline, Parts(scenario)
    drawn = (
        incident
        for index, failures in enumerate(settings.failures)
        for part in parts.named(*failures.of)
        for incident in _drawn(failures, part, (scenario.seed, index), duration)
    )
    incidents = list(islice(chain(_scripted(settings.events, parts, duration), drawn), MAX_INCIDENTS + 1))
    if len(incidents) > MAX_INCIDENTS:
        cause = f"more than {MAX_INCIDENTS:,} failures would happen"
        raise InputError(Fault(cause, "raise mtbf, name fewer parts, or shorten the duration", scenario.file))
    return sorted((each for each in incidents if each.start < min(each.end, duration)), key=lambda each: each.start)


def _scripted(events: Sequence[Event], parts: Parts, duration: int) -> Iterator[Incident]:
    """From the last, so that each knows the next repair of its part."""
    repairs: dict[Part, int] = {}
    for event in sorted(events, key=lambda event: event.at)[::-1]:
        repairs |= dict.fromkeys(parts.named(*event.repair), event.at)
        end = event.at + event.lasts if event.lasts else duration
        for part in parts.named(*event.fail, *event.drain):
            yield Incident(event.at, min(end, repairs.get(part, end)), part, drain=not event.fail)


def _drawn(failures: RandomFailures, part: Part, key: tuple[int, int], duration: int) -> Iterator[Incident]:
    up = part.availability or 1
    if not (mtbf := failures.mtbf or (up < 1 and failures.mttr * up / (1 - up))):
        return
    random, now = stream(key[0], "failures", str(key[1]), str(part)), 0
    while (start := now + round(random.exponential(mtbf))) < duration:
        now = start + max(round(random.exponential(failures.mttr)), 1)
        yield Incident(start, now, part)
