"""The ledger's tables, and the compiled arithmetic on them.

A path is the numbers of its queues in order: arcs come first in the queue table, then instances.
A row for a device or an instance takes nothing until it has users, and is never deleted.
"""

import math
from typing import NamedTuple

import numpy as np

from nfweave.models.capacity.inventory import UNLIMITED, Tables
from nfweave.models.capacity.queueing import Burden, effective_load, tail_wait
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
DEVICE = np.dtype([(name, "i8") for name in ("group", "users", "bits", "first_instance", "next")])
STOCK = np.dtype([("used", "i8"), ("first_device", "i8")])
"""One row for each group."""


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


@kernel_step
def work_of(rate: int, stretch: float) -> int:
    return math.ceil(min(rate * stretch - 1e-3, UNLIMITED >> 8))


@kernel_step
def need_for_rate(per_gbps: int, rate: int) -> int:
    return math.ceil(min(per_gbps * (rate / GBPS) - 1e-6, UNLIMITED))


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
        accounts.stock[device.group].used += sign


@kernel_in_place
def _post(accounts: Accounts, burden: Burden, number: int, rate: int, packets: int, sign: int) -> None:
    queue = accounts.queues[number]
    queue.work += sign * work_of(rate, burden.stretch[queue.service])
    queue.bits += sign * rate
    queue.packets += sign * packets
    queue.users += sign
    present, curve = accounts.curves[number], burden.curve[queue.service]
    for point in range(len(curve)):
        present[point] += sign * effective_load(curve, point, rate)
    queue.wait = tail_wait(present, curve, 0) if queue.users else 0


@kernel_in_place
def post_path(tables: Tables, accounts: Accounts, path: Ints, flow: Flow, burden: Burden, sign: int) -> None:
    """Reserve `flow` along `path` (sign 1), or give it back (sign -1). Nothing is checked."""
    both = flow.rate + flow.rate_back
    visiting = NONE
    for number in path:
        queue = accounts.queues[number]
        if queue.device == NONE:
            _post(accounts, burden, number, flow.rate, flow.packets, sign)
            if flow.rate_back:
                _post(accounts, burden, number ^ 1, flow.rate_back, flow.packets_back, sign)
        else:
            _post(accounts, burden, number, both, flow.packets + flow.packets_back, sign)
            queue.flows += sign * flow.flows
            starts_or_ends = queue.users == max(sign, 0)
            if starts_or_ends:
                use_device(accounts, queue.device, sign)
            if queue.device != visiting:
                accounts.devices[queue.device].bits += sign * both
            for resource in range(accounts.free.shape[1]):
                need = need_for_rate(tables.needs_per_gbps[queue.profile, resource], both)
                if starts_or_ends:
                    need += tables.needs[queue.profile, resource]
                accounts.free[queue.device, resource] -= sign * need
        visiting = queue.device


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
