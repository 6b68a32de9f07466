"""A switch between two memif ports, and how long packets take from one to the other."""

import os
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from nfweave.lab.bench.looping import CORE, thread_named
from nfweave.lab.bench.memif import Memif
from nfweave.lab.bench.meter import schedule
from nfweave.lab.bench.pacing import Played, Times, calmest, exchange
from nfweave.lab.hypervisor import Hypervisor
from nfweave.models.units import MICROSECOND
from nfweave.scenarios.experiments.hypervdp.contest import CONTESTANTS
from nfweave.scenarios.experiments.hypervdp.native import Native
from nfweave.scenarios.experiments.run import RunError

METHOD = (
    "Frames go in by one memif port and out by another, each with a copy. A packet's time is taken by the sender, on "
    "another core, so it includes the sender's own loop. There is no card or wire. The first quarter of each batch "
    "wakes the worker, and is not counted. A batch is left out if another process kept either off its core, so on a "
    "busy machine a point may be missing. A point is the median of the other batches' figures."
)
_IN_A_TURN = 8
_REST_SECONDS = 0.01


class _Ports(Memif):
    """It sends by one, and receives by the other."""

    def __init__(self, near: Path, far: Memif) -> None:
        super().__init__(near)
        self._in = far._in
        self._in.frames[:] = 0  # so that no packet waits for a page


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
        self.switch.run([])  # memif has no interrupt to wake it
        before = self._kept_off_ns()
        sent, seen = exchange(self._ports, due, lambda: 0)
        return Played(seen - sent, np.arange(len(due)), self._kept_off_ns() - before)

    def _kept_off_ns(self) -> int:
        return sum(schedule(each).waited_ns for each in self._threads)


@contextmanager
def crossings() -> Iterator[dict[str, Crossing]]:
    """Each contestant, from its port 0 to its port 1. This thread keeps off the workers' core meanwhile."""
    if len(cores := os.sched_getaffinity(0)) < 2:
        raise RunError("this needs two cores: one to measure, and one to send")
    with ExitStack() as stack:
        rigs = {}
        for name, contestant in CONTESTANTS.items():
            folder = stack.enter_context(TemporaryDirectory(prefix="nfweave-"))
            near, far = Path(folder, "near"), Path(folder, "far")
            ports = [f"net_memif{n},role=server,socket={path},socket-abstract=no" for n, path in enumerate((near, far))]
            # They share a core, so the one whose turn it is not must sleep deeply.
            stack.enter_context(switch := contestant(ports, core=CORE, longest_sleep_us=1_000_000))
            way_out = stack.enter_context(closing(Memif(far)))
            rigs[name] = Crossing(switch, stack.enter_context(closing(_Ports(near, way_out))))
        os.sched_setaffinity(0, cores - {CORE})
        stack.callback(os.sched_setaffinity, 0, cores)
        yield rigs


def typical(values: Iterable[float]) -> float | None:
    """Of the batches' own figures, so that a stall which the kernel did not see does not decide it."""
    found = list(values)
    return float(np.median(found)) if found else None


def by_turns(rigs: Mapping[str, Crossing], frames: Sequence[bytes], due: Times, turns: int) -> dict[str, list[Times]]:
    """Packets' µs in the batches that no other process disturbed. With turns, a slow spell is shared."""
    found: dict[str, list[Times]] = {name: [] for name in rigs}
    for rig in rigs.values():
        rig.load(frames, len(due))
    for _, (name, rig) in product(range(turns), rigs.items()):
        time.sleep(_REST_SECONDS)
        calm = (each for each in calmest(partial(rig.send, due), _IN_A_TURN) if not each.disturbed)
        found[name] += [each.taken[len(due) // 4 :] / MICROSECOND for each in calm]
    return found
