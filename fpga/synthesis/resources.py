"""A module's size on UltraScale+."""

import re
from pathlib import Path
from typing import NamedTuple

from nfweave.fpga.synthesis.yosys import Design, elaborated
from nfweave.models.errors import Fault, InputError

# The LUTs that each kind of cell fills, from AMD's "UltraScale Architecture Configurable Logic Block" (UG574).
_LUTS = {
    **{f"LUT{inputs}": 1 for inputs in range(1, 7)},
    "INV": 1,
    "SRL16E": 1,
    "SRLC32E": 1,
    "RAM32X1S": 1,
    "RAM64X1S": 1,
    "RAM32X1D": 2,
    "RAM64X1D": 2,
    "RAM128X1S": 2,
    "RAM32M": 4,
    "RAM64M": 4,
    "RAM128X1D": 4,
    "RAM256X1S": 4,
    "RAM32M16": 8,
    "RAM64M8": 8,
    "RAM256X1D": 8,
    "RAM512X1S": 8,
    "RAM32X16DR8": 8,
    "RAM64X8SW": 8,
}
_FLIP_FLOPS = {"FDRE", "FDSE", "FDCE", "FDPE"}
_RAM_KBITS = {"RAMB18E2": 18, "RAMB36E2": 36, "URAM288": 288}
_BESIDE_LUTS = {"CARRY4", "CARRY8", "MUXF7", "MUXF8", "MUXF9", "BUFG", "GND", "VCC"}
_REPEATED = "*nf_sqli_lane *nf_regex_tile"
"""Each is synthesised once. Flattened, their hundreds of copies would take Yosys far longer."""


class Resources(NamedTuple):
    luts: int
    """Those that hold distributed RAM and shift registers too. Two small functions never share one."""
    flip_flops: int
    ram_kbits: int
    """Of the block RAMs that it takes, however full."""
    multipliers: int


def resources(design: Design, work: Path) -> Resources:
    synthesis = f"synth_xilinx -family xcup -flatten -noiopad -top {design.top}"
    elaborated(design, work, [f"setattr -mod -set keep_hierarchy 1 {_REPEATED}", synthesis, "tee -q -o cells.txt stat"])
    totals = (work / "cells.txt").read_text().rpartition("Number of cells:")[2]
    listed = re.findall(r"^\s+([A-Z$]\S*)\s+(\d+)$", totals, re.MULTILINE)
    cells = {kind: int(count) for kind, count in listed}
    if unknown := cells.keys() - {*_LUTS, *_FLIP_FLOPS, *_RAM_KBITS, *_BESIDE_LUTS, "DSP48E2"} or not cells:
        raise InputError(Fault(f"Yosys gave cells that cannot be counted: {unknown}"))
    return Resources(
        luts=sum(count * _LUTS.get(kind, 0) for kind, count in cells.items()),
        flip_flops=sum(cells.get(kind, 0) for kind in _FLIP_FLOPS),
        ram_kbits=sum(cells.get(kind, 0) * kbits for kind, kbits in _RAM_KBITS.items()),
        multipliers=cells.get("DSP48E2", 0),
    )
