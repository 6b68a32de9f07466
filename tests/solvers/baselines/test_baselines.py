import pytest

import nfweave
from benchmarks.cases import small_cases
from nfweave.solvers.baselines.staged import Hyper
from nfweave.solvers.registry import built_in_names
from tests.builders import chain, fpga, kinds_used, line, link, profile, random_scenario, server, solve

BASELINES = [name for name in built_in_names() if name not in ("joint", "online", "exact")]


def hosts(plan, name):
    devices = {instance.name: instance.device for instance in plan.instances}
    entry = next(entry for entry in plan.chains if entry.name == name)
    return [devices[instance] for instance in entry.routes[0].instances]


def sized(*cores):
    """Functions f0, f1, ... that take so many cores."""
    return {f"f{n}": {"server": profile(needs={"cores": each})} for n, each in enumerate(cores)}


def one_each(*rates):
    return [chain(f"c{n}", functions=[f"f{n}"], rate=f"{gbps}Gbps") for n, gbps in enumerate(rates)]


@pytest.mark.parametrize("solver", BASELINES)
def test_plans_for_random_scenarios_pass_the_verifier(solver):
    plans = []
    for scenario in map(nfweave.load, map(random_scenario, range(12))):
        plans.append(solve(scenario, solver=solver, time_limit=0.05))
        assert not nfweave.verify(scenario, plans[-1])
    entries = [entry for plan in plans for entry in plan.chains]
    assert 0.25 < sum(entry.accepted for entry in entries) / len(entries) < 1
    assert any(len(entry.routes) > 1 for entry in entries)


@pytest.mark.parametrize("solver", ["hyper", "first-fit-decreasing", "least-used", "least-busy"])
def test_the_sla_aware_baselines_carry_mixed_slas(solver):
    assert all(solve(case, solver=solver).complete for case in small_cases(1)[:5])


@pytest.mark.parametrize(
    ("bound", "kinds"), [("200us", ["server"] * 2), ("135us", ["fpga", "server"]), ("110us", ["fpga"] * 2)]
)
def test_hyper_moves_nodes_to_hardware_only_as_far_as_the_bound_needs(bound, kinds):
    case = line(
        chain(functions=["f", "f"], max_latency=bound), devices=[server(), fpga(sites="all", site=None, cost=0)]
    )
    assert kinds_used(solve(case, solver="hyper"), "web") == kinds


def test_hyper_takes_the_fastest_running_instance():
    plan = solve(line(chain("first"), chain("urgent", max_latency="110us"), chain("last")), solver="hyper")
    assert [kinds_used(plan, name) for name in ("first", "urgent", "last")] == [["server"], ["fpga"], ["fpga"]]


def test_hyper_deploys_again_when_an_instance_is_full():
    plan = solve(line(*(chain(name, rate="3Gbps") for name in "xyz")), solver="hyper")
    assert sorted(instance.reserved_bps for instance in plan.instances) == [3e9, 6e9]
    assert len(plan.devices) == 1


def test_hyper_goes_round_a_full_link():
    links = [link("a", "c", "10us", "10Gbps", name="short"), link("a", "c", "90us", name="long")]
    chains = [chain(name, functions=[], rate="5Gbps") for name in "xy"]
    plan = solve(line(*chains, topology={"sites": ["a", "c"], "links": links}, devices=[]), solver="hyper")
    assert [entry.routes[0].links for entry in plan.chains] == [["short"], ["long"]]


def test_hyper_spares_an_earlier_chains_latency():
    case = line(chain("tight", max_latency="125us"), chain("bulk", rate="6Gbps"), devices=[server()])
    plan = solve(case, solver="hyper")
    assert (plan.complete, len(plan.instances)) == (True, 2)


def test_remembering_paths_changes_nothing():
    case = small_cases(1)[4]
    assert solve(case, solver=Hyper(remember_paths=False)).chains == solve(case, solver="hyper").chains


@pytest.mark.parametrize(("solver", "beside"), [("hyper", "c1"), ("first-fit-decreasing", "c0")])
def test_best_fit_and_first_fit_differ(solver, beside):
    plan = solve(line(*one_each(3, 2, 1), functions=sized(5, 6, 2)), solver=solver)
    assert hosts(plan, "c2") == hosts(plan, beside)


def test_first_fit_decreasing_takes_the_largest_first():
    instances = [{"name": f"i{n}", "needs": {"cores": cores}} for n, cores in enumerate([3, 3, 5, 5])]
    assert solve(line(instances=instances), solver="first-fit-decreasing").cost == 2
    case = line(*one_each(1, 5), functions=sized(8, 8), devices=[server(sites=["a"], count=1)])
    assert [entry.name for entry in solve(case, solver="first-fit-decreasing").refused] == ["c0"]


@pytest.mark.parametrize(("solver", "beside"), [("least-used", "c0"), ("least-busy", "c1")])
def test_least_used_counts_instances_and_least_busy_counts_traffic(solver, beside):
    chains = one_each(7, 1, 1, 1)
    # Its bound keeps the third chain on the server of the second, which then runs more but carries less.
    chains[0] |= {"to": "a"}
    chains[1] |= {"from": "c"}
    chains[2] |= {"from": "c", "max_latency": "40us"}
    case = line(*chains, functions=sized(1, 1, 1, 1), devices=[server(sites=["a", "c"], count=1)])
    plan = solve(case, solver=solver)
    assert hosts(plan, "c0") != hosts(plan, "c1") == hosts(plan, "c2")
    assert hosts(plan, "c3") == hosts(plan, beside)


def test_least_used_spreads_fixed_instances():
    instances = [{"name": f"i{n}", "needs": {"cores": 1}} for n in range(6)]
    plan = solve(line(instances=instances, devices=[server(count=1)]), solver="least-used")
    assert [device.used for device in plan.devices] == [{"cores": 2}] * 3


def test_function_only_breaks_a_bound_and_is_told_so():
    case = line(chain("first"), chain("urgent", max_latency="110us"))
    (refused,) = solve(case, solver="function-only").refused
    assert (refused.name, refused.refusal.binding) == ("urgent", "latency")
    assert "The solver's route takes 12" in refused.reason


def test_strawman_divides_functions_among_the_hosts_on_the_way():
    topology = {"sites": list("abcd"), "links": [link("a", "b"), link("b", "c"), link("b", "d")]}
    devices = [server(sites=["b"], count=2), server(name="far", sites=["d"], cost=0)]
    case = line(*one_each(1, 1, 1, 1), functions=sized(1, 1, 1, 1), topology=topology, devices=devices)
    plan = solve(case, solver="strawman")
    assert [(device.site, device.used) for device in plan.devices] == [("b", {"cores": 2})] * 2


def test_nfp_keeps_a_chain_on_one_server_or_refuses_it():
    chains = [
        chain("x", functions=["f0"]),
        chain("y", functions=["f1", "f2"]),
        chain("z", functions=["f0", "f1", "f2"]),
    ]
    plan = solve(line(*chains, functions=sized(4, 3, 3)), solver="nfp")
    assert len(set(hosts(plan, "y"))) == 1
    assert hosts(plan, "y")[0] != hosts(plan, "x")[0]
    assert [(entry.name, entry.refusal.binding) for entry in plan.refused] == [("z", "device_capacity")]


def test_parabox_gives_each_function_a_server_of_its_own():
    case = line(chain(functions=["f", "g", "f"]), devices=[server(sites=["b"])])
    assert len(set(hosts(solve(case, solver="parabox"), "web"))) == 3


@pytest.mark.parametrize("solver", ["strawman", "nfp", "parabox"])
def test_server_placements_refuse_what_needs_hardware(solver):
    (refused,) = solve(line(chain(max_latency="110us")), solver=solver).refused
    assert "the solver would choose breaks max_latency" in refused.reason
