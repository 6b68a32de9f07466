"""Making, comparing and ordering the labels of a search over stages."""

import math
from typing import Any

from nfweave.models.capacity.accounts import NONE, Accounts
from nfweave.models.capacity.queueing import UNSTABLE, tail_wait
from nfweave.models.compiled import Floats, kernel_step
from nfweave.solvers.chaining.records import AVOIDED, SHUNNED, Search

_STEEPNESS = 8.0


@kernel_step
def extend(search: Search, at: int, cost: float, risk: float, there: int, back: int) -> int:
    """Draft a label after `at`. The next draft overwrites it unless it is kept."""
    request, old = search.request[0], search.labels[at]
    request.steps += 1
    new = search.labels[request.labels]
    new.parent, new.stop, new.stage, new.site = at, old.stop, old.stage, old.site
    new.there, new.back, new.risk = (
        old.there + there,
        old.back + back * (request.rate_back > 0),
        old.risk + risk,
    )
    slower = max(new.there, new.back) - max(old.there, old.back)
    new.cost = old.cost + cost + request.per_ns * slower + request.per_risk * risk
    return int(request.labels)


@kernel_step
def keep(search: Search, new: int) -> None:
    search.request[0].labels = min(new + 1, len(search.labels) - 1)


@kernel_step
def within_bounds(search: Search, at: int) -> bool:
    request, label = search.request[0], search.labels[at]
    least = max(label.there, label.back) + search.to_exit[label.site] + search.to_finish[label.stage]
    return bool(least <= request.bound and label.risk <= request.risk_limit)


@kernel_step
def covers(search: Search, one: int, other: int) -> bool:
    """Whether label `one` makes `other` pointless."""
    request, a, b = search.request[0], search.labels[one], search.labels[other]
    if a.cost > b.cost or a.risk > b.risk:
        return False
    if request.by_device and a.stage:
        first, second = search.labels[a.stop], search.labels[b.stop]
        if first.device != second.device or first.group != second.group:
            return False
    slower = max(a.there, a.back) - max(b.there, b.back)
    request.coarse |= 0 < slower <= request.grain
    return bool(slower <= request.grain)


@kernel_step
def beaten(search: Search, at: int) -> bool:
    label = search.labels[at]
    state = search.states[label.stage * len(search.to_exit) + label.site]
    if state.cheapest not in (NONE, at) and covers(search, state.cheapest, at):
        return True
    rival = state.settled
    while rival != NONE:
        if covers(search, rival, at):
            return True
        rival = search.labels[rival].rival
    return False


@kernel_step
def push(search: Search, new: int) -> None:
    request, labels, heap = search.request[0], search.labels, search.heap
    state = search.states[labels[new].stage * len(search.to_exit) + labels[new].site]
    if state.cheapest == NONE or labels[new].cost < labels[state.cheapest].cost:
        state.cheapest = new
    at = request.waiting
    request.waiting = min(at + 1, len(heap) - 1)
    while at and labels[heap[(at - 1) // 2]].cost > labels[new].cost:
        heap[at] = heap[(at - 1) // 2]
        at = (at - 1) // 2
    heap[at] = new


@kernel_step
def pop(search: Search) -> int:
    request, labels, heap = search.request[0], search.labels, search.heap
    request.waiting -= 1
    request.steps += 2
    best, last, at = heap[0], heap[request.waiting], 0
    while 2 * at + 1 < request.waiting:
        child = 2 * at + 1
        if child + 1 < request.waiting and labels[heap[child + 1]].cost < labels[heap[child]].cost:
            child += 1
        if labels[heap[child]].cost >= labels[last].cost:
            break
        heap[at] = heap[child]
        at = child
    heap[at] = last
    return int(best)


@kernel_step
def wait_with(accounts: Accounts, curve: Floats, request: Any, number: int, rate: int) -> int:
    queue = accounts.queues[number]
    wait = tail_wait(accounts.curves[number], curve, rate)
    if wait <= queue.allowance or request.crowd:
        return wait
    request.crowded |= wait < UNSTABLE
    return UNSTABLE


@kernel_step
def beyond_credit(search: Search, key: int, rate: int) -> int:
    """What `rate` adds to the reserve on a queue, or on the device -1 - key."""
    return max(rate - search.credits[key], 0) if len(search.credits) else rate


@kernel_step
def mark_price(request: Any, marks: int) -> float:
    price: float = request.per_shunned * ((marks & SHUNNED != 0) + 1e-3 * (marks & AVOIDED != 0))
    return price


@kernel_step
def scarcity(used: float, taken: float) -> float:
    """The price of taking a share of something of which the share `used` is gone. It rises steeply near the end."""
    return taken * math.exp(_STEEPNESS * (min(used + taken / 2, 1.0) - 1))
