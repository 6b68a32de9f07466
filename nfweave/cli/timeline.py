"""The `timeline` command."""

from pathlib import Path
from typing import Annotated

import typer

from nfweave.cli.options import JsonFlag, ScenarioArgument, StudyFolder

commands = typer.Typer()


@commands.command()
def timeline(
    scenario: ScenarioArgument,
    solver: Annotated[
        str, typer.Option(metavar="NAME", help="online, a baseline like hyper, or file.py:Class.")
    ] = "online",
    seed: Annotated[int | None, typer.Option(metavar="N", help="In place of the scenario's.")] = None,
    duration: Annotated[str | None, typer.Option(metavar="TIME", help="Like 90s, 24h or 7d.")] = None,
    simulate: Annotated[
        bool | None, typer.Option("--simulate/--no-simulate", help="Sample a window of packets in each interval.")
    ] = None,
    queueing: Annotated[
        bool | None, typer.Option("--queueing/--no-queueing", help="Count queueing against latency bounds.")
    ] = None,
    plan: Annotated[
        Path | None,
        typer.Option("--plan", metavar="PLAN", help="Start the scenario's chains where this plan has them."),
    ] = None,
    out: StudyFolder = None,
    as_json: JsonFlag = False,
) -> None:
    """Let chains come and go, load change and devices fail, and see what the network makes of it."""
    from nfweave.api import timeline as api
    from nfweave.api.loading import load
    from nfweave.cli.showing import show_study

    loaded = load(scenario)
    show_study(
        lambda progress: api.timeline(
            loaded,
            solver=solver,
            seed=seed,
            duration=duration,
            simulate=simulate,
            queueing=queueing,
            plan=plan,
            progress=progress,
        ),
        out,
        loaded.file,
        plan,
        as_json=as_json,
    )
