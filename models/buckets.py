"""Token buckets, for whatever is held to a rate."""

import math
import time

_MOST_BUCKETS = 100_000


class Buckets:
    """A token bucket for each key, held as the time at which it will be full again."""

    def __init__(self, rate: float, burst: float) -> None:
        self._step = 1 / rate
        self._slack = (max(burst, 1) - 1) / rate
        self._full: dict[str, float] = {}

    def wait(self, key: str) -> int:
        """Whole seconds until the key may take one. Zero if it may now."""
        return max(math.ceil(self._full.get(key, 0) - self._slack - time.monotonic()), 0)

    def take(self, key: str) -> None:
        """An empty bucket runs up no debt."""
        now = time.monotonic()
        # The key goes to the end, so the first is always the one that has been idle longest.
        full = self._full.pop(key, 0)
        self._full[key] = min(max(full, now), now + self._slack) + self._step
        if len(self._full) > _MOST_BUCKETS:
            del self._full[next(iter(self._full))]
