"""The solver's entry points."""

import math
from collections.abc import Iterable

import numpy as np

from nfweave.solvers.budget import Budget
from nfweave.solvers.packing import greedy
from nfweave.solvers.packing.instance import Layout, Part, split
from nfweave.solvers.packing.problem import Packing, PackingProblem


def pack(problem: PackingProblem, budget: Budget, seed: int) -> Packing:
    return first_fit_decreasing(problem)


def first_fit_decreasing(problem: PackingProblem) -> Packing:
    """The textbook baseline."""
    solved = []
    for part in split(problem):
        instance = part.instance
        layout = greedy.textbook(instance)
        price = np.where(instance.fits, instance.fees + instance.cost * instance.shares.mean(axis=2), np.inf)
        bound = price.min(axis=1)[instance.kind_of[layout.bin_of >= 0]].sum() * (1 - 1e-9)
        solved.append((part, layout, float(bound)))
    return _assemble(problem, solved)


def _assemble(problem: PackingProblem, solved: Iterable[tuple[Part, Layout, float]]) -> Packing:
    bins: list[tuple[int, list[int]]] = []
    placed = np.zeros(len(problem.sizes), bool)
    costs, bounds = [], []
    for part, layout, bound in solved:
        contents: list[list[int]] = [[] for _ in layout.types]
        for item, at in sorted(zip(part.items.tolist(), layout.bin_of.tolist(), strict=True)):
            if at >= 0:
                contents[at].append(item)
        bins += zip(part.types[layout.types].tolist(), contents, strict=True)
        placed[part.items] = layout.bin_of >= 0
        costs.append(part.instance.score(layout).cost)
        bounds.append(bound)
    return Packing(sorted(bins), np.flatnonzero(~placed).tolist(), math.fsum(costs), math.fsum(bounds))
