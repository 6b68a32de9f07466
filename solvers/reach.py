"""What a chain's latency bound rules out, whatever else is on the network."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from nfweave.models.chains import Chain
from nfweave.models.compiled import Flags, Ints
from nfweave.solvers.chaining.distances import UNREACHABLE
from nfweave.solvers.chaining.empty import EmptyNetwork


@dataclass(frozen=True)
class Reach:
    propagation: int
    """On the shortest path, or UNREACHABLE."""
    runs: Flags
    """By function and group: a device there is large enough to run it, and is connected to the chain's ends."""
    least_latency: int
    """No route is faster, even without queueing."""
    allowed: Flags
    """Those of `runs` that could be on a route within the bound."""
    needs_hardware: bool

    @property
    def hopeless(self) -> bool:
        return self.least_latency >= UNREACHABLE or not self.allowed.any(axis=1).all()


class Reaches:
    def __init__(self, empty: EmptyNetwork) -> None:
        self._empty = empty
        self._delays = lru_cache(256)(self._function_delays)

    def __call__(self, chain: Chain) -> Reach:
        inventory, distances = self._empty.inventory, self._empty.distances
        groups = inventory.tables.groups
        to_exit = distances.latency(chain.exits)
        propagation = int(to_exit[inventory.site_index[chain.source]])
        bound = chain.max_latency or UNREACHABLE - 1
        through = (distances.latency((chain.source,)) + to_exit)[groups["site"]] + groups["latency"]
        delays = self._delays(chain.functions)
        runs = (delays < UNREACHABLE) & (through < UNREACHABLE)
        quickest = np.where(runs, delays, UNREACHABLE).min(axis=1, initial=UNREACHABLE)
        latency = np.where(runs, delays - quickest[:, None] + through, UNREACHABLE) + quickest.sum()
        least = int(latency.min(axis=1, initial=UNREACHABLE).max(initial=propagation))
        allowed = latency <= bound
        software = np.where(allowed & (groups["kind"] == 0), delays, UNREACHABLE).min(axis=1, initial=UNREACHABLE)
        return Reach(
            propagation,
            runs,
            least,
            allowed if least <= bound else np.zeros((max(len(allowed), 1), len(groups)), bool),
            needs_hardware=propagation + int(software.sum()) > bound,
        )

    def _function_delays(self, functions: tuple[str, ...]) -> Ints:
        """By function and group: its fixed latency there, or UNREACHABLE where it cannot run."""
        inventory = self._empty.inventory
        tables = inventory.tables
        first = np.array([inventory.profile_index(name, 0) for name in functions], np.int64)
        numbers = first[:, None] + tables.groups["kind"]
        capacity = tables.capacity[tables.groups["type"]]
        least_needs = tables.needs[numbers] + (tables.needs_per_gbps[numbers] > 0)
        runs = (tables.profiles["limit"][numbers] > 0) & (least_needs <= capacity).all(axis=2)
        return np.where(runs, tables.profiles["latency"][numbers], UNREACHABLE)
