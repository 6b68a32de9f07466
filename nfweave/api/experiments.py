"""The papers' evaluations."""

from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from nfweave.models.errors import Fault, InputError, shorten
from nfweave.models.progress import Progress, silent
from nfweave.scenarios.experiments.papers import EVERY, named

if TYPE_CHECKING:
    from nfweave.dashboards.reproduction import Reproduction

MAX_SEED = 2**31 - 1


def experiments() -> list[dict[str, Any]]:
    """Each one's `name`, `paper`, `figure` and `title`, what it `needs`, and whether it `takes_solvers`."""
    return [
        {"name": name, "paper": paper.name, "figure": entry.figure, "title": entry.title}
        | {"needs": list(entry.needs), "takes_solvers": entry.takes_solvers}
        for name, (paper, entry) in EVERY.items()
    ]


def experiment(
    *names: str,
    out: str | PathLike[str] | None = None,
    quick: bool = False,
    seed: int = 1,
    solvers: Sequence[Any] = (),
    progress: Progress = silent,
) -> list["Reproduction"]:
    """Run these experiments, or papers' experiments; with no name, all of them.

    With `out`, each writes its CSV, PNG, PDF and JSON there as it ends, and `index.html` collects all that the folder
    holds. `solvers` are added to the placement figures, and are listed as in a sweep. One that cannot run has an
    `error`, and leaves an earlier run's files as they were.
    """
    from nfweave.orchestrator.sweeps.journal import open_journal
    from nfweave.scenarios.experiments.experiment import reproduce
    from nfweave.scenarios.experiments.folder import earlier_results, save, write_index
    from nfweave.scenarios.experiments.run import Run

    chosen, folder, results = named(names or EVERY), None if out is None else Path(out), []
    if not 0 <= seed <= MAX_SEED:
        raise InputError(Fault(f"{shorten(seed)} is not a seed", f"use 0 to {MAX_SEED:,}"))
    run = Run(quick, seed, list(solvers) if isinstance(solvers, list | tuple) else [solvers])
    if run.researchers:
        if not any(entry.takes_solvers for _, entry in chosen):
            takers = ", ".join(name for name, (_, entry) in EVERY.items() if entry.takes_solvers)
            raise InputError(Fault("a solver goes only with a placement figure", f"run one of {takers}"))
        run.solvers()  # a mistake in one is bad input, and not a failed experiment
    with open_journal(folder) if folder else nullcontext() as journal:
        kept = earlier_results(folder) if folder else {}
        for paper, entry in chosen:
            telling = partial(_tell, progress, entry.name)
            telling("", None)
            results.append(found := reproduce(paper, entry, replace(run, journal=journal, progress=telling)))
            if folder and (found.points or entry.name not in kept or not kept[entry.name].points):
                save(folder, found)
                kept[entry.name] = found
                write_index(folder, kept)
    return results


def _tell(progress: Progress, name: str, _: str, done: float | None) -> None:
    progress(f"Running {name}", done)
