"""A program as it was written, before names and types mean anything."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TypeAlias

LIKELY = 1000
"""The odds that @likely gives."""

Annotations: TypeAlias = Mapping[str, str]
"""The text in each one's brackets, without the quotes of a string."""


@dataclass(frozen=True, slots=True)
class Node:
    line: int


@dataclass(frozen=True, slots=True)
class TypeName(Node):
    """`bit<8>` is named bit and has a size. `h[4]` is named stack, and has an argument and a size."""

    name: str
    arguments: tuple["TypeName", ...] = ()
    size: "Expression | None" = None


@dataclass(frozen=True, slots=True)
class Expression(Node):
    """One shape serves them all. `kind` is an operator, or one of these:

    number, string, boolean, name (with a dot first for a global one), member, index, slice, cast, unary, `?`,
    list, call (the callee is its first operand), and `_` for both that and `default`.
    """

    kind: str
    text: str = ""
    operands: tuple["Expression", ...] = ()
    types: tuple[TypeName, ...] = ()
    labels: tuple[str, ...] = ()
    """The names given to a call's arguments or a list's items."""
    calls: bool = False
    """It has a call that may change something, so what was evaluated before it must be saved."""


@dataclass(frozen=True, slots=True)
class Assignment(Node):
    target: Expression
    operator: str
    """Empty, or what comes before the = of a compound assignment."""
    value: Expression


@dataclass(frozen=True, slots=True)
class Block(Node):
    statements: tuple[Node, ...]


@dataclass(frozen=True, slots=True)
class Conditional(Node):
    condition: Expression
    then: Node
    otherwise: Node | None
    odds: float


@dataclass(frozen=True, slots=True)
class Switch(Node):
    subject: Expression
    cases: tuple[tuple[tuple[Expression, ...], Block], ...]


@dataclass(frozen=True, slots=True)
class Return(Node):
    value: Expression | None


@dataclass(frozen=True, slots=True)
class Exit(Node):
    pass


@dataclass(frozen=True, slots=True)
class Declaration(Node):
    name: str
    annotations: Annotations = field(default_factory=dict, kw_only=True)


@dataclass(frozen=True, slots=True)
class Variable(Declaration):
    """Also a constant, a parameter or a field."""

    type: TypeName
    value: Expression | None = None
    qualifier: str = ""
    """const, in, out, inout or nothing."""


@dataclass(frozen=True, slots=True)
class Alias(Declaration):
    type: TypeName
    distinct: bool
    """Declared with `type`, not `typedef`."""


@dataclass(frozen=True, slots=True)
class Structure(Declaration):
    is_header: bool
    fields: tuple[Variable, ...]


@dataclass(frozen=True, slots=True)
class Enumeration(Declaration):
    """Also the lists named error, match_kind and __builtin."""

    members: tuple[tuple[str, Expression | None], ...]
    base: TypeName | None = None


@dataclass(frozen=True, slots=True)
class Routine(Declaration):
    params: tuple[Variable, ...]
    body: Block
    result: TypeName | None
    """None for an action."""
    mentions: frozenset[str]
    """Every name that its body uses."""


@dataclass(frozen=True, slots=True)
class Instantiation(Declaration):
    type: TypeName
    call: Expression


@dataclass(frozen=True, slots=True)
class TableKey(Declaration):
    """Its name is its text."""

    value: Expression
    kind: str


@dataclass(frozen=True, slots=True)
class Row(Node):
    """A table's entry, one of its actions, or a select's case."""

    keysets: tuple[Expression, ...]
    outcome: Expression
    annotations: Annotations = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class Table(Declaration):
    keys: tuple[TableKey, ...]
    actions: tuple[Row, ...]
    entries: tuple[Row, ...] | None
    properties: Mapping[str, Expression]
    constant: frozenset[str]
    """The properties marked const."""


@dataclass(frozen=True, slots=True)
class State(Declaration):
    statements: tuple[Node, ...]
    keys: tuple[Expression, ...]
    cases: tuple[Row, ...]
    """A plain transition is one case with no keys."""
    odds: float


@dataclass(frozen=True, slots=True)
class Component(Declaration):
    """A parser or a control."""

    params: tuple[Variable, ...]
    constructor: tuple[Variable, ...]
    locals: tuple[Declaration, ...]
    states: tuple[State, ...]
    body: Block | None
    """None for a parser."""
