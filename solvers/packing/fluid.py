"""The best prices that volume alone can give: those of the linear program where items can be poured.

It finds which types and resources are scarce. To stay small for any number of kinds, it deals them into
groups. A column sends each kind of one group to its cheapest type at some prices, and each round adds the
columns for the latest prices (Dantzig-Wolfe decomposition).
"""

from typing import NamedTuple

import numpy as np

from nfweave.models.compiled import Floats
from nfweave.solvers.budget import Budget
from nfweave.solvers.packing import volume
from nfweave.solvers.packing.instance import Instance
from nfweave.solvers.packing.prices import Prices
from nfweave.solvers.packing.program import FORBIDDEN, PENALTY, Program

_GROUPS = 60
_SAMPLE_SIZES = 1_500_000
_SMOOTHING = 0.6


class _Quote(NamedTuple):
    bound: float
    rates: Floats  # [types, resources]: the price of all that a bin has of the resource
    prices: Prices
    charges: Floats  # [kinds, types]


def fluid_prices(instance: Instance, rng: np.random.Generator, budget: Budget) -> tuple[Prices, Floats]:
    """The prices, and what each kind would pay on each type."""
    stride = -(-instance.sizes.size // _SAMPLE_SIZES)
    if stride == 1:
        best = _best_quote(instance, rng, budget)
    else:
        # Rates found on a sample are nearly as good, and the prices that follow from them are as valid.
        sample = instance.subset(np.arange(0, len(instance.kind_of), stride), -(-instance.count // stride))
        best = _quote(instance, _best_quote(sample, rng, budget).rates, budget)
    return best.prices, best.charges


def _quote(instance: Instance, rates: Floats, budget: Budget) -> _Quote:
    # A bin is charged for in full, even if nothing in it is scarce.
    present = instance.capacity > 0
    unpaid = np.maximum(instance.cost - (rates * present).sum(axis=1), 0.0)
    rates = present * (rates + (unpaid / np.maximum(present.sum(axis=1), 1))[:, None])
    paid = volume.charges(instance, (instance.shares * rates).sum(axis=2), np.ones(len(rates)))
    prices = Prices(np.minimum(paid.min(axis=1), PENALTY * instance.scale), rates.sum(axis=1))
    budget.spend(2e-4 + 3e-9 * instance.shares.size + 3e-8 * paid.size)
    return _Quote(prices.bound(instance.cost, instance.demand, instance.count), rates, prices, paid)


def _best_quote(instance: Instance, rng: np.random.Generator, budget: Budget) -> _Quote:
    kinds, types, resources = instance.sizes.shape
    groups = min(kinds, _GROUPS)
    # Amounts are counted in this many bins, which keeps the entries near 1.
    unit = max(float((instance.bulk * instance.demand).sum()) / groups, 1.0)
    program = _without_items(instance, groups, unit, rng)
    best = latest = _quote(instance, np.zeros((types, resources)), budget)
    smoothing = _SMOOTHING
    while not budget.exhausted:
        if _add_columns(program, instance, latest.charges, groups, unit):
            smoothing = _SMOOTHING
        elif smoothing:
            smoothing = 0.0
        else:
            break
        program.solve_within(budget)
        rates = np.maximum(program.duals[groups:-types], 0.0).reshape(types, resources) * instance.scale
        latest = _quote(instance, smoothing * best.rates + (1 - smoothing) * rates, budget)
        best = max(best, latest, key=lambda one: one.bound)
        if best.bound >= program.value * unit * instance.scale:
            break
    return best


def _without_items(instance: Instance, groups: int, unit: float, rng: np.random.Generator) -> Program:
    """A row for each group, each resource of each type, and each type's count; a column for each type's bins."""
    types, resources = instance.capacity.shape
    rhs = np.concatenate([np.ones(groups), np.zeros(types * resources), -instance.count / unit])
    shortfall = np.full(len(rhs), FORBIDDEN)
    shortfall[:groups] = PENALTY * np.bincount(np.arange(len(instance.demand)) % groups, instance.demand) / unit
    program = Program(rhs - 1e-8 * (1 + rng.random(len(rhs))) * (rhs == 0), shortfall)
    rows = np.column_stack([np.arange(types * resources).reshape(types, -1), types * resources + np.arange(types)])
    entries = np.tile(np.append(np.ones(resources), -1.0), types)
    program.add(np.full(types, resources + 1), groups + rows.ravel(), entries, instance.cost / instance.scale)
    return program


def _add_columns(program: Program, instance: Instance, paid: Floats, groups: int, unit: float) -> bool:
    """Returns whether any would lower the program's value."""
    kinds = np.arange(len(paid))
    choice, amount = paid.argmin(axis=1), instance.demand / unit
    loads = np.zeros((groups, *instance.capacity.shape))
    np.add.at(loads, (kinds % groups, choice), instance.shares[kinds, choice] * amount[:, None])
    columns = np.hstack([np.eye(groups), -loads.reshape(groups, -1)])
    cost = np.bincount(kinds % groups, instance.fees[kinds, choice] * amount) / instance.scale
    useful = cost - (columns * program.duals[: columns.shape[1]]).sum(axis=1) < -1e-7
    program.add_dense(columns[useful], cost[useful])
    return bool(useful.any())
