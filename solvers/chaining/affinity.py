"""Rules on which devices and sites a chain may use."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import partial
from itertools import combinations

from nfweave.models.capacity.accounts import NONE
from nfweave.models.capacity.ledger import Booking, Ledger
from nfweave.models.chains import Chain
from nfweave.solvers.chaining.legs import Leg


def hosts(ledger: Ledger, booking: Booking) -> list[int]:
    """The device under each function."""
    return [device for device in ledger.accounts.queues["device"][booking.path].tolist() if device != NONE]


def has_rules(chain: Chain) -> bool:
    return bool(chain.affinity or chain.anti_affinity or chain.pin or chain.avoid)


class Affinities:
    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._groups: dict[str, Counter[int]] = defaultdict(Counter)

    def closed_to(self, chain: Chain) -> list[int]:
        """The devices that others of its anti-affinity group use."""
        group = chain.anti_affinity and chain.anti_affinity.group
        return list(self._groups[group]) if group else []

    def post(self, chain: Chain, legs: Sequence[Leg], sign: int) -> None:
        if chain.anti_affinity and (group := chain.anti_affinity.group):
            devices = Counter(each for leg in legs for booking in leg.bookings for each in hosts(self._ledger, booking))
            self._groups[group] = self._groups[group] + devices if sign > 0 else self._groups[group] - devices
            self._ledger.on_undo(partial(self.post, chain, legs, -sign))

    def kept(self, chain: Chain, legs: Sequence[Leg]) -> bool:
        """For routes that were chosen without regard to the rules."""
        routes = [set(hosts(self._ledger, leg.primary)) for leg in legs]
        for leg, own in zip(legs, routes, strict=True):
            taken = own.union(*routes) if chain.affinity == "low" else own
            if leg.backup and taken.intersection(hosts(self._ledger, leg.backup)):
                return False
        if chain.affinity == "low" and any(one & other for one, other in combinations(routes, 2)):
            return False
        return not has_rules(chain) or all(self._allows(chain, booking) for leg in legs for booking in leg.bookings)

    def _allows(self, chain: Chain, booking: Booking) -> bool:
        ledger, devices = self._ledger, hosts(self._ledger, booking)
        names = ledger.inventory.sites
        passed = [names[site] for site in ledger.failures.sites(ledger.footprint(chain.source, booking.path))]
        sites = [names[site] for site in ledger.tables.groups["site"][ledger.accounts.devices["group"][devices]]]
        separate = chain.anti_affinity.functions if chain.anti_affinity else ()
        apart = [device for name, device in zip(chain.functions, devices, strict=True) if name in separate]
        return (
            (chain.affinity != "high" or len(set(devices)) <= 1)
            and len(set(apart)) == len(apart)
            and set(devices).isdisjoint(self.closed_to(chain))
            and set(passed).isdisjoint(chain.avoid)
            and all(
                site in (chain.pin or {}).get(name, [site]) for name, site in zip(chain.functions, sites, strict=True)
            )
        )
