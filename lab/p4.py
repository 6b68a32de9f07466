"""A P4 switch and its driver in this process. Packets come from Python, and bring their own times."""

import tempfile
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from typing import Self

from nfweave.models.devices import Function
from nfweave.models.wiring import Endpoint
from nfweave.nodes.p4.runtime.server import Server
from nfweave.nodes.p4.runtime.service import hypervisor
from nfweave.nodes.p4.switch import CPU_PORT, Frame
from nfweave.southbound.p4runtime import P4Device

_PATIENCE = 600
_LONGEST_RUN = 4096


class LocalSwitch:
    """Digests reach the hosts by the device's next heartbeat."""

    def __init__(self, functions: Mapping[str, Function] | None = None) -> None:
        self.time = 0
        """In µs. The hosts' clock: the latest packet's time, unless it is set."""
        with ExitStack() as stack:
            folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="nfweave-p4-"))
            self.service = stack.enter_context(hypervisor())
            self.endpoint = stack.enter_context(Server(self.service, Endpoint("unix", f"{folder}/s"))).endpoint
            patient = {"timeout": _PATIENCE, "heartbeat_timeout": _PATIENCE}
            self.device = P4Device("local", self.endpoint, None, functions, **patient, clock=lambda: self.time)
            stack.callback(self.device.close)
            self._stack = stack.pop_all()

    def send(self, frames: Sequence[Frame]) -> list[list[Frame]]:
        """What leaves for each. One that goes to its function's host is dealt with before the next comes in."""
        left: list[list[Frame]] = []
        size = 16
        while len(left) < len(frames):
            run = self.service.switch.run(frames[len(left) : len(left) + size], stop=True)
            left += run
            size = min(2 * len(run), _LONGEST_RUN)
            self.time = frames[len(left) - 1].time or 0
            while handed := [each.data for each in left[-1] if each.port == CPU_PORT]:
                again = self.service.switch.run(Frame(each, CPU_PORT, self.time) for each in self.device.admit(handed))
                left[-1] = [each for each in left[-1] if each.port != CPU_PORT] + [f for own in again for f in own]
        return left

    def close(self) -> None:
        self._stack.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
