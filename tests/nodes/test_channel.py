"""The agent and its driver, with a simulated device behind them: the channel serves any kind."""

import random
import socket
import ssl
import stat
import struct
import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from ipaddress import ip_address
from pathlib import Path

import pytest

from nfweave.models.agents import channel, messages
from nfweave.models.catalogue import catalogue
from nfweave.models.devices import Function
from nfweave.models.drivers import DriverError, RefusedError, UnreachableError
from nfweave.models.errors import BadValueError, InputError
from nfweave.models.flow_pages import PAGE
from nfweave.models.flows import FlowKey, FlowRecord
from nfweave.models.holdings import InstanceSpec
from nfweave.models.keys import make_keys
from nfweave.models.rules import FirewallConfig, NatConfig
from nfweave.models.tls import Tls, identity
from nfweave.nodes.agent import server
from nfweave.nodes.agent.calls import Calls
from nfweave.nodes.agent.listening import Listener
from nfweave.southbound.agent import AgentDevice
from nfweave.southbound.contract import DEVICE_CHECKS
from tests.nodes.agents import keys_fixture, reach, serve  # noqa: F401
from tests.nodes.configs import branch, config_of
from tests.southbound.benches import DeviceBench
from tests.southbound.deployments import network
from tests.waiting import until

SCENARIO = network()
MONITOR = InstanceSpec("monitor", "monitor")


class RemoteBench(DeviceBench):
    def __init__(self, keys):
        super().__init__(SCENARIO)
        self.keys, self.agent = keys, serve(self.real, keys)
        self.part = reach(self.agent.address, keys)

    def connect(self, connected):
        if connected:
            self.agent = serve(self.real, self.keys, address=self.agent.address)
            self.part.connect()
        else:
            self.agent.close()


@pytest.fixture
def remote(keys):
    bench = RemoteBench(keys)
    yield bench
    bench.part.close()
    bench.agent.close()


@pytest.fixture
def short_folder():
    """A socket's path must be short."""
    with tempfile.TemporaryDirectory() as folder:
        yield Path(folder)


def dial(remote, tls=None):
    stream = socket.create_connection(channel.endpoint(remote.agent.address)[1:], 60)
    return tls.wrap_socket(stream, server_hostname=identity("agent", "one")) if tls else stream


@pytest.mark.parametrize("check", DEVICE_CHECKS)
def test_the_contract_holds_across_it(check, remote):
    check(remote)


def test_holdings_come_back_equal(remote):
    settings = {
        "firewall": FirewallConfig.model_validate({"rules": [{"action": "allow", "src": "::/0", "dst_port": "1-9"}]}),
        "nat": NatConfig.model_validate({"public": "203.0.113.0/30"}),
        "ids": {"patterns": ['"µ\\', {"n": 1.5, "on": True}]},
    }
    config = config_of(*settings, "monitor", settings=settings, branches=[branch("ids", "suspect", "monitor")])
    for name in config.roles:
        remote.part.deploy(1, InstanceSpec(name, name))
    remote.part.configure(1, "wéb <1>", config)
    assert remote.part.get_state().chains == remote.real.chains == {"wéb <1>": config}


def test_declarations_come_back_equal():
    for function in catalogue().functions.values():
        assert Function.model_validate(function.model_dump(mode="json")) == function


def test_many_records_cross_in_pages(remote, monkeypatch):
    monkeypatch.setattr(channel, "MAX_FRAME", 600_000)
    ends = [("10.0.0.1", "198.51.100.1"), ("2001:db8::1", "::ffff:1.2.3.4")]
    flows = [FlowKey(*map(ip_address, ends[port % 2]), 6, port, 80) for port in range(3 * PAGE + 5)]
    records = [FlowRecord(key, key.flow_hash(), 3, {"packets": 2**60}) for key in flows]
    remote.part.deploy(1, MONITOR)
    remote.part.configure(1, "web", config_of("monitor"))
    remote.part.migrate(1, "monitor", "web", records)
    assert remote.part.get_state(flows_since=0).flows == {("monitor", "web"): records}
    remote.part.migrate(1, "monitor", "web", [], flows[1:])
    assert remote.part.get_state(flows_since=0).flows == {("monitor", "web"): records[:1]}
    with pytest.raises(RefusedError, match="limit is 600,000"):
        remote.part.configure(1, "web", config_of("monitor", settings={"monitor": {"note": "x" * 600_000}}))


@pytest.mark.parametrize("holder", ["nobody", "another agent", "itself", "a switch", "another authority"])
def test_only_the_controller_gets_in(holder, remote, keys, tmp_path):
    make_keys(tmp_path)
    files = {
        "another agent": Tls.in_folder(keys, "agent", "two"),
        "itself": Tls.in_folder(keys, "agent", "one"),
        "a switch": Tls.in_folder(keys, "switch", "a"),
        "another authority": Tls.in_folder(tmp_path)._replace(ca=keys / "ca.pem"),
    }.get(holder)
    context = files.client() if files else ssl.create_default_context(cafile=keys / "ca.pem")

    def command():
        with dial(remote, context) as stream:
            channel.send(stream, channel.frames(("deploy", "me", 0, (1, MONITOR, None))), 60)
            channel.receive(stream, 60)

    with pytest.raises((ssl.SSLError, ConnectionError)):
        command()
    assert remote.part.get_state().instances == {}


def test_the_driver_knows_whom_it_reaches(remote, keys, tmp_path):
    make_keys(tmp_path)
    with reach(remote.agent.address, keys, "two") as wrong, pytest.raises(UnreachableError, match="not that of 'two'"):
        wrong.heartbeat(1)
    with reach(remote.agent.address, tmp_path) as foreign, pytest.raises(UnreachableError, match="certificate"):
        foreign.heartbeat(1)


def test_there_is_no_tcp_without_tls():
    with pytest.raises(InputError, match="anyone who can reach"):
        Listener(channel.endpoint("127.0.0.1:0", any_port=True), None)
    with pytest.raises(BadValueError, match="needs certificates"):
        AgentDevice("one", "127.0.0.1:7000")


def test_silent_strangers_do_not_keep_the_controller_out(remote, monkeypatch):
    monkeypatch.setattr(server, "MAX_STRANGERS", 4)
    with ExitStack() as stack:
        first, *_ = (stack.enter_context(dial(remote)) for _ in range(10))
        assert remote.part.heartbeat(1).boot
        assert first.recv(1) == b""


@pytest.mark.parametrize("sent", [struct.pack("!I?", channel.MAX_FRAME + 1, False), b"\0\0\0\2\0\x80\x04"])
def test_a_frame_that_is_too_long_or_not_json_ends_its_connection(sent, remote, keys):
    with dial(remote, Tls.in_folder(keys).client()) as stream:
        channel.receive(stream, 60)
        stream.sendall(sent)
        with pytest.raises((ssl.SSLError, ConnectionError)):
            channel.receive(stream, 60)
    assert remote.part.heartbeat(1).boot


def outcome(calls, body, pages=()):
    *_, last = calls.answer(body, list(pages))
    return channel.from_json(last[5:])[0]


def test_mangled_calls_are_refused_and_never_break_the_agent():
    rng, junk = random.Random(1), [None, -1, 2**70, 1.5, "", "x", [], {}, [[]], {"a": None}, True]

    def mangled(value):
        if isinstance(value, list) and value and rng.random() < 0.85:
            index = rng.randrange(len(value))
            return [*value[:index], mangled(value[index]), *value[index + 1 :]]
        if isinstance(value, dict) and value and rng.random() < 0.85:
            key = rng.choice(list(value))
            return value | {key: mangled(value[key])}
        return rng.choice(junk)

    config = messages.pack_config(config_of("monitor", settings={"monitor": FirewallConfig()}))
    sound = [("deploy", (1, MONITOR, None)), ("configure", (1, "web", config)), ("get_state", (["web"], 0, True))]
    sound += [("heartbeat", (1, None)), ("migrate", (1, "monitor", "web", 1)), ("destruct", (1, "monitor"))]
    seen = set()
    for _ in range(60):
        calls = Calls(DeviceBench(SCENARIO).real)
        for name, arguments in sound:
            body = channel.from_json(channel.to_json((name, "me", 0, arguments)))
            seen |= {outcome(calls, mangled(body)), outcome(calls, body, [rng.choice(junk)] * (name == "migrate"))}
    assert {"done", "refused"} <= seen <= {"done", "refused", "stale", "unreachable"}


def test_a_write_that_was_overtaken_does_not_land():
    device = DeviceBench(SCENARIO).real
    calls = Calls(device)
    assert outcome(calls, ("destruct", "me", 6, (1, "monitor"))) == "done"
    assert outcome(calls, ("deploy", "me", 5, (1, MONITOR, None))) == "unreachable"
    assert device.get_state().instances == {}
    assert outcome(calls, ("destruct", "me", 4, (1, "another"))) == "done"


def test_a_slow_call_blocks_no_heartbeat_and_no_other_write(remote):
    entered, released = threading.Event(), threading.Event()
    remote.real.deploy = lambda *_: (entered.set(), released.wait(120))
    with ThreadPoolExecutor() as pool:
        slow = pool.submit(remote.part.deploy, 1, MONITOR)
        assert entered.wait(120)
        assert remote.part.heartbeat(1).boot
        remote.part.destruct(1, "another")
        remote.part.configure(1, "monitor", None)
        assert not slow.done()
        released.set()


def test_a_call_that_takes_too_long_is_unreachable(remote, keys):
    released = threading.Event()
    remote.real.deploy = lambda *_: released.wait(120)
    with reach(remote.agent.address, keys, timeout=0.05) as hasty:
        with pytest.raises(UnreachableError, match="in time"):
            hasty.deploy(1, MONITOR)
        assert until(lambda: hasty.heartbeat(1))
    released.set()


def test_a_devices_bug_is_neither_a_refusal_nor_the_agents_end(remote):
    remote.real.destruct = lambda *_: 1 / 0
    with pytest.raises(DriverError, match="ZeroDivisionError") as raised:
        remote.part.destruct(1, "monitor")
    assert raised.type is DriverError
    assert remote.part.heartbeat(1).boot


def test_heartbeats_do_not_wait_for_an_agent_that_is_known_to_be_lost(remote):
    remote.agent.close()
    with socket.create_server(channel.endpoint(remote.agent.address)[1:]) as mute:
        with ThreadPoolExecutor() as pool:
            first = pool.submit(remote.part.heartbeat, 1)
            mute.accept()[0].close()
            assert isinstance(first.exception(), UnreachableError)
        # Dialling it would now take the whole timeout, and fail for that reason.
        with pytest.raises(UnreachableError) as raised:
            remote.part.heartbeat(1)
        assert str(raised.value) == str(first.exception())
    remote.agent = serve(remote.real, remote.keys, address=remote.agent.address)
    assert until(lambda: remote.part.heartbeat(1))


def test_an_agent_that_restarted_between_calls_is_found_at_once(remote):
    remote.part.heartbeat(1)
    remote.agent.close()
    remote.agent = serve(remote.real, remote.keys, address=remote.agent.address)
    assert remote.part.heartbeat(1).boot


def test_a_unix_socket_is_private_and_takes_only_a_dead_ones_place(short_folder):
    path, device = short_folder / "agent", DeviceBench(SCENARIO).real
    address = channel.endpoint(f"unix:{path}")
    with closing(socket.socket(socket.AF_UNIX)) as dead:
        dead.bind(str(path))
    with server.Agent(device, Listener(address, None)), AgentDevice("one", address) as driver:
        assert stat.S_IMODE(path.stat().st_mode) == 0o600
        with pytest.raises(InputError, match="listens there already"):
            Listener(address, None)
        assert driver.heartbeat(1).boot
    assert not path.exists()
    path.write_text("precious")
    with pytest.raises(InputError, match="in the way"):
        Listener(address, None)
    assert path.read_text() == "precious"
