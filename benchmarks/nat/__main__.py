"""Two replicas of one NAT open flows at once. Do they share a binding, and how many flows wait for a port?

    python -m benchmarks.nat [--flows 50000] [--rate 50000] [--hardware 2000]

Each replica is a real device with a process of its own, and gets the flows that a classifier would send it. Every flow
has an inside endpoint of its own, which its payload repeats, so the packets that leave show who has each outside
address and port. A flow has waited if its first packet was dropped. It is then sent again until it passes.
`--rate` is new flows a second, for both servers together. The FPGA is its RTL, simulated.
"""

import argparse
import math
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing
from ipaddress import IPv4Network
from multiprocessing import Manager
from threading import Barrier
from typing import NamedTuple

from benchmarks.nat.replicas import HALVES, P4, Bound, Fpga, Replica, Server, bindings, flows, packet, shared
from nfweave.models.wiring import Store
from tests.stores import RedisServer

_FLOWS_TO_AN_ADDRESS = 50_000
_PATIENCE_SECONDS = 60


class Case(NamedTuple):
    title: str
    flows: int
    rate: float = math.inf
    other: type[Replica] = Server
    reserved: bool = False
    store: bool = True


class Outcome(NamedTuple):
    bound: Bound
    waited: int
    first: float
    """Seconds until each flow's first packet has left or been dropped."""
    last: float


def replica(case: Case, side: int, store: Store | None, start: Barrier) -> Outcome:
    addresses = math.ceil(math.log2(max(case.flows / _FLOWS_TO_AN_ADDRESS, 1)))
    public = IPv4Network(("203.0.113.0", 32 - addresses))
    server = side == 0 or case.other is Server
    with Server(store, max_flows=max(case.flows, 1000)) if server else case.other(store) as own:
        if isinstance(own, Server):
            own.rate = case.rate / 2
        own.configure(HALVES[side], str(public), case.flows // 2 * case.reserved)
        keys = own.own(flows(case.flows))
        packets = [packet(key) for key in keys]
        start.wait(_PATIENCE_SECONDS)
        time.sleep(2)  # each hears of the other, and their leases settle
        began = time.monotonic()
        left = own.carry(packets)
        last = first = time.monotonic() - began
        bound = bindings(left)
        waited = len(keys) - len(bound)
        while (missing := [key for key in keys if key not in bound]) and last < _PATIENCE_SECONDS:
            bound |= own.open(missing)
            last = time.monotonic() - began
        start.wait(2 * _PATIENCE_SECONDS)  # its ports stay claimed until the other is done
        return Outcome(bound, waited, first, last)


def run(case: Case) -> bool:
    with closing(RedisServer()) as redis, Manager() as manager, ProcessPoolExecutor(2) as pool:
        store, start = redis.store if case.store else None, manager.Barrier(2)
        outcomes = [each.result() for each in [pool.submit(replica, case, side, store, start) for side in (0, 1)]]
    bound, waited, first, last = zip(*outcomes, strict=True)
    opened, twice = sum(map(len, bound)), shared(*bound)
    print(
        f"{case.title:32} {opened:8,} {case.flows / max(first):10,.0f} {twice:7,} "
        f"{sum(waited):8,} {sum(waited) / case.flows:6.1%} {max(last):8.2f}",
        flush=True,
    )
    return opened == case.flows and (twice == 0) == case.store


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--flows", type=int, default=50_000)
    parser.add_argument("--rate", type=float, default=50_000)
    parser.add_argument("--hardware", type=int, default=2000, help="flows beside an FPGA or P4 switch; 0 for none")
    options = parser.parse_args()
    cases = [
        Case("Two servers", options.flows, options.rate),
        Case("  in one burst", options.flows),
        Case("  in one burst, `flows` reserved", options.flows, reserved=True),
        Case("  with no store, as a control", options.flows, store=False),
        Case("Server and FPGA", options.hardware, other=Fpga),
        Case("Server and P4 switch", options.hardware, other=P4),
    ]
    print(f"{'':32} {'Opened':>8} {'Offered/s':>10} {'Shared':>7} {'Waited':>15} {'Seconds':>8}")
    passed = [run(case) for case in cases if case.flows]
    if not all(passed):
        raise SystemExit("A binding was shared, a flow never opened, or the control shared none.")


if __name__ == "__main__":
    main()
