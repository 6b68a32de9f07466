"""Booking and reconciling, step by step, on both databases."""

import pytest

from nfweave.models.catalogue import catalogue
from nfweave.models.errors import InputError
from nfweave.models.service.answers import RejectedError
from nfweave.models.service.records import Caller
from nfweave.orchestrator.service import bookings, steering, views
from nfweave.orchestrator.store import tables
from tests.builders import chain, line, link, server, square
from tests.service.running import Stepped

ALICE, BOB = Caller("a", "alice"), Caller("b", "bob")


def spec(number=1, **keys):
    return chain(f"web-{number}", match={"src": f"10.9.{number}.0/24"}) | keys


def narrow(**keys):
    """Room for 8 Gbit/s from a to c."""
    topology = {"sites": list("abc"), "links": [link("a", "b"), link("b", "c", capacity="10Gbps")]}
    return line(topology=topology, devices=[server(sites="b", count=2)]) | keys


def two_ways():
    return square(devices=[server(sites=["b", "d"], count=1, availability=0.99)])


def with_tenants(service, **terms):
    with service.database.writing() as connection:
        rows = [{"name": name, "prefixes": ["10.9.0.0/16"], "created": 0} | terms for name in ("alice", "bob")]
        connection.execute(tables.tenants.insert(), rows)
    return service


def hosts(service, chain_id):
    placed = service.record(chain_id).reserved.placed
    return [placed.hosts[name] for name in placed.entry.routes[0].instances]


def rejection(service, work, *arguments, **options):
    with pytest.raises(RejectedError) as caught:
        service.do(work, *arguments, **options)
    return caught.value


def test_a_chain_is_simulated_applied_and_deleted_and_leaves_nothing(database):
    service = Stepped(database, narrow(), simulate=True)
    web = service.create(spec(max_latency="200us"))
    assert service.record(web).state == "pending"
    service.settle()
    assert (service.record(web).state, service.record(web).applied_revision) == ("active", 1)
    deletion = service.do(bookings.delete, web)
    assert not service.books.ledger.empty
    service.settle()
    assert (service.record(web), service.books.ledger.empty, service.operation(deletion).state) == (
        None,
        True,
        "succeeded",
    )
    assert [each.kind for each in service.rows("events")][:4] == [
        f"chain.{s}" for s in ("pending", "active", "deleting", "deleted")
    ]


def test_a_chain_that_loses_packets_in_simulation_is_never_applied(database):
    scenario = narrow()
    scenario["functions"]["g"]["server"]["buffer"] = 2
    service = Stepped(database, scenario, simulate=True)
    lossy = service.create(spec(functions=["g"], rate="6Gbps"))
    service.settle()
    record = service.record(lossy)
    assert (record.state, record.applied_revision, service.books.ledger.empty) == ("failed", None, True)
    assert "full buffers lose" in record.error
    service.do(bookings.change, lossy, {"functions": ["f"]})
    service.settle()
    assert (service.record(lossy).state, service.record(lossy).error) == ("active", None)


def test_a_change_may_reuse_the_room_that_the_chain_has(database):
    service = Stepped(database, narrow())
    web = service.create(spec(rate="6Gbps"))
    service.settle()
    for patch in ({"rate": "7.5Gbps"}, {"functions": ["f", "g"]}, {"rate": "2Gbps"}):
        operation = service.do(bookings.change, web, patch)
        assert service.faults() == []
        service.settle()
        assert service.operation(operation).state == "succeeded"
    assert (service.record(web).applied_revision, views.links(service.books)[1].reserved_bps) == (4, (2 * 10**9, 0))


def test_a_change_of_pin_moves_the_chain(database):
    service = Stepped(database, two_ways())
    web = service.create(spec(pin={"f": "b"}))
    service.settle()
    service.do(bookings.change, web, {"pin": {"f": "d"}})
    service.settle()
    assert (hosts(service, web), service.record(web).applied_revision, service.faults()) == (["server-d-1"], 2, [])


def test_switches_hold_a_protected_chains_detours(database):
    service = Stepped(database, two_ways())
    safe, plain = service.create(spec(min_availability=0.999)), service.create(spec(2))
    service.settle()
    held = service.reconciler.driver.switch("a").get_state().chains
    detours = {name: any(rule.detour for path in each.paths.values() for rule in path) for name, each in held.items()}
    assert detours == {safe: True, plain: False}


def test_room_to_fall_back_on_is_kept_until_a_change_is_applied(database):
    service = Stepped(database, narrow())
    web = service.create(spec(rate="6Gbps"))
    service.settle()
    service.do(bookings.change, web, {"rate": "1Gbps"})
    assert rejection(service, bookings.create, spec(2, rate="5Gbps")).kind == "conflict"
    service.settle()
    service.create(spec(2, rate="5Gbps"))


def test_a_refused_or_failed_change_leaves_the_old_chain_running_and_says_so(database):
    service = Stepped(database, narrow())
    web = service.create(spec())
    service.settle()
    before = service.record(web).reserved.placed
    refused = rejection(service, bookings.change, web, {"rate": "9Gbps"})
    assert ("The chain is as it was" in str(refused), refused.details["refusal"].nearest) == (True, {"rate": "8Gbps"})
    service.do(steering.inject, f"device:{hosts(service, web)[0]}", "refuse")
    operation = service.do(bookings.change, web, {"functions": ["f", "g"]})
    service.settle()
    record = service.record(web)
    assert (record.state, record.revision, record.applied_revision, record.reserved.placed) == ("active", 2, 1, before)
    assert "Revision 1 keeps running" in record.error == service.operation(operation).error
    assert (record.spec["functions"], service.faults()) == (["f", "g"], [])


def test_a_scenarios_chain_that_a_device_refuses_is_told_which_settings_it_lacks(database):
    service = Stepped(database, narrow(devices=[server(sites="b", count=1)]))
    service.do(steering.inject, "device:server-b-1", "refuse")
    web = service.create(spec(functions=["firewall", "nat"], max_latency="5ms"), bookings.SCENARIO)
    service.settle()
    assert "no config for 'nat', and the key 'public' is missing" in service.record(web).error


def test_a_change_of_rules_moves_nothing_even_on_a_draining_device(database):
    service = Stepped(database, narrow(devices=[server(sites="b", count=1)]))
    web = service.create(spec(functions=["firewall"], config={"firewall": {"default": "allow"}}))
    service.settle()
    drain, before = service.do(steering.drain, "device:server-b-1"), service.record(web).reserved.placed.entry
    service.do(bookings.change, web, {"config": {"firewall": {"default": "deny"}}})
    service.settle()
    assert (service.record(web).reserved.placed.entry, service.record(web).applied_revision) == (before, 2)
    assert (service.operation(drain).state, service.operation(drain).result["left"]) == ("failed", ["web-1"])


def test_claims_prefixes_quotas_and_priorities_hold_for_tenants(database):
    service = with_tenants(Stepped(database, narrow()), max_chains=2, max_rate=3 * 10**9)
    web = service.create(spec(name="secret"), ALICE)
    for caller, keys, kind, words in (
        (ALICE, {"match": {"src": "10.9.1.128/25"}}, "conflict", "'secret'"),
        (BOB, {"match": {"src": "10.9.1.128/25"}}, "conflict", "claimed already"),
        (BOB, {"match": {"src": "10.8.0.0/24"}}, "forbidden", "outside the prefixes"),
        (BOB, {"match": {"dst": "10.9.7.0/24"}}, "forbidden", "any address"),
        (BOB, {"match": None}, "forbidden", "the site's"),
        (BOB, {"functions": ["nat"], "config": {"nat": {"public": "203.0.113.1"}}}, "forbidden", "nat.public"),
        (BOB, {"priority": 1}, "forbidden", "Only an operator"),
        (ALICE, {"rate": "2.5Gbps"}, "forbidden", "quota of 3 Gbps"),
    ):
        error = rejection(service, bookings.create, spec(2) | keys, caller=caller)
        assert (error.kind, words in str(error), caller is ALICE or "secret" not in str(error)) == (kind, True, True)
    service.create(spec(2), ALICE)
    assert "2 chains" in str(rejection(service, bookings.create, spec(3, rate="1Mbps"), caller=ALICE))
    assert rejection(service, bookings.delete, web, caller=BOB).kind == "not_found"
    assert rejection(service, bookings.delete, web, [7], caller=ALICE).kind == "stale"


def test_a_tenants_refusal_names_no_link_or_load(database):
    service = with_tenants(Stepped(database, narrow()))
    service.create(spec(rate="7Gbps"), ALICE)
    assert "'b-c'" in str(rejection(service, bookings.create, spec(2, rate="2Gbps")))
    assert "b-c" not in str(rejection(service, bookings.create, spec(2, rate="2Gbps"), caller=BOB))


def test_a_quote_reserves_nothing_and_does_not_depend_on_others(database):
    service = Stepped(database, narrow())
    alone = service.do(bookings.quote, spec(rate="2Gbps"))
    assert (alone.accepted, alone.cost, alone.limits.packets_per_second) == (True, 0.25 * 2 / 8, 250_000)
    assert service.books.ledger.empty
    service.create(spec(2))
    assert service.do(bookings.quote, spec(rate="2Gbps")).cost == alone.cost
    (web,) = service.books.records
    assert [service.do(bookings.quote, spec(2, rate="8Gbps"), each).accepted for each in (None, web)] == [False, True]
    assert service.do(bookings.quote, spec(rate="9Gbps")).refusal.binding == "link_capacity"


def test_an_idempotency_key_makes_one_chain(database):
    service = Stepped(database, narrow())
    with service.keeper.writing() as session:
        first, second = (bookings.create(session, Caller("x", None), spec(), "key").id for _ in range(2))
    assert first == second == service.do(bookings.create, spec(), "key").id
    assert rejection(service, bookings.create, spec(2), "key").kind == "invalid"


def test_a_transaction_that_fails_leaves_the_books_as_they_were(database):
    service = Stepped(database, narrow())

    def book_and_fail(session, caller):
        bookings.create(session, caller, spec())
        steering.drain(session, caller, "device:server-b-2")
        raise OSError("full")

    with pytest.raises(OSError, match="full"):
        service.do(book_and_fail)
    assert (service.books.records, service.books.ledger.empty, service.books.ledger.outages.down) == ({}, True, {})


def test_failures_move_only_the_chains_that_they_cut_and_repairs_bring_them_back(database):
    service = Stepped(database, two_ways())
    safe, plain = service.create(spec(min_availability=0.999)), service.create(spec(2, pin={"f": "b"}))
    service.settle()
    service.do(steering.inject, "device:server-b-1", "down")
    service.settle()
    assert [service.record(each).state for each in (safe, plain)] == ["degraded", "failed"]
    for each in (safe, plain):
        service.do(bookings.change, each, {"rate": "500Mbps", "name": "less"})
    service.settle()
    assert (hosts(service, safe), service.record(safe).applied_revision, service.faults()) == (["server-d-1"], 2, [])
    service.do(steering.inject, "device:server-b-1", None)
    service.settle()
    assert [(service.record(each).state, service.record(each).error) for each in (safe, plain)] == [
        ("active", None)
    ] * 2
    assert hosts(service, safe) == ["server-d-1"]


def test_a_device_that_refuses_a_new_backup_costs_the_chain_nothing_more(database):
    service = Stepped(database, square(devices=[server(sites=list("abd"), count=1, availability=0.99)]))
    safe = service.create(spec(min_availability=0.995))
    service.settle()
    (route,), used = hosts(service, safe), set(service.record(safe).reserved.placed.hosts.values())
    ((backup,), (spare,)) = used - {route}, {f"server-{site}-1" for site in "abd"} - used
    service.do(steering.inject, f"device:{spare}", "refuse")
    service.do(steering.inject, f"device:{backup}", "down")
    service.settle(25)
    assert (service.record(safe).state, hosts(service, safe)) == ("degraded", [route])
    assert {"apply.failed", "chain.failed"} & {each.kind for each in service.rows("events")} == {"apply.failed"}
    service.do(steering.inject, f"device:{spare}", None)
    service.settle(15)
    assert (service.record(safe).state, hosts(service, safe), service.faults()) == ("active", [route], [])


def test_a_device_is_drained_removed_and_replaced(database):
    service = Stepped(database, narrow(instances=[{"name": "probe", "needs": {"cores": 1}}]))
    web = service.create(spec(rate="7Gbps"))
    service.settle()
    assert rejection(service, steering.remove, "device:server-b-1").kind == "conflict"
    drain = service.do(steering.drain, "device:server-b-1")
    service.settle()
    assert (service.operation(drain).result, hosts(service, web)) == ({"moved": 1, "left": []}, ["server-b-2"])
    service.do(steering.remove, "device:server-b-1")
    assert service.do(steering.add, "device", {"name": "server", "site": "b"}) == ["server-b-3"]
    assert [(each.name, each.instances) for each in views.devices(service.books)] == [
        ("server-b-2", ["f-1@server-b-2", "probe"]),
        ("server-b-3", []),
    ]
    service.settle()
    assert (service.record(web).state, service.faults()) == ("active", [])


def test_a_link_is_added_drained_and_removed(database):
    service = Stepped(database, narrow())
    web = service.create(spec())
    assert service.do(steering.add, "link", link("b", "c")) == ["b-c-2"]
    drain = service.do(steering.drain, "link:b-c")
    service.settle()
    assert service.operation(drain).state == "succeeded"
    service.do(steering.remove, "link:b-c")
    service.settle()
    assert (service.record(web).reserved.applied.entry.routes[0].links, service.faults()) == (["a-b", "b-c-2"], [])


def test_a_whatif_changes_nothing_and_a_preview_is_applied_on_request(database):
    scenario = narrow(devices=[server(sites="b", count=2, capacity={"cores": 4})], move_cost=0.01)
    service = Stepped(database, scenario)
    service.do(steering.drain, "device:server-b-2")
    service.create(spec())
    service.settle()
    service.do(steering.resume, "device:server-b-2")
    other = service.create(spec(2, functions=["g"], anti_affinity={"group": "x"}))
    third = service.create(spec(3, functions=["g"], anti_affinity={"group": "x"}))
    service.settle()
    service.do(bookings.delete, other if hosts(service, other) == ["server-b-1"] else third)
    service.settle()
    whatif, preview = service.do(steering.ask_whatif, {"fail": "link:b-c"}), service.do(steering.optimise, 0.2)
    bad = service.do(steering.ask_whatif, {"fail": "link:x"})
    service.settle()
    assert [each["outcome"] for each in service.operation(whatif).result["chains"]] == ["lost", "lost"]
    assert "no link is called 'x'" in service.operation(bad).error
    assert (service.operation(preview).result["cost_change"], views.live_plan(service.books)[1].cost) == (-1, 2)
    applying = service.do(steering.apply, preview)
    service.settle()
    assert (service.operation(applying).result, views.live_plan(service.books)[1].cost) == (
        {"moved": 1, "stayed": 0},
        1,
    )


def test_a_function_that_runs_slowly_revises_its_profile_and_the_chain_moves_to_hardware(database):
    service = Stepped(database, line())
    web = service.create(spec(max_latency="130us"))
    service.settle()
    (slow,) = hosts(service, web)
    service.do(steering.inject, f"device:{slow}", "slow")
    service.settle(40)
    assert "profiles.revised" in [each.kind for each in service.rows("events")]
    assert (slow[:6], hosts(service, web), service.record(web).state) == ("server", ["fpga-b-1"], "active")


def test_a_replaced_lease_holder_records_nothing(database):
    old = Stepped(database, narrow())
    old.settle()
    with database.writing() as connection:
        connection.execute(tables.leases.update().values(expires=0))
    new, web = Stepped(database), old.create(spec())
    assert not old.reconciler.step()
    assert old.record(web).state == "pending"
    new.settle()
    old.lease.renew()
    assert (old.record(web).state, old.lease.token, new.lease.token) == ("active", None, 2)


def test_the_scenarios_own_chains_are_booked_once(database):
    scenario = narrow(chains=[spec(1), spec(2, rate="9Gbps")])
    for _ in range(2):
        service = Stepped(database, scenario)
        assert [(each.item, "capacity" in each.held_back) for each in service.differences] == [("chain web-2", True)]
        assert [each.name for each in service.books.records.values()] == ["web-1"]


def test_an_edited_scenario_is_taken_as_far_as_it_drops_no_booking(database):
    service = Stepped(database, narrow(chains=[spec(9)]))
    web = service.create(spec(rate="6Gbps"))
    service.do(steering.add, "link", link("a", "b", name="by-api"))
    service.settle()
    edited = narrow(devices=[server(sites="b", count=2, cost=3), server(name="spare", sites="a")])
    edited["topology"]["links"][1]["capacity"] = "5Gbps"
    del edited["functions"]["f"], edited["functions"]["g"]
    again = Stepped(database, edited)
    held = {each.item for each in again.differences if each.held_back}
    assert held == {"link b-c", "function f", "chain web-9"}
    assert {each.item for each in again.differences} - held == {"function g", "device server", "device spare"}
    scenario = again.books.scenario
    assert (scenario.devices["server"].cost, "by-api" in scenario.network.links, len(scenario.chains)) == (3, True, 2)
    assert (again.record(web).state, again.faults()) == ("active", [])
    assert {each.item for each in Stepped(database, edited).differences} == held


def test_a_release_with_other_figures_changes_only_the_functions_whose_bookings_still_hold(database, monkeypatch):
    scenario = narrow(devices=[server(sites="b", capacity={"cores": 8, "region": 1})])
    service = Stepped(database, scenario)
    web = service.create(spec(functions=["firewall"], rate="1Gbps"))
    service.settle()
    functions = catalogue().functions
    before = functions["firewall"].server
    for name in ("firewall", "nat"):
        slower = functions[name].server.model_copy(update={"throughput": 10**8})
        monkeypatch.setitem(functions, name, functions[name].model_copy(update={"server": slower}))
    again = Stepped(database, scenario)
    assert {each.item: bool(each.held_back) for each in again.differences} == {
        "function firewall": True,
        "function nat": False,
    }
    stated = again.books.stated.functions
    assert (stated["firewall"].server, stated["nat"].server.throughput) == (before, 10**8)
    assert (again.record(web).state, again.faults()) == ("active", [])


def test_a_functions_config_is_checked_before_anything_is_booked(database):
    service = Stepped(database, narrow())
    asked = spec(functions=["rate_limiter"], config={"rate_limiter": {"rat": "1Gbps"}})
    with pytest.raises(InputError, match="did you mean 'rate'"):
        service.create(asked)
    assert service.record(service.create(asked | {"config": {"rate_limiter": {"rate": "1Gbps"}}})).state == "pending"
