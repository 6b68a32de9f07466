"""Online admission against HYPER as printed: time for each request, and refusals under load.

    python -m benchmarks.admission [--seeds 1 2] [--network germany50]

Requests are a backbone's demands with mixed SLAs, less those that HYPER refuses even on an empty network.
They arrive as a Poisson process and stay for exponential times,
on a fixed stock of devices. For each seed the load is first raised until HYPER refuses a tenth of
them, and then both solvers meet the same requests. Seeds 1, 11 and 12 were used for tuning.
"""

import argparse
import heapq
import math
import random
import time
from dataclasses import replace
from functools import cache, partial
from typing import Any, NamedTuple

import networkx as nx

import nfweave
from benchmarks.cases import BACKBONE_GBPS, backbone_case
from nfweave.models.capacity.inventory import Margins
from nfweave.solvers.baselines.staged import Hyper
from nfweave.solvers.budget import Budget
from nfweave.solvers.outcome import blank_solution
from nfweave.solvers.registry import SolverLike, online_solver

_REQUESTS = 5000
_WARM_UP = 0.4
_TARGET = 0.1


class Outcome(NamedTuple):
    refused: float
    gbps: float
    """Of the requests that were accepted."""
    microseconds: float


def installed(network: str, seed: int) -> nfweave.Scenario:
    """One server at each site and an FPGA at every third, all paid for, and requests of 0.2 to 3 Gbit/s."""
    case, rng = backbone_case(network, seed), random.Random(seed)
    sites = list(nfweave.load({"topology": case["topology"]}).network.sites)
    stock: dict[str, Any] = {"large": sites, "fpga": sites[::3]}
    devices = [
        each | {"sites": stock[each["name"]], "count": 1, "owned": 1, "monthly_cost": 0}
        for each in case["devices"]
        if each["name"] in stock
    ]
    chains = [chain | {"rate": f"{rng.randrange(200, 3001, 100)}Mbps"} for chain in case["chains"]]
    scenario = nfweave.load(
        case | {"topology": case["topology"] | {"link_capacity": "40Gbps"}, "devices": devices, "chains": chains}
    )
    alone = online_solver("hyper", blank_solution(scenario, Margins(), Budget(math.inf)))
    possible = {}
    for name, chain in scenario.chains.items():
        if alone.admit(chain):
            possible[name] = chain
        alone.depart(chain)
    return replace(scenario, chains=possible)


def run(scenario: nfweave.Scenario, solver: SolverLike, erlangs: float, requests: int = _REQUESTS) -> Outcome:
    online = online_solver(solver, blank_solution(scenario, Margins(), Budget(math.inf)))
    rng, kinds = random.Random(scenario.seed), list(scenario.chains.values())
    leaving: list[tuple[float, int, Any]] = []
    now = seconds = refused = carried = 0.0
    first = int(_WARM_UP * requests)
    for number in range(requests):
        now, stay = now + rng.expovariate(erlangs), rng.expovariate(1)
        chain = rng.choice(kinds).model_copy(update={"name": f"request-{number}"})
        while leaving and leaving[0][0] <= now:
            online.depart(heapq.heappop(leaving)[2])
        start = time.process_time()
        accepted = online.admit(chain)
        taken = time.process_time() - start
        heapq.heappush(leaving, (now + stay * accepted, number, chain))
        if number >= first:
            seconds, refused, carried = seconds + taken, refused + (not accepted), carried + accepted * chain.rate
    return Outcome(refused / (requests - first), carried / 1e9, 1e6 * seconds / (requests - first))


def bare_dp(scenario: nfweave.Scenario) -> float:
    """us a request for the DP alone on networkx: no capacity checks, deployment or booking."""
    graph = nx.Graph(scenario.network.to_networkx())
    sites = {
        name: sorted(
            {site for each in scenario.devices.values() if each.kind in function.profiles for site in each.sites or ()}
        )
        for name, function in scenario.functions.items()
    }
    chains, start = list(scenario.chains.values())[:200], time.process_time()
    for chain in chains:
        distances = cache(partial(nx.single_source_dijkstra_path_length, graph, weight="latency_us"))
        best = {chain.source: 0.0}
        for stage in (*(sites[name] for name in chain.functions), chain.exits):
            rows = [(so_far, distances(origin)) for origin, so_far in best.items()]
            best = {site: min(so_far + row[site] for so_far, row in rows) for site in stage}
    return 1e6 * (time.process_time() - start) / len(chains)


def load_for_a_tenth(scenario: nfweave.Scenario) -> float:
    low, high = 2.0, 30.0 * len(scenario.network.sites)
    for _ in range(9):
        middle = math.sqrt(low * high)
        low, high = (middle, high) if run(scenario, "hyper", middle).refused < _TARGET else (low, middle)
    return high


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--seeds", type=int, nargs="+", default=[1])
    parser.add_argument("--network", choices=list(BACKBONE_GBPS), default="germany50")
    parser.add_argument("--erlangs", type=float, help="skip the search for the load")
    options = parser.parse_args()
    for seed in options.seeds:
        scenario = installed(options.network, seed)
        erlangs = options.erlangs or load_for_a_tenth(scenario)
        print(f"{options.network}, seed {seed}, {erlangs:.0f} requests present on average")
        solvers: dict[str, SolverLike] = {
            "joint": "joint",
            "hyper": Hyper(remember_paths=False),
            "hyper, paths cached": "hyper",
        }
        outcomes = {name: run(scenario, solver, erlangs) for name, solver in solvers.items()}
        for name, (refused, gbps, microseconds) in outcomes.items():
            ratio = microseconds / outcomes["joint"].microseconds
            figures = f"refuses {refused:>6.2%}, carries {gbps:>7.1f} Gbit/s, {microseconds:>6.0f} us a request"
            print(f"  {name:<22}{figures} ({ratio:.1f} x)", flush=True)
        alone = bare_dp(scenario)
        print(f"  the DP alone on networkx: {alone:.0f} us a request ({alone / outcomes['joint'].microseconds:.1f} x)")


if __name__ == "__main__":
    main()
