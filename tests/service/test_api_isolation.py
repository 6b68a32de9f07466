"""Every route in the OpenAPI document, called by those who should get nothing from it."""

import re

from tests.programs import FILTER
from tests.service.api import chain

OPEN_TO_TENANTS = tuple(
    f"/v1/{each}" for each in ("me", "catalogue", "quotes", "chains", "programs", "operations", "events", "defences")
)


def routes(api):
    paths = api.nobody.get(f"{api.url}/openapi.json").json()["paths"]
    return [(method.upper(), path) for path in paths if path.startswith("/v1/") for method in paths[path]]


def test_no_route_answers_without_a_token(api):
    found = routes(api)
    assert len(found) > 35
    for method, path in found:
        target = re.sub(r"\{\w+\}", "x", path).removeprefix("/v1")
        for headers in ({}, {"Authorization": "Bearer nfw_wrong"}, {"Authorization": f"Basic {api.operator.token}"}):
            answer = api.nobody.request(method, target, json={}, headers=headers)
            assert answer.status_code == 401, (method, path)
            assert answer.headers["www-authenticate"].startswith("Bearer")


def test_no_route_answers_a_tenant_with_anothers_data(api):
    api.reconcile()
    owner, other = api.tenant("secret-tenant", "10.77.0.0/16"), api.tenant("other", "10.0.0.0/8")
    made = owner.active(chain(1, "10.77", name="secret-chain", rate="7Gbps"))["id"]
    operation = owner.finish("PATCH", f"/chains/{made}", {"max_latency": "7777us"})["id"]
    token = api.operator.items("/tokens", tenant="secret-tenant")[0]["id"]
    owner.expect(201, "PUT", "/programs/secret-program", {"source": FILTER})
    names = [made, operation, token, "secret-tenant", "server-office-1", "office-metro", "device:server-office-1"]
    names.append("secret-program")
    secrets = [*names, "secret-chain", "10.77.", "7777", "7 Gbps", "7Gbps"]
    before, audited = owner.read(f"/chains/{made}"), api.operator.items("/audit")[0]["id"]
    # Its packets are claimed; its links are full; and a patch that would do harm.
    bodies = chain(1, "10.77"), chain(rate="7500Mbps", max_latency="250us"), {"rate": "1Mbps"}
    queries = {}, {"tenant": "secret-tenant"}, {"name": "secret-chain"}, {"search": "s"}, {"chain": made}

    for method, path in routes(api):
        for name in names if "{" in path else [""]:
            target = re.sub(r"\{\w+\}", name, path).removeprefix("/v1")
            for body in bodies if method != "GET" and path.startswith(OPEN_TO_TENANTS) else [None]:
                for query in queries if not name else [{}]:
                    answer = other.request(method, target, json=body, params={"follow": False, **query})
                    assert not [each for each in secrets if each in answer.text], (method, path, answer.text)
                    if not path.startswith(OPEN_TO_TENANTS) or path.endswith("/move"):
                        assert answer.status_code == 403, (method, path)
                    elif name and (method, path) != ("PUT", "/v1/programs/{name}"):  # it makes the caller's own
                        absent = other.request(method, target.replace(name, "none"), json=body)
                        # These bodies are refused before any look-up.
                        unfit = ("/tables/" in path or path.endswith("/synapses")) and method != "GET"
                        assert (answer.status_code, answer.text) == (422 if unfit else 404, absent.text), (method, path)

    assert [each.get(f"{api.url}/metrics").status_code for each in (api.nobody, other, api.operator)] == [401, 403, 200]
    assert owner.read(f"/chains/{made}") == before
    assert other.items("/chains") == other.items("/operations") == other.backlog() == []
    assert "done" not in {each["outcome"] for each in api.operator.items("/audit", limit=1000) if each["id"] > audited}
