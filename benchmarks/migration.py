"""How fast a chain's flows move between each pair of device kinds, and what packets meet meanwhile.

    python -m benchmarks.migration [--flows N] [--pairs server:server,...] [--rounds N]
    python -m benchmarks.migration --lab [--pps N] [--pairs ...] [--rounds N]

Every device is a process of its own: a DPDK node or a virtual board behind its agent, or the P4 switch. Servers are
reached through TLS on loopback. The time is that of Mediator.apply up to the release, with simulated switches and no
packets. A flow has a record in the firewall and one in the NAT. With `--lab`, the switches and packets are real.
"""

import argparse
import resource
from itertools import product
from operator import gt
from statistics import median

import nfweave
from nfweave.lab.bench.moving import most_flows, moves
from nfweave.lab.session import Lab
from nfweave.lab.traffic import Stream, until
from nfweave.models.devices import KINDS
from tests.lab import touring
from tests.lab.campus import far_address


def report_pairs(pairs, most, rounds):
    print(
        "| From | To | Flows | Seconds | Flows a second | With the source cleared | Hold, ms | CPU seconds |\n|"
        + "---|" * 8
    )
    for source, target in pairs:
        flows = min(most, most_flows(source, target))
        made = moves(source, target, flows, rounds)
        seconds, held, whole, cpu, _ = map(median, zip(*made, strict=True))
        rates = f"{flows / seconds:,.0f} | {flows / whole:,.0f}"
        print(
            f"| {source} | {target} | {flows:,} | {seconds:.3f} | {rates} | {1000 * held:.1f} | {cpu:.2f} |", flush=True
        )
    print(f"The mediator's process grew to {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10} MB.")


def report_lab(pairs, pps, rounds):
    """Only packets from the first move on are judged, as a flow that opens on hardware takes a slower way at first."""
    print("| From | To | Hold, ms | Packets held | Sent | Lost | Overtaken |\n|" + "---|" * 7)
    with Lab.up(nfweave.load(touring.SCENARIO)) as lab, lab.client() as api:
        (chain,) = lab.status()["chains"]
        for source, target in (each for each in pairs if each[0] != each[1] or each[0] == "server"):
            start, end = touring.DEVICES[source], touring.SPARE if source == target else touring.DEVICES[target]
            touring.move(api, chain, start)
            with Stream(lab, "office", "cloud", far_address(chain), pps=pps) as stream:
                assert until(lambda stream=stream: len(stream.returned) > pps)
                first, made = stream.sent, []
                for _ in range(rounds):
                    touring.move(api, chain, start)
                    made.append(touring.move(api, chain, end))
                last = stream.sent
                assert stream.flows()
            held = median(each["held_seconds"] for each in made), median(each["packets_held"] for each in made)
            back = [number for number in stream.returned if first <= number <= last]
            fates = f"{last - first + 1:,} | {last - first + 1 - len(set(back))} | {sum(map(gt, back, back[1:]))}"
            print(f"| {source} | {target} | {1000 * held[0]:.0f} | {held[1]:,.0f} | {fates} |", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--flows", type=int, default=1_000_000, help="at most; hardware takes as many as it holds")
    parser.add_argument("--pairs", default=",".join(map(":".join, product(KINDS, repeat=2))))
    parser.add_argument("--rounds", type=int, default=1)
    parser.add_argument("--lab", action="store_true")
    parser.add_argument("--pps", type=int, default=1000)
    asked = parser.parse_args()
    chosen = [each.split(":") for each in asked.pairs.split(",")]
    if asked.lab:
        report_lab(chosen, asked.pps, asked.rounds)
    else:
        report_pairs(chosen, asked.flows, asked.rounds)
