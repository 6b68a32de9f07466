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
        form, delays = self._empty.forms(chain), self._delays(chain.functions)
        runs = (delays < UNREACHABLE) & (through < UNREACHABLE) & (form.profiles["limit"][:, groups["kind"]] > 0)
        usable = runs & self._permitted(chain)

        def least_delays(where: Flags) -> tuple[Ints, int]:
            """The least for each function's parallel stage, and for all the stages."""
            quickest = np.where(where, delays, UNREACHABLE).min(axis=1, initial=UNREACHABLE)
            by_stage = np.zeros(len(delays) + 1, np.int64)
            np.maximum.at(by_stage, form.stages, quickest)
            return by_stage[form.stages][:, None], int(by_stage.sum())

        stage, total = least_delays(usable)
        latency = np.where(usable, np.maximum(delays - stage, 0) + through + total, UNREACHABLE)
        least = int(latency.min(axis=1, initial=UNREACHABLE).max(initial=propagation))
        allowed = latency <= bound if least <= bound else np.zeros((max(len(delays), 1), len(groups)), bool)
        in_software = propagation + least_delays(allowed & (groups["kind"] == 0))[1] if least <= bound else least
        return Reach(propagation, runs, least, allowed, needs_hardware=in_software > bound)

    def _permitted(self, chain: Chain) -> Flags:
        """By function and group: what its pins and its avoided sites leave."""
        inventory = self._empty.inventory
        sites = inventory.tables.groups["site"]
        permitted: Flags = np.ones((1, len(sites)), bool)
        if chain.pin:
            permitted = self._empty.forms.may_run(chain)[:, sites] > 0
        if chain.avoid:
            permitted &= ~np.isin(sites, [inventory.site_index[site] for site in chain.avoid])
        return permitted

    def _function_delays(self, functions: tuple[str, ...]) -> Ints:
        """By function and group: its fixed latency there, or UNREACHABLE where it cannot run."""
        inventory = self._empty.inventory
        tables = inventory.tables
        first = np.array([inventory.profile_index(name, 0) for name in functions], np.int64)
        numbers = first[:, None] + tables.groups["kind"]
        capacity = tables.capacity[tables.groups["type"]]
        runs = (tables.profiles["limit"][numbers] > 0) & (tables.least_needs(numbers) <= capacity).all(axis=2)
        return np.where(runs, tables.profiles["latency"][numbers], UNREACHABLE)
