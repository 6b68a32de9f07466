"""The kernel's calendar: a heap for the bucket at hand, a wheel for this epoch, and shelves for later ones.

A backbone has millions of packets in flight. Shelves hold them by value, and are written and read in
sequence, so the packets that the kernel picks at random are few enough to stay in the processor's cache.
"""

from nfweave.models.compiled import Records, kernel_in_place, kernel_step
from nfweave.simulator.fabric import END
from nfweave.simulator.machine import CHUNK, EPOCH_BITS, Machine


@kernel_step
def allocate(machine: Machine) -> int:
    state = machine.state[0]
    at: int = state.free
    state.free = machine.packets[at].next
    state.spare -= 1
    return at


@kernel_step
def discard(machine: Machine, at: int) -> None:
    state = machine.state[0]
    machine.packets[at].next, state.free = state.free, at
    state.spare += 1


@kernel_step
def schedule(machine: Machine, at: int, horizon: int) -> None:
    """An event before `horizon` is due in the bucket at hand."""
    state, packet, heap = machine.state[0], machine.packets[at], machine.heap
    if packet.time >= horizon:
        bucket = packet.time >> state.shift
        if bucket >> EPOCH_BITS != state.epoch:
            _shelve(machine, at, bucket >> EPOCH_BITS)
            return
        bucket &= (1 << EPOCH_BITS) - 1
        packet.next, machine.wheel[bucket] = machine.wheel[bucket], at
        state.pending += 1
        return
    slot = state.due
    state.due += 1
    while slot and _before(machine, at, heap[(slot - 1) >> 1]):
        heap[slot] = heap[(slot - 1) >> 1]
        slot = (slot - 1) >> 1
    heap[slot] = at


@kernel_step
def reschedule(machine: Machine, first: int, horizon: int) -> None:
    """Schedule again each event of a bucket that was taken off the wheel."""
    while first != END:
        following = machine.packets[first].next
        machine.state[0].pending -= 1
        schedule(machine, first, horizon)
        first = following


@kernel_step
def _shelve(machine: Machine, at: int, epoch: int) -> None:
    state, shelf = machine.state[0], machine.shelves[epoch & (len(machine.shelves) - 1)]
    place = shelf.count & (CHUNK - 1)
    if not place:
        chunk = state.free_chunk
        state.free_chunk = machine.next_chunk[chunk]
        state.spare_chunks -= 1
        machine.next_chunk[chunk], shelf.chunk = shelf.chunk, chunk
    machine.chunks[shelf.chunk, place] = machine.packets[at]
    shelf.count += 1
    state.shelved += 1
    discard(machine, at)


@kernel_in_place
def unshelve(machine: Machine, shelves: Records, index: int) -> None:
    """Schedule a shelf's events again. Those of a later lap go back to it."""
    state, chunk, left = machine.state[0], shelves[index].chunk, shelves[index].count
    shelves[index].count = 0
    state.shelved -= left
    while left:
        filled = ((left - 1) & (CHUNK - 1)) + 1
        for place in range(filled):
            at = allocate(machine)
            machine.packets[at] = machine.chunks[chunk, place]
            schedule(machine, at, 0)
        left -= filled
        emptied, chunk = chunk, machine.next_chunk[chunk]
        machine.next_chunk[emptied], state.free_chunk = state.free_chunk, emptied
        state.spare_chunks += 1


@kernel_in_place
def reshelve(machine: Machine, old_shelves: Records) -> None:
    """Move every event to new shelves, after a change in their number or in the buckets' width."""
    machine.state[0].epoch = END
    for bucket in range(len(machine.wheel)):
        first, machine.wheel[bucket] = machine.wheel[bucket], END
        reschedule(machine, first, 0)
    for index in range(len(old_shelves)):
        unshelve(machine, old_shelves, index)


@kernel_step
def earliest(machine: Machine) -> int:
    state, heap = machine.state[0], machine.heap
    state.due -= 1
    first: int = heap[0]
    last, slot = heap[state.due], 0
    while 2 * slot + 1 < state.due:
        child = 2 * slot + 1
        if child + 1 < state.due and _before(machine, heap[child + 1], heap[child]):
            child += 1
        if not _before(machine, heap[child], last):
            break
        heap[slot] = heap[child]
        slot = child
    heap[slot] = last
    return first


@kernel_step
def _before(machine: Machine, one: int, other: int) -> bool:
    a, b = machine.packets[one], machine.packets[other]
    return bool(a.time < b.time or (a.time == b.time and a.serial < b.serial))
