"""How a label is extended through a device."""

from typing import Any

import numpy as np

from nfweave.models.capacity.accounts import NONE, Accounts, need_for_load, share_of, work_of
from nfweave.models.capacity.inventory import UNLIMITED, Tables
from nfweave.models.capacity.queueing import UNSTABLE, Burden, shift_for, tail_wait
from nfweave.models.compiled import kernel_step
from nfweave.solvers.chaining.labels import (
    beaten,
    beyond_credit,
    covers,
    extend,
    keep,
    mark_price,
    push,
    scarcity,
    wait_with,
    within_bounds,
)
from nfweave.solvers.chaining.records import BANNED, COUNTED, FREE, Search

_SNUG, _QUICK, _OWN, _NEW = range(4)
_WIDTH = 6
"""Ways through one device that are kept at each function."""


@kernel_step
def visit_group(tables: Tables, accounts: Accounts, burden: Burden, search: Search, at: int, group: int) -> None:
    """Visit each device in use, each that this path has started, and one more."""
    labels, facts = search.labels, tables.groups[group]
    if not tables.profiles[search.stops[labels[at].stage].profile + facts.kind].limit:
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
    affordable = (facts.price_owned if owned else facts.price) <= search.request[0].spend_limit
    if (
        used < facts.count
        and (affordable or search.group_marks[group] & FREE)
        and not search.group_marks[group] & BANNED
    ):
        price = search.prices[group].owned if owned else search.prices[group].bought
        if search.group_marks[group] & FREE and used == accounts.stock[group].used:
            price = 0.0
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
    added, present = visits * (request.rate + request.rate_back), 0
    if device >= 0:
        added, present = beyond_credit(search, -1 - device, added), accounts.devices[device].bits
    if added + present > facts.limit:
        return
    cost += mark_price(request, search.group_marks[group])
    risk = 0.0
    if request.risk_limit < np.inf and visits == 1 and not (device >= 0 and search.device_marks[device] & COUNTED):
        risk = facts.risk
    if facts.limit != UNLIMITED:
        taken = added / visits / facts.limit
        cost += search.prices[group].whole * taken + request.per_scarce * scarcity(present / facts.limit, taken)
    first, end, delay = at, at + 1, facts.latency
    for stage in range(labels[at].stage, len(search.stops)):
        if not tables.profiles[search.stops[stage].profile + facts.kind].limit:
            return
        if len(search.may_run) and not search.may_run[stage, facts.site]:
            return
        start = request.labels
        for parent in range(first, end):
            _run_function(tables, accounts, burden, search, parent, group, device, cost, risk, delay, start)
        first, end = start, request.labels
        if first == end:
            return
        for new in range(first, end if stage == len(search.stops) - 1 or not request.together else first):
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
    request, labels, facts, price = search.request[0], search.labels, tables.groups[group], search.prices[group]
    stage = labels[at].stage
    stop, service = search.stops[stage], search.services[stage, facts.kind]
    number = stop.profile + facts.kind
    profile, rate = tables.profiles[number], share_of(request.rate + request.rate_back, stop.share)
    work, reserved = work_of(rate, burden.stretch[service]), max(request.flows, search.floors[stage, facts.kind])
    if work > profile.limit or reserved > profile.max_flows or (stop.apart and _meets(search, at, device, stop.apart)):
        return
    fits, fitness, share, share_for_rate, fullness = _room(tables, accounts, search, at, group, device, number)
    if fitness < 0:
        return
    whole = price.whole * share + request.per_money * profile.fee
    cost += price.stop + price.whole * share_for_rate + request.per_scarce * scarcity(fullness, share_for_rate)
    slowest = profile.latency
    if stop.joins and facts.kind == 0 and labels[at].device == device:
        slowest = max(slowest, labels[at].slowest)
        delay += stop.copy - labels[at].slowest
    delay += slowest + burden.own[service]
    choice = search.choices[max(device, 0) * len(search.stops) + stage]
    if device >= 0 and choice.serial != request.serial:
        _choose_instances(accounts, burden, search, choice, device, number, service, rate, profile.max_flows - reserved)
    for option in range(4):
        if option == _NEW:
            may_start = fits and number != request.barred_profile
            queue, wait, added = -2 - stage if may_start else NONE, search.fresh_waits[stage, facts.kind], work
        elif option == _OWN:
            queue, wait, added = _own_instance(tables, search, at, device, number), 0, work
        elif device >= 0 and (option == _SNUG or choice.quick != choice.snug):
            queue, wait = (choice.snug, choice.snug_wait) if option == _SNUG else (choice.quick, choice.quick_wait)
            added = work_of(beyond_credit(search, max(queue, 0), rate), burden.stretch[service])
        else:
            continue
        if queue == NONE:
            continue
        passes, earlier = 1, labels[at].stop
        while earlier != NONE:
            passes += labels[earlier].queue == queue
            earlier = labels[labels[earlier].parent].stop
        present = accounts.queues[queue].work if queue >= 0 else 0
        flows = passes * reserved + (accounts.queues[queue].flows if queue >= 0 else 0)
        if present + added + (passes - 1) * work > profile.limit or flows > profile.max_flows:
            continue
        if passes > 1:
            # The earlier passes now wait longer too.
            others, curve = accounts.curves[queue] if queue >= 0 else search.idle_curve, burden.curve[service]
            wait = passes * tail_wait(others, curve[shift_for(passes) :], passes * rate)
            wait -= (passes - 1) * tail_wait(others, curve[shift_for(passes - 1) :], (passes - 1) * rate)
        taken = added / profile.limit
        # Best fit (HYPER V-B): of two devices, or two instances, the one that is left fuller.
        if option == _NEW:
            extra = whole * (request.per_spare * (1 - taken) + 0.02 * (1 - fitness))
            extra += request.per_scarce * scarcity(fullness, share)
        else:
            extra = 0.02 * whole * taken * (1 - added / max(profile.limit - present, 1))
        new = extend(search, at, cost + whole * taken + extra, risk, delay + wait, delay + wait)
        label = labels[new]
        label.stage, label.stop, label.queue, label.device, label.group = stage + 1, new, queue, device, group
        label.slowest = slowest
        wanted = new - siblings < _WIDTH and within_bounds(search, new)
        for sibling in range(siblings, new):
            wanted = wanted and not covers(search, sibling, new)
        if wanted:
            keep(search, new)


@kernel_step
def _meets(search: Search, at: int, device: int, stages: int) -> bool:
    """Whether the path ran any of the functions whose bits are set in `stages` on this device."""
    labels = search.labels
    earlier = labels[at].stop
    while earlier != NONE:
        if labels[earlier].device == device and (stages >> (labels[earlier].stage - 1)) & 1:
            return True
        earlier = labels[labels[earlier].parent].stop
    return False


@kernel_step
def _room(
    tables: Tables, accounts: Accounts, search: Search, at: int, group: int, device: int, profile: int
) -> tuple[bool, float, float, float, float]:
    """Whether a new instance fits; its fitness, negative if even sharing one does not; and the shares of the
    device that an instance takes, that this rate takes, and that are taken already."""
    request, labels, facts = search.request[0], search.labels, tables.groups[group]
    both, packets = request.rate + request.rate_back, request.packets + request.packets_back
    fits, fitness, share, share_for_rate, fullness = True, 1.0, 0.0, 0.0, 0.0
    for resource in range(tables.capacity.shape[1]):
        once, per_gbps = tables.needs[profile, resource], tables.needs_per_gbps[profile, resource]
        per_mpps = tables.needs_per_mpps[profile, resource]
        if not (once or per_gbps or per_mpps):
            continue
        capacity = tables.capacity[facts.type, resource]
        free = accounts.free[device, resource] if device >= 0 else capacity
        earlier = labels[at].stop
        while earlier != NONE:
            stop = labels[earlier]
            if stop.device == device:
                its, part = search.stops[stop.stage - 1].profile + facts.kind, search.stops[stop.stage - 1].share
                rates = tables.needs_per_gbps[its, resource], tables.needs_per_mpps[its, resource]
                free -= need_for_load(rates[0], rates[1], share_of(both, part), share_of(packets, part))
                free -= tables.needs[its, resource] * (stop.queue == -1 - stop.stage)
            earlier = labels[stop.parent].stop
        part = search.stops[labels[at].stage].share
        for_rate = need_for_load(per_gbps, per_mpps, share_of(both, part), share_of(packets, part))
        if for_rate > free or not capacity:
            return False, -1.0, 0.0, 0.0, 0.0
        fullness = max(fullness, 1 - free / capacity)
        fits &= once + for_rate <= free
        fitness *= min((once + for_rate) / max(free, 1), 1.0)
        share, share_for_rate = max(share, once / capacity), max(share_for_rate, for_rate / capacity)
    # An instance that needs nothing is still not started for no reason.
    return fits, fitness, max(share, 1e-3), share_for_rate, fullness


@kernel_step
def _own_instance(tables: Tables, search: Search, at: int, device: int, profile: int) -> int:
    """The instance that this path last added on the device for the same function, or NONE."""
    labels = search.labels
    earlier = labels[at].stop
    while earlier != NONE:
        stop = labels[earlier]
        same = search.stops[stop.stage - 1].profile + tables.groups[stop.group].kind == profile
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
    service: int,
    rate: int,
    most_flows: int,
) -> None:
    request = search.request[0]
    choice.serial, choice.snug, choice.quick, choice.quick_wait = request.serial, NONE, NONE, UNSTABLE
    number, fullest = accounts.devices[device].first_instance, -1.0
    while number != NONE:
        queue = accounts.queues[number]
        usable = queue.profile == profile and queue.users and not search.queue_marks[number] & BANNED
        added = beyond_credit(search, number, rate) if usable else rate
        usable = usable and queue.work + work_of(added, burden.stretch[service]) <= queue.limit
        if usable and queue.flows <= most_flows:
            request.steps += 1
            wait = wait_with(accounts, burden.curve[service], request, number, added)
            # For a shared backup, what it need not reserve counts before all else.
            snugness = queue.work + (rate - added) * 1e6
            if wait < UNSTABLE and snugness > fullest:
                choice.snug, choice.snug_wait, fullest = number, wait, snugness
            if wait < choice.quick_wait:
                choice.quick, choice.quick_wait = number, wait
        number = queue.next
