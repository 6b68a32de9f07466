"""What a route puts on a sketch's queues and devices, and whether they bear it."""

import math
from typing import Any

from nfweave.models.capacity.accounts import NONE
from nfweave.models.compiled import Floats, kernel_in_place, kernel_inline, kernel_step
from nfweave.solvers.sketch.records import FOR_RATE, HOME, NOW, ONCE, Sketch


@kernel_step
def first_slot(sketch: Sketch, device: int, function: int) -> int:
    return int(len(sketch.arcs) + (device * sketch.tops.shape[1] + function) * sketch.state[0].slots)


@kernel_step
def wait_at(sketch: Sketch, service: int, work: float, heft: float) -> float:
    """Exact for one kind of traffic. A mixture waits as if its pace were the root mean square."""
    if work <= 0:
        return 0.0
    steps = sketch.waits.shape[1] - 2
    at = min(work / sketch.limits[service], 1.0) * steps
    low, high = sketch.waits[service, int(at)], sketch.waits[service, int(at) + 1]
    return float((low + (high - low) * (at - int(at))) * math.sqrt(max(heft, 0.0) / work))


@kernel_inline
def _add(queue: Any, work: float, square: float, tally: float) -> None:
    queue.work += work
    queue.heft = queue.heft + work * square if queue.work > 0 else 0.0
    queue.tally += tally


@kernel_inline
def share_taken(needs: Floats, capacity: Floats) -> float:
    share = 0.0
    for resource in range(len(needs)):
        if needs[resource] > 0:
            share = max(share, needs[resource] / capacity[resource])
    return share


@kernel_inline
def within_reach(sketch: Sketch, route: Any, site: int) -> bool:
    through = sketch.ways[route.source, site].latency + sketch.ways[route.target, site].latency
    return bool(through + route.least <= route.bound)


@kernel_inline
def delay_at(stop: Any, demand: Any, device: Any, stays: bool, slowest: float) -> tuple[float, float]:
    """What a function adds to a route's latency, and the longest latency among those that it runs beside."""
    if stays and stop.joins and device.kind == 0:
        return max(demand.latency - slowest, 0.0) + stop.copy, max(demand.latency, slowest)
    return demand.latency + device.latency * (not stays), demand.latency


@kernel_inline
def post(sketch: Sketch, number: int, sign: int) -> None:
    """Put a route on its path (sign 1), or take it off (sign -1). Nothing is checked."""
    route, queues = sketch.routes[number], sketch.queues
    position, visiting, both = route.first_stop, NONE, route.rate + route.rate_back
    route.toll = route.spread = longest = 0.0
    for step in sketch.paths[NOW, number]:
        if step == NONE:
            break
        queue = queues[step]
        sketch.state[0].hops += 1
        if queue.device == NONE:
            square = sketch.paces[route.traffic, queue.service].square
            _add(queue, sign * route.rate, square, sign * route.wire)
            _add(queues[step ^ 1], sign * route.rate_back, square, sign * route.wire_back)
            route.toll += both * sketch.arcs[step].price
            route.spread += both / sketch.limits[queue.service]
        else:
            if queue.device != visiting:
                sketch.devices[queue.device].bits += sign * both
            _post_stop(sketch, route, position, step, sign)
            longest += sketch.paces[route.traffic, queue.service].longest
            position += 1
        visiting = queue.device
    route.placed = sign > 0
    if route.placed:
        route.watched = longest > route.room
        if route.move_price and not is_home(sketch, number):
            route.toll += route.move_price
    for position in range(route.first_stop, route.end_stop if route.watched else 0):
        _watch(sketch, position, sign)


@kernel_inline
def is_home(sketch: Sketch, number: int) -> bool:
    """Whether a route has its path of the earlier plan, on the same devices."""
    for index in range(sketch.paths.shape[2]):
        step = sketch.paths[NOW, number, index]
        if step != sketch.paths[HOME, number, index]:
            return False
        if step == NONE:
            break
        device = sketch.queues[step].device
        if device != NONE and sketch.fleet[NOW, device] != sketch.fleet[HOME, device]:
            return False
    return True


@kernel_inline
def _post_stop(sketch: Sketch, route: Any, position: int, slot: int, sign: int) -> None:
    queue, stop = sketch.queues[slot], sketch.stops[position]
    device = sketch.devices[queue.device]
    demand, needs = sketch.demands[position, device.kind], sketch.needs[position, device.kind]
    stop.slot = slot
    queue.users += sign
    device.users += sign
    starts_or_ends = queue.users == max(sign, 0)
    for resource in range(sketch.free.shape[1]):
        sketch.free[queue.device, resource] -= sign * (
            needs[FOR_RATE, resource] + starts_or_ends * needs[ONCE, resource]
        )
    if starts_or_ends:
        queue.service, queue.most, queue.fee = demand.service, demand.most, demand.fee
        queue.worth = device.worth * share_taken(needs[ONCE], sketch.capacity[sketch.fleet[NOW, queue.device]])
        first = first_slot(sketch, queue.device, stop.function)
        top = max(sketch.tops[queue.device, stop.function], slot - first + 1)
        while top and not sketch.queues[first + top - 1].users:
            top -= 1
        sketch.tops[queue.device, stop.function] = top
    _add(queue, sign * demand.work, sketch.paces[route.traffic, queue.service].square, sign * demand.flows)
    queue.wait = wait_at(sketch, queue.service, queue.work, queue.heft)


@kernel_inline
def _watch(sketch: Sketch, position: int, sign: int) -> None:
    stop = sketch.stops[position]
    queue = sketch.queues[stop.slot]
    if sign > 0:
        stop.next_watcher, queue.first_watcher = queue.first_watcher, position
    elif queue.first_watcher == position:
        queue.first_watcher = stop.next_watcher
    else:
        other = sketch.stops[queue.first_watcher]
        while other.next_watcher != position:
            other = sketch.stops[other.next_watcher]
        other.next_watcher = stop.next_watcher


@kernel_inline
def measure(sketch: Sketch, number: int) -> None:
    """Work out what a route's bound leaves for waits in instances, with the links as full as it makes them."""
    route = sketch.routes[number]
    position, visiting, slowest = route.first_stop, NONE, 0.0
    fixed = there = back = 0.0
    for step in sketch.paths[NOW, number]:
        if step == NONE:
            break
        queue = sketch.queues[step]
        sketch.state[0].hops += 1
        if queue.device == NONE:
            pace = sketch.paces[route.traffic, queue.service]
            fixed += sketch.arcs[step].latency + pace.own
            there += wait_with(sketch, queue, route.rate * (not route.placed), pace.square)
            if route.rate_back:
                back += wait_with(sketch, sketch.queues[step ^ 1], route.rate_back * (not route.placed), pace.square)
        else:
            device = sketch.devices[queue.device]
            demand = sketch.demands[position, device.kind]
            if demand.service == NONE:
                fixed = math.inf
                break
            delay, slowest = delay_at(sketch.stops[position], demand, device, queue.device == visiting, slowest)
            fixed += delay + sketch.paces[route.traffic, demand.service].own
            position += 1
        visiting = queue.device
    route.room = route.bound - fixed - max(there, back)


@kernel_inline
def wait_with(sketch: Sketch, queue: Any, work: float, square: float) -> float:
    return wait_at(sketch, queue.service, queue.work + work, queue.heft + work * square)


@kernel_inline
def slack_of(sketch: Sketch, route: Any) -> float:
    slack: float = route.room
    for position in range(route.first_stop, route.end_stop):
        slack -= sketch.queues[sketch.stops[position].slot].wait
    return slack


@kernel_inline
def may_wait(sketch: Sketch, queue: Any, wait: float) -> bool:
    """Whether an instance's users would all be on time with this wait."""
    watcher = queue.first_watcher
    while watcher != NONE:
        stop = sketch.stops[watcher]
        sketch.state[0].looks += 1
        if slack_of(sketch, sketch.routes[stop.route]) < wait - queue.wait:
            return False
        watcher = stop.next_watcher
    return bool(wait <= queue.allowance)


@kernel_inline
def link_bears(sketch: Sketch, route: Any, arc: int, times: int) -> bool:
    """Whether both directions of a link would bear the route so many more times."""
    for queue, rate, wire in (
        (sketch.queues[arc], route.rate, route.wire),
        (sketch.queues[arc ^ 1], route.rate_back, route.wire_back),
    ):
        if queue.work + times * rate > sketch.limits[queue.service] or queue.tally + times * wire > queue.most:
            return False
        square = sketch.paces[route.traffic, queue.service].square
        if rate and queue.allowance < math.inf and wait_with(sketch, queue, times * rate, square) > queue.allowance:
            return False
    return True


@kernel_inline
def holds(sketch: Sketch, number: int) -> bool:
    """Whether everything on a posted route's path is within its limits."""
    for step in sketch.paths[NOW, number]:
        if step == NONE:
            break
        queue = sketch.queues[step]
        if queue.device == NONE:
            if not link_bears(sketch, sketch.routes[number], step, 0):
                return False
            continue
        device = sketch.devices[queue.device]
        if queue.work > sketch.limits[queue.service] or queue.tally > queue.most or device.bits > device.limit:
            return False
        for amount in sketch.free[queue.device]:
            if amount < 0:
                return False
        if not may_wait(sketch, queue, queue.wait):
            return False
    return True


@kernel_in_place
def equip(sketch: Sketch, number: int, group: int) -> None:
    """Make a device without users one of `group`, or with NONE give it up."""
    if sketch.fleet[NOW, number] != NONE:
        sketch.stock[sketch.fleet[NOW, number]] -= 1
    sketch.fleet[NOW, number] = group
    if group != NONE:
        device, facts = sketch.devices[number], sketch.groups[group]
        sketch.stock[group] += 1
        device.kind, device.site, device.limit, device.latency = facts.kind, facts.site, facts.limit, facts.latency
        device.worth = facts.price if facts.price else sketch.state[0].unit
        for resource in range(sketch.free.shape[1]):
            sketch.free[number, resource] = sketch.capacity[group, resource]
