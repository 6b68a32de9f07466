"""Latency and rate in clock cycles, counted on Verilator's models of the RTL. They are the same on every run.

The packets belong to established TCP connections, and each is an HTTP request whose URL fills it: all that the
SQL-injection filter would scan. A frame's size leaves out NSH and the frame check sequence.
"""

import struct
from collections.abc import Sequence
from itertools import cycle, islice
from typing import NamedTuple, Self

from nfweave.fpga.board.harness import Harness, Outcome, Received, Sent, core_parameters, library, new_model
from nfweave.fpga.board.virtual import Design, Models
from nfweave.fpga.cores import core_class
from nfweave.fpga.cores.base import Core, Lease, Shape, Signal
from nfweave.fpga.host.shell import Route, Shell
from nfweave.fpga.registers import Bus, block
from nfweave.models.drivers import DriverError
from nfweave.models.holdings import Role

SIZES = 64, 1500
NSH_BYTES = 22

_USER = block("boundary").layouts["user"]
_TAGS = 1 << _USER.fields[-1].bits
_NSH = struct.Struct("!12xHHBBI")
_SYN, _ACK = 0x02, 0x10
_HEADERS = 54
_TRAIN, _WARM = 384, 128
"""Packets in a row, and those of them that only fill the queues."""
_PATIENCE = 1 << 22
_PASSING: dict[str, object] = {
    "firewall": {"rules": [{"action": "allow", "proto": "tcp", "dst_port": 80}]},
    "nat": {"public": "203.0.113.1"},
    "elephant_detector": {"elephant_bytes": 10**9},
    "rate_limiter": {"rate": "100Gbps", "burst_bytes": 10**8},
}
"""Settings under which every packet passes, although no time does."""


class Timing(NamedTuple):
    latency: int
    """From a lone packet's first beat going in to its first beat coming out."""
    interval: float
    """From one packet to the next, when they come without a pause."""


class Cycles(NamedTuple):
    """Each by a frame's size."""

    alone: dict[int, Timing]
    in_shell: dict[int, Timing]
    """From port to port, with NSH."""


def cycles(function: str, shape: Shape = Shape(), sizes: Sequence[int] = SIZES) -> Cycles:  # noqa: B008
    with Alone(function, shape) as alone, InShell([function], shape) as in_shell:
        return Cycles(*({size: each.timing(size) for size in sizes} for each in (alone, in_shell)))


class Flow(NamedTuple):
    addresses: bytes
    ports: bytes

    @classmethod
    def answering(cls, frame: bytes) -> "Flow":
        return cls(frame[30:34] + frame[26:30], frame[36:38] + frame[34:36])

    def frame(self, size: int = _HEADERS, flags: int = _ACK) -> bytes:
        ending = b" HTTP/1.1\r\n\r\n"
        payload = (b"GET /".ljust(size - _HEADERS - len(ending), b"a") + ending)[: size - _HEADERS]
        tcp = self.ports + struct.pack("!IIBBH4x", 1, 1, 5 << 4, flags, 0xFFFF) + payload
        ip = struct.pack("!BxH4xBB2x", 0x45, 20 + len(tcp), 64, 6) + self.addresses
        tcp_sum = _checksum(self.addresses + struct.pack("!HH", 6, len(tcp)) + tcp)
        return bytes(12) + b"\x08\x00" + ip[:10] + _checksum(ip) + ip[12:] + tcp[:16] + tcp_sum + tcp[18:]


class Pipeline:
    """Logic with one chain, which passes every packet."""

    def __init__(self, harness: Harness) -> None:
        self.harness = harness
        self._cores: list[Core] = []
        self._flows: list[Flow] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.harness.close()

    def timing(self, size: int, flows: int = 16) -> Timing:
        return Timing(max(self.latencies(size, flows)), self.interval(size, flows))

    def latencies(self, size: int, flows: int, pauses: Sequence[int] = range(16)) -> list[int]:
        """Of a lone packet after each pause."""
        found = []
        for pause, flow in zip(pauses, cycle(self._established(flows))):
            self.harness.run(pause, idling=True)
            entered = self.harness.state.cycle
            found.append(self._carry([flow.frame(size)])[0].first - entered)
        return found

    def interval(self, size: int, flows: int) -> float:
        """The flows take turns."""
        left = self._carry(list(islice(cycle(flow.frame(size) for flow in self._established(flows)), _TRAIN)))
        return (left[-1].first - left[_WARM - 1].first) / (_TRAIN - _WARM)

    def _established(self, count: int) -> list[Flow]:
        for number in range(len(self._flows), count):
            flow = Flow(bytes([10, 1, 0, 1, 10, 2, 0, 1]), struct.pack("!HH", 1024 + number, 80))
            (opening,) = self._carry([flow.frame(flags=_SYN)])
            self._carry([Flow.answering(opening.frame).frame(flags=_SYN | _ACK)], reverse=True)
            self._carry([flow.frame()])
            self._flows.append(flow)
        return self._flows[:count]

    def _start(self, function: str, window: Bus, shape: Shape) -> None:
        self._cores.append(core := core_class(function)(window, shape, lambda: self.harness.state.now))
        core.stage(0, Lease(Role(function, _PASSING.get(function))))()

    def _carry(self, frames: Sequence[bytes], *, reverse: bool = False) -> list[Received]:
        self.harness.push(self._wrapped(frame, number, reverse=reverse) for number, frame in enumerate(frames))
        while (outcome := self.harness.run(_PATIENCE)) == Outcome.EVENT:
            for region, data in self._events():
                list(self._cores[region].handle(Signal.of(data)))
        left = self._passed()
        if outcome != Outcome.QUIET or len(left) != len(frames):
            raise DriverError(f"of {len(frames)} packets that were to be timed, {len(left)} passed")
        return left

    def _wrapped(self, frame: bytes, number: int, *, reverse: bool) -> Sent:
        raise NotImplementedError

    def _passed(self) -> list[Received]:
        raise NotImplementedError

    def _events(self) -> list[tuple[int, int]]:
        raise NotImplementedError


class Alone(Pipeline):
    """One core, at its own ports."""

    def __init__(self, function: str, shape: Shape) -> None:
        self._bench = _Bench(library().nf_new_bench(new_model(function, **core_parameters(shape)), shape.width))
        super().__init__(self._bench)
        self._bench.wake()
        self._start(function, self._bench, shape)

    def _wrapped(self, frame: bytes, number: int, *, reverse: bool) -> Sent:
        return Sent(frame, user=_USER.pack(length=len(frame), reverse=reverse, shell=number % _TAGS))

    def _passed(self) -> list[Received]:
        return [each for each in self.harness.pull() if not _USER.unpack(each.user)["drop"]]

    def _events(self) -> list[tuple[int, int]]:
        return [(0, data) for data in self._bench.events()]


class InShell(Pipeline):
    """The shell, with these cores in a row."""

    def __init__(self, functions: Sequence[str], shape: Shape) -> None:
        super().__init__(Models(Design(shape, max(Design().regions, len(functions))), functions))
        self.shell = Shell(self.harness)
        self.shell.set_lossless(True)
        for region, function in enumerate(functions):
            self.shell.release(region)
            self._start(function, self.shell.window(region), shape)
        hops = tuple((region, 0) for region in range(len(functions)))
        self.shell.set_paths({(1, 0): Route(False, hops), (2, 0): Route(True, hops[::-1])})

    def _wrapped(self, frame: bytes, number: int, *, reverse: bool) -> Sent:
        return Sent(_NSH.pack(0x894F, 63 << 6 | 2, 2, 3, 1 + reverse << 8 | 255) + frame, user=NSH_BYTES + len(frame))

    def _passed(self) -> list[Received]:
        return [each._replace(frame=each.frame[NSH_BYTES:]) for each in self.harness.pull()]

    def _events(self) -> list[tuple[int, int]]:
        return self.shell.events()


class _Bench(Harness):
    def wake(self) -> None:
        while not self._call("nf_bench_ready") and self.state.cycle < _PATIENCE:
            self.run(16, idling=True)

    def events(self) -> list[int]:
        data = self._bytes("nf_bench_events")
        return [int.from_bytes(data[at : at + 32], "little") for at in range(0, len(data), 32)]


def _checksum(data: bytes) -> bytes:
    return (-int.from_bytes(data + bytes(len(data) % 2)) % 0xFFFF).to_bytes(2)
