"""The P4Runtime driver, with the real server and switch."""

import json
import os
import signal
import subprocess
import sys
from contextlib import contextmanager
from ipaddress import ip_address

import grpc
import pytest
from finsy.proto import U128, p4r, p4r_grpc
from scapy.layers.inet import IP, UDP
from scapy.layers.l2 import Ether
from typer.testing import CliRunner

from nfweave.cli import app
from nfweave.lab.p4 import LocalSwitch
from nfweave.lab.replay import nsh
from nfweave.models.drivers import RefusedError, StaleTokenError, UnreachableError
from nfweave.models.holdings import InstanceSpec
from nfweave.models.p4.changes import Cells
from nfweave.models.p4.runtime import target
from nfweave.models.p4.runtime.p4info import schema
from nfweave.models.p4.runtime.schema import meter_entry
from nfweave.models.rules import FirewallConfig, NatConfig
from nfweave.models.tls import Tls
from nfweave.nodes.p4.runtime.service import hypervisor
from nfweave.nodes.p4.switch import Frame
from nfweave.southbound.contract import DEVICE_CHECKS
from nfweave.southbound.p4runtime import P4Device, mirror, updates
from nfweave.southbound.p4runtime.connection import Connection
from tests.nodes.agents import keys_fixture  # noqa: F401
from tests.nodes.configs import BACK, FORWARD, branch, config_of
from tests.nodes.servers import WEB, Listening, endless_port, frame
from tests.p4.devices import FUNCTIONS, PATIENT, RING, TOKEN, Rack, config, counted, load, stamper, stamps, words
from tests.waiting import until

LOADS = int(os.environ.get("NFWEAVE_P4_LOADS", "1000"))
ALLOW = FirewallConfig.model_validate({"rules": [{"action": "allow", "dst_port": 443}]})
GATEWAY = {"firewall": ALLOW, "nat": NatConfig.model_validate({"public": "203.0.113.1"})}


@pytest.fixture
def rack():
    with hypervisor() as service, Rack(service) as made:
        yield made


class Bench:
    def __init__(self, rack):
        self.rack, self.part = rack, rack.driver()

    def reboot(self):
        old = self.rack.service.switch
        os.kill(old.pid, signal.SIGKILL)
        until(lambda: self.rack.service.switch is not old and self.part.get_state())

    def connect(self, connected):
        self.rack.serve(connected)
        if connected:
            self.part.connect()

    def cause_event(self):
        load(self.part, "told", "t/stamp", path=9)
        self.rack.stamped(path=9)

    def passes(self, chain, path, packet):
        return bool(self.rack.send(nsh.wrap(frame(packet), path), self.part))


@pytest.mark.parametrize("check", DEVICE_CHECKS)
def test_a_p4_switch_keeps_the_contract(check, rack):
    check(Bench(rack))


def everything(rack):
    with grpc.insecure_channel(target(rack.endpoint), [("grpc.max_receive_message_length", -1)]) as channel:
        request = p4r.ReadRequest(device_id=1, entities=[p4r.Entity(table_entry={})])
        found = (each for page in p4r_grpc.P4RuntimeStub(channel).Read(request) for each in page.entities)
        return sorted(found, key=p4r.Entity.SerializeToString)


def tamper(rack, *changes):
    """With the driver's own election id, as an operator's tool could."""
    with grpc.insecure_channel(target(rack.endpoint)) as channel:
        election_id = U128.encode(rack.service._arbitration.primary.election_id)
        writes = [p4r.Update(type=kind, entity=entity) for kind, entity in changes]
        p4r_grpc.P4RuntimeStub(channel).Write(p4r.WriteRequest(device_id=1, election_id=election_id, updates=writes))


def gateway(device, **more):
    for name in GATEWAY:
        device.deploy(TOKEN, InstanceSpec(name, name))
    made = config_of(*GATEWAY, settings=GATEWAY)
    made = made._replace(roles={name: role._replace(**more) for name, role in made.roles.items()})
    device.configure(TOKEN, "web", made)
    return made


def round_trip(rack, device, key=WEB):
    """The packet's outside port, once its reply has come back to the sender."""
    out = Ether(rack.send(nsh.wrap(frame(key), FORWARD), device))
    reply = key.mirrored()._replace(dst=ip_address(out[IP].src), dst_port=out[UDP].sport)
    assert rack.send(nsh.wrap(frame(reply), BACK), device) == frame(key.mirrored())
    return out[UDP].sport


def test_a_tenants_program_runs_with_its_entries_and_keeps_its_state_when_they_change(rack):
    device = rack.driver()
    events = Listening(device)
    load(device, "a", "t/stamp", stamps(5))
    assert (rack.stamped(), events.of("alert")) == ((5, 5, 100), [])
    changed = load(device, "a", "t/stamp", stamps(6, keys=[2]))
    assert (rack.stamped(2), rack.stamped(1), counted(device, "a")) == ((6, 6, 100), (0, 6, 100), {0: 3})
    ((_, chain, detail),) = events.of("alert")
    assert (chain, detail["instance"], detail["kind"], detail["text"]) == ("a", "t/stamp", "told_t", "key=0x1")
    assert device.get_state().chains == {"a": changed}


def test_a_few_entries_more_or_less_are_one_write(rack, monkeypatch):
    def settings(keys):
        entries = [{"match": {"key": key}, "action": "second", "params": {"stamp": 5}} for key in keys]
        return {"tables": {"twos": {"entries": entries}}}

    device = rack.driver()
    load(device, "a", "t/stamp", settings(range(1, 30)))
    for keys in (range(31), range(5, 32)):
        writes = []
        with one_update_at_a_time(monkeypatch, lambda writes=writes: writes.append(1)):
            device.configure(TOKEN, "a", config("t/stamp", settings(keys)))
        assert (len(writes), [key for key in range(32) if rack.stamped(key)[1]]) == (1, list(keys))


def test_a_function_that_is_given_another_program_reads_as_damaged_until_it_is_loaded(rack):
    device = rack.driver()
    made = load(device, "a", "t/stamp", stamps(5))
    device.functions = {"t/stamp": stamper(300)}
    assert device.get_state().chains["a"].damaged
    device.configure(TOKEN, "a", made)
    assert (device.get_state().chains, rack.stamped()) == ({"a": made}, (5, 5, 300))


@pytest.mark.parametrize(
    ("wrong", "words"),
    [
        (config("t/stamp", stamps(1 << 32)), r"tables.ones.entries.0.params.stamp: .* does not fit in 32 bits"),
        (config("t/stamp", stamps(1, keys=range(65))), "64"),
        (config("t/stamp", {"tables": 5}), "tables"),
        (config("t/stamp")._replace(branches=(branch("t/stamp", "x", "nat"),)), "runs no branches"),
    ],
)
def test_a_wrong_configuration_is_refused_and_changes_nothing(rack, wrong, words):
    device = rack.driver()
    load(device, "a", "t/stamp", stamps(5))
    before = everything(rack)
    with pytest.raises(RefusedError, match=words):
        device.configure(TOKEN, "a", wrong)
    with pytest.raises(RefusedError, match="cannot run"):
        device.deploy(TOKEN, InstanceSpec("ids", "ids"))
    assert (everything(rack), rack.stamped()) == (before, (5, 5, 100))


def test_a_new_driver_takes_over_from_the_notes_and_writes_nothing(rack, monkeypatch):
    with rack.driver() as first:
        held = {"web": gateway(first), "a": load(first, "a", "t/stamp", stamps(5), path=9)}
        port, boot, before = round_trip(rack, first), first.heartbeat(TOKEN).boot, first.get_state(flows_since=0)
    second = rack.driver({})
    with monkeypatch.context() as patch:
        patch.setattr(mirror, "in_pages", lambda made, _: [pytest.fail("it wrote") for _ in made])
        assert second.heartbeat(TOKEN + 1).boot == boot
        for chain, each in held.items():
            second.configure(TOKEN + 1, chain, each)
    assert second.get_state(flows_since=0)[:3] == (before.instances, held, before.flows)
    assert len(before.flows) == 2
    assert round_trip(rack, second) == port
    assert round_trip(rack, second, WEB._replace(src=ip_address("10.1.0.2"))) != port
    assert rack.stamped(path=9) == (5, 5, 100)


def test_a_driver_that_is_replaced_and_comes_back_sees_what_the_other_did(rack):
    first, second = rack.driver(), rack.driver()
    load(first, "a", "t/stamp", stamps(5))
    made = load(second, "b", "t/other", stamps(6), path=2)
    second.configure(TOKEN + 1, "a", None)
    with pytest.raises(StaleTokenError):
        first.configure(TOKEN, "b", None)
    first.configure(TOKEN + 2, "c", config("t/stamp", stamps(7), path=3))
    assert [rack.stamped(path=path) for path in (1, 2, 3)] == [None, (6, 6, 200), (7, 7, 100)]
    assert second.get_state(["a", "b"]).chains == {"b": made}


def test_drift_is_seen_and_put_right(rack):
    device = rack.driver()
    neighbour = load(device, "b", "t/other", stamps(6), path=2)
    others = everything(rack)
    limited = stamps(5) | {"meters": {"police": [{"index": 0, "rate": "1000000pps", "burst": 99}]}}
    made = load(device, "a", "t/stamp", limited)
    whole = everything(rack)
    own = [each for each in whole if each not in others and each.table_entry.table_id != schema().named["notes"].id]
    ((_, meter),) = rack.service._forwarding._arrays._rates
    meter = p4r.Entity(meter_entry=meter_entry(schema().array_ids["meters"], meter, None))
    page = max(index for index, value in enumerate(rack.service.switch.read("pages", 0, 16)) if value)
    (directory,) = updates.entities_of(Cells("pages", page, [0]))
    for update in (*((p4r.Update.DELETE, each) for each in own), *((p4r.Update.MODIFY, e) for e in (meter, directory))):
        tamper(rack, update)
        device.heartbeat(TOKEN)
        assert device.get_state().chains == {"a": made._replace(damaged=True), "b": neighbour}
        device.configure(TOKEN, "a", made)
        assert (device.get_state().chains["a"], everything(rack), rack.stamped()) == (made, whole, (5, 5, 100))


def test_entries_of_no_chain_are_removed_and_so_is_a_chain_whose_note_is_spoilt(rack):
    device = rack.driver()
    device.deploy(TOKEN, InstanceSpec("t/stamp", "t/stamp"))
    empty = everything(rack)
    load(device, "a", "t/stamp", stamps(5))
    (note,) = (each for each in everything(rack) if each.table_entry.metadata and each not in empty)
    note.table_entry.metadata = b"scribble"
    tamper(rack, (p4r.Update.MODIFY, note))
    device.heartbeat(TOKEN)
    assert (device.get_state().chains, everything(rack), rack.stamped()) == ({}, empty, None)


@contextmanager
def one_update_at_a_time(monkeypatch, after):
    """`after` is called after each write."""
    write = Connection.write

    def watched(*arguments):
        errors = write(*arguments)
        after()
        return errors

    with monkeypatch.context() as patch:
        patch.setattr(mirror, "BATCH", 1)
        patch.setattr(Connection, "write", watched)
        yield


CHANGES = [
    (config("t/stamp", stamps(5)), (5, 5, 100)),
    (config("t/stamp", stamps(6, keys=[1, 2, 3])), (6, 6, 100)),
    (config("t/other", stamps(7)), (7, 7, 200)),
    (None, None),
]


def test_between_any_two_writes_a_packet_meets_the_old_program_or_the_new(rack, monkeypatch):
    device, before = rack.driver(), None
    for name in ("t/stamp", "t/other"):
        device.deploy(TOKEN, InstanceSpec(name, name))
    empty = everything(rack)
    for made, after in CHANGES:
        seen = []
        with one_update_at_a_time(monkeypatch, lambda seen=seen: seen.append(rack.stamped())):
            device.configure(TOKEN, "a", made)
        assert seen == [before] * seen.index(after) + [after] * seen.count(after)
        assert len(seen) > 3 or made is CHANGES[1][0]
        before = after
    assert (everything(rack), device.inspect()["switch"]["drops"]["lost"]) == (empty, 0)


def test_a_change_that_is_cut_short_anywhere_is_whole_or_absent(rack, monkeypatch):
    device, (old, before), (new, after) = rack.driver(), CHANGES[0], CHANGES[2]
    for name in ("t/stamp", "t/other"):
        device.deploy(TOKEN, InstanceSpec(name, name))
    empty, outcomes = everything(rack), []
    for writes in range(1, 200, 3):
        device.configure(TOKEN, "a", old)
        left = iter(range(writes - 1))

        def cut(left=left):
            if next(left, None) is None:
                raise UnreachableError("the answer was lost")

        try:
            with one_update_at_a_time(monkeypatch, cut):
                device.configure(TOKEN, "a", new)
            break
        except UnreachableError:
            device.heartbeat(TOKEN)
        outcomes.append(device.get_state().chains["a"] == new)
        assert (device.get_state().chains["a"], rack.stamped()) in ((old, before), (new, after))
        device.configure(TOKEN, "a", None)
        assert everything(rack) == empty
    assert outcomes == sorted(outcomes)
    assert set(outcomes) == {False, True}


def test_a_table_of_flows_grows_with_its_flows(rack):
    device = rack.driver()
    gateway(device)
    port, before = round_trip(rack, device), device.get_state(flows_since=0).flows
    gateway(device, flows=20_000)
    assert (device.get_state(flows_since=0).flows, round_trip(rack, device)) == (before, port)


def test_a_local_switch_admits_each_new_flow_before_its_reply():
    outside = WEB.mirrored()._replace(dst=ip_address("203.0.113.1"))
    with LocalSwitch() as local:
        gateway(local.device)
        sent = [(frame(outside), BACK), (frame(), FORWARD), (frame(outside), BACK), (frame(), FORWARD)]
        left = local.send([Frame(nsh.wrap(*each), 0, 10**6 + n) for n, each in enumerate(sent)])
    assert [[Ether(nsh.unwrap(each.data)[1])[IP].dst for each in own] for own in left] == [
        [],
        *([str(each)] for each in (WEB.dst, WEB.src, WEB.dst)),
    ]


@pytest.mark.slow
def test_a_thousand_loads_and_removals_under_traffic_cost_another_tenant_nothing(tmp_path):
    """The programs themselves check every packet, as they come from a port at the switch's full speed."""
    port = endless_port(tmp_path, [each for key in range(RING) for each in (words(key, path=2), words(1))])
    with hypervisor([port]) as service, Rack(service) as rack:
        device = rack.driver()
        events = Listening(device)
        load(device, "steady", "u/count", path=2)
        start = until(lambda: (found := counted(device, "steady")).get(0, 0) > RING and found)
        names, met = ("t/stamp", "t/other"), 0
        for name in names:
            device.deploy(TOKEN, InstanceSpec(name, name))
        for number in range(1, LOADS + 1):
            device.configure(TOKEN, "restless", config(names[number % 2], stamps(number)))
            if number % 7 == 0:
                device.configure(TOKEN, "restless", config(names[number % 3 % 2], stamps(LOADS + number, keys=[1, 2])))
            if number % 20 == 0:
                met += until(lambda: counted(device, "restless"))[0]
            device.configure(TOKEN, "restless", None)
        end, found = counted(device, "steady"), device.inspect()
        print(f"{end[0] - start[0]:,} packets of the steady tenant; {met:,} sampled of the other")
        assert end[0] - start[0] > LOADS
        assert end.get(1, 0) == start.get(1, 0) <= 1
        assert (events.of("alert"), found["switch"]["drops"]["lost"]) == ([], 0)
        assert found["chains"]["steady"]["u/count"]["drops"] == {}
        assert until(lambda: device.get_state(load=True).load["u/count"].pps > 0)
        # The check can fail.
        load(device, "restless", "t/stamp", stamps(1, 2))
        assert until(lambda: events.of("alert"))


def test_the_command_serves_over_tls_and_a_nat_learns_its_flows_by_packet_ins(tmp_path, keys):
    port = endless_port(tmp_path, [nsh.wrap(frame(), FORWARD)])
    identity = "--keys", str(keys), "--name", "one"
    command = sys.executable, "-m", "nfweave", "agent", "p4", "--listen", "127.0.0.1:0", "--port", port, *identity
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as switch:
        try:
            address = switch.stdout.readline().split()[-1]
            with P4Device("two", address, Tls.in_folder(keys)) as wrong, pytest.raises(UnreachableError):
                wrong.get_state()
            with P4Device("one", address, Tls.in_folder(keys), FUNCTIONS, **PATIENT) as device:
                gateway(device)
                until(lambda: device.inspect()["switch"]["sent"])
                ((record,),) = (
                    each for (name, _), each in device.get_state(flows_since=0).flows.items() if name == "nat"
                )
                device.configure(TOKEN, "web", config_of(*GATEWAY, settings=GATEWAY, paths=(8, 9)))
            shown = CliRunner().invoke(app, ["node", "stats", address, "--p4", *identity]).stdout
            found = json.loads(CliRunner().invoke(app, ["node", "stats", address, "--p4", "--json", *identity]).stdout)
        finally:
            switch.terminate()
    assert (switch.returncode, record.key, record.state["address"]) == (0, WEB, "203.0.113.1")
    assert f"{found['chains']['web']['nat']['packets']:,}" in shown
