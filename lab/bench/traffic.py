"""TCP connections that carry web traffic, written into a port's buffers a batch at a time."""

import random
from functools import cache
from ipaddress import IPv4Address, IPv4Network

import numpy as np
from numpy.typing import NDArray

from nfweave.lab.bench.memif import Frames
from nfweave.lab.conformance.frames import TCP, Frame
from nfweave.lab.replay import nsh

CLIENTS, SERVERS = IPv4Network("10.0.0.0/12"), IPv4Network("198.18.0.0/20")
HEADERS = 54
NSH = 22

_IP, _TCP = NSH + 14, NSH + 34
_FIELDS = {
    "length": (">u2", _IP + 2),
    "ip_checksum": (">u2", _IP + 10),
    "src": (">u4", _IP + 12),
    "dst": (">u4", _IP + 16),
    "src_port": (">u2", _TCP),
    "dst_port": (">u2", _TCP + 2),
    "seq": (">u4", _TCP + 4),
    "ack": (">u4", _TCP + 8),
    "flags": ("u1", _TCP + 13),
    "tcp_checksum": (">u2", _TCP + 16),
}
_FORMATS, _OFFSETS = zip(*_FIELDS.values(), strict=True)
_HEADER = np.dtype({"names": list(_FIELDS), "formats": _FORMATS, "offsets": _OFFSETS, "itemsize": NSH + HEADERS})
_ENDS = "src", "dst", "src_port", "dst_port"
_PAYLOADS = 256
_WORDS = (
    "account and article basket by category city colour contact delivery for from garden help home image in item "
    "kitchen list login market news of offer or order page price product review search select service shop size the "
    "to travel update user weather where with"
)

Flows = NDArray[np.int64]


class Connections:
    """Replies go to wherever a connection's first packet seemed to come from, so they pass a NAT too."""

    def __init__(self, count: int, paths: tuple[int, int], server: IPv4Address | None = None) -> None:
        """With `server`, all go to that one address."""
        rng = np.random.default_rng(1)
        self._paths = paths
        numbers = rng.permutation(count)
        client, own = numbers % CLIENTS.num_addresses, numbers // CLIENTS.num_addresses
        servers = int(SERVERS.network_address) + rng.integers(SERVERS.num_addresses, size=count)
        self._asking = {
            "src": int(CLIENTS.network_address) + client,
            "dst": servers if server is None else np.full(count, int(server)),
            "src_port": 32768 + 128 * own + rng.integers(128, size=count),
            "dst_port": np.full(count, 80),
        }
        self._answering = {name: np.zeros(count, np.int64) for name in _ENDS}
        self._next = rng.integers(1 << 31, size=(2, count))
        """Sequence numbers, by direction."""

    def write(self, frames: Frames, flows: Flows, flags: int, size: int, *, reverse: bool = False) -> int:
        """One packet of each flow, with `size` bytes inside NSH. Gives the whole length."""
        count, data = len(flows), size - HEADERS
        blank = nsh.wrap(Frame("0.0.0.0", "0.0.0.0", TCP, payload=b"").build(), self._paths[reverse])
        raw = np.tile(np.frombuffer(blank, np.uint8), (count, 1))
        headers = raw.view(_HEADER)[:, 0]
        for name, values in (self._answering if reverse else self._asking).items():
            headers[name] = values[flows]
        own, other = self._next[int(reverse)], self._next[int(not reverse)]
        headers["seq"], headers["ack"], headers["flags"], headers["length"] = own[flows], other[flows], flags, size - 14
        own[flows] += data + bool(flags & 2)
        headers["ip_checksum"] = headers["tcp_checksum"] = 0
        payloads, sums = _payloads(data, reverse)
        headers["ip_checksum"] = -_sums(raw[:, _IP:_TCP]) % 0xFFFF
        headers["tcp_checksum"] = -(_sums(raw[:, _IP + 12 :]) + TCP + 20 + data + sums[flows % _PAYLOADS]) % 0xFFFF
        frames[:count, : NSH + HEADERS] = raw
        frames[:count, NSH + HEADERS : NSH + size] = payloads[flows % _PAYLOADS]
        return NSH + size

    def learn(self, flows: Flows, left: Frames) -> bool:
        """From the first packets as they left. False if they are not plain TCP any more, and so cannot be answered."""
        if not ((left[:, _IP] == 0x45) & (left[:, _IP + 9] == TCP)).all():
            return False
        headers = left.view(_HEADER)[:, 0]
        for name, opposite in zip(_ENDS, ("dst", "src", "dst_port", "src_port"), strict=True):
            self._answering[name][flows] = headers[opposite]
        return True


def _sums(rows: Frames) -> NDArray[np.int64]:
    sums: NDArray[np.int64] = np.ascontiguousarray(rows).view(">u2").sum(axis=1, dtype=np.int64)
    return sums


@cache
def _payloads(size: int, reverse: bool) -> tuple[Frames, NDArray[np.int64]]:
    """Each forward packet is a whole request, which is the most work for an HTTP block. `size` is even."""
    rng, words = random.Random(size), _WORDS.split()

    def text(count: int, between: str) -> str:
        return between.join(rng.choices(words, k=count))

    def request() -> str:
        start = f"GET /{text(2, '/')}?q={text(1 + size // 100, '+')} HTTP/1.1\r\nHost: {text(1, '')}.example\r\n"
        return (start + "Cookie: " + text(size, "="))[: size - 4] + "\r\n\r\n"

    def page() -> str:
        return "".join(f'<p class="{text(1, "")}">{text(12, " ")}.</p>\n' for _ in range(size // 40 + 1))

    made = "".join((page() if reverse else request())[:size] for _ in range(_PAYLOADS))
    payloads = np.frombuffer(made.encode(), np.uint8).reshape(_PAYLOADS, size)
    return payloads, _sums(payloads)
