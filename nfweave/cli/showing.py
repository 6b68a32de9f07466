"""Runs a study, and shows its answer."""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, NoReturn

import typer

from nfweave.api.study import Study
from nfweave.cli.options import INCOMPLETE
from nfweave.cli.progress import showing_progress
from nfweave.dashboards.formats import counted, show
from nfweave.dashboards.page import Page
from nfweave.models.progress import Progress
from nfweave.orchestrator.output import prepare_folder


def show_study(
    run: Callable[[Progress], Study[Any]], out: Path | None, *inputs: str | Path | None, as_json: bool
) -> NoReturn:
    """None of `inputs` is overwritten."""
    if out:
        prepare_folder(out)
    with showing_progress() as progress:
        study = run(progress)
        if out:
            progress("Writing the report", None)
            report, *others = study.save(out, spare=[each for each in inputs if each])
    if as_json:
        sys.stdout.write(study.to_json())
    else:
        _print_page(study.page)
    if out:
        print(f"Wrote {report}, and {counted(len(others), 'file')} of data beside it", file=sys.stderr)
    raise typer.Exit(0 if study.page.good else INCOMPLETE)


def _print_page(page: Page) -> None:
    from nfweave.cli.tables import console, table

    terminal = console()
    terminal.print(f"{page.name}: {page.verdict}", style="bold green" if page.good else "bold red", soft_wrap=True)
    for card in page.cards:
        terminal.print(f"{card.title}: {card.value}" + f" ({card.detail})" * bool(card.detail), soft_wrap=True)
    for each in (each for each in page.tables if each.rows and each.on_screen):
        columns, rows = (
            [column for column in each.columns if column.title and column.brief],
            each.rows[: each.on_screen],
        )
        part = f" ({len(rows)} of {len(each.rows):,})" * (len(rows) < len(each.rows))
        lines = [[show(row[c.key], c.unit, page.currency, signed=c.signed) for c in columns] for row in rows]
        texts = [index for index, column in enumerate(columns) if column.unit == "text"]
        terminal.print(f"\n{each.title}{part}", style="bold")
        terminal.print(table([column.title or "" for column in columns], lines, texts))
    if page.notes:
        terminal.print("\n" + "\n".join(f"Note: {note}" for note in page.notes), style="yellow", soft_wrap=True)
