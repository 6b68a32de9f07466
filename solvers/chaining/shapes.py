"""Each chain's service graph and placement rules, as the tables that the search and the ledger read."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import Any

import numpy as np

from nfweave.models import policies
from nfweave.models.capacity.accounts import STOP, Shape
from nfweave.models.capacity.inventory import ANY_FLOWS, Inventory, flow_room
from nfweave.models.capacity.queueing import Service
from nfweave.models.chains import Chain
from nfweave.models.compiled import Ints, Records
from nfweave.models.devices import KINDS, Kind, Profile
from nfweave.models.edges import gated_in
from nfweave.models.fit import fit, is_limited
from nfweave.models.plan import Graph
from nfweave.models.walks import HEADER_COPY_NS
from nfweave.solvers.chaining.distances import UNREACHABLE
from nfweave.solvers.graph import outline

_BARRED = ANY_FLOWS + 1
_REMEMBERED = 1 << 16
_ANYWHERE = np.zeros((0, 0), np.uint8)


@dataclass(frozen=True, eq=False)
class Form:
    shape: Shape
    profiles: Records
    """The profile table's rows, by function and kind."""
    stages: Ints
    """Functions with the same number here may run in parallel."""
    to_finish: Ints
    """Before each function, and after the last: the least latency of those that remain."""
    widest: float
    """The most bit/s that one route's instances could carry."""
    graph: Graph | None


class Forms:
    def __init__(self, inventory: Inventory) -> None:
        self._inventory = inventory
        self._forms: dict[tuple[Any, ...], Form] = {}
        self._pins = lru_cache(1024)(self._pin_table)
        self._limited = cache(self._limited_profiles)
        self._known: dict[str, tuple[Chain, Form]] = {}

    def __call__(self, chain: Chain) -> Form:
        known = self._known.get(chain.name)
        if not known or known[0] is not chain:
            if len(self._known) >= _REMEMBERED:
                self._known.clear()
            known = self._known[chain.name] = chain, self._look_up(chain)
        return known[1]

    def _look_up(self, chain: Chain) -> Form:
        floors = tuple(self._floors(chain))
        settings = list(chain.configs.values()) if chain.config else []
        # Of the configurations, only which are equal matters.
        alike = tuple(zip(chain.configs, map(settings.index, settings), strict=True)) if settings else ()
        apart = chain.anti_affinity.functions if chain.anti_affinity else ()
        key = (
            chain.functions,
            chain.branches,
            gated := frozenset(gated_in(chain)),
            bool(chain.policies),
            chain.affinity,
            chain.reverse_rate == 0,
            alike,
            apart,
            floors,
        )
        if key not in self._forms:
            self._forms[key] = self._form(chain, apart, floors, gated)
        return self._forms[key]

    def may_run(self, chain: Chain) -> Records:
        """By function and site. Empty if no function is pinned."""
        return self._pins(tuple(map(chain.pin.get, chain.functions))) if chain.pin else _ANYWHERE

    def _pin_table(self, pins: tuple[tuple[str, ...] | None, ...]) -> Records:
        return np.array([[not sites or site in sites for site in self._inventory.sites] for sites in pins], np.uint8)

    def forget(self, function: str) -> None:
        """It has been declared anew."""
        self._limited.cache_clear()
        self._forms = {key: form for key, form in self._forms.items() if function not in key[0]}

    def _limited_profiles(self, function: str) -> list[tuple[Kind, Profile]]:
        offered, profiles = (
            {each.kind for each in self._inventory.types},
            self._inventory.scenario.functions[function].profiles,
        )
        return [(kind, each) for kind, each in profiles.items() if kind in offered and is_limited(each)]

    def _floors(self, chain: Chain) -> Iterator[tuple[int, int, int]]:
        """By function and kind, the fewest flows to book. Where it cannot run, that is more than any instance has."""
        for position, name in enumerate(chain.functions):
            for kind, profile in self._limited(name):
                share, obstacle = fit(chain, name, profile, self._inventory.scenario)
                yield position, KINDS.index(kind), _BARRED if obstacle else math.ceil(share * flow_room(profile))

    def _form(
        self, chain: Chain, apart: tuple[str, ...], least_flows: Iterable[tuple[int, int, int]], gated: frozenset[str]
    ) -> Form:
        inventory, functions = self._inventory, chain.functions
        graph = outline(functions, inventory.scenario.functions, chain.branches, chain.configs, gated)
        stops = np.zeros(len(functions), STOP)
        stops["profile"] = [inventory.profile_index(name, 0) for name in functions]
        stops["share"] = policies.shares(functions, chain.branches)
        stops["joins"], stops["copy"] = graph.joins, np.multiply(graph.copies, HEADER_COPY_NS)
        kept_apart = sum(1 << position for position, name in enumerate(functions) if name in apart)
        stops["apart"] = [kept_apart * (name in apart) for name in functions]
        profiles = inventory.tables.profiles[stops["profile"][:, None] + np.arange(len(KINDS))]
        floors = np.zeros(profiles.shape, np.int64)
        for position, kind, floor in least_flows:
            floors[position, kind] = floor
        profiles["limit"][floors == _BARRED] = 0
        services, merged = profiles["service"].copy(), [0.0] * len(functions)
        if chain.affinity == "high":
            merged = list(map(min, graph.saved, graph.saved_back if chain.rate_back else graph.saved))
            for position, saved in enumerate(merged):
                profile = inventory.profiles[stops["profile"][position]]
                if saved and profile and profile.packet_rate:
                    faster = math.floor(profile.packet_rate / (1 - saved)) if saved < 1 else None
                    services[position, 0] = inventory.service(Service(profile.throughput, faster))
        stages = np.cumsum(1 - stops["joins"])
        members = [np.flatnonzero(stages == stage).tolist() for stage in np.unique(stages)]
        least = np.where(profiles["limit"] > 0, profiles["latency"], UNREACHABLE).min(axis=1)
        to_finish = np.zeros(len(functions) + 1, np.int64)
        for stage in members:
            to_finish[: stage[0] + 1] += least[stage].max()
        described = Graph(
            functions=list(functions),
            shares=stops["share"].tolist(),
            parallel=[stage for stage in members if len(stage) > 1],
            copies=np.flatnonzero(stops["copy"]).tolist(),
            merged=merged,
        )
        plain = not (described.parallel or any(merged) or chain.branches or chain.policies)
        widest = float((profiles["limit"].max(axis=1) / stops["share"]).min(initial=math.inf))
        return Form(Shape(stops, services, floors), profiles, stages, to_finish, widest, None if plain else described)
