"""A real board, through a PCIe BAR that is mapped from sysfs. This has never met one."""

import mmap
import os
import shlex
import signal
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from subprocess import DEVNULL, PIPE, STDOUT, Popen, TimeoutExpired

from nfweave.models.drivers import DriverError, RefusedError, UnreachableError
from nfweave.models.errors import Fault, InputError

_POLL_SECONDS = 0.0005
_LOAD_SECONDS = 600
_SHOWN = 300


class PcieCard:
    """`offset` is where the shell's registers begin in the BAR, in bytes.

    `loader` is the operator's command. It is given `partial REGION FUNCTION`, or `full` and then each region's
    function or `-`.
    """

    lossless = False

    def __init__(self, resource: Path, offset: int = 0, loader: str | None = None) -> None:
        if offset < 0 or offset % mmap.PAGESIZE:
            raise InputError(Fault(f"the offset {offset:#x} is not a multiple of {mmap.PAGESIZE:#x}"))
        try:
            self._loader = shlex.split(loader or "")
        except ValueError as error:
            raise InputError(Fault(f"the loader's command cannot be read: {str(error).lower()}")) from None
        self._resource, self._offset = resource, offset
        try:
            self._map()
        except UnreachableError as error:
            fix = "give /sys/bus/pci/devices/ADDRESS/resourceN, as a user who may write to it"
            raise InputError(Fault(str(error), fix)) from None

    def read(self, address: int) -> int:
        try:
            return self._words[address]
        except (IndexError, ValueError):
            raise self._unmapped(address) from None

    def write(self, address: int, value: int) -> None:
        try:
            self._words[address] = value
        except (IndexError, ValueError):
            raise self._unmapped(address) from None

    def load(self, region: int, function: str) -> None:
        self._run("partial", str(region), function)

    def load_all(self, functions: Sequence[str | None]) -> None:
        """The BAR is mapped afresh, as the card leaves the bus meanwhile."""
        self.close()
        try:
            self._run("full", *(each or "-" for each in functions))
        finally:
            self._map()

    def missed(self) -> int:
        """The MAC's counters are outside the shell."""
        return 0

    def wait(self, seconds: float) -> None:
        """Sysfs gives no interrupt."""
        time.sleep(min(seconds, _POLL_SECONDS))

    def close(self) -> None:
        self._words.release()
        self._mapped.close()

    def _map(self) -> None:
        try:
            with self._resource.open("r+b", buffering=0) as file:
                if (size := (os.fstat(file.fileno()).st_size - self._offset) // 4 * 4) <= 0:
                    raise UnreachableError(f"{self._resource} ends before the offset {self._offset:#x}")
                self._mapped = mmap.mmap(file.fileno(), size, offset=self._offset)
        except OSError as error:
            raise UnreachableError(f"{self._resource} cannot be mapped: {error.strerror}") from None
        # An item of this view is one aligned 32-bit load or store. A slice would be copied in pieces of any size.
        self._words = memoryview(self._mapped).cast("I")

    def _unmapped(self, address: int) -> UnreachableError:
        return UnreachableError(f"{self._resource} has no register at {self._offset + 4 * address:#x}")

    def _run(self, *arguments: str) -> None:
        if not self._loader:
            raise RefusedError("its operator gave no command to load a bitstream with")
        command = [*self._loader, *arguments]
        try:
            with Popen(command, stdin=DEVNULL, stdout=PIPE, stderr=STDOUT, process_group=0) as loader:
                try:
                    said = loader.communicate(timeout=_LOAD_SECONDS)[0].decode(errors="replace").strip()
                except TimeoutExpired:
                    with suppress(ProcessLookupError):
                        os.killpg(loader.pid, signal.SIGKILL)
                    raise DriverError(f"the loader took more than {_LOAD_SECONDS} s") from None
        except OSError as error:
            raise RefusedError(f"the loader cannot be run: {error.strerror}") from None
        if loader.returncode:
            raise DriverError(f"the loader failed with status {loader.returncode}: {said[-_SHOWN:]}")
