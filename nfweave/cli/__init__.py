"""The `nfweave` command. Each command imports what it needs when it runs, so that `--help` is quick."""

import sys
from pathlib import Path
from typing import Annotated, Literal

import typer

from nfweave.cli import (
    agent,
    apply,
    client,
    experiment,
    fpga,
    keys,
    lab,
    node,
    p4,
    replay,
    serve,
    state,
    studies,
    sweep,
    synapses,
    timeline,
    trace,
)
from nfweave.cli.options import BAD_INPUT, INCOMPLETE, JsonFlag, ScenarioArgument, SolverOption

app = typer.Typer(
    help="Plan network function chains on servers, FPGAs and P4 switches.",
    epilog="Exit status: 0 done; 2 bad input; 3 done, but something was refused or could not be placed.",
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    add_completion=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
app.add_typer(studies.commands)
app.add_typer(timeline.commands)
app.add_typer(sweep.commands)
app.add_typer(experiment.commands, name="experiment")
app.add_typer(replay.commands)
app.add_typer(synapses.commands)
app.add_typer(apply.commands)
app.add_typer(trace.commands)
app.add_typer(serve.commands)
app.add_typer(state.commands)
app.add_typer(client.commands)
app.add_typer(lab.commands)
app.add_typer(keys.commands)
app.add_typer(agent.commands)
app.add_typer(node.commands)
app.add_typer(fpga.commands)
app.add_typer(p4.commands)


def _show_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"nfweave {version('nfweave')}")
        raise typer.Exit


@app.callback()
def _options(
    _: Annotated[bool, typer.Option("--version", callback=_show_version, help="Show the version and exit.")] = False,
) -> None:
    pass


@app.command()
def plan(
    scenario: ScenarioArgument,
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="Write plan.json and report.html here.")] = None,
    as_json: JsonFlag = False,
    time_limit: Annotated[str, typer.Option(metavar="TIME", help="How long to search for a cheaper plan.")] = "10s",
    simulate: Annotated[bool, typer.Option(help="Check the plan packet by packet.")] = True,
    solver: SolverOption = "joint",
    earlier: Annotated[
        Path | None, typer.Option("--from", metavar="PLAN", help="Start from this plan.json, and move little.")
    ] = None,
) -> None:
    """Find what to run where, what it costs, and whether every SLA holds."""
    import nfweave
    from nfweave.cli.progress import showing_progress
    from nfweave.orchestrator.output import prepare_folder

    loaded = nfweave.load(scenario)
    if out:
        prepare_folder(out)
    with showing_progress() as progress:
        result = nfweave.plan(
            loaded, time_limit=time_limit, simulate=simulate, solver=solver, earlier=earlier, progress=progress
        )
        if out:
            progress("Writing the report", None)
            result.save(out)
    if as_json:
        sys.stdout.write(result.to_json())
    else:
        from nfweave.cli.summary import print_plan

        print_plan(result.scenario, result.plan)
    if out:
        print(f"Wrote {out / 'plan.json'} and {out / 'report.html'}", file=sys.stderr)
    raise typer.Exit(0 if result.plan.complete else INCOMPLETE)


@app.command()
def model(
    scenario: ScenarioArgument, file: Annotated[Path, typer.Argument(metavar="FILE", help="NAME.lp or NAME.mps.")]
) -> None:
    """Write the exact model, for a mixed-integer solver of your own."""
    import nfweave

    nfweave.export_model(scenario, file)
    print(f"Wrote {file}", file=sys.stderr)


@app.command()
def check(scenario: ScenarioArgument, as_json: JsonFlag = False) -> None:
    """Read a scenario and its files, without planning."""
    import nfweave
    from nfweave.cli.facts import print_facts, scenario_facts

    print_facts(scenario_facts(nfweave.load(scenario)), as_json=as_json)


@app.command()
def topology(
    file: Annotated[str, typer.Argument(metavar="FILE", help="A network file, sndlib/NAME or topozoo/NAME.")],
    as_json: JsonFlag = False,
) -> None:
    """Show what a network file holds."""
    from nfweave.cli.facts import print_facts, topology_facts

    print_facts(topology_facts(file), as_json=as_json)


@app.command()
def init(
    path: Annotated[Path, typer.Argument(metavar="[PATH]", help="The file, or a folder for it.")] = Path(
        "scenario.yaml"
    ),
    example: Annotated[
        str,
        typer.Option(
            metavar="NAME",
            help="starter, hybrid-chain, regional-isp, abilene, germany50, busy-day, lab, hybrid-lab or sandbox.",
        ),
    ] = "starter",
) -> None:
    """Write a scenario to start from. No file is overwritten."""
    from nfweave.cli.starter import write_starter

    written = write_starter(path, example)
    print(f"Wrote {written}. Next: nfweave plan {written} --out out", file=sys.stderr)


@app.command()
def catalogue(as_json: JsonFlag = False) -> None:
    """List the built-in functions and devices, with each figure's source."""
    from nfweave.cli.catalogue import print_catalogue

    print_catalogue(as_json=as_json)


@app.command()
def schema(document: Annotated[Literal["scenario", "plan"], typer.Argument()] = "scenario") -> None:
    """Print a JSON Schema, for editors and other tools."""
    from nfweave.models.schema import json_schema

    sys.stdout.write(json_schema(document))


def main() -> None:
    from nfweave.models.errors import InputError
    from nfweave.models.memory import collect_seldom

    sys.stdout.reconfigure(encoding="utf-8")  # type: ignore[union-attr]
    collect_seldom()
    try:
        app(prog_name="nfweave")
    except InputError as error:
        print(error, file=sys.stderr)
        sys.exit(BAD_INPUT)
