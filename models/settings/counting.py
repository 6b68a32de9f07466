"""Settings of the blocks that count packets: the monitor, the two detectors and the rate limiter."""

from typing import Annotated, Any, Self

from pydantic import Field, model_validator

from nfweave.models.errors import BadValueError
from nfweave.models.fields import Capacity, Duration
from nfweave.models.settings.base import Settings
from nfweave.models.units import MILLISECOND, MINUTE, SECOND

MAX_HALF_OPEN = 10_000
MAX_BURST_BYTES = 10**12
_LEAST_DEFAULT_BURST = 20_000  # two jumbo frames
_SHORTEST_WINDOW = 10 * MILLISECOND
_OFF_BEAT = 0.618
"""A client tries again after whole seconds, and with windows of a second would find the limit reached each time."""


class _Counting(Settings):
    def for_device(self, bps: int) -> dict[str, Any]:
        return dict(self)


class MonitorConfig(_Counting):
    idle_timeout: Duration = MINUTE
    """A flow with no packet for this long is forgotten. Default: 1min."""


class ElephantConfig(MonitorConfig):
    elephant_bytes: Annotated[int, Field(ge=1, le=10**15)] = 10**7
    """A flow is an elephant once it has carried this much, both ways together. Default: 10,000,000."""


class SynFloodConfig(_Counting):
    half_open: Annotated[int, Field(ge=1, le=MAX_HALF_OPEN)] = 1000
    """SYNs are suspect while their destination has this many unfinished handshakes. Default: 1,000."""
    budget: Annotated[int, Field(ge=0, le=MAX_HALF_OPEN)] = 1000
    """How many more it may have before suspect SYNs are dropped. Default: 1,000."""
    window: Duration = SECOND
    """Counts start afresh after this long: at least 10ms. Default: 1s."""
    limit: Annotated[int, Field(ge=1, le=MAX_HALF_OPEN)] | None = None
    """Takes the place of `half_open`, and keeps `budget` for SYNs that come again. The service sets it in a flood."""

    def for_device(self, bps: int) -> dict[str, Any]:
        if self.limit is None:
            return {"half_open": self.half_open, "budget": self.budget, "retries": 0, "window": self.window}
        window = max(round(self.window * _OFF_BEAT), _SHORTEST_WINDOW)
        half_open = max(self.limit * window // self.window, 1)
        return {"half_open": half_open, "budget": 0, "retries": self.budget, "window": window}

    @model_validator(mode="after")
    def _window_holds_a_handshake(self) -> Self:
        if self.window < _SHORTEST_WINDOW:
            raise BadValueError("the window is too short", "use 10ms or more", "window")
        return self


class RateLimiterConfig(Settings):
    rate: Capacity | None = None
    """Forward. Default: what the chain has reserved, in one bucket for both directions."""
    reverse_rate: Capacity | None = None
    """The way back. Default: the same as `rate`."""
    burst_bytes: Annotated[int, Field(ge=64, le=MAX_BURST_BYTES)] | None = None
    """The size of each bucket. Default: 100 ms of its rate, and at least 20,000."""

    @model_validator(mode="after")
    def _rate_comes_first(self) -> Self:
        if self.reverse_rate and not self.rate:
            raise BadValueError("reverse_rate is given without rate", "add rate: ...", "reverse_rate")
        return self

    def for_device(self, bps: int) -> dict[str, Any]:
        """With one bucket, both directions share it."""
        if not (self.rate or bps):
            raise BadValueError("the rate limiter has no rate, and none is reserved", "add rate: ... to its config")
        rates = [self.rate, self.reverse_rate or self.rate] if self.rate else [bps]
        return {"buckets": [{"rate": rate, "burst_bytes": self._burst(rate)} for rate in rates]}

    def _burst(self, rate: int) -> int:
        return self.burst_bytes or min(max(rate // 8 // 10, _LEAST_DEFAULT_BURST), MAX_BURST_BYTES)
