"""The watch that real drivers get, in threads, over simulated devices that can be made to hang."""

import threading
import time
from contextlib import closing

import pytest

from nfweave.models.control import Failover
from nfweave.orchestrator.service.mediator import Mediator
from nfweave.orchestrator.service.mediator.switches import SwitchMember
from nfweave.southbound.simulated import SimulatedDriver
from tests.service.running import eventually
from tests.service.test_replication import FIRST, NAT, SECOND, SPARE_NAT, WEB, answered, held, opened
from tests.southbound.deployments import network, packet

VICTIM = "device:server-b-1"


class Watched:
    def __init__(self, reroute):
        scenario = network(timeline={"failover": {"detection": "60ms", "reroute": reroute}})
        self.driver = SimulatedDriver(scenario)
        self.driver.concurrent = True
        self.mediator = Mediator(scenario, self.driver, threading.Event())
        self.awake, self.forwarding, self.probed = threading.Event(), True, 0
        self.awake.set()

    def hang(self, part, _, done):
        if part == VICTIM and not done:
            self.awake.wait()

    def passes(self, *_):
        self.probed += 1
        return self.forwarding

    def route(self):
        return tuple(self.driver.trace("web")[0].instances)

    def close(self):
        self.awake.set()
        self.mediator.close()


@pytest.fixture
def rig(request, monkeypatch):
    made = Watched(getattr(request, "param", "1h"))
    monkeypatch.setattr(SwitchMember, "passes", made.passes)
    with closing(made), made.driver.watching(made.hang):
        made.mediator.take_over(1, {}, [])
        made.mediator.apply("web", WEB)
        eventually(lambda: not any(each.pulse is None for each in made.mediator._roster))
        yield made


def test_flows_are_copied_and_a_dead_device_is_left_with_no_call_from_the_service(rig):
    replies = opened(rig, 1, 2)
    eventually(lambda: len(held(rig, SPARE_NAT)) == len(held(rig, SECOND[0])) == 2)
    rig.forwarding = False
    rig.driver.set_faults({VICTIM: "down"})
    eventually(lambda: all(answered(rig, replies)))
    assert (rig.route(), rig.mediator.news().down) == (SECOND, {VICTIM})


def test_a_slow_agent_is_no_failure_while_probes_pass(rig):
    rig.awake.clear()
    eventually(lambda: rig.probed > 10)
    seen = rig.mediator.news()
    assert (rig.route(), seen.down, seen.notices) == (FIRST, set(), [])


def test_a_device_that_forwards_out_of_reach_is_left_by_protected_chains_and_excused(rig):
    rig.mediator._sentinel._settings = Failover.model_validate({"detection": "600ms"})  # time for a probe
    rig.driver.set_faults({VICTIM: "down"})
    eventually(lambda: rig.route() == SECOND)
    member = rig.mediator._roster.named(VICTIM)
    member.excused_until = soon = time.monotonic() + 20
    eventually(lambda: member.excused_until > soon)
    assert not rig.mediator.news().down


def test_a_switch_that_is_briefly_out_of_reach_is_not_down(rig):
    rig.driver.set_faults({"site:c": "down"})
    eventually(lambda: rig.mediator._roster.named("site:c").down)
    assert "site:c" not in rig.mediator.news().down


def test_a_stall_moves_protected_chains_and_is_never_reported_as_down(rig):
    rig.forwarding = False
    rig.awake.clear()
    eventually(lambda: rig.route() == SECOND)
    assert (rig.mediator.news().down, rig.mediator.left().unfit) == (set(), {"server-b-1"})
    rig.awake.set()
    eventually(lambda: not (rig.mediator.observe(probe=False).down or rig.mediator.left().unfit))
    assert (rig.route(), rig.mediator.left().shunned) == (SECOND, {VICTIM})


@pytest.mark.parametrize("rig", ["200ms"], indirect=True)
def test_a_stall_that_lasts_is_a_failure(rig):
    rig.forwarding = False
    rig.awake.clear()
    eventually(lambda: rig.mediator.news().down == {VICTIM})


def test_probes_that_are_missed_while_the_service_stands_still_prove_nothing(rig, monkeypatch):
    real, skipped = time.monotonic_ns, []

    def stand_still(*_):
        skipped.append(10**9)
        return False

    monkeypatch.setattr(time, "monotonic_ns", lambda: real() + sum(skipped))
    monkeypatch.setattr(SwitchMember, "passes", stand_still)
    rig.awake.clear()
    eventually(lambda: len(skipped) > 10)
    assert rig.driver.send("a", packet()).instances[1] == NAT
