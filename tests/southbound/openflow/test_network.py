"""The real mediator and reconciler over real switches. Devices are simulated, behind real agents."""

import json

import pytest

from nfweave.models.readers.wiring import read_wiring
from nfweave.orchestrator.service import wired
from nfweave.orchestrator.service.mediator import Mediator
from nfweave.southbound.network import WiredByFile
from nfweave.southbound.openflow.pipeline import Table
from tests.builders import chain, server
from tests.service.running import Stepped
from tests.southbound.deployments import deployed, detour, network, route
from tests.southbound.openflow.rig import Rig, udp
from tests.waiting import until

RING = network(devices=[server(sites=["b", "d"], count=1, availability=0.99)])
BY_B = deployed(route("abc", "firewall@server-b-1", detours=[detour("a-b", "adcb")]))
BY_D = deployed(route("adc", "firewall@server-d-1"))


@pytest.fixture
def rig(ovs):
    with Rig(ovs, RING) as rig:
        rig.add_device("server-b-1")
        rig.add_device("server-d-1")
        yield rig


def mediator_of(rig, token=1, running=None):
    mediator = Mediator(RING, rig.driver())
    mediator.take_over(token, running or {}, ())
    return mediator


def delivered(rig):
    """Whether a packet gets from the hosts at a to those at c, and its reply back."""
    before = [rig.sent(site)["hosts"] for site in "ac"]
    rig.send("a", udp("10.1.0.1", "198.51.100.1"))
    rig.send("c", udp("198.51.100.1", "10.1.0.1"))
    return [rig.sent(site)["hosts"] - 1 for site in "ac"] == before


def kinds(seen):
    return sorted((each.kind, each.source) for each in seen.notices)


def test_a_chain_comes_moves_and_goes_without_a_trace(rig):
    mediator = mediator_of(rig)
    before = rig.everything()
    for deployment in (BY_B, BY_D, BY_B):
        mediator.apply("web", deployment)
        assert delivered(rig)
    seen = mediator.observe(probe=True)
    assert (seen.probes["web"].sent, len(seen.probes["web"].latencies_us)) == (8, 8)
    assert (seen.down, {each.kind for each in seen.notices}) == (set(), {"migrated"})
    assert mediator.counters()["web"] == (6, 600, 0)
    mediator.apply("web", None)
    assert not delivered(rig)
    assert rig.everything() == before


def test_old_paths_stay_until_their_packets_have_drained(rig):
    driver = rig.driver()
    mediator = Mediator(RING, driver)
    mediator.take_over(1, {"web": BY_B}, ())
    driver.drain_seconds = 3600
    mediator.apply("web", BY_D)
    assert [each.kind for each in mediator.observe(probe=False).notices] == ["migrated"]
    assert driver.switch("b").get_state().chains
    assert driver.device("server-b-1").get_state().instances
    driver.drain_seconds = 0.01
    mediator.apply("web", BY_B, urgent=True)
    until(lambda: not (mediator.observe(probe=False).notices or driver.device("server-d-1").get_state().instances))


def test_drift_and_a_reboot_are_repaired(ovs, rig):
    mediator = mediator_of(rig, running={"web": BY_B})
    before = rig.everything()
    rig.ofctl("del-flows", "a")
    rig.ofctl("del-flows", "b", f"table={Table.TRUSTED:d}")
    rig.ofctl("mod-meter", "c", "meter=3,kbps,band=type=drop,rate=1")
    assert not delivered(rig)
    assert kinds(mediator.observe(probe=False)) == [("drift", f"site:{site}") for site in "abc"]
    assert delivered(rig)
    assert [len(each) for each in rig.everything().values()] == [len(each) for each in before.values()]

    ovs.restart()
    for device in rig.agents:
        rig.ofctl("add-flows", device, str(ovs.folder / "returning"))
    notices = []
    until(lambda: notices.extend(kinds(seen := mediator.observe(probe=False))) or not seen.down)
    assert sorted(source for kind, source in notices if kind == "rebooted") == [f"site:{site}" for site in "abcd"]
    assert delivered(rig)


def test_a_new_holder_changes_nothing_that_is_right(rig):
    mediator_of(rig, running={"web": BY_B})
    before = rig.everything()
    assert not mediator_of(rig, 2, {"web": BY_B}).observe(probe=False).notices
    assert rig.everything() == before


def test_probes_are_lost_where_packets_are(rig):
    mediator = mediator_of(rig, running={"web": BY_B, "other": deployed(route("adc", "firewall@server-d-1"), number=2)})
    rig.ofctl("del-flows", "server-b-1")
    probes = mediator.observe(probe=True).probes
    assert {name: len(each.latencies_us) for name, each in probes.items()} == {"web": 0, "other": 8}
    assert rig.sent("a")["hosts"] == rig.sent("c")["hosts"] == 0


@pytest.fixture
def service(rig, database, tmp_path):
    """A replica on the driver `network`, with the switches taken to have seen higher tokens than its own."""
    for site in "abcd":
        rig.driver(holder="apply").switch(site).heartbeat(5)
    file = tmp_path / "wiring.json"
    file.write_text(json.dumps(rig.wiring))
    replica = Stepped(database, RING)
    with WiredByFile(RING, file) as replica.reconciler.driver:
        replica.settle()
        yield replica


def booked(service, **keys):
    terms = {"functions": ["firewall"], "reverse_rate": None, "match": {"src": "10.1.0.0/16"}}
    name = service.create(chain(**terms | keys))
    service.settle()
    assert service.record(name).state == "active"
    return name, service.record(name).reserved.applied.entry.routes[0].sites[1]


@pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)
def told(service, kind):
    """Heartbeats go by the real clock."""

    def has_come():
        service.settle()
        return any(each.kind == kind for each in service.rows("events"))

    until(has_come)
    service.settle()


def test_the_service_heals_round_a_dead_device_and_a_cut_link(ovs, rig, service, tmp_path):
    name, first = booked(service)
    other = {"b": "d", "d": "b"}[first]
    assert delivered(rig)
    assert wired.chains_running(RING, tmp_path / "wiring.json") == {name}
    wired.check_all_known(service.database, {name})
    rig.agents.pop(f"server-{first}-1").close()
    rig.ofctl("del-flows", f"server-{first}-1")
    told(service, "chain.failed_over")
    assert delivered(rig)
    ovs.vsctl("del-port", rig.port("a", next(link for link in rig.ports["a"] if other in link.split("-"))))
    told(service, "link.down")
    assert service.record(name).state == "active"
    assert service.record(name).reserved.applied.entry.routes[0].sites == ["a", first, "c", other, "c"]
    assert {"device.down", "link.down", "notice.miswired", "chain.rerouted"} <= {e.kind for e in service.rows("events")}


@pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)
def test_a_tenant_is_told_of_its_excess_and_a_fenced_service_stays_out(rig, service):
    booked(service, rate="1kbps")
    rig.send("a", *[udp("10.1.0.1", "198.51.100.1")] * 60)
    told(service, "chain.over_rate")
    (event,) = (each for each in service.rows("events") if each.kind == "chain.over_rate")
    assert (event.detail["packets"], event.detail["dropped"]) == (60, 60 - rig.sent("c")["hosts"])
    token = service.lease.token
    rig.driver(holder="apply").switch("a").heartbeat(token + 1)
    service.settle()
    assert service.lease.token == token
    assert rig.driver().switch("a").holder() == (token + 1, "apply")


def test_a_device_that_is_not_wired_is_down_until_the_file_wires_it(rig, tmp_path, caplog):
    file = tmp_path / "wiring.json"
    file.write_text(json.dumps(rig.wiring | {"devices": {}}))
    with WiredByFile(RING, file) as driver:
        mediator = Mediator(RING, driver)
        mediator.take_over(1, {}, ())
        assert mediator.observe(probe=False).down == {"device:server-b-1", "device:server-d-1"}
        file.write_text("sites: [")
        assert len(mediator.observe(probe=False).down) == 2
        assert "cannot be used" in caplog.text
        file.write_text(json.dumps(rig.wiring))
        assert not mediator.observe(probe=False).down
        assert driver.wiring == read_wiring(rig.wiring)
        mediator.apply("web", BY_B)
        assert delivered(rig)
