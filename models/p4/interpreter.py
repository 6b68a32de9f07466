"""Runs a program one packet at a time, as plainly as possible. The switch must give the same packets.

It shares nothing with the compiler but the IR.
"""

import zlib
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from functools import cache, reduce
from typing import NamedTuple

from nfweave.models.p4 import ir

_MICROSECONDS = 10**6


class Outcome(NamedTuple):
    packets: list[tuple[int, bytes]]
    """Each with the port that it leaves by."""
    digests: list[tuple[str, tuple[int, ...]]]
    """Each with its name, and its fields in order."""


@dataclass
class _Packet:
    data: bytes
    time: int
    cursor: int = 0
    fields: dict[ir.Field, int] = field(default_factory=dict)
    valid: set[str] = field(default_factory=set)
    varying: dict[str, bytes] = field(default_factory=dict)
    args: tuple[int, ...] = ()
    digests: list[tuple[str, tuple[int, ...]]] = field(default_factory=list)

    def copy(self) -> "_Packet":
        return _Packet(self.data, self.time, self.cursor, dict(self.fields), set(self.valid), dict(self.varying))

    def value(self, expr: ir.Expr) -> int:
        return self._unbounded(expr) % (1 << expr.width)

    def _unbounded(self, expr: ir.Expr) -> int:
        match expr:
            case ir.Ref():
                return self.fields.get(expr.field, 0) >> expr.low
            case ir.Const():
                return expr.value
            case ir.Binary():
                return _operate(expr.op, self.value(expr.left), self.value(expr.right))
            case ir.Resize():
                return self.value(expr.value)
            case ir.Arg():
                return self.args[expr.index] >> expr.low
            case ir.Valid():
                return int(expr.header in self.valid)
            case ir.Peek():
                rest = self.data[self.cursor :]
                return int.from_bytes(rest) >> 8 * len(rest) - expr.offset - expr.width

    def joined(self, parts: tuple[ir.Expr, ...]) -> int:
        return reduce(lambda high, part: high << part.width | self.value(part), parts, 0)

    def put(self, target: ir.Ref, value: int) -> None:
        mask = (1 << target.width) - 1 << target.low
        self.fields[target.field] = self.fields.get(target.field, 0) & ~mask | value << target.low & mask


class Interpreter:
    """A switch that runs one program. Its `contents` may be replaced between packets, and its state stays."""

    def __init__(self, program: ir.Program, contents: ir.Contents) -> None:
        self.program = program
        self.contents = contents
        self.registers: dict[str, dict[int, int]] = {name: {} for name in program.registers}
        """The cells that have been written."""
        self.counters: dict[str, dict[int, tuple[int, int]]] = {name: {} for name in program.counters}
        """Packets and bytes, for the cells that have counted any."""
        self.lookups: dict[str, Counter[str]] = defaultdict(Counter)
        """How often each table had a `hit` and a `miss`."""
        self._buckets: dict[tuple[str, int, ir.Rates], tuple[int, int, int]] = {}

    def process(self, frame: bytes, port: int, time: int = 0) -> Outcome:
        """`time` is in microseconds."""
        packet = _Packet(frame, time)
        packet.fields = {ir.INGRESS_PORT: port, ir.PACKET_LENGTH: len(frame), ir.TIMESTAMP: time % (1 << 48)}
        self._parse(packet)
        self._run(self.program.ingress, packet)
        if group := packet.fields.get(ir.MCAST_GRP, 0):
            ports = self.contents.groups.get(group, ())
        else:
            chosen = packet.fields.get(ir.EGRESS_SPEC, 0)
            ports = () if chosen == ir.DROP_PORT else (chosen,)
        sent = []
        for out in ports:
            copy = packet.copy()
            copy.fields |= {ir.EGRESS_PORT: out, ir.EGRESS_SPEC: 0}
            self._run(self.program.egress, copy)
            if copy.fields[ir.EGRESS_SPEC] != ir.DROP_PORT:
                sent.append((out, self._deparse(copy)))
        return Outcome(sent, packet.digests)

    def _parse(self, packet: _Packet) -> None:
        name = next(iter(self.program.states))
        while name != ir.ACCEPT:
            state = self.program.states[name]
            for step in state.steps:
                if not isinstance(step, ir.Extract | ir.Need):
                    self._run((step,), packet)
                    continue
                size = step.size if isinstance(step, ir.Need) else self.program.headers[step.header].size + step.varying
                if packet.cursor + size > len(packet.data):
                    packet.fields[ir.PARSER_ERROR] = ir.PACKET_TOO_SHORT
                    return
                if isinstance(step, ir.Extract):
                    self._extract(packet, self.program.headers[step.header], size)
            keys = [packet.value(key) for key in state.keys]
            name = next((case.state for case in state.cases if _fits(keys, case)), state.default)

    def _extract(self, packet: _Packet, header: ir.Header, size: int) -> None:
        taken = packet.data[packet.cursor : packet.cursor + size]
        bits = int.from_bytes(taken[: header.size])
        for member in reversed(header.fields):
            bits, packet.fields[member] = divmod(bits, 1 << member.width)
        packet.varying[header.name] = taken[header.size :]
        packet.valid.add(header.name)
        packet.cursor += size

    def _deparse(self, packet: _Packet) -> bytes:
        frame = b""
        for name in self.program.emits:
            if name in packet.valid:
                header = self.program.headers[name]
                bits = packet.joined(tuple(ir.Ref(member, 0, member.width) for member in header.fields))
                frame += bits.to_bytes(header.size) + packet.varying.get(name, b"")
        return frame + packet.data[packet.cursor :]

    def _run(self, block: ir.Block, packet: _Packet) -> None:
        for item in block:
            match item:
                case ir.Assign():
                    packet.put(item.target, packet.value(item.value))
                case ir.If():
                    self._run(item.then if packet.value(item.condition) else item.otherwise, packet)
                case ir.Apply():
                    self._apply(item, packet)
                case ir.SetValid():
                    (packet.valid.add if item.valid else packet.valid.discard)(item.header)
                case ir.Read():
                    packet.put(item.target, self.registers[item.register].get(packet.value(item.index), 0))
                case ir.Write():
                    if (index := packet.value(item.index)) < self.program.registers[item.register].size:
                        self.registers[item.register][index] = packet.value(item.value)
                case ir.Count():
                    if (index := packet.value(item.index)) < self.program.counters[item.counter].size:
                        packets, octets = self.counters[item.counter].get(index, (0, 0))
                        self.counters[item.counter][index] = (packets + 1, octets + len(packet.data))
                case ir.Mark():
                    packet.put(item.target, self._colour(item.meter, packet.value(item.index), packet))
                case ir.Hash():
                    packet.put(item.target, _hash(item, packet))
                case ir.Send():
                    bits, fields = packet.joined(item.values), []
                    for member in reversed(self.program.digests[item.digest].fields):
                        bits, value = divmod(bits, 1 << member.width)
                        fields.append(value)
                    packet.digests.append((item.digest, tuple(reversed(fields))))

    def _apply(self, apply: ir.Apply, packet: _Packet) -> None:
        table, filling = self.program.tables[apply.table], self.contents.tables[apply.table]
        keys = [packet.joined(key.parts) for key in table.keys]
        fitting = [entry for entry in filling.entries if _fits(keys, entry)]
        call = max(fitting, key=lambda entry: entry.priority).call if fitting else filling.default
        self.lookups[table.name]["hit" if fitting else "miss"] += 1
        packet.args = call.args
        self._run(table.action(call.action).body, packet)
        self._run(apply.hit if fitting else apply.miss, packet)
        for actions, block in apply.cases:
            if call.action in actions:
                self._run(block, packet)

    def _colour(self, meter: str, index: int, packet: _Packet) -> int:
        """Tokens are kept in millionths, so that a microsecond adds a whole number of them."""
        rates = self.contents.meters.get(meter, {}).get(index)
        if rates is None:
            return ir.GREEN
        full = rates.committed_burst * _MICROSECONDS, rates.peak_burst * _MICROSECONDS
        committed, peak, then = self._buckets.get((meter, index, rates), (*full, packet.time))
        passed = max(0, packet.time - then)
        committed, peak = min(full[0], committed + passed * rates.committed), min(full[1], peak + passed * rates.peak)
        cost = _MICROSECONDS * (len(packet.data) if self.program.meters[meter].unit == "bytes" else 1)
        colour = ir.RED if peak < cost else ir.YELLOW if committed < cost else ir.GREEN
        committed, peak = committed - cost * (colour == ir.GREEN), peak - cost * (colour != ir.RED)
        self._buckets[meter, index, rates] = (committed, peak, then + passed)
        return colour


def _fits(keys: list[int], row: ir.Case | ir.Entry) -> bool:
    return all(key & mask == value for key, value, mask in zip(keys, row.values, row.masks, strict=True))


def _operate(op: ir.Operator, left: int, right: int) -> int:
    match op:
        case "+":
            return left + right
        case "-":
            return left - right
        case "&":
            return left & right
        case "|":
            return left | right
        case "^":
            return left ^ right
        case "<<":
            return left << min(right, ir.WORD)
        case ">>":
            return left >> right
        case "==":
            return int(left == right)
        case "!=":
            return int(left != right)
        case "<":
            return int(left < right)
        case "<=":
            return int(left <= right)


def _hash(item: ir.Hash, packet: _Packet) -> int:
    bits = width = 0
    for part in item.inputs:
        if isinstance(part, ir.Rest):
            rest = packet.data[packet.cursor :] if part.header is None else packet.varying.get(part.header, b"")
            bits, width = bits << 8 * len(rest) | int.from_bytes(rest), width + 8 * len(rest)
        else:
            bits, width = bits << part.width | packet.value(part), width + part.width
    value = digest(item.algorithm, (bits << -width % 8).to_bytes(-(-width // 8)))
    if item.modulus is None:
        return value
    return value % modulus if (modulus := packet.value(item.modulus)) else 0


def digest(algorithm: ir.Algorithm, data: bytes) -> int:
    match algorithm:
        case "crc32":
            return zlib.crc32(data)
        case "crc32c":
            return _crc(data, 0x82F63B78, 0xFFFFFFFF) ^ 0xFFFFFFFF
        case "crc16":
            return _crc(data, 0xA001, 0)
        case "xor16":
            return reduce(int.__xor__, _halves(data), 0)
        case "identity":
            return int.from_bytes(data[:8])
        case "csum16":
            total = sum(_halves(data))
            while total > 0xFFFF:
                total = (total >> 16) + (total & 0xFFFF)
            return total ^ 0xFFFF


def _halves(data: bytes) -> list[int]:
    return [int.from_bytes(data[at : at + 2].ljust(2, b"\0")) for at in range(0, len(data), 2)]


def _crc(data: bytes, reflected: int, crc: int) -> int:
    table = _crc_table(reflected)
    for byte in data:
        crc = crc >> 8 ^ table[crc & 0xFF ^ byte]
    return crc


@cache
def _crc_table(reflected: int) -> list[int]:
    return [reduce(lambda crc, _: crc >> 1 ^ reflected * (crc & 1), range(8), byte) for byte in range(256)]
