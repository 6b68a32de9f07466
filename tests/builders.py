"""Small scenarios, as the dicts that nfweave.load takes."""

import random
from itertools import pairwise

import nfweave


def chain(name="web", **keys):
    return {"name": name, "from": "a", "to": "c", "functions": ["f"], "rate": "1Gbps", "reverse_rate": 0} | keys


def profile(latency="20us", throughput="10Gbps", **keys):
    return {"latency": latency, "throughput": throughput, "needs": {"cores": 2}} | keys


def server(**keys):
    return {"name": "server", "kind": "server", "sites": "all", "count": 4, "cost": 1, "capacity": {"cores": 8}} | keys


def fpga(**keys):
    return {"name": "fpga", "kind": "fpga", "site": "b", "cost": 5, "capacity": {"luts": 100}} | keys


def link(a, b, latency="50us", capacity="100Gbps", **keys):
    return {"between": [a, b], "latency": latency, "capacity": capacity} | keys


def line(*chains, **keys):
    """Sites a, b and c, 100 us from end to end. Function f runs on servers and FPGAs, and g on servers only."""
    return {
        "topology": {"sites": ["a", "b", "c"], "links": [link("a", "b"), link("b", "c")]},
        "devices": [server(), fpga()],
        "functions": {
            "f": {"server": profile(), "fpga": profile("1us", "40Gbps", needs={"luts": 40})},
            "g": {"server": profile()},
        },
        "chains": list(chains),
    } | keys


def square(*chains, **keys):
    """Two equal ways from a to c: through b and through d."""
    links = [link(x, y, availability=0.999) for x, y in pairwise("abcda")]
    return line(*chains, topology={"sites": list("abcd"), "links": links}) | keys


def solve(scenario, **options):
    return nfweave.plan(scenario, **{"simulate": False, "time_limit": 0.3} | options).plan


def kinds_used(plan, name):
    """The kind of device under each function of a chain's first route."""
    kinds = {device.name: device.kind for device in plan.devices}
    hosts = {instance.name: instance.device for instance in plan.instances}
    entry = next(entry for entry in plan.chains if entry.name == name)
    return [kinds[hosts[instance]] for instance in entry.routes[0].instances]


def random_traffic(rng):
    arrivals = rng.choice([{}, {}, {"arrivals": "constant"}, {"arrivals": "bursty", "burst": rng.choice([4, 16, 32])}])
    return arrivals | {"packet_size": rng.choice([200, 1000, 1500, "imix", {64: 9, 9000: 1}])}


def random_scenario(seed):
    """Tight enough that chains get split, protected, moved to hardware and refused."""
    rng = random.Random(seed)
    sites = [f"s{index}" for index in range(rng.randint(1, 7))]
    pairs = [(site, rng.choice(sites[:index])) for index, site in enumerate(sites) if index and rng.random() < 0.97]
    pairs += [rng.sample(sites, 2) for _ in range(rng.randint(0, 5) * (len(sites) > 1))]
    links = [
        link(
            *pair,
            latency=f"{rng.choice([0, 5, 50, 200])}us",
            capacity=f"{rng.choice([10, 10, 25, 100])}Gbps",
            availability=rng.choice([1, 0.999, 0.9999]),
            monthly_cost=rng.choice([0, 0, 0.002]),
        )
        for pair in pairs
    ]

    def device(name, kind, resource):
        count = rng.randint(1, 3)
        return {
            "name": name,
            "kind": kind,
            "sites": rng.sample(sites, rng.randint(1, len(sites))),
            "count": count,
            "owned": rng.choice([0, 0, 0, count]),
            "cost": rng.choice([0, 1, 2.5, 7]),
            "monthly_cost": rng.choice([0, 0.01]),
            "capacity": {resource: rng.choice([4, 8, 16]), "memory": 32},
            "throughput": rng.choice([None, "20Gbps", "100Gbps"]),
            "latency": rng.choice([0, "2us"]),
            "availability": rng.choice([0.99, 0.999, 0.9999]),
        }

    def offer(resource, latencies):
        return {
            "latency": f"{rng.choice(latencies)}us",
            "throughput": f"{rng.choice([5, 10, 40])}Gbps",
            "packet_rate": rng.choice([None, None, "2Mpps"]),
            "max_flows": rng.choice([None, 50_000]),
            "needs": {resource: rng.choice([0.5, 1, 2, 3])},
            "needs_per_gbps": rng.choice([{}, {}, {"memory": 0.7}]),
            "cost": (cost := rng.choice([0, 0, 0.3])),
            "needs_per_mpps": {"memory": 1.1} if cost else {},
        }

    functions = {
        name: {"server": offer("cores", [10, 40])} | ({"fpga": offer("luts", [0, 1])} if rng.random() < 0.6 else {})
        for name in "fgh"
    }
    chains = [
        {
            "name": f"c{index}",
            "from": rng.choice(sites),
            "to": rng.sample(sites, min(rng.choice([1, 1, 2]), len(sites))),
            "functions": rng.choices("fgh", k=rng.randint(0, 4)),
            "rate": f"{rng.choice([1, 200, 1000, 2500, 4000, 11000])}Mbps",
            "reverse_rate": rng.choice([None, 0, "300Mbps"]),
            "max_latency": rng.choice([None, "60us", "300us", "1ms", "5ms"]),
            "min_availability": rng.choice([None, None, None, 0.99, 0.9995]),
            "flows": rng.choice([0, 0, 30_000]),
            "split": rng.choice([1] * 9 + [2]),
            "traffic": random_traffic(rng),
        }
        for index in range(rng.randint(1, 10))
    ]
    instances = [
        {"name": f"fixed-{index}"} | rng.choice([{"needs": {"cores": 3}}, {"function": "f", "throughput": "2Gbps"}])
        for index in range(rng.choice([0, 0, 3]))
    ]
    return {
        "seed": seed,
        "max_utilization": rng.choice([0.8, 0.8, 0.6, 0.9]),
        "topology": {"sites": sites, "links": links, "switch_availability": rng.choice([1, 0.99999])},
        "devices": [
            device("small", "server", "cores"),
            device("big", "server", "cores"),
            device("card", "fpga", "luts"),
        ],
        "functions": functions,
        "instances": instances,
        "chains": chains,
        "simulation": {"duration": "30ms"},
    }


def random_scenario_with_rules(seed):
    """The same, with service graphs, priorities, placement rules, failure domains and many protected chains."""
    rng, scenario = random.Random(f"rules {seed}"), random_scenario(seed)
    sites, links = scenario["topology"]["sites"], scenario["topology"]["links"]
    scenario["functions"]["f"] |= {"blocks": ["parse", "check_header", {"type": "count_f", "state": "f", "cost": 30}]}
    scenario["functions"]["g"] |= {
        "blocks": ["parse", "check_header", {"type": "judge", "state": "g", "gives_label": True}],
        "labels": ["odd"],
    }
    for index, each in enumerate(links):
        each["name"] = f"link-{index}"
    scenario["failure_domains"] = [
        {"name": "rack", "devices": ["small"], "availability": rng.choice([1, 0.9999])},
        {"name": "duct", "links": [each["name"] for each in links[:2]], "sites": sites[3:4], "availability": 0.9999},
    ][: rng.randint(0, 2)]
    for each in scenario["chains"]:
        own = list(dict.fromkeys(each["functions"]))
        options = [
            {"priority": rng.randint(-1, 2)},
            {"affinity": "low", "split": 2},
            {"anti_affinity": {"group": "rivals"}},
            {"avoid": rng.choice(sites)},
            {"backups": "dedicated"},
            {"pin": {name: rng.sample(sites, min(3, len(sites))) for name in own[:1]}},
            rng.choice([{"affinity": "high"}, {"anti_affinity": {"functions": own[:2]}}]),
        ]
        for option in options:
            each |= option if rng.random() < 0.15 else {}
        if rng.random() < 0.5:
            each |= {"min_availability": 0.995, "max_latency": "5ms", "rate": f"{rng.choice([200, 1000])}Mbps"}
        if rng.random() < 0.2 and not ("pin" in each or "anti_affinity" in each):
            each |= {
                "functions": ["h", "f", "g"],
                "branches": [{"from": "g", "label": "odd", "to": "h", "share": "10%"}],
            }
    return scenario
