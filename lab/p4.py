"""A P4 switch and its driver in this process. Packets come from Python, and bring their own times."""

import tempfile
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from typing import Any

from nfweave.models.closing import Closing
from nfweave.models.devices import Function
from nfweave.models.drivers import Event
from nfweave.models.wiring import Endpoint
from nfweave.nodes.p4.runtime.server import Server
from nfweave.nodes.p4.runtime.service import hypervisor
from nfweave.nodes.p4.switch import CPU_PORT, Frame
from nfweave.southbound.p4runtime import P4Device

_PATIENCE = 600
_LONGEST_RUN = 4096


class LocalSwitch(Closing):
    def __init__(self, functions: Mapping[str, Function] | None = None, **options: Any) -> None:
        """The options are those of Switch."""
        self.time = 0
        """In µs. The hosts' clock: the latest packet's time, unless it is set."""
        self.alerts: list[Event] = []
        with ExitStack() as stack:
            folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="nfweave-p4-"))
            self.service = stack.enter_context(hypervisor(**options))
            self.endpoint = stack.enter_context(Server(self.service, Endpoint("unix", f"{folder}/s"))).endpoint
            patient: dict[str, Any] = {"timeout": _PATIENCE, "heartbeat_timeout": _PATIENCE}
            self.device = P4Device("local", self.endpoint, None, functions, **patient, clock=lambda: self.time)
            stack.callback(self.device.close)
            self._stack = stack.pop_all()

    def send(self, frames: Sequence[Frame]) -> list[list[Frame]]:
        """What leaves for each. Whatever one sends to its function's host is dealt with before the next comes in."""
        left: list[list[Frame]] = []
        size = 16
        while len(left) < len(frames):
            left += (run := self._run(frames[len(left) : len(left) + size]))
            size = min(2 * len(run), _LONGEST_RUN)
        return left

    def _run(self, frames: Sequence[Frame]) -> list[list[Frame]]:
        """As far as the first that needs a host."""
        left, digests = self.service.run(frames)
        self.time = frames[len(left) - 1].time or 0
        self.alerts += self.device.hear([memoryview(each).cast("Q") for each in digests])
        handed = [each.data for each in left[-1] if each.port == CPU_PORT]
        left[-1] = [each for each in left[-1] if each.port != CPU_PORT]
        for payload in self.device.admit(handed):
            left[-1] += self._run([Frame(payload, CPU_PORT, self.time)])[0]
        return left

    def close(self) -> None:
        self._stack.close()
