"""The compiled loop that moves packets through queues, exactly.

A FIFO queue needs no departure events: when a packet arrives, its departure follows from the one before
(Lindley's recursion). So the only events are arrivals at queues, kept on a calendar wheel with about one
event to a bucket. Arrivals at one instant go in the order that the packets were sent. Where a queue's
packets can only come in order, the wheel is skipped.

The kernel allocates nothing. When a table runs short it returns, and the engine grows it and calls again.
"""

from typing import Any

from nfweave.models.compiled import Records, kernel_in_place, kernel_step
from nfweave.simulator.events import allocate, discard, earliest, reschedule, schedule, unshelve
from nfweave.simulator.fabric import END, FORK, JOIN, RUN, Crews
from nfweave.simulator.machine import (
    DONE,
    EPOCH_BITS,
    LOST,
    NEEDS_CHUNKS,
    NEEDS_FATES,
    NEEDS_PACKETS,
    NEEDS_RINGS,
    Machine,
)
from nfweave.simulator.workers import TURN, line_up, take_turn, worker_for

_SMALLEST_RING = 16


@kernel_in_place
def inject(machine: Machine, sent: Records) -> None:
    state = machine.state[0]
    for index in range(len(sent)):
        at = allocate(machine)
        packet = machine.packets[at]
        packet.time = packet.birth = sent[index].time
        packet.step, packet.size = machine.entries[sent[index].route], sent[index].size
        packet.fork, packet.serial = END, state.serial
        state.serial += 1
        if packet.step == END:
            _finish(machine, at, sent[index].route, packet.time)
        else:
            schedule(machine, at, 0)


@kernel_in_place
def advance(machine: Machine, crews: Crews | None, until: int) -> int:
    """Handle every event before `until`. With no crews, their code is not even compiled."""
    state, wheel = machine.state[0], machine.wheel
    while state.now < until and (state.pending or state.due or state.shelved):
        bucket = state.now >> state.shift
        if bucket >> EPOCH_BITS != state.epoch:
            shelf = (bucket >> EPOCH_BITS) & (len(machine.shelves) - 1)
            if state.spare < machine.shelves[shelf].count:
                return NEEDS_PACKETS
            if state.spare_chunks < 2:
                return NEEDS_CHUNKS
            state.epoch = bucket >> EPOCH_BITS
            unshelve(machine, machine.shelves, shelf)
        if not (state.pending or state.due):
            bucket |= len(wheel) - 1
        horizon = min((bucket + 1) << state.shift, until)
        first, wheel[bucket & (len(wheel) - 1)] = wheel[bucket & (len(wheel) - 1)], END
        reschedule(machine, first, horizon)
        while state.due:
            if state.spare < state.most_copies:
                return NEEDS_PACKETS
            if state.spare_chunks <= state.most_copies:
                return NEEDS_CHUNKS
            if state.fates + state.most_copies > len(machine.fates):
                return NEEDS_FATES
            if not _handle(machine, crews, earliest(machine), horizon):
                return NEEDS_RINGS
        state.now = horizon
    state.now = until
    return DONE


@kernel_step
def _handle(machine: Machine, crews: Crews | None, at: int, horizon: int) -> bool:
    """Take a packet as far as it can go without waiting its turn. False if a queue's ring could not grow."""
    scheduled = True
    while at != END:
        packet = machine.packets[at]
        step = machine.steps[packet.step]
        if step.queue == JOIN:
            at = _join(machine, at, step)
        elif step.queue in (FORK, RUN):
            if not scheduled:
                schedule(machine, at, horizon)
            elif step.queue == FORK:
                _fork(machine, at, step, horizon)
            elif crews is not None:
                _run(machine, crews, at, horizon)
            return True
        else:
            queue = machine.queues[step.queue]
            in_turn = scheduled
            if not queue.merges:
                queue.on_wheel -= scheduled
                in_turn |= not queue.on_wheel and packet.time < machine.state[0].next_change
            if not (in_turn and _ring_has_room(machine, queue)):
                queue.on_wheel += not queue.merges
                schedule(machine, at, horizon)
                return not in_turn
            at = _arrive(machine, at, step, queue)
        scheduled = False
    return True


@kernel_step
def _arrive(machine: Machine, at: int, step: Any, queue: Any) -> int:
    """Returns the packet if it goes on to another step, or else END."""
    packet = machine.packets[at]
    if queue.free_at <= packet.time and not step.probe:
        queue.in_run = 0
    # It is full if the packet taken `buffer` places earlier has not left.
    full = queue.in_run >= queue.buffer and machine.rings[queue.ring + queue.in_run % queue.buffer] > packet.time
    if full or queue.down:
        queue.dropped += _counted(machine, packet.time, step)
        return _drop(machine, at, step)
    return _serve(machine, at, step, queue, max(packet.time, queue.free_at))


@kernel_step
def _serve(machine: Machine, at: int, step: Any, queue: Any, start: int) -> int:
    packet = machine.packets[at]
    service = max(int(packet.size * queue.per_byte + 0.5), step.least)
    if step.probe:
        start = max(start, step.probe_free_at) if step.probe_birth == packet.birth else start
        step.probe_birth, step.probe_free_at = packet.birth, start + service
        # A picosecond early, so that a packet which it would have held up does not tie with it.
        service -= 1
    else:
        queue.free_at = start + service
        place = queue.in_run if queue.in_run < queue.buffer else queue.in_run % queue.buffer
        machine.rings[queue.ring + place] = queue.free_at
        queue.in_run += 1
        if _counted(machine, packet.time, step):
            queue.packets += 1
            queue.busy += service
            queue.waited += start - packet.time
            queue.longest_wait = max(queue.longest_wait, start - packet.time)
    packet.time = start + service + queue.latency + step.delay
    return _onward(machine, at, step)


@kernel_step
def _counted(machine: Machine, time: int, step: Any) -> bool:
    return bool(machine.state[0].count_from <= time < machine.state[0].count_until and not step.probe)


@kernel_step
def _ring_has_room(machine: Machine, queue: Any) -> bool:
    """A ring holds the departure times of one busy run. It starts small, as most runs are short."""
    if queue.in_run < queue.ring_size or queue.ring_size == queue.buffer:
        return True
    state, size = machine.state[0], min(max(4 * queue.ring_size, _SMALLEST_RING), queue.buffer)
    if state.rings_used + size > len(machine.rings):
        return False
    for place in range(queue.ring_size):
        machine.rings[state.rings_used + place] = machine.rings[queue.ring + place]
    queue.ring, queue.ring_size = state.rings_used, size
    state.rings_used += size
    return True


@kernel_step
def _run(machine: Machine, crews: Crews, at: int, horizon: int) -> None:
    """A packet comes to a worker, or a worker's turn does."""
    packet = machine.packets[at]
    step = machine.steps[packet.step]
    if packet.fork == TURN:
        leaving = take_turn(machine, crews, packet.size, packet.time, horizon)
        discard(machine, at)
        while leaving != END:
            at, leaving = leaving, machine.packets[leaving].next
            if _onward(machine, at, machine.steps[machine.packets[at].step]) != END:
                schedule(machine, at, horizon)
        return
    number = worker_for(machine, crews, at)
    worker = crews.workers[number]
    if worker.waiting < worker.buffer:
        line_up(machine, crews, at, number, horizon)
    else:
        worker.dropped += _counted(machine, packet.time, step)
        _finish(machine, at, step.route, LOST)


@kernel_step
def _fork(machine: Machine, at: int, step: Any, horizon: int) -> None:
    """The packet stays behind as the record of its copies."""
    record, branch, size = machine.packets[at], step.next, machine.packets[at].size
    record.size = 0
    while branch != END:
        new = allocate(machine)
        copy = machine.packets[new]
        copy.time, copy.birth, copy.serial = record.time, record.birth, record.serial
        copy.step, copy.size, copy.fork = branch, size, at
        schedule(machine, new, horizon)
        record.size += 1
        branch = machine.steps[branch].sibling


@kernel_step
def _join(machine: Machine, at: int, step: Any) -> int:
    """The last copy to arrive goes on for all."""
    copy = machine.packets[at]
    record = machine.packets[copy.fork]
    awaited, lost = abs(record.size) - 1, record.size < 0 or copy.time == LOST
    record.size, record.time = -awaited if lost else awaited, max(record.time, copy.time)
    if awaited:
        discard(machine, at)
        return END
    finished, copy.time, copy.fork = copy.fork, record.time, record.fork
    discard(machine, finished)
    return _drop(machine, at, step) if lost else _onward(machine, at, step)


@kernel_step
def _drop(machine: Machine, at: int, step: Any) -> int:
    if step.join == END:
        _finish(machine, at, step.route, LOST)
        return END
    machine.packets[at].step, machine.packets[at].time = step.join, LOST
    return at


@kernel_step
def _onward(machine: Machine, at: int, step: Any) -> int:
    if step.next == END:
        _finish(machine, at, step.route, machine.packets[at].time)
        return END
    machine.packets[at].step = step.next
    return at


@kernel_step
def _finish(machine: Machine, at: int, route: int, time: int) -> None:
    state, packet = machine.state[0], machine.packets[at]
    fate = machine.fates[state.fates]
    fate.serial, fate.birth, fate.time, fate.route, fate.size = packet.serial, packet.birth, time, route, packet.size
    state.fates += 1
    discard(machine, at)
