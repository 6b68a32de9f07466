"""A capture loops into one port, and a null port takes what leaves. Rates are by the polling thread's CPU time."""

import json
import os
import socket
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from nfweave.lab.bench.captures import PATH
from nfweave.lab.bench.meter import UnmeasurableError, schedule, worker_threads
from nfweave.lab.replay.server import ServerRig, running_node
from nfweave.lab.replay.targets import Trial
from nfweave.nodes.server.process import Node

CORE = max(os.sched_getaffinity(0))
"""Where every contestant polls."""
HUGEPAGES = bool(os.environ.get("HUGEPAGES"))

_PATIENCE_SECONDS = 30
_WARM_UP_PACKETS = 200_000


class Running(NamedTuple):
    thread: Path
    """The polling thread's folder in /proc."""
    counts: Callable[[], tuple[int, int]]
    """Packets received, and sent."""


def ports(capture: Path, output: Path | None = None) -> list[str]:
    """With `output`, what leaves is kept."""
    way_out = f"net_pcap1,tx_pcap={output}" if output else "net_null1,no-rx=1"
    return [f"net_pcap0,rx_pcap={capture},infinite_rx=1", way_out]


def wait_for(condition: Callable[[], object], what: str) -> None:
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError(f"gave up waiting for {what}")
        time.sleep(0.02)


def mpps(running: Running, seconds: float) -> float:
    def sample() -> tuple[int, int, int]:
        return *running.counts(), schedule(running.thread).ran_ns

    warm = running.counts()[1] + _WARM_UP_PACKETS
    wait_for(lambda: running.counts()[1] > warm, "packets")
    before = sample()
    time.sleep(seconds)
    received, sent, nanoseconds = (now - then for now, then in zip(sample(), before, strict=True))
    # The two ports are not read at one instant.
    if sent <= 0.9 * received:
        raise UnmeasurableError(f"only {sent} of {received} packets were delivered")
    return 1000 * sent / nanoseconds


def thread_named(pid: int, prefix: str) -> Path:
    def matching() -> list[Path]:
        return [each.parent for each in Path(f"/proc/{pid}/task").glob("*/comm") if each.read_text().startswith(prefix)]

    wait_for(matching, f"a thread called {prefix}")
    return matching()[0]


class Telemetry:
    """The counters of a DPDK program whose RUNTIME_DIRECTORY is this folder."""

    def __init__(self, folder: Path) -> None:
        self._socket = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
        self._socket.settimeout(_PATIENCE_SECONDS)
        path = str(folder / "dpdk/rte/dpdk_telemetry.v2")
        wait_for(lambda: self._socket.connect_ex(path) == 0, "DPDK's telemetry")
        self._socket.recv(1 << 16)

    def counts(self) -> tuple[int, int]:
        both = self._stats(0), self._stats(1)
        return sum(each.get("ipackets", 0) for each in both), sum(each.get("opackets", 0) for each in both)

    def close(self) -> None:
        self._socket.close()

    def _stats(self, port: int) -> dict[str, int]:
        self._socket.send(f"/ethdev/stats,{port}".encode())
        return dict(json.loads(self._socket.recv(1 << 16))["/ethdev/stats"] or {})


def take_all(node: Node, trial: Trial, *, wrapped: bool = False, **more: Any) -> ServerRig:
    rig = ServerRig(node, trial, **more)
    rig.paths = PATH, PATH + 1
    rig.start()
    if not wrapped:
        node.call("classify", otherwise=PATH)
    return rig


@contextmanager
def polling(
    ports: Sequence[str],
    trial: Trial,
    *,
    wrapped: bool = False,
    merge: bool = True,
    parallel: bool = True,
    **options: Any,
) -> Iterator[tuple[ServerRig, Running]]:
    """The node, with one chain that takes every packet. `options` are the node's."""
    settings: dict[str, Any] = {"cores": [CORE], "hugepages": HUGEPAGES, "paired": True, "buffers": 16_384, **options}
    with running_node(settings.pop("plugins", ()), ports=ports, **settings) as node:

        def counts() -> tuple[int, int]:
            stats = node.call("stats", chains=[])
            return stats["received"], stats["sent"]

        threads = worker_threads(node)
        rig = take_all(node, trial, wrapped=wrapped, shards=len(threads), style={"merge": merge, "parallel": parallel})
        yield rig, Running(threads[0], counts)
