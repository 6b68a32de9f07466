"""Commands about the FPGA cores and their shell."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from nfweave.cli.boards import DepthOption, RegionsOption, WidthOption, design_of, read_holds
from nfweave.cli.client.service import say
from nfweave.cli.options import JsonFlag

commands = typer.Typer(name="fpga", help="Build the virtual board, and synthesise the cores.", no_args_is_help=True)


@commands.command()
def build(regions: RegionsOption = None, width: WidthOption = None, depth: DepthOption = None) -> None:
    """Compile the virtual board for this machine, if need be, and print where it is."""
    design = design_of(regions, width, depth)
    design.compile(say)
    print(design.builds()[0].folder().parent)


@commands.command()
def export(
    holds: Annotated[str, typer.Option(metavar="LIST", help="Each region's core, or `-`, with commas between.")],
    out: Annotated[Path, typer.Option(metavar="DIR", file_okay=False, help="For OpenNIC's `-user_plugin`.")],
    depth: DepthOption = None,
    chains: Annotated[int, typer.Option(metavar="N", min=2, max=256, help="That each core can serve.")] = 64,
) -> None:
    """Write the shell and these cores as a plugin for AMD's OpenNIC, to build with Vivado."""
    from nfweave.fpga import opennic

    if not 1 <= len(cores := read_holds(holds)) <= 8:
        raise typer.BadParameter("name 1 to 8 regions", param_hint="--holds")
    opennic.export(out, cores, design_of(None, None, depth).shape._replace(chains=chains))
    print(out)


@commands.command()
def synth(
    cores: Annotated[
        list[str] | None, typer.Argument(metavar="[CORE...]", help="Functions, or `shell`. Default: all.")
    ] = None,
    only: Annotated[Literal["size", "clock", "speed"] | None, typer.Option(help="Leave the others out.")] = None,
    width: Annotated[int | None, typer.Option(metavar="BITS", help="Default: 512, and 64 to route.")] = None,
    depth: DepthOption = None,
    seed: Annotated[int, typer.Option(metavar="N", min=1, help="The placer's.")] = 1,
    keep: Annotated[Path | None, typer.Option(metavar="DIR", help="Keep logs, netlists and slow paths here.")] = None,
    out: Annotated[Path | None, typer.Option(metavar="FILE", help="Put the findings in this YAML file.")] = None,
    as_json: JsonFlag = False,
) -> None:
    """Count each core's resources on UltraScale+, route it on ECP5 for its clock rate, and count its cycles."""
    from nfweave.cli.synthesis import print_report, synthesise
    from nfweave.fpga.synthesis.survey import STEPS

    entries = design_of(None, width, depth).shape.depth
    report = synthesise(cores or (), [only] if only else STEPS, width, entries, seed, keep, out)
    print_report(report, as_json=as_json)
