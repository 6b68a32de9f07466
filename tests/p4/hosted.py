"""The hypervisor on a real switch, and what the plain interpreter says that it must do."""

import struct
from collections import defaultdict

from nfweave.lab import hypervisor
from nfweave.lab.hypervisor import over_ethernet, written
from nfweave.models.p4 import ir
from nfweave.models.p4.allocation import Plane
from nfweave.models.p4.compiler import needs
from nfweave.models.p4.interpreter import Interpreter
from nfweave.models.p4.pipeline import sizes
from nfweave.nodes.p4.switch import Entry, Frame

FRAME = bytes.fromhex("0200000000aa 000000000000 88b5") + b"some bytes of payload"
PORTS = {port: 100 + port for port in range(16)}


def simple(ingress, declarations="", egress="", **config):
    return written(over_ethernet(ingress, declarations, egress), **config)


def in_nsh(frame, path, position, *, probe=False, labels=b"", back=False):
    macs = bytes.fromhex("020000000001"), bytes.fromhex("020000000002")
    tlv = labels and bytes.fromhex("fff60104") + labels
    base = struct.pack(">HBBI", probe << 13 | 63 << 6 | 2 + len(tlv) // 4, 2, 3, path << 8 | 255 - position)
    return b"".join(macs[::-1] if back else macs) + b"\x89\x4f" + base + tlv + frame


class Hypervisor(hypervisor.Hypervisor):
    def __init__(self):
        super().__init__(trunks=[0])

    def out(self, frames):
        return [[(each.port, each.data) for each in left] for left in self.run(frames)]

    def cells(self, plane, guest, name):
        return [cell for run in self.allocator.cells(plane, guest, name) for cell in self.read("cells", *run)]

    def tallies(self, plane, guest):
        return tuple(self.read("tallies", self.allocator.tallies(plane, guest), 3))

    def digests(self):
        return [self.allocator.digest(struct.unpack("<9Q", each.data)) for each in self.notices() if each.digest]


class Expected:
    """A plane's guests, each in its own interpreter."""

    def __init__(self, plane):
        self.plane = plane
        self.guests = {name: Interpreter(each.compiled.program, each.contents) for name, each in plane.guests.items()}
        self.digests = []

    def _process(self, name, frame, port, time):
        outcome = self.guests[name].process(frame, port, time)
        self.digests += [(name, *digest) for digest in outcome.digests]
        return [(out, data) for out, data in outcome.packets if len(data) >= sizes.SHORTEST_FRAME]

    def plain(self, frame, port, time):
        packets = [(0, frame)] * (len(frame) >= sizes.SHORTEST_FRAME)
        for name in self.guests:
            packets = [
                (out or chosen, left)
                for chosen, data in packets
                for out, left in self._process(name, data, port, time)
                if out in (0, *self.plane.ports)
            ]
        return [(self.plane.ports[out], data) for out, data in packets if out in self.plane.ports]

    def visit(self, frame, at, time):
        """The frame that goes on, if any."""
        guests, port = self.plane.visits[at]
        frames = [frame] * (len(frame) >= sizes.SHORTEST_FRAME)
        for name in guests:
            contents = self.plane.guests[name].contents
            onward = {group: tuple({3 - port}.intersection(ports)) for group, ports in contents.groups.items()}
            self.guests[name].contents = ir.Contents(contents.tables, contents.meters, onward)
            frames = [
                left
                for data in frames
                for out, left in self._process(name, data, port, time)
                if out not in (port, ir.HOST_PORT)
            ]
        return frames


def assert_same(switch, plane, packets):
    """`packets` are frames, each with its port and its time. In a chain, the port picks the visit."""
    switch.clear()
    written_entries = sum(isinstance(change, Entry) for change in switch.host("plane", plane).prepare)
    assert written_entries <= sum(needs(guest.compiled)["p4_entries"] for guest in plane.guests.values())
    expected = Expected(plane)
    if plane.ports:
        frames = [Frame(frame, plane.ports[port], time) for frame, port, time in packets]
        wanted = [expected.plain(*packet) for packet in packets]
    else:
        visits = [[*plane.visits][port % len(plane.visits)] for _, port, _ in packets]
        frames = [Frame(in_nsh(frame, *at), 0, time) for (frame, _, time), at in zip(packets, visits, strict=True)]
        wanted = [
            [(0, in_nsh(left, at[0], at[1] + 1, back=True)) for left in expected.visit(frame, at, time)]
            for (frame, _, time), at in zip(packets, visits, strict=True)
        ]
    for packet, left, right in zip(packets, switch.out(frames), wanted, strict=True):
        assert left == right, packet
    assert [heard[1:] for heard in switch.digests()] == expected.digests
    for name, interpreter in expected.guests.items():
        cells = defaultdict(dict, interpreter.registers)
        for counter, counts in interpreter.counters.items():
            cells[counter] = {2 * index + n: pair[n] for index, pair in counts.items() for n in (0, 1)}
        for array, values in cells.items():
            found = switch.cells("plane", name, array)
            assert found == [values.get(index, 0) for index in range(len(found))], array
    assert switch.read("tallies", sizes.SWITCH_DROPS.index("lost"), 1)[0] == 0
    return wanted


def alone(guest):
    return Plane({"guest": guest}, ports=PORTS)
