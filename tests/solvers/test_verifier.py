"""One sound plan, damaged in every way that the verifier must notice."""

import copy

import pytest

import nfweave
from tests.builders import chain, fpga, profile, server, solve, square

SCENARIO = square(
    chain("web", functions=["f", "g"], rate="3Gbps", reverse_rate="1Gbps", max_latency="300us", flows=10),
    chain("safe", functions=["g"], min_availability=0.999),
    chain("late", max_latency="1us"),
    chain("pair", functions=["nat"], split=2, config={"nat": {"public": "203.0.113.1"}}),
    devices=[server(sites=["b", "d"], availability=0.99, throughput="40Gbps"), fpga(availability=0.99)],
    instances=[{"name": "probe", "function": "g", "throughput": "1Gbps", "max_latency": "30us"}],
)
SOUND = {}


def sound_plan():
    if not SOUND:
        SOUND.update(solve(SCENARIO).model_dump())
    return copy.deepcopy(SOUND)


def violations(scenario, plan):
    return nfweave.verify(scenario, nfweave.Plan.model_validate(plan))


def route(plan, number=0):
    return plan["chains"][number]["routes"][0]


def instance(plan, name):
    return next(each for each in plan["instances"] if each["name"] == name)


def extra_devices(plan):
    plan["devices"] += [plan["devices"][0] | {"name": f"extra-{index}"} for index in range(4)]


def instance_off_the_walk(plan):
    plan["devices"].append(
        {"name": "far", "type": "server", "kind": "server", "site": ({"b", "d"} - set(route(plan)["sites"])).pop()}
    )
    instance(plan, route(plan)["instances"][0])["device"] = "far"


def software_on_the_fpga(plan):
    plan["devices"].append({"name": "card", "type": "fpga", "kind": "fpga", "site": "b"})
    instance(plan, route(plan)["instances"][1])["device"] = "card"


DAMAGED_PLANS = {
    "missing from the plan": lambda plan: plan["chains"].pop(0),
    "instance 'probe' is missing": lambda plan: plan["instances"].remove(instance(plan, "probe")),
    "listed twice": lambda plan: plan["chains"].append(plan["chains"][0]),
    "not in the scenario": lambda plan: plan["chains"].append(plan["chains"][2] | {"name": "ghost"}),
    "has no 'server' at 'a'": lambda plan: plan["devices"][0].update(site="a"),
    "not of the kind": lambda plan: plan["devices"][0].update(kind="p4"),
    "which has 4": extra_devices,
    "which is not listed": lambda plan: plan["devices"].pop(0),
    "cannot run 'g' on fpga": software_on_the_fpga,
    "function that the scenario gives it": lambda plan: instance(plan, "probe").update(function="f"),
    "needs a reason": lambda plan: plan["chains"][2].update(reason=None),
    "do not add up to 1": lambda plan: route(plan).update(share=0.5),
    "shares of its routes": lambda plan: plan["chains"][0].update(routes=[]),
    "asks for 2 different routes": lambda plan: plan["chains"][3].update(routes=[route(plan, 3) | {"share": 1}]),
    "one site more": lambda plan: route(plan)["links"].pop(),
    "not its ends": lambda plan: (route(plan)["links"].pop(), route(plan)["sites"].pop()),
    "no link": lambda plan: route(plan)["links"].reverse(),
    "functions in order": lambda plan: route(plan)["instances"].reverse(),
    "do not run its functions": lambda plan: route(plan)["instances"].pop(),
    "not an instance that chains may use": lambda plan: route(plan, 1).update(instances=["probe"]),
    "instances' sites in order": instance_off_the_walk,
    "shares a device": lambda plan: route(plan, 1)["backup"].update(
        {key: route(plan, 1)[key] for key in ("instances", "sites", "links")}
    ),
    "asks for 0.999": lambda plan: route(plan, 1).update(backup=None),
    "of the time, and the plan says": lambda plan: plan["chains"][0].update(availability=0.99999),
    "us, and the plan says": lambda plan: plan["chains"][0].update(latency_us=plan["chains"][0]["latency_us"] - 1),
    "above its max_latency": lambda plan: plan["chains"][0].update(latency_us=301),
    "the plan costs": lambda plan: plan.update(cost=plan["cost"] + 1),
    "lower bound is above": lambda plan: plan.update(lower_bound=plan["cost"] + 1),
    "says that it is optimal": lambda plan: plan.update(status="optimal", lower_bound=0),
    "says is reserved": lambda plan: plan["links"][0].update(reserved_bps=(0, 0)),
}


def functions_with(**keys):
    return {"functions": SCENARIO["functions"] | {"g": {"server": profile(**keys)}}}


def chains_with(number, **keys):
    return {"chains": [each | keys if index == number else each for index, each in enumerate(SCENARIO["chains"])]}


def links_with(**keys):
    return {"topology": SCENARIO["topology"] | {"links": [each | keys for each in SCENARIO["topology"]["links"]]}}


def servers_with(**keys):
    return {"devices": [SCENARIO["devices"][0] | keys, SCENARIO["devices"][1]]}


HARDER_SCENARIOS = {
    "link capacity": (links_with(capacity="3Gbps"), "the link"),
    "link back": (chains_with(1, reverse_rate="90Gbps"), "towards 'a'"),
    "ceiling": ({"max_utilization": 0.3}, "above the ceiling of 30%"),
    "instance throughput": (functions_with(throughput="4.5Gbps"), "the instance 'g-"),
    "packet rate": (functions_with(packet_rate="500kpps"), "busy"),
    "encapsulation": (chains_with(0, traffic={"packet_size": 1}) | links_with(capacity="10Gbps"), "encapsulation"),
    "flows": (functions_with(max_flows=9), "room for 9"),
    "resources": (servers_with(capacity={"cores": 3}), "has 3 cores"),
    "resources by packets": (functions_with(needs_per_mpps={"cores": 24}), "has 8 cores"),
    "resources by rate": (functions_with(needs_per_gbps={"cores": 3}), "has 8 cores"),
    "device throughput": (servers_with(throughput="4Gbps"), "above its ceiling"),
    "fixed latency": (servers_with(latency="11us"), "too slow"),
    "fixed throughput": (functions_with(throughput="1.1Gbps"), "'probe' needs more throughput"),
    "ports": (chains_with(3, flows=70_000), "NAT ports"),
    "propagation": (links_with(latency="150us"), "above its max_latency"),
    "bursts": (chains_with(0, traffic={"arrivals": "bursty", "burst": 64}), "above its max_latency"),
    "unstable": (chains_with(0, rate="11Gbps"), "never drains"),
    "licences": (functions_with(cost=1), "the plan costs"),
    "link price": (links_with(monthly_cost=1), "the plan costs"),
}


def test_the_sound_plan_passes():
    assert violations(SCENARIO, sound_plan()) == []


@pytest.mark.parametrize(("words", "damage"), DAMAGED_PLANS.items(), ids=DAMAGED_PLANS)
def test_a_damaged_plan_is_rejected(words, damage):
    damage(plan := sound_plan())
    assert any(words in violation.message for violation in violations(SCENARIO, plan))


@pytest.mark.parametrize(("change", "words"), HARDER_SCENARIOS.values(), ids=HARDER_SCENARIOS)
def test_a_plan_is_rejected_for_a_scenario_that_it_does_not_meet(change, words):
    assert any(words in violation.message for violation in violations(SCENARIO | change, sound_plan()))


def test_backups_must_fit_when_one_failure_moves_them_all():
    scenario = square(*(chain(name, functions=[], min_availability=0.9999, rate="3Gbps") for name in "xy"), devices=[])
    walks = [
        {"instances": [], "sites": list(sites), "links": links}
        for sites, links in (("abc", ["a-b", "b-c"]), ("adc", ["d-a", "c-d"]))
    ]
    chains = [
        {"name": name, "accepted": True, "routes": [walks[0] | {"share": 1, "backup": walks[1]}]} for name in "xy"
    ]
    plan = {"status": "optimal", "cost": 0, "lower_bound": 0, "devices": [], "instances": [], "chains": chains}
    assert violations(scenario, plan) == []
    scenario["topology"]["links"][3]["capacity"] = "5Gbps"
    assert "the link 'd-a' towards 'd' is 120.0% busy" in violations(scenario, plan)[0].message
