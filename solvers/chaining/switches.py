"""What the switches could steer: the MTU, the ranges of ids, and the room in their tables."""

from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

from nfweave.models.capacity.accounts import NONE
from nfweave.models.capacity.ledger import Booking, Ledger
from nfweave.models.chains import Chain
from nfweave.models.claims import ends_of, fence_of, rewrites_of
from nfweave.models.holdings import PATH_IDS, POSITIONS
from nfweave.models.plan import Binding
from nfweave.models.switching import MAX_ENDS, NOTE_FLOWS, end_flows, mtu_needed
from nfweave.solvers.chaining.legs import Admitted, Leg


class Snag(NamedTuple):
    binding: Binding
    cause: str
    site: str | None = None
    """A full switch that another route might avoid."""


class Switches:
    """Flows are counted only if the topology limits them."""

    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._scenario = ledger.inventory.scenario
        self._size = self._scenario.network.switch_table_size
        self._flows: Counter[str] = Counter()
        self._ends: Counter[str] = Counter()
        self._paths = 0
        self._lenient = False
        self._snagged = False
        """Until they have stopped some chain, there is nothing to blame them for."""

    def room(self) -> dict[str, int] | None:
        """Free flows by site, or None if there is no limit."""
        size = self._size
        return None if size is None else {site: size - self._flows[site] for site in self._scenario.network.sites}

    def post(self, chain: Chain, legs: Sequence[Leg], sign: int) -> None:
        self._paths += sign * _paths(chain, legs)
        for site in _ends(chain):
            self._ends[site] += sign
        for site, flows in self._taken(chain, legs).items() if self._size is not None else ():
            self._flows[site] += sign * flows
        self._ledger.on_undo(partial(self.post, chain, legs, -sign))

    def bars(self, chain: Chain) -> Snag | None:
        """What stops the chain on any route."""
        network = self._scenario.network
        if network.link_mtu and (needed := mtu_needed(chain, self._scenario)) > network.link_mtu:
            cause = f"its largest packets need an MTU of {needed:,} inside NSH, and link_mtu is {network.link_mtu:,}"
            return Snag("mtu", cause)
        for site in _ends(chain):
            if self._ends[site] >= MAX_ENDS:
                return Snag("switch_tables", f"the switch at '{site}' has meters for {MAX_ENDS:,} chains, all in use")
        return None

    def snag(self, chain: Chain, legs: Sequence[Leg]) -> Snag | None:
        """What stops it on these."""
        snag = None if self._lenient else self._snag(chain, legs)
        self._snagged |= snag is not None
        return snag

    def _snag(self, chain: Chain, legs: Sequence[Leg]) -> Snag | None:
        for place, block, _ in rewrites_of(chain, self._scenario) if len(legs) > 1 else ():
            if block in ("encapsulate", "decapsulate"):
                cause = f"'{chain.functions[place]}' hides the ports that flows are split by"
                return Snag("steering", f"it takes {len(legs)} routes, but {cause}")
        for booking in (each for leg in legs for each in leg.bookings if len(each.path) >= POSITIONS):
            if (steps := len(self._rules(chain, booking)) - 1) >= POSITIONS:
                return Snag("steering", f"its route has {steps} links and visits, and NSH can count {POSITIONS - 1}")
        if self._paths + _paths(chain, legs) > len(PATH_IDS):
            return Snag("switch_tables", f"all of NSH's {len(PATH_IDS):,} path ids are in use")
        for site, flows in self._taken(chain, legs).items() if self._size is not None else ():
            if flows > (free := max((self._size or 0) - self._flows[site], 0)):
                cause = f"has {free:,} flows left of its switch_table_size, and {flows:,} are needed"
                return Snag("switch_tables", f"the switch at '{site}' {cause}", site)
        return self.bars(chain)

    def blame(self, admit: Callable[[], Admitted | None]) -> Snag | None:
        """What the switches have against a chain that `admit` could otherwise book."""
        if not self._snagged:
            return None
        self._lenient = True
        try:
            with self._ledger.trial():
                admitted = admit()
        finally:
            self._lenient = False
        return self.snag(admitted.chain, admitted.legs) if admitted else None

    def _rules(self, chain: Chain, booking: Booking) -> list[str]:
        """The site of each rule of one direction: one where it starts or arrives, and one for each visit."""
        ledger, sites, previous = self._ledger, [chain.source], NONE
        devices = ledger.accounts.queues["device"][booking.path].tolist()
        for queue, device in zip(booking.path.tolist(), devices, strict=True):
            if device == NONE:
                sites.append(ledger.inventory.sites[ledger.tables.arcs["head"][queue]])
            elif device != previous:
                sites.append(sites[-1])
            previous = device
        return sites

    def _taken(self, chain: Chain, legs: Sequence[Leg]) -> Counter[str]:
        walks = [self._rules(chain, booking) for leg in legs for booking in leg.bookings]
        two_way, ends = chain.rate_back > 0, ends_of(chain, self._scenario)
        taken = Counter(site for walk in walks for site in walk * (1 + two_way))
        taken.update(dict.fromkeys(taken, NOTE_FLOWS))
        taken[chain.source] += end_flows(ends.forward, len(legs), two_way=two_way)
        for site in {walk[-1] for walk in walks} if two_way else ():
            taken[site] += end_flows(ends.back, len(legs), two_way=True)
        if fence := fence_of(chain, self._scenario):
            taken.update([site for walk in walks for site in (walk[-1], *[chain.source] * two_way)] * (len(fence) + 1))
        return taken


def _ends(chain: Chain) -> set[str]:
    return {chain.source, *chain.exits} if chain.rate_back else {chain.source}


def _paths(chain: Chain, legs: Sequence[Leg]) -> int:
    return sum(2 if leg.backup else 1 for leg in legs) * (2 if chain.rate_back else 1)
