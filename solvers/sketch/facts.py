"""A blank sketch: what some routes ask for and what the network offers, with nothing placed."""

import math
from collections.abc import Sequence
from fractions import Fraction
from typing import NamedTuple, TypeVar

import numpy as np

from nfweave.models.capacity.accounts import ENCAPSULATION_BITS, NONE, needs_for_flow, share_of, work_of
from nfweave.models.capacity.queueing import THETAS, tail_wait
from nfweave.models.chains import Chain
from nfweave.models.compiled import Floats, Ints, Records, kernel
from nfweave.models.devices import KINDS
from nfweave.solvers.chaining.pricing import THRIFTY, PriceList
from nfweave.solvers.chaining.router import flow_of
from nfweave.solvers.sketch import records
from nfweave.solvers.sketch.records import COPIES, FOR_RATE, LEFT_OUT, ONCE, Sketch
from nfweave.solvers.solution import Solution

Key = TypeVar("Key")

_LOAD_STEPS = 64
_SPARE_HOPS = 32
_LEAST_MOVE_PRICE = 1e-6
"""In cheapest devices: of two plans that cost the same, the one with fewer moves is better."""


class Route(NamedTuple):
    """Its paths are the ledger's queue numbers."""

    chain: Chain
    share: Fraction
    path: Ints | None
    home: Ints | None
    """In the earlier plan."""


@kernel
def _waits_by_load(curves: Floats, rates: Floats) -> Floats:
    """For each service: one traffic's wait alone, at even steps up to its most bit/s, and once more at that."""
    idle, waits = np.zeros(len(THETAS), np.int64), np.empty((len(rates), _LOAD_STEPS + 2))
    for service in range(len(rates)):
        for step in range(_LOAD_STEPS + 2):
            rate = int(rates[service] * min(max(step, 1), _LOAD_STEPS) / _LOAD_STEPS)
            waits[service, step] = tail_wait(idle, curves[service], rate)
    return waits


class Facts:
    def __init__(self, solution: Solution, routes: Sequence[Route]) -> None:
        self._solution = solution
        self._empty = solution.admission.empty
        self._inventory = inventory = solution.ledger.inventory
        self._routes = routes
        self._unit = PriceList(inventory, THRIFTY).server
        chains = [route.chain for route in routes]
        self._chains = _numbered([chain.name for chain in chains])
        self._traffics = _numbered([chain.traffic for chain in chains])
        self._targets = _numbered([(site,) for site in inventory.sites] + [chain.exits for chain in chains])
        self._levels = _numbered(sorted(map(self._standing, chains)))
        self.functions = _numbered([inventory.function_index[name] for chain in chains for name in chain.functions])
        """By the ledger's number."""
        self.services: dict[tuple[int, int], int] = {}
        """By the ledger's number, and the most work."""

    def blank(self, devices: int, slots: int, caution: float) -> Sketch:
        """With room for so many devices, and instances of one function on each. Waits are scaled by `caution`."""
        tables, sites, functions = self._inventory.tables, len(self._inventory.sites), len(self.functions)
        state = np.zeros(1, records.STATE)
        state["slots"], state["unit"] = slots, self._unit
        queues, ways = self._queues(devices, functions * slots), self._ways()
        routes = self._route_table(ways)
        stops, demands, needs = self._stop_tables()
        limits, waits, paces = self._service_tables()
        depth = max(len(route.chain.functions) for route in self._routes) + 1
        paths = [path for route in self._routes for path in (route.path, route.home) if path is not None]
        return Sketch(
            state=state,
            arcs=tables.arcs,
            first_arc=tables.first_arc,
            arcs_out=tables.arcs_out,
            ways=ways,
            groups=tables.groups.copy(),
            capacity=tables.capacity[tables.groups["type"]].astype(float),
            stock=np.zeros(len(tables.groups), np.int64),
            devices=np.zeros(devices, records.DEVICE),
            fleet=np.full((COPIES, devices), NONE),
            free=np.zeros((devices, tables.capacity.shape[1])),
            tops=np.zeros((devices, functions), np.int64),
            queues=queues,
            limits=limits,
            waits=waits * caution,
            paces=paces,
            routes=routes,
            stops=stops,
            demands=demands,
            needs=needs,
            paths=np.full((COPIES, len(routes), max(map(len, paths), default=0) + depth + _SPARE_HOPS), LEFT_OUT),
            left_out=np.zeros((COPIES, len(self._levels) + 1), np.int64),
            taken=np.zeros(len(routes), np.int64),
            waiting=np.zeros(len(routes), np.int64),
            found=np.zeros(len(routes) + 1, np.int64),
            options=np.zeros((depth, 3 * devices), records.OPTION),
            frames=np.zeros(depth, records.FRAME),
            reached=np.zeros(sites, records.REACHED),
            frontier=np.zeros(sites, np.int64),
        )

    def _standing(self, chain: Chain) -> tuple[int, bool]:
        earlier = self._solution.earlier
        return -chain.priority, not (earlier and chain.name in earlier.routes)

    def _service(self, service: int, limit: int) -> int:
        return self.services.setdefault((service, limit), len(self.services))

    def _queues(self, devices: int, slots_on_each: int) -> Records:
        ledger = self._solution.ledger
        queues = np.zeros(ledger.arc_count + devices * slots_on_each, records.QUEUE)
        queues["device"] = np.repeat(np.arange(NONE, devices), [ledger.arc_count, *[slots_on_each] * devices])
        queues["allowance"], queues["first_watcher"] = math.inf, NONE
        arcs, theirs = queues[: ledger.arc_count], ledger.accounts.queues[: ledger.arc_count]
        arcs["service"] = [self._service(*link) for link in theirs[["service", "limit"]].tolist()]
        arcs["most"] = np.where(ledger.outages.closed.arcs, -1, ledger.tables.arcs["capacity"])
        return queues

    def _ways(self) -> Records:
        inventory, distances = self._inventory, self._empty.distances
        ways = np.zeros((len(self._targets), len(inventory.sites)), records.WAY)
        priced = inventory.tables.arcs["price"].any()
        for sites, row in zip(self._targets, ways, strict=True):
            row["latency"], row["price"] = distances.latency(sites), distances.price(sites) if priced else 0
            row["arrived"][[inventory.site_index[site] for site in sites]] = True
        return ways

    def _route_table(self, ways: Records) -> Records:
        routes, position, earlier = np.zeros(len(self._routes), records.ROUTE), 0, self._solution.earlier
        for route, (chain, share, _, home) in zip(routes, self._routes, strict=True):
            flow = flow_of(chain, share)
            route["chain"], route["chain_rate"] = self._chains[chain.name], chain.rate_both_ways
            route["source"], route["target"] = self._inventory.site_index[chain.source], self._targets[chain.exits]
            route["traffic"], route["level"] = self._traffics[chain.traffic], self._levels[self._standing(chain)]
            route["first_stop"], route["end_stop"] = position, position + len(chain.functions)
            route["rate"], route["rate_back"] = flow.rate, flow.rate_back
            route["wire"] = flow.rate + flow.packets * ENCAPSULATION_BITS
            route["wire_back"] = flow.rate_back + flow.packets_back * ENCAPSULATION_BITS
            route["bound"], route["least"] = self._empty.bound(chain), self._empty.forms(chain).to_finish[0]
            if earlier and home is not None:
                route["move_price"] = max(earlier.move_cost, _LEAST_MOVE_PRICE * self._unit) * share
            position += len(chain.functions)
        cheapest = ways["price"][routes["target"], routes["source"]]
        routes["least_toll"] = cheapest * (routes["rate"] + routes["rate_back"]) + routes["move_price"]
        return routes

    def _stop_tables(self) -> tuple[Records, Records, Floats]:
        tables, count = self._inventory.tables, sum(len(route.chain.functions) for route in self._routes)
        stops, demands = np.zeros(count, records.STOP), np.zeros((count, len(KINDS)), records.DEMAND)
        needs, position = np.zeros((count, len(KINDS), 2, tables.capacity.shape[1])), 0
        demands["service"] = NONE
        for number, (chain, share, *_) in enumerate(self._routes):
            flow, form = flow_of(chain, share), self._empty.forms(chain)
            stretch = self._inventory.burden(chain.traffic).stretch
            reserved = np.maximum(form.shape.floors, flow.flows).tolist()
            for stop, profiles, flows in zip(form.shape.stops.tolist(), form.profiles, reserved, strict=True):
                first, part, joins, copy, _ = stop
                rate = share_of(flow.rate + flow.rate_back, part)
                stops[position] = copy, number, self.functions[first // len(KINDS)], joins, NONE, NONE
                for kind, (service, latency, limit, most, fee) in enumerate(profiles.tolist()):
                    if limit and (work := work_of(rate, stretch[service])) <= limit and flows[kind] <= most:
                        demands[position, kind] = work, latency, fee, flows[kind], most, self._service(service, limit)
                        needs[position, kind, FOR_RATE] = needs_for_flow(tables, first + kind, flow, part)
                        needs[position, kind, ONCE] = tables.needs[first + kind]
                position += 1
        return stops, demands, needs

    def _service_tables(self) -> tuple[Floats, Floats, Records]:
        """For the services that have been numbered so far."""
        services, limits = np.array(list(self.services), np.int64).reshape(-1, 2).T
        burdens = [self._inventory.burden(traffic) for traffic in self._traffics]
        alone = np.array([_waits_by_load(each.curve[services], limits / each.stretch[services]) for each in burdens])
        half = np.maximum(alone[:, :, _LOAD_STEPS // 2], 1)
        waits = (alone / half[:, :, None]).max(axis=0)
        paces = np.zeros(half.shape, records.PACE)
        paces["square"], paces["own"] = half**2, [each.own[services] for each in burdens]
        paces["longest"] = half.max(axis=0) * waits[:, -1]
        return limits.astype(float), waits, paces


def _numbered(keys: Sequence[Key]) -> dict[Key, int]:
    return {key: number for number, key in enumerate(dict.fromkeys(keys))}
