"""When a silent part counts as dead, and when its chains run again. `solvers/recovery.py` finds their routes."""

from typing import NamedTuple

from nfweave.models.control import Failover
from nfweave.solvers.policies.overload import Times


class Verdict(NamedTuple):
    dead: frozenset[str]
    review: int | None
    """When the next part would be, if it stays silent."""


class Resumption(NamedTuple):
    switch: int
    keeps_state: bool


def verdict(settings: Failover, now: int, silent_since: Times) -> Verdict:
    """A part that is back within the detection time moves nothing."""
    due = {part: since + settings.detection for part, since in silent_since.items() if settings.enabled}
    return Verdict(
        frozenset(part for part, time in due.items() if time <= now),
        min((time for time in due.values() if time > now), default=None),
    )


def resumption(settings: Failover, now: int, *, on_backup: bool) -> Resumption:
    """A backup is running and has the flows' state. A new route must be set up, and starts without it."""
    return Resumption(now, True) if on_backup else Resumption(now + settings.reroute, False)
