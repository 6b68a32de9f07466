import asyncio
import json
import logging
import time
from collections import Counter

import httpx
import psycopg
import pytest
from sqlalchemy import event

from nfweave.models.rules import MAX_RULES
from nfweave.orchestrator.rest.limits import FAILED_LOGIN_BURST, MAX_BODY_BYTES, MAX_HEAD_BYTES
from nfweave.orchestrator.service import desk
from tests.service.api import chain, connect, head

BAD_BODIES = [
    b"",
    b"{",
    b"[]",
    b"\xff\xfe",
    b'{"name": "a", "name": "b"}',
    b'{"name": NaN}',
    b'{"name": 1e999}',
    b'{"name": ' + b"9" * 5000 + b"}",
    b'{"name": ' + b"[" * 40 + b"]" * 40 + b"}",
    b"[" * 100_000,
    *(json.dumps(chain(name=text)).encode() for text in ("a\0", "a\ud800")),
    *(json.dumps(chain(functions=["ids"], config={"ids": {text: 1}})).encode() for text in ("\0", "\udc00")),
]


def test_what_a_database_cannot_hold_is_malformed(api):
    path = f"/chains/{api.operator.book(chain(2))}"
    for method, target in (("POST", "/chains"), ("PATCH", path), ("POST", "/tenants"), ("POST", "/whatifs")):
        for content in BAD_BODIES:
            assert api.operator.expect(422, method, target, content=content)["errors"]
    for target in ("/chains/%00", "/chains?name=a%00", "/tenants/a%00", "/chains?tenant=", f"/events?after={2**64}"):
        api.operator.expect(422, "GET", target)
    api.operator.expect(404, "GET", "/chains/%ED%A0%80")
    api.operator.expect(422, "POST", "/chains", chain(), headers={"Idempotency-Key": "k" * 3000})
    assert api.operator.read(f"/chains/{api.operator.book(chain(name='🧵 é'))}")["name"] == "🧵 é"


def test_a_large_body_is_refused_before_it_arrives(api):
    with connect(api.url) as connection:
        connection.sendall(head(api.operator.token, MAX_BODY_BYTES + 1))
        assert connection.recv(100).startswith(b"HTTP/1.1 413")
    api.operator.expect(413, "POST", "/chains", content=iter([b" " * MAX_BODY_BYTES, b"{}"]))


def test_a_request_that_never_ends_is_cut_off(api, monkeypatch):
    with connect(api.url) as connection:
        connection.sendall(b"GET /healthz HTTP/1.1\r\nX: ".ljust(MAX_HEAD_BYTES + 1, b"x"))
        assert connection.recv(100).startswith(b"HTTP/1.1 400")
    for module in ("limits", "bodies"):
        monkeypatch.setattr(f"nfweave.orchestrator.rest.{module}.ARRIVAL_SECONDS", 0.2)
    for sent, answer in ((b"", b""), (b"GET /", b""), (head(api.operator.token, 10), b"HTTP/1.1 408")):
        with connect(api.url) as connection:
            connection.sendall(sent)
            assert connection.recv(12) == answer


def test_a_chain_has_only_so_many_rules(api):
    rule = {"action": "allow", "proto": "tcp", "src": "10.1.1.0/24", "dst": "198.51.100.0/24", "dst_port": "80-443"}
    spec = chain(config={"firewall": {"rules": [rule] * (MAX_RULES + 1)}})
    assert f"{MAX_RULES:,}" in api.operator.expect(422, "POST", "/chains", spec)["detail"]


def test_each_token_has_a_rate_of_its_own(start_api):
    api = start_api(rate_limit=2)
    answers = [api.operator.get("/me") for _ in range(12)]
    assert [each.status_code for each in answers[:4]] == [200] * 4
    refused = next(each for each in answers if each.status_code == 429)
    api.tenant("acme").read("/me")
    time.sleep(int(refused.headers["retry-after"]))
    api.operator.read("/me")


def test_guessing_is_limited_and_locks_no_user_out(api):
    api.operator.read("/me")
    guesses = (api.nobody.get("/me", headers={"Authorization": f"Bearer {n}"}) for n in range(20 * FAILED_LOGIN_BURST))
    count, last = next((n, each) for n, each in enumerate(guesses) if each.status_code != 401)
    assert (last.status_code, last.headers["retry-after"]) == (429, "1")
    assert count >= FAILED_LOGIN_BURST
    api.operator.read("/me")


def test_requests_that_come_together_share_one_look_up(start_api):
    api, queries = start_api(rate_limit=200), []
    event.listen(api.database.engine, "before_cursor_execute", lambda _, __, text, *rest: queries.append(text))

    async def race():
        options = {"headers": api.operator.headers, "timeout": 60, "limits": httpx.Limits(), "trust_env": False}
        async with httpx.AsyncClient(**options) as client:
            posts = (client.post(f"{api.url}/v1/chains", json=chain(n, rate="1Mbps")) for n in range(200))
            return await asyncio.gather(*posts)

    started = time.monotonic()
    assert Counter(each.status_code for each in asyncio.run(race())) == {202: 200}
    assert sum("FROM tokens" in each for each in queries) <= 2 + 2 * (time.monotonic() - started)


def test_a_full_desk_says_when_to_come_back(api, monkeypatch):
    monkeypatch.setattr(desk, "MAX_WAITING", 0)
    answer = api.operator.post("/chains", json=chain())
    assert (answer.status_code, answer.headers["retry-after"]) == (503, "1")


def test_a_fault_of_ours_is_logged_and_not_shown(api, monkeypatch, caplog):
    monkeypatch.setattr("nfweave.orchestrator.service.views.links", lambda _: 1 / 0)
    with caplog.at_level(logging.ERROR):
        assert "division" not in str(api.operator.expect(500, "GET", "/network"))
    assert "ZeroDivisionError" in caplog.text


@pytest.mark.parametrize("database_url", ["postgresql"], indirect=True)
def test_it_outlives_the_loss_of_its_database(api, postgresql):
    made, name = api.operator.book(chain()), api.database.engine.url.database
    with psycopg.connect(host=str(postgresql.folder), user="nfweave", dbname="postgres", autocommit=True) as admin:
        admin.execute(f"ALTER DATABASE {name} ALLOW_CONNECTIONS false")
        admin.execute("SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE datname = %s", [name])
        answers = api.operator.post("/chains", json=chain(2)), api.operator.get("/chains"), api.nobody.get("/healthz")
        admin.execute(f"ALTER DATABASE {name} ALLOW_CONNECTIONS true")
    assert {(each.status_code, each.headers["retry-after"]) for each in answers} == {(503, "1")}
    assert [each["id"] for each in api.operator.items("/chains")] == [made]
    api.operator.book(chain(2))
