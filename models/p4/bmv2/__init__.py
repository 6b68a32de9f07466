"""A pipeline's description as P4-16 source for BMv2. What is the same for every pipeline is in frame.p4."""

from collections.abc import Iterable, Iterator, Sequence
from importlib.resources import files
from itertools import groupby
from string import Template
from textwrap import indent, wrap

from nfweave.models.p4.pipeline import description as d
from nfweave.models.p4.pipeline import sizes
from nfweave.models.p4.runtime.p4info import numbered

_PIECES = [128, 64, 32, 16, 8, 4, 2, 1]
_RUNNING = "m.status == RUNNING"


def source_of(pipeline: d.Pipeline) -> str:
    tables, commonest = numbered(pipeline.tables), max((each.actions for each in pipeline.tables.values()), key=len)
    *others, last = d.HASHES
    blocks = {
        "pieces": (0, [f"header piece{size}_t {{ bit<{8 * size}> bits; }}" for size in _PIECES]),
        "headers": (1, [f"piece{size}_t piece{size};" for size in _PIECES]),
        "digest": (1, [f"word_t {name};" for name in pipeline.digest]),
        "fields": (1, [f"@field_list(KEPT) word_t {name};" for name in pipeline.fields]),
        "states": (1, _states()),
        "arrays": (1, _arrays(pipeline)),
        "actions": (1, _actions(pipeline)),
        "tables": (1, _tables(pipeline, commonest)),
        "joining": (3, _joining()),
        "entrance": (3, _control(pipeline.entrance, pipeline, tables)),
        "lap": (2, _control(pipeline.lap, pipeline, tables)),
        "splitting": (2, _splitting()),
    }
    return Template(files(__package__).joinpath("frame.p4").read_text()).substitute(
        {name: indent("\n".join(lines), "    " * depth) for name, (depth, lines) in blocks.items()},
        window_bytes=sizes.WINDOW_BYTES,
        window_bits=8 * sizes.WINDOW_BYTES,
        meters=next(iter(pipeline.meters)),
        choice="".join(f"m.hashing == {number} ? {name} : " for number, name in enumerate(others)) + last,
        slot_actions=" \\\n    ".join(wrap(_listed(commonest), 96)),
        digested=", ".join(f"m.{name}" for name in pipeline.digest),
    )


def _block(head: str, lines: Iterable[str]) -> Iterator[str]:
    yield f"{head} {{"
    yield from (f"    {line}" for line in lines)
    yield "}"


def _listed(actions: Iterable[str]) -> str:
    return " ".join(f"{name};" for name in actions)


def _has(field: str, size: int) -> str:
    return f"({field} & {size}) != 0"


def _states() -> Iterator[str]:
    for size in _PIECES:
        bit, onward = size.bit_length() - 1, f"try{size // 2}" if size > 1 else "accept"
        yield f"state try{size} {{ transition select(m.taken[{bit}:{bit}]) {{ 1: take{size}; default: {onward}; }} }}"
        yield f"state take{size} {{ packet.extract(h.piece{size}); transition {onward}; }}"


def _joining() -> Iterator[str]:
    for size in _PIECES:
        yield f"if ({_has('m.taken', size)}) {{ m.head = m.head[{2047 - 8 * size}:0] ++ h.piece{size}.bits; }}"


def _splitting() -> Iterator[str]:
    for size in _PIECES:
        piece, low = f"h.piece{size}", 2048 - 8 * size
        yield f"{piece}.setInvalid();"
        moves = f"{piece}.bits = m.head[2047:{low}];", f"m.head = m.head[{low - 1}:0] ++ {8 * size}w0;"
        yield from _block(f"if ({_has('m.head_bytes', size)})", [f"{piece}.setValid();", *moves])


def _arrays(pipeline: d.Pipeline) -> Iterator[str]:
    yield "// BMv2 takes a resubmitted packet before any new one, so each packet has these to itself."
    yield f"@hidden register<word_t>({pipeline.variables}) variables;"
    for name, number in numbered(pipeline.registers).items():
        yield f"@id({number}) register<word_t>({pipeline.registers[name]}) {name};"
    for name, number in numbered(pipeline.meters).items():
        yield f"@id({number}) meter({pipeline.meters[name]}, MeterType.bytes) {name};"


def _actions(pipeline: d.Pipeline) -> Iterator[str]:
    for name, number in numbered(pipeline.actions).items():
        action = pipeline.actions[name]
        params = ", ".join(f"word_t {param}" for param in action.params)
        yield from _block(f"@id({number}) action {name}({params})", _statements(action.body))


def _tables(pipeline: d.Pipeline, commonest: Sequence[str]) -> Iterator[str]:
    for name, number in numbered(pipeline.tables).items():
        table = pipeline.tables[name]
        lines = [
            *_block("key =", (f'm.{key.field}: {key.kind} @name("{key.field}");' for key in table.keys)),
            f"actions = {{ {'SLOT_ACTIONS' if table.actions == commonest else _listed(table.actions)} }}",
            f"default_action = {table.default}();",
            f"size = {table.size};",
        ]
        yield from _block(f"@id({number}) table {name}", lines)


def _operand(operand: d.Operand) -> str:
    if isinstance(operand, d.Arg):
        return operand.name
    return f"m.{operand}" if isinstance(operand, str) else f"64w{operand if operand < 4096 else hex(operand)}"


def _test(test: d.Test) -> str:
    return f"m.{test.left} {test.op} {_operand(test.right)}"


def _statements(statements: Iterable[d.Control]) -> Iterator[str]:
    """With no `if`, which BMv2 does not allow around an extern in an action."""
    for each in statements:
        match each:
            case d.Assign(target, op, source, when):
                value = f"(bit<8>){_operand(source)}" if op in ("<<", ">>") else _operand(source)
                value = f"m.{target} {op} {value}" if op else value
                yield f"m.{target} = {f'{_test(when)} ? {value} : m.{target}' if when else value};"
            case d.Load(target, array, index):
                yield f"{array}.read(m.{target}, (bit<32>){_operand(index)});"
            case d.Store(array, index, op, value):
                if op:
                    yield f"{array}.read(m.cell, (bit<32>){_operand(index)});"
                yield f"{array}.write((bit<32>){_operand(index)}, {f'm.cell {op} ' if op else ''}{_operand(value)});"
            case d.Call(name):
                yield f"call_{name}();"
            case d.Send():
                yield "stop(SENT);"
            case d.Resubmit():
                yield "stop(LAPPED);"
            case _:
                raise NotImplementedError(each)


def _applied(steps: Iterable[d.Control]) -> Iterator[str]:
    for step in steps:
        if isinstance(step, d.Apply):
            yield step.table
        elif isinstance(step, d.If):
            yield from _applied(step.then)


def _control(steps: Sequence[d.Control], pipeline: d.Pipeline, numbers: dict[str, int]) -> Iterator[str]:
    """A packet that has paused skips to just after the table where it did."""
    for plain, run in groupby(steps, lambda step: not isinstance(step, d.Apply | d.If)):
        if plain:
            yield from _block(f"if ({_RUNNING})", _statements(run))
            continue
        for step in run:
            if isinstance(step, d.If):
                inside = "".join(f" || m.paused_table == {numbers[name]}" for name in _applied(step.then))
                condition = f"({_RUNNING} && {_test(step.test)}){inside}"
                yield from _block(f"if ({condition})", _control(step.then, pipeline, numbers))
            elif isinstance(step, d.Apply):
                number = numbers[step.table]
                if any(key.field == "window" for key in pipeline.tables[step.table].keys):
                    yield f"if ({_RUNNING}) {{ look(); }}"
                yield f"if ({_RUNNING}) {{ m.latest_table = {number}; {step.table}.apply(); }}"
                yield f"else if (m.paused_table == {number}) {{ m.paused_table = 0; m.status = RUNNING; }}"
