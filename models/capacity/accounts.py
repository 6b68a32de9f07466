"""The ledger's tables, and the compiled arithmetic on them.

A path is the numbers of its queues in order: arcs come first in the queue table, then instances.
A row for a device or an instance takes nothing until it has users, and is never deleted.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from nfweave.models.capacity.inventory import UNLIMITED, Tables
from nfweave.models.capacity.queueing import THETAS, Burden, effective_load, shift_for, tail_wait
from nfweave.models.compiled import Ints, Records, kernel_in_place, kernel_step
from nfweave.models.units import GBPS

NONE = -1

ENCAPSULATION_BITS = 8 * 22
"""An outer Ethernet header, and NSH without metadata."""

QUEUE = np.dtype(
    [
        ("service", "i8"),
        ("limit", "i8"),  # on work: the ceiling times the throughput
        ("work", "i8"),  # bit/s, stretched where the packet rate binds
        ("bits", "i8"),
        ("packets", "i8"),
        ("flows", "i8"),
        ("users", "i8"),
        ("wait", "i8"),  # ns, at the 99% tail
        ("allowance", "i8"),  # the longest wait that none of its users minds
        ("device", "i8"),
        ("profile", "i8"),
        ("next", "i8"),  # instance on the same device
    ]
)
DEVICE = np.dtype([(name, "i8") for name in ("group", "users", "bits", "first_instance", "next", "down")])
STOCK = np.dtype([("used", "i8"), ("first_device", "i8"), ("idle", "i8")])
"""One row for each group. A device that is down counts as `used`, so that nothing takes its place in the stock.
`idle` is how many of those run nothing."""


class Accounts(NamedTuple):
    queues: Records
    curves: Ints
    """Each queue's effective load at each θ."""
    devices: Records
    free: Ints
    """By device and resource."""
    stock: Records


class Flow(NamedTuple):
    """What one route carries, in each direction."""

    rate: int
    rate_back: int
    packets: int
    packets_back: int
    flows: int


STOP = np.dtype([("profile", "i8"), ("share", "f8"), ("joins", "i8"), ("copy", "i8"), ("apart", "i8")])
"""One function of a chain: its profile on servers, and its share of the traffic; whether it runs beside the one
before it on a server, and the ns that doing so adds; and a bit for each earlier one that it is kept apart from."""


class Shape(NamedTuple):
    """A chain's service graph, as far as capacity and latency depend on it."""

    stops: Records
    services: Ints
    """By function and kind of device, like `floors`."""
    floors: Ints
    """The fewest flows that it is booked for, which stand for its place and its rules in the instance's tables."""


ENTRY = np.dtype(
    [
        *((name, "i8") for name in ("queue", "service", "rate", "packets", "flows", "passes")),
        ("visit", "i8"),  # the bit/s that it takes of its device's throughput
        ("ways", "i8"),  # THERE, BACK or both
        ("own", "i8"),  # its own service time
    ]
)
"""What one route puts on one queue."""
THERE, BACK = 1, 2
LOAD_FIELDS = 3
"""A load as a vector is its bits, work and packets, and then its curve."""


@kernel_step
def share_of(rate: int, share: float) -> int:
    return rate if share == 1 else math.ceil(rate * share)


@kernel_step
def work_of(rate: int, stretch: float) -> int:
    return math.ceil(min(rate * stretch - 1e-3, UNLIMITED >> 8))


@kernel_step
def need_for_rate(per_gbps: int, rate: int) -> int:
    return math.ceil(min(per_gbps * (rate / GBPS) - 1e-6, UNLIMITED))


@kernel_step
def need_for_load(per_gbps: int, per_mpps: int, rate: int, packets: int) -> int:
    return need_for_rate(per_gbps, rate) + (need_for_rate(per_mpps, 1000 * packets) if per_mpps else 0)


def needs_for_flow(tables: Tables, profile: int, flow: Flow, share: float = 1) -> list[int]:
    """By resource, beyond what the instance takes once."""
    rate, packets = share_of(flow.rate + flow.rate_back, share), share_of(flow.packets + flow.packets_back, share)
    pairs = zip(tables.needs_per_gbps[profile].tolist(), tables.needs_per_mpps[profile].tolist(), strict=True)
    return [need_for_load(*pair, rate, packets) if any(pair) else 0 for pair in pairs]


@kernel_step
def link_holds(tables: Tables, accounts: Accounts, arc: int, rate: int, packets: int) -> bool:
    """Tenants' bits stay under the ceiling, and their encapsulation may use the room above it."""
    queue = accounts.queues[arc]
    bits = queue.bits + rate
    on_wire = bits + (queue.packets + packets) * ENCAPSULATION_BITS
    return bool(bits <= queue.limit and on_wire <= tables.arcs[arc].capacity)


@kernel_in_place
def use_device(accounts: Accounts, number: int, sign: int) -> None:
    device = accounts.devices[number]
    device.users += sign
    if device.users == max(sign, 0):
        if device.down:
            accounts.stock[device.group].idle -= sign
        else:
            accounts.stock[device.group].used += sign


@kernel_in_place
def lay_out(
    tables: Tables, accounts: Accounts, path: Ints, flow: Flow, burden: Burden, shape: Shape, entries: Records
) -> tuple[int, int, int]:
    """Fill `entries` for a route. Returns how many there are, and the route's propagation and processing."""
    count = propagation = processing = position = slowest = 0
    both, visiting = flow.rate + flow.rate_back, NONE
    for number in path:
        queue, entry, passes = accounts.queues[number], entries[count], 0
        for other in path:
            passes += other == number
        entry.queue, entry.service, entry.passes, entry.flows, entry.visit = number, queue.service, passes, 0, 0
        if queue.device == NONE:
            propagation += tables.arcs[number].latency
            entry.rate, entry.packets, entry.ways, entry.own = flow.rate, flow.packets, THERE, burden.own[queue.service]
            if flow.rate_back:
                count += 1
                entries[count] = entry
                entry = entries[count]
                entry.queue, entry.rate, entry.packets, entry.ways = number ^ 1, flow.rate_back, flow.packets_back, BACK
        else:
            group, latency = tables.groups[accounts.devices[queue.device].group], tables.profiles[queue.profile].latency
            share, entry.service = shape.stops[position].share, shape.services[position, group.kind]
            beside = shape.stops[position].joins != 0 and queue.device == visiting and group.kind == 0
            if queue.device != visiting:
                entry.visit = both
                processing += group.latency
            processing += max(latency - slowest, 0) + shape.stops[position].copy if beside else latency
            slowest = max(latency, slowest) if beside else latency
            entry.rate, entry.packets = share_of(both, share), share_of(flow.packets + flow.packets_back, share)
            entry.flows = max(flow.flows, shape.floors[position, group.kind]) if both else flow.flows
            entry.ways, entry.own = THERE | BACK, burden.own[entry.service]
            position += 1
        visiting = queue.device
        count += 1
    return count, propagation, processing


@kernel_in_place
def reuse_links(backup: Records, route: Records) -> None:
    """A route and its backup never run at once, so on a link of both the backup adds only its excess.

    Where the backup passes more often, even the part that it reuses comes in larger clumps. Counting the excess as
    the passes of both together covers that.
    """
    for index in range(len(backup)):
        entry, passes = backup[index], backup[index].passes
        for other in range(len(route)):
            if route[other].queue == entry.queue and entry.ways != THERE | BACK:
                if route[other].passes < passes:
                    entry.passes = max(entry.passes, passes + route[other].passes)
                rate, packets = min(entry.rate, route[other].rate), min(entry.packets, route[other].packets)
                entry.rate, entry.packets = entry.rate - rate, entry.packets - packets
                route[other].rate, route[other].packets = route[other].rate - rate, route[other].packets - packets


@kernel_step
def _write_load(burden: Burden, entry: Any, load: Ints) -> None:
    load[0], load[1], load[2] = entry.rate, work_of(entry.rate, burden.stretch[entry.service]), entry.packets
    curve = burden.curve[entry.service, shift_for(entry.passes) :]
    for point in range(len(load) - LOAD_FIELDS):
        load[LOAD_FIELDS + point] = effective_load(curve, point, entry.rate)


@kernel_in_place
def write_loads(burden: Burden, entries: Records, loads: Ints) -> None:
    for index in range(len(entries)):
        _write_load(burden, entries[index], loads[index])


@kernel_in_place
def add_load(queues: Records, curves: Ints, number: int, load: Ints, sign: int) -> None:
    queue, present = queues[number], curves[number]
    queue.bits += sign * load[0]
    queue.work += sign * load[1]
    queue.packets += sign * load[2]
    for point in range(len(present)):
        present[point] += sign * load[LOAD_FIELDS + point]
    queue.wait = tail_wait(present, THETAS, 0) if queue.bits else 0


@kernel_in_place
def post_entries(
    tables: Tables, accounts: Accounts, entries: Records, burden: Burden, scratch: Ints, sign: int
) -> None:
    """Reserve what a route takes (sign 1), or give it back (sign -1). Nothing is checked.

    With an empty `scratch`, throughput is left out, for the caller to pool.
    """
    for index in range(len(entries)):
        entry = entries[index]
        queue = accounts.queues[entry.queue]
        queue.users += sign
        queue.flows += sign * entry.flows
        if len(scratch):
            _write_load(burden, entry, scratch)
            add_load(accounts.queues, accounts.curves, entry.queue, scratch, sign)
        if queue.device == NONE:
            continue
        starts_or_ends = queue.users == max(sign, 0)
        if starts_or_ends:
            use_device(accounts, queue.device, sign)
        if len(scratch):
            accounts.devices[queue.device].bits += sign * entry.visit
        for resource in range(accounts.free.shape[1]):
            at = queue.profile, resource
            need = need_for_load(tables.needs_per_gbps[at], tables.needs_per_mpps[at], entry.rate, entry.packets)
            if starts_or_ends:
                need += tables.needs[queue.profile, resource]
            accounts.free[queue.device, resource] -= sign * need


@kernel_in_place
def slowest_way(queues: Records, entries: Records) -> tuple[int, int]:
    """A route's own service time, and its waits in the slower direction."""
    own = there = back = 0
    for index in range(len(entries)):
        entry = entries[index]
        wait = queues[entry.queue].wait
        own += entry.own * (entry.ways & THERE)
        there = min(there + wait * (entry.ways & THERE), UNLIMITED)
        back = min(back + wait * (entry.ways >> 1), UNLIMITED)
    return own, max(there, back)


@kernel_in_place
def share_slack(arcs: Records, queues: Records, entries: Records, room: int, allowances: Ints) -> None:
    """Share out what a route has left of `room` ns.

    Links come first, up to their full wait, as others often have no way round them. The rest goes
    in proportion to service times, which is how waits grow.
    """
    own, waits = slowest_way(queues, entries)
    there = back = 0
    for index in range(len(entries)):
        entry, queue = entries[index], queues[entries[index].queue]
        allowances[index] = max(arcs[entry.queue].full_wait - queue.wait, 0) if queue.device == NONE else 0
        there += allowances[index] * (entry.ways & THERE)
        back += allowances[index] * (entry.ways >> 1)
    slack, wanted = room - own - waits, max(there, back, 1)
    granted = min(slack, wanted)
    for index in range(len(entries)):
        entry = entries[index]
        share = allowances[index] * (granted / wanted) + (slack - granted) * (entry.own / max(own, 1))
        allowances[index] = queues[entry.queue].wait + int(share * (1 - 1e-12))


@kernel_in_place
def first_overdrawn(tables: Tables, accounts: Accounts, path: Ints) -> int:
    """The first queue of `path` that is past a limit, or whose device is; or NONE."""
    for number in path:
        queue = accounts.queues[number]
        if queue.device == NONE:
            holds = link_holds(tables, accounts, number, 0, 0)
            holds = holds and link_holds(tables, accounts, number ^ 1, 0, 0)
        else:
            device = accounts.devices[queue.device]
            group = tables.groups[device.group]
            holds = (
                queue.work <= queue.limit
                and queue.flows <= tables.profiles[queue.profile].max_flows
                and device.bits <= group.limit
                and accounts.stock[device.group].used <= group.count
            )
            for amount in accounts.free[queue.device]:
                holds = holds and amount >= 0
        if not holds:
            return int(number)
    return NONE


@kernel_in_place
def cost_of(tables: Tables, accounts: Accounts) -> float:
    """Devices, the licences of chains' instances, and links."""
    cost = 0.0
    for number in range(len(tables.groups)):
        group, used = tables.groups[number], accounts.stock[number].used - accounts.stock[number].idle
        cost += min(used, group.owned) * group.price_owned + max(used - group.owned, 0) * group.price
    for number in range(len(accounts.queues)):
        queue = accounts.queues[number]
        if queue.users:
            cost += (
                queue.bits * tables.arcs[number].price if queue.device == NONE else tables.profiles[queue.profile].fee
            )
    return cost
