import subprocess
import sys

import pytest

import nfweave
from tests.builders import (
    chain,
    fpga,
    kinds_used,
    line,
    link,
    profile,
    random_scenario,
    random_scenario_with_rules,
    server,
    solve,
    square,
)


def test_software_is_used_where_it_meets_the_bound():
    plan = solve(line(chain(max_latency="200us")))
    assert (kinds_used(plan, "web"), plan.cost, plan.status) == (["server"], 1, "optimal")


def test_hardware_is_bought_only_for_the_function_that_needs_it():
    plan = solve(line(chain(functions=["f", "g"], max_latency="135us")))
    assert (kinds_used(plan, "web"), plan.cost, plan.status) == (["fpga", "server"], 6, "optimal")


def test_software_goes_first_when_cost_is_silent():
    chains = chain("tight", max_latency="110us"), chain("loose", max_latency="1ms")
    plan = solve(line(*chains, devices=[fpga(cost=0), server(cost=0)]))
    assert (kinds_used(plan, "tight"), kinds_used(plan, "loose")) == (["fpga"], ["server"])


def test_a_loose_chain_shares_hardware_rather_than_buy_a_server():
    assert solve(line(chain("loose"), chain("tight", max_latency="110us"))).cost == 5


def test_hardware_is_used_when_it_is_cheaper_for_the_load():
    chains = [chain(f"c{index}", rate="4Gbps") for index in range(16)]
    plan = solve(line(*chains, devices=[server(capacity={"cores": 2}), fpga()]))
    assert (plan.cost, plan.status) == (5, "optimal")


def test_chains_share_an_instance_up_to_the_ceiling_in_both_directions():
    def instances(back):
        return len(
            solve(line(*(chain(name, functions=["g"], rate="3Gbps", reverse_rate=back) for name in "xy"))).instances
        )

    assert (instances("1Gbps"), instances("1.001Gbps")) == (1, 2)


def test_owned_devices_pay_only_by_the_month_and_licences_and_links_are_counted():
    scenario = line(
        chain(functions=["g"], rate="2Gbps", reverse_rate="1Gbps"),
        horizon="1 year",
        devices=[server(name="new", cost=100), server(name="old", sites="c", owned=1, cost=900, monthly_cost=2)],
        functions={"g": {"server": profile(cost=7, monthly_cost=1)}},
    )
    scenario["topology"]["links"][0]["monthly_cost"] = 10
    plan = solve(scenario)
    assert (plan.costs.devices, plan.costs.licences, plan.costs.links) == (24, 19, 360)
    assert (plan.cost, plan.status) == (403, "optimal")


def test_a_device_off_the_path_is_reached_and_left_by_the_same_link():
    route = solve(line(chain(to="b", functions=["g"]), devices=[server(sites="c")])).chains[0].routes[0]
    assert (route.sites, route.links) == (["a", "b", "c", "b"], ["a-b", "b-c", "b-c"])


def test_a_full_link_sends_the_next_chain_the_long_way():
    links = [link("a", "c", capacity="10Gbps"), link("a", "b"), link("b", "c")]
    chains = [chain(name, functions=[], rate="5Gbps") for name in "xy"]
    plan = solve(line(*chains, topology={"sites": list("abc"), "links": links}))
    assert sorted(len(entry.routes[0].links) for entry in plan.chains) == [1, 2]


def test_the_nearer_of_several_exits_is_taken():
    assert solve(line(chain(to=["c", "b"], functions=[]))).chains[0].routes[0].sites == ["a", "b"]


def test_a_chain_is_split_only_when_no_route_could_carry_it_whole():
    def shares(rate, function):
        return [route.share for route in solve(line(chain(functions=[function], rate=rate))).chains[0].routes]

    assert shares("8Gbps", "g") == [1]
    assert shares("20Gbps", "g") == pytest.approx([1 / 3] * 3)
    assert shares("20Gbps", "f") == [1]  # by the FPGA, though three software instances would cost less


def test_a_split_fills_parallel_links_of_different_sizes():
    links = [link("a", "c", capacity="10Gbps"), link("a", "c", capacity="40Gbps")]
    plan = solve(line(chain(functions=[], rate="40Gbps"), topology={"sites": ["a", "c"], "links": links}, devices=[]))
    assert {route.links[0] for route in plan.chains[0].routes} == {"a-c", "a-c-2"}


def test_a_split_chain_takes_unequal_shares_where_that_saves_a_device():
    chains = chain("big", functions=["g"], rate="9Gbps"), chain("small", functions=["g"], rate="6Gbps")
    assert solve(line(*chains, devices=[server(capacity={"cores": 2})])).cost == 2


def test_a_chain_that_would_keep_an_instance_always_busy_is_split():
    assert len(solve(line(chain(functions=["g"], rate="10Gbps"), max_utilization=1)).chains[0].routes) == 2


def test_a_split_that_is_asked_for_uses_different_instances():
    assert len({route.instances[0] for route in solve(line(chain(split=3))).chains[0].routes}) == 3


@pytest.mark.parametrize(
    ("limits", "keys"),
    [
        ({"packet_rate": "2Mpps"}, {"rate": "500Mbps", "traffic": {"packet_size": 64}}),
        ({"max_flows": 1000}, {"flows": 600}),
    ],
)
def test_packet_rates_and_flow_tables_limit_sharing(limits, keys):
    chains = [chain(name, **keys) for name in "xy"]
    assert len(solve(line(*chains, functions={"f": {"server": profile(**limits)}})).instances) == 2
    assert len(solve(line(*chains, functions={"f": {"server": profile()}})).instances) == 1


def test_consecutive_functions_use_a_devices_throughput_once():
    devices = [server(sites="b", count=1, throughput="5Gbps")]
    assert solve(line(chain(functions=["f", "g"], rate="4Gbps"), devices=devices)).complete
    assert not solve(line(chain(functions=["f", "g"], rate="4.1Gbps"), devices=devices)).complete


def test_a_bursty_chain_is_kept_off_the_queue_of_a_tight_one():
    bursts = {"arrivals": "bursty", "burst": 32}
    plan = solve(line(chain("tight", functions=["g"], max_latency="130us"), chain(functions=["g"], traffic=bursts)))
    assert (plan.complete, len(plan.instances)) == (True, 2)


def test_a_backup_is_added_when_one_route_is_not_available_enough():
    def planned(asked):
        return solve(square(chain(min_availability=asked), devices=[server(availability=0.99)])).chains[0]

    alone, protected = planned(0.98), planned(0.999)
    assert (alone.routes[0].backup, alone.availability) == (None, pytest.approx(0.99 * 0.999**2))
    route = protected.routes[0]
    assert not set(route.links) & set(route.backup.links)
    assert protected.availability == pytest.approx(1 - (1 - 0.99 * 0.999**2) ** 2)


def test_what_a_route_and_its_backup_share_counts_once():
    scenario = line(chain(min_availability=0.997), devices=[server(availability=0.99)])
    scenario["topology"] |= {"link_availability": 0.999, "switch_availability": 0.9999}
    assert solve(scenario).chains[0].availability == pytest.approx(0.999**2 * 0.9999**3 * (1 - 0.01**2))


def test_availability_is_not_stated_when_a_device_states_none():
    assert solve(line(chain())).chains[0].availability is None


def test_a_fixed_inventory_is_packed_better_than_first_fit_decreasing():
    instances = [{"name": f"i{index}", "needs": {"cores": size}} for index, size in enumerate([5, 4, 4, 3, 2, 2])]
    plan = solve({"devices": [server(capacity={"cores": 10})], "instances": instances})
    assert (plan.cost, plan.status, sorted(each.name for each in plan.instances)[0]) == (2, "optimal", "i0")


def test_fixed_instances_keep_their_latency_and_throughput_limits():
    instances = [
        {"name": "quick", "function": "f", "max_latency": "5us"},
        {"name": "wide", "function": "f", "throughput": "9Gbps"},
        {"name": "impossible", "function": "g", "max_latency": "5us"},
        {"name": "huge", "needs": {"cores": 9}},
    ]
    plan = solve(line(instances=instances))
    assert {each.device for each in plan.instances} == {"fpga-b-1"}
    assert {each.name: each.reason for each in plan.unplaced} == {
        "impossible": "no device meets its max_latency; the least on offer is 20 us",
        "huge": "no device is large enough: it needs 9 cores, and 8 are free on 'server'",
    }


def test_fixed_instances_move_to_the_device_that_a_chain_needs_anyway():
    scenario = line(chain(**{"from": "c"}, max_latency="40us"), instances=[{"name": "probe", "needs": {"cores": 3}}])
    assert [device.name for device in solve(scenario).devices] == ["server-c-1"]


@pytest.mark.parametrize("make", [random_scenario, random_scenario_with_rules])
@pytest.mark.parametrize("seed", range(150))
@pytest.mark.slow_after(60)
def test_every_plan_for_a_random_scenario_passes_the_verifier(make, seed):
    scenario = nfweave.load(make(seed))
    plan = solve(scenario, time_limit=0.03)
    assert nfweave.verify(scenario, nfweave.Plan.model_validate_json(plan.model_dump_json())) == []
    assert all(entry.refusal and entry.reason for entry in plan.refused)


@pytest.mark.parametrize("seed", range(15))
def test_no_lower_bound_is_above_the_cost_of_another_plan(seed):
    scenario = random_scenario(seed)
    plans = [solve(scenario | {"seed": other}, time_limit=limit) for other, limit in ((1, 0), (2, 0.3))]
    carried = [([entry.accepted for entry in plan.chains], plan.unplaced) for plan in plans]
    assert carried[0] != carried[1] or plans[0].lower_bound <= plans[1].cost + 1e-9


@pytest.mark.alone
def test_one_seed_gives_one_plan_in_any_process(write):
    script = "import nfweave; from tests.builders import *\n"
    script += "for seed in (3, 4, 10, 25): print(nfweave.plan(random_scenario(seed), time_limit=0.2).to_json())"
    outputs = {
        subprocess.run(
            [sys.executable, "-c", script], env={"PYTHONHASHSEED": salt}, capture_output=True, check=True
        ).stdout
        for salt in ("1", "2")
    }
    assert len(outputs) == 1
    assert b'"p99_us"' in outputs.pop()
