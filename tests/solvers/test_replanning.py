import pytest

import nfweave
from benchmarks.cases import backbone_case, small_cases
from nfweave.models.capacity.inventory import Margins
from nfweave.solvers.budget import Budget
from nfweave.solvers.outcome import blank_solution
from nfweave.solvers.registry import online_solver
from tests.builders import chain, line, link, random_scenario_with_rules, server, solve, square


def routes(plan):
    hosts = {instance.name: instance.device for instance in plan.instances}
    return {
        entry.name: [(each.links, each.instances, [hosts[name] for name in each.instances]) for each in entry.routes]
        for entry in plan.chains
    }


@pytest.mark.parametrize("seed", range(40))
def test_with_nothing_changed_and_moves_dear_nothing_moves(seed):
    scenario = random_scenario_with_rules(seed) | {"move_cost": 1000}
    before = solve(scenario, time_limit=0.05)
    after = solve(scenario | {"seed": 999}, earlier=before, time_limit=0.05)
    assert len(after.refused) + len(after.unplaced) <= len(before.refused) + len(before.unplaced) or any(
        "priority" in each for each in scenario["chains"]
    )
    if [entry.accepted for entry in after.chains] == [
        entry.accepted for entry in before.chains
    ] and after.unplaced == before.unplaced:
        assert (after.moved, routes(after)) == ([], routes(before))


def test_a_small_change_to_a_backbone_gives_a_small_difference():
    scenario = backbone_case("abilene", 7)
    before = solve(scenario, time_limit=1)
    scenario["chains"][5]["rate"] = "3Gbps"
    after, afresh = solve(scenario, earlier=before, time_limit=1), solve(scenario, time_limit=1)
    changed = [[name for name, now in routes(plan).items() if now != routes(before)[name]] for plan in (after, afresh)]
    assert (after.complete, sorted(changed[0])) == (True, after.moved)
    assert len(changed[0]) <= 10 < 60 < len(changed[1])


def test_only_the_chains_on_a_lost_link_move():
    scenario = square(chain("near", to="b"), chain("far", to="d"), devices=[server(sites="a")])
    before = solve(scenario)
    del scenario["topology"]["links"][0]
    after = solve(scenario, earlier=before)
    assert (after.moved, routes(after)["far"]) == (["near"], routes(before)["far"])


@pytest.mark.parametrize(("move_cost", "cost", "moved"), [(0.5, 1, ["probe", "web"]), (2, 4, [])])
def test_a_move_is_made_only_if_it_saves_more_than_it_costs(move_cost, cost, moved):
    scenario = line(chain(), devices=[server(cost=4)], instances=[{"name": "probe", "needs": {"cores": 1}}])
    before = solve(scenario)
    scenario["devices"].append(server(name="bargain"))
    after = solve(scenario | {"move_cost": move_cost}, earlier=before)
    assert (after.cost, after.moved) == (cost, moved)


@pytest.mark.parametrize(("priority", "carried"), [(0, "old"), (1, "new")])
def test_a_new_chain_displaces_an_old_one_only_with_a_higher_priority(priority, carried):
    scenario = line(chain("old", rate="5Gbps"), devices=[server(count=1, sites="b", capacity={"cores": 2})])
    before = solve(scenario)
    scenario["chains"].insert(0, chain("new", rate="6Gbps", priority=priority))
    assert [entry.name for entry in solve(scenario, earlier=before).chains if entry.accepted] == [carried]


def test_a_plan_for_another_scenario_is_no_worse_a_start_than_none(tmp_path):
    nfweave.plan(random_scenario_with_rules(3), simulate=False, time_limit=0).save(tmp_path)
    assert solve(line(chain("c0")), earlier=tmp_path / "plan.json").complete
    (tmp_path / "plan.json").write_text('{"name": "a scenario"}')
    with pytest.raises(nfweave.InputError, match="not a plan"):
        solve(line(chain()), earlier=tmp_path / "plan.json")


@pytest.mark.parametrize("case", small_cases(5)[:4], ids=lambda case: case["name"])
@pytest.mark.slow_after(1)
def test_the_search_finds_the_optimum_that_the_exact_model_proves(case):
    ours, exact = solve(case, time_limit=2), solve(case, solver="exact", time_limit=60)
    assert exact.status == "optimal"
    assert ours.lower_bound <= exact.cost * (1 + 1e-6)
    assert ours.cost == pytest.approx(exact.cost, rel=0.01)


def test_online_admission_keeps_a_scarce_link_for_those_who_need_it():
    links = [link("a", "c", "10us", "10Gbps"), link("a", "b"), link("b", "c")]
    loose = [chain(f"loose-{n}", functions=[], rate="2Gbps") for n in range(4)]
    tight = chain("tight", functions=[], rate="4Gbps", max_latency="30us")
    scenario = nfweave.load(line(*loose, tight, topology={"sites": list("abc"), "links": links}, devices=[]))
    assert solve(scenario, solver="online").complete
    outcomes = {}
    for solver in ("joint", "hyper"):
        solution = blank_solution(scenario, Margins(), Budget(1))
        online = online_solver(solver, solution)
        outcomes[solver] = [online.admit(each) for each in scenario.chains.values()]
        for each in scenario.chains.values():
            online.depart(each)
        assert (solution.admitted, solution.refused, solution.ledger.accounts.curves.any()) == ({}, {}, False)
    assert outcomes == {"joint": [True] * 5, "hyper": [True] * 4 + [False]}
