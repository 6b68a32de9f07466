"""Arguments and exit statuses that commands share."""

from pathlib import Path
from typing import Annotated

import typer

BAD_INPUT = 2
INCOMPLETE = 3

ScenarioArgument = Annotated[str, typer.Argument(metavar="SCENARIO", help="A YAML or JSON file, or example:NAME.")]
JsonFlag = Annotated[bool, typer.Option("--json", help="Print one JSON document instead of a summary.")]
StudyFolder = Annotated[Path | None, typer.Option(metavar="DIR", help="Write the report, JSON and CSV here.")]
SolverOption = Annotated[
    str, typer.Option(metavar="NAME", help="joint, online, exact, a baseline like hyper, or file.py:Class.")
]
DatabaseOption = Annotated[
    str,
    typer.Option(
        "--db", metavar="URL", envvar="NFWEAVE_DB", help="sqlite:///FILE or postgresql://USER:PASSWORD@HOST/DATABASE."
    ),
]
DEFAULT_DATABASE = "sqlite:///nfweave.db"
