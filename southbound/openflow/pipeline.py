"""The tables of a switch, and what the compiler needs to know of its ports. docs/internals/steering.md explains."""

from collections.abc import Mapping
from enum import IntEnum
from ipaddress import IPv4Address, IPv6Address
from typing import NamedTuple

from nfweave.models.flows import HASH_BITS
from nfweave.models.switching import MAX_ENDS
from nfweave.southbound.openflow.entries import Action, Output, Set

SLOTS = range(1, MAX_ENDS + 1)
"""Each chain that a switch classifies has one. It is a priority in two tables, which is what limits it."""
PORTS = range(1, 0xFF00)
"""Open vSwitch's own range. Two of them make a group's id."""

IPV4, ARP, IPV6, LLDP, NSH_TYPE = 0x0800, 0x0806, 0x86DD, 0x88CC, 0x894F
PROBE = 2
"""NSH's O bit, within `nsh_flags`."""
OUTER_SRC, OUTER_DST = 0x026E_6677_0001, 0x026E_6677_0002
"""Locally administered. Nothing is forwarded by them."""

OWNER, HASH, PORT_BYTES, CARRY = "reg0", "reg1", "reg2", "reg3"
FENCED = 1 << 32
"""In `metadata`, with the id of a path that ends at a fence. A classifier's tags are lower."""


class Table(IntEnum):
    ADMIT = 0
    TRUSTED = 1
    CLASSIFY = 2
    ERROR_LAST = 3
    ERROR_FIRST = 4
    NEIGHBOUR = 5
    ANSWER = 6
    PORTS = 10
    HASH = 11
    """And the next HASH_BITS - 1."""
    ENCAP = 20
    PATH = 21
    EXIT = 22
    DELIVER = 23


PURPOSES: Mapping[int, str] = {
    Table.ADMIT: "admit",
    Table.TRUSTED: "trusted",
    Table.CLASSIFY: "classify",
    Table.ERROR_LAST: "errors",
    Table.ERROR_FIRST: "errors",
    Table.NEIGHBOUR: "neighbours",
    Table.ANSWER: "answer",
    Table.PORTS: "ports",
    **{Table.HASH + bit: "hash" for bit in range(HASH_BITS)},
    Table.ENCAP: "encap",
    Table.PATH: "path",
    Table.EXIT: "exit",
    Table.DELIVER: "deliver",
}
"""Every table that is used. A packet that matches nothing in one is dropped."""

COUNTING = (Table.CLASSIFY, Table.ERROR_FIRST)
"""A chain's packets are the sum of its flows here, whose matches do not depend on its paths."""


class Edge(NamedTuple):
    """The port that a site's hosts are on."""

    port: int
    next_hop: int
    """The MAC address that packets are delivered to."""
    mac: int
    """The switch's own."""
    gateways: tuple[IPv4Address | IPv6Address, ...] = ()
    mtu: int = 1500

    @property
    def delivery(self) -> tuple[Action, ...]:
        return Set("eth_src", self.mac), Set("eth_dst", self.next_hop), Output(self.port)

    @property
    def answers_ipv6(self) -> bool:
        """Only Open vSwitch's userspace datapath can, so it is left out unless a gateway asks for it."""
        return any(each.version == 6 for each in self.gateways)


class Ports(NamedTuple):
    """One switch's port numbers. A link or device that is left out is as one with no carrier."""

    links: Mapping[str, int]
    devices: Mapping[str, int]
    hosts: Edge | None = None


def meters_of(slot: int) -> range:
    """Bits and packets forward, then bits and packets on the way back."""
    return range(4 * slot - 3, 4 * slot + 1)


def service_index(position: int) -> int:
    return 255 - position
