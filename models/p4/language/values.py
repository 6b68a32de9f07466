"""What an expression stands for while a program is checked, and the conversions between types."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import TypeAlias

from nfweave.models.p4 import ir
from nfweave.models.p4.language import limits, types, words
from nfweave.models.p4.language.limits import SourceError
from nfweave.models.p4.language.types import BOOL, INTEGER, Bits, Composite, Named, Opaque, Type
from nfweave.models.p4.language.words import Parts


@dataclass(frozen=True, slots=True)
class Number:
    """A constant of type int, which has no width."""

    value: int
    type: Opaque = INTEGER

    def __post_init__(self) -> None:
        if self.value.bit_length() > limits.INTEGER_BITS:
            raise SourceError(f"a constant has more than {limits.INTEGER_BITS} bits")


@dataclass(frozen=True, slots=True)
class Scalar:
    type: Bits | Named
    parts: Parts
    writable: bool = False
    """Then every part is a Ref."""

    @property
    def word(self) -> ir.Expr:
        if self.type.width > ir.WORD:
            raise limits.unsupported(f"this use of a value wider than {ir.WORD} bits", "take slices of it")
        return words.word(self.parts)


@dataclass(frozen=True, slots=True)
class Record:
    type: Composite
    members: Mapping[str, "Value"]
    valid: ir.Expr | None = None
    """Only a header has it. It is a Valid if the header has storage."""
    writable: bool = False


@dataclass(frozen=True, slots=True)
class Listed:
    """Items in braces, which take their type from where they are used."""

    items: tuple["Value", ...]
    labels: tuple[str, ...]
    type: Opaque = Opaque("a list")  # noqa: RUF009


@dataclass(frozen=True, slots=True)
class Varying:
    type: types.Varbit
    header: str


@dataclass(frozen=True, slots=True)
class Absent:
    """A field of standard_metadata that the switch does not have."""

    type: Type
    name: str


@dataclass(frozen=True, slots=True)
class Token:
    """The only value of a type that holds nothing to compute with: a string, a packet or void."""

    type: Opaque


Value: TypeAlias = Number | Scalar | Record | Listed | Varying | Absent | Token

NOTHING = Token(types.VOID)


def truth(condition: ir.Expr) -> Scalar:
    return Scalar(BOOL, (condition,))


def constant(kind: Bits | Named, value: int) -> Scalar:
    return Scalar(kind, words.constant(value, kind.width))


def read_only(value: Value) -> Value:
    return replace(value, writable=False) if isinstance(value, Scalar | Record) and value.writable else value


def member(record: Record, name: str) -> Value:
    found = record.members[name]
    if isinstance(found, Absent):
        raise limits.unsupported(found.name)
    return found if record.writable else read_only(found)


def header_name(record: Record) -> str:
    if not isinstance(record.valid, ir.Valid):
        raise limits.unsupported("this use of a header that is not a variable")
    return record.valid.header


def known(value: Value) -> int | None:
    """The number that a constant stands for, negative if its type and top bit say so."""
    if isinstance(value, Number):
        return value.value
    if not isinstance(value, Scalar) or (number := words.value_of(value.parts)) is None:
        return None
    negative = isinstance(value.type, Bits) and value.type.signed and number >> value.type.width - 1
    return number - (1 << value.type.width) if negative else number


def expressions(value: Value) -> Iterator[ir.Expr]:
    if isinstance(value, Scalar):
        yield from value.parts
    elif isinstance(value, Record | Listed):
        if isinstance(value, Record) and value.valid is not None:
            yield value.valid
        for item in value.members.values() if isinstance(value, Record) else value.items:
            yield from expressions(item)


def is_constant(value: Value) -> bool:
    return not isinstance(value, Varying) and all(isinstance(part, ir.Const) for part in expressions(value))


def storage(value: Value) -> set[ir.Field | str]:
    """The fields that it reads, and the headers whose validity it does."""
    leaves = [leaf for part in expressions(value) for leaf in words.leaves(part)]
    return {
        leaf.field if isinstance(leaf, ir.Ref) else leaf.header
        for leaf in leaves
        if isinstance(leaf, ir.Ref | ir.Valid)
    }


def plain(value: Value) -> Value:
    """An enum with an underlying type stands for that type wherever it is needed."""
    if isinstance(value, Scalar) and isinstance(value.type, Named) and value.type.members and value.type.base:
        return Scalar(value.type.base, value.parts)
    return value


def converted(value: Value, kind: Type) -> Value:
    """With only the casts that the language makes by itself."""
    if value.type == kind:
        return value
    if isinstance(value, Number) and isinstance(kind, Bits):
        return constant(kind, value.value)
    if plain(value).type == kind:
        return plain(value)
    if isinstance(value, Listed) and isinstance(kind, Composite):
        return _record(value, kind)
    both_bits = isinstance(value.type, Bits) and isinstance(kind, Bits)
    raise SourceError(f"expected {kind}, not {value.type}", f"cast it: ({kind}) ..." if both_bits else None)


def scalar(value: Value, kind: Bits | Named) -> Scalar:
    found = converted(value, kind)
    assert isinstance(found, Scalar)
    return found


def _record(listed: Listed, kind: Composite) -> Record:
    if len(listed.items) != len(kind.fields):
        raise SourceError(f"{kind} has {len(kind.fields)} fields, not {len(listed.items)}")
    given = dict(zip(listed.labels or kind.fields, listed.items, strict=True))
    if missing := [name for name in kind.fields if name not in given]:
        raise SourceError(f"field {missing[0]} of {kind} is given no value")
    members = {name: read_only(converted(given[name], field)) for name, field in kind.fields.items()}
    return Record(kind, members, words.TRUE if kind.kind == "header" else None)
