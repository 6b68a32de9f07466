"""The model's first half: which devices are used, which instances run on them, and whose traffic each takes.

A *pool* is instances of one function on one device. In the detailed model each pool is one instance. In the coarse
model a device has one pool for each function, whose instances add their capacities: a far smaller relaxation.

Devices of one group are interchangeable, as are one device's instances of a function. They are used in order, and
the n-th candidate for them may take only the first n. Sorting them by their first user shows that no plan is lost.
"""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np

from nfweave.models.capacity.inventory import RESOURCE_UNIT, UNLIMITED, Inventory
from nfweave.models.compiled import Ints
from nfweave.models.units import GBPS
from nfweave.solvers.exact import waits
from nfweave.solvers.exact.candidates import Candidates, service_of, work_at
from nfweave.solvers.exact.program import Program, Terms, times
from nfweave.solvers.fixed import FixedInventory

Stop = tuple[int, int]
"""A chain's number, and the place of a function in it."""


@dataclass(eq=False)
class Host:
    """A device that may be used."""

    group: int
    ordinal: int
    used: int
    stops: dict[Stop, list[int]] = field(default_factory=dict)
    """The variables that put each stop here."""
    items: dict[int, int] = field(default_factory=dict)
    """The same for fixed instances."""
    takes: dict[int, Terms] = field(default_factory=lambda: defaultdict(list))
    """By resource."""

    @property
    def label(self) -> str:
        return f"g{self.group}_{self.ordinal}"


@dataclass(eq=False)
class Pool:
    host: Host
    profile: int
    count: int
    members: dict[Stop, int]


class Placement:
    def __init__(self, program: Program, inventory: Inventory, chains: Sequence[Candidates], *, detailed: bool) -> None:
        self.hosts: list[Host] = []
        self.pools: list[Pool] = []
        self.costs: Terms = []
        self.visits: dict[int, list[tuple[Host, Terms]]] = defaultdict(list)
        """By chain: how often it visits each host."""
        self._program = program
        self._inventory = inventory
        self._tables = inventory.tables
        self._chains = chains
        self._detailed = detailed

    def build(self, stock: Ints, fixed: FixedInventory, items: Sequence[int]) -> None:
        possible = {item: fixed.possible(item) for item in items}
        stops = [(number, stage) for number, each in enumerate(self._chains) for stage in range(len(each.slack))]
        # The largest go first, as the order then rules out most.
        stops.sort(key=lambda stop: -self._rate(stop))
        for group, count in enumerate(stock.tolist()):
            near = [stop for stop in stops if self._chains[stop[0]].slack[stop[1], group] >= 0]
            held = [item for item in items if possible[item][group]]
            hosts = [self._host(group, ordinal) for ordinal in range(min(count, len(near) + len(held)))]
            for host in hosts:
                self._run(host, near[host.ordinal :])
                self._hold(host, fixed, held[max(host.ordinal - len(near), 0) :])
                self._limit(host, fixed)
            self._in_order([host.used for host in hosts])
            self.hosts += hosts
        self._count_totals()

    def _rate(self, stop: Stop) -> int:
        chain = self._chains[stop[0]].chain
        return chain.rate_both_ways

    def _in_order(self, variables: list[int]) -> None:
        for earlier, later in pairwise(variables):
            self._program.at_most("in_order", [(later, 1), (earlier, -1)])

    def _host(self, group: int, ordinal: int) -> Host:
        row = self._tables.groups[group]
        host = Host(group, ordinal, self._program.variable(f"device_g{group}_{ordinal}"))
        self.costs.append((host.used, float(row["price_owned" if ordinal < row["owned"] else "price"])))
        return host

    def _run(self, host: Host, stops: list[Stop]) -> None:
        group = self._tables.groups[host.group]
        by_profile: dict[int, list[Stop]] = defaultdict(list)
        for number, stage in stops:
            function = self._chains[number].chain.functions[stage]
            by_profile[self._inventory.profile_index(function, int(group["kind"]))].append((number, stage))
        for profile, members in by_profile.items():
            sizes = zip(
                self._tables.capacity[group["type"]].tolist(), self._tables.needs[profile].tolist(), strict=True
            )
            most = min([len(members), *(capacity // need for capacity, need in sizes if need)])
            if self._detailed:
                self._in_order([self._pool(host, profile, slot, members[slot:], 1) for slot in range(most)])
            else:
                self._pool(host, profile, 0, members, most)
        for variables in host.stops.values():
            self._program.at_most("device_in_use", [*times(1, variables), (host.used, -1)])

    def _pool(self, host: Host, profile: int, slot: int, stops: list[Stop], most: int) -> int:
        program, tables, label = self._program, self._tables, f"{host.label}_p{profile}_{slot}"
        count = program.variable(f"instance_{label}", most)
        members = {stop: program.variable(f"stop_c{stop[0]}_{stop[1]}_{label}") for stop in stops}
        pool = Pool(host, profile, count, members)
        self.pools.append(pool)
        self.costs.append((count, float(tables.profiles["fee"][profile])))
        program.at_most("instance_on_device", [(count, 1), (host.used, -most)])
        program.at_most("instance_needed", [(count, 1), *times(-1, members.values())])
        for stop, variable in members.items():
            host.stops.setdefault(stop, []).append(variable)
            program.at_most("instance_in_use", [(variable, 1), (count, -1)])
        chains, row = {stop: self._chains[stop[0]].chain for stop in stops}, tables.profiles[profile]
        for resource, (once, per_gbps, per_mpps) in enumerate(
            zip(tables.needs[profile], tables.needs_per_gbps[profile], tables.needs_per_mpps[profile], strict=True)
        ):
            host.takes[resource] += [(count, once)] if once else []
            for stop, variable in members.items() if per_gbps or per_mpps else ():
                per_bit = per_gbps / GBPS + per_mpps / 1e6 / chains[stop].traffic.mean_bits
                host.takes[resource].append((variable, per_bit * self._rate(stop)))
        shares = {stop: work_at(self._inventory, chain, profile) / row["limit"] for stop, chain in chains.items()}
        self._pack("throughput", pool, shares)
        flows = {stop: int(self._chains[stop[0]].flows[stop[1], tables.groups["kind"][host.group]]) for stop in stops}
        self._pack("flows", pool, {stop: each / max(row["max_flows"], 1) for stop, each in flows.items()})
        self._spare_the_hurried(pool, shares)
        return count

    def _pack(self, name: str, pool: Pool, shares: Mapping[Stop, float]) -> None:
        """Each stop takes its share of one instance."""
        if sum(shares.values()) <= 1:
            return
        self._program.at_most(name, [*((pool.members[stop], each) for stop, each in shares.items()), (pool.count, -1)])
        # A stop of more than half an instance rules out another, one of more than a third takes half, and so on.
        for pieces in (1, 2, 3):
            rounded = {stop: max(math.ceil((pieces + 1) * each - 1 - 1e-7), 0) for stop, each in shares.items()}
            if sum(rounded.values()) > pieces:
                terms: Terms = [(pool.members[stop], each) for stop, each in rounded.items()]
                self._program.at_most(f"{name}_rounded", [*terms, (pool.count, -pieces)])

    def _spare_the_hurried(self, pool: Pool, shares: Mapping[Stop, float]) -> None:
        """A stop with little slack keeps part of its instance idle, or it would wait too long."""
        service = service_of(self._inventory, pool.profile)
        traffics = {self._chains[number].chain.traffic for number, _ in shares}
        terms: Terms = [(pool.members[stop], each) for stop, each in shares.items()]
        if len(traffics) > 1:
            return
        (traffic,) = traffics
        for stop, share in shares.items():
            rate, slack = self._rate(stop), self._chains[stop[0]].slack[stop[1], pool.host.group]
            fullest = waits.most_rate(traffic, service, slack + waits.wait({traffic: rate}, service)) * share / rate
            if fullest < min(sum(shares.values()), 1):
                self._program.at_most("headroom", [*terms, (pool.members[stop], 1 - fullest), (pool.count, -1)])

    def _hold(self, host: Host, fixed: FixedInventory, items: list[int]) -> None:
        kind = self._tables.groups["kind"][host.group]
        for item in items:
            variable = host.items[item] = self._program.variable(f"fixed_{item}_{host.label}")
            self.costs.append((variable, float(fixed.fees[item, kind])))
            self._program.at_most("device_in_use", [(variable, 1), (host.used, -1)])
            for resource, size in enumerate(fixed.sizes[item, kind, :-1].tolist()):
                host.takes[resource] += [(variable, size)] if size else []

    def _limit(self, host: Host, fixed: FixedInventory) -> None:
        program, group = self._program, self._tables.groups[host.group]
        for resource, terms in host.takes.items():
            if terms:
                capacity = int(self._tables.capacity[group["type"], resource])
                unit = capacity / 100 or RESOURCE_UNIT
                program.at_most("resource", [*((v, need / unit) for v, need in terms), (host.used, -capacity / unit)])
        carried: Terms = [(variable, fixed.sizes[item, group["kind"], -1]) for item, variable in host.items.items()]
        binds = group["limit"] < min(UNLIMITED, sum(map(self._rate, host.stops)) + sum(rate for _, rate in carried))
        if not (binds or group["latency"]):
            return
        for (number, stage), variables in host.stops.items():
            visit = times(1, variables)
            if before := host.stops.get((number, stage - 1)):
                arrives = program.variable(f"visit_c{number}_{stage}_{host.label}", whole=False)
                program.at_most("visit", [*visit, *times(-1, before), (arrives, -1)])
                visit = [(arrives, 1)]
            self.visits[number].append((host, visit))
            carried += [(variable, self._rate((number, stage))) for variable, _ in visit]
        if binds:
            program.at_most(
                "device_throughput", [*((v, rate / GBPS) for v, rate in carried), (host.used, -group["limit"] / GBPS)]
            )

    def _count_totals(self) -> None:
        """Branching on how many devices of a type are bought moves the bound, where one site's device does not."""
        by_type: dict[int, list[int]] = defaultdict(list)
        for host in self.hosts:
            by_type[int(self._tables.groups["type"][host.group])].append(host.used)
        for number, variables in by_type.items():
            total = self._program.variable(f"devices_t{number}", len(variables))
            self._program.equal("total", [*times(1, variables), (total, -1)])

    def fleet(self, values: Sequence[float]) -> Ints:
        """How many devices of each group a solution uses."""
        groups = [host.group for host in self.hosts if values[host.used] > 0.5]
        return np.bincount(np.array(groups, np.int64), minlength=len(self._tables.groups))
