"""The search over stages against brute force."""

import math
import random
from fractions import Fraction
from itertools import pairwise, product

import networkx as nx
import numpy as np
import pytest

import nfweave
from nfweave.models.capacity.inventory import Inventory
from nfweave.models.capacity.queueing import THETAS, tail_wait
from nfweave.solvers.chaining.empty import EmptyNetwork
from nfweave.solvers.chaining.pricing import FASTEST, Pricing
from nfweave.solvers.chaining.router import Limits, flow_of
from tests.builders import chain, link, profile

MONEY_ONLY = Pricing(filling=0, spare=1, hardware=0, links=0, per_ns=0)


def small_case(seed):
    """Each device type runs one function, so a route's cost is the sum of its stops'."""
    rng = random.Random(seed)
    sites = [f"s{index}" for index in range(rng.randint(2, 6))]
    pairs = [(site, rng.choice(sites[:index])) for index, site in enumerate(sites) if index]
    pairs += [rng.sample(sites, 2) for _ in range(3)]
    names = ["f", "g", "h"][: rng.randint(1, 3)]
    functions = {
        name: {
            kind: profile(f"{rng.randint(1, 60)}us", f"{rng.choice([10, 40])}Gbps", needs={name * 5: 1})
            for kind in ("server", "fpga")
        }
        for name in names
    }
    devices = [
        {
            "name": f"{kind}-{name}-{site}",
            "kind": kind,
            "site": site,
            "cost": rng.randint(1, 9),
            "capacity": {name * 5: 1},
        }
        for name, kind in product(names, ("server", "fpga"))
        for site in rng.sample(sites, 2)
    ]
    # The narrow links cannot carry the chain. The wide ones could carry it on every leg.
    links = [link(*pair, f"{rng.randint(1, 80)}us", rng.choice(["1Gbps", *["1Tbps"] * 4])) for pair in pairs]
    ends = {"from": rng.choice(sites), "to": rng.sample(sites, rng.randint(1, 2))}
    topology = {"sites": sites, "links": links}
    return nfweave.load(
        {"topology": topology, "devices": devices, "functions": functions, "chains": [chain(**ends, functions=names)]}
    )


def every_route(scenario):
    """(cost, latency) of each choice of devices and exit, joined by the quickest paths that have room."""
    inventory, web = Inventory(scenario), scenario.chains["web"]
    burden = inventory.burden(web.traffic)

    def delay(service):
        return burden.own[service] + tail_wait(np.zeros(len(THETAS), np.int64), burden.curve[service], web.rate)

    graph = nx.MultiGraph()
    graph.add_nodes_from(scenario.network.sites)
    for each, service in zip(inventory.links, inventory.link_services, strict=True):
        if each.capacity * 0.8 >= web.rate:
            graph.add_edge(*each.between, weight=each.latency + delay(service))
    distance = nx.floyd_warshall(graph)
    stops = [[device for device in scenario.devices.values() if name * 5 in device.capacity] for name in web.functions]
    for *devices, last in product(*stops, web.exits):
        sites = [web.source, *(device.sites[0] for device in devices), last]
        latency = sum(distance[a][b] for a, b in pairwise(sites))
        for name, device in zip(web.functions, devices, strict=True):
            row = inventory.tables.profiles[inventory.profile_index(name, int(device.kind == "fpga"))]
            latency += row["latency"] + delay(row["service"])
        if latency < math.inf:
            yield sum(device.cost for device in devices), int(latency)


def search(scenario, pricing, limits):
    router, web = EmptyNetwork(Inventory(scenario)).router, scenario.chains["web"]
    booking = router.book(web, flow_of(web, Fraction(1)), limits, pricing)
    return booking and (router.ledger.cost(), sum(router.ledger.latency(booking)))


# A link that a route crosses twice waits a few ns longer than the sum of its legs.
SELF_CROSSING_NS = 60


@pytest.mark.parametrize("seed", range(60))
def test_the_fastest_route_is_the_fastest_of_all(seed):
    scenario = small_case(seed)
    routes, found = list(every_route(scenario)), search(scenario, FASTEST, Limits(exact=True))
    assert bool(found) == bool(routes)
    if routes:
        assert 0 <= found[1] - min(latency for _, latency in routes) <= SELF_CROSSING_NS


@pytest.mark.parametrize("seed", range(60))
def test_the_cheapest_route_within_each_bound_is_the_cheapest_of_all(seed):
    scenario = small_case(seed)
    routes = list(every_route(scenario))
    for _, reached in sorted(routes)[:: max(len(routes) // 6, 1)]:
        bound = reached + SELF_CROSSING_NS
        cost, latency = search(scenario, MONEY_ONLY, Limits(bound, exact=True))
        assert latency <= bound
        assert cost == min(price for price, ns in routes if ns <= bound)
    if routes:
        assert search(scenario, MONEY_ONLY, Limits(min(ns for _, ns in routes) - 1, exact=True)) is None
