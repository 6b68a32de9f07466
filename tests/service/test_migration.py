"""Flows move under traffic, and no packet of theirs is lost or meets old state."""

import time
from collections import Counter
from contextlib import closing
from functools import partial
from itertools import count
from threading import Event

import pytest

from nfweave.models.flow_pages import PAGE
from nfweave.models.flows import FlowRecord
from nfweave.orchestrator.service.mediator import ApplyError, Mediator, emptying, holding
from nfweave.orchestrator.service.mediator.emptying import working_paths
from nfweave.southbound.simulated import SimulatedDriver
from tests.service.test_mediator_changes import FIRST, MOVED, PLAIN, SCENARIO, SECOND, SPLIT, THIRD
from tests.southbound.deployments import Rig, deployed, follows, packet, route

UNEVEN = deployed(route("abc", *FIRST, share=0.25), route("adc", *SECOND, share=0.75))
MOVES = {
    "whole": (PLAIN, MOVED),
    "one function": (PLAIN, deployed(route("abc", FIRST[0], THIRD[1]))),
    "another kind": (PLAIN, deployed(route("abc", *THIRD))),
    "split": (PLAIN, SPLIT),
    "shift": (SPLIT, UNEVEN),
    "join": (SPLIT, PLAIN),
}
moves = pytest.mark.parametrize(("old", "new"), MOVES.values(), ids=MOVES)


def flow(number):
    return packet()._replace(src_port=2000 + number)


class Talk:
    """Before each call, a new flow opens, and every flow sends a packet and gets a reply to any that has come out."""

    def __init__(self, old):
        self.rig = Rig(SCENARIO)
        self.rig.mediator.apply("web", old)
        self.sent, self.outside, self.lost, self.held = Counter(), {}, [], 0
        self._numbers = count()
        for _ in range(8):
            self()

    def __call__(self, part=None, call=None, finished=False):
        if finished:
            return
        self.sent[flow(next(self._numbers))] = 0
        for key in self.sent:
            self.send("a", key, key)
            if key in self.outside:
                self.send("c", self.outside[key].mirrored(), key)

    def send(self, site, sent, key):
        journey = self.rig.driver.send(site, sent)
        self.sent[key] += 1
        self.held += journey.held
        self.lost += [journey.lost] * bool(journey.lost)
        if site == "a" and journey.packet:
            assert self.outside.setdefault(key, journey.packet) == journey.packet

    def counted(self, function):
        """The packets of each flow that the instances which now serve it know of."""
        held, found = self.rig.everything(), {}
        for key in self.sent:
            steps = self.rig.driver.send("a", key).tasks
            ((device, name),) = (
                (device, task.instance) for device, task in steps if task.instance.startswith(function)
            )
            found[key] = held[device][2][name, "web"][key].state["packets"]
        return found

    def migrations(self):
        return [each.detail for each in self.rig.look().notices if each.kind == "migrated"]


@moves
@pytest.mark.parametrize("function", ["firewall", "nat"])
def test_every_packet_is_run_once_on_its_flows_latest_state(old, new, function):
    talk = Talk(old)
    with talk.rig.driver.watching(talk):
        talk.rig.mediator.apply("web", new)
    released = talk.rig.driver.released()
    assert talk.lost == [each.lost for each in released if each.lost] == []
    assert talk.counted(function) == talk.sent
    (told,) = talk.migrations()
    assert told["packets_held"] == talk.held == len(released) > 0
    assert (told["packets_dropped"], told["in_order"]) == (0, True)


def test_a_source_forgets_the_flows_that_left_it():
    talk = Talk(PLAIN)
    talk.rig.mediator.apply("web", SPLIT)
    held = talk.rig.everything()
    stayed, left = (held[name.partition("@")[2]][2][name, "web"].keys() for name in (FIRST[0], SECOND[0]))
    assert stayed
    assert left
    assert sorted([*stayed, *left]) == sorted(talk.sent)
    assert talk.migrations()[0]["flows"] == len(left)


def test_a_stale_record_gives_way_to_a_flow_that_comes_back():
    talk = Talk(SPLIT)
    key = next(each for each in talk.sent if each.flow_hash() >= 1 << 15)
    stale = FlowRecord(key, key.flow_hash(), 10**6, {"address": "203.0.113.1", "port": 9})
    talk.rig.driver.device("server-b-1").migrate(1, FIRST[1], "web", [stale])
    talk.rig.mediator.apply("web", PLAIN)
    assert talk.rig.driver.send("a", key).packet == talk.outside[key]


def straggling(talk, times):
    """A switch whose cache sends a packet down the old path whenever the mediator looks, so many times."""
    ((path, _),) = (each for each in working_paths(talk.rig.mediator.layout("web")).items() if each[1] == "a")
    left = count(times, -1)

    def straggle(part, call, finished):
        if (part, call, finished) == ("device:server-a-1", "passage", True) and next(left) > 0:
            talk.sent[flow(0)] += 1
            assert not talk.rig.driver._fabric.carry("web", "a", path, flow(0), reverse=False).lost

    return talk.rig.driver.watching(straggle)


def test_the_release_waits_until_the_old_path_is_still():
    talk = Talk(PLAIN)
    with straggling(talk, 5):
        talk.rig.mediator.apply("web", MOVED)
    assert talk.counted("nat") == talk.sent
    assert talk.migrations()[0]["in_order"]


def test_a_path_that_never_empties_ends_the_wait_and_is_reported(monkeypatch):
    monkeypatch.setattr(emptying, "PATIENCE_SECONDS", 0.01)
    talk = Talk(PLAIN)
    with straggling(talk, 10**9):
        talk.rig.mediator.apply("web", MOVED)
    assert follows(talk.rig.driver, "web", MOVED)
    assert not talk.migrations()[0]["in_order"]


def test_order_is_not_promised_if_one_direction_has_nowhere_to_wait(monkeypatch):
    monkeypatch.setattr(holding, "can_hold", lambda device: device.name == "server-d-1")
    talk = Talk(PLAIN)
    talk.rig.mediator.apply("web", deployed(route("adc", "firewall@server-d-1", "nat@server-d-2")))
    assert not talk.migrations()[0]["in_order"]


def test_the_source_carries_on_wherever_the_target_dies():
    undone = 0
    for step in count():
        talk, steps = Talk(PLAIN), count()

        def die(part, _, finished, talk=talk, steps=steps, step=step):
            if part == "device:server-d-1" and not finished and next(steps) == step:
                talk.rig.driver.set_faults({part: "down"})

        try:
            with talk.rig.driver.watching(die):
                talk.rig.mediator.apply("web", MOVED)
            break
        except ApplyError:
            undone += 1
        talk()
        assert follows(talk.rig.driver, "web", PLAIN)
        talk.rig.look({})
        assert (talk.lost, talk.counted("nat"), talk.migrations()) == ([], talk.sent, [])
    assert undone >= 8


def test_packets_that_waited_get_through_when_a_move_is_undone():
    talk = Talk(PLAIN)

    def fail(part, call, finished):
        talk(finished=finished)
        if (part, call) == ("device:server-a-1", "passage"):
            raise TimeoutError

    with talk.rig.driver.watching(fail), pytest.raises(ApplyError):
        talk.rig.mediator.apply("web", MOVED)
    released = talk.rig.driver.released()
    assert (len(released), talk.lost, {each.lost for each in released}) == (talk.held, [], {None})


def test_a_failover_holds_nothing():
    talk = Talk(PLAIN)
    with talk.rig.driver.watching(talk):
        talk.rig.mediator.apply("web", MOVED, urgent=True)
    assert (talk.held, talk.migrations()) == (0, [])


def test_most_changes_are_caught_up_before_packets_wait():
    rig = Rig(SCENARIO)
    old, new = (deployed(route("abc", f"monitor@server-b-{number}")) for number in (1, 2))
    rig.mediator.apply("web", old)
    source, target, versions, last = *map(rig.driver.device, ("server-b-1", "server-b-2")), count(1), []
    busy = iter((2 * PAGE, 3000, 1500, 10))

    def touch(number):
        version = next(versions)
        source.migrate(1, "monitor@server-b-1", "web", [FlowRecord(flow(n), 0, version, {}) for n in range(number)])

    def migrate(*arguments, real=target.migrate):
        real(*arguments)
        last.append((len(arguments[3]), bool(target.chains["web"].hold)))
        touch(next(busy, 5))

    touch(next(busy))
    target.migrate = migrate
    rig.mediator.apply("web", new)
    assert last == [(2 * PAGE, False), (3000, False), (1500, False), (10, False), (5, True)]


def test_chains_that_move_to_one_device_together_take_turns_to_hold():
    driver, numbers = SimulatedDriver(SCENARIO), range(1, 5)
    driver.concurrent = True
    target = driver.device("server-d-1")

    def slowly(token, name, config, real=target.configure):
        real(token, name, config)
        if config and config.hold:
            counts.append(sum(bool(each.hold) for each in target.chains.copy().values()))
            time.sleep(0.02)

    counts, target.configure = [], slowly
    with closing(Mediator(SCENARIO, driver, Event())) as mediator:
        mediator.take_over(1, {f"web-{n}": deployed(route("abc", *FIRST), number=n) for n in numbers}, [])
        moved = {f"web-{n}": deployed(route("adc", *SECOND), number=n) for n in numbers}
        for each in [mediator.start(partial(mediator.apply, *each), "change") for each in moved.items()]:
            each.result()
    assert counts == [1] * len(numbers)
    assert all(follows(driver, *each) for each in moved.items())


@pytest.mark.parametrize("busy", [False, True])
def test_a_hold_that_would_overflow_its_queue_runs_out_first(busy, monkeypatch):
    """The queue has room for next to nothing, which is enough only while the chain is idle."""
    monkeypatch.setattr(holding, "SAMPLE_SECONDS", 0)
    monkeypatch.setattr("nfweave.southbound.simulated.holds.ROOM", 1)
    talk = Talk(PLAIN)
    target = talk.rig.driver.device("server-d-1")
    target.passage = lambda chain, real=target.passage: real(chain)._replace(room=1e-6)
    with talk.rig.driver.watching(lambda *call: busy and talk.send("a", flow(0), flow(0))):
        talk.rig.mediator.apply("web", MOVED)
    (told,) = talk.migrations()
    assert (talk.lost, told["packets_dropped"], told["in_order"]) == ([], 0, not busy)
