"""The monitor, the two detectors and the rate limiter."""

from typing import Any

from nfweave.lab.conformance.cases.common import (
    DATAGRAM,
    DATAGRAM6,
    FORMS,
    FRAGMENTS,
    NOT_WHOLE_IP,
    OPENING,
    SEGMENT,
    handshake,
    refusing_damage,
)
from nfweave.lab.conformance.steps import Alerts, Case, Move, Send, Wait, back, forward

_KILOBYTE = DATAGRAM.but(payload=bytes(1000 - 42))
_ANY = [*(DATAGRAM.but(**form) for form in FORMS.values()), *FRAGMENTS]

_WATCHERS = [
    case
    for name in ("monitor", "synapses", "elephant_detector", "syn_flood_detector", "ids", "url_counter")
    for case in (
        Case("packets pass unchanged", {name: None}, [*map(forward, _ANY), back(DATAGRAM.answer()), *handshake()]),
        Case("IPv6 passes unchanged", {name: None}, [forward(DATAGRAM6), back(DATAGRAM6.answer())], {"ipv6"}),
        refusing_damage(name, None),
    )
]

_MONITOR = [
    Case(
        "counts each direction, and the counts move with the flow",
        {"monitor": None},
        [
            *[forward(_KILOBYTE)] * 2,
            back(_KILOBYTE.answer()),
            Move([{"packets": 2, "octets": 2000, "reverse_packets": 1, "reverse_octets": 1000}]),
            forward(_KILOBYTE),
            Move([{"packets": 3, "octets": 3000}]),
        ],
        {"records"},
    ),
    Case(
        "an idle flow starts again",
        {"monitor": None},
        [forward(_KILOBYTE), Wait(65), forward(_KILOBYTE), Wait(55), forward(_KILOBYTE), Move([{"packets": 2}])],
        {"records", "timeouts"},
    ),
]

_ELEPHANT = {"elephant_detector": {"elephant_bytes": 3000}}
_ELEPHANTS = [
    Case(
        "one alert comes as a flow's bytes, both ways, reach the size",
        _ELEPHANT,
        [
            forward(_KILOBYTE),
            forward(_KILOBYTE.but(src_port=9)),
            back(_KILOBYTE.answer()),
            Alerts(0),
            forward(_KILOBYTE),
            Alerts(1),
            *[forward(_KILOBYTE)] * 4,
            Alerts(1),
        ],
    ),
    Case(
        "an idle flow starts again",
        _ELEPHANT,
        [*[forward(_KILOBYTE)] * 2, Wait(65), *[forward(_KILOBYTE)] * 2, Alerts(0), forward(_KILOBYTE), Alerts(1)],
        {"timeouts"},
    ),
]


def _syns(first: int, count: int, leaves: Any = "unchanged", **changes: Any) -> list[Send]:
    return [forward(OPENING.but(src=f"10.9.0.{n}", **changes), leaves) for n in range(first, first + count)]


_FLOOD = {"syn_flood_detector": {"half_open": 4, "budget": 2}}
_FLOODS = [
    Case(
        "SYNs past the budget are dropped, for their destination alone",
        _FLOOD,
        [
            *_syns(0, 4),
            Alerts(0),
            *_syns(4, 2),
            *_syns(6, 3, "never"),
            Alerts(1),
            *_syns(0, 2, dst="198.51.100.8"),
            forward(SEGMENT),
            forward(DATAGRAM),
        ],
    ),
    Case(
        "handshakes that finish are no flood",
        _FLOOD,
        [*(send for n in range(20) for send in handshake(SEGMENT.but(src=f"10.9.0.{n}"))), Alerts(0)],
    ),
    Case(
        "a known client connects during a flood, one handshake at a time",
        _FLOOD,
        [
            *handshake(),
            *_syns(0, 6),
            *_syns(6, 1, "never"),
            *handshake(SEGMENT.but(src_port=1)),
            forward(OPENING.but(src_port=2)),
            forward(OPENING.but(src_port=3), "never"),
        ],
    ),
    Case(
        "counts start afresh after the window",
        _FLOOD,
        [*_syns(0, 6), Wait(0.9), *_syns(6, 1, "never"), Wait(0.2), *_syns(7, 6), *_syns(13, 1, "never"), Alerts(2)],
        {"timeouts"},
    ),
]

_LIMIT = {"rate_limiter": {"rate": "8Mbps", "reverse_rate": "16Mbps", "burst_bytes": 3500}}


def _passing(count: int, *, reverse: bool = False) -> list[Send]:
    """So many kilobytes, and no more."""
    return [*[Send(_KILOBYTE, reverse=reverse)] * count, Send(_KILOBYTE, "never", reverse)]


_LIMITS = [
    Case("each direction has a bucket, which starts full", _LIMIT, [*_passing(3), *_passing(3, reverse=True)]),
    Case("a dropped frame spends nothing", _LIMIT, [*_passing(3), forward(DATAGRAM.but(payload=bytes(500 - 42)))]),
    Case(
        "buckets fill at their rates, up to their size",
        _LIMIT,
        [
            *_passing(3),
            *_passing(3, reverse=True),
            Wait(0.001),
            *_passing(1),
            *_passing(2, reverse=True),
            Wait(100),
            *_passing(3),
        ],
    ),
    Case("any frame passes within the rate", _LIMIT, list(map(forward, [*NOT_WHOLE_IP.values(), *_ANY]))),
]

CASES = _WATCHERS + _MONITOR + _ELEPHANTS + _FLOODS + _LIMITS
