"""What a chain's routes depend on, and how often all of it is up."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

from nfweave.models.capacity.ledger import Booking, Ledger


@dataclass(frozen=True)
class Footprint:
    """Links, devices and switches, each of which fails by itself."""

    links: frozenset[int] = frozenset()
    devices: frozenset[int] = frozenset()
    sites: frozenset[int] = frozenset()

    def __or__(self, other: "Footprint") -> "Footprint":
        return Footprint(self.links | other.links, self.devices | other.devices, self.sites | other.sites)

    def __and__(self, other: "Footprint") -> "Footprint":
        return Footprint(self.links & other.links, self.devices & other.devices, self.sites & other.sites)

    def __sub__(self, other: "Footprint") -> "Footprint":
        return Footprint(self.links - other.links, self.devices - other.devices, self.sites - other.sites)

    @property
    def arcs(self) -> list[int]:
        return [2 * link + way for link in self.links for way in (0, 1)]

    def risk(self, ledger: Ledger) -> float:
        """-ln of the chance that all of it is up."""
        groups = ledger.accounts.devices["group"][list(self.devices)]
        risks = [
            *ledger.tables.arcs["risk"][[2 * link for link in self.links]],
            *ledger.tables.groups["risk"][groups],
        ]
        return math.fsum(risks) + ledger.inventory.switch_risk * len(self.sites)


def footprint(ledger: Ledger, source: str, booking: Booking) -> Footprint:
    arcs = booking.path[booking.path < ledger.arc_count]
    instances = booking.path[booking.path >= ledger.arc_count]
    return Footprint(
        frozenset((arcs // 2).tolist()),
        frozenset(ledger.accounts.queues["device"][instances].tolist()),
        frozenset([ledger.inventory.site_index[source], *ledger.tables.arcs["head"][arcs].tolist()]),
    )


def availability(ledger: Ledger, routes: Iterable[tuple[Footprint, Footprint | None]]) -> float:
    """The chance that each route, or its backup, is up.

    Exact unless several protected routes overlap. They then tend to be up together, so this is a lower bound.
    """
    pairs = dict.fromkeys(routes)
    needed = Footprint()
    for primary, backup in pairs:
        needed |= primary & (backup or primary)
    up = math.exp(-needed.risk(ledger))
    for primary, backup in pairs:
        if backup:
            up *= 1 - math.expm1(-(primary - needed).risk(ledger)) * math.expm1(-(backup - needed).risk(ledger))
    return up
