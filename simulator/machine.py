"""The tables that the kernel works on."""

from typing import NamedTuple

import numpy as np

from nfweave.models.compiled import Ints, Records

LOST = -1
NEVER = 1 << 62
DONE, NEEDS_PACKETS, NEEDS_CHUNKS, NEEDS_RINGS, NEEDS_FATES = range(5)

EPOCH_BITS = 11
"""An epoch is one turn of the wheel: 2**EPOCH_BITS buckets."""
CHUNK = 32

PACKET = np.dtype(
    [
        ("time", "i8"),
        ("birth", "i8"),
        ("next", "i4"),  # in its bucket or the free list
        ("step", "i4"),
        ("size", "i4"),  # in a fork's record: the copies still awaited, negated once one is lost
        ("fork", "i4"),  # the record of the fork that made this copy, or END
        ("serial", "i8"),
    ]
)
SENT = np.dtype([("time", "i8"), ("route", "i4"), ("size", "i4")])
FATE = np.dtype([("serial", "i8"), ("birth", "i8"), ("time", "i8"), ("route", "i4"), ("size", "i4")])
"""`time` is when the packet arrived, or LOST."""
SHELF = np.dtype([("chunk", "i8"), ("count", "i8")])
"""A later epoch's events, in a list of chunks. Only the first chunk may be part full."""
STATE = np.dtype(
    [
        (name, "i8")
        for name in (
            *("now", "shift", "epoch", "due", "pending", "shelved", "serial", "fates", "free_chunk", "spare_chunks"),
            *("free", "spare", "most_copies", "rings_used", "next_change", "count_from", "count_until"),
        )
    ]
)
"""Buckets are 2**shift ps wide. `due` events are in the heap, `pending` ones on the wheel, and `shelved` ones
in chunks. The fabric stays as it is until `next_change`, and
queues count the arrivals from `count_from` to `count_until`."""


class Machine(NamedTuple):
    state: Records
    queues: Records
    steps: Records
    entries: Records
    packets: Records
    wheel: Records
    heap: Records
    shelves: Records
    chunks: Records
    next_chunk: Ints
    rings: Ints
    fates: Records
