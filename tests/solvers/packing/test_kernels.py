"""The kernels that bounds rest on, each against plain enumeration or a certificate."""

from itertools import product

import numpy as np
import pytest

from nfweave.solvers.budget import Budget
from nfweave.solvers.packing.completion import complete_bins
from nfweave.solvers.packing.greedy import textbook
from nfweave.solvers.packing.instance import split
from nfweave.solvers.packing.knapsack import best_patterns
from nfweave.solvers.packing.master import Master
from nfweave.solvers.packing.program import PENALTY, Program
from nfweave.solvers.packing.progress import Progress
from nfweave.solvers.packing.relaxation import Relaxation
from nfweave.solvers.packing.volume import simple_prices
from tests.solvers.packing.cases import brute_force, problem_of


def test_the_simplex_method_ends_with_matching_primal_and_dual_solutions():
    rng = np.random.default_rng(0)
    for _ in range(30):
        columns = rng.integers(1, 4, (60, 20)) * (rng.random((60, 20)) < 0.2) + np.eye(60, 20)
        columns = columns[columns.any(axis=1)]
        cost = rng.uniform(0.5, 1.5, len(columns))
        program = Program(rng.uniform(1, 5, 20), np.full(20, PENALTY))
        program.add_dense(columns, cost)
        for _ in range(2):  # the second time starts from the old basis, and takes dual pivots
            program.solve_within(Budget(1.0))
            values = np.zeros(len(program.cost))
            values[program.basis] = program.values
            assert values.min() > -1e-6
            assert (values[40:] @ columns + values[20:40] > program.rhs - 1e-6).all()
            assert program.duals.min() > -1e-6
            assert (columns @ program.duals < cost + 1e-6).all()
            assert program.value == pytest.approx(program.duals @ program.rhs)
            program.rhs = rng.uniform(-1, 5, 20)


@pytest.mark.parametrize("effort", [0, 10**6])
def test_no_pattern_is_worth_more_than_the_knapsack_says(effort):
    rng = np.random.default_rng(1)
    for turn in range(60):
        resources, unit = 1 + turn % 3, 10 ** (turn % 2 * 15)
        sizes, capacity = rng.integers(0, 40 * unit, (7, resources)), np.full(resources, 100 * unit)
        demand, profit = rng.integers(1, 4, 7), rng.uniform(-0.2, 1, 7)
        every = np.array(list(product(*map(range, demand + 1))))
        best = (every[(every @ sizes <= capacity).all(axis=1)] @ profit).max()

        lengths, kinds, copies = np.zeros((3, 500), np.int64)
        arguments = sizes, np.ones(7, bool), capacity, demand, profit, np.argsort(-profit), 0.0, effort
        found, ceiling, _ = best_patterns(*arguments, lengths, kinds, copies)
        patterns = np.zeros((found, 7), np.int64)
        patterns[np.repeat(np.arange(found), lengths[:found]), kinds[: lengths.sum()]] = copies[: lengths.sum()]
        assert (patterns @ sizes <= capacity).all()
        assert (patterns <= demand).all()
        assert ceiling >= best - 1e-12
        if effort:
            assert ceiling == pytest.approx(best) == (patterns @ profit).max()


def test_bin_completion_rules_out_a_fleet_exactly_when_it_cannot_hold_the_items():
    rng, budget, verdicts = np.random.default_rng(2), Budget(60.0), []
    while len(verdicts) < 40:
        problem = problem_of(rng.integers(2, 12, (9, 2)), [[20, 20]], [1])
        instance = split(problem)[0].instance
        progress = Progress(instance, textbook(instance))
        fleet = np.array([progress.score.bins - 1])
        root = Relaxation(Master(instance, rng), next(simple_prices(instance, budget)), budget)
        if root.bound > fleet[0]:
            continue
        search = complete_bins(root.narrowed(instance.demand, fleet, 0 * fleet), progress.target, progress, rng, budget)
        try:
            while progress.score.bins > fleet[0]:
                next(search)
            verdicts.append(False)
        except StopIteration as end:
            verdicts.append(end.value)
        assert verdicts[-1] == (brute_force(problem)[2] > fleet[0])
    assert set(verdicts) == {False, True}
