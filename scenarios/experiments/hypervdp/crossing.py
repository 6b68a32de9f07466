"""A switch between two memif ports, and how long packets take from one to the other."""

import os
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from nfweave.lab.bench.looping import CORE, thread_named
from nfweave.lab.bench.memif import SLOTS, Memif
from nfweave.lab.bench.meter import schedule
from nfweave.lab.bench.pacing import Played, Times, calmest, exchange
from nfweave.lab.hypervisor import Hypervisor
from nfweave.models.units import MICROSECOND
from nfweave.scenarios.experiments.hypervdp.contest import CONTESTANTS
from nfweave.scenarios.experiments.hypervdp.native import Native
from nfweave.scenarios.experiments.run import RunError

METHOD = (
    "Frames go in by one memif port and out by another, each with a copy. The worker polls without sleeping, and a "
    "packet's time is taken by the sender, on another core, so it includes the sender's own loop. There is no card or "
    "wire. A batch is left out if another process kept either off its core, so on a busy machine a point may be "
    "missing."
)


class _Ports(Memif):
    """It sends by one, and receives by the other."""

    def __init__(self, near: Path, far: Memif) -> None:
        super().__init__(near)
        self._in = far._in


class Crossing:
    def __init__(self, switch: Hypervisor | Native, ports: Memif) -> None:
        self.switch, self._ports = switch, ports
        self._threads = thread_named(switch.pid, "nfweave-worker"), Path("/proc/thread-self")
        self._lengths = np.zeros(0, np.int64)

    def load(self, frames: Sequence[bytes], count: int) -> None:
        """A batch is to be so many of them, in turn."""
        self._lengths = np.resize([len(each) for each in frames], count)
        for number, frame in enumerate(frames[:count]):
            self._ports.frames[number : count : len(frames), : len(frame)] = np.frombuffer(frame, np.uint8)

    def send(self, due: Times) -> Played:
        """Each `due` ns from now. The switch keeps their order, and must drop none."""
        self._ports.stage(len(due), self._lengths)
        before = self._kept_off_ns()
        sent, seen = exchange(self._ports, due, lambda: 0)
        return Played(seen - sent, np.arange(len(due)), self._kept_off_ns() - before)

    def timed(self, frames: Sequence[bytes], due: Times, batches: int) -> list[Times]:
        """Each packet's µs, in up to so many batches that no other process disturbed."""
        self.load(frames, len(due))
        for _ in range(SLOTS // len(due)):  # until every page of the rings has been touched
            self.send(due)
        return [each.taken / MICROSECOND for each in calmest(lambda: self.send(due), batches) if not each.disturbed]

    def _kept_off_ns(self) -> int:
        return sum(schedule(each).waited_ns for each in self._threads)


@contextmanager
def crossing(contestant: str) -> Iterator[Crossing]:
    """From the switch's port 0 to its port 1. This thread keeps off the worker's core meanwhile."""
    if len(cores := os.sched_getaffinity(0)) < 2:
        raise RunError("this needs two cores: one to measure, and one to send")
    with TemporaryDirectory(prefix="nfweave-") as folder:
        near, far = Path(folder, "near"), Path(folder, "far")
        ports = [f"net_memif{n},role=server,socket={path},socket-abstract=no" for n, path in enumerate((near, far))]
        with (
            CONTESTANTS[contestant](ports, core=CORE, longest_sleep_us=0) as switch,
            closing(Memif(far)) as way_out,
            closing(_Ports(near, way_out)) as both,
        ):
            os.sched_setaffinity(0, cores - {CORE})
            try:
                yield Crossing(switch, both)
            finally:
                os.sched_setaffinity(0, cores)
