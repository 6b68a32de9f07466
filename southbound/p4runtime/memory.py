"""A program's registers and counters, through the switch's own extern."""

from array import array
from collections.abc import Callable, Sequence
from typing import Any

from finsy import GRPCStatusCode
from pydantic_core import from_json

from nfweave.models.agents.messages import in_pages
from nfweave.models.drivers import DriverError
from nfweave.models.p4 import ir
from nfweave.models.p4.changes import MOST_READ, Swap
from nfweave.models.p4.runtime import externs
from nfweave.models.p4.runtime.externs import Extern
from nfweave.southbound.p4runtime.connection import BATCH, Connection
from nfweave.southbound.p4runtime.updates import update

CELLS = "cells"

Run = tuple[str, int, int]
"""One of the pipeline's registers, a start and a count."""
Locator = Callable[[str, int, int], Sequence[tuple[int, int]]]
"""From a run of a program's array to the runs of CELLS that hold it."""


def status(connection: Connection) -> dict[str, Any]:
    (answer,) = connection.read([externs.entity(Extern.STATUS)])
    return dict(from_json(externs.content(answer.extern_entry)))


def snapshots(connection: Connection, groups: Sequence[Sequence[Run]]) -> "list[array[int]]":
    """The cells of each group are from one moment, and are joined."""
    answers = connection.read([externs.entity(Extern.CELLS, runs) for runs in groups]) if groups else []
    return [array("Q", externs.content(each.extern_entry)) for each in answers]


class RemoteMemory:
    """A models.p4.memory.Memory."""

    def __init__(self, connection: Connection, program: ir.Program, locate: Locator, now: Callable[[], int]) -> None:
        self._connection, self._program, self._locate, self.now = connection, program, locate, now

    def read(self, register: str, start: int = 0, count: int | None = None) -> "array[int]":
        return self.read_together([register], start, count)[0]

    def read_together(self, registers: Sequence[str], start: int = 0, count: int | None = None) -> "list[array[int]]":
        end = self._program.registers[registers[0]].size if count is None else start + count
        return self._read(registers, start, end)

    def counter(self, name: str) -> "tuple[array[int], array[int]]":
        (cells,) = self._read([name], 0, 2 * self._program.counters[name].size)
        return cells[::2], cells[1::2]

    def swap(self, groups: Sequence[Swap]) -> list[bool]:
        written: list[bool] = []
        for page in in_pages(groups, BATCH):
            placed = [
                [(CELLS, self._locate(name, index, 1)[0][0], *rest) for name, index, *rest in each] for each in page
            ]
            errors = self._connection.write([update(externs.entity(Extern.SWAP, each)) for each in placed])
            if wrong := [each for each in errors.values() if each.canonical_code != GRPCStatusCode.ABORTED]:
                raise DriverError(f"the switch answered: {wrong[0].message}")
            written += [place not in errors for place in range(len(page))]
        return written

    def _read(self, names: Sequence[str], start: int, end: int) -> "list[array[int]]":
        step = MOST_READ // len(names)
        groups = [
            [(CELLS, *run) for name in names for run in self._locate(name, first, min(step, end - first))]
            for first in range(start, end, step)
        ]
        found = [array("Q") for _ in names]
        for cells in snapshots(self._connection, groups):
            size = len(cells) // len(names)
            for place, each in enumerate(found):
                each += cells[place * size : (place + 1) * size]
        return found
