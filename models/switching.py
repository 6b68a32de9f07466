"""What steering takes of a switch."""

from collections.abc import Iterator, Sequence
from itertools import accumulate, pairwise
from math import prod

from nfweave.models.chains import Chain
from nfweave.models.edges import carries_marks
from nfweave.models.flows import HASH_BITS, HASHES
from nfweave.models.rules import ANY_PORT, Match
from nfweave.models.scenario import Scenario

WITH_PORTS = {6: "tcp", 17: "udp", 132: "sctp"}
MAX_ENDS = (1 << 16) - 1
"""The chains that one switch can classify."""
NOTE_FLOWS = 1
"""What the driver keeps of a chain on each switch, to know it again."""
FRAME_HEADER = 18
"""Ethernet and one VLAN tag."""
_NSH, _LABELS, _TUNNEL = 8, 8, 97


def masks(low: int, high: int, bits: int) -> Iterator[tuple[int, int]]:
    """The fewest (value, mask) pairs that cover range(low, high) of a field."""
    while low < high:
        size = min(low & -low or 1 << bits, 1 << (high - low).bit_length() - 1)
        yield low, (1 << bits) - size
        low += size


def hash_ranges(shares: Sequence[float]) -> list[tuple[int, int]]:
    """The flow hashes that each of a chain's routes takes."""
    sums = list(accumulate(shares))
    return list(pairwise([0, *(round(HASHES * each / sums[-1]) for each in sums)]))


def hash_masks(low: int, high: int) -> Iterator[tuple[int, int]]:
    """For a bucket, over the bits of the flow hash that vary."""
    step = HASHES >> HASH_BITS
    return masks(-(-low // step), -(-high // step), HASH_BITS)


def port_protocols(match: Match) -> tuple[int, ...] | None:
    """The protocols whose ports it looks at. None if it takes any port."""
    if match.port_ranges == (ANY_PORT, ANY_PORT):
        return None
    return (6, 17) if match.proto is None else (match.proto,) if match.proto in WITH_PORTS else ()


def match_flows(match: Match) -> int:
    """How many OpenFlow matches it takes."""
    protocols = port_protocols(match)
    sides = (len(list(masks(low, high + 1, 16))) for low, high in match.port_ranges)
    return len(match.families) * (1 if protocols is None else len(protocols) * prod(sides))


def end_flows(claimed: Sequence[tuple[Match, bool]], routes: int, *, two_way: bool) -> int:
    """The most that one end of a chain takes, its paths aside: to classify, answer, take errors and pick a route."""
    errors = {(version, match.dst) for match, _ in claimed for version in match.families} if two_way else ()
    picking = min(routes * (2 * HASH_BITS - 2), 1 << HASH_BITS) if routes > 1 else 1
    return sum(match_flows(match) + answers for match, answers in claimed) + 2 * len(errors) + picking


def mtu_needed(chain: Chain, scenario: Scenario) -> int:
    """Hosts send full-size packets, whatever the chain says that they usually send."""
    frame = max(scenario.network.host_mtu + FRAME_HEADER, chain.traffic.packet_size[-1][0])
    blocks = (block.type for name in chain.functions for block in scenario.functions[name].blocks or ())
    return frame + _NSH + _LABELS * carries_marks(chain) + _TUNNEL * list(blocks).count("encapsulate")
