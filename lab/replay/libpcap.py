"""Users' captures, read by the library that the node reads them with."""

import os
from collections.abc import Iterator
from ctypes import (
    CDLL,
    POINTER,
    Structure,
    byref,
    c_char_p,
    c_int,
    c_long,
    c_uint32,
    c_void_p,
    create_string_buffer,
    string_at,
)
from ctypes.util import find_library
from functools import cache
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

from nfweave.lab.replay.targets import CaptureError
from nfweave.models.errors import Fault, InputError
from nfweave.models.units import SECOND

_ETHERNET, _NANOSECONDS, _FAILED, _COMPLAINT_BYTES = 1, 1, -1, 256
_OTHER_LINKS = {113: (16, 14), 276: (20, 0), 0: (4, None), 108: (4, None)} | dict.fromkeys((12, 228, 229), (0, None))
"""By libpcap's number: the header's size, and where its EtherType is."""


class Captured(NamedTuple):
    frame: bytes
    time: int
    """In ns."""
    uncaptured: int
    """The bytes that the packet had besides."""


class _Header(Structure):
    _fields_ = (("seconds", c_long), ("fraction", c_long), ("captured", c_uint32), ("length", c_uint32))


def read_capture(path: Path, *, any_link: bool = False) -> Iterator[Captured]:
    """Pcap or pcapng. With `any_link`, cooked, loopback and raw packets are made Ethernet. Raises CaptureError."""
    pcap, complaint = _library(), create_string_buffer(_COMPLAINT_BYTES)
    handle = pcap.pcap_open_offline_with_tstamp_precision(os.fsencode(path.absolute()), _NANOSECONDS, complaint)
    if not handle:
        raise CaptureError(f"the capture cannot be read: {complaint.value.decode(errors='replace')}")
    try:
        if (link := pcap.pcap_datalink(handle)) != _ETHERNET and not (any_link and link in _OTHER_LINKS):
            name = pcap.pcap_datalink_val_to_description_or_dlt(link).decode()
            raise CaptureError(f"the capture's link type is {name}, and not Ethernet")
        header, data = POINTER(_Header)(), c_void_p()
        arguments = handle, byref(header), byref(data)
        for number in count():
            if (status := pcap.pcap_next_ex(*arguments)) == _FAILED:
                why = pcap.pcap_geterr(handle).decode(errors="replace")
                raise CaptureError(f"the capture cannot be read past packet {number}: {why}")
            if status != 1:
                return
            each = header.contents
            time = each.seconds % (1 << 32) * SECOND + each.fraction
            frame = string_at(data, each.captured)
            frame = frame if link == _ETHERNET else _as_ethernet(frame, *_OTHER_LINKS[link])
            yield Captured(frame, time, max(each.length - each.captured, 0))
    finally:
        pcap.pcap_close(handle)


def _as_ethernet(packet: bytes, header: int, at: int | None) -> bytes:
    by_version = b"\x86\xdd" if packet[header : header + 1] >= b"\x60" else b"\x08\x00"
    return bytes(12) + (by_version if at is None else packet[at : at + 2]) + packet[header:]


@cache
def _library() -> CDLL:
    if (name := find_library("pcap")) is None:
        fix = "on Debian or Ubuntu, run: sudo apt-get install libpcap-dev"
        raise InputError(Fault("captures cannot be read, as this machine lacks libpcap", fix))
    pcap = CDLL(name)
    calls: tuple[tuple[Any, ...], ...] = (
        (pcap.pcap_open_offline_with_tstamp_precision, c_void_p, c_char_p, c_int, c_char_p),
        (pcap.pcap_datalink, c_int, c_void_p),
        (pcap.pcap_datalink_val_to_description_or_dlt, c_char_p, c_int),
        (pcap.pcap_next_ex, c_int, c_void_p, c_void_p, c_void_p),
        (pcap.pcap_geterr, c_char_p, c_void_p),
        (pcap.pcap_close, None, c_void_p),
    )
    for call, result, *arguments in calls:
        call.restype, call.argtypes = result, arguments
    return pcap
