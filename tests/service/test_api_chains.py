import time
from datetime import UTC, datetime, timedelta

from nfweave.models.deployment import Probes
from nfweave.orchestrator.service.history import Recorder
from tests.service.api import chain
from tests.service.running import eventually


def test_a_chain_from_its_quote_to_its_deletion(api):
    api.reconcile()
    acme, spec = api.tenant("acme", "10.1.0.0/16"), chain(max_latency="0.25 ms")
    catalogue = acme.read("/catalogue")
    assert "server" in next(each["kinds"] for each in catalogue["functions"] if each["name"] == "firewall")
    assert [each["name"] for each in catalogue["sites"]] == ["office", "metro", "cloud"]

    quote = acme.expect(200, "POST", "/quotes", spec)
    assert (quote["accepted"], quote["currency"], quote["limits"]["rate_bps"]) == (True, "EUR", 10**8)
    assert acme.items("/chains") == []

    answer = acme.post("/chains", json=spec)
    made, path = answer.json(), f"/chains/{answer.json()['id']}"
    assert (answer.status_code, answer.headers["location"], answer.headers["etag"]) == (202, f"/v1{path}", '"1"')
    assert made.items() >= (spec | {"state": "pending", "tenant": "acme", "latency_us": quote["latency_us"]}).items()
    assert abs(datetime.fromisoformat(made["created"]).timestamp() - time.time()) < 60
    eventually(lambda: acme.read(path)["state"] == "active")
    assert "routes" not in acme.read(path)
    assert api.operator.read(path)["routes"][0]["sites"] == ["office", "metro", "cloud"]
    assert acme.read("/me").items() >= {"tenant": "acme", "operator": False, "chains": 1, "rate_bps": 2e8}.items()

    changed = acme.finish("PATCH", path, {"rate": "1Gbps", "max_latency": None}, headers={"If-Match": '"1"'})
    now = acme.read(path)
    assert (now["rate"], now["revision"], now["applied_revision"], "max_latency" in now) == ("1Gbps", 2, 2, False)

    eventually(lambda: acme.read(f"{path}/sla")["availability"] == 1)
    deleted = acme.finish("DELETE", path)
    acme.expect(404, "GET", path)
    assert acme.items("/chains") == []
    assert acme.items("/operations") == [deleted, changed]
    assert acme.items("/operations", kind="change") == [changed]
    assert acme.read(f"{path}/sla")["availability"] == 1
    assert api.operator.read("/ledger/audit") == {"clean": True, "chains": 0, "faults": []}


def test_the_sla_history_is_of_the_period_asked_for(api):
    made, recorder = api.operator.book(chain(max_latency="1ms")), Recorder()
    path, now = f"/chains/{made}/sla", datetime.now(UTC)
    recorder.record(now.timestamp(), {made: Probes(2, (300.0, 300.0))}, 1)
    with api.database.writing() as connection:
        recorder.flush(connection, now.timestamp())
    assert api.operator.read(path).items() >= {"availability": 1, "loss": 0, "max_latency_us": 1000}.items()
    earlier = {"from": (now - timedelta(days=2)).isoformat(), "to": (now - timedelta(days=1)).isoformat()}
    assert api.operator.read(path, **earlier)["availability"] is None
    api.operator.expect(422, "GET", path, params={"from": earlier["to"], "to": earlier["from"]})
    api.operator.expect(422, "GET", path, params={"from": "yesterday"})


def test_a_refusal_says_why_and_leaves_the_old_chain(api):
    acme = api.tenant("acme", "10.1.0.0/16")
    path = f"/chains/{acme.book(chain())}"
    refused = acme.expect(409, "POST", "/chains", chain(2, max_latency="10us"))
    assert (refused["refusal"]["binding"], refused["reason"]) == ("latency", refused["detail"])
    acme.book(chain(2) | refused["refusal"]["nearest"])
    assert not acme.expect(200, "POST", "/quotes", chain(3, max_latency="10us"))["accepted"]

    before = acme.read(path)
    for parameters, accepted in (({}, False), ({"chain": before["id"]}, True)):
        assert acme.expect(200, "POST", "/quotes", chain(rate="1Gbps"), params=parameters)["accepted"] == accepted
    assert "as it was" in acme.expect(409, "PATCH", path, {"rate": "1Tbps"})["detail"]
    for method in ("PATCH", "DELETE"):
        for tag in ('"7"', "nonsense"):
            acme.expect(412, method, path, {}, headers={"If-Match": tag})
    assert acme.read(path) == before
    for tag in ('"9", "1"', 'W/"2"', "*"):
        acme.expect(202, "PATCH", path, {}, headers={"If-Match": tag})


def test_a_malformed_chain_gets_each_fault_and_its_fix(api):
    [error] = api.operator.expect(422, "POST", "/chains", chain(max_latncy="1ms"))["errors"]
    assert error == {"detail": "max_latncy: unknown key 'max_latncy'", "fix": "did you mean 'max_latency'?"}
    errors = api.operator.expect(422, "POST", "/chains", chain(rate=5, flows=-1))["errors"]
    assert {each["detail"].partition(":")[0] for each in errors} == {"rate", "flows"}
    assert "priority: expected a number" in api.operator.expect(422, "POST", "/chains", chain(priority=False))["detail"]
    assert "did you mean 'cloud'" in api.operator.expect(422, "POST", "/quotes", chain(to="clod"))["detail"]


def test_an_idempotency_key_books_once_for_each_tenant(api):
    acme, other, key = api.tenant("acme", "10.1.0.0/16"), api.tenant("other", "10.2.0.0/16"), {"Idempotency-Key": "k"}
    first = acme.book(chain(), headers=key)
    assert acme.book(chain(), headers=key) == first
    acme.expect(422, "POST", "/chains", chain(2), headers=key)
    assert other.book(chain(net="10.2"), headers=key) != first
    assert len(api.operator.items("/chains")) == 2


def test_lists_are_filtered_and_paged(api):
    acme = api.tenant("acme", "10.1.0.0/16")
    ids = [acme.book(chain(number)) for number in range(4)] + [api.operator.book(chain(4), params={"tenant": "acme"})]
    own = api.operator.book(chain(5))
    acme.expect(202, "DELETE", f"/chains/{ids[1]}")

    def listed(client, **filters):
        return [each["id"] for each in client.items("/chains", **filters)]

    assert listed(api.operator) == [*ids, own]
    assert listed(api.operator, tenant="acme") == listed(acme) == ids
    assert listed(acme, state="deleting") == listed(acme, name="web-1") == listed(acme, search="B-1") == [ids[1]]
    assert listed(acme, name="web") == listed(acme, search="%") == []
    for path in ("/chains", "/devices", "/links", "/audit", "/tokens"):
        pages = [api.operator.read(path, limit=1)]
        while pages[-1]["next"]:
            pages.append(api.operator.read(path, limit=1, cursor=pages[-1]["next"]))
        assert [page["items"] for page in pages] == [[each] for each in api.operator.items(path)]
    for bad in ({"cursor": "!"}, {"cursor": "AA"}, {"cursor": "YWJj"}, {"limit": 0}, {"limit": 1001}):
        api.operator.expect(422, "GET", "/audit", params=bad)
