"""A whole chain: its routes, split by flow hash where needed, with backups where availability needs them."""

import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from fractions import Fraction
from functools import partial

from nfweave.models.capacity.inventory import risk_of
from nfweave.models.capacity.ledger import ConflictError, Ledger
from nfweave.models.capacity.ports import public_prefix
from nfweave.models.chains import Chain
from nfweave.solvers.budget import Budget
from nfweave.solvers.chaining.affinity import Affinities
from nfweave.solvers.chaining.availability import ROUNDING, Exposure
from nfweave.solvers.chaining.empty import EmptyNetwork
from nfweave.solvers.chaining.legs import Admitted, Choice, Leg
from nfweave.solvers.chaining.pricing import SAFEST, Pricing
from nfweave.solvers.chaining.protection import ANY_RISK, Protection, both_arcs
from nfweave.solvers.chaining.records import AVOIDED, BANNED
from nfweave.solvers.chaining.router import Limits, Router, flow_of, marked
from nfweave.solvers.chaining.splitting import Splitter
from nfweave.solvers.chaining.switches import Switches

_ESCAPES = 8
"""Other routes that are tried when the first leaves its backup no links of its own."""
_WAYS_ROUND = 8
"""Full switches that one chain is routed round."""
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
        self.switches = Switches(self.ledger)
        self._full: set[int] = set()
        """Sites whose switch had no room for the routes that were last tried."""

    def admit(self, chain: Chain, pricing: Pricing, limits: Limits = _FREELY) -> Admitted | None:
        for _ in range(_WAYS_ROUND + 1):
            self._full.clear()
            if (admitted := self._admit(chain, pricing, limits)) or not self._full:
                return admitted
            limits = limits._replace(site_marks=marked(limits.site_marks, self._full, BANNED))
        return None

    def _admit(self, chain: Chain, pricing: Pricing, limits: Limits) -> Admitted | None:
        limits = self._limits_of(chain, limits)
        risk = risk_of(chain.min_availability) + ROUNDING if chain.min_availability else math.inf
        with self.ledger.trial() as trial:
            may_suffice = risk == math.inf or risk >= self.empty.least_risk(chain)
            legs = self.route(chain, pricing, limits._replace(risk=risk)) if may_suffice else None
            if legs and self._complete(chain, legs):
                trial.keep()
                return Admitted(chain, tuple(legs))
        return self._admit_protected(chain, pricing, limits) if chain.min_availability else None

    def adopt(self, chain: Chain, routes: Sequence[Choice]) -> Admitted | None:
        """Book routes that were chosen elsewhere, if they fit and meet the chain's SLA and rules."""
        with self.ledger.trial() as trial, suppress(ConflictError):
            legs = self._booked(chain, routes)
            if self._affinities.kept(chain, legs) and self._complete(chain, legs):
                trial.keep()
                return Admitted(chain, tuple(legs))
        return None

    def impose(self, chain: Chain, routes: Sequence[Choice]) -> Admitted:
        """Book routes that are in use already, whether or not they fit."""
        legs = self._booked(chain, routes, checked=False)
        self._protection.accept(chain, legs)
        self._post(chain, legs)
        return Admitted(chain, tuple(legs))

    def protect(self, chain: Chain, routes: Sequence[Choice], pricing: Pricing) -> Admitted | None:
        """Book these routes, with whatever new backups the chain's availability needs."""
        limits, routes = self._limits_of(chain, _FREELY), [Choice(each.share, each.path) for each in routes]
        ways = [(pricing, True), (pricing, False), (SAFEST, False)]
        for for_backup, shared in ways[chain.backups == "dedicated" :]:
            with self.ledger.trial() as trial, suppress(ConflictError):
                legs = self._protection.add_backups(
                    chain, self._booked(chain, routes), for_backup, limits, shared=shared
                )
                if self._affinities.kept(chain, legs) and self._complete(chain, legs):
                    trial.keep()
                    return Admitted(chain, tuple(legs))
        return None

    def mended(self, chain: Chain, kept: Sequence[Choice], cut: Sequence[Fraction], pricing: Pricing) -> list[Choice]:
        """The `kept` routes of a split chain and a new one for each share that is `cut`, or none. Nothing is booked."""
        with self.ledger.trial(), suppress(ConflictError):
            splitter = Splitter(self.router, chain, pricing, self._limits_of(chain, _FREELY))
            return [leg.choice for leg in splitter.beside(self._booked(chain, kept), cut)]
        return []

    def release(self, admitted: Admitted) -> None:
        self._protection.forget(admitted.legs)
        self._affinities.post(admitted.chain, admitted.legs, -1)
        self.switches.post(admitted.chain, admitted.legs, -1)
        for booking in admitted.bookings:
            self.ledger.release(booking)
        if public := public_prefix(admitted.chain):
            self.ledger.reserve_ports(public, -admitted.chain.flows)

    def availability(self, chain: Chain, legs: Sequence[Leg]) -> float:
        return Exposure(self.ledger, chain, legs).availability()

    def route(self, chain: Chain, pricing: Pricing, limits: Limits) -> list[Leg] | None:
        """Book the primary routes. Those found before a failure stay booked, so call it within a trial."""
        may_fit = chain.split == 1 and chain.rate_both_ways <= self.empty.forms(chain).widest
        if may_fit and (whole := self.router.book(chain, flow_of(chain, _WHOLE), limits, pricing)):
            return [Leg(_WHOLE, whole)]
        fewest = self.empty.fewest_routes(chain)
        if fewest is None or fewest == chain.split == 1:
            return None
        return Splitter(self.router, chain, pricing, limits).legs(fewest)

    def _limits_of(self, chain: Chain, limits: Limits) -> Limits:
        if closed := self._affinities.closed_to(chain):
            limits = limits._replace(device_marks=marked(limits.device_marks, closed, BANNED))
        return limits._replace(bound=self.empty.bound(chain))

    def _booked(self, chain: Chain, routes: Sequence[Choice], *, checked: bool = True) -> list[Leg]:
        book, bound, legs = partial(self.router.book_path, checked=checked), self.empty.bound(chain), []
        for share, path, backup, shared in routes:
            flow = flow_of(chain, share)
            primary, pooled = book(chain, flow, path, bound), shared and chain.backups == "shared"
            spare = None if backup is None else book(chain, flow, backup, bound, primary, shared=pooled)
            legs.append(Leg(share, primary, spare))
        return legs

    def _complete(self, chain: Chain, legs: list[Leg]) -> bool:
        """Check what concerns the whole chain, and reserve its NAT ports."""
        if chain.split > 1 and chain.functions:
            paths = (leg.primary.path for leg in legs)
            if len({path[path >= self.ledger.arc_count].tobytes() for path in paths}) < chain.split:
                return False
        if snag := self.switches.snag(chain, legs):
            if snag.site and snag.site != chain.source:
                self._full.add(self.ledger.inventory.site_index[snag.site])
            return False
        public = public_prefix(chain)
        if (public and chain.flows > self.ledger.ports.free(public)) or not self._protection.accept(chain, legs):
            return False
        self._post(chain, legs)
        return True

    def _post(self, chain: Chain, legs: list[Leg]) -> None:
        if public := public_prefix(chain):
            self.ledger.reserve_ports(public, chain.flows)
        self._affinities.post(chain, legs, 1)
        self.switches.post(chain, legs, 1)

    def _admit_protected(self, chain: Chain, pricing: Pricing, limits: Limits) -> Admitted | None:
        """Cheapest first: shared backups, dedicated ones, then the most reliable route, and backup too."""
        ways = [(pricing, pricing, True), (pricing, pricing, False), (SAFEST, pricing, False), (SAFEST, SAFEST, False)]
        for for_route, for_backup, shared in ways[chain.backups == "dedicated" :]:
            its_limits = limits._replace(risk=ANY_RISK) if for_route is SAFEST else limits
            protect = partial(self._protection.add_backups, chain, pricing=for_backup, limits=its_limits, shared=shared)
            with self.ledger.trial() as trial:
                if not (legs := self._disjoint_legs(chain, for_route, its_limits, protect)):
                    return None
                if self._complete(chain, legs):
                    trial.keep()
                    return Admitted(chain, tuple(legs))
        return None

    def _disjoint_legs(
        self, chain: Chain, pricing: Pricing, limits: Limits, protect: Callable[[list[Leg]], list[Leg]]
    ) -> list[Leg] | None:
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
                legs = protect(routes)
                common = self._links_in_common(chain, legs)
                if not common or limits.hasty or common <= self.empty.bridges:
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
        return routes and protect(routes)

    def _links_in_common(self, chain: Chain, legs: list[Leg]) -> set[int]:
        footprint = self.ledger.footprint
        pairs = [(leg.primary.path, leg.backup.path) for leg in legs if leg.backup]
        return {
            link
            for a, b in pairs
            for link in self.ledger.failures.links(footprint(chain.source, a) & footprint(chain.source, b))
        }
