"""Pcap files that are made in Python. Users' captures are not read here: libpcap reads those."""

import struct
from collections.abc import Iterable, Iterator
from pathlib import Path

from nfweave.models.units import SECOND

_MICROSECONDS, _NANOSECONDS = 0xA1B2C3D4, 0xA1B23C4D
_FILE = struct.Struct("=IHHiIII")
_RECORD = struct.Struct("=IIII")


def file_header(nanoseconds: bool = True) -> bytes:
    return _FILE.pack(_NANOSECONDS if nanoseconds else _MICROSECONDS, 2, 4, 0, 0, 1 << 18, 1)


def record(frame: bytes, time: int, uncaptured: int = 0, nanoseconds: bool = True) -> bytes:
    seconds, fraction = divmod(time, SECOND)
    length = min(len(frame) + uncaptured, 0xFFFFFFFF)
    return _RECORD.pack(seconds & 0xFFFFFFFF, fraction if nanoseconds else fraction // 1000, len(frame), length) + frame


def write_capture(path: Path, packets: Iterable[tuple[int, bytes]]) -> None:
    """Each packet is its time in ns, and its Ethernet frame."""
    with path.open("wb") as stream:
        stream.write(file_header())
        stream.writelines(record(frame, time) for time, frame in packets)


def read_frames(path: Path) -> Iterator[bytes]:
    """From a pcap file that was written on this machine."""
    with path.open("rb") as stream:
        stream.seek(_FILE.size)
        while header := stream.read(_RECORD.size):
            yield stream.read(_RECORD.unpack(header)[2])
