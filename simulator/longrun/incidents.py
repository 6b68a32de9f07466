"""Every failure and drain of a timeline, scripted or drawn. Each part has a random stream of its own."""

from collections.abc import Iterator
from typing import NamedTuple

from nfweave.models.errors import Fault, InputError
from nfweave.models.parts import Part, parts_named
from nfweave.models.scenario import Scenario
from nfweave.models.timeline import RandomFailures
from nfweave.simulator.longrun.draws import stream

MAX_INCIDENTS = 100_000


class Incident(NamedTuple):
    start: int
    end: int
    part: Part
    drain: bool = False


def incidents_of(scenario: Scenario, duration: int) -> list[Incident]:
    incidents = _scripted(scenario, duration)
    for index, failures in enumerate(scenario.timeline.failures):
        for part in _parts(scenario, failures.of):
            for incident in _drawn(failures, part, (scenario.seed, index), duration):
                incidents.append(incident)
                if len(incidents) > MAX_INCIDENTS:
                    cause = f"more than {MAX_INCIDENTS:,} failures would happen"
                    raise InputError(Fault(cause, "raise mtbf, or shorten the duration", scenario.file))
    return sorted((each for each in incidents if each.start < min(each.end, duration)), key=lambda each: each.start)


def _parts(scenario: Scenario, targets: tuple[str, ...]) -> dict[Part, None]:
    return {part: None for target in targets for part in parts_named(scenario, target)}


def _scripted(scenario: Scenario, duration: int) -> list[Incident]:
    incidents: list[Incident] = []
    for event in sorted(scenario.timeline.events, key=lambda event: event.at):
        end = event.at + event.lasts if event.lasts else duration
        incidents += [
            Incident(event.at, end, part, not event.fail) for part in _parts(scenario, event.fail + event.drain)
        ]
        if repaired := _parts(scenario, event.repair):
            incidents = [
                each._replace(end=min(each.end, event.at)) if each.part in repaired else each for each in incidents
            ]
    return incidents


def _drawn(failures: RandomFailures, part: Part, key: tuple[int, int], duration: int) -> Iterator[Incident]:
    up = part.availability or 1
    if not (mtbf := failures.mtbf or (up < 1 and failures.mttr * up / (1 - up))):
        return
    random, now = stream(key[0], "failures", str(key[1]), str(part)), 0
    while (start := now + round(random.exponential(mtbf))) < duration:
        now = start + max(round(random.exponential(failures.mttr)), 1)
        yield Incident(start, now, part)
