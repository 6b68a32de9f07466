"""From a study to its runs, and from their outcomes to the answer."""

import math
import random
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from nfweave.dashboards.formats import counted, some
from nfweave.dashboards.studies.sweep_figures import FIGURES, PROVENANCE
from nfweave.models.errors import BadValueError, shorten, suggest
from nfweave.models.progress import Progress
from nfweave.models.readers.sweep import SweepReader, Variant
from nfweave.models.scenario import Scenario
from nfweave.models.studies.sweep import Kind, Row, Settings, Sweep
from nfweave.models.timeline import TimelineSettings
from nfweave.orchestrator.sweeps.factors import FACTORS
from nfweave.orchestrator.sweeps.identity import Packed
from nfweave.orchestrator.sweeps.kinds import figures_of
from nfweave.orchestrator.sweeps.messages import Outcome
from nfweave.orchestrator.sweeps.solvers import PortableSolver, portable_solvers
from nfweave.orchestrator.sweeps.summary import summarise

_OWN_COLUMNS = "scenario", "solver", "seed", "error", "runs", "failed", "currency"
_MOST_NOTES = 5


@dataclass(frozen=True, slots=True)
class Run:
    kind: Kind
    scenario: Packed[Scenario]
    solver: Packed[PortableSolver]
    settings: Settings
    seed: int

    def __call__(self) -> Row:
        # For plug-ins that draw from the global generators.
        random.seed(self.seed)
        np.random.seed(self.seed % 2**32)
        with self.solver.unpack().opened() as solver:
            return figures_of(self.kind, replace(self.scenario.unpack(), seed=self.seed), solver, self.settings)


class Grid:
    """Making it reads and checks every scenario and solver."""

    def __init__(self, reader: SweepReader, progress: Progress) -> None:
        self._reader, self._figures = reader, FIGURES[reader.study.run]
        self._check_names()
        self._solvers = {name: Packed(solver) for name, solver in portable_solvers(reader).items()}
        self.runs: list[Run] = []
        self._places: list[Row] = []
        self._notes: dict[str, None] = {}
        self._contents: dict[str, list[tuple[Row, tuple[str, Settings]]]] = defaultdict(list)
        for index, variant in enumerate(reader.variants()):
            progress("Checking the scenarios", index / reader.size)
            self._add(variant)

    def _check_names(self) -> None:
        study, document = self._reader.study, self._reader.document
        ends = "", "_low", "_high", "_margin"
        taken = {*_OWN_COLUMNS, *PROVENANCE} | {figure.key + end for figure in self._figures for end in ends}
        for name in taken & study.parameters.keys():
            path = (study.parameters[name].paths or [name])[0]
            fix = f"give the parameter another name, as in my_{name}: {{set: {path}, values: [...]}}"
            document.fail(("parameters", name), "the results have a column of this name", fix)
        if study.plot.x is not None and study.plot.x not in study.parameters:
            cause = f"there is no parameter {shorten(study.plot.x)}"
            document.fail(("plot", "x"), cause, suggest(study.plot.x, study.parameters))
        numbers = [figure.key for figure in self._figures if figure.unit != "text"]
        for name in (name for name in study.plot.figures if name not in numbers):
            document.fail(("plot", "figures"), f"there is no figure {shorten(name)}", suggest(name, numbers))

    def _add(self, variant: Variant) -> None:
        study, scenario = self._reader.study, variant.scenario
        for name, (factor, at) in variant.factors.items():
            try:
                scenario = FACTORS[name](scenario, factor)
            except BadValueError as error:
                self._reader.document.fail(at, f"in {shorten(variant.label)}, {error.cause}", error.fix)
        if study.run == "plan":
            if scenario.workload:
                self._notes[f"{variant.label}: Plans ignore its workload. Add run: timeline to run that."] = None
            scenario = replace(scenario, workload=(), timeline=TimelineSettings.model_construct())
        # These change no result, so moving a study repeats no run.
        packed = Packed(replace(scenario, description=None, file=None, notes=(), seed=0))
        place: Row = {"scenario": variant.label, **variant.values}
        self._contents[variant.label].append((variant.values, (packed.digest, variant.settings)))
        self._notes |= dict.fromkeys(f"{variant.label}: {note}" for note in scenario.notes)
        for name, solver in self._solvers.items():
            for seed in study.seeds or [scenario.seed]:
                self.runs.append(Run(study.run, packed, solver, variant.settings, seed))
                self._places.append(place | {"solver": name, "seed": seed, "currency": scenario.currency})

    def _idle_parameters(self) -> list[str]:
        idle = []
        for name, values in self._reader.columns.items():
            for label, mine in self._contents.items() if len(values) > 1 else ():
                distinct = {(*(v for key, v in place.items() if key != name), content) for place, content in mine}
                if len(distinct) * len(values) == len(mine):
                    idle.append(f"The parameter {name} changes nothing in {label}.")
        return idle

    def answer(self, outcomes: Sequence[Outcome]) -> Sweep:
        reader, rows = self._reader, []
        for place, outcome in zip(self._places, outcomes, strict=True):
            found = {"seconds": outcome.seconds} | (outcome.value or {})
            figures = {figure.key: found.get(figure.key) for figure in self._figures}
            origin = {key: outcome.versions.get(key.removesuffix("_version")) for key in PROVENANCE}
            rows.append(place | {"error": outcome.error} | figures | origin)
        limits = {f.key: 1.0 if f.unit == "share" else math.inf for f in self._figures if f.unit != "text"}
        return Sweep(
            name=reader.name,
            run=reader.study.run,
            scenarios=reader.labels,
            parameters=reader.columns,
            solvers=list(self._solvers),
            reused=sum(outcome.reused for outcome in outcomes),
            failed=sum(outcome.error is not None for outcome in outcomes),
            notes=[*_cautions(rows), *self._idle_parameters()[:_MOST_NOTES], *list(self._notes)[:_MOST_NOTES]],
            runs=rows,
            summary=summarise(rows, ["scenario", *reader.columns, "solver", "currency"], limits),
        )


def _cautions(rows: Sequence[Row]) -> list[str]:
    notes = []
    if hit := sum(bool(row.get("clock_hit")) for row in rows):
        notes.append(f"The clock ended the search in {counted(hit, 'run')}, so another sweep may differ there.")
    for key in PROVENANCE:
        if len(found := sorted({str(row[key]) for row in rows if row[key]})) > 1:
            notes.append(f"The runs used different versions of {key.removesuffix('_version')}: {some(found)}.")
    return notes
