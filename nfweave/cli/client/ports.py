"""`nfweave ports`."""

from typing import Any

import typer

from nfweave.cli.client.calling import OfTenant, command
from nfweave.cli.client.chains import ChainName, chain_id
from nfweave.cli.client.display import Columns, print_fields
from nfweave.cli.client.service import Service, path

commands = typer.Typer()

_FIELDS: Columns = {
    "held": lambda ports: f"{ports['held']:,}",
    "spare": lambda ports: f"{ports['spare']:,}",
    "new flows a second": lambda ports: f"{ports['bound_per_second']:,.1f}",
    "refused a second": lambda ports: f"{ports['refused_per_second']:,.1f}",
}


@command(commands, "ports")
def show_ports(service: Service, chain: ChainName, tenant: OfTenant = None) -> None:
    """Show the ports that a chain's NAT has leased."""
    service.show(service.get(path("chains", chain_id(service, chain, tenant), "ports")), _print)


def _print(ports: Any) -> None:
    if ports:
        print_fields(ports, _FIELDS)
    else:
        print("It leases no ports: it has no NAT that runs, or its devices share no store.")
