"""NAT ports that chains have reserved on public addresses."""

from collections import Counter
from ipaddress import IPv4Network, IPv6Network

from nfweave.models.chains import Chain
from nfweave.models.rules import NAT_PORTS_PER_ADDRESS

Prefix = IPv4Network | IPv6Network


def public_prefix(chain: Chain) -> Prefix | None:
    return chain.config.nat.public if chain.config and chain.config.nat else None


class Ports:
    """Prefixes nest, so ports on a prefix also count against every prefix that holds it."""

    def __init__(self) -> None:
        self._within: Counter[Prefix] = Counter()

    def free(self, public: Prefix) -> int:
        return min(each.num_addresses * NAT_PORTS_PER_ADDRESS - self._within[each] for each in _holders(public))

    def post(self, public: Prefix, ports: int) -> None:
        for prefix in _holders(public):
            self._within[prefix] += ports

    @property
    def reserved(self) -> dict[Prefix, int]:
        return {prefix: ports for prefix, ports in self._within.items() if ports}

    @property
    def empty(self) -> bool:
        return not self.reserved


def _holders(prefix: Prefix) -> list[Prefix]:
    return [prefix.supernet(step) for step in range(prefix.prefixlen + 1)]
