"""Queues, and the steps that packets take through them. Times are in picoseconds."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from nfweave.models.compiled import Floats, Records
from nfweave.models.fields import DEFAULT_BUFFER
from nfweave.models.timings import BURSTS

PICOSECONDS = 10**12
PER_NANOSECOND = 1000
END = -1
FORK = -2
JOIN = -3
RUN = -4
BURST = BURSTS[-1]
MOST_IN_A_TURN = 2 * BURST
"""With probes."""

_COUNTERS = [*((name, "i8") for name in ("packets", "dropped", "busy", "longest_wait")), ("waited", "f8")]

QUEUE = np.dtype(
    [
        ("per_byte", "f8"),
        *((name, "i8") for name in ("latency", "buffer")),
        ("down", "?"),
        ("merges", "?"),  # packets come from several places, so their order must be found
        ("on_wheel", "i8"),  # if it does not merge: its packets that are scheduled, which later ones may not pass
        ("free_at", "i8"),
        ("in_run", "i8"),  # packets taken since it was last idle
        *((name, "i8") for name in ("ring", "ring_size")),  # where their departure times are
        *_COUNTERS,
    ],
    align=True,
)
STEP = np.dtype(
    [
        ("queue", "i4"),  # or FORK, JOIN or RUN
        ("next", "i4"),  # or END; after a FORK, the first branch
        ("sibling", "i4"),  # the first step of the fork's next branch, or END
        ("join", "i4"),  # where a copy that is dropped here is awaited, or END
        ("route", "i4"),
        ("probe", "?"),
        ("delay", "i8"),
        ("least", "i8"),  # service time
        *((name, "i8") for name in ("probe_birth", "probe_free_at")),  # the last probe burst here
    ],
    align=True,
)
_HABITS = "spin", "nap", "buffer", "size_change", "job_change", "pause", "pause_every"
WORKER = np.dtype(
    [
        *((name, "i8") for name in (*_HABITS, "free_at")),
        ("spread", "f8"),
        ("random", "u8"),
        *((name, "i8") for name in ("first", "last", "waiting")),  # its line of packets, and how many are not probes
        *_COUNTERS,
    ]
)
_RUN = np.dtype([(name, "i4") for name in ("first", "count", "job", "program")])
"""A step's workers, and what they do."""
_JOB = np.dtype([(name, "i8") for name in ("packets", "probes", "work", "end")])
"""Its part in the turn at hand."""


@dataclass(frozen=True)
class Queue:
    """One server with a FIFO line."""

    throughput: float
    latency: int = 0
    packet_rate: float | None = None
    buffer: int = DEFAULT_BUFFER
    """Packets, the one in service included."""


@dataclass(frozen=True)
class Visit:
    queue: int
    delay: int = 0
    """Added to the queue's latency on this route."""
    work: float = 1.0
    """The share of the queue's work per packet that this route needs."""


@dataclass(frozen=True)
class Crew:
    """A server's workers. Each has a line of its own, and runs a packet's whole visit."""

    workers: int
    spin: int
    """How long an idle one polls. After that it looks once in each `nap`."""
    nap: int
    buffer: int = DEFAULT_BUFFER
    """Packets that may wait for each."""
    size_change: int = 0
    """More intake for a packet whose size is unlike that of the one before it in the turn."""
    job_change: int = 0
    pause: int = 0
    """No turn starts for this long, once in each `pause_every`."""
    pause_every: int = PICOSECONDS
    spread: float = 0
    """The share of each packet's costs that is exponential."""


@dataclass(frozen=True, eq=False)
class Program:
    costs: Floats
    """For each packet. First its intake, by the packets of the turn; then its work, by those of its job in the turn.
    Each has a row for 1 to BURST packets, and a column for each of the timings' sizes."""
    latency: int = 0


@dataclass(frozen=True)
class Run:
    """A visit to a crew."""

    crew: int
    job: int
    """The packets of a turn that have one job run together, and leave together."""
    program: Program
    delay: int = 0


@dataclass(frozen=True)
class Parallel:
    """Each branch gets a copy. The packet goes on when the last arrives, and is lost if any copy is."""

    branches: "Sequence[Sequence[Visit | Parallel]]"


@dataclass(frozen=True)
class Route:
    steps: Sequence[Visit | Run | Parallel]
    probe: bool = False
    """Its packets wait as others would, and delay only the rest of their own burst."""


class Crews(NamedTuple):
    """The kernel's tables of workers."""

    workers: Records
    runs: Records
    """By step."""
    jobs: Records
    costs: Floats
    """By program."""


class Fabric:
    def __init__(self, queues: Sequence[Queue], routes: Sequence[Route], crews: Sequence[Crew] = ()) -> None:
        self.queues: Records = np.zeros(len(queues), QUEUE)
        self.queues["per_byte"] = [8 * PICOSECONDS / queue.throughput for queue in queues]
        self._packet_times = [PICOSECONDS / (queue.packet_rate or np.inf) for queue in queues]
        self.queues["latency"] = [queue.latency for queue in queues]
        self.queues["buffer"] = [queue.buffer for queue in queues]
        self.most_copies = MOST_IN_A_TURN + 1 if crews else 2
        """The most events that one makes."""
        self._rows: list[list[int]] = []
        self._runs: dict[int, Run] = {}
        self.entries = np.array(
            [self._lay(route.steps, END, END, n, route) for n, route in enumerate(routes)], np.int32
        )
        """Each route's first step, or END."""
        self.steps: Records = np.array([(*row, -1, 0) for row in self._rows], STEP)
        self._classify()
        self._firsts = np.cumsum([0, *(crew.workers for crew in crews)])
        self.crews = self._tabulate(crews) if self._runs else None

    def workers_of(self, crew: int) -> Records:
        return self.crews.workers[self._firsts[crew] : self._firsts[crew + 1]] if self.crews else np.zeros(1, WORKER)

    def _tabulate(self, crews: Sequence[Crew]) -> Crews:
        workers, runs = np.zeros(self._firsts[-1], WORKER), np.zeros(len(self.steps), _RUN)
        for name in (*_HABITS, "spread"):
            workers[name] = np.repeat([getattr(crew, name) for crew in crews], np.diff(self._firsts))
        workers["first"], workers["random"] = END, np.arange(len(workers))
        programs: dict[Program, int] = {}
        for step, run in self._runs.items():
            program = programs.setdefault(run.program, len(programs))
            runs[step] = self._firsts[run.crew], crews[run.crew].workers, run.job, program
        return Crews(workers, runs, np.zeros(runs["job"].max() + 1, _JOB), np.array([each.costs for each in programs]))

    def _lay(self, steps: Sequence[Visit | Run | Parallel], then: int, join: int, number: int, route: Route) -> int:
        """Lay steps down from the last, so that each knows its successor. Returns the first."""

        def add(queue: int, following: int, delay: int = 0, least: int = 1) -> int:
            self._rows.append([queue, following, END, join, number, route.probe, delay, least])
            return len(self._rows) - 1

        for step in reversed(steps):
            if isinstance(step, Visit):
                then = add(step.queue, then, step.delay, max(round(self._packet_times[step.queue] * step.work), 1))
            elif isinstance(step, Run):
                then = add(RUN, then, step.delay + step.program.latency)
                self._runs[then] = step
            elif branches := [branch for branch in step.branches if branch]:
                self.most_copies = max(self.most_copies, len(branches) + 1)
                meeting, first = add(JOIN, then), END
                for branch in reversed(branches):
                    head = self._lay(branch, meeting, meeting, number, route)
                    self._rows[head][2], first = first, head
                then = add(FORK, first)
        return then

    def _classify(self) -> None:
        """A queue whose packets all leave one queue with one delay gets them in order."""
        steps, queues = self.steps, self.queues
        visits = np.flatnonzero(steps["queue"] >= 0)
        before = np.full(len(steps), END)
        onward = visits[steps["next"][visits] != END]
        before[steps["next"][onward]] = onward
        feeder = np.where(before == END, END, steps["queue"][before])[visits]
        feeds = np.unique(np.column_stack([steps["queue"][visits], feeder, steps["delay"][before[visits]]]), axis=0)
        queues["merges"] = np.bincount(feeds[:, 0], minlength=len(queues)) > 1
        queues["merges"][feeds[feeds[:, 1] == END, 0]] = True
