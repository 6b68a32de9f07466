"""The lab's store, and the synapses of real traffic, as the API, the commands and the UI show them."""

import csv
import os
import socket
from collections import Counter
from random import Random

import pytest
from playwright.sync_api import expect
from scapy.layers.inet import IP, UDP

import nfweave
from nfweave.lab.session import Lab
from nfweave.lab.traffic import Stream, bound, until
from tests.lab.campus import chain, devices_of, far_address, finish
from tests.nfweave.test_cli import run

SCENARIO = {
    "name": "pair",
    "topology": {"sites": ["a", "c"], "links": [{"between": ["a", "c"], "capacity": "100Gbps", "latency": "10us"}]},
    "devices": [{"name": "server", "count": {"a": 1, "c": 1}, "cost": 1, "capacity": {"cores": 32}}],
}
BINS = {"client_lengths": ["0-499", "400-1500"], "server_lengths": "0-199", "gaps": "0-1h", "idle_timeout": "1h"}
IPV4, EVERY_PROTOCOL, PATIENCE_MS = 0x800, 3, 120_000


@pytest.fixture(scope="module")
def lab():
    with Lab.up(nfweave.load(SCENARIO)) as running:
        yield running


@pytest.fixture(scope="module")
def booked(lab):
    wanted = chain("synapses", "nat", pin={"synapses": "a"})
    wanted["config"]["synapses"] = BINS
    found = lab.book(wanted)
    assert found["state"] == "active", lab.log()
    return found


@pytest.fixture(scope="module")
def page(lab, browser):
    status, opened = lab.status(), browser.new_page()
    opened.goto(status["api"])
    opened.get_by_label("Token").fill(status["token"])
    opened.keyboard.press("Enter")
    return opened


def converse(lab, dst, port):
    """Gives the IP packets that the client's host captured."""
    random = Random(1)
    with (
        lab.socket("a", socket.AF_PACKET, socket.SOCK_DGRAM) as tap,
        bound(lab, "c", socket.SOCK_DGRAM, dst, port) as far,
    ):
        tap.bind(("eth0", EVERY_PROTOCOL))
        far.settimeout(60)
        for turns in range(1, 7):
            with lab.socket("a", kind=socket.SOCK_DGRAM) as near:
                near.settimeout(60)
                for _ in range(turns):
                    near.sendto(bytes(random.randrange(900)), (dst, port))
                    far.sendto(bytes(random.randrange(400)), far.recvfrom(2000)[1])
                    near.recv(2000)
                    while True:
                        data, (_, protocol, *_) = tap.recvfrom(2000)
                        if protocol == IPV4 and UDP in (packet := IP(data)):
                            yield packet
                            if packet.sport == port:
                                break


def test_exported_synapses_are_those_of_a_capture_even_after_a_move(lab, api, booked, page):
    expected = {}
    for packet in converse(lab, far_address(booked), 7000):
        if packet.dport == 7000:
            counts = expected.setdefault((packet.src, packet.sport), Counter({"gaps 0-3600s": -1}))
            counts.update({"client_lengths 0-499": packet.len <= 499, "client_lengths 400-1500": packet.len >= 400})
        else:
            counts = expected[packet.dst, packet.dport]
            counts["server_lengths 0-199"] += packet.len <= 199
        counts.update(["packets", "gaps 0-3600s"])
    assert len(expected) == 6
    finish(api, api.patch(f"chains/{booked['id']}", json={"pin": {"synapses": "c", "nat": "c"}}))

    status = lab.status()
    environment = os.environ | {"NFWEAVE_URL": status["api"], "NFWEAVE_TOKEN": status["token"]}
    done = run("synapses", "export", booked["name"], env=environment)
    assert done.returncode == 0, done.stderr
    assert {
        (row["src"], int(row["src_port"])): Counter({name: int(row[name]) for name in list(row)[5:]})
        for row in csv.DictReader(done.stdout.splitlines())
        if row["dst_port"] == "7000"
    } == expected

    page.goto(f"{status['api']}/#/chain/{booked['id']}")
    client = "{}:{}".format(*next(iter(expected)))
    expect(page.get_by_role("cell", name=client)).to_be_visible(timeout=PATIENCE_MS)


def test_a_dead_store_is_reported_while_flows_go_on_and_so_is_its_return(lab, api, booked, page):
    def cut_off():
        return api.get("network").json()["cut_off"]

    def gauges():
        lines = api.get(str(api.base_url.join("/metrics"))).text.splitlines()
        return [float(each.split()[1]) for each in lines if each.startswith("nfweave_store_cut_off")]

    devices = devices_of(api.get(f"chains/{booked['id']}").json()["routes"][0])
    assert until(lambda: not cut_off())
    page.goto(f"{lab.status()['api']}/#/network")
    with Stream(lab, "a", "c", far_address(booked), pps=50) as stream:
        assert stream.flows()
        lab.kill("store")
        assert until(lambda: {"service", *devices} <= set(cut_off()))
        assert until(lambda: gauges() == [1, len(cut_off()) - 1])
        expect(page.get_by_text("Cut off from the shared state: server-")).to_be_visible(timeout=PATIENCE_MS)
        assert stream.flows()
        lab.revive("store")
        assert until(lambda: not cut_off())
        assert stream.flows()
    assert (gauges(), len(stream.senders)) == ([0, 0], 1)
    events = api.get("events", params={"follow": False}).text
    assert all(kind in events for kind in ("store.down", "notice.lost_contact", "notice.store_emptied", "store.up"))
