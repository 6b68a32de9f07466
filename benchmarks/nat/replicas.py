"""Replicas of one NAT on real devices of each kind, and flows to open through them."""

import random
import socket
import struct
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import ExitStack, suppress
from ipaddress import IPv4Address
from pathlib import Path
from typing import Any

import numpy as np

from nfweave.fpga.board.live import LiveBoard
from nfweave.fpga.host.device import FpgaDevice, FpgaOptions
from nfweave.lab.bench.memif import SLOTS, Memif
from nfweave.lab.p4 import LocalSwitch
from nfweave.lab.replay import nsh
from nfweave.models.flows import HASHES, FlowKey
from nfweave.models.holdings import ChainConfig, InstanceSpec, Role, Task, Visit
from nfweave.models.wiring import Store
from nfweave.nodes.p4.switch import Frame
from nfweave.nodes.server.device import ServerDevice
from nfweave.nodes.server.options import ServerOptions
from nfweave.southbound.p4runtime import P4Device
from nfweave.state.proxy import StateProxy

TOKEN, CHAIN, PUBLIC = 1, "web", "203.0.113.1"
HALVES = (0, HASHES // 2), (HASHES // 2, HASHES)
_SERVER = IPv4Address("198.51.100.1")
_DATAGRAM = struct.Struct("!12xHHHIHHIIHHHHIH")
"""Its payload is the inside address and port, so a translated packet tells whose it is."""

Bound = dict[FlowKey, tuple[int, int]]
"""Each flow's outside address and port."""


def flows(count: int, seed: int = 0, services: Sequence[int] = (443, 80, 53, 8080)) -> list[FlowKey]:
    """From 4,096 clients, each flow with an inside endpoint of its own."""
    draw = random.Random(seed)
    return [
        FlowKey(IPv4Address(0x0A000000 + each % 4096), _SERVER, 17, 32768 + each // 4096, draw.choice(services))
        for each in draw.sample(range(4096 * 28000), count)
    ]


def packet(key: FlowKey, path: int = 1) -> bytes:
    src, dst = int(key.src), int(key.dst)
    checksum = -(0x4500 + 34 + 0x4011 + src + dst) % 0xFFFF
    header = 0x0800, 0x4500, 34, 0, 0x4011, checksum, src, dst
    return nsh.wrap(_DATAGRAM.pack(*header, key.src_port, key.dst_port, 14, 0, src, key.src_port), path)


def bindings(wrapped: Iterable[bytes]) -> Bound:
    rows = (_DATAGRAM.unpack_from(nsh.unwrap(each)[1]) for each in wrapped)
    return {FlowKey(IPv4Address(row[12]), IPv4Address(row[7]), 17, row[13], row[9]): (row[6], row[8]) for row in rows}


def shared(*each: Bound) -> int:
    """How many outside addresses and ports more than one inside endpoint has."""
    owners = defaultdict(set)
    for bound in each:
        for key, outside in bound.items():
            owners[outside].add((key.src, key.src_port))
    return sum(len(endpoints) > 1 for endpoints in owners.values())


class Replica(ExitStack):
    device: Any

    def __init__(self, store: Store | None) -> None:
        super().__init__()
        self.proxy = store and self.enter_context(StateProxy(store))
        self.hashes = 0, HASHES

    def configure(
        self, hashes: tuple[int, int] = (0, HASHES), public: str = PUBLIC, reserved: int = 0, chain: str = CHAIN
    ) -> None:
        self.hashes, stages = hashes, ((Task("nat", 0),),)
        paths = {1: (Visit(0, stages, False, hashes),), 2: (Visit(0, stages, True, hashes),)}
        self.device.deploy(TOKEN, InstanceSpec("nat", "nat", {}))
        self.device.configure(TOKEN, chain, ChainConfig({"nat": Role("nat", {"public": public}, 0, reserved)}, paths))

    def own(self, keys: Iterable[FlowKey]) -> list[FlowKey]:
        """Those that a classifier would send here."""
        return [key for key in keys if self.hashes[0] <= key.flow_hash() < self.hashes[1]]

    def open(self, keys: Iterable[FlowKey]) -> Bound:
        return bindings(self.carry([packet(key) for key in keys]))

    def carry(self, packets: Sequence[bytes]) -> list[bytes]:
        raise NotImplementedError

    def role(self, chain: str = CHAIN) -> dict[str, Any]:
        role: dict[str, Any] = self.device.inspect([chain])["chains"][chain]["nat"]
        return role

    def dropped(self) -> int:
        roles = (roles["nat"] for roles in self.device.inspect()["chains"].values())
        return sum(sum(each["drops"].values()) for role in roles for each in role.get("blocks", [role]))


class Server(Replica):
    """Packets come by memif, at `rate` a second."""

    rate = 100_000.0

    def __init__(self, store: Store | None, workers: int = 1, max_flows: int = 100_000) -> None:
        super().__init__(store)
        path = Path(self.enter_context(tempfile.TemporaryDirectory()), "port")
        port = f"net_memif0,role=server,socket={path},socket-abstract=no"
        options = ServerOptions([port], workers, memory_mb=1024, max_flows=max_flows, run_to_completion=True)
        self.device = self.enter_context(ServerDevice(options, state=self.proxy))
        self._port = Memif(path)
        self.callback(self._port.close)
        path.unlink()  # or a node that starts again could not listen there

    def carry(self, packets: Sequence[bytes]) -> list[bytes]:
        left = []
        for first in range(0, len(packets), SLOTS - 1):
            left += self._batch(packets[first : first + SLOTS - 1])
        return left

    def _batch(self, packets: Sequence[bytes]) -> list[bytes]:
        port, length, count, dropped = self._port, len(packets[0]), len(packets), self.dropped()
        port.frames[:count, :length] = np.frombuffer(b"".join(packets), np.uint8).reshape(count, length)
        port.stage(count, length)
        began, sent = time.monotonic(), 0
        while sent < count:
            time.sleep(0.0005)
            due = int(min((time.monotonic() - began) * self.rate, count))
            port.release(due - sent)
            sent = due
        while port.returned < count and port.returned + self.dropped() - dropped < count:
            time.sleep(0.001)
        return [each.tobytes() for each in port.received(length)]


class Fpga(Replica):
    """The RTL, simulated."""

    def __init__(self, store: Store | None) -> None:
        super().__init__(store)
        self._wire, port = map(self.enter_context, socket.socketpair(socket.AF_UNIX, socket.SOCK_SEQPACKET))
        self._wire.settimeout(0.05)
        card = LiveBoard(port, holds=["nat"], partial=0, full=0)
        self.callback(card.close)
        self.device = self.enter_context(FpgaDevice(card, FpgaOptions(holds=["nat"]), state=self.proxy))

    def carry(self, packets: Sequence[bytes]) -> list[bytes]:
        left: list[bytes] = []
        dropped = self.dropped()
        for sent in range(0, len(packets), 32):  # the core parks 64
            for each in packets[sent : sent + 32]:
                self._wire.send(each)
            lost = 0
            while len(left) + lost < min(sent + 32, len(packets)):
                with suppress(TimeoutError):
                    left.append(self._wire.recv(2048))
                    continue
                lost = self.dropped() - dropped
        return left


class P4(Replica):
    def __init__(self, store: Store | None) -> None:
        super().__init__(store)
        self._switch = self.enter_context(LocalSwitch())
        self.restart_driver()

    def restart_driver(self) -> None:
        switch = self._switch
        switch.device.close()
        patient = {"timeout": 600, "heartbeat_timeout": 600}
        self.device = P4Device("local", switch.endpoint, **patient, clock=lambda: switch.time, state=self.proxy)
        switch.device = self.enter_context(self.device)

    def carry(self, packets: Sequence[bytes]) -> list[bytes]:
        return [out[0].data for out in self._switch.send([Frame(each, 0, 1) for each in packets]) if out]
