import dataclasses
import math
from itertools import combinations

import highspy
import pulp
import pytest

import nfweave
from benchmarks.cases import small_cases
from nfweave.models.capacity.inventory import Margins
from nfweave.models.chains import Chain
from nfweave.models.progress import silent
from nfweave.solvers.budget import Budget
from nfweave.solvers.exact import export_model, program, scope, search, solve
from nfweave.solvers.registry import solver_named
from tests import builders
from tests.builders import chain, fpga, line, link, profile, server
from tests.solvers.exact.brute_force import cheapest, crowded_scenario, tiny_scenario

# The later seeds of each list were picked because they call for queueing cuts.
TINY = [tiny_scenario(seed) for seed in (*range(20), 23, 33, 50, 83, 92, 106, 253, 123)]
CROWDED = [crowded_scenario(seed) for seed in (*range(8), 37, 50, 98, 169, 212, 286)]


def exact(scenario, solver="exact", seconds=60):
    return builders.solve(scenario, solver=solver, time_limit=seconds)


def accepted(plan):
    return [entry.name for entry in plan.chains if entry.accepted]


@pytest.mark.parametrize("case", TINY + CROWDED)
def test_it_equals_brute_force(case):
    scenario = nfweave.load(case)
    plan = exact(scenario)
    assert (plan.status, plan.clock_hit) == ("optimal", False)
    assert plan.cost == pytest.approx(cheapest(scenario, accepted(plan)))
    for more in combinations(scenario.chains, len(accepted(plan)) + 1):
        assert cheapest(scenario, more) == math.inf


@pytest.mark.parametrize("case", TINY[-8:] + CROWDED[-6:])
def test_the_detailed_model_alone_finds_the_same_optimum(case, monkeypatch):
    expected = exact(case).cost
    monkeypatch.setattr(search, "_FLEETS", 0)
    plan = exact(case)
    assert (plan.status, plan.cost) == ("optimal", pytest.approx(expected))


def test_an_optimum_within_the_ledgers_rounding_is_not_claimed_away():
    scenario = nfweave.load(crowded_scenario(772))
    plan = exact(scenario)
    assert plan.lower_bound == pytest.approx(cheapest(scenario, accepted(plan)))
    assert plan.cost > plan.lower_bound
    assert plan.status == "feasible"


@pytest.mark.parametrize("suffix", [".lp", ".mps"])
@pytest.mark.parametrize("case", [TINY[-7], TINY[-1], *CROWDED[-3:], small_cases(1)[0]])
def test_an_exported_model_solves_to_the_same_cost(case, suffix, tmp_path):
    export_model(nfweave.load(case), path := tmp_path / f"model{suffix}", seconds=60)
    engine = highspy.Highs()
    engine.setOptionValue("output_flag", False)
    engine.setOptionValue("mip_rel_gap", 0)
    engine.readModel(str(path))
    engine.run()
    assert engine.getModelStatus() == highspy.HighsModelStatus.kOptimal
    assert engine.getObjectiveValue() == pytest.approx(exact(case).cost)


@pytest.mark.parametrize(("name", "message"), [("model.txt", "end its name in"), ("no/model.lp", "cannot write")])
def test_export_needs_a_usable_path(name, message, tmp_path):
    with pytest.raises(nfweave.InputError, match=message):
        export_model(nfweave.load(line(chain())), tmp_path / name)


@pytest.mark.skipif(not hasattr(pulp, "PULP_CBC_CMD"), reason="this PuLP ships no CBC")
@pytest.mark.parametrize("case", [TINY[-7], TINY[-1], CROWDED[-1]])
def test_another_engine_agrees(case):
    plan = exact(case, "exact:PULP_CBC_CMD")
    assert (plan.status, plan.cost) == ("optimal", pytest.approx(exact(case).cost))


def test_an_engine_that_relaxes_whole_variables_is_refused(monkeypatch):
    monkeypatch.setattr(program, "_engine", lambda *_: pulp.HiGHS(mip=False, msg=False))
    with pytest.raises(nfweave.InputError, match="both whole and real"):
        exact(line(chain()), "exact:linear")


def test_an_unknown_engine_is_bad_input():
    with pytest.raises(nfweave.InputError, match="did you mean 'HiGHS'"):
        exact(line(chain()), "exact:highs")


def test_fixed_instances_are_packed_better_than_first_fit():
    sizes = [{"name": f"i{n}", "needs": {"cores": cores}} for n, cores in enumerate([4, 4, 3, 3, 3, 3])]
    case = line(devices=[server(sites=["a"], capacity={"cores": 10})], instances=sizes)
    assert builders.solve(case, solver="first-fit-decreasing").cost == 3
    assert (exact(case).cost, exact(case).status) == (2, "optimal")


def test_two_small_chains_are_carried_rather_than_one_large():
    chains = [chain("large", rate="7Gbps"), chain("one", rate="3Gbps"), chain("two", rate="3Gbps")]
    plan = exact(line(*chains, devices=[server(sites=["b"], count=1, capacity={"cores": 2})]))
    assert (accepted(plan), plan.status) == (["one", "two"], "optimal")
    assert plan.refused[0].refusal.binding == "device_capacity"


def test_nat_ports_limit_what_is_carried():
    keys = {"functions": ["nat"], "config": {"nat": {"public": "203.0.113.1"}}}
    chains = [chain("large", rate="2Gbps", flows=60_000, **keys), *(chain(n, flows=20_000, **keys) for n in "xy")]
    assert accepted(exact(line(*chains))) == ["x", "y"]


def test_encapsulation_of_small_packets_takes_the_dear_link():
    links = [link("a", "c", capacity="10Gbps", name="free"), link("a", "c", name="dear", monthly_cost=1)]
    chains = [chain(name, functions=[], rate="3.9Gbps", traffic={"packet_size": 64}) for name in "xy"]
    plan = exact(line(*chains, topology={"sites": ["a", "c"], "links": links}, devices=[server()]))
    assert (plan.cost, plan.status) == (pytest.approx(3.9 * 36), "optimal")


def test_without_time_it_returns_a_plan_and_a_valid_bound():
    case = small_cases(1)[3]
    hurried, best = exact(case, seconds=1e-6), exact(case)
    assert (hurried.complete, hurried.status, hurried.clock_hit) == (True, "feasible", True)
    assert 0 < hurried.lower_bound <= best.cost <= hurried.cost


def test_a_bound_found_under_margins_is_not_given_as_general():
    scenario = nfweave.load(line(chain(max_latency="500us")))
    plan = solver_named("exact")(scenario, Budget(60), Margins({"web": 110_000}), silent)
    assert (plan.cost, plan.lower_bound, plan.status) == (5, 1, "feasible")


def test_a_sequential_bound_is_not_given_where_functions_may_run_in_parallel(monkeypatch):
    case = small_cases(1)[3]
    proved = exact(case)
    monkeypatch.setattr(solve, "may_run_in_parallel", lambda _: True)
    plan = exact(case)
    assert (plan.cost, plan.status) == (proved.cost, "feasible")
    assert "one after another" in plan.notes[-1]


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"min_availability": 0.9}, "does not cover 'min_availability', which the chain 'web' uses"),
        ({"split": 2}, "does not cover 'split'"),
        ({"rate": "50Gbps"}, "does not split chains"),
    ],
)
def test_what_it_does_not_model_is_refused(keys, message):
    with pytest.raises(nfweave.InputError, match=message):
        exact(line(chain(**keys), devices=[server(availability=0.99), fpga(availability=0.99)]))


def test_a_key_added_later_is_refused_once_it_is_used():
    class Later(Chain):
        colour: str | None = None

    def with_later(**keys):
        return dataclasses.replace(nfweave.load(line()), chains={"web": Later.model_validate(chain(**keys))})

    assert exact(with_later()).complete
    with pytest.raises(nfweave.InputError, match="does not cover 'colour'"):
        exact(with_later(colour="red"))


def test_a_model_that_is_too_large_is_refused(monkeypatch):
    monkeypatch.setattr(program, "MOST_VARIABLES", 100)
    with pytest.raises(nfweave.InputError, match="over 100 variables"):
        exact(small_cases(1)[3])
    monkeypatch.setattr(scope, "_MOST_CHOICES", 100)
    with pytest.raises(nfweave.InputError, match="too large"):
        exact(small_cases(1)[3])


def test_scenarios_with_nothing_to_decide():
    assert exact(line()).cost == 0
    assert exact(line(chain(), devices=[])).refused[0].refusal.binding == "function"
    assert exact({"functions": {"f": {"server": profile()}}, "instances": [{"name": "i", "function": "f"}]}).complete
