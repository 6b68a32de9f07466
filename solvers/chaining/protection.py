"""Backups: as far apart from their routes as the network allows, and pooled where availability allows."""

from collections.abc import Iterable
from functools import partial

from nfweave.models.capacity.failures import Elements
from nfweave.models.capacity.ledger import Booking
from nfweave.models.chains import Chain
from nfweave.solvers.chaining.availability import Exposure
from nfweave.solvers.chaining.legs import Leg
from nfweave.solvers.chaining.pricing import Pricing
from nfweave.solvers.chaining.records import AVOIDED, BANNED, SHUNNED
from nfweave.solvers.chaining.router import Limits, Router, marked

ANY_RISK = 1e9
"""A limit that binds nothing, but has the search keep reliable routes beside cheap ones."""
_SECONDS_PER_RIVAL = 2e-5


def both_arcs(links: Iterable[int]) -> list[int]:
    return [2 * link + way for link in links for way in (0, 1)]


class Protection:
    def __init__(self, router: Router) -> None:
        self._router = router
        self._ledger = router.ledger
        self._sharers: dict[Booking, Exposure] = {}

    def add_backups(
        self, chain: Chain, legs: list[Leg], pricing: Pricing, limits: Limits, *, shared: bool
    ) -> list[Leg]:
        """One route at a time, until the chain is available enough."""
        ledger, legs = self._ledger, list(legs)
        routes = [ledger.footprint(chain.source, leg.primary.path) for leg in legs]
        for index, (leg, route) in enumerate(zip(legs, routes, strict=True)):
            if Exposure(ledger, chain, legs).holds:
                break
            devices = ledger.failures.devices(route.union(*routes) if chain.affinity == "low" else route)
            apart = self.away_from(route, limits)._replace(
                device_marks=marked(limits.device_marks, devices, BANNED), protects=leg.primary, shared=shared
            )
            legs[index] = leg._replace(backup=self._router.book(chain, leg.primary.flow, apart, pricing))
        return legs

    def away_from(self, elements: Elements, limits: Limits) -> Limits:
        """Links are shunned first, then whatever else would fail together with `elements`."""
        failures = self._ledger.failures
        members = [failures.members[domain] for domain in failures.domains(elements)]
        sites = [site for _, its_sites, _ in members for site in its_sites]
        if self._ledger.inventory.switch_risk:
            sites += failures.sites(elements)
        queues = marked(limits.queue_marks, both_arcs(link for links, _, _ in members for link in links), AVOIDED)
        return limits._replace(
            queue_marks=marked(queues, both_arcs(failures.links(elements)), SHUNNED),
            site_marks=marked(limits.site_marks, sites, AVOIDED),
            group_marks=marked(limits.group_marks, (group for *_, groups in members for group in groups), AVOIDED),
        )

    def accept(self, chain: Chain, legs: list[Leg]) -> bool:
        """Whether the chain is available enough, and leaves so those whose pools it has joined."""
        if not chain.min_availability:
            return self._join(legs, None)
        exposure = Exposure(self._ledger, chain, legs)
        return exposure.holds and self._join(legs, exposure)

    def forget(self, legs: Iterable[Leg]) -> None:
        for leg in legs:
            if leg.backup in self._sharers:
                self._note(leg.backup, None)

    def _join(self, legs: list[Leg], exposure: Exposure | None) -> bool:
        ledger = self._ledger
        pooled = [leg.backup for leg in legs if leg.backup and leg.backup.causes]
        rivals: dict[Exposure, None] = {}
        for backup in pooled:
            for key in ledger.pool_keys(backup):
                pool = ledger.pools[key]
                # The others' figures move only if the pool is newly contested, or has a new cause.
                if pool.members <= len(pooled) + 1 or any(
                    pool.causes[cause] <= len(pooled) for cause in backup.causes or ()
                ):
                    queues = [key] if key >= 0 else ledger.instances_on(-1 - key)
                    users = (user for queue in queues for user in ledger.users[queue])
                    rivals.update((self._sharers[user], None) for user in users if user in self._sharers)
        self._router.budget.spend(_SECONDS_PER_RIVAL * len(rivals))
        if not all(rival.holds for rival in rivals):
            return False
        for backup in pooled if exposure else ():
            self._note(backup, exposure)
        return True

    def _note(self, backup: Booking, exposure: Exposure | None) -> None:
        self._ledger.on_undo(partial(self._note, backup, self._sharers.get(backup)))
        if exposure:
            self._sharers[backup] = exposure
        else:
            del self._sharers[backup]
