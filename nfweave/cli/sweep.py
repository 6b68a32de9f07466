"""The `sweep` command."""

import typer

commands = typer.Typer()
