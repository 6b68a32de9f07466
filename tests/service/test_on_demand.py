"""A sandbox that comes and goes, on the simulated driver."""

from ipaddress import ip_address
from itertools import count

import pytest

import nfweave
from nfweave.models.flows import FlowKey
from nfweave.models.service.resources import ChainView
from nfweave.models.written import entry
from nfweave.orchestrator.rest.gauges.booked import branch_gauges
from nfweave.orchestrator.rest.gauges.stored import branch_events
from nfweave.orchestrator.service import bookings, steering, views
from nfweave.orchestrator.service.mediator.handover import memory_pairs
from nfweave.orchestrator.store import tables
from nfweave.orchestrator.store.database import Database
from nfweave.southbound.compiler import compile_chain
from tests.builders import chain, line, profile, server, solve, square
from tests.service.running import Stepped

FLOW = FlowKey(ip_address("10.9.1.1"), ip_address("192.0.2.1"), 6, 40000, 80)
FUNCTIONS = {
    "watch": {"server": profile(), "labels": "suspect"},
    "sandbox": {"server": profile(needs={"cores": 4}), "labels": "evil"},
    "f": {"server": profile()},
    "g": {"server": profile()},
}
SANDBOX = {
    "from": "watch",
    "label": "suspect",
    "to": "sandbox",
    "share": "5%",
    "on_demand": True,
    "idle_timeout": "20s",
}


def spec(branch=(), **keys):
    terms = {"functions": ["watch", "sandbox", "f"], "match": {"src": "10.9.1.0/24"}, "reverse_rate": "1Gbps"}
    return chain(branches=[SANDBOX | dict(branch)], **terms) | keys


def roomy(**keys):
    return line(devices=[server(sites="b", count=1)], functions=FUNCTIONS) | keys


def tight(*more):
    """The chain's two other functions fill the server at b."""
    return roomy(devices=[server(sites="b", count=1, capacity={"cores": 4}), *more])


@pytest.fixture
def start(tmp_path):
    database = Database(f"sqlite:///{tmp_path}/books.db").migrate()
    yield lambda scenario=None, **options: Service(database, scenario, **options)
    database.close()


class Service(Stepped):
    def book(self, wanted):
        self.web = self.create(wanted)
        self.settle()
        assert self.record(self.web).state == "active"
        return self

    def send(self, **labels):
        return self.reconciler.driver.send("a", FLOW, labels=labels)

    def suspect(self):
        return self.send(watch="suspect")

    def told(self):
        return [each.kind.removeprefix("chain.branch_") for each in self.rows("events") if "branch" in each.kind]

    def running(self):
        return sorted(name for device in views.devices(self.books) for name in device.instances)

    def gauge(self):
        return {each.labels["state"]: each.value for each in next(branch_gauges(self.books)).samples}


def test_a_sandbox_takes_nothing_until_its_first_suspect_and_goes_when_it_is_idle(start):
    service = start(roomy(), simulate=True).book(spec(config={"sandbox": {"depth": 3}}, pin={"sandbox": "b"}))
    before, asked = service.running(), service.record(service.web)
    assert (before, service.gauge()) == (["f-1@server-b-1", "watch-1@server-b-1"], {"absent": 1, "inserted": 0})
    assert "sandbox" not in str(entry(views.live_plan(service.books)[0].chains["web"]))
    assert (service.suspect().lost, service.send().lost) == ("its branch is not there", None)

    others = []
    with service.reconciler.driver.watching(lambda *_: others.extend(service.reconciler.driver.trace(service.web))):
        service.settle()
    assert {each.lost for each in others} == {None}
    assert (service.suspect().lost, service.running()) == (None, sorted([*before, "sandbox-1@server-b-1"]))
    state = service.reconciler.driver.device("server-b-1").get_state(flows_since=0)
    assert [each.key for each in state.flows["sandbox-1@server-b-1", service.web]] == [FLOW]
    assert state.chains[service.web].roles["sandbox-1@server-b-1"][1:3] == ({"depth": 3}, 10**8)
    record = service.record(service.web)
    assert (record.spec, record.revision, record.state) == (asked.spec, 1, "active")
    assert (ChainView.of(record, operator=False).inserted, service.gauge()["inserted"]) == (["sandbox"], 1)
    assert (service.told(), service.faults()) == (["wanted", "inserted"], [])

    for _ in range(3):
        service.settle(15)
        assert service.suspect().lost is None
    service.settle(25)
    assert (service.told()[2:], service.running(), service.faults()) == (["removed"], before, [])
    assert service.suspect().lost
    service.settle()
    assert service.suspect().lost is None


def test_it_outlasts_a_new_lease_holder_and_a_change_of_the_chain(start):
    service = start(roomy()).book(spec())
    service.suspect()
    service.settle()
    service.do(bookings.change, service.web, {"rate": "2Gbps"})
    service.settle()
    with service.database.writing() as connection:
        connection.execute(tables.leases.update().values(expires=0))
    successor = start()
    successor.web = service.web
    successor.settle(15)
    assert (len(successor.running()), successor.send().lost, successor.faults()) == (3, None, [])
    successor.settle(10)
    assert len(successor.running()) == 2


@pytest.mark.parametrize(("meanwhile", "passes"), [("drop", False), ("pass", True)])
def test_with_no_room_the_tenant_is_told_once_and_it_comes_when_there_is(start, meanwhile, passes):
    service = start(roomy()).book(spec({"meanwhile": meanwhile}))
    rival = service.create(chain("rival", functions=["g"], match={"src": "10.9.2.0/24"}))
    for _ in range(3):
        assert (service.suspect().lost is None, service.send().lost) == (passes, None)
        service.settle(5)
    assert (service.told(), service.record(service.web).state) == (["failed"], "active")
    service.do(bookings.delete, rival)
    service.suspect()
    service.settle(18)
    assert (service.told(), service.faults()) == (["failed", "inserted"], [])
    with service.database.reading() as connection:
        counted = {each.labels["kind"]: each.value for each in branch_events(connection).samples if each.value}
    assert counted == {"chain.branch_failed": 1, "chain.branch_inserted": 1}


def test_a_device_that_refuses_it_leaves_the_chain_as_it_was(start):
    service = start(tight(server(name="far", sites="c", count=1))).book(spec(pin={"watch": "b", "f": "b"}))
    service.do(steering.inject, "device:far-c-1", "refuse")
    service.suspect()
    service.settle(10)
    assert (service.told(), service.send().lost, service.faults()) == (["wanted", "failed"], None, [])
    assert (service.record(service.web).state, service.record(service.web).error) == ("active", None)


def test_the_route_goes_round_by_a_far_sandbox_and_its_other_functions_stay(start):
    service = start(tight(server(name="far", sites="c", count=1))).book(spec(pin={"watch": "b", "f": "b"}))
    service.suspect()
    service.settle()
    assert (service.send().sites, service.faults()) == (list("abcbc"), [])
    service.settle(25)
    assert service.send().sites == list("abc")


def test_functions_stay_on_their_instances_though_a_fresh_plan_would_move_them(start):
    service = start(roomy(devices=[server(sites=["a", "b"], count=1)])).book(spec(pin={"watch": "b", "f": "b"}))
    service.do(bookings.change, service.web, {"pin": None})
    service.create(chain("rival", functions=["watch", "sandbox", "f"], match={"src": "10.9.2.0/24"}, pin={"f": "a"}))
    service.settle()
    before = service.send().instances
    service.suspect()
    service.settle()
    assert service.send().instances == [before[0], "sandbox-1@server-b-1", before[1]]


def test_what_a_server_remembers_goes_only_where_its_functions_go_or_a_new_one_comes(start):
    servers = [server(name=site, sites=site, count=1) for site in "abc"]
    service = start(roomy(devices=servers)).book(spec(pin={"watch": "a", "sandbox": "b", "f": "b"}))

    def compiled():
        record, ids = service.record(service.web), count(1)
        return compile_chain(service.books.deployment(record, record.reserved.applied), lambda _: next(ids))

    def copies(change):
        old = compiled()
        change()
        service.settle()
        pairs = memory_pairs(old, 1, compiled(), 1)
        return {giver.device[0] + taker.device[0] for giver, taker in pairs if giver != taker}

    assert copies(service.suspect) == {"ab"}
    assert copies(lambda: service.do(bookings.change, service.web, {"pin": {"sandbox": "c", "f": "c"}})) == {"bc"}
    assert copies(lambda: service.settle(25)) == {"ca"}


def test_a_chain_carries_on_without_a_sandbox_whose_only_server_has_died(start):
    service = start(tight(server(name="far", sites="c", count=1))).book(spec(pin={"watch": "b", "f": "b"}))
    service.suspect()
    service.settle()
    service.do(steering.inject, "device:far-c-1", "down")
    service.settle(8)
    assert (service.record(service.web).state, service.send().lost, service.faults()) == ("active", None, [])
    assert service.suspect().lost == "its branch is not there"


def test_a_backup_gets_a_sandbox_of_its_own(start):
    scenario = square(devices=[server(sites=["b", "d"], count=1, availability=0.99)], functions=FUNCTIONS)
    service = start(scenario).book(spec(min_availability=0.999))
    service.suspect()
    service.settle()
    sandboxes = [name for name in service.running() if name.startswith("sandbox")]
    assert (sandboxes, service.faults()) == (["sandbox-1@server-b-1", "sandbox-1@server-d-1"], [])


def test_a_branch_on_demand_within_another_comes_after_it_and_goes_with_it(start):
    inner = SANDBOX | {"from": "sandbox", "label": "evil", "to": "g"}
    wanted = spec(functions=["watch", "sandbox", "g"], branches=[SANDBOX, inner])
    service, counts = start(roomy()).book(wanted), []
    for seconds in (3, 3, 30):
        service.send(watch="suspect", sandbox="evil")
        service.settle(seconds)
        counts.append(len(service.running()))
    assert (counts, service.faults()) == ([2, 3, 1], [])


def test_a_quote_is_for_the_chain_without_it_and_says_whether_it_would_fit(start):
    service = start(roomy())
    quote = service.do(bookings.quote, spec())
    assert quote.on_demand.monthly_cost > quote.monthly_cost
    hasty = service.do(bookings.quote, spec(max_latency=f"{quote.latency_us + 5:.0f}us"))
    assert (hasty.accepted, hasty.on_demand.fits) == (True, False)


def test_a_plan_has_the_sandbox_and_a_service_that_starts_from_the_file_has_not(start):
    scenario = roomy(chains=[spec()])
    assert "sandbox" in [each.function for each in solve(nfweave.load(scenario)).instances]
    service = start(scenario)
    service.settle()
    assert (len(service.running()), service.faults()) == (2, [])
