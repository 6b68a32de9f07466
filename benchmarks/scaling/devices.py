"""Scaling across servers, and swaps on an FPGA, in one lab.

The lab cannot send what would overload a real node, so every server has the fault `slow`, and then carries 600 packets
a second. The board is the RTL, and takes the paper's 2.5 s to load a core. An elephant detector keeps one of its two
regions throughout, and the firewall and the NAT compete for the other.
"""

import json
import socket
import threading
import time
from contextlib import ExitStack, contextmanager
from datetime import datetime
from itertools import cycle

import nfweave
from benchmarks.lab import report
from nfweave.lab.session import Lab
from nfweave.lab.traffic import Stream, bound, until
from nfweave.models.catalogue import catalogue
from nfweave.models.written import entry
from tests.builders import profile
from tests.lab.campus import chain, devices_of, far_address

BOARD = "board-b-1"
_SURGE_PPS, _SURGE_FLOWS, _CONNECTIONS = 550, 128, 6
_SIZES = {"rate": "2Mbps", "reverse_rate": "1Mbps", "traffic": {"packet_size": 100}, "flows": 500}
_MOVE = (
    "{flows} flows in {seconds:.1f} s; {packets_held} packets held for {held_seconds:.2f} s, {packets_dropped} dropped"
)
_ON_THE_BOARD = {"fpga": profile("1us", needs={"regions": 1}, max_flows=1536)}
_ON_EITHER = _ON_THE_BOARD | {"server": profile(packet_rate="6kpps", needs={"cores": 1})}
_FUNCTIONS = {"firewall": _ON_EITHER, "elephant_detector": _ON_THE_BOARD, "nat": _ON_EITHER}
SCENARIO = {
    "topology": {
        "sites": ["a", "b", "c"],
        "link_capacity": "10Gbps",
        "link_latency": "10us",
        "links": [{"between": ["a", "b"]}, {"between": ["b", "c"]}],
    },
    "devices": [
        {"name": "server", "count": {"b": 3}, "cost": 1, "capacity": {"cores": 1}},
        {"name": "board", "kind": "fpga", "site": "b", "owned": 1, "cost": 0, "capacity": {"regions": 2}},
    ],
    "functions": {
        name: each | {"blocks": entry(catalogue().functions[name])["blocks"]} for name, each in _FUNCTIONS.items()
    },
    "timeline": {"overload": {"cool_down": "5s"}, "scaling": {"in_after": "3s"}, "rebalancing": "off"},
}


class Users:
    """A chain's established flows: TCP connections, and numbered UDP packets that are sent back."""

    def __init__(self, lab, stack, booked):
        self.id, self.address = booked["id"], far_address(booked)
        self.streams = [stack.enter_context(Stream(lab, "a", "c", self.address, pps=8)) for _ in range(_CONNECTIONS)]
        self._lab, self._stack = lab, stack
        self._listener = stack.enter_context(bound(lab, "c", socket.SOCK_STREAM, self.address, 0))
        self._listener.listen()
        self._connections = [self._connect() for _ in range(_CONNECTIONS)]

    def _connect(self):
        near = self._stack.enter_context(self._lab.socket("a"))
        near.settimeout(20)
        near.connect(self._listener.getsockname())
        return near, self._stack.enter_context(self._listener.accept()[0])

    def check(self):
        """The far end speaks first, so only state that has followed the flow lets it through. One more is opened."""
        self._connections.append(self._connect())
        for near, far in self._connections:
            far.sendall(b"?")
            assert near.recv(1) == b"?"
        assert all(len(each.senders) == 1 for each in self.streams), "a flow's binding has changed"

    def marks(self):
        return [each.sent for each in self.streams]

    def fate(self, start):
        """Of the packets that were sent since the marks: how many, those lost, and those overtaken."""
        end = self.marks()
        assert all(each.flows() for each in self.streams)
        back = [
            [number for number in each.returned if first <= number < last]
            for each, first, last in zip(self.streams, start, end, strict=True)
        ]
        sent, overtaken = sum(end) - sum(start), sum(sum(map(int.__gt__, each, each[1:])) for each in back)
        return sent, sent - sum(map(len, back)), overtaken

    def keeps_up(self):
        return all(each.returned and each.returned[-1] >= each.sent - 2 for each in self.streams)


@contextmanager
def surge(lab, address):
    """More flows than a server can carry, one way."""
    with ExitStack() as stack:
        sinks = [stack.enter_context(bound(lab, "c", socket.SOCK_DGRAM, address, 0)) for _ in range(_SURGE_FLOWS)]
        source, over = stack.enter_context(lab.socket("a", kind=socket.SOCK_DGRAM)), threading.Event()

        def send():
            started = time.monotonic()
            for sent, end in enumerate(cycle([each.getsockname() for each in sinks])):
                if over.wait(max(started + sent / _SURGE_PPS - time.monotonic(), 0)):
                    return
                source.sendto(bytes(58), end)

        (sender := threading.Thread(target=send)).start()
        stack.callback(sender.join)
        stack.callback(over.set)
        yield


class Bench:
    def __init__(self, lab, api):
        self.lab, self.api = lab, api
        self._start = time.time()

    def start(self, title):
        print(title)
        self._start = time.time()

    def events(self):
        lines = self.api.get("events", params={"follow": False}).text.splitlines()
        items = [json.loads(line.removeprefix("data:")) for line in lines if line.startswith("data:")]
        return [each | {"after": datetime.fromisoformat(each["time"]).timestamp() - self._start} for each in items]

    def await_event(self, kind, label):
        def found():
            time.sleep(0.2)
            return [each["after"] for each in self.events() if each["kind"] == kind and each["after"] >= 0]

        assert until(found), f"no {kind}, but: {self.events()[-5:]}"
        report(f"  {label}", min(found()), unit="s", digits=1)

    def await_relief(self, users):
        assert until(users.keeps_up)
        report("  the backlog is gone", time.time() - self._start, unit="s", digits=1)

    def places(self, users):
        return [devices_of(route)[0] for route in self.api.get(f"chains/{users.id}").json()["routes"]]

    def conclude(self, marks):
        for each in self.events():
            if each["kind"] == "notice.migrated" and each["after"] >= 0:
                about = each["detail"]["about"]
                print(f"  {about['from'][0]} to {about['to'][0]}: {_MOVE.format_map(about)}")
        for name, (users, start) in marks.items():
            users.check()
            sent, lost, overtaken = users.fate(start)
            places = " and ".join(self.places(users))
            print(f"  {name} on {places}: TCP alive; of {sent} UDP packets {lost} lost, {overtaken} out of order")
        assert (audit := self.api.get("ledger/audit").json())["clean"], audit


def _out_and_in(bench, everyone):
    nat, marks = everyone["nat"], {name: (each, each.marks()) for name, each in everyone.items()}
    bench.start(f"Across servers: the NAT gets {_SURGE_PPS} more packets a second")
    with surge(bench.lab, nat.address):
        bench.await_event("notice.overload", "its agent reports overload")
        bench.await_event("scaling.out", "a copy is booked")
        bench.await_event("chain.scaled_out", "the copy has half of the flows")
        bench.await_relief(nat)
        bench.conclude(marks)
    marks = {name: (each, each.marks()) for name, each in everyone.items()}
    bench.start("The surge ends (in_after is 3 s, and cool_down 5 s)")
    bench.await_event("scaling.in", "the way back is booked")
    bench.await_event("chain.scaled_in", "one instance has all the flows")
    bench.conclude(marks)


def _swap(bench, everyone, name):
    marks = {name: (each, each.marks()) for name, each in everyone.items()}
    bench.start(f"On the FPGA: the {name} gets {_SURGE_PPS} more packets a second, in software")
    with surge(bench.lab, everyone[name].address):
        bench.await_event("notice.overload", "its agent reports overload")
        bench.await_event("rebalance.started", "1. the swap is decided")
        bench.await_event("rebalance.loading", "2. the other function is in software")
        bench.await_event("operation.succeeded", "3, 4. the core is loaded, and has the traffic")
        bench.await_relief(everyone[name])
        bench.conclude(marks)
    assert bench.places(everyone[name]) == [BOARD]


def run():
    with Lab.up(nfweave.load(SCENARIO)) as lab, lab.client() as api, ExitStack() as stack:
        bench = Bench(lab, api)
        everyone = {name: Users(lab, stack, lab.book(chain(name, **_SIZES))) for name in _FUNCTIONS}
        assert bench.places(everyone["firewall"]) == [BOARD] != bench.places(everyone["nat"])
        for number in (1, 2, 3):
            api.put(f"faults/device:server-b-{number}", json={"fault": "slow"}).raise_for_status()
        time.sleep(1.5)
        _out_and_in(bench, everyone)
        api.patch("scaling/policies", json={"rebalancing": "on"}).raise_for_status()
        _swap(bench, everyone, "nat")
        _swap(bench, everyone, "firewall")
        changes = [each["kind"] for each in bench.events() if each["kind"].startswith(("scaling.", "rebalance.s"))]
        print("Every change that was made:", ", ".join(changes))
