"""A scenario's fixed facts as numbered tables, for the ledger and for compiled solvers."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from fractions import Fraction
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from nfweave.models.capacity.queueing import Burden, Service, burden, wait_at_load
from nfweave.models.compiled import Ints, Records
from nfweave.models.devices import KINDS, Function, Kind, Profile
from nfweave.models.scenario import Scenario
from nfweave.models.traffic import Traffic
from nfweave.models.units import GBPS, SECOND

UNLIMITED = 1 << 60
ANY_FLOWS = 1 << 48
"""The room of an instance with no `max_flows`."""
RESOURCE_UNIT = 10**6
"""Resources are counted in millionths."""

ARC = np.dtype(
    [("head", "i8"), ("latency", "i8"), ("capacity", "i8"), ("risk", "f8"), ("price", "f8"), ("full_wait", "i8")]
)
"""A link's direction. Link n is arcs 2n and 2n + 1. `risk` is -ln(availability); `price` is per bit/s.
`full_wait` is about the ns that its wait may grow to, if the scenario's burstiest traffic fills it."""

GROUP = np.dtype(
    [
        *((name, "i8") for name in ("type", "kind", "site", "count", "owned", "limit", "latency")),
        *((name, "f8") for name in ("risk", "price_owned", "price")),
    ]
)
"""The devices of one type at one site."""

PROFILE = np.dtype([*((name, "i8") for name in ("service", "latency", "limit", "max_flows")), ("fee", "f8")])
"""Row 3f + k is function f on kind k. Its `limit` is 0 if the function does not run there."""


class Tables(NamedTuple):
    arcs: Records
    first_arc: Ints
    """Site s leads out by arcs_out[first_arc[s]:first_arc[s + 1]]."""
    arcs_out: Ints
    groups: Records
    first_group: Ints
    capacity: Ints
    """By device type and resource."""
    profiles: Records
    needs: Ints
    """By profile and resource, like the next two."""
    needs_per_gbps: Ints
    needs_per_mpps: Ints

    def least_needs(self, profiles: int | Ints) -> Ints:
        """Of an instance that carries anything at all."""
        least: Ints = self.needs[profiles] + (self.needs_per_gbps[profiles] + self.needs_per_mpps[profiles] > 0)
        return least


_NEEDS = "needs", "needs_per_gbps", "needs_per_mpps"


@dataclass(frozen=True)
class Margins:
    """Room that a plan must leave beyond the scenario's limits, because simulation showed the need."""

    latency: Mapping[str, int] = field(default_factory=dict)
    """A tighter bound, by chain."""
    ceilings: Mapping[str | tuple[str, Kind], float] = field(default_factory=dict)
    """A lower utilisation ceiling, by link, or by function and kind."""


def flow_room(profile: Profile) -> int:
    """A chain's share of an instance's other tables is booked as that share of this."""
    if profile.max_flows is not None:
        return profile.max_flows
    return ANY_FLOWS - ANY_FLOWS % (profile.max_chains or 1)


def risk_of(availability: float | None) -> float:
    return -math.log(availability or 1.0)


class Inventory:
    def __init__(
        self,
        scenario: Scenario,
        margins: Margins | None = None,
        *,
        queueing: bool = True,
        expected: Iterable[Traffic] = (),
    ) -> None:
        """Without `queueing`, latency is propagation and processing alone. `expected` is traffic yet to arrive."""
        self.scenario = scenario
        self.queueing = queueing
        self.margins = margins or Margins()
        self.sites = list(scenario.network.sites)
        self.site_index = {name: index for index, name in enumerate(self.sites)}
        self.links = list(scenario.network.links.values())
        self.types = list(scenario.devices.values())
        self.functions = list(scenario.functions)
        self.function_index = {name: index for index, name in enumerate(self.functions)}
        self.switch_risk = risk_of(scenario.network.switch_availability)
        self.profiles = [function.profiles.get(kind) for function in scenario.functions.values() for kind in KINDS]
        self.resources = self._resource_names()
        self._services: dict[Service, int] = {}
        self.link_services = [self.service(Service(link.capacity)) for link in self.links]
        self.link_limits = [self._under_ceiling(link.capacity, link.name) for link in self.links]
        arcs, groups = self._arcs(expected), self._groups()
        tails = arcs["head"][np.arange(len(arcs)) ^ 1]
        order = np.argsort(tails, kind="stable")
        bounds = np.arange(len(self.sites) + 1)
        self.tables = Tables(
            arcs=arcs,
            first_arc=np.searchsorted(tails[order], bounds),
            arcs_out=order,
            groups=groups,
            first_group=np.searchsorted(groups["site"], bounds),
            capacity=self._amounts([device.capacity for device in self.types]),
            **self._profile_tables(0),
        )
        self._burdens = lru_cache(maxsize=2048)(self._burden)

    @property
    def services(self) -> list[Service]:
        return list(self._services)

    def declare(self, name: str, function: Function) -> None:
        """Add a function to the scenario. If it replaces one, that keeps its rows, which queues may still name."""
        self.scenario.functions[name], self.function_index[name] = function, len(self.functions)
        self.functions.append(name)
        first = len(self.profiles)
        self.profiles += [function.profiles.get(kind) for kind in KINDS]
        added = self._profile_tables(first)
        self.tables = self.tables._replace(
            **{key: np.concatenate([getattr(self.tables, key), rows]) for key, rows in added.items()}
        )

    def burden(self, traffic: Traffic) -> Burden:
        """On every service that has been numbered so far."""
        return self._burdens(traffic, len(self._services))

    def profile_index(self, function: str, kind: int) -> int:
        return self.function_index[function] * len(KINDS) + kind

    def describe_profile(self, profile: int) -> tuple[str, Kind]:
        return self.functions[profile // len(KINDS)], KINDS[profile % len(KINDS)]

    def amounts(self, resources: Mapping[str, float] | None) -> Ints:
        return np.array([round((resources or {}).get(name, 0) * RESOURCE_UNIT) for name in self.resources], np.int64)

    def shortage(self, needs: Ints, free: Ints) -> str | None:
        """The first resource that is short, in words."""
        for name, need, have in zip(self.resources, needs / RESOURCE_UNIT, free / RESOURCE_UNIT, strict=True):
            if need > have:
                return f"it needs {need:.10g} {name}, and {have:.10g} are free"
        return None

    def _burden(self, traffic: Traffic, _: int) -> Burden:
        full = burden(traffic, self.services)
        return full if self.queueing else full.queueless()

    def _amounts(self, rows: list[dict[str, float] | None]) -> Ints:
        return np.array([self.amounts(row) for row in rows], np.int64).reshape(len(rows), len(self.resources))

    def _resource_names(self) -> list[str]:
        named = [device.capacity or {} for device in self.types]
        named += [getattr(each, key) for each in self.profiles if each for key in _NEEDS]
        named += [instance.needs or {} for instance in self.scenario.instances.values()]
        return list(dict.fromkeys(name for resources in named for name in resources))

    def service(self, service: Service) -> int:
        """Its number."""
        return self._services.setdefault(service, len(self._services))

    def _under_ceiling(self, throughput: int, key: str | tuple[str, Kind] = "") -> int:
        ceiling = self.margins.ceilings.get(key, self.scenario.max_utilization)
        return math.floor(throughput * Fraction(str(ceiling)))

    def _arcs(self, expected: Iterable[Traffic]) -> Records:
        kinds = {chain.traffic for chain in self.scenario.chains.values()} | {Traffic(), *expected}
        longest_burst = self.queueing * 8 * max(traffic.burst * traffic.packet_size[-1][0] for traffic in kinds)
        full_bits = 1.05 * longest_burst * wait_at_load(min(self.scenario.max_utilization, 0.95))
        rows = [
            (
                self.site_index[head],
                link.latency,
                link.capacity,
                risk_of(link.availability),
                link.monthly_cost * self.scenario.horizon / GBPS,
                min(full_bits * SECOND / link.capacity, UNLIMITED >> 12),
            )
            for link in self.links
            for head in reversed(link.between)
        ]
        return np.array(rows, ARC)

    def _groups(self) -> Records:
        months = self.scenario.horizon
        rows = [
            (
                index,
                KINDS.index(device.kind),
                self.site_index[site],
                device.count_at(site),
                device.owned_at(site),
                self._under_ceiling(device.throughput) if device.throughput else UNLIMITED,
                device.latency,
                risk_of(device.availability),
                device.price(months, owned=True),
                device.price(months, owned=False),
            )
            for index, device in enumerate(self.types)
            for site in device.sites or ()
            if device.count_at(site)
        ]
        return np.array(sorted(rows, key=lambda row: row[2]), GROUP)

    def _profile_tables(self, first: int) -> dict[str, Any]:
        profiles = self.profiles[first:]
        return {
            "profiles": np.array([self._profile_row(*each) for each in enumerate(profiles, first)], PROFILE),
            **{key: self._amounts([getattr(each, key, None) for each in profiles]) for key in _NEEDS},
        }

    def _profile_row(self, index: int, profile: Profile | None) -> tuple[int, int, int, int, float]:
        if profile is None:
            return 0, 0, 0, 0, 0.0
        return (
            self.service(Service(profile.throughput, profile.packet_rate)),
            profile.latency,
            self._under_ceiling(profile.throughput, self.describe_profile(index)),
            flow_room(profile),
            profile.total_cost(self.scenario.horizon),
        )
