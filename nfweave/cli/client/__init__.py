"""Commands that call a running service. They leave all checking to it, and so import no model or solver."""

import typer

from nfweave.cli.client import accounts, activity, chains, defences, live, network, ports, programs, scaling

commands = typer.Typer()
for _each in (chains, defences, ports, programs, activity, live, network, scaling, accounts):
    commands.add_typer(_each.commands)
