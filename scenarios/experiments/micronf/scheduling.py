"""Figure 5: a chain of MAC swaps on one core, by how they take turns."""

from collections.abc import Iterator, Mapping
from itertools import takewhile
from pathlib import Path

from nfweave.dashboards.page import Axis
from nfweave.dashboards.reproduction import Panel
from nfweave.lab.bench.staging import two_cores
from nfweave.scenarios.experiments.claims import Claim
from nfweave.scenarios.experiments.experiment import Experiment, Finding
from nfweave.scenarios.experiments.micronf import measuring
from nfweave.scenarios.experiments.micronf.measuring import LINE_MPPS, MPPS, Reading
from nfweave.scenarios.experiments.run import Run

_CALLS, _SLEEPING, _POLLING = "Calls in one thread", "Threads that sleep", "Threads that poll"
_BESIDE_RX = "Calls in Rx's own thread"
_LONGEST = "Longest chain"
_MOST_THREADS = 8


def longest_at_line_rate(rates: Mapping[int, float]) -> int:
    """Of these lengths. All the shorter ones must reach it too."""
    return max(takewhile(lambda length: rates[length] >= LINE_MPPS, sorted(rates)), default=0)


def _launch(run: Run, folder: Path) -> Iterator[Reading]:
    rx, shared = two_cores()
    lengths = run.pick((1, 2, 4, 8, 16, 32, 64), (1, 2, 3, 4, 6, 8, 16, 24, 32, 48, 64))
    chains = {length: measuring.repeated(length, "swap_macs") for length in lengths}
    workers = {_CALLS: 1, _BESIDE_RX: 0}
    cases = {(series, n): (chains[n], [worker] * n) for series, worker in workers.items() for n in lengths}
    with measuring.looped(folder, [rx, shared]) as node:
        called = measuring.mpps(run, node, cases)
    rates = {series: {length: called[series, length] for length in lengths} for series in workers}
    for series, sleep in (_SLEEPING, 1000), (_POLLING, 0):
        rates[series] = {}
        for length in (each for each in lengths if each <= _MOST_THREADS):
            with measuring.looped(folder, [rx, *[shared] * length], longest_sleep_us=sleep) as node:
                rates[series][length] = measuring.threaded_mpps(run, node, chains[length], range(1, length + 1))
    for series, own in rates.items():
        yield from (("rate", series, length, rate) for length, rate in own.items())
        yield "longest", _LONGEST, series, longest_at_line_rate(own)


def _findings(run: Run) -> Iterator[Finding]:
    points = measuring.measured(measuring.launched(run, _launch))
    yield from points
    yield from measuring.line_rate("rate", points)


SCHEDULING = Experiment(
    "The Rx service has one core, and a chain of MAC swaps shares another. The paper gives each swap a process. The "
    "node's way is to call one after another in one thread, by default Rx's own. It is also run with a thread for "
    "each, joined by rings, under Linux's default scheduler. Those threads either poll until they are preempted, or "
    "sleep once they have been idle for 30 µs, which stands for the paper's yielding. "
    f"{measuring.RATE_METHOD} Packets have 64 bytes.",
    [
        Panel(
            name="rate",
            title="(a) Throughput",
            x=Axis("MAC swaps on the core", "count", log=True),
            y=MPPS._replace(log=True),
        ),
        Panel(
            name="longest",
            title=f"(b) The longest of those chains that carries {LINE_MPPS} Mpps",
            x=Axis("", "text"),
            y=Axis("MAC swaps"),
        ),
    ],
    _findings,
    [
        Claim(
            "Giving up the core raises throughput by three orders of magnitude (four swaps)",
            "VI-E",
            "at least",
            1000,
            "factor",
            lambda data: data.y("rate", _SLEEPING, 4) / data.y("rate", _POLLING, 4),
            "A polling thread still moves a ring of 2,048 packets in each of its time slices, so it starts far above "
            "the paper's few thousand packets a second. The others give up the core only when they are idle, and not "
            "after each burst.",
        ),
        Claim(
            "With yielding, real-time FIFO scheduling carries more than any other policy",
            "VI-E",
            "at least",
            1,
            "factor",
            None,
            "Real-time scheduling needs privileges, and workers that yield. The node's do not.",
        ),
    ],
)
