import json
import random

import pytest

import nfweave
from tests.builders import chain, fpga, line, link, random_scenario, random_scenario_with_rules, server, square


def planned(scenario):
    return nfweave.plan(scenario, simulate=False, time_limit=0.1)


def ask(result, *changes, **options):
    return nfweave.whatif(result, *changes, **{"simulate": False, "time_limit": 0.05} | options).answer


def outcomes(answer):
    return {each.name: each.outcome for each in answer.chains}


def host(plan, name, backup=False):
    route = next(each for each in plan.chains if each.name == name).routes[0]
    instance = (route.backup if backup else route).instances[0]
    return next(each.device for each in plan.instances if each.name == instance)


def protected_square(*more, **keys):
    devices = [server(sites=["b", "d"], count=1, availability=0.99, **keys)]
    return square(chain(min_availability=0.999), *more, devices=devices)


def test_without_buying_only_owned_or_planned_devices_are_used():
    result = planned(line(chain(), devices=[server(sites="b", count=3)]))
    lost = ask(result, {"fail": "device:server-b-1"})
    assert (outcomes(lost), lost.lost_bps, lost.plan.devices) == ({"web": "lost"}, 10**9, [])
    bought = ask(result, {"fail": "device:server-b-1"}, buy=True)
    assert outcomes(bought) == {"web": "replanned"}
    assert [(each.name, each.change) for each in bought.devices] == [("server-b-1", "failed"), ("server-b-2", "added")]


def test_an_idle_owned_device_takes_over_and_can_itself_fail():
    result = planned(line(chain(), devices=[server(sites="b", count=3, owned=2)]))
    spare = ask(result, {"fail": "device:server-b-1"})
    assert (outcomes(spare), spare.cost_after) == ({"web": "replanned"}, 0)
    assert outcomes(ask(result, {"fail": "device:server-b-2"})) == {"web": "unaffected"}
    assert outcomes(ask(result, {"fail": ["device:server-b-1", "device:server-b-2"]})) == {"web": "lost"}
    assert outcomes(ask(result, {"fail": "device:server"}, buy=True)) == {"web": "lost"}


def test_a_failed_device_cannot_be_bought_again():
    result = planned(line(chain(), devices=[server(sites="b", count=1)]))
    assert outcomes(ask(result, {"fail": "device:server-b-1"}, buy=True)) == {"web": "lost"}


def test_a_backup_takes_over_and_is_degraded_until_another_can_be_had():
    result = planned(protected_square())
    route, backup = host(result.plan, "web"), host(result.plan, "web", backup=True)
    (after,) = ask(result, {"fail": f"device:{route}"}).chains
    assert (after.outcome, after.devices_after, after.degraded) == ("protected", [backup], True)
    (after,) = ask(result, {"fail": f"device:{backup}"}).chains
    assert (after.outcome, after.devices_after, after.degraded) == ("unaffected", [route], True)
    roomy = protected_square()
    roomy["devices"][0]["count"] = 2
    result = planned(roomy)
    (after,) = ask(result, {"fail": f"device:{host(result.plan, 'web')}"}, buy=True).chains
    assert (after.outcome, after.degraded, after.backups_changed) == ("protected", False, True)
    assert after.availability_after >= 0.999


def test_a_backup_that_is_called_on_takes_the_room_that_it_shared():
    links = [link("a", site, capacity="10Gbps") for site in "xyz"] + [
        link(site, "c", capacity="10Gbps") for site in "xyz"
    ]
    chains = [chain(name, rate="6Gbps", min_availability=0.999) for name in ("one", "two")]
    topology = {"sites": list("acxyz"), "links": links}
    devices = [server(sites=list("xyz"), count=1, availability=0.99)]
    result = planned(line(*chains, topology=topology, devices=devices))
    assert host(result.plan, "one", backup=True) == host(result.plan, "two", backup=True)
    answer = ask(result, {"fail": f"site:{result.plan.chains[0].routes[0].sites[1]}"})
    assert outcomes(answer) == {"one": "protected", "two": "unaffected"}
    assert all(each.degraded for each in answer.chains)


def test_a_split_chain_keeps_the_routes_that_work():
    devices = [server(sites="b", count=3, owned=3, capacity={"cores": 2})]
    result = planned(line(chain(split=2), devices=devices))
    answer = ask(result, {"fail": "device:server-b-1"})
    kept = next(each.name for each in result.plan.instances if each.device == "server-b-2")
    assert [kept] in [route.instances for route in answer.plan.chains[0].routes]
    assert sorted(answer.chains[0].devices_after) == ["server-b-2", "server-b-3"]


def test_links_sites_and_domains_fail():
    scenario = square(chain(), chain("local", **{"from": "b", "to": "b", "functions": []}), devices=[server(sites="a")])
    scenario["failure_domains"] = [{"name": "duct", "links": ["a-b", "d-a"]}, {"name": "rack", "devices": "server"}]
    result = planned(scenario)
    used = result.plan.chains[0].routes[0].links[0]
    assert outcomes(ask(result, {"fail": f"link:{used}"})) == {"web": "replanned", "local": "unaffected"}
    assert outcomes(ask(result, {"fail": "site:b"}))["local"] == "lost"
    for domain in ("duct", "rack"):
        assert outcomes(ask(result, {"fail": f"domain:{domain}"}, buy=True)) == {"web": "lost", "local": "unaffected"}


def test_a_chain_with_two_exits_survives_one():
    result = planned(square(chain(to=["b", "d"]), devices=[server(sites="a")]))
    answer = ask(result, {"fail": f"site:{result.plan.chains[0].routes[0].sites[-1]}"})
    assert outcomes(answer) == {"web": "replanned"}


def test_fixed_instances_leave_a_failed_device():
    scenario = line(devices=[server(sites="b", count=2, owned=2)], instances=[{"name": "probe", "needs": {"cores": 3}}])
    answer = ask(planned(scenario), {"fail": "device:server-b-1"})
    assert [(each.name, each.change) for each in answer.instances] == [("probe", "moved")]
    assert ask(planned(scenario), {"fail": "device:server-b-*"}).plan.unplaced


def test_growth_loses_the_lowest_priority_first():
    chains = chain("bulk", rate="4Gbps"), chain("vital", rate="3Gbps", priority=1)
    result = planned(line(*chains, devices=[server(sites="b", count=2, capacity={"cores": 2})]))
    assert outcomes(ask(result, {"scale": "+10%"})) == {"bulk": "unaffected", "vital": "unaffected"}
    answer = ask(result, {"scale": {"b*": 1.5}})
    assert outcomes(answer) == {"bulk": "lost", "vital": "unaffected"}
    assert "capacity" in answer.chains[0].reason
    answer = ask(result, {"scale": 1.5, "buy": True})
    assert (answer.plan.complete, answer.cost_change, len(answer.plan.moved)) == (True, 1, 1)


def test_a_tighter_bound_needs_the_fpga_which_may_be_bought_or_added():
    result, tighter = planned(line(chain(), chain("other"))), {"set": {"chain:web": {"max_latency": "110us"}}}
    assert outcomes(ask(result, tighter))["web"] == "lost"
    for answer in (
        ask(result, tighter, buy=True),
        ask(result, tighter, {"add": {"devices": {"name": "fpga", "site": "b"}}}),
    ):
        assert answer.chains[0].devices_after == ["fpga-b-1"]
        assert answer.chains[0].latency_change_us < -15


def test_a_price_moves_chains_only_if_that_saves_more_than_the_move():
    result = planned(line(chain(), devices=[server(cost=4), fpga()]))
    for cost, outcome, total in ((3.9, "unaffected", 4), (1, "replanned", 1)):
        answer = ask(result, {"set": {"device:fpga": {"cost": cost}}}, buy=True)
        assert (outcomes(answer)["web"], answer.cost_after) == (outcome, total)
    assert ask(result, {"set": {"function:f": {"server": {"cost": 2}}}}).cost_change == 2


def test_chains_and_links_come_and_go():
    result = planned(line(chain(), chain("late", max_latency="60us"), devices=[server(sites="a")]))
    assert outcomes(ask(result)) == {"web": "unaffected", "late": "refused"}
    changes = {"add": {"links": link("a", "c", "10us"), "chains": chain("new")}, "remove": "chain:web"}
    assert outcomes(ask(result, changes)) == {"web": "removed", "late": "added", "new": "added"}
    assert outcomes(ask(result, {"remove": "link:a-b"}))["web"] == "lost"


def test_the_new_plan_is_simulated():
    (entry,) = ask(planned(line(chain())), {"scale": 2}, simulate=True).plan.chains
    assert entry.simulated.throughput_bps == pytest.approx(2e9, rel=0.02)


@pytest.mark.parametrize(
    ("text", "line_number", "words"),
    [
        ("fail: server-b-1", 1, "did you mean device:server-b-1"),
        ("fail:\n - link:a-b\n - link:a-x", 3, "no link is called 'a-x'"),
        ("\nscale: 30%", 2, "write +30%"),
        ("scale: {wbe: 2}", 1, "did you mean 'web'"),
        ("scale: 0", 1, "out of range"),
        ("scale: nan", 1, "out of range"),
        ("buy: true\nfial: link:a-b", 2, "did you mean 'fail'"),
        ("set:\n  chain:web:\n    max_latency: 5", 3, "has no unit"),
        ("set:\n  chain:web:\n    to: z", 3, "unknown site"),
        ("set: {chain:web: {name: x}}", 1, "cannot be set"),
        ("set: {chain:web: {min_availability: 0.9}}", 1, "states none"),
        ("add:\n  links: [{between: [a, c]}]", 2, "give its capacity"),
        ("add:\n  devices: [{name: server, site: a, cost: 3}]", 2, "described already"),
        ("add:\n  chains: [{name: web, from: a, to: b, functions: [], rate: 1Gbps}]", 2, "another chain"),
        ("add: {devices: {name: sever, site: a}}", 1, "did you mean 'server'"),
        ("fail: link:b-a", 1, "did you mean 'a-b'"),
        ("remove: site:a", 1, "is not one of"),
        ("", 1, "expected keys"),
    ],
)
def test_a_bad_change_is_named_with_its_line(write, text, line_number, words):
    with pytest.raises(nfweave.InputError) as caught:
        ask(planned(line(chain(), devices=[server(sites="b")])), write("changes.yaml", text))
    assert caught.value.faults[0].line == line_number
    assert words in str(caught.value)


def test_a_plan_for_another_scenario_is_refused():
    with pytest.raises(nfweave.InputError, match="does not fit the scenario"):
        ask(line(chain(rate="9Gbps")), plan=planned(line(chain())))


def touches(plan, scenario, entry, failure):
    kind, _, name = failure.partition(":")
    devices = {each.name: each for each in plan.devices}
    hosts = {devices[i.device].name for i in plan.instances for route in entry.routes if i.name in route.instances}
    used = {"device": hosts, "type": {devices[each].type for each in hosts}}
    used |= {key: {each for route in entry.routes for each in getattr(route, f"{key}s")} for key in ("link", "site")}
    if kind != "domain":
        return name in used[kind]
    domain = scenario.failure_domains[name]
    return used["type"] & {*domain.devices} or used["link"] & {*domain.links} or used["site"] & {*domain.sites}


@pytest.mark.parametrize("seed", range(40))
@pytest.mark.slow_after(10)
def test_untouched_chains_never_move_and_every_answer_verifies(seed):
    result = planned((random_scenario_with_rules if seed % 2 else random_scenario)(seed))
    scenario, plan, rng = result.scenario, result.plan, random.Random(seed)
    names = {"device": [each.name for each in plan.devices], "link": scenario.network.links}
    names |= {"site": scenario.network.sites, "domain": scenario.failure_domains}
    everything = [f"{kind}:{name}" for kind in names for name in names[kind]]
    for count, buy in ((1, False), (1, True), (2, False)):
        failures = rng.sample(everything, min(count, len(everything)))
        study = nfweave.whatif(result, {"fail": failures}, buy=buy, simulate=False, time_limit=0.02)
        after = study.answer.plan
        assert nfweave.verify(json.loads(study.extras["scenario.json"]()), after) == []
        for old, new, change in zip(plan.chains, after.chains, study.answer.chains, strict=True):
            assert not any(touches(after, scenario, new, each) for each in failures)
            if old.accepted and not any(touches(plan, scenario, old, each) for each in failures):
                assert change.outcome == "unaffected"
                assert {(*r.instances, *r.links) for r in old.routes} == {(*r.instances, *r.links) for r in new.routes}
            elif old.accepted:
                assert change.outcome in ("protected", "replanned", "lost")
        if not buy:
            assert all(each.owned or each.change != "added" for each in study.answer.devices)


def carried_on(result, *changes):
    """What a later command starts from."""
    study = nfweave.whatif(result, *changes, simulate=False, time_limit=0.05)
    return nfweave.Result(nfweave.load(json.loads(study.extras["scenario.json"]())), study.answer.plan)


def test_a_degraded_chain_stays_carried_in_later_studies():
    result = planned(protected_square())
    after = carried_on(result, {"fail": f"device:{host(result.plan, 'web')}"})
    (grown,) = ask(after, {"scale": 2}).chains
    assert (grown.outcome, grown.degraded) == ("unaffected", True)
    assert nfweave.headroom(after, time_limit=0.02).answer.in_place > 7.9
    (cured,) = ask(
        after,
        {"add": {"devices": {"name": "server", "site": "a", "count": 1}}},
        {"set": {"chain:web": {"min_availability": 0.995}}},
    ).chains
    assert not cured.degraded


def test_a_later_study_may_still_buy_and_still_has_the_spares():
    result = planned(line(chain(rate="6Gbps"), devices=[server(sites="b", capacity={"cores": 2})]))
    assert outcomes(ask(carried_on(result, {"scale": 1.1}), {"scale": 2}, buy=True)) == {"web": "replanned"}
    spared = carried_on(result, {"add": {"devices": {"name": "server", "site": "b"}}})
    assert [each.name for each in spared.plan.spares] == ["server-b-2"]
    assert outcomes(ask(spared, {"fail": "device:server-b-1"})) == {"web": "replanned"}
    assert outcomes(ask(spared, {"fail": "device:server-b-*"})) == {"web": "lost"}


def test_idle_devices_keep_their_names_as_others_go():
    result = planned(line(chain(), devices=[server(sites="b", count=3, owned=3)]))
    answer = ask(result, {"remove": "device:server-b-2"}, {"fail": "device:server-b-1"})
    assert answer.chains[0].devices_after == ["server-b-3"]
    with pytest.raises(nfweave.InputError, match="no device is called 'server-b-1'"):
        ask(result, {"remove": "device:server-b-1", "fail": "device:server-b-1"})
