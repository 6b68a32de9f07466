"""The `sweep` command."""

import sys
from pathlib import Path
from typing import Annotated, Literal

import typer

from nfweave.cli.options import JsonFlag

commands = typer.Typer()


@commands.command()
def sweep(
    study: Annotated[Path, typer.Argument(metavar="STUDY", help="A YAML or JSON file that lists the grid.")],
    out: Annotated[
        Path | None,
        typer.Option(
            metavar="DIR", help="Keep results here, and resume from them. Default: STUDY's name and -results."
        ),
    ] = None,
    workers: Annotated[
        int | None, typer.Option(metavar="N", min=1, help="How many runs at once. Default: one a core.")
    ] = None,
    scheduler: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Run on this Dask cluster, and not on this machine.")
    ] = None,
    form: Annotated[Literal["parquet", "csv"], typer.Option("--format", help="Of the table of runs.")] = "parquet",
    as_json: JsonFlag = False,
) -> None:
    """Run a grid of scenarios, parameters, solvers and seeds."""
    from nfweave.api import sweep as api
    from nfweave.cli.showing import show_study

    folder = out or Path(f"{study.stem}-results")
    try:
        show_study(
            lambda progress: api.sweep(
                study, out=folder, workers=workers, scheduler=scheduler, format=form, progress=progress
            ),
            None,
            as_json=as_json,
        )
    except typer.Exit:
        print(f"Wrote {folder / 'sweep.html'}, with sweep-runs.{form} and the charts beside it", file=sys.stderr)
        raise
    except KeyboardInterrupt:
        print(f"Stopped. Finished runs are kept in {folder}, and the same command resumes.", file=sys.stderr)
        raise
