"""The tables of a sketch: a plan in floats, in which a queue's wait is looked up from its load.

Queues are numbered as in the ledger, arcs first. After those, each device has the same number of slots for
each function, and a slot with users is an instance. So a device's slots, and a function's on it, are ranges.
"""

from typing import NamedTuple

import numpy as np

from nfweave.models.compiled import Floats, Ints, Records

COPIES = 4
NOW, BEFORE, BEST, HOME = range(COPIES)
"""Of each path, and of each device's group: as they are, before this step, at best, and in an earlier plan."""
LEFT_OUT = -2
FOR_RATE, ONCE = range(2)

ROUTE = np.dtype(
    [
        *((name, "i8") for name in ("chain", "source", "target", "traffic", "first_stop", "end_stop")),
        ("level", "i8"),  # no chain is carried at the expense of one with a lower number
        ("chain_rate", "i8"),
        *((name, "f8") for name in ("rate", "rate_back", "bound")),
        *((name, "f8") for name in ("wire", "wire_back")),  # bit/s with encapsulation
        ("least", "f8"),  # the least latency of its functions
        *((name, "f8") for name in ("room", "room_before")),  # what its bound leaves for waits in instances
        ("move_price", "f8"),  # for being away from home
        *((name, "f8") for name in ("toll", "least_toll")),  # for its links and its move
        ("spread", "f8"),  # the shares of links that it takes, added up
        *((name, "f8") for name in ("penalty", "weight")),  # their product is the charge for leaving it out
        ("rank", "f8"),
        ("placed", "?"),
        ("watched", "?"),  # its instances could fill up so far that it is late
        ("taken", "?"),  # it is part of this step
    ],
    align=True,
)
STOP = np.dtype([("copy", "f8"), *((name, "i8") for name in ("route", "function", "joins", "slot", "next_watcher"))])
DEMAND = np.dtype([*((name, "f8") for name in ("work", "latency", "fee", "flows", "most")), ("service", "i8")])
"""By stop and kind of device. `service` is NONE where it cannot run."""
QUEUE = np.dtype(
    [
        ("work", "f8"),
        ("heft", "f8"),  # the sum of each user's work times the square of its pace
        *((name, "f8") for name in ("tally", "most")),  # a link's bit/s on the wire, or an instance's flows
        ("wait", "f8"),  # kept for instances only
        ("allowance", "f8"),  # the longest wait that no route outside the sketch minds
        ("worth", "f8"),  # of the share of its device that an instance takes
        ("fee", "f8"),
        *((name, "i8") for name in ("service", "users", "device", "first_watcher")),
    ]
)
DEVICE = np.dtype(
    [
        *((name, "f8") for name in ("bits", "limit", "latency", "worth")),
        ("bias", "f8"),  # against it, in this step
        *((name, "i8") for name in ("kind", "site", "users")),
        ("kept", "i8"),  # it serves something outside the sketch, and stays as it is
    ]
)
PACE = np.dtype([(name, "f8") for name in ("square", "own", "longest")])
"""By traffic and service: the square of its wait at half load, its own service time, and the longest wait."""
WAY = np.dtype([("latency", "f8"), ("price", "f8"), ("arrived", "i8")])
"""By target and site. The first targets are the sites themselves, and the rest are sets of exits."""
OPTION = np.dtype([("score", "f8"), ("wait", "f8"), ("slot", "i8"), ("device", "i8")])
FRAME = np.dtype(
    [
        *((name, "f8") for name in ("score", "latency", "slowest")),  # of the stops before
        *((name, "f8") for name in ("rest", "rest_latency")),  # the least for this stop and those after
        *((name, "i8") for name in ("options", "tried")),
    ]
)
REACHED = np.dtype(
    [
        *((name, "f8") for name in ("length", "estimate", "latency")),
        *((name, "i8") for name in ("hops", "arc", "serial")),
    ]
)
STATE = np.dtype(
    [
        ("cost", "f8"),  # of the best copy
        ("unit", "f8"),  # the cheapest device that has a price
        ("slots", "i8"),  # for each function on each device
        ("devices", "i8"),  # none from this one on is in use
        ("taken", "i8"),
        ("serial", "i8"),  # tells one search for a path from earlier ones
        # What this step's insertions go by.
        *((name, "f8") for name in ("noise", "per_share", "per_load", "per_fee", "per_visit", "per_ns")),
        ("barred", "i8"),  # a function on a kind of device, of which no instance is started
        # Work done, for the budget.
        *((name, "i8") for name in ("steps", "hops", "looks", "scans", "branches")),
    ]
)


class Sketch(NamedTuple):
    state: Records
    arcs: Records
    first_arc: Ints
    arcs_out: Ints
    ways: Records
    groups: Records
    capacity: Floats
    """By group and resource."""
    stock: Ints
    """By group: its devices in use."""
    devices: Records
    fleet: Ints
    """By copy and device: its group, or NONE."""
    free: Floats
    tops: Ints
    """By device and function: no slot from this one on has users."""
    queues: Records
    limits: Floats
    """By service: the most work."""
    waits: Floats
    """By service: the wait at even steps of load, over that at half load."""
    paces: Records
    routes: Records
    """Those of one chain are consecutive."""
    stops: Records
    demands: Records
    needs: Floats
    """By stop, kind, FOR_RATE or ONCE, and resource."""
    paths: Ints
    """By copy and route: its queues and then NONE, or else LEFT_OUT."""
    left_out: Ints
    """By copy: the chains of each level, and then their bit/s."""
    taken: Ints
    waiting: Ints
    """The routes that are left out."""
    found: Ints
    options: Records
    frames: Records
    reached: Records
    frontier: Ints
