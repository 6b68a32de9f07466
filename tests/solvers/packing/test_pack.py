"""What `pack` and `first_fit_decreasing` promise."""

import os
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from benchmarks.packing import RECIPES, check, one_type, planted, public_cases
from nfweave.solvers.budget import Budget
from nfweave.solvers.packing import exhaustive, first_fit_decreasing, pack
from tests.solvers.packing.cases import brute_force, problem_of, score_of, small_problem


def packed(problem, seconds=1.0, seed=0):
    packing = pack(problem, Budget(seconds), seed)
    check(problem, packing)
    return packing


@pytest.mark.parametrize("scarce", [False, True])
def test_small_problems_match_brute_force_on_every_objective(scarce):
    for seed in range(120):
        problem = small_problem(seed, scarce=scarce)
        packing = packed(problem)
        assert score_of(packing) == brute_force(problem), seed
        assert packing.lower_bound == packing.cost, seed


@pytest.mark.parametrize("scarce", [False, True])
@pytest.mark.slow_after(1)
def test_the_searches_for_larger_problems_match_brute_force_too(monkeypatch, scarce):
    monkeypatch.setattr(exhaustive, "MOST_ITEMS", 0)
    for seed in range(80):
        problem = small_problem(seed, items=9, scarce=scarce)
        packing = packed(problem, 0.1)
        assert score_of(packing)[:2] == brute_force(problem)[:2], seed


@pytest.mark.parametrize("seconds", [0.0, 0.002, 0.006])
def test_a_search_that_is_cut_short_still_encloses_the_optimum_of_the_placed_items(monkeypatch, seconds):
    monkeypatch.setattr(exhaustive, "MOST_ITEMS", 0)
    for seed in range(60):
        problem = small_problem(seed, scarce=seed % 2)
        for packing in (packed(problem, seconds), first_fit_decreasing(problem)):
            check(problem, packing)
            assert packing.lower_bound <= brute_force(problem, packing.unplaced)[1] <= packing.cost, seed


@pytest.mark.parametrize("family", RECIPES)
def test_planted_optima_of_mixed_types_are_found_and_proved(family):
    problem, optimum = planted(RECIPES[family], 14, np.random.default_rng(5))
    packing = packed(problem, 5.0)
    assert (packing.unplaced, packing.cost, packing.lower_bound) == ([], optimum, optimum)
    assert score_of(first_fit_decreasing(problem)) > score_of(packing)


@pytest.mark.alone
def test_one_seed_gives_one_result_for_the_same_work():
    problem, _ = planted(RECIPES["mixed_compatible"], 40, np.random.default_rng(1))
    budgets = Budget(0.5), Budget(0.5)
    first, second = (pack(problem, budget, 7) for budget in budgets)
    assert first == second
    assert first.lower_bound < first.cost
    assert -0.05 < budgets[0].left == budgets[1].left <= 0


def test_the_search_stops_once_the_cost_is_proved():
    budget = Budget(100.0)
    packing = pack(one_type(np.random.default_rng(0).integers(20, 100, (120, 1)), np.array([150])), budget, 0)
    assert packing.lower_bound == packing.cost
    assert budget.left > 99


def test_first_fit_decreasing_is_the_textbook_one():
    problem = problem_of([[3], [4], [3], [4], [3], [3]], [[10]], [1])
    assert first_fit_decreasing(problem).bins == [(0, [0, 2, 4]), (0, [1, 3]), (0, [5])]
    assert packed(problem).cost == 2


@pytest.mark.parametrize(("extra", "bins"), [(0, 15), (1, 16)])
def test_one_unit_in_a_quintillion_decides_what_fits(extra, bins):
    steps = np.arange(1, 16) * 10**15 + 1
    sizes = np.concatenate([5 * 10**17 - steps, 5 * 10**17 + steps])
    sizes[-1] += extra
    packing = packed(one_type(sizes[:, None], np.array([10**18])), 0.3)
    assert packing.lower_bound <= packing.cost == bins


def test_loads_that_would_overflow_do_not_fit():
    big = 10**18
    sizes = [[[1], [big - i]] for i in range(37)]
    packing = packed(problem_of(sizes, [[37], [big]], [5, 1]))
    assert [t for t, _ in packing.bins] == [0]


def test_when_bins_run_out_the_most_items_are_placed():
    packing = packed(problem_of([[9]] * 10 + [[3]] * 20 + [[4]] * 10 + [[11]], [[10]], [2], count=[10]))
    assert packing.unplaced == [*range(10), 40]
    assert packing.lower_bound == packing.cost == 20


def test_free_bins_are_packed_tightly_beside_paid_ones():
    sizes = [[4], [4], [3], [3], [3], [3]] * 10 + [[15]]
    packing = packed(problem_of(sizes, [[10], [15]], [0, 1]))
    assert score_of(packing) == (0, 1.0, 21, 1)


def test_at_equal_cost_fewer_bins_and_then_lower_types_win():
    packing = packed(problem_of([[5]] * 40, [[10], [20], [20]], [1, 2, 2]))
    assert [t for t, _ in packing.bins] == [1] * 10


def test_costs_that_floats_cannot_hold_are_still_proved():
    packing = packed(problem_of([[4], [4], [3], [3], [3], [3]] * 10, [[10], [7]], [0.1, 0.1 * np.pi]))
    assert packing.lower_bound == packing.cost == pytest.approx(2.0)


@pytest.mark.parametrize("shape", [(0, 2, 1), (3, 0, 1), (3, 2, 0)])
def test_no_items_types_or_resources(shape):
    items, types, resources = shape
    packing = packed(problem_of(np.zeros(shape), np.ones((types, resources)), np.ones(types)))
    assert len(packing.unplaced) == (0 if types else items)
    assert packing.cost == packing.lower_bound == (1 if items and types else 0)


def test_many_identical_items_are_proved():
    sizes = np.repeat([[40], [30], [26], [24], [50]], [4000, 8000, 2000, 2000, 2000], axis=0)
    packing = packed(one_type(sizes, np.array([100])))
    assert packing.lower_bound == packing.cost == 6000


def test_many_distinct_items_improve_on_first_fit():
    problem = one_type(np.random.default_rng(0).integers(100, 400, (5000, 3)), np.full(3, 1000))
    assert packed(problem, 1.0).cost < 0.98 * first_fit_decreasing(problem).cost


@pytest.mark.parametrize(
    ("field", "value", "message"),
    [
        ("cost", np.array([np.nan]), "cost must be finite"),
        ("sizes", np.array([[[-1]]]), "sizes must be finite and not negative"),
        ("sizes", np.array([[[0.5]]]), "sizes must hold integers"),
        ("count", np.array([1, 1]), "count must have shape"),
    ],
)
def test_bad_input_is_refused(field, value, message):
    with pytest.raises(ValueError, match=message):
        replace(problem_of([[1]], [[1]], [1]), **{field: value})


def test_trivial_problems_load_no_machine_code():
    script = """
import gc, numba
from nfweave.solvers.budget import Budget
from nfweave.solvers.packing import pack
from tests.solvers.packing.cases import problem_of, small_problem
for problem in [*map(small_problem, range(10)), problem_of([[3, 1]] * 500, [[10, 10]], [1])]:
    pack(problem, Budget(5.0), 0)
kernels = [one for one in gc.get_objects() if isinstance(one, numba.core.registry.CPUDispatcher)]
print(len(kernels) > 0, [one for one in kernels if one.signatures])
"""
    root = Path(__file__).parents[3]
    result = subprocess.run([sys.executable, "-c", script], cwd=root, capture_output=True, text=True, check=True)
    assert result.stdout == "True []\n"


@pytest.mark.skipif("NFWEAVE_DATA" not in os.environ, reason="NFWEAVE_DATA is not set")
def test_the_smallest_public_instance_of_each_family_is_solved():
    cases = sorted(public_cases(Path(os.environ["NFWEAVE_DATA"])), key=lambda case: -len(case.problem.sizes))
    smallest = {case.family: case for case in cases}
    assert smallest
    for case in smallest.values():
        packing = packed(case.problem, 2.0)
        assert packing.lower_bound <= case.optimum == packing.cost, case.name
