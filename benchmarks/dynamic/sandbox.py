"""A sandbox that comes and goes in the lab, beside a flow that is never suspect."""

import socket
import time
from select import select

import nfweave
from benchmarks.lab import report
from nfweave.lab.session import Lab
from nfweave.lab.traffic import Stream, bound, until, web_server
from tests.lab.campus import chain, delete_all, devices_of, far_address, finish

_PPS = 500
_SUSPECT_SIZE = 400
_IDS = {"patterns": {"many_dots": r"\.{200}"}}
"""A stream's packets are padded with dots, so only its large ones are suspect."""
_INJECTION = "id=1'+or+'1'='1"
_BLOCKS = ["parse", "check_header", "flow_key", "count_flows", "classify_http", "validate_url"]

SCENARIO = {
    "name": "sandbox",
    "topology": {
        "sites": ["a", "b", "c"],
        "prefixes": {"a": "10.1.0.0/16", "c": "10.3.0.0/16"},
        "link_capacity": "10Gbps",
        "link_latency": "10us",
        "links": [{"between": ["a", "b"]}, {"between": ["b", "c"]}],
    },
    "devices": [{"name": "server", "count": {"b": 1, "c": 1}, "cost": 1, "capacity": {"cores": 6}}],
    "functions": {
        "sandbox": {"server": {"latency": "200us", "throughput": "1Gbps", "needs": {"cores": 4}}, "blocks": _BLOCKS}
    },
}


class Web:
    """A chain of an IDS at b, and a sandbox on demand at the given site."""

    def __init__(self, lab, api, site, **keys):
        branch = {"from": "ids", "label": "suspect", "to": "sandbox", "share": "20%", "on_demand": True}
        terms = {"branches": [branch | {"idle_timeout": "5s"} | keys], "pin": {"ids": "b", "sandbox": site}}
        booked = lab.book(chain("ids", "sandbox", config={"ids": _IDS}, rate="100Mbps", **terms))
        self._lab, self._api, self._id, self.dst = lab, api, booked["id"], far_address(booked)

    def view(self):
        return self._api.get(f"chains/{self._id}").json()

    def inserted(self):
        return bool(self.view().get("inserted"))

    def move(self, site):
        finish(self._api, self._api.patch(f"chains/{self._id}", json={"pin": {"ids": site, "sandbox": site}}))
        assert devices_of(self.view()["routes"][0]) == [f"server-{site}-1"] * 2

    def stream(self, *, suspect=False):
        return Stream(self._lab, "a", "c", self.dst, pps=_PPS, size=_SUSPECT_SIZE if suspect else 100)

    def fetch(self, query, seconds):
        """Whether the page came, to a client whose name the IDS suspects."""
        command = "curl", "-sf", "-m", str(seconds), "-A", "sqlmap", f"http://{self.dst}:8000/?{query}"
        return self._lab.run("a", *command).stdout == "hello\n"


def _insertions(web, where, rounds):
    delays, dropped = [], []
    with web.stream() as clean:
        assert clean.flows()
        for _ in range(rounds):
            assert until(lambda: not web.inserted())
            time.sleep(0.5)
            with web.stream(suspect=True) as suspects:
                started = time.monotonic()
                assert until(lambda: suspects.arrived)
                delays.append(1000 * (time.monotonic() - started))
                assert until(web.inserted), "suspects passed with no sandbox"
                assert suspects.flows()
            dropped.append(suspects.lost)
        devices = devices_of(web.view()["routes"][0])
        assert until(lambda: not web.inserted())
        assert clean.flows()
    report(f"First suspect sent to first delivered, {where}", *delays, unit="ms")
    report(f"  suspects dropped meanwhile, at {_PPS} a second", *dropped, unit="packets")
    report(f"  a clean flow lost, of {clean.sent:,}, as it came and went", clean.lost, unit="packets")
    report("  and had overtaken", sum(map(int.__gt__, clean.arrived, clean.arrived[1:])), unit="packets")
    return devices


def _requests(lab, web):
    with web_server(lab, "c", web.dst, 8000) as callers:
        started = time.monotonic()
        assert web.fetch("id=1", 30)
        report(
            "A harmless request of a suspect, with no sandbox yet, took", 1000 * (time.monotonic() - started), unit="ms"
        )
        assert not web.fetch(_INJECTION, 1)
        report("  its injections that reached the server, of one", len(callers) - 1)


def _move(lab, web):
    """The IDS has no pattern for injections, so only its memory of the flow sends the second to the sandbox."""
    with bound(lab, "c", socket.SOCK_STREAM, web.dst, 8001) as listening, lab.socket("a") as client:
        listening.listen()
        client.connect((web.dst, 8001))
        with listening.accept()[0] as server:

            def arrives(query, agent, seconds=30):
                client.sendall(f"GET /?{query} HTTP/1.1\r\nUser-Agent: {agent}\r\n\r\n".encode())
                return bool(select([server], [], [], seconds)[0] and server.recv(4096))

            assert arrives("id=1", "sqlmap")
            web.move("c")
            assert arrives("id=2", "curl")
            report("  and once IDS and sandbox have moved under its connection", arrives(_INJECTION, "curl", 1))


def _crowded(lab, api, meanwhile):
    web = Web(lab, api, "b", meanwhile=meanwhile)
    rival = lab.book(chain("monitor", "router", pin={"monitor": "b", "router": "b"}, config=_ROUTES, rate="1Mbps"))
    with web.stream(suspect=True) as suspects:
        time.sleep(1.5)
        assert not web.inserted()
        report(f"No room, meanwhile: {meanwhile}. Of {suspects.sent:,} suspects there passed", len(suspects.arrived))
        started = time.monotonic()
        api.delete(f"chains/{rival['id']}").raise_for_status()
        assert until(web.inserted)
        report("  inserted, once a chain had made room, after", 1000 * (time.monotonic() - started), unit="ms")


_ROUTES = {"router": {"routes": [{"to": "0.0.0.0/0", "via": "02:00:00:00:00:01"}]}}


def sandbox(options):
    with Lab.up(nfweave.load(SCENARIO), simulate=options.simulate) as lab, lab.client() as api:
        near = Web(lab, api, "b")
        assert len(set(_insertions(near, "on the IDS's server", options.insertions))) == 1
        _requests(lab, near)
        _move(lab, near)  # which also starts the other server
        delete_all(api)
        assert len(set(_insertions(Web(lab, api, "c"), "on another server", options.insertions))) == 2
        for meanwhile in ("drop", "pass"):
            delete_all(api)
            _crowded(lab, api, meanwhile)
