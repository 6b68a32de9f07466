"""What a tenant is told when its NAT is short of ports."""

from collections.abc import Callable, Collection
from ipaddress import IPv4Address

from nfweave.models.connections import ICMP, TCP
from nfweave.models.drivers import Event
from nfweave.models.rules import NAT_PORTS_PER_ADDRESS
from nfweave.models.stocks import Pool
from nfweave.state.nat.lease import Lease
from nfweave.state.nat.tenancy import Tenancy

QUIET_SECONDS = {"no_ports": 10, "ports_low": 600}
_LOW = NAT_PORTS_PER_ADDRESS // 10


class Alerts:
    def __init__(self, emit: Callable[[Event], None]) -> None:
        self._emit = emit

    def refused(self, tenancy: Tenancy, wanting: Collection[Pool], now: float, *, away: bool) -> None:
        cause = "the store is away" if away else _cause([tenancy.leases[pool] for pool in wanting])
        self._tell(tenancy, "no_ports", f"new flows are dropped, as no leased port is left and {cause}", now)

    def renewed(self, tenancy: Tenancy, lease: Lease, now: float) -> None:
        if tenancy.terms and lease.holding.held and lease.within_reach < _LOW:
            self._tell(tenancy, "ports_low", f"under a tenth of {_named(lease.pool)} are left", now)

    def _tell(self, tenancy: Tenancy, kind: str, text: str, now: float) -> None:
        if now >= tenancy.quiet.get(kind, now):
            tenancy.quiet[kind] = now + QUIET_SECONDS[kind]
            where = {"instance": tenancy.instance, "block": "translate_source"}
            self._emit(Event("alert", tenancy.chain, where | {"kind": kind, "key": None, "text": text}))


def _cause(leases: list[Lease]) -> str:
    if any(lease.unanswered for lease in leases):
        return "the store does not renew the lease"
    if not all(lease.open for lease in leases):
        return "the store has started again, and waits to hear which ports are in use"
    if spent := next((lease for lease in leases if lease.within_reach < _LOW), None):
        return f"{_named(spent.pool)} are used up. Give `public` a wider prefix"
    return "they open faster than ports are leased. Reserve more `flows`"


def _named(pool: Pool) -> str:
    protocol = {TCP: "TCP", ICMP: "ICMP"}.get(pool.proto, "UDP")
    return f"the {protocol} ports of {IPv4Address(pool.address)}"
