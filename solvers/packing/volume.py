"""Prices that need no search: each item pays for the share of a bin that it takes, where that is cheapest."""

from collections.abc import Iterator

import numpy as np

from nfweave.models.compiled import Floats
from nfweave.solvers.budget import Budget
from nfweave.solvers.packing.instance import Instance
from nfweave.solvers.packing.prices import Prices

# Keeps a share on the safe side of a threshold, whatever its rounding.
_SHRINK = 1 - 1e-12


def charges(instance: Instance, measure: Floats, worth: Floats) -> Floats:
    """[kinds, types]: what an item pays on each type. No bin's items may `measure` more than 1 together."""
    return np.where(instance.fits, instance.fees + worth * measure, np.inf)


def peak_charges(instance: Instance) -> Floats:
    """What an item would pay in a bin full of its like. It is a guide to types, and gives no bound."""
    return charges(instance, instance.shares.max(axis=2), instance.cost)


def simple_prices(instance: Instance, budget: Budget) -> Iterator[Prices]:
    """From each resource alone: plain volume first, then volume with awkward sizes rounded."""
    totals = (instance.shares * instance.demand[:, None, None]).sum(axis=0)
    ranked = np.argsort(-totals, axis=1, kind="stable")
    types = np.arange(len(instance.cost))
    worth = instance.cost if instance.cost.any() else np.ones(len(types))
    budget.spend(5e-9 * instance.shares.size)
    for rounded in (False, True):
        for resource in ranked.T:
            share = instance.shares[:, types, resource]
            for measure in _dual_feasible(instance, share * _SHRINK) if rounded else [share]:
                budget.spend(6e-5 + 1.5e-8 * share.size)
                yield Prices(charges(instance, measure, worth).min(axis=1), worth)
                if budget.exhausted:
                    return


def _dual_feasible(instance: Instance, share: Floats) -> Iterator[Floats]:
    """Dual feasible functions: sizes rounded so that whatever fitted in a bin still does."""
    bulkiest = (share * instance.demand[:, None]).argmax(axis=0)
    per_bin = np.floor(1 / np.maximum(share[bulkiest, np.arange(share.shape[1])], 1e-6))
    for parts in (np.maximum(per_bin, 1), 1, 2, 3):
        yield np.floor(share * (parts + 1)) / parts
    for small in (0.15, 0.25, 0.35):
        yield np.where(share > 1 - small, 1.0, np.where(share < small, 0.0, share))
