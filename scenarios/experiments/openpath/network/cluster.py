"""The clusters and requests of the placement figures, and what one solver makes of them."""

import math
import random
from collections.abc import Mapping, Sequence
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np

from nfweave.models.progress import silent
from nfweave.models.readers.scenario import read_scenario
from nfweave.models.scenario import Scenario
from nfweave.orchestrator.planner import checked_plan
from nfweave.orchestrator.sweeps.solvers import PortableSolver
from nfweave.simulator.run import simulate
from nfweave.solvers.budget import Budget
from nfweave.solvers.registry import name_of, solver_named

CORES = 24
LINEAR, RANDOM, MIXED = "Linear chain of 7", "Random graph of 12", "Chains of 2 to 7"
SEVEN = "firewall", "nat", "ids", "monitor", "load_balancer", "router", "vpn"
TWELVE = *SEVEN, "sqli_detector", "url_counter", "syn_flood_detector", "elephant_detector", "rate_limiter"


class Cluster(NamedTuple):
    title: str
    topology: Mapping[str, Any]
    servers: Mapping[str, int]
    """By site."""
    ends: Sequence[str]
    """Where chains start and end."""


_EDGES, _LEAVES = ["edge-1", "edge-2"], [f"leaf-{n}" for n in range(1, 5)]
_STAR = {"sites": ["core", *_EDGES], "links": [{"between": ["core", edge]} for edge in _EDGES]}
_FABRIC = {"source": "leaf-spine", "leaves": len(_LEAVES), "spines": 2}
CLUSTERS = {
    "star": Cluster("A core and two edges, 3 servers", _STAR, dict.fromkeys(["core", *_EDGES], 1), _EDGES),
    "fabric": Cluster("Four leaves and two spines, 12 servers", _FABRIC, dict.fromkeys(_LEAVES, 3), _LEAVES),
}

_SEARCH_SECONDS = 2.0


def scenario_of(cluster: str, shape: str, requests: int, seed: int) -> Scenario:
    """For one seed, fewer requests are the first of more."""
    _, topology, servers, ends = CLUSTERS[cluster]
    rng, chains = random.Random(seed), []
    graph = rng.sample(TWELVE, len(TWELVE))
    for number in range(requests):
        some = set(rng.sample(SEVEN, rng.randint(2, len(SEVEN))))
        chain = {
            "name": f"request-{number + 1}",
            "from": rng.choice(ends),
            "to": rng.choice(ends),
            "functions": {LINEAR: list(SEVEN), RANDOM: graph, MIXED: [each for each in SEVEN if each in some]}[shape],
            "rate": f"{rng.randint(100, 500)}Mbps",
            "reverse_rate": 0,
            "traffic": {"packet_size": 256},
        }
        chains.append(chain | ({"max_latency": f"{rng.randint(500, 1000)}us"} if shape == MIXED else {}))
    server = {"capacity": {"cores": CORES}, "throughput": "20Gbps", "latency": "120us"}
    return read_scenario(
        {
            "topology": {**topology, "link_capacity": "10Gbps", "link_latency": "5us"},
            "devices": [{"name": "server", "count": servers, "owned": servers, **server}],
            "profiles": "papers",
            "chains": chains,
            "seed": seed,
            "simulation": {"duration": "2ms"},
        }
    )


def place(portable: PortableSolver, cluster: str, shape: str, requests: int, seed: int) -> dict[str, float | None]:
    """Plans the requests, and sends packets through those that are accepted."""
    scenario = scenario_of(cluster, shape, requests, seed)
    # For plug-ins that draw from the global generators.
    random.seed(seed)
    np.random.seed(seed % 2**32)
    with portable.opened() as solver:
        solve = solver_named(solver)
        # Under a budget with no end, the work done ends a search, and never the clock.
        plan = checked_plan(
            scenario,
            lambda given, budget, *rest: solve(given, Budget(budget.left, Budget(math.inf)), *rest),
            name_of(solver),
            _SEARCH_SECONDS,
            silent,
            simulate=False,
        )
    seen = {each.name: each.simulated for each in simulate(scenario, plan).chains if each.simulated}
    latencies = [each.mean_us for each in seen.values() if each.mean_us is not None]
    cores = CORES * sum(CLUSTERS[cluster].servers.values())
    return {
        "accepted": len(plan.chains) - len(plan.refused),
        "throughput": sum(scenario.chains[name].rate * (1 - each.loss) for name, each in seen.items()),
        "busy": sum(each.utilization or 0 for each in plan.instances) / cores,
        "latency": fmean(latencies) if latencies else None,
    }
