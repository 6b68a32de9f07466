"""What a chain could get if it had the network to itself."""

import math
from fractions import Fraction
from functools import cached_property

from nfweave.models.capacity.inventory import Inventory
from nfweave.models.capacity.ledger import NO_BOUND, Ledger
from nfweave.models.chains import MAX_ROUTES, Chain
from nfweave.solvers.budget import Budget
from nfweave.solvers.chaining.distances import Distances
from nfweave.solvers.chaining.pricing import FASTEST
from nfweave.solvers.chaining.router import FEW_GROUPS, Limits, Router, flow_of
from nfweave.solvers.chaining.shapes import Forms

_REMEMBERED = 1 << 18


class EmptyNetwork:
    """Answers that depend on the scenario alone, kept for every ledger made from it."""

    def __init__(self, inventory: Inventory) -> None:
        self.inventory = inventory
        self.distances = Distances(inventory)
        self.forms = Forms(inventory)
        self._fewest: dict[tuple[object, ...], int | None] = {}

    @cached_property
    def router(self) -> Router:
        return Router(Ledger(self.inventory), self.distances, self.forms, Budget(math.inf))

    @cached_property
    def bridges(self) -> set[int]:
        """The links that have no way round them."""
        import networkx as nx

        graph: nx.MultiGraph[str] = nx.MultiGraph([link.between for link in self.inventory.links])
        cuts = set(map(frozenset, nx.bridges(graph)))
        return {number for number, link in enumerate(self.inventory.links) if frozenset(link.between) in cuts}

    def bound(self, chain: Chain) -> int:
        return min(chain.max_latency or NO_BOUND, self.inventory.margins.latency.get(chain.name, NO_BOUND))

    def least_risk(self, chain: Chain) -> float:
        """No route without a backup has less."""
        device = self.inventory.tables.groups["risk"].min(initial=math.inf) if chain.functions else 0
        return float(self.distances.risk(chain.exits)[self.inventory.site_index[chain.source]] + device)

    def fewest_routes(self, chain: Chain) -> int | None:
        """Into how many equal shares the chain must be split for one share to fit; None if no number will do.

        Queueing is left out, because a chain is split for want of capacity and not to make it faster.
        """
        rules = chain.avoid, *(chain.pin or {}).items()
        load = chain.rate, chain.rate_back, chain.flows, chain.traffic
        key = chain.source, chain.exits, self.forms(chain), chain.max_latency, *load, *rules
        if key not in self._fewest:
            if len(self._fewest) == _REMEMBERED:
                self._fewest.clear()
            self._fewest[key] = self._count_routes(chain)
        return self._fewest[key]

    def _count_routes(self, chain: Chain) -> int | None:
        by_device = len(self.inventory.tables.groups) <= FEW_GROUPS
        limits = Limits(chain.max_latency or NO_BOUND, exact=True, by_device=by_device)
        queueless = self.inventory.burden(chain.traffic).queueless()

        # A queue that is busy all the time never drains, even where the ceiling allows it.
        whole = Fraction(1001, 1000) if self.inventory.scenario.max_utilization > 0.999 else Fraction(1)

        def carries(routes: int) -> bool:
            return self.router.find(chain, flow_of(chain, whole / routes), limits, FASTEST, queueless) is not None

        if carries(1):
            return 1
        if not carries(MAX_ROUTES):
            return None
        too_few, enough = 1, 2
        while not carries(enough):
            too_few, enough = enough, 2 * enough
        while enough - too_few > 1:
            middle = (too_few + enough) // 2
            too_few, enough = (too_few, middle) if carries(middle) else (middle, enough)
        return enough
