"""How soon the lab contains a SYN flood and blocks an injection's sender, and what good clients meet meanwhile.

    python -m benchmarks.defence [--rounds N] [--heavy PPS] [--only floods|crowd|blocks|survival]

Detectors have their default settings. A flood is contained once its limit is active on every detector. What passes is
counted at the victim, from 2 s after the flood's first SYN. Good clients are the hosts' own TCP: regulars have
connected before, and newcomers have not. Switches, devices, service and hosts all share this machine's cores.
"""

import argparse
import resource
import time
from concurrent.futures import ThreadPoolExecutor
from ipaddress import IPv4Address, IPv4Network
from itertools import islice
from typing import NamedTuple

import nfweave
from benchmarks.lab import report
from nfweave.lab.attacks import Listener, SynFlood, connect, forge_injections, own
from nfweave.lab.control import SERVICE
from nfweave.lab.session import Lab
from nfweave.lab.traffic import Stream, until
from tests.lab import campus
from tests.lab.campus import delete_all
from tests.lab.defended import CLIENTS, FORGED, SERVER, defences, guarded, hosts, scenario, shop, split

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
    with Stream(lab, "branch", "cloud", SERVER, pps=pps) as stream, shop(lab, "branch", "cloud", booked) as inject:
        assert stream.flows()
        injected = stream.sent
        inject()
        assert until(lambda: defences(api, booked), 20), "the sender was not blocked"
        time.sleep(0.5)
        last, passed, lifted = stream.arrived[-1], len(stream.arrived), stream.sent
        api.delete(f"defences/{defences(api, booked)[0]['id']}").raise_for_status()
        assert stream.flows()
    delete_all(api)
    return (last - injected) / pps, (stream.arrived[passed] - lifted) / pps


def forgery(lab, api, chain, seconds=2):
    """Forged requests that were sent, blocks that they led to, and the seconds to block a real sender after them."""
    booked, sent = lab.book(chain), 0
    with shop(lab, "branch", "cloud", booked) as inject:
        ends, sources = time.monotonic() + seconds, map(str, IPv4Network(FORGED))
        while time.monotonic() < ends:
            forge_injections(lab, "branch", list(islice(sources, 100)), SERVER, 80)
            sent += 100
        time.sleep(1)
        made, began = len(defences(api, booked)), time.monotonic()
        inject()
        assert until(lambda: len(defences(api, booked)) > made, 20), "the real sender was not blocked"
        taken = time.monotonic() - began
    delete_all(api)
    return sent, made, taken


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
        seen_by = "an FPGA" if kind == "a server" else "a server"
        chain = guarded(site, "cloud" if site == "cloud" else "edge", _KINDS[seen_by])
        blocked, lifted = zip(*(block(lab, api, chain) for _ in range(options.rounds)), strict=True)
        report(f"Injection at {seen_by}, behind a NAT, blocked at {kind}", *blocked, unit="s", digits=2)
        report("  a lift, to the first packet", *lifted, unit="s", digits=2)
    for kind in ("a server", "an FPGA"):
        sent, made, taken = forgery(lab, api, guarded("branch", "edge", _KINDS[kind]))
        report(f"{sent:,} forged handshakes and injections at {kind}: blocks made", made)
        report("  a real sender after them, blocked in", taken, unit="s", digits=2)


def _survival(lab, api, _):
    """One sender is blocked and keeps sending. Another shows when the chain carries traffic."""
    terms = {"min_availability": 0.999, "pin": {"firewall": "b", "sqli_detector": "b"}}
    booked = lab.book(campus.chain("firewall", "sqli_detector", **terms))
    where, (ends,) = f"chains/{booked['id']}", booked["addresses"]
    own(lab, "a", innocent := str(IPv4Address(ends["src"]) + 1))

    def fail_over():
        lab.kill(campus.devices_of(api.get(where).json()["routes"][0])[0])

    def restart():
        lab.kill(SERVICE)
        assert until(lambda: lab.log().count("taking over the devices") > 1)

    upsets = {
        "a failover": fail_over,
        "kill -9 of the service": restart,
        "a migration": lambda: campus.finish(
            api, api.patch(where, json={"min_availability": None, "pin": dict.fromkeys(terms["pin"], "d")})
        ),
    }
    with (
        Stream(lab, "a", "c", ends["dst"], pps=500) as stream,
        Listener(lab, "c", ends["dst"], 81),
        shop(lab, "a", "c", booked) as inject,
    ):
        assert stream.flows()
        inject()
        assert until(lambda: defences(api, booked), 20), "the sender was not blocked"
        time.sleep(0.2)
        for name, upset in upsets.items():
            sent, passed = stream.sent, len(stream.arrived)
            upset()
            assert connect(lab, "a", [innocent], ends["dst"], 81, rate=100, patience=30) != [None]
            time.sleep(1)
            report(f"Through {name}, of {stream.sent - sent:,} blocked packets, passed", len(stream.arrived) - passed)
        api.delete(f"defences/{defences(api, booked)[0]['id']}").raise_for_status()
        assert stream.flows()


def main():
    hybrid = {"floods": _floods, "crowd": _crowd, "blocks": _blocks}
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--rounds", type=int, default=1)
    parser.add_argument("--heavy", type=int, default=10_000, metavar="PPS")
    parser.add_argument("--only", choices=[*hybrid, "survival"])
    options = parser.parse_args()
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    if parts := [part for name, part in hybrid.items() if options.only in (None, name)]:
        with Lab.up(scenario()) as lab, lab.client() as api:
            own(lab, "branch", CLIENTS)
            for part in parts:
                part(lab, api, options)
    if options.only in (None, "survival"):
        with Lab.up(nfweave.load(campus.SCENARIO)) as lab, lab.client() as api:
            _survival(lab, api, options)


if __name__ == "__main__":
    main()
