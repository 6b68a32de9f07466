"""Fit items into a fixed set of bins, by overloading some and exchanging items until none is overloaded.

A step takes an overloaded bin, and makes the exchange with another bin that most lowers the weighted overload.
If none lowers it, the bin's overloaded resources gain weight (Morris, "The breakout method for escaping from
local minima"). Fees beyond an allowance count as one more overload.

What a bin can give in an exchange is a *lot*: nothing, an item, or two items. Each bin has the same number of
slots for its lots. All that an exchange depends on is stored by slot, so the inner loop is vectorised. Sizes
are whole numbers held in floats, small enough that their sums are exact.
"""

import numpy as np

from nfweave.models.compiled import Floats, Ints, kernel, kernel_in_place

_NEVER = 1e30
_FORGETTING = 0.1


@kernel
def remove_overload(
    sizes: Floats,
    capacity: Floats,
    fees: Floats,
    allowance: float,
    types: Ints,
    bin_of: Ints,
    weights: Floats,
    stride: int,
    random: Ints,
    limit: float,
) -> tuple[bool, float]:
    """Search for at most `limit` nanoseconds of work. Returns whether everything fits, and the work done.

    `sizes` is [types, resources, items] and `fees` is [types, items]; their last item is an empty one. `types`
    is sorted. `bin_of` is updated, and may start with -1. `weights` is [bins + 1, resources], where the last row
    is for the fees; it and `random` carry the search over to the next call. `stride` is the slots in a bin.
    """
    type_count, resources, nothing = sizes.shape[0], sizes.shape[1], len(bin_of)
    bins, slots = len(types), len(types) * stride
    members, held = np.empty((bins, nothing + 1), np.int64), np.zeros(bins, np.int64)
    excess = np.zeros((bins, resources))  # load less capacity
    paid = _start(sizes, capacity, fees, types, bin_of, weights, members, held, excess)
    charged = allowance < _NEVER

    lots = np.zeros((slots, 2), np.int64)
    lot_size, lot_fee = np.zeros((type_count, resources, slots)), np.zeros((type_count, slots))
    without, slot_weight = np.zeros((resources, slots)), np.zeros((resources, slots))
    relief, change = np.zeros(slots), np.zeros(slots)  # the bin's weighted overload, negated; by an exchange
    penalty, filled = np.zeros(bins), np.zeros(bins, np.int64)
    ends = np.zeros(type_count + 1, np.int64)
    for b in range(bins):
        for t in range(types[b], type_count):
            ends[t + 1] += stride
    stale, stale_count = np.zeros(bins + 2, np.int64), bins
    for b in range(bins):
        stale[b] = b

    work = 3000.0 + 3.0 * bins * resources + 0.3 * lot_size.size
    while True:
        for b in stale[:stale_count]:
            first = b * stride
            filled[b] = _list_lots(members[b], held[b], nothing, lots[first : first + stride], random)
            penalty[b] = 0.0
            for r in range(resources):
                penalty[b] += weights[b, r] * max(excess[b, r], 0.0)
            for slot in range(first, first + stride):
                relief[slot] = -penalty[b] if slot < first + filled[b] else _NEVER
            for slot in range(first, first + filled[b]):
                one, two = lots[slot, 0], lots[slot, 1]
                for t in range(type_count):
                    lot_fee[t, slot] = fees[t, one] + fees[t, two]
                    for r in range(resources):
                        lot_size[t, r, slot] = sizes[t, r, one] + sizes[t, r, two]
                for r in range(resources):
                    without[r, slot] = excess[b, r] - lot_size[types[b], r, slot]
                    slot_weight[r, slot] = weights[b, r]
            work += 30 + filled[b] * (4 + (type_count + 1) * (resources + 1))

        overloaded = 0
        for b in range(bins):
            stale[overloaded] = b
            overloaded += penalty[b] > 0
        overpaid = max(paid - allowance, 0.0)
        if overloaded == 0 and overpaid == 0:
            return True, work
        if work > limit:
            return False, work
        pick = _draw(random, overloaded + (overpaid > 0))
        a = stale[pick] if pick < overloaded else _draw(random, bins)
        home, fee_weight = types[a], weights[bins, 0]

        best, give, take = penalty[a] * (1 - 1e-9) + fee_weight * overpaid * (1 - 1e-9) - 1e-12, -1, -1
        for own in range(a * stride + 1, a * stride + filled[a]):
            for slot in range(slots):
                change[slot] = relief[slot]
            for t in range(type_count):
                low, high = ends[t], ends[t + 1]
                part = change[low:high]
                for r in range(resources):
                    _weigh(
                        part,
                        lot_size[home, r, low:high],
                        without[r, own],
                        weights[a, r],
                        without[r, low:high],
                        lot_size[t, r, own],
                        slot_weight[r, low:high],
                    )
                if charged:
                    over = paid - allowance + lot_fee[t, own] - lot_fee[home, own]
                    here, there = lot_fee[home, low:high], lot_fee[t, low:high]
                    for slot in range(high - low):
                        part[slot] += fee_weight * max(over + here[slot] - there[slot], 0.0)
            for slot in range(a * stride, (a + 1) * stride):
                change[slot] = _NEVER
            better = 0
            for slot in range(slots):
                better += change[slot] < best
            if better:
                for slot in range(slots):
                    if change[slot] < best:
                        best, give, take = change[slot], own, slot
        scan = slots * (0.25 + 0.17 * (resources + charged)) + type_count * (25 + 18 * resources)
        work += 60 + bins + (filled[a] - 1) * scan

        stale[0], stale_count = a, 1
        if give >= 0:
            b = take // stride
            paid += lot_fee[types[b], give] - lot_fee[home, give] + lot_fee[home, take] - lot_fee[types[b], take]
            for slot, source, target in ((give, a, b), (take, b, a)):
                for r in range(resources):
                    excess[source, r] -= lot_size[types[source], r, slot]
                    excess[target, r] += lot_size[types[target], r, slot]
                for item in lots[slot]:
                    if item != nothing:
                        _move(item, target, bin_of, members, held)
            stale[1], stale_count = b, 2
            continue
        for r in range(resources):
            if excess[a, r] > 0:
                weights[a, r] = min(weights[a, r] * 1.25 + 0.5 / capacity[home, r], 1e6 / capacity[home, r])
        if overpaid > 0:
            weights[bins, 0] += 0.1
        if _draw(random, 3 * bins) == 0:
            # Forget old troubles.
            for b in range(bins):
                stale[b] = b
                for r in range(resources):
                    weights[b, r] += _FORGETTING * (1 / capacity[types[b], r] - weights[b, r])
            weights[bins, 0] += _FORGETTING * (1 - weights[bins, 0])
            stale_count = bins


@kernel_in_place
def _weigh(
    change: Floats, incoming: Floats, rest: float, weight: float, rests: Floats, outgoing: float, weights: Floats
) -> None:
    """Add one resource's weighted overload, on both sides, after an exchange with each slot."""
    for slot in range(len(change)):
        here, there = rest + incoming[slot], rests[slot] + outgoing
        change[slot] += weight * (here if here > 0 else 0.0) + weights[slot] * (there if there > 0 else 0.0)


@kernel_in_place
def _start(
    sizes: Floats,
    capacity: Floats,
    fees: Floats,
    types: Ints,
    bin_of: Ints,
    weights: Floats,
    members: Ints,
    held: Ints,
    excess: Floats,
) -> float:
    """Load the bins, and then put each loose item where it overloads least. Returns the fees."""
    bins, resources = excess.shape
    for b in range(bins):
        for r in range(resources):
            excess[b, r] = -capacity[types[b], r]
    paid = 0.0
    for loose in (False, True):
        for item in range(len(bin_of)):
            if (bin_of[item] < 0) != loose:
                continue
            least = np.inf
            for b in range(bins if loose else 0):
                added = fees[types[b], item]
                for r in range(resources):
                    after = max(excess[b, r] + sizes[types[b], r, item], 0.0)
                    added += weights[b, r] * (after - max(excess[b, r], 0.0))
                if added < least:
                    least, bin_of[item] = added, b
            b = bin_of[item]
            members[b, held[b]] = item
            held[b] += 1
            paid += fees[types[b], item]
            for r in range(resources):
                excess[b, r] += sizes[types[b], r, item]
    return paid


@kernel_in_place
def _list_lots(members: Ints, held: int, nothing: int, lots: Ints, random: Ints) -> int:
    """The empty lot, then single items, then pairs, as far as they go; a different choice each time."""
    for i in range(held - 1):
        other = i + _draw(random, held - i)
        members[i], members[other] = members[other], members[i]
    lots[0, 0] = lots[0, 1] = nothing
    filled = 1
    for gap in range(held):
        for i in range(min(held - gap, len(lots) - filled)):
            lots[filled, 0], lots[filled, 1] = members[i], members[i + gap] if gap else nothing
            filled += 1
    return filled


@kernel_in_place
def _move(item: int, target: int, bin_of: Ints, members: Ints, held: Ints) -> None:
    source = bin_of[item]
    held[source] -= 1
    for i in range(held[source]):
        if members[source, i] == item:
            members[source, i] = members[source, held[source]]
    members[target, held[target]] = item
    held[target] += 1
    bin_of[item] = target


@kernel_in_place
def _draw(random: Ints, below: int) -> int:
    """The minimal standard generator, whose state is from 1 to 2**31 - 2."""
    random[0] = random[0] * 48271 % 2147483647
    return int(random[0] * below >> 31)
