"""The tables that one search over stages reads and writes."""

from typing import NamedTuple

import numpy as np

from nfweave.models.compiled import Floats, Ints, Records

NO_ROUTE = -1
OUT_OF_LABELS = -2

# Marks on queues, devices, groups and sites.
BANNED = 1
SHUNNED = 2
"""Used only where nothing else will do."""
COUNTED = 4
"""Its risk is already borne by the chain."""
AVOIDED = 8
"""Like SHUNNED, but it weighs less."""
FREE = 16
"""A group whose next device is priced as if it were bought already."""
EXIT = 32

REQUEST = np.dtype(
    [
        *((name, "i8") for name in ("source", "rate", "rate_back", "packets", "packets_back", "flows")),
        ("barred_profile", "i8"),
        ("bound", "i8"),
        ("grain", "i8"),  # a dearer label must be faster by more than this
        ("headroom", "i8"),  # the most that a link's wait is taken to grow later
        ("risk_limit", "f8"),  # infinite if availability is of no concern
        ("switch_risk", "f8"),
        ("spend_limit", "f8"),  # no dearer device is bought
        ("crowd", "?"),  # may go beyond the allowances of earlier bookings
        ("ignore_links", "?"),
        ("together", "?"),  # one device must run all the functions
        ("by_device", "?"),  # labels that last stopped at different devices are never compared
        *(
            (name, "f8")
            for name in (
                "per_ns",
                "per_risk",
                "per_shunned",
                "per_money",
                "per_link",
                "per_spare",
                "per_scarce",
                "per_congestion",
            )
        ),
        ("serial", "i8"),  # tells this search's cached figures from earlier ones
        ("labels", "i8"),
        ("waiting", "i8"),
        ("steps", "i8"),  # work done, for the budget
        ("furthest", "i8"),  # the last stage that was reached
        ("crowded", "?"),  # an allowance closed some queue
        ("coarse", "?"),  # the grain or the headroom may have cost a route
    ],
    align=True,
)
PRICE = np.dtype([(name, "f8") for name in ("owned", "bought", "whole", "stop")])
"""For each group: to start an owned device, to buy one, to fill one, and to run one function there."""

LABEL = np.dtype(
    [
        ("cost", "f8"),
        ("risk", "f8"),
        ("there", "i8"),
        ("back", "i8"),
        ("parent", "i8"),
        ("stop", "i8"),  # the latest label on this path that ran a function
        ("stage", "i8"),
        ("site", "i8"),
        ("queue", "i8"),  # -2 - i for the instance that this path adds for function i
        ("device", "i8"),  # NONE on a link; -2 - i for the device that this path starts for function i
        ("group", "i8"),
        ("slowest", "i8"),  # the longest latency among the functions that its last one runs beside
        ("rival", "i8"),  # the label settled before it at the same site and stage
    ]
)
CROSSING = np.dtype([("serial", "i8"), ("there", "i8"), ("back", "i8"), ("cost", "f8"), ("tight", "?")], align=True)
CHOICE = np.dtype([(name, "i8") for name in ("serial", "snug", "snug_wait", "quick", "quick_wait")])
"""The two instances on a device worth sharing for a function: the fullest with room, and the quickest."""
STATE = np.dtype([("settled", "i8"), ("cheapest", "i8")])


class Search(NamedTuple):
    request: Records
    stops: Records
    services: Ints
    floors: Ints
    may_run: Records
    """By function and site; empty if anywhere will do."""
    to_exit: Ints
    """Each site's least propagation delay to an exit."""
    to_finish: Ints
    """Each stage's least delay in the functions that remain."""
    queue_marks: Records
    device_marks: Records
    site_marks: Records
    group_marks: Records
    credits: Ints
    """For a backup: the bit/s on each queue that it may use without adding to the reserve. Devices'
    follow in reverse, so that -1 - device finds them."""
    prices: Records
    tolls: Floats
    """By arc: a further price on its congestion, for having been in the way of refused chains."""
    labels: Records
    heap: Ints
    states: Records
    crossings: Records
    choices: Records
    fresh_waits: Ints
    """By function and kind: the wait in an instance that carries nothing else."""
    idle_curve: Ints
