"""Builds the node from the C sources that come with the package, for the machine that will run it."""

import os
import shutil
import subprocess
from collections.abc import Callable
from pathlib import Path

from nfweave.models.builds import Build, jobs, run

SOURCES = Path(__file__).resolve().parent.parent / "dpdk"
SWITCH_SOURCES = SOURCES.parent / "p4" / "swx"
"""The P4 switch shares the node's runtime, and is built beside it."""
INCLUDE = SOURCES / "include"
PROGRAM = "nfweave-node"

_SANITIZERS = ["-Db_sanitize=address,undefined", "-Doptimization=1"]
VARIANTS = {
    "release": [],
    "sanitized": [*_SANITIZERS, "-Dc_args=-fno-sanitize-recover=all"],
    "fuzzers": [*_SANITIZERS, "-Dc_args=-fno-sanitize-recover=all -fsanitize=fuzzer-no-link", "-Dfuzzers=true"],
}

TOOLS = {"cc": "build-essential", "meson": "meson", "ninja": "ninja-build", "pkg-config": "pkg-config"}
LIBRARIES = {
    "libdpdk": "libdpdk-dev",
    "libhs": "libhyperscan-dev" if os.uname().machine == "x86_64" else "libvectorscan-dev",
    "jansson": "libjansson-dev",
    "libpcap": "libpcap-dev",
    "libcrypto": "libssl-dev",
    "numa": "libnuma-dev",
}
"""Each with its package in Debian and Ubuntu."""


def missing_packages() -> list[str]:
    """What must be installed before the node can be built."""
    missing = [package for tool, package in TOOLS.items() if not shutil.which(tool)]
    for library, package in LIBRARIES.items():
        if "pkg-config" in missing or subprocess.run(["pkg-config", "--exists", library], check=False).returncode:
            missing.append(package)
    return missing


def built(variant: str = "release") -> Path | None:
    """The program, if one was built from these sources for this processor."""
    folder = _build(variant).found()
    return folder / PROGRAM if folder else None


def build(variant: str = "release", say: Callable[[str], object] = lambda _: None, *, afresh: bool = False) -> Path:
    """The program, built now if need be."""
    return _build(variant).folder(say, afresh=afresh) / PROGRAM


def _build(variant: str) -> Build:
    def compile_in(folder: Path, empty: bool) -> None:
        if empty:
            run(
                ["meson", "setup", *VARIANTS[variant], folder, SOURCES], {"CC": "clang"} if variant == "fuzzers" else {}
            )
        run(["ninja", "-C", folder, f"-j{jobs()}"])

    sources = [*SOURCES.rglob("*.*"), *SWITCH_SOURCES.glob("*.[ch]")]
    return Build("the DPDK node", variant, sources, VARIANTS[variant], compile_in, missing_packages)
