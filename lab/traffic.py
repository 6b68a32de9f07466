"""Traffic for trying a lab: numbered packets, a web server, and iperf3."""

import json
import math
import socket
import subprocess
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, Self

from nfweave.lab.programs import LabError
from nfweave.lab.session import Lab

_POLL_SECONDS = 0.02
_LATE_PACKETS = 8
"""A sender that has been kept from running catches up by no more than this."""
_HEADERS = 42
"""Ethernet, IPv4 and UDP."""


def until(condition: Callable[[], object], seconds: float = 60) -> bool:
    """Whether it came true in time."""
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            return False
        time.sleep(_POLL_SECONDS)
    return True


def bound(lab: Lab, site: str, kind: int, address: str, port: int) -> socket.socket:
    made = lab.socket(site, socket.AF_INET6 if ":" in address else socket.AF_INET, kind)
    made.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    made.bind((address, port))
    return made


class Stream:
    """One UDP flow of numbered packets, which the far end sends back. It runs while its `with` block does."""

    def __init__(self, lab: Lab, source: str, sink: str, dst: str, *, port: int = 0, pps: float = 200, size: int = 100):
        self.sent = 0
        self.arrived: list[int] = []
        self.returned: list[int] = []
        self.senders: set[tuple[str, int]] = set()
        """As the far end saw them."""
        self.longest_silence = 0.0
        """In seconds, between two packets that came back."""
        self._gap, self._size = 1 / pps, size
        self._far = bound(lab, sink, socket.SOCK_DGRAM, dst, port)
        self._near = lab.socket(source, self._far.family, socket.SOCK_DGRAM)
        self._near.connect(self._far.getsockname())
        self._hushed, self._closed = threading.Event(), threading.Event()
        self._threads = [
            threading.Thread(target=self._send),
            threading.Thread(target=self._receive, args=[self._far, self.arrived]),
            threading.Thread(target=self._receive, args=[self._near, self.returned]),
        ]

    def __enter__(self) -> Self:
        for thread in self._threads:
            thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._hushed.set()
        self._threads[0].join()
        until(lambda: self.sent - 1 in self.returned[-100:], seconds=1)
        self._closed.set()
        for thread in self._threads:
            thread.join()
        self._near.close()
        self._far.close()

    @property
    def lost(self) -> int:
        """On the way there or back."""
        return self.sent - len(set(self.returned))

    def flows(self, seconds: float = 60) -> bool:
        """Waits until a packet that has not yet been sent comes back."""
        mark = self.sent
        return until(lambda: self.returned and self.returned[-1] > mark, seconds)

    def _send(self) -> None:
        due = time.monotonic()
        while not self._hushed.wait(max(due - time.monotonic(), 0)):
            with suppress(OSError):  # an ICMP error for an earlier one
                self._near.send(self.sent.to_bytes(4).ljust(self._size - _HEADERS, b"."))
            self.sent += 1
            due = max(due + self._gap, time.monotonic() - _LATE_PACKETS * self._gap)

    def _receive(self, end: socket.socket, numbers: list[int]) -> None:
        end.settimeout(_POLL_SECONDS)
        last = math.inf
        while not self._closed.is_set():
            with suppress(OSError):
                data, sender = end.recvfrom(65536)
                numbers.append(int.from_bytes(data[:4]))
                if end is self._far:
                    self.senders.add(sender[:2])
                    end.sendto(data, sender)
                else:
                    now = time.monotonic()
                    self.longest_silence, last = max(self.longest_silence, now - last), now


@contextmanager
def web_server(lab: Lab, site: str, address: str, port: int, page: bytes = b"hello\n") -> Iterator[list[str]]:
    """Gives the addresses that requests have come from."""
    callers: list[str] = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            callers.append(self.client_address[0])
            self.send_response(200)
            self.send_header("Content-Length", str(len(page)))
            self.end_headers()
            self.wfile.write(page)

        def log_message(self, *_: Any) -> None:
            pass

    with ThreadingHTTPServer((address, port), Handler, bind_and_activate=False) as server:
        server.socket.close()
        server.socket = bound(lab, site, socket.SOCK_STREAM, address, port)
        server.server_activate()
        threading.Thread(target=server.serve_forever, args=[_POLL_SECONDS]).start()
        try:
            yield callers
        finally:
            server.shutdown()


def iperf(lab: Lab, source: str, sink: str, dst: str, *options: str) -> dict[str, Any]:
    """iperf3's report of one TCP test on port 5201."""
    listening = lab.command(sink, "iperf3", "--server", "--one-off", "--forceflush", "--bind", dst)
    with subprocess.Popen(listening, stdout=subprocess.PIPE) as server:
        try:
            assert server.stdout
            server.stdout.readline()  # it greets once it listens
            done = lab.run(source, "iperf3", "--json", "--connect-timeout=30000", "--client", dst, *options)
        finally:
            server.kill()
    report: dict[str, Any] = json.loads(done.stdout or "{}")
    if done.returncode or "error" in report:
        raise LabError(f"iperf3 failed: {report.get('error', done.stderr)}")
    return report
