"""The hypervisor against the same logic written natively for SWX, on the seven policies of HyperVDP's Figure 14.

    python -m benchmarks.p4 [--rounds 30] [--packets 200000] [--only 1 7]

These are the rates of `nfweave experiment run hypervdp-fig15`, whose method says how they are taken, as a table. Here
each contestant is given its best round.
"""

import argparse
from statistics import geometric_mean

from nfweave.lab.hypervisor import Hypervisor
from nfweave.nodes.p4.switch import Frame
from nfweave.scenarios.experiments.hypervdp.contest import host_alike, looped
from nfweave.scenarios.experiments.hypervdp.native import Native
from nfweave.scenarios.experiments.hypervdp.workload import POLICIES, plane, traffic


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--rounds", type=int, default=30)
    parser.add_argument("--packets", type=int, default=200_000)
    parser.add_argument("--only", type=int, nargs="+", choices=POLICIES, default=POLICIES)
    options = parser.parse_args()
    frames, shares = traffic(), []
    print("Policy  Native Mpps  Hypervisor Mpps  Share  Lookups  Programs")
    with Hypervisor() as hypervisor, Native() as native:
        for policy in options.only:
            host_alike(hypervisor, native, plane(POLICIES[policy]), frames)
            rounds = [
                [looped(each, frames, options.packets) for each in (native, hypervisor)] for _ in range(options.rounds)
            ]
            theirs, ours = (1e-6 / min(side) for side in zip(*rounds, strict=True))
            shares.append(ours / theirs)
            lookups, names = hypervisor.lookups_for(Frame(frames[0])).total(), ", ".join(POLICIES[policy])
            print(f"{policy:6}  {theirs:11.1f}  {ours:15.1f}  {shares[-1]:5.0%}  {lookups:7}  {names}")
    print(f"Geometric mean {geometric_mean(shares):.0%}, least {min(shares):.0%}")


if __name__ == "__main__":
    main()
