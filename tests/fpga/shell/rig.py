"""The Verilated shell, with stand_in.cpp in each region, and what each packet should come back as."""

import struct
from collections import Counter
from ctypes import CDLL, Structure, byref, c_bool, c_double, c_int32, c_int64, c_uint32, c_void_p
from functools import cache
from pathlib import Path
from typing import NamedTuple

from nfweave.fpga.board import build
from nfweave.fpga.board.harness import Outcome, Sent
from nfweave.fpga.board.virtual import Design, Models
from nfweave.fpga.cores.base import Shape
from nfweave.fpga.host.shell import Route, Shell
from nfweave.fpga.registers import block, drop_reasons
from nfweave.models.builds import Build, run

DESIGNS = {
    64: Design(Shape(64, chains=4), regions=8),
    128: Design(Shape(128, chains=256), regions=2),
    256: Design(Shape(256, chains=5), regions=3),
    512: Design(),
}
MAX_FRAME = block("boundary").constants["max_frame"]
PARK = 0xFF
DEVICE = bytes.fromhex("02aabbccddee")


class Knobs(Structure):
    _fields_ = (
        ("stalls", c_double),
        ("beats", c_int64),
        ("mark", c_uint32),
        ("events", c_uint32),
        ("pause", c_uint32),
        ("delay", c_uint32),
        ("excess", c_int32),
        ("faults", c_uint32),
        ("garbage", c_bool),
        ("parking", c_bool),
    )


class Packet(NamedTuple):
    path: int
    frame: bytes
    position: int = 0
    tlv: int | None = None
    probe: bool = False
    ttl: int = 63
    time: int = 0
    gap: int = 0

    def wire(self, number, *, returning=False):
        macs = [DEVICE, b"\x02\x01" + number.to_bytes(4)]
        tlv = b"" if self.tlv is None or (returning and not self.tlv) else b"\xff\xf6\x01\x04" + self.tlv.to_bytes(4)
        flags, key = self.probe << 13 | self.ttl << 6 | 2 + len(tlv) // 4, self.path << 8 | 255 - self.position
        nsh = struct.pack("!HHBBI", 0x894F, flags, 2, 3, key - returning)
        return b"".join([*(macs[::-1] if returning else macs), nsh, tlv, self.frame])


def frame(random, size, *, victim=None, order="denied"):
    """The core in the region `victim` drops it for the reason `order`, or parks it."""
    code = order if order == PARK else drop_reasons().index(order)
    return random.randbytes(6) + bytes([0 if victim is None else victim + 1, code]) + random.randbytes(size - 8)


class Rig(Models):
    def __init__(self, width):
        self.design = DESIGNS[width]
        super().__init__(self.design)
        self.regions = range(self.design.regions)
        self.shell, self.cores, self.sent = Shell(self), {}, []
        for region in self.regions:
            self.replace(region)
            self.shell.release(region)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()
        assert not any(core.faults for core in self.cores.values())

    def replace(self, region, **knobs):
        core = Knobs(beats=-1, mark=region + 1, **knobs)
        self._call("nf_board_load", region, _stand_in()(byref(core), self.design.shape.width))
        self.cores[region] = core

    def route(self, path, *regions, reverse=False, slot=0):
        self.shell.set_paths({(path, 0): Route(reverse, tuple((region, slot) for region in regions))})

    def start(self, packets):
        """Queue them. They move during register accesses too."""
        for each in packets:
            wire = each.wire(len(self.sent))
            self.push([Sent(wire, each.time, len(wire), each.gap)])
            self.sent.append((each, self.shell.routes.get((each.path, each.position))))

    def idle(self, cycles):
        end = self.state.cycle + cycles
        while self.state.cycle < end:
            self.carry(end - self.state.cycle, idling=True)

    def finish(self):
        began = self.state.cycle
        while self._call("nf_board_run", 4096, False) & Outcome.BUSY:
            assert self.state.cycle - max(self.state.moved, began) < 30_000, "the shell is stuck"
        return self.left()

    def left(self):
        """By number, in the order in which they left since the last call."""
        received = list(self.pull())
        numbered = {int.from_bytes(each.frame[2:6]): each for each in received}
        assert len(numbered) == len(received), "a packet left twice"
        assert all(each.user == len(each.frame) for each in received)
        return numbered

    def send(self, packets):
        self.start(packets)
        return self.checked(self.finish())

    def checked(self, left):
        """Each is what its route makes of it, and none overtook another of its path."""
        latest = {}
        for number, each in left.items():
            packet, _ = self.sent[number]
            assert each.frame == self.expected(number), f"packet {number}"
            if not packet.probe and packet.frame[7] != PARK:
                assert number > latest.get(packet.path, -1)
                latest[packet.path] = number
        return left

    def expected(self, number):
        packet, route = self.sent[number]
        data = packet.frame
        for region, slot in () if packet.probe else route.hops:
            trail = int.from_bytes(data[:4], "little") * 8191 + (region + 1 << 9 | slot << 1 | route.reverse)
            data = struct.pack("<IH", trail % 2**32, packet.time % 2**16) + data[6:]
        return packet._replace(frame=data).wire(number, returning=True)

    def drops(self, slots=(0,)):
        """By region and reason."""
        return Counter(
            {
                (region, reason): sum(each.drops.get(reason, 0) for each in counted)
                for region in self.regions
                if (counted := [self.shell.counters(region, slot) for slot in slots])
                for reason in {reason for each in counted for reason in each.drops}
            }
        )


@cache
def _stand_in():
    source, fields = Path(__file__).with_name("stand_in.cpp"), block("boundary").layouts["user"].fields
    macros = "".join(
        f"#define USER_{name.upper()} {low}, {bits}\n#define USER_{name.upper()}_LOW {low}\n"
        for name, low, bits, _ in fields
    )

    def make(folder, _):
        (folder / "nf_user.h").write_text(macros)
        includes = f"-I{folder}", f"-I{build.HARNESS}"
        run(["c++", "-std=gnu++17", "-O1", "-fPIC", "-shared", *includes, source, "-o", folder / build.LIBRARY])

    built = Build("a stand-in", "fpga/stand-in", [source, *build.HARNESS.glob("*.h")], macros, make, list)
    maker = CDLL(str(built.folder() / build.LIBRARY)).new_stand_in
    maker.restype = c_void_p
    return maker
