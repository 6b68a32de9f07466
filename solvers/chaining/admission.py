"""A whole chain: its routes, split by flow hash where needed, with backups where availability needs them."""

import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import NamedTuple

from nfweave.models.capacity.inventory import risk_of
from nfweave.models.capacity.ledger import Booking, ConflictError, Ledger
from nfweave.models.capacity.ports import public_prefix
from nfweave.models.chains import MAX_ROUTES, Chain
from nfweave.models.compiled import Ints
from nfweave.solvers.budget import Budget
from nfweave.solvers.chaining.availability import Footprint, availability, footprint
from nfweave.solvers.chaining.empty import EmptyNetwork
from nfweave.solvers.chaining.pricing import SAFEST, Pricing
from nfweave.solvers.chaining.records import BANNED, COUNTED, SHUNNED
from nfweave.solvers.chaining.router import Limits, Router, flow_of, marked

_HALVINGS = 3
"""How often a split chain's share is halved in search of room."""
_ROUNDING = 1e-13


class Choice(NamedTuple):
    """A route as the ledger's queue numbers."""

    share: Fraction
    path: Ints
    backup: Ints | None = None


@dataclass(frozen=True)
class Leg:
    share: Fraction
    primary: Booking
    backup: Booking | None = None

    @property
    def bookings(self) -> list[Booking]:
        return [self.primary, self.backup] if self.backup else [self.primary]


@dataclass(frozen=True)
class Admitted:
    chain: Chain
    legs: tuple[Leg, ...]

    @property
    def bookings(self) -> Iterator[Booking]:
        return (booking for leg in self.legs for booking in leg.bookings)


class Admission:
    """Admits chains to one ledger, whole or not at all."""

    def __init__(self, empty: EmptyNetwork, budget: Budget) -> None:
        self.empty = empty
        self.ledger = Ledger(empty.inventory)
        self.router = Router(self.ledger, empty.distances, budget)

    def admit(self, chain: Chain, pricing: Pricing, limits: Limits | None = None) -> Admitted | None:
        limits = replace(limits or Limits(), bound=self.empty.bound(chain))
        # Cheapest first: no backups, then backups, then backups for the most reliable routes.
        ways = [(False, pricing), (True, pricing), (True, SAFEST)] if chain.min_availability else [(False, pricing)]
        for protect, route_pricing in ways:
            with self.ledger.trial() as trial:
                legs = self.route(chain, route_pricing, limits, within_risk=not protect)
                if legs and protect:
                    legs = self._protect(chain, legs, route_pricing, limits)
                if legs and self._complete(chain, legs):
                    trial.keep()
                    return Admitted(chain, tuple(legs))
            if protect and legs is None:
                break
        return None

    def adopt(self, chain: Chain, routes: Sequence[Choice]) -> Admitted | None:
        """Book routes that were chosen elsewhere, if they fit and meet the chain's SLA."""
        burden, bound = self.ledger.inventory.burden(chain.traffic), self.empty.bound(chain)
        with self.ledger.trial() as trial, suppress(ConflictError):
            legs = [
                Leg(share, *(self.ledger.book(p, flow_of(chain, share), burden, bound) for p in paths if p is not None))
                for share, *paths in routes
            ]
            if self._complete(chain, legs):
                trial.keep()
                return Admitted(chain, tuple(legs))
        return None

    def _complete(self, chain: Chain, legs: list[Leg]) -> bool:
        """Check what concerns the whole chain, and reserve its NAT ports."""
        public = public_prefix(chain)
        if (public and chain.flows > self.ledger.ports.free(public)) or not self._available_enough(chain, legs):
            return False
        if public:
            self.ledger.reserve_ports(public, chain.flows)
        return True

    def release(self, admitted: Admitted) -> None:
        for booking in admitted.bookings:
            self.ledger.release(booking)
        if public := public_prefix(admitted.chain):
            self.ledger.reserve_ports(public, -admitted.chain.flows)

    def availability(self, chain: Chain, legs: list[Leg] | tuple[Leg, ...]) -> float:
        prints = [[footprint(self.ledger, chain.source, each) for each in leg.bookings] for leg in legs]
        return availability(self.ledger, ((each[0], each[1] if len(each) > 1 else None) for each in prints))

    def _available_enough(self, chain: Chain, legs: list[Leg]) -> bool:
        return not chain.min_availability or self.availability(chain, legs) >= chain.min_availability - _ROUNDING

    def route(self, chain: Chain, pricing: Pricing, limits: Limits, *, within_risk: bool) -> list[Leg] | None:
        """Book the primary routes. Those found before a failure stay booked, so call it within a trial."""
        risk = math.inf
        if chain.min_availability:
            risk = risk_of(chain.min_availability) + _ROUNDING if within_risk else 1e9
        if chain.split == 1 and not self.empty.outgrows_instances(chain):
            whole = self.router.book(chain, flow_of(chain, Fraction(1)), replace(limits, risk=risk), pricing)
            if whole:
                return [Leg(Fraction(1), whole)]
        fewest = self.empty.fewest_routes(chain)
        if fewest is None or fewest == chain.split == 1:
            return None
        share = Fraction(1, max(fewest, chain.split))
        smallest = share / 2**_HALVINGS if fewest > 1 else share
        legs: list[Leg] = []
        left, used = Fraction(1), Footprint()
        while left:
            share = min(share, left)
            marks = self._beside(chain, legs, used, replace(limits, risk=risk - used.risk(self.ledger)))
            if booking := self.router.book(chain, flow_of(chain, share), marks, pricing):
                legs.append(Leg(share, booking))
                left -= share
                if chain.min_availability:
                    used |= footprint(self.ledger, chain.source, booking)
            else:
                share /= 2
            if left and (share < smallest or len(legs) == MAX_ROUTES):
                return None
        return legs

    def _beside(self, chain: Chain, legs: list[Leg], used: Footprint, limits: Limits) -> Limits:
        """Limits for one more route of a split chain."""
        queues = marked(limits.queue_marks, used.arcs, COUNTED)
        if len(legs) < chain.split:
            # A split that was asked for is of use only if its routes differ.
            steps = [queue for leg in legs for queue in leg.primary.ways[0]]
            own = [queue for queue in steps if queue >= self.ledger.arc_count]
            queues = marked(queues, own, BANNED) if own else marked(queues, steps, SHUNNED)
        return replace(
            limits,
            queue_marks=queues,
            device_marks=marked(limits.device_marks, used.devices, COUNTED),
            site_marks=marked(limits.site_marks, used.sites, COUNTED),
        )

    def _protect(self, chain: Chain, legs: list[Leg], pricing: Pricing, limits: Limits) -> list[Leg]:
        """Add backups, one route at a time, until the chain is available enough."""
        legs = list(legs)
        for index, leg in enumerate(legs):
            if self._available_enough(chain, legs):
                break
            primary = footprint(self.ledger, chain.source, leg.primary)
            apart = replace(
                limits,
                risk=1e9,
                queue_marks=marked(limits.queue_marks, primary.arcs, SHUNNED),
                device_marks=marked(limits.device_marks, primary.devices, BANNED),
            )
            legs[index] = replace(leg, backup=self.router.book(chain, leg.primary.flow, apart, pricing))
        return legs
