"""The lab's Redis. It has only a Unix socket, in the lab's own file system, and saves nothing."""

from nfweave.lab import namespaces
from nfweave.lab.control import FOLDER
from nfweave.lab.daemons import Daemon

NAME = "store"
"""For `lab kill`, `revive` and `log`. A device's name ends in a number, so none has this one."""
_SOCKET = FOLDER / "store.sock"
ADDRESS = f"unix:{_SOCKET}"


class Store(Daemon):
    """After a crash it comes back by itself, and after `set(up=False)` only when asked. Either way it is empty."""

    def __init__(self) -> None:
        options = {"port": "0", "unixsocket": _SOCKET, "unixsocketperm": "600", "save": "", "maxmemory": "1gb"}
        arguments = [word for name, value in options.items() for word in (f"--{name}", str(value))]
        super().__init__(NAME, *arguments, network=namespaces.current("net"), program=["redis-server"])
        self._wanted = True

    def set(self, *, up: bool) -> None:
        self._wanted = up
        self.tend()

    def tend(self) -> None:
        if self._wanted and not self.alive:
            self.restart()
        elif self.alive and not self._wanted:
            self.kill()
