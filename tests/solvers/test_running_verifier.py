"""The verifier of changes, against the verifier of whole plans."""

import random
from dataclasses import replace
from functools import cache

import pytest

import nfweave
from nfweave.models.plan import Backup, ChainPlan, Detour, Device, Instance, Plan, Route
from nfweave.models.traffic import Traffic
from nfweave.solvers.verifier import RunningVerifier, verify
from tests.builders import chain, line, profile, random_scenario, random_scenario_with_rules, server, solve, square

SEEDS = range(24)


@cache
def planned(seed):
    """A scenario, its accepted chains with their entries, and the device of every instance."""
    scenario = nfweave.load((random_scenario_with_rules if seed % 3 else random_scenario)(seed))
    plan = solve(scenario, time_limit=0.02)
    devices = {device.name: device for device in plan.devices}
    pairs = [(scenario.chains[entry.name], entry) for entry in plan.chains if entry.accepted]
    return scenario, pairs, {each.name: devices[each.device] for each in plan.instances}


def started(scenario, hosts):
    return RunningVerifier(scenario, {name: hosts[name] for name in scenario.instances if name in hosts})


def whole(scenario, pairs, hosts):
    """What `verify` says of these chains alone, cost aside."""
    fixed = {name: each for name, each in scenario.instances.items() if name in hosts}
    functions = {name: each.function for name, each in fixed.items()}
    walks = [walk for _, entry in pairs for route in entry.routes for walk in (route, route.backup) if walk]
    functions |= {name: name.rpartition("-")[0] for walk in walks for name in walk.instances}
    plan = Plan(
        status="feasible",
        cost=0,
        lower_bound=0,
        devices=list({hosts[name].name: hosts[name] for name in functions}.values()),
        instances=[Instance(name=name, function=runs, device=hosts[name].name) for name, runs in functions.items()],
        chains=[entry for _, entry in pairs],
    )
    alone = replace(scenario, chains={each.name: each for each, _ in pairs}, instances=fixed)
    return {each for each in verify(alone, plan) if each.rule != "cost"}


def changed(model, **keys):
    return model.model_copy(update=keys)


def unstated(entry):
    return changed(entry, latency_us=None, availability=None)


def on_first_route(entry, **keys):
    return changed(entry, routes=[changed(entry.routes[0], **keys), *entry.routes[1:]])


def harder(rng, each, entry):
    """The chain and its entry, with something changed that may break it or its neighbours."""
    route = entry.routes[0]
    detours = [Detour(link=a, sites=route.sites[:2], links=[b]) for a in route.links[:1] for b in ("link-0", "link-1")]
    backup = route.backup and changed(route.backup, shared=not route.backup.shared)
    terms = [
        {},
        {},
        {"rate": each.rate * rng.choice([2, 5])},
        {"rate": 1000, "reverse_rate": 0},
        {"traffic": Traffic(arrivals="bursty", burst=rng.choice([8, 200]))},
        {"flows": 30_000},
        {"max_latency": int(1000.1 * entry.latency_us) + 1},
        {"min_availability": entry.availability},
    ]
    entries = [
        entry,
        on_first_route(entry, backup=backup),
        on_first_route(entry, backup=None),
        on_first_route(entry, detours=detours[rng.randrange(2) :][:1]),
        on_first_route(entry, instances=route.instances[1:]),
        on_first_route(entry, sites=route.sites[1:]),
        on_first_route(entry, share=0.25),
    ]
    return changed(each, **rng.choice(terms)), rng.choices(entries, [20, 4, 2, 2, 1, 1, 1])[0]


def residue(verifier):
    loads, pools, rows = verifier._loads, verifier._availability, verifier._neighbours
    tables = [table for table in vars(loads).values() if isinstance(table, dict)]
    tables += [pools._pools, pools._gained, pools._margins, rows._rows, rows._slots, rows._stale]
    return [table for table in (*tables, verifier._held, verifier._users, verifier._puts) if table]


@pytest.mark.parametrize("seed", SEEDS)
def test_a_sound_plan_passes_and_leaves_nothing_behind(seed):
    scenario, pairs, hosts = planned(seed)
    verifier = started(scenario, hosts)
    for each, entry in pairs:
        verifier.put(each, entry, hosts)
    assert verifier.check() == []
    for each, _ in pairs:
        verifier.drop(each.name)
    assert residue(verifier) == []
    assert verifier._layout.placed.keys() == scenario.instances.keys() & hosts.keys()


@pytest.mark.parametrize("seed", SEEDS)
def test_each_change_gets_the_verdict_of_the_whole_plan(seed):
    """Batches of mutated copies come and go. One that breaks something is taken back, as the service does."""
    scenario, pairs, hosts = planned(seed)
    rng, verifier, live = random.Random(seed), started(scenario, hosts), {}
    for _ in range(60 * bool(pairs)):
        if live and rng.random() < 0.2:
            verifier.drop(live.pop(rng.choice(list(live)))[0].name)
        batch = {}
        for _ in range(rng.choice([1, 1, 3])):
            name, (each, entry) = f"n{rng.randrange(20)}", harder(rng, *rng.choice(pairs))
            entry = changed(entry if rng.random() < 0.2 else unstated(entry), name=name)
            batch[name] = changed(each, name=name), entry
            verifier.put(*batch[name], hosts)
        others = [pair for name, pair in live.items() if name not in batch]
        expected, found = whole(scenario, [*others, *batch.values()], hosts), set(verifier.check())
        if any(each.rule == "structure" for each in expected):
            assert any(each.rule == "structure" for each in found)
        else:
            assert found == expected
        if not found:
            live |= {name: (each, unstated(entry)) for name, (each, entry) in batch.items()}
        for name in batch:
            verifier.put(*live[name], hosts) if name in live else verifier.drop(name)
        verifier.trust()
    for name in live:
        verifier.drop(name)
    assert residue(verifier) == []


HOST = Device(name="server-b-1", type="server", kind="server", site="b")
HOSTS = {"f-1": HOST}
THROUGH_B = {"sites": list("abc"), "links": ["a-b", "b-c"]}
THROUGH_D = {"sites": list("adc"), "links": ["d-a", "c-d"]}


def put(verifier, scenario, name, hosts=HOSTS, entry=None, **route):
    route = Route(**{"share": 1, "instances": list(hosts)} | THROUGH_B | route)
    verifier.put(scenario.chains[name], ChainPlan(name=name, accepted=True, routes=[route], **entry or {}), hosts)


def running(document):
    scenario = nfweave.load(document)
    return RunningVerifier(scenario), scenario


def messages(verifier):
    return " | ".join(map(str, verifier.check()))


def test_a_neighbour_is_judged_by_its_bound_and_not_by_its_stale_figure():
    bursts = {"arrivals": "bursty", "burst": 64}
    verifier, scenario = running(
        line(chain("tight", max_latency="130us"), chain("calm"), chain("rough", traffic=bursts))
    )
    put(verifier, scenario, "tight", entry={"latency_us": 122.5})
    assert messages(verifier) == ""
    put(verifier, scenario, "calm")
    assert messages(verifier) == ""
    put(verifier, scenario, "tight", entry={"latency_us": 122.5})
    assert messages(verifier) == ""
    put(verifier, scenario, "tight", entry={"latency_us": 122.4})
    assert "the plan says 122.4" in messages(verifier)
    for _ in range(2):
        put(verifier, scenario, "rough")
        assert "chain 'tight' takes" in messages(verifier)
        assert messages(verifier) == ""
        verifier.drop("rough")


def test_what_was_over_a_limit_is_reported_only_if_it_gets_worse():
    chains = chain("big", rate="9Gbps", max_latency="110us"), chain("small"), chain("back", to="a", functions=[])
    verifier, scenario = running(line(*chains))
    put(verifier, scenario, "big")
    verifier.trust()
    put(verifier, scenario, "back", {}, sites=["a"], links=[])
    put(verifier, scenario, "big")
    assert messages(verifier) == ""
    put(verifier, scenario, "small")
    assert "'f-1' is 100.0% busy" in messages(verifier)
    put(verifier, scenario, "small", {"f-2": HOST})
    assert messages(verifier) == ""


def test_a_backup_that_gains_rivals_may_fall_short():
    chains = [chain(name, functions=[], min_availability=0.999996) for name in ("first", "second")]
    verifier, scenario = running(square(chains[0], chains[1] | {"min_availability": None}, devices=[]))
    put(verifier, scenario, "first", {}, backup=Backup(instances=[], **THROUGH_D))
    assert messages(verifier) == ""
    put(verifier, scenario, "second", {}, backup=Backup(instances=[], **THROUGH_D))
    assert "chain 'first' is up" in messages(verifier)


def test_nat_ports_are_counted_through_nested_prefixes():
    chains = [
        chain(name, functions=["nat"], flows=flows, config={"nat": {"public": public}})
        for name, flows, public in (("wide", 100_000, "203.0.113.0/31"), ("one", 40_000, "203.0.113.1"))
    ]
    verifier, scenario = running(line(*chains))
    put(verifier, scenario, "wide", {"nat-1": HOST})
    assert messages(verifier) == ""
    put(verifier, scenario, "one", {"nat-1": HOST})
    assert "NAT ports" in messages(verifier)


@pytest.mark.parametrize(
    ("hosts", "route", "words"),
    [
        ({}, {"instances": ["ghost"]}, "'ghost' is not an instance"),
        ({"f-1": changed(HOST, name="server-b-2")}, {}, "cannot be on 'server-b-2' too"),
        ({"f-2": changed(HOST, site="a")}, {}, "two different devices"),
        ({"f-2": changed(HOST, name="other", type="toaster")}, {}, "has no 'toaster'"),
        ({"f-2": changed(HOST, name="other", kind="p4")}, {}, "not of the kind"),
        ({"f-2": changed(HOST, name="other")}, {}, "2 'server' are used at 'b', which has 1"),
        ({"f-2": HOST}, {}, "has 3 cores"),
        (HOSTS, {"sites": [], "links": []}, "one site more"),
        (HOSTS, {"instances": ["f-1", "f-1"]}, "functions in order"),
    ],
)
def test_a_bad_placement_is_reported_and_can_be_dropped(hosts, route, words):
    verifier, scenario = running(line(chain("good"), chain("bad"), devices=[server(count=1, capacity={"cores": 3})]))
    put(verifier, scenario, "good")
    put(verifier, scenario, "bad", hosts, **route)
    assert words in messages(verifier)
    for name in ("bad", "good", "never there"):
        verifier.drop(name)
    assert residue(verifier) == []


def test_an_instance_moves_with_all_its_chains_in_one_batch():
    verifier, scenario = running(line(chain("one"), chain("two"), functions={"f": {"server": profile()}}))
    for host in (HOST, changed(HOST, name="server-a-1", site="a")):
        for name in scenario.chains:
            put(verifier, scenario, name, {"f-1": host})
        assert messages(verifier) == ""
