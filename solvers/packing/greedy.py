"""First fit, under several orders of items and preferences among types."""

from typing import Any, cast

import numpy as np

from nfweave.models.compiled import Flags, Floats, Ints, kernel_in_place
from nfweave.solvers.packing.instance import Instance, Layout

# Below this many steps, interpreting the kernel is quicker than loading its machine code.
_INTERPRETED_STEPS = 20_000


def textbook(instance: Instance) -> Layout:
    """Largest first, into the first bin with room, or else a new bin of the cheapest type."""
    order = np.argsort(-_bulk(instance), kind="stable")
    return _fit(instance, order, instance.cost + instance.fees, instance.fits, len(instance.kind_of))[0]


def _bulk(instance: Instance) -> Floats:
    """[kinds]: how large an item is, on the type where it is smallest."""
    return np.asarray(np.where(instance.fits, instance.shares.sum(axis=2), np.inf).min(axis=1))


def _fit(instance: Instance, order: Ints, dislike: Floats, joins: Flags, window: int) -> tuple[Layout, int]:
    items = len(instance.kind_of)
    most = min(items, int(instance.count.sum()))
    bin_of, types = np.full(items, -1), np.zeros(most, np.int64)
    room = np.zeros((most, instance.capacity.shape[1]), np.int64)
    small = (len(order) * most // 4 + items) * room.shape[1] <= _INTERPRETED_STEPS
    run = getattr(cast(Any, _first_fit), "py_func", _first_fit) if small else _first_fit
    bins, steps = run(
        instance.sizes,
        instance.capacity,
        instance.demand,
        np.cumsum(instance.demand),
        order,
        np.where(instance.fits, dislike, np.inf),
        joins,
        window,
        instance.count.copy(),
        room,
        bin_of,
        types,
    )
    return Layout(bin_of, types[:bins]), steps


@kernel_in_place
def _first_fit(
    sizes: Ints,
    capacity: Ints,
    demand: Ints,
    ends: Ints,
    order: Ints,
    dislike: Floats,
    joins: Flags,
    window: int,
    spare: Ints,
    room: Ints,
    bin_of: Ints,
    types: Ints,
) -> tuple[int, int]:
    """Each kind tries the last `window` bins, where `joins` lets it, then opens the type it dislikes least."""
    resources = room.shape[1]
    bins = steps = 0
    for kind in order:
        left = demand[kind]
        at = max(bins - window, 0)
        while left > 0:
            steps += 1
            opened = at == bins
            if opened:
                choice, least = -1, np.inf
                for t in range(len(spare)):
                    if spare[t] > 0 and dislike[kind, t] < least:
                        choice, least = t, dislike[kind, t]
                if choice < 0:
                    break
                spare[choice] -= 1
                types[at] = choice
                for r in range(resources):
                    room[at, r] = capacity[choice, r]
                bins += 1
            t = types[at]
            if opened or joins[kind, t]:
                copies = left
                for r in range(resources):
                    if sizes[kind, t, r] > room[at, r]:
                        copies = 0
                        break
                if copies > 0:
                    for r in range(resources):
                        if sizes[kind, t, r] > 0:
                            copies = min(copies, room[at, r] // sizes[kind, t, r])
                    for r in range(resources):
                        room[at, r] -= copies * sizes[kind, t, r]
                    for _ in range(copies):
                        bin_of[ends[kind] - left] = at
                        left -= 1
            at += 1
    return bins, steps
