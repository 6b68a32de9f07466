"""A small simplex method for: minimise cost . x, where A x = rhs and x >= 0.

A dive solves thousands of linear programs of a few hundred rows, each a few pivots from the last, and goes
back to earlier ones. So the whole state is plain arrays that are cheap to copy, and the basis is held as an
explicit inverse. Dual pivots repair a changed right-hand side, and primal pivots take in new columns. Both
use Devex weights and the two-pass ratio test.

Nothing rests on its accuracy: bounds are proved from its duals, and patterns are built in integers.
"""

import numpy as np

from nfweave.models.compiled import Floats, Ints, kernel, kernel_in_place

_ZERO = 1e-9
_INFEASIBLE = 1e-7
_SMALLEST_PIVOT = 1e-6
_DRIFT = 1e-6

OPTIMAL, UNFINISHED, LOST = 0, 1, 2


@kernel
def optimise(
    starts: Ints,
    rows: Ints,
    entries: Floats,
    cost: Floats,
    rhs: Floats,
    basis: Ints,
    inverse: Floats,
    duals: Floats,
    values: Floats,
    reduced: Floats,
    limit: float,
) -> tuple[int, float]:
    """Pivot for at most `limit` nanoseconds of work. Returns the status, and the work done.

    Column j has `entries` in `rows`, from starts[j] to starts[j + 1]. `inverse` is [row, place in the basis].
    `basis`, `inverse` and `duals` are updated, and `values` (by place) and `reduced` (by column) are filled.
    LOST means that rounding has spoilt the inverse.
    """
    height, width = len(rhs), len(cost)
    column, row, slopes = np.zeros(height), np.zeros(height), np.zeros(width)
    row_weight, column_weight = np.ones(height), np.ones(width)
    for i in range(height):
        values[i] = 0.0
    for i in range(height):
        _add(values, rhs[i], inverse[i])
    _reduce_costs(cost, duals, starts, rows, entries, reduced)
    sweep = 200.0 + 0.55 * len(rows) + 3.2 * width + 6.0 * height
    work = sweep + 0.2 * height * height
    for j in basis:
        if abs(reduced[j]) > _DRIFT:
            return LOST, work

    feasible = _most_negative(values, row_weight, _INFEASIBLE) < 0
    if not feasible:
        # Dual pivots need no cost to be negative. They work on shifted costs, which also breaks their ties.
        for j in range(width):
            reduced[j] = max(reduced[j], 0.0) + _ZERO * (10 + j * 7919 % 101)
    for j in basis:
        reduced[j] = 0.0
    while work < limit or (not feasible and work < 100 * limit + height**3):
        leaving = entering = -1
        if not feasible:
            leaving = _most_negative(values, row_weight, _INFEASIBLE)
            feasible = leaving < 0
            if feasible:
                for i in range(height):
                    duals[i] = 0.0
                    for place in range(height):
                        duals[i] += inverse[i, place] * cost[basis[place]]
                _reduce_costs(cost, duals, starts, rows, entries, reduced)
                for j in basis:
                    reduced[j] = 0.0
                work += sweep + 0.7 * height * height
        if feasible:
            entering = _most_negative(reduced, column_weight, 10 * _ZERO)
            if entering < 0:
                return OPTIMAL, work
            _solve_column(entering, starts, rows, entries, inverse, column)
            leaving = _ratio_test(values, column, 1.0)
            if leaving < 0:
                return LOST, work
        for i in range(height):
            row[i] = inverse[i, leaving]
        _times_columns(row, starts, rows, entries, slopes)
        if not feasible:
            entering = _ratio_test(reduced, slopes, -1.0)
            if entering < 0:
                return LOST, work
            _solve_column(entering, starts, rows, entries, inverse, column)

        pivot = column[leaving]
        move = (max(values[leaving], 0.0) if feasible else values[leaving]) / pivot
        gain = reduced[entering] / pivot
        _add(values, -move, column)
        values[leaving] = move
        _add(duals, gain, row)
        _add(reduced, -gain, slopes)
        reduced[entering] = 0.0
        if feasible:
            _reweigh(column_weight, slopes, entering, basis[leaving])
        else:
            _reweigh(row_weight, column, leaving, leaving)
        basis[leaving] = entering
        column[leaving] -= 1.0
        work += sweep
        for i in range(height):
            if abs(row[i]) > 1e-13:
                _add(inverse[i], -row[i] / pivot, column)
                work += 4.0 + 0.12 * height
    return (UNFINISHED if feasible else LOST), work


@kernel_in_place
def _add(target: Floats, factor: float, source: Floats) -> None:
    for i in range(len(target)):
        target[i] += factor * source[i]


@kernel_in_place
def _times_columns(vector: Floats, starts: Ints, rows: Ints, entries: Floats, out: Floats) -> None:
    for j in range(len(out)):
        total = 0.0
        # Unsigned indices spare the test for counting from the end.
        for at in range(np.uint64(starts[j]), np.uint64(starts[j + 1])):
            total += entries[at] * vector[np.uint64(rows[at])]
        out[j] = total


@kernel_in_place
def _reduce_costs(cost: Floats, duals: Floats, starts: Ints, rows: Ints, entries: Floats, out: Floats) -> None:
    _times_columns(duals, starts, rows, entries, out)
    for j in range(len(out)):
        out[j] = cost[j] - out[j]


@kernel_in_place
def _solve_column(j: int, starts: Ints, rows: Ints, entries: Floats, inverse: Floats, out: Floats) -> None:
    for i in range(len(out)):
        out[i] = 0.0
    for at in range(starts[j], starts[j + 1]):
        _add(out, entries[at], inverse[rows[at]])


@kernel_in_place
def _most_negative(amounts: Floats, weights: Floats, tolerance: float) -> int:
    choice, best = -1, 0.0
    for i in range(len(amounts)):
        amount = min(amounts[i] + tolerance, 0.0)
        if amount * amount > best * weights[i]:
            choice, best = i, amount * amount / weights[i]
    return choice


@kernel_in_place
def _ratio_test(amounts: Floats, slopes: Floats, sign: float) -> int:
    """The steepest of the amounts that reach zero first, give or take the tolerance."""
    reach = 1e30
    for i in range(len(amounts)):
        slope = sign * slopes[i]
        if (slope > _SMALLEST_PIVOT) & (max(amounts[i], 0.0) + _ZERO < reach * slope):
            reach = (max(amounts[i], 0.0) + _ZERO) / slope
    choice, steepest = -1, _SMALLEST_PIVOT
    for i in range(len(amounts)):
        slope = sign * slopes[i]
        if (slope > steepest) & (amounts[i] <= reach * slope):
            choice, steepest = i, slope
    return choice


@kernel_in_place
def _reweigh(weights: Floats, slopes: Floats, chosen: int, successor: int) -> None:
    scale = min(weights[chosen], 1e6) / (slopes[chosen] * slopes[chosen])
    for i in range(len(weights)):
        weights[i] = max(weights[i], slopes[i] * slopes[i] * scale)
    weights[successor] = max(scale, 1.0)
