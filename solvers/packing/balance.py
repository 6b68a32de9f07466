"""Fill one bin at a time, always with the item whose shape best matches the room left.

First fit lets one resource run out while the others are idle. This is the dot-product rule, over a moving
window of items.
"""

import numpy as np

from nfweave.models.compiled import Floats, Ints, kernel
from nfweave.solvers.budget import Budget
from nfweave.solvers.packing.instance import Instance, Layout

# The window is as wide as this many looks at a size allow.
_LOOKS = 3e8


def balanced(instance: Instance, charges: Floats, rng: np.random.Generator, budget: Budget) -> Layout:
    """Each item goes to the type where its charge is least, or is left out if that type's bins run out."""
    items, resources = len(instance.kind_of), instance.capacity.shape[1]
    window = int(min(max(_LOOKS / items / (resources + 4), 32), 2000))
    order = rng.permutation(items)
    wish = charges.argmin(axis=1)[instance.kind_of[order]]
    bin_of, types = np.full(items, -1), np.zeros(0, np.int64)
    for t in np.unique(wish).tolist():
        queue = order[wish == t]
        kinds = instance.kind_of[queue]
        shares = instance.shares[kinds, t]
        # The room in a resource counts for as much as that resource is in demand.
        pull = shares * np.square(shares.mean(axis=0)) / np.maximum(instance.capacity[t], 1)
        pull /= np.sqrt(shares.sum(axis=1, keepdims=True)) + 1e-9
        places = np.full(len(queue), -1)
        width = min(window, len(queue))
        bins = _fill(instance.sizes[kinds, t], pull, instance.capacity[t], int(instance.count[t]), width, places)
        bin_of[queue] = np.where(places < 0, -1, places + len(types))
        types = np.append(types, np.full(bins, t))
        budget.spend(1e-4 + (len(queue) + bins) * (2e-7 + 2.5e-10 * width * (resources + 4)))
    return Layout(bin_of, types)


@kernel
def _fill(sizes: Ints, pull: Floats, capacity: Ints, most: int, width: int, places: Ints) -> int:
    """Returns the number of bins used. Every item must fit in an empty bin."""
    items, resources = sizes.shape
    size, weight = np.zeros((resources, width), np.int64), np.zeros((resources, width))
    seated, score, room = np.zeros(width, np.int64), np.zeros(width), np.zeros(resources, np.int64)
    bins = waiting = 0
    for item in range(items + width):
        seat = waiting
        if item >= width:
            while True:
                seat, best = -1, -1.0
                for s in range(waiting):
                    score[s] = 0.0
                for r in range(resources):
                    left, needs, pulls = room[r], size[r], weight[r]
                    for s in range(waiting):
                        score[s] += pulls[s] * left if needs[s] <= left else -np.inf
                for s in range(waiting if bins else 0):
                    if score[s] > best:
                        seat, best = s, score[s]
                if seat >= 0:
                    break
                if bins == most:
                    return bins
                bins += 1
                for r in range(resources):
                    room[r] = capacity[r]
            places[seated[seat]] = bins - 1
            for r in range(resources):
                room[r] -= size[r, seat]
            waiting -= 1
        # The next item takes the empty seat. When there are no more, the last one waiting does.
        seated[seat] = item if item < items else seated[waiting]
        waiting += item < items
        for r in range(resources):
            size[r, seat], weight[r, seat] = sizes[seated[seat], r], pull[seated[seat], r]
    return bins
