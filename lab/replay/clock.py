"""A capture's times, for the FPGA and the P4 switch."""

from nfweave.lab.replay.targets import CaptureError
from nfweave.models.units import MICROSECOND, SECOND

TICKS = SECOND // MICROSECOND
"""In a second."""
_START, _LONGEST_GAP, _END = 1 << 36, 1 << 40, 1 << 47


class Clock:
    """From a capture's nanoseconds to the board's 48 bits of microseconds. As on a server, it never goes back."""

    def __init__(self) -> None:
        self.now = _START
        self._origin: int | None = None

    def at(self, nanoseconds: int) -> int:
        time = nanoseconds // MICROSECOND
        if self._origin is None or time - self._origin - self.now > _LONGEST_GAP:
            # A longer gap would end no more flows.
            target = self.now + (0 if self._origin is None else _LONGEST_GAP)
            self._origin = (time - target) // TICKS * TICKS
        self.now = max(self.now, time - self._origin)
        if self.now > _END:
            raise CaptureError("the capture spans over four years, which the board's clock cannot count")
        return self.now
