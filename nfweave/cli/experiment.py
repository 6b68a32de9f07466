"""The `experiment` commands."""

import json
import sys
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from nfweave.cli.options import INCOMPLETE, JsonFlag

if TYPE_CHECKING:
    from nfweave.dashboards.reproduction import Reproduction

commands = typer.Typer(help="Redraw the papers' figures, and test their claims.", no_args_is_help=True)


@commands.command("list")
def list_(as_json: JsonFlag = False) -> None:
    """List the experiments, and what each needs beyond Python."""
    from nfweave.api.experiments import experiments

    if as_json:
        print(json.dumps(experiments(), indent=1))
        return
    from nfweave.cli.tables import console, table

    rows = [
        (each["name"], each["title"], ", ".join(each["needs"]), "yes" * each["takes_solvers"]) for each in experiments()
    ]
    console().print(table(("Name", "Shows", "Needs", "--solver"), rows, range(4)))


@commands.command()
def run(
    names: Annotated[list[str] | None, typer.Argument(metavar="NAME...", help="Experiments, or papers.")] = None,
    every: Annotated[bool, typer.Option("--all", help="Run every experiment.")] = False,
    out: Annotated[Path, typer.Option(metavar="DIR", help="Write the files and index.html here.")] = Path(
        "experiments"
    ),
    quick: Annotated[bool, typer.Option("--quick", help="Fewer points, seeds and packets.")] = False,
    seed: Annotated[int, typer.Option(metavar="N", help="The first seed.")] = 1,
    solvers: Annotated[
        list[str] | None,
        typer.Option("--solver", metavar="NAME", help="Add file.py:Class to the placement figures. May be repeated."),
    ] = None,
    as_json: JsonFlag = False,
) -> None:
    """Run experiments, and write each one's CSV, PNG and PDF."""
    from nfweave.api.experiments import experiment
    from nfweave.cli.progress import showing_progress
    from nfweave.models.errors import Fault, InputError

    if bool(names) == every:
        raise InputError(Fault("name an experiment, or give --all", "`nfweave experiment list` shows them"))
    with showing_progress() as progress:
        results = experiment(*names or (), out=out, quick=quick, seed=seed, solvers=solvers or (), progress=progress)
    if as_json:
        print(json.dumps([each.model_dump(mode="json") for each in results], indent=1))
    else:
        _print_verdicts(results)
    for each in (each for each in results if each.error):
        print(f"{each.name} did not run: {each.error}", file=sys.stderr)
    print(f"{out / 'index.html'} has the pictures, methods and verdicts", file=sys.stderr)
    raise typer.Exit(INCOMPLETE if any(each.error for each in results) else 0)


def _print_verdicts(results: list["Reproduction"]) -> None:
    from nfweave.cli.tables import console, table

    terminal = console()
    for each in (each for each in results if not each.error):
        terminal.print(f"{each.name}: {each.title} ({each.seconds:.0f} s)", style="bold", soft_wrap=True)
        if rows := [(v.claim, v.theirs_shown, v.ours_shown, v.outcome_shown) for v in each.verdicts]:
            terminal.print(table(("Claim", "The paper", "Here", "Verdict"), rows, range(4)))
        terminal.print()
    tally = Counter(verdict.outcome for each in results for verdict in each.verdicts)
    terminal.print(
        f"Claims: {tally['holds']} hold, {tally['differs']} differ, "
        f"{tally['cannot be tested here']} cannot be tested here"
    )
