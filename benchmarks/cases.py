"""Seeded scenarios for the joint-placement benchmark, as dicts for `nfweave.load`.

They were fixed before any solver was tuned on them. Changing a figure here makes earlier results incomparable.
Prices and speeds are illustrative. A chain's latency bound follows from its class and its own shortest path,
so every chain could be carried alone.
"""

import math
import random
from typing import Any, NamedTuple

import networkx as nx

import nfweave

Case = dict[str, Any]

BACKBONE_GBPS = {"abilene": 100, "geant": 200, "germany50": 240}
"""What each network's own demands are scaled to add up to."""


def _profile(latency_us: int, gbps: int, needs: dict[str, int], **more: Any) -> dict[str, Any]:
    return {"latency": f"{latency_us}us", "throughput": f"{gbps}Gbps", "needs": needs, **more}


FUNCTIONS = {
    "filter": {"server": _profile(40, 10, {"cores": 2}), "fpga": _profile(2, 40, {"luts": 60_000})},
    "translate": {"server": _profile(30, 10, {"cores": 2}), "fpga": _profile(2, 40, {"luts": 90_000})},
    "meter": {"server": _profile(20, 20, {"cores": 1}), "fpga": _profile(1, 40, {"luts": 40_000})},
    "balance": {"server": _profile(20, 20, {"cores": 1})},
    "inspect": {"server": _profile(150, 5, {"cores": 4}, cost=1500)},
    "encrypt": {
        "server": _profile(80, 8, {"cores": 1}, needs_per_gbps={"cores": 0.5}),
        "fpga": _profile(4, 20, {"luts": 150_000}, cost=2000),
    },
}
_HARDWARE_SERVICES = [("filter", "translate"), ("filter", "meter"), ("filter", "encrypt")]
_SERVICES = [
    ("filter", "translate"),
    ("filter", "inspect"),
    ("filter", "inspect", "balance"),
    ("meter", "encrypt"),
    ("filter", "translate", "meter"),
    ("translate", "balance"),
]
_DEVICES = {
    "small": {"kind": "server", "cost": 3000, "monthly_cost": 40, "capacity": {"cores": 8}, "throughput": "25Gbps"},
    "large": {"kind": "server", "cost": 8000, "monthly_cost": 90, "capacity": {"cores": 24}, "throughput": "100Gbps"},
    "fpga": {"kind": "fpga", "cost": 9000, "monthly_cost": 40, "capacity": {"luts": 300_000}, "throughput": "100Gbps"},
}


class _Recipe(NamedTuple):
    sites: int
    chains: int
    hosts: int
    """Sites that offer devices."""
    link_costs: bool = False
    owned: bool = False
    exits: bool = False


_RECIPES = [
    _Recipe(6, 6, 6),
    _Recipe(6, 10, 4, link_costs=True),
    _Recipe(8, 8, 6, owned=True),
    _Recipe(10, 10, 6, exits=True),
    _Recipe(12, 8, 8, link_costs=True, owned=True),
    _Recipe(16, 12, 8),
    _Recipe(20, 10, 10, link_costs=True, exits=True),
    _Recipe(30, 10, 12, owned=True, exits=True),
    _Recipe(40, 8, 14, link_costs=True),
    _Recipe(50, 14, 16, owned=True),
]


def small_cases(seed: int) -> list[Case]:
    """Ten cases of 6 to 50 sites, with few enough chains for an exact model. No chain needs splitting."""
    return [_small_case(recipe, seed, number) for number, recipe in enumerate(_RECIPES)]


def medium_cases(seed: int) -> list[Case]:
    """Like the small ones, with more chains than an exact model can be expected to prove."""
    recipes = [_Recipe(12, 30, 10), _Recipe(25, 35, 14, link_costs=True, owned=True), _Recipe(50, 40, 20, exits=True)]
    return [_small_case(recipe, seed, number) for number, recipe in enumerate(recipes, len(_RECIPES))]


def backbone_case(name: str, seed: int) -> Case:
    """An SNDlib network with its own demands. The seed deals them their services and SLA classes."""
    name = name.removeprefix("sndlib/")
    rng = random.Random(f"{name} {seed}")
    topology = {"source": f"sndlib/{name}", "link_capacity": "200Gbps", "source_capacities": "ignore"}
    demands = nfweave.load({"topology": topology, "demands": {"unit": "kbps", "functions": []}})
    scale = BACKBONE_GBPS[name] * 1000 / sum(chain.rate for chain in demands.chains.values())
    slas = _Slas(nx.Graph(demands.network.to_networkx()), rng)
    chains = []
    for demand in demands.chains.values():
        (grade,) = rng.choices(["hardware", "nearby", "relaxed"], [1, 3, 6])
        chain = slas.chain(demand.name, demand.source, list(demand.exits), grade)
        chains.append(chain | {"rate": f"{max(round(demand.rate * scale), 1)}Mbps", "reverse_rate": "0Mbps"})
    counts = {"small": 8, "large": 8, "fpga": 4}
    return {
        "name": f"{name}-{seed}",
        "seed": seed,
        "topology": topology,
        "devices": [{"name": each, "sites": "all", "count": counts[each], **_DEVICES[each]} for each in _DEVICES],
        "functions": FUNCTIONS,
        "chains": chains,
    }


def _small_case(recipe: _Recipe, seed: int, number: int) -> Case:
    rng = random.Random(f"small {number} {seed}")
    graph = _regional_network(recipe.sites, rng)
    sites = list(graph)
    hosts = rng.sample(sites, recipe.hosts)
    slas = _Slas(graph, rng)
    traffic = {"packet_size": rng.choice([500, 1000, 1500])}
    chains = []
    for index in range(recipe.chains):
        grade = ("nearby", "relaxed", "hardware", "nearby", "relaxed")[index % 5]
        # A tight bound can be met only if a device stands on the way.
        source = rng.choice(sites if grade == "relaxed" else hosts)
        count = rng.choice([1, 2, 3]) if recipe.exits else 1
        chain = slas.chain(f"chain-{index + 1}", source, rng.sample([s for s in sites if s != source], count), grade)
        both = rng.randrange(400, 3600 if "inspect" in chain["functions"] else 6000, 100)
        back = rng.choice([0, both // 5, both // 2])
        chains.append(chain | {"rate": f"{both - back}Mbps", "reverse_rate": f"{back}Mbps", "traffic": traffic})
    devices = [
        {"name": each, "sites": hosts, "count": 2 if each == "small" else 1, **_DEVICES[each]} for each in _DEVICES
    ]
    if recipe.owned:
        devices.append({"name": "installed", "sites": rng.sample(hosts, 2), "owned": 1, **_DEVICES["small"]})
    links = [
        {
            "between": [one, other],
            "latency": f"{latency}us",
            "capacity": rng.choice(["40Gbps", "100Gbps"]),
            "monthly_cost": round(1 + latency / 100, 1) if recipe.link_costs else 0,
        }
        for one, other, latency in graph.edges(data="latency_us")
    ]
    return {
        "name": f"small-{recipe.sites}x{recipe.chains}-{seed}",
        "seed": seed,
        "topology": {"sites": sites, "links": links},
        "devices": devices,
        "functions": FUNCTIONS,
        "chains": chains,
    }


def _regional_network(size: int, rng: random.Random) -> "nx.Graph[str]":
    """Sites in a 200 km square: a spanning tree, and links to each site's two nearest neighbours."""
    places = {f"s{number + 1}": (rng.uniform(0, 200), rng.uniform(0, 200)) for number in range(size)}
    mesh: nx.Graph[str] = nx.complete_graph(places)
    for one, other, link in mesh.edges(data=True):
        link["latency_us"] = 10 + round(5 * math.dist(places[one], places[other]))
    graph = nx.minimum_spanning_tree(mesh, "latency_us")
    for site in places:
        for other, link in sorted(mesh[site].items(), key=lambda entry: entry[1]["latency_us"])[:2]:
            graph.add_edge(site, other, **link)
    return graph


class _Slas:
    """Three classes: `hardware` is too tight for servers, `nearby` allows a short detour, `relaxed` a long one."""

    def __init__(self, graph: "nx.Graph[str]", rng: random.Random) -> None:
        self._rng = rng
        self._routes = dict(nx.all_pairs_dijkstra(graph, weight="latency_us"))
        lengths = [length for row, _ in self._routes.values() for length in row.values() if length]
        self._typical = sum(lengths) / len(lengths)

    def chain(self, name: str, source: str, exits: list[str], grade: str) -> dict[str, Any]:
        functions = self._rng.choice(_HARDWARE_SERVICES if grade == "hardware" else _SERVICES)
        lengths, paths = self._routes[source]
        nearest = min(exits, key=lengths.__getitem__)
        software = sum(int(FUNCTIONS[each]["server"]["latency"].removesuffix("us")) for each in functions)
        if grade == "hardware":
            room = 0.6 * software
        else:
            low, high = (0.05, 0.4) if grade == "nearby" else (0.8, 2.0)
            room = software + 15 * len(functions) + self._rng.uniform(low, high) * self._typical
        bound = math.ceil(lengths[nearest] + len(paths[nearest]) + room)
        return {"name": name, "from": source, "to": exits, "functions": list(functions), "max_latency": f"{bound}us"}
