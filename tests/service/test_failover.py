"""What the books, the events, the metrics and the commands make of a failure."""

import pytest

from nfweave.orchestrator.service import bookings, steering
from tests.builders import server, square
from tests.service.api import SCENARIO, chain
from tests.service.running import Stepped, eventually
from tests.service.test_bookings import hosts, spec


def kinds(service, chain_id):
    return [each.kind.removeprefix("chain.") for each in service.rows("events") if each.chain_id == chain_id]


@pytest.mark.parametrize("fault", ["down", "reboot"])
def test_a_chain_stays_on_its_backup_and_gets_another_and_a_reboot_moves_no_other_chain(database, fault):
    service = Stepped(database, square(devices=[server(sites="b", count=3, availability=0.99)]))
    safe = service.create(spec(min_availability=0.995))
    plains = [service.create(spec(number, anti_affinity={"group": "apart"})) for number in (2, 3)]
    service.settle()
    (victim,), used = hosts(service, safe), set(service.record(safe).reserved.placed.hosts.values())
    (plain,) = (each for each in plains if hosts(service, each) == [victim])
    service.do(steering.inject, f"device:{victim}", fault)
    service.settle(8)
    assert hosts(service, safe) == list(used - {victim})
    assert kinds(service, safe)[2:] == ["failed_over", "rerouted", "degraded", "active"]
    assert (hosts(service, plain) == [victim]) == (fault == "reboot")
    assert kinds(service, plain)[2:] == ([] if fault == "reboot" else ["rerouted", "failed_over"])
    assert service.faults() == []


def test_failovers_and_chains_without_a_backup_are_shown(start_api):
    api = start_api(scenario=SCENARIO | {"devices": [server(sites="metro", count=2, availability=0.99)]})
    api.reconcile()
    tenant = api.tenant("acme", "10.1.0.0/16")
    safe = tenant.active(chain(min_availability=0.999))["id"]
    before = eventually(lambda: (now := api.operator.read("/protection"))["replicated"]["chains"] and now)
    assert (before["protected"], before["exposed"], before["onto_backups"]["count"]) == (1, 0, 0)
    victim = api.operator.read(f"/chains/{safe}")["routes"][0]["instances"][0].partition("@")[2]
    api.operator.put(f"/faults/device:{victim}", json={"fault": "down"}).raise_for_status()
    after = eventually(lambda: (now := api.operator.read("/protection"))["exposed"] and now)
    assert after["first_exposed"] == [{"id": safe, "name": "web-1", "tenant": "acme"}]
    assert (after["protected"], after["onto_backups"]["count"]) == (0, 1)
    metrics = api.operator.get(f"{api.url}/metrics").text.splitlines()
    assert {'nfweave_failover_seconds_count{onto="backup"} 1.0', "nfweave_exposed_chains 1.0"} <= set(metrics)
    (told,) = (each for each in tenant.backlog() if each["kind"] == "chain.failed_over")
    assert (told["detail"]["onto"], victim in str(told)) == ("backup", False)


def test_a_split_chain_whose_routes_have_met_on_one_backup_is_split_and_protected_again(database):
    service = Stepped(database, square(devices=[server(sites="b", count=2, availability=0.99)]))
    split = service.create(spec(min_availability=0.995, split=2))
    service.settle()
    service.do(steering.inject, f"device:{(victim := hosts(service, split)[0])}", "down")
    service.settle()
    assert service.record(split).state == "degraded"
    service.do(steering.inject, f"device:{victim}", None)
    service.settle(8)
    routes = service.record(split).reserved.applied.entry.routes
    assert (service.record(split).state, len(routes), service.faults()) == ("active", 2, [])


def test_a_chain_that_asks_for_protection_later_is_never_degraded(database):
    service = Stepped(database, square(devices=[server(sites="b", count=2, availability=0.99)]))
    web = service.create(spec())
    for asked in (0.995, None):
        service.settle()
        service.do(bookings.change, web, {"min_availability": asked})
    service.settle()
    assert kinds(service, web) == ["pending", "active", "changed", "changed"]
