"""Packets for the packaged programs, with what each must do to them under its sample entries."""

from typing import NamedTuple

from nfweave.lab.conformance.cases.common import DATAGRAM, DATAGRAM6, FORMS, NOT_WHOLE_IP, PING, SEGMENT


def traffic(count, size=64):
    """Frames of `count` flows that hit a table in every program of every policy, when they arrive on port 1."""
    return [DATAGRAM.but(src_port=1024 + n % 60000, payload=bytes(size - 42)).build() for n in range(count)]


class Sample(NamedTuple):
    frame: bytes
    port: int
    leaves: list[tuple[int, bytes]]
    digests: tuple = ()


def _bytes(frame):
    return frame if isinstance(frame, bytes) else frame.build()


def _to(ports, frame, left=None, port=1, digests=()):
    return Sample(_bytes(frame), port, [(each, _bytes(left or frame)) for each in ports], digests)


def _arp(operation, sender, target, ethernet):
    return bytes.fromhex(f"{ethernet} 0806 0001 0800 06 04 {operation:04x} {sender} {target}") + bytes(18)


_OPTIONS = DATAGRAM.but(**FORMS["IPv4 options"])
_ROUTED = {"eth_src": "02:00:00:00:00:0c", "eth_dst": "02:00:00:00:00:0e", "ttl": 63}
_ASKER, _GATEWAY = "02000000000a 0a010005", "02000000000b 0a010001"
_BROADCAST = "ffffffffffff 02000000000a"

PACKETS = {
    "l2_switch": [
        _to([2], DATAGRAM),
        _to([1], DATAGRAM.answer(), port=2),
        _to([], DATAGRAM, port=2),
        _to([], DATAGRAM.but(eth_dst="02:00:00:00:00:0d")),
        _to([1, 3], DATAGRAM.but(eth_dst="ff:ff:ff:ff:ff:ff"), port=2),
    ],
    "mac_learning": [
        _to([0], DATAGRAM),
        _to([0], DATAGRAM, port=2, digests=(("learned_t", (0x02000000000A, 2)),)),
        _to([0], DATAGRAM.but(eth_src="02:00:00:00:01:00"), digests=(("learned_t", (0x020000000100, 1)),)),
    ],
    "router": [
        *(_to([2], each, each.but(**_ROUTED)) for each in (DATAGRAM, SEGMENT, _OPTIONS)),
        _to([1], DATAGRAM.answer(), DATAGRAM.answer(ttl=63), port=2),
        *(_to([], DATAGRAM.but(**each)) for each in ({"ttl": 1}, {"dst": "198.51.100.200"}, {"dst": "192.0.2.1"})),
        *(_to([], each) for each in (DATAGRAM6, NOT_WHOLE_IP["an IP header length of 16"], DATAGRAM.build()[:30])),
    ],
    "source_guard": [
        _to([0], DATAGRAM),
        _to([0], DATAGRAM.answer(), port=2),
        _to([], DATAGRAM, port=2),
        _to([], DATAGRAM.but(src="10.1.0.6")),
        _to([0], NOT_WHOLE_IP["ARP"]),
    ],
    "firewall": [
        *(_to([0], each) for each in (DATAGRAM, SEGMENT, PING, DATAGRAM.but(dst_port=23), DATAGRAM.answer())),
        _to([], SEGMENT.but(dst_port=23)),
        _to([], _OPTIONS.but(proto=6, dst_port=23)),
        *(_to([], each) for each in (DATAGRAM.answer(dst_port=32767), SEGMENT.answer(), DATAGRAM6)),
        _to([], SEGMENT.build()[:36]),
    ],
    "qos": [
        *(_to([0], each.but(tos=1), each.but(tos=46 << 2 | 1)) for each in (DATAGRAM, _OPTIONS)),
        _to([0], SEGMENT, SEGMENT.but(tos=10 << 2)),
        *(_to([0], each) for each in (DATAGRAM.answer(tos=4), DATAGRAM6)),
    ],
    "arp_proxy": [
        _to(
            [2],
            _arp(1, _ASKER, "000000000000 0a010001", _BROADCAST),
            _arp(2, _GATEWAY, _ASKER, "02000000000a 02000000000b"),
            port=2,
        ),
        _to([0], _arp(1, _ASKER, "000000000000 0a010002", _BROADCAST)),
        _to([0], _arp(2, _ASKER, _GATEWAY, _BROADCAST)),
        _to([0], DATAGRAM),
    ],
}
