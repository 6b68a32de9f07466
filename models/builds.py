"""Compiles sources that come with the package, once, for the machine that will run them."""

import fcntl
import hashlib
import os
import shutil
import subprocess
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from nfweave.models.errors import Fault, InputError


@dataclass(frozen=True)
class Build:
    title: str
    """For messages, as in `the DPDK node`."""
    name: str
    """Of its folder. Builds with different settings need different names, or they replace each other."""
    sources: Sequence[Path]
    setting: object
    """What only a build from nothing can follow, such as options."""
    compile: Callable[[Path, bool], object]
    """Given the folder, and whether that is empty."""
    missing: Callable[[], Sequence[str]]
    """The Debian packages that it needs and the machine lacks."""

    def found(self) -> Path | None:
        """Its folder, if it was built from these sources for this processor."""
        wanted = self._stamp()
        for folder in self._folders():
            stamp = folder / "stamp"
            if os.access(stamp, os.R_OK) and stamp.read_text() == wanted:
                return folder
        return None

    def folder(self, say: Callable[[str], object] = lambda _: None, *, afresh: bool = False) -> Path:
        """Built now, if need be. Several processes may ask at once."""
        if not afresh and (folder := self.found()):
            return folder
        if missing := self.missing():
            cause = f"{self.title} cannot be built, as this machine lacks what it needs"
            raise InputError(Fault(cause, f"on Debian or Ubuntu, run: sudo apt-get install {' '.join(missing)}"))
        shared, own = self._folders()
        folder = shared if os.access(sys.prefix, os.W_OK) else own
        try:
            folder.mkdir(parents=True, exist_ok=True)
            with folder.with_name(f"{folder.name}.lock").open("w") as lock:
                fcntl.flock(lock, fcntl.LOCK_EX)
                if afresh or not (found := self.found()):
                    say(f"Building {self.title}")
                    self._make(found := folder, afresh=afresh)
        except OSError as error:
            raise InputError(Fault(f"{self.title} cannot be built in {folder}: {error.strerror}")) from error
        except subprocess.CalledProcessError as error:
            raise InputError(Fault(f"building {self.title} failed:\n{error.stdout[-4000:]}")) from None
        return found

    def _folders(self) -> tuple[Path, Path]:
        """Beside the Python installation, where all its users find it, or else in this user's cache."""
        home = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
        installation = hashlib.sha256(_installed().encode()).hexdigest()[:12]
        return Path(sys.prefix, "lib", "nfweave", self.name), home / "nfweave" / installation / self.name

    def _basis(self) -> str:
        return hashlib.sha256(repr((_installed(), self.setting, _processor())).encode()).hexdigest()

    def _stamp(self) -> str:
        digest = hashlib.sha256(self._basis().encode())
        for path in sorted(self.sources):
            digest.update(path.name.encode() + path.read_bytes())
        return digest.hexdigest()

    def _make(self, folder: Path, *, afresh: bool) -> None:
        stamp, basis = self._stamp(), folder / "basis"
        (folder / "stamp").unlink(missing_ok=True)
        if empty := afresh or not basis.exists() or basis.read_text() != self._basis():
            shutil.rmtree(folder)
            folder.mkdir()
        self.compile(folder, empty)
        basis.write_text(self._basis())
        (folder / "stamp").write_text(stamp)


def run(command: Sequence[str | Path], environment: Mapping[str, str] | None = None, cwd: Path | None = None) -> str:
    """One step of a build, and what it printed. Raises CalledProcessError."""
    return subprocess.run(
        command,
        env={**os.environ, **(environment or {})},
        cwd=cwd,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        errors="replace",
        check=True,
    ).stdout


def jobs() -> int:
    return len(os.sched_getaffinity(0))


def _installed() -> str:
    return str(Path(__file__).resolve().parent)


@cache
def _processor() -> str:
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    return next((line for line in lines if line.startswith(("flags", "Features"))), "")
