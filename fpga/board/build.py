"""Compiles the models. Each core is a library of its own, so that a region can be given another."""

import os
import shutil
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from pathlib import Path
from threading import Lock

from nfweave.fpga import sources
from nfweave.fpga.registers import block
from nfweave.models.builds import Build, jobs, run

HARNESS = Path(__file__).resolve().parent / "harness"
LIBRARY = "library.so"
TOOLS = {"verilator": "verilator", "c++": "build-essential"}
"""Each with its package in Debian and Ubuntu."""

_CXX = ["-std=gnu++17", "-march=native", "-fPIC", "-faligned-new", "-fcf-protection=none", "-w", f"-I{HARNESS}"]
_VERILATOR = ["--cc", "-O3", "--prefix", "Vmodel", "--x-assign", "fast", "--x-initial", "unique", "-Wno-fatal"]
# Most of a cycle goes on copying wide signals. As loops, those compile sooner and become vector moves.
_VERILATOR += ["--reloop-limit", "4", "--expand-limit", "256"]
_ADAPTERS = {"core.cpp", "shell.cpp", "ports.h"}
"""Those files that are compiled with a model. The others make the harness."""


def missing_packages() -> list[str]:
    return [package for tool, package in TOOLS.items() if not shutil.which(tool)]


def runtime() -> Build:
    """Verilator's own library, which all the models share."""

    def make(folder: Path, _: bool) -> None:
        names = "verilated.cpp", "verilated_threads.cpp"
        (whole := folder / "runtime.cpp").write_text("".join(f'#include "{name}"\n' for name in names))
        _cxx("-O1", *_includes(), "-shared", whole, "-pthread", "-latomic", "-o", folder / LIBRARY)

    return _build("Verilator's library", "runtime", [], make)


def harness() -> Build:
    files = sorted(path for path in HARNESS.glob("*.*") if path.name not in _ADAPTERS)

    def make(folder: Path, _: bool) -> None:
        (whole := folder / "harness.cpp").write_text("".join(f'#include "{f}"\n' for f in files if f.suffix == ".cpp"))
        _cxx("-O2", "-fvisibility=hidden", "-shared", whole, "-o", folder / LIBRARY)

    return _build("the virtual board's harness", "harness", files, make)


def model(name: str, parameters: Mapping[str, int]) -> Build:
    """Of a function's core, or of the `shell`."""
    top, adapter = f"nf_{name}", HARNESS / ("shell.cpp" if name == "shell" else "core.cpp")
    files = [*sources.used_by(top), adapter, HARNESS / "ports.h", HARNESS / "pins.h"]
    settings = [f"{key}={value}" for key, value in sorted(parameters.items())]
    make = partial(_verilate, top, adapter, settings)
    return _build(f"the model of the FPGA's {name}", "-".join([name, *settings]).lower(), files, make)


def all_at_once(builds: Iterable[Build], say: Callable[[str], object]) -> None:
    speaking = Lock()

    def say_in_turn(text: str) -> None:
        with speaking:
            say(text)

    with ThreadPoolExecutor(jobs()) as pool:
        list(pool.map(lambda each: each.folder(say_in_turn), builds))


def _build(title: str, name: str, files: list[Path], make: Callable[[Path, bool], None]) -> Build:
    verilator = shutil.which("verilator")
    setting = _CXX, _VERILATOR, verilator and Path(verilator).stat().st_mtime
    return Build(title, f"fpga/{name.replace('=', '')}", files, setting, make, missing_packages)


def _verilate(top: str, adapter: Path, settings: list[str], folder: Path, _: bool) -> None:
    """Two files are compiled, as each costs a reading of Verilator's headers. What runs once is not optimised."""
    work = folder / "work"
    shutil.rmtree(work, ignore_errors=True)
    search = [word for each in sources.folders() for word in ("-y", each)]
    run(["verilator", *_VERILATOR, *(f"-G{each}" for each in settings), *search, "--Mdir", work, sources.module(top)])
    written = sorted(work.glob("*.cpp"))
    slow = [path for path in written if path.stem.endswith(("__Slow", "__Syms"))]
    defined = [*settings, f"USER_BITS={block('boundary').layouts['user'].bits}"]
    groups = {"-O0": slow, "-O1": [*(path for path in written if path not in slow), adapter]}
    for level, files in groups.items():
        (whole := work / f"all{level}.cc").write_text("".join(f'#include "{path}"\n' for path in files))
        options = (
            level,
            "-ftree-vectorize",
            "-fvisibility=hidden",
            *(f"-DNF_{each}" for each in defined),
            *_includes(),
            "-I.",
        )
        _cxx(*options, "-c", whole.name, cwd=work)
    _cxx("-shared", *work.glob("*.o"), "-o", folder / LIBRARY)
    shutil.rmtree(work)


@cache
def _includes() -> list[str]:
    folder = Path(run(["verilator", "--getenv", "VERILATOR_ROOT"]).strip(), "include")
    return [f"-I{folder}", f"-I{folder / 'vltstd'}"]


def _cxx(*arguments: str | Path, cwd: Path | None = None) -> None:
    """OBJCACHE names a compiler cache, as it does for Verilator's makefiles."""
    run([*os.environ.get("OBJCACHE", "").split(), "c++", *_CXX, *arguments], cwd=cwd)
