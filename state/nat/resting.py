"""Ports that stay claimed after their last flow here, since that flow may have moved to another holder."""

from collections import deque
from functools import reduce
from operator import or_

_GENERATIONS = 4


class Resting:
    def __init__(self, seconds: float, now: float) -> None:
        self._seconds, self._newest, self._turned = seconds, 0, now
        self._older: deque[tuple[float, int]] = deque()
        """Each generation's last moment, and its ports."""

    @property
    def ports(self) -> int:
        return reduce(or_, (ports for _, ports in self._older), self._newest)

    def add(self, ports: int) -> None:
        self._newest |= ports

    def age(self, now: float, heard: float) -> None:
        """Every holder was on time until `heard`. A call adds one generation at most, so an outage counts little."""
        if now - self._turned >= self._seconds / _GENERATIONS:
            self._older.append((now, self._newest))
            self._newest, self._turned = 0, now
        while len(self._older) > _GENERATIONS and self._older[0][0] + self._seconds <= heard:
            self._older.popleft()
