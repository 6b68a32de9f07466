"""The first half of a step: take some routes out, and perhaps change the fleet."""

import math
from typing import Any

from numpy.random import Generator

from nfweave.models.capacity.accounts import NONE
from nfweave.models.compiled import kernel_inline, kernel_part
from nfweave.models.devices import KINDS
from nfweave.solvers.sketch.loads import equip, first_slot, post, share_taken, within_reach
from nfweave.solvers.sketch.paths import copy_path, place
from nfweave.solvers.sketch.records import BEFORE, HOME, LEFT_OUT, NOW, ONCE, Sketch

_ALL = 1 << 40
_DRAWS = 40
"""Before the search for a suitable device or group is given up."""


@kernel_inline
def below(rng: Generator, count: int) -> int:
    return int(rng.random() * count)


@kernel_part
def take(sketch: Sketch, number: int) -> None:
    """Make a route part of this step, and leave it out for now."""
    route, state = sketch.routes[number], sketch.state[0]
    if not route.taken:
        route.taken, route.room_before = True, route.room
        sketch.taken[state.taken] = number
        state.taken += 1
        save_path(sketch, number, BEFORE)
    if route.placed:
        post(sketch, number, -1)


@kernel_inline
def save_path(sketch: Sketch, number: int, copy: int) -> None:
    if sketch.routes[number].placed:
        copy_path(sketch, number, NOW, copy)
    else:
        sketch.paths[copy, number, 0] = LEFT_OUT


@kernel_inline
def ruin_routes(sketch: Sketch, rng: Generator, anchor: int) -> None:
    """Take any routes, or those that share a function with the anchor, or an instance's, or some of two devices'."""
    route, draw = sketch.routes[anchor], rng.random()
    if route.first_stop == route.end_stop or draw < 0.1:
        for _ in range(2 + below(rng, 6)):
            take(sketch, below(rng, len(sketch.routes)))
    elif draw < 0.4:
        _take_some(sketch, rng, 0, _ALL, sketch.stops[_some_stop(rng, route)].function, 1 + below(rng, 3))
    elif draw < 0.75:
        _empty_instance(sketch, rng)
    else:
        for _ in range(2):
            _take_from(sketch, rng, _some_device(sketch, rng, False), 1 + below(rng, 5))


@kernel_inline
def ruin_fleet(sketch: Sketch, rng: Generator, anchor: int) -> None:
    """Change one device's site or type, or give some devices up and try others."""
    if rng.random() < 0.3:
        _change_device(sketch, rng, anchor)
    else:
        closing = below(rng, 3) + (rng.random() < 0.15)
        for _ in range(closing):
            device = _some_device(sketch, rng, True)
            if device != NONE:
                _take_from(sketch, rng, device, _ALL)
                equip(sketch, device, NONE)
        taken = sketch.state[0].taken
        for _ in range(below(rng, 3) if closing else 1):
            _add_device(sketch, rng, sketch.taken[below(rng, taken)] if taken and rng.random() < 0.8 else anchor)
    for _ in range(below(rng, 2)):
        take(sketch, below(rng, len(sketch.routes)))


@kernel_inline
def _empty_instance(sketch: Sketch, rng: Generator) -> None:
    """With others of its function, which may make room; and its like is barred, or a second one is emptied."""
    position = _light_stop(sketch, rng)
    if position == NONE:
        return
    stop = sketch.stops[position]
    _take_some(sketch, rng, stop.slot, stop.slot + 1, NONE, _ALL)
    _take_some(sketch, rng, 0, _ALL, stop.function, below(rng, 5))
    if rng.random() < 0.35:
        sketch.state[0].barred = stop.function * len(KINDS) + sketch.devices[sketch.queues[stop.slot].device].kind
    elif rng.random() < 0.5:
        position = _light_stop(sketch, rng)
        if position != NONE:
            _take_some(sketch, rng, sketch.stops[position].slot, sketch.stops[position].slot + 1, NONE, _ALL)


@kernel_inline
def _change_device(sketch: Sketch, rng: Generator, anchor: int) -> None:
    """Routes that still fit keep their instances, as a tight packing would be hard to find again."""
    state, device = sketch.state[0], _some_device(sketch, rng, True)
    if device == NONE:
        return
    _take_from(sketch, rng, device, _ALL)
    old, served = sketch.groups[sketch.fleet[NOW, device]], sketch.routes[anchor]
    if served.placed or rng.random() < 0.5:
        served = sketch.routes[sketch.taken[below(rng, state.taken)]]
    group = _group_for(sketch, rng, served, old.type if rng.random() < 0.7 else NONE)
    if group != NONE:
        equip(sketch, device, group)
        for index in range(state.taken if sketch.devices[device].kind == old.kind else 0):
            place(sketch, sketch.taken[index])


@kernel_inline
def _add_device(sketch: Sketch, rng: Generator, served: int) -> None:
    """In the row that the earlier plan had for its group, if that is vacant, so that routes can go home."""
    group, row = _group_for(sketch, rng, sketch.routes[served], NONE), NONE
    for number in range(len(sketch.devices) - 1 if group != NONE else -1, -1, -1):
        if sketch.fleet[NOW, number] == NONE:
            row = number
            if sketch.fleet[HOME, number] == group:
                break
    if row != NONE:
        equip(sketch, row, group)
        sketch.state[0].devices = max(sketch.state[0].devices, row + 1)


@kernel_part
def _take_some(sketch: Sketch, rng: Generator, low: int, high: int, function: int, most: int) -> None:
    """Of the routes that use a slot in a range, for one function or for any (NONE)."""
    found, count = sketch.found, 0
    for position in range(len(sketch.stops) if most else 0):
        stop = sketch.stops[position]
        if low <= stop.slot < high and function in (NONE, stop.function) and sketch.routes[stop.route].placed:
            found[count] = stop.route
            count += count == 0 or found[count - 1] != stop.route
    sketch.state[0].scans += len(sketch.stops)
    for left in range(count, max(count - most, 0), -1):
        index = below(rng, left)
        take(sketch, found[index])
        found[index] = found[left - 1]


@kernel_inline
def _take_from(sketch: Sketch, rng: Generator, device: int, most: int) -> None:
    if device != NONE:
        _take_some(sketch, rng, first_slot(sketch, device, 0), first_slot(sketch, device + 1, 0), NONE, most)


@kernel_inline
def _some_stop(rng: Generator, route: Any) -> int:
    return int(route.first_stop + below(rng, route.end_stop - route.first_stop))


@kernel_inline
def _light_stop(sketch: Sketch, rng: Generator) -> int:
    """Of a few stops, the one on the emptiest instance; or NONE."""
    lightest, least = NONE, math.inf
    for _ in range(1 + below(rng, 5)):
        position = below(rng, len(sketch.stops))
        if sketch.routes[sketch.stops[position].route].placed:
            queue = sketch.queues[sketch.stops[position].slot]
            load = queue.work / sketch.limits[queue.service]
            if load < least:
                lightest, least = position, load
    return lightest


@kernel_inline
def _some_device(sketch: Sketch, rng: Generator, to_change: bool) -> int:
    for _ in range(_DRAWS):
        number = below(rng, sketch.state[0].devices)
        if sketch.devices[number].users and not (to_change and sketch.devices[number].kept):
            return number
    return NONE


@kernel_inline
def _group_for(sketch: Sketch, rng: Generator, route: Any, device_type: int) -> int:
    """One with a device to spare that could serve the route, of one type or of any (NONE)."""
    for _ in range(_DRAWS if route.end_stop > route.first_stop and len(sketch.groups) else 0):
        number, position = below(rng, len(sketch.groups)), _some_stop(rng, route)
        group = sketch.groups[number]
        sketch.state[0].looks += 1
        if (
            device_type in (NONE, group.type)
            and sketch.stock[number] < group.count
            and within_reach(sketch, route, group.site)
            and sketch.demands[position, group.kind].service != NONE
            and share_taken(sketch.needs[position, group.kind, ONCE], sketch.capacity[number]) <= 1
        ):
            return number
    return NONE
