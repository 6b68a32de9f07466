"""How soon the lab contains a SYN flood and blocks an injection's sender, and what good clients meet meanwhile.

    python -m benchmarks.defence [--rounds N] [--heavy PPS] [--only floods|crowd|blocks]

Detectors have their default settings. A flood is contained once its limit is active on every detector. What passes is
counted at the victim, from 2 s after the flood's first SYN. Good clients are the hosts' own TCP: regulars have
connected before, and newcomers have not. Switches, devices, service and hosts all share this machine's cores.
"""

import argparse
import resource
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

from benchmarks.lab import report
from nfweave.lab.attacks import INJECTION, Listener, SynFlood, connect, own
from nfweave.lab.session import Lab
from nfweave.lab.traffic import Stream, bound, until
from tests.lab.campus import delete_all
from tests.lab.defended import CLIENTS, FORGED, SERVER, defences, guarded, hosts, scenario, split

_TARGET_SECONDS, _WATCHED_SECONDS, _PATIENCE_SECONDS = 2, 4, 8
_CLIENTS_A_SECOND = 25
_KINDS = {"a P4 switch": "branch", "an FPGA": "edge", "a server": "cloud"}


class Flooded(NamedTuple):
    contained_seconds: float
    offered_pps: float
    passed_pps: float
    regulars: list[float | None]
    newcomers: list[float | None]
    """The seconds that each took to connect, or None."""


def flood(lab, api, chain, pps):
    booked = lab.book(chain)
    count = _CLIENTS_A_SECOND * _WATCHED_SECONDS
    regulars, newcomers = hosts(10) * (count // 10), hosts(count, first=1000)

    def visit(sources, rate=_CLIENTS_A_SECOND):
        return connect(lab, "branch", sources, SERVER, 80, rate=rate, patience=_PATIENCE_SECONDS)

    with Listener(lab, "cloud", SERVER, 80), ThreadPoolExecutor() as threads:
        assert None not in visit(regulars, 200)
        time.sleep(1.5)
        with SynFlood(lab, "branch", "cloud", FORGED, SERVER, 80, pps=pps) as syns:
            assert until(lambda: defences(api, booked), 20), "the flood was not found"
            contained = time.monotonic() - syns.sent[0]
            time.sleep(max(_TARGET_SECONDS - contained, 0))
            taken = list(threads.map(visit, (regulars, newcomers)))
    delete_all(api)
    since = syns.sent[0] + _TARGET_SECONDS
    rates = (sum(each >= since for each in times) / (syns.sent[-1] - since) for times in (syns.sent, syns.arrived))
    return Flooded(contained, *rates, *taken)


def crowd(lab, api, chain, rate, seconds=3):
    """Each client's time to connect, and the limits that were made."""
    booked = lab.book(chain)
    with Listener(lab, "cloud", SERVER, 80):
        taken = connect(lab, "branch", hosts(rate * seconds), SERVER, 80, rate=rate, patience=_PATIENCE_SECONDS)
    time.sleep(2)
    limits = api.get("defences", params={"chain": booked["id"], "show": "all"}).json()["items"]
    delete_all(api)
    return taken, len(limits)


def block(lab, api, chain):
    """The seconds from an injection to the last packet of its sender's open flow, and from a lift to the next."""
    booked, pps = lab.book(chain), 200
    with (
        bound(lab, "cloud", socket.SOCK_STREAM, SERVER, 80) as server,
        bound(lab, "branch", socket.SOCK_STREAM, booked["addresses"][0]["src"], 0) as client,
        Stream(lab, "branch", "cloud", SERVER, pps=pps) as stream,
    ):
        server.listen()
        assert stream.flows()
        client.connect((SERVER, 80))
        injected = stream.sent
        client.sendall(INJECTION)
        assert until(lambda: defences(api, booked), 20), "the sender was not blocked"
        time.sleep(0.5)
        last, passed, lifted = stream.arrived[-1], len(stream.arrived), stream.sent
        api.delete(f"defences/{defences(api, booked)[0]['id']}").raise_for_status()
        assert stream.flows()
    delete_all(api)
    return (last - injected) / pps, (stream.arrived[passed] - lifted) / pps


def _report_clients(who, taken):
    done = sorted(each for each in taken if each is not None)
    report(f"  {who} that connected, of {len(taken):,}", len(done))
    if done:
        report("    at the first SYN", sum(each < 0.9 for each in done))
        report("    the slowest took", done[-1], unit="s", digits=2)


def _floods(lab, api, options):
    cases = {"Thin flood, split over an FPGA and a server": (split(), 1800)}
    for kind in ("a server", "an FPGA"):
        cases[f"Heavy flood at {kind}"] = split(routes=1, pin={"syn_flood_detector": _KINDS[kind]}), options.heavy
    for name, (chain, pps) in cases.items():
        rounds = [flood(lab, api, chain, pps) for _ in range(options.rounds)]
        report(f"{name}: contained in", *(each.contained_seconds for each in rounds), unit="s", digits=2)
        report("  forged SYNs sent", *(each.offered_pps for each in rounds), unit="a second")
        report("  reaching the victim", *(each.passed_pps for each in rounds), unit="a second")
        for who in ("regulars", "newcomers"):
            _report_clients(who, [taken for each in rounds for taken in getattr(each, who)])


def _crowd(lab, api, _):
    taken, limits = crowd(lab, api, split(), 2500)
    report("A crowd of 2,500 new clients a second: limits made", limits)
    _report_clients("clients", taken)


def _blocks(lab, api, options):
    for kind, site in _KINDS.items():
        detector = "edge" if site == "cloud" else "cloud"
        chain = guarded(site, "edge", detector)
        blocked, lifted = zip(*(block(lab, api, chain) for _ in range(options.rounds)), strict=True)
        report(f"Injection behind a NAT, to its block at {kind}", *blocked, unit="s", digits=2)
        report("  a lift, to the first packet", *lifted, unit="s", digits=2)


def main():
    parts = {"floods": _floods, "crowd": _crowd, "blocks": _blocks}
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--heavy", type=int, default=10_000, metavar="PPS")
    parser.add_argument("--only", choices=parts)
    options = parser.parse_args()
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    with Lab.up(scenario()) as lab, lab.client() as api:
        own(lab, "branch", CLIENTS)
        for part in [parts[options.only]] if options.only else parts.values():
            part(lab, api, options)


if __name__ == "__main__":
    main()
