"""What a migration needs of a P4 switch: its waiting room, and records that are final and cheap to follow."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from nfweave.lab.replay import nsh
from nfweave.lab.replay.captures import read_frames
from nfweave.models.agents.messages import in_pages
from nfweave.models.drivers import RefusedError
from nfweave.models.finding import leaving
from nfweave.models.flow_pages import FROM_NOW, Records
from nfweave.models.flows import FlowRecord
from nfweave.models.holds import Hold
from nfweave.nodes.p4.runtime.service import hypervisor
from nfweave.nodes.p4.switch import Frame, Switch
from nfweave.southbound.contract import HOLD_CHECKS
from nfweave.southbound.p4runtime.hosting import Hosting
from nfweave.southbound.p4runtime.mirror import Mirror
from tests.nodes.configs import FORWARD
from tests.nodes.servers import WEB, frame
from tests.p4.devices import TOKEN, Rack, config, load, words
from tests.p4.test_driver import gateway
from tests.waiting import until


class Bench:
    """What its port sends goes to a capture."""

    def __init__(self, rack, capture):
        self.rack, self.part, self.capture = rack, rack.driver(), capture
        self.left = 0
        self.sent()

    def inject(self, *wrapped):
        self.rack.service.switch.inject(map(Frame, wrapped))

    def offer(self, chain, path, packet, numbers):
        self.inject(*(nsh.wrap(frame(packet, text=f"{number:8}"), path) for number in numbers))

    def sent(self):
        self.rack.service.switch.inject([])  # the worker has then ended its burst
        before, self.left = self.left, len(frames := list(read_frames(self.capture)))
        return frames[before:]

    def emerged(self):
        return [int(each[-8:]) for each in self.sent()]


@pytest.fixture(scope="module")
def switch(tmp_path_factory):
    capture = tmp_path_factory.mktemp("holds") / "sent.pcap"
    with hypervisor([f"net_pcap0,tx_pcap={capture}"]) as service:
        yield service, capture


@pytest.fixture
def bench(switch):
    service, capture = switch
    with Rack(service) as rack:
        yield (made := Bench(rack, capture))
        state = made.part.get_state()
        for chain in state.chains:
            made.part.configure(TOKEN, chain, None)
        for instance in state.instances:
            made.part.destruct(TOKEN, instance)


@pytest.mark.parametrize("check", HOLD_CHECKS)
def test_a_p4_switch_keeps_the_contract_of_holds(check, bench):
    check(bench)


def test_a_hold_spares_probes_and_runs_out_with_no_controller(bench):
    made = load(bench.part, "a", "u/count")
    bench.part.configure(TOKEN, "a", made._replace(hold=Hold((1,), 600)))
    probe = bytearray(words(9))
    probe[14] |= 0x20
    bench.inject(words(0), bytes(probe))
    assert [each[14] & 0x20 for each in bench.sent()] == [0x20]
    bench.part.configure(TOKEN, "a", made._replace(hold=Hold((1,), 0.2)))
    bench.part.close()
    assert [each[14] & 0x20 for each in until(bench.sent)] == [0]
    bench.part = bench.rack.driver()


def test_a_full_room_loses_the_newest_and_counts_them(bench):
    made = load(bench.part, "a", "u/count")
    bench.part.configure(TOKEN, "a", made._replace(hold=Hold((1,), 600)))
    for _ in range(17):
        bench.inject(*[words(0).ljust(2048 - 8)] * 1000)
    assert bench.part.passage("a")[1:3] == (16384, 616)


def test_one_chain_holds_at_a_time_and_a_refused_change_holds_nothing(bench):
    device, made = bench.part, load(bench.part, "a", "u/count")
    with pytest.raises(RefusedError, match="no instance"):
        device.configure(TOKEN, "b", config("t/stamp", path=2)._replace(hold=Hold((2,), 600)))
    device.configure(TOKEN, "a", made._replace(paths={}, hold=Hold((1,), 600)))
    for refused in (config("u/count", path=2)._replace(hold=Hold((2,))), config("u/count", path=1)):
        with pytest.raises(RefusedError, match="waiting room"):
            device.configure(TOKEN, "b", refused)
    device.configure(TOKEN, "b", config("u/count", path=2))


def test_packets_that_are_with_a_host_have_left_when_passage_answers(bench, monkeypatch):
    monkeypatch.setattr(Hosting, "_run", lambda _: None)
    device = bench.part = bench.rack.driver()
    gateway(device)
    cursor, keys = device.read_flows("nat", "web", FROM_NOW).cursor, [WEB._replace(src_port=n) for n in range(1, 9)]
    for key in keys:
        bench.offer("web", FORWARD, key, [key.src_port])
    assert bench.emerged() == []
    device.passage("web")
    assert bench.emerged() == list(range(1, 9))
    assert sorted(each.key for each in Records(*device.read_flows("nat", "web", cursor).pages)) == keys


@pytest.mark.parametrize("instance", ["firewall", "nat"])
def test_following_a_table_reads_only_what_has_changed(bench, monkeypatch, instance):
    def opened(*ports):
        for port in ports:
            bench.offer("web", FORWARD, WEB._replace(src_port=port), [port])
        device.passage("web")

    gateway(device := bench.part)
    opened(*range(1, 200))
    pages, cursor, _ = device.read_flows(instance, "web")
    assert len(Records(*pages)) == 199
    opened(7, 500)
    read, snapshot = [], Switch.snapshot
    monkeypatch.setattr(Switch, "snapshot", lambda own, runs: read.extend(runs) or snapshot(own, runs))
    assert [each.key.src_port for each in Records(*device.read_flows(instance, "web", cursor).pages)] == [500]
    (record,) = device.read_flows(instance, "web", cursor).pages[0].unpack()
    assert device.find_flows(instance, "web", [leaving(record)]) == [record]
    assert sum(count for _, _, count in read) < 30


def test_records_come_and_go_while_packets_open_other_flows(bench):
    def record(client):
        key = WEB._replace(src=WEB.src + 256 + client)
        return FlowRecord(key, key.flow_hash(), 1, {"opened": "forward"})

    gateway(device := bench.part)
    opening, arriving = [WEB._replace(src_port=port) for port in range(1, 600)], list(map(record, range(1500)))
    copy, cursor = {}, None
    with ThreadPoolExecutor(1) as pool:
        sending = pool.map(lambda key: bench.inject(nsh.wrap(frame(key), FORWARD)), opening)
        for some in in_pages(arriving, 100):
            device.migrate(TOKEN, "firewall", "web", some)
            pages, cursor, _ = device.read_flows("firewall", "web", cursor)
            copy |= {each.key: each for each in Records(*pages)}
        list(sending)
    device.passage("web")
    copy |= {each.key: each for each in Records(*device.read_flows("firewall", "web", cursor).pages)}
    assert sorted(copy.values()) == sorted(Records(*device.read_flows("firewall", "web").pages))
    assert copy.keys() == {*opening, *(each.key for each in arriving)}


def test_a_heartbeat_waits_for_no_change(bench, monkeypatch):
    begun, go, change = threading.Event(), threading.Event(), Mirror.change
    boot = bench.part.heartbeat(TOKEN).boot
    monkeypatch.setattr(Mirror, "change", lambda *given: (begun.set(), go.wait(60), change(*given)))
    with ThreadPoolExecutor() as pool:
        changing = pool.submit(load, bench.part, "a", "u/count")
        assert begun.wait(120)
        assert (bench.part.heartbeat(TOKEN).boot, changing.done()) == (boot, False)
        go.set()
        changing.result()
