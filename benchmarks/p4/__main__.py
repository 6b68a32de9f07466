"""The hypervisor against the same logic written natively for SWX, on the seven policies of HyperVDP's Figure 14.

    python -m benchmarks.p4 [--rounds 30] [--packets 200000] [--only 1 7]

Both run in the same host, on the same type of table, with the same entries. Before any timing, both must give the same
packets and as many digests for the traffic and for some hundreds of odd frames. The traffic is 1,024 flows of TCP and
UDP among 256 hosts a side, in frames of 64 bytes. A rate is packets over the worker's CPU time, which takes in copying
each frame to a fresh buffer and freeing it. The two take turns, and each is given its best round.
"""

import argparse
from statistics import geometric_mean

from benchmarks.p4 import native, workload
from nfweave.models.p4.allocation import Plane
from nfweave.nodes.p4.switch import Frame, Switch
from tests.p4.hosted import Hypervisor
from tests.p4.samples import POLICIES


def prepare(hypervisor, switch, programs):
    """Loads a policy into both, and checks that they agree."""
    guests = {name: workload.guest(name) for name in programs}
    hypervisor.host("policy", Plane(guests, ports={0: 4, 1: 1, 2: 2, 3: 3}))
    switch.load(native.pipeline(programs))
    switch.commit(entry for name, guest in guests.items() for entry in native.entries(name, guest))
    frames = [Frame(data, 1) for data in (*workload.traffic(), *workload.oddities())]
    for frame, ours, theirs in zip(frames, hypervisor.run(frames), switch.run(frames), strict=True):
        assert ours == theirs, (programs, frame, ours, theirs)
    assert len(hypervisor.notices()) == len(switch.notices())


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--rounds", type=int, default=30)
    parser.add_argument("--packets", type=int, default=200_000)
    parser.add_argument("--only", type=int, nargs="+", choices=POLICIES, default=POLICIES)
    options = parser.parse_args()
    frames = [Frame(data, 1) for data in workload.traffic()]
    shares = []
    print("Policy  Native Mpps  Hypervisor Mpps  Share  Lookups  Programs")
    with Hypervisor() as hypervisor, Switch(native.pipeline(POLICIES[1])) as switch:
        for policy in options.only:
            prepare(hypervisor, switch, POLICIES[policy])
            rounds = [
                [each.loop(frames, options.packets) for each in (switch, hypervisor)] for _ in range(options.rounds)
            ]
            assert all(timing.sent == options.packets for pair in rounds for timing in pair)
            theirs, ours = (options.packets / min(pair[side].seconds for pair in rounds) / 1e6 for side in (0, 1))
            shares.append(ours / theirs)
            lookups, names = hypervisor.lookups_for(frames[0]).total(), ", ".join(POLICIES[policy])
            print(f"{policy:6}  {theirs:11.1f}  {ours:15.1f}  {shares[-1]:5.0%}  {lookups:7}  {names}")
    print(f"Geometric mean {geometric_mean(shares):.0%}, least {min(shares):.0%}")


if __name__ == "__main__":
    main()
