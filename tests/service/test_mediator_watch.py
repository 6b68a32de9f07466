"""Taking over, keeping watch and repairing."""

from dataclasses import replace

import pytest

import nfweave
from nfweave.models.deployment import FixedDeployment, Notice
from nfweave.models.drivers import Event
from nfweave.models.holdings import NOWHERE, InstanceSpec, Layout, Rule, Steering
from nfweave.orchestrator.service.mediator import ReplacedError, watch
from nfweave.orchestrator.service.mediator.path_ids import Installed, PathIds
from nfweave.southbound.compiler import CompileError, Path
from tests.builders import fpga, random_scenario_with_rules, server, solve
from tests.southbound.deployments import Rig, deployed, deployments_of, follows, host, network, packet, route, walk

SCENARIO = network(instances=[{"name": "probe", "needs": {"cores": 5}}, {"name": "tap", "needs": {"cores": 4}}])
WEB = deployed(route("abc", "firewall@server-a-1", "nat@server-b-1"))
READS = {"heartbeat", "get_state"}


@pytest.fixture
def rig():
    made = Rig(SCENARIO)
    made.take_over(1, {"web": WEB})
    assert follows(made.driver, "web", WEB)
    assert not made.look().notices
    return made


def heard(observation):
    return [(notice.kind, notice.source) for notice in observation.notices]


@pytest.mark.parametrize("seed", range(12))
def test_a_whole_plan_runs_within_its_latencies_and_a_new_holder_changes_nothing(seed):
    scenario = nfweave.load(random_scenario_with_rules(seed))
    plan = solve(scenario, time_limit=0.01, solver="online")
    running, fixed = deployments_of(scenario, plan)
    planned_us = {entry.name: entry.latency_us for entry in plan.chains}
    rig = Rig(scenario)
    rig.mediator.fix(fixed)
    for name, deployment in running.items():
        rig.mediator.apply(name, deployment)
    seen = rig.look(probe=True)
    assert (seen.down, seen.notices, seen.probes.keys()) == (set(), [], running.keys())
    assert all(load.busy < 1 for load in seen.instances.values())
    for name, deployment in running.items():
        assert follows(rig.driver, name, deployment)
        assert seen.probes[name].sent == len(seen.probes[name].latencies_us)
        assert max(seen.probes[name].latencies_us) <= planned_us[name]
    with rig.calls() as calls:
        rig.take_over(2, running, fixed)
    assert {call for call, _ in calls} == READS


def test_taking_over_removes_leftovers_from_a_device_that_no_chain_names(rig):
    before = rig.everything()
    rig.driver.device("server-d-4").deploy(1, InstanceSpec("orphan", "nat"))
    rig.take_over(2, {"web": WEB})
    assert rig.everything() == before


def test_taking_over_makes_room_before_it_adds():
    rig = Rig(SCENARIO)
    rig.mediator.apply("web", deployed(route("abc", "sqli_detector@fpga-b-1")))
    wanted = deployed(route("abc", "nat@fpga-b-1"))
    rig.take_over(2, {"web": wanted})
    assert follows(rig.driver, "web", wanted)


def test_taking_over_with_the_ingress_away_keeps_the_paths_that_it_points_to(rig):
    before = rig.everything()
    rig.driver.set_faults({"site:a": "down"})
    rig.take_over(2, {"web": WEB})
    rig.driver.set_faults({})
    assert rig.everything() == before
    assert heard(rig.look()).count(("back", "site:a")) == 1
    assert rig.everything() == before


def test_one_impossible_deployment_does_not_stop_a_take_over(rig):
    rig.take_over(2, {"odd": deployed(route("abc", "nat@server-d-1"), number=2), "web": WEB})
    assert [(each.kind, each.chain) for each in rig.look().notices] == [("repair_failed", "odd")]
    assert rig.arrived() == 1


def test_a_replaced_holder_does_not_repair_a_part_that_forgot_the_token(rig):
    former = rig.mediator
    rig.take_over(2, {})
    rig.driver.set_faults({"device:server-a-1": "reboot"})
    with pytest.raises(ReplacedError):
        former.observe(probe=False)
    assert rig.everything() == {}


@pytest.mark.parametrize(
    ("part", "down"),
    [
        ("device:server-b-1", {"device:server-b-1"}),
        ("link:b-c", {"link:b-c"}),
        ("site:b", {"site:b", "device:server-b-1", "link:a-b", "link:b-c"}),
        ("site:a", {"site:a", "device:server-a-1", "link:a-b", "link:d-a"}),
    ],
)
def test_what_is_down_is_reported_until_it_is_back(rig, part, down):
    first = rig.look({part: "down"})
    assert first.down == down
    assert set(heard(first)) == {("lost_contact", each) for each in down if not each.startswith("link:")}
    assert rig.arrived() == 0
    rig.mediator.apply("web", None)
    again = rig.look()
    assert (again.down, again.notices) == (down, [])
    assert not rig.look({}).down
    assert rig.everything() == {}


def test_a_device_that_was_never_used_is_seen_to_fail_and_return(rig):
    assert rig.look({"device:server-c-3": "down", "device:gone-c-1": "down"}).down == {"device:server-c-3"}
    assert heard(rig.look({})) == [("back", "device:server-c-3")]


@pytest.mark.parametrize("part", ["device:server-b-1", "site:a", "site:b"])
def test_a_reboot_is_repaired_at_the_next_look(rig, part):
    before = rig.everything()
    rig.driver.set_faults({part: "reboot"})
    assert rig.everything() != before
    assert heard(rig.look()) == [("rebooted", part)]
    assert rig.everything() == before
    assert not rig.look({part: "reboot"}).notices


def test_drift_is_found_and_corrected(rig):
    before = rig.everything()
    rig.driver.switch("b").hold("web", None)
    rig.driver.switch("d").hold("ghost", Steering({9: (Rule(0, "deliver"),)}))
    device = rig.driver.device("server-a-1")
    roles = {name: role._replace(settings=None) for name, role in device.chains["web"].roles.items()}
    device.hold("web", device.chains["web"]._replace(roles=roles))
    assert sorted(heard(rig.look())) == [("drift", "device:server-a-1"), ("drift", "site:b"), ("drift", "site:d")]
    assert rig.everything() == before


def test_a_quiet_look_reads_only_its_share(rig, monkeypatch):
    monkeypatch.setattr(watch, "AUDITED", 2)
    looks = []
    for _ in range(8):
        with rig.calls() as calls:
            rig.look()
        assert {call for call, _ in calls} <= READS
        looks.append([part for call, part in calls if call == "get_state"])
    assert max(map(len, looks)) <= 2
    assert len({part for parts in looks for part in parts}) == 6


def test_a_repair_that_is_refused_is_reported_once_and_tried_again(rig):
    rig.driver.switch("b").hold("web", None)
    assert ("repair_failed", "site:b") in heard(rig.look({"site:b": "refuse"}))
    assert not rig.look().notices
    assert rig.arrived() == 0
    rig.look({})
    assert rig.arrived() == 1


def test_a_repair_that_is_accepted_but_not_held_is_reported(rig):
    rig.driver.switch("b").hold("web", None)
    rig.driver.switch("b").steer = lambda *_: None
    assert rig.look().notices[-1] == ("repair_failed", "site:b", None, {"reason": "it does not hold what it was given"})


def test_an_event_is_passed_on_once(rig):
    rig.driver.device("server-a-1").emit(Event("alert", "web", {"rule": 3}))
    assert rig.look().notices == [Notice("alert", "device:server-a-1", "web", {"rule": 3})]
    assert not rig.look().notices


def test_a_slow_device_shows_in_probes_and_load(rig):
    usual, slow = rig.look(probe=True), rig.look({"device:server-b-1": "slow"}, probe=True)
    assert 100 + 0.9 * 21.6 <= min(usual.probes["web"].latencies_us) < max(usual.probes["web"].latencies_us) <= 121.6
    assert min(slow.probes["web"].latencies_us) > 200
    assert usual.instances["nat@server-b-1"][:6] == pytest.approx(("nat", "server", 1e9, 125_000, 0.1, 10.8))
    assert slow.instances["nat@server-b-1"].latency_us == pytest.approx(108)
    assert slow.instances["firewall@server-a-1"] == usual.instances["firewall@server-a-1"]


def test_an_overloaded_instance_says_so_once(rig):
    rig.driver.slow_function("nat", 20)
    assert rig.look(probe=True).instances["nat@server-b-1"].busy == 1
    assert heard(rig.look(probe=True)) == [("overload", "device:server-b-1")]
    assert not rig.look(probe=True).notices


def test_fixed_instances_are_declared(rig):
    def placed():
        held = {name: rig.driver.device(name).get_state().instances for name in rig.driver.devices()}
        return {instance: name for name, each in held.items() for instance in each if instance in SCENARIO.instances}

    def fix(**where):
        rig.mediator.fix([FixedDeployment(name, None, host(device)) for name, device in where.items()])

    fix(probe="server-a-1", tap="server-c-1")
    assert placed() == {"probe": "server-a-1", "tap": "server-c-1"}
    rig.look({"device:server-c-1": "reboot"})
    assert placed() == {"probe": "server-a-1", "tap": "server-c-1"}
    fix(probe="server-c-1", tap="server-c-1")
    assert ("repair_failed", "device:server-c-1") in heard(rig.look())
    fix(probe="server-c-1")
    assert placed() == {"probe": "server-c-1"}
    assert follows(rig.driver, "web", WEB)


def test_devices_and_links_come_and_go(rig):
    rig.mediator.use(network(devices=[server(count=1_000_000), fpga()]))
    far = deployed(route("abc", "nat@server-b-1000000", backup=walk("adc", "nat@server-d-1")))
    rig.mediator.apply("web", far)
    assert rig.driver.send("a", packet()).instances == ["nat@server-b-1000000"]
    links = {name: link for name, link in SCENARIO.network.links.items() if name != "a-b"}
    rig.mediator.use(replace(SCENARIO, network=replace(SCENARIO.network, links=links)))
    assert rig.look().down == {"device:server-b-1000000"}
    rig.mediator.apply("web", deployed(route("adc", "nat@server-d-1")), urgent=True)
    assert (rig.look().down, rig.arrived()) == (set(), 1)


def test_path_ids_rest_before_reuse_and_can_run_out():
    ids = PathIds(0, range(1, 4))
    assert ids.take() == 1
    ids.release([1])
    ids.reserve([3])
    assert [ids.take(), ids.take()] == [2, 1]
    with pytest.raises(CompileError, match="every path id"):
        ids.take()


def test_an_id_that_two_chains_are_found_with_goes_to_one():
    rule, adopted = Rule(0, "deliver"), set()
    found = Layout({}, {"a": Steering({5: (rule,)})})
    path = Path((("a", rule),), ())
    assert [Installed(each, adopted).adopt(path) for each in (NOWHERE, found, found)] == [None, 5, None]
