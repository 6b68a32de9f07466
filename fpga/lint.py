"""Verilator's lint, with every warning on: `python -m nfweave.fpga.lint [NAME...]`. Default: every design.

Icarus reads each too, as it holds to Verilog-2005 where Verilator is lenient.
"""

import subprocess
import sys
from collections.abc import Iterable, Iterator, Mapping

from nfweave.fpga import sources
from nfweave.fpga.cores import CORES

WIDTHS = 64, 512
_SHELLS = (
    {"WIDTH": 128, "REGIONS": 1, "CHAINS": 2, "PATHS": 8, "ROOM_BYTES": 1 << 14},
    {"WIDTH": 256, "REGIONS": 8, "CHAINS": 256},
)
"""Both ends of each range."""


def warnings(top: str, parameters: Mapping[str, object]) -> str:
    settings = [f"{name}={value}" for name, value in parameters.items()]
    verilator = ["verilator", "--lint-only", "-Wall", *(f"-G{each}" for each in settings)]
    icarus = ["iverilog", "-g2005", "-tnull", "-s", top, *(f"-P{top}.{each}" for each in settings)]
    for command in (verilator, icarus):
        files = [sources.module(top)] if command is verilator else sources.modules_in(top)
        includes = (f"-I{folder}" for folder in sources.folders())
        done = subprocess.run([*command, *includes, *files], capture_output=True, text=True, check=False)
        if done.returncode:
            return f"{top} {' '.join(settings)}:\n{done.stderr}"
    return ""


def _designs(names: Iterable[str]) -> Iterator[tuple[str, Mapping[str, object]]]:
    for name in names:
        top = f"nf_{name}"
        if name == "opennic":
            cores = {f"CORE_{region}": f'"{core}"' for region, core in enumerate(CORES)}
            yield top, {"REGIONS": len(cores) + 1, **cores}
        else:
            yield from ((top, {"WIDTH": width}) for width in WIDTHS)
        if name == "shell":
            yield from ((top, parameters) for parameters in _SHELLS)


if __name__ == "__main__":
    sys.exit("".join(warnings(*design) for design in _designs(sys.argv[1:] or ["shell", *CORES, "opennic"])) or None)
