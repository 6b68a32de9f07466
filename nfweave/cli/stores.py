"""The options that tell an agent of the store."""

from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from nfweave.state.proxy import StateProxy

StoreOption = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="Of shared state: ssl:HOST:PORT, tcp:HOST:PORT or unix:PATH.")
]
StorePasswordOption = Annotated[
    Path | None, typer.Option(metavar="FILE", help="Default: the password is in NFWEAVE_STORE_PASSWORD.")
]
StoreUserOption = Annotated[str | None, typer.Option(metavar="NAME", help="In the store's access list.")]
StoreCaOption = Annotated[
    Path | None, typer.Option(metavar="FILE", help="What signed the store's certificate. Default: the system's.")
]


def open_store(
    running: ExitStack, address: str | None, password_file: Path | None, user: str | None, ca: Path | None
) -> "StateProxy | None":
    from nfweave.models.readers.validation import validate
    from nfweave.models.wiring import Store
    from nfweave.state.proxy import StateProxy

    given = {"address": address, "password_file": password_file, "user": user, "ca": ca}
    if not (given := {key: value for key, value in given.items() if value is not None}):
        return None
    if address is None:
        raise typer.BadParameter("the store's other options need its address", param_hint="--store")
    return running.enter_context(StateProxy(validate(Store, given)))
