from contextlib import ExitStack
from itertools import islice

from nfweave.orchestrator.rest.limits import MAX_STREAMS
from nfweave.orchestrator.store.reads import EVENTS_AT_ONCE
from tests.service.api import chain, events_in
from tests.service.running import eventually


def test_a_stream_starts_where_it_is_told(api):
    acme = api.tenant("acme", "10.1.0.0/16")
    ids = [(acme.book(chain(number)), api.operator.book(chain(number, "10.2")))[0] for number in range(3)]
    events = acme.backlog()
    assert [(each["kind"], each["chain"]) for each in events] == [("chain.pending", each) for each in ids]
    assert f"id: {events[0]['id']}\nevent: chain.pending\ndata: " in acme.get("/events?follow=false").text
    assert acme.backlog(after=events[0]["id"]) == acme.backlog(last=2) == events[1:]
    assert acme.backlog({"Last-Event-ID": str(events[1]["id"])}, last=3) == events[2:]
    assert (acme.backlog(last=0), acme.backlog(last=9)) == ([], events)
    assert len(api.operator.backlog()) == 6


def test_a_stream_has_its_tenants_events_from_every_replica_in_order(api, start_api):
    acme, other, count = api.tenant("acme"), start_api(), 2 * EVENTS_AT_ONCE + 1

    def tell(session):
        for number in range(count):
            for tenant in ("acme", "rival", None):
                session.event(tenant, None, "test", {"number": number, "for": tenant})

    other.desk.change(tell).result()
    with acme.stream("GET", "/events") as stream:
        events = events_in(stream.iter_lines())
        for _ in range(2):
            assert [each["detail"] for each in islice(events, count)] == [
                {"number": number, "for": "acme"} for number in range(count)
            ]
            other.desk.change(tell).result()


def test_a_stream_ends_with_its_token(api):
    issued = api.operator.expect(201, "POST", "/tokens", {"operator": True})
    with api.client(issued["token"]).stream("GET", "/events") as stream:
        api.operator.expect(204, "DELETE", f"/tokens/{issued['id']}")
        api.operator.book(chain())
        assert list(events_in(stream.iter_lines())) == []


def test_a_token_has_only_so_many_streams(api):
    with ExitStack() as streams:
        for _ in range(MAX_STREAMS):
            assert streams.enter_context(api.operator.stream("GET", "/events")).status_code == 200
        api.operator.expect(429, "GET", "/events")
        assert api.tenant("acme").backlog() == []
    eventually(lambda: api.operator.get("/events?follow=false").status_code == 200, 5)
