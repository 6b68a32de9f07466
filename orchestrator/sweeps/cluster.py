"""A Dask client: of a cluster on this machine, or of someone's scheduler."""

import logging
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import NoReturn

import dask
from distributed import Client, LocalCluster
from distributed.utils import silence_logging_cmgr

from nfweave.models.errors import Fault, InputError, shorten
from nfweave.orchestrator.sweeps.identity import nfweave_version

_LOOPBACK = "127.0.0.1"
_CONNECT_SECONDS = 10
_LOCAL_SETTINGS = {
    "distributed.scheduler.http.routes": [],
    "distributed.worker.http.routes": [],
    "distributed.worker.profile.enabled": False,
    "distributed.scheduler.worker-ttl": None,  # a laptop may sleep
    "distributed.admin.large-graph-warning-threshold": "1GB",
}


@contextmanager
def local_client(slots: int) -> Iterator[Client]:
    """The scheduler and worker live in this process and die with it. Each slot starts a process for its runs.

    Dask's own worker processes would import the caller's script again, which then needs a `__main__` guard.
    """
    with (
        dask.config.set(_LOCAL_SETTINGS),
        LocalCluster(
            n_workers=1,
            threads_per_worker=slots,
            processes=False,
            protocol="tcp",
            host=_LOOPBACK,
            dashboard_address=None,
            scheduler_kwargs={"dashboard_address": f"{_LOOPBACK}:0"},
            memory_limit=0,
            silence_logs=logging.CRITICAL,
        ) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


@contextmanager
def remote_client(scheduler: "str | Client") -> Iterator[Client]:
    """A client that is given stays open."""
    with ExitStack() as stack:
        client = scheduler
        if isinstance(client, str):
            # It would log tracebacks for what the sweep reports in a line.
            stack.enter_context(silence_logging_cmgr(logging.CRITICAL))
            client = stack.enter_context(_connected(client))
        mine = nfweave_version()
        for address, theirs in client.run(nfweave_version, on_error="return").items():
            if theirs != mine and not isinstance(theirs, OSError):
                refuse(f"the worker {address}", theirs, mine)
        try:
            client.run_on_scheduler(nfweave_version)
        except ImportError as error:
            refuse("the scheduler", error, mine)
        yield client


def refuse(who: str, theirs: str | Exception, mine: str) -> NoReturn:
    has = f"has nfweave {theirs}" if isinstance(theirs, str) else f"cannot run nfweave's sweeps ({theirs})"
    raise InputError(Fault(f"{who} {has}, and this is {mine}", "install this one there")) from None


def _connected(address: str) -> Client:
    try:
        return Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError, TypeError, RuntimeError) as error:
        fix = "give the address that `dask scheduler` printed, like tcp://10.0.0.5:8786"
        raise InputError(Fault(f"no Dask scheduler answers at {shorten(address)}: {error}", fix)) from None
