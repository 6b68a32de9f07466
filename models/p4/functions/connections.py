"""What the firewall and the NAT share: the kinds of packet in connections.p4, and the states that they lead to."""

from collections.abc import Iterator
from enum import IntEnum
from typing import Any

from nfweave.models import connections
from nfweave.models.connections import ICMP, TCP, Segment, State
from nfweave.models.flows import FlowKey
from nfweave.models.p4.functions import tracking
from nfweave.models.p4.functions.base import entry
from nfweave.models.p4.functions.tracking import UDP

NO_FLOW = 0xFF
"""In place of a state."""


class Kind(IntEnum):
    """The first five are TCP's segments."""

    SYN, SYN_ACK, ACK, FIN, RST = Segment
    BAD_FLAGS, DATAGRAM, REQUEST, REPLY, ICMP_ERROR, OTHER_ICMP, ICMPV6, OTHER = range(5, 13)

    @property
    def proto(self) -> int:
        """One whose flows last as long."""
        others = {Kind.DATAGRAM: UDP, Kind.OTHER: UDP, Kind.ICMPV6: connections.ICMPV6}
        return TCP if self <= Kind.BAD_FLAGS else others.get(self, ICMP)


class Effect(IntEnum):
    """Of a packet on its flow."""

    LEAVE = 0
    RENEW = 1
    CHANGE = 2
    OPEN = 3


MACROS = {"NO_FLOW": NO_FLOW, "OTHER": Kind.OTHER.value, **{each.name: each.value for each in Effect}}
LEAVING = {"does": Effect.LEAVE.value, "lasts": 0}
"""The parameters of `step`, for a packet that leaves its flow as it is."""
_ICMP_TYPES = {Kind.REQUEST: (8, 13), Kind.REPLY: (0, 14), Kind.ICMP_ERROR: (3, 4, 5, 11, 12)}


def kinds() -> dict[str, Any]:
    """What the table of that name holds."""
    matches: list[tuple[dict[str, int | str], int]] = [
        ({"protocol": TCP, "flags": f"{flags}&&&{connections.FLAG_MASK}"}, segment)
        for flags, segment in connections.SEGMENTS.items()
    ]
    matches += [({"protocol": ICMP, "icmp_type": each}, kind) for kind, own in _ICMP_TYPES.items() for each in own]
    matches += [({"protocol": TCP}, Kind.BAD_FLAGS), ({"protocol": ICMP}, Kind.OTHER_ICMP)]
    matches += [({"protocol": UDP}, Kind.DATAGRAM), ({"protocol": connections.ICMPV6}, Kind.ICMPV6)]
    return {"entries": [entry(match, "set_kind", found=int(kind)) for match, kind in matches]}


def situations() -> Iterator[tuple[Kind, State | None]]:
    """Each kind of packet that may pass, with each state of its flow, and with no flow."""
    for kind in Kind:
        if kind != Kind.BAD_FLAGS:
            states = State if kind <= Kind.RST or kind == Kind.ICMP_ERROR else [State.ESTABLISHED]
            yield from ((kind, state) for state in (*states, None))


def opened(kind: Kind) -> State:
    return connections.first_state(Segment(kind)) if kind <= Kind.RST else State.ESTABLISHED


def followed(kind: Kind, state: State, responder: bool) -> State | None:
    """None if the packet is stray. It is no ICMP error."""
    if kind <= Kind.RST:
        return connections.next_state(state, responder, Segment(kind))
    return None if kind.proto == ICMP and kind != (Kind.REPLY if responder else Kind.REQUEST) else state


def entering(kind: Kind, state: State, before: int, after: int) -> dict[str, int]:
    """The parameters of `step`, for a flow that is left in `state`. The last two are as its life has them."""
    effect = Effect.OPEN if before == NO_FLOW else Effect.RENEW if before == after else Effect.CHANGE
    return {"does": effect.value, "lasts": tracking.life(0, connections.idle_time(kind.proto, state), after)}


def tcp_field(state: int) -> dict[str, str]:
    return {"tcp": State(state).name.lower()} if state else {}


def state_in(key: FlowKey, record: tracking.State) -> State:
    state = tracking.field(record, "tcp", lambda name: State[name.upper()], "established")
    return state if key.proto == TCP else State.ESTABLISHED


def opening(frame: bytes) -> State:
    """Of the flow that a packet opens."""
    ip, transport = tracking.headers_in(frame)
    segment = connections.segment_of(transport[13]) if ip[9] == TCP else None
    return opened(Kind.OTHER if segment is None else Kind(segment))
