"""Local search: pick a better fleet (number of bins of each type), and try to fit the items into it."""

from collections.abc import Iterator

import numpy as np

from nfweave.models.compiled import Floats, Ints
from nfweave.solvers.budget import Budget
from nfweave.solvers.packing.exchange import remove_overload
from nfweave.solvers.packing.instance import TOLERANCE, Instance, Layout
from nfweave.solvers.packing.progress import Progress

MOST_ITEMS = 1500
# Sizes are cut to this many bits, so that sums over MOST_ITEMS of them are exact in a float.
_BITS = 39
_NANOSECONDS_A_CALL = 4e6
_PROPOSALS = 200


def local_search(progress: Progress, rng: np.random.Generator, budget: Budget) -> Iterator[None]:
    """Ends when it can think of no better fleet."""
    instance = progress.instance
    sizes, capacity = _coarse(instance)
    fees = np.ascontiguousarray(np.pad(instance.fees[instance.kind_of].T, ((0, 0), (0, 1)))) / instance.scale
    failures: dict[bytes, int] = {}
    while True:
        start = progress.layout
        items = np.flatnonzero(start.bin_of >= 0)
        budget.spend(5e-4 + 3e-9 * sizes.size)
        if progress.score.unplaced > progress.fewest_unplaced and rng.random() < 0.8:
            items = np.append(items, _small_unplaced_item(progress, rng))
            fleet, allowance = instance.count - np.maximum(instance.spare(start.types) - 3, 0), np.inf
        elif proposal := _propose(progress, failures, rng):
            fleet, allowance = proposal
        elif progress.score.unplaced > progress.fewest_unplaced:
            continue
        else:
            return
        tries = failures[fleet.tobytes()] = failures.get(fleet.tobytes(), 0) + 1
        types = np.repeat(np.arange(len(fleet)), fleet)
        bin_of = _carry_over(instance, start, fleet, rng)[items]
        columns = np.append(items, len(start.bin_of))
        weights = np.vstack([1 / capacity[types], np.ones(capacity.shape[1])])
        each = len(items) / len(types)
        stride = int(min(2 + each + each * each / 2, 40 + each / 2, 100))
        used, local_types = np.unique(types, return_inverse=True)
        state = sizes[used].take(columns, axis=2), capacity[used], fees[used].take(columns, axis=1)
        random = rng.integers(1, 2**31 - 1, 1)
        for _ in range(tries * tries):
            fitted, work = remove_overload(
                *state, allowance / instance.scale, local_types, bin_of, weights, stride, random, _NANOSECONDS_A_CALL
            )
            budget.spend(2e-5 + 1e-9 * work)
            if fitted:
                everywhere = np.full(len(start.bin_of), -1)
                everywhere[items] = bin_of
                if progress.offer(Layout.without_empty_bins(everywhere, types), budget):
                    del failures[fleet.tobytes()]
            yield
            if fitted or progress.layout is not start:
                break


def _coarse(instance: Instance) -> tuple[Floats, Floats]:
    """Sizes [types, resources, items + 1] rounded up and capacities rounded down, so what fits truly does."""
    unit = (instance.capacity >> _BITS) + 1
    capacity = np.maximum(instance.capacity // unit, 1)
    sizes = np.minimum(-(-instance.sizes // unit), capacity)
    sizes = np.where(instance.fits[:, :, None], sizes, 4 * capacity)[instance.kind_of]
    sizes = np.pad(sizes.transpose(1, 2, 0), ((0, 0), (0, 0), (0, 1)))
    return np.ascontiguousarray(sizes, float), capacity.astype(float)


def _small_unplaced_item(progress: Progress, rng: np.random.Generator) -> int:
    unplaced = np.flatnonzero(progress.layout.bin_of < 0)
    bulk = progress.instance.bulk[progress.instance.kind_of[unplaced]]
    return int(unplaced[(bulk * (1 + rng.random(len(bulk)))).argmin()])


def _propose(progress: Progress, failures: dict[bytes, int], rng: np.random.Generator) -> tuple[Ints, float] | None:
    """A fleet that would score better and that no known prices rule out, and the fees that it leaves room for."""
    instance, score = progress.instance, progress.score
    types = len(instance.cost)
    now = instance.count - instance.spare(progress.layout.types)
    # Close up to three bins and open up to three. The extra column stands for none.
    steps = np.eye(types + 1, types, dtype=np.int64)
    picks = rng.integers(0, types, (2, 3, _PROPOSALS))
    picks[rng.random(picks.shape) < 0.5] = types
    opened, closed = steps[picks].sum(axis=1)
    fleets = np.vstack([now + opened - closed, now - steps, *progress.fleets[:_PROPOSALS]])
    fleets = fleets[((fleets >= 0) & (fleets <= instance.count)).all(axis=1) & fleets.any(axis=1)]

    bins, type_sum = fleets.sum(axis=1), (fleets * np.arange(types)).sum(axis=1)
    wins_tie = (bins < score.bins) | ((bins == score.bins) & (type_sum < score.type_sum))
    goal = np.where(wins_tie & progress.cost_proved, score.cost * (1 + TOLERANCE / 2), progress.target)
    allowance = goal - (fleets * instance.cost).sum(axis=1)
    demand = np.bincount(instance.kind_of[progress.layout.bin_of >= 0], minlength=len(instance.demand))
    dearest = (instance.fees.max(axis=1) * demand).sum()
    cheapest = (np.where(instance.fits, instance.fees, np.inf).min(axis=1) * demand).sum()
    hopeful = (allowance >= cheapest) & (goal >= progress.bound * (1 - TOLERANCE))
    # The room to spare, as a share of the whole, under the prices that leave least.
    room = np.ones(len(fleets))
    for prices in progress.prices:
        if needed := (prices.item * demand).sum():
            held = (fleets * prices.worth).sum(axis=1) + np.minimum(allowance, dearest)
            room = np.minimum(room, held / needed - 1)
    hopeful &= room >= -1e-9
    if not hopeful.any():
        return None
    candidates = np.flatnonzero(hopeful)
    tries = np.array([failures.get(fleet.tobytes(), 0) for fleet in fleets[candidates]])
    choice = candidates[((room[candidates] + 1e-4) / (1 + tries) ** 2).argmax()]
    return fleets[choice], float(allowance[choice]) if dearest else np.inf


def _carry_over(instance: Instance, layout: Layout, fleet: Ints, rng: np.random.Generator) -> Ints:
    """Each item's bin in the new fleet, which is sorted by type; -1 if its bin, among the emptiest, closes."""
    order = np.lexsort((-instance.fill(layout) * (1 + 0.3 * rng.random(len(layout.types))), layout.types))
    types = layout.types[order]
    rank = np.arange(len(types)) - np.searchsorted(types, types)
    renumbered = np.full(len(types) + 1, -1)
    renumbered[order] = np.where(rank < fleet[types], (np.cumsum(fleet) - fleet)[types] + rank, -1)
    return renumbered[layout.bin_of]
