"""Traffic that shows whether a contestant filters and translates as it should."""

import struct
from ipaddress import ip_address
from pathlib import Path

from scapy.utils import checksum

from nfweave.lab.bench.captures import PUBLIC, SMALL, udp_frames
from nfweave.lab.replay.captures import write_capture


def write_trial(path: Path, flows: int) -> None:
    """Denied flows too."""
    frames = [*udp_frames(flows // 10, SMALL, "deny"), *udp_frames(flows, SMALL, "allow")]
    write_capture(path, ((0, frame) for frame in frames))


def check_trial(frames: set[bytes], flows: int) -> None:
    """Just the allowed flows left, each with one outside five-tuple of its own, and with right checksums."""

    def kept(frame: bytes) -> bytes:
        return frame[:24] + frame[30:34] + frame[36:40] + frame[42:]

    assert sorted(map(kept, frames)) == sorted(map(kept, udp_frames(flows, SMALL, "allow"))), "other packets left"
    assert len({frame[26:38] for frame in frames}) == flows, "flows share an outside five-tuple"
    for frame in frames:
        assert ip_address(frame[26:30]) in PUBLIC, f"not translated: {frame.hex()}"
        pseudo = frame[26:34] + struct.pack("!H", 17) + frame[38:40]
        assert checksum(frame[14:34]) == checksum(pseudo + frame[34:]) == 0, f"bad checksum: {frame.hex()}"
