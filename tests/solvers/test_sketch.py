"""The compiled search: that its model agrees with the ledger, and what it finds."""

import numpy as np
import pytest

import nfweave
from benchmarks.cases import medium_cases
from nfweave.models.capacity.inventory import Margins
from nfweave.solvers.budget import Budget
from nfweave.solvers.chaining.pricing import THRIFTY
from nfweave.solvers.improve import Improver
from nfweave.solvers.outcome import blank_solution
from nfweave.solvers.sketch.annealing import Manner, anneal
from nfweave.solvers.sketch.drawing import Drawing, can_draw
from nfweave.solvers.sketch.search import SketchSearch
from nfweave.solvers.solution import Solution
from tests.builders import chain, line, random_scenario, random_scenario_with_rules, server, solve, square

STIRRING = Manner(1e3, 1e2, 0.5, 1.0, 0.04, 0.0, 0.0, 0.01, 0.001, 1e4)
TIGHT = [2.4, 2.4, 2.4, 2.4, 3.2, 3.2, 4.8, 4.8, 3.2, 3.2]
"""Gbit/s that fill four instances exactly, and five if taken in this order."""


def greedy(scenario, earlier=None):
    """Each chain in the order given."""
    blank = blank_solution(nfweave.load(scenario), Margins(), Budget(1))
    solution = Solution(blank.admission.empty, blank.fixed, list(blank.refused.values()), Budget(1), earlier)
    for each in list(solution.refused.values()):
        if not solution.restore(each):
            solution.admit(each, THRIFTY)
    return solution


def search(solution, seconds=0.1):
    waiting = [each for name, each in solution.refused.items() if name not in solution.pinned]
    SketchSearch(solution, 1).run(waiting, 0, Budget(seconds))
    return solution


def drawn(solution):
    return Drawing(solution, [each.chain for each in solution.movable() if can_draw(solution, each.chain)], 1.002)


def with_plain_chains(scenario):
    """Each chain gains two twins that a sketch can hold."""
    kept = "from", "to", "rate", "reverse_rate", "max_latency", "flows", "traffic", "priority"
    twins = [
        {key: each[key] for key in kept if key in each}
        | {"name": f"{each['name']}-{twin}", "functions": sorted(set(each["functions"]))}
        for twin in "xy"
        for each in scenario["chains"]
    ]
    return scenario | {"chains": twins + scenario["chains"]}


def packing(rates, servers, **keys):
    """Each server holds one instance, of 8 Gbit/s."""
    chains = [chain(f"c{index}", functions=["g"], rate=f"{rate}Gbps") for index, rate in enumerate(rates)]
    return line(*chains, devices=[server(sites="b", count=servers, capacity={"cores": 2})], **keys)


@pytest.mark.parametrize("number", range(3))
def test_a_sketch_has_the_ledgers_cost_and_latencies(number):
    solution = greedy(medium_cases(1)[number])
    planned = [solution.ledger.latency(each.legs[0].primary) for each in solution.movable()]
    sketch = drawn(solution).sketch
    assert sketch.state["cost"][0] == pytest.approx(solution.cost())
    waits = np.bincount(sketch.stops["route"], sketch.queues["wait"][sketch.stops["slot"]])
    for latency, theirs in zip(sketch.routes["bound"] - sketch.routes["room"] + waits, planned, strict=True):
        assert latency == pytest.approx(sum(theirs), abs=0.1 * theirs.queueing)


@pytest.mark.parametrize("number", range(3))
def test_the_ledger_takes_the_best_plan_as_drawn_at_the_same_cost(number):
    solution = greedy(medium_cases(1)[number])
    before, drawing = solution.cost(), drawn(solution)
    drawing.sketch.routes["penalty"], drawing.sketch.routes["weight"] = 3000, 1
    assert anneal(drawing.sketch, np.random.default_rng(1), STIRRING, 0.05, 0.0)
    assert drawing.adopt()
    assert drawing.sketch.state["cost"][0] == pytest.approx(solution.cost())
    assert solution.cost() < before


def test_a_device_is_saved_by_packing_the_rest_exactly():
    solution = greedy(packing(TIGHT, 9))
    assert (solution.cost(), search(solution).cost()) == (5, 4)


def test_a_fixed_fleet_is_packed_until_every_chain_fits():
    solution = greedy(packing(TIGHT, 4))
    assert solution.refused
    assert not search(solution).refused


def test_one_chain_of_a_higher_priority_displaces_many():
    scenario = packing([1] * 8 + [8], 1)
    assert list(search(greedy(scenario)).refused) == ["c8"]
    scenario["chains"][8]["priority"] = 1
    assert list(search(greedy(scenario)).admitted) == ["c8"]


def test_pinned_chains_stay_and_their_load_counts():
    solution = greedy(packing([5, 4, 2, 2, 2], 1))
    solution.pinned, before = {"c0", "c4"}, solution.admitted["c0"]
    assert search(solution).admitted["c0"] is before
    assert (len(solution.admitted), "c4" in solution.refused) == (2, True)


def test_chains_of_an_earlier_plan_make_room_with_the_fewest_moves():
    scenario = packing([5, 5, 2, 2], 4, move_cost=10)
    spread = scenario | {"chains": [each | {"rate": "7Gbps"} for each in scenario["chains"]]}
    scenario["chains"].append(chain("new", functions=["g"], rate="8Gbps"))
    solution = greedy(scenario, solve(spread))
    assert list(solution.refused) == ["new"]
    assert (search(solution).refused, len(solution.moved)) == ({}, 1)


def test_chains_of_an_earlier_plan_are_not_displaced_by_more_new_ones():
    earlier = solve(packing([8], 1))
    assert list(search(greedy(packing([8, 1, 1, 1], 1), earlier)).admitted) == ["c0"]


def test_nothing_is_drawn_on_what_is_down():
    links = square()["topology"]["links"]
    links[2]["monthly_cost"] = 1
    devices = [server(name="old", sites="d", cost=9), server(name="mid", sites="d", cost=5), server(count=1, sites="d")]
    scenario = square(chain(), devices=devices, topology={"sites": list("abcd"), "links": links})
    solution = blank_solution(nfweave.load(scenario), Margins(), Budget(1))
    ledger = solution.ledger
    ledger.outages.add([0, ledger.failures.first_device + ledger.spare_device(2, None)])
    drawing = Drawing(solution, list(solution.refused.values()), 1.002)
    drawing.sketch.routes["penalty"], drawing.sketch.routes["weight"] = 1e4, 1
    assert anneal(drawing.sketch, np.random.default_rng(1), STIRRING, 0.01, 0.0)
    assert drawing.adopt()
    assert solution.cost() == pytest.approx(5 + ledger.inventory.scenario.horizon)


@pytest.mark.parametrize("make", [random_scenario, random_scenario_with_rules])
def test_on_random_scenarios_it_often_gains_never_loses_and_leaves_the_ledger_sound(make):
    gains = 0
    for seed in range(60):
        solution = greedy(with_plain_chains(make(seed)))
        before = solution.score()
        assert search(solution, 0.03).score() <= before
        gains += solution.score() < before
        for admitted in solution.movable():
            assert all(sum(solution.ledger.latency(each)) <= each.bound for each in admitted.bookings)
            solution.remove(admitted)
        assert solution.ledger.empty
    assert gains >= 5


def test_a_search_spends_only_the_part_of_the_budget_that_it_is_given():
    solution = greedy(medium_cases(1)[0])
    whole = solution.admission.router.budget = Budget(1)
    Improver(solution, set(), 1).run(0, whole.part(0.5))
    assert whole.left == pytest.approx(0.5, abs=0.02)


def test_the_default_solver_finds_a_tightly_packed_fleet():
    """The cost is the exact model's best in 20 s."""
    assert solve(medium_cases(404)[0], time_limit=2).cost <= 50_140
