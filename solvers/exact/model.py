"""The whole model: `placement.py`, and on top of it a flow over the links for each segment of each chain.

Latency starts out with the waits that a chain would have alone. `queues.py` adds what sharing costs.
"""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from nfweave.models.capacity.accounts import ENCAPSULATION_BITS
from nfweave.models.capacity.ports import Ports, public_prefix
from nfweave.models.capacity.queueing import Service
from nfweave.models.chains import Chain
from nfweave.models.compiled import Ints
from nfweave.models.traffic import Traffic
from nfweave.models.units import GBPS, MICROSECOND
from nfweave.solvers.chaining.empty import EmptyNetwork
from nfweave.solvers.exact import waits
from nfweave.solvers.exact.candidates import candidates, fixed_delay, own_time, service_of
from nfweave.solvers.exact.placement import Placement
from nfweave.solvers.exact.program import Program, Terms, times
from nfweave.solvers.fixed import FixedInventory

THERE, BACK = 0, 1


@dataclass(frozen=True)
class Task:
    """What is to be carried."""

    empty: EmptyNetwork
    fixed: FixedInventory
    chains: Sequence[Chain]
    items: Sequence[int]
    optional: bool = False
    """Seek the plan that leaves out least, and not the cheapest."""

    def penalty(self, chain: Chain) -> float:
        """For leaving a chain out. A fixed instance counts 1, and rate only breaks ties."""
        return 1 + chain.rate_both_ways / sum(2 * each.rate_both_ways for each in self.chains)


@dataclass(eq=False)
class Queue:
    service: Service
    limit: int
    passages: list["Passage"] = field(default_factory=list)


@dataclass(frozen=True, eq=False)
class Passage:
    """A chain's traffic passes a queue if `variable` is 1."""

    queue: Queue
    variable: int
    chain: int
    step: tuple[int, ...]
    """A route has at most one passage for each step."""
    ways: tuple[int, ...]
    traffic: Traffic
    rate: int
    alone: float
    """The wait there without anything else."""


class Model:
    def __init__(self, task: Task, stock: Ints, *, detailed: bool) -> None:
        """`stock` is the most devices of each group. The coarse model pools instances and lets flows be fractions."""
        self.task = task
        self.program = Program()
        self.inventory = task.empty.inventory
        self.chains = [candidates(task.empty, chain, stock > 0) for chain in task.chains]
        self.placement = Placement(self.program, self.inventory, self.chains, detailed=detailed)
        self.placement.build(stock, task.fixed, task.items)
        self.flows: dict[tuple[int, int], dict[int, int]] = {}
        """By chain and segment: each arc's variable."""
        self.exits: list[dict[int, int]] = []
        """By chain: each exit site's variable. If none is 1, the chain is left out."""
        self.passages: list[list[Passage]] = [[] for _ in self.chains]
        self.fixed_delays: list[Terms] = [[] for _ in self.chains]
        """By chain: ns, apart from waits."""
        self._costs = list(self.placement.costs)
        self._penalties: Terms = []
        self._at: dict[tuple[int, int], dict[int, list[int]]] = defaultdict(lambda: defaultdict(list))
        self._links = [
            Queue(Service(link.capacity), limit)
            for link, limit in zip(self.inventory.links, self.inventory.link_limits, strict=True)
            for _ in (THERE, BACK)
        ]
        self._pass_instances()
        for number in range(len(self.chains)):
            self._route(number, whole=detailed)
            self.bound_latency(number)
        self._limit_links()
        self._limit_ports()
        for item in task.items:
            places = [host.items[item] for host in self.placement.hosts if item in host.items]
            self.program.equal("placed", times(1, places) + self._left_out(f"fixed_{item}", 1), 1)
        self.program.objective = self._penalties if task.optional else self._costs

    def bound_latency(self, number: int, extra: Sequence[tuple[int, tuple[int, ...]]] = ()) -> None:
        """`extra` are further waits: variables in µs, each with the directions that it delays."""
        entry = self.chains[number]
        for way in self.ways(number) if entry.bound < math.inf else ():
            delays = self.fixed_delays[number] + [(p.variable, p.alone) for p in self.passages[number] if way in p.ways]
            # Any delay above the bound rules its variable out, and a huge one would upset the engine.
            terms = [(variable, min(ns, 2 * entry.bound) / MICROSECOND) for variable, ns in delays]
            terms += [(variable, 1) for variable, ways in extra if way in ways]
            self.program.at_most("latency", terms, entry.bound / MICROSECOND)

    def ways(self, number: int) -> tuple[int, ...]:
        return (THERE, BACK) if self.chains[number].chain.rate_back else (THERE,)

    def go_beyond(self, fleet: Ints) -> None:
        """Rule out every plan that makes do with these devices."""
        further = [host.used for host in self.placement.hosts if host.ordinal == fleet[host.group]]
        self.program.at_most("beyond", times(-1, further), -1)

    def _left_out(self, label: str, penalty: float) -> Terms:
        if not self.task.optional:
            return []
        variable = self.program.variable(f"without_{label}")
        self._penalties.append((variable, penalty))
        return [(variable, 1)]

    def _pass(self, queue: Queue, variable: int, number: int, step: tuple[int, ...], ways: tuple[int, ...]) -> None:
        chain = self.chains[number].chain
        rate = sum((chain.rate, chain.rate_back)[way] for way in ways)
        alone = waits.wait({chain.traffic: rate}, queue.service)
        passage = Passage(queue, variable, number, step, ways, chain.traffic, rate, alone)
        queue.passages.append(passage)
        self.passages[number].append(passage)

    def _pass_instances(self) -> None:
        tables = self.inventory.tables
        for pool in self.placement.pools:
            queue = Queue(service_of(self.inventory, pool.profile), int(tables.profiles["limit"][pool.profile]))
            for (number, stage), variable in pool.members.items():
                self._pass(queue, variable, number, (stage,), self.ways(number))
                self._at[number, stage][int(tables.groups["site"][pool.host.group])].append(variable)
                delay = fixed_delay(self.inventory, self.chains[number].chain, pool.profile)
                self.fixed_delays[number].append((variable, delay))
        for number, visits in self.placement.visits.items():
            for host, visit in visits:
                self.fixed_delays[number] += [(v, float(tables.groups["latency"][host.group])) for v, _ in visit]

    def _route(self, number: int, *, whole: bool) -> None:
        program, inventory, entry = self.program, self.inventory, self.chains[number]
        chain, arcs = entry.chain, inventory.tables.arcs
        sites = sorted({inventory.site_index[name] for name in chain.exits})
        self.exits.append({site: program.variable(f"exit_c{number}_s{site}", whole=whole) for site in sites})
        carried = list(self.exits[number].values())
        program.equal("carried", times(1, carried) + self._left_out(f"c{number}", self.task.penalty(chain)), 1)
        ends = [
            {inventory.site_index[chain.source]: carried},
            *(self._at[number, stage] for stage in range(len(chain.functions))),
            {site: [variable] for site, variable in self.exits[number].items()},
        ]
        for stops in ends[1:-1]:
            program.equal("runs", [(v, 1) for variables in stops.values() for v in variables] + times(-1, carried))
        for segment, allowed in enumerate(entry.arcs):
            balance: dict[int, Terms] = defaultdict(list)
            for sign, end in ((-1, ends[segment]), (1, ends[segment + 1])):
                for site, variables in end.items():
                    balance[site] += times(sign, variables)
            flow = self.flows[number, segment] = {}
            for arc in np.flatnonzero(allowed).tolist():
                variable = flow[arc] = program.variable(f"hop_c{number}_{segment}_a{arc}", whole=whole)
                balance[int(arcs["head"][arc ^ 1])].append((variable, 1))
                balance[int(arcs["head"][arc])].append((variable, -1))
                for way in self.ways(number):
                    self._pass(self._links[arc ^ way], variable, number, (segment, arc, way), (way,))
                delay = arcs["latency"][arc] + own_time(inventory, chain, inventory.link_services[arc // 2])
                self.fixed_delays[number].append((variable, delay))
                self._costs.append((variable, float(arcs["price"][arc]) * chain.rate_both_ways))
            for terms in balance.values():
                program.equal("flow", terms)

    def _limit_links(self) -> None:
        for queue in self._links:
            bits = [(each.variable, each.rate / GBPS) for each in queue.passages]
            wire = [
                (p.variable, p.rate / GBPS * (1 + ENCAPSULATION_BITS / p.traffic.mean_bits)) for p in queue.passages
            ]
            for name, terms, limit in (("link", bits, queue.limit), ("encapsulation", wire, queue.service.throughput)):
                if sum(rate for _, rate in terms) > limit / GBPS:
                    self.program.at_most(name, terms, limit / GBPS)

    def _limit_ports(self) -> None:
        publics = {number: prefix for number, each in enumerate(self.chains) if (prefix := public_prefix(each.chain))}
        for outer in dict.fromkeys(publics.values()):
            inside = [
                n for n, each in publics.items() if each.network_address in outer and each.prefixlen >= outer.prefixlen
            ]
            terms = [term for n in inside for term in times(self.chains[n].chain.flows, self.exits[n].values())]
            self.program.at_most("nat_ports", terms, Ports().free(outer))
