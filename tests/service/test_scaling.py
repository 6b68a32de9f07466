"""Scaling across devices and swaps on FPGAs, step by step, on the simulated driver.

Every simulated chain sends half of its rate, and a `slow` device takes ten times as long.
"""

from ipaddress import ip_address

import pytest
from typer.testing import CliRunner

import nfweave
from nfweave.cli import app
from nfweave.models.deployment import Counters, InstanceLoad, Observation
from nfweave.models.flows import FlowKey
from nfweave.orchestrator.service import bookings, steering
from nfweave.orchestrator.service.elastic import views
from nfweave.orchestrator.service.measuring import Gauge
from nfweave.orchestrator.service.opening import open_books
from nfweave.orchestrator.store import tables
from tests.builders import fpga, line, profile, server, square
from tests.service.api import SCENARIO, chain
from tests.service.running import Stepped, eventually
from tests.service.test_bookings import ALICE, BOB, spec, with_tenants

FIRST, SECOND, THIRD, BOARD = "server-b-1", "server-b-2", "server-b-3", "fpga-b-1"
FLOWS = [FlowKey(ip_address("10.9.1.1"), ip_address("198.51.100.1"), 17, 5000 + n, 53) for n in range(64)]


@pytest.fixture
def database_url(tmp_path):
    return f"sqlite:///{tmp_path / 'nfweave.db'}"


@pytest.fixture
def fixed_profiles(monkeypatch):
    monkeypatch.setattr(Gauge, "revisions", lambda *_: None)


no_revisions = pytest.mark.usefixtures("fixed_profiles")


def farm(count=4, **scaling):
    """Servers at b, whose function `g` carries 10 Gbit/s."""
    timeline = {"scaling": {"in_after": "20s", **scaling}}
    return line(devices=[server(sites="b", count=count, availability=0.99)], timeline=timeline)


def busy(number=1, **keys):
    """It keeps a slow instance busy one and a half times over."""
    return spec(number, **{"functions": ["g"], "rate": "3Gbps"} | keys)


def started(database, scenario, *chains, **options):
    service = with_tenants(Stepped(database, scenario, **options))
    ids = [service.create(each) for each in chains]
    service.settle()
    return service, *ids


def slow(service, device, seconds=5):
    service.do(steering.inject, f"device:{device}", "slow")
    service.settle(seconds)


def step_until(service, condition):
    """Gives the seconds that it took."""
    for steps in range(250):
        if condition():
            return steps / 2
        service.now += 0.5
        service.reconciler.step()
    raise AssertionError("it never came about")


def shares(service, chain_id):
    """In the order of their flow hashes."""
    placed = service.record(chain_id).reserved.applied
    return [(placed.hosts[route.instances[0]], route.share) for route in placed.entry.routes]


def told(service, *prefixes):
    return [each.kind for each in service.rows("events") if each.kind.startswith(prefixes or ("scaling", "rebalance"))]


def obstacles(service):
    return " ".join(each.detail["reason"] for each in service.rows("events") if each.kind == "scaling.stuck")


def dropped(service):
    driver = service.reconciler.driver
    loads = (driver.device(name).get_state(load=True).load for name in driver.devices())
    return max(each.dropped for load in loads for each in load.values())


def send(service, chain_id):
    """One packet of each flow. Gives the device that it passed, and how many of its packets that one knows of."""
    driver = service.reconciler.driver
    passed = {flow: driver.send("a", flow).tasks[0][0] for flow in FLOWS}
    known = {
        (device, record.key): record.state["packets"]
        for device in set(passed.values())
        for (_, owner), records in driver.device(device).get_state(flows_since=0).flows.items()
        for record in records
        if owner == chain_id
    }
    return [(device, known[device, flow]) for flow, device in passed.items()]


def successor(service):
    """Another replica takes the lease, and finds the devices as they are."""
    with service.database.writing() as connection:
        connection.execute(tables.leases.update().values(expires=0))
    other = Stepped(service.database)
    other.reconciler.driver = service.reconciler.driver
    return other


def test_an_overloaded_instance_is_scaled_out_with_its_flows_state_and_back_in(database):
    service = with_tenants(Stepped(database, farm(), simulate=True))
    web = service.create(busy(), ALICE)
    service.settle()
    assert set(send(service, web)) == {(FIRST, 1)}
    slow(service, FIRST, 2)
    assert (shares(service, web), dropped(service) > 0.3) == ([(FIRST, 1)], True)
    service.settle(3)
    assert (shares(service, web), dropped(service), service.faults()) == ([(FIRST, 0.5), (SECOND, 0.5)], 0, [])
    assert set(send(service, web)) == {(FIRST, 2), (SECOND, 2)}

    service.settle(120)  # both together would still be too much for the slow one
    assert (told(service), told(service, "profiles")) == (["scaling.out"], [])
    service.do(steering.inject, f"device:{FIRST}", None)
    service.settle(15)
    assert len(shares(service, web)) == 2
    service.settle(10)
    assert (set(send(service, web)), service.books.families(), service.faults()) == ({(FIRST, 3)}, {}, [])
    assert not service.reconciler.driver.device(SECOND).get_state().instances
    own = [(e.kind, e.detail) for e in service.rows("events") if e.tenant == "alice" and "scaled" in e.kind]
    about = {"name": "web-1", "revision": 1, "function": "g"}
    assert own == [("chain.scaled_out", about | {"instances": 2}), ("chain.scaled_in", about | {"instances": 1})]
    assert (service.record(web).revision, service.record(web).spec) == (1, busy())


@no_revisions
def test_only_the_flows_of_the_overloaded_instance_move(database):
    service, web = started(database, farm(), busy(rate="7Gbps"))
    slow(service, FIRST)
    before = send(service, web)
    service.settle(15)
    after = send(service, web)
    assert (dropped(service), {device for device, _ in after}) == (0, {FIRST, SECOND})
    assert {(was, now) for (was, _), (now, _) in zip(before, after, strict=True) if was != now} == {(FIRST, SECOND)}
    slow(service, SECOND, 25)
    last = send(service, web)
    assert {was for (was, _), (now, _) in zip(after, last, strict=True) if was != now} == {SECOND}
    assert ({packets for _, packets in last}, service.faults()) == ({3}, [])


def test_it_stays_scaled_through_a_change_and_a_new_lease_holder_and_then_scales_in(database):
    service, web = started(database, farm(), busy())
    slow(service, FIRST)
    service.do(bookings.change, web, {"rate": "2900Mbps"})
    service.settle()
    service = successor(service)
    service.settle(30)
    assert (shares(service, web), told(service)) == ([(FIRST, 0.5), (SECOND, 0.5)], ["scaling.out"])
    service.do(steering.inject, f"device:{FIRST}", None)
    service.settle(25)
    assert (shares(service, web), service.faults()) == ([(FIRST, 1)], [])


@pytest.mark.parametrize("victim", [FIRST, SECOND])
def test_after_a_failure_the_other_half_stays_and_the_two_can_still_be_joined(database, victim):
    service, web = started(database, farm(), busy())
    slow(service, FIRST)
    before = send(service, web)
    service.do(steering.inject, f"device:{victim}", "down")
    service.settle()
    after = send(service, web)
    assert all(now == (device, 2) for (device, _), now in zip(before, after, strict=True) if device != victim)
    assert (service.record(web).state, victim in dict(after)) == ("active", False)
    if victim != FIRST:
        service.do(steering.inject, f"device:{FIRST}", None)
    service.settle(60)
    assert (len(shares(service, web)), service.faults()) == (1, [])


@pytest.mark.parametrize("count", [1, 2])
def test_a_protected_chain_stays_protected(database, count):
    """With one server at each site, the copy is on the backup's device, so that share needs another backup."""
    devices = [server(sites=["b", "d"], count=count, availability=0.99)]
    scenario = square(devices=devices, timeline={"scaling": {"in_after": "5s"}})
    service, web = started(database, scenario, busy(min_availability=0.999))
    ((first, _),) = shares(service, web)

    def protected():
        record = service.record(web)
        routes = record.reserved.applied.entry.routes
        return record.state == "active" and all(each.backup for each in routes) and not service.faults()

    slow(service, first)
    assert (len(shares(service, web)), dropped(service), protected()) == (2, 0, True)
    service.do(steering.inject, f"device:{first}", None)
    service.settle(25)
    assert (shares(service, web), protected()) == ([(first, 1)], True)


def test_no_copy_is_made_where_it_would_break_the_sla(database):
    scenario = square(devices=[server(sites=["b", "d"], count=1)])
    scenario["topology"]["links"][2]["latency"] = scenario["topology"]["links"][3]["latency"] = "5ms"
    service, web = started(database, scenario, busy(max_latency="1ms"))
    slow(service, FIRST, 8)
    assert (shares(service, web), told(service)) == ([(FIRST, 1)], ["scaling.stuck"])
    assert "within every SLA" in obstacles(service)


@no_revisions
@pytest.mark.parametrize(("key", "reason"), [("max_instances", "max_instances, which is 1"), ("enabled", "is off")])
def test_what_cannot_be_relieved_is_told_with_its_reason_and_again_much_later(database, key, reason):
    service = with_tenants(Stepped(database, farm(**{key: key != "enabled" and 1})))
    service.create(busy(), ALICE)
    service.settle()
    slow(service, FIRST, 30)
    assert (told(service), reason in obstacles(service)) == (["scaling.stuck"], True)
    assert [each.tenant for each in service.rows("events") if each.kind == "chain.overloaded"] == ["alice"]
    service.now += 300
    service.settle()
    assert told(service) == ["scaling.stuck"] * 2


@no_revisions
def test_a_tenants_copies_are_bounded_and_its_neighbour_is_still_relieved(database):
    service = with_tenants(Stepped(database, farm(8, tenant_copies=2)))
    hog = service.create(busy(rate="7Gbps"), ALICE)
    service.settle()
    service.reconciler.driver.slow_function("g", 30)
    service.settle(60)
    assert (len({device for device, _ in shares(service, hog)}), "tenant_copies" in obstacles(service)) == (3, True)
    small = service.create(busy(2, rate="100Mbps"), BOB)
    service.settle(30)
    assert len({device for device, _ in shares(service, hog)}) == 3
    assert not {device for device, _ in shares(service, small)} & {device for device, _ in shares(service, hog)}


def test_the_chain_that_sends_is_moved_and_not_the_one_that_reserves_most(database):
    service, idle, sender = started(database, farm(), busy(1, rate="4Gbps"), busy(2, rate="1Gbps"))
    switch = service.reconciler.driver.switch("a")
    switch.counters = lambda _: {idle: Counters(), sender: Counters(int(service.now * 1e5), int(service.now * 1e8))}
    slow(service, FIRST)
    assert (shares(service, idle), shares(service, sender)) == ([(FIRST, 1)], [(FIRST, 0.5), (SECOND, 0.5)])


def test_a_limit_that_a_chain_has_set_is_not_multiplied(database):
    scenario = farm()
    scenario["functions"]["limit"] = {"blocks": ["parse", "police"], "server": profile()}
    service, web = started(database, scenario, busy(functions=["limit"], config={"limit": {"rate": "1Gbps"}}))
    slow(service, FIRST)
    assert (shares(service, web), "polices" in obstacles(service)) == ([(FIRST, 1)], True)


@no_revisions
def test_a_device_that_refuses_the_copy_is_passed_over(database):
    service, web = started(database, farm(), busy())
    service.do(steering.inject, f"device:{SECOND}", "refuse")
    slow(service, FIRST, 20)
    assert told(service) == ["scaling.out", "scaling.failed", "scaling.out"]
    assert (shares(service, web), service.record(web).error) == ([(FIRST, 0.5), (THIRD, 0.5)], None)


def test_scaling_in_waits_a_minute_for_a_device_that_has_refused(database):
    service, web = started(database, farm(in_after="2s"), busy())
    slow(service, FIRST)
    service.do(steering.inject, f"device:{FIRST}", "refuse")
    service.settle(50)
    assert (told(service), len(shares(service, web))) == (["scaling.out", "scaling.in", "scaling.failed"], 2)
    service.do(steering.inject, f"device:{FIRST}", None)
    service.settle(40)
    assert (shares(service, web), service.faults()) == ([(FIRST, 1)], [])


def test_each_scaling_in_that_is_soon_undone_doubles_the_wait_for_the_next(database):
    service, web = started(database, farm(), busy())
    waits = []
    for _ in range(3):
        slow(service, FIRST, 14)
        service.do(steering.inject, f"device:{FIRST}", None)
        waits.append(round(step_until(service, lambda: len(shares(service, web)) == 1) / 20))
    assert waits == [1, 2, 4]


def test_a_function_that_is_slow_everywhere_is_scaled_out_at_once_and_its_profile_revised_later(database):
    service, web = started(database, farm(), busy())
    service.reconciler.driver.slow_function("g", 8)
    service.settle(5)
    assert (told(service, "scaling", "profiles"), dropped(service)) == (["scaling.out"], 0)
    service.settle(60)
    assert (told(service, "profiles"), dropped(service)) == (["profiles.revised"], 0)
    assert (service.record(web).state, service.faults()) == ("active", [])


def test_one_tenants_copies_do_not_outvote_the_other_instances_on_a_profile(database):
    service, *_ = started(database, farm(8), busy(1, rate="7Gbps"), busy(2, rate="2Gbps", **{"from": "b"}))
    assert len(service.books.running_instances()) == 2
    costly = InstanceLoad("g", "server", 1e9, 1e5, 0.9, None)
    slow(service, FIRST)
    sound = service.books.running_instances().keys() - service.books.families().keys()
    loads = dict.fromkeys(service.books.families(), costly) | dict.fromkeys(sound, costly._replace(busy=0.1))
    assert len(loads) > 2 * len(sound)
    assert Gauge(0).revisions(service.books, Observation(instances=loads), 60) is None
    assert Gauge(0).revisions(service.books, Observation(instances=dict.fromkeys(loads, costly)), 60)
    in_a_lab = dict.fromkeys(loads, costly._replace(typical=False))
    assert Gauge(0).revisions(service.books, Observation(instances=in_a_lab), 60) is None


def board(reconfiguration="partial"):
    """The FPGA has room for two of `small`, or for one of them and `f`."""
    scenario = line(devices=[server(sites="b", count=3), fpga(owned=1, cost=0)])
    card = {"small": 30, "other": 40, "f": 70}
    scenario["functions"] = {
        name: {"server": profile(), "fpga": profile("1us", "40Gbps", needs={"luts": luts})}
        for name, luts in card.items()
    }
    return scenario | {"timeline": {"rebalancing": {"reconfiguration": reconfiguration}}}


def crowded(database, reconfiguration="partial"):
    chains = spec(2, functions=["small"]), spec(3, functions=["other"]), spec(1, rate="3Gbps")
    service, *ids = started(database, board(reconfiguration), *chains)
    assert [shares(service, each)[0][0] for each in ids] == [BOARD, BOARD, FIRST]
    return service, *ids


@pytest.mark.parametrize(("reconfiguration", "small_is_on"), [("partial", BOARD), ("full", SECOND)])
def test_an_overloaded_function_takes_an_fpga_once_others_have_made_way(database, reconfiguration, small_is_on):
    scenario = board(reconfiguration)
    chains = spec(2, functions=["small"], rate="2Gbps"), spec(3, functions=["other"]), spec(1, rate="3Gbps")
    service, small, other, web = started(database, scenario, *chains)
    assert set(send(service, web)) == {(FIRST, 1)}
    driver, loading = service.reconciler.driver, []

    def watch(part, call, done):
        if (part, call, done) == (f"device:{BOARD}", "deploy", False):
            carried = [driver.trace(each)[0].tasks[0][0] for each in (small, other, web)]
            loading.append((carried, len(driver.device(BOARD).chains), service.books.closed(part)))

    with driver.watching(watch):
        slow(service, FIRST, 7)
    assert loading == [([small_is_on, SECOND, FIRST], small_is_on == BOARD, True)]
    assert (set(send(service, web)), dropped(service), service.faults()) == ({(BOARD, 2)}, 0, [])
    assert told(service, "scaling", "rebalance", "operation") == [
        "rebalance.started",
        "rebalance.loading",
        "operation.succeeded",
    ]
    assert not service.books.closed(f"device:{BOARD}")


@pytest.mark.parametrize("last", ["rebalance.started", "rebalance.loading"])
@pytest.mark.parametrize("applied", [False, True])
def test_another_lease_holder_finishes_a_swap(database, last, applied):
    service, _, other, web = crowded(database)
    service.do(steering.inject, f"device:{FIRST}", "slow")
    applier = service.reconciler._term._applier
    step, applier.step = applier.step, lambda *given: (applied or last not in told(service)) and step(*given)
    step_until(service, lambda: last in told(service))
    assert bool(service.books.due) != applied
    service = successor(service)
    newcomer = service.create(spec(4, functions=["other"]))
    service.settle()
    assert [shares(service, each)[0][0] == BOARD for each in (other, newcomer, web)] == [False, False, True]
    assert ([each.state for each in service.rows("operations")], service.faults()) == (["succeeded"], [])


@pytest.mark.parametrize("fault", ["down", "refuse"])
@no_revisions
def test_if_the_fpga_fails_meanwhile_the_function_is_scaled_out_instead(database, fault):
    service, *ids = crowded(database)
    service.do(steering.inject, f"device:{FIRST}", "slow")
    step_until(service, lambda: told(service))
    service.do(steering.inject, f"device:{BOARD}", fault)
    service.settle(20)
    assert [each.state for each in service.rows("operations")] == ["failed"]
    assert ({service.record(each).state for each in ids}, len(shares(service, ids[-1]))) == ({"active"}, 2)
    assert (service.books.parts[f"device:{BOARD}"].use, service.faults()) == ("open", [])


@no_revisions
def test_two_functions_that_software_is_too_slow_for_do_not_take_turns(database):
    scenario = board()
    service, *_ = started(database, scenario, spec(3, functions=["other"], rate="3Gbps"), spec(1, rate="3Gbps"))
    for function in ("f", "other"):
        service.reconciler.driver.slow_function(function, 10)
    service.settle(90)
    assert (told(service).count("rebalance.started"), dropped(service)) == (1, 0)


@no_revisions
def test_the_policies_come_from_the_scenario_and_the_api_and_the_last_edit_wins(database):
    service, web = started(database, farm(enabled=False), busy())
    slow(service, FIRST)
    assert len(shares(service, web)) == 1
    service.do(views.set_policies, {"scaling": "on", "overload": {"sustained": "1s"}})
    assert open_books(database, nfweave.load(farm(enabled=False))) == []
    service.settle(11)
    assert (len(shares(service, web)), views.policies(service.books).scaling.in_after) == (2, 20 * 10**9)
    assert list(map(str, open_books(database, nfweave.load(farm(max_instances=3))))) == ["policy scaling: changed"]
    settings = views.policies(service.books)
    assert (settings.scaling.max_instances, settings.overload.sustained) == (3, 10**9)


def test_operators_see_it_in_the_api_the_metrics_and_the_commands_and_turn_it_off(start_api):
    functions = {"g": {"server": profile()}}
    api = start_api(scenario=SCENARIO | {"functions": functions})
    assert "unknown key" in api.operator.expect(422, "PATCH", "/scaling/policies", {"scaling": {"no": 1}})["detail"]
    policies = api.operator.expect(200, "PATCH", "/scaling/policies", {"overload": {"sustained": "0s"}})
    assert (policies["overload"]["sustained"], policies["scaling"]["max_instances"]) == ("0s", 16)
    api.reconcile()
    tenant = api.tenant("acme", "10.1.0.0/16")
    web = tenant.active(chain(functions=["g"], rate="3Gbps", reverse_rate=0))["id"]
    (origin,) = api.operator.read(f"/chains/{web}")["routes"][0]["instances"]
    api.operator.expect(204, "PUT", f"/faults/device:{origin.partition('@')[2]}", {"fault": "slow"})
    eventually(lambda: "chain.scaled_out" in [each["kind"] for each in tenant.backlog()])
    assert "server-" not in str(tenant.backlog())
    (family,) = api.operator.read("/scaling")["families"]
    assert (family["origin"], [each["reserved_bps"] for each in family["members"]]) == (origin, [1.5e9] * 2)
    metrics = api.operator.get(f"{api.url}/metrics").text.splitlines()
    assert {"nfweave_scaled_copies 1.0", 'nfweave_scaling_events{kind="scaling.out"} 1.0'} <= set(metrics)

    def run(*arguments, token=api.operator.token):
        done = CliRunner().invoke(app, ["scaling", *arguments], env={"NFWEAVE_URL": api.url, "NFWEAVE_TOKEN": token})
        return done.output if done.exit_code == 0 else done.exit_code

    def enabled():
        return [api.operator.read("/scaling")["policies"][each]["enabled"] for each in ("scaling", "rebalancing")]

    assert run("show").count(f"shares {origin}'s load") == 2
    assert "in_after=1min" in run("set", "--set", "scaling.in_after=1min")
    assert (run("off", token=tenant.token), enabled()) == (3, [True, True])
    assert ("in_after=1min" in run("off"), enabled()) == (True, [False, False])
    assert ("in_after=1min" in run("on", "--only", "scaling"), enabled()) == (True, [True, False])
