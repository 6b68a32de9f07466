"""What the contract does not ask of the OpenFlow driver, against a real Open vSwitch."""

import random
import re

import pytest

from nfweave.models.drivers import RefusedError, StaleTokenError
from nfweave.models.flows import HASHES
from nfweave.models.holdings import Bucket, Classifier, Meter, Rule, Steering
from nfweave.models.readers.wiring import read_wiring
from nfweave.models.rules import Match
from nfweave.southbound.openflow.base import base_program
from nfweave.southbound.openflow.chains import chain_program
from nfweave.southbound.openflow.connection import Session
from nfweave.southbound.openflow.neighbours import ROUNDS
from nfweave.southbound.openflow.notes import BASE, NOTES, chain_cookie
from nfweave.southbound.openflow.pipeline import Table
from nfweave.southbound.openflow.ports import PortTable
from tests.southbound.openflow.rig import Rig, SwitchBench, scenario_of, udp
from tests.waiting import until

LINE = scenario_of("a-b", "b-c", devices=[{"name": "server", "site": "b"}])
FLOW = re.compile(r"cookie=\w+, ")


@pytest.fixture
def rig(ovs):
    with Rig(ovs, LINE, cabled=False) as rig:
        yield rig


@pytest.fixture
def switch(rig):
    switch = rig.driver().switch("b")
    switch.heartbeat(1)
    return switch


def steering(number, path=None, *, meter=(10**9, 10**6), public="203.0.113.1", **match):
    """It has a flow of each sort, a group, two meters, and an answer to ARP that others share."""
    path = path or number
    claimed = Match.model_validate(match or {"src": f"10.{number // 256}.{number % 256}.0/24", "dst": public})
    classifier = Classifier(claimed, False, Meter(*meter), (Bucket(0, HASHES, path),), answers=True, errors=True)
    return Steering({path: (Rule(0, "link", "a-b", 1, ("b-c", 9)),)}, (classifier,))


def drawn(draw, number):
    def some(*choices):
        return draw.choice((None, *choices))

    ports = "53", "0-1023", "1000-40000", "0-65535"
    src, dst = draw.choice(
        ((f"10.{number}.0.0/16", some("0.0.0.0/0", "192.0.2.1")), (f"fd00:{number}::/32", some("fd01::1")))
    )
    terms = {"src": src, "dst": dst, "proto": some(1, 6, 17, 50, 132), "src_port": some("7"), "dst_port": some(*ports)}
    cut = draw.randrange(1, 256) << 8
    buckets = draw.choice(
        ((Bucket(0, HASHES, number),), (Bucket(0, cut, number, 99), Bucket(cut, HASHES, number << 16)))
    )
    flags = (draw.random() < 0.5 for _ in range(2))
    classifier = Classifier(
        Match.model_validate(terms), draw.random() < 0.5, Meter(draw.randrange(10**13), 5), buckets, *flags
    )
    rules = Rule(0, "device", "server-b-1", 1), Rule(1, "link", "b-c", 2, some(("a-b", 7))), Rule(255, "deliver")
    return Steering({number: rules, number << 16: (Rule(0, "link", "gone", 1),)}, (classifier,))


@pytest.fixture
def sent(monkeypatch):
    """Each exchange with a switch: the bytes sent, and the bytes answered."""
    exchanges, exchange = [], Session.exchange

    def watched(session, messages, patience):
        messages = list(messages)
        answers = exchange(session, messages, patience)
        exchanges.append((messages, sum(len(each) for many in answers.values() for each in many)))
        return answers

    monkeypatch.setattr(Session, "exchange", watched)
    return exchanges


def test_the_bytes_mean_what_ovs_ofctl_makes_of_the_compilers_text(ovs, rig, tmp_path):
    rig.wiring["sites"]["b"]["hosts"] |= {"gateway": "10.0.0.1", "gateway6": "fe80::1"}
    rig.add_device("server-b-1")
    driver, draw = rig.driver(), random.Random(1)
    given = {f"chain {number}": drawn(draw, number) for number in range(1, 13)}
    driver.switch("b").steer_many(1, given)
    assert rig.driver().switch("b").get_state()[::2] == (given, True)

    ports = PortTable()
    ports._numbers = {rig.port("b", use): number for use, number in rig.ports["b"].items()}
    resolved = ports.resolve(driver._cablings()["b"])
    programs = [base_program(resolved), *(chain_program(each, resolved, n) for n, each in enumerate(given.values(), 1))]
    for meter in (meter for each in programs for meter in each.meters):
        rig.ofctl("add-meter", "a", str(meter))
    for group in {group for each in programs for group in each.groups}:
        rig.ofctl("add-group", "a", str(group))
    (tmp_path / "flows").write_text("".join(f"{flow}\n" for each in programs for flow in (*each.flows, *each.shared)))
    rig.ofctl("add-flows", "a", str(tmp_path / "flows"))
    assert sorted(FLOW.sub("", each) for each in rig.held("b") if f"table={NOTES}" not in each) == rig.held("a")


def test_after_every_chain_is_deleted_all_is_as_it_was_with_other_peoples_things(rig, switch):
    rig.ofctl("add-meter", "b", "meter=1,kbps,band=type=drop,rate=1000")
    rig.ofctl("add-group", "b", "group_id=5,type=all,bucket=output:2")
    rig.ofctl("add-flow", "b", "table=100,ip,actions=meter:1,group:5")
    before = rig.held("b")
    for number in range(1, 6):
        switch.steer(1, f"chain {number}", steering(number))
    switch.steer(1, "chain 2", steering(2, 20, meter=(10**6, 100)))
    assert set(before) < set(rig.held("b"))
    successor = rig.driver().switch("b")
    for number in range(1, 6):
        assert not any(each.damaged for each in successor.get_state().chains.values())
        successor.steer(2, f"chain {number}", None)
    successor.tidy(2)
    assert rig.held("b") == before


DRIFT = {
    "a flow removed": ("del-flows", f"table={Table.PATH:d}"),
    "a flow changed": ("mod-flows", f"table={Table.PATH:d},actions=drop"),
    "a flow replaced": ("add-flow", f"table={Table.PATH:d},priority=100,dl_type=0x894f,nsh_spi=1,nsh_si=255,actions=3"),
    "a flow added": ("add-flow", f"cookie={chain_cookie('a')},table=0,priority=900,actions=drop"),
    "the shared flow removed": ("del-flows", f"table={Table.NEIGHBOUR:d}"),
    "the note removed": ("del-flows", f"table={NOTES},cookie={chain_cookie('a')}/-1"),
    "the note spoiled": ("mod-flows", f"table={NOTES},cookie={chain_cookie('a')}/-1,actions=note:5b.31.5d"),
    "the group changed": ("mod-group", f"group_id={2 << 16 | 3},type=ff,bucket=watch_port:3,output:3"),
    "the group removed": ("del-groups",),
    "a meter changed": ("mod-meter", "meter=1,kbps,burst,stats,band=type=drop,rate=1,burst_size=1"),
    "a meter removed": ("del-meter", "meter=2"),
}


@pytest.mark.parametrize("drift", DRIFT)
def test_drift_is_seen_by_any_process_and_put_right(rig, switch, drift):
    empty = rig.held("b")
    switch.steer(1, "a", steering(1))
    command, *arguments = DRIFT[drift]
    rig.ofctl(command, "b", *arguments)
    assert rig.driver().switch("b").get_state().chains.get("a") != steering(1)
    assert switch.get_state(["a"]).chains.get("a") != steering(1)
    switch.steer(1, "a", steering(1))
    switch.tidy(1)
    assert rig.driver().switch("b").get_state()[::2] == ({"a": steering(1)}, True)
    switch.steer(1, "a", None)
    assert rig.held("b") == empty


def test_a_flow_that_will_expire_is_drift(rig, switch):
    switch.steer(1, "a", steering(1))
    (flow,) = (each for each in rig.held("b") if f"table={Table.PATH:d}," in each)
    rig.ofctl("add-flow", "b", f"hard_timeout=999,{flow}")
    assert switch.get_state(["a"]).chains["a"].damaged


def test_what_is_ours_and_no_chains_is_tidied_away(rig, switch):
    empty = rig.held("b")
    switch.steer(1, "a", steering(1))
    rig.ofctl("del-flows", "b", f"table={NOTES},cookie={chain_cookie('a')}/-1")
    rig.ofctl("del-flows", "b", f"table={Table.EXIT:d}")
    rig.ofctl("add-flow", "b", f"cookie={BASE},priority=900,actions=drop")
    successor = rig.driver().switch("b")
    assert successor.get_state()[::2] == ({}, False)
    successor.tidy(2)
    assert successor.get_state().intact
    assert rig.held("b") == empty


def test_a_refused_change_leaves_meters_and_groups_as_they_were(rig):
    bench = SwitchBench(rig)
    bench.part.steer(1, "a", steering(1)._replace(paths={1: (Rule(0, "deliver"),)}))
    bench.limit_table(0)
    before, faster = rig.held("b"), steering(1, meter=(10**10, 10**7))
    with pytest.raises(RefusedError, match="table is full"):
        bench.part.steer_many(1, {"a": faster, "b": steering(2)})
    assert rig.held("b") == before


def test_a_meter_that_someone_has_just_added_is_passed_over(rig, switch):
    rig.ofctl("add-meter", "b", "meter=2,kbps,band=type=drop,rate=7")
    before = rig.held("b")
    switch.steer(1, "a", steering(1))
    assert switch.get_state().chains == {"a": steering(1)}
    switch.steer(1, "a", None)
    assert rig.held("b") == before


def test_other_peoples_groups_and_rules_are_not_overwritten(rig):
    rig.ofctl("add-flow", "a", "priority=100,in_port=2,actions=normal")
    rig.ofctl("add-group", "b", f"group_id={2 << 16 | 3},type=all,bucket=output:2")
    driver, before = rig.driver(), rig.held("a")
    with pytest.raises(RefusedError, match="someone else's rule in table 0"):
        driver.switch("a").heartbeat(1)
    assert rig.held("a") == before
    with pytest.raises(RefusedError, match="someone else has installed it"):
        driver.switch("b").steer(1, "a", steering(1))


def test_two_chains_cannot_claim_one_flow(switch):
    switch.steer(1, "a", steering(1))
    with pytest.raises(RefusedError, match="claims the same packets"):
        switch.steer(1, "b", steering(1, 2))
    switch.steer_many(1, {"b": steering(1, 2), "a": steering(2, 1)})
    assert switch.get_state().chains == {"b": steering(1, 2), "a": steering(2, 1)}


def test_any_name_and_a_note_of_several_pages_come_back(rig, switch):
    long = Steering({path: tuple(Rule(n, "link", "é" * 90, n + 1) for n in range(200)) for path in (1, 2)})
    given = {'"ü\\ ; \U0001f9f5': long, "": Steering({})}
    switch.steer_many(1, given)
    assert rig.driver().switch("b").get_state().chains == given


def test_another_process_with_a_later_token_fences_this_one_out(rig, switch):
    switch.steer(1, "a", steering(1))
    successor = rig.driver().switch("b")
    assert successor.heartbeat(2).boot == switch._note.boot
    before = rig.held("b")
    for change in (steering(1, meter=(1, 1)), steering(2), None):
        with pytest.raises(StaleTokenError):
            switch.steer(1, "a", change)
    assert rig.held("b") == before
    successor.steer(2, "b", steering(2))
    switch.steer(3, "b", None)
    assert rig.held("b") == before


def test_only_differences_are_sent_and_one_chain_costs_the_same_among_many(switch, sent):
    def cost(path):
        sent.clear()
        switch.steer(1, "a", steering(1, path))
        switch.get_state(["a"])
        return [(len(messages), answered) for messages, answered in sent]

    cost(1001)
    alone = cost(1002)
    # Opening the bundle, the old path, the new, the flow that chooses it, and the note. Then the commit.
    assert [messages for messages, _ in alone[:2]] == [5, 1]
    switch.steer_many(1, {f"chain {number}": steering(number) for number in range(2, 300)})
    assert cost(1003) == alone
    sent.clear()
    switch.steer(1, "a", steering(1, 1003))
    assert not sent


def test_a_meters_drops_are_counted_across_a_change_of_path(rig, switch):
    switch.steer(1, "a", steering(1, meter=(10**9, 1)))
    before = rig.sent("b")["a-b"]
    rig.send("b", *[udp("10.0.1.1", "203.0.113.1")] * 40)
    switch.steer(1, "a", steering(1, 2, meter=(10**9, 1)))
    packets, octets, over_rate = switch.counters(["a"])["a"]
    assert (packets, octets, over_rate) == (40, 4000, 40 - rig.sent("b")["a-b"] + before)
    assert over_rate > 0


def test_wiring_a_device_leaves_every_other_flow_alone(rig, sent):
    driver = rig.driver()
    switch = driver.switch("b")
    switch.steer(1, "a", steering(1))
    boot, before = switch.heartbeat(1).boot, rig.held("b")
    rig.add_device("server-b-1")
    driver.rewire(read_wiring(rig.wiring, LINE))
    sent.clear()
    assert driver.switch("b").heartbeat(1).boot == boot
    (added,) = set(rig.held("b")) ^ set(before)
    assert "in_port=4" in added
    bundled = [each for messages, _ in sent for each in messages if each[1] == 4]
    assert len(bundled) == 3  # with the opening and the commit


def test_a_port_that_has_just_been_wired_is_no_drift(rig):
    driver = rig.driver()
    switch = driver.switch("b")
    switch.heartbeat(1)
    rig.add_device("server-b-1")
    driver.rewire(read_wiring(rig.wiring, LINE))
    assert switch.get_state().intact
    assert not rig.driver().switch("b").get_state().intact
    switch.heartbeat(1)
    assert rig.driver().switch("b").get_state().intact


def test_a_port_that_goes_away_is_reported_and_keeps_its_rules(ovs, rig, switch):
    switch.steer(1, "a", steering(1))
    ovs.vsctl("del-port", rig.port("b", "a-b"))
    pulse = switch.heartbeat(1)
    assert pulse.ports_down == {"a-b"}
    assert [(each.kind, each.detail["part"]) for each in pulse.events] == [("miswired", "link:a-b")]
    assert switch.get_state().chains == {"a": steering(1)}
    ovs.add_port(rig.bridges["b"], rig.port("b", "a-b"), 9)
    assert [each.kind for each in switch.heartbeat(1, pulse.cursor).events] == ["rewired"]
    assert switch.get_state().chains["a"].damaged


def test_lldp_finds_crossed_cables_and_silence(rig):
    rig.cable((("a", "a-b"), ("b", "b-c")))
    driver = rig.driver()
    switches = [driver.switch(site) for site in "abc"]
    for switch in switches:
        switch.heartbeat(1)
    for _ in range(ROUNDS):
        for switch in switches:
            switch.announce()
    until(lambda: not switches[0].links_unheard() and "b-c" not in switches[1].links_unheard())
    pulse = switches[1].heartbeat(1)
    assert {each.detail["part"]: each.detail["reason"] for each in pulse.events} == {
        "link:a-b": "no LLDP comes from 'a' on port 2",
        "link:b-c": "port 3 should lead to 'c', but leads to the port for 'a-b' at 'a'",
    }
    assert pulse.ports_down == {"b-c"}
