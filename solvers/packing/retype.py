"""Move the contents of each bin, whole, to the cheapest and then lowest type that holds them."""

import numpy as np

from nfweave.solvers.budget import Budget
from nfweave.solvers.packing.instance import Instance, Layout


def retype(instance: Instance, layout: Layout, budget: Budget) -> Layout:
    if len(instance.cost) == 1 or not len(layout.types):
        return layout
    items = np.argsort(layout.bin_of, kind="stable")[(layout.bin_of < 0).sum() :]
    kinds, held = instance.kind_of[items], np.bincount(layout.bin_of[items])
    price = instance.cost + np.add.reduceat(instance.fees[kinds], np.cumsum(held) - held)
    now = price[np.arange(len(held)), layout.types]
    price[~np.logical_and.reduceat(instance.fits[kinds], np.cumsum(held) - held)] = np.inf
    budget.spend(len(instance.cost) * (6e-6 + 8e-9 * len(items)))
    types, spare = layout.types.copy(), instance.spare(layout.types)
    for new in np.argsort(instance.cost, kind="stable"):
        better = (price[:, new] < now) | ((price[:, new] == now) & (new < types))
        if spare[new] == 0 or not better.any():
            continue
        movers = np.flatnonzero(better)
        sizes = instance.sizes[kinds[np.repeat(better, held)], new].view(np.uint64)
        starts, capacity = np.cumsum(held[movers]) - held[movers], instance.capacity[new].astype(np.uint64)
        # A sum that passes the rough test has not overflowed in the exact one.
        fit = np.add.reduceat(sizes, starts, dtype=float) <= 1.5 * capacity
        movers = movers[(fit & (np.add.reduceat(sizes, starts) <= capacity)).all(axis=1)]
        movers = movers[np.argsort(price[movers, new] - now[movers], kind="stable")[: spare[new]]]
        types[movers], now[movers] = new, price[movers, new]
        spare = instance.spare(types)
        budget.spend(3e-5 + 3e-8 * len(sizes) + 6e-9 * sizes.size)
    return Layout(layout.bin_of, types)
