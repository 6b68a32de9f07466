"""The commands that run packets on a data plane with no network: `replay`, `conformance` and `calibrate`."""

import json
import signal
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from nfweave.cli.options import INCOMPLETE, JsonFlag, ScenarioArgument

if TYPE_CHECKING:
    from nfweave.lab.calibration.checking import Check
    from nfweave.lab.replay.run import Replay
    from nfweave.models.profiles import ProfileFile

commands = typer.Typer()

KindOption = Annotated[str, typer.Option(metavar="KIND", help="The kind of device: server, fpga or p4.")]
FunctionOption = Annotated[
    list[str] | None, typer.Option("--function", metavar="NAME", help="Only this function. May be repeated.")
]
PluginOption = Annotated[
    list[Path] | None, typer.Option("--plugin", metavar="FILE", help="A shared library of blocks. May be repeated.")
]

_ALERTS_SHOWN = 10
_REPORT_WIDTH = 200


@commands.command()
def replay(
    scenario: ScenarioArgument,
    capture: Annotated[Path, typer.Argument(metavar="IN", help="A pcap or pcapng capture of Ethernet frames.")],
    output: Annotated[Path, typer.Argument(metavar="OUT", help="Write the packets that pass here, as pcap.")],
    chain: Annotated[str | None, typer.Option(metavar="NAME", help="Default: the scenario's only chain.")] = None,
    on: KindOption = "server",
    plugins: PluginOption = None,
    as_json: JsonFlag = False,
) -> None:
    """Send a capture through a chain's functions, on the real data plane.

    Packets that fit the chain's match go forward, and the rest are replies.
    """
    import nfweave
    from nfweave.cli.progress import showing_progress

    _clean_up_if_terminated()
    with showing_progress() as progress:
        done = nfweave.replay(scenario, capture, output, chain=chain, on=on, plugins=plugins or (), progress=progress)
    print(json.dumps(done.to_dict(), indent=1) if as_json else "\n".join(_summary(done)))
    for note in done.notes:
        print(note, file=sys.stderr)
    raise typer.Exit(0 if done.complete else INCOMPLETE)


def _clean_up_if_terminated() -> None:
    """So that no draft of the output is left behind."""
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))


def _summary(done: "Replay") -> list[str]:
    from textwrap import shorten

    came = f"{done.packets_in:,} in ({done.packets_in - done.replies:,} forward, {done.replies:,} replies)"
    lines = [f"{done.chain} on {done.on}: {came}, {done.packets_out:,} out."]
    lines += [f"Dropped by {each.function}: {each.packets:,} {each.reason}" for each in done.drops]
    lines += [f"Lost by the device: {packets:,} {reason}" for reason, packets in done.lost.items()]
    lines += [f"Alerts from {function}: {count:,}" for function, count in done.alert_counts.items()]
    lines += [f"  {each['function']}, {each['kind']}: {each['text']}" for each in done.alerts[:_ALERTS_SHOWN]]
    for function, reports in done.reports.items():
        for text in map(json.dumps, reports.values()):
            lines.append(f"Report of {function}: {shorten(text, _REPORT_WIDTH, placeholder=' ... (--json has all)')}")
    return lines


@commands.command()
def conformance(on: KindOption = "server", functions: FunctionOption = None, as_json: JsonFlag = False) -> None:
    """Check that a kind of device treats packets as its functions are documented to."""
    from collections import Counter

    from nfweave.lab.conformance.cases import cases_for
    from nfweave.lab.conformance.runner import run_cases
    from nfweave.lab.replay.targets import open_target

    cases = cases_for(functions or ())
    with open_target(on) as target:
        verdicts = list(run_cases(target, cases))
    counts = Counter(each.outcome for each in verdicts)
    if as_json:
        print(json.dumps({"on": on, "cases": [each._asdict() for each in verdicts]}, indent=1))
    else:
        for each in (each for each in verdicts if each.outcome == "failed"):
            print(f"FAILED {each.case}: {each.why}")
        print(f"{on}: {counts['passed']} passed, {counts['failed']} failed, {counts['inapplicable']} do not apply.")
    raise typer.Exit(INCOMPLETE if counts["failed"] else 0)


@commands.command()
def calibrate(
    scenario: Annotated[
        str | None, typer.Argument(metavar="[SCENARIO]", help="Measure its own functions too, if they list blocks.")
    ] = None,
    out: Annotated[Path, typer.Option(metavar="FILE", help="Write the profiles here.")] = Path("profiles.yaml"),
    functions: FunctionOption = None,
    chain: Annotated[
        str | None, typer.Option(metavar="NAME", help="Measure this chain's functions, with its settings.")
    ] = None,
    flows: Annotated[int, typer.Option(metavar="N", help="How many flows are open meanwhile.")] = 1_000_000,
    check: Annotated[
        bool, typer.Option("--check", help="Also simulate chains of them, and compare that with the node.")
    ] = False,
    table: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write the check's rows here. Default: check.csv.")
    ] = None,
    plugins: PluginOption = None,
    as_json: JsonFlag = False,
) -> None:
    """Measure each function on this machine's node, and write profiles for scenarios to use."""
    import nfweave
    from nfweave.cli.progress import showing_progress
    from nfweave.models.written import entry

    _clean_up_if_terminated()
    table = table or (Path("check.csv") if check else None)
    with showing_progress() as progress:
        done = nfweave.calibrate(
            scenario,
            out=out,
            functions=functions or (),
            chain=chain,
            flows=flows,
            check=check,
            table=table,
            plugins=plugins or (),
            progress=progress,
        )
    if as_json:
        more = {"unmeasured": done.unmeasured, "notes": done.notes, "check": done.check and done.check.records()}
        print(json.dumps(entry(done.profiles) | more, indent=1))
    else:
        _print_profiles(done.profiles)
        if done.check:
            _print_check(done.check)
    told = [*done.notes, *(f"'{name}' cannot be measured: {why}" for name, why in done.unmeasured.items())]
    told += [f"Wrote {table}."] * check
    print(*told, f"Wrote {out}. A scenario uses it with the key `profiles`.", sep="\n", file=sys.stderr)
    raise typer.Exit(INCOMPLETE if done.unmeasured else 0)


def _print_profiles(profiles: "ProfileFile") -> None:
    from nfweave.cli.tables import console, table
    from nfweave.models.units import PACKET_RATE, RATE, TIME

    sizes = [f"{point.size} B" for point in next(iter(profiles.functions.values())).points]
    rows = (
        [
            *(name, PACKET_RATE.show(each.server.packet_rate or 0), RATE.show(each.server.throughput)),
            *(TIME.show(each.server.latency), *(f"{point.ns:,.0f} ns" for point in each.points)),
        ]
        for name, each in profiles.functions.items()
    )
    console().print(table(("Function", "Packet rate", "Throughput", "Latency", *sizes), rows, {0}))


def _print_check(check: "Check") -> None:
    from nfweave.cli.tables import console, table

    for title, headings, rows in check.tables():
        print(f"\n{title}")
        console().print(table(headings, rows, {0}))
    print("", *check.summary(), sep="\n")
