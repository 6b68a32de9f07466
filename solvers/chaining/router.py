"""One route: search the stages, deploy what the route needs, book it, and search again if that fails."""

import math
from collections.abc import Iterable, Mapping
from fractions import Fraction
from functools import lru_cache, partial
from types import MappingProxyType
from typing import NamedTuple

import numpy as np

from nfweave.models.capacity.accounts import NONE, Flow
from nfweave.models.capacity.ledger import NO_BOUND, Booking, ConflictError, Ledger
from nfweave.models.capacity.queueing import THETAS, Burden
from nfweave.models.chains import Chain
from nfweave.models.compiled import Ints, Records, grown
from nfweave.models.devices import KINDS
from nfweave.solvers.budget import Budget
from nfweave.solvers.chaining import records, stages
from nfweave.solvers.chaining.distances import Distances
from nfweave.solvers.chaining.pricing import FASTEST, PriceList, Pricing
from nfweave.solvers.chaining.shapes import Form, Forms

_RETRIES = 12
_MOST_LABELS = 1 << 21
_GRAINS = 128
"""Latencies that differ by less than the slack over this count as equal."""
FEW_GROUPS = 64
"""Up to this many groups of devices, a search can afford to tell routes apart by their last device."""
_FEW_CHAINS = 50
_SECONDS_PER_STEP = 4.2e-8
_SECONDS_PER_SEARCH = 3e-5
_SECONDS_PER_BOOKING = 4e-5
_SECONDS_PER_HOP = 5e-6
_SECONDS_PER_POOL = 2.5e-6
_NO_CREDITS = np.zeros(0, np.int64)

Marks = Mapping[int, int]
_UNMARKED: Marks = MappingProxyType({})


class Limits(NamedTuple):
    """What a route must keep to, beside the ledger."""

    bound: int = NO_BOUND
    risk: float = math.inf
    spend: float = math.inf
    queue_marks: Marks = _UNMARKED
    device_marks: Marks = _UNMARKED
    group_marks: Marks = _UNMARKED
    site_marks: Marks = _UNMARKED
    barred_profile: int = NONE
    """Of which no new instance is started."""
    protects: Booking | None = None
    """For a backup: its route."""
    shared: bool = False
    exact: bool = False
    crowd: bool = False
    by_device: bool = False
    ignore_links: bool = False
    quick: bool = False
    """Give up after one search that finds nothing."""
    hasty: bool = False
    """Make none of the slow second tries: at a route, a split, or a backup that shares links with its route."""


def flow_of(chain: Chain, share: Fraction) -> Flow:
    parts, whole, bits = share.numerator, share.denominator, chain.traffic.mean_bits
    rate, back = -(-chain.rate * parts // whole), -(-chain.rate_back * parts // whole)
    return Flow(rate, back, math.ceil(rate / bits), math.ceil(back / bits), -(-chain.flows * parts // whole))


def marked(marks: Marks, numbers: Iterable[int], mark: int) -> Marks:
    return {**marks, **{number: marks.get(number, 0) | mark for number in numbers}}


class Router:
    def __init__(self, ledger: Ledger, distances: Distances, forms: Forms, budget: Budget) -> None:
        self.ledger = ledger
        self.distances = distances
        self.forms = forms
        self.budget = budget
        self.tolls = np.zeros(ledger.arc_count)
        self._inventory = ledger.inventory
        self._prices = lru_cache(256)(partial(PriceList, ledger.inventory))
        self._request = np.zeros(1, records.REQUEST)
        self._outcome = self._request[0]
        self._labels = np.zeros(4096, records.LABEL)
        self._heap = np.zeros(len(self._labels), np.int64)
        self._states = np.zeros(0, records.STATE)
        self._crossings = np.zeros(ledger.arc_count, records.CROSSING)
        self._choices = np.zeros(0, records.CHOICE)
        self._found_latency = 0
        self._idle_curve = np.zeros(len(THETAS), np.int64)

    @property
    def furthest_stage(self) -> int:
        """How many functions the last search got past."""
        return int(self._outcome["furthest"])

    def book(self, chain: Chain, flow: Flow, limits: Limits, pricing: Pricing) -> Booking | None:
        bound = limits.bound
        for _ in range(_RETRIES):
            path = self.find(chain, flow, limits, pricing)
            if path is not None:
                try:
                    return self.book_path(chain, flow, path, bound, limits.protects, shared=limits.shared)
                except ConflictError as conflict:
                    limits = self._avoiding(conflict, limits)
            elif self._outcome["crowded"]:
                limits = limits._replace(crowd=True)
            elif limits.quick:
                break
            elif self._outcome["coarse"] and limits.bound != NO_BOUND and not limits.exact:
                # The fastest route is quick to find, and tells whether an exact search is worth making.
                limits = limits._replace(exact=True)
                if self.find(chain, flow, limits._replace(crowd=True), FASTEST) is None and not self._may_retry(limits):
                    break
            elif self._may_retry(limits):
                limits = limits._replace(by_device=True)
            elif limits.exact and pricing != FASTEST:
                pricing = FASTEST
            else:
                break
        return None

    def _may_retry(self, limits: Limits) -> bool:
        """The best way through the early functions may have taken the only place for a later one."""
        return (
            self.furthest_stage > 0
            and not limits.by_device
            and len(self.ledger.tables.groups) <= FEW_GROUPS
            and not limits.hasty
        )

    def book_path(
        self,
        chain: Chain,
        flow: Flow,
        path: Ints,
        bound: int,
        protects: Booking | None = None,
        *,
        shared: bool = False,
        checked: bool = True,
    ) -> Booking:
        self.budget.spend(_SECONDS_PER_BOOKING + _SECONDS_PER_HOP * len(path) * (8 if shared else 1))
        outages = self.ledger.outages
        if checked and outages.down and outages.closed.sites[self._inventory.site_index[chain.source]]:
            raise ConflictError
        shape, footprint = self.forms(chain).shape, partial(self.ledger.footprint, chain.source)
        causes = footprint(protects.path) - footprint(path) if protects and shared else None
        return self.ledger.book(
            path, flow, self._inventory.burden(chain.traffic), bound, shape, causes, protects, checked=checked
        )

    def find(
        self, chain: Chain, flow: Flow, limits: Limits, pricing: Pricing, burden: Burden | None = None
    ) -> Ints | None:
        """The best path, with rows made ready for the devices and instances that it adds."""
        form = self.forms(chain)
        burden = burden or self._inventory.burden(chain.traffic)
        search = self._prepare(chain, form, flow, limits, pricing)
        while (last := stages.best_label(self.ledger.tables, self.ledger.accounts, burden, search)) < 0:
            if last == records.NO_ROUTE:
                break
            if len(self._labels) < _MOST_LABELS:
                self._labels, self._heap = (grown(each, 4 * len(each)) for each in (self._labels, self._heap))
                search = search._replace(labels=self._labels, heap=self._heap)
            elif self._outcome["grain"] < NO_BOUND:
                self._outcome["grain"] = min(16 * int(self._outcome["grain"]) + 16, NO_BOUND)
            else:
                break
        self.budget.spend(_SECONDS_PER_SEARCH + _SECONDS_PER_STEP * int(self._outcome["steps"]))
        return self._deploy(last, form) if last >= 0 else None

    def _avoiding(self, conflict: ConflictError, limits: Limits) -> Limits:
        if conflict.queue == NONE:
            # The route meets itself on a queue, so it is slower than its parts.
            return limits._replace(bound=min(limits.bound - conflict.late, self._found_latency - 1))
        queues = [conflict.queue, conflict.queue ^ 1] if conflict.queue < self.ledger.arc_count else [conflict.queue]
        return limits._replace(queue_marks=marked(limits.queue_marks, queues, records.BANNED))

    def _prepare(self, chain: Chain, form: Form, flow: Flow, limits: Limits, pricing: Pricing) -> records.Search:
        ledger, inventory, prices = self.ledger, self._inventory, self._prices(pricing)
        stops, to_exit = form.shape.stops, self.distances.latency(chain.exits)
        source, unit = inventory.site_index[chain.source], prices.server
        slack = limits.bound - int(to_exit[source] + form.to_finish[0])
        grain = 0 if limits.exact else max(slack, 0) // _GRAINS
        by_device = limits.by_device or bool(chain.anti_affinity and chain.anti_affinity.functions)
        # A route that uses up its bound would close its links to all later chains.
        headroom = grain if pricing.scarce or len(inventory.scenario.chains) > _FEW_CHAINS else 0
        bounds = (
            limits.bound,
            grain,
            headroom * (limits.bound != NO_BOUND),
            limits.risk,
            inventory.switch_risk,
            limits.spend,
        )
        flags = limits.crowd, limits.ignore_links, chain.affinity == "high", by_device
        weights = pricing.per_ns * unit, pricing.per_risk * unit, prices.shunned, pricing.money
        weights_on_room = pricing.links * unit, pricing.spare, pricing.scarce * unit, pricing.congestion * unit
        counters = self._outcome["serial"], 0, 0, 0, 0, False, False
        self._request[0] = source, *flow, limits.barred_profile, *bounds, *flags, *weights, *weights_on_room, *counters
        self._states = grown(self._states, (len(stops) + 1) * len(to_exit))
        self._choices = grown(self._choices, (ledger.device_count + 1) * len(stops))
        site_marks = _table(limits.site_marks, len(to_exit))
        for sites, mark in ((chain.exits, records.EXIT), (chain.avoid, records.BANNED)):
            for site in sites:
                site_marks[inventory.site_index[site]] |= mark
        queue_marks = _table(limits.queue_marks, ledger.queue_count)
        device_marks = _table(limits.device_marks, ledger.device_count)
        if ledger.outages.down:
            site_marks[ledger.outages.closed.sites] |= records.BANNED
            queue_marks[: ledger.arc_count][ledger.outages.closed.arcs] |= records.BANNED
            device_marks[ledger.accounts.devices["down"][: ledger.device_count] > 0] |= records.BANNED
        return records.Search(
            request=self._request,
            stops=stops,
            services=form.shape.services,
            floors=form.shape.floors,
            may_run=self.forms.may_run(chain),
            to_exit=to_exit,
            to_finish=form.to_finish,
            queue_marks=queue_marks,
            device_marks=device_marks,
            site_marks=site_marks,
            group_marks=_table(limits.group_marks, len(prices.groups)),
            credits=self._credits(chain, limits.protects, shared=limits.shared) if limits.protects else _NO_CREDITS,
            prices=prices.groups,
            tolls=self.tolls,
            labels=self._labels,
            heap=self._heap,
            states=self._states,
            crossings=self._crossings,
            choices=self._choices,
            fresh_waits=np.empty((len(stops), len(KINDS)), np.int64),
            idle_curve=self._idle_curve,
        )

    def _credits(self, chain: Chain, route: Booking, *, shared: bool) -> Ints:
        ledger = self.ledger
        credits = np.zeros(ledger.queue_count + ledger.device_count + 1, np.int64)
        if shared:
            ends = (chain.source, *chain.exits) if len(chain.exits) == 1 else (chain.source,)
            vital = {ledger.failures.first_site + self._inventory.site_index[site] for site in ends}
            causes = ledger.footprint(chain.source, route.path) - vital
            for key, pool in ledger.pools.items():
                credits[key] = pool.unclaimed(causes)
            self.budget.spend(_SECONDS_PER_POOL * len(ledger.pools))
        np.add.at(credits, route.entries["queue"], route.entries["rate"])
        return credits

    def _deploy(self, last: int, form: Form) -> Ints:
        steps = []
        while last:
            _, _, there, back, last, _, stage, _, queue, device, group, *_ = self._labels[last].item()
            steps.append((stage, queue, device, group, max(there, back)))
        self._found_latency = steps[0][-1] if steps else 0
        devices: dict[int, int] = {}
        instances: dict[int, int] = {}
        path = []
        for stage, queue, device, group, _ in reversed(steps):
            if device < NONE and device not in devices:
                devices[device] = self.ledger.spare_device(group, set(devices.values()))
            if queue < NONE and queue not in instances:
                profile = int(form.shape.stops["profile"][stage - 1] + self.ledger.tables.groups["kind"][group])
                instances[queue] = self.ledger.spare_instance(
                    devices.get(device, device), profile, set(instances.values())
                )
            path.append(instances.get(queue, queue))
        return np.array(path, np.int64)


def _table(marks: Marks, length: int) -> Records:
    table = np.zeros(length, np.uint8)
    for number, mark in marks.items():
        table[number] = mark
    return table
