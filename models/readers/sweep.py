"""Reads a sweep's study, and makes each of its scenarios with each combination of its parameters' values."""

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import product
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

from nfweave.models import ranges
from nfweave.models.errors import BadValueError, Fault, InputError, shorten, suggest
from nfweave.models.names import unique_names
from nfweave.models.readers import paths
from nfweave.models.readers.document import Document, KeyPath, read_document
from nfweave.models.readers.scenario import _Resolver
from nfweave.models.readers.validation import validate
from nfweave.models.scenario import Scenario, ScenarioFile
from nfweave.models.sweep import Cell, Settings, SweepFile
from nfweave.models.units import RATE
from nfweave.models.written import written

DEMAND = "demand"


@dataclass(frozen=True)
class Variant:
    label: str
    values: dict[str, Cell]
    scenario: Scenario
    settings: Settings


class _Choice(NamedTuple):
    """One value of one parameter, at one of its paths."""

    steps: list[str]
    value: Any
    parameter_at: KeyPath
    value_at: KeyPath


class SweepReader:
    def __init__(self, given: str | PathLike[str] | Mapping[str, Any], example_path: Callable[[str], Path]) -> None:
        self.document = document = Document(dict(given)) if isinstance(given, Mapping) else read_document(Path(given))
        if not isinstance(document.data, dict) or document.data.keys() & {"topology", "chains", "demands"}:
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
        column: list[Cell] = list(ranges.cells(self.study.parameters[name].values))
        axis = ranges.places(column)
        if len(set(axis[1] if axis else column)) < len(column):
            self.document.fail(("parameters", name), "a value is listed twice", "list each once")
        return column

    def _source(self, index: int, example_path: Callable[[str], Path]) -> "_Source":
        given, study = self.study.scenarios[index], self.document
        at: KeyPath = ("scenarios", index) if isinstance(study.data["scenarios"], list | tuple) else ("scenarios",)
        if isinstance(given, Scenario | Mapping):
            return _Source(written(given) if isinstance(given, Scenario) else dict(given), study, at)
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
        return _Source(document.data, document, ())

    def variants(self) -> Iterator[Variant]:
        options = self._options
        for label, source in zip(self.labels, self._sources, strict=True):
            for picks in product(*(range(len(each)) for each in options)):
                values = {name: column[pick] for (name, column), pick in zip(self.columns.items(), picks, strict=True)}
                choices = [choice for each, pick in zip(options, picks, strict=True) for choice in each[pick]]
                yield self._variant(label, source, values, choices)

    def _choices(self, name: str) -> list[list[_Choice]]:
        parameter, at = self.study.parameters[name], ("parameters", name)
        try:
            routes = [_checked_steps(path) for path in parameter.paths or [name]]
        except BadValueError as error:
            self.document.fail(at, error.cause, error.fix)
        given = self.document.data["parameters"].get(name)
        list_at = (*at, "values") if isinstance(given, dict) and "values" in given else at
        return [
            [_Choice(steps, value, at, (*list_at, index)) for steps in routes]
            for index, value in enumerate(parameter.values)
        ]

    def _check_overlaps(self, choices: list[_Choice]) -> None:
        for index, later in enumerate(choices):
            for earlier in choices[:index]:
                covers = all(step in (other, "*") for step, other in zip(later.steps, earlier.steps, strict=False))
                if covers and len(later.steps) <= len(earlier.steps):
                    cause = f"it would overwrite the parameter {shorten(earlier.parameter_at[-1])}"
                    self.document.fail(later.parameter_at, cause, "list the wider one first, or remove one")

    def _variant(self, label: str, source: "_Source", values: dict[str, Cell], choices: list[_Choice]) -> Variant:
        edited, factors = _Edited(source, self.document, self.inputs), []
        settings = Settings.model_construct(**{key: getattr(self.study, key) for key in Settings.known_keys})
        for choice in choices:
            if (key := choice.steps[0]) == DEMAND:
                factors.append(choice)
            elif key in Settings.known_keys:
                read = validate(Settings, {key: choice.value}, self._blaming(choice))
                settings = settings.model_copy(update={key: getattr(read, key)})
            else:
                edited.apply(choice, label)
        scenario = edited.scenario(values)
        for choice in factors:
            try:
                scenario = _scaled(scenario, choice.value)
            except BadValueError as error:
                self.document.fail(choice.value_at, error.cause, error.fix)
        return Variant(label, values, scenario, settings)

    def _blaming(self, choice: _Choice) -> Callable[[KeyPath, str, str | None], Fault]:
        return lambda _, cause, fix: self.document.fault(choice.value_at, cause, fix)


class _Source(NamedTuple):
    data: dict[str, Any]
    document: Document
    at: KeyPath
    """Where in its document the scenario stands."""


def _label(source: _Source) -> str:
    file = source.document.path if not source.at else None
    return str(source.data.get("name") or (file.stem if file else "scenario"))


def _checked_steps(path: str) -> list[str]:
    steps = paths.steps_of(path)
    whole = {DEMAND, *Settings.known_keys}
    if steps[0] in ("seed", "solver"):
        raise BadValueError(f"the {steps[0]} is not a parameter", f"list them under {steps[0]}s")
    if steps[0] in whole and len(steps) > 1:
        fix = "did you mean 'demands'?" if steps[0] == DEMAND else f"end the path at {steps[0]}"
        raise BadValueError(f"{steps[0]} is one value, and has no keys", fix)
    if steps[0] not in whole | ScenarioFile.known_keys:
        fix = suggest(steps[0], sorted(whole | ScenarioFile.known_keys - {"$schema", "format", "seed"}))
        raise BadValueError(f"a scenario has no key {shorten(steps[0])}", fix)
    return steps


def _scaled(scenario: Scenario, given: object) -> Scenario:
    axis = ranges.places([given])
    if not axis or not (axis[0] == "share" or isinstance(ranges.cells([given])[0], int | float)) or axis[1][0] <= 0:
        raise BadValueError(f"{shorten(given)} is not a factor", "write a number above zero, like 1.5 or 150%")
    factor = axis[1][0]

    def times(rate: int) -> int:
        return RATE.checked(rate * factor, f"{RATE.write(rate)}, once scaled,")

    chains = {
        name: chain.model_copy(update={"rate": times(chain.rate), "reverse_rate": times(chain.rate_back)})
        for name, chain in scenario.chains.items()
    }
    fixed = {
        name: each.model_copy(update={"throughput": times(each.throughput)})
        for name, each in scenario.instances.items()
    }
    return replace(scenario, chains=chains, instances=fixed)


class _Edited(Document):
    """A scenario with some keys set. A fault at one of those is the study's, and any other is the scenario's."""

    def __init__(self, source: _Source, study: Document, inputs: set[Path]) -> None:
        super().__init__(source.data, source.document.path)
        self._source, self._study, self._inputs = source, study, inputs
        self._edits: list[tuple[list[paths.Keys], _Choice]] = []
        self._context = ""

    def apply(self, choice: _Choice, label: str) -> None:
        try:
            self.data = paths.with_defaults(self.data, choice.steps)
            places = list(paths.find(self.data, choice.steps))
        except BadValueError as error:
            self._study.fail(choice.parameter_at, f"in {shorten(label)}, {error.cause}", error.fix)
        self.data = paths.changed(self.data, places, choice.value)
        self._edits.append((places, choice))

    def scenario(self, values: Mapping[str, Cell]) -> Scenario:
        if self._edits:
            self._context = f" (with {', '.join(f'{name} = {value}' for name, value in values.items())})"
        try:
            return _Resolver(validate(ScenarioFile, self.data, self.fault), self).scenario()
        except InputError as error:
            raise InputError(*dict.fromkeys(error.faults)) from None

    def fault(self, at: KeyPath, cause: str, fix: str | None) -> Fault:
        keys = tuple(at)
        if keys[:2] == ("demands", 0) and isinstance(self.data["demands"], dict):
            keys = ("demands", *keys[2:])
        for places, choice in reversed(self._edits):
            if any(keys[: len(place)] == place for place in places):
                misspelt = cause.startswith("unknown key") and keys in places
                return self._study.fault(choice.parameter_at if misspelt else choice.value_at, cause, fix)
            if cause.startswith("unknown key") and any(place[: len(keys)] == keys for place in places):
                return self._study.fault(choice.parameter_at, cause, fix)
        return self._source.document.fault((*self._source.at, *keys), cause + self._context, fix)

    def beside(self, name: str) -> Path:
        from_study = any(_holds(choice.value, name) for _, choice in self._edits)
        path = (self._study if from_study else self._source.document).beside(name)
        self._inputs.add(path)
        return path


def _holds(value: Any, name: str) -> bool:
    if isinstance(value, dict | list | tuple):
        return any(_holds(each, name) for each in (value.values() if isinstance(value, dict) else value))
    return isinstance(value, str | PathLike) and str(value) == name
