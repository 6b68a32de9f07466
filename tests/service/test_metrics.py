"""What /metrics says. tests/service/test_monitoring.py has Prometheus read it from a real service."""

import asyncio
import threading
import time
from contextlib import closing

import httpx
import pytest
from fastapi import APIRouter, FastAPI, Response
from fastapi.responses import StreamingResponse
from prometheus_client.parser import text_string_to_metric_families

from nfweave.orchestrator.rest import gauges, metrics
from nfweave.orchestrator.service import bookings, steering
from nfweave.orchestrator.service.desk import Desk
from tests.service.running import Stepped

CHAIN = {"name": "secret-name", "from": "metro", "to": "office", "functions": ["firewall"], "rate": "10Gbps"}
CHAIN |= {"reverse_rate": "1Gbps", "match": {"src": "192.0.2.0/24", "dst": "198.51.100.0/24"}}
SCENARIO = """
topology:
  sites: [office, metro]
  links: [{between: [office, metro], latency: 50us, capacity: 100Gbps}]
devices: [{name: box, kind: server, site: metro, capacity: {cores: 16}, throughput: 44Gbps}]
"""


@pytest.fixture
def service(database, write):
    return Stepped(database, write("scenario.yaml", SCENARIO))


@pytest.fixture
def desk(service):
    with closing(Desk(service.database)) as desk:
        yield desk


@pytest.fixture
def call(service, desk):
    app, router = FastAPI(), APIRouter()

    @router.patch("/chains/{id}")
    def change(id: int):
        return Response(status_code=id)

    @router.get("/broken")
    def broken():
        raise RuntimeError

    @router.get("/stream")
    def stream():
        return StreamingResponse(time.sleep(0.3) or "." for _ in range(1))

    app.include_router(router, prefix="/v1")
    metrics.mount(app, desk, service.database, lambda: None)

    async def request(method, path):
        async with httpx.AsyncClient(transport=httpx.ASGITransport(app, raise_app_exceptions=False)) as client:
            return await client.request(method, f"http://service{path}")

    return lambda method, path: asyncio.run(request(method, path))


def scrape(call):
    text = call("GET", "/metrics").raise_for_status().text
    assert "secret" not in text.lower()
    samples = (each for family in text_string_to_metric_families(text) for each in family.samples)
    return {" ".join([each.name.removeprefix("nfweave_"), *each.labels.values()]): each.value for each in samples}


def test_requests_are_counted_by_template_and_never_by_what_was_sent(call):
    for path in ("202", "202", "409", "secret"):
        call("PATCH", f"/v1/chains/{path}")
    for method, path in (("GET", "/secret"), ("SECRET", "/secret"), ("GET", "/v1/broken"), ("GET", "/v1/stream")):
        call(method, path)
    found = scrape(call)
    assert {key.partition(" ")[2]: n for key, n in found.items() if key.startswith("http_requests_total")} == {
        "PATCH /v1/chains/{id} 202": 2,
        "PATCH /v1/chains/{id} 409": 1,
        "PATCH /v1/chains/{id} 422": 1,
        "GET other 404": 1,
        "other other 404": 1,
        "GET /v1/broken 500": 1,
        "GET /v1/stream 200": 1,
    }
    assert [found[f"admissions_total change {each}"] for each in ("admitted", "refused", "forbidden")] == [2, 1, 0]
    assert found["http_request_duration_seconds_sum GET /v1/stream"] < 0.3


def test_the_gauges_follow_the_books(service, call):
    def expect(**figures):
        found = scrape(call)
        assert {key: found[key] for key in figures} == pytest.approx(figures)
        return found

    chain = service.create(CHAIN)
    found = expect(reconciler_backlog=1, lease_held=1, lease_terms_total=1, **{"chains pending": 1})
    assert 0 < found["reconciler_backlog_age_seconds"] < 60
    service.settle()
    loads = {
        "link_reserved_ratio office-metro office": 0.1,
        "link_reserved_ratio office-metro metro": 0.01,
        "device_reserved_ratio box-metro-1 server throughput metro": 0.25,
    }
    expect(reconciler_backlog=0, reconciler_backlog_age_seconds=0, **{"chains active": 1}, **loads)
    service.do(steering.drain, "device:box-metro-1")
    expect(**{"operations_pending drain": 1, "parts_drained device": 1})
    service.settle()
    expect(**{"operations_pending drain": 0, "operations_failed drain": 1})
    service.do(steering.inject, "link:office-metro", "down")
    service.settle(10)
    expect(**{"parts_down link": 1, "parts_down device": 0, "chains failed": 1})
    service.do(bookings.delete, chain)
    service.settle()
    assert not any(value for key, value in scrape(call).items() if key.startswith(("chains", "link_", "device_")))


def test_requests_are_still_reported_while_the_books_cannot_be_read(call, desk, monkeypatch):
    assert scrape(call)["books_readable"] == 1
    monkeypatch.setattr(gauges, "_PATIENCE_SECONDS", 0.05)
    free = threading.Event()
    desk.look(lambda _: free.wait(10))
    found = scrape(call)
    free.set()
    assert (found["books_readable"], found["http_requests_total GET /metrics 200"]) == (0, 1)
    assert "chains active" not in found
