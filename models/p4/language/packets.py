"""The methods of packet_in and packet_out. A computed length becomes a choice among constant ones."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from nfweave.models.p4 import ir
from nfweave.models.p4.language import calls, expressions, externs, jumps, types, values, words
from nfweave.models.p4.language.builder import Builder, check_writable
from nfweave.models.p4.language.limits import SourceError, unsupported
from nfweave.models.p4.language.scopes import Scope
from nfweave.models.p4.language.syntax import Expression
from nfweave.models.p4.language.types import Bits, Composite, Named, Type
from nfweave.models.p4.language.values import NOTHING, Record, Scalar, Value

NARROW = 8
"""An expression of one value with at most this many bits is worked out for each of that value's cases."""
_LONGEST_SKIP = 2048
_TOO_LONG = jumps.Reject(ir.ERRORS.index("HeaderTooShort"))
_NOT_BYTES = jumps.Reject(ir.ERRORS.index("ParserInvalidArgument"))


def method(build: Builder, scope: Scope, packet: types.Opaque, node: Expression) -> Value:
    name = node.operands[0].text
    stated = [expressions.type_of(build, scope, argument) for argument in node.types]
    if packet == types.PACKET_OUT and name == "emit":
        (value,) = externs.arguments(build, scope, node, "hdr")
        build.emit(*_emitted(values.converted(value, stated[0]) if stated else value))
        return NOTHING
    if packet == types.PACKET_OUT or name not in ("extract", "lookahead", "advance", "length"):
        raise SourceError(f"{packet} has no method {name}")
    if build.context.inside != "parser":
        raise unsupported(f"{name} outside a parser")
    if name == "extract":
        _extract(build, scope, node, stated)
    elif name == "advance":
        _advance(build, values.scalar(externs.arguments(build, scope, node, "sizeInBits")[0], Bits(32)).word)
    elif name == "length":
        externs.arguments(build, scope, node)
        return Scalar(Bits(32), (words.whole(ir.PACKET_LENGTH),))
    else:
        externs.arguments(build, scope, node)
        if len(stated) != 1:
            raise SourceError("lookahead needs a type, as in lookahead<bit<8>>()")
        build.emit(ir.Need(-(-types.fixed_width(stated[0]) // 8)))
        return _peeked(build, stated[0], 0)
    return NOTHING


def _emitted(value: Value) -> Iterator[jumps.Emit]:
    if isinstance(value, Record) and value.valid is not None:
        yield jumps.Emit(values.header_name(value))
    elif isinstance(value, Record | values.Listed):
        for item in value.members.values() if isinstance(value, Record) else value.items:
            yield from _emitted(item)
    else:
        raise SourceError(f"only headers can be emitted, not {value.type}")


def _peeked(build: Builder, kind: Type, offset: int) -> Value:
    build.spend()
    if isinstance(kind, Bits | Named) and types.on_wire(kind):
        return Scalar(kind, words.words((ir.Peek(offset, kind.width),)))
    if not isinstance(kind, Composite) or kind.kind not in ("header", "struct"):
        raise SourceError(f"lookahead cannot read {kind}")
    members = {}
    for name, field in kind.fields.items():
        members[name] = _peeked(build, field, offset)
        offset += types.fixed_width(field)
    return Record(kind, members, words.TRUE if kind.kind == "header" else None)


def _extract(build: Builder, scope: Scope, node: Expression, stated: list[Type]) -> None:
    names = ["hdr"] if len(node.operands) < 3 else ["variableSizeHeader", "variableFieldSizeInBits"]
    given = calls.by_name(node, names)
    target = given[names[0]]
    if target.kind == "_" and stated:
        header = build.variable(stated[0], "#ignored")
    else:
        header = expressions.evaluate(build, scope, target)
    if not isinstance(header, Record) or header.valid is None or stated not in ([], [header.type]):
        raise SourceError(f"extract needs a header{f' of type {stated[0]}' if stated else ''}, not {header.type}")
    check_writable(header)
    name = values.header_name(header)
    most = build.headers[name].varying
    if bool(most) != (len(names) == 2):
        raise SourceError(
            f"{header.type} has {'a varbit, so extract needs its' if most else 'no varbit to give a'} length"
        )
    if most:
        _take(build, name, values.scalar(expressions.evaluate(build, scope, given[names[1]]), Bits(32)).word, most)
    else:
        build.emit(ir.Extract(name))
    if target.kind == "member" and target.text == "next":
        stack = expressions.evaluate(build, scope, target.operands[0])
        if isinstance(stack, Record) and stack.type.kind == "stack":
            key = expressions.stack_name(stack)
            build.filled[key] = build.filled.get(key, 0) + 1


def _advance(build: Builder, bits: ir.Expr) -> None:
    if isinstance(bits, ir.Const):
        lengths = [bits.value]
        if bits.value % 8:
            raise unsupported("advancing by part of a byte")
    elif table := tabulated(build, bits):
        lengths = list(table[1])
    else:
        raise unsupported(f"advancing by a length that depends on more than {NARROW} bits", "extract a varbit")
    # What wraps round below zero is longer than any packet.
    most = max((length // 8 for length in lengths if length < 1 << 24), default=0)
    if most > _LONGEST_SKIP:
        raise unsupported(f"advancing by more than {_LONGEST_SKIP} bytes")
    name = build.unique("#skipped")
    build.headers[name] = ir.Header(name, (), most)
    _take(build, name, bits, most, jumps.Reject(ir.PACKET_TOO_SHORT))


def tabulated(build: Builder, value: ir.Expr) -> tuple[ir.Expr, dict[int, list[int]]] | None:
    """If the expression reads just one narrow value: that one, and which of its numbers give each result."""
    leaves = {leaf for leaf in words.leaves(value) if not isinstance(leaf, ir.Const)}
    if len(leaves) != 1 or (leaf := leaves.pop()).width > NARROW:
        return None
    build.spend(words.size(value) << leaf.width >> 2)
    results = defaultdict(list)
    for number in range(1 << leaf.width):
        results[words.value_of((words.supposing(value, leaf, number),)) or 0].append(number)
    return leaf, results


def _take(build: Builder, header: str, bits: ir.Expr, most: int, too_long: jumps.Reject = _TOO_LONG) -> None:
    def step(length: int) -> Any:
        return _NOT_BYTES if length % 8 else too_long if length > 8 * most else ir.Extract(header, length // 8)

    if isinstance(bits, ir.Const):
        build.emit(step(bits.value))
        return
    outcomes: dict[Any, list[int]] = defaultdict(list)
    if table := tabulated(build, bits):
        key = table[0]
        for length, numbers in table[1].items():
            outcomes[step(length)] += numbers
        outcomes.pop(too_long, None)
    else:
        key = build.simple(bits)
        build.branch(words.binary("!=", words.resized(key, 3), ir.Const(0, 3)), [_NOT_BYTES], [])
        outcomes.update({step(8 * size): [8 * size] for size in range(most + 1)})
    build.spend(len(outcomes))
    build.emit(jumps.Fork(key, tuple((tuple(numbers), (item,)) for item, numbers in outcomes.items()), (too_long,)))
