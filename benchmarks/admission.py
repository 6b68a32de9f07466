"""Online admission against HYPER as printed: time for each request, and refusals under load.

    python -m benchmarks.admission [--seeds 1 2] [--network germany50]

Requests are a backbone's demands with mixed SLAs. They arrive as a Poisson process and stay for exponential
times, on a fixed stock of devices. For each seed the load is first raised until HYPER refuses a tenth of
them, and then both solvers meet the same requests. Seed 1 was used for tuning.
"""

import argparse
import heapq
import math
import random
import time
from typing import Any, NamedTuple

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
    return nfweave.load(
        case | {"topology": case["topology"] | {"link_capacity": "40Gbps"}, "devices": devices, "chains": chains}
    )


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


if __name__ == "__main__":
    main()
