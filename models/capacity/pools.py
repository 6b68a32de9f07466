"""Spare throughput that backups share. A pool reserves the most that any single failure calls for."""

from collections import Counter

import numpy as np

from nfweave.models.capacity.failures import Elements
from nfweave.models.compiled import Ints, grown


class Pool:
    """One queue's or one device's. A load is a vector that starts with its bit/s."""

    def __init__(self, width: int) -> None:
        self.reserved: Ints = np.zeros(width, np.int64)
        self.causes: Counter[int] = Counter()
        """For each element, how many loads its failure calls on."""
        self.members = 0
        self._rows: dict[int, int] = {}
        self._loads: Ints = np.zeros((0, width), np.int64)

    def post(self, causes: Elements, load: Ints, sign: int) -> Ints:
        """Add or remove a load that the failure of any of `causes` calls on. Returns the change in the reserve."""
        rows = [self._rows.setdefault(cause, len(self._rows)) for cause in causes]
        self._loads = grown(self._loads, len(self._rows))
        self._loads[rows] += sign * load
        self.members += sign
        before = self.reserved
        if sign > 0:
            self.causes.update(causes)
            self.reserved = np.maximum(before, self._loads[rows].max(axis=0))
        else:
            self.causes -= Counter(causes)
            self.reserved = self._loads.max(axis=0)
        change: Ints = self.reserved - before
        return change

    def unclaimed(self, causes: Elements) -> int:
        """The bit/s already reserved that would lie idle after the failure of any of `causes`."""
        rows = [self._rows[cause] for cause in causes if cause in self._rows]
        return int(self.reserved[0] - (max(self._loads[rows, 0].tolist()) if rows else 0))
