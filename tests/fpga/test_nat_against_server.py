"""The NAT's core, its parser and its proxy give what the server's NAT gives, byte for byte."""

import random
from ipaddress import ip_address

import pytest

from nfweave.lab.conformance.frames import ACK, FIN, GRE, ICMP, RST, SYN, TCP, UDP, Frame, Free
from tests.fpga.bench import In
from tests.fpga.damage import damaged, reshaped
from tests.fpga.twins import SECOND, SEEDS, shape, twins
from tests.nodes.conftest import node  # noqa: F401

ROUNDS = 60
FLAGS = [SYN, SYN, SYN | ACK, SYN | ACK, ACK, ACK, ACK, ACK | 8, FIN | ACK, RST, RST | ACK, FIN, 0]


class Traffic:
    """Rounds of packets. A reply comes in a later round than the packet that opened its flow."""

    def __init__(self, flows, rng):
        self.flows, self.rng, self.outside, self.lately = flows, rng, {}, set()

    def round(self):
        """Each is a frame, whether it is a reply, and the flow that it may open."""
        packets, opening, cells = [], set(), 0
        few = self.rng.sample(self.flows, self.rng.choice([1, 3, 20]))
        while cells < 40:
            flow = self.rng.choice(few)
            reverse = flow in self.outside and flow not in opening and self.rng.random() < 0.5
            frame, plain = self._frame(self.outside[flow].answer() if reverse else flow)
            if not reverse and flow not in self.lately:
                opening.add(flow)
            if self.rng.random() < 0.3 and ":" not in frame.src:  # the core reads nothing of IPv6
                packets.append((damaged(frame, self.rng), reverse, None))
            else:
                packets.append((frame.build(), reverse, (flow, frame) if plain and not reverse else None))
            cells += -(-len(packets[-1][0]) // 256)
        return packets

    def learn(self, packets, left):
        address, port = Free((), "address"), Free((), "port")
        for (_, _, opened), frame in zip(packets, left, strict=True):
            if opened and frame:
                chosen = opened[1].but(src=address, src_port=port).choices(frame, {})
                self.outside[opened[0]] = opened[0].but(src=str(chosen[address]), src_port=chosen[port])
                self.lately.add(opened[0])

    def _frame(self, flow):
        rng, way = self.rng, self.rng.random()
        frame = reshaped(flow, rng).but(flags=rng.choice(FLAGS), seq=rng.getrandbits(32))
        if flow.proto == UDP and rng.random() < 0.2:
            frame = frame.but(no_checksum=True)
        if way < 0.2:
            quote = frame.answer(icmp=(8, 0) if flow.icmp[0] == 0 else (0, 0))
            error = reshaped(quote.error(rng.choice([flow.src, "192.0.2.254"])), rng)
            return error.but(icmp=(rng.choice([3, 4, 5, 11, 12]), 0)), False
        if way < 0.22:
            return rng.choice([frame.but(proto=GRE), Frame("2001:db8::1", "2001:db8::2", UDP, 1, 2)]), False
        return frame, True


def crowd(rng):
    """Clients that want the same ports."""
    ports = [rng.choice([7, 1023, 1024, 40000, 40256, 65535]) for _ in range(8)]
    return [
        Frame(f"10.0.{rng.randrange(3)}.{rng.randrange(4)}", f"198.51.100.{rng.randrange(3)}", proto, port, far)
        for port in ports
        for proto, far in [(TCP, 80), (TCP, 443), (UDP, 53), (UDP, 0), (ICMP, 0)]
    ]


def strangers(rng):
    """Each keeps its own port, so it does not matter how soon a device frees those of ended flows."""
    protos = [TCP, TCP, UDP, ICMP] * 8
    return [
        Frame(str(ip_address(rng.getrandbits(32))), "198.51.100.7", proto, 2000 + 3 * n, 0 if proto == ICMP else 80)
        for n, proto in enumerate(protos)
    ]


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize(
    ("flows", "waits", "stalls"), [(crowd, [0], 0.3), (strangers, [0, 0, 0, 1, 59, 60, 61, 240, 300, 7440], 0)]
)
def test_random_traffic_leaves_as_it_does_the_server(node, seed, flows, waits, stalls):  # noqa: F811
    rng = random.Random(seed)
    traffic, now = Traffic(flows(rng), rng), SECOND
    with twins(node, "nat", {5: {"public": "203.0.113.8/31"}}, **shape(seed), stalls=stalls, seed=seed) as both:
        for number in range(ROUNDS):
            if wait := rng.choice(waits):
                now += wait * SECOND
                traffic.lately.clear()
            packets = traffic.round()
            outs = both.send([In(frame, now, 5, reverse) for frame, reverse, _ in packets])
            traffic.learn(packets, [None if out.drop else out.frame for out in outs])
            if number % 10 == 9:
                both.records(5)
        assert len(both.reasons()) == 11
