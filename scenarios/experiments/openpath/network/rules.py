"""Figure 36: the flows that steering takes, against a rule for every hop."""

from collections.abc import Callable, Iterator, Mapping
from functools import partial
from itertools import combinations, product
from math import prod
from typing import Any, NamedTuple

from nfweave.dashboards.page import Axis
from nfweave.dashboards.reproduction import Panel
from nfweave.models.deployment import Deployment
from nfweave.models.progress import silent
from nfweave.models.readers.scenario import read_scenario
from nfweave.models.walks import steps_of, way_back
from nfweave.orchestrator.deployments import deployments_of
from nfweave.orchestrator.planner import make_plan
from nfweave.scenarios.experiments.claims import Claim, Data
from nfweave.scenarios.experiments.experiment import Experiment, Finding
from nfweave.scenarios.experiments.run import Run, RunError, point
from nfweave.southbound.openflow.pipeline import Table
from nfweave.southbound.openflow.tracing import NetworkModel

_FUNCTIONS = "firewall", "monitor", "elephant_detector", "rate_limiter"
_LEAVES, _HOSTS = 8, (2, 3)
_OURS, _TRANSIT, _BASELINE = "nfweave", "nfweave, without its classifiers", "A rule for every hop"

Ends = tuple[int, int, str, str]
"""A chain's two leaves, and its prefix at each."""


class Rules(NamedTuple):
    """In all switches together."""

    chains: int
    transit: int
    per_hop: int
    fixed: int
    """On one leaf, whatever the chains."""


def one_each(leaves: int) -> list[Ends]:
    ends = ((leaf, leaf % leaves + 1, host) for leaf, host in product(range(1, leaves + 1), _HOSTS))
    return [(near, far, f"10.{near}.0.{host}", f"10.{far}.0.{host}") for near, far, host in ends]


def all_to_all(leaves: int) -> list[Ends]:
    """A leaf's two hosts share a prefix, and so a chain to each other leaf."""
    across = [(a, b, f"10.{a}.0.2/31", f"10.{b}.0.2/31") for a, b in combinations(range(1, leaves + 1), 2)]
    return across + [(leaf, leaf, f"10.{leaf}.0.2", f"10.{leaf}.0.3") for leaf in range(1, leaves + 1)]


def count(workload: Callable[[int], list[Ends]], leaves: int, length: int) -> Rules:
    functions, sites = _FUNCTIONS[:length], [f"leaf-{n}" for n in range(1, leaves + 1)]
    chains = [
        {"name": f"{src} to {dst}", "from": f"leaf-{near}", "to": f"leaf-{far}", "match": {"src": src, "dst": dst}}
        | {"functions": list(functions), "pin": dict.fromkeys(functions, f"leaf-{near}"), "rate": "10Mbps"}
        for near, far, src, dst in workload(leaves)
    ]
    topology: dict[str, Any] = {"source": "leaf-spine", "leaves": leaves, "spines": 2, "link_capacity": "100Gbps"}
    devices = [{"name": "server", "sites": sites, "cost": 1}]
    scenario = read_scenario({"topology": topology, "devices": devices, "profiles": "papers", "chains": chains})
    plan = make_plan(scenario, "online", 1, silent, None, simulate=False)
    if plan.refused:
        raise RunError(plan.refused[0].reason)
    deployments = deployments_of(scenario, plan)
    network = NetworkModel(scenario, deployments)
    programs = [network.programs(site) for site in scenario.network.sites]
    tables = [flow.table for _, *own in programs for each in own for flow in each.flows]
    fixed = max(len(base.flows) for base, *_ in programs)
    return Rules(len(tables), tables.count(Table.PATH), _per_hop(deployments), fixed)


def _per_hop(deployments: Mapping[str, Deployment]) -> int:
    rules = 0
    for deployment in deployments.values():
        match, (route,) = deployment.chain.match, deployment.routes
        steps = steps_of(route, {name: host.site for name, host in deployment.hosts.items()})
        ends = (match.src, match.dst) if match else ()
        # One more each way, for the port of the hosts.
        rules += prod(prefix.num_addresses for prefix in ends if prefix) * (len(steps) + len(way_back(steps)) + 2)
    return rules


_WORKLOADS = {"all": ("Every host to every other", all_to_all), "one": ("A chain from each host", one_each)}


def _findings(run: Run) -> Iterator[Finding]:
    for name, (_, workload) in _WORKLOADS.items():
        cases = [("hosts", len(_HOSTS) * leaves, leaves, 4) for leaves in run.pick((3, 5, 8), (3, 4, 5, 6, 7, 8))]
        cases += [("length", length, _LEAVES, length) for length in run.pick((1, 4), (1, 2, 3, 4))]
        for panel, x, leaves, length in cases:
            rules = count(workload, leaves, length)
            for series, y in ((_BASELINE, rules.per_hop), (_OURS, rules.chains), (_TRANSIT, rules.transit)):
                yield point(f"{name}-{panel}", series, "simulated", x, y)
    for panel, x in (("all-hosts", 16), ("all-length", 4)):
        yield point(panel, "Traditional SDN", "from the paper", x, 1280)
        yield point(panel, "OpenPATH", "from the paper", x, 128)
    yield f"Each leaf also holds {rules.fixed} fixed flows, which no series counts. Most of them hash flows to routes."


def _at_16(series: str, data: Data) -> float:
    return data.y("all-hosts", series, 16)


RULES = Experiment(
    "The OpenFlow driver compiles two-way chains for a fabric of 2 spines and up to 8 leaves, and its flows are "
    "counted over all switches. Each leaf has two hosts and a server, and a chain's functions run at its first leaf. "
    "The baseline takes the same routes: each function has a port, and a rule for each pair of hosts sends a packet "
    "on from every port that it enters by. The paper does not say how many chains it has, so two readings are drawn. "
    "Its claims are judged on the first, as it speaks of communication between all.",
    [
        Panel(name=f"{name}-{panel}", title=f"{title}, {held}", x=Axis(x, "count"), y=Axis("Flow rules", "count"))
        for name, (title, _) in _WORKLOADS.items()
        for panel, held, x in (("hosts", "4 functions", "Hosts"), ("length", "16 hosts", "Functions in a chain"))
    ],
    _findings,
    [
        Claim(
            "Rules for hop-by-hop steering, with 8 leaves and 4 functions",
            *("7.7", "about", 1280, "count", partial(_at_16, _BASELINE)),
            "The paper gives neither its chains nor its routes. Ours join all 120 pairs of hosts, both ways.",
        ),
        Claim(
            "Rules with the functions chained inside a node, for 16 hosts and 4 functions",
            *("7.7", "about", 128, "count", partial(_at_16, _OURS)),
            "OpenPATH's functions are inside its switches. nfweave's are on a server beside the switch, so each path "
            "has a flow for that visit and for every hop, and each chain has classifiers for its packets, their ICMP "
            "errors and ARP.",
        ),
        Claim(
            "It takes fewer rules at any chain length: the highest ratio to hop-by-hop steering",
            *("7.7", "at most", 1, "factor"),
            lambda data: max(
                y / data.y("all-length", _BASELINE, x) for x, y in data.series("all-length", _OURS).items()
            ),
            "A chain's classifiers outweigh what its one visit to a server saves.",
        ),
    ],
)
