"""Checks the names in a scenario's `timeline` section, and reads its matrices."""

from collections.abc import Sequence

from nfweave.models.errors import shorten, suggest
from nfweave.models.parts import Part, Parts, matches
from nfweave.models.readers.demands import placed
from nfweave.models.readers.document import Document, KeyPath
from nfweave.models.readers.matrices import measured_load
from nfweave.models.scenario import Scenario
from nfweave.models.timeline import Load, TimelineSettings
from nfweave.models.workload import Listed


def read_timeline(
    settings: TimelineSettings, document: Document, scenario: Scenario, notes: list[str]
) -> TimelineSettings:
    known = Parts(scenario)

    def parts(targets: Sequence[str], at: KeyPath) -> list[Part]:
        with document.blaming(*at):
            return known.named(*targets)

    broken: set[Part] = set()
    for at, event in sorted(placed(settings.events, document, "timeline", "events"), key=lambda each: each[1].at):
        broken.update(parts(event.fail, (*at, "fail")), parts(event.drain, (*at, "drain")))
        if event.repair and broken.isdisjoint(parts(event.repair, (*at, "repair"))):
            document.fail((*at, "repair"), "no earlier event fails or drains this", "check its name and its time")
    for at, failures in placed(settings.failures, document, "timeline", "failures"):
        failing = parts(failures.of, (*at, "of"))
        if failures.mtbf is None and all((part.availability or 1) == 1 for part in failing):
            document.fail(at, "none of these parts has an availability below 1", "add mtbf: 30d, say")
    loads = []
    for at, load in placed(settings.load, document, "timeline", "load"):
        _check_chains(load, at, document, scenario)
        loads.append(measured_load(load, at, document, scenario, notes) if load.matrices else load)
    return settings.model_copy(update={"load": tuple(loads)}) if loads else settings


def _check_chains(load: Load, at: KeyPath, document: Document, scenario: Scenario) -> None:
    known = dict.fromkeys(scenario.chains)
    classes = [entry.name for entry in scenario.workload if not isinstance(entry, Listed)]
    for entry in scenario.workload:
        names = [each.chain.name for each in entry.requests] if isinstance(entry, Listed) else [f"{entry.name}-1"]
        known |= dict.fromkeys((entry.name, *names))
    for key, patterns in (("chains", load.chains), ("factors", load.factors or ())):
        for pattern in patterns:
            stem, _, number = pattern.rpartition("-")
            drawn = stem in classes and number.strip("*?").isdecimal()
            if not (pattern == "*" or pattern in known or drawn or any(matches(name, pattern) for name in known)):
                document.fail((*at, key), f"no chain is called {shorten(pattern)}", suggest(pattern, known))
