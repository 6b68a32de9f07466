"""The program that does a Dask worker's runs, one at a time.

It reads each `Job` from standard input. It writes True when the run's time starts to count, False when it stops
for compilation, and then the `Outcome`.
"""

import ctypes
import json
import os
import pickle
import signal
import sys
import tempfile
import traceback
from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from queue import Empty

import locket  # type: ignore[import-untyped,unused-ignore]
import psutil  # type: ignore[import-untyped,unused-ignore]
from numba.core import event, registry

from nfweave.models import compiled
from nfweave.models.errors import Fault, InputError
from nfweave.orchestrator.sweeps.identity import fingerprint, source_digest, versions
from nfweave.orchestrator.sweeps.messages import Job, Outcome, receive, send

_IDLE_SECONDS = 60
"""A killed sweep cannot tell a cluster's workers that it is over."""
_PR_SET_PDEATHSIG = 1
_ERROR_LENGTH = 2000

_source_digest = cache(source_digest)


class _TakingTurns(event.Listener):  # type: ignore[misc]
    """Extends Numba's compiler lock over the machine, so that one process compiles a kernel and the others load it."""

    def __init__(self, counting: Callable[[bool], None]) -> None:
        user_and_cache, _ = fingerprint((psutil.Process().username(), compiled.__file__))
        self._lock = locket.lock_file(Path(tempfile.gettempdir(), f"nfweave-compile-{user_and_cache[:16]}.lock"))
        self._counting = counting
        self._depth = 0

    def on_start(self, _: object) -> None:
        self._depth += 1
        if self._depth == 1:
            self._counting(False)
            self._lock.acquire()

    def on_end(self, _: object) -> None:
        self._depth -= 1
        if self._depth == 0:
            self._lock.release()
            self._counting(True)


def _explained(error: BaseException) -> str:
    if isinstance(error, InputError):
        return str(error)
    frame = traceback.extract_tb(error.__traceback__)[-1]
    return f"{type(error).__name__}: {error} ({Path(frame.filename).name}:{frame.lineno})"


def _plain(value: object) -> object:
    if not hasattr(value, "tolist"):
        raise TypeError(f"a run may return numbers, text, lists and dicts, but not {type(value).__name__}")
    return value.tolist()


def _do(job: Job, counting: Callable[[bool], None], here: dict[str, str]) -> Outcome:
    started = compiled.clock()
    try:
        for package, digest in job.sources.items():
            if _source_digest(package) != digest:
                cause = f"the worker lacks '{package}', or has another version of it"
                raise InputError(Fault(cause, "install the same one on every worker"))
        call = pickle.loads(job.call)
        counting(True)
        started = compiled.clock()
        value, error = json.loads(json.dumps(call(), default=_plain)), None
    except BaseException as raised:  # a plug-in may call sys.exit
        value, error = None, _explained(raised)[:_ERROR_LENGTH].encode(errors="replace").decode()
    return Outcome(value, error, compiled.clock() - started, here)


def main() -> None:
    if sys.platform == "linux":
        # The thread that waits for the pipe to close cannot act while a run holds the interpreter.
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    jobs, tell = receive(os.fdopen(os.dup(0), "rb"), partial(os._exit, 0)), partial(send, os.fdopen(os.dup(1), "wb"))
    # What a run reads or prints stays out of the pipes.
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    here = versions()
    # Numba would otherwise spend most of its first turn on this.
    registry.cpu_target.target_context.refresh()
    event.register("numba:compiler_lock", _TakingTurns(tell))
    with suppress(Empty):
        while True:
            tell(_do(jobs.get(timeout=_IDLE_SECONDS), tell, here))
    os._exit(0)


if __name__ == "__main__":
    main()
