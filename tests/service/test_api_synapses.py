"""Exports of synapses through the API, from simulated devices that have been given flows."""

from ipaddress import ip_address

import pytest

from nfweave.models.flows import HASHES, FlowKey, FlowRecord
from nfweave.models.settings.synapses import SynapseConfig
from nfweave.orchestrator.service.synapses import MOST_WAITING
from nfweave.orchestrator.store import synapses as stored
from tests.service.api import chain
from tests.service.running import Stepped

BINS = {"client_lengths": ["0-99", "100-1500"]}
FLOWS = 50


class Service:
    """A tenant's chain on two routes. Flow `n` has had `n` packets, of which one was short."""

    def __init__(self, api):
        self.api, self.replica, self.client = api, Stepped(api.database), api.tenant("acme", "10.1.0.0/16")
        self.id = self.client.book(chain(functions=["synapses"], config={"synapses": BINS}, split=2))
        self.path, driver = f"/chains/{self.id}/synapses", self.replica.reconciler.driver
        self.replica.settle()
        devices = [each for each in map(driver.device, driver.devices()) if self.id in each.chains]
        holders = [(each, instance) for each in devices for instance in each.chains[self.id].roles]
        assert len(holders) == 2
        # Each has copies of the other's flows too, as after a move.
        for device, instance in holders:
            device.migrate(self.replica.lease.token, instance, self.id, list(map(record, range(1, FLOWS + 1))))

    def export(self, **asked):
        operation = self.client.expect(202, "POST", self.path, asked)["id"]
        self.replica.settle(1)
        return self.client.read(f"/operations/{operation}")

    def flows(self, limit):
        page = {"next": ""}
        while page["next"] is not None:
            page = self.client.read(self.path, limit=limit, cursor=page["next"])
            yield from page["items"]


def record(number):
    key = FlowKey(ip_address("10.1.1.1"), ip_address("198.51.100.1"), 17, number, 53)
    state = {"bins": SynapseConfig.model_validate(BINS).digest, "packets": number, "counts_0": 1 | number - 1 << 16}
    return FlowRecord(key, number * (HASHES // (FLOWS + 1)), 1, state | {"opened": "forward"})


@pytest.fixture
def service(api, monkeypatch):
    monkeypatch.setattr(stored, "CHUNK", 8)
    return Service(api)


def test_each_flow_is_listed_once_whatever_the_size_of_a_page(service):
    service.client.expect(404, "GET", service.path)
    result = service.export()["result"]
    assert (result["flows"], result["complete"]) == (FLOWS, True)
    assert [(each["range"], each["total"]) for each in result["bins"]] == [("0-99", 50), ("100-1500", 1225)]
    for limit in (7, 8, 1000):
        found = sorted((each["src_port"], each["packets"], each["counts"]) for each in service.flows(limit))
        assert found == [(number, number, [1, number - 1]) for number in range(1, FLOWS + 1)]
    other = service.api.tenant("other", "10.0.0.0/8")
    for method in ("GET", "POST"):
        assert other.expect(404, method, service.path) == other.expect(404, method, "/chains/none/synapses")

    cursor = service.client.read(service.path, limit=5)["next"]
    assert service.export(min_packets=41)["result"]["flows"] == 10
    service.client.expect(409, "GET", service.path, params={"cursor": cursor})
    service.client.expect(422, "GET", service.path, params={"cursor": "eA"})


@pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)
def test_an_export_is_bounded_and_goes_with_time_or_with_its_chain(service, monkeypatch):
    def chunks():
        with service.api.database.reading() as connection:
            return len(connection.execute(stored.tables.synapses.select()).all())

    monkeypatch.setattr(stored, "MOST_FLOWS", 20)
    for _ in range(2):
        result = service.export()["result"]
        assert (result["flows"], result["complete"], len(list(service.flows(9))), chunks()) == (20, False, 20, 3)
    with monkeypatch.context() as patch:
        patch.setattr(stored, "KEPT_SECONDS", 0)
        service.client.expect(404, "GET", service.path)
    service.client.expect(202, "DELETE", f"/chains/{service.id}")
    service.replica.settle(61)
    assert chunks() == 0


@pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)
def test_what_cannot_be_exported_says_why(service):
    client, plain = service.client, service.client.book(chain(2))
    assert "no function that keeps" in client.expect(409, "POST", f"/chains/{plain}/synapses")["detail"]
    client.expect(409, "POST", service.path, {"function": "firewall"})
    waiting = [client.expect(202, "POST", service.path)["id"] for _ in range(MOST_WAITING)]
    assert "waiting already" in client.expect(409, "POST", service.path)["detail"]
    client.expect(202, "DELETE", f"/chains/{service.id}")
    service.replica.settle(10)
    assert client.read(f"/operations/{waiting[-1]}")["error"] == "The function is not running."
