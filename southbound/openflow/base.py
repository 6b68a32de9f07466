"""The flows that a switch holds whatever its chains."""

from collections.abc import Iterator
from functools import cache
from ipaddress import ip_network
from itertools import product

from nfweave.models.connections import ICMP, ICMPV6
from nfweave.models.flows import HASH_BITS, SPREAD
from nfweave.southbound.openflow.entries import CONTROLLER, Decap, Flow, Is, Move, Output, Program, Set
from nfweave.southbound.openflow.matches import UNFRAGMENTED, asking_for, neighbour_message
from nfweave.southbound.openflow.pipeline import (
    ARP,
    CARRY,
    HASH,
    IPV4,
    IPV6,
    LLDP,
    NSH_TYPE,
    PORT_BYTES,
    PROBE,
    Edge,
    Ports,
    Table,
)

_ANY_WAY_OUT = Set("in_port_nxm", 0)
"""A switch will not send a packet back where it came from, and paths often do."""
_MULTICAST = 1 << 40
_ERRORS = ((IPV4, ICMP, "icmpv4_type", (3, 11, 12)), (IPV6, ICMPV6, "icmpv6_type", (1, 2, 3, 4)))
_ROUTER_SOLICITED_OVERRIDE = 0xE000_0000
_TARGET_ADDRESS_OPTION = 2


def base_program(ports: Ports) -> Program:
    """A site with no hosts only forwards, so it gets few of them."""
    nsh = Is("eth_type", NSH_TYPE)
    trusted = (*ports.links.values(), *ports.devices.values(), CONTROLLER)
    flows = [
        *(Flow(Table.ADMIT, 100, (Is("in_port", port),), goto=Table.TRUSTED) for port in dict.fromkeys(trusted)),
        Flow(Table.TRUSTED, 100, (Is("eth_type", LLDP),), (Output(CONTROLLER),)),
        Flow(Table.TRUSTED, 100, (nsh, Is("vlan_vid", 0)), (_ANY_WAY_OUT,), Table.PATH),
        Flow(Table.EXIT, 200, (nsh, Is("nsh_flags", PROBE, PROBE)), (Output(CONTROLLER),)),
    ]
    if edge := ports.hosts:
        flows += [
            # If the wiring gives the hosts' port another use too, it is still not trusted.
            Flow(Table.ADMIT, 200, (Is("in_port", edge.port),), (_ANY_WAY_OUT,), Table.CLASSIFY),
            Flow(Table.CLASSIFY, 300, (Is("eth_dst", _MULTICAST, _MULTICAST),)),
            *_errors(),
            *_neighbours(edge),
            *hash_flows(),
            Flow(Table.EXIT, 100, (nsh,), (Decap(), Decap()), Table.DELIVER),
            *(Flow(Table.DELIVER, 100, (Is("eth_type", family),), edge.delivery) for family in (IPV4, IPV6)),
        ]
    return Program(tuple(flows))


def _errors() -> Iterator[Flow]:
    for family, protocol, field, types in _ERRORS:
        for each in types:
            match = Is("eth_type", family), Is("ip_proto", protocol), Is(field, each)
            yield Flow(Table.CLASSIFY, 10, match, goto=Table.ERROR_LAST)


def _neighbours(edge: Edge) -> Iterator[Flow]:
    """Requests are turned into their own answers."""
    back = Move("eth_src", "eth_dst", 48), Set("eth_src", edge.mac)
    request = Is("eth_type", ARP), Is("arp_op", 1)
    reply = (
        Set("arp_op", 2),
        Move("arp_sha", "arp_tha", 48),
        Set("arp_sha", edge.mac),
        Move("arp_tpa", CARRY, 32),
        Move("arp_spa", "arp_tpa", 32),
        Move(CARRY, "arp_spa", 32),
    )
    yield Flow(Table.CLASSIFY, 400, request, goto=Table.NEIGHBOUR)
    yield Flow(Table.CLASSIFY, 400, neighbour_message(135), goto=Table.NEIGHBOUR)
    yield Flow(Table.ANSWER, 100, request, (*back, *reply, Output(edge.port)))
    for gateway in edge.gateways:
        yield asking_for(ip_network(gateway), priority=200)
    if edge.answers_ipv6:
        advert = (
            Move("ipv6_src", "ipv6_dst", 128),
            Move("ipv6_nd_target", "ipv6_src", 128),
            Set("nd_reserved", _ROUTER_SOLICITED_OVERRIDE),
            Set("nd_options_type", _TARGET_ADDRESS_OPTION),
            Set("ipv6_nd_tll", edge.mac),
        )
        yield Flow(Table.ANSWER, 100, neighbour_message(136), (*back, *advert, Output(edge.port)))
        # Duplicate address detection comes from no address, so there is none to answer to.
        yield Flow(Table.ANSWER, 200, (Is("eth_type", IPV6), Is("ipv6_src", 0)))


@cache
def hash_flows() -> tuple[Flow, ...]:
    """FlowKey.flow_hash(), by long multiplication: each table takes a bit of both ports, and gives one of the hash."""
    flows = [Flow(Table.PORTS, 0, (), goto=Table.ENCAP)]
    for family, (protocol, name) in product((IPV4, IPV6), ((6, "tcp"), (17, "udp"))):
        match = Is("eth_type", family), Is("ip_proto", protocol), UNFRAGMENTED
        low_bytes = Move(f"{name}_src", PORT_BYTES, HASH_BITS), Move(f"{name}_dst", PORT_BYTES, HASH_BITS, HASH_BITS)
        flows.append(Flow(Table.PORTS, 100, match, low_bytes, Table.HASH))
    carries = {0}
    for bit in range(HASH_BITS):
        left = (1 << HASH_BITS - bit) - 1
        following = Table.HASH + bit + 1 if left > 1 else Table.ENCAP
        totals = set()
        for carry, source, target in product(sorted(carries), (0, 1), (0, 1)):
            total = carry + SPREAD * (source + target) & left
            totals.add(total)
            # The last table's total is still in the register: all but its lowest bit is the carry.
            terms = (
                Is(PORT_BYTES, (source | target << HASH_BITS) << bit, (1 | 1 << HASH_BITS) << bit),
                Is(CARRY, carry << 1, left << 1),
            )
            flows.append(Flow(Table.HASH + bit, 100, terms, (Set(CARRY, total), Move(CARRY, HASH, 1, bit)), following))
        carries = {total >> 1 for total in totals}
    return tuple(flows)
