"""Verilator's lint, with every warning on: `python -m nfweave.fpga.lint [NAME...]`. Default: every design."""

import subprocess
import sys
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from nfweave.fpga import sources
from nfweave.fpga.cores import CORES

WIDTHS = 64, 512
_SHELLS = {"WIDTH": 128, "REGIONS": 1, "CHAINS": 2, "PATHS": 8}, {"WIDTH": 256, "REGIONS": 8, "CHAINS": 256}
"""Both ends of each range."""


def warnings(top: Path, parameters: Mapping[str, object]) -> str:
    search = [word for folder in sources.folders() for word in ("-y", str(folder))]
    settings = [f"-G{name}={value}" for name, value in parameters.items()]
    command = ["verilator", "--lint-only", "-Wall", *search, *settings, str(top)]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    return f"{top.stem} {' '.join(settings)}:\n{done.stderr}" if done.returncode else ""


def _designs(names: Iterable[str]) -> Iterator[tuple[Path, Mapping[str, int]]]:
    for name in names:
        top = sources.module(f"nf_{name}")
        yield from ((top, {"WIDTH": width}) for width in WIDTHS)
        if name == "shell":
            yield from ((top, parameters) for parameters in _SHELLS)


if __name__ == "__main__":
    sys.exit("".join(warnings(*design) for design in _designs(sys.argv[1:] or ["shell", *CORES])) or None)
