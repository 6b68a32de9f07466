"""Fastest paths between sites, by networkx."""

import math
from collections.abc import Collection, Iterable
from itertools import pairwise

import networkx as nx

from nfweave.models.capacity.inventory import Inventory


class Paths:
    """By propagation latency, without the `blocked` arcs. Each origin is searched when it is first asked for."""

    def __init__(self, graph: "nx.DiGraph[str]", blocked: Collection[int]) -> None:
        self._graph = graph
        self._blocked = blocked
        self._trees: dict[str, tuple[dict[str, float], dict[str, list[str]]]] = {}

    def latencies(self, origin: str) -> dict[str, float]:
        """ns to each site that can be reached."""
        return self._tree(origin)[0]

    def latency(self, origin: str, target: str) -> float:
        """ns, or infinity."""
        return self._tree(origin)[0].get(target, math.inf)

    def nearest(self, origin: str, targets: Iterable[str]) -> str:
        return min(targets, key=lambda target: self.latency(origin, target))

    def links(self, origin: str, target: str) -> list[str] | None:
        """The links' names in order, or None if there is no path."""
        hops = self.hops(origin, target)
        return None if hops is None else [name for _, name in hops]

    def hops(self, origin: str, target: str) -> list[tuple[int, str]] | None:
        """Each link's arc in the ledger, and its name."""
        sites = self._tree(origin)[1].get(target)
        if sites is None:
            return None
        parallels = (self._graph.edges[hop]["links"] for hop in pairwise(sites))
        return [next((arc, name) for _, arc, name in links if arc not in self._blocked) for links in parallels]

    def _tree(self, origin: str) -> tuple[dict[str, float], dict[str, list[str]]]:
        if origin not in self._trees:
            weight = self._open_latency if self._blocked else "latency"
            self._trees[origin] = nx.single_source_dijkstra(self._graph, origin, weight=weight)
        return self._trees[origin]

    def _open_latency(self, _: str, __: str, hop: dict[str, list[tuple[int, int, str]]]) -> int | None:
        return next((latency for latency, arc, _ in hop["links"] if arc not in self._blocked), None)


def hop_graph(inventory: Inventory) -> "nx.DiGraph[str]":
    """Each edge lists its parallel links as (latency, arc, name), fastest first."""
    graph: nx.DiGraph[str] = nx.DiGraph()
    graph.add_nodes_from(inventory.sites)
    for number, link in sorted(enumerate(inventory.links), key=lambda entry: entry[1].latency):
        for arc, (tail, head) in enumerate((link.between, link.between[::-1]), 2 * number):
            if not graph.has_edge(tail, head):
                graph.add_edge(tail, head, latency=link.latency, links=[])
            graph.edges[tail, head]["links"].append((link.latency, arc, link.name))
    return graph
