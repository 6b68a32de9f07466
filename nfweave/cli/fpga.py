"""Commands about the FPGA cores and their shell."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from nfweave.cli.boards import DepthOption, RegionsOption, WidthOption, design_of
from nfweave.cli.client.service import say

commands = typer.Typer(name="fpga", help="Build the virtual board, and synthesise the cores.", no_args_is_help=True)


@commands.command()
def build(regions: RegionsOption = None, width: WidthOption = None, depth: DepthOption = None) -> None:
    """Compile the virtual board for this machine, if need be, and print where it is."""
    design = design_of(regions, width, depth)
    design.compile(say)
    print(design.builds()[0].folder().parent)


@commands.command()
def synth(
    cores: Annotated[list[str], typer.Argument(metavar="CORE...", help="Functions, or `shell`.")],
    only: Annotated[Literal["resources", "clock"] | None, typer.Option(help="Leave the other out.")] = None,
    width: Annotated[int | None, typer.Option(metavar="BITS", help="Default: 512, or 64 to route.")] = None,
    depth: Annotated[int, typer.Option(metavar="N", help="Entries of each core's table.")] = 4096,
    seed: Annotated[int, typer.Option(metavar="N", help="The placer's.")] = 1,
    keep: Annotated[Path | None, typer.Option(metavar="DIR", help="Keep the tools' logs and netlists here.")] = None,
) -> None:
    """Count each core's resources on UltraScale+, and route it on ECP5 for its clock rate."""
    from tempfile import TemporaryDirectory

    from nfweave.fpga.synthesis.resources import resources
    from nfweave.fpga.synthesis.routing import route
    from nfweave.fpga.synthesis.yosys import Design

    with TemporaryDirectory() as scratch:
        for core in cores:
            (work := Path(keep or scratch, core)).mkdir(parents=True, exist_ok=True)
            more = {} if core == "shell" else {"DEPTH": depth}
            if only != "clock":
                print(core, resources(Design(f"nf_{core}", {"WIDTH": width or 512, **more}), work))
            if only != "resources":
                print(core, route(Design(f"nf_{core}", {"WIDTH": width or 64, **more}), work, seed))
