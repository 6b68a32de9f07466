"""One route: search the stages, deploy what the route needs, book it, and search again if that fails."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from fractions import Fraction
from functools import lru_cache, partial

import numpy as np

from nfweave.models.capacity.accounts import NONE, Flow
from nfweave.models.capacity.ledger import NO_BOUND, Booking, ConflictError, Ledger
from nfweave.models.capacity.queueing import THETAS, Burden
from nfweave.models.chains import Chain
from nfweave.models.compiled import Ints, Records, grown
from nfweave.models.devices import KINDS
from nfweave.solvers.budget import Budget
from nfweave.solvers.chaining import records, stages
from nfweave.solvers.chaining.distances import UNREACHABLE, Distances
from nfweave.solvers.chaining.pricing import FASTEST, PriceList, Pricing

_RETRIES = 12
_MOST_LABELS = 1 << 21
_GRAINS = 128
"""Latencies that differ by less than the slack over this count as equal."""
_SECONDS_PER_STEP = 3.5e-8
_SECONDS_PER_SEARCH = 4e-5
_SECONDS_PER_BOOKING = 1.2e-4


@dataclass(frozen=True)
class Limits:
    """What a route must keep to, beside the ledger."""

    bound: int = NO_BOUND
    risk: float = math.inf
    spend: float = math.inf
    queue_marks: dict[int, int] = field(default_factory=dict)
    device_marks: dict[int, int] = field(default_factory=dict)
    site_marks: dict[int, int] = field(default_factory=dict)
    exact: bool = False
    crowd: bool = False
    ignore_links: bool = False


def flow_of(chain: Chain, share: Fraction) -> Flow:
    rate, back, flows = (
        -(-whole * share.numerator // share.denominator) for whole in (chain.rate, chain.rate_back, chain.flows)
    )
    bits = chain.traffic.mean_bits
    return Flow(rate, back, math.ceil(rate / bits), math.ceil(back / bits), flows)


def marked(marks: dict[int, int], numbers: Iterable[int], mark: int) -> dict[int, int]:
    return marks | {number: marks.get(number, 0) | mark for number in numbers}


class Router:
    def __init__(self, ledger: Ledger, distances: Distances, budget: Budget) -> None:
        self.ledger = ledger
        self.distances = distances
        self.budget = budget
        self._inventory = ledger.inventory
        self._prices = lru_cache(64)(partial(PriceList, ledger.inventory))
        self._functions = lru_cache(4096)(self._describe_functions)
        self._request = np.zeros(1, records.REQUEST)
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
        return int(self._request["furthest"][0])

    def book(self, chain: Chain, flow: Flow, limits: Limits, pricing: Pricing) -> Booking | None:
        burden = self._inventory.burden(chain.traffic)
        bound = limits.bound
        for _ in range(_RETRIES):
            path = self.find(chain, flow, burden, limits, pricing)
            if path is None:
                if self._request["coarse"][0] and limits.bound != NO_BOUND and pricing != FASTEST:
                    pricing = FASTEST if limits.exact else pricing
                    limits = replace(limits, exact=True)
                elif self._request["crowded"][0]:
                    limits = replace(limits, crowd=True)
                else:
                    return None
                continue
            self.budget.spend(_SECONDS_PER_BOOKING)
            try:
                return self.ledger.book(path, flow, burden, bound)
            except ConflictError as conflict:
                limits = self._avoiding(conflict, limits)
        return None

    def find(self, chain: Chain, flow: Flow, burden: Burden, limits: Limits, pricing: Pricing) -> Ints | None:
        """The best path, with rows made ready for the devices and instances that it adds."""
        search = self._prepare(chain, flow, limits, pricing)
        while (last := stages.best_label(self.ledger.tables, self.ledger.accounts, burden, search)) < 0:
            if last == records.NO_ROUTE:
                break
            if len(self._labels) < _MOST_LABELS:
                self._labels, self._heap = (grown(each, 4 * len(each)) for each in (self._labels, self._heap))
                search = search._replace(labels=self._labels, heap=self._heap)
            elif self._request["grain"][0] < NO_BOUND:
                self._request["grain"] = min(16 * int(self._request["grain"][0]) + 16, NO_BOUND)
            else:
                break
        self.budget.spend(_SECONDS_PER_SEARCH + _SECONDS_PER_STEP * int(self._request["steps"][0]))
        return self._deploy(last, search.first_profile) if last >= 0 else None

    def _avoiding(self, conflict: ConflictError, limits: Limits) -> Limits:
        if conflict.queue == NONE:
            # The route meets itself on a queue, so it is slower than its parts.
            return replace(limits, bound=min(limits.bound - conflict.late, self._found_latency - 1))
        queues = [conflict.queue, conflict.queue ^ 1] if conflict.queue < self.ledger.arc_count else [conflict.queue]
        return replace(limits, queue_marks=marked(limits.queue_marks, queues, records.BANNED))

    def _describe_functions(self, functions: tuple[str, ...]) -> tuple[Ints, Ints]:
        first = np.array([self._inventory.profile_index(name, 0) for name in functions], np.int64)
        rows = self.ledger.tables.profiles[first[:, None] + np.arange(len(KINDS))]
        least = np.where(rows["limit"] > 0, rows["latency"], UNREACHABLE).min(axis=1)
        return first, np.append(np.cumsum(least[::-1])[::-1], 0)

    def _prepare(self, chain: Chain, flow: Flow, limits: Limits, pricing: Pricing) -> records.Search:
        ledger, inventory, prices = self.ledger, self._inventory, self._prices(pricing)
        first_profile, to_finish = self._functions(chain.functions)
        to_exit = self.distances.latency(chain.exits)
        source = inventory.site_index[chain.source]
        slack = limits.bound - int(to_exit[source] + to_finish[0])
        grain = 0 if limits.exact else max(slack, 0) // _GRAINS
        self._request[0] = (
            *(source, *flow, limits.bound, grain, limits.risk, inventory.switch_risk, limits.spend),
            *(
                limits.crowd,
                limits.ignore_links,
                pricing.per_ns * prices.server,
                pricing.per_risk * prices.server,
            ),
            *(prices.shunned, pricing.money, pricing.links * prices.server, pricing.spare),
            *(self._request["serial"][0], 0, 0, 0, 0, False, False),
        )
        self._states = grown(self._states, (len(first_profile) + 1) * len(to_exit))
        self._choices = grown(self._choices, (ledger.device_count + 1) * len(first_profile))
        return records.Search(
            request=self._request,
            first_profile=first_profile,
            to_exit=to_exit,
            to_finish=to_finish,
            is_exit=_marks({inventory.site_index[site]: 1 for site in chain.exits}, len(to_exit)),
            queue_marks=_marks(limits.queue_marks, ledger.queue_count),
            device_marks=_marks(limits.device_marks, ledger.device_count),
            site_marks=_marks(limits.site_marks, len(to_exit)),
            prices=prices.groups,
            labels=self._labels,
            heap=self._heap,
            states=self._states,
            crossings=self._crossings,
            choices=self._choices,
            fresh_waits=np.empty((len(first_profile), len(KINDS)), np.int64),
            idle_curve=self._idle_curve,
        )

    def _deploy(self, last: int, first_profile: Ints) -> Ints:
        self._found_latency = int(max(self._labels["there"][last], self._labels["back"][last]))
        steps = []
        while last:
            *_, last, _, stage, _, queue, device, group, _ = self._labels[last].item()
            steps.append((stage, queue, device, group))
        devices: dict[int, int] = {}
        instances: dict[int, int] = {}
        path = []
        for stage, queue, device, group in reversed(steps):
            if device < NONE and device not in devices:
                devices[device] = self.ledger.spare_device(group, set(devices.values()))
            if queue < NONE and queue not in instances:
                profile = int(first_profile[stage - 1] + self.ledger.tables.groups["kind"][group])
                host = devices.get(device, device)
                instances[queue] = self.ledger.spare_instance(host, profile, set(instances.values()))
            path.append(instances.get(queue, queue))
        return np.array(path, np.int64)


def _marks(marks: dict[int, int], length: int) -> Records:
    table = np.zeros(length, np.uint8)
    for number, mark in marks.items():
        table[number] = mark
    return table
