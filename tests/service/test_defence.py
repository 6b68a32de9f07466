"""Blocks and limits, on the simulated driver."""

import time
from ipaddress import ip_address

import pytest
from sqlalchemy import update

import nfweave
from nfweave.models.drivers import Event
from nfweave.models.errors import InputError
from nfweave.models.flows import FlowKey, FlowRecord
from nfweave.orchestrator.service import bookings, steering
from nfweave.orchestrator.service.defence import stored
from nfweave.orchestrator.store import tables
from tests.service.api import SCENARIO, chain
from tests.service.running import Stepped

pytestmark = pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)

OPEN = {"firewall": {"default": "allow"}}
NAT = {"nat": {"public": "203.0.113.1"}}
BALANCED = {"load_balancer": {"address": "198.51.100.1", "backends": ["198.51.100.7"]}}
SERVER, MALLORY, ALICE = "198.51.100.1", "10.1.1.66", "10.1.1.2"


def packet(src, port=40000, dst=SERVER):
    return FlowKey(ip_address(src), ip_address(dst), 6, port, 80)


class Defended:
    """One chain on a service, and the attacks on it."""

    def __init__(self, database, *functions, scenario=SCENARIO, config=OPEN, **keys):
        self.service = Stepped(database, scenario)
        self.id = self.service.create(chain(functions=list(functions), config=config, **keys))
        self.service.settle()
        assert self.service.record(self.id).state == "active"

    @property
    def driver(self):
        return self.service.reconciler.driver

    def passes(self, key, site="office"):
        return not self.driver.send(site, key).lost

    def holders(self, function, backup=False):
        tasks = (each for journey in self.driver.trace(self.id, backup=backup) for each in journey.tasks)
        found = ((self.driver.device(device), task.instance) for device, task in tasks)
        return [(device, name) for device, name in found if device.chains[self.id].roles[name].function == function]

    def alert(self, function, kind, **detail):
        device, instance = self.holders(function)[0]
        device.emit(Event("alert", self.id, {"instance": instance, "kind": kind, "text": "it matched", **detail}))
        self.service.settle()

    def report(self, seen, direction="forward", proven=True):
        key = [str(seen.src), str(seen.dst), *seen[2:]]
        self.alert("sqli_detector", "sql_injection", key=key, direction=direction, proven=proven)

    def inject(self, src, port=40000):
        """For a detector that comes last, and so sees what leaves the chain."""
        self.report(self.driver.send("office", packet(src, port)).packet)

    def change(self, **patch):
        self.service.do(bookings.change, self.id, patch, None)
        self.service.settle()

    def states(self):
        return [(each.address or each.kind, each.state) for each in self.service.rows("defences")]

    def declined(self):
        return [each.detail["reason"] for each in self.service.rows("events") if each.kind == "defence.declined"]

    def age(self, seconds):
        with self.service.keeper.writing() as session:
            older = {"expires": tables.defences.c.expires - seconds, "version": session.version}
            session.connection.execute(update(tables.defences).values(older))
        self.service.settle()

    def limits(self):
        held = (device.chains[self.id].roles[name].settings for device, name in self.holders("syn_flood_detector"))
        return [(each or {}).get("limit") for each in held]


def test_the_real_source_behind_a_nat_is_blocked_on_every_route_and_backup_until_it_expires(database):
    devices = [SCENARIO["devices"][0] | {"availability": 0.99, "count": 4}]
    terms = {"scenario": SCENARIO | {"devices": devices}, "split": 2, "min_availability": 0.999}
    web = Defended(database, "firewall", "nat", "sqli_detector", config=OPEN | NAT, **terms)
    before = web.service.record(web.id)
    ports = range(40000, 40008)
    assert all(web.passes(packet(src, port)) for src in (ALICE, MALLORY) for port in ports)
    reply = web.driver.send("office", packet(MALLORY, 40001)).packet.mirrored()
    web.inject(MALLORY)
    assert web.states() == [(MALLORY, "active")]
    assert [web.passes(packet(src, port)) for src in (ALICE, MALLORY) for port in ports] == [True] * 8 + [False] * 8
    flows = [device.get_state(flows_since=0).flows[name, web.id] for device, name in web.holders("firewall")]
    assert (len(flows), {str(record.key.src) for each in flows for record in each}) == (2, {ALICE})
    backups = [device.chains[web.id].roles[name].settings for device, name in web.holders("firewall", backup=True)]
    assert [str(each.rules[0].src) for each in backups] == [f"{MALLORY}/32"] * 2
    assert web.service.record(web.id) == before
    web.age(590)
    assert web.states() == [(MALLORY, "active")]
    web.age(10)
    assert (web.states(), web.passes(packet(MALLORY)), web.passes(reply, "cloud")) == (
        [(MALLORY, "expired")],
        True,
        True,
    )
    assert (web.service.faults(), web.declined()) == ([], [])


def test_a_block_outlasts_a_change_a_move_and_a_new_lease_holder_and_ends_with_its_chain(database):
    web = Defended(database, "firewall", "sqli_detector", config=None)
    web.inject(MALLORY)
    web.change(config={"firewall": {"rules": [{"action": "allow", "src": MALLORY}, {"action": "allow", "proto": 6}]}})
    assert (web.passes(packet(MALLORY)), web.passes(packet(ALICE))) == (False, True)
    ((first, _),) = web.holders("firewall")
    web.service.do(steering.drain, f"device:{first.name}")
    web.service.settle()
    assert web.holders("firewall")[0][0] is not first
    assert (web.passes(packet(MALLORY)), web.passes(packet(ALICE))) == (False, True)
    with database.writing() as connection:
        connection.execute(update(tables.leases).values(expires=0))
    web.service = Stepped(database)
    web.service.settle()
    assert (web.passes(packet(MALLORY)), web.passes(packet(ALICE))) == (False, True)
    web.service.do(bookings.delete, web.id, None)
    web.service.settle()
    assert (web.states(), web.service.books.defences.by_chain) == ([(MALLORY, "withdrawn")], {})


def test_a_block_holds_on_the_backup_after_a_failover(database):
    devices = [SCENARIO["devices"][0] | {"availability": 0.99, "count": 4}]
    web = Defended(
        database, "firewall", "sqli_detector", scenario=SCENARIO | {"devices": devices}, min_availability=0.999
    )
    web.inject(MALLORY)
    ((first, _),) = web.holders("firewall")
    web.service.do(steering.inject, f"device:{first.name}", "down")
    web.service.settle()
    assert web.holders("firewall")[0][0] is not first
    assert (web.passes(packet(MALLORY)), web.passes(packet(ALICE))) == (False, True)


def test_a_block_touches_no_other_chain_of_the_same_firewall(database):
    web = Defended(database, "firewall", "sqli_detector", match={"src": "10.1.1.0/24", "dst": SERVER})
    match = {"src": "10.1.1.0/24", "dst": (elsewhere := "198.51.100.2")}
    other = web.service.create(chain(name="other", functions=["firewall"], config=OPEN, match=match))
    web.service.settle()
    ((device, instance),) = web.holders("firewall")
    assert instance in device.chains[other].roles
    web.inject(MALLORY)
    assert (web.passes(packet(MALLORY)), web.passes(packet(MALLORY, dst=elsewhere))) == (False, True)


@pytest.mark.parametrize(
    "functions", [("firewall", "load_balancer", "sqli_detector"), ("sqli_detector", "load_balancer", "firewall")]
)
def test_a_balancer_between_the_two_is_seen_through(database, functions):
    web = Defended(database, *functions, config=OPEN | BALANCED)
    before, after = packet(MALLORY), packet(MALLORY, dst="198.51.100.7")
    at_firewall, at_detector = (before, after) if functions[0] == "firewall" else (after, before)
    for function, key, state in (
        ("load_balancer", before, {"backend": "198.51.100.7"}),
        ("firewall", at_firewall, {"opened": "forward"}),
    ):
        ((device, name),) = web.holders(function)
        device.migrate(web.service.lease.token, name, web.id, [FlowRecord(key, key.flow_hash(), 1, state)])
    web.report(at_detector)
    assert web.states() == [(MALLORY, "active")]


def test_a_request_from_the_far_end_blocks_that_end_and_an_answer_blocks_nobody(database):
    web = Defended(database, "sqli_detector", "firewall")
    assert web.passes(packet(ALICE))
    web.report(packet(ALICE), "reverse")
    assert (web.states(), web.declined()) == ([], ["the request came from the end that did not open the connection"])
    inbound = packet("198.51.100.66", dst=ALICE)
    assert web.passes(inbound, "cloud")
    web.report(inbound.mirrored(), "reverse")
    assert web.states() == [("198.51.100.66", "active")]
    assert (web.passes(inbound, "cloud"), web.passes(packet(SERVER, dst=ALICE), "cloud")) == (False, True)


@pytest.mark.parametrize(
    ("tcp", "proven", "reason"),
    [("established", False, "may be forged"), (None, True, "did not see"), ("picked_up", True, "did not see")],
)
def test_a_sender_in_doubt_is_blocked_only_if_the_chain_asks_for_that(database, tcp, proven, reason):
    web, key = Defended(database, "firewall", "sqli_detector"), packet(ALICE)
    ((device, name),) = web.holders("firewall")
    if tcp:
        device.migrate(
            web.service.lease.token, name, web.id, [FlowRecord(key, 0, 1, {"opened": "forward", "tcp": tcp})]
        )
    for _ in range(2):
        web.report(key, proven=proven)
    assert (web.states(), [reason in each for each in web.declined()]) == ([], [True])
    web.change(defence={"require_proof": False})
    web.report(key, proven=proven)
    assert web.states() == [(ALICE, "active")]


@pytest.mark.parametrize(
    ("functions", "reason"),
    [(("nat", "firewall", "sqli_detector"), "no firewall"), (("firewall", "nat", "sqli_detector"), "no longer knows")],
)
def test_a_nats_address_is_never_blocked(database, functions, reason):
    web = Defended(database, *functions, config=OPEN | NAT, defence={"require_proof": False})
    seen = web.driver.send("office", packet(MALLORY)).packet
    web.report(seen if functions[0] == "nat" else seen._replace(src_port=seen.src_port + 256))
    assert (web.states(), [reason in each for each in web.declined()]) == ([], [True])


def test_a_chain_caps_exempts_and_turns_off_its_blocks_also_after_they_were_made(database):
    web = Defended(database, "firewall", "sqli_detector", defence={"max_blocks": 3, "exempt": "10.1.1.0/30"})
    for host in (2, 10, 11, 12, 13):
        web.inject(f"10.1.1.{host}")
    assert web.states() == [(f"10.1.1.{host}", "active") for host in (10, 11, 12)]
    assert web.declined() == ["the sender is exempt", "the chain has room for 3 blocks, and all are in use"]
    web.change(defence={"max_blocks": 1, "exempt": "10.1.1.10"})
    assert [state for _, state in web.states()] == ["withdrawn", "active", "withdrawn"]
    assert [web.passes(packet(f"10.1.1.{host}")) for host in (10, 11, 12)] == [True, False, True]
    web.change(defence={"blocks": False})
    web.inject("10.1.1.11")
    assert ({state for _, state in web.states()}, web.passes(packet("10.1.1.11"))) == ({"withdrawn"}, True)


def test_a_block_is_pending_until_the_firewall_has_taken_it(database):
    web = Defended(database, "firewall", "sqli_detector")
    part = f"device:{web.holders('firewall')[0][0].name}"
    web.service.do(steering.inject, part, "refuse")
    web.inject(MALLORY)
    assert (web.states(), web.passes(packet(MALLORY))) == ([(MALLORY, "pending")], True)
    web.service.do(steering.inject, part, None)
    web.service.settle()
    assert (web.states(), web.passes(packet(MALLORY))) == ([(MALLORY, "active")], False)


def test_a_limit_divides_the_threshold_lasts_while_the_flood_does_and_stays_lifted(database, monkeypatch):
    web = Defended(database, "syn_flood_detector", split=2, config=None)
    web.alert("syn_flood_detector", "syn_flood")
    assert (web.states(), web.limits()) == ([], [None, None])
    web.alert("syn_flood_detector", "merged_syn_flood")
    assert (web.states(), web.limits()) == ([("limit", "active")], [500, 500])
    web.change(config={"syn_flood_detector": {"half_open": 300}})
    web.age(50)
    web.alert("syn_flood_detector", "merged_syn_flood")
    web.age(50)
    assert (web.states(), web.limits()) == ([("limit", "active")], [150, 150])
    web.service.do(stored.lift, web.service.rows("defences")[0].id)
    web.alert("syn_flood_detector", "merged_syn_flood")
    assert (web.states(), web.limits()) == ([("limit", "lifted")], [None, None])
    web.age(11)
    web.alert("syn_flood_detector", "merged_syn_flood")
    web.age(61)
    assert (web.states(), web.limits()) == ([("limit", "lifted"), ("limit", "expired")], [None, None])
    monkeypatch.setattr(stored, "MOST_KEPT", 1)
    for later, kept in ((0, [("limit", "expired")]), (stored.KEPT_SECONDS + 1, [])):
        with database.writing() as connection:
            stored.sweep(connection, time.time() + later)
        assert web.states() == kept


def test_the_planner_books_rules_for_blocks_on_hardware(database_url):
    def plan(rules, **defence):
        config = {"firewall": {"rules": [{"action": "allow", "dst_port": port} for port in range(rules)]}}
        wanted = chain(functions=["firewall", "sqli_detector"], config=config, defence=defence)
        devices = [{"name": "fpga", "site": "office"}]
        scenario = nfweave.load(SCENARIO | {"profiles": [], "devices": devices, "chains": [wanted]})
        return nfweave.plan(scenario).plan.chains[0]

    assert plan(960).routes
    assert "the 64 of defence.max_blocks" in plan(961).reason
    assert plan(1024, blocks=False).routes
    with pytest.raises(InputError, match="too short"):
        plan(0, block_for="1ms")


def test_a_tenant_hears_of_an_alert_without_the_name_of_its_device(database):
    web = Defended(database, "firewall", "sqli_detector")
    ((device, instance),) = web.holders("sqli_detector")
    web.alert("sqli_detector", "evasion")
    told = {each.kind: each for each in web.service.rows("events")}
    assert device.name in instance == told["notice.alert"].detail["about"]["instance"]
    assert told["chain.alert"].detail["about"] == {"kind": "evasion", "text": "it matched"}
