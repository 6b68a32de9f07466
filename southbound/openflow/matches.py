"""A chain's match, as OpenFlow's."""

from collections.abc import Iterator
from ipaddress import IPv4Network, IPv6Network
from itertools import product

from nfweave.models.connections import ICMPV6
from nfweave.models.rules import Match
from nfweave.models.switching import WITH_PORTS, masks, port_protocols
from nfweave.southbound.openflow.entries import FIELDS, Flow, Is, Set
from nfweave.southbound.openflow.pipeline import ARP, IPV4, IPV6, Table

UNFRAGMENTED = Is("ip_frag", 0, 1)

Prefix = IPv4Network | IPv6Network


def masked(field: str, value: int, mask: int) -> tuple[Is, ...]:
    if not mask:
        return ()
    return (Is(field, value, None if mask == (1 << FIELDS[field].bits) - 1 else mask),)


def family(version: int) -> Is:
    return Is("eth_type", IPV4 if version == 4 else IPV6)


def within(field: str, prefix: Prefix | None) -> tuple[Is, ...]:
    return masked(field, int(prefix.network_address), int(prefix.netmask)) if prefix else ()


def terms_of(match: Match) -> Iterator[tuple[Is, ...]]:
    """Matches that share no packet, and together take all of its own."""
    for version in match.families:
        addresses = (
            family(version),
            *within(f"ipv{version}_src", match.src),
            *within(f"ipv{version}_dst", match.dst),
        )
        if (protocols := port_protocols(match)) is None:
            yield addresses if match.proto is None else (*addresses, Is("ip_proto", match.proto))
            continue
        sources, targets = (masks(low, high + 1, 16) for low, high in match.port_ranges)
        for protocol, source, target in product(protocols, sources, targets):
            name = WITH_PORTS[protocol]
            ports = *masked(f"{name}_src", *source), *masked(f"{name}_dst", *target)
            # A switch takes a fragment's ports to be 0, which may be another chain's.
            yield *addresses, Is("ip_proto", protocol), UNFRAGMENTED, *ports


def neighbour_message(kind: int) -> tuple[Is, ...]:
    return Is("eth_type", IPV6), Is("ip_proto", ICMPV6), Is("icmpv6_type", kind), Is("icmpv6_code", 0)


def asking_for(prefix: Prefix, priority: int = 100) -> Flow:
    """The flow that has the switch answer for these addresses."""
    if prefix.version == 4:
        return Flow(Table.NEIGHBOUR, priority, (Is("eth_type", ARP), *within("arp_tpa", prefix)), goto=Table.ANSWER)
    match = *neighbour_message(135), *within("ipv6_nd_target", prefix)
    # The target's MAC can be set only by a flow that matches an advertisement.
    return Flow(Table.NEIGHBOUR, priority, match, (Set("icmpv6_type", 136),), Table.ANSWER)
