"""Finds the few chains, of thousands, that longer waits may have pushed over their latency bounds.

Each direction of each path is a row of queues, with a margin: how far any waits may grow, in total, before it can be
late. All growth is taken off all margins, and only the rows whose margins run out are added up again.
"""

import math
from collections.abc import Iterable

import numpy as np

from nfweave.models.compiled import grown
from nfweave.models.walks import Step
from nfweave.solvers.verifier.layout import Carried
from nfweave.solvers.verifier.loads import Loads

_NEVER = 1e12
"""Seconds that stand for an infinite wait, which could not be subtracted. No bound is as long."""


class Neighbours:
    def __init__(self, loads: Loads) -> None:
        self._loads = loads
        self._slots: dict[Step, int] = {}
        self._free_slots: list[int] = []
        self._stale: set[Step] = set()
        self._waits = np.zeros(1)
        """By slot. Slot 0 pads the rows."""
        self._rows: dict[str, list[int]] = {}
        self._free_rows: list[int] = []
        self._names: list[str] = []
        self._queues = np.zeros((0, 1), np.intp)
        self._budgets, self._passes, self._margins = np.zeros(0), np.zeros(0), np.zeros(0)

    def add(self, carried: Carried) -> None:
        bound = min((carried.chain.max_latency or math.inf) / 1e9, _NEVER / 2)
        rows = self._rows[carried.chain.name] = []
        for path in carried.paths:
            for way in path.ways:
                steps = [step for step, _, _ in way]
                self._stale.update(steps)
                rows.append(row := self._free_rows.pop() if self._free_rows else self._new_row())
                if (missing := len(way) - self._queues.shape[1]) > 0:
                    self._queues = np.pad(self._queues, ((0, 0), (0, missing)))
                self._queues[row, : len(way)] = [self._slots.get(step) or self._new_slot(step) for step in steps]
                self._names[row], self._passes[row] = carried.chain.name, path.most_passes
                self._budgets[row], self._margins[row] = bound - path.unqueued, -1

    def remove(self, carried: Carried) -> None:
        """After it has left the loads."""
        for row in self._rows.pop(carried.chain.name):
            self._queues[row], self._margins[row], self._names[row] = 0, math.inf, ""
            self._free_rows.append(row)
        for step in carried.steps():
            if step in self._loads.queues:
                self._stale.add(step)
            elif slot := self._slots.pop(step, 0):
                self._stale.discard(step)
                self._waits[slot] = 0
                self._free_slots.append(slot)

    def late(self, steps: Iterable[Step]) -> list[str]:
        """The chains that pass one of the steps, and are at or over their bounds."""
        slots = [self._slots[step] for step in self._stale]
        waits = np.minimum([self._loads.queues[step].strain().wait for step in self._stale], _NEVER)
        margins = self._margins[: len(self._names)]
        margins -= np.maximum(waits - self._waits[slots], 0).sum()
        self._waits[slots] = waits
        self._stale.clear()
        rows = np.flatnonzero(margins < 0)
        margins[rows] = (self._budgets[rows] - self._waits[self._queues[rows]].sum(axis=1)) / self._passes[rows]
        if not len(rows := rows[margins[rows] < 0]):
            return []
        touched = np.zeros(len(self._waits), bool)
        touched[[self._slots[step] for step in steps]] = True
        return list({self._names[row]: None for row in rows[touched[self._queues[rows]].any(axis=1)].tolist()})

    def _new_row(self) -> int:
        self._names.append("")
        if (rows := len(self._names)) > len(self._queues):
            self._queues, self._budgets, self._passes, self._margins = (
                grown(table, rows) for table in (self._queues, self._budgets, self._passes, self._margins)
            )
        return rows - 1

    def _new_slot(self, step: Step) -> int:
        slot = self._slots[step] = self._free_slots.pop() if self._free_slots else len(self._slots) + 1
        self._waits = grown(self._waits, slot + 1)
        return slot
