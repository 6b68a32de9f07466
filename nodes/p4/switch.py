"""A running SWX pipeline, and the calls that control it."""

import os
import struct
from array import array
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from nfweave.models.p4.changes import MOST_READ, Cells, Change, Entry, Meter, Rates, Swap
from nfweave.nodes.p4.layout import CPU_PORT, DROP_PORT, Layout, Pipeline
from nfweave.nodes.server.process import Node, NodeRefusedError

__all__ = ["CPU_PORT", "DROP_PORT", "Cells", "Entry", "Frame", "Meter", "Notice", "Rates", "Switch", "Timing"]

_FRAME = struct.Struct("<QII")
_NOTICE = struct.Struct("<HH")
_STEP = struct.Struct("<HHIQQ")
_REAL_TIME = (1 << 64) - 1


class Frame(NamedTuple):
    data: bytes
    port: int = 0
    time: int | None = None
    """In µs. None is now, by the switch's own clock."""


class Notice(NamedTuple):
    digest: bool
    """Or else a packet that was sent to CPU_PORT."""
    data: bytes


class Timing(NamedTuple):
    packets: int
    seconds: float
    """Of the worker's CPU time."""
    sent: int


class Switch(Node):
    """One DPDK process with one worker. It ends with this one, and any thread may call it."""

    program = "nfweave-switch"

    def __init__(
        self, pipeline: Pipeline, ports: Sequence[str] = (), *, core: int | None = None, **options: Any
    ) -> None:
        """`ports` are numbered from 0. The options are those of Node."""
        self.doorbell = os.eventfd(0, os.EFD_NONBLOCK | os.EFD_CLOEXEC)
        """A file descriptor that is readable while notices wait."""
        self.lost_notices = 0
        try:
            super().__init__(ports, cores=None if core is None else [core], inherited=[self.doorbell], **options)
        except BaseException:
            self._close_doorbell()
            raise
        try:
            self.load(pipeline)
        except BaseException:
            self.close()
            raise

    def load(self, pipeline: Pipeline) -> None:
        """Replace the pipeline, and with it all entries and state. Packets are dropped meanwhile."""
        try:
            layout = Layout(pipeline)
        except ValueError as error:
            raise NodeRefusedError(str(error)) from None
        layout.learn(self.call("load", pipeline=layout.completed, doorbell=self.doorbell))
        self.pipeline, self._layout = pipeline, layout

    def commit(self, changes: Iterable[Change], *, atomic: bool = True) -> None:
        """All of them or none, and if `atomic`, between the same two packets.

        Packets wait only while pointers and cells are written: a few microseconds for a hundred.
        """
        entries: list[bytes] = []
        defaults: list[bytes] = []
        cells, meters = [], []
        try:
            for change in changes:
                if isinstance(change, Entry):
                    (defaults if change.key is None else entries).append(self._layout.packed(change))
                elif isinstance(change, Cells):
                    cells.append((change.register, change.start, array("Q", change.values).tobytes().hex()))
                else:
                    meters.append((change.array, change.position, *(change.rates or ())))
        except (ValueError, OverflowError) as error:
            raise NodeRefusedError(str(error)) from None
        packed = {"entries": b"".join(entries).hex(), "defaults": b"".join(defaults).hex()}
        self.call("commit", **packed, cells=cells, meters=meters, atomic=atomic)

    def swap(self, groups: Sequence[Swap]) -> list[bool]:
        """Which of them were written. They are tried in order."""
        registers: dict[str, int] = {}
        steps = b"".join(
            _STEP.pack(registers.setdefault(name, len(registers)), expected is not None, index, expected or 0, value)
            for group in groups
            for name, index, expected, value in group
        )
        sizes = [len(group) for group in groups]
        return list(self.call("swap", registers=list(registers), sizes=sizes, steps=steps.hex()))

    def read(self, register: str, start: int, count: int) -> "array[int]":
        """Each MOST_READ of them are from one moment."""
        cells = array("Q")
        for first in range(start, start + count, MOST_READ):
            cells += self.snapshot([(register, first, min(MOST_READ, start + count - first))])[0]
        return cells

    def snapshot(self, runs: Sequence[tuple[str, int, int]]) -> "list[array[int]]":
        """For each register, start and count, the cells: at most MOST_READ in all, and all from one moment."""
        return [array("Q", bytes.fromhex(text)) for text in self.call("read", runs=runs)]

    def scan(self, runs: Sequence[tuple[str, int, int]], since: int, span: int) -> bytes:
        """As `Extern.SCAN`."""
        return bytes.fromhex(self.call("scan", runs=runs, since=since, span=span)["places"])

    def hold(self, paths: Sequence[int], seconds: float) -> None:
        """Their packets wait for so long, unless `run` gives them. With no paths, the hold ends."""
        self.call("hold", paths=array("I", paths).tobytes().hex(), seconds=seconds)

    def fill(self, register: str, start: int, count: int, value: int = 0) -> None:
        """It holds up no packet, so it is for cells that none is using."""
        self.call("fill", register=register, start=start, count=count, value=value - (value >> 63 << 64))

    def run(self, frames: Iterable[Frame], *, stop: bool = False) -> list[list[Frame]]:
        """What leaves the pipeline for each, which is given back and not sent. No digest of theirs is lost.

        With `stop`, the first that goes to CPU_PORT or leaves a notice waiting is the last to run.
        """
        given = list(frames)
        answer = self.call("run", frames=_packed(given), stop=stop)
        left: list[list[Frame]] = [[] for _ in range(answer["done"])]
        for (cause, port, _), data in _records(_FRAME, answer["frames"]):
            left[cause].append(Frame(data, port, given[cause].time))
        return left

    def inject(self, frames: Iterable[Frame]) -> None:
        """As if they had come in by their ports."""
        self.call("run", frames=_packed(frames), transmit=True)

    def loop(self, frames: Iterable[Frame], packets: int) -> Timing:
        """Run fresh copies of the frames in turn, in bursts as from a port, and throw away what leaves."""
        return Timing(**self.call("loop", frames=_packed(frames), packets=packets))

    def notices(self) -> list[Notice]:
        """Those since the last call, in order."""
        with suppress(BlockingIOError):
            os.eventfd_read(self.doorbell)
        answer = self.call("notices")
        self.lost_notices = answer["lost"]
        return [Notice(bool(kind), data) for (kind, _), data in _records(_NOTICE, answer["notices"])]

    def lookups(self) -> dict[str, tuple[int, int]]:
        """Each table's hits and misses."""
        return {table: (hits, misses) for table, (hits, misses) in self.call("lookups").items()}

    def close(self) -> None:
        super().close()
        self._close_doorbell()

    def _close_doorbell(self) -> None:
        if self.doorbell >= 0:
            os.close(self.doorbell)
            self.doorbell = -1


def _packed(frames: Iterable[Frame]) -> str:
    return b"".join(
        _FRAME.pack(_REAL_TIME if time is None else time, port, len(data)) + data for data, port, time in frames
    ).hex()


def _records(head: struct.Struct, text: str) -> Iterator[tuple[tuple[int, ...], bytes]]:
    """Each has a head, whose last field is the length of the bytes that follow."""
    data, at = bytes.fromhex(text), 0
    while at < len(data):
        fields = head.unpack_from(data, at)
        at += head.size + fields[-1]
        yield fields, data[at - fields[-1] : at]
