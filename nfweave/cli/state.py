"""Commands that copy the service's whole state to and from a file."""

import sys
from collections import Counter
from contextlib import closing
from pathlib import Path
from typing import Annotated

import typer

commands = typer.Typer()

_Address = Annotated[
    str | None,
    typer.Option(
        "--db", metavar="URL", envvar="NFWEAVE_DB", help="sqlite:///FILE or postgresql://... [default: nfweave.db]"
    ),
]


@commands.command("export")
def export(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="NAME.jsonl, NAME.jsonl.gz, or - for standard output.")],
    db: _Address = None,
) -> None:
    """Save the service's whole state, even while it runs."""
    from nfweave.orchestrator.store.database import DEFAULT_URL, Database
    from nfweave.orchestrator.store.transfer import export_state

    with closing(Database(db or DEFAULT_URL)) as database:
        print(f"Exported {_summary(export_state(database, file))} from {database}", file=sys.stderr)


@commands.command("import")
def import_(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="What export wrote, or - for standard input.")],
    db: _Address = None,
) -> None:
    """Fill an empty database with a saved state."""
    from nfweave.orchestrator.store.database import DEFAULT_URL, Database
    from nfweave.orchestrator.store.transfer import import_state

    with closing(Database(db or DEFAULT_URL)) as database:
        print(f"Imported {_summary(import_state(database, file))} into {database}", file=sys.stderr)


def _summary(rows: Counter[str]) -> str:
    return f"{rows.total():,} rows (chains: {rows['chains']:,}, tenants: {rows['tenants']:,})"
