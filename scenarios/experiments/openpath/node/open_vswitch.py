"""The usual way to chain: Open vSwitch on DPDK sends a packet out to each function, and matches it on its return."""

import time
from collections.abc import Sequence
from contextlib import ExitStack, closing
from itertools import pairwise
from pathlib import Path
from tempfile import TemporaryDirectory

from nfweave.lab.bench.looping import Telemetry, ports, wait_for
from nfweave.lab.bench.staging import two_cores
from nfweave.lab.ovs_dpdk import DpdkSwitch
from nfweave.scenarios.experiments.openpath.node.functions import FLOWS, Function, write_flows
from nfweave.scenarios.experiments.openpath.node.layouts import Case, Layout
from nfweave.scenarios.experiments.openpath.node.measuring import TURN_SECONDS, TURNS
from nfweave.scenarios.experiments.openpath.node.server import Server

_WARM_UP_PACKETS = 200 * FLOWS
"""Its exact-match cache takes in one packet's flow in a hundred."""


def steering(length: int, links: int) -> list[str]:
    """The first ports are the links to functions. The next is the way in, and the last the way out."""
    stops = links + 1, *range(1, length + 1), links + 2
    return [f"in_port={here},actions=output:{there}" for here, there in pairwise(stops)]


def switched_rates(function: Function, lengths: Sequence[int], size: int) -> list[float]:
    """In bit/s, from one launch. Every link leads to one instance, in a node on the other core."""
    links = max(lengths)
    with ExitStack() as stack:
        folder = Path(stack.enter_context(TemporaryDirectory(prefix="nfweave-")))

        def ends(role: str) -> list[str]:
            return [f"net_memif{n},role={role},socket={folder}/link{n},socket-abstract=no" for n in range(links)]

        switch = stack.enter_context(DpdkSwitch(folder))
        switch.start([*ends("server"), *ports(write_flows(folder / "flows.pcap", size))], [])
        telemetry = stack.enter_context(closing(Telemetry(folder)))
        # Open vSwitch sends on a port's second queue, which takes a second worker to serve. The first sleeps.
        for number in range(1, links + 1):
            switch.vsctl("set", "interface", f"p{number}", "options:n_rxq=2")
        server = Server(stack, two_cores()[1:] * 2, ends("client"), queues=2)
        stack.enter_context(server.running(Case((function,), Layout.CALLS)))
        found = []
        for length in lengths:
            switch.program(steering(length, links))
            found.append(8 * size * _packet_rate(telemetry))
        return found


def _packet_rate(telemetry: Telemetry) -> float:
    def turn() -> float:
        started, before = time.perf_counter(), telemetry.counts()[1]
        time.sleep(2 * TURN_SECONDS)
        return (telemetry.counts()[1] - before) / (time.perf_counter() - started)

    warm = telemetry.counts()[1] + _WARM_UP_PACKETS
    wait_for(lambda: telemetry.counts()[1] > warm, "packets through Open vSwitch")
    return max(turn() for _ in range(TURNS))
