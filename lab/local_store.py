"""A Redis of one's own, outside any lab."""

import shutil
import socket
import subprocess
import tempfile
from pathlib import Path

from nfweave.lab.programs import LabError
from nfweave.lab.traffic import until
from nfweave.models.wiring import Store


class LocalStore:
    """On a private Unix socket. It saves nothing, so it starts again empty. `store` is what a proxy takes."""

    def __init__(self, *options: object, program: str = "redis-server") -> None:
        self.folder = Path(tempfile.mkdtemp(prefix="nfweave-redis-"))
        self.socket = self.folder / "socket"
        self.store = Store(address=f"unix:{self.socket}")
        self._command = [program, "--port", "0", "--save", "", "--unixsocket", str(self.socket), *map(str, options)]
        self.start()

    def start(self) -> None:
        self.process = subprocess.Popen(self._command, cwd=self.folder, stdout=subprocess.DEVNULL)
        until(lambda: self._listens() or self.process.poll() is not None)
        if not self._listens():
            self.close()
            raise LabError(f"{self._command[0]} did not start")

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()

    def close(self) -> None:
        self.kill()
        shutil.rmtree(self.folder)

    def _listens(self) -> bool:
        with socket.socket(socket.AF_UNIX) as probe:
            return probe.connect_ex(str(self.socket)) == 0
