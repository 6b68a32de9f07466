"""The life of a connection, as every firewall and NAT follows it. TCP's states come from flags alone."""

from enum import IntEnum

from nfweave.models.units import MINUTE

ICMP, TCP, ICMPV6 = 1, 6, 58

OPEN_TIMEOUT = 124 * MINUTE  # RFC 5382
TRANSITORY_TIMEOUT = 4 * MINUTE  # RFC 5382
ICMP_TIMEOUT = MINUTE  # RFC 5508
OTHER_TIMEOUT = 5 * MINUTE  # RFC 4787


class State(IntEnum):
    """A record has the name in lower case. A flow that is not TCP is always ESTABLISHED."""

    ESTABLISHED = 0
    SYN_SENT = 1
    SYN_RECEIVED = 2
    PICKED_UP = 3
    OPENER_DONE = 4
    RESPONDER_DONE = 5
    CLOSED = 6
    RESET = 7


class Segment(IntEnum):
    SYN = 0
    SYN_ACK = 1
    ACK = 2
    FIN = 3
    RST = 4


OPEN_STATES = frozenset({State.ESTABLISHED, State.OPENER_DONE, State.RESPONDER_DONE})
NO_FLOW = State.RESET
"""The state whose transitions open a flow."""

FLAG_MASK = 0x17
SEGMENTS = {0x02: Segment.SYN, 0x12: Segment.SYN_ACK, 0x10: Segment.ACK, 0x11: Segment.FIN}
SEGMENTS |= {0x04: Segment.RST, 0x14: Segment.RST}
"""By the flags within FLAG_MASK."""

_UP, _SENT, _HEARD, _PICKED, _OPENER, _RESPONDER, _CLOSED, _RESET = State
_MOVES: dict[State, tuple[tuple[State | None, ...], tuple[State | None, ...]]] = {
    # The opener's SYN, SYN+ACK, ACK and FIN, and then the responder's.
    _SENT: ((_SENT, _SENT, _PICKED, _PICKED), (_HEARD, _HEARD, _SENT, _SENT)),
    _HEARD: ((_HEARD, _UP, _UP, _OPENER), (_HEARD, _HEARD, _HEARD, _HEARD)),
    _PICKED: ((_SENT, _PICKED, _PICKED, _PICKED), (None, _UP, _UP, _RESPONDER)),
    _UP: ((_UP, _UP, _UP, _OPENER), (None, _UP, _UP, _RESPONDER)),
    _OPENER: ((_SENT, _OPENER, _OPENER, _OPENER), (None, _OPENER, _OPENER, _CLOSED)),
    _RESPONDER: ((_SENT, _RESPONDER, _RESPONDER, _CLOSED), (None, _RESPONDER, _RESPONDER, _RESPONDER)),
    _CLOSED: ((_SENT, _CLOSED, _CLOSED, _CLOSED), (None, None, _CLOSED, _CLOSED)),
    _RESET: ((_SENT, _PICKED, _PICKED, _PICKED), (None, None, None, None)),
}


def segment_of(flags: int) -> Segment | None:
    """None if no connection sends such flags."""
    return SEGMENTS.get(flags & FLAG_MASK)


def next_state(state: State, responder: bool, segment: Segment) -> State | None:
    """None if the segment is stray: it is no part of the connection."""
    return State.RESET if segment == Segment.RST else _MOVES[state][responder][segment]


def first_state(segment: Segment) -> State:
    return State(next_state(NO_FLOW, False, segment) or 0)


def idle_time(proto: int, state: State = State.ESTABLISHED) -> int:
    """How long a flow lives with no packet, in nanoseconds."""
    if proto == TCP:
        return OPEN_TIMEOUT if state in OPEN_STATES else TRANSITORY_TIMEOUT
    return ICMP_TIMEOUT if proto in (ICMP, ICMPV6) else OTHER_TIMEOUT
