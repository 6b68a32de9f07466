"""Real packets through real switches and nodes, in one lab that each test leaves as it found it."""

import re
import socket
import time
from contextlib import ExitStack

import pytest

import nfweave
from nfweave.lab.session import Lab
from nfweave.lab.traffic import Stream, iperf, until, web_server
from tests.lab.campus import SCENARIO, all_is_up, chain, delete_all, devices_of, far_address, move_to_and_fro
from tests.lab.connections import OUTBOUND, Connections, await_copies

PAGE = bytes(range(32, 127)) * 2000
PROTECTED = {"min_availability": 0.999, "pin": {"firewall": "b"}}


@pytest.fixture(scope="module")
def lab():
    with Lab.up(nfweave.load(SCENARIO)) as running:
        yield running


@pytest.fixture(scope="module")
def first_tables(lab):
    assert until(lambda: all("goto_table" in lab.tables(site) for site in "abcd"))
    return tables(lab)


@pytest.fixture
def book(lab, api, first_tables):
    def booking(spec, token=None):
        booked = lab.book(spec, token)
        assert booked["state"] == "active", lab.log()
        return booked

    yield booking
    delete_all(api)


def tables(lab):
    return {(site, line.strip()) for site in "abcd" for line in lab.tables(site).splitlines()}


def pings(lab, site, address, *options):
    """With 1,500-byte packets that may not be fragmented."""
    size = 1452 if ":" in address else 1472
    return lab.run(site, "ping", "-c2", "-i0.01", "-w30", "-Mdo", f"-s{size}", *options, address).returncode == 0


def fetches(lab, booked, port=80):
    """Who the server took its caller for."""
    dst = far_address(booked)
    with web_server(lab, booked["to"], dst, port, PAGE) as callers:
        host = f"[{dst}]" if ":" in dst else dst
        done = lab.run(booked["from"], "curl", "-sS", "--max-time", "60", f"http://{host}:{port}/")
    assert done.stdout.encode() == PAGE, done.stderr
    return callers


def test_ping_curl_and_iperf3_cross_a_firewall_and_a_nat(lab, book):
    booked = book(spec := chain("firewall", "nat"))
    assert pings(lab, "a", far_address(booked))
    assert fetches(lab, booked) == [spec["config"]["nat"]["public"]]
    for direction in ([], ["--reverse"]):
        report = iperf(lab, "a", "c", far_address(booked), "--bytes=4M", *direction)
        assert report["start"]["tcp_mss_default"] >= 1448
        assert report["end"]["sum_received"]["bytes"] > 1_000_000


def test_denied_and_unclaimed_traffic_does_not_arrive(lab, book):
    booked = book(chain("firewall", firewall={"rules": [{"action": "allow", "proto": "udp", "dst_port": 53}]}))
    src, dst = booked["addresses"][0].values()
    with (
        Stream(lab, "a", "c", dst, port=54) as denied,
        Stream(lab, "c", "a", src, port=53) as unasked,
        Stream(lab, "a", "c", lab.hosts["c"], port=53) as unclaimed,
        Stream(lab, "a", "c", dst, port=53) as allowed,
    ):
        assert until(lambda: len(allowed.returned) > 20 and min(denied.sent, unasked.sent, unclaimed.sent) > 20)
    assert denied.arrived == unasked.arrived == unclaimed.arrived == []


def test_a_route_returns_through_the_port_that_it_came_by(lab, book):
    booked = book(chain("firewall", pin={"firewall": "d"}))
    assert booked["routes"][0]["links"] == ["a-b", "b-d", "b-d", "b-c"]
    assert pings(lab, "a", far_address(booked))
    assert fetches(lab, booked) == [booked["addresses"][0]["src"]]


def test_a_chain_runs_over_two_devices(lab, book):
    booked = book(spec := chain("firewall", "nat", pin={"firewall": "d", "nat": "b"}))
    assert len(set(devices_of(booked["routes"][0]))) == 2
    assert pings(lab, "a", far_address(booked))
    assert fetches(lab, booked) == [spec["config"]["nat"]["public"]]


def test_a_chain_may_end_where_it_starts(lab, book):
    booked = book(spec := chain("firewall", "nat", to="a"))
    assert fetches(lab, booked) == [spec["config"]["nat"]["public"]]


def test_a_one_way_chain_carries_no_reply(lab, book):
    booked = book(chain("firewall", reverse_rate=0))
    with Stream(lab, "a", "c", far_address(booked)) as stream:
        assert until(lambda: len(stream.arrived) > 20)
    assert (booked["one_way"], stream.returned) == (True, [])


def test_a_load_balancers_backend_answers_for_its_virtual_address(lab, book):
    settings = {"load_balancer": {"address": "198.51.100.1", "backends": ["192.0.2.7"]}}
    book(chain("load_balancer", match={"src": "172.18.0.0/24", "dst": "198.51.100.1"}, config=settings))
    with web_server(lab, "c", "192.0.2.7", 80) as callers:
        done = lab.run("a", "curl", "-sS", "--max-time", "60", "http://198.51.100.1/")
    assert (done.stdout, callers) == ("hello\n", ["172.18.0.1"])


def test_ipv6_crosses_a_firewall(lab, book):
    booked = book(chain("firewall", match={"src": "2001:db8:1::/48", "dst": "2001:db8:2::/48"}))
    assert pings(lab, "a", far_address(booked))
    assert fetches(lab, booked) == ["2001:db8:1::1"]


def test_every_flow_of_a_split_chain_finds_its_way_back_through_nat(lab, api, book):
    booked = book(spec := chain("firewall", "nat", split=2, affinity="low"))
    first, second = (set(devices_of(route)) for route in booked["routes"])
    assert first.isdisjoint(second)
    with ExitStack() as stack:
        far = stack.enter_context(lab.socket("c", kind=socket.SOCK_DGRAM))
        far.bind((far_address(booked), 7))
        for port in range(40000, 40064):  # the flow hash spreads these over both routes
            near = stack.enter_context(lab.socket("a", kind=socket.SOCK_DGRAM))
            near.bind(("", port))
            for each in (near, far):
                each.settimeout(60)
            near.sendto(port.to_bytes(2), far.getsockname())
            data, sender = far.recvfrom(100)
            far.sendto(data, sender)
            assert (sender[0], near.recv(100)) == (spec["config"]["nat"]["public"], port.to_bytes(2))
    assert fetches(lab, booked) == [spec["config"]["nat"]["public"]]


def test_two_tenants_share_an_instance_and_keep_their_own_rules(lab, book):
    chains = {}
    for tenant, port in (("acme", 1000), ("zenith", 2000)):
        spec = chain("firewall", "nat", firewall={"rules": [{"action": "allow", "proto": "udp", "dst_port": port}]})
        public = spec["config"]["nat"]["public"]
        chains[port] = book(spec, lab.token(tenant, [spec["match"]["src"], public])), public
    assert len({tuple(booked["routes"][0]["instances"]) for booked, _ in chains.values()}) == 1
    with ExitStack() as stack:
        streams = {
            (own, port): stack.enter_context(Stream(lab, "a", "c", far_address(booked), port=port))
            for own, (booked, _) in chains.items()
            for port in chains
        }
        assert until(lambda: all(len(streams[port, port].returned) > 20 for port in chains))
    for (own, port), stream in streams.items():
        assert {address for address, _ in stream.senders} == ({chains[own][1]} if own == port else set())


@pytest.mark.parametrize("times", [10, pytest.param(100, marks=pytest.mark.slow)])
def test_changing_a_route_again_and_again_loses_no_packet(lab, api, book, times):
    booked = book(chain("firewall", "nat", pin={"firewall": "b", "nat": "b"}))
    with Stream(lab, "a", "c", far_address(booked)) as stream:
        assert stream.flows()
        routes = move_to_and_fro(api, booked, times)
        assert stream.flows()
    assert routes == [["a", "b", "d", "b", "c"], ["a", "b", "c"]] * (times // 2)
    assert (stream.lost, len(stream.senders)) == (0, 1)


def test_a_cut_link_is_passed_with_the_controller_stopped(lab, api, book):
    booked = book(chain("firewall", "nat", **PROTECTED))
    assert booked["routes"][0]["links"] == ["a-b", "b-c"]
    with ExitStack() as stack, Stream(lab, "a", "c", far_address(booked)) as stream:
        assert stream.flows()
        stack.callback(lambda: until(lambda: all_is_up(api)))
        stack.callback(lab.resume)
        stack.callback(lab.mend, "a-b")
        lab.pause()
        lab.cut("a-b")
        assert stream.flows()
        # The detour is the only way left.
        lab.cut("a-c")
        stack.callback(lab.mend, "a-c")
        assert not stream.flows(seconds=0.3)
    assert len(stream.senders) == 1


def test_a_tenant_at_ten_times_its_rate_is_cut_to_it_and_its_neighbour_loses_nothing(lab, book):
    terms = {"rate": "80kbps", "traffic": {"packet_size": 200}}  # 50 packets a second
    greedy, modest = (far_address(book(chain("firewall", **terms))) for _ in range(2))
    with Stream(lab, "a", "c", modest, pps=40, size=200) as neighbour:
        with Stream(lab, "a", "c", greedy, pps=500, size=200) as flood:
            assert until(lambda: flood.arrived and flood.arrived[-1] > len(flood.arrived))  # its burst is spent
            started, sent, arrived = time.monotonic(), flood.sent, len(flood.arrived)
            assert until(lambda: flood.sent > sent + 1000)
            rate = (len(flood.arrived) - arrived) / (time.monotonic() - started)
        assert neighbour.flows()
    assert 35 < rate < 65
    assert neighbour.lost == 0


def test_probes_fill_the_sla_history_with_what_they_measure(api, book):
    booked = book(chain("firewall", max_latency="1ms"))
    assert until(lambda: api.get(f"chains/{booked['id']}/sla").json()["probes"] >= 8)
    sla = api.get(f"chains/{booked['id']}/sla").json()
    assert sla["availability"] > 0
    assert sla["p99_us"] > 0


def test_connections_survive_a_killed_device_and_then_a_frozen_one_that_returns(lab, api, book):
    booked = book(chain("firewall", "nat", firewall=OUTBOUND, **PROTECTED))
    where = f"chains/{booked['id']}"

    def working():
        return devices_of(api.get(where).json()["routes"][0])[0]

    with Connections(lab, booked) as connections, Stream(lab, "a", "c", far_address(booked)) as stream:
        for fail, mend in ((lab.kill, lab.revive), (lab.pause, lab.resume)):
            connections.open(10)
            await_copies(api)
            fail(victim := working())
            try:
                assert until(lambda victim=victim: working() != victim and api.get(where).json()["state"] == "degraded")
                connections.open(10)
            finally:
                mend(victim)
            assert until(lambda: all_is_up(api) and api.get(where).json()["state"] == "active")
            assert (connections.alive(), working() == victim) == (len(connections.pairs), False)
        assert stream.flows()
    assert len(stream.senders) == 1


def test_the_tables_are_as_before_once_every_chain_is_deleted(lab, api, book, first_tables):
    for keys in ({"split": 2}, PROTECTED, {"pin": {"firewall": "d"}}):
        book(chain("firewall", "nat", **keys))
    assert {site for site, _ in tables(lab) - first_tables} == set("abcd")
    delete_all(api)

    def only_ports_are_new():
        """Each device that has started since has a rule that admits its port."""
        now = tables(lab)
        admitting = [line for _, line in now - first_tables if re.search(r"in_port=\S+ actions=goto_table:1$", line)]
        return first_tables <= now and len(now - first_tables) == len(admitting) == len(lab.status()["devices"])

    assert until(only_ports_are_new), tables(lab) ^ first_tables


def test_a_link_that_an_operator_adds_is_laid(lab, api, book):
    """It changes the network for good, so it comes last."""
    api.post("links", json={"between": ["a", "d"], "latency": "1us", "capacity": "10Gbps"}).raise_for_status()
    booked = book(chain(to="d", avoid="b"))
    assert booked["routes"][0]["links"] == ["a-d"]
    assert pings(lab, "a", far_address(booked))


def test_a_suspect_gets_a_sandbox_on_another_server_and_an_elephant_passes_both(lab, api, book):
    branch = {"from": "ids", "label": "suspect", "to": "monitor", "share": "50%", "on_demand": True}
    config = {"elephant_detector": {"elephant_bytes": 10_000}}
    terms = {"branches": [branch], "mice_first": True, "pin": {"elephant_detector": "b", "ids": "b", "monitor": "d"}}
    booked = book(chain("elephant_detector", "ids", "monitor", config=config, **terms))
    dst, where = far_address(booked), f"chains/{booked['id']}"
    with web_server(lab, "c", dst, 80, PAGE):
        assert lab.run("a", "curl", "-sfm30", f"http://{dst}/").stdout.encode() == PAGE
        assert "inserted" not in api.get(where).json()
        assert lab.run("a", "curl", "-sfm60", "-A", "sqlmap", f"http://{dst}/").stdout.encode() == PAGE
    assert until(lambda: api.get(where).json().get("inserted") == ["monitor"])
    assert len(set(devices_of(api.get(where).json()["routes"][0]))) == 2
