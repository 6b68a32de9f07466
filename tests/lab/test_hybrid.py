"""Real packets through chains that cross kinds of device, in one lab."""

import re
from dataclasses import replace

import pytest

import nfweave
from nfweave.lab.session import Lab
from nfweave.lab.traffic import Stream, iperf, until, web_server
from nfweave.models.control import Rebalancing
from nfweave.models.p4 import programs
from tests.lab.campus import chain, devices_of, far_address, finish

BOARD, SWITCH = "board-edge-1", "switch-branch-1"
PAGE = bytes(range(32, 127)) * 2000
PUBLIC = "203.0.113.1"


@pytest.fixture(scope="module")
def lab():
    scenario = nfweave.load("example:hybrid-lab")
    timeline = scenario.timeline.model_copy(update={"rebalancing": Rebalancing.model_validate({"time": "500ms"})})
    with Lab.up(replace(scenario, timeline=timeline)) as running:
        yield running


@pytest.fixture(scope="module")
def staff(lab):
    (found,) = (each for each in lab.status()["chains"] if each["name"] == "staff")
    assert found["state"] == "active", lab.log()
    return found


def test_tcp_crosses_an_fpgas_firewall_and_nat_and_a_servers_ids(lab, staff):
    assert devices_of(staff["routes"][0]) == [BOARD, BOARD, "server-cloud-1"]
    dst = far_address(staff)
    assert lab.run("office", "ping", "-c1", "-w60", "-Mdo", "-s1472", dst).returncode == 0
    with web_server(lab, "cloud", dst, 8000, PAGE) as callers:
        done = lab.run("office", "curl", "-sS", "--max-time", "120", f"http://{dst}:8000/")
    assert (done.stdout.encode() == PAGE, callers) == (True, [PUBLIC]), done.stderr
    assert iperf(lab, "office", "cloud", dst, "--bytes=1M", "--reverse")["end"]["sum_received"]["bytes"] > 500_000


def test_the_board_stops_what_its_firewall_denies(lab, staff):
    with (
        Stream(lab, "office", "cloud", far_address(staff), port=54, pps=50) as denied,
        Stream(lab, "office", "cloud", far_address(staff), port=53, pps=50) as allowed,
    ):
        assert until(lambda: len(allowed.returned) > 10 and denied.sent > 10)
    assert denied.arrived == []


def test_swapping_a_region_loses_no_packet_in_the_others(lab, staff):
    with lab.client() as api, Stream(lab, "office", "cloud", far_address(staff), port=53, pps=50) as stream:
        assert stream.flows()
        first = stream.returned[-1]
        for function in ("rate_limiter", "elephant_detector", "syn_flood_detector"):
            booked = lab.book(chain(function, to="cloud", pin={function: "edge"}, **{"from": "office"}))
            assert booked["state"] == "active", lab.log()
            assert lab.run("office", "ping", "-c1", "-w60", far_address(booked)).returncode == 0
            finish(api, api.delete(f"chains/{booked['id']}"))
        last = stream.sent
        assert stream.flows()
    (seconds,) = re.findall(r"Region 2 went from rate_limiter to syn_flood_detector in (\S+) s", lab.log(BOARD))
    assert float(seconds) >= 0.5
    assert [number for number in stream.returned if first <= number <= last] == list(range(first, last + 1))
    assert len(stream.senders) == 1


def test_one_chain_crosses_a_p4_switch_an_fpga_and_a_server(lab):
    (shop,) = (each for each in lab.status()["chains"] if each["name"] == "shop")
    assert (shop["state"], devices_of(shop["routes"][0])) == ("active", [SWITCH, BOARD, "server-cloud-1"]), lab.log()
    dst = far_address(shop)
    with (
        Stream(lab, "branch", "cloud", dst, port=53, pps=50) as denied,
        web_server(lab, "cloud", dst, 8000, PAGE) as callers,
    ):
        assert lab.run("branch", "ping", "-c1", "-w60", "-Mdo", "-s1472", dst).returncode == 0
        done = lab.run("branch", "curl", "-sS", "--max-time", "120", f"http://{dst}:8000/")
        assert until(lambda: denied.sent > 10)
    assert (done.stdout.encode() == PAGE, callers, denied.arrived) == (True, ["203.0.113.200"], []), done.stderr


def test_a_tenants_own_program_filters_by_its_table_and_comes_back_with_its_switch(lab):
    def allowing(*ports):
        return [{"match": {end: port}, "action": "allow"} for port in ports for end in ("src_port", "dst_port")]

    token = lab.token("acme", ["172.16.0.0/12", "203.0.113.0/25"])
    wanted = chain("acme/guard", "nat", to="cloud", pin={"nat": "branch"}, **{"from": "branch"}) | {"rate": "10Mbps"}
    wanted["config"] = {
        "acme/guard": {"tables": {"rules": {"entries": allowing(7)}}},
        "nat": {"public": "203.0.113.99"},
    }
    with lab.client(token) as api:
        assert api.put("programs/guard", json={"source": programs.source("firewall")}).status_code == 201
        booked = lab.book(wanted, token)
        assert (booked["state"], devices_of(booked["routes"][0])) == ("active", [SWITCH] * 2), lab.log()
        ends = lab, "branch", "cloud", far_address(booked)
        with Stream(*ends, port=7, pps=100) as first, Stream(*ends, port=9, pps=100) as second:
            assert first.flows()
            assert until(lambda: second.sent > 10)
            assert second.arrived == []
            before = first.returned[-1]
            finish(api, api.put(f"chains/{booked['id']}/tables/rules", json={"entries": allowing(7, 9)}))
            assert second.flows()
            assert first.flows()
            steady = [number for number in first.returned if number >= before]
            assert steady == list(range(before, steady[-1] + 1))
            assert [address for address, _ in first.senders] == ["203.0.113.99"]
            lab.kill(SWITCH)
            lab.revive(SWITCH)
            assert second.flows(120), lab.log()
