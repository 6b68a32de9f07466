"""A NAT is booked only with its public address, and its leased ports show in the API, the metrics and a command."""

import pytest
from typer.testing import CliRunner

from benchmarks.nat.replicas import Server, flows
from nfweave.cli import app
from nfweave.orchestrator.service import bookings
from tests.service.api import SCENARIO, chain
from tests.service.running import Stepped
from tests.waiting import until

pytestmark = pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)

NAT = {"functions": ["nat"], "config": {"nat": {"public": "10.1.200.1"}}}


def test_a_nat_with_no_public_address_is_refused_before_anything_is_booked(api):
    tenant = api.tenant("acme", "10.1.0.0/16")
    plain, translating = tenant.book(chain()), tenant.book(chain(2, **NAT))
    before = tenant.items("/chains")
    for method, path, body in (
        ("POST", "/chains", chain(3, functions=["firewall", "nat"])),
        ("POST", "/chains", chain(3, functions=["nat"], config={"nat": {}})),
        ("POST", "/quotes", chain(3, functions=["nat"])),
        ("PATCH", f"/chains/{plain}", {"functions": ["firewall", "nat"]}),
        ("PATCH", f"/chains/{translating}", {"config": {"nat": None}}),
    ):
        assert "the key 'public' is missing" in tenant.expect(422, method, path, body)["detail"]
    assert tenant.items("/chains") == before


def test_a_scenarios_chain_without_settings_can_still_be_changed(database):
    service = Stepped(database, SCENARIO | {"chains": [chain(functions=["nat"])]})
    (booked,) = service.books.records
    service.do(bookings.change, booked, {"rate": "50Mbps"})
    assert service.record(booked).revision == 2


def test_leased_ports_show_until_the_chain_is_deleted(api, database, redis_server):
    service = Stepped(database)
    owner, other = api.tenant("acme", "10.1.0.0/16"), api.tenant("other", "10.2.0.0/16")
    booked = owner.book(chain(**NAT))
    service.settle(6)
    assert owner.read(f"/chains/{booked}/ports") is None
    ((instance, device),) = service.record(booked).reserved.applied.hosts.items()

    def metrics():
        return api.operator.get(f"{api.url}/metrics").text

    with Server(redis_server.store) as real:
        real.configure()
        service.reconciler.driver.device(device).inspect = lambda _: {"chains": {booked: {instance: real.role()}}}
        service.settle(6)
        assert len(until(lambda: real.open(flows(50)))) == 50
        until(lambda: real.role()["ports"]["held"] == real.role()["ports"]["bound"] == 50)
        rates = set()
        for _ in range(12):
            service.settle(0.5)
            rates.add((shown := owner.read(f"/chains/{booked}/ports"))["bound_per_second"])
        assert (shown["held"], shown["refused_per_second"], max(rates)) == (50, 0, 10)
        assert shown["spare"] > 16_000
        assert 'nfweave_nat_ports{state="held"} 50.0' in metrics()
        other.expect(404, "GET", f"/chains/{booked}/ports")
        done = CliRunner().invoke(app, ["ports", "web-1"], env={"NFWEAVE_URL": api.url, "NFWEAVE_TOKEN": owner.token})
        assert "held: 50" in done.output
        owner.expect(202, "DELETE", f"/chains/{booked}")
        service.settle(6)
    assert 'nfweave_nat_ports{state="held"} 0.0' in metrics()
