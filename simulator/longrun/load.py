"""What each chain sends over time, as a factor on the rate that it reserved."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from nfweave.models.compiled import Floats, Ints
from nfweave.models.parts import matches
from nfweave.models.timeline import Load
from nfweave.models.units import DAY


def daily_factors(daily: Mapping[int, float], times: Any) -> Any:
    return np.interp(times, list(daily), list(daily.values()), period=DAY)


class _Entry:
    def __init__(self, load: Load, names: Sequence[tuple[str, str | None]]) -> None:
        self.daily = load.daily
        self.times = list(load.steps or load.times or ())
        series = list(load.factors.values()) if load.factors else [list((load.steps or {}).values())]
        # Row 0 is for the time before the first step, and the last column for the chains that it leaves alone.
        self._table = np.ones((len(self.times) + 1, len(series) + 1))
        self._table[1:, :-1] = np.array(series, float).T
        own = {name: column for column, name in enumerate(load.factors or ())}
        self.columns = np.array(
            [
                (own.get(name, -1) if own else 0)
                if any(each == group or matches(name, each) for each in load.chains)
                else -1
                for name, group in names
            ],
            np.int64,
        )

    def factors(self, now: int, curve_time: int) -> Floats:
        if self.daily:
            return np.array([daily_factors(self.daily, curve_time), 1.0])
        row: Floats = self._table[np.searchsorted(self.times, now, side="right")]
        return row


class Offered:
    def __init__(self, loads: Sequence[Load], names: Sequence[tuple[str, str | None]]) -> None:
        """`names` has each request's own, and that of its entry in the workload."""
        self._entries = [_Entry(load, names) for load in loads]
        self.changes = sorted({time for entry in self._entries for time in entry.times})
        self.drifts = any(entry.daily for entry in self._entries)
        self.set_time(0, 0)

    def set_time(self, now: int, curve_time: int) -> None:
        """A daily curve is followed in steps, each at its value for `curve_time`."""
        self._now = [entry.factors(now, curve_time) for entry in self._entries]
        self.exceeds = any(factors.max() > 1 for factors in self._now)
        """Whether any chain may be sending more than it reserved."""

    def factors(self, requests: Ints) -> Floats:
        product = np.ones(len(requests))
        for entry, factors in zip(self._entries, self._now, strict=True):
            product *= factors[entry.columns[requests]]
        return product
