"""P4's types. Two are the same if they compare equal."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal, TypeAlias

from nfweave.models.p4 import ir
from nfweave.models.p4.language import limits
from nfweave.models.p4.language.limits import SourceError


@dataclass(frozen=True, slots=True)
class Bits:
    width: int
    signed: bool = False

    def __post_init__(self) -> None:
        if self.width == 0:
            raise limits.unsupported("a width of 0")
        if not 0 < self.width <= limits.WIDTH:
            raise SourceError(f"a width must be from 1 to {limits.WIDTH} bits")

    def __str__(self) -> str:
        return f"{'int' if self.signed else 'bit'}<{self.width}>"


@dataclass(frozen=True, slots=True)
class Named:
    """A type that is stored as bits and has no arithmetic: bool, error, an enum, or one declared with `type`."""

    name: str
    width: int
    base: "Bits | Named | None" = None
    """What it can be cast to and from."""
    members: Mapping[str, int] | None = field(default=None, compare=False)

    def __str__(self) -> str:
        return self.name


@dataclass(frozen=True, slots=True)
class Varbit:
    most: int

    def __str__(self) -> str:
        return f"varbit<{self.most}>"


@dataclass(frozen=True, slots=True)
class Opaque:
    """A type with no storage: int, string, void, or an extern."""

    name: str

    def __str__(self) -> str:
        return self.name


@dataclass(frozen=True, slots=True)
class Composite:
    """The fields of a stack or a tuple are named by their indices."""

    kind: Literal["header", "struct", "stack", "tuple"]
    name: str
    fields: Mapping[str, "Type"] = field(compare=False)
    weight: int = field(compare=False)
    """How many fields it has, at every depth."""

    def __str__(self) -> str:
        return self.name


Type: TypeAlias = Bits | Named | Varbit | Opaque | Composite

BOOL = Named("bool", 1, Bits(1))
ERROR = Named("error", ir.PARSER_ERROR.width)
INTEGER = Opaque("int")
STRING = Opaque("string")
VOID = Opaque("void")
PACKET_IN = Opaque("packet_in")
PACKET_OUT = Opaque("packet_out")


def composite(kind: Literal["header", "struct", "stack", "tuple"], name: str, fields: Mapping[str, Type]) -> Composite:
    weight = sum(1 + (member.weight if isinstance(member, Composite) else 0) for member in fields.values())
    if weight > limits.FIELDS:
        raise SourceError(f"a {kind} has more than {limits.FIELDS:,} fields, with those of its members")
    for member in fields.values():
        if isinstance(member, Opaque) or (kind == "header" and not on_wire(member)):
            raise SourceError(f"a {kind} cannot have a field of type {member}")
        if isinstance(member, Varbit) and kind != "header":
            raise limits.unsupported("a varbit outside a header")
    if any(isinstance(member, Varbit) for member in list(fields.values())[:-1]):
        raise limits.unsupported("a varbit that is not its header's last field")
    return Composite(kind, name, fields, weight)


def weight(kind: Type) -> int:
    """How much more work a value of the type is than a single word."""
    return kind.weight if isinstance(kind, Composite) else (max(fixed_width(kind), 1) - 1) // ir.WORD


def on_wire(kind: Type) -> bool:
    if isinstance(kind, Composite):
        return kind.kind == "struct" and all(map(on_wire, kind.fields.values()))
    return isinstance(kind, Bits | Varbit) or (isinstance(kind, Named) and kind.base is not None and on_wire(kind.base))


def fixed_width(kind: Type) -> int:
    """In bits, without any varbit."""
    if isinstance(kind, Composite):
        return sum(map(fixed_width, kind.fields.values()))
    return kind.width if isinstance(kind, Bits | Named) else 0


def varying_width(kind: Type) -> int:
    if isinstance(kind, Composite):
        return sum(map(varying_width, kind.fields.values()))
    return kind.most if isinstance(kind, Varbit) else 0
