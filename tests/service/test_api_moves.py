"""An operator moves a chain, and everyone is told how its flows fared."""

import pytest

from nfweave.models.service.answers import RejectedError
from nfweave.models.service.moves import Move
from nfweave.orchestrator.service import bookings, relocating, steering
from tests.lab.campus import devices_of
from tests.service.api import SCENARIO, chain
from tests.service.running import Stepped, eventually

NAT = {"functions": ["firewall", "nat"], "config": {"nat": {"public": "203.0.113.1"}}}
SPARE = "server-cloud-2"


def places(api, made):
    return [(each["share"], devices_of(each)) for each in api.operator.read(f"/chains/{made}")["routes"]]


def move(api, made, device, **more):
    return api.operator.finish("POST", f"/chains/{made}/move", {"device": device, **more})


def migrations(client, kind="chain.migrated"):
    return [each["detail"] for each in client.backlog() if each["kind"] == kind]


def test_a_function_some_flows_and_then_all_move(api):
    api.reconcile()
    acme = api.tenant("acme", "10.1.0.0/16", "203.0.113.0/24")
    made = acme.active(chain(**NAT))["id"]
    [(_, [first, second])] = places(api, made)
    move(api, made, SPARE, function="nat")
    assert places(api, made) == [(1, [first, SPARE])]
    for share, wanted in (("25%", 0.25), (0.25, 0.25), (0.1, 0.25), (0.75, 0.75)):
        move(api, made, SPARE, share=share)
        assert places(api, made) == [(1 - wanted, [first, SPARE]), (wanted, [SPARE, SPARE])]
    move(api, made, SPARE)
    assert places(api, made) == [(1, [SPARE, SPARE])]
    assert api.operator.read("/ledger/audit")["clean"]

    eventually(lambda: len(migrations(acme)) == 4)
    assert all(each["in_order"] and "server" not in str(each) for each in migrations(acme))
    assert migrations(api.operator, "notice.migrated")[0]["about"].items() >= {"from": [second], "to": [SPARE]}.items()
    assert "\nnfweave_migrations 4.0\n" in api.operator.get(f"{api.url}/metrics").text


def test_a_drain_and_a_new_optimum_migrate(api):
    api.reconcile()
    made = [api.operator.active(chain(number))["id"] for number in (1, 2)]
    [(_, [first])] = places(api, made[0])
    api.operator.finish("POST", f"/devices/{first}/drain")
    eventually(lambda: len(migrations(api.operator)) == 2)
    [(_, [second])] = places(api, made[0])
    move(
        api, made[0], next(each for each in (SPARE, "server-cloud-1", "server-metro-1") if each not in (first, second))
    )
    study = api.operator.finish("POST", "/optimisations")["id"]
    moved = api.operator.finish("POST", f"/optimisations/{study}/apply")["result"]["moved"]
    assert moved
    eventually(lambda: len(migrations(api.operator)) == 3 + moved)


def test_a_route_that_comes_to_its_backups_device_gets_another(start_api):
    api = start_api(scenario=SCENARIO | {"devices": [SCENARIO["devices"][0] | {"availability": 0.99}]})
    api.reconcile()
    made = api.operator.active(chain(min_availability=0.999))
    [backup] = devices_of(api.operator.read(f"/chains/{made['id']}")["routes"][0]["backup"])
    move(api, made["id"], backup)
    [route] = api.operator.read(f"/chains/{made['id']}")["routes"]
    assert devices_of(route) == [backup] != devices_of(route["backup"])


def test_a_move_that_a_device_refuses_leaves_the_chain_running(api):
    api.reconcile()
    made = api.operator.active(chain())["id"]
    before = places(api, made)
    api.operator.request("PUT", f"/faults/device:{SPARE}", json={"fault": "refuse"}).raise_for_status()
    where = f"/operations/{api.operator.expect(202, 'POST', f'/chains/{made}/move', {'device': SPARE})['id']}"
    assert f"did not move to '{SPARE}'" in eventually(lambda: api.operator.read(where)["error"])
    assert (places(api, made), api.operator.read(f"/chains/{made}")["state"]) == (before, "active")
    assert api.operator.read("/ledger/audit")["clean"]


@pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)
def test_a_move_that_cannot_be_made_says_why(api):
    terms = {}, {"max_latency": "250us"}, {"pin": {"firewall": "metro"}}, {"avoid": ["metro"]}, {"split": 2}
    free, quick, pinned, avoiding, split = (api.operator.book(chain(n, **each)) for n, each in enumerate(terms))

    def why(status, made, device=SPARE, **more):
        return str(api.operator.expect(status, "POST", f"/chains/{made}/move", {"device": device, **more}))

    assert "being changed" in why(409, free)
    api.reconcile()
    eventually(lambda: len(api.operator.items("/chains", state="active")) == len(terms))
    assert "no device" in why(404, free, "server-moon-1")
    assert "no function" in why(422, free, function="nat")
    assert "share" in why(422, free, share=0)
    assert "pinned" in why(409, pinned)
    assert "avoids" in why(409, avoiding, "server-metro-2")
    assert "split" in why(409, split)
    api.operator.expect(201, "POST", "/devices", {"name": "tiny", "site": "cloud", "capacity": {"cores": 0.01}})
    assert "no room" in why(409, quick, "tiny-cloud-1")
    api.operator.finish("POST", f"/devices/{SPARE}/drain")
    assert "drained" in why(409, free)


@pytest.mark.parametrize("spares", [0, 1])
def test_a_chain_stays_at_its_source_if_the_target_is_found_dead(database, spares):
    """Its instance is more than half full, and its device has no room for another."""
    box = {"name": "box", "site": "metro", "count": 2 + spares, "cost": 1, "capacity": {"cores": 1}}
    speed = {"f": {"server": {"throughput": "1Gbps", "latency": "1us", "needs": {"cores": 1}}}}
    service = Stepped(database, SCENARIO | {"devices": [box], "functions": speed})
    made = service.create(chain(functions=["f"], rate="500Mbps", reverse_rate=0))
    service.settle()
    before = service.record(made).reserved.applied.hosts
    service.do(steering.inject, "device:box-metro-2", "down")
    operation = service.do(relocating.move, made, Move(device="box-metro-2"))
    service.settle()
    assert (service.record(made).state, service.record(made).reserved.applied.hosts) == ("active", before)
    assert {each.kind for each in service.rows("events") if each.kind.startswith("chain.")} == {
        "chain.pending",
        "chain.active",
        "chain.move",
    }
    assert (service.operation(operation).state, service.faults()) == ("failed", [])


@pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)
def test_a_change_whose_only_target_is_found_dead_leaves_the_old_revision_running(database):
    box = {"name": "box", "count": {"metro": 1, "cloud": 1}, "cost": 1, "capacity": {"cores": 8}}
    service = Stepped(database, SCENARIO | {"devices": [box]})
    made = service.create(chain(pin={"firewall": "metro"}))
    service.settle()
    before = service.record(made).reserved.applied.hosts
    service.do(steering.inject, "device:box-cloud-1", "down")
    service.do(bookings.change, made, {"pin": {"firewall": "cloud"}}, None)
    service.settle()
    record = service.record(made)
    assert (record.state, record.applied_revision, record.reserved.applied.hosts) == ("active", 1, before)
    assert "Revision 1 keeps running" in record.error
    assert ([each.state for each in service.rows("operations")], service.faults()) == (["failed"], [])


@pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)
@pytest.mark.parametrize("kind", ["fpga", "p4"])
def test_hardware_is_not_given_what_it_cannot_run(database, kind):
    devices = [*SCENARIO["devices"], {"name": kind, "kind": kind, "site": "metro", "cost": 10**6}]
    service = Stepped(database, SCENARIO | {"profiles": [], "devices": devices})
    rules = [{"action": "allow", "dst_port": port} for port in range(1, 10_000, 2)]
    unfit = {
        "IPv6": {"match": {"src": "2001:db8:1::/48", "dst": "2001:db8:2::/48"}},
        "no profile": {"functions": ["ids"]},
        "no room": {"flows": 900_000},
        "rules, and the chain has": {"config": {"firewall": {"rules": rules}}},
    }
    made = {cause: service.create(chain(n, **each)) for n, (cause, each) in enumerate(unfit.items())}
    fit = service.create(chain(9))
    service.settle()
    for cause, each in made.items():
        with pytest.raises(RejectedError, match=cause):
            service.do(relocating.move, each, Move(device=f"{kind}-metro-1"))
    operation = service.do(relocating.move, fit, Move(device=f"{kind}-metro-1"))
    service.settle()
    assert (service.operation(operation).state, service.faults()) == ("succeeded", [])
