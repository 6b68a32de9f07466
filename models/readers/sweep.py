"""Reads a sweep's study, and makes each of its scenarios with each combination of its parameters' values."""

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from itertools import product
from os import PathLike
from pathlib import Path
from typing import Any

from nfweave.models import ranges
from nfweave.models.errors import BadValueError, Fault, InputError, shorten, suggest
from nfweave.models.names import unique_names
from nfweave.models.readers import paths
from nfweave.models.readers.document import KeyPath, document_from, read_document
from nfweave.models.readers.edited import Choice, Edited, Origin
from nfweave.models.readers.validation import validate
from nfweave.models.scenario import Scenario, ScenarioFile
from nfweave.models.studies.sweep import Cell, Settings, SweepFile
from nfweave.models.written import written

_FACTORS = "demand", "arrivals"


@dataclass(frozen=True)
class Variant:
    label: str
    values: dict[str, Cell]
    scenario: Scenario
    settings: Settings
    factors: dict[str, tuple[float, KeyPath]]
    """On `demand` and `arrivals`, yet to be applied, each with its place in the study."""


class SweepReader:
    def __init__(self, given: str | PathLike[str] | Mapping[str, Any], example_path: Callable[[str], Path]) -> None:
        self.document = document = document_from(given)
        if not isinstance(document.data, dict) or document.data.keys() & {"topology", "chains", "demands", "workload"}:
            document.fail((), "this is not a study", "a study lists scenarios, as in scenarios: [metro.yaml]")
        self.study = validate(SweepFile, document.data, document.fault)
        self.name = self.study.name or (document.path.stem if document.path else "sweep")
        self.inputs = {document.path} if document.path else set()
        """Every file that has been read."""
        self.columns = {name: self._column(name) for name in self.study.parameters}
        """Each parameter's values, as the results show them."""
        self._options = list(map(self._choices, self.columns))
        self._check_overlaps([choice for each in self._options for choice in each[0]])
        self._sources = [self._source(index, example_path) for index in range(len(self.study.scenarios))]
        self.labels = unique_names(map(_label, self._sources))
        self.size = len(self._sources) * math.prod(map(len, self.columns.values()))

    def _column(self, name: str) -> list[Cell]:
        parameter = self.study.parameters[name]
        column: list[Cell] = list(ranges.cells(parameter.labels or parameter.values))
        axis = ranges.places(column)
        if len(set(axis[1] if axis else column)) < len(column):
            self.document.fail(("parameters", name), "a value is listed twice", "list each once")
        return column

    def _source(self, index: int, example_path: Callable[[str], Path]) -> Origin:
        given, study = self.study.scenarios[index], self.document
        at: KeyPath = ("scenarios", index) if isinstance(study.data["scenarios"], list | tuple) else ("scenarios",)
        if isinstance(given, Scenario | Mapping):
            return Origin(written(given) if isinstance(given, Scenario) else dict(given), study, at)
        if not isinstance(given, str | PathLike):
            study.fail(at, f"{shorten(given)} is not a scenario", "give a file, example:NAME, or a scenario's keys")
        name = str(given)
        try:
            path = example_path(name.removeprefix("example:")) if name.startswith("example:") else study.beside(name)
            document = read_document(path)
        except InputError as error:
            if (fault := error.faults[0]).line:
                raise
            study.fail(at, f"{shorten(name)}: {fault.cause}", fault.fix)
        if not isinstance(document.data, dict):
            document.fail((), "this is not a scenario", "start from the one that `nfweave init` writes")
        self.inputs.add(path)
        return Origin(document.data, document, ())

    def variants(self) -> Iterator[Variant]:
        options = self._options
        for label, source in zip(self.labels, self._sources, strict=True):
            for picks in product(*(range(len(each)) for each in options)):
                values = {name: column[pick] for (name, column), pick in zip(self.columns.items(), picks, strict=True)}
                choices = [choice for each, pick in zip(options, picks, strict=True) for choice in each[pick]]
                yield self._variant(label, source, values, choices)

    def _choices(self, name: str) -> list[list[Choice]]:
        parameter, at = self.study.parameters[name], ("parameters", name)
        with self.document.blaming(*at):
            routes = [_checked_steps(path) for path in parameter.paths or [name]]
        given = self.document.data["parameters"].get(name)
        list_at = (*at, "values") if isinstance(given, dict) and "values" in given else at
        return [
            [Choice(steps, value, at, (*list_at, index)) for steps in routes]
            for index, value in enumerate(parameter.values)
        ]

    def _check_overlaps(self, choices: list[Choice]) -> None:
        for index, later in enumerate(choices):
            for earlier in choices[:index]:
                covers = all(step in (other, "*") for step, other in zip(later.steps, earlier.steps, strict=False))
                if covers and len(later.steps) <= len(earlier.steps):
                    cause = f"it would overwrite the parameter {shorten(earlier.parameter_at[-1])}"
                    self.document.fail(later.parameter_at, cause, "list the wider one first, or remove one")

    def _variant(self, label: str, source: Origin, values: dict[str, Cell], choices: list[Choice]) -> Variant:
        edited, factors = Edited(source, self.document, self.inputs), {}
        settings = Settings.model_construct(**{key: getattr(self.study, key) for key in Settings.known_keys})
        # Profiles first, as other choices may change the figures that they give.
        for choice in sorted(choices, key=lambda each: each.steps[0] != "profiles"):
            if (key := choice.steps[0]) in _FACTORS:
                with self.document.blaming(*choice.value_at):
                    factors[key] = _factor(choice.value), choice.value_at
            elif key in Settings.known_keys:
                read = validate(Settings, {key: choice.value}, self._blaming(choice))
                settings = settings.model_copy(update={key: getattr(read, key)})
            else:
                edited.apply(choice, label)
        return Variant(label, values, edited.scenario(values), settings, factors)

    def _blaming(self, choice: Choice) -> Callable[[KeyPath, str, str | None], Fault]:
        return lambda _, cause, fix: self.document.fault(choice.value_at, cause, fix)


def _label(source: Origin) -> str:
    file = source.document.path if not source.at else None
    return str(source.data.get("name") or (file.stem if file else "scenario"))


def _checked_steps(path: str) -> list[str]:
    steps = paths.steps_of(path)
    whole = {*_FACTORS, *Settings.known_keys}
    if steps[0] in ("seed", "solver"):
        raise BadValueError(f"the {steps[0]} is not a parameter", f"list them under {steps[0]}s")
    if steps[0] in whole and len(steps) > 1:
        fix = "did you mean 'demands'?" if steps[0] == "demand" else f"end the path at {steps[0]}"
        raise BadValueError(f"{steps[0]} is one value, and has no keys", fix)
    if steps[0] not in whole | ScenarioFile.known_keys:
        fix = suggest(steps[0], sorted(whole | ScenarioFile.known_keys - {"$schema", "format", "seed"}))
        raise BadValueError(f"a scenario has no key {shorten(steps[0])}", fix)
    return steps


def _factor(given: object) -> float:
    axis = ranges.places([given])
    if not axis or not (axis[0] == "share" or isinstance(ranges.cells([given])[0], int | float)) or axis[1][0] <= 0:
        raise BadValueError(f"{shorten(given)} is not a factor", "write a number above zero, like 1.5 or 150%")
    return axis[1][0]
