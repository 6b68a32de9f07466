"""Failover in the lab: the gap in traffic, and the connections that survive.

    python -m benchmarks.failover [--rounds N] [--connections N] [--pps N]

The chain is a firewall and a NAT, from a to c of tests/lab/campus.py. The gap is the longest time in which none of a
stream of UDP packets came back. The TCP connections are idle when the device fails, and their far ends speak first
afterwards, so one survives only if both functions of the backup had its record. The chain with no backup shows that.
"""

import argparse
import time

import nfweave
from benchmarks.lab import report
from nfweave.lab.session import Lab
from nfweave.lab.traffic import Stream, until
from tests.lab.campus import SCENARIO, all_is_up, chain, delete_all, devices_of, far_address
from tests.lab.connections import OUTBOUND, Connections

_KEYS = {"firewall": OUTBOUND, "pin": {"firewall": "b", "nat": "b"}}


def strike(lab, api, booked, options, fail, mend):
    """The gap, how many connections survived, and the time from the device's return until all is as before."""
    where = f"chains/{booked['id']}"
    victim = devices_of(api.get(where).json()["routes"][0])[0]
    with Connections(lab, booked) as connections:
        connections.open(options.connections)
        with Stream(lab, "a", "c", far_address(booked), pps=options.pps) as stream:
            assert stream.flows()
            time.sleep(0.5)
            fail(victim)
            time.sleep(0.05)
            assert stream.flows()
        alive = connections.alive(2)
    mend(victim)
    began = time.monotonic()
    assert until(lambda: all_is_up(api) and is_protected(api.get(where).json(), booked))
    return stream.longest_silence * 1000, alive, time.monotonic() - began


def is_protected(now, before):
    return now["state"] == "active" and bool(now["routes"][0]["backup"]) == bool(before["routes"][0]["backup"])


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--connections", type=int, default=200)
    parser.add_argument("--pps", type=int, default=1000)
    options = parser.parse_args()
    with Lab.up(nfweave.load(SCENARIO)) as lab, lab.client() as api:
        for label, keys, rounds, faults in (
            ("Protected, kill -9", {"min_availability": 0.999}, options.rounds, (lab.kill, lab.revive)),
            ("Protected, frozen and then let go", {"min_availability": 0.999}, options.rounds, (lab.pause, lab.resume)),
            ("No backup, kill -9", {}, 2, (lab.kill, lab.revive)),
        ):
            booked = lab.book(chain("firewall", "nat", **_KEYS, **keys))
            gaps, alive, mended = zip(*(strike(lab, api, booked, options, *faults) for _ in range(rounds)), strict=True)
            report(f"{label}: gap", *gaps, unit="ms")
            report(f"  connections that survived, of {rounds * options.connections:,}", sum(alive))
            if keys:
                report("  from the device's return to a new backup", *mended, unit="s", digits=1)
            delete_all(api)


if __name__ == "__main__":
    main()
