"""A flow's state in a form that every kind of device understands, so that it can move between kinds."""

from collections.abc import Mapping
from ipaddress import IPv4Address, IPv6Address
from typing import NamedTuple

from nfweave.models.rules import Match

HASHES = 1 << 16
HASH_BITS = 8
"""Only the hash's highest bits vary."""
SPREAD = 157  # near 256 over the golden ratio, so neighbouring ports land far apart

BRANCH_MEMORY = " branches"
"""The instance by which a server remembers the branches that each flow took. No scenario's name starts with a space."""

Address = IPv4Address | IPv6Address


class FlowKey(NamedTuple):
    src: Address
    dst: Address
    proto: int
    src_port: int
    dst_port: int

    def mirrored(self) -> "FlowKey":
        return FlowKey(self.dst, self.src, self.proto, self.dst_port, self.src_port)

    def flow_hash(self) -> int:
        """What picks the flow's route. Only the ports' low bytes count, and a NAT keeps those, so both ends agree."""
        return ((self.src_port + self.dst_port) * SPREAD & 0xFF) << 8 if self.proto in (6, 17) else 0

    def fits(self, match: Match) -> bool:
        return (
            (match.src is None or self.src in match.src)
            and (match.dst is None or self.dst in match.dst)
            and match.proto in (None, self.proto)
            and (match.src_port is None or match.src_port[0] <= self.src_port <= match.src_port[1])
            and (match.dst_port is None or match.dst_port[0] <= self.dst_port <= match.dst_port[1])
        )


class FlowRecord(NamedTuple):
    """What one function knows of one flow."""

    key: FlowKey
    """The header of a forward packet as it reaches the function."""
    hash: int
    """Below HASHES: what the classifier chose the flow's route by."""
    version: int
    """Rises with each change, and travels with the record. Of two copies, the higher is kept."""
    state: Mapping[str, int | str]
    """A firewall's has `opened` (`forward` or `reverse`), and a NAT's has `address` and `port`."""
