"""The options that describe an FPGA board."""

from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from nfweave.fpga.board.virtual import Design

WIDTHS = 64, 128, 256, 512

RegionsOption = Annotated[int | None, typer.Option(metavar="N", min=2, max=8, help="Of the virtual board. Default: 4.")]
WidthOption = Annotated[int | None, typer.Option(metavar="BITS", help="Of its data path: 64 to 512. Default: 512.")]
DepthOption = Annotated[
    int | None, typer.Option(metavar="N", min=64, max=1 << 20, help="Entries of each core's table. Default: 4096.")
]


def design_of(regions: int | None, width: int | None, depth: int | None) -> "Design":
    from nfweave.fpga.board.virtual import Design

    if width not in (None, *WIDTHS):
        raise typer.BadParameter(f"choose from {', '.join(map(str, WIDTHS))}", param_hint="--width")
    if depth and depth.bit_count() != 1:
        raise typer.BadParameter("give a power of two", param_hint="--depth")
    usual = Design()
    shape = usual.shape._replace(width=width or usual.shape.width, depth=depth or usual.shape.depth)
    return Design(shape, regions or usual.regions)


def read_holds(text: str) -> list[str | None]:
    from nfweave.fpga.cores import CORES
    from nfweave.models.errors import shorten, suggest

    names = [each.strip() for each in text.split(",")] if text.strip() else []
    for name in (name for name in names if name not in (*CORES, "-")):
        raise typer.BadParameter(f"there is no core {shorten(name)}; {suggest(name, CORES)}", param_hint="--holds")
    return [None if name == "-" else name for name in names]


def read_offset(text: str) -> int:
    try:
        return int(text, 0)
    except ValueError:
        raise typer.BadParameter("write it like 0x100000", param_hint="--offset") from None


def read_seconds(reconfiguration: str, text: str | None) -> float:
    from nfweave.models.control import RECONFIGURATION
    from nfweave.models.errors import BadValueError
    from nfweave.models.units import SECOND, SPAN

    try:
        return (RECONFIGURATION[reconfiguration] if text is None else SPAN.parse(text)) / SECOND
    except BadValueError as error:
        raise typer.BadParameter(str(error), param_hint="--time") from None
