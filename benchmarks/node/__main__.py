"""The node on one core: firewall and NAT against Open vSwitch on DPDK, and small blocks against testpmd.

    python -m benchmarks.node [--rounds 5] [--seconds 0.5] [--only stateful small large]

Packets are UDP of 10,000 flows in one direction, in frames of 64 bytes unless they are IMIX. A rate is the packets
sent over the polling thread's CPU time. Every round starts each contestant afresh, in turn. Before any is timed, both
firewalls must be seen to deliver and translate just the allowed flows, and Open vSwitch's best tuning is found.

Without hugepages, DPDK gives each buffer a page to itself, and they collide in the cache. The node packs its own.
testpmd is run both ways, which needs the right to lock 40 MB of memory. Open vSwitch has no such setting. With
HUGEPAGES=1 in the environment and 4 GB of them reserved, every contestant uses hugepages, and none needs packing.

The looping port needs a buffer for each packet of its capture, so a million flows go through the node's replay
instead, which copies each frame in.
"""

import argparse
import statistics
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from functools import partial
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from benchmarks.node import peers
from benchmarks.node.large import replayed
from benchmarks.node.trial import check_trial, write_trial
from nfweave.lab.bench import captures
from nfweave.lab.bench.looping import Running, mpps, polling, ports, wait_for
from nfweave.lab.bench.trials import firewall_and_nat, small_blocks
from nfweave.lab.replay.captures import read_frames

_FLOWS = 10_000
_TABLE = 65_536
_MILLION = 1_000_000
_MIXED = "parse", "check_header", "flow_key", "decrement_ttl", "mark_dscp", *["swap_macs"] * 3

Launch = Callable[[], AbstractContextManager[tuple[Any, Running]]]


def _race(contestants: Mapping[str, Launch], options: argparse.Namespace) -> dict[str, list[float]]:
    rates: dict[str, list[float]] = {name: [] for name in contestants}
    for _ in range(options.rounds):
        for name, launch in contestants.items():
            with launch() as (_, running):
                rates[name].append(mpps(running, options.seconds))
    return rates


def _show(title: str, rates: Mapping[str, Sequence[float]], against: str | None = None) -> None:
    print(f"\n{title:<58}{'median':>8}{'least':>8}{'most':>8}{'ratio' if against else '':>8}")
    for name, found in rates.items():
        median = statistics.median(found)
        ratio = f"{median / statistics.median(rates[against]):8.2f}" if against else ""
        print(f"  {name:<56}{median:8.2f}{min(found):8.2f}{max(found):8.2f}{ratio}", flush=True)


def _verify(folder: Path, launch: Callable[[list[str]], AbstractContextManager[tuple[Any, Running]]]) -> None:
    given, left = folder / "trial.pcap", folder / "left.pcap"
    write_trial(given, _FLOWS)
    with launch(ports(given, left)) as (_, running):
        wait_for(lambda: running.counts()[1] > 6 * _FLOWS, "the trial's packets")
    check_trial(set(islice(read_frames(left), 5 * _FLOWS)), _FLOWS)


def _best_tuning(capture: Path, seconds: float) -> peers.Tuning:
    rates: dict[peers.Tuning, list[float]] = {tuning: [] for tuning in peers.TUNINGS}
    with peers.open_vswitch(ports(capture), peers.TUNINGS[0]) as (switch, running):
        for tuning in peers.TUNINGS * 3:
            switch.tune(tuning)
            rates[tuning].append(mpps(running, seconds))
    _show("Open vSwitch's tunings, Mpps", {str(tuning): found for tuning, found in rates.items()})
    return max(rates, key=lambda tuning: statistics.median(rates[tuning]))


def stateful(folder: Path, options: argparse.Namespace) -> None:
    small = captures.write_flows(folder / "small.pcap", _FLOWS)
    tuning = _best_tuning(small, options.seconds / 2)
    switch = partial(peers.open_vswitch, tuning=tuning)
    node = partial(polling, trial=firewall_and_nat(_TABLE))
    for launch in (switch, node):
        _verify(folder, launch)
    peer = f"Open vSwitch: {tuning}"
    for name, sizes in (("64 bytes", captures.SMALL), ("IMIX", captures.IMIX)):
        plain = ports(captures.write_flows(folder / "plain.pcap", _FLOWS, sizes))
        wrapped = ports(captures.write_flows(folder / "wrapped.pcap", _FLOWS, sizes, wrapped=True))
        contestants = {
            peer: partial(switch, plain),
            "nfweave": partial(node, plain),
            "nfweave, taking NSH off and putting it on": partial(node, wrapped, wrapped=True),
        }
        _show(f"200 rules and NAT, {name}, Mpps", _race(contestants, options), peer)


def small(folder: Path, options: argparse.Namespace) -> None:
    plain = ports(captures.write_flows(folder / "plain.pcap", _FLOWS))
    wrapped = ports(captures.write_flows(folder / "wrapped.pcap", _FLOWS, wrapped=True))
    swap = small_blocks("swap_macs")
    rates = _race(
        {
            "testpmd": partial(peers.testpmd, plain, packed=True),
            "testpmd with its default buffers": partial(peers.testpmd, plain, packed=False),
            "one swap": partial(polling, plain, swap),
            "one swap, taking NSH off and putting it on": partial(polling, wrapped, swap, wrapped=True),
            "eight swaps": partial(polling, plain, small_blocks(*["swap_macs"] * 8)),
            "parse, check, key, TTL, DSCP and three swaps": partial(polling, plain, small_blocks(*_MIXED)),
        },
        options,
    )
    names = list(rates)
    _show("MAC swap, Mpps", {name: rates[name] for name in names[:4]}, "testpmd")
    _show("Eight small blocks, Mpps", {name: rates[name] for name in ("one swap", *names[4:])}, "one swap")


def large(folder: Path, options: argparse.Namespace) -> None:
    few, many = (captures.write_flows(folder / f"{flows}.pcap", flows) for flows in (_FLOWS, _MILLION))
    names = (
        "1,000,000 new flows, in memory never used before",
        "1,000,000 new flows, once those have gone",
        "packets of 1,000,000 flows",
        "packets of 10,000 flows",
    )
    rounds = [(*replayed(many, _MILLION, 5), replayed(few, _FLOWS, 500)[-1]) for _ in range(min(options.rounds, 3))]
    _show("200 rules and NAT in a replay, millions a second", dict(zip(names, zip(*rounds, strict=True), strict=True)))


def main() -> None:
    parts = {part.__name__: part for part in (stateful, small, large)}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--seconds", type=float, default=0.5)
    parser.add_argument("--only", nargs="+", choices=parts, default=list(parts))
    options = parser.parse_args()
    with TemporaryDirectory() as folder:
        for name in options.only:
            parts[name](Path(folder), options)


if __name__ == "__main__":
    main()
