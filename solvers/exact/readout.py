"""Books a detailed model's solution on a fresh ledger, which has the last word on it."""

from collections.abc import Sequence
from fractions import Fraction

import numpy as np

from nfweave.solvers.budget import Budget
from nfweave.solvers.chaining.legs import Choice
from nfweave.solvers.exact.model import Model
from nfweave.solvers.exact.placement import Host
from nfweave.solvers.plugins.paths import Paths, hop_graph
from nfweave.solvers.solution import Solution


def booked(model: Model, values: Sequence[float], budget: Budget) -> Solution | None:
    """Free links leave the engine no reason to go straight, so the fastest paths that cost no more are tried first."""
    return _Readout(model, values, budget).book(straight=True) or _Readout(model, values, budget).book(straight=False)


class _Readout:
    def __init__(self, model: Model, values: Sequence[float], budget: Budget) -> None:
        self._model = model
        self._values = values
        self._inventory = model.inventory
        self._graph = hop_graph(model.inventory)
        self._fastest = Paths(self._graph, ())
        self._solution = Solution(
            model.task.empty, model.task.fixed, list(self._inventory.scenario.chains.values()), budget
        )

    def book(self, *, straight: bool) -> Solution | None:
        stops = self._place()
        for number, entry in enumerate(self._model.chains):
            for exit_site in self._chosen(self._model.exits[number]):
                site, path = entry.chain.source, []
                for segment in range(len(entry.chain.functions) + 1):
                    target, *queue = stops.get((number, segment), (exit_site,))
                    name = self._inventory.sites[target]
                    path += self._arcs(self._model.flows[number, segment], site, name, straight=straight) + queue
                    site = name
                if not self._solution.adopt(entry.chain, [Choice(Fraction(1), np.array(path, np.int64))]):
                    return None
        return self._solution if (self._solution.ledger.accounts.free >= 0).all() else None

    def _chosen(self, variables: dict[int, int]) -> list[int]:
        return [key for key, variable in variables.items() if self._values[variable] > 0.5]

    def _place(self) -> dict[tuple[int, int], tuple[int, ...]]:
        """Holds the fixed instances, and gives each stop its site and its queue."""
        ledger, placement = self._solution.ledger, self._model.placement
        devices: dict[Host, int] = {}
        for host in placement.hosts:
            if self._values[host.used] > 0.5:
                devices[host] = ledger.spare_device(host.group, set(devices.values()))
                for item in self._chosen(host.items):
                    self._solution.hold_fixed(item, devices[host])
        stops: dict[tuple[int, int], tuple[int, ...]] = {}
        queues: set[int] = set()
        for pool in placement.pools:
            if members := [stop for stop, variable in pool.members.items() if self._values[variable] > 0.5]:
                queues.add(queue := ledger.spare_instance(devices[pool.host], pool.profile, queues))
                stops |= dict.fromkeys(members, (int(ledger.tables.groups["site"][pool.host.group]), queue))
        return stops

    def _arcs(self, flow: dict[int, int], origin: str, target: str, *, straight: bool) -> list[int]:
        """Leaves out any loops that the flow has beside its path."""
        prices = self._inventory.tables.arcs["price"]
        within = Paths(self._graph, set(range(len(prices))).difference(self._chosen(flow)))
        chosen, fastest = ([arc for arc, _ in paths.hops(origin, target) or ()] for paths in (within, self._fastest))
        return fastest if straight and prices[fastest].sum() <= prices[chosen].sum() else chosen
