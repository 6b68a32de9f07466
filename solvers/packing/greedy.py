"""First fit, under several orders of items and preferences among types."""

from collections.abc import Iterator
from typing import Any, cast

import numpy as np

from nfweave.models.compiled import Flags, Floats, Ints, kernel_in_place
from nfweave.solvers.budget import Budget
from nfweave.solvers.packing.instance import Instance, Layout
from nfweave.solvers.packing.volume import peak_charges

# Below this many steps, interpreting the kernel is quicker than loading its machine code.
_INTERPRETED_STEPS = 20_000
# With more kinds than this, they are dealt into batches that do not look far back, to keep the time linear.
_BATCH = 4000


def textbook(instance: Instance) -> Layout:
    """Largest first, into the first bin with room, or else a new bin of the cheapest type."""
    order = np.argsort(-instance.bulk, kind="stable")
    return _fit(instance, order, instance.cost + instance.fees, instance.fits, len(instance.kind_of))[0]


def decreasing(instance: Instance, budget: Budget) -> Layout:
    """The textbook's packing, unless there are many kinds."""
    return _fit_in_batches(instance, -instance.bulk, instance.cost + instance.fees, instance.fits, budget)


def finish(instance: Instance, layout: Layout, budget: Budget) -> Layout:
    """Put the unplaced items in new bins, of the types where they take the least costly share."""
    items = np.flatnonzero(layout.bin_of < 0)
    if not len(items):
        return layout
    rest = instance.around(layout, items)[0]
    budget.spend(2e-4 + 5e-9 * rest.sizes.size)
    return layout.replacing(items, _fit_in_batches(rest, -rest.bulk, peak_charges(rest), rest.fits, budget))


def variants(instance: Instance, charges: Floats, unplaced: bool, budget: Budget) -> Iterator[Layout]:
    """Packings that send items to the types where their `charges` ([kinds, types]) are low."""
    fits, bulk = instance.fits, instance.bulk
    least = charges.min(axis=1, keepdims=True)
    choosy_first = fits.sum(axis=1) - bulk / (1 + bulk.max())
    yield _fit_in_batches(instance, -bulk, charges, charges <= 1.25 * least, budget)
    yield _fit_in_batches(instance, choosy_first, charges, fits & (instance.fees <= least), budget)
    if unplaced:
        shares = instance.shares.sum(axis=2)
        yield _fit_in_batches(instance, choosy_first, shares, fits, budget)
        yield _fit_in_batches(instance, bulk, shares, fits, budget, dealt=False)


def _fit_in_batches(
    instance: Instance, rank: Floats, dislike: Floats, joins: Flags, budget: Budget, dealt: bool = True
) -> Layout:
    order = np.argsort(rank, kind="stable")
    batches = -(-len(order) // _BATCH)
    if dealt:
        order = order[np.argsort(np.arange(len(order)) % batches, kind="stable")]
    window = len(instance.kind_of) // batches
    if batches > 1:
        window = int(1.5 * (instance.bulk * instance.demand).sum() / batches) + 100
    layout, steps = _fit(instance, order, dislike, joins, window)
    budget.spend(1e-4 + 4e-9 * steps + 2e-7 * len(layout.bin_of) + 1e-8 * dislike.size)
    return layout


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
