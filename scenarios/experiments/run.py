"""What an experiment is given: its effort, its seeds, a researcher's solvers and the sweep machinery."""

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

from nfweave.dashboards.reproduction import Point, Source
from nfweave.models.progress import Progress, silent
from nfweave.models.readers.sweep import SweepReader
from nfweave.models.studies.sweep import Sweep
from nfweave.orchestrator.sweeps.grid import Grid
from nfweave.orchestrator.sweeps.journal import Journal
from nfweave.orchestrator.sweeps.messages import Outcome
from nfweave.orchestrator.sweeps.runner import Call, run_all
from nfweave.orchestrator.sweeps.solvers import PortableSolver, portable_solvers
from nfweave.orchestrator.sweeps.summary import interval
from nfweave.scenarios.examples import example_path

T = TypeVar("T")


class RunError(Exception):
    """One of an experiment's runs failed."""


@dataclass(frozen=True)
class Run:
    quick: bool = False
    seed: int = 1
    researchers: Sequence[Any] = ()
    """Their solvers, as a sweep's study lists them."""
    journal: Journal | None = None
    progress: Progress = silent
    shared: dict[Hashable, Any] = field(default_factory=dict)

    def pick(self, quick: T, full: T) -> T:
        return quick if self.quick else full

    def seeds(self, quick: int, full: int) -> list[int]:
        return list(range(self.seed, self.seed + self.pick(quick, full)))

    def solvers(self, *built_in: str) -> dict[str, PortableSolver]:
        """These and the researcher's, by name, to be opened inside `each`'s calls."""
        study = {"scenarios": ["example:starter"], "solvers": self._with_researchers(built_in)}
        return portable_solvers(SweepReader(study, example_path))

    def each(self, calls: Iterable[Call]) -> list[Any]:
        """What `run_all`'s calls return. They share the cores and are kept for reuse, so none may time anything."""
        return [outcome.value for outcome in self._outcomes(calls)]

    def sweep(self, study: Mapping[str, Any]) -> Sweep:
        """As `nfweave.sweep`, with the researcher's solvers after the study's."""
        solvers = self._with_researchers(study["solvers"])
        grid = Grid(SweepReader({**study, "solvers": solvers}, example_path), self.progress)
        return grid.answer(self._outcomes(grid.runs))

    def once(self, work: Callable[["Run"], T]) -> T:
        """For work that several figures draw on."""
        if work not in self.shared:
            self.shared[work] = work(self)
        found: T = self.shared[work]
        return found

    def _with_researchers(self, built_in: Sequence[Any]) -> list[Any]:
        return [*built_in, *(each for each in self.researchers if each not in built_in)]

    def _outcomes(self, calls: Iterable[Call]) -> list[Outcome]:
        outcomes = run_all(calls, journal=self.journal, progress=self.progress)
        for error in (outcome.error for outcome in outcomes if outcome.error):
            raise RunError(error)
        return outcomes


def point(
    panel: str,
    series: str,
    source: Source,
    x: float | str,
    y: float | Sequence[float] | None,
    seeds: Iterable[int] = (),
) -> Point:
    """Several values give their mean, with its interval."""
    mean, low, high = interval(y) if isinstance(y, Sequence) else (y, None, None)
    return Point(panel=panel, series=series, source=source, x=x, y=mean, low=low, high=high, seeds=tuple(seeds))
