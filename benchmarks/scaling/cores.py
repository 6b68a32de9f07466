"""A block that one core cannot keep up with, on the real node and a memif port. Nothing is slowed."""

import tempfile
import time
from contextlib import closing, contextmanager
from pathlib import Path

import numpy as np

from benchmarks.lab import report
from nfweave.lab.bench.memif import SLOTS, Memif
from nfweave.nodes.server.balancer import CALM_SAMPLES
from tests.nodes.configs import FORWARD
from tests.nodes.servers import WEB, Listening, frame, install, server, wrap

_FLOWS, _BATCH, _IN_FLIGHT = 256, 8192, 1536
_NUMBER = slice(80, 82)
_TEXT = "GET /?q=select+name+from+union+all+<script+../etc/pass+cmd.ex " * 23
_PATTERNS = {"costly": r"[a-z]{2}\W[a-z]+.{10,40}\d{3}", "costlier": r"[a-z]{3}\W[a-z]+.{11,42}\d{4}"}
"""They have no literal to skip ahead to, and the text nearly matches all along."""


class Sender:
    """It keeps the node's port full, and checks that every packet comes back, in its flow's order."""

    def __init__(self, port):
        frames = [wrap(frame(WEB._replace(src_port=5000 + n), _TEXT), FORWARD) for n in range(_FLOWS)]
        self._port, self._length, self.sent = port, len(frames[0]), 0
        port.frames[:, : self._length] = [np.frombuffer(each, np.uint8) for each in frames] * (SLOTS // _FLOWS)
        port.frames[:, _NUMBER] = np.arange(SLOTS, dtype="<u2").view(np.uint8).reshape(SLOTS, 2)

    def batch(self, count=_BATCH):
        port, released, deadline = self._port, 0, time.monotonic() + 30
        port.stage(count, self._length)
        while (back := port.returned) < count:
            assert time.monotonic() < deadline, "packets were lost"
            port.release(more := min(back + _IN_FLIGHT, count) - released)
            released += more
            time.sleep(0.002)
        numbers = port.received(_NUMBER.stop)[:, _NUMBER].copy().view("<u2").ravel()
        by_flow = numbers[np.argsort(numbers % _FLOWS, kind="stable")].reshape(_FLOWS, -1)
        assert (by_flow.T.ravel() == np.arange(count)).all(), "a flow was reordered"
        self.sent += count

    def rate(self, seconds):
        before, started = self.sent, time.monotonic()
        while (taken := time.monotonic() - started) < seconds:
            self.batch()
        return (self.sent - before) / taken


@contextmanager
def _node(**options):
    with tempfile.TemporaryDirectory() as folder:
        ports = [f"net_memif0,role=server,socket={folder}/s,socket-abstract=no"]
        with server(ports=ports, workers=2, **options) as device, closing(Memif(Path(folder, "s"))) as port:
            install(device, "ids", "monitor", bps=1000, settings={"ids": {"patterns": _PATTERNS}})
            yield device, Sender(port)


def _until_it_has(workers, events, send):
    started = time.monotonic()
    while [each.detail["workers"] for each in events.of("scaled")][-1:] != [workers]:
        assert time.monotonic() < started + 60, f"it never had {workers} workers"
        send()
    return time.monotonic() - started


def run():
    print("Across cores: an IDS is sent all that it can take, of text that nearly matches")
    with _node(run_to_completion=True) as (_, sender):
        report("  kept on one core", sender.rate(2), unit="packets/s")
    with _node() as (device, sender):
        events = Listening(device)
        report("  its block has two workers after", _until_it_has(2, events, sender.batch), unit="s", digits=1)
        report("  on two, which it shares with the sender", sender.rate(2), unit="packets/s")
        gathered = _until_it_has(1, events, lambda: (sender.batch(_FLOWS), time.sleep(0.25)))
        report(f"  the load falls; one worker again, after {CALM_SAMPLES} calm samples", gathered, unit="s", digits=1)
        counts = [each.state["packets"] for each in device.get_state(flows_since=0).flows["monitor", "web"]]
        assert counts == [sender.sent // _FLOWS] * _FLOWS
        changes = len(events.of("scaled"))
        print(f"  {changes} changes; all {sender.sent:,} packets came back in order, and each flow counts its own")
