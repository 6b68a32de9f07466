"""`nfweave defences`."""

from typing import Annotated

import typer

from nfweave.cli.client.calling import Most, OfTenant, command, group
from nfweave.cli.client.chains import chain_id
from nfweave.cli.client.display import Columns, fields, moment, table
from nfweave.cli.client.service import Service, path

commands = typer.Typer()
_defences = group(commands, "defences", "See and lift the blocks and limits with which a service defends chains.")

_COLUMNS: Columns = {
    **{key: key for key in ("id", "chain", "kind", "address", "state")},
    "expires": moment("expires"),
    "cause": "cause",
}


@command(_defences, "list")
def list_defences(
    service: Service,
    chain: Annotated[str | None, typer.Argument(metavar="[CHAIN]", help="Only this one's: its id or name.")] = None,
    tenant: OfTenant = None,
    ended: Annotated[bool, typer.Option("--all", help="Also those that have ended.")] = False,
    most: Most = 100,
) -> None:
    """List blocks and limits, newest first."""
    query = {"chain": chain and chain_id(service, chain, tenant), "show": "all" if ended else None, "tenant": tenant}
    service.show({"items": service.items("defences", most, **query)}, table(_COLUMNS))


@command(_defences, "lift")
def lift(service: Service, defence: Annotated[str, typer.Argument(metavar="ID")]) -> None:
    """End a block or a limit now."""
    service.show(service.call("DELETE", path("defences", defence)), fields(_COLUMNS))
