"""Holds a tenant's chains to its prefixes and quotas."""

from collections.abc import Sequence
from ipaddress import ip_network

from nfweave.models.capacity.ports import Prefix
from nfweave.models.chains import Chain
from nfweave.models.claims import Ends
from nfweave.models.service.answers import RejectedError
from nfweave.models.service.records import Caller
from nfweave.models.units import RATE
from nfweave.orchestrator.service.keeper import Session
from nfweave.orchestrator.store import tenants


def outside(ends: Ends, granted: Sequence[Prefix]) -> tuple[str, Prefix | None] | None:
    """The first of the chain's keys whose addresses a tenant with these prefixes may not use."""
    addresses = [*(("match.src", match.src) for match, _ in ends.forward), *ends.own]

    def within(prefix: Prefix | None) -> bool:
        bounds = (prefix.network_address, prefix.broadcast_address) if prefix else ()
        return bool(bounds) and any(all(end in each for end in bounds) for each in granted)

    return next((each for each in addresses if not within(each[1])), None)


def check_terms(session: Session, caller: Caller, name: str, chain: Chain, ends: Ends) -> None:
    if name not in session.tenants:
        if not (row := tenants.find(session.connection, name)):
            raise RejectedError("forbidden", "The tenant does not exist.")
        session.tenants[name] = row, list(map(ip_network, row.prefixes))
    (tenant, granted), books = session.tenants[name], session.books
    old = books.chains.get(chain.name)
    if stray := outside(ends, granted):
        key, prefix = stray
        inherited = key == "match.src" and not chain.match
        given = f"{prefix or 'left out, and so any address'}" + " (the site's)" * inherited
        raise RejectedError("forbidden", f"{key} is {given}, which is outside the prefixes granted to the tenant.")
    if caller.tenant and chain.priority > max(old.priority if old else 0, 0):
        raise RejectedError("forbidden", "Only an operator may raise a priority above 0.")
    if not old and tenant.max_chains is not None and books.counts[name] >= tenant.max_chains:
        raise RejectedError("forbidden", f"The tenant's quota is {tenant.max_chains:,} chains.")
    more = chain.rate_both_ways - (old.rate_both_ways if old else 0)
    if more > 0 and tenant.max_rate is not None and books.rates[name] + more > tenant.max_rate:
        used = f"{RATE.show(books.rates[name])} of its quota of {RATE.show(tenant.max_rate)}"
        raise RejectedError("forbidden", f"The tenant uses {used}, both directions together.")
