"""The lab's long-running programs."""

import os
import signal
import subprocess
import sys
from collections.abc import Sequence
from contextlib import suppress

import psutil

from nfweave.lab.control import FOLDER
from nfweave.lab.namespaces import inside

_PYTHON = sys.executable, "-P", "-m"


class Daemon:
    """A program, by default a Python module, in a process group of its own, with a log."""

    def __init__(
        self, log: str, *arguments: str, network: int, descriptors: Sequence[int] = (), program: Sequence[str] = _PYTHON
    ) -> None:
        self.log = FOLDER / f"{log}.log"
        self.paused = False
        self._command = [*program, *arguments]
        self._network = network
        self._descriptors = descriptors
        self._process = self._started()

    @property
    def alive(self) -> bool:
        return self._process.poll() is None

    def pause(self, *, paused: bool) -> None:
        self.paused = paused and self.alive
        self._signal(signal.SIGSTOP if paused else signal.SIGCONT)

    def kill(self) -> None:
        self.paused = False
        self._signal(signal.SIGKILL)
        self._process.wait()

    def restart(self) -> None:
        self.kill()
        self._process = self._started()

    def _signal(self, number: int) -> None:
        """To its descendants too, as a node has a group of its own."""
        descendants = psutil.Process(self._process.pid).children(recursive=True) if self.alive else []
        with suppress(ProcessLookupError):
            os.killpg(self._process.pid, number)
        for each in descendants:
            with suppress(psutil.NoSuchProcess):
                each.send_signal(number)

    def _started(self) -> "subprocess.Popen[bytes]":
        with self.log.open("ab") as log, inside(self._network):
            return subprocess.Popen(
                self._command,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                pass_fds=self._descriptors,
                process_group=0,
            )
