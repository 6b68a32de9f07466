"""A whole chain: its routes, split by flow hash where needed, with backups where availability needs them."""

import math
from collections.abc import Sequence
from contextlib import suppress
from fractions import Fraction

from nfweave.models.capacity.failures import Elements
from nfweave.models.capacity.inventory import risk_of
from nfweave.models.capacity.ledger import ConflictError, Ledger
from nfweave.models.capacity.ports import public_prefix
from nfweave.models.chains import MAX_ROUTES, Chain
from nfweave.solvers.budget import Budget
from nfweave.solvers.chaining.affinity import Affinities
from nfweave.solvers.chaining.availability import ROUNDING, Exposure
from nfweave.solvers.chaining.empty import EmptyNetwork
from nfweave.solvers.chaining.legs import Admitted, Choice, Leg
from nfweave.solvers.chaining.pricing import SAFEST, Pricing
from nfweave.solvers.chaining.protection import ANY_RISK, Protection, both_arcs
from nfweave.solvers.chaining.records import AVOIDED, BANNED, COUNTED, SHUNNED
from nfweave.solvers.chaining.router import Limits, Router, flow_of, marked

_HALVINGS = 3
"""How often a split chain's share is halved in search of room."""
_ESCAPES = 8
"""Other routes that are tried when the first leaves its backup no links of its own."""
_WHOLE = Fraction(1)
_FREELY = Limits()


class Admission:
    """Admits chains to one ledger, whole or not at all."""

    def __init__(self, empty: EmptyNetwork, budget: Budget) -> None:
        self.empty = empty
        self.ledger = Ledger(empty.inventory)
        self.router = Router(self.ledger, empty.distances, empty.forms, budget)
        self._protection = Protection(self.router)
        self._affinities = Affinities(self.ledger)

    def admit(self, chain: Chain, pricing: Pricing, limits: Limits = _FREELY) -> Admitted | None:
        limits = limits._replace(bound=self.empty.bound(chain))
        if closed := self._affinities.closed_to(chain):
            limits = limits._replace(device_marks=marked(limits.device_marks, closed, BANNED))
        risk = risk_of(chain.min_availability) + ROUNDING if chain.min_availability else math.inf
        with self.ledger.trial() as trial:
            legs = self.route(chain, pricing, limits._replace(risk=risk))
            if legs and self._complete(chain, legs):
                trial.keep()
                return Admitted(chain, tuple(legs))
        return self._admit_protected(chain, pricing, limits) if chain.min_availability else None

    def adopt(self, chain: Chain, routes: Sequence[Choice]) -> Admitted | None:
        """Book routes that were chosen elsewhere, if they fit and meet the chain's SLA and rules."""
        book, bound = self.router.book_path, self.empty.bound(chain)
        with self.ledger.trial() as trial, suppress(ConflictError):
            legs = []
            for share, path, backup, shared in routes:
                flow = flow_of(chain, share)
                pooled_for = self.ledger.footprint(chain.source, path) if shared and chain.backups == "shared" else None
                primary = book(chain, flow, path, bound)
                legs.append(
                    Leg(share, primary, None if backup is None else book(chain, flow, backup, bound, pooled_for))
                )
            if self._affinities.kept(chain, legs) and self._complete(chain, legs):
                trial.keep()
                return Admitted(chain, tuple(legs))
        return None

    def release(self, admitted: Admitted) -> None:
        self._protection.forget(admitted.legs)
        self._affinities.post(admitted.chain, admitted.legs, -1)
        for booking in admitted.bookings:
            self.ledger.release(booking)
        if public := public_prefix(admitted.chain):
            self.ledger.reserve_ports(public, -admitted.chain.flows)

    def availability(self, chain: Chain, legs: Sequence[Leg]) -> float:
        return Exposure(self.ledger, chain, legs).availability()

    def route(self, chain: Chain, pricing: Pricing, limits: Limits) -> list[Leg] | None:
        """Book the primary routes. Those found before a failure stay booked, so call it within a trial."""
        may_fit = chain.split == 1 and chain.rate + chain.rate_back <= self.empty.forms(chain).widest
        if may_fit and (whole := self.router.book(chain, flow_of(chain, _WHOLE), limits, pricing)):
            return [Leg(_WHOLE, whole)]
        fewest = self.empty.fewest_routes(chain)
        if fewest is None or fewest == chain.split == 1:
            return None
        share = Fraction(1, max(fewest, chain.split))
        smallest = share / 2**_HALVINGS if fewest > 1 else share
        legs: list[Leg] = []
        used: Elements = frozenset()
        left = _WHOLE
        while left:
            share = min(share, left)
            if booking := self.router.book(
                chain, flow_of(chain, share), self._beside(chain, legs, used, limits), pricing
            ):
                legs.append(Leg(share, booking))
                left -= share
                if chain.min_availability or chain.affinity == "low":
                    used |= self.ledger.footprint(chain.source, booking.path)
            else:
                share /= 2
            if left and (share < smallest or len(legs) == MAX_ROUTES):
                return None
        return legs

    def _beside(self, chain: Chain, legs: list[Leg], used: Elements, limits: Limits) -> Limits:
        """Limits for one more route of a split chain."""
        failures = self.ledger.failures
        queues = marked(limits.queue_marks, both_arcs(failures.links(used)), COUNTED)
        if len(legs) < chain.split:
            # A split that was asked for is of use only if its routes differ.
            steps = [queue for leg in legs for queue in leg.primary.path.tolist()]
            own = [queue for queue in steps if queue >= self.ledger.arc_count]
            queues = marked(queues, own, BANNED) if own else marked(queues, steps, SHUNNED)
        return limits._replace(
            risk=limits.risk - failures.risk(used),
            queue_marks=queues,
            device_marks=marked(
                limits.device_marks, failures.devices(used), BANNED if chain.affinity == "low" else COUNTED
            ),
            site_marks=marked(limits.site_marks, failures.sites(used), COUNTED),
        )

    def _complete(self, chain: Chain, legs: list[Leg]) -> bool:
        """Check what concerns the whole chain, and reserve its NAT ports."""
        public = public_prefix(chain)
        if (public and chain.flows > self.ledger.ports.free(public)) or not self._protection.accept(chain, legs):
            return False
        if public:
            self.ledger.reserve_ports(public, chain.flows)
        self._affinities.post(chain, legs, 1)
        return True

    def _admit_protected(self, chain: Chain, pricing: Pricing, limits: Limits) -> Admitted | None:
        """Cheapest first: shared backups, then dedicated ones, then those for the most reliable routes."""
        ways = [(pricing, True), (pricing, False), (SAFEST, False)][chain.backups == "dedicated" :]
        for route_pricing, shared in ways:
            its_limits = limits._replace(risk=ANY_RISK) if route_pricing is SAFEST else limits
            with self.ledger.trial() as trial:
                if not (legs := self._disjoint_legs(chain, route_pricing, its_limits, shared=shared)):
                    return None
                if self._complete(chain, legs):
                    trial.keep()
                    return Admitted(chain, tuple(legs))
        return None

    def _disjoint_legs(self, chain: Chain, pricing: Pricing, limits: Limits, *, shared: bool) -> list[Leg] | None:
        """The best route may block every backup, where a pair of longer ones would not meet."""
        failures = self.ledger.failures
        first = limits
        if pricing is SAFEST:
            risky = frozenset(domain for domain in failures.members if failures.risk([domain]))
            first = self._protection.away_from(risky, limits)
        candidates, best = [first], (math.inf, first)
        for index, attempt in enumerate(candidates):
            with self.ledger.trial() as trial:
                if not (routes := self.route(chain, pricing, attempt)):
                    continue
                legs = self._protection.add_backups(chain, routes, pricing, limits, shared=shared)
                common = self._links_in_common(chain, legs)
                if not common or common <= self.empty.bridges:
                    trial.keep()
                    return legs
                if len(common) < best[0]:
                    best = len(common), attempt
                if index == 0:
                    own = failures.links(self.ledger.footprint(chain.source, legs[0].primary.path))
                    others = sorted(set(own) - common)[:_ESCAPES]
                    candidates += [
                        first._replace(queue_marks=marked(first.queue_marks, both_arcs([link]), AVOIDED))
                        for link in others
                    ]
        routes = self.route(chain, pricing, best[1]) if best[0] < math.inf else None
        return routes and self._protection.add_backups(chain, routes, pricing, limits, shared=shared)

    def _links_in_common(self, chain: Chain, legs: list[Leg]) -> set[int]:
        footprint = self.ledger.footprint
        pairs = [(leg.primary.path, leg.backup.path) for leg in legs if leg.backup]
        return {
            link
            for a, b in pairs
            for link in self.ledger.failures.links(footprint(chain.source, a) & footprint(chain.source, b))
        }
