"""VII-E: the time to chain a request, with its SLA and without."""

import math
import random
import time
from collections.abc import Iterator
from itertools import product, starmap
from statistics import fmean
from typing import Any

from nfweave.dashboards.page import Axis
from nfweave.dashboards.reproduction import Panel
from nfweave.models.capacity.inventory import Margins
from nfweave.models.readers.scenario import read_scenario
from nfweave.models.scenario import Scenario
from nfweave.scenarios.experiments.claims import Claim, Data
from nfweave.scenarios.experiments.experiment import Experiment, Finding
from nfweave.scenarios.experiments.run import Run, RunError, point
from nfweave.solvers.budget import Budget
from nfweave.solvers.outcome import blank_solution
from nfweave.solvers.registry import online_solver

_AWARE, _STRAWMAN, _OURS = "hyper", "function-only", "online"
_FUNCTIONS = "firewall", "nat", "elephant_detector", "ids"
_SITES = list("abcdef")
_BOARDS, _SERVERS = list("ad"), list("bcef")
_INSTANCES = *product(_FUNCTIONS[:2], _BOARDS), *product(_FUNCTIONS, _SERVERS)
_RUNNING = len(_INSTANCES)
_WARM_UP = 20


def network(requests: int, seed: int) -> Scenario:
    """Its first chains each keep one instance running. The others are the requests."""
    rng = random.Random(seed)

    def keeper(function: str, site: str) -> dict[str, Any]:
        ends = {"name": f"{function}-{site}", "from": site, "to": site}
        return ends | {"functions": [function], "rate": "1Mbps", "pin": {function: site}}

    def request(number: int) -> dict[str, Any]:
        source, sink = rng.sample(_SITES, 2)
        chosen = sorted(rng.sample(_FUNCTIONS, rng.randint(1, len(_FUNCTIONS))), key=_FUNCTIONS.index)
        sla = {"rate": f"{rng.randint(100, 2000)}Mbps", "max_latency": f"{rng.randint(20, 200)}us"}
        return {"name": f"request-{number}", "from": source, "to": sink, "functions": chosen, **sla}

    chains = [*starmap(keeper, _INSTANCES), *map(request, range(requests))]
    ring = [{"between": [_SITES[number - 1], site]} for number, site in enumerate(_SITES)]
    return read_scenario(
        {
            "profiles": "papers",
            "topology": {"sites": _SITES, "links": ring, "link_latency": "10us", "link_capacity": "10Gbps"},
            "devices": [
                {"name": "server", "sites": _SERVERS, "cost": 1},
                {"name": "fpga", "sites": _BOARDS, "cost": 2},
            ],
            "chains": [each | {"reverse_rate": 0} for each in chains],
        }
    )


def decisions(scenario: Scenario, solver: str) -> list[tuple[float, bool]]:
    """For each request: its CPU time in µs, and whether it got a route that meets its SLA."""
    solution, chains = blank_solution(scenario, Margins(), Budget(math.inf)), list(scenario.chains.values())
    if not all(map(online_solver(_OURS, solution).admit, chains[:_RUNNING])):
        raise RunError("the network has no room for its instances")
    online, made = online_solver(solver, solution), []
    for chain in [*chains[_RUNNING:][:_WARM_UP], *chains[_RUNNING:]]:
        began = time.thread_time()
        accepted = online.admit(chain)
        made.append((1e6 * (time.thread_time() - began), accepted))
        online.depart(chain)
    return made[_RUNNING - len(chains) :]


def _findings(run: Run) -> Iterator[Finding]:
    seeds = run.seeds(3, 10)
    scenarios = [network(run.pick(200, 1000), seed) for seed in seeds]
    # The solvers take turns, so that a slow spell of the machine meets them all.
    rounds = [{solver: decisions(each, solver) for solver in (_AWARE, _STRAWMAN, _OURS)} for each in scenarios]
    for solver in rounds[0]:
        for column, panel in enumerate(("time", "met")):
            means = [fmean(decision[column] for decision in each[solver]) for each in rounds]
            yield point(panel, "nfweave", "measured", solver, means, seeds)
    yield point("time", "HYPER", "from the paper", _AWARE, 1200)
    yield point("time", "HYPER", "from the paper", _STRAWMAN, 1000)


def _time(data: Data, solver: str) -> float:
    return data.y("time", "nfweave", solver)


_SOLVER = Axis("Solver", "text")
CHAINING = Experiment(
    f"{_RUNNING} instances of four functions run on a ring of six sites, four of them on two FPGAs, with the figures "
    "that the catalogue derives from the papers. 10,000 random requests, or 600 in a quick run, each ask for one to "
    "four functions, 0.1 to 2 Gbit/s and a p99 of 20 to 200 µs. Some of those no route can meet. Each request leaves "
    "before the next comes, and deploying takes no time. `hyper` is the paper's algorithm and `function-only` its "
    "strawman, both in Python, and `online` is nfweave's own. The time is the CPU's, and includes booking the route "
    "and checking its SLA. `hyper` does not foresee the links' queues, so it misses a few SLAs that the strawman's "
    "shorter routes meet.",
    [
        Panel(name="time", title="Time to chain a request", x=_SOLVER, y=Axis("Mean time", "us")),
        Panel(name="met", title="Requests whose SLA is met", x=_SOLVER, y=Axis("Share of the requests", "share")),
    ],
    _findings,
    [
        Claim(
            "SLA-aware chaining's mean time for a request",
            "VII-E",
            "at most",
            1200,
            "us",
            lambda data: _time(data, _AWARE),
            lambda data: (
                "Ours is Python, and also books links and works out queueing. nfweave's own solver takes "
                f"{_time(data, _OURS):,.0f} µs."
            ),
        ),
        Claim(
            "That time over the strawman's",
            "VII-E",
            "about",
            1.2,
            "factor",
            lambda data: _time(data, _AWARE) / _time(data, _STRAWMAN),
            "A request that the running instances cannot serve in time costs a search for new ones, so the ratio "
            "depends on how tight the SLAs are. The paper does not say.",
        ),
    ],
)
