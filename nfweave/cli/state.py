"""Commands that copy the service's whole state to and from a file."""

import sys
from collections import Counter
from contextlib import closing
from pathlib import Path
from typing import Annotated

import typer

from nfweave.cli.options import DEFAULT_DATABASE, DatabaseOption

commands = typer.Typer()


@commands.command("export")
def export(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="NAME.jsonl, NAME.jsonl.gz, or - for standard output.")],
    db: DatabaseOption = DEFAULT_DATABASE,
) -> None:
    """Save the service's whole state, even while it runs."""
    from nfweave.orchestrator.store.database import Database
    from nfweave.orchestrator.store.transfer import export_state

    with closing(Database(db)) as database:
        print(f"Exported {_summary(export_state(database, file))} from {database}", file=sys.stderr)


@commands.command("import")
def import_(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="What export wrote, or - for standard input.")],
    db: DatabaseOption = DEFAULT_DATABASE,
) -> None:
    """Fill an empty database with a saved state."""
    from nfweave.orchestrator.store.database import Database
    from nfweave.orchestrator.store.transfer import import_state

    with closing(Database(db)) as database:
        print(f"Imported {_summary(import_state(database, file))} into {database}", file=sys.stderr)


def _summary(rows: Counter[str]) -> str:
    return f"{rows.total():,} rows (chains: {rows['chains']:,}, tenants: {rows['tenants']:,})"
