from itertools import pairwise

import pytest

import nfweave
from tests.builders import chain, line, link, random_scenario_with_rules, server, solve, square
from tests.solvers.failures import sampled_availability, shortfall


def ladder(*chains, middle="100Gbps"):
    """a-b and c-d are working links far apart. Both can fall back on x-y."""
    rungs = [link(*ends, "10us", availability=0.999) for ends in ("ab", "cd")]
    sides = [link(*ends, availability=0.999) for ends in ("ax", "cx", "yb", "yd")]
    topology = {"sites": list("abcdxy"), "links": [*rungs, *sides, link("x", "y", capacity=middle, availability=0.999)]}
    return line(*chains, topology=topology, devices=[])


def pair(**keys):
    keys = {"functions": [], "rate": "6Gbps", "min_availability": 0.9999} | keys
    return chain("upper", to="b", **keys), chain("lower", **{"from": "c"}, to="d", **keys)


def reserved(plan, name):
    return next(each.reserved_bps[0] for each in plan.links if each.name == name)


def test_backups_that_no_single_failure_needs_together_share_their_throughput():
    shared, dedicated = (solve(ladder(*pair(backups=how))) for how in ("shared", "dedicated"))
    assert (reserved(shared, "x-y"), reserved(dedicated, "x-y")) == (6e9, 12e9)
    assert 0.9999 < shared.chains[0].availability < dedicated.chains[0].availability
    assert dedicated.chains[0].availability == pytest.approx(1 - 0.001 * (1 - 0.999**3))


def test_sharing_carries_what_dedicated_backups_cannot():
    scenario = ladder(*pair(max_latency="180us"), middle="10Gbps")
    assert solve(scenario).complete
    assert not solve(ladder(*pair(max_latency="180us", backups="dedicated"), middle="10Gbps")).complete


def test_backups_of_routes_that_fail_together_do_not_share():
    upper, _ = pair()
    assert reserved(solve(ladder(upper, upper | {"name": "twin"})), "x-y") == 12e9


def test_a_backup_is_dedicated_where_sharing_would_cost_an_earlier_chain_its_availability():
    upper, lower = pair()
    plan = solve(ladder(upper | {"min_availability": 0.9999965, "priority": 1}, lower))
    assert (plan.complete, reserved(plan, "x-y")) == (True, 12e9)


def test_table_space_is_never_shared():
    scenario = ladder(*pair(functions=["g"], flows=600, rate="1Gbps"))
    scenario["functions"]["g"]["server"]["max_flows"] = 1000
    scenario["devices"] = [server(sites=["a", "c", "x"], count=1, availability=0.999)]
    plan = solve(scenario)
    assert (plan.complete, len(plan.instances)) == (True, 4)


def test_a_shortest_route_that_would_block_every_backup_is_given_up():
    """The shortest is a-x-y-c, and it cuts both of the ways that are left."""
    links = [link(*ends, "10us") for ends in pairwise("axyc")] + [link("a", "y"), link("x", "c")]
    topology = {"sites": list("axyc"), "links": links, "link_availability": 0.999}
    (route,) = solve(line(chain(functions=[], min_availability=0.9985), topology=topology, devices=[])).chains[0].routes
    assert not set(route.links) & set(route.backup.links)


def test_each_link_of_a_protected_route_gets_a_detour_if_there_is_room():
    (route,) = solve(square(chain(functions=[], to="b", min_availability=0.9999), devices=[])).chains[0].routes
    assert [(each.link, each.sites) for each in route.detours] == [("a-b", ["a", "d", "c", "b"])]
    scenario = line(chain(min_availability=0.999), devices=[server(availability=0.99)])
    assert solve(scenario).chains[0].routes[0].detours == []


def test_a_backup_keeps_out_of_its_routes_failure_domains():
    links = [link("a", "c", f"{10 * n}us", name=f"fibre-{n}", availability=0.999) for n in (1, 2, 3)]
    racks = [server(name=f"rack-{n}", sites="a", cost=n, availability=0.99) for n in (1, 2)]
    domains = [
        {"name": "duct", "links": ["fibre-1", "fibre-2"], "availability": 0.999},
        {"name": "power", "devices": "rack-1", "availability": 0.999},
    ]
    topology = {"sites": ["a", "c"], "links": links}
    plan = solve(line(chain(min_availability=0.9995), topology=topology, devices=racks, failure_domains=domains))
    (route,) = plan.chains[0].routes
    assert "fibre-3" in route.links + route.backup.links
    assert sorted(device.type for device in plan.devices) == ["rack-1", "rack-2"]


def test_a_domain_that_holds_route_and_backup_counts_once():
    domains = [{"name": "building", "sites": "a", "availability": 0.9999}]
    plan = solve(square(chain(functions=[], min_availability=0.9995), devices=[], failure_domains=domains))
    assert plan.chains[0].availability == pytest.approx(0.9999 * (1 - (1 - 0.999**2) ** 2))


def frail(seed):
    scenario = random_scenario_with_rules(seed)
    for each in scenario["topology"]["links"]:
        each["availability"] = 0.98
    for each in scenario["chains"]:
        each |= {"min_availability": 0.975, "max_latency": None, "rate": "500Mbps"}
    return nfweave.load(scenario)


def test_sampled_failures_do_not_fall_below_the_stated_availability():
    worst, shared = 0, 0
    for seed in range(40):
        plan = solve(scenario := frail(seed), time_limit=0.02)
        if accepted := [entry for entry in plan.chains if entry.accepted]:
            sampled = sampled_availability(scenario, plan, 100_000, seed)
            worst = max(worst, *(shortfall(entry.availability, sampled[entry.name], 100_000) for entry in accepted))
            shared += sum(route.backup.shared for entry in accepted for route in entry.routes if route.backup)
    assert (worst < 4, shared > 30) == (True, True)


def test_sampling_does_catch_an_availability_that_ignores_contention():
    scenario = ladder(*pair(min_availability=0.9))
    for each in scenario["topology"]["links"][:2]:
        each["availability"] = 0.8
    plan = solve(loaded := nfweave.load(scenario))
    sampled = sampled_availability(loaded, plan, 100_000, 1)["upper"]
    assert shortfall(plan.chains[0].availability, sampled, 100_000) < 4 < shortfall(1 - 0.2 * 0.003, sampled, 100_000)


@pytest.mark.parametrize(
    ("damage", "words"),
    [
        (lambda route: route["backup"].update(shared=False), "above the ceiling"),
        (lambda route: route["detours"][0].update(links=["a-b"], sites=["a", "b"]), "does not lead round"),
        (lambda route: route["detours"].append(route["detours"][0]), "the detours round 'a-b'"),
    ],
)
def test_the_verifier_checks_pools_and_detours(damage, words):
    scenario = ladder(*pair(), middle="10Gbps")
    plan = solve(scenario).model_dump()
    damage(plan["chains"][0]["routes"][0])
    assert any(words in each.message for each in nfweave.verify(scenario, nfweave.Plan.model_validate(plan)))


STUB = {"sites": ["a", "c"], "links": [link("a", "c", capacity="10Gbps", monthly_cost=1)]}


@pytest.mark.parametrize("backups", ["shared", "dedicated"])
def test_a_link_of_both_a_route_and_its_backup_is_reserved_once(backups):
    web = chain(functions=["g"], rate="5Gbps", min_availability=0.999, backups=backups)
    plan = solve(line(web, topology=STUB, devices=[server(sites="a", availability=0.99)]))
    assert (plan.complete, reserved(plan, "a-c"), plan.cost) == (True, 5e9, 2 + 5 * 36)


@pytest.mark.parametrize(("cheap", "dear", "asked", "cost"), [(0.99, 0.9999, 0.999, 2), (0.9, 0.99, 0.998, 11)])
def test_availability_is_bought_the_cheapest_way(cheap, dear, asked, cost):
    devices = [server(sites="a", availability=cheap), server(name="dear", sites="a", cost=10, availability=dear)]
    assert solve(line(chain(min_availability=asked), devices=devices)).cost == cost
