"""A lower bound on cost, from a small integer program that forgets routes and queues.

It keeps what forces purchases: enough instances for each function's load, enough devices for those
instances, and a device within reach of each chain.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from nfweave.models.capacity.inventory import UNLIMITED
from nfweave.models.chains import Chain
from nfweave.models.compiled import Flags, Floats
from nfweave.models.devices import KINDS
from nfweave.models.units import GBPS
from nfweave.solvers.chaining.empty import EmptyNetwork
from nfweave.solvers.fixed import FixedInventory
from nfweave.solvers.reach import Reaches

_MOST_COVERS = 150
_MOST_SORTS = 40
_MOST_GROUPS_APART = 600
_SOLVER_SETTINGS = "limits/totalnodes = 200\nseparating/maxroundsroot = 5\npresolving/maxrestarts = 0"


@dataclass
class _Load:
    """The stops of all chains that may run one function on the same sorts of device."""

    work: Floats = field(default_factory=lambda: np.zeros(len(KINDS)))
    bits: float = 0
    flows: int = 0
    whole: list[float] = field(default_factory=list)
    """If only one kind will do: the share of an instance that each unsplit stop takes."""


def lower_bound(empty: EmptyNetwork, chains: Iterable[Chain], fixed: FixedInventory, placed: Collection[int]) -> float:
    """No plan that carries `chains` and holds the `placed` instances costs less."""
    inventory = empty.inventory
    chains = list(chains)
    links = math.fsum(
        chain.rate_both_ways * empty.distances.price(chain.exits)[inventory.site_index[chain.source]]
        for chain in (chains if inventory.tables.arcs["price"].any() else ())
    )
    priced = inventory.tables.groups["price"].any() or inventory.tables.profiles["fee"].any()
    if not priced or not (placed or any(chain.functions for chain in chains)):
        return links
    return links + _Program(empty, chains, fixed, placed).solve()


class _Program:
    def __init__(
        self, empty: EmptyNetwork, chains: list[Chain], fixed: FixedInventory, placed: Collection[int]
    ) -> None:
        from ortools.linear_solver import pywraplp

        self.empty = empty
        self.tables = tables = empty.inventory.tables
        self.solver = pywraplp.Solver.CreateSolver("SCIP")
        self.costs: list[Any] = []
        # A sort is the groups with equal devices. With too many, each kind's best figures stand for all.
        facts = np.column_stack([tables.groups["kind"], tables.groups["limit"], tables.capacity[tables.groups["type"]]])
        sorts, self.sort_of = np.unique(facts, axis=0, return_inverse=True)
        if len(sorts) > _MOST_SORTS:
            kinds, self.sort_of = np.unique(facts[:, 0], return_inverse=True)
            sorts = np.array([facts[facts[:, 0] == kind].max(axis=0) for kind in kinds])
        self.kinds, self.limits, self.capacity = sorts[:, 0], sorts[:, 1], sorts[:, 2:]
        self.taken: dict[tuple[int, int], list[Any]] = defaultdict(list)
        """By sort and resource: the shares of one device that are taken."""
        loads, covers = self._survey(chains)
        self.devices = self._buy(covers)
        self._run(loads)
        self._hold(fixed, placed)
        for (sort, _), shares in self.taken.items():
            self.solver.Add(self.solver.Sum(shares) <= self.devices[sort])
        if (self.limits < UNLIMITED).all():
            carried = sum(chain.rate_both_ways for chain in chains if chain.functions)
            carried += sum(fixed.instances[item].throughput for item in placed)
            room = self.solver.Sum(int(limit) / GBPS * n for limit, n in zip(self.limits, self.devices, strict=True))
            self.solver.Add(room >= carried / GBPS)

    def solve(self) -> float:
        self.solver.Minimize(self.solver.Sum(self.costs))
        self.solver.SetSolverSpecificParametersAsString(_SOLVER_SETTINGS + "\nlimits/gap = 0")
        if self.solver.Solve() not in (self.solver.OPTIMAL, self.solver.FEASIBLE):
            return 0.0
        return max(float(self.solver.Objective().BestBound()), 0.0)

    def _sorts(self, groups: Flags) -> tuple[int, ...]:
        return tuple(np.flatnonzero(np.bincount(self.sort_of[groups], minlength=1)).tolist())

    def _survey(self, chains: list[Chain]) -> tuple[dict[tuple[Any, ...], _Load], list[Flags]]:
        reaches, inventory = Reaches(self.empty), self.empty.inventory
        loads: dict[tuple[Any, ...], _Load] = defaultdict(_Load)
        covers: dict[bytes, Flags] = {}
        for chain in chains:
            reach = reaches(chain)
            form = self.empty.forms(chain)
            profiles, stretch = form.profiles, inventory.burden(chain.traffic).stretch[form.shape.services]
            simple = chain.split == 1 and len(chains) <= 2000
            for stage, function in enumerate(chain.functions):
                sorts = self._sorts(reach.allowed[stage])
                both = chain.rate_both_ways * form.shape.stops["share"][stage]
                # Within one load the kinds' work must be in proportion, so stretch is part of the key.
                load = loads[function, sorts, *(np.floor(stretch[stage] * 16) / 16).tolist()]
                load.work += both * np.floor(stretch[stage] * 16) / 16
                load.bits += both
                load.flows += chain.flows
                kinds = {self.kinds[sort] for sort in sorts}
                if simple and len(kinds) == 1 and self.empty.fewest_routes(chain) == 1:
                    kind = kinds.pop()
                    load.whole.append(both * stretch[stage, kind] / profiles["limit"][stage, kind])
            hardware = [reach.allowed.any(axis=0) & (self.tables.groups["kind"] > 0)] if reach.needs_hardware else []
            if len(self.tables.groups) <= _MOST_GROUPS_APART:
                covers.update((cover.tobytes(), cover) for cover in (*reach.allowed, *hardware))
        return loads, sorted(covers.values(), key=np.count_nonzero)[:_MOST_COVERS]

    def _buy(self, covers: list[Flags]) -> list[Any]:
        """How many devices of each sort are used. Groups that no cover tells apart share their variables."""
        stock: Counter[tuple[Any, ...]] = Counter()
        within = np.array(covers, bool).reshape(len(covers), len(self.sort_of)).T
        for group, sort, member in zip(self.tables.groups, self.sort_of, within, strict=True):
            stock[sort, member.tobytes(), float(group["price_owned"])] += int(group["owned"])
            stock[sort, member.tobytes(), float(group["price"])] += int(group["count"] - group["owned"])
        used = {key: self.solver.IntVar(0, count, "") for key, count in stock.items() if count}
        self.costs += [price * count for (*_, price), count in used.items()]
        for index in range(len(covers)):
            self.solver.Add(self.solver.Sum(count for (_, member, _), count in used.items() if member[index]) >= 1)
        return [self.solver.Sum(n for (of, *_), n in used.items() if of == sort) for sort in range(len(self.kinds))]

    def _run(self, loads: dict[tuple[Any, ...], _Load]) -> None:
        solver, inventory = self.solver, self.empty.inventory
        parts: dict[tuple[int, int], list[tuple[_Load, Any]]] = defaultdict(list)
        whole: dict[int, list[float]] = defaultdict(list)
        for (function, sorts, *_), load in loads.items():
            for sort, share in zip(sorts, self._spread(sorts), strict=True):
                parts[inventory.profile_index(function, self.kinds[sort]), sort].append((load, share))
            whole[inventory.profile_index(function, self.kinds[sorts[0]])] += load.whole
        instances: dict[int, list[Any]] = defaultdict(list)
        for (number, sort), members in parts.items():
            profile, count = self.tables.profiles[number], solver.IntVar(0, solver.infinity(), "")
            instances[number].append(count)
            self.costs.append(float(profile["fee"]) * count)
            limit, most_flows, kind = (float(profile["limit"]), float(max(profile["max_flows"], 1)), self.kinds[sort])
            solver.Add(count >= solver.Sum(load.work[kind] / limit * share for load, share in members))
            solver.Add(count >= solver.Sum(load.flows / most_flows * share for load, share in members))
            for _, share in members:
                solver.Add(count >= share)
            gbps = solver.Sum(load.bits / GBPS * share for load, share in members)
            for resource, capacity in enumerate(self.capacity[sort].tolist()):
                once, per_gbps = (
                    int(each[number, resource]) for each in (self.tables.needs, self.tables.needs_per_gbps)
                )
                if once or per_gbps:
                    self.taken[sort, resource].append(once / capacity * count + per_gbps / capacity * gbps)
                # Whole instances: one that needs more than a third of a device takes half of it, and so on.
                for pieces in (1, 2, 3):
                    if slots := math.ceil((pieces + 1) * once / max(capacity, 1) - 1 - 1e-9) if once else 0:
                        self.taken[sort, resource + pieces * len(self.capacity[sort])].append(slots / pieces * count)
                if once:
                    solver.Add(count <= capacity // once * self.devices[sort])
        for number, shares in whole.items():
            least = max(np.maximum(np.ceil((k + 1) * np.array(shares) - 1 - 1e-9), 0).sum() / k for k in range(1, 5))
            solver.Add(solver.Sum(instances[number]) >= math.ceil(least - 1e-9))

    def _hold(self, fixed: FixedInventory, placed: Collection[int]) -> None:
        alike = Counter(
            (fixed.sizes[item].tobytes(), fixed.spare_ns[item].tobytes(), *fixed.fees[item]) for item in placed
        )
        for item in placed:
            key = fixed.sizes[item].tobytes(), fixed.spare_ns[item].tobytes(), *fixed.fees[item]
            if not (count := alike.pop(key, 0)):
                continue
            sorts = self._sorts(fixed.possible(item))
            for sort, share in zip(sorts, self._spread(sorts), strict=True):
                self.costs.append(count * float(fixed.fees[item, self.kinds[sort]]) * share)
                for resource, size in enumerate(fixed.sizes[item, self.kinds[sort], :-1].tolist()):
                    if size:
                        self.taken[sort, resource].append(count * size / int(self.capacity[sort, resource]) * share)

    def _spread(self, sorts: tuple[int, ...]) -> list[Any]:
        """Shares of one load, one for each sort that may take it."""
        shares = [self.solver.NumVar(0, 1, "") for _ in sorts]
        self.solver.Add(self.solver.Sum(shares) == 1)
        for sort, share in zip(sorts, shares, strict=True):
            self.solver.Add(self.devices[sort] >= share)
        return shares
