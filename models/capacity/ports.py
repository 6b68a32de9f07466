"""NAT ports that chains have reserved on public addresses."""

from collections import Counter
from ipaddress import IPv4Network, IPv6Network

from nfweave.models.chains import Chain
from nfweave.models.rules import NAT_PORTS_PER_ADDRESS

Prefix = IPv4Network | IPv6Network
_Key = tuple[type[Prefix], int, int]
"""A prefix as its type, its free bits and the others. The library's own are slow to make and to hash."""


def public_prefix(chain: Chain) -> Prefix | None:
    return chain.config.nat.public if chain.config and chain.config.nat else None


class Ports:
    """Prefixes nest, so ports on a prefix also count against every prefix that holds it."""

    def __init__(self) -> None:
        self._within: Counter[_Key] = Counter()

    def free(self, public: Prefix) -> int:
        return min((NAT_PORTS_PER_ADDRESS << each[1]) - self._within[each] for each in _holders(public))

    def post(self, public: Prefix, ports: int) -> None:
        for prefix in _holders(public):
            self._within[prefix] += ports

    @property
    def reserved(self) -> dict[Prefix, int]:
        return {
            kind((top << free_bits, kind(0).max_prefixlen - free_bits)): ports
            for (kind, free_bits, top), ports in self._within.items()
            if ports
        }

    @property
    def empty(self) -> bool:
        return not any(self._within.values())


def _holders(prefix: Prefix) -> list[_Key]:
    kind, first, width = type(prefix), int(prefix.network_address), prefix.max_prefixlen
    return [(kind, free_bits, first >> free_bits) for free_bits in range(width - prefix.prefixlen, width + 1)]
