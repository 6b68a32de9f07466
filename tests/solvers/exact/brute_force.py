"""Tiny scenarios, and their optimum from trying every plan on the verifier. Nothing here uses a solver or a ledger."""

import math
import random
from collections import Counter
from itertools import pairwise, product

import networkx as nx

import nfweave
from nfweave.models.plan import ChainPlan, Device, Instance, Plan, Route
from tests.builders import link, random_traffic


def tiny_scenario(seed):
    """Bounds are near what queueing adds, and capacities near the loads, so that both decide the optimum."""
    rng = random.Random(seed)
    links = [
        link(*pair, f"{rng.choice([2, 5, 12])}us", f"{rng.choice([6, 10, 40])}Gbps", monthly_cost=rng.choice([0, 0.01]))
        for pair in ("ab", "bc", "ac")
    ]

    def profile(resource, latency):
        return {
            "latency": f"{latency}us",
            "throughput": f"{rng.choice([6, 10])}Gbps",
            "packet_rate": rng.choice([None, None, "1.5Mpps"]),
            "max_flows": rng.choice([None, 100]),
            "needs": {resource: rng.choice([1, 2])},
            "needs_per_gbps": rng.choice([{}, {resource: 0.3}]),
            "cost": (cost := rng.choice([0, 0.25])),
            "needs_per_mpps": {resource: 0.9} if cost else {},
        }

    def device(name, kind, resource, **keys):
        return keys | {
            "name": name,
            "kind": kind,
            "site": rng.choice("abc"),
            "capacity": {resource: rng.choice([3, 4, 6])},
            "throughput": rng.choice([None, "7Gbps"]),
            "latency": rng.choice([0, "3us"]),
        }

    mixed = rng.random() < 0.4
    chains = [
        {
            "name": f"c{number}",
            "from": rng.choice("abc"),
            "to": rng.sample("abc", rng.choice([1, 1, 2])),
            "functions": rng.choices("ffg", k=length),
            "rate": f"{rng.randrange(800, 2600, 100)}Mbps",
            "reverse_rate": rng.choice([0, "900Mbps"]),
            "max_latency": rng.choice([None, *[f"{rng.randint(25, 45) + 12 * length}us"] * 4]),
            "flows": rng.choice([0, 0, 60]),
            "traffic": random_traffic(rng) | {"packet_size": rng.choice([700, "imix"])} if mixed else {},
        }
        for number, length in enumerate(rng.choice([(1, 1, 1), (2, 1), (2, 1, 0)]))
    ]
    return {
        "topology": {"sites": list("abc"), "links": links},
        "devices": [
            device("one", "server", "cores", cost=1, count=2, owned=rng.choice([0, 0, 1])),
            device("two", "server", "cores", cost=1.5),
            device("card", "fpga", "luts", cost=2.75),
        ],
        "functions": {
            "f": {"server": profile("cores", 10), "fpga": profile("luts", 1)},
            "g": {"server": profile("cores", 8)},
        },
        "chains": chains,
    }


def crowded_scenario(seed):
    """Every chain fits alone with a few µs to spare, so the waits in shared queues decide who may share."""
    rng = random.Random(seed)
    sizes = rng.choice([[1000], [500, 1500], [1000, "imix"]])
    chains = [
        {
            "name": f"c{number}",
            "from": "a",
            "to": "b",
            "functions": list(functions),
            "rate": f"{rng.randrange(300, 3400, 100)}Mbps",
            "reverse_rate": rng.choice([0, 0, "700Mbps"]),
            "max_latency": f"{rng.randint(12, 20) + 16 * len(functions)}us",
            "traffic": {"packet_size": rng.choice(sizes)},
        }
        for number, functions in enumerate(rng.choice([("f", "f", "f"), ("fg", "fg"), ("ff", "f"), ("f", "f", "")]))
    ]
    server = {"latency": "10us", "throughput": "10Gbps", "needs": {"cores": 1}, "cost": 0.25}
    links = [link("a", "b", "5us", "10Gbps", name=f"l{n}", monthly_cost=n / 1000) for n in (0, 1)]
    return {
        "topology": {"sites": ["a", "b"], "links": links},
        "devices": [{"name": "server", "site": "a", "count": 2, "cost": 1, "capacity": {"cores": 2}}],
        "functions": {"f": {"server": server}, "g": {"server": server}},
        "chains": chains,
    }


def cheapest(scenario, names):
    """The least cost of carrying exactly these chains, or infinity."""
    best = math.inf

    def extend(instances, routes):
        nonlocal best
        plan = _plan(scenario, instances, routes)
        if plan.cost >= best - 1e-9 or nfweave.verify(scenario, plan):
            return
        if len(routes) == len(names):
            best = plan.cost
            return
        chain = scenario.chains[names[len(routes)]]
        for more, stops in _placements(scenario, chain.functions, instances):
            for route in _routes(scenario, chain, stops):
                extend(more, routes | {chain.name: route})

    extend((), {})
    return best


def _placements(scenario, functions, instances):
    """An instance is (name, function, device), and a device is (type, site, ordinal)."""
    if not functions:
        yield instances, ()
        return
    function, used = functions[0], {device for _, _, device in instances}
    devices = [
        (entry.name, site, ordinal)
        for entry in scenario.devices.values()
        if entry.kind in scenario.functions[function].profiles
        for site in entry.sites
        for ordinal in range(entry.count)
        if not ordinal or (entry.name, site, ordinal - 1) in used
    ]
    fresh = [(f"i{len(instances)}", function, device) for device in devices]
    for stop in [each for each in instances if each[1] == function] + fresh:
        for more, stops in _placements(scenario, functions[1:], (*instances, stop) if stop in fresh else instances):
            yield more, (stop, *stops)


def _routes(scenario, chain, stops):
    graph = scenario.network.to_networkx()
    for exit_site in chain.exits:
        sites = [chain.source, *(device[1] for _, _, device in stops), exit_site]
        ways = [list(nx.all_simple_edge_paths(graph, a, b)) if a != b else [[]] for a, b in pairwise(sites)]
        for segments in product(*ways):
            hops = [hop for segment in segments for hop in segment]
            yield Route(
                share=1,
                instances=[name for name, _, _ in stops],
                sites=[chain.source, *(head for _, head, _ in hops)],
                links=[name for _, _, name in hops],
            )


def _plan(scenario, instances, routes):
    types, devices = scenario.devices, sorted({device for _, _, device in instances})
    cost = sum(scenario.functions[function].profiles[types[d[0]].kind].cost for _, function, d in instances)
    for (name, _), count in Counter(device[:2] for device in devices).items():
        cost += max(count - types[name].owned, 0) * types[name].cost
    for name, route in routes.items():
        gbps = (scenario.chains[name].rate + scenario.chains[name].rate_back) / 1e9
        cost += sum(scenario.network.links[each].monthly_cost for each in route.links) * gbps * scenario.horizon
    return Plan(
        status="feasible",
        cost=cost,
        lower_bound=0,
        devices=[Device(name=str(each), type=each[0], kind=types[each[0]].kind, site=each[1]) for each in devices],
        instances=[Instance(name=name, function=function, device=str(device)) for name, function, device in instances],
        chains=[
            ChainPlan(name=name, accepted=True, routes=[routes[name]])
            if name in routes
            else ChainPlan(name=name, accepted=False, reason="not tried")
            for name in scenario.chains
        ],
    )
