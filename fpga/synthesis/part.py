"""The largest ECP5, and a design's cells on it, as nextpnr writes them."""

import re
from typing import Any

PART = "LFE5U-85F-8"
OPTIONS = "--85k", "--speed", "8", "--package", "CABGA381"
LUT, FLIP_FLOP, RAM = "TRELLIS_COMB", "TRELLIS_FF", "DP16KD"

Cell = dict[str, Any]
Tile = tuple[int, int]

LOGIC = [(x, y) for y in range(2, 94) for x in range(2, 125) if y % 12 != 10]
"""Every twelfth row has RAMs or multipliers instead."""
GAPS = [(x, y) for x, y in LOGIC if (x + 5 * y) % 12 < 3]
"""A quarter of the tiles, spread evenly. Carry chains run along a row, and fit between them."""


def fillers() -> dict[str, Cell]:
    """Cells with no wires, which keep the placer out of the gaps."""
    sites = {
        f"X{x}/Y{y}/SLICE{part}.{prefix}{half}": kind
        for x, y in GAPS
        for part in "ABCD"
        for half in "01"
        for kind, prefix in ((LUT, "K"), (FLIP_FLOP, "FF"))
    }
    return {site: {"type": kind, "attributes": {"BEL": site}, "connections": {}} for site, kind in sites.items()}


def site_of(cell: Cell) -> str:
    """Such as X4/Y22/EBR0."""
    return str(cell["attributes"]["NEXTPNR_BEL"])


def tile_of(cell: Cell) -> Tile:
    x, y = re.findall(r"\d+", site_of(cell))[:2]
    return int(x), int(y)
