"""Random programs over all of the subset, with entries that hit and packets that reach every parser state.

`generate(seed)` always gives the same case. Print its `source` to read a failing one.
"""

from random import Random
from typing import NamedTuple

from nfweave.models.p4 import ir, matching
from nfweave.models.p4.entries import ProgramConfig, resolve
from nfweave.models.p4.interpreter import Interpreter
from nfweave.models.p4.language import read_program
from tests.p4.random_source import FEATURES, Writer, interesting

PORTS = (1, 2, 3)


class Generated(NamedTuple):
    source: str
    program: ir.Program
    config: ProgramConfig
    contents: ir.Contents
    packets: list[tuple[bytes, int, int]]
    """The arguments of Interpreter.process: a frame of 14 bytes or more, its port and a rising time in µs."""


def generate(seed, *, statements=8, packets=40, without=()):
    """`statements` is about how many ingress has. `without` leaves out some of FEATURES."""
    random = Random(seed)
    writer = Writer(random, [name for name in FEATURES if name not in without and random.random() < 0.6])
    source = writer.program(statements)
    program = read_program(source, f"random{seed}.p4")
    time, sent = 0, []
    for _ in range(packets):
        time += random.choice((0, 1, 1000, 400_000))
        frame = random.choice(sent)[0] if sent and random.random() < 0.2 else writer.frame()
        sent.append((frame, random.choice(PORTS), time))
    config = _config(random, program, sent)
    return Generated(source, program, config, resolve(program, config), sent)


class _Spy(Interpreter):
    """Notes the keys that one table is looked up with."""

    def keys_of(self, table, packets):
        self._watched, self._seen = table, {}
        for packet in packets:
            self.process(*packet)
        return list(self._seen)

    def _apply(self, apply, packet):
        if apply.table == self._watched.name:
            self._seen[tuple(packet.joined(key.parts) for key in self._watched.keys)] = None
        super()._apply(apply, packet)


def _config(random, program, packets):
    direct = {table.meter for table in program.tables.values()}
    config = {
        "tables": {},
        "groups": {group: random.sample(PORTS, random.randint(0, 3)) for group in (1, 2)},
        "meters": {
            name: [_rates(random, meter) | {"index": f"0..{random.randrange(meter.size)}"}]
            for name, meter in program.meters.items()
            if name not in direct
        },
    }
    for table in program.tables.values():
        config["tables"][table.name] = given = {}
        if not table.const_default and random.random() < 0.4:
            given["default"] = _call(random, table)
        if table.keys and not table.const_entries:
            seen = _Spy(program, resolve(program, ProgramConfig.model_validate(config))).keys_of(table, packets)
            given["entries"] = _entries(random, program, table, seen)
    return ProgramConfig.model_validate(config)


def _entries(random, program, table, seen):
    """Some of the keys that were seen get an entry, and so do a few that were not."""
    chosen = random.sample(seen, min(6, -(-len(seen) * 2 // 3)))
    chosen += [tuple(interesting(random, key.width) for key in table.keys) for _ in range(2)]
    entries = {}
    for values in chosen:
        match = {key.name: _pattern(random, key, value) for key, value in zip(table.keys, values, strict=True)}
        entry = {"match": match, **_call(random, table)}
        if matching.is_ordered(table):
            entry["priority"] = random.randrange(3)
        if table.meter in program.meters:
            entry["meter"] = _rates(random, program.meters[table.meter])
        entries[str(match)] = entry
    return list(entries.values())


def _pattern(random, key, value):
    every = (1 << key.width) - 1
    match key.kind:
        case "lpm":
            length = random.choice((key.width, random.randint(0, key.width)))
            return f"{value & ~(every >> length)}/{length}"
        case "ternary":
            mask = random.choice((every, 0, random.getrandbits(key.width), random.getrandbits(key.width)))
            return f"{value & mask}&&&{mask}"
        case "range":
            return f"{max(0, value - random.randrange(2))}..{min(every, value + random.randrange(2))}"
        case "optional" if random.random() < 0.3:
            return "_"
    return value


def _call(random, table):
    action = random.choice([action for action in table.actions if action.scope == "any"])
    params = action.params[:-1] if table.numbered else action.params
    return {"action": action.name, "params": {param.name: interesting(random, param.width) for param in params}}


def _rates(random, meter):
    unit, burst = ("kbps", 100) if meter.unit == "bytes" else ("pps", 1)
    rate, burst = random.randint(1, 3), burst * random.randint(1, 2)
    return {"rate": f"{rate}{unit}", "burst": burst, "peak_rate": f"{2 * rate}{unit}", "peak_burst": 2 * burst}
