"""Queues, and the steps that packets take through them. Times are in picoseconds."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from nfweave.models.compiled import Records
from nfweave.models.fields import DEFAULT_BUFFER

PICOSECONDS = 10**12
END = -1
FORK = -2
JOIN = -3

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
        *((name, "i8") for name in ("packets", "dropped", "busy", "longest_wait")),
        ("waited", "f8"),
    ],
    align=True,
)
STEP = np.dtype(
    [
        ("queue", "i4"),  # or FORK or JOIN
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
class Parallel:
    """Each branch gets a copy. The packet goes on when the last arrives, and is lost if any copy is."""

    branches: "Sequence[Sequence[Visit | Parallel]]"


@dataclass(frozen=True)
class Route:
    steps: Sequence[Visit | Parallel]
    probe: bool = False
    """Its packets wait as others would, and delay only the rest of their own burst."""


class Fabric:
    def __init__(self, queues: Sequence[Queue], routes: Sequence[Route]) -> None:
        self.queues: Records = np.zeros(len(queues), QUEUE)
        self.queues["per_byte"] = [8 * PICOSECONDS / queue.throughput for queue in queues]
        self._packet_times = [PICOSECONDS / (queue.packet_rate or np.inf) for queue in queues]
        self.queues["latency"] = [queue.latency for queue in queues]
        self.queues["buffer"] = [queue.buffer for queue in queues]
        self.most_copies = 2
        self._rows: list[list[int]] = []
        self.entries = np.array(
            [self._lay(route.steps, END, END, n, route) for n, route in enumerate(routes)], np.int32
        )
        """Each route's first step, or END."""
        self.steps: Records = np.array([(*row, -1, 0) for row in self._rows], STEP)
        self._classify()

    def _lay(self, steps: Sequence[Visit | Parallel], then: int, join: int, number: int, route: Route) -> int:
        """Lay steps down from the last, so that each knows its successor. Returns the first."""

        def add(queue: int, following: int, delay: int = 0, least: int = 1) -> int:
            self._rows.append([queue, following, END, join, number, route.probe, delay, least])
            return len(self._rows) - 1

        for step in reversed(steps):
            if isinstance(step, Visit):
                then = add(step.queue, then, step.delay, max(round(self._packet_times[step.queue] * step.work), 1))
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
