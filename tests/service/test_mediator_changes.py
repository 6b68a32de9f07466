"""Changes are made before anything is broken, and one that fails at any step leaves every device as it was."""

from itertools import count

import pytest

from nfweave.models.drivers import RefusedError
from nfweave.models.holdings import Steering
from nfweave.orchestrator.service.mediator import ApplyError, ReplacedError
from tests.southbound.deployments import Rig, deployed, detour, follows, network, packet, route, walk

SCENARIO = network()
FIRST = ("firewall@server-a-1", "nat@server-b-1")
SECOND = ("firewall@server-d-1", "nat@server-d-1")
THIRD = ("firewall@fpga-b-1", "nat@server-c-1")
PLAIN = deployed(route("abc", *FIRST))
MOVED = deployed(route("adc", *SECOND))
PROTECTED = deployed(route("abc", *FIRST, backup=walk("adc", *SECOND), detours=[detour("a-b", "adcb")]))
SPLIT = deployed(route("abc", *FIRST, share=0.5), route("adc", *SECOND, share=0.5))
NEIGHBOUR = deployed(route("abc", FIRST[0], THIRD[1]), number=2)
PACKETS = [packet(port, far=far) for port in (443, 25) for far in range(4)]

CHANGES = {
    "create": (None, PLAIN),
    "create protected": (None, PROTECTED),
    "rate": (PLAIN, deployed(route("abc", *FIRST), rate="2Gbps")),
    "rules": (PLAIN, deployed(route("abc", *FIRST), allow=[443])),
    "rules on two devices": (PROTECTED, deployed(*PROTECTED.routes, allow=[443])),
    "reroute": (PLAIN, deployed(route("adcbc", *FIRST))),
    "move": (PLAIN, MOVED),
    "move to another kind": (PLAIN, deployed(route("abc", *THIRD))),
    "move with new rules": (PLAIN, deployed(*MOVED.routes, allow=[443])),
    "new exit": (PLAIN, deployed(route("ab", *FIRST))),
    "one way": (PLAIN, deployed(route("abc", *FIRST), reverse_rate=0)),
    "add a function": (PLAIN, deployed(route("abc", "monitor@server-a-2", *FIRST))),
    "protect": (PLAIN, PROTECTED),
    "swap with the backup": (PROTECTED, deployed(route("adc", *SECOND, backup=walk("abc", *FIRST)))),
    "split": (PLAIN, SPLIT),
    "join": (SPLIT, MOVED),
    "delete": (PROTECTED, None),
}
changes = pytest.mark.parametrize(("old", "new"), CHANGES.values(), ids=CHANGES)


def running(old):
    """The chain `web`, with flows, beside a neighbour that shares instances with it."""
    rig = Rig(SCENARIO)
    rig.mediator.apply("neighbour", NEIGHBOUR)
    rig.mediator.apply("web", old)
    for each in (*PACKETS, packet(number=2)):
        rig.driver.send("a", each)
    return rig


def outcome(old, new):
    """The calls that a change makes when none fails, and what it leaves."""
    rig = running(old)
    with rig.calls() as calls:
        rig.mediator.apply("web", new)
    return calls, rig.everything()


def flows_by_function(rig):
    """The records of `web` on its working routes."""
    held = rig.everything()
    working = {(device, task.instance) for each in rig.driver.trace("web") for device, task in each.tasks}
    found = {}
    for device, name in working:
        for key, record in held[device][2].get((name, "web"), {}).items():
            found[name.partition("@")[0], key] = record
    return found


def check_holds(found, wanted, *, spare_records):
    """With `spare_records`, a device may also have copies of flows that are served elsewhere."""
    if not spare_records:
        assert found == wanted
    assert {name: each[:2] if "-" in name else each for name, each in found.items()} == {
        name: each[:2] if "-" in name else each for name, each in wanted.items()
    }
    for name in (name for name in wanted if "-" in name):
        assert all(flows.items() <= found[name][2][owner].items() for owner, flows in wanted[name][2].items())


@changes
@pytest.mark.parametrize("after", [False, True], ids=["before", "after"])
def test_a_call_that_fails_at_each_step_leaves_every_device_as_it_was(old, new, after):
    calls, done = outcome(old, new)
    refused = []
    for step, (_, part) in enumerate(calls, 1):
        rig = running(old)
        before, failure = rig.everything(), None
        with rig.driver.failing(step, after=after):
            try:
                rig.mediator.apply("web", new)
            except ApplyError as error:
                failure = error
        refused.append(failure is not None)
        if failure:
            assert (failure.part, failure.transient) == (part, True)
            check_holds(rig.everything(), before, spare_records=old is PROTECTED)
            assert not rig.look().notices
            check_holds(rig.everything(), before, spare_records=old is PROTECTED)
            rig.mediator.apply("web", new)
            assert follows(rig.driver, "web", new)
        else:
            assert new is None or follows(rig.driver, "web", new)
            rig.look()
            check_holds(rig.everything(), done, spare_records=new is SPLIT or (new and new.routes[0].backup))
    # Only what follows the last read-back and the release may fail without undoing the change.
    assert refused == sorted(refused, reverse=True)
    clearing = {
        "passage",
        "steer",
        "configure",
        "destruct",
        *(("get_state", "migrate") if new in (SPLIT, None) else ()),
    }
    assert {call for call, _ in calls[sum(refused) :]} <= clearing
    assert new or not any(refused)


@changes
def test_a_part_that_dies_at_each_step_is_repaired_when_it_returns(old, new):
    calls, done = outcome(old, new)
    for step, (_, part) in enumerate(calls):
        rig = running(old)
        wanted, steps, now = rig.everything(), count(), old

        def die(_, __, finished, rig=rig, steps=steps, step=step, part=part):
            if finished and next(steps) == step:
                rig.driver.set_faults({part: "down"})

        with rig.driver.watching(die):
            try:
                rig.mediator.apply("web", new)
                wanted, now = done, new
            except ApplyError:
                pass
        down = rig.look().down
        assert part in down
        route = now and now.routes[0]
        if route and route.backup and (left := down & {f"device:{each.split('@')[1]}" for each in route.instances}):
            assert not rig.look({}).down
            assert rig.mediator.left().shunned == left, "it stays on its backup until it is placed again"
            assert rig.driver.trace("web")[0].instances == list(route.backup.instances)
            continue
        assert not rig.look({}).down
        check_holds(rig.everything(), wanted, spare_records=True)


class Crash(BaseException):
    pass


@changes
@pytest.mark.parametrize("keeps", ["old", "new"])
def test_a_crash_at_each_step_is_put_right_by_the_next_holder(old, new, keeps):
    calls, _ = outcome(old, new)
    wanted = old if keeps == "old" else new
    reference = running(wanted).everything()
    for step in range(len(calls)):
        rig, steps = running(old), count()
        web = {key: record for key, record in flows_by_function(rig).items() if key[1].dst_port == 443}

        def crash(_, __, finished, steps=steps, step=step):
            if finished and next(steps) == step:
                raise Crash

        with rig.driver.watching(crash), pytest.raises(Crash):
            rig.mediator.apply("web", new)
        rig.take_over(2, {"neighbour": NEIGHBOUR} | ({"web": wanted} if wanted else {}))
        assert follows(rig.driver, "web", wanted) if wanted else not rig.driver.trace("web")
        assert sizes(rig.everything()) == sizes(reference)
        if old and new:
            assert web.items() <= flows_by_function(rig).items()


def sizes(held):
    """What is held, whatever the path ids."""
    return {
        name: (
            each[0],
            {chain: (config.roles, len(config.paths), config.tentative) for chain, config in each[1].items()},
        )
        if isinstance(each, tuple)
        else {chain: steering.entries for chain, steering in each.items()}
        for name, each in held.items()
    }


@pytest.mark.parametrize(("old", "new"), [each for each in CHANGES.values() if all(each)])
def test_a_whole_path_stands_after_every_call_and_flows_keep_their_state(old, new):
    rig, losses = running(old), []
    web = {key: record for key, record in flows_by_function(rig).items() if key[1].dst_port == 443}

    def trace(*_):
        for reverse in (False, True)[: 1 + bool(new.chain.rate_back)]:
            losses.extend([each.lost for each in rig.driver.trace("web", reverse=reverse)] or ["no classifier"])

    with rig.driver.watching(trace):
        rig.mediator.apply("web", new)
    assert set(losses) == {None}
    assert web
    assert web.items() <= flows_by_function(rig).items()
    assert sizes(rig.everything()) == sizes(running(new).everything())


@pytest.mark.parametrize("fails", [False, True])
def test_flows_that_open_during_a_move_end_up_where_the_traffic_does(fails):
    calls, _ = outcome(PLAIN, MOVED)
    last_read = max(step for step, (call, _) in enumerate(calls, 1) if call == "get_state")
    rig, opened, numbers = running(PLAIN), [], count(10)

    def open_one(_, __, finished):
        if not finished and len(opened) < last_read:
            opened.append(packet(far=next(numbers)))
            assert rig.driver.send("a", opened[-1]).lost is None

    with rig.driver.watching(open_one), rig.driver.failing(last_read + 2 if fails else 0):
        try:
            rig.mediator.apply("web", MOVED)
        except ApplyError:
            assert fails
    assert follows(rig.driver, "web", PLAIN if fails else MOVED)
    assert {(function, each) for function in ("firewall", "nat") for each in opened} <= flows_by_function(rig).keys()


@pytest.mark.parametrize("new", [MOVED, SPLIT, deployed(route("abc", *THIRD))])
def test_replies_to_earlier_flows_are_still_translated_after_a_move(new):
    rig = running(PLAIN)
    replies = [rig.driver.send("a", each).packet.mirrored() for each in PACKETS]
    rig.mediator.apply("web", new)
    assert [rig.driver.send("c", each).packet for each in replies] == [each.mirrored() for each in PACKETS]


def test_a_change_of_rules_only_configures_and_ends_the_denied_flows():
    rig = running(PLAIN)
    with rig.calls() as calls:
        rig.mediator.apply("web", CHANGES["rules"][1])
    assert set(calls) == {("configure", "device:server-a-1"), ("get_state", "device:server-a-1")}
    assert {key.dst_port for function, key in flows_by_function(rig) if function == "firewall"} == {443}
    assert [rig.driver.send("a", packet(port)).lost is None for port in (443, 25)] == [True, False]


def test_an_equal_deployment_is_no_call():
    rig = running(PROTECTED)
    with rig.calls() as calls:
        rig.mediator.apply("web", deployed(*PROTECTED.routes, max_latency="1s"))
        rig.mediator.apply("never made", None)
    assert calls == []


def test_deleting_every_chain_leaves_only_foreign_rules():
    rig = running(PROTECTED)
    rig.driver.switch("a").foreign.append("someone else's")
    for name in ("web", "neighbour"):
        rig.mediator.apply(name, None)
    assert (rig.everything(), rig.driver.switch("a").foreign) == ({}, ["someone else's"])


def test_a_deletion_succeeds_with_dead_parts_and_is_finished_when_they_return():
    rig = running(PROTECTED)
    rig.driver.set_faults({"site:a": "down", "device:server-d-1": "down", "site:c": "refuse"})
    rig.mediator.apply("web", None)
    rig.look({})
    assert rig.everything() == running(None).everything()


def test_failover_needs_neither_the_dead_device_nor_a_new_backup():
    rig = running(PLAIN)
    rig.mediator.apply("web", PROTECTED)
    flows = flows_by_function(rig)
    rig.look({"device:server-b-1": "down"})
    assert rig.arrived() == 1
    rig.look({"device:server-b-1": "down", "device:fpga-b-1": "down"})
    new = deployed(route("adc", *SECOND, backup=walk("abc", *THIRD)))
    with rig.calls() as calls:
        rig.mediator.apply("web", new, urgent=True)
    assert not {part for _, part in calls} & {"device:server-b-1", "device:fpga-b-1"}
    assert rig.arrived() == 1
    rig.look({})
    assert flows_by_function(rig) == flows
    assert follows(rig.driver, "web", new)
    assert "server-b-1" not in rig.everything()


def test_failover_to_a_third_place_takes_the_state_from_the_backup():
    rig = running(PLAIN)
    rig.mediator.apply("web", PROTECTED)
    flows = flows_by_function(rig)
    rig.driver.set_faults({"device:server-a-1": "down", "device:server-b-1": "down"})
    rig.mediator.apply("web", deployed(route("abc", *THIRD)), urgent=True)
    rig.look({})
    assert flows_by_function(rig) == flows


def test_failover_fails_if_the_new_route_cannot_be_built():
    rig = running(PLAIN)
    rig.driver.set_faults({"device:server-d-1": "down"})
    with pytest.raises(ApplyError, match="server-d-1"):
        rig.mediator.apply("web", MOVED, urgent=True)
    assert follows(rig.driver, "web", PLAIN)


def test_failover_never_promotes_a_backup_that_missed_a_change_of_rules():
    rig = running(PROTECTED)
    rig.look({"device:server-d-1": "refuse"})
    rig.mediator.apply("web", deployed(*PROTECTED.routes, allow=[443]), urgent=True)
    with pytest.raises(ApplyError, match="device:server-d-1: it does not hold"):
        rig.mediator.apply("web", deployed(*MOVED.routes, allow=[443]), urgent=True)


def fill(rig):
    switch = rig.driver.switch("d")
    switch.foreign += ["someone else's"] * 3
    switch.table_size = 4


def lie(rig):
    rig.driver.switch("d").steer = lambda *_: None


def lie_about_classifiers(rig):
    switch = rig.driver.switch("a")
    steer = switch.steer
    switch.steer = lambda token, chain, new: steer(token, chain, Steering(new.paths, switch.chains[chain].classifiers))


def break_down(rig):
    rig.driver.switch("d").steer = lambda *args: args[2] and 1 / 0


@pytest.mark.parametrize(
    ("spoil", "new", "message"),
    [
        (fill, MOVED, "site:d: its table is full"),
        (lie, MOVED, "site:d: it does not hold what it was given"),
        (lie_about_classifiers, MOVED, "site:a: it does not hold what it was given"),
        (break_down, MOVED, "site:d: its driver failed with ZeroDivisionError"),
        (lambda rig: rig.driver.set_faults({"site:c": "refuse"}), MOVED, "site:c: it refuses every write"),
        (id, deployed(route("abc", "ids@fpga-b-1")), "device:fpga-b-1: it cannot run 'ids'"),
        (id, deployed(route("abc", "nat@fpga-b-1", "sqli_detector@fpga-b-1")), "device:fpga-b-1: it would need 142472"),
        (id, deployed(route("abc", "nat@server-b-5")), "device:server-b-5: the scenario has no such device"),
        (id, deployed(route("abc", "nat@server-d-1")), "site:a: a walk does not reach its instances"),
    ],
)
def test_a_lasting_failure_says_where_and_why(spoil, new, message):
    rig = running(PLAIN)
    before = rig.everything()
    spoil(rig)
    with pytest.raises(ApplyError, match=f"^{message}") as caught:
        rig.mediator.apply("web", new)
    assert not caught.value.transient
    assert rig.everything() == before
    assert not rig.look().down


def test_no_packet_is_sent_down_a_path_that_a_switch_accepted_and_dropped():
    rig, losses = running(PLAIN), set()
    lie(rig)
    with rig.driver.watching(lambda *_: losses.add(rig.driver.trace("web")[0].lost)), pytest.raises(ApplyError):
        rig.mediator.apply("web", MOVED)
    assert losses == {None}


def test_a_refusal_that_an_unseen_reboot_caused_is_transient():
    rig = running(PLAIN)
    rig.driver.set_faults({"device:server-a-1": "reboot"})
    with pytest.raises(ApplyError) as caught:
        rig.mediator.apply("web", CHANGES["rules"][1])
    assert isinstance(caught.value.__cause__, RefusedError)
    assert caught.value.transient
    rig.look()
    rig.mediator.apply("web", CHANGES["rules"][1])
    assert rig.arrived() == 1


def test_a_change_reads_only_its_own_chain():
    rig, asked = running(PLAIN), []
    for part in (rig.driver.switch("a"), rig.driver.device("server-a-1")):
        part.get_state = lambda chains=None, read=part.get_state, **keys: asked.append(chains) or read(chains, **keys)
    rig.mediator.apply("web", MOVED)
    assert asked
    assert all(chains == ["web"] for chains in asked)


def test_a_replaced_holder_writes_nothing_more():
    rig = running(PLAIN)
    former = rig.mediator
    rig.take_over(2, {"web": PLAIN})
    before = rig.everything()
    with pytest.raises(ReplacedError, match="token 2"):
        former.apply("web", deployed(route("ab", "nat@server-b-1")))
    with rig.calls() as calls:
        for call in (lambda: former.apply("web", None), lambda: former.fix([]), lambda: former.observe(probe=False)):
            with pytest.raises(ReplacedError):
                call()
    assert (calls, rig.everything()) == ([], before)
    former.take_over(3, {}, [])
    assert rig.everything() == {}
