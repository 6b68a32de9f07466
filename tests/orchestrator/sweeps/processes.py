"""Real Dask processes on the loopback address, for the tests and the benchmark."""

import json
import subprocess
import sys
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

from tests.waiting import until

COMMAND = Path(sys.executable).with_name("nfweave")
_DASK = Path(sys.executable).with_name("dask")
_QUIET = "--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"


def gone(process):
    with suppress(psutil.NoSuchProcess):
        return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
    return True


class Cluster:
    """Its processes work in an empty folder of their own."""

    def __init__(self, folder):
        self.folder, self.processes, self.address = folder, [], None

    def start_scheduler(self):
        contact = self.folder / "scheduler.json"
        self.scheduler = self._start("scheduler", "--port", "0", "--scheduler-file", contact)
        until(lambda: contact.exists() and contact.read_text().rstrip().endswith("}"))
        self.address = json.loads(contact.read_text())["address"]

    def add_workers(self, count, **options):
        from distributed import Client

        arguments = "--nthreads", "1", "--no-nanny", "--local-directory", self.folder
        with Client(self.address, set_as_default=False) as client:
            wanted = len(client.nthreads()) + count
            workers = [self._start("worker", self.address, *arguments, **options) for _ in range(count)]
            client.wait_for_workers(wanted, timeout=120)
        return workers

    def _start(self, *arguments, **options):
        command = [_DASK, *arguments, *_QUIET]
        self.processes.append(subprocess.Popen(command, cwd=self.folder, stderr=subprocess.DEVNULL, **options))
        return self.processes[-1]


@contextmanager
def dask_cluster(folder, workers):
    cluster = Cluster(folder)
    try:
        cluster.start_scheduler()
        cluster.workers = cluster.add_workers(workers)
        yield cluster
    finally:
        for process in cluster.processes:
            process.kill()
            process.wait()


def without_times(rows):
    return [{key: value for key, value in row.items() if key != "seconds" and "decision" not in key} for row in rows]
