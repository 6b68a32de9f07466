"""One step of ruin and recreate, and how it is kept or undone."""

from numpy.random import Generator

from nfweave.models.capacity.accounts import NONE
from nfweave.models.compiled import kernel_inline, kernel_part
from nfweave.solvers.sketch.insertion import insert
from nfweave.solvers.sketch.loads import equip, measure, post
from nfweave.solvers.sketch.paths import copy_path, go_home
from nfweave.solvers.sketch.records import BEFORE, BEST, LEFT_OUT, NOW, Sketch
from nfweave.solvers.sketch.ruin import below, ruin_fleet, ruin_routes, take

_MOST_WAITING = 6
"""Routes that are left out, and get another chance in one step."""


@kernel_inline
def step(sketch: Sketch, rng: Generator, waiting: int, refleeting: float, per_ns: float) -> None:
    """`waiting` routes are left out, and `refleeting` is the chance that the fleet is changed."""
    state, routes = sketch.state[0], sketch.routes
    state.steps += 1
    state.barred = NONE
    anchor = sketch.waiting[below(rng, waiting)] if waiting and rng.random() < 0.5 else below(rng, len(routes))
    if rng.random() < refleeting:
        ruin_fleet(sketch, rng, anchor)
    else:
        ruin_routes(sketch, rng, anchor)
    take(sketch, anchor)
    for index in range(min(waiting, _MOST_WAITING)):
        take(sketch, sketch.waiting[index if waiting <= _MOST_WAITING else below(rng, waiting)])
    _draw_weights(sketch, rng, per_ns)
    _sort_taken(sketch, rng)
    for number in sketch.taken[: state.taken]:
        if not (
            routes[number].placed or (routes[number].move_price and rng.random() < 0.8 and go_home(sketch, number))
        ):
            insert(sketch, rng, number)
    for number in range(state.devices):
        if not sketch.devices[number].users and sketch.fleet[NOW, number] != NONE:
            equip(sketch, number, NONE)


@kernel_inline
def _draw_weights(sketch: Sketch, rng: Generator, per_ns: float) -> None:
    """No one way to score an insertion suits every fleet, so each step has its own."""
    state = sketch.state[0]
    state.noise, state.per_ns = rng.random() ** 2, per_ns * rng.random() ** 2
    state.per_share, state.per_load, state.per_visit = 1.8 * rng.random(), 0.55 * rng.random(), rng.random()
    state.per_fee, bias = rng.random() < 0.8, 0.7 * rng.random()
    for number in range(state.devices):
        sketch.devices[number].bias = bias * rng.random()


@kernel_inline
def _sort_taken(sketch: Sketch, rng: Generator) -> None:
    """Roughly, those first that are dearest to leave out."""
    routes, taken, noise = sketch.routes, sketch.taken, 3 * rng.random() ** 2
    for index in range(sketch.state[0].taken):
        number, at = taken[index], index
        route = routes[number]
        route.rank = route.penalty * route.weight * (1 + noise * rng.random())
        while at and routes[taken[at - 1]].rank < route.rank:
            taken[at] = taken[at - 1]
            at -= 1
        taken[at] = number
        sketch.state[0].scans += index - at


@kernel_inline
def keep(sketch: Sketch) -> None:
    state = sketch.state[0]
    for number in sketch.taken[: state.taken]:
        sketch.routes[number].taken = False
    state.taken = 0
    for number in range(state.devices):
        sketch.fleet[BEFORE, number] = sketch.fleet[NOW, number]
    while state.devices and sketch.fleet[NOW, state.devices - 1] == NONE:
        state.devices -= 1


@kernel_part
def go_back(sketch: Sketch, copy: int) -> None:
    """To how things were BEFORE this step, or at their BEST."""
    state = sketch.state[0]
    if copy == BEST:
        state.devices = len(sketch.devices)
        for number in range(len(sketch.routes)):
            take(sketch, number)
    for number in sketch.taken[: state.taken]:
        if sketch.routes[number].placed:
            post(sketch, number, -1)
    for number in range(state.devices):
        if sketch.fleet[NOW, number] != sketch.fleet[copy, number]:
            equip(sketch, number, sketch.fleet[copy, number])
    for number in sketch.taken[: state.taken]:
        if sketch.paths[copy, number, 0] != LEFT_OUT:
            copy_path(sketch, number, copy, NOW)
            sketch.routes[number].room = sketch.routes[number].room_before
            if copy == BEST:
                measure(sketch, number)
            post(sketch, number, 1)
    keep(sketch)
