"""Failover in the lab: the gap in traffic, and the connections that survive.

    python -m benchmarks.failover [--rounds N] [--chains N] [--connections N] [--pps N] [--hardware]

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
from tests.lab.campus import SCENARIO, all_is_up, chain, delete_all, devices_of, far_address, finish
from tests.lab.connections import OUTBOUND, Connections, await_copies

_AT_B, _PROTECTED = {"firewall": "b"}, {"min_availability": 0.999}
_KEYS = {"firewall": OUTBOUND, "pin": _AT_B | {"nat": "b"}}
_HARDWARE = {
    "devices": [
        {"name": name, "kind": kind, "count": {"b": count}, "cost": cost, "availability": 0.99}
        for name, kind, count, cost in (("server", "server", 2, 1), ("board", "fpga", 1, 2), ("switch", "p4", 1, 3))
    ],
    "timeline": {"rebalancing": {"time": "100ms"}},
}


def strike(lab, api, booked, options, fail, mend):
    """The gap, how many connections survived, and the time from the device's return until all is as before."""
    victim = devices_of(api.get(f"chains/{booked['id']}").json()["routes"][0])[0]
    with Connections(lab, booked) as connections:
        connections.open(options.connections)
        with Stream(lab, "a", "c", far_address(booked), pps=options.pps) as stream:
            assert stream.flows()
            time.sleep(0.5)
            if options.hardware:  # the virtual board takes longer than that to give its records
                await_copies(api)
                report(
                    "  lag before the failure",
                    api.get("protection").json()["replicated"]["lag_seconds"],
                    unit="s",
                    digits=2,
                )
            fail(victim)
            time.sleep(0.05)
            assert stream.flows()
        alive = connections.alive(2)
    mend(victim)
    began = time.monotonic()
    assert until(lambda: all_is_up(api) and all_are_active(api), 600)
    return stream.longest_silence * 1000, alive, time.monotonic() - began


def all_are_active(api):
    return api.get("network").json()["states"].keys() == {"active"}


def measure(label, lab, api, booked, options, faults, rounds, before=lambda: None):
    found = [before() or strike(lab, api, booked, options, *faults) for _ in range(rounds)]
    gaps, alive, mended = zip(*found, strict=True)
    report(f"{label}: gap", *gaps, unit="ms")
    report(f"  connections that survived, of {rounds * options.connections:,}", sum(alive))
    if booked["routes"][0]["backup"]:
        report("  from the device's return to a new backup", *mended, unit="s", digits=1)


def servers(lab, api, options):
    killing, freezing = (lab.kill, lab.revive), (lab.pause, lab.resume)
    for _ in range(options.chains - 1):
        api.post("chains", json=chain("firewall", **_PROTECTED, rate="1Mbps", pin=_AT_B)).raise_for_status()
    booked = lab.book(chain("firewall", "nat", **_KEYS, **_PROTECTED))
    assert until(lambda: all_are_active(api), 600)
    measure("Protected, kill -9", lab, api, booked, options, killing, options.rounds)
    measure("Protected, frozen and then let go", lab, api, booked, options, freezing, options.rounds)
    delete_all(api)
    measure("No backup, kill -9", lab, api, lab.book(chain("firewall", "nat", **_KEYS)), options, killing, 2)


def hardware(lab, api, options):
    booked = lab.book(chain("firewall", "nat", firewall=OUTBOUND, rate="10Mbps", **_PROTECTED))
    for device in ("board-b-1", "switch-b-1"):

        def move(device=device):
            finish(api, api.post(f"chains/{booked['id']}/move", json={"device": device}))

        measure(f"Protected, kill -9 of {device}", lab, api, booked, options, (lab.kill, lab.revive), 2, move)


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--chains", type=int, default=1, help="protected ones on the same two servers, up to 250")
    parser.add_argument("--connections", type=int)
    parser.add_argument("--pps", type=int)
    parser.add_argument("--hardware", action="store_true", help="kill an FPGA and a P4 switch instead")
    options = parser.parse_args()
    options.connections = options.connections or (20 if options.hardware else 200)
    options.pps = options.pps or (100 if options.hardware else 1000)
    scenario = SCENARIO | (_HARDWARE if options.hardware else {})
    with Lab.up(nfweave.load(scenario)) as lab, lab.client() as api:
        (hardware if options.hardware else servers)(lab, api, options)


if __name__ == "__main__":
    main()
