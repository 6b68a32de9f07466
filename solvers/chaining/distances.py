"""Shortest distances over an empty network."""

import heapq
from functools import lru_cache

import numpy as np

from nfweave.models.capacity.inventory import Inventory
from nfweave.models.capacity.queueing import UNSTABLE
from nfweave.models.compiled import Floats, Ints, kernel

UNREACHABLE = UNSTABLE


@kernel
def _from_nearest(first_arc: Ints, arcs_out: Ints, heads: Ints, lengths: Floats, origins: Ints) -> Floats:
    distance = np.full(len(first_arc) - 1, float(UNREACHABLE))
    heap = [(0.0, site) for site in origins]
    while heap:
        length, site = heapq.heappop(heap)
        if length < distance[site]:
            distance[site] = length
            for arc in arcs_out[first_arc[site] : first_arc[site + 1]]:
                heapq.heappush(heap, (length + lengths[arc], heads[arc]))
    return distance


class Distances:
    """From each site to the nearest of some sites. Links are alike in both directions."""

    def __init__(self, inventory: Inventory) -> None:
        self._inventory = inventory
        kept = max(2**23 // len(inventory.sites), 16)
        self.latency = lru_cache(kept)(lambda sites: self._measure("latency", sites).astype(np.int64))
        self.risk = lru_cache(kept)(lambda sites: self._measure("risk", sites))
        self.price = lru_cache(kept)(lambda sites: self._measure("price", sites))

    def _measure(self, field: str, sites: tuple[str, ...]) -> Floats:
        tables = self._inventory.tables
        origins = np.array([self._inventory.site_index[site] for site in sites])
        lengths = tables.arcs[field].astype(float)
        return _from_nearest(tables.first_arc, tables.arcs_out, tables.arcs["head"].copy(), lengths, origins)
