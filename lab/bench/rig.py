"""A chain behind a memif port, with the traffic and the measurements that it takes.

The port copies each frame in and out, and packets carry NSH. Every figure includes that.
"""

import os
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from ipaddress import IPv4Address
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import numpy as np

from nfweave.lab.bench.memif import SLOTS, Lengths, Memif
from nfweave.lab.bench.meter import Meter
from nfweave.lab.bench.pacing import Played, Times, arrivals, calmest, play
from nfweave.lab.bench.traffic import HEADERS, NSH, Connections, Flows
from nfweave.lab.conformance.frames import ACK, PSH, SYN
from nfweave.lab.replay import nsh
from nfweave.lab.replay.server import ServerRig, running_node
from nfweave.lab.replay.targets import Trial
from nfweave.models.errors import Fault, InputError
from nfweave.models.settings import check_settings
from nfweave.models.settings.balancing import BalancerConfig
from nfweave.models.units import SECOND
from nfweave.nodes.server.build import build
from nfweave.nodes.server.programs import Message

NAP_US = 20
"""Memif has no interrupts, so a short timer stands for the one by which a NIC wakes its core."""

Traffic = int | Sequence[bytes]
"""A size, even and at least 54, for web traffic on as many connections as the trial has flows. Or frames, in turn."""


class Cost(NamedTuple):
    workers: tuple[float, ...]
    """Each one's CPU time for a packet, in ns."""

    @property
    def ns(self) -> float:
        return sum(self.workers)

    @property
    def pps(self) -> float:
        """At saturation, if each worker has a core."""
        return SECOND / max(self.workers)


class Latency(NamedTuple):
    batches: list[Played]

    def percentile(self, rank: float) -> float:
        """In ns: the median of the batches' own, so that one bad spell does not decide it."""
        return float(np.median([np.nanpercentile(each.taken, rank) for each in self.batches]))

    @property
    def taken(self) -> Times:
        return np.concatenate([each.taken for each in self.batches])

    @property
    def lost(self) -> float:
        return float(np.isnan(self.taken).mean())

    @property
    def disturbed(self) -> float:
        """The share of the batches in which another process got in the way."""
        return float(np.mean([each.disturbed for each in self.batches]))


class Startup(NamedTuple):
    """In seconds."""

    node: float
    """From no process to one whose port is connected."""
    chain: float
    """Deploying and configuring its functions."""


class Bench:
    """A rig that has started. Its measurements raise UnmeasurableError."""

    def __init__(self, meter: Meter, rig: ServerRig, startup: Startup | None = None) -> None:
        self.meter, self.rig, self.startup = meter, rig, startup or Startup(0, 0)
        self.answered = False
        """Whether replies can be sent, once the connections are open."""
        self._rng = np.random.default_rng(1)
        self._connections: Connections | None = None

    def cost(self, traffic: Traffic, *, repeats: int = 5, packets: int = SLOTS, reverse: bool = False) -> Cost:
        """The median of some batches, each of which is waiting whole."""
        costs = [self.meter.costs(self.rig, *self.write(traffic, packets, reverse=reverse)) for _ in range(repeats)]
        return Cost(tuple(np.median(costs, axis=0).tolist()))

    def latency(
        self,
        traffic: Traffic,
        pps: float,
        *,
        batches: int = 5,
        packets: int = 4096,
        train: int = 1,
        poisson: bool = True,
    ) -> Latency:
        """Trains of packets come at this rate in all. Each batch finds the node idle."""

        def attempt() -> Played:
            count, lengths = self.write(traffic, packets)
            return self.play(arrivals(self._rng, count, pps, train, poisson=poisson), lengths)

        return Latency(calmest(attempt, batches))

    def play(self, due: Times, lengths: Lengths) -> Played:
        """Send what has been written, each packet `due` ns from now."""
        return play(self.meter, due, lengths, self._dropped)

    def write(self, traffic: Traffic, packets: int = SLOTS, *, reverse: bool = False) -> tuple[int, Lengths]:
        """Fill the port's buffers. Gives how many there are, and their lengths. A connection has one at most."""
        frames, count = self.meter.port.frames, min(packets, SLOTS)
        if isinstance(traffic, int):
            flows = self._rng.choice(self.rig.trial.flows, min(count, self.rig.trial.flows), replace=False)
            connections = self._connections or self.open()
            return len(flows), connections.write(frames, flows, PSH | ACK, traffic, reverse=reverse)
        lengths = np.zeros(count, np.int64)
        for number, frame in enumerate(traffic[:count]):
            wrapped, own = nsh.wrap(frame, self.rig.paths[reverse]), slice(number, count, len(traffic))
            frames[own, : len(wrapped)], lengths[own] = np.frombuffer(wrapped, np.uint8), len(wrapped)
        return count, lengths

    def place(self, function: str, workers: Sequence[Sequence[int]]) -> None:
        """For each of its blocks, the workers that share its flows. With none it runs where the packet is."""
        self.rig.node.call("place", instance=self.rig.instances[function], workers=workers)

    def reprogram(self, change: Callable[[list[Message]], list[Message]]) -> None:
        """Replace the forward program's steps: blocks, and lanes of them that run side by side."""
        message = self.rig.message(self.rig.trial.configs)
        message["programs"][0]["steps"] = change(message["programs"][0]["steps"])
        self.rig.node.call("configure", **message)

    def open(self, first_request: int = HEADERS) -> Connections:
        """Each connection's handshake ends with a packet of that size. Writing opens them, if this has not."""
        trial, port = self.rig.trial, self.meter.port
        self._connections = connections = Connections(trial.flows, self.rig.paths, _virtual_address(trial))

        def send(flows: Flows, flags: int, size: int = HEADERS, *, reverse: bool = False) -> None:
            length = connections.write(port.frames, flows, flags, size, reverse=reverse)
            self.meter.carry(self.rig, len(flows), length)

        for start in range(0, trial.flows, SLOTS):
            send(flows := np.arange(start, min(start + SLOTS, trial.flows)), SYN)
            self.answered = connections.learn(flows, port.received(NSH + HEADERS))
            if self.answered:
                send(flows, SYN | ACK, reverse=True)
                send(flows, ACK, first_request)
        return connections

    def _dropped(self) -> int:
        tally = self.rig.tally()
        return tally.drops.total() + tally.lost.total()


@contextmanager
def bench(
    trial: Trial, *, workers: int = 1, merge: bool = True, parallel: bool = True, **options: Any
) -> Iterator[Bench]:
    """The trial on a node of its own. `options` are the node's. The first worker takes in every packet."""
    build()
    began = time.perf_counter()
    with metered(workers=workers, **options) as meter:
        ready = time.perf_counter()
        rig = ServerRig(meter.node, trial, shards=workers, style={"merge": merge, "parallel": parallel})
        rig.start()
        yield Bench(meter, rig, Startup(ready - began, time.perf_counter() - ready))


@contextmanager
def metered(plugins: Sequence[Path] = (), workers: int = 1, **options: Any) -> Iterator[Meter]:
    """A node with no chain. Workers take the last cores, and this thread keeps off them if any is left."""
    cores = sorted(os.sched_getaffinity(0), reverse=True)
    if len(cores) < 2:
        raise InputError(Fault("this needs two cores: one to measure, and one to send", "give it another"))
    taken = [cores[number % len(cores)] for number in range(workers)]
    settings: Mapping[str, Any] = {"cores": taken, "mtu": 1800, "longest_sleep_us": NAP_US, **options}
    with TemporaryDirectory(prefix="nfweave-") as folder:
        path = Path(folder, "port")
        ports = [f"net_memif0,role=server,socket={path},socket-abstract=no"]
        with running_node(plugins, ports=ports, **settings) as node, closing(Memif(path)) as port:
            os.sched_setaffinity(0, set(cores) - set(settings["cores"]) or cores[-1:])
            try:
                yield Meter(node, port)
            finally:
                os.sched_setaffinity(0, cores)


def _virtual_address(trial: Trial) -> IPv4Address | None:
    for name in trial.functions:
        blocks = trial.behaviours[name].blocks or ()
        if any(block.type == "choose_backend" for block in blocks):
            models = check_settings(blocks, trial.configs.get(name))
            addresses = (each for model in models if isinstance(model, BalancerConfig) for each in model.address)
            return next((each for each in addresses if isinstance(each, IPv4Address)), None)
    return None
