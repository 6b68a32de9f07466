import time

from nfweave.orchestrator.store import tables
from tests.service.api import chain


def test_terms_bind_a_tenant_and_can_change(api):
    operator, path = api.operator, "/tenants/acme/east"
    terms = {"name": "acme/east", "prefixes": ["10.1.0.0/16", "10.9.0.0/16"], "max_chains": 1, "max_rate": "1Gbps"}
    assert operator.expect(201, "POST", "/tenants", terms).items() >= terms.items()
    operator.expect(409, "POST", "/tenants", terms)
    acme = api.client(operator.expect(201, "POST", "/tokens", {"tenant": "acme/east"})["token"])
    acme.expect(403, "POST", "/chains", chain(net="10.2"))
    acme.expect(403, "POST", "/chains", chain(rate="2Gbps"))
    acme.book(chain())
    acme.expect(403, "POST", "/chains", chain(2))

    changed = operator.expect(200, "PATCH", path, {"max_chains": None})
    assert changed.items() >= (terms | {"max_chains": None, "chains": 1}).items()
    acme.book(chain(2))
    assert "10.1.1.0/24" in operator.expect(409, "PATCH", path, {"prefixes": ["10.9.0.0/16"]})["detail"]
    operator.expect(409, "PATCH", path, {"prefixes": None})
    operator.expect(422, "PATCH", path, {"name": "other"})
    operator.expect(200, "PATCH", path, {"prefixes": ["10.1.0.0/22"]})
    assert acme.read("/me")["prefixes"] == ["10.1.0.0/22"]
    assert operator.items("/tenants") == [operator.read(path)]
    operator.expect(409, "DELETE", path)


def test_a_new_tenant_inherits_nothing_with_an_old_name(api):
    api.reconcile()
    old, key = api.tenant("acme", "10.1.0.0/16"), {"Idempotency-Key": "k"}
    made = old.book(chain(), headers=key)
    operation = old.finish("DELETE", f"/chains/{made}")["id"]
    api.operator.expect(204, "DELETE", "/tenants/acme")
    old.expect(401, "GET", "/me")

    new = api.tenant("acme", "10.1.0.0/16")
    old.expect(401, "GET", "/me")
    assert new.items("/operations") == new.backlog() == []
    new.expect(404, "GET", f"/chains/{made}/sla")
    new.expect(404, "GET", f"/operations/{operation}")
    assert new.book(chain(), headers=key) != made
    api.operator.expect(200, "GET", f"/chains/{made}/sla")


def test_only_a_digest_of_a_token_is_kept(api):
    issued = api.operator.expect(201, "POST", "/tokens", {"operator": True, "label": "ci"})
    secret = issued.pop("token")
    assert api.client(secret).read("/me")["operator"]
    api.operator.expect(404, "DELETE", f"/tokens/{secret}")
    assert api.operator.items("/tokens")[-1] == issued
    with api.database.reading() as connection:
        stored = str([connection.execute(table.select()).all() for table in tables.metadata.sorted_tables])
    assert issued["id"] in stored
    assert secret[4:] not in stored
    for bad in ({}, {"operator": True, "tenant": "a"}, {"operator": True, "expires": "2001-01-01T00:00:00Z"}):
        api.operator.expect(422, "POST", "/tokens", bad)
    api.operator.expect(404, "POST", "/tokens", {"tenant": "nobody"})


def test_a_token_ends_on_every_replica(api, start_api):
    other = start_api()
    issued = api.operator.expect(201, "POST", "/tokens", {"operator": True, "expires": "2035-01-01T00:00:00+01:00"})
    assert issued["expires"] == "2034-12-31T23:00:00Z"
    here, there = api.client(issued["token"]), other.client(issued["token"])
    assert here.read("/me") == there.read("/me")
    brief = api.client(api.operator.expect(201, "POST", "/tokens", {"operator": True, "expires": "1s"})["token"])
    brief.read("/me")
    api.operator.expect(204, "DELETE", f"/tokens/{issued['id']}")
    here.expect(401, "GET", "/me")
    time.sleep(1)
    there.expect(401, "GET", "/me")
    brief.expect(401, "GET", "/me")
    assert [each["id"] for each in api.operator.items("/tokens") if each["revoked"]] == [issued["id"]]


def test_the_audit_log_has_what_was_refused_too(api):
    acme = api.tenant("acme", "10.1.0.0/16")
    made = acme.book(chain())
    acme.expect(409, "PATCH", f"/chains/{made}", {"rate": "1Tbps"})
    acme.expect(403, "POST", "/chains", chain(net="10.2"))
    acme.expect(403, "POST", "/devices/server-metro-1/drain")
    entries = api.operator.items("/audit", tenant="acme")
    assert [(each["action"], each["target"], each["outcome"]) for each in entries] == [
        ("POST", "/v1/devices/server-metro-1/drain", "forbidden"),
        ("chain.create", None, "forbidden"),
        ("chain.change", made, "refused"),
        ("chain.create", made, "done"),
    ]
    assert {each["actor"] for each in entries} == {api.operator.items("/tokens", tenant="acme")[0]["id"]}
