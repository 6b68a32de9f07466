"""For the defence's test and benchmark: a P4 switch at branch, an FPGA at edge, a server at cloud, and chains."""

import socket
import struct
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from ipaddress import IPv4Network

import nfweave
from nfweave.lab.attacks import INJECTION
from nfweave.lab.traffic import bound
from nfweave.models.control import Rebalancing

CLIENTS, FORGED, SERVER = "172.16.128.0/17", "172.16.64.0/18", "172.17.0.1"
SILENT = "172.16.64.9"
"""No host has it, so nothing resets a connection that is forged in its name."""

_ENDS = {"from": "branch", "to": "cloud", "rate": "1Gbps", "match": {"src": "172.16.0.0/16", "dst": f"{SERVER}/32"}}


def scenario():
    example = nfweave.load("example:hybrid-lab")
    timeline = example.timeline.model_copy(update={"rebalancing": Rebalancing.model_validate({"time": "100ms"})})
    return replace(example, chains={}, timeline=timeline)


def hosts(count, first=1):
    return [str(IPv4Network(CLIENTS)[first + n]) for n in range(count)]


def guarded(*sites, **keys):
    """The sites of its firewall, NAT and SQL-injection detector."""
    functions = ["firewall", "nat", "sqli_detector"]
    config = {"firewall": {"rules": [{"action": "allow"}]}, "nat": {"public": "203.0.113.1"}}
    pin = dict(zip(functions, sites, strict=True))
    return _ENDS | {"name": "guarded", "functions": functions, "pin": pin, "config": config} | keys


def split(settings=None, routes=2, **keys):
    """Each route has a SYN-flood detector on a device of its own."""
    terms = {"functions": ["syn_flood_detector"], "split": routes, "affinity": "low"}
    return _ENDS | {"name": "split", "config": {"syn_flood_detector": settings or {}}} | terms | keys


@contextmanager
def shop(lab, source, sink, chain):
    """Gives a function that sends the chain's far end an injection. Its connection stays open, and so tries again."""
    ends = chain["addresses"][0]
    with ExitStack() as stack:
        stack.enter_context(bound(lab, sink, socket.SOCK_STREAM, ends["dst"], 80)).listen(64)

        def inject():
            client = stack.enter_context(bound(lab, source, socket.SOCK_STREAM, ends["src"], 0))
            # Once closed, it sends nothing more into a later chain.
            client.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
            client.connect((ends["dst"], 80))
            client.sendall(INJECTION)

        yield inject


def defences(api, chain, state="active"):
    found = api.get("defences", params={"chain": chain["id"], "show": "all"}).json()["items"]
    return [each for each in found if each["state"] == state]
