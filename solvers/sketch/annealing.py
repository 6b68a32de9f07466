"""Annealing in which routes may stay out for a while, at a price.

Cost falls only when a whole device or licence goes, and one step seldom packs the rest tightly enough for that.
So a step may leave routes out. While the fleet is cheaper than the best, those that stay out grow dearer, until
they displace others or a device is bought for them. Otherwise all grow cheaper, until a device is given up.
"""

import math
from typing import NamedTuple

from numpy.random import Generator

from nfweave.models.capacity.accounts import NONE
from nfweave.models.compiled import kernel_in_place, kernel_inline, kernel_part, kernel_step
from nfweave.solvers.sketch.loads import first_slot, measure, post, slack_of
from nfweave.solvers.sketch.records import BEFORE, BEST, NOW, Sketch
from nfweave.solvers.sketch.ruin import save_path
from nfweave.solvers.sketch.steps import go_back, keep, step

_STEPS_TO_REWEIGH = 16
_RISE = 0.06
_LEAST_WEIGHT = 0.16
_EQUAL = 1e-9


class Manner(NamedTuple):
    """How one run goes. Heats and prices are in money."""

    first_heat: float
    last_heat: float
    refleeting: float
    """The share of steps that change the fleet."""
    thrift: float
    """The energy's weight on cost."""
    steering: float
    """Its weight on how little of each device is taken, and how unevenly."""
    per_link: float
    """Its price for the whole of a link."""
    per_ns: float
    """The most that an insertion counts for each bit/s and ns of propagation."""
    relief: float
    """How fast weights fall while the fleet is no cheaper than the best. With 0, its cost does not matter to them."""
    forgetting: float
    """How fast the weights of routes that are carried return to 1."""
    most_weight: float


@kernel_step
def seconds_worked(sketch: Sketch) -> float:
    state = sketch.state[0]
    ns = 2400 * state.steps + 12 * state.hops + 4.5 * state.looks + 5.6 * state.scans + 18.5 * state.branches
    return float(1e-9 * ns)


@kernel_in_place
def begin(sketch: Sketch) -> None:
    """Post the best copy. The ledger has passed it, so where the sketch finds a route late, the sketch is wrong."""
    go_back(sketch, BEST)
    for number in range(len(sketch.routes)):
        route = sketch.routes[number]
        if route.placed:
            measure(sketch, number)
            route.bound += max(1e-3 - slack_of(sketch, route), 0.0)
    _charge(sketch)
    _note_best(sketch, _survey(sketch)[0])


@kernel_in_place
def anneal(sketch: Sketch, rng: Generator, manner: Manner, seconds: float, enough: float) -> bool:
    """From the best copy, until time is up or all routes are carried for `enough`. Returns whether it has gained."""
    start, gained = seconds_worked(sketch), False
    go_back(sketch, BEST)
    cost, energy = _energy(sketch, manner)
    charge, waiting = _charge(sketch)
    while seconds_worked(sketch) < start + seconds:
        cooled = (manner.last_heat / manner.first_heat) ** ((seconds_worked(sketch) - start) / seconds)
        threshold = energy + charge - manner.first_heat * cooled * math.log(1 - rng.random())
        step(sketch, rng, waiting, manner.refleeting, manner.per_ns)
        new_cost, new_energy = _energy(sketch, manner)
        charge, waiting = _charge(sketch)
        if new_energy + charge > threshold:
            go_back(sketch, BEFORE)
        else:
            keep(sketch)
            cost, energy = new_cost, new_energy
            if _beats_best(sketch, cost):
                if _on_time(sketch):
                    _note_best(sketch, cost)
                    gained = True
                    if not waiting and cost <= enough:
                        break
                cost, energy = _energy(sketch, manner)
        if sketch.state[0].steps % _STEPS_TO_REWEIGH == 0:
            _reweigh(sketch, manner, cost)
        charge, waiting = _charge(sketch)
    return gained


@kernel_inline
def _energy(sketch: Sketch, manner: Manner) -> tuple[float, float]:
    """The cost, and the energy but for the charge."""
    cost, usage, spread = _survey(sketch)
    return cost, manner.thrift * cost + manner.steering * usage + manner.per_link * spread


@kernel_inline
def _survey(sketch: Sketch) -> tuple[float, float, float]:
    """The cost, with the least toll for routes that are left out; the use of devices; and that of links."""
    cost = usage = spread = 0.0
    for number in range(sketch.state[0].devices):
        group = sketch.fleet[NOW, number]
        if group == NONE:
            continue
        device, facts, used = sketch.devices[number], sketch.groups[group], sketch.stock[group]
        cost += (min(used, facts.owned) * facts.price_owned + max(used - facts.owned, 0) * facts.price) / used
        full = busy = device.bits / device.limit
        for resource in range(sketch.free.shape[1]):
            if sketch.capacity[group, resource]:
                full = max(full, 1 - sketch.free[number, resource] / sketch.capacity[group, resource])
        usage += device.worth * (busy + math.sqrt(full))
        for function in range(sketch.tops.shape[1]):
            first = first_slot(sketch, number, function)
            sketch.state[0].scans += 1 + 2 * sketch.tops[number, function]
            for slot in range(first, first + sketch.tops[number, function]):
                queue = sketch.queues[slot]
                if queue.users:
                    cost += queue.fee
                    load = queue.work / sketch.limits[queue.service]
                    usage += queue.worth + 2 * (queue.worth + queue.fee) * math.sqrt(load)
    for number in range(len(sketch.routes)):
        route = sketch.routes[number]
        cost += route.toll if route.placed else route.least_toll
        spread += route.spread * route.placed
    return cost, usage, spread


@kernel_inline
def _charge(sketch: Sketch) -> tuple[float, int]:
    """For the routes that are left out, and their number. It also lists them, and counts their chains."""
    charge, count, chain = 0.0, 0, NONE
    sketch.left_out[NOW] = 0
    sketch.state[0].scans += len(sketch.routes)
    for number in range(len(sketch.routes)):
        route = sketch.routes[number]
        if not route.placed:
            charge += route.penalty * route.weight
            sketch.waiting[count] = number
            sketch.left_out[NOW, route.level] += route.chain != chain
            sketch.left_out[NOW, -1] += route.chain_rate * (route.chain != chain)
            count, chain = count + 1, route.chain
    return charge, count


@kernel_inline
def _reweigh(sketch: Sketch, manner: Manner, cost: float) -> None:
    dear = manner.relief > 0 and cost >= sketch.state[0].cost * (1 - _EQUAL)
    for number in range(len(sketch.routes)):
        route = sketch.routes[number]
        if dear:
            route.weight = max(route.weight * (1 - manner.relief), _LEAST_WEIGHT)
        elif route.placed:
            route.weight += (1 - route.weight) * manner.forgetting
        else:
            route.weight = min(route.weight * (1 + _RISE), manner.most_weight)


@kernel_inline
def _beats_best(sketch: Sketch, cost: float) -> bool:
    for level in range(sketch.left_out.shape[1]):
        if sketch.left_out[NOW, level] != sketch.left_out[BEST, level]:
            return bool(sketch.left_out[NOW, level] < sketch.left_out[BEST, level])
    return bool(cost < sketch.state[0].cost * (1 - _EQUAL))


@kernel_inline
def _on_time(sketch: Sketch) -> bool:
    """Links have filled since routes were measured. Any route that is now late is left out."""
    on_time = True
    for number in range(len(sketch.routes)):
        route = sketch.routes[number]
        if route.placed:
            measure(sketch, number)
            if slack_of(sketch, route) < 0:
                post(sketch, number, -1)
                on_time = False
    return on_time


@kernel_part
def _note_best(sketch: Sketch, cost: float) -> None:
    sketch.state[0].cost = cost
    for level in range(sketch.left_out.shape[1]):
        sketch.left_out[BEST, level] = sketch.left_out[NOW, level]
    for number in range(len(sketch.devices)):
        sketch.fleet[BEST, number] = sketch.fleet[NOW, number]
    for number in range(len(sketch.routes)):
        save_path(sketch, number, BEST)
