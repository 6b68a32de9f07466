"""Whatever happens in whatever order, a healthy network ends up running exactly what was accepted."""

from contextlib import suppress
from itertools import count

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, rule

from nfweave.orchestrator.service.mediator import ApplyError
from nfweave.orchestrator.service.mediator.watch import PROBES
from tests.service.test_mediator_changes import Crash, check_holds, sizes
from tests.southbound.deployments import Rig, deployed, follows, network, packet, route, walk

SCENARIO = network()
WALKS = [
    ("abc", "firewall@server-a-1", "nat@server-b-1"),
    ("abc", "firewall@fpga-b-1", "nat@fpga-b-1"),
    ("adc", "firewall@server-d-1", "nat@server-c-1"),
    ("adcb", "firewall@server-a-2", "nat@server-d-2"),
    ("abad", "firewall@server-b-2", "nat@server-a-3"),
]
PARTS = [
    "site:a",
    "site:b",
    "site:c",
    "link:a-b",
    *sorted({f"device:{each.partition('@')[2]}" for _, *names in WALKS for each in names}),
]
numbers = st.integers(1, 3)


@st.composite
def deployments(draw):
    first, second = draw(st.permutations(WALKS))[:2]
    routes = draw(
        st.sampled_from(
            [
                [route(*first)],
                [route(*first, backup=walk(*second))],
                [route(*first, share=0.3), route(*second, share=0.7)],
            ]
        )
    )
    terms = {"allow": draw(st.sampled_from([(443,), (443, 25)])), "reverse_rate": draw(st.sampled_from([0, None]))}
    number = draw(numbers)
    return f"chain-{number}", deployed(*routes, number=number, **terms) if draw(st.integers(0, 4)) else None


class Network(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.rig, self.running, self.tokens = Rig(SCENARIO), {}, count(2)
        self.sound = True

    def apply(self, name, new, urgent=False):
        self.rig.mediator.apply(name, new, urgent=urgent)
        self.running = {key: each for key, each in (self.running | {name: new}).items() if each}

    @rule(change=deployments(), urgent=st.booleans())
    def change(self, change, urgent):
        try:
            self.apply(*change, urgent)
        except ApplyError:
            assert change[1] is not None
            assert not self.sound

    @rule(change=deployments(), nth=st.integers(1, 30), after=st.booleans())
    def change_with_a_failing_call(self, change, nth, after):
        before, failed = self.sound and self.rig.everything(), True
        with self.rig.driver.failing(nth, after=after), suppress(ApplyError):
            self.apply(*change)
            failed = False
        if failed and self.sound:
            old = self.running.get(change[0])
            check_holds(self.rig.everything(), before, spare_records=old and old.routes[0].backup)
        self.rig.look()

    @rule(change=deployments(), nth=st.integers(0, 60))
    def crash(self, change, nth):
        steps = count()

        def stop(*_):
            if next(steps) == nth:
                raise Crash

        with self.rig.driver.watching(stop), suppress(Crash, ApplyError):
            self.apply(*change)
        self.rig.take_over(next(self.tokens), self.running)

    @rule(faults=st.dictionaries(st.sampled_from(PARTS), st.sampled_from(["down", "refuse", "reboot"]), max_size=2))
    def fail(self, faults):
        self.rig.driver.set_faults(faults)
        self.sound = False

    @rule(site=st.sampled_from("abcd"), number=numbers)
    def drift(self, site, number):
        self.rig.driver.switch(site).hold(f"chain-{number}", None)
        self.sound = False

    @rule(number=numbers, port=st.sampled_from([443, 25, 23]), far=st.integers(0, 5))
    def send(self, number, port, far):
        journey = self.rig.driver.send("a", packet(port, number, far))
        if port == 23:
            assert journey.lost
        elif port == 443 and self.sound:
            assert (journey.lost is None) == (f"chain-{number}" in self.running)

    @rule(probe=st.booleans())
    def look(self, probe):
        probes = self.rig.look(probe=probe).probes
        assert probes.keys() == (self.running.keys() if probe else set())
        for name, (sent, latencies) in probes.items():
            journeys = [*self.rig.driver.trace(name), *self.rig.driver.trace(name, reverse=True)]
            assert len(latencies) == PROBES * sum(each.lost is None for each in journeys) <= sent

    @rule()
    def heal(self):
        self.rig.look({})
        for name in self.rig.mediator.left().culprits:  # it stays on its backup until it is placed again
            self.rig.mediator.apply(name, None)
            self.rig.mediator.apply(name, self.running[name])
        seen = self.rig.look(probe=True)
        assert not seen.down
        assert {name for name, each in seen.probes.items() if len(each.latencies_us) == each.sent} == set(self.running)
        assert all(follows(self.rig.driver, name, each) for name, each in self.running.items())
        fresh = Rig(SCENARIO)
        for name, each in self.running.items():
            fresh.mediator.apply(name, each)
        assert sizes(self.rig.everything()) == sizes(fresh.everything())
        assert seen.instances == fresh.look(probe=True).instances
        self.sound = True

    def teardown(self):
        self.heal()


TestNetwork = Network.TestCase
TestNetwork.settings = settings(max_examples=100, stateful_step_count=30)
