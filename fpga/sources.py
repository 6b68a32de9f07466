"""Where the Verilog is."""

import re
from pathlib import Path

RTL = Path(__file__).resolve().parent / "rtl"


def folders() -> list[Path]:
    """Each module is in a file of its name, so the tools find modules and includes by searching these."""
    return sorted({path.parent for path in RTL.rglob("*.v*")})


def module(name: str) -> Path:
    return next(RTL.rglob(f"{name}.v"))


def used_by(top: str) -> set[Path]:
    """The module's file, and those of every module and header that is named there, and so on."""
    files = [path for folder in folders() for path in folder.glob("*.v*")]
    used, names = set[Path](), {top}
    while more := {path for path in files if path.stem in names} - used:
        used |= more
        names = {name for path in more for name in re.findall(r"\w+", re.sub("//.*", "", path.read_text()))}
    return used


def modules_in(top: str) -> list[Path]:
    """For Icarus, which crashes on a macro with arguments in a file that it has found by searching."""
    return sorted(path for path in used_by(top) if path.suffix == ".v")
