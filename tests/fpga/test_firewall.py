import random
from collections import Counter
from ipaddress import ip_address, ip_network

import pytest

from nfweave.fpga.cores.rules import MAX_RULES
from nfweave.lab.conformance.cases.common import DATAGRAM6
from nfweave.lab.conformance.frames import ACK, FIN, RST, SYN, TCP
from nfweave.models.drivers import RefusedError
from nfweave.models.flows import FlowKey, FlowRecord
from tests.fpga.bench import Bench, In
from tests.fpga.twins import HOSTS, PORTS, SECOND, SEEDS, SMALL, datagram, random_flows, random_traffic, shape, twins
from tests.nodes.conftest import node  # noqa: F401

PAUSES = 1, 20 * SECOND, 60 * SECOND - 1, 60 * SECOND, 240 * SECOND, 300 * SECOND
KEY = FlowKey(ip_address("10.0.0.1"), ip_address("198.51.100.7"), 17, 40000, 443)


def random_rule(rng):
    fields = {
        "src": lambda: str(ip_network((rng.choice(HOSTS), rng.randint(0, 32)), strict=False)),
        "dst": lambda: str(ip_network((rng.choice(HOSTS), rng.randint(22, 32)), strict=False)),
        "proto": lambda: rng.choice(("tcp", "udp", "icmp", "gre", 0)),
        "src_port": lambda: "{}-{}".format(*sorted(rng.choices(PORTS, k=2))),
        "dst_port": lambda: "{}-{}".format(*sorted(rng.choices(PORTS, k=2))),
    }
    rule = {name: fields[name]() for name in rng.sample(list(fields), rng.randint(2, 5))}
    if rng.random() < 0.05:
        rule = {"dst": "2001:db8::/32"}
    return rule | {"action": rng.choice(("allow", "allow", "deny")), "direction": rng.choice(("forward", "reverse"))}


def random_config(rng, rules):
    return {"default": rng.choice(("allow", "deny")), "rules": [random_rule(rng) for _ in range(rules)]}


def allowing(port, rules):
    """Only the last rule can fit a `datagram`."""
    return {"rules": [{"action": "deny", "proto": "gre"}] * (rules - 1) + [{"action": "allow", "dst_port": port}]}


def drops(bench, packets):
    return [out.drop for out in bench.send(packets)]


def reply(number, **changes):
    return In(datagram(number, **changes).answer().build(), reverse=True)


@pytest.mark.parametrize("seed", SEEDS)
def test_it_agrees_with_the_server(node, seed):  # noqa: F811
    rng = random.Random(seed)
    configs = {0: None, 21: random_config(rng, 20), 63: random_config(rng, 250)}
    flows, now, states = random_flows(rng, 20), SECOND, set()
    with twins(node, "firewall", configs, seed=seed, **shape(seed)) as both:
        for stalls in (0, 0.3, 0, 0.7):
            both.bench.stall(stalls * rng.random(), stalls, seed)
            packets = random_traffic(rng, flows, list(configs), 1500, now, PAUSES)
            now = packets[-1].time
            both.send([*packets, *(In(datagram(0).build(), now, slot) for slot in configs)])
            both.configure(rng.choice((21, 63)), random_config(rng, rng.choice((0, 14, 16, 100))))
            states |= {record.state.get("tcp") for slot in configs for record in both.records(slot)}
        assert both.reasons() >= {"denied", "unrelated_error", "bad_tcp_flags", "unreadable", "fragment", "malformed"}
        assert len(states) >= 5


def test_ipv6_is_dropped():
    with Bench("firewall", **SMALL) as bench:
        bench.configure(0, {"default": "allow"})
        assert drops(bench, [In(DATAGRAM6.build())]) == ["not_ipv4"]


@pytest.mark.parametrize("flows", [1, 2, 3, 5, 500])
def test_known_flows_pass_at_a_packet_a_cycle_with_no_jitter(flows):
    segments = [datagram(n, proto=TCP, payload=bytes(10)) for n in range(flows)]
    both_ways = [In(each.build()) for each in segments] + [In(each.answer().build(), reverse=True) for each in segments]
    with Bench("firewall") as bench:
        bench.configure(0, allowing(443, MAX_RULES))
        bench.send(both_ways)
        packets = random.Random(flows).choices(both_ways, k=2000)
        outs = bench.send(packets + [each._replace(gap=n) for n, each in enumerate(packets[:70])])
        assert len(packets[0].frame) == 64
        assert {(out.drop, out.latency) for out in outs} == {(None, 22)}
        assert outs[1999].entered - outs[0].entered == 1999


def test_a_whole_connection_passes_in_consecutive_cycles():
    segment = datagram(1, proto=TCP, payload=b"")
    steps = [(SYN, 0), (SYN | ACK, 1), (ACK, 0), (FIN | ACK, 1), (FIN | ACK, 0), (SYN | ACK, 1), (RST, 0), (ACK, 1)]
    packets = [
        In((segment.answer() if back else segment).but(flags=flags).build(), reverse=back) for flags, back in steps
    ]
    with Bench("firewall") as bench:
        bench.configure(0)
        outs = bench.send(packets * 3)
        assert [out.drop for out in outs] == ([None] * 5 + ["denied", None, "denied"]) * 3
        assert outs[-1].left - outs[0].left == len(outs) - 1


@pytest.mark.parametrize(("rules", "cycles"), [(7, 1), (63, 10), (MAX_RULES, 132)])
def test_a_denied_flood_costs_about_a_cycle_for_eight_rules(rules, cycles):
    with Bench("firewall") as bench:
        bench.configure(0, allowing(80, rules))
        outs = bench.send([In(datagram(n).build()) for n in range(200)])
        assert {out.drop for out in outs} == {"denied"}
        assert outs[-1].left - outs[0].left <= 200 * cycles


def test_a_scan_ends_soon_after_the_rule_that_fits():
    with Bench("firewall") as bench:
        bench.configure(0, {"rules": allowing(443, 20)["rules"] + allowing(80, 1000)["rules"]})
        [out] = bench.send([In(datagram(0).build())])
        assert (out.drop, out.latency < 50) == (None, True)


def test_rules_change_at_one_instant_while_packets_flow():
    """Port 1 is allowed by the old rules alone, 2 by the new, and 3 by neither, though by some mixtures of them."""
    configs = [
        {"rules": [{"action": "deny", "dst_port": 3}, *allowing(1, 150)["rules"], *allowing(3, 150)["rules"]]},
        {"rules": [*allowing(2, 150)["rules"], {"action": "deny", "dst_port": "1-3"}], "default": "allow"},
    ]
    numbers = iter(range(1 << 20))
    with Bench("firewall") as bench:
        bench.configure(1, allowing(2, 600))
        bench.configure(0, configs[0])
        for turn in range(1, 12):  # enough for the lists to change halves twice
            ports = [1, 2, 3, 2] * 40
            slots = [0, 0, 0, 1] * 40
            frames = [datagram(next(numbers), dst_port=port).build() for port in ports]
            bench.start([In(frame, slot=slot, gap=900 * slot) for frame, slot in zip(frames, slots, strict=True)])
            bench.configure(0, configs[turn % 2])
            passed = [out.drop is None for out in bench.finish()]
            assert not any(passed[2::4])
            assert all(passed[3::4])
            told = zip(passed, ports, slots, strict=True)
            new = [ok == (port == 1 + turn % 2) for ok, port, slot in told if slot == 0 and port != 3]
            assert new == sorted(new)
            assert (new[0], new[-1]) == (False, True)
            assert {each.key.dst_port for each in bench.core.records(0)} == {1 + turn % 2}


def test_every_chain_has_its_rules_up_to_the_limit():
    each = MAX_RULES // 64

    def config(slot):
        forward = allowing(slot, each // 2)["rules"]  # the default then starts a row, which wastes the most
        return {"rules": forward + [rule | {"direction": "reverse"} for rule in forward]}

    with Bench("firewall", **SMALL) as bench:
        for slot in [*range(64), 5]:
            bench.configure(slot, config(slot))
        with pytest.raises(RefusedError, match="would have 1,025 rules, and holds 1,024"):
            bench.configure(5, allowing(1, each + 1))
        packets = [In(datagram(0, dst_port=slot + miss).build(), slot=slot) for slot in range(64) for miss in (0, 1)]
        assert drops(bench, packets) == [None, "denied"] * 64
        bench.core.release(6)
        bench.configure(5, allowing(1, 2 * each))


def test_tentative_rules_bar_flows_and_keep_their_records():
    with Bench("firewall", **SMALL) as bench:
        bench.configure(0)
        bench.send([In(datagram(1).build()), In(datagram(1, dst_port=80).build())])
        replies = [reply(1), In(datagram(1).error("192.0.2.1").build(), reverse=True), reply(1, dst_port=80)]
        bench.configure(0, allowing(80, 1), tentative=True)
        assert drops(bench, replies) == ["denied", "denied", None]
        assert len(bench.core.records(0)) == 2
        bench.configure(0)
        assert drops(bench, replies) == [None, None, None]
        bench.configure(0, allowing(80, 1), tentative=True)
        bench.configure(0, allowing(80, 1))
        bench.configure(0)
        assert drops(bench, replies) == ["denied", "unrelated_error", None]


def test_records_arrive_if_they_are_newer_and_allowed():
    record = FlowRecord(KEY, 0x1234, 7, {"opened": "forward"})
    denied = record._replace(key=KEY._replace(dst_port=80))
    with Bench("firewall", **SMALL) as bench:
        bench.configure(0, allowing(443, 1))
        bench.core.migrate(0, [record, denied, record._replace(version=6, hash=1)], ())
        assert bench.core.records(0) == [record]
        assert drops(bench, [reply(1), reply(1, dst_port=80)]) == [None, "denied"]
        bench.configure(0, allowing(443, 1), tentative=True)
        bench.core.migrate(0, [denied], [KEY])
        assert bench.core.records(0) == [denied]
        assert drops(bench, [reply(1), reply(1, dst_port=80)]) == ["denied", "denied"]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"state": {}}, "has no `opened`"),
        ({"state": {"opened": "forward", "tcp": 3}}, "has a wrong `tcp`"),
        ({"version": 1 << 32}, "version of 32 bits"),
    ],
)
def test_a_bad_record_is_refused_with_all_the_rest(changes, message):
    record = FlowRecord(KEY, 0, 1, {"opened": "forward"})
    with Bench("firewall", **SMALL) as bench:
        bench.configure(0)
        with pytest.raises(RefusedError, match=message):
            bench.core.migrate(0, [record, record._replace(**changes)], ())
        assert not bench.core.records(0)


def test_a_full_table_drops_new_flows_and_keeps_the_old():
    with Bench("firewall", **SMALL) as bench:
        bench.configure(0)
        opened = drops(bench, [In(datagram(n).build()) for n in range(600)])
        assert Counter(opened) == {None: len(bench.core.records(0)), "table_full": pytest.approx(350, abs=10)}
        assert drops(bench, [reply(n) for n in range(600)]) == [each and "denied" for each in opened]
        assert drops(bench, [In(datagram(n).build(), 300 * SECOND) for n in range(600, 650)]) == [None] * 50


def test_a_flood_of_new_flows_leaves_another_chain_its_own():
    with Bench("firewall", **SMALL) as bench:
        bench.configure(0, flows=30)
        bench.configure(1)
        flood = [In(datagram(n).build(), slot=1) for n in range(900)]
        own = [In(datagram(n).build()) for n in range(30)]
        assert drops(bench, [*own[:15], *flood[:600], *own[15:], *flood[600:]]).count("table_full") > 600
        assert drops(bench, [reply(n) for n in range(31)]) == [None] * 30 + ["denied"]
