"""Runs Yosys on one module."""

import json
import shutil
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from nfweave.fpga import sources
from nfweave.models.builds import run
from nfweave.models.errors import Fault, InputError


class Design(NamedTuple):
    top: str
    parameters: Mapping[str, int]


def version() -> str:
    return " ".join(tool(["yosys", "-V"], Path.cwd()).split()[:2])


def elaborated(design: Design, work: Path, steps: Sequence[str]) -> None:
    """Read the design and what it instantiates, then take these steps in `work`."""
    # Yosys cannot quote these paths, so it is given links with plain names.
    if not (rtl := work / "rtl").exists():
        rtl.symlink_to(sources.RTL)
    folders = [Path("rtl", folder.relative_to(sources.RTL)) for folder in sources.folders()]
    parameters = "".join(f" -chparam {name} {value}" for name, value in design.parameters.items())
    script = [
        f"verilog_defaults -add {' '.join(f'-I{folder}' for folder in folders)}",
        f"read_verilog -defer {Path('rtl', sources.module(design.top).relative_to(sources.RTL))}",
        f"hierarchy -check -top {design.top}{parameters} {' '.join(f'-libdir {folder}' for folder in folders)}",
        f"rename -top {design.top}",
        "proc",
        "select -assert-none t:$dlatch t:$adlatch t:$dlatchsr t:$sr",
        *steps,
    ]
    tool(["yosys", "-q", "-l", "yosys.log", "-p", "; ".join(script)], work)


def written(path: Path) -> Any:
    return json.loads(path.read_text())


def tool(command: Sequence[str | Path], work: Path) -> str:
    name = Path(command[0]).name
    if not shutil.which(command[0]):
        fix = "sudo apt-get install yosys" if name == "yosys" else "pip install '.[synthesis]' in a clone of nfweave"
        raise InputError(Fault(f"{name} is not installed", f"run: {fix}"))
    try:
        return run(command, cwd=work)
    except subprocess.CalledProcessError as error:
        raise InputError(Fault(f"{name} failed:\n{error.stdout[-2000:]}")) from None
