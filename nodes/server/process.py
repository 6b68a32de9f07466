"""A running node, and the calls that control it."""

import json
import os
import signal
import socket
import subprocess
import tempfile
import threading
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from nfweave.models.closing import Closing
from nfweave.nodes.server.build import PROGRAM, build

PATIENCE = 60.0
"""Seconds. A node that takes longer over a call is stuck, as in a plug-in's endless loop, and is stopped."""
_LAST_WORDS = 4000


class NodeRefusedError(Exception):
    """The node said no, and changed nothing."""


class NodeGoneError(Exception):
    """The node has stopped, or never started."""


class Node(Closing):
    """One DPDK process. It ends with this one, and any thread may call it."""

    program = PROGRAM

    def __init__(
        self,
        ports: Sequence[str] = (),
        workers: int = 1,
        *,
        cores: Sequence[int] | None = None,
        memory_mb: int = 4096,
        mtu: int = 1600,
        plugins: Sequence[str | Path] = (),
        paired: bool = False,
        hugepages: bool = False,
        queues: int = 0,
        buffers: int = 0,
        longest_sleep_us: int = 1000,
        eal: Sequence[str] = (),
        inherited: Sequence[int] = (),
    ) -> None:
        """
        `ports` are PCI addresses or DPDK virtual devices. `cores` gives a worker pinned to each, in place of `workers`.
        Without hugepages, memory is taken only as it is used. `queues` is for each port: by default one for each
        worker where the port has RSS. `buffers` are in addition to those that the queues need. A port with no
        interrupts is polled at least every `longest_sleep_us`, and with 0 no worker ever sleeps. The process
        gets the file descriptors in `inherited`.
        """
        program = build(os.environ.get("NFWEAVE_NODE_VARIANT", "release")).with_name(self.program)
        self._lock = threading.Lock()
        self._folder = tempfile.TemporaryDirectory(prefix="nfweave-node-")
        self._log = tempfile.TemporaryFile()  # noqa: SIM115 - it lives until close()
        self._socket, theirs = socket.socketpair()
        self._answers = self._socket.makefile("rb")
        with theirs:
            self._process = subprocess.Popen(
                [program, *_eal_arguments(ports, memory_mb, hugepages=hugepages), *eal],
                stdin=theirs.fileno(),
                stdout=self._log,
                stderr=self._log,
                env=os.environ | {"RUNTIME_DIRECTORY": self._folder.name},
                pass_fds=inherited,
                start_new_session=True,
            )
        try:
            options = {"mtu": mtu, "queues": queues, "buffers": buffers, "longest_sleep_us": longest_sleep_us}
            found = self.call("start", cores=list(cores) if cores else [None] * workers, paired=paired, **options)[
                "ports"
            ]
            if len(found) < len(ports):
                raise NodeGoneError(f"only {len(found)} of {len(ports)} ports could be opened: {self.last_words()}")
            for path in plugins:
                self.call("load", path=str(Path(path).resolve()))
        except BaseException:
            self.close()
            raise

    @property
    def pid(self) -> int:
        return self._process.pid

    @property
    def alive(self) -> bool:
        return self._process.poll() is None

    def call(self, call: str, /, **arguments: object) -> Any:
        return self._call(call, arguments, None if call == "replay" else PATIENCE)

    def ping(self, seconds: float) -> None:
        """Stop the node, and raise NodeGoneError, if a worker is stuck for this long."""
        self._call("ping", {}, seconds)

    def _call(self, call: str, arguments: dict[str, Any], patience: float | None) -> Any:
        """`attached`, in a call or its answer, is a list of bytes. They follow the line, which has their sizes."""
        pieces = arguments.get("attached", ())
        sizes = {"attached": [len(each) for each in pieces]} if pieces else {}
        line = json.dumps({"call": call, **arguments, **sizes}, separators=(",", ":")).encode() + b"\n"
        with self._lock:
            answer = None
            try:
                with suppress(OSError, ValueError):
                    self._socket.settimeout(patience)
                    for each in (line, *pieces):
                        self._socket.sendall(each)
                    answer = self._answer()
            finally:
                # Whatever cut the call short, the next would get this one's answer.
                if answer is None:
                    self._end(grace=0.2)
        if answer is None:
            raise NodeGoneError(f"the node {self._fate()}. {self.last_words()}".strip())
        if isinstance(answer, str):
            raise NodeRefusedError(answer)
        return answer

    def _answer(self) -> Any:
        """Text is a refusal, and None an answer that was cut short."""
        line = self._answers.readline()
        if not line.endswith(b"\n"):
            return None
        if line.startswith(b"!"):
            return line[1:-1].decode(errors="replace")
        answer = json.loads(line)
        if isinstance(answer, dict) and (sizes := answer.get("attached")):
            answer["attached"] = [self._answers.read(size) for size in sizes]
            if len(answer["attached"][-1]) < sizes[-1]:
                return None
        return answer

    def last_words(self) -> str:
        """The end of what it has printed."""
        if self._log.closed:
            return ""
        size = os.fstat(self._log.fileno()).st_size
        return os.pread(self._log.fileno(), _LAST_WORDS, max(0, size - _LAST_WORDS)).decode(errors="replace").strip()

    def stop(self) -> int:
        """Let it free all that it holds, and give its exit status."""
        with suppress(OSError):
            self._socket.shutdown(socket.SHUT_RDWR)
        return self._end(grace=10)

    def close(self) -> None:
        self.stop()
        with self._lock:
            for each in (self._answers, self._socket, self._log):
                each.close()
        self._folder.cleanup()

    def _end(self, grace: float) -> int:
        with suppress(subprocess.TimeoutExpired):
            return self._process.wait(grace)
        self._process.kill()
        return self._process.wait()

    def _fate(self) -> str:
        status = self._process.returncode
        return f"stopped with status {status}" if status >= 0 else f"was ended by {signal.Signals(-status).name}"


def _eal_arguments(ports: Sequence[str], memory_mb: int, *, hugepages: bool) -> list[str]:
    cards = [port for port in ports if not port.startswith(("net_", "eth_", "virtio_user"))]
    # DPDK would pin the control thread to one core, where a worker may be polling.
    anywhere = ",".join(map(str, sorted(os.sched_getaffinity(0))))
    return [
        *("--lcores", f"0@({anywhere})", "--log-level", "warning", "--no-telemetry"),
        *(["--in-memory"] if hugepages else ["--no-huge", "--no-shconf", "-m", str(memory_mb)]),
        *([] if cards else ["--no-pci"]),
        *(f"--allow={port}" if port in cards else f"--vdev={port}" for port in ports),
    ]
