"""A core beside the real server, with random traffic for both. NFWEAVE_SEEDS=50 runs more, and at every width."""

import os
from collections import Counter
from contextlib import ExitStack, contextmanager

from nfweave.lab.conformance.cases.common import FORMS, FRAGMENTS, NOT_WHOLE_IP
from nfweave.lab.conformance.frames import ACK, FIN, GRE, ICMP, ICMPV6, PSH, RST, SYN, TCP, UDP, Frame
from nfweave.lab.replay.server import ServerRig
from nfweave.lab.replay.targets import Packet, Trial
from nfweave.models.templates import template
from nfweave.models.units import MICROSECOND
from tests.fpga.bench import Bench, In

SEEDS = range(int(os.environ.get("NFWEAVE_SEEDS", 2)))
WIDTHS = (512, 64, 128, 256) if "NFWEAVE_SEEDS" in os.environ else (512, 64)
SMALL = {"width": 64, "depth": 256}
"""Each other shape costs a build."""
SECOND = 10**6
PORTS = 0, 1, 53, 80, 443, 1023, 1024, 40000, 65535
HOSTS = "10.1.0.4", "10.1.0.7", "10.1.1.4", "10.129.0.4", "198.51.100.7", "198.51.100.8", "255.255.255.255"

_SCTP = 132
_FLAGS = [SYN, SYN | ACK, ACK, ACK | PSH, FIN | ACK] * 6 + [RST, RST | ACK, RST, 0, FIN, SYN | FIN]
_ODD = [each if isinstance(each, bytes) else each.build() for each in [*NOT_WHOLE_IP.values(), *FRAGMENTS]]


def shape(seed):
    width = WIDTHS[seed % len(WIDTHS)]
    return SMALL if width == SMALL["width"] else {"width": width}


def datagram(number, **changes):
    """A flow for each number. With its check sequence, the frame is 64 bytes."""
    src = f"10.{number >> 16}.{number >> 8 & 255}.{number & 255}"
    return Frame(src, "198.51.100.7", UDP, 40000, 443, bytes(18)).but(**changes)


def random_flows(rng, count):
    protos = *[TCP] * 6, UDP, UDP, ICMP, ICMP, GRE, ICMPV6, _SCTP
    return [Frame(*rng.sample(HOSTS, 2), rng.choice(protos), *rng.choices(PORTS, k=2)) for _ in range(count)]


def random_frame(rng, flow, reverse):
    if rng.random() < 0.03:
        return rng.choice(_ODD)
    frame = flow.but(flags=rng.choice(_FLAGS), payload=bytes(rng.choice((0, 0, 0, 6, 10, 11, 200))))
    frame = frame.answer() if reverse else frame
    if frame.proto == ICMP:
        frame = frame.but(src_port=flow.src_port, dst_port=0, icmp=(rng.choice((0, 0, 8, 8, 13, 14, 9)), 0))
    if rng.random() < 0.08:
        error = frame.answer().error(rng.choice(HOSTS))
        frame = error if rng.random() < 0.8 else error.but(dst=rng.choice(HOSTS))
    if rng.random() < 0.1:
        frame = frame.but(**rng.choice(list(FORMS.values())))
    return frame.build()


def random_traffic(rng, flows, slots, count, now, pauses):
    """Runs of one flow are common, so that its packets meet at every distance in a pipeline."""
    packets, recent = [], [(rng.choice(slots), rng.choice(flows)) for _ in range(3)]
    for _ in range(count):
        if rng.random() < 0.25:
            recent[rng.randrange(3)] = rng.choice(slots), rng.choice(flows)
        if rng.random() < 0.02:
            now += rng.choice(pauses)
        (slot, flow), reverse = rng.choice(recent), rng.random() < 0.45
        packets.append(In(random_frame(rng, flow, reverse), now, slot, reverse))
    return packets


class Twins:
    """Whatever is done to it is done to both, and they must agree."""

    def __init__(self, bench, rigs):
        self.bench, self.rigs, self.function = bench, rigs, bench.core.function
        self.drops = {slot: Counter() for slot in rigs}

    def configure(self, slot, settings):
        self.rigs[slot].configure({self.function: settings})
        self.bench.configure(slot, settings, bps=self.rigs[slot].trial.bps)

    def send(self, packets):
        outs = self.bench.send(packets)
        for slot, rig in self.rigs.items():
            own = [(packet, out) for packet, out in zip(packets, outs, strict=True) if packet.slot == slot]
            left = rig.send([Packet(each.frame, each.reverse, each.time * MICROSECOND) for each, _ in own])
            for number, ((packet, out), frame) in enumerate(zip(own, left, strict=True)):
                assert frame == (None if out.drop else out.frame), f"slot {slot}, packet {number}: {packet}, {out.drop}"
            self.drops[slot].update((self.function, out.drop) for _, out in own if out.drop)
            assert self.drops[slot] == rig.tally().drops
        return outs

    def records(self, slot):
        """Call it after a packet of this slot at the latest time, as the server has a clock for each instance."""
        ours, theirs = self.bench.core.records(slot), self.rigs[slot].records(self.function)
        assert sorted(ours) == sorted(theirs)
        return ours

    def reasons(self):
        return {reason for drops in self.drops.values() for _, reason in drops}


@contextmanager
def twins(server, function, configs, *, bps=0, **options):
    with ExitStack() as stack:
        bench, rigs = stack.enter_context(Bench(function, **options)), {}
        for slot, settings in configs.items():
            rigs[slot] = ServerRig(
                server, Trial([function], {function: template(function)}, {function: settings}, bps=bps)
            )
            rigs[slot].start()
            stack.callback(rigs[slot].close)
            bench.configure(slot, settings, bps=bps)
        yield Twins(bench, rigs)
