"""The Dask task. Each of a worker's threads hands its runs to a process of its own.

A run that crashes or hangs therefore costs that process, and not a worker that others may share. Nor can a kernel
hold up the worker's heartbeat, or one thread slow another.
"""

import os
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from queue import Empty

import psutil  # type: ignore[import-untyped,unused-ignore]
from distributed import get_worker

from nfweave.models.units import SECOND, TIME
from nfweave.orchestrator.sweeps.messages import Job, Outcome, receive, send

_TRIES = 3
"""A process may be killed through no fault of its run."""
_POLL_SECONDS = 0.2
_THREAD_POOLS = "OMP", "OPENBLAS", "MKL", "NUMBA", "NUMEXPR"
_ENVIRONMENT = {f"{pool}_NUM_THREADS": "1" for pool in _THREAD_POOLS} | {
    "VECLIB_MAXIMUM_THREADS": "1",
    "PYTHONHASHSEED": "0",
    "PYTHONUNBUFFERED": "1",
}


class _Child:
    def __init__(self, parent_folder: str) -> None:
        self._folder = tempfile.mkdtemp(prefix="nfweave-", dir=parent_folder)
        places = {"PYTHONPATH": os.pathsep.join(each or "." for each in sys.path), "NFWEAVE_SCRATCH": self._folder}
        self.process = subprocess.Popen(
            [sys.executable, "-P", "-m", "nfweave.orchestrator.sweeps.child"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | _ENVIRONMENT | places,
            process_group=0,  # Ctrl-C is the sweep's to answer
        )
        assert self.process.stdin is not None
        assert self.process.stdout is not None
        self._jobs, self._inbox = self.process.stdin, receive(self.process.stdout)

    def do(self, job: Job, timeout: float | None, wanted: Callable[[], bool]) -> Outcome | None:
        """None if the process died."""
        with suppress(OSError, ValueError):
            send(self._jobs, job)
        counting, spent = False, 0.0
        while wanted() and (timeout is None or spent <= timeout):
            asked = time.monotonic()
            try:
                message = self._inbox.get(timeout=_POLL_SECONDS)
            except Empty:
                # A process that it forked may keep the pipe open.
                message = counting if self.process.poll() is None else None
            if not isinstance(message, bool):
                return message if isinstance(message, Outcome) else None
            # A far longer wait than was asked for means that the sweep was suspended.
            counting, spent = message, spent + counting * min(time.monotonic() - asked, 5 * _POLL_SECONDS)
        self.stop()
        late = timeout is not None and spent > timeout
        cause = f"stopped at the timeout of {TIME.show(timeout * SECOND)}" if timeout and late else "cancelled"
        return Outcome(error=cause, seconds=spent)

    def stop(self) -> None:
        if self.process.poll() is None:
            with suppress(psutil.Error):
                for helper in psutil.Process(self.process.pid).children(recursive=True):
                    helper.kill()
            self.process.kill()
        self.process.wait()
        with suppress(OSError):
            self._jobs.close()
        shutil.rmtree(self._folder, ignore_errors=True)

    def last_words(self) -> str:
        with suppress(subprocess.TimeoutExpired):
            self.process.wait(1)
        self.stop()
        status = self.process.returncode
        return f"signal {-status} ({signal.strsignal(-status)})" if status < 0 else f"status {status}"


_children: dict[tuple[str, int], _Child] = {}
"""By sweep and thread."""


def perform(sweep: str, job: Job, timeout: float | None) -> Outcome:
    worker, place = get_worker(), (sweep, threading.get_ident())
    key = worker.get_current_task()

    def wanted() -> bool:
        # Dask cannot interrupt a thread, and only marks the task of a client that has gone.
        task = worker.state.tasks.get(key)
        return task is not None and task.state != "cancelled" and worker.status.name not in ("closing", "closed")

    for _ in range(_TRIES):
        child = _children.get(place)
        if child is None or child.process.poll() is not None:
            _dismiss(lambda _, each: each.process.poll() is not None)
            child = _children[place] = _Child(worker.local_directory)
        if outcome := child.do(job, timeout, wanted):
            return outcome
        end = child.last_words()
    return Outcome(error=f"its process died in each of {_TRIES} tries, last with {end}")


def end_sweep(sweep: str) -> None:
    _dismiss(lambda owner, _: owner == sweep)


def _dismiss(chosen: Callable[[str, _Child], bool]) -> None:
    for place, child in list(_children.items()):
        if chosen(place[0], child) and _children.get(place) is child:
            _children.pop(place, None)
            child.stop()
