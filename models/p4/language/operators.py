"""P4's operators and casts: their types, and what each becomes on an unsigned 64-bit machine with no multiplier."""

import operator
from collections.abc import Callable
from functools import reduce
from typing import cast

from nfweave.models.p4 import ir
from nfweave.models.p4.ir import Const, ones
from nfweave.models.p4.language import limits, values, words
from nfweave.models.p4.language.builder import Builder
from nfweave.models.p4.language.limits import SourceError, unsupported
from nfweave.models.p4.language.types import BOOL, INTEGER, Bits, Named, Type
from nfweave.models.p4.language.values import Listed, Number, Record, Scalar, Value, known, plain, truth

_ORDER: dict[str, Callable[[int, int], bool]] = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
_ARITHMETIC: dict[str, Callable[[int, int], int]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.floordiv,
    "%": operator.mod,
    "&": operator.and_,
    "|": operator.or_,
    "^": operator.xor,
    "|+|": operator.add,
    "|-|": operator.sub,
}


def unary(build: Builder, op: str, value: Value) -> Value:
    if op == "!":
        return truth(words.negated(values.scalar(value, BOOL).word))
    value = plain(value)
    if isinstance(value, Number) and op != "~":
        return Number(-value.value if op == "-" else value.value)
    operand, kind = _bits(op, value)
    if op == "+":
        return values.read_only(operand)
    return (
        binary(build, "^", operand, Number(-1)) if op == "~" else binary(build, "-", values.constant(kind, 0), operand)
    )


def binary(build: Builder, op: str, left: Value, right: Value) -> Value:
    if op in ("<<", ">>"):
        return _shift(build, op, plain(left), plain(right))
    if op == "++":
        (high, kind), (low, _) = _bits(op, plain(left)), _bits(op, plain(right))
        return Scalar(Bits(kind.width + low.type.width, kind.signed), high.parts + low.parts)
    if op in ("==", "!="):
        same = _equal(build, *alike(left, right))
        return truth(same if op == "==" else words.negated(same))
    left, right = alike(plain(left), plain(right))
    if isinstance(left, Number) and isinstance(right, Number) and op not in ("|+|", "|-|"):
        return _folded(op, left.value, right.value, None)
    (first, kind), (second, _) = _bits(op, left), _bits(op, right)
    if (a := known(first)) is not None and (b := known(second)) is not None:
        return _folded(op, a, b, kind)
    if op in ("&", "|", "^"):
        pairs = zip(words.words(first.parts), words.words(second.parts), strict=True)
        return Scalar(kind, tuple(words.binary(cast(ir.Operator, op), *pair) for pair in pairs))
    if kind.width > ir.WORD:
        raise unsupported(f"{op} on values wider than {ir.WORD} bits")
    if op in _ORDER:
        return truth(_ordered(op, first.word, second.word, kind))
    return Scalar(kind, (_arithmetic(build, op, first.word, second.word, kind),))


def alike(left: Value, right: Value) -> tuple[Value, Value]:
    """Both with one type, if the casts that the language makes by itself can give them one."""
    if left.type == right.type:
        return left, right
    left, right = plain(left), plain(right)
    if isinstance(left, Number | Listed):
        return values.converted(left, right.type), right
    if isinstance(right, Number | Listed) or left.type == right.type:
        return left, values.converted(right, left.type)
    raise SourceError(f"the two sides have different types, {left.type} and {right.type}", "cast one of them")


def _bits(op: str, value: Value) -> tuple[Scalar, Bits]:
    if not isinstance(value, Scalar) or not isinstance(value.type, Bits):
        raise SourceError(f"{op} is not defined on {value.type}")
    return value, value.type


def _folded(op: str, left: int, right: int, kind: Bits | None) -> Value:
    if op in _ORDER:
        return values.constant(BOOL, _ORDER[op](left, right))
    if op in ("/", "%") and (left < 0 or right <= 0 or (kind and kind.signed)):
        raise SourceError("division by zero" if right == 0 else f"{op} is not defined on signed or negative values")
    result = _ARITHMETIC[op](left, right)
    if kind is None:
        return Number(result)
    if op in ("|+|", "|-|"):
        lowest = -(1 << kind.width - 1) if kind.signed else 0
        result = max(lowest, min(result, lowest + ones(kind.width)))
    return values.constant(kind, result)


def _equal(build: Builder, left: Value, right: Value) -> ir.Expr:
    build.spend()
    if isinstance(left, Number) and isinstance(right, Number):
        return Const(int(left.value == right.value), 1)
    if isinstance(left, Scalar) and isinstance(right, Scalar):
        pairs = zip(words.words(left.parts), words.words(right.parts), strict=True)
        return _all(build, [words.binary("==", *pair) for pair in pairs])
    if not isinstance(left, Record) or not isinstance(right, Record):
        raise unsupported(f"comparing {left.type} with {right.type}")
    same = _all(build, [_equal(build, values.member(left, name), values.member(right, name)) for name in left.members])
    if left.valid is None or right.valid is None:
        return same
    # Two invalid headers are equal, whatever their fields hold.
    agree = words.binary("==", left.valid, right.valid)
    return words.binary("&", agree, words.binary("|", words.negated(left.valid), same))


def _all(build: Builder, conditions: list[ir.Expr]) -> ir.Expr:
    def both(left: ir.Expr, right: ir.Expr) -> ir.Expr:
        return values.scalar(build.bounded(truth(words.binary("&", left, right))), BOOL).word

    return reduce(both, conditions, cast(ir.Expr, words.TRUE))


def _ordered(op: str, left: ir.Expr, right: ir.Expr, kind: Bits) -> ir.Expr:
    if kind.signed:  # flipping the sign bits puts the values in unsigned order
        sign = Const(1 << kind.width - 1, kind.width)
        left, right = words.binary("^", left, sign), words.binary("^", right, sign)
    if op[0] == ">":
        left, right = right, left
    return words.binary("<=" if op[-1] == "=" else "<", left, right)


def _arithmetic(build: Builder, op: str, left: ir.Expr, right: ir.Expr, kind: Bits) -> ir.Expr:
    if op in ("+", "-"):
        return words.binary("+" if op == "+" else "-", left, right)
    if op in ("|+|", "|-|"):
        return _saturated(build, "+" if op == "|+|" else "-", build.simple(left), build.simple(right), kind)
    if op == "*":
        if isinstance(left, Const):
            left, right = right, left
        if not isinstance(right, Const):
            raise unsupported("multiplying two values that are not constants", "look the product up in a table")
        return _product(build, left, right.value)
    if kind.signed:
        raise SourceError(f"{op} is not defined on signed or negative values")
    if not isinstance(right, Const) or right.value.bit_count() != 1:
        raise unsupported(f"{op} by anything but a constant power of two", "hash() can take a remainder")
    if op == "/":
        return words.shifted(">>", left, right.value.bit_length() - 1)
    return words.binary("&", left, Const(right.value - 1, kind.width))


def _product(build: Builder, value: ir.Expr, factor: int) -> ir.Expr:
    """By shifts, additions and subtractions: a run of ones in the factor costs two terms."""
    if factor.bit_count() > 1:
        value = build.simple(value)
    total: ir.Expr = Const(0, value.width)
    for position in range(value.width):
        if factor >> position & 1:
            in_run = factor >> position & 7 == 7
            total = words.binary("-" if in_run else "+", total, words.shifted("<<", value, position))
            factor += (1 if in_run else -1) << position
    return total


def _saturated(build: Builder, op: ir.Operator, left: ir.Expr, right: ir.Expr, kind: Bits) -> ir.Expr:
    width = kind.width
    result = build.stored(words.binary(op, left, right))
    if kind.signed:
        left_sign, right_sign, sign = (words.sliced((part,), width - 1, 1)[0] for part in (left, right, result))
        could = words.binary("==" if op == "+" else "!=", left_sign, right_sign)
        overflow = words.binary("&", could, words.binary("!=", sign, left_sign))
        limit = words.binary("+", Const(ones(width - 1), width), words.resized(left_sign, width))
    elif op == "+":
        overflow, limit = words.binary("<", result, left), Const(ones(width), width)
    else:
        overflow, limit = words.binary("<", left, right), Const(0, width)
    build.branch(overflow, [ir.Assign(result, limit)], [])
    return result


def _shift(build: Builder, op: str, left: Value, right: Value) -> Value:
    count = known(right)
    if not isinstance(right, Number) and _bits(op, right)[1].signed:
        raise SourceError(f"a shift's count cannot be signed, as {right.type} is")
    if count is not None and count < 0:
        raise SourceError("a shift's count cannot be negative")
    if isinstance(left, Number):
        if count is None:
            raise SourceError("an int can be shifted only by a constant", "give it a width, as in 8w1")
        count = min(count, limits.INTEGER_BITS + 1)
        return Number(left.value << count if op == "<<" else left.value >> count)
    value, kind = _bits(op, left)
    if count is not None and (kind.width > ir.WORD or known(value) is not None or (kind.signed and op == ">>")):
        count = min(count, kind.width)
        if op == "<<":
            return Scalar(kind, words.sliced(value.parts + words.constant(0, count), 0, kind.width))
        return Scalar(kind, words.sliced(_extended(build, value, kind, kind.width + count), count, kind.width))
    by = _bits(op, right)[0].word if count is None else Const(min(count, ir.WORD), 8)
    if op == "<<" or not kind.signed:
        return Scalar(kind, (words.binary("<<" if op == "<<" else ">>", value.word, by),))
    # A negative value is complemented before and after, which shifts ones in.
    operand = build.simple(value.word)
    signs = build.simple(_signs(operand, kind.width))
    return Scalar(kind, (words.binary("^", words.binary(">>", words.binary("^", operand, signs), by), signs),))


def _signs(value: ir.Expr, width: int) -> ir.Expr:
    """`width` copies of the top bit."""
    top = words.sliced((value,), value.width - 1, 1)[0]
    return words.binary("-", Const(0, width), words.resized(top, width))


def _extended(build: Builder, value: Scalar, kind: Bits, width: int) -> words.Parts:
    if width <= kind.width:
        return words.sliced(value.parts, 0, width)
    padding = words.constant(0, width - kind.width)
    if not kind.signed:
        return padding + value.parts
    top = build.simple(value.parts[0])
    return (*(_signs(top, part.width) for part in padding), top, *value.parts[1:])


def casted(build: Builder, value: Value, kind: Type) -> Value:
    source = value.type
    if source == kind or isinstance(value, Listed):
        return values.read_only(values.converted(value, kind))
    if isinstance(value, Number) and isinstance(kind, Bits | Named):
        base = kind.base if isinstance(kind, Named) else kind
        if isinstance(base, Bits) and (kind != BOOL or value.value in (0, 1)):
            return values.constant(kind, value.value)
    if isinstance(value, Scalar):
        if isinstance(kind, Named) and kind.base in (source, plain(value).type):
            return Scalar(kind, value.parts)
        if isinstance(source, Named) and source.base and source.base == kind:
            return Scalar(source.base, value.parts)
        value = plain(value)
    if isinstance(value, Scalar) and isinstance(value.type, Bits):
        if kind == INTEGER and (number := known(value)) is not None:
            return Number(number)
        if isinstance(kind, Bits) and (kind.signed == value.type.signed or kind.width == value.type.width):
            return Scalar(kind, _extended(build, value, value.type, kind.width))
    raise SourceError(f"{source} cannot be cast to {kind}")
