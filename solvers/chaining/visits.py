"""How a label is extended through a device."""

from typing import Any

import numpy as np

from nfweave.models.capacity.accounts import NONE, Accounts, need_for_rate, work_of
from nfweave.models.capacity.inventory import UNLIMITED, Tables
from nfweave.models.capacity.queueing import UNSTABLE, Burden, tail_wait
from nfweave.models.compiled import kernel_step
from nfweave.solvers.chaining.labels import beaten, covers, extend, keep, push, wait_with, within_bounds
from nfweave.solvers.chaining.records import BANNED, COUNTED, Search

_WIDTH = 6
"""Ways through one device that are kept at each function."""


@kernel_step
def visit_group(tables: Tables, accounts: Accounts, burden: Burden, search: Search, at: int, group: int) -> None:
    """Visit each device in use, each that this path has started, and one more."""
    labels, facts = search.labels, tables.groups[group]
    if not tables.profiles[search.first_profile[labels[at].stage] + facts.kind].limit:
        return
    device = accounts.stock[group].first_device
    while device != NONE:
        if accounts.devices[device].users and not search.device_marks[device] & BANNED:
            _visit(tables, accounts, burden, search, at, group, device, 0.0)
        device = accounts.devices[device].next
    used, earlier = accounts.stock[group].used, labels[at].stop
    while earlier != NONE:
        stop = labels[earlier]
        if stop.group == group and stop.device == -1 - stop.stage:
            used += 1
            _visit(tables, accounts, burden, search, at, group, -1 - stop.stage, 0.0)
        earlier = labels[stop.parent].stop
    owned = used < facts.owned
    if used < facts.count and (facts.price_owned if owned else facts.price) <= search.request[0].spend_limit:
        price = search.prices[group].owned if owned else search.prices[group].bought
        _visit(tables, accounts, burden, search, at, group, -2 - labels[at].stage, price)


@kernel_step
def _visit(
    tables: Tables,
    accounts: Accounts,
    burden: Burden,
    search: Search,
    at: int,
    group: int,
    device: int,
    cost: float,
) -> None:
    """Offer a label for each run of the next functions that the device can take in one visit."""
    request, labels, facts = search.request[0], search.labels, tables.groups[group]
    if labels[at].device == device:
        return
    visits, earlier = 1, labels[at].stop
    while earlier != NONE:
        parent = labels[labels[earlier].parent]
        visits += labels[earlier].device == device and parent.device != device
        earlier = parent.stop
    both = request.rate + request.rate_back
    if visits * both + (accounts.devices[device].bits if device >= 0 else 0) > facts.limit:
        return
    risk = 0.0
    if request.risk_limit < np.inf and visits == 1 and not (device >= 0 and search.device_marks[device] & COUNTED):
        risk = facts.risk
    if facts.limit != UNLIMITED:
        cost += search.prices[group].whole * both / facts.limit
    first, end, delay = at, at + 1, facts.latency
    for stage in range(labels[at].stage, len(search.first_profile)):
        if not tables.profiles[search.first_profile[stage] + facts.kind].limit:
            return
        start = request.labels
        for parent in range(first, end):
            _run_function(tables, accounts, burden, search, parent, group, device, cost, risk, delay, start)
        first, end = start, request.labels
        if first == end:
            return
        for new in range(first, end):
            if not beaten(search, new):
                push(search, new)
        cost = risk = 0.0
        delay = 0


@kernel_step
def _run_function(
    tables: Tables,
    accounts: Accounts,
    burden: Burden,
    search: Search,
    at: int,
    group: int,
    device: int,
    cost: float,
    risk: float,
    delay: int,
    siblings: int,
) -> None:
    """Extend a label by the next function: on a shared instance, on the path's own, or on a new one."""
    request, labels, facts, price = (
        search.request[0],
        search.labels,
        tables.groups[group],
        search.prices[group],
    )
    stage = labels[at].stage
    number = search.first_profile[stage] + facts.kind
    profile = tables.profiles[number]
    both = request.rate + request.rate_back
    work = work_of(both, burden.stretch[profile.service])
    if work > profile.limit or request.flows > profile.max_flows:
        return
    fits, fitness, share, share_for_rate = _room(tables, accounts, search, at, group, device, number)
    if fitness < 0:
        return
    whole = price.whole * share + request.per_money * profile.fee
    cost += price.stop + whole * work / profile.limit + price.whole * share_for_rate
    delay += profile.latency + burden.own[profile.service]
    choice = search.choices[max(device, 0) * len(search.first_profile) + stage]
    if device >= 0 and choice.serial != request.serial:
        _choose_instances(accounts, burden, search, choice, device, number, work, profile.max_flows)
    own = _own_instance(tables, search, at, device, number)
    for option in range(4):
        if option == 3:
            if not fits:
                continue
            # Best fit (HYPER V-B): of two devices, the one that the instance leaves fuller.
            extra = request.per_spare * whole * (1 - work / profile.limit) + 0.02 * whole * (1 - fitness)
            queue, wait = -2 - stage, search.fresh_waits[stage, facts.kind]
        else:
            if option == 2:
                queue, wait = own, 0
            elif device < 0 or (option == 1 and choice.quick == choice.snug):
                continue
            else:
                queue, wait = (choice.snug, choice.snug_wait) if option == 0 else (choice.quick, choice.quick_wait)
            if queue == NONE:
                continue
            passes, earlier = 1, labels[at].stop
            while earlier != NONE:
                passes += labels[earlier].queue == queue
                earlier = labels[labels[earlier].parent].stop
            present = accounts.queues[queue].work if queue >= 0 else 0
            flows = passes * request.flows + (accounts.queues[queue].flows if queue >= 0 else 0)
            if present + passes * work > profile.limit or flows > profile.max_flows:
                continue
            if passes > 1:
                curve = accounts.curves[queue] if queue >= 0 else search.idle_curve
                wait = tail_wait(curve, burden.curve[profile.service], passes * both)
            extra = 0.02 * whole * work / profile.limit * (1 - work / (profile.limit - present))
        new = extend(search, at, cost + extra, risk, delay + wait, delay + wait)
        label = labels[new]
        label.stage, label.stop, label.queue, label.device, label.group = stage + 1, new, queue, device, group
        wanted = new - siblings < _WIDTH and within_bounds(search, new)
        for sibling in range(siblings, new):
            wanted = wanted and not covers(search, sibling, new)
        if wanted:
            keep(search, new)


@kernel_step
def _room(
    tables: Tables, accounts: Accounts, search: Search, at: int, group: int, device: int, profile: int
) -> tuple[bool, float, float, float]:
    """Whether a new instance fits; its fitness, negative if even sharing one does not; and the device's share
    that an instance takes, and that this rate takes."""
    request, labels, facts = search.request[0], search.labels, tables.groups[group]
    both = request.rate + request.rate_back
    fits, fitness, share, share_for_rate = True, 1.0, 0.0, 0.0
    for resource in range(tables.capacity.shape[1]):
        once, per_gbps = tables.needs[profile, resource], tables.needs_per_gbps[profile, resource]
        if not (once or per_gbps):
            continue
        capacity = tables.capacity[facts.type, resource]
        free = accounts.free[device, resource] if device >= 0 else capacity
        earlier = labels[at].stop
        while earlier != NONE:
            stop = labels[earlier]
            if stop.device == device:
                its = search.first_profile[stop.stage - 1] + facts.kind
                free -= need_for_rate(tables.needs_per_gbps[its, resource], both)
                free -= tables.needs[its, resource] * (stop.queue == -1 - stop.stage)
            earlier = labels[stop.parent].stop
        for_rate = need_for_rate(per_gbps, both)
        if for_rate > free or not capacity:
            return False, -1.0, 0.0, 0.0
        fits &= once + for_rate <= free
        fitness *= min((once + for_rate) / max(free, 1), 1.0)
        share, share_for_rate = max(share, once / capacity), max(share_for_rate, for_rate / capacity)
    # An instance that needs nothing is still not started for no reason.
    return fits, fitness, max(share, 1e-3), share_for_rate


@kernel_step
def _own_instance(tables: Tables, search: Search, at: int, device: int, profile: int) -> int:
    """The instance that this path last added on the device for the same function, or NONE."""
    labels = search.labels
    earlier = labels[at].stop
    while earlier != NONE:
        stop = labels[earlier]
        same = search.first_profile[stop.stage - 1] + tables.groups[stop.group].kind == profile
        if same and stop.device == device and stop.queue < 0:
            return int(stop.queue)
        earlier = labels[stop.parent].stop
    return NONE


@kernel_step
def _choose_instances(
    accounts: Accounts,
    burden: Burden,
    search: Search,
    choice: Any,
    device: int,
    profile: int,
    work: int,
    most_flows: int,
) -> None:
    request = search.request[0]
    choice.serial, choice.snug, choice.quick, choice.quick_wait = request.serial, NONE, NONE, UNSTABLE
    number, fullest = accounts.devices[device].first_instance, -1
    while number != NONE:
        queue = accounts.queues[number]
        usable = queue.profile == profile and queue.users and not search.queue_marks[number] & BANNED
        if usable and queue.work + work <= queue.limit and queue.flows + request.flows <= most_flows:
            request.steps += 1
            wait = wait_with(accounts, burden, request, number, request.rate + request.rate_back)
            if wait < UNSTABLE and queue.work > fullest:
                choice.snug, choice.snug_wait, fullest = number, wait, queue.work
            if wait < choice.quick_wait:
                choice.quick, choice.quick_wait = number, wait
        number = queue.next
