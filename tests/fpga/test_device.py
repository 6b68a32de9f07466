"""The device on a live board: what the driver contract leaves to each kind."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from scapy.layers.inet import IP, UDP
from scapy.layers.inet6 import IPv6
from scapy.layers.l2 import Ether

from nfweave.fpga.cores.firewall import Firewall
from nfweave.fpga.cores.nat import Nat
from nfweave.lab.replay import nsh
from nfweave.models.devices import Function
from nfweave.models.drivers import RefusedError
from nfweave.models.flow_pages import FROM_NOW, Records
from nfweave.models.holdings import InstanceSpec
from nfweave.models.holds import Hold
from nfweave.models.rules import FirewallConfig, NatConfig
from tests.fpga.boards import Board
from tests.nodes.configs import BACK, FORWARD, branch, config_of
from tests.nodes.servers import TOKEN, WEB, Listening, frame, install
from tests.waiting import until

OPEN, SHUT = ({"firewall": FirewallConfig(default=each)} for each in ("allow", "deny"))
SETTINGS = OPEN | {"nat": NatConfig(public="203.0.113.1"), "elephant_detector": {"elephant_bytes": 100}}
PROFILE = {"fpga": {"latency": "1us", "throughput": "1Gbps"}}


@pytest.fixture
def board():
    with Board() as running:
        yield running


def holds(device):
    return [each["holds"] for each in device.inspect()["regions"]]


def test_the_host_answers_a_nat_and_reports_alerts_and_counts(board):
    install(board.device, "elephant_detector", "nat", settings=SETTINGS)
    left = [Ether(each) for each in board.send(FORWARD, frame(), frame(text="x" * 100))]
    assert [each[IP].src for each in left] == ["203.0.113.1"] * 2
    outside = WEB._replace(src="203.0.113.1", src_port=left[0][UDP].sport)
    assert board.send(BACK, frame(outside.mirrored())) == [frame(WEB.mirrored())]
    (alert,) = until(lambda: Listening(board.device).of("alert"))
    assert (alert.chain, alert.detail["instance"]) == ("web", "elephant_detector")
    counted = board.device.inspect()["chains"]["web"]["elephant_detector"]
    assert (counted["packets"], counted["octets"], counted["alerts"]) == (3, 2 * 47 + 142, 1)
    assert board.device.get_state(load=True).load["nat"].pps > 0


def test_what_no_core_can_judge_is_dropped_and_counted(board):
    install(board.device, "firewall", settings=OPEN)
    assert board.send(FORWARD, bytes(Ether(frame()[:12] + b"\x86\xdd") / IPv6(src="::1", dst="::2") / UDP())) == []
    assert board.send(9, frame()) == board.send(FORWARD, frame(text="x" * 10_000)) == []
    found = board.device.inspect()
    assert found["chains"]["web"]["firewall"]["drops"] == {"not_ipv4": 1}
    assert found["shell"]["drops"] == {"unknown_path": 1, "too_long": 1}


def test_what_the_board_cannot_do_is_refused_and_changes_nothing(board):
    device, names = board.device, ["firewall", "elephant_detector", "rate_limiter", "nat"]
    config = install(device, *names, settings=SETTINGS)
    own = Function.model_validate({**PROFILE, "blocks": ["parse", "decrement_ttl"]})
    branching = config._replace(branches=(branch("elephant_detector", "elephant", "rate_limiter"),))
    shut = config_of(*names, settings=SETTINGS | SHUT)
    greedy = shut._replace(roles=shut.roles | {"nat": shut.roles["nat"]._replace(flows=5000)})
    for said, call, *arguments in [
        ("cannot run 'ids'", device.deploy, InstanceSpec("one", "ids")),
        ("no core with its blocks", device.deploy_declared, InstanceSpec("one", "ttl"), own),
        ("no core with its blocks", device.deploy_declared, InstanceSpec("one", "x"), Function.model_validate(PROFILE)),
        ("4 regions are in use", device.deploy, InstanceSpec("one", "firewall")),
        ("runs no branches", device.configure, "web", branching),
        ("5,000 flows", device.configure, "web", greedy),
        ("limit is 6", device.configure, "web", config_of(*names, *names, settings=SETTINGS | SHUT)),
    ]:
        with pytest.raises(RefusedError, match=said):
            call(TOKEN, *arguments)
    assert (list(device.get_state().instances), device.get_state().chains) == (names, {"web": config})
    assert len(board.send(FORWARD, frame())) == 1


def test_an_instance_serves_64_chains_and_gives_a_slot_out_again_clean(board):
    device = board.device
    for number in range(64):
        install(device, "firewall", chain=str(number), paths=(2 * number + 1, 2 * number + 2), settings=OPEN)
    late = config_of("firewall", paths=(200, 201), settings=SHUT)
    with pytest.raises(RefusedError, match="serves 64 chains"):
        device.configure(TOKEN, "late", late)
    assert board.send(127, frame()) + board.send(128, frame(WEB.mirrored())) == [frame(), frame(WEB.mirrored())]
    device.configure(TOKEN, "63", None)
    device.configure(TOKEN, "late", late)
    assert board.send(201, frame(WEB.mirrored())) == []
    counted = device.inspect(["late"])["chains"]["late"]["firewall"]
    assert (counted["packets"], counted["drops"]) == (1, {"denied": 1})


def test_a_region_takes_its_time_to_load_while_another_carries_every_packet():
    with Board(seconds=0.5, holds=["firewall", "nat", "nat", "nat"]) as board, ThreadPoolExecutor() as pool:
        install(board.device, "firewall", settings=OPEN)
        began, midway = time.monotonic(), 0
        loading = pool.submit(board.device.deploy, TOKEN, InstanceSpec("new", "rate_limiter"))
        while not loading.done():
            empty = holds(board.device)[1] is None
            sent = [frame(text=str(midway + number) * 100) for number in range(8)]
            for each in sent:
                board.wire.send(nsh.wrap(each, FORWARD))
            assert [board.receive() for _ in sent] == sent
            midway += empty
            board.device.heartbeat(TOKEN)
        loading.result()
        assert time.monotonic() - began >= 0.5
        assert midway
        assert holds(board.device) == ["firewall", "rate_limiter", "nat", "nat"]


def stalled(monkeypatch, owner, name):
    """Makes a call wait for the second flag. The first says that it has begun."""
    begun, go, call = threading.Event(), threading.Event(), getattr(owner, name)
    monkeypatch.setattr(owner, name, lambda *given: (begun.set(), go.wait(60), call(*given))[-1])
    return begun, go


def test_a_load_holds_up_no_call_but_another_load(monkeypatch):
    with Board(holds=["firewall", "nat"]) as board, ThreadPoolExecutor() as pool:
        device, (begun, go) = board.device, stalled(monkeypatch, board.card, "load")
        wanted = [("one", "rate_limiter"), ("one", "rate_limiter"), ("two", "elephant_detector")]
        loads = [pool.submit(device.deploy, TOKEN, InstanceSpec(*each)) for each in wanted]
        assert begun.wait(120)
        install(device, "firewall", "nat", settings=SETTINGS)
        assert len(board.send(FORWARD, frame())) == 1
        (record,) = device.get_state(flows_since=0).flows["nat", "web"]
        device.migrate(TOKEN, "nat", "web", (), [record.key])
        device.configure(TOKEN, "web", None)
        device.destruct(TOKEN, "nat")
        assert not any(each.done() for each in loads)
        go.set()
        assert [each.result() for each in loads] == [None] * 3
        assert sorted(holds(device)) == ["elephant_detector", "firewall", "nat", "rate_limiter"]


def test_a_full_reconfiguration_holds_up_no_read(monkeypatch):
    with Board(holds=["firewall"], reconfiguration="full") as board, ThreadPoolExecutor() as pool:
        device, (begun, go) = board.device, stalled(monkeypatch, board.card, "_power_on")
        device.deploy(TOKEN, InstanceSpec("old", "firewall"))
        load = pool.submit(device.deploy, TOKEN, InstanceSpec("new", "nat"))
        assert begun.wait(120)
        assert list(device.get_state(flows_since=0, load=True).instances) == ["old"]
        assert not device.heartbeat(TOKEN).events
        go.set()
        load.result()
        assert [each["instance"] for each in device.inspect()["regions"]] == ["old", "new", None, None]


def test_a_path_is_not_still_while_a_nat_has_parked_its_packet(board, monkeypatch):
    device, (begun, go) = board.device, stalled(monkeypatch, Nat, "handle")
    install(device, "nat", settings=SETTINGS)
    cursor = device.read_flows("nat", "web", FROM_NOW).cursor
    board.offer(FORWARD, frame())
    assert begun.wait(120)
    assert device.passage("web") != device.passage("web")
    go.set()
    until(lambda: device.passage("web") == device.passage("web"))
    pages, cursor, _ = device.read_flows("nat", "web", cursor)
    assert [each.key for each in Records(*pages)] == [WEB]
    assert not device.read_flows("nat", "web", cursor).pages
    assert device.read_flows("nat", "web", "of another:1").pages == pages


def test_one_chain_holds_at_a_time_and_keeps_the_paths_of_its_waiting_packets(board):
    device = board.device
    config = install(device, "firewall", settings=OPEN)._replace(hold=Hold((FORWARD,), 600))
    device.configure(TOKEN, "web", config._replace(paths={BACK: config.paths[BACK]}))
    other = config_of("firewall", paths=(8, 9))
    for refused in (other._replace(hold=Hold((8,))), config_of("firewall", paths=(FORWARD, 9))):
        with pytest.raises(RefusedError, match="waiting room"):
            device.configure(TOKEN, "other", refused)
    device.configure(TOKEN, "other", other)


def test_a_core_that_is_loaded_already_starts_again_with_no_reconfiguration_and_no_state():
    with Board(seconds=3600, holds=[None, "firewall"]) as board:
        for settings, passed in ((OPEN, 1), (SHUT, 0)):
            install(board.device, "firewall", settings=settings)
            assert len(board.send(FORWARD, frame())) == passed
            board.device.configure(TOKEN, "web", None)
            board.device.destruct(TOKEN, "firewall")


def test_a_full_reconfiguration_takes_its_time_and_waits_until_no_chain_is_served():
    with Board(seconds=0.3, holds=["firewall"], reconfiguration="full") as board:
        device = board.device
        install(device, "firewall", settings=OPEN)
        with pytest.raises(RefusedError, match="still serves a chain"):
            device.deploy(TOKEN, InstanceSpec("nat", "nat"))
        device.configure(TOKEN, "web", None)
        began, boot = time.monotonic(), device.heartbeat(TOKEN).boot
        install(device, "firewall", "nat", settings=SETTINGS)
        assert time.monotonic() - began >= 0.3
        assert [Ether(each)[IP].src for each in board.send(FORWARD, frame())] == ["203.0.113.1"]
        assert device.heartbeat(TOKEN)[:2] == (boot, [])


def test_a_full_reconfiguration_that_is_refused_leaves_the_firewall_in_its_chains(monkeypatch):
    def refuse(_):
        raise RefusedError("there is no loader")

    with Board(holds=["firewall"], reconfiguration="full") as board:
        monkeypatch.setattr(board.card, "load_all", refuse)
        board.device.deploy(TOKEN, InstanceSpec("firewall", "firewall"))
        with pytest.raises(RefusedError, match="no loader"):
            board.device.deploy(TOKEN, InstanceSpec("nat", "nat"))
        install(board.device, "firewall", settings=SHUT)
        assert board.send(FORWARD, frame()) == []


def test_lost_packets_raise_one_overload_event(board):
    install(board.device, "firewall", settings=OPEN)
    listening = Listening(board.device)

    def flood():
        """Nobody reads what comes back, so the port has no room for it."""
        for _ in range(20):
            board.wire.send(nsh.wrap(frame(text="x" * 1400), FORWARD))
        return listening.of("overload")

    (event,) = until(flood)
    assert (event.detail["instance"], event.detail["lost"] > 0) == ("firewall", True)


def test_only_a_failure_halfway_through_a_change_empties_the_board(board, monkeypatch):
    device, other = board.device, config_of("firewall", paths=(3, 4))
    install(device, "firewall", settings=OPEN)
    monkeypatch.setattr(Firewall, "prepare", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        device.configure(TOKEN, "other", other)
    assert board.send(FORWARD, frame()) == [frame()]
    monkeypatch.setattr(Firewall, "prepare", lambda *_: lambda: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        device.configure(TOKEN, "other", other)
    (event,) = until(lambda: Listening(device).of("lost_contact"))
    assert (event.detail["instances"], device.get_state()[:2]) == (["firewall"], ({}, {}))
    assert board.send(FORWARD, frame()) == []
