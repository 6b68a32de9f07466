"""UDP flows to loop through a port, and firewall rules for them."""

import random
import struct
from collections.abc import Iterator, Sequence
from ipaddress import ip_address, ip_network
from pathlib import Path
from typing import Any

from nfweave.lab.replay import nsh
from nfweave.lab.replay.captures import write_capture

PUBLIC = ip_network("203.0.113.0/24")
PATH = 1
SMALL = (64,)
IMIX = (64,) * 7 + (594,) * 4 + (1518,)

_CLIENTS = int(ip_address("10.0.0.0"))
_ETHERNET = bytes.fromhex("020000000002 020000000001 0800")


def _rules() -> list[dict[str, Any]]:
    """Each names a service on a subnet of its own. A quarter of them deny."""
    rng = random.Random(1)
    return [
        {
            "action": "deny" if number % 4 == 0 else "allow",
            "proto": "tcp" if number % 5 == 0 else "udp",
            "src": f"10.0.0.0/{rng.choice((8, 10, 11))}",
            "dst": f"198.18.{number}.0/{rng.choice((24, 25, 26))}",
            "dst_port": rng.randrange(1, 10_000),
        }
        for number in range(200)
    ]


RULES = _rules()


def udp_frames(flows: int, sizes: Sequence[int] = SMALL, action: str = "allow") -> Iterator[bytes]:
    """A UDP packet of each flow. Each has a client of its own, named in its payload too, and meets a random rule."""
    rng = random.Random(2)
    services = [
        (int(ip_network(rule["dst"])[0]), rule["dst_port"])
        for rule in RULES
        if (rule["action"], rule["proto"]) == (action, "udp")
    ]
    for client in rng.sample(range(1, 1 << 21), flows):
        (subnet, port), length = rng.choice(services), rng.choice(sizes) - len(_ETHERNET)
        ends = _CLIENTS + client, subnet + rng.randrange(1, 63)
        ports = rng.randrange(1024, 65536), port
        ip_sum = -(0x4500 + length + 0x4011 + sum(ends)) % 0xFFFF
        udp_sum = -(client + sum(ends) + 17 + sum(ports) + 2 * (length - 20)) % 0xFFFF or 0xFFFF
        headers = struct.pack("!HHIHHIIHHHH", 0x4500, length, 0, 0x4011, ip_sum, *ends, *ports, length - 20, udp_sum)
        yield _ETHERNET + (headers + client.to_bytes(4)).ljust(length, b"\0")


def write_flows(path: Path, flows: int, sizes: Sequence[int] = SMALL, *, wrapped: bool = False) -> Path:
    frames = udp_frames(flows, sizes, "allow")
    write_capture(path, ((0, nsh.wrap(frame, PATH, 0) if wrapped else frame) for frame in frames))
    return path
