"""Traffic for trying a chain's defence, between a lab's own hosts: floods, a crowd, and an SQL injection."""

import math
import random
import selectors
import socket
import struct
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from contextlib import ExitStack, suppress
from ipaddress import IPv4Address, IPv4Network
from typing import Self

from nfweave.lab.hosts import GATEWAY_MAC
from nfweave.lab.session import Lab
from nfweave.lab.traffic import bound

INJECTION = b"GET /item?id=1+union+select+password+from+users HTTP/1.1\r\nHost: shop\r\n\r\n"

_ETH_P_IP = 0x0800
_ETHERNET = bytes.fromhex(GATEWAY_MAC.replace(":", "") + "026e66ffffff") + _ETH_P_IP.to_bytes(2)
_SYN, _PSH_ACK = 0x02, 0x18
_POLL_SECONDS = 0.005
_ANSWER_SECONDS = 0.1
_LATE_SECONDS = 0.05
"""A sender that has been kept from running catches up by no more than this."""


def _checksum(data: bytes) -> bytes:
    return (-int.from_bytes(data + bytes(len(data) % 2)) % 0xFFFF).to_bytes(2)


def _frame(src: IPv4Address, src_port: int, dst: IPv4Address, dst_port: int, flags: int, payload: bytes = b"") -> bytes:
    ends = src.packed + dst.packed
    tcp = struct.pack("!HHIIBBH4x", src_port, dst_port, random.getrandbits(32), 0, 5 << 4, flags, 65535) + payload
    tcp = tcp[:16] + _checksum(ends + struct.pack("!HH", socket.IPPROTO_TCP, len(tcp)) + tcp) + tcp[18:]
    ip = struct.pack("!BxH4xBB", 0x45, 20 + len(tcp), 64, socket.IPPROTO_TCP)
    return _ETHERNET + ip + _checksum(ip + ends) + ends + tcp


def _wire(lab: Lab, site: str, protocol: int = 0) -> socket.socket:
    made = lab.socket(site, socket.AF_PACKET, socket.SOCK_RAW)
    made.bind(("eth0", protocol))
    return made


def own(lab: Lab, site: str, prefix: str) -> None:
    """The site's host can connect from every address of the prefix."""
    lab.run(site, "ip", "route", "replace", "local", prefix, "dev", "lo").check_returncode()


def forge_injections(lab: Lab, site: str, sources: Sequence[str], dst: str, port: int) -> None:
    """A SYN and then a request, in the name of each source. To a firewall those are open connections."""
    with _wire(lab, site) as wire:
        for flags, payload in ((_SYN, b""), (_PSH_ACK, INJECTION)):
            for src in sources:
                wire.send(_frame(IPv4Address(src), 4321, IPv4Address(dst), port, flags, payload))
            time.sleep(_ANSWER_SECONDS)


class Flood(ABC):
    """Segments from the addresses of a prefix, for as long as its `with` block runs. Times are `time.monotonic`'s."""

    def __init__(
        self, lab: Lab, source: str, sink: str, forged: str, dst: str, port: int, *, pps: float, most: float = math.inf
    ) -> None:
        self._most = most
        self.pps = pps
        """It may be changed as it runs."""
        self.sent: list[float] = []
        self.arrived: list[float] = []
        """At the sink's host."""
        self._forged, self._target = IPv4Network(forged), (IPv4Address(dst), port)
        self._near, self._far = _wire(lab, source), _wire(lab, sink, _ETH_P_IP)
        self._far.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1 << 22)
        self._closed = threading.Event()
        self._threads = [threading.Thread(target=self._send), threading.Thread(target=self._count)]

    def __enter__(self) -> Self:
        for thread in self._threads:
            thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._closed.set()
        for thread in self._threads:
            thread.join()
        self._near.close()
        self._far.close()

    @abstractmethod
    def _segment(self, src: IPv4Address) -> bytes: ...

    def _send(self) -> None:
        due = time.monotonic()
        while not self._closed.wait(_POLL_SECONDS):
            due = max(due, (now := time.monotonic()) - _LATE_SECONDS)
            while due <= now and len(self.sent) < self._most:
                src = self._forged[random.randrange(self._forged.num_addresses)]
                with suppress(OSError):  # the interface's queue is full
                    self._near.send(self._segment(src))
                    self.sent.append(now)
                due += 1 / self.pps

    def _count(self) -> None:
        self._far.settimeout(10 * _POLL_SECONDS)
        while not self._closed.is_set():
            with suppress(TimeoutError):
                if IPv4Address(self._far.recv(64)[26:30]) in self._forged:
                    self.arrived.append(time.monotonic())


class SynFlood(Flood):
    def _segment(self, src: IPv4Address) -> bytes:
        # Consecutive ports spread evenly over a chain's routes.
        return _frame(src, 1024 + len(self.sent) % 64_000, *self._target, _SYN)


class RequestFlood(Flood):
    """Each address is one flow, with no handshake, and each of its segments holds the request."""

    def __init__(self, request: bytes, lab: Lab, source: str, sink: str, forged: str, dst: str, *, pps: float) -> None:
        super().__init__(lab, source, sink, forged, dst, 80, pps=pps)
        self._request = request

    def _segment(self, src: IPv4Address) -> bytes:
        return _frame(src, 4321, *self._target, _PSH_ACK, self._request)


class Listener:
    """It takes connections and closes them, for as long as its `with` block runs."""

    def __init__(self, lab: Lab, site: str, address: str, port: int) -> None:
        self._socket = bound(lab, site, socket.SOCK_STREAM, address, port)
        self._socket.listen(socket.SOMAXCONN)
        self._thread = threading.Thread(target=self._accept)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._socket.shutdown(socket.SHUT_RDWR)
        self._thread.join()
        self._socket.close()

    def _accept(self) -> None:
        with suppress(OSError):
            while True:
                self._socket.accept()[0].close()


def connect(
    lab: Lab, site: str, sources: Iterable[str], dst: str, port: int, *, rate: float, patience: float
) -> list[float | None]:
    """Opens a connection from each source, `rate` a second. Gives the seconds that each took, or None if it failed."""
    with ExitStack() as stack, selectors.DefaultSelector() as selector:
        clients = [stack.enter_context(bound(lab, site, socket.SOCK_STREAM, each, 0)) for each in sources]
        taken: list[float | None] = [None] * len(clients)
        began, started = time.monotonic(), 0
        while (now := time.monotonic()) < began + len(clients) / rate + patience:
            while started < min((now - began) * rate, len(clients)):
                clients[started].settimeout(0)
                clients[started].connect_ex((dst, port))
                selector.register(clients[started], selectors.EVENT_WRITE, (started, time.monotonic()))
                started += 1
            if started == len(clients) and not selector.get_map():
                break
            for key, _ in selector.select(_POLL_SECONDS):
                number, since = key.data
                selector.unregister(key.fileobj)
                if not clients[number].getsockopt(socket.SOL_SOCKET, socket.SO_ERROR):
                    taken[number] = time.monotonic() - since
        return taken
