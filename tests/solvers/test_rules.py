"""Priorities, placement rules and service graphs, from the scenario to the verifier and the simulator."""

import pytest

import nfweave
from tests.builders import chain, line, profile, server, solve, square

ONE_INSTANCE = [server(count=1, sites="b", capacity={"cores": 2})]


def devices_of(plan, name):
    hosts = {instance.name: instance.device for instance in plan.instances}
    entry = next(entry for entry in plan.chains if entry.name == name)
    return [[hosts[instance] for instance in route.instances] for route in entry.routes]


def test_a_higher_priority_is_carried_though_it_displaces_several_lower():
    small = [chain(f"small-{n}", rate="2Gbps") for n in range(4)]
    assert [entry.name for entry in solve(line(*small, chain("big", rate="7Gbps"), devices=ONE_INSTANCE)).refused] == [
        "big"
    ]
    plan = solve(line(*small, chain("big", rate="7Gbps", priority=1), devices=ONE_INSTANCE))
    assert [entry.name for entry in plan.chains if entry.accepted] == ["big"]


SMALL_OR_BIG = [server(name="small", capacity={"cores": 2}), server(name="big", cost=3)]
RULES = {
    "high": ({"functions": ["f", "g"]}, {"affinity": "high"}, {"devices": SMALL_OR_BIG}, "several devices"),
    "low": ({"split": 2}, {"affinity": "low"}, {}, "low affinity"),
    "functions": ({"functions": ["f", "g"]}, {"anti_affinity": {"functions": ["f", "g"]}}, {}, "keeps apart"),
    "pin": (
        {},
        {"pin": {"f": "c"}},
        {"devices": [server(sites="b"), server(name="dear", sites="c", cost=2)]},
        "not pinned",
    ),
    "avoid": ({}, {"avoid": "b"}, {"devices": [server(sites="b"), server(name="dear", sites="d", cost=2)]}, "avoids"),
}


@pytest.mark.parametrize(("keys", "rule", "changes", "words"), RULES.values(), ids=RULES)
def test_a_rule_is_kept_at_a_price_and_the_verifier_sees_it_broken(keys, rule, changes, words):
    free, ruled = (square(chain(**keys, **extra), **changes) for extra in ({}, rule))
    unruly, kept = solve(free), solve(ruled)
    assert (kept.complete, kept.cost) == (True, unruly.cost + 1)
    assert any(words in violation.message for violation in nfweave.verify(ruled, unruly))


def test_chains_of_one_anti_affinity_group_share_no_device():
    scenario = line(*(chain(name, anti_affinity={"group": "pair"}) for name in "xy"), chain("z"))
    plan = solve(scenario)
    assert (plan.cost, devices_of(plan, "x") == devices_of(plan, "y")) == (2, False)
    assert "anti-affinity group" in nfweave.verify(scenario, solve(line(*map(chain, "xyz"))))[0].message


def test_a_refusal_names_the_one_rule_that_is_in_the_way():
    (entry,) = solve(line(chain(avoid="b", affinity="high"))).chains
    assert (entry.refusal.binding, entry.refusal.nearest) == ("placement_rules", {"avoid": None})


WATCHERS = {
    "count": {"server": profile("30us", packet_rate="1Mpps"), "blocks": ["parse", {"type": "tally", "state": "n"}]},
    "scan": {
        "server": profile("50us", packet_rate="1Mpps"),
        "blocks": ["parse", {"type": "search", "reads": "payload", "state": "n", "gives_label": True}],
        "labels": ["suspect"],
    },
    "sandbox": {"server": profile("1ms", "1Gbps")},
}
SUSPECTS = [{"from": "scan", "label": "suspect", "to": "sandbox", "share": "5%"}]


def test_independent_functions_run_in_parallel_in_the_plan_and_in_simulation():
    (entry,) = nfweave.plan(
        line(chain(functions=["count", "scan"], max_latency="165us"), functions=WATCHERS)
    ).plan.chains
    assert (entry.graph.parallel, entry.latency_parts.processing_us) == ([[0, 1]], 50)
    assert entry.simulated.p50_us == pytest.approx(100 + 50 + 1 + 2 * 0.08)


def test_functions_on_different_servers_run_one_after_the_other():
    scenario = line(chain(functions=["count", "scan"]), functions=WATCHERS, devices=[server(capacity={"cores": 2})])
    (entry,) = nfweave.plan(scenario).plan.chains
    assert (entry.latency_parts.processing_us, entry.simulated.p50_us > 180) == (80, True)


def test_a_branch_reserves_and_simulates_only_its_share():
    web = chain(functions=["sandbox", "scan"], rate="4Gbps", branches=SUSPECTS)
    result = nfweave.plan(line(web, functions=WATCHERS))
    (entry,) = result.plan.chains
    assert (entry.graph.functions, result.instances.loc["sandbox-1", "reserved_bps"]) == (["scan", "sandbox"], 2e8)
    assert result.queues.set_index("name").loc["sandbox-1", "utilization"] == pytest.approx(0.2, rel=0.05)
    assert entry.simulated.p50_us < 200 < 1000 < entry.simulated.p99_us <= entry.latency_us


def test_policies_order_the_functions_and_contradictions_are_explained():
    ordered = chain(functions=["f", "g"], policies=[{"position": {"function": "g", "at": "first"}}])
    assert solve(line(ordered)).chains[0].routes[0].instances == ["g-1", "f-1"]
    with pytest.raises(nfweave.InputError, match=r"chains\[0\]\.policies\[1\]: .*because of"):
        solve(line(ordered | {"policies": [{"order": ["f", "g"]}, {"priority": ["g", "f"]}]}))


def test_merging_frees_capacity_only_where_it_is_certain():
    def scan_load(**keys):
        result = nfweave.plan(line(chain(functions=["count", "scan"], rate="4Gbps", **keys), functions=WATCHERS))
        planned = result.instances.loc["scan-1", "utilization"]
        assert result.queues.set_index("name").loc["scan-1", "utilization"] == pytest.approx(planned, rel=0.02)
        return planned

    assert (scan_load(), scan_load(affinity="high")) == (0.5, 0.4)


@pytest.mark.parametrize(
    ("claim", "words"),
    [
        ({"parallel": [[0, 1, 2]]}, "declares neither blocks nor actions"),
        ({"merged": [0, 0.5, 0]}, "not certain"),
        ({"functions": ["scan", "count", "sandbox"]}, "not of its functions"),
    ],
)
def test_the_verifier_refuses_what_a_graph_cannot_give(claim, words):
    scenario = line(chain(functions=["count", "scan", "sandbox"], rate="100Mbps"), functions=WATCHERS)
    plan = solve(scenario).model_dump()
    plan["chains"][0]["graph"] |= claim
    assert any(words in each.message for each in nfweave.verify(scenario, nfweave.Plan.model_validate(plan)))
