"""The model and a real Open vSwitch agree: on each flow that matches, on the port, and on every byte that leaves."""

import random
import re
from ipaddress import IPv4Address, IPv6Address, ip_address
from itertools import count

import pytest
from scapy.layers.inet import ICMP, IP, TCP, UDP
from scapy.layers.inet6 import (
    ICMPv6EchoRequest,
    ICMPv6ND_NA,
    ICMPv6ND_NS,
    ICMPv6NDOptDstLLAddr,
    ICMPv6NDOptSrcLLAddr,
    IPv6,
)
from scapy.layers.l2 import ARP, Dot1Q, Ether
from scapy.packet import Raw
from scapy.utils import RawPcapReader

import nfweave
from nfweave.models.flows import HASHES
from nfweave.models.holdings import PATH_IDS, Bucket, Classifier, Meter, Rule, Steering
from nfweave.models.rules import Match
from nfweave.models.switching import NOTE_FLOWS
from nfweave.orchestrator.deployments import deployments_of
from nfweave.southbound.compiler import compile_chain
from nfweave.southbound.openflow.base import base_program
from nfweave.southbound.openflow.chains import chain_program
from nfweave.southbound.openflow.pipeline import SLOTS, Edge, Ports
from nfweave.southbound.openflow.tracing import NetworkModel
from tests.programs import FILTER
from tests.southbound.openflow.plans import packet_of, planned

PORTS = range(1, 25)
GATEWAY, NEXT_HOP, HOST = "02:00:00:00:00:01", "02:00:00:00:00:02", "02:00:00:00:00:07"
EDGE = Edge(1, 0x0200_0000_0002, 0x0200_0000_0001, (ip_address("10.0.0.1"), ip_address("fd00::1")))
SMALL = Ports({"usual": 2, "other": 3}, {"device": 4}, EDGE)
ONWARD = Rule(0, "link", "usual", 1)
OUTER = "02:6e:66:77:00:01", "02:6e:66:77:00:02"


class Bridge:
    def __init__(self, ovs):
        self._ovs, self._dead, self._seen = ovs, set(), dict.fromkeys(PORTS, 0)
        ovs.add({"model": {number: f"m{number}" for number in PORTS}})
        captures = (["--", "set", "interface", f"m{n}", f"options:tx_pcap={ovs.folder}/m{n}.pcap"] for n in PORTS)
        ovs.vsctl(*(word for each in captures for word in each))

    def load(self, programs):
        """Each flow's cookie is its place in `flows`, from 1."""
        ovs = self._ovs
        self.flows = list(dict.fromkeys(flow for each in programs for flow in (*each.flows, *each.shared)))
        ovs.ofctl("del-meters", "model")
        for meter in (meter for each in programs for meter in each.meters):
            ovs.ofctl("add-meter", "model", str(meter))
        groups = {f"group add {group}" for each in programs for group in each.groups}
        flows = (f"flow add cookie={cookie},{flow}" for cookie, flow in enumerate(self.flows, 1))
        (ovs.folder / "bundle").write_text("\n".join(["flow delete", "group delete", *groups, *flows]))
        ovs.ofctl("bundle", "model", str(ovs.folder / "bundle"))
        self._settle()

    def cut(self, dead):
        if changed := self._dead ^ set(dead):
            for port in changed:
                self._ovs.appctl("netdev-dummy/set-admin-state", f"m{port}", "down" if port in dead else "up")
            self._dead = set(dead)
            self._settle()

    def trace(self, port, packet):
        text = self._ovs.appctl("ofproto/trace", "model", f"in_port={port}", bytes(packet).hex())
        return [self.flows[int(cookie, 16) - 1] for cookie in re.findall(r"^ ?\d+\. .*cookie 0x(\w+)", text, re.M)]

    def send(self, port, packet):
        """What leaves, with its port."""
        self._ovs.appctl("netdev-dummy/receive", f"m{port}", bytes(packet).hex())
        self._ovs.appctl("version")  # answered by a later turn of the loop that forwards it
        self._ovs.appctl("version")
        left = []
        for number in PORTS:
            path = self._ovs.folder / f"m{number}.pcap"
            if (size := path.stat().st_size) > max(self._seen[number], 24):
                with RawPcapReader(str(path)) as capture:
                    left.append((number, list(capture)[-1][0]))
                self._seen[number] = size
        return left

    def _settle(self):
        self._ovs.appctl("version")
        self._ovs.appctl("revalidator/purge")


@pytest.fixture(scope="module")
def shared_bridge(ovs):
    return Bridge(ovs)


@pytest.fixture
def bridge(shared_bridge):
    shared_bridge.cut(())
    return shared_bridge


def in_nsh(inner, path, index, macs=OUTER, flags=0, metadata=b""):
    base = (flags << 12 | 63 << 6 | 2 + len(metadata) // 4).to_bytes(2) + bytes([2, 3])
    header = base + (path << 8 | index).to_bytes(4) + metadata
    return Ether(src=macs[0], dst=macs[1], type=0x894F) / Raw(header + bytes(inner))


def on_the_wire(frame, vlan):
    fields = frame.fields
    macs = [fields.get(name, 0).to_bytes(6).hex(":") for name in ("eth_src", "eth_dst")]
    if frame.inner:
        return in_nsh(on_the_wire(frame.inner, vlan), fields["nsh_spi"], fields["nsh_si"], macs)
    ether = Ether(src=macs[0], dst=macs[1])
    if "ipv4_src" in fields:
        ip, echo = IP(src=str(IPv4Address(fields["ipv4_src"])), dst=str(IPv4Address(fields["ipv4_dst"]))), ICMP()
    else:
        ip = IPv6(src=str(IPv6Address(fields["ipv6_src"])), dst=str(IPv6Address(fields["ipv6_dst"])))
        echo = ICMPv6EchoRequest()
    name, layer = {6: ("tcp", TCP), 17: ("udp", UDP)}.get(fields["ip_proto"], (None, None))
    above = layer(sport=fields[f"{name}_src"], dport=fields[f"{name}_dst"]) if layer else echo
    return (ether / Dot1Q(vlan=7) if vlan else ether) / ip / above / Raw(bytes(range(32)))


def hops_of(seed):
    """By site, what the model did with a packet of each chain, its reply, and both again with a link cut."""
    (scenario, _, deployments), rng = planned(seed), random.Random(seed)
    network, hops = NetworkModel(scenario, deployments), {}
    for deployment in deployments.values():
        cuts = [detour.link for route in deployment.routes for detour in route.detours]
        for down in ([], *([f"link:{link}"] for link in cuts[:1])):
            site, key = deployment.chain.source, packet_of(deployment.chain, rng)
            for _ in range(2):
                trace, leaves = network.send(site, key, down)
                for hop in network.hops:
                    hops.setdefault(hop.site, []).append(hop)
                site, key = trace.sites[-1], leaves.mirrored()
    return network, hops


@pytest.mark.parametrize("seed", [2, 11])
def test_each_hop_of_a_random_plan(bridge, seed):
    network, hops = hops_of(seed)
    passages = [hop.passage for at_site in hops.values() for hop in at_site]
    assert any(each.detoured for each in passages)
    assert any(flow.table == 11 for each in passages for flow in each.flows)
    for site, at_site in hops.items():
        bridge.load(network.programs(site))
        for index, (_, port, frame, dead, passage) in enumerate(sorted(at_site, key=lambda hop: sorted(hop.dead))):
            bridge.cut(dead)
            packet, vlan = on_the_wire(frame, index % 2), index % 2
            # A trace stops where NSH comes off, as the switch must parse the packet again.
            assert bridge.trace(port, packet) == [flow for flow in passage.flows if flow.table != 23]
            if passage.port not in dead:
                expected = [(passage.port, bytes(on_the_wire(passage.frame, vlan)))] if passage.port else []
                assert bridge.send(port, packet) == expected


def small(bridge, slot=SLOTS[0], path=PATH_IDS[0], rules=(ONWARD,), **match):
    classifier = Classifier(Match(**match), False, Meter(10**9, 10**6), (Bucket(0, HASHES, path),), True, True)
    bridge.load([base_program(SMALL), chain_program(Steering({path: rules}, (classifier,)), SMALL, slot)])


def from_host(*layers, dst=GATEWAY):
    packet = Ether(src=HOST, dst=dst)
    for layer in layers:
        packet /= layer
    return packet


def ordinary(**keys):
    return from_host(IP(src="10.0.0.2", dst="10.1.0.2", **keys), UDP(sport=5000, dport=53), Raw(bytes(32)))


@pytest.mark.parametrize("end", [0, -1])
def test_both_ends_of_each_range_of_ids(bridge, end):
    rules = Rule(0, "link", "usual", 254, ("other", 255)), Rule(254, "device", "device", 255), Rule(255, "deliver")
    small(bridge, SLOTS[end], path := PATH_IDS[end], rules)
    packet = ordinary()
    assert bridge.send(1, packet) == [(2, bytes(in_nsh(packet, path, 1)))]
    assert bridge.send(2, in_nsh(packet, path, 1)) == [(4, bytes(in_nsh(packet, path, 1)))]
    delivered = Ether(src=GATEWAY, dst=NEXT_HOP) / packet[IP]
    assert bridge.send(4, in_nsh(packet, path, 0)) == [(1, bytes(delivered))]
    bridge.cut([2])
    assert bridge.send(1, packet) == [(3, bytes(in_nsh(packet, path, 0)))]


def test_a_devices_labels_are_carried_untouched_and_taken_off_at_the_end(bridge):
    small(bridge, rules=(Rule(1, "link", "usual", 2), Rule(2, "deliver")))
    labels, packet = bytes.fromhex("fff6010400000005"), ordinary()
    assert bridge.send(2, in_nsh(packet, 1, 254, metadata=labels)) == [
        (2, bytes(in_nsh(packet, 1, 253, metadata=labels)))
    ]
    delivered = Ether(src=GATEWAY, dst=NEXT_HOP) / packet[IP]
    assert bridge.send(2, in_nsh(packet, 1, 253, metadata=labels)) == [(1, bytes(delivered))]


def test_only_a_chains_own_packets_get_in(bridge):
    small(bridge, dst_port="0-53")
    nsh = in_nsh(ordinary(), 1, 255)
    tagged = from_host(Dot1Q(vlan=7, type=0x894F), nsh.payload)
    assert [port for packet in (ordinary(), nsh) for port, _ in bridge.send(1 if IP in packet else 3, packet)] == [2, 2]
    unwanted = {
        "NSH from the hosts": (1, nsh),
        "and behind a tag": (1, tagged),
        "two tags": (1, from_host(Dot1Q(vlan=7), Dot1Q(vlan=8), ordinary()[IP])),
        "another port": (1, from_host(IP(src="10.0.0.2", dst="10.1.0.2"), UDP(dport=54))),
        "a fragment, whose port is hidden": (1, ordinary(frag=5)),
        "a broadcast": (1, from_host(ordinary()[IP], dst="ff:ff:ff:ff:ff:ff")),
        "no NSH on a link": (3, ordinary()),
        "tagged NSH on a link": (3, tagged),
        "an unknown path": (3, in_nsh(ordinary(), 2, 255)),
        "a port that is not wired": (5, nsh),
    }
    assert [name for name, sent in unwanted.items() if bridge.send(*sent)] == []


def test_a_probe_goes_to_the_controller_and_not_to_the_hosts(bridge):
    small(bridge, rules=(Rule(0, "deliver"),))
    probe = in_nsh(ordinary(), 1, 255, flags=2)
    assert "actions=CONTROLLER" in str(bridge.trace(2, probe)[-1])
    assert bridge.send(2, probe) == []


@pytest.mark.parametrize(("address", "answered"), [("10.0.0.1", True), ("203.0.113.5", True), ("203.0.113.8", False)])
def test_arp_is_answered_for_the_gateway_and_a_nats_addresses(bridge, address, answered):
    small(bridge, dst="203.0.113.4/30")
    asked = from_host(Dot1Q(vlan=7), ARP(hwsrc=HOST, psrc="10.0.0.2", pdst=address), dst="ff:ff:ff:ff:ff:ff")
    reply = ARP(op=2, hwsrc=GATEWAY, psrc=address, hwdst=HOST, pdst="10.0.0.2")
    assert bridge.send(1, asked) == [(1, bytes(Ether(src=GATEWAY, dst=HOST) / Dot1Q(vlan=7) / reply))] * answered


@pytest.mark.parametrize(
    ("src", "target", "answered"),
    [
        ("fd00::2", "fd00::1", True),
        ("fd00::2", "fd01::5", True),
        ("fd00::2", "fd00::3", False),
        ("::", "fd00::1", False),
    ],
)
def test_neighbour_discovery_is_answered(bridge, src, target, answered):
    small(bridge, dst="fd01::5")
    layers = IPv6(src=src, dst="ff02::1:ff00:1"), ICMPv6ND_NS(tgt=target), ICMPv6NDOptSrcLLAddr(lladdr=HOST)
    advert = IPv6(src=target, dst=src) / ICMPv6ND_NA(tgt=target, R=1, S=1, O=1) / ICMPv6NDOptDstLLAddr(lladdr=GATEWAY)
    expected = [(1, bytes(Ether(src=GATEWAY, dst=HOST) / advert))] * answered
    assert bridge.send(1, from_host(*layers, dst="33:33:ff:00:00:01")) == expected


def test_an_icmp_error_gets_in_only_if_its_destination_is_one_chains(bridge):
    def program(slot, dst):
        match, buckets = Match(dst=dst, proto="tcp", src_port=slot), (Bucket(0, HASHES, slot),)
        classifier = Classifier(match, True, Meter(10**9, 10**6), buckets, errors=True)
        return chain_program(Steering({slot: (Rule(0, "link", "usual", 1),)}, (classifier,)), SMALL, slot)

    def paths(dst, kind=3):
        sent = bridge.send(1, from_host(IP(src="192.0.2.9", dst=dst), ICMP(type=kind, code=4), ordinary()[IP]))
        return [int.from_bytes(frame[18:21]) for _, frame in sent]

    chains = program(1, "10.1.0.0/16"), program(SLOTS[-1], "10.1.1.0/24"), program(7, "10.2.0.0/16")
    bridge.load([base_program(SMALL), *chains])
    assert [paths(dst) for dst in ("10.1.0.5", "10.2.0.5", "10.1.1.5", "10.3.0.5")] == [[1], [7], [], []]
    assert paths("10.1.0.5", kind=8) == []


def test_a_chain_with_a_program_delivers_only_its_own_addresses(bridge):
    config = {"nat": {"public": "203.0.113.1"}}
    entry = {"name": "own", "from": "site", "to": "site", "functions": ["guard", "nat"], "rate": "1Mbps"}
    data = {
        "devices": [{"name": "p4"}],
        "functions": {"guard": {"p4": {"source": FILTER}}},
        "chains": [entry | {"match": {"src": "10.1.0.0/16"}, "config": config}],
    }
    scenario = nfweave.load(data)
    plan = nfweave.plan(scenario, time_limit="1s", simulate=False).plan
    ids = count(1)
    steering = compile_chain(deployments_of(scenario, plan)["own"], lambda _: next(ids)).steerings["site"]
    unfenced = Steering({9: (Rule(1, "deliver"),)})
    bridge.load([base_program(SMALL), own := chain_program(steering, SMALL, 1), chain_program(unfenced, SMALL, 2)])

    def arrives(path, packet, tag=False):
        ether = Ether(src=HOST, dst=GATEWAY)
        frame = (ether / Dot1Q(vlan=7) if tag else ether) / packet
        return [port for port, _ in bridge.send(4, in_nsh(frame, path, 254))] == [EDGE.port]

    for address, wanted in (("10.1.2.3", True), ("203.0.113.1", True), ("10.2.0.1", False), ("203.0.113.2", False)):
        for tag in (False, True):
            assert arrives(1, IP(src=address, dst="10.1.0.1") / UDP(), tag) == wanted
            assert arrives(2, IP(src="10.1.0.1", dst=address) / UDP(), tag) == wanted
    assert not arrives(1, IPv6(src="fd00::9", dst="fd00::8") / UDP())
    assert not arrives(1, ARP(hwsrc=HOST, psrc="10.1.2.3"))
    assert arrives(9, IP(src="10.2.0.1", dst="10.3.0.1") / UDP())

    def accepted(room):
        topology = {"sites": ["site"], "switch_table_size": room}
        return nfweave.plan(data | {"topology": topology}, time_limit="1s", simulate=False).plan.complete

    flows = len(own.flows) + len(own.shared) + NOTE_FLOWS
    assert (accepted(flows - 1), accepted(flows + 2)) == (False, True)
