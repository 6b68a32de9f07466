"""Move the contents of each bin, whole, to the cheapest and then lowest type that holds them."""

import numpy as np

from nfweave.solvers.packing.instance import Instance, Layout


def retype(instance: Instance, layout: Layout) -> Layout:
    if len(instance.cost) == 1 or not len(layout.types):
        return layout
    items = np.argsort(layout.bin_of, kind="stable")[(layout.bin_of < 0).sum() :]
    kinds = instance.kind_of[items]
    starts = np.searchsorted(layout.bin_of[items], np.arange(len(layout.types)))
    price = instance.cost + np.add.reduceat(instance.fees[kinds], starts)
    now = price[np.arange(len(starts)), layout.types]
    types, spare = layout.types.copy(), instance.spare(layout.types)
    for new in np.argsort(instance.cost, kind="stable"):
        better = (price[:, new] < now) | ((price[:, new] == now) & (new < types))
        if spare[new] == 0 or not better.any():
            continue
        better &= np.logical_and.reduceat(instance.fits[kinds, new], starts)
        # A sum that passes the rough test cannot overflow in the exact one.
        better &= (np.add.reduceat(instance.shares[kinds, new], starts) < 1.5).all(axis=1)
        load = np.add.reduceat(instance.sizes[kinds, new].view(np.uint64), starts)
        better &= (load <= instance.capacity[new].astype(np.uint64)).all(axis=1)
        movers = np.flatnonzero(better)
        movers = movers[np.argsort(price[movers, new] - now[movers], kind="stable")[: spare[new]]]
        types[movers], now[movers] = new, price[movers, new]
        spare = instance.spare(types)
    return Layout(layout.bin_of, types)
