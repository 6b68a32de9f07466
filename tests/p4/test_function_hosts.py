"""The host sides where the conformance suite does not go: full tables, races with packets, and restarts."""

from ipaddress import ip_address
from itertools import count

import pytest

from nfweave.lab.conformance.cases import CASES
from nfweave.lab.conformance.runner import run_cases
from nfweave.models.drivers import RefusedError
from nfweave.models.errors import BadValueError
from nfweave.models.finding import leaving
from nfweave.models.flows import FlowKey, FlowRecord
from nfweave.models.p4.functions import MOST_FLOWS, cells
from tests.fpga.twins import datagram
from tests.p4.interpreted import Function, Interpreted

SECOND = 10**6
NAT = {"public": "203.0.113.1"}
BALANCER = {"address": "198.51.100.7", "backends": "10.2.0.1"}
BITS = cells.way_bits(1)


def key(number):
    return FlowKey(ip_address(datagram(number).src), ip_address("198.51.100.7"), 17, 40000, 443)


def places(number):
    return cells.places(cells.tag_of(key(number)), BITS)


@pytest.fixture(scope="module")
def crowd():
    """Four flows, in a small table. The first three take both places of the last."""
    first, second = places(0)
    in_first = next(n for n in count(1) if places(n)[0] == first and places(n)[1] != second)
    in_second = next(n for n in count(1) if places(n)[1] == second and places(n)[0] != first)
    pusher = next(n for n in count(1) if n != in_second and places(n)[0] == places(in_second)[0])
    return in_first, pusher, in_second, 0


def send(function, number, reverse=False):
    return function.send((datagram(number).answer() if reverse else datagram(number)).build(), reverse)


def held(function, since=0):
    return {each.key: each for each in function.host.records(function, since)}


def test_they_conform_on_the_interpreter():
    outcomes = [each.outcome for each in run_cases(Interpreted(), CASES)]
    assert "failed" not in outcomes
    assert outcomes.count("passed") >= 95


@pytest.mark.parametrize(("name", "settings"), [("firewall", None), ("load_balancer", BALANCER)])
def test_the_host_moves_flows_to_make_room(crowd, name, settings):
    function = Function(name, settings, flows=1)
    assert all(send(function, each) for each in crowd * 2)
    assert function.punted == 1
    assert set(held(function)) == set(map(key, crowd))


def test_a_crowded_packet_is_counted_all_the_same(crowd):
    monitor, detector = Function("monitor", flows=1), Function("elephant_detector", {"elephant_bytes": 1}, flows=1)
    for each in crowd:
        assert send(monitor, each, reverse=True)
        assert send(detector, each)
    assert [each.state for each in held(monitor).values()] == [{"reverse_packets": 1, "reverse_octets": 60}] * 4
    assert [each["key"] for each in detector.alerts] == list(map(key, crowd))
    assert detector.host.report(detector) == {"elephants": 4, "untracked": 0}


def test_a_flow_that_never_rests_is_moved_and_kept(crowd):
    function = Function("firewall", flows=1)
    for each in crowd[:3]:
        send(function, each)
    swap = function.swap

    def interrupted(groups):
        function.time += 1
        for each in crowd[:3]:
            assert send(function, each)
        return swap(groups)

    function.swap = interrupted
    assert send(function, crowd[3])
    assert all(send(function, each, reverse=True) for each in crowd)


def test_a_record_does_not_double_a_flow_that_opens_meanwhile(crowd):
    function = Function("firewall", flows=1)
    send(function, crowd[0])
    function.time += 300 * SECOND  # the host will take its cell to be free
    swap = function.swap

    def interrupted(groups):
        function.swap = swap
        send(function, crowd[0])
        send(function, 0)
        return swap(groups)

    function.swap = interrupted
    function.host.migrate(function, [FlowRecord(key(0), 7, 5, {"opened": "forward"})])
    assert sorted((each.key, each.version) for each in function.host.records(function)) == [
        (key(0), 5),
        (key(crowd[0]), 1),
    ]


def test_with_no_room_a_new_flow_is_refused_and_the_old_go_on(monkeypatch, crowd):
    monkeypatch.setattr(cells, "_LONGEST_MOVE", 1)
    firewall, monitor = Function("firewall", flows=1), Function("monitor", flows=1)
    assert [bool(send(firewall, each)) for each in crowd * 2] == [True, True, True, False] * 2
    assert firewall.host.drops(firewall) == {"table_full": 2}
    assert all(send(monitor, each) for each in crowd)
    assert monitor.host.report(monitor)["untracked"] == 1
    with pytest.raises(RefusedError, match="no room"):
        firewall.host.migrate(firewall, [FlowRecord(key(n), 0, 1, {"opened": "forward"}) for n in (99999, 0)])
    assert len(held(firewall)) == 3


def test_as_many_flows_as_it_is_made_for_find_room():
    function = Function("firewall", flows=4096)
    records = [FlowRecord(key(n), n, n, {"opened": "forward"}) for n in range(4096)]
    function.host.migrate(function, records)
    assert sorted(function.host.records(function)) == records
    assert all(send(function, n, reverse=True) for n in range(0, 4096, 64))


def test_the_monitor_lists_flows_that_have_lost_their_cells(crowd):
    monitor = Function("monitor", flows=1)
    for _ in range(3):
        send(monitor, crowd[0])
    monitor.time += 60 * SECOND
    send(monitor, 0)
    assert [each["packets"] for each in monitor.host.report(monitor)["largest"]] == [3, 1]


@pytest.mark.parametrize(
    ("name", "allowing", "denying"),
    [
        ("firewall", None, {"rules": []}),
        ("nat", NAT, {"public": "203.0.113.2"}),
        ("load_balancer", BALANCER, BALANCER | {"backends": "10.2.0.2"}),
    ],
)
def test_tentative_settings_block_a_flow_and_keep_it(name, allowing, denying):
    function = Function(name, allowing)
    left, records = send(function, 1), held(function)
    function.configure(denying, tentative=True)
    assert (send(function, 1), held(function)) == (None, records)
    function.host.migrate(function, list(records.values()), records, tentative=True)
    function.configure(allowing)
    assert send(function, 1) == left
    function.configure(denying)
    assert not held(function)


@pytest.mark.parametrize(("name", "settings"), [("firewall", None), ("nat", NAT)])
def test_only_flows_that_changed_are_given_again(name, settings):
    function = Function(name, settings)
    function.time = (1 << 32) - 5  # the versions' clock is about to wrap
    send(function, 1)
    function.time = since = function.time + 3
    function.time += 10
    send(function, 1)
    send(function, 2)
    assert set(held(function, since)) == {key(2)}


@pytest.mark.parametrize(("name", "settings"), [("firewall", None), ("nat", NAT), ("load_balancer", BALANCER)])
def test_a_flow_is_found_by_its_header_on_either_side_until_it_ends(name, settings):
    function = Function(name, settings)
    assert all(send(function, each) for each in range(3))
    one, other = held(function)[key(1)], held(function)[key(2)]
    asked = [key(1), leaving(other), key(3), key(0)._replace(dst=ip_address("10.9.9.9"))]
    assert function.host.find(function, asked) == [one, other]
    function.time += 3600 * SECOND
    assert function.host.find(function, asked) == []


def test_a_full_nat_takes_new_flows_once_old_ones_end():
    nat = Function("nat", NAT, flows=3)
    assert [bool(send(nat, n)) for n in range(4)] == [True, True, True, False]
    nat.time += 299 * SECOND
    assert send(nat, 0)
    assert not send(nat, 3)
    nat.time += 2 * SECOND
    assert send(nat, 3)
    assert set(held(nat)) == {key(0), key(3)}
    assert nat.host.drops(nat) == {"table_full": 2}


def test_a_nat_with_no_port_for_the_flows_hash_refuses_it():
    own = key(0).flow_hash()
    nat = Function("nat", NAT, hashes=(own, own + 1))
    nat.host.admit(nat, [(datagram(n).build(), False) for n in range(252)])
    assert not send(nat, 252)
    assert nat.host.drops(nat) == {"no_ports": 1}


def test_a_nat_host_with_a_stale_copy_gives_out_no_port_twice():
    nat = Function("nat", NAT)
    send(nat, 0)
    first = nat.host
    nat.configure(NAT)
    send(nat, 1)
    nat.host = first
    send(nat, 2)
    assert len({each.state["port"] for each in held(nat).values()}) == 3


@pytest.mark.parametrize(
    ("name", "settings", "state", "words"),
    [
        ("firewall", None, {}, "no `opened`"),
        ("firewall", None, {"opened": "forward", "tcp": "ajar"}, "a wrong `tcp`"),
        ("nat", NAT, {"address": "203.0.113.1", "port": 1 << 16}, "a wrong `port`"),
        ("monitor", None, {"octets": -1}, "a wrong `octets`"),
    ],
)
def test_a_wrong_record_is_refused(name, settings, state, words):
    function = Function(name, settings)
    with pytest.raises(RefusedError, match=words):
        function.host.migrate(function, [FlowRecord(key(0), 0, 1, state)])


def test_limits_are_refused_by_name():
    with pytest.raises(BadValueError, match="up to 65,536 flows"):
        Function("nat", NAT, flows=MOST_FLOWS + 1)
    wide = {"action": "allow", "src_port": "1-65534", "dst_port": "1-65534"}
    with pytest.raises(BadValueError, match="take 1,800 entries"):
        Function("firewall", {"rules": [wide, wide]})
    with pytest.raises(BadValueError, match="lower burst_bytes"):
        Function("rate_limiter", {"rate": "1Gbps", "burst_bytes": 1 << 32})
