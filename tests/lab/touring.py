"""A lab with each kind of device at one site, and a chain that moves among them."""

import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from hashlib import sha256
from random import Random
from threading import Event

from nfweave.lab.traffic import bound, until
from tests.lab.campus import finish
from tests.service.api import events_in

DEVICES = {"server": "server-edge-1", "fpga": "board-edge-1", "p4": "switch-edge-1"}
SPARE = "server-edge-2"
PUBLIC = "203.0.113.1"
SCENARIO = {
    "name": "touring",
    "topology": {
        "sites": ["office", "edge", "cloud"],
        "prefixes": {"office": "10.1.0.0/16", "edge": "10.2.0.0/16", "cloud": "10.3.0.0/16"},
        "link_capacity": "10Gbps",
        "link_latency": "50us",
        "links": [{"between": ["office", "edge"]}, {"between": ["edge", "cloud"]}],
    },
    "devices": [
        {"name": "server", "site": "edge", "count": 2, "cost": 1, "capacity": {"cores": 8}},
        {"name": "board", "kind": "fpga", "site": "edge", "cost": 2},
        {"name": "switch", "kind": "p4", "site": "edge", "cost": 3},
    ],
    "timeline": {"rebalancing": {"time": "100ms"}},
    "chains": [
        {
            "name": "staff",
            "from": "office",
            "to": "cloud",
            "functions": ["firewall", "nat"],
            "rate": "100Mbps",
            "config": {
                "firewall": {"rules": [{"action": "allow", "proto": "udp"}, {"action": "allow", "dst_port": 8000}]},
                "nat": {"public": PUBLIC},
            },
        }
    ],
}


def migrations(api):
    lines = api.get("events", params={"follow": False}).text.splitlines()
    return [each["detail"] for each in events_in(lines) if each["kind"] == "chain.migrated"]


def move(api, chain, device):
    """What is said of the migration, or None if the chain is there already."""
    where, before = f"chains/{chain['id']}", len(migrations(api))
    if all(name.endswith(f"@{device}") for name in api.get(where).json()["routes"][0]["instances"]):
        return None
    finish(api, api.post(f"{where}/move", json={"device": device}))
    assert until(lambda: len(migrations(api)) > before)
    return migrations(api)[-1]


class Download(ExitStack):
    """One TCP connection, on which the cloud sends about 200 kB a second for as long as the `with` block runs."""

    def __init__(self, lab, address):
        super().__init__()
        self.received, self.intact, self._ended = 0, False, Event()
        with bound(lab, "cloud", socket.SOCK_STREAM, address, 8000) as listener:
            listener.listen()
            near = self.enter_context(lab.socket("office"))
            near.settimeout(60)
            near.connect(listener.getsockname())
            listener.settimeout(60)
            far, (self.caller, _) = listener.accept()
        self.enter_context(far).settimeout(60)
        pool = self.enter_context(ThreadPoolExecutor())
        self.callback(self._finish, pool.submit(self._send, far), pool.submit(self._receive, near))

    def flows(self):
        mark = self.received
        return until(lambda: self.received > mark + 50_000)

    def _send(self, end):
        digest, random = sha256(), Random(1)
        while not self._ended.wait(0.01):
            digest.update(block := random.randbytes(2000))
            end.sendall(block)
        end.shutdown(socket.SHUT_WR)
        return digest.digest()

    def _receive(self, end):
        digest = sha256()
        while block := end.recv(1 << 16):
            digest.update(block)
            self.received += len(block)
        return digest.digest()

    def _finish(self, sent, received):
        self._ended.set()
        self.intact = sent.result() == received.result()
