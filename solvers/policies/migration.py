"""When flows may move: once their state has been copied, which each device does at a stated rate.

After Sun, Bi, Zheng and Hu, "HYPER: A Hybrid High-Performance Framework for Network Function Virtualization",
III-B and VII-C.
"""

import math
from collections.abc import Mapping
from typing import NamedTuple

from nfweave.models.control import Migration
from nfweave.models.units import SECOND
from nfweave.solvers.policies.overload import Times


class Schedule(NamedTuple):
    switch: int
    """When traffic takes its new routes. Until then the old instances serve it."""
    keeps_state: bool
    sending_until: Times
    """By device, for the next call."""


def schedule(settings: Migration, ready: int, states: Mapping[str, int], sending_until: Times) -> Schedule:
    """The new instances run from `ready`. `states` is how many entries each device must hand over.

    Devices send at the same time, and each sends one migration after another.
    """
    if not settings.enabled:
        return Schedule(ready, False, sending_until)
    done = {
        device: max(ready, sending_until.get(device, 0)) + math.ceil(count * SECOND / settings.state_rate)
        for device, count in states.items()
        if count
    }
    return Schedule(max(done.values(), default=ready), True, {**sending_until, **done})
