"""A route's links, given its instances: an A* search from each to the next over links that have room."""

import math
from typing import Any

from nfweave.models.capacity.accounts import NONE
from nfweave.models.compiled import kernel_inline, kernel_part
from nfweave.solvers.sketch.loads import holds, is_home, link_bears, measure, post, slack_of
from nfweave.solvers.sketch.records import HOME, NOW, Sketch

_TIE_BREAK = 1e-12
"""In cheapest devices for each ns."""


@kernel_part
def place(sketch: Sketch, number: int) -> bool:
    """Post a route through its stops' slots, by the cheapest links or else the fastest, if everything holds."""
    route = sketch.routes[number]
    for thrifty in range(sketch.ways[route.target, route.source].price > 0, -1, -1):
        if _lay_path(sketch, number, (route.rate + route.rate_back) * thrifty) and _try_path(sketch, number):
            return True
    return False


@kernel_part
def go_home(sketch: Sketch, number: int) -> bool:
    """Post a route where the earlier plan had it, if everything holds."""
    copy_path(sketch, number, HOME, NOW)
    return is_home(sketch, number) and _try_path(sketch, number)


@kernel_inline
def copy_path(sketch: Sketch, number: int, origin: int, copy: int) -> None:
    for index in range(sketch.paths.shape[2]):
        step = sketch.paths[copy, number, index] = sketch.paths[origin, number, index]
        if step < 0:
            break


@kernel_inline
def _try_path(sketch: Sketch, number: int) -> bool:
    measure(sketch, number)
    if sketch.routes[number].room < 0:
        return False
    post(sketch, number, 1)
    if slack_of(sketch, sketch.routes[number]) >= 0 and holds(sketch, number):
        return True
    post(sketch, number, -1)
    return False


@kernel_inline
def _target_of(sketch: Sketch, route: Any, position: int) -> int:
    if position == route.end_stop:
        return int(route.target)
    return int(sketch.devices[sketch.queues[sketch.stops[position].slot].device].site)


@kernel_inline
def _lay_path(sketch: Sketch, number: int, per_price: float) -> bool:
    route, path = sketch.routes[number], sketch.paths[NOW, number]
    site, spare = route.source, route.bound - route.least
    for position in range(route.first_stop, route.end_stop + 1):
        target = _target_of(sketch, route, position)
        spare -= sketch.ways[target, site].latency
        site = target
    site, length = route.source, 0
    for position in range(route.first_stop, route.end_stop + 1):
        target = _target_of(sketch, route, position)
        if not sketch.ways[target, site].arrived:
            spare += sketch.ways[target, site].latency
            end = _search(sketch, route, site, target, spare, per_price)
            if end == NONE:
                return False
            spare -= sketch.reached[end].latency
            length += sketch.reached[end].hops
            if length + route.end_stop - position >= len(path):
                return False
            site = end
            for index in range(sketch.reached[end].hops):
                path[length - 1 - index] = sketch.reached[end].arc
                end = sketch.arcs[sketch.reached[end].arc ^ 1].head
        path[length] = sketch.stops[position].slot if position < route.end_stop else NONE
        length += 1
    return True


@kernel_inline
def _search(sketch: Sketch, route: Any, origin: int, target: int, most_ns: float, per_price: float) -> int:
    """The site at which the target is reached, or NONE."""
    state, reached, frontier = sketch.state[0], sketch.reached, sketch.frontier
    state.serial += 1
    per_ns = _TIE_BREAK * state.unit
    start = reached[origin]
    start.length, start.latency, start.hops, start.serial = 0.0, 0.0, 0, state.serial
    frontier[0], waiting = origin, 1
    while waiting:
        nearest = 0
        for index in range(1, waiting):
            if reached[frontier[index]].estimate < reached[frontier[nearest]].estimate:
                nearest = index
        site, waiting = frontier[nearest], waiting - 1
        frontier[nearest] = frontier[waiting]
        if sketch.ways[target, site].arrived:
            return int(site)
        here = reached[site]
        here.estimate = -math.inf
        for index in range(sketch.first_arc[site], sketch.first_arc[site + 1]):
            arc = sketch.arcs_out[index]
            link = sketch.arcs[arc]
            there, way = reached[link.head], sketch.ways[target, link.head]
            length = here.length + per_price * link.price + per_ns * link.latency
            seen = there.serial == state.serial
            state.looks += 1
            if seen and (there.estimate == -math.inf or there.length <= length):
                continue
            if here.latency + link.latency + way.latency > most_ns or not link_bears(sketch, route, arc, 1):
                continue
            there.length, there.estimate = length, length + per_price * way.price + per_ns * way.latency
            there.latency, there.hops = here.latency + link.latency, here.hops + 1
            there.arc, there.serial = arc, state.serial
            if not seen:
                frontier[waiting] = link.head
                waiting += 1
    return NONE
