"""Try every place for every item. It settles small inputs, ties included, with nothing to compile."""

from collections.abc import Iterator
from operator import le, sub

import numpy as np

from nfweave.solvers.budget import Budget
from nfweave.solvers.packing.instance import Layout, Score
from nfweave.solvers.packing.progress import Progress

MOST_ITEMS = 20


def exhaustive_search(progress: Progress, budget: Budget) -> Iterator[None]:
    instance = progress.instance
    items = np.lexsort((-instance.bulk[instance.kind_of], instance.fits.sum(axis=1)[instance.kind_of] > 1))
    kinds = instance.kind_of[items].tolist()
    sizes, fits, fees = instance.sizes.tolist(), instance.fits.tolist(), instance.fees.tolist()
    capacity, cost, spare = instance.capacity.tolist(), instance.cost.tolist(), instance.count.tolist()
    least_fees = np.where(instance.fits, instance.fees, np.inf).min(axis=1)[kinds]
    fees_to_come = [*np.cumsum(least_fees[::-1])[::-1].tolist(), 0.0]
    types: list[int] = []
    rooms: list[list[int]] = []
    places = [-1] * len(kinds)

    def place(at: int, score: Score) -> Iterator[None]:
        unplaced, paid, bins, type_sum = score
        # With as many left out as in the best packing, all the rest must be placed, and pay.
        due = fees_to_come[at] if unplaced == progress.score.unplaced else 0.0
        hope = Score(unplaced, paid + due, bins, type_sum)
        if unplaced <= progress.fewest_unplaced == progress.score.unplaced:
            hope = Score(progress.score.unplaced, max(paid + due, progress.bound), bins, type_sum)
        budget.spend(2.5e-6)
        if not hope.beats(progress.score):
            return
        if at == len(kinds):
            bin_of = np.empty(len(kinds), np.int64)
            bin_of[items] = places
            progress.offer(Layout(bin_of, np.array(types, np.int64)), budget)
            return
        budget.spend(1e-6 * (bins + len(cost)))
        yield
        kind = kinds[at]
        # Identical items go to bins in rising order, and those left out come last.
        first = places[at - 1] if at and kinds[at - 1] == kind else 0
        if first >= 0:
            for b in range(first, bins):
                t, room = types[b], rooms[b]
                if fits[kind][t] and all(map(le, sizes[kind][t], room)):
                    places[at], rooms[b] = b, list(map(sub, room, sizes[kind][t]))
                    yield from place(at + 1, Score(unplaced, paid + fees[kind][t], bins, type_sum))
                    rooms[b] = room
            for t in range(len(cost)):
                if fits[kind][t] and spare[t]:
                    places[at] = bins
                    spare[t] -= 1
                    types.append(t)
                    rooms.append(list(map(sub, capacity[t], sizes[kind][t])))
                    price = cost[t] + fees[kind][t]
                    yield from place(at + 1, Score(unplaced, paid + price, bins + 1, type_sum + t))
                    spare[t] += 1
                    del types[-1], rooms[-1]
        places[at] = -1
        yield from place(at + 1, Score(unplaced + 1, paid, bins, type_sum))

    yield from place(0, Score(0, 0.0, 0, 0))
    progress.finish()
