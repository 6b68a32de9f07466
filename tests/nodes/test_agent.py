"""The real agent and node, reached over TLS."""

from contextlib import ExitStack

import pytest
from scapy.layers.inet import IP, UDP

from nfweave.orchestrator.service.mediator import Mediator
from nfweave.southbound.contract import DEVICE_CHECKS
from nfweave.southbound.simulated import SimulatedDriver
from tests.nodes.agents import keys_fixture, reach, serve  # noqa: F401
from tests.nodes.servers import WEB, frame, kill, send, server
from tests.southbound.deployments import deployed, network, route
from tests.waiting import until


class ServerBench:
    def __init__(self, keys, name="one", functions=None):
        self.keys, self.name = keys, name
        self.device = server(capacity={"cores": 2})
        self.agent = serve(self.device, keys, name)
        self.part = reach(self.agent.address, keys, name, functions)

    def reboot(self):
        self.connect(False)
        self.device.close()
        self.device = server(capacity={"cores": 2})
        self.connect(True)

    def connect(self, connected):
        if connected:
            self.agent = serve(self.device, self.keys, self.name, self.agent.address)
            self.part.connect()
        else:
            self.agent.close()

    def cause_event(self):
        kill(self.device)
        until(lambda: self.part.inspect()["processes"][0]["restarts"])

    def passes(self, chain, path, packet):
        return bool(send(self.device, path, frame(packet)))

    def close(self):
        for each in (self.part, self.agent, self.device):
            each.close()


@pytest.fixture
def benches(keys):
    with ExitStack() as stack:

        def make(*arguments):
            stack.callback((made := ServerBench(keys, *arguments)).close)
            return made

        yield make


@pytest.mark.parametrize("check", DEVICE_CHECKS)
def test_a_server_keeps_the_contract(check, benches):
    check(benches())


class RealServers(SimulatedDriver):
    """Simulated switches, with real devices."""

    def __init__(self, scenario, real):
        super().__init__(scenario)
        self.real = real

    def device(self, name):
        return self.real[name].part


@pytest.fixture
def two(benches):
    scenario = network()
    real = {"server-a-1": benches("one", scenario.functions), "server-b-1": benches("two", scenario.functions)}
    mediator = Mediator(scenario, RealServers(scenario, real))
    mediator.take_over(1, {}, [])
    return mediator, *real.values()


def on(device):
    return deployed(route("abc", f"firewall@{device}", f"nat@{device}"))


def through(bench, key, *, reverse=False):
    """The key of the packet that leaves, at whichever position the chain's path visits the device."""
    paths = bench.part.get_state().chains["chain-1"].paths
    ((path, position),) = ((path, visit.position) for path, (visit,) in paths.items() if visit.reverse == reverse)
    left = send(bench.device, path, frame(key), position=position)
    return [key._replace(src=p[IP].src, dst=p[IP].dst, src_port=p[UDP].sport, dst_port=p[UDP].dport) for p in left]


def test_the_mediator_moves_flows_between_two_agents(two):
    mediator, first, second = two
    mediator.apply("chain-1", on("server-a-1"))
    inside = [WEB._replace(src=WEB.src + number) for number in range(3)]
    outside = [through(first, each)[0] for each in inside]
    assert len({each.src_port for each in outside}) == 3
    mediator.apply("chain-1", on("server-b-1"))
    assert first.part.get_state()[:2] == ({}, {})
    for sent, translated in zip(inside[::-1], outside[::-1], strict=True):
        assert [reply.dst for reply in through(second, translated.mirrored(), reverse=True)] == [str(sent.src)]
        assert through(second, sent) == [translated]
    assert through(second, outside[0].mirrored()._replace(dst_port=9), reverse=True) == []
    assert [(each.kind, each.detail["flows"]) for each in mediator.observe(probe=False).notices] == [("migrated", 3)]


def test_the_mediator_learns_that_a_crash_lost_the_flows(two):
    mediator, first, _ = two
    mediator.apply("chain-1", on("server-a-1"))
    mediator.observe(probe=False)
    (outside,), held = through(first, WEB), first.part.get_state()
    first.cause_event()
    rebooted, lost = mediator.observe(probe=False).notices
    assert (rebooted.kind, rebooted.source) == ("rebooted", "device:server-a-1")
    assert (lost.kind, lost.detail["instances"]) == ("lost_contact", sorted(held.instances))
    assert through(first, outside.mirrored(), reverse=True) == []
    assert through(first, WEB) == [outside]
    assert len(first.part.get_state(flows_since=held.mark).flows) == 2
