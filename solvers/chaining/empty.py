"""What a chain could get if it had the network to itself."""

import math
from fractions import Fraction
from functools import cached_property, lru_cache

import numpy as np

from nfweave.models.capacity.inventory import UNLIMITED, Inventory
from nfweave.models.capacity.ledger import NO_BOUND, Ledger
from nfweave.models.capacity.queueing import Burden
from nfweave.models.chains import MAX_ROUTES, Chain
from nfweave.models.compiled import Records
from nfweave.models.devices import KINDS
from nfweave.models.traffic import Traffic
from nfweave.solvers.budget import Budget
from nfweave.solvers.chaining.distances import Distances
from nfweave.solvers.chaining.pricing import FASTEST
from nfweave.solvers.chaining.router import Limits, Router, flow_of


class EmptyNetwork:
    """Answers that depend on the scenario alone, kept for every ledger made from it."""

    def __init__(self, inventory: Inventory) -> None:
        self.inventory = inventory
        self.distances = Distances(inventory)
        self._fewest: dict[tuple[object, ...], int | None] = {}
        self._widest = lru_cache(4096)(
            lambda functions: int(self.profiles(functions)["limit"].max(axis=1).min(initial=UNLIMITED))
        )
        self._queueless = lru_cache(256)(self._without_queueing)

    @cached_property
    def router(self) -> Router:
        return Router(Ledger(self.inventory), self.distances, Budget(math.inf))

    def bound(self, chain: Chain) -> int:
        return min(chain.max_latency or NO_BOUND, self.inventory.margins.latency.get(chain.name, NO_BOUND))

    def profiles(self, functions: tuple[str, ...]) -> Records:
        """The profile table's rows, by function and kind."""
        first = np.array([self.inventory.profile_index(name, 0) for name in functions], np.int64)
        rows: Records = self.inventory.tables.profiles[first[:, None] + np.arange(len(KINDS))]
        return rows

    def outgrows_instances(self, chain: Chain) -> bool:
        """A quick sign that one route will not do."""
        return chain.rate + chain.rate_back > self._widest(chain.functions)

    def fewest_routes(self, chain: Chain) -> int | None:
        """Into how many equal shares the chain must be split for one share to fit; None if no number will do.

        Queueing is left out, because a chain is split for want of capacity and not to make it faster.
        """
        ends = chain.source, chain.exits, chain.functions
        key = *ends, chain.rate, chain.rate_back, chain.flows, chain.traffic, chain.max_latency
        if key not in self._fewest:
            self._fewest[key] = self._count_routes(chain)
        return self._fewest[key]

    def carries(self, chain: Chain, routes: int, limits: Limits) -> bool:
        flow = flow_of(chain, Fraction(1, routes))
        return self.router.find(chain, flow, self._queueless(chain.traffic), limits, FASTEST) is not None

    def _count_routes(self, chain: Chain) -> int | None:
        limits = Limits(chain.max_latency or NO_BOUND, exact=True)
        if self.carries(chain, 1, limits):
            return 1
        if not self.carries(chain, MAX_ROUTES, limits):
            return None
        too_few, enough = 1, 2
        while not self.carries(chain, enough, limits):
            too_few, enough = enough, 2 * enough
        while enough - too_few > 1:
            middle = (too_few + enough) // 2
            too_few, enough = (too_few, middle) if self.carries(chain, middle, limits) else (middle, enough)
        return enough

    def _without_queueing(self, traffic: Traffic) -> Burden:
        burden = self.inventory.burden(traffic)
        return burden._replace(own=0 * burden.own, curve=0 * burden.curve)
