"""The `timeline` command."""

import typer

commands = typer.Typer()
