"""How often all of a chain's routes, or their backups, are up.

A shared backup is sure of its room only while nothing else calls on its pools. So it is counted on if no
*rival* has failed, a rival being anything whose failure calls on those pools, and if its own route has had
only one failure. That makes the figure a lower bound. So does the product over several protected routes,
which tend to be up together. Otherwise it is exact.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass

from nfweave.models.capacity.failures import Elements
from nfweave.models.capacity.ledger import Ledger
from nfweave.models.chains import Chain
from nfweave.solvers.chaining.legs import Leg

ROUNDING = 1e-13


@dataclass(frozen=True, slots=True)
class _Protected:
    route: Elements
    backup: Elements
    pools: list[int]


class Exposure:
    """What one chain's routes depend on. Only the rivals change while it stays admitted."""

    def __init__(self, ledger: Ledger, chain: Chain, legs: Iterable[Leg]) -> None:
        self._ledger = ledger
        self.asked = (chain.min_availability or 0) - ROUNDING
        self._vital: Elements = frozenset()
        self._protected = []
        for leg in legs:
            route = ledger.footprint(chain.source, leg.primary.path)
            backup = ledger.footprint(chain.source, leg.backup.path) if leg.backup else route
            self._vital |= route & backup
            if leg.backup:
                self._protected.append(
                    _Protected(route, backup, ledger.pool_keys(leg.backup) if leg.backup.causes else [])
                )

    def availability(self) -> float:
        failures, pools, vital = self._ledger.failures, self._ledger.pools, self._vital
        up = math.exp(-failures.risk(vital))
        for each in self._protected:
            route, needed = each.route - vital, each.backup - vital
            route_up = math.exp(-failures.risk(route))
            called = 1 - route_up
            if contested := [pools[key].causes for key in each.pools if pools[key].members > 1]:
                needed = needed.union(*contested) - each.route - vital
                called = route_up * failures.odds_of_one(route)
            up *= route_up + called * math.exp(-failures.risk(needed))
        return up

    @property
    def holds(self) -> bool:
        return self.availability() >= self.asked
