"""Choose a route's instances on the devices at hand, by branch and bound over a few options for each stop."""

import math
from typing import Any

from numpy.random import Generator

from nfweave.models.capacity.accounts import NONE
from nfweave.models.compiled import kernel_inline
from nfweave.models.devices import KINDS
from nfweave.solvers.sketch.loads import delay_at, first_slot, may_wait, share_taken, wait_at, wait_with, within_reach
from nfweave.solvers.sketch.paths import place
from nfweave.solvers.sketch.records import FOR_RATE, NOW, ONCE, Sketch

_TRIES = 3
_MOST_BRANCHES = 1000


@kernel_inline
def insert(sketch: Sketch, rng: Generator, number: int) -> bool:
    route, frames = sketch.routes[number], sketch.frames
    count = route.end_stop - route.first_stop
    if not count:
        return place(sketch, number)
    frames[count].rest = frames[count].rest_latency = 0.0
    for depth in range(count - 1, -1, -1):
        if not _list_options(sketch, rng, route, depth):
            return False
    score = -math.inf
    for _ in range(_TRIES):
        score = _choose(sketch, route, score)
        if score == math.inf:
            break
        if place(sketch, number):
            return True
    return False


@kernel_inline
def _list_options(sketch: Sketch, rng: Generator, route: Any, depth: int) -> bool:
    """For one stop, best first. Those of later stops are listed already."""
    state, position, frame = sketch.state[0], route.first_stop + depth, sketch.frames[depth]
    frame.options, quickest = 0, math.inf
    state.scans += state.devices
    for number in range(state.devices):
        device = sketch.devices[number]
        demand = sketch.demands[position, device.kind]
        if (
            sketch.fleet[NOW, number] != NONE
            and demand.service != NONE
            and device.bits + route.rate + route.rate_back <= device.limit
            and within_reach(sketch, route, device.site)
        ):
            _options_on(sketch, rng, route, depth, number)
            quickest = min(quickest, 0.0 if sketch.stops[position].joins else demand.latency)
    frame.rest = sketch.options[depth, 0].score + sketch.frames[depth + 1].rest
    frame.rest_latency = quickest + sketch.frames[depth + 1].rest_latency
    return bool(frame.options)


@kernel_inline
def _options_on(sketch: Sketch, rng: Generator, route: Any, depth: int, number: int) -> None:
    """The device's best instance to share, its quickest, and a new one. A concave score favours full ones."""
    state, position, device = sketch.state[0], route.first_stop + depth, sketch.devices[number]
    demand, needs = sketch.demands[position, device.kind], sketch.needs[position, device.kind]
    function, capacity = sketch.stops[position].function, sketch.capacity[sketch.fleet[NOW, number]]
    may_start = state.barred != function * len(KINDS) + device.kind
    for resource in range(len(capacity)):
        left = sketch.free[number, resource] - needs[FOR_RATE, resource]
        if left < 0:
            return
        may_start &= left >= needs[ONCE, resource]
    limit, pace = sketch.limits[demand.service], sketch.paces[route.traffic, demand.service]
    worth, load = device.worth * share_taken(needs[ONCE], capacity) + demand.fee, demand.work / limit
    base = device.bias * worth * load + state.per_share * device.worth * share_taken(needs[FOR_RATE], capacity)
    first = first_slot(sketch, number, function)
    fresh = top = first + sketch.tops[number, function]
    snug = quick = NONE
    snug_score, snug_wait, quick_score, quick_wait = math.inf, 0.0, 0.0, math.inf
    state.scans += top - first
    for slot in range(first, top):
        queue = sketch.queues[slot]
        if not queue.users:
            fresh = slot
        elif queue.work + demand.work <= limit and queue.tally + demand.flows <= queue.most:
            state.looks += 3
            wait = wait_with(sketch, queue, demand.work, pace.square)
            if not may_wait(sketch, queue, wait):
                continue
            growth = math.sqrt(queue.work / limit + load) - math.sqrt(queue.work / limit)
            score = (base + state.per_load * worth * growth) * (1 + state.noise * rng.random())
            if score < snug_score:
                snug, snug_score, snug_wait = slot, score, wait
            if wait < quick_wait:
                quick, quick_score, quick_wait = slot, score, wait
    if snug != NONE:
        _offer(sketch, depth, number, snug, snug_score, snug_wait + pace.own)
    if quick != snug:
        _offer(sketch, depth, number, quick, quick_score, quick_wait + pace.own)
    if may_start and fresh < first + state.slots:
        state.looks += 3
        wait = wait_at(sketch, demand.service, demand.work, demand.work * pace.square)
        score = (base + worth * (state.per_share + state.per_load * math.sqrt(load))) * (1 + state.noise * rng.random())
        _offer(sketch, depth, number, fresh, score + state.per_fee * demand.fee, wait + pace.own)


@kernel_inline
def _offer(sketch: Sketch, depth: int, device: int, slot: int, score: float, wait: float) -> None:
    options, at = sketch.options[depth], sketch.frames[depth].options
    sketch.frames[depth].options += 1
    while at and options[at - 1].score > score:
        options[at] = options[at - 1]
        at -= 1
    option = options[at]
    option.score, option.wait, option.slot, option.device = score, wait, slot, device


@kernel_inline
def _choose(sketch: Sketch, route: Any, floor: float) -> float:
    """Give the stops the slots with the least score above `floor`, and return it."""
    state, frames, both = sketch.state[0], sketch.frames, route.rate + route.rate_back
    count, best, depth, branches = route.end_stop - route.first_stop, math.inf, 0, 0
    frames[0].score = frames[0].latency = frames[0].slowest = 0.0
    frames[0].tried = 0
    while depth >= 0:
        frame, position = frames[depth], route.first_stop + depth
        previous = sketch.options[depth - 1, frames[depth - 1].tried - 1].device if depth else NONE
        site = sketch.devices[previous].site if depth else route.source
        onward = sketch.ways[route.target, site]
        least = frame.score + frames[depth + 1].rest + both * (onward.price + state.per_ns * onward.latency)
        if (
            frame.tried == frame.options
            or branches > _MOST_BRANCHES
            or least + sketch.options[depth, frame.tried].score >= best
        ):
            depth -= 1
            continue
        option, after = sketch.options[depth, frame.tried], frames[depth + 1]
        frame.tried += 1
        branches += 1
        device = sketch.devices[option.device]
        way, onward = sketch.ways[site, device.site], sketch.ways[route.target, device.site]
        stays = option.device == previous
        delay, after.slowest = delay_at(
            sketch.stops[position], sketch.demands[position, device.kind], device, stays, frame.slowest
        )
        after.latency = frame.latency + way.latency + delay + option.wait
        after.score = frame.score + option.score + both * (way.price + state.per_ns * way.latency)
        after.score += state.per_visit * device.worth * both / device.limit * (not stays)
        score = after.score + after.rest + both * (onward.price + state.per_ns * onward.latency)
        if (
            score >= best
            or after.latency + after.rest_latency + onward.latency > route.bound
            or not _fits(sketch, route, depth)
        ):
            continue
        if depth + 1 < count:
            depth, after.tried = depth + 1, 0
        elif score > floor:
            best = score
            for each in range(count):
                sketch.stops[route.first_stop + each].slot = sketch.options[each, frames[each].tried - 1].slot
    state.branches += branches
    return best


@kernel_inline
def _fits(sketch: Sketch, route: Any, depth: int) -> bool:
    """Whether the latest option's device has room for all that the options so far put on it."""
    number = sketch.options[depth, sketch.frames[depth].tried - 1].device
    device, visits, stops, previous = sketch.devices[number], 0, 0, NONE
    for each in range(depth + 1):
        host = sketch.options[each, sketch.frames[each].tried - 1].device
        stops += host == number
        visits += host == number and previous != number
        previous = host
    for resource in range(sketch.free.shape[1] if stops > 1 else 0):
        left = sketch.free[number, resource]
        for each in range(depth + 1):
            option = sketch.options[each, sketch.frames[each].tried - 1]
            if option.device == number:
                needs = sketch.needs[route.first_stop + each, device.kind]
                left -= needs[FOR_RATE, resource] + needs[ONCE, resource] * (not sketch.queues[option.slot].users)
        if left < 0:
            return False
    return bool(device.bits + visits * (route.rate + route.rate_back) <= device.limit)
