"""How a packet finds its virtual data plane: by its port, by its NSH, or by the header that its host side kept."""

from nfweave.models.p4.pipeline import sizes
from nfweave.models.p4.pipeline.description import (
    Apply,
    Arg,
    Assign,
    Call,
    Control,
    If,
    Key,
    Load,
    Send,
    Statement,
    Table,
    Test,
    place,
)
from nfweave.models.p4.pipeline.primitives import HOST_HEADER, action, dropping, get, move, put

_ETHERNET, _NSH = 14, 8
_TRUNK = 1
"""No stage has this number, nor has NO_VERSION."""
NO_VERSION = 0

# The ethertype and NSH's base header, less the TTL, the length and the unused bits.
_FORM_MASK = 0xFFFF_E000_0FFF
PLAIN_FORM, PROBE_FORM = 0x894F_0000_0203, 0x894F_2000_0203


def inlet(path: int, position: int) -> int:
    """NSH's service path header."""
    return path << 8 | 255 - position


def _into(field: str, offset: int, width: int) -> tuple[Statement, ...]:
    return *get(place(offset, width)), move(field, "value")


def _dropped(reason: str) -> tuple[Statement, ...]:
    return dropping(sizes.SWITCH_DROPS.index(reason))


_TURN = (
    *(*get(place(0, 48)), move("a", "value"), *get(place(48, 48)), move("where", place(0, 48)), Call("put")),
    *(*put(place(48, 48), "a"), move("a", "inlet"), Assign("a", "-", 1), *put(place(8 * (_ETHERNET + 7), 8), "a")),
)
"""Addresses the packet to where it came from, one position on."""
_OPEN = move("value", "outer"), Call("open"), Assign("length", "-", "outer")
_PLANE = Load("stage", "versions", Arg("plane")), move("port", Arg("port"))

ACTIONS = {
    "plain": action("plane port", *_PLANE),
    "trunk": action("", move("stage", _TRUNK)),
    "resume": action(
        "",
        *(*get(place(4, 12)), Load("stage", "versions", "value")),
        *_into("route", 23, 9),
        *_into("port", 32, 16),
        *_into("outer", 48, 16),
        *_into("inlet", 64, 64),
        *(move("where", 0), move("value", 2**64 - HOST_HEADER), Call("resize"), Assign("length", "-", HOST_HEADER)),
        *_OPEN,
    ),
    "visit": action("plane port", *_PLANE, *_TURN, *_OPEN),
    "probe": action("", *_TURN, Send()),
    "unclaimed": action("", *_dropped("unclaimed")),
    "lost": action("", *_dropped("lost")),
    "note": action(""),
}

TABLES = {
    "ports": Table((Key("route", "exact"),), ("plain", "trunk", "resume", "unclaimed"), "unclaimed", 512),
    "paths": Table((Key("inlet", "exact"), Key("a", "exact")), ("visit", "probe", "unclaimed"), "unclaimed", 1 << 18),
    # No packet reaches it. The driver keeps its notes in the entries.
    "notes": Table((Key("a", "exact"),), ("note",), "note", 1 << 16),
}

CONTROL: tuple[Control, ...] = (
    *(move("route", "arrival_port"), move("length", "arrival_length")),
    If(Test("length", "<", sizes.SHORTEST_FRAME), _dropped("runt")),
    Apply("ports"),
    If(
        Test("stage", "==", _TRUNK),
        (
            *(*_into("outer", 8 * _ETHERNET + 10, 6), Assign("outer", "<<", 2), Assign("outer", "+", _ETHERNET)),
            *(move("a", "outer"), Assign("a", "+", sizes.SHORTEST_FRAME)),
            If(Test("outer", "<", _ETHERNET + _NSH), _dropped("unclaimed")),
            If(Test("length", "<", "a"), _dropped("runt")),
            *(*_into("a", 96, 48), Assign("a", "&", _FORM_MASK), *_into("inlet", 8 * (_ETHERNET + 4), 32)),
            Apply("paths"),
            If(Test("outer", "==", 0), (Apply("notes"),)),
        ),
    ),
)
