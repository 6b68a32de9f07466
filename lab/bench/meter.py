"""Sends batches to a node, and says what they cost its workers."""

import random
import resource
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from nfweave.lab.bench.memif import Lengths, Memif
from nfweave.lab.replay.server import ServerRig
from nfweave.models.units import MICROSECOND, SECOND
from nfweave.nodes.server.process import Node

_GAP_SECONDS = 0.001, 0.003
"""Before each burst that is timed."""

_PATIENCE_SECONDS = 30
_IN_FLIGHT = 1536
"""Fewer than a worker's ring holds."""
_KEPT_OFF_NS = 50 * MICROSECOND
"""A core that only naps never takes this long to start a thread that is ready."""


class UnmeasurableError(Exception):
    """Says why, as the end of a sentence about the function."""


class Schedule(NamedTuple):
    """The kernel's account of a thread."""

    ran_ns: int
    waited_ns: int
    turns: int


class Meter:
    def __init__(self, node: Node, port: Memif) -> None:
        self.node, self.port = node, port
        self._hz = int(node.call("hello")["hz"])
        self._threads = worker_threads(node)
        self._gaps = random.Random(1)

    def carry(self, rig: ServerRig, count: int, length: Lengths) -> None:
        """Send the port's first frames, and wait until all are back."""
        self.port.stage(count, length)
        self._carry(rig, count)

    def costs(self, rig: ServerRig, count: int, length: Lengths) -> list[float]:
        """Likewise. Gives the ns that a packet took of each worker.

        A worker's CPU time includes some idling, and its busy time any turn that another process took on its core.
        Both are too much, so the lesser is nearer.
        """
        self.port.stage(count, length)
        busy, ran = self.busy_ns(), self._ran_ns()
        self._carry(rig, count)
        ran = self._ran_ns() - ran
        busy = self.busy_ns() - busy
        costs: list[float] = (np.where(ran > 0, np.minimum(busy, ran), busy) / count).tolist()
        return costs

    def wait(self, count: int, length: Lengths) -> tuple[int, bool]:
        """The ns that a burst takes through an idle node, and whether another process got in the way."""
        self.port.stage(count, length)
        time.sleep(self._gaps.uniform(*_GAP_SECONDS))
        waited, switches = schedule(self._threads[0]).waited_ns, _switches()
        taken = self.port.timed()
        if taken is None:
            raise UnmeasurableError("a burst did not come back")
        return taken, _switches() > switches or schedule(self._threads[0]).waited_ns - waited > _KEPT_OFF_NS

    def kept_off_ns(self) -> int:
        """How long the workers and this thread have waited for a core."""
        return sum(schedule(each).waited_ns for each in (*self._threads, Path("/proc/thread-self")))

    def busy_ns(self) -> NDArray[np.float64]:
        """By worker: the time of its turns that found work."""
        workers = self.node.call("stats", chains=[])["workers"]
        return np.array([self.ns(each["busy_cycles"]) for each in workers])

    def ns(self, cycles: int) -> float:
        return cycles * SECOND / self._hz

    def _carry(self, rig: ServerRig, count: int) -> None:
        started = checked = time.monotonic()
        window, released = count if len(self._threads) == 1 else _IN_FLIGHT, 0
        while (back := self.port.returned) < count:
            self.port.release(more := min(back + window, count) - released)
            released += more
            time.sleep(0.0003)
            if (now := time.monotonic()) - checked > 0.5:
                checked, tally = now, rig.tally()
                if reasons := [reason for _, reason in tally.drops] + list(tally.lost):
                    raise UnmeasurableError(f"it drops the test traffic ({', '.join(reasons)})")
                if now - started > _PATIENCE_SECONDS:
                    raise UnmeasurableError(f"{count:,} packets took over {_PATIENCE_SECONDS} s")

    def _ran_ns(self) -> NDArray[np.float64]:
        return np.array([_settled(each).ran_ns for each in self._threads], float)


def worker_threads(node: Node) -> list[Path]:
    """Their folders in /proc."""
    return [Path(f"/proc/{node.pid}/task/{each['tid']}") for each in node.call("stats", chains=[])["workers"]]


def schedule(thread: Path) -> Schedule:
    """All zeros where the kernel keeps no account."""
    account = thread / "schedstat"
    return Schedule(*map(int, account.read_text().split())) if account.exists() else Schedule(0, 0, 0)


def _settled(thread: Path) -> Schedule:
    """The account is brought up to date when the thread sleeps, or else at the kernel's next tick."""
    turns, deadline = schedule(thread).turns, time.monotonic() + 0.02
    while (now := schedule(thread)).turns == turns and time.monotonic() < deadline:
        time.sleep(0.0001)
    return now


def _switches() -> int:
    return resource.getrusage(resource.RUSAGE_THREAD).ru_nivcsw
