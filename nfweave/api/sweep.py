"""A grid of scenarios, parameters, solvers and seeds."""

from collections.abc import Mapping
from contextlib import nullcontext
from functools import partial
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from nfweave.api.study import Study
from nfweave.dashboards.studies.sweep import sweep_page
from nfweave.models.errors import Fault, InputError, shorten
from nfweave.models.progress import Progress, silent
from nfweave.models.readers.sweep import SweepReader
from nfweave.models.studies.sweep import Sweep
from nfweave.models.units import SECOND
from nfweave.orchestrator.output import refuse_to_overwrite
from nfweave.orchestrator.sweeps.grid import Grid
from nfweave.orchestrator.sweeps.identity import fingerprint
from nfweave.orchestrator.sweeps.journal import JOURNAL_NAME, open_journal
from nfweave.orchestrator.sweeps.runner import run_all
from nfweave.scenarios.examples import example_path

if TYPE_CHECKING:
    from distributed import Client

_ALWAYS_WRITTEN = JOURNAL_NAME, "sweep.html", "sweep.json", "sweep-summary.csv"


def sweep(
    study: str | PathLike[str] | Mapping[str, Any],
    *,
    out: str | PathLike[str] | None = None,
    workers: int | None = None,
    scheduler: "str | Client | None" = None,
    format: Literal["parquet", "csv"] = "parquet",
    progress: Progress = silent,
) -> Study[Sweep]:
    """Do every run of a study: a YAML or JSON file, or a dict with such a file's keys.

    Runs go to local processes, one a core, or to the Dask `scheduler` at an address or behind a client. `workers`
    is the most that run at once. With `out`, each result is kept there as it comes, so that the same call resumes,
    and the report, tables and charts are written there at the end. A run that fails is a row with an `error`.
    """
    if format not in ("parquet", "csv"):
        raise InputError(Fault(f"unknown format {shorten(format)}", "use parquet or csv"))
    reader = SweepReader(study, example_path)
    grid = Grid(reader, progress)
    folder = None if out is None else Path(out)
    if folder:
        refuse_to_overwrite((folder / name for name in (*_ALWAYS_WRITTEN, f"sweep-runs.{format}")), reader.inputs)
    timeout = reader.study.timeout and reader.study.timeout / SECOND
    with open_journal(folder) if folder else nullcontext() as journal:
        outcomes = run_all(
            grid.runs, journal=journal, workers=workers, scheduler=scheduler, timeout=timeout, progress=progress
        )
        answer = grid.answer(outcomes)
        parquet = ["runs"] if format == "parquet" else []
        result = Study(answer, partial(sweep_page, answer, reader.study.plot), parquet=parquet, pictures=["png"])
        if folder and journal:
            progress("Writing the report", None)
            written = result.save(folder, spare=reader.inputs)
            results, _ = fingerprint(answer.model_dump_json(include={"runs"}))
            inputs = {path.resolve() for path in reader.inputs}
            for name in journal.replace_files([path.name for path in written], results):
                if (folder / name).resolve() not in inputs:
                    (folder / name).unlink(missing_ok=True)
    return result
