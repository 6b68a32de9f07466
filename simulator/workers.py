"""The kernel's workers: cores that serve many functions a burst at a time, and sleep when they are idle.

What a packet costs depends on how many wait with it, so a worker's turn is an event of its own.
"""

import math
from typing import Any

import numpy as np

from nfweave.models.compiled import kernel_step
from nfweave.models.timings import SIZES
from nfweave.simulator.events import allocate, schedule
from nfweave.simulator.fabric import BURST, END, MOST_IN_A_TURN, Crews
from nfweave.simulator.machine import NEVER, Machine
from nfweave.simulator.sources import scramble

TURN = -2
"""The `fork` of an event that is a turn. Its `size` is the worker."""

_INTAKE, _WORK = 0, 1
_SIZES = np.array(SIZES)
_ALIKE_BYTES = 64
"""Assumed: sizes that differ by less than a cache line are copied in the same way."""


@kernel_step
def worker_for(machine: Machine, crews: Crews, at: int) -> int:
    """Flows are spread evenly. Packets that were sent together belong to one."""
    packet = machine.packets[at]
    run = crews.runs[packet.step]
    _, draw = scramble(np.uint64(packet.birth))
    return int(run.first + int(draw * run.count))


@kernel_step
def line_up(machine: Machine, crews: Crews, at: int, number: int, horizon: int) -> None:
    packet, worker = machine.packets[at], crews.workers[number]
    packet.next = END
    worker.waiting += not machine.steps[packet.step].probe
    if worker.first == END:
        worker.first = at
        _call(machine, worker, number, packet.step, _next_look(worker, packet.time), horizon)
    else:
        machine.packets[worker.last].next = at
    worker.last = at


@kernel_step
def take_turn(machine: Machine, crews: Crews, number: int, start: int, horizon: int) -> int:
    """Receive a burst, then run and send each job's part of it. Returns those packets' list, timed to leave."""
    worker, state = crews.workers[number], machine.state[0]
    first: int = worker.first
    count = _take(machine, crews, worker)
    at, before, time = first, END, start
    while at != END:
        packet = machine.packets[at]
        run = crews.runs[packet.step]
        job = crews.jobs[run.job]
        if not machine.steps[packet.step].probe:
            worker.random, draw = scramble(worker.random)
            luck = 1 - worker.spread * (1 + math.log(draw))
            time += math.ceil(luck * _cost(crews, run.program, _INTAKE, count, packet.size))
            job.work += math.ceil(luck * _cost(crews, run.program, _WORK, job.packets, packet.size))
            if before != END:
                other = machine.packets[before]
                time += worker.size_change * (abs(packet.size - other.size) >= _ALIKE_BYTES)
                time += worker.job_change * (run.job != crews.runs[other.step].job)
            before = at
            if state.count_from <= packet.time < state.count_until:
                worker.packets += 1
                worker.waited += start - packet.time
                worker.longest_wait = max(worker.longest_wait, start - packet.time)
        at = packet.next
    time = _send(machine, crews, first, time)
    _send_probes(machine, crews, first, time)
    if count:
        worker.free_at = time
        worker.busy += (time - start) * (state.count_from <= start < state.count_until)
    if worker.first != END:
        _call(machine, worker, number, machine.packets[worker.first].step, time, horizon)
    return first


@kernel_step
def _next_look(worker: Any, time: int) -> int:
    """When the worker sees what arrives at `time`."""
    asleep = time - worker.free_at - worker.spin
    return int(time + -asleep % worker.nap if asleep > 0 else max(time, worker.free_at))


@kernel_step
def _call(machine: Machine, worker: Any, number: int, step: int, time: int, horizon: int) -> None:
    """The turn comes after every arrival of the same instant."""
    at = allocate(machine)
    time += max(worker.pause - time % worker.pause_every, 0)
    turn = machine.packets[at]
    turn.time, turn.step, turn.size, turn.fork, turn.serial = time, step, number, TURN, NEVER
    schedule(machine, at, horizon)


@kernel_step
def _take(machine: Machine, crews: Crews, worker: Any) -> int:
    """Cut a burst from the head of the line, and count its packets by job. Returns how many are not probes."""
    count = taken = 0
    last = END
    while worker.first != END and count < BURST and taken < MOST_IN_A_TURN:
        last = worker.first
        packet = machine.packets[last]
        job, probe = crews.jobs[crews.runs[packet.step].job], machine.steps[packet.step].probe
        job.packets += not probe
        job.probes += probe
        count += not probe
        taken += 1
        worker.first = packet.next
    machine.packets[last].next = END
    worker.waiting -= count
    return count


@kernel_step
def _send(machine: Machine, crews: Crews, at: int, time: int) -> int:
    """Jobs run in the order of their first packets. Returns when the last ends."""
    while at != END:
        packet = machine.packets[at]
        step, job = machine.steps[packet.step], crews.jobs[crews.runs[packet.step].job]
        if not step.probe:
            if job.work:
                time += job.work
                job.work, job.end = 0, time
            packet.time = job.end + step.delay
        at = packet.next
    return time


@kernel_step
def _send_probes(machine: Machine, crews: Crews, first: int, time: int) -> None:
    """Each leaves after the turn and its own cost, and delays only the rest of its burst. The jobs are then cleared."""
    at = first
    while at != END:
        packet = machine.packets[at]
        step, run = machine.steps[packet.step], crews.runs[packet.step]
        if step.probe:
            count = min(crews.jobs[run.job].packets + crews.jobs[run.job].probes, BURST)
            start = max(time, step.probe_free_at) if step.probe_birth == packet.birth else time
            step.probe_birth, step.probe_free_at = packet.birth, start
            for part in (_INTAKE, _WORK):
                step.probe_free_at += _cost(crews, run.program, part, count, packet.size)
            packet.time = step.probe_free_at + step.delay
        at = packet.next
    at = first
    while at != END:
        job = crews.jobs[crews.runs[machine.packets[at].step].job]
        job.packets = job.probes = 0
        at = machine.packets[at].next


@kernel_step
def _cost(crews: Crews, program: int, part: int, count: int, size: int) -> int:
    """Straight between the sizes that were measured. Beyond them it goes on rising, and never falls."""
    above = 1
    while above < len(_SIZES) - 1 and _SIZES[above] < size:
        above += 1
    low, high = crews.costs[program, part, count - 1, above - 1], crews.costs[program, part, count - 1, above]
    along = max((size - _SIZES[above - 1]) / (_SIZES[above] - _SIZES[above - 1]), 0)
    return max(int(max(low + along * (high - low), min(low, high)) + 0.5), 1)
