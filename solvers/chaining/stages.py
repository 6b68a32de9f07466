"""The dynamic program over stages (HYPER, Algorithm 1), with what that leaves out.

Stage i is "the first i functions are done". A label is one way to reach a site at a stage. It is extended
across a link, or through a visit to a device that runs one or more of the next functions. An instance or
a device that does not exist yet is a candidate like any other, at its price, so the search also decides
what to deploy. Labels are settled cheapest first, and a dearer one survives only by being faster or more
reliable. So the first to reach an exit at the last stage is the cheapest within the bounds; with latency
as the only price, it is HYPER's fastest route.

A label knows what its own earlier steps take from a device or a link, but two labels that differ only in
that are not told apart. The ledger has the last word on each route that is found.
"""

import numpy as np

from nfweave.models.capacity.accounts import NONE, Accounts, link_holds, share_of
from nfweave.models.capacity.inventory import Tables
from nfweave.models.capacity.queueing import UNSTABLE, Burden, tail_wait
from nfweave.models.compiled import kernel_in_place, kernel_step
from nfweave.solvers.chaining.labels import (
    beaten,
    beyond_credit,
    extend,
    keep,
    mark_price,
    pop,
    push,
    scarcity,
    wait_with,
    within_bounds,
)
from nfweave.solvers.chaining.records import BANNED, COUNTED, EXIT, NO_ROUTE, OUT_OF_LABELS, Search
from nfweave.solvers.chaining.visits import visit_group


@kernel_in_place
def best_label(tables: Tables, accounts: Accounts, burden: Burden, search: Search) -> int:
    """The last label of the best route, or NO_ROUTE, or OUT_OF_LABELS."""
    request, labels = search.request[0], search.labels
    stages, sites = len(search.stops), len(search.to_exit)
    _begin(burden, search)
    while request.waiting:
        at = pop(search)
        label = labels[at]
        if beaten(search, at):
            continue
        state = search.states[label.stage * sites + label.site]
        label.rival, state.settled = state.settled, at
        request.furthest = max(request.furthest, label.stage)
        if label.stage == stages and search.site_marks[label.site] & EXIT:
            return at
        for index in range(tables.first_arc[label.site], tables.first_arc[label.site + 1]):
            _cross(tables, accounts, burden, search, at, tables.arcs_out[index])
        if label.stage < stages and (not len(search.may_run) or search.may_run[label.stage, label.site]):
            for group in range(tables.first_group[label.site], tables.first_group[label.site + 1]):
                visit_group(tables, accounts, burden, search, at, group)
        if request.labels == len(labels) - 1:
            return OUT_OF_LABELS
    return NO_ROUTE


@kernel_step
def _begin(burden: Burden, search: Search) -> None:
    request = search.request[0]
    request.serial += 1
    request.labels = request.waiting = request.furthest = 0
    request.coarse = request.crowded = False
    for index in range((len(search.stops) + 1) * len(search.to_exit)):
        search.states[index].settled = search.states[index].cheapest = NONE
    for stage in range(len(search.stops)):
        for kind in range(search.fresh_waits.shape[1]):
            rate = share_of(request.rate + request.rate_back, search.stops[stage].share)
            search.fresh_waits[stage, kind] = tail_wait(
                search.idle_curve, burden.curve[search.services[stage, kind]], rate
            )
    root = search.labels[0]
    root.cost = root.risk = 0.0
    root.there = root.back = root.stage = 0
    root.parent = root.stop = root.queue = root.device = NONE
    root.site = request.source
    if request.risk_limit < np.inf and not search.site_marks[root.site] & COUNTED:
        root.risk = request.switch_risk
    if within_bounds(search, 0) and not search.site_marks[root.site] & BANNED:
        keep(search, 0)
        push(search, 0)


@kernel_step
def _cross(tables: Tables, accounts: Accounts, burden: Burden, search: Search, at: int, arc: int) -> None:
    request, labels, link = search.request[0], search.labels, tables.arcs[arc]
    crossing = search.crossings[arc]
    if crossing.serial != request.serial:
        _price_crossing(tables, accounts, burden, search, arc)
    if crossing.there >= UNSTABLE or (labels[at].device == NONE and labels[at].queue == arc ^ 1):
        return
    risk = 0.0
    if crossing.tight or request.risk_limit < np.inf:
        along, against, site_seen, earlier = 1, 0, search.site_marks[link.head] & COUNTED != 0, at
        while earlier != NONE:
            step = labels[earlier]
            along += step.device == NONE and step.queue == arc
            against += step.device == NONE and step.queue == arc ^ 1
            site_seen |= step.site == link.head
            earlier = step.parent
        if crossing.tight and not _link_carries(tables, accounts, search, arc, along, against):
            return
        if request.risk_limit < np.inf:
            link_seen = along + against > 1 or search.queue_marks[arc] & COUNTED != 0
            risk = link.risk * (not link_seen) + request.switch_risk * (not site_seen)
    new = extend(search, at, crossing.cost, risk, crossing.there, crossing.back)
    labels[new].site, labels[new].queue, labels[new].device = link.head, arc, NONE
    if within_bounds(search, new) and not beaten(search, new):
        keep(search, new)
        push(search, new)


@kernel_step
def _link_carries(tables: Tables, accounts: Accounts, search: Search, arc: int, along: int, against: int) -> bool:
    """Whether the link has room for a route that crosses it so often in each direction."""
    request = search.request[0]
    for each, there, back in ((arc, along, against), (arc ^ 1, against, along)):
        rate, packets = (
            there * request.rate + back * request.rate_back,
            there * request.packets + back * request.packets_back,
        )
        added = beyond_credit(search, each, rate)
        if not link_holds(tables, accounts, each, added, packets if added == rate else int(packets * (added / rate))):
            return False
    return True


@kernel_step
def _price_crossing(tables: Tables, accounts: Accounts, burden: Burden, search: Search, arc: int) -> None:
    request, crossing, link = search.request[0], search.crossings[arc], tables.arcs[arc]
    request.steps += 4
    crossing.serial = request.serial
    often = len(search.stops) + 1
    crossing.tight = not (request.ignore_links or _link_carries(tables, accounts, search, arc, often, often))
    crossing.cost = mark_price(request, search.queue_marks[arc]) + mark_price(request, search.site_marks[link.head])
    crossing.there = crossing.back = link.latency
    usable = not search.site_marks[link.head] & BANNED
    if not request.ignore_links:
        usable &= not search.queue_marks[arc] & BANNED
        for each, rate in ((arc, request.rate), (arc ^ 1, request.rate_back)):
            queue, added = accounts.queues[each], beyond_credit(search, each, rate)
            wait = wait_with(accounts, burden.curve[queue.service], request, each, added) if rate else 0
            usable &= wait < UNSTABLE
            if request.headroom and rate:
                wait = max(wait, min(link.full_wait, wait + request.headroom))
                request.coarse = True
            if each == arc:
                crossing.there += wait + burden.own[queue.service]
            else:
                crossing.back += wait + burden.own[queue.service]
            # A link gets dearer as it fills, which leaves room for chains that have no other way.
            limit = max(queue.limit, 1)
            crossing.cost += request.per_link * added / max(limit - queue.work, added, 1)
            if request.per_congestion:
                crossing.cost += request.per_congestion * scarcity(queue.work / limit, added / limit)
                crossing.cost += request.per_congestion * search.tolls[each] * added / limit
            crossing.cost += request.per_money * link.price * added
    if not usable:
        crossing.there = UNSTABLE
