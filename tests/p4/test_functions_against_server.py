"""On the real pipeline, the catalogue's functions give the server's frames, reasons, records, alerts and reports."""

import os
import random
from contextlib import contextmanager

import pytest

from nfweave.lab.conformance.cases import CASES
from nfweave.lab.conformance.runner import run_cases
from nfweave.lab.replay.targets import Packet, Trial, open_target
from nfweave.models.templates import template
from nfweave.models.units import MICROSECOND, SECOND
from tests.fpga.damage import damaged, reshaped
from tests.fpga.test_firewall import random_config
from tests.fpga.test_nat_against_server import Traffic, crowd, strangers
from tests.fpga.twins import HOSTS, datagram, random_flows, random_frame

SEEDS = range(int(os.environ.get("NFWEAVE_SEEDS", 1)))
EVERY_CASE = "NFWEAVE_SEEDS" in os.environ
PAUSES = 0, 0, 0, MICROSECOND, 20 * SECOND, 60 * SECOND - MICROSECOND, 60 * SECOND, 240 * SECOND, 300 * SECOND
BACKENDS = ["10.2.0.1", "10.2.0.2"]
OTHERS = {
    "elephant_detector": {"elephant_bytes": 1000},
    "monitor": None,
    "load_balancer": {"address": HOSTS[4], "backends": BACKENDS},
    "router": {
        "routes": [{"to": "10.1.0.0/16", "via": "02:00:00:00:01:01"}, {"to": HOSTS[4], "via": "02:00:00:00:01:02"}]
    },
    "rate_limiter": {"rate": "1.5kbps", "burst_bytes": 3000},
}


@pytest.fixture(scope="module")
def server():
    with open_target("server") as target:
        yield target


@pytest.fixture(scope="module")
def switch():
    with open_target("p4") as target:
        yield target


class Both:
    def __init__(self, function, ours, theirs):
        self.function, self.ours, self.theirs, self.now = function, ours, theirs, SECOND

    def configure(self, settings):
        for rig in (self.ours, self.theirs):
            rig.configure({self.function: settings})

    def send(self, frames):
        """Each has whether it is a reply. The last packet is there to move the server's clock."""
        packets = [Packet(frame, reverse, self.now) for frame, reverse in [*frames, (datagram(0).build(), False)]]
        expected = self.theirs.send(packets)
        for packet, left, wanted in zip(packets, self.ours.send(packets), expected, strict=True):
            assert (left and left.hex()) == (wanted and wanted.hex()), (packet.frame.hex(), packet.reverse)
        return expected[:-1]

    def compare(self):
        assert self.ours.tally() == self.theirs.tally()
        if self.function in ("router", "rate_limiter"):
            return
        assert sorted(self.ours.records(self.function)) == sorted(self.theirs.records(self.function))

    def reasons(self):
        return {reason for _, reason in self.ours.tally().drops}


@contextmanager
def both(switch, server, function, settings, **more):
    trial = Trial([function], {function: template(function)}, {function: settings}, **more)
    with switch.rig(trial) as ours, server.rig(trial) as theirs:
        yield Both(function, ours, theirs)


def mixed(rng, flows, count, sources=()):
    """Replies come from one of `sources`, if there are any."""
    for flow in rng.choices(rng.sample(flows, 4), k=count):
        if (reverse := rng.random() < 0.45) and sources:
            flow = flow.but(dst=rng.choice(sources))
        if rng.random() < 0.7:
            yield random_frame(rng, flow, reverse), reverse
        else:
            frame = reshaped(flow.answer() if reverse else flow, rng)
            yield damaged(reshaped(frame.answer().error(frame.src), rng) if rng.random() < 0.4 else frame, rng), reverse


def is_wrong_before_a_trailer(frame):
    """An ICMP checksum that the P4 NAT cannot check."""
    ip = frame[18:] if frame[12] == 0x81 else frame[14:]
    if len(ip) < 20 or ip[9] != 1 or len(ip) <= (total := int.from_bytes(ip[2:4])):
        return False
    return int.from_bytes(ip[4 * (ip[0] & 15) : total] + bytes(total % 2)) % 0xFFFF != 0


@pytest.mark.slow
def test_they_conform(switch):
    """Each case loads its programs afresh, so only a third run here. All run on the interpreter."""
    cases = CASES if EVERY_CASE else CASES[::3]
    verdicts = list(run_cases(switch, cases))
    assert [each for each in verdicts if each.outcome == "failed"] == []
    assert sum(each.outcome == "passed" for each in verdicts) >= 30


@pytest.mark.parametrize("seed", SEEDS)
def test_the_firewall_agrees(switch, server, seed):
    rng = random.Random(seed)
    flows = random_flows(rng, 12)
    with both(switch, server, "firewall", None) as pair:
        for number in range(30):
            if number % 8 == 7:
                pair.configure(random_config(rng, rng.choice((0, 8, 12))))
            pair.now += rng.choice(PAUSES)
            pair.send(mixed(rng, flows, 40))
            pair.compare()
        assert len(pair.reasons()) == 10


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize(("flows", "pauses"), [(crowd, [0]), (strangers, PAUSES)])
def test_the_nat_agrees(switch, server, seed, flows, pauses):
    rng = random.Random(seed)
    traffic = Traffic(flows(rng), rng)
    with both(switch, server, "nat", {"public": "203.0.113.8/31"}) as pair:
        for _ in range(25):
            pair.now += rng.choice(pauses)
            packets = [each for each in traffic.round() if not is_wrong_before_a_trailer(each[0])]
            traffic.learn(packets, pair.send(each[:2] for each in packets))
            pair.compare()
        assert len(pair.reasons()) >= 9


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("function", OTHERS)
def test_the_others_agree(switch, server, seed, function):
    rng = random.Random(seed)
    flows = random_flows(rng, 12)
    sources = BACKENDS * (function == "load_balancer")
    flows = [each.but(dst=HOSTS[4]) for each in flows[:8]] + flows[8:]
    with both(switch, server, function, OTHERS[function]) as pair:
        for _ in range(12):
            pair.now += rng.choice(PAUSES)
            pair.send(mixed(rng, flows, 60, sources))
        pair.compare()
        assert pair.ours.alerts() == pair.theirs.alerts()
        assert pair.ours.reports() == pair.theirs.reports()
