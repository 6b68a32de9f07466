"""Which way a captured packet goes. It reads headers as the node's classifier does, damaged ones included."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from ipaddress import ip_address
from struct import Struct
from typing import NamedTuple

from nfweave.models.flows import FlowKey
from nfweave.models.rules import Match

_MOST_HEADERS = 256
_TAGS, _VERSIONS = (b"\x81\x00", b"\x88\xa8"), {b"\x08\x00": 4, b"\x86\xdd": 6}
_TCP, _UDP, _SCTP, _HOP_BY_HOP, _FRAGMENT = 6, 17, 132, 0, 44
_EXTENSIONS = _HOP_BY_HOP, 43, _FRAGMENT, 60
_LEAST_HEADER = {_TCP: 20, _UDP: 8, _SCTP: 12}
_ICMP = {4: 1, 6: 58}
_REQUESTS, _REPLIES = {4: (8, 13), 6: (128,)}, {4: (0, 14), 6: (129,)}
_ERRORS = {4: (3, 4, 5, 11, 12), 6: range(128)}
_IPV4, _PORTS = Struct("!BxHxxHxBxx4s4s"), Struct("!HH")

Key = tuple[bytes, bytes, int, int, int]


class _Ip(NamedTuple):
    src: bytes
    dst: bytes
    proto: int
    l4: int
    end: int
    """As the header claims."""
    fragment: bool
    later: bool


def is_reply(forward: Sequence[Match] | None) -> Callable[[bytes], bool]:
    """Of a frame: that it fits none of `forward`."""
    if forward is None:
        return lambda _: False

    @lru_cache(maxsize=1 << 16)
    def fits_none(key: Key | None) -> bool:
        return key is None or not any(map(FlowKey(ip_address(key[0]), ip_address(key[1]), *key[2:]).fits, forward))

    return lambda frame: fits_none(key_of(frame))


def key_of(frame: bytes) -> Key | None:
    l3 = 18 if frame[12:14] in _TAGS else 14
    version = _VERSIONS.get(frame[l3 - 2 : l3], 0)
    ip = _ip(frame, l3, version)
    if ip is None or ip.end > len(frame) or not (ip.later or _has_transport(frame, ip, version)):
        return None
    if ip.fragment:
        return ip.src, ip.dst, ip.proto, 0, 0
    if ip.proto != _ICMP[version] or frame[ip.l4] not in _ERRORS[version]:
        return _with_ports(frame, ip, version)
    quote = frame[ip.l4 + 8 : ip.end]
    inner = _ip(quote, 0, version)
    if inner is None or inner.later or inner.src != ip.dst or inner.l4 + 8 > min(inner.end, len(quote)):
        return None
    if inner.proto == _ICMP[version] and quote[inner.l4] not in _REQUESTS[version] + _REPLIES[version]:
        return None
    src, dst, proto, src_port, dst_port = _with_ports(quote, inner, version)
    return dst, src, proto, dst_port, src_port


def _ip(data: bytes, at: int, version: int) -> _Ip | None:
    if not version or len(data) < at + (20 if version == 4 else 40) or data[at] >> 4 != version:
        return None
    if version == 4:
        first, total, offset, proto, src, dst = _IPV4.unpack_from(data, at)
        size = 4 * (first & 15)
        ip = _Ip(src, dst, proto, at + size, at + total, bool(offset & 0x3FFF), bool(offset & 0x1FFF))
        return ip if 20 <= size <= total else None
    proto, l4, fragment, later = data[at + 6], at + 40, False, False
    end = l4 + int.from_bytes(data[at + 4 : at + 6])
    reach = min(end, len(data), _MOST_HEADERS)
    while proto in _EXTENSIONS and not later:
        if (proto == _HOP_BY_HOP and l4 != at + 40) or l4 + 8 > reach:
            return None
        if proto == _FRAGMENT:
            fragment, later = True, int.from_bytes(data[l4 + 2 : l4 + 4]) >= 8
        proto, l4 = data[l4], l4 + (8 if proto == _FRAGMENT else 8 + 8 * data[l4 + 1])
    return (
        _Ip(data[at + 8 : at + 24], data[at + 24 : at + 40], proto, l4, end, fragment, later) if l4 <= reach else None
    )


def _has_transport(frame: bytes, ip: _Ip, version: int) -> bool:
    room = min(ip.end, _MOST_HEADERS) - ip.l4
    if room < (8 if ip.proto == _ICMP[version] else _LEAST_HEADER.get(ip.proto, 0)):
        return False
    if ip.proto == _UDP:
        total = int.from_bytes(frame[ip.l4 + 4 : ip.l4 + 6])
        return total >= 8 and (ip.fragment or ip.l4 + total <= ip.end)
    return ip.proto != _TCP or 20 <= 4 * (frame[ip.l4 + 12] >> 4) <= room


def _with_ports(data: bytes, ip: _Ip, version: int) -> Key:
    src_port = dst_port = 0
    if ip.proto in _LEAST_HEADER:
        src_port, dst_port = _PORTS.unpack_from(data, ip.l4)
    elif ip.proto == _ICMP[version]:
        kind, identifier = data[ip.l4], int.from_bytes(data[ip.l4 + 4 : ip.l4 + 6])
        src_port, dst_port = identifier * (kind in _REQUESTS[version]), identifier * (kind in _REPLIES[version])
    return ip.src, ip.dst, ip.proto, src_port, dst_port
