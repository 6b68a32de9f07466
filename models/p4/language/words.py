"""Builds the IR's expressions, with constants folded. A value of any width is a row of them, the highest first."""

from collections.abc import Iterator
from dataclasses import replace
from typing import TypeAlias

from nfweave.models.p4 import ir
from nfweave.models.p4.ir import WORD, Binary, Const, Expr, ones

Parts: TypeAlias = tuple[Expr, ...]

TRUE, FALSE = Const(1, 1), Const(0, 1)

_COMPARISONS = ("==", "!=", "<", "<=")


def whole(field: ir.Field) -> ir.Ref:
    return ir.Ref(field, 0, field.width)


def binary(op: ir.Operator, left: Expr, right: Expr) -> Expr:
    width = 1 if op in _COMPARISONS else left.width
    if isinstance(left, Const) and not isinstance(right, Const) and op in ("+", "&", "|", "^", "==", "!="):
        left, right = right, left
    if isinstance(right, Const):
        if op in ("<<", ">>") and right.value >= width:
            return Const(0, width)
        if isinstance(left, Const):
            return Const(ir.OPERATORS[op](left.value, right.value) & ones(width), width)
        if right.value == (ones(width) if op == "&" else 0) and op not in _COMPARISONS:
            return left
        if (op, right.value) in (("&", 0), ("|", ones(width))):
            return right
        if left.width == 1 and op in ("==", "!=", "^"):
            return left if (op == "==") == bool(right.value) else negated(left)
    return Binary(op, left, right, width)


def negated(truth: Expr) -> Expr:
    match truth:
        case Const(value):
            return Const(value ^ 1, 1)
        case Binary("==" | "!=" as op, left, right):
            return Binary("!=" if op == "==" else "==", left, right, 1)
        case Binary("<" | "<=" as op, left, right):
            return Binary("<=" if op == "<" else "<", right, left, 1)
        case Binary("^", left, Const(1)):
            return left
    return Binary("^", truth, TRUE, 1)


def shifted(op: ir.Operator, value: Expr, count: int) -> Expr:
    return binary(op, value, Const(min(count, WORD), 8))


def resized(value: Expr, width: int) -> Expr:
    if width <= value.width:
        return _bits(value, 0, width)
    return Const(value.value, width) if isinstance(value, Const) else ir.Resize(value, width)


def _bits(value: Expr, low: int, width: int) -> Expr:
    match value:
        case _ if width == value.width:
            return value
        case Const():
            return Const(value.value >> low & ones(width), width)
        case ir.Ref() | ir.Arg():
            return replace(value, low=value.low + low, width=width)
        case ir.Peek():
            return ir.Peek(value.offset + value.width - low - width, width)
        case ir.Resize(inner) if low + width <= inner.width:
            return _bits(inner, low, width)
    return ir.Resize(shifted(">>", value, low), width)


def width_of(parts: Parts) -> int:
    return sum(part.width for part in parts)


def sliced(parts: Parts, low: int, width: int) -> Parts:
    found, start = [], 0
    for part in reversed(parts):
        first, last = max(low, start), min(low + width, start + part.width)
        if first < last:
            found.append(_bits(part, first - start, last - first))
        start += part.width
    return tuple(reversed(found))


def word(parts: Parts) -> Expr:
    """The parts, of at most WORD bits in all, as one expression."""
    if len(parts) == 1:
        return parts[0]
    width = low = width_of(parts)
    joined: Expr = Const(0, width)
    for part in parts:
        low -= part.width
        joined = binary("|", joined, shifted("<<", resized(part, width), low))
    return joined


def words(parts: Parts) -> Parts:
    """The fewest expressions that hold the parts. Only the first may be narrower than WORD."""
    width = width_of(parts)
    return tuple(word(sliced(parts, low, min(WORD, width - low))) for low in reversed(range(0, width, WORD)))


def constant(value: int, width: int) -> Parts:
    return words((Const(value & ones(width), width),)) if width else ()


def value_of(parts: Parts) -> int | None:
    value = 0
    for part in parts:
        if not isinstance(part, Const):
            return None
        value = value << part.width | part.value
    return value


def leaves(value: Expr) -> Iterator[Expr]:
    if isinstance(value, Binary):
        yield from leaves(value.left)
        yield from leaves(value.right)
    elif isinstance(value, ir.Resize):
        yield from leaves(value.value)
    else:
        yield value


def size(value: Expr) -> int:
    if isinstance(value, Binary):
        return 1 + size(value.left) + size(value.right)
    return 1 + size(value.value) if isinstance(value, ir.Resize) else 1


def supposing(value: Expr, leaf: Expr, number: int) -> Expr:
    """The expression, folded, with `number` for `leaf`."""
    if isinstance(value, Binary):
        return binary(value.op, supposing(value.left, leaf, number), supposing(value.right, leaf, number))
    if isinstance(value, ir.Resize):
        return resized(supposing(value.value, leaf, number), value.width)
    return Const(number, value.width) if value == leaf else value
