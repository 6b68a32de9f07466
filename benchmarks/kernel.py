"""The packet kernel against a plain per-packet SimPy model, on the same queues and the same packets.

    python -m benchmarks.kernel

Packets are made beforehand for both. The two take turns, and their results are compared packet for packet.
"""

import statistics
import time

import numpy as np

from nfweave.simulator.fabric import Queue, Route, Visit
from tests.simulator.reference import kernel_fates, poisson_packets, simpy_fates

_ROUNDS = 5
_SIMPY_PACKETS = 20_000
_KERNEL_PACKETS = 2_000_000
_SIZES = [64] * 7 + [594] * 4 + [1518]


def networks() -> dict[str, tuple[list[Queue], list[Route], float]]:
    """Each with the mean gap between packets, in ps, that loads its queues to about 70%."""
    service = 8 * statistics.fmean(_SIZES) * 100
    rng = np.random.default_rng(1)
    # Odd rates and delays keep different packets from meeting in one picosecond, where the two break ties apart.
    mesh = [Queue(1e10 + 7919e3 * n, int(rng.integers(10**6, 10**8))) for n in range(32)]
    crossing = [
        Route([Visit(int(queue)) for queue in np.roll(order, -start)[:4]])
        for order in (rng.permutation(32), rng.permutation(32))
        for start in range(32)
    ]
    return {
        "4 queues in tandem": (mesh[:4], [Route([Visit(n) for n in range(4)])], service / 0.7),
        "32 queues, 64 crossing routes of 4": (mesh, crossing, service / 0.7 / 8),
    }


def main() -> None:
    for name, (queues, routes, gap) in networks().items():
        sent = poisson_packets(np.random.default_rng(2), _KERNEL_PACKETS, gap, len(routes), _SIZES)
        few = sent[:_SIMPY_PACKETS]
        same = kernel_fates(queues, routes, few) == simpy_fates(queues, routes, few)
        rates: dict[str, list[float]] = {"simpy": [], "kernel": []}
        for _ in range(_ROUNDS):
            for who, run, packets in (("simpy", simpy_fates, few), ("kernel", kernel_fates, sent)):
                start = time.process_time()
                run(queues, routes, packets)
                rates[who].append(len(packets) / (time.process_time() - start))
        slow, fast = (statistics.median(each) for each in rates.values())
        print(
            f"{name}: SimPy {slow:,.0f} packets/s, kernel {fast:,.0f}, ratio {fast / slow:.0f}; {same.mean():.2%} alike"
        )


if __name__ == "__main__":
    main()
