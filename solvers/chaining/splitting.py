"""The routes of a chain that is split by flow hash."""

from collections.abc import Sequence
from fractions import Fraction

from nfweave.models.capacity.failures import Elements
from nfweave.models.chains import MAX_ROUTES, Chain
from nfweave.models.units import round_digits
from nfweave.solvers.chaining.legs import Leg, share_units
from nfweave.solvers.chaining.pricing import Pricing
from nfweave.solvers.chaining.protection import both_arcs
from nfweave.solvers.chaining.records import BANNED, COUNTED, SHUNNED
from nfweave.solvers.chaining.router import Limits, Router, flow_of, marked

_SMALLEST_PIECE = 16
"""In search of room, a route may shrink to this much less than an equal share."""
_SMALLEST_THRIFTY_PIECE = 3
"""And only this much in search of a lower cost, which would otherwise shred chains to fill every gap."""


class Splitter:
    """Equal shares where they fit, and otherwise the largest that do. Pieces are in `share_units`."""

    def __init__(self, router: Router, chain: Chain, pricing: Pricing, limits: Limits) -> None:
        self._router = router
        self._ledger = router.ledger
        self._chain = chain
        self._pricing = pricing
        self._limits = limits
        self._whole = share_units(chain)

    def legs(self, fewest: int) -> list[Leg] | None:
        """`fewest` equal shares would fit an empty network. Routes found before a failure may stay booked."""
        chain, count = self._chain, max(fewest, self._chain.split)
        equal = -(-self._whole // count)
        smallest = (
            equal // (_SMALLEST_THRIFTY_PIECE if self._limits.quick else _SMALLEST_PIECE) if fewest > 1 else equal
        )
        pieces = [self._whole] * (self._pricing.fill and chain.split == 1) + [equal]
        if chain.max_latency and fewest > 1 and not self._limits.hasty:
            # Pieces that are as large as the bound allows leave no slack for the links that they share.
            pieces += [-(-self._whole // more) for more in dict.fromkeys((count + 1, 2 * count))]
        for piece in pieces[:-1]:
            with self._ledger.trial() as trial:
                if legs := self._cut(piece, smallest):
                    trial.keep()
                    return legs
        return self._cut(pieces[-1], smallest)

    def beside(self, kept: list[Leg], shares: Sequence[Fraction]) -> list[Leg]:
        """The `kept` routes and one more for each share, or none."""
        chain, legs = self._chain, list(kept)
        for share in shares:
            used = frozenset().union(*(self._ledger.footprint(chain.source, leg.primary.path) for leg in legs))
            if not (found := self._router.book(chain, flow_of(chain, share), self._beside(legs, used), self._pricing)):
                return []
            legs.append(Leg(share, found))
        return legs

    def _cut(self, piece: int, smallest: int) -> list[Leg] | None:
        chain, left = self._chain, self._whole
        legs: list[Leg] = []
        used: Elements = frozenset()
        while left:
            piece = min(piece, left)
            share, limits = Fraction(piece, self._whole), self._beside(legs, used)
            if share < 1 and (booking := self._router.book(chain, flow_of(chain, share), limits, self._pricing)):
                legs.append(Leg(share, booking))
                left -= piece
                if chain.min_availability or chain.affinity == "low":
                    used |= self._ledger.footprint(chain.source, booking.path)
            else:
                piece = self._largest_piece(smallest, piece, limits)
            if left and (not piece or len(legs) == MAX_ROUTES):
                return None
        return legs

    def _largest_piece(self, smallest: int, too_large: int, limits: Limits) -> int:
        """To three digits; or 0 if not even the smallest has a route."""

        def fits(piece: int) -> bool:
            flow = flow_of(self._chain, Fraction(piece, self._whole))
            return self._router.find(self._chain, flow, limits, self._pricing) is not None

        largest = round_digits(smallest, 2, up=False) if smallest < too_large else 0
        if not (largest and fits(largest)):
            return 0
        while True:
            middle = max(round_digits((largest + too_large) / 2, 3, up=False), round_digits(largest + 1, 3, up=True))
            if middle >= too_large:
                return largest
            largest, too_large = (middle, too_large) if fits(middle) else (largest, middle)

    def _beside(self, legs: list[Leg], used: Elements) -> Limits:
        """Limits for one more route, where the others depend on `used`."""
        chain, limits, failures = self._chain, self._limits, self._ledger.failures
        queues = marked(limits.queue_marks, both_arcs(failures.links(used)), COUNTED)
        if len(legs) < chain.split:
            # A split that was asked for is of use only if its routes differ.
            steps = [queue for leg in legs for queue in leg.primary.path.tolist()]
            own = [queue for queue in steps if queue >= self._ledger.arc_count]
            queues = marked(queues, own, BANNED) if own else marked(queues, steps, SHUNNED)
        devices = marked(limits.device_marks, failures.devices(used), BANNED if chain.affinity == "low" else COUNTED)
        return limits._replace(
            risk=limits.risk - failures.risk(used),
            queue_marks=queues,
            device_marks=devices,
            site_marks=marked(limits.site_marks, failures.sites(used), COUNTED),
        )
