"""The reconciler's own process, so that its simulations and studies never hold up a request."""

import json
import logging
import os
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

_RESTART_SECONDS = 1.0
_STOP_SECONDS = 10.0

log = logging.getLogger("nfweave.worker")


class Settings(NamedTuple):
    database: str
    driver: str = "simulated"
    simulate: bool = True
    """Whether new placements are simulated before they are applied."""
    wiring: str | None = None
    """The file that the driver is given."""


class Worker:
    """Started again if it dies. It ends when we do, however that is, as its standard input then closes."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._stopping = threading.Event()
        self._lock = threading.Lock()
        self.process = self._started()
        threading.Thread(target=self._supervise, name="supervisor", daemon=True).start()

    def close(self) -> None:
        with self._lock:
            self._stopping.set()
        assert self.process.stdin
        self.process.stdin.close()
        try:
            self.process.wait(_STOP_SECONDS)
        except subprocess.TimeoutExpired:
            self.process.kill()
            self.process.wait()

    def _started(self) -> "subprocess.Popen[bytes]":
        process = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__],
            stdin=subprocess.PIPE,
            stdout=sys.stderr.fileno(),
            bufsize=0,
            # Its many threads take turns, so heaps of their own would only fragment.
            env={"MALLOC_ARENA_MAX": "1", **os.environ},
        )
        assert process.stdin
        # Not an argument, since the database's address may hold a password.
        process.stdin.write(json.dumps(self._settings).encode() + b"\n")
        return process

    def _supervise(self) -> None:
        while (status := self.process.wait()) is not None and not self._stopping.wait(_RESTART_SECONDS):
            log.error("the reconciler has died, and is started again", extra={"status": status})
            with self._lock:
                if not self._stopping.is_set() and self.process.stdin:
                    self.process.stdin.close()
                    self.process = self._started()


def _main() -> None:
    for each in (signal.SIGINT, signal.SIGTERM):
        signal.signal(each, signal.SIG_IGN)
    settings, stop = Settings(*json.loads(sys.stdin.readline())), threading.Event()

    def wait_for_parent() -> None:
        sys.stdin.read()
        stop.set()
        threading.Event().wait(_STOP_SECONDS)
        os._exit(1)

    threading.Thread(target=wait_for_parent, daemon=True).start()
    _reconcile(settings, stop)
    # A study that is still running is not waited for. The next lease holder starts it again.
    os._exit(0)


def _reconcile(settings: Settings, stop: threading.Event) -> None:
    from nfweave.models.memory import collect_steadily
    from nfweave.orchestrator.service.lease import Lease
    from nfweave.orchestrator.service.logs import log_as_json
    from nfweave.orchestrator.service.reconciler import Reconciler
    from nfweave.orchestrator.store.database import Database

    log_as_json()
    collect_steadily()
    database = Database(settings.database)
    lease, done = Lease(database), threading.Event()
    wiring = Path(settings.wiring) if settings.wiring else None
    reconciler = Reconciler(
        database, lease, ThreadPoolExecutor(2), settings.driver, simulate=settings.simulate, wiring=wiring
    )
    keeping = threading.Thread(target=lease.keep, args=[done], name="lease", daemon=True)
    keeping.start()
    reconciler.run(stop)
    done.set()
    keeping.join()


if __name__ == "__main__":
    _main()
