"""Exact cover: list the few patterns that waste little enough, and choose among them.

`list_patterns` does the first. `find_cover` is a depth-first search that takes or forbids the likeliest pattern.
Likelihoods come from belief propagation, which in effect counts the covers that each pattern is part of
(Mézard and Montanari, "Information, Physics, and Computation"). Where a linear program sees only ties, this
still prefers the pattern that leaves the most ways to finish.

A pattern is a list of rows, ended by -1: its type's row, then a kind's row for each item.
"""

import numpy as np

from nfweave.models.compiled import Floats, Ints, kernel, kernel_in_place

FOUND, NONE, GAVE_UP = 0, 1, 2
# Beliefs change little from one node to the next, so a few sweeps over the patterns are enough.
_SWEEPS = 3


@kernel
def list_patterns(
    sizes: Ints,
    capacity: Ints,
    demand: Ints,
    profit: Floats,
    low: float,
    high: float,
    limit: float,
    out: Ints,
) -> tuple[int, bool, float]:
    """Fill `out` with the ways to fit a row's length of items whose profit is from `low` to `high`.

    Kinds come in falling order of profit. Returns how many, whether that is all, and nanoseconds of work.
    """
    (kinds, resources), length = sizes.shape, out.shape[1]
    room, total = np.zeros((length + 1, resources), np.int64), np.zeros(length + 1)
    path, taken = np.zeros(length + 1, np.int64), np.zeros(kinds, np.int64)
    for r in range(resources):
        room[0, r] = capacity[r]
    found, depth, work = 0, 0, 1000.0
    while depth >= 0:
        k, rest = path[depth], length - depth - 1
        if k == kinds or total[depth] + (rest + 1) * profit[k] < low:
            depth -= 1
            if depth >= 0:
                taken[path[depth]] -= 1
                path[depth] += 1
            continue
        work += 3 + resources
        if work > limit or found == len(out):
            return found, False, work
        spare = demand[k] - taken[k] - 1
        for r in range(resources):
            room[depth + 1, r] = room[depth, r] - sizes[k, r]
            spare |= room[depth + 1, r]
        if spare >= 0 and rest > 0:
            taken[k] += 1
            depth += 1
            total[depth] = total[depth - 1] + profit[k]
            # Skip the kinds that are worth too much to fit.
            most, first, span = high - total[depth] - (rest - 1) * profit[kinds - 1], k, kinds - k
            while span > 1:
                first += span // 2 * (profit[first + span // 2 - 1] > most)
                span -= span // 2
            path[depth] = first + (profit[first] > most)
            work += 9
            continue
        if spare >= 0:
            for level in range(length):
                out[found, level] = path[level]
            found += 1
        path[depth] += 1
    return found, True, work


@kernel
def find_cover(
    rows: Ints,
    waste: Floats,
    weight: Floats,
    wanted: Ints,
    slack: float,
    bins: int,
    departures: int,
    limit: float,
    chosen: Ints,
) -> tuple[int, float]:
    """Choose `bins` patterns that cover each row `wanted` times, and waste no more than `slack` together.

    Returns the outcome and nanoseconds of work. NONE is a proof. The search gives up after `limit`, and on any
    path that has gone against its beliefs `departures` times. The first three arrays are by pattern, and are
    reordered alike. `chosen` gets the rows of the patterns taken, and the search stops early if it is full.
    """
    # By depth: the patterns still possible (they come first), the departures and the slack left.
    live, allowed, left = np.zeros(bins + 1, np.int64), np.zeros(bins + 1, np.int64), np.zeros(bins + 1)
    totals, prior, incoming = np.zeros(len(wanted)), np.zeros(len(waste)), np.zeros(rows.shape[1])
    messages, sweeps = np.ones(rows.shape), 5 * _SWEEPS
    live[0], allowed[0], left[0] = len(waste), departures, slack
    outcome, depth, work, fresh = NONE, 0, 0.0, False
    while depth < len(chosen):
        if work > limit:
            return GAVE_UP, work
        work += 100 + 2 * len(wanted) + 22 * live[depth]
        alive = allowed[depth] >= 0
        if not alive:
            outcome = GAVE_UP
        else:
            live[depth] = _sift(rows, waste, weight, messages, wanted, left[depth], live[depth], totals)
            for row in range(len(wanted)):
                alive &= wanted[row] == 0 or totals[row] > 0
        if alive:
            for p in range(live[depth]):
                # The share of the ways to spread the slack over the bins that this pattern leaves.
                prior[p] = weight[p] * (1 - 0.5 * waste[p] / left[depth]) ** (2 * (bins - depth - 1))
            best = 0
            for _ in range(sweeps):
                best = _propagate(rows, messages, prior, wanted, live[depth], totals, incoming)
                work += 28 * live[depth]
            sweeps = _SWEEPS
            for j in range(rows.shape[1]):
                chosen[depth, j] = rows[best, j]
                if rows[best, j] >= 0:
                    wanted[rows[best, j]] -= 1
            depth += 1
            live[depth], allowed[depth] = live[depth - 1], allowed[depth - 1]
            left[depth], fresh = left[depth - 1] - waste[best], True
            continue
        depth -= 1
        if depth < 0:
            return outcome, work
        for row in chosen[depth]:
            if row >= 0:
                wanted[row] += 1
        for p in range(live[depth]):
            same = True
            for j in range(rows.shape[1]):
                same &= rows[p, j] == chosen[depth, j]
            if same:
                live[depth] -= 1
                _swap(rows, waste, weight, messages, p, live[depth])
                break
        # A pattern that fails at once was never a real choice.
        allowed[depth] -= not fresh
        fresh = False
    return FOUND, work


@kernel_in_place
def _sift(
    rows: Ints, waste: Floats, weight: Floats, messages: Floats, wanted: Ints, slack: float, live: int, totals: Floats
) -> int:
    """Move the patterns that are still possible to the front, count them, and sum their messages by row."""
    for row in range(len(totals)):
        totals[row] = 0.0
    kept = 0
    for p in range(live):
        possible, copies = waste[p] < slack, 0
        for j in range(rows.shape[1]):
            if rows[p, j] < 0 or not possible:
                break
            copies = copies + 1 if j and rows[p, j] == rows[p, j - 1] else 1
            possible = copies <= wanted[rows[p, j]]
        if possible:
            if kept < p:
                _swap(rows, waste, weight, messages, kept, p)
            for j in range(rows.shape[1]):
                if rows[kept, j] < 0:
                    break
                totals[rows[kept, j]] += messages[kept, j]
            kept += 1
    return kept


@kernel_in_place
def _propagate(
    rows: Ints, messages: Floats, prior: Floats, wanted: Ints, live: int, totals: Floats, incoming: Floats
) -> int:
    """Update each pattern's messages to its rows, half way. Returns the likeliest pattern."""
    best, best_odds = 0, 0.0
    for p in range(live):
        odds, length = prior[p], 0
        while length < rows.shape[1] and rows[p, length] >= 0:
            row = rows[p, length]
            others = totals[row] * wanted[row] - messages[p, length]
            incoming[length] = max(others, 1e-9 * messages[p, length]) / (wanted[row] * wanted[row])
            odds /= incoming[length]
            length += 1
        for j in range(length):
            message = 0.5 * (messages[p, j] + min(max(odds * incoming[j], 1e-20), 1e20))
            totals[rows[p, j]] += message - messages[p, j]
            messages[p, j] = message
        if odds > best_odds:
            best, best_odds = p, odds
    return best


@kernel_in_place
def _swap(rows: Ints, waste: Floats, weight: Floats, messages: Floats, p: int, q: int) -> None:
    waste[p], waste[q] = waste[q], waste[p]
    weight[p], weight[q] = weight[q], weight[p]
    for j in range(rows.shape[1]):
        rows[p, j], rows[q, j] = rows[q, j], rows[p, j]
        messages[p, j], messages[q, j] = messages[q, j], messages[p, j]
