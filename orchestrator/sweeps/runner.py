"""Does a list of picklable calls on Dask, and skips those that a journal holds."""

import uuid
from collections.abc import Callable, Generator, Iterable, Mapping
from concurrent.futures import CancelledError
from contextlib import closing, suppress
from functools import cache
from itertools import islice
from queue import Empty, SimpleQueue
from typing import TYPE_CHECKING, Any

import cloudpickle  # type: ignore[import-untyped,unused-ignore]

from nfweave.models.errors import Fault, InputError
from nfweave.models.progress import Progress, silent
from nfweave.orchestrator.sweeps.identity import fingerprint, source_digest, versions
from nfweave.orchestrator.sweeps.journal import Journal
from nfweave.orchestrator.sweeps.messages import Job, Outcome

if TYPE_CHECKING:
    from distributed import Client, Future

Call = Callable[[], Any]
_Waiting = Mapping[str, tuple[Call, dict[str, str]]]
"""By key: a call, and the digests of the packages that it names."""

MAX_WORKERS = 1024
_AHEAD = 64
"""Runs that wait at the scheduler, so that it has work for every worker and a reason to ask for more."""


def run_all(
    calls: Iterable[Call],
    *,
    journal: Journal | None = None,
    workers: int | None = None,
    scheduler: "str | Client | None" = None,
    timeout: float | None = None,
    progress: Progress = silent,
) -> list[Outcome]:
    """An outcome for each call, in order. A call takes no arguments, and returns what JSON can hold.

    A call is known by its pickled content, the source of the packages that it names, and the versions in use. So it
    must carry its data and its seed, and not read them from files. Equal calls are done once. One that raises,
    crashes or passes `timeout` seconds has an `error`, and is not kept in the journal.
    `workers` is the most that run at once. Default: one a core, or as many as the `scheduler` has threads.
    """
    if workers is not None and not 1 <= workers <= MAX_WORKERS:
        raise InputError(Fault(f"there cannot be {workers} workers", f"use 1 to {MAX_WORKERS:,}"))
    here, digest_of = versions(), cache(source_digest)
    keys, outcomes, waiting = [], {}, {}
    for call in calls:
        progress("Looking for finished runs", None)
        content, packages = fingerprint(call)
        sources = {package: digest_of(package) for package in sorted(packages)}
        keys.append(key := fingerprint(repr((content, sources, here)))[0])
        if journal and (found := journal.find(key)):
            outcomes[key] = found
        else:
            waiting[key] = call, sources
    if waiting:
        progress("Starting workers", None)
        with closing(_on_dask(waiting, workers, scheduler, timeout, here["nfweave"], progress)) as finished:
            for key, outcome in finished:
                outcomes[key] = outcome
                if journal and outcome.error is None:
                    journal.keep(key, outcome)
    return [outcomes[key] for key in keys]


def _on_dask(
    waiting: _Waiting,
    workers: int | None,
    scheduler: "str | Client | None",
    timeout: float | None,
    version: str,
    progress: Progress,
) -> Generator[tuple[str, Outcome], None, None]:
    from dask.system import CPU_COUNT

    from nfweave.orchestrator.sweeps import cluster, worker

    sweep, jobs = uuid.uuid4().hex, iter(waiting.items())
    sent: dict[Future, str] = {}
    ended: SimpleQueue[Future] = SimpleQueue()
    local = scheduler is None
    most = min(workers or CPU_COUNT, len(waiting))
    with cluster.local_client(most) if local else cluster.remote_client(scheduler) as client:
        try:
            done, slots = 0, _slots(client)
            while done < len(waiting):
                room = workers if workers and not local else 2 * slots + _AHEAD
                for key, (call, sources) in islice(jobs, max(room - len(sent), 0)):
                    job = Job(cloudpickle.dumps(call), sources)
                    future = client.submit(worker.perform, sweep, job, timeout, key=f"nfweave-{sweep}{key[:32]}")
                    sent[future] = key
                    future.add_done_callback(ended.put)
                progress("Running" if slots else "Waiting for the scheduler to have workers", done / len(waiting))
                try:
                    future = ended.get(timeout=1)
                except Empty:
                    slots = _slots(client)
                    continue
                outcome = _outcome(future)
                if (theirs := outcome.versions.get("nfweave", version)) != version:
                    cluster.refuse("a worker", theirs, version)
                yield sent.pop(future), outcome
                future.release()
                if (done := done + 1) % _AHEAD == 0:
                    slots = _slots(client)
        except (CancelledError, OSError):
            raise InputError(Fault("the Dask scheduler has gone", "start it, and run the sweep again")) from None
        finally:
            for future in sent:
                future.release()
            if local:
                worker.end_sweep(sweep)
            elif client.status == "running":
                with suppress(OSError):
                    client.run(worker.end_sweep, sweep, on_error="ignore")


def _slots(client: "Client") -> int:
    if client.status != "running":
        raise ConnectionError
    return sum(client.nthreads().values())


def _outcome(future: "Future") -> Outcome:
    from distributed import KilledWorker

    try:
        outcome: Outcome = future.result()
    except KilledWorker as error:
        return Outcome(error=f"{error.allowed_failures + 1} Dask workers died while they held it")
    except CancelledError:
        raise
    except Exception as error:
        if future.status != "error":  # the run did not fail, so fetching its result did
            raise ConnectionError from error
        cause = f"a worker cannot start runs: {type(error).__name__}: {error}"
        raise InputError(Fault(cause, "check that it has this nfweave, and room for another process")) from error
    return outcome
