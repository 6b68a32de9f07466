"""Backups get the flows of the instances that they stand in for, and take over with them."""

import pytest

from nfweave.models.drivers import Event
from nfweave.orchestrator.service.mediator import replication
from tests.southbound.deployments import Rig, deployed, network, packet, route, walk

FIRST, SECOND = ("firewall@server-a-1", "nat@server-b-1"), ("firewall@server-d-1", "nat@server-d-1")
WEB = deployed(route("abc", *FIRST, backup=walk("adc", *SECOND)))
NAT, SPARE_NAT = FIRST[1], SECOND[1]


@pytest.fixture
def rig():
    made = Rig(network())
    made.mediator.apply("web", WEB)
    return made


@pytest.fixture
def renewing(monkeypatch):
    """At every look."""
    monkeypatch.setattr(replication, "RENEWAL_SECONDS", 0)
    monkeypatch.setattr(replication, "_RENEWAL_REST", -1)


def opened(rig, *hosts):
    """The replies to a new flow to each."""
    return [rig.driver.send("a", packet(far=each)).packet.mirrored() for each in hosts]


def answered(rig, replies):
    return [rig.driver.send("c", each).lost is None for each in replies]


def device(rig, instance):
    return rig.driver.device(instance.partition("@")[2])


def held(rig, instance):
    return {each.key: each for each in device(rig, instance).get_state(flows_since=0).flows.get((instance, "web"), ())}


@pytest.mark.parametrize("fault", ["down", "reboot"])
@pytest.mark.parametrize("victim", ["server-a-1", "server-b-1"])
def test_replies_pass_the_backup_for_the_flows_that_were_copied_and_no_others(rig, victim, fault):
    early = opened(rig, 1, 2, 3)
    rig.look()
    late = opened(rig, 4)
    notices = rig.look({f"device:{victim}": fault}).notices
    assert [(each.chain, each.detail["onto"]) for each in notices if each.kind == "failed_over"] == [("web", "backup")]
    assert answered(rig, [*early, *late]) == [True, True, True, False]
    assert rig.driver.send("c", early[0]).instances == list(SECOND[::-1])
    assert rig.driver.send("a", packet(port=23)).lost


def test_a_look_reads_no_flows_while_none_change(rig):
    opened(rig, 1)
    rig.look()
    rig.look()
    with rig.calls() as calls:
        rig.mediator._replication.catch_up()
    assert {call for call, _ in calls} == {"changed_flows"}
    assert rig.mediator.replicated().chains == 1
    rig.mediator.apply("web", deployed(route("abc", *FIRST)))
    assert rig.mediator.replicated().chains == 0


def test_a_flow_that_ends_and_opens_again_replaces_its_older_record_of_a_higher_version(rig):
    opened(rig, 1, 1, 1)
    rig.look()
    device(rig, NAT).migrate(1, NAT, "web", [], list(held(rig, NAT)))
    opened(rig, 1)
    rig.look()
    assert held(rig, SPARE_NAT) == held(rig, NAT) != {}


def test_a_renewal_rids_the_backup_of_flows_that_have_ended(rig, renewing):
    opened(rig, 1, 2, 3)
    rig.look()
    device(rig, NAT).migrate(1, NAT, "web", [], [packet(far=2)])
    rig.look()
    assert held(rig, SPARE_NAT).keys() == {packet(far=1), packet(far=3)}


def test_a_source_that_has_rebooted_unseen_does_not_empty_its_backup(rig, renewing):
    replies = opened(rig, 1, 2)
    rig.look()
    rig.driver.set_faults({"device:server-b-1": "reboot"})
    rig.mediator._replication.catch_up()
    rig.look()
    assert answered(rig, replies) == [True, True]


def test_a_process_that_stops_sends_only_its_own_chains_to_their_backups(rig):
    other = deployed(route("abc", "monitor@server-b-1", backup=walk("adc", "monitor@server-d-1")), number=2)
    rig.mediator.apply("other", other)
    device(rig, NAT).emit(Event("lost_contact", None, {"reason": "it stopped", "instances": [NAT]}))
    assert not rig.look().down
    assert rig.mediator.left().culprits == {"web": {"server-b-1"}}


@pytest.mark.parametrize("fault", ["down", "reboot"])
def test_a_backup_that_has_been_away_is_filled_again(rig, fault):
    opened(rig, 1)
    rig.look()
    rig.look({"device:server-d-1": fault})
    opened(rig, 2)
    rig.look({})
    assert held(rig, SPARE_NAT) == held(rig, NAT)
    assert len(held(rig, NAT)) == 2


def test_a_backup_that_refuses_is_reported_once_and_catches_up(rig, monkeypatch):
    monkeypatch.setattr(replication, "_RETRY_SECONDS", 0)
    rig.look({"device:server-d-1": "refuse"})
    opened(rig, 1)
    assert {each[:3] for each in rig.look().notices} == {("replication_failed", "device:server-d-1", "web")}
    assert not rig.look().notices
    rig.look({})
    assert held(rig, SPARE_NAT) == held(rig, NAT) != {}


@pytest.mark.parametrize("new_holder", [False, True])
def test_a_device_that_returns_with_old_state_gets_no_packet_and_overwrites_nothing(rig, renewing, new_holder):
    replies = opened(rig, 1)
    rig.look()
    rig.look({"device:server-b-1": "down"})
    replies += opened(rig, 2)
    rig.driver.set_faults({})
    if new_holder:  # and the books have yet to hear of the failure
        rig.take_over(2, {"web": WEB})
    assert not rig.look().down
    assert rig.driver.send("a", packet()).instances == list(SECOND)
    assert answered(rig, replies) == [True, True]
    assert rig.mediator.left().culprits["web"] <= {"server-a-1", "server-b-1"}
    rig.mediator.apply("web", deployed(route("adc", *SECOND)), urgent=True)
    assert (rig.mediator.left().culprits, device(rig, NAT).chains) == ({}, {})
    assert answered(rig, replies) == [True, True]


def test_a_new_holder_fails_over_from_a_device_that_died_while_there_was_none(rig):
    replies = opened(rig, 1)
    rig.look()
    rig.driver.set_faults({"device:server-b-1": "reboot"})
    rig.take_over(2, {"web": WEB})
    assert answered(rig, replies) == [True]


def test_each_route_of_a_split_chain_gives_its_backup_only_its_own_flows():
    rig, third = Rig(network()), ("firewall@server-c-1", "nat@server-c-1")
    halves = (route("abc", *FIRST, share=0.5, backup=walk(*each)) for each in (("adc", *SECOND), ("abc", *third)))
    rig.mediator.apply("web", deployed(*halves))
    flows = [packet()._replace(src_port=port) for port in range(40000, 40032)]
    replies = [rig.driver.send("a", each).packet.mirrored() for each in flows]
    rig.look()
    low, high = held(rig, SPARE_NAT), held(rig, third[1])
    assert (low.keys().isdisjoint(high), low | high) == (True, held(rig, NAT))
    rig.look({"device:server-a-1": "down"})
    assert all(answered(rig, replies))


def test_with_the_route_and_its_backup_both_dead_nothing_passes(rig):
    rig.look({"device:server-a-1": "down", "device:server-d-1": "down"})
    assert rig.driver.send("a", packet()).lost
    rig.driver.set_faults({"device:server-a-1": "reboot", "device:server-d-1": "reboot"})
    assert rig.driver.send("a", packet(port=23)).lost
    rig.look()
    assert [rig.driver.send("a", packet(port)).lost is None for port in (443, 23)] == [True, False]
