"""The fluid model's compiled passes over every route. A course is one route, and its ledger entries follow in order."""

import numpy as np

from nfweave.models.capacity.accounts import BACK, NONE, THERE
from nfweave.models.capacity.queueing import THETAS, effective_load, shift_for, tail_wait
from nfweave.models.compiled import Flags, Floats, Ints, Records, kernel, kernel_in_place

COURSE = np.dtype(
    [
        *((name, "i8") for name in ("source", "traffic", "entries", "fixed", "bound")),
        *((name, "f8") for name in ("rate", "rate_back", "packet_bits", "max_loss")),
    ]
)
FLOW = np.dtype([("passes", "f8"), *((name, "f8") for name in ("arriving", "bits", "work", "packets"))])
"""For each queue or device: the share that it lets through, then the bit/s that arrive. The rest are a queue's, after
its device's drops."""


@kernel_in_place
def pour(
    courses: Records,
    entries: Records,
    factors: Floats,
    stretch: Floats,
    hosts: Ints,
    queues: Records,
    devices: Records,
    rates: Floats,
    delivered: Floats,
) -> None:
    """Adds the traffic to `queues` and `devices`, and to `rates` by entry. `delivered` is by course and direction."""
    first = 0
    for number in range(len(courses)):
        course = courses[number]
        for way in range(2):
            sent, left = factors[number] * (course.rate_back if way else course.rate), 1.0
            for step in range(course.entries if sent else 0):
                index = first + (course.entries - 1 - step if way else step)
                entry = entries[index]
                if not entry.ways & (BACK if way else THERE):
                    continue
                # A function on a branch gets only a share.
                share = entry.rate / (course.rate + course.rate_back) if entry.ways == THERE | BACK else 1.0
                queue = queues[entry.queue]
                queue.arriving += sent * left * share
                if entry.visit:
                    devices[hosts[entry.queue]].arriving += sent * left
                    left *= devices[hosts[entry.queue]].passes
                rate = sent * left * share if queue.passes else 0.0
                rates[index] += rate
                queue.bits += rate
                queue.work += rate * stretch[course.traffic, entry.service]
                queue.packets += rate / course.packet_bits
                left *= 1 - share * (1 - queue.passes)
            delivered[number, way] = left
        first += course.entries


@kernel
def tail_waits(courses: Records, entries: Records, rates: Floats, curves: Floats, count: int) -> Floats:
    """By queue. `curves` is by traffic and service. Entries that load a queue alike are added up first."""
    latest, kinds = np.full(count, NONE), np.empty((len(entries), 4), np.int64)
    totals, known, index = np.zeros(len(entries)), 0, 0
    for course in courses:
        for _ in range(course.entries):
            entry = entries[index]
            kind = latest[entry.queue]
            while kind != NONE and (kinds[kind, 0], kinds[kind, 1], kinds[kind, 2]) != (
                course.traffic,
                entry.service,
                entry.passes,
            ):
                kind = kinds[kind, 3]
            if kind == NONE:
                kind, known = known, known + 1
                kinds[kind] = course.traffic, entry.service, entry.passes, latest[entry.queue]
                latest[entry.queue] = kind
            totals[kind] += rates[index]
            index += 1
    waits, present = np.zeros(count), np.zeros(len(THETAS), np.int64)
    for queue in np.flatnonzero(latest != NONE):
        present[:], kind = 0, latest[queue]
        while kind != NONE:
            curve, rate = (
                curves[kinds[kind, 0], kinds[kind, 1], shift_for(kinds[kind, 2]) :],
                int(min(totals[kind], 1e18)),
            )
            for point in range(len(present)):
                present[point] += effective_load(curve, point, rate)
            kind = kinds[kind, 3]
        waits[queue] = tail_wait(present, THETAS, 0)
    return waits


@kernel
def late_courses(courses: Records, entries: Records, waits: Floats) -> Flags:
    late, index = np.zeros(len(courses), np.bool_), 0
    for number in range(len(courses)):
        course, there, back = courses[number], 0.0, 0.0
        for entry in entries[index : index + course.entries]:
            there += (waits[entry.queue] + entry.own) * (entry.ways & THERE > 0)
            back += (waits[entry.queue] + entry.own) * (entry.ways & BACK > 0)
        late[number] = course.fixed + max(there, back) > course.bound
        index += course.entries
    return late
