"""The most valuable ways to fill one bin, given a price for each kind of item.

The copies of a kind are bundled in powers of two, so each bundle is taken or left. A depth-first search
finds the best pattern that starts with each bundle, which gives many different patterns in one pass. What
fits is decided in integers. The search is pruned by a table of the best value within so much room, where all
resources are blended into one and sizes are rounded down. Cut short, it still bounds what a bin can be worth.
"""

import numpy as np

from nfweave.models.compiled import Flags, Floats, Ints, kernel, kernel_in_place

_FEWEST_CELLS, _MOST_CELLS = 200, 2000


@kernel
def best_patterns(
    sizes: Ints,
    fits: Flags,
    capacity: Ints,
    demand: Ints,
    profit: Floats,
    order: Ints,
    wanted: float,
    effort: int,
    lengths: Ints,
    kinds: Ints,
    copies: Ints,
) -> tuple[int, float, float]:
    """Find patterns worth more than `wanted`, looking at about `effort` bundles.

    `sizes` is [kinds, resources], and `order` lists the kinds, dearest first. Patterns are written end to end
    in `kinds` and `copies`. Returns how many, a value that no pattern exceeds, and nanoseconds of work.
    """
    resources = len(capacity)
    kind, times = np.empty(64 * len(order), np.int64), np.empty(64 * len(order), np.int64)
    bundles = _bundle(sizes, fits, capacity, demand, profit, order, kind, times)
    size, value = np.zeros((bundles + 1, resources), np.int64), np.zeros(bundles + 1)
    for b in range(bundles):
        value[b] = times[b] * profit[kind[b]]
        for r in range(resources):
            size[b, r] = times[b] * sizes[kind[b], r]

    cells = min(max(effort // (bundles + 1) // 2, _FEWEST_CELLS), _MOST_CELLS)
    if resources == 1:
        cells = max(min(capacity[0], _MOST_CELLS), 1)
    width = np.zeros(bundles + 1)
    _blend(size, value, capacity, cells, np.zeros((resources + 2, resources)), width)
    table, density = np.empty((bundles + 1, cells + 1)), np.zeros(bundles + 1)
    _tabulate(value, width, table, density)

    # By depth: the bundles that may still be added, the next one to try, and the state of the bin.
    options = np.empty((bundles + 1, bundles + 1), np.int64)
    known, tried = np.zeros(bundles + 1, np.int64), np.zeros(bundles + 1, np.int64)
    room = np.zeros((bundles + 1, resources), np.int64)
    worth, space = np.zeros(bundles + 1), np.zeros(bundles + 1)
    best_path = np.zeros(bundles + 1, np.int64)
    for b in range(bundles):
        options[0, b] = b
    for r in range(resources):
        room[0, r] = capacity[r]
    known[0], space[0] = bundles, cells + 1e-5

    found = written = steps = 0
    best = ceiling = max(wanted, 0.0)
    for lead in range(bundles):
        # Patterns far behind the best so far are not worth the search.
        bar = max(wanted + 0.3 * (best - wanted), 0.0)
        stop = steps + max(3 * (effort - steps) // (bundles - lead + 2), 3 * bundles)
        depth = length = 0
        tried[0] = lead
        while (depth > 0 or tried[0] == lead) and steps < stop:
            if tried[depth] == known[depth]:
                depth -= 1
                continue
            b = options[depth, tried[depth]]
            tried[depth] += 1
            steps += 2
            total, left = worth[depth] + value[b], max(space[depth] - width[b], 0.0)
            if total + min(table[b + 1, int(left)], density[b + 1] * left) <= bar:
                continue
            if total > bar:
                bar, length = total + 1e-10, depth + 1
                for level in range(length):
                    best_path[level] = options[level, tried[level] - 1]
            for r in range(resources):
                room[depth + 1, r] = room[depth, r] - size[b, r]
            kept = 0
            for at in range(tried[depth], known[depth]):
                other = options[depth, at]
                rest = left - width[other]
                if rest >= 0 and total + value[other] + table[b + 1, int(rest)] > bar:
                    spare = 0
                    for r in range(resources):
                        spare |= room[depth + 1, r] - size[other, r]
                    options[depth + 1, kept] = other
                    kept += spare >= 0
            steps += known[depth] - tried[depth] + 4
            depth += 1
            known[depth], tried[depth], worth[depth], space[depth] = kept, 0, total, left
        if depth > 0:
            left = max(space[0] - width[lead], 0.0)
            ceiling = max(ceiling, value[lead] + min(table[lead + 1, int(left)], density[lead + 1] * left))
        best = max(best, bar)
        if length > 0 and written + length <= len(kinds) and found < len(lengths):
            first = written
            for b in best_path[:length]:
                if written == first or kinds[written - 1] != kind[b]:
                    kinds[written], copies[written] = kind[b], 0
                    written += 1
                copies[written - 1] += times[b]
            lengths[found] = written - first
            found += 1
    work = 2000 + bundles * (60 + 0.25 * cells + resources * resources) + steps * (2.7 + 0.15 * resources)
    return found, max(best, ceiling), work


@kernel_in_place
def _bundle(
    sizes: Ints, fits: Flags, capacity: Ints, demand: Ints, profit: Floats, order: Ints, kind: Ints, times: Ints
) -> int:
    bundles = 0
    for k in order:
        if fits[k] and profit[k] > 0:
            left = demand[k]
            for r in range(len(capacity)):
                if sizes[k, r] > 0:
                    left = min(left, capacity[r] // sizes[k, r])
            first, power = bundles, 1
            while left > 0:
                kind[bundles], times[bundles] = k, min(power, left)
                left -= times[bundles]
                power *= 2
                bundles += 1
            for b in range((bundles - first) // 2):
                times[first + b], times[bundles - 1 - b] = times[bundles - 1 - b], times[first + b]
    return bundles


@kernel_in_place
def _blend(size: Ints, value: Floats, capacity: Ints, cells: int, scratch: Floats, width: Floats) -> None:
    """Fill `width` with each bundle's size in cells. Any blend is valid; one that explains the values is tight.

    So the weights are a non-negative least-squares fit, by coordinate descent.
    """
    resources = len(capacity)
    products, targets, weights = scratch[:resources], scratch[resources], scratch[resources + 1]
    for b in range(len(value)):
        for r in range(resources):
            targets[r] += size[b, r] * value[b]
            for other in range(resources):
                products[r, other] += float(size[b, r]) * size[b, other]
    for _ in range(12):
        for r in range(resources):
            if products[r, r] > 0:
                error = targets[r]
                for other in range(resources):
                    error -= products[r, other] * weights[other]
                weights[r] = max(weights[r] + error / products[r, r], 0.0)
    whole = 1e-300
    for r in range(resources):
        whole += weights[r] * capacity[r]
    for b in range(len(value)):
        for r in range(resources):
            width[b] += weights[r] * size[b, r] / whole * cells


@kernel_in_place
def _tabulate(value: Floats, width: Floats, table: Floats, density: Floats) -> None:
    """table[b, c]: the most that bundles from b on are worth in c cells. density[b]: their best per cell."""
    last, cells = table.shape[0] - 1, table.shape[1]
    for c in range(cells):
        table[last, c] = 0.0
    for b in range(last - 1, -1, -1):
        density[b] = max(density[b + 1], value[b] / max(width[b], 1e-100))
        need, gain = min(int(width[b] + 1e-10), cells), value[b]
        before, after = table[b + 1], table[b]
        for c in range(need):
            after[c] = before[c]
        without, target = before[need:], after[need:]
        for c in range(cells - need):
            target[c] = max(without[c], before[c] + gain)
