"""What every command that calls the service has in common."""

import inspect
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import Annotated, Any

import typer

from nfweave.cli.client.service import Service
from nfweave.cli.options import JsonFlag

Command = Callable[..., None]

_EPILOG = (
    "The token comes from NFWEAVE_TOKEN or a token file. "
    "Exit status: 0 done; 1 no answer; 2 bad input; 3 refused or failed."
)

Wait = Annotated[bool, typer.Option(help="Wait until the work is done.")]
Timeout = Annotated[str, typer.Option(metavar="TIME", help="Stop waiting after this long. The work goes on.")]
PATIENCE = "15min"
Most = Annotated[int, typer.Option("--limit", metavar="N", min=0, help="Show at most so many; 0 is all.")]
OfTenant = Annotated[str | None, typer.Option(metavar="NAME", help="For operators: which tenant.")]


def _connect(
    *,
    as_json: JsonFlag = False,
    url: Annotated[
        str, typer.Option("--url", metavar="URL", envvar="NFWEAVE_URL", help="The service.")
    ] = "http://127.0.0.1:8000",
    token_file: Annotated[
        Path | None, typer.Option(metavar="FILE", envvar="NFWEAVE_TOKEN_FILE", help="Read the token here.")
    ] = None,
    ca_file: Annotated[
        Path | None, typer.Option(metavar="FILE", envvar="NFWEAVE_CA_FILE", help="Trust only these PEM certificates.")
    ] = None,
) -> Service:
    return Service(url, token_file, ca_file, as_json=as_json)


def group(parent: typer.Typer, name: str, description: str) -> typer.Typer:
    parent.add_typer(child := typer.Typer(no_args_is_help=True), name=name, help=description)
    return child


def command(parent: typer.Typer, name: str) -> Callable[[Command], Command]:
    """The function's first parameter, the service, is replaced by the options that lead to it."""

    def register(function: Command) -> Command:
        shared = inspect.signature(_connect).parameters
        parameters = [*list(inspect.signature(function).parameters.values())[1:], *shared.values()]

        def run(**given: Any) -> None:
            with closing(_connect(**{key: given.pop(key) for key in shared})) as service:
                function(service, **given)

        run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        run.__annotations__ = {each.name: each.annotation for each in parameters}
        parent.command(name, help=function.__doc__, epilog=_EPILOG)(run)
        return function

    return register
