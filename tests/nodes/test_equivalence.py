"""On the real node, a merged graph with parallel stages on two workers does what its blocks do one after another."""

from collections import Counter
from functools import partial
from random import Random

import pytest
from scapy.layers.inet import TCP, UDP
from scapy.layers.l2 import Ether

from nfweave.lab.replay import server
from nfweave.models.templates import template
from nfweave.nodes.server.programs import configure_message
from tests.nodes.bench import Bench, at, back
from tests.nodes.shapes import NOT_IP, SHAPES, V4, V6

SEEDS = range(100)
OWN = {
    "marker": {"blocks": ["parse", "mark_dscp"]},
    "mirror": {"blocks": ["swap_macs"]},
    "stateless": {"blocks": ["parse", "check_header", "flow_key", "filter"]},
    "painter": {"blocks": ["parse", "flow_key", "count_flows", "mark_dscp", "decrement_ttl"]},
}
CONFIGS = {
    "firewall": {"rules": [{"action": "deny", "dst_port": 23}, {"action": "allow"}]},
    "nat": {"public": "10.0.9.9"},
    "load_balancer": {
        "address": [V4.address(2), V6.address(2)],
        "backends": [shape.address(host) for shape in (V4, V6) for host in (50, 51, 52)],
    },
    "monitor": {},
    "elephant_detector": {"elephant_bytes": 1500},
    "ids": {"patterns": {"bait": "secret"}, "built_in": False},
    "sqli_detector": {"patterns": {"bait": "union"}, "built_in": False},
    "url_counter": {},
    "syn_flood_detector": {"half_open": 3, "budget": 3},
    "rate_limiter": {"rate": "100kbps", "burst_bytes": 8000},
    "router": {"routes": [{"to": to, "via": "02:00:00:00:00:09"} for to in ("10.0.0.0/16", "2001:db8::/112")]},
    "marker": {"dscp": "EF"},
    "mirror": {},
    "stateless": {"default": "allow", "rules": [{"action": "deny", "dst_port": 53}]},
    "painter": {"dscp": "CS1"},
}
PAYLOADS = [b"GET /a HTTP/1.1\r\nHost: h\r\n\r\n", b"GET /?q=union HTTP/1.1\r\n\r\n", b"a secret", b"x" * 600]


@pytest.fixture(scope="module")
def requests():
    """For each flow, its packets in order. No two share a source port, so a NAT has no choice to make."""
    random, flows = Random(0), []
    for port in range(5000, 5040):
        shape = random.choice(SHAPES)
        ends = random.randrange(10, 14), random.choice([2, 2, 2, 3, 1 << 17]), port, random.choice([80, 80, 80, 23, 53])
        if random.random() < 0.4:
            ttls = random.choices([64, 64, 64, 2, 1], k=4)
            flows.append([shape.udp(*ends, size=400, ttl=ttl, chksum=random.choice([None, 0])) for ttl in ttls])
            continue
        first, second = random.choices(PAYLOADS, k=2)
        steps = [("S", 100, b""), ("A", 101, first), ("A", 101 + len(first), second)]
        flows.append([shape.tcp(*ends, *step) for step in steps[: random.choice([1, 3, 3])]])
    for shape in SHAPES:
        odd = [shape.fragment(), shape.fragment(later=True), shape.udp()[:-3], NOT_IP, shape.udp().replace(b"@", b"A")]
        flows += [odd, [shape.error(9, 2, shape.udp(2, 10))]]
    return flows


def random_chain(random):
    functions = random.sample(list(CONFIGS), random.randrange(2, 7))
    labelling = [(n, name) for n, name in enumerate(functions[:-1]) if name not in OWN and template(name).labels]
    branches = []
    if labelling and random.random() < 0.6:
        place, name = random.choice(labelling)
        branches.append({"from": name, "label": template(name).labels[0], "to": random.choice(functions[place + 1 :])})
    return functions, branches


def interleaved(random, flows):
    waiting = [list(flow) for flow in random.sample(flows, 30)]
    while waiting := [flow for flow in waiting if flow]:
        yield random.choice(waiting).pop(0)


def answer(frame):
    packet = Ether(frame)
    if TCP not in packet and UDP not in packet:
        return frame
    ip, ports = packet.getlayer("IP") or packet.getlayer("IPv6"), packet.getlayer(TCP) or packet.getlayer(UDP)
    ip.src, ip.dst, ports.sport, ports.dport = ip.dst, ip.src, ports.dport, ports.sport
    if TCP in packet:
        ports.flags, ports.ack = "SA" if ports.flags.S else "A", ports.seq + 1
    return bytes(packet)


def outcome(chain, sent):
    """Parallel blocks raise one packet's alerts in any order. A block that only drops may be left out by a merge."""
    counts = {
        (function, block["type"]): ({reason: n for reason, n in block["drops"].items() if n}, block["alerts"])
        for function, counted in chain.stats().items()
        for block in counted["blocks"]
    }
    records = {
        function: {record.key: record.state for record in chain.records(function)}
        for function in {"firewall", "nat", "load_balancer", "monitor", "elephant_detector"} & set(chain.instances)
    }
    reports = {function: chain.report(function) for function in chain.instances}
    return sent.left, sent.drops, Counter(map(str, sent.alerts)), counts, records, reports


@pytest.mark.slow
def test_random_chains_give_the_same_packets_counters_and_alerts(node, requests):
    met = Counter()
    for seed in SEEDS:
        bench = Bench(node)
        try:
            met += compare(bench, seed, requests)
        finally:
            bench.close()
    wanted = ["merged", "forks", "copies", "branches", "alerts", "drops", "replies"]
    assert {what: met[what] for what in wanted if met[what] < 5} == {}


def compare(bench, seed, requests):
    random = Random(seed)
    functions, branches = random_chain(random)
    config = {name: CONFIGS[name] for name in functions}
    start = partial(bench.chain, functions, config, behaviours=OWN, branches=branches)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(server, "configure_message", partial(configure_message, merge=False, parallel=False))
        plain = start()
    compiled = start()
    for function, counted in compiled.stats().items():
        compiled.place([random.choice([[], [0], [1]]) for _ in counted["blocks"]], function)

    steps = str(compiled.rig.message(compiled.rig.trial.configs)["programs"])
    met = Counter(forks="lanes" in steps, copies="'copy': True" in steps, branches=len(branches))
    packets = [at(n // 12 / 10, frame) for n, frame in enumerate(interleaved(random, requests))]
    for direction in ("requests", "replies"):
        expected, found = plain.send(packets), compiled.send(packets)
        assert outcome(compiled, found) == outcome(plain, expected), (seed, functions, branches, direction)
        met.update(alerts=len(found.alerts), drops=len(found.drops), **{direction: len(found.left)})
        met["merged"] += bool(expected.seen.keys() - found.seen.keys())
        packets = [at(2 + n // 12 / 10, back(answer(frame))) for n, frame in enumerate(expected.frames[:40])]
    return met
