"""The commands that ask questions of a plan."""

from pathlib import Path
from typing import Annotated, Any

import typer

import nfweave
from nfweave.cli.options import JsonFlag, ScenarioArgument, StudyFolder

commands = typer.Typer()


def _many(metavar: str, description: str, *names: str) -> Any:
    return typer.Option(*names, metavar=metavar, help=description, default_factory=list, show_default=False)


PlanOption = Annotated[
    Path | None, typer.Option("--plan", metavar="PLAN", help="The present plan. Default: plan first.")
]
PlanArgument = Annotated[Path, typer.Argument(metavar="PLAN", help="A plan.json.")]
SimulateFlag = Annotated[bool, typer.Option(help="Check each plan packet by packet.")]
EachLimit = Annotated[str, typer.Option(metavar="TIME", help="How long to search for each plan.")]
ChainsOption = Annotated[list[str], _many("NAME", "Only these chains; * stands for any text.")]


def _show(name: str, *given: Any, out: Path | None, as_json: bool, **options: Any) -> None:
    from nfweave.cli.showing import show_study

    inputs = [each for each in (*given, options.get("plan")) if isinstance(each, str | Path)]
    study = getattr(nfweave, name)
    show_study(lambda progress: study(*given, **options, progress=progress), out, *inputs, as_json=as_json)


@commands.command()
def whatif(
    scenario: ScenarioArgument,
    fail: Annotated[list[str], _many("KIND:NAME", "A device, link, site or domain that fails.")],
    scale: Annotated[list[str], _many("[CHAIN=]FACTOR", "Multiply all demand, or some chains': 1.3, 'web*=+30%'.")],
    add: Annotated[
        list[str], _many("WHAT", "device:ENTRY@SITE[=COUNT], or 'chain:{...}', 'link:{...}', 'device:{...}'.")
    ],
    remove: Annotated[list[str], _many("KIND:NAME", "A chain, device or link to take away.")],
    settings: Annotated[list[str], _many("KIND:NAME:KEY=VALUE", "Change an SLA, a price or any other key.", "--set")],
    changes: Annotated[list[Path], _many("FILE", "A file of changes, applied before the others.")],
    plan: PlanOption = None,
    buy: Annotated[bool, typer.Option("--buy", help="Also use devices that are neither owned nor planned.")] = False,
    out: StudyFolder = None,
    as_json: JsonFlag = False,
    time_limit: EachLimit = "300ms",
    simulate: SimulateFlag = True,
) -> None:
    """See what failures and changes do to a plan. Each option may be repeated."""
    from nfweave.cli.questions import changes_in

    asked = *changes, *changes_in(fail, scale, add, remove, settings)
    _show(
        "whatif",
        scenario,
        *asked,
        plan=plan,
        buy=buy,
        time_limit=time_limit,
        simulate=simulate,
        out=out,
        as_json=as_json,
    )


@commands.command("n-1")
def n_minus_1(
    scenario: ScenarioArgument,
    only: Annotated[list[str], _many("KIND", "device, link, site or domain. Default: all four.")],
    plan: PlanOption = None,
    samples: Annotated[int, typer.Option(metavar="N", help="Of multiple failures, for availability.")] = 100_000,
    out: StudyFolder = None,
    as_json: JsonFlag = False,
    time_limit: EachLimit = "300ms",
    simulate: SimulateFlag = False,
) -> None:
    """Rank every single failure by the traffic that it loses."""
    options = {"plan": plan, "samples": samples, "time_limit": time_limit, "simulate": simulate}
    _show("n_minus_1", scenario, **options, **({"kinds": only} if only else {}), out=out, as_json=as_json)


@commands.command()
def headroom(
    scenario: ScenarioArgument,
    chains: ChainsOption,
    plan: PlanOption = None,
    out: StudyFolder = None,
    as_json: JsonFlag = False,
    time_limit: EachLimit = "300ms",
    simulate: SimulateFlag = False,
) -> None:
    """Find how far demand can grow on today's hardware."""
    _show(
        "headroom",
        scenario,
        plan=plan,
        chains=chains,
        time_limit=time_limit,
        simulate=simulate,
        out=out,
        as_json=as_json,
    )


@commands.command()
def purchase(
    scenario: ScenarioArgument,
    growth: Annotated[str | None, typer.Option(metavar="PERCENT", help="From each period to the next: 30%.")] = None,
    periods: Annotated[int | None, typer.Option(metavar="N", min=1, help="After today's. Default: 3.")] = None,
    demand: Annotated[
        str | None, typer.Option(metavar="FACTORS", help="Each period's, over today's: 1.2,1.5,2.")
    ] = None,
    length: Annotated[str | None, typer.Option(metavar="MONTHS", help="Of each period. Default: 12.")] = None,
    forecast: Annotated[Path | None, typer.Option(metavar="FILE", help="Periods with changes of their own.")] = None,
    plan: Annotated[Path | None, typer.Option("--plan", metavar="PLAN", help="Its devices count as bought.")] = None,
    out: StudyFolder = None,
    as_json: JsonFlag = False,
    time_limit: Annotated[str, typer.Option(metavar="TIME", help="How long to search, for all periods.")] = "20s",
    simulate: SimulateFlag = False,
) -> None:
    """Find what to buy, where and when, for a growth forecast."""
    from nfweave.cli.questions import forecast_in

    asked = forecast_in(forecast, growth, periods, demand, length)
    _show("purchase", scenario, asked, plan=plan, time_limit=time_limit, simulate=simulate, out=out, as_json=as_json)


@commands.command()
def tradeoff(
    scenario: ScenarioArgument,
    chains: ChainsOption,
    bounds: Annotated[str, typer.Option(metavar="TIMES", help="200us,500us,1ms. Default: span the curve.")] = "",
    out: StudyFolder = None,
    as_json: JsonFlag = False,
    time_limit: EachLimit = "1s",
    simulate: SimulateFlag = False,
) -> None:
    """Plot cost against the latency bound, and find where hardware pays."""
    options = {"chains": chains, "bounds": bounds.split(",") if bounds else [], "time_limit": time_limit}
    _show("tradeoff", scenario, **options, simulate=simulate, out=out, as_json=as_json)


@commands.command()
def diff(
    before: Annotated[Path, typer.Argument(metavar="BEFORE", help="A plan.json.")],
    after: Annotated[Path, typer.Argument(metavar="AFTER", help="Another.")],
    out: StudyFolder = None,
    as_json: JsonFlag = False,
) -> None:
    """Compare two plans."""
    from nfweave.cli.showing import show_study

    show_study(lambda _: nfweave.diff(before, after), out, before, after, as_json=as_json)


@commands.command()
def verify(scenario: ScenarioArgument, plan: PlanArgument, out: StudyFolder = None, as_json: JsonFlag = False) -> None:
    """Check a plan that was edited, or made by another tool."""
    _show("review", scenario, plan, out=out, as_json=as_json)


@commands.command()
def simulate(
    scenario: ScenarioArgument,
    plan: PlanArgument,
    duration: Annotated[str | None, typer.Option(metavar="TIME", help="Default: the scenario's.")] = None,
    out: StudyFolder = None,
    as_json: JsonFlag = False,
) -> None:
    """Send packets through a plan as it stands."""
    _show("simulate", scenario, plan, duration=duration, out=out, as_json=as_json)
