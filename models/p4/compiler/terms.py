"""Values as the compiler sees them: numbers below 2 ** 64, each known to fit in some number of bits."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import TypeAlias

from nfweave.models.p4 import ir
from nfweave.models.p4.ir import ones


@dataclass(frozen=True, slots=True)
class Var:
    name: str
    width: int


LENGTH, PORT, TIME = Var("$length", 16), Var("$port", 9), Var("$time", 48)
GIVEN = (LENGTH, PORT, TIME)
"""The pipeline holds these. LENGTH follows the packet as it grows and shrinks."""


@dataclass(frozen=True, slots=True)
class Bits:
    """Of the packet as it is now, from `offset` bits past the byte `base`."""

    base: "Term"
    offset: int
    width: int


@dataclass(frozen=True, slots=True)
class Slice:
    value: "Term"
    low: int
    width: int


@dataclass(frozen=True, slots=True)
class Op:
    """Modulo 2 ** width."""

    op: ir.Operator
    left: "Term"
    right: "Term"
    width: int


@dataclass(frozen=True, slots=True)
class Span:
    """Bytes of the packet, or as many of them as it has. Only a hash takes it."""

    start: "Term"
    length: "Term"
    width: int = 0


@dataclass(frozen=True, slots=True)
class Hashed:
    algorithm: ir.Algorithm
    inputs: tuple["Term", ...]
    widths: tuple[int, ...]
    modulus: "Term"
    """0 for none."""
    width: int


Term: TypeAlias = int | Var | ir.Arg | Bits | Slice | Op | Span | Hashed

COMPARISONS = ("==", "!=", "<", "<=")


def width_of(term: Term) -> int:
    return term.bit_length() if isinstance(term, int) else term.width


def bits(base: Term, offset: int, width: int) -> Bits:
    if isinstance(base, int):
        return Bits(0, 8 * base + offset, width)
    if isinstance(base, Op) and base.op == "+" and isinstance(base.right, int):  # no cursor wraps round
        return bits(base.left, 8 * base.right + offset, width)
    return Bits(base, offset, width)


def sliced(value: Term, low: int, width: int) -> Term:
    width = min(width, width_of(value) - low)
    if width <= 0:
        return 0
    if width == width_of(value):
        return value
    match value:
        case int():
            return value >> low & ones(width)
        case ir.Arg():
            return ir.Arg(value.index, value.low + low, width)
        case Bits():
            return Bits(value.base, value.offset + value.width - low - width, width)
        case Slice():
            return Slice(value.value, value.low + low, width)
        case Op(op="+" | "-" | "<<") if low == 0:
            return operation(value.op, value.left, value.right, width)
    return Slice(value, low, width)


def operation(op: ir.Operator, left: Term, right: Term, width: int) -> Term:
    if isinstance(left, int) and isinstance(right, int):
        return ir.OPERATORS[op](left, right) & ones(width)
    if isinstance(left, int) and op in ("+", "&", "|", "^", "==", "!="):
        left, right = right, left
    if left == 0 and op in ("<<", ">>"):
        return 0
    if isinstance(right, int) and (simpler := _with_constant(op, left, right, width)) is not None:
        return simpler
    if op in ("&", "|", "^", ">>"):
        # These never mask their result, so their operands must fit.
        width = max(width_of(left), 0 if op == ">>" else width_of(right))
    if op == "|" and isinstance(left, Op) and left.op == "<<" and isinstance(right, Bits):
        high = left.left
        follows = isinstance(high, Bits) and (high.base, high.offset + high.width) == (right.base, right.offset)
        if isinstance(high, Bits) and follows and left.right == right.width == left.width - high.width:
            return Bits(high.base, high.offset, left.width)
    return Op(op, left, right, width)


def _with_constant(op: ir.Operator, left: Term, right: int, width: int) -> Term | None:
    most = ones(width_of(left))
    if op == "-":
        return operation("+", left, -right & ones(width), width)
    if op == ">>" or (right == 0 and op in ("+", "|", "^", "<<")):
        return sliced(left, right, width)
    if op == "<<" and right >= width:
        return 0
    if op == "&" and (kept := right & most) & kept + 1 == 0:
        return sliced(left, 0, kept.bit_length())
    if op == "+" and isinstance(left, Op) and (left.op, left.width) == (op, width) and isinstance(left.right, int):
        return operation("+", left.left, left.right + right & ones(width), width)
    if op in COMPARISONS and right > most:
        return int(op != "==")
    if most == 1 and (op, right) in (("==", 1), ("!=", 0)):
        return left
    return None


def joined(high: Term, low: Term, low_width: int) -> Term:
    width = min(width_of(high) + low_width, ir.WORD)
    return operation("|", operation("<<", high, low_width, width), low, width)


def operands(term: Term) -> tuple[Term, ...]:
    match term:
        case Op():
            return term.left, term.right
        case Bits():
            return (term.base,)
        case Slice():
            return (term.value,)
        case Span():
            return term.start, term.length
        case Hashed():
            return *term.inputs, term.modulus
    return ()


def within(term: Term) -> Iterator[Term]:
    """It and all its parts."""
    waiting = [term]
    while waiting:
        yield (term := waiting.pop())
        waiting += operands(term)


def variables(term: Term) -> list[Var]:
    return [part for part in within(term) if isinstance(part, Var)]


def has_args(term: Term) -> bool:
    return any(isinstance(part, ir.Arg) for part in within(term))


def is_fixed(term: Term) -> bool:
    """Whether a table's entry settles it."""
    return not any(isinstance(part, Var | Bits | Span | Hashed) for part in within(term))


def replaced(term: Term, known: Callable[[Var], Term | None]) -> Term:
    match term:
        case Var():
            return term if (value := known(term)) is None else value
        case Op():
            return operation(term.op, replaced(term.left, known), replaced(term.right, known), term.width)
        case Bits():
            return bits(replaced(term.base, known), term.offset, term.width)
        case Slice():
            return sliced(replaced(term.value, known), term.low, term.width)
        case Span():
            return Span(replaced(term.start, known), replaced(term.length, known))
        case Hashed():
            inputs = tuple(replaced(part, known) for part in term.inputs)
            return Hashed(term.algorithm, inputs, term.widths, replaced(term.modulus, known), term.width)
    return term


def value_of(term: Term, args: tuple[int, ...]) -> int:
    """Of one that is fixed."""
    match term:
        case int():
            return term
        case ir.Arg():
            return args[term.index] >> term.low & ones(term.width)
        case Slice():
            return value_of(term.value, args) >> term.low & ones(term.width)
        case Op():
            return ir.OPERATORS[term.op](value_of(term.left, args), value_of(term.right, args)) & ones(term.width)
    raise AssertionError(term)
