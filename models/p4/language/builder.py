"""The program under construction: its storage, its objects, and the block that statements are added to."""

import re
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any, Literal, TypeAlias

from nfweave.models.errors import shorten
from nfweave.models.p4 import ir
from nfweave.models.p4.language import limits, scopes, syntax, types, values, words
from nfweave.models.p4.language.limits import SourceError, unsupported
from nfweave.models.p4.language.types import Bits, Composite, Named, Type
from nfweave.models.p4.language.values import Listed, Record, Scalar, Value

Stage: TypeAlias = Literal["parser", "verify_checksum", "ingress", "egress", "update_checksum", "deparser", "unused"]

_LARGEST_EXPRESSION = 48  # a larger one is stored, so that using it twice cannot double the program


@dataclass(frozen=True, slots=True)
class Context:
    """Where the statement being checked stands."""

    stage: Stage = "unused"
    inside: Literal["global", "parser", "control", "action", "function"] = "global"
    path: str = ""
    """The control plane's name for the enclosing instance."""
    result: Value | None = None
    """Where a function's return puts its value."""
    once: bool = False
    """It runs once a packet at most, so its variables still hold their first zeros."""
    table: str | None = None
    """The table whose action this is."""
    entry_number: ir.Expr | None = None


@dataclass
class Builder:
    context: Context = field(default_factory=Context)
    block: list[Any] = field(default_factory=list)
    """The IR's statements, and the front end's own that are rewritten before the program is complete."""
    headers: dict[str, ir.Header] = field(default_factory=dict)
    tables: dict[str, ir.Table] = field(default_factory=dict)
    registers: dict[str, ir.Register] = field(default_factory=dict)
    counters: dict[str, ir.Counter] = field(default_factory=dict)
    meters: dict[str, ir.Meter] = field(default_factory=dict)
    digests: dict[str, ir.Digest] = field(default_factory=dict)
    errors: list[str] = field(default_factory=list)
    match_kinds: set[str] = field(default_factory=set)
    declared: list[scopes.Routine | scopes.Blueprint] = field(default_factory=list)
    filled: dict[str, int] = field(default_factory=dict)
    """How many headers the parser has put in each stack on the way here, by the name of the stack's first."""
    _names: Counter[str] = field(default_factory=lambda: Counter(standard.name for standard in ir.STANDARD))
    _public: set[str] = field(default_factory=set)
    steps: float = 0
    _depth: int = 0

    def spend(self, steps: float = 1) -> None:
        self.steps += steps
        if self.steps > limits.STEPS:
            raise SourceError(f"the program has more than {limits.STEPS:,} parts, with its calls and loops expanded")

    @contextmanager
    def at(self, node: syntax.Node) -> Iterator[None]:
        """Counts the node against the limits, and gives its line to any error that has none."""
        self._depth += 1
        try:
            if self._depth > limits.NESTING:
                raise limits.too_deep()
            self.spend()
            yield
        except SourceError as error:
            error.line = error.line or node.line
            raise
        finally:
            self._depth -= 1

    @contextmanager
    def aside(self, **changes: Any) -> Iterator[list[Any]]:
        """Collects statements in a block of their own, in a context with these changes."""
        outer = self.block, self.context
        self.block, self.context = [], replace(self.context, **changes) if changes else self.context
        try:
            yield self.block
        finally:
            self.block, self.context = outer

    def emit(self, *statements: object) -> None:
        self.spend(len(statements))
        self.block += statements

    def branch(self, condition: ir.Expr, then: list[Any], otherwise: list[Any], odds: float = 1) -> None:
        if isinstance(condition, ir.Const):
            self.block += then if condition.value else otherwise
        else:
            self.emit(ir.If(condition, tuple(then), tuple(otherwise), odds))

    def unique(self, name: str) -> str:
        self._names[name] += 1
        return name if self._names[name] == 1 else f"{name}#{self._names[name]}"

    def public_name(self, declaration: syntax.Declaration) -> str:
        """What the control plane calls it."""
        name = declaration.annotations.get("name", declaration.name)
        if not re.fullmatch(r"\.?[\w$][\w.$\[\]-]{0,127}", name, re.ASCII):
            raise SourceError(f"@name cannot be {shorten(name)}", "use letters, digits, underscores and dots")
        return name[1:] if name[0] == "." else f"{self.context.path}.{name}".lstrip(".")

    def claim(self, declaration: syntax.Declaration) -> str:
        name = self.public_name(declaration)
        if self.context.stage == "unused" and self.context.inside != "global":
            return self.unique(f"{name}#")
        if name in self._public:
            raise SourceError(f"two objects have the control-plane name {name}")
        self._public.add(name)
        return name

    def exited(self) -> ir.Ref:
        """Set by an exit that the statements around it cannot see, such as one in a table's action."""
        return words.whole(ir.Field(f"{self.context.stage}#exited", 1))

    def temporary(self, width: int) -> ir.Ref:
        return words.whole(ir.Field(self.unique("#temporary"), width))

    def variable(self, kind: Type, name: str) -> Value:
        """New storage, whose headers are invalid."""
        found = self._allocate(kind, self.unique(name), None)
        if not self.context.once:
            self.invalidate(found)
        return found

    def _allocate(self, kind: Type, name: str, header: str | None) -> Value:
        self.spend()
        if isinstance(kind, Bits | Named):
            return Scalar(kind, words.words((words.whole(ir.Field(name, kind.width, header)),)), writable=True)
        if isinstance(kind, types.Varbit) and header:
            return values.Varying(kind, header)
        if isinstance(kind, types.Varbit):
            raise unsupported("a varbit outside a header")
        if not isinstance(kind, Composite):
            raise SourceError(f"a variable cannot have type {kind}")
        header = name if kind.kind == "header" else header
        members = {
            key: self._allocate(inner, f"{name}[{key}]" if key.isdigit() else f"{name}.{key}", header)
            for key, inner in kind.fields.items()
        }
        if kind.kind != "header":
            return Record(kind, members, writable=True)
        if types.fixed_width(kind) % 8 or types.varying_width(kind) % 8:
            raise unsupported(f"a header that is not whole bytes, as {kind} is not,")
        parts = values.expressions(Record(kind, members))
        fields = dict.fromkeys(part.field for part in parts if isinstance(part, ir.Ref))
        self.headers[name] = ir.Header(name, tuple(fields), types.varying_width(kind) // 8)
        return Record(kind, members, ir.Valid(name), writable=True)

    def invalidate(self, value: Value) -> None:
        self.emit(
            *(ir.SetValid(part.header, False) for part in values.expressions(value) if isinstance(part, ir.Valid))
        )

    def saved(self, value: Value) -> Value:
        """A copy that later statements leave alone."""
        if isinstance(value, Listed):
            return replace(value, items=tuple(map(self.saved, value.items)))
        if isinstance(value, Scalar):
            return Scalar(value.type, tuple(self.stored(part) if _changes(part) else part for part in value.parts))
        return value if values.is_constant(value) else values.read_only(self.copy(value))

    def copy(self, value: Value) -> Value:
        if isinstance(value, Record) and any(isinstance(item, values.Absent) for item in value.members.values()):
            # What cannot be written in standard_metadata needs no copy.
            members = {
                name: self.copy(item) if isinstance(item, Scalar) and item.writable else item
                for name, item in value.members.items()
            }
            return Record(value.type, members, writable=True)
        found = self._allocate(value.type, self.unique("#copy"), None)
        self._store(found, value)
        return found

    def stored(self, value: ir.Expr) -> ir.Ref:
        target = self.temporary(value.width)
        self.emit(ir.Assign(target, value))
        return target

    def simple(self, value: ir.Expr) -> ir.Expr:
        """The value in a form that costs nothing to use twice."""
        return self.stored(value) if isinstance(value, ir.Binary | ir.Resize) else value

    def bounded(self, value: Value) -> Value:
        if isinstance(value, Scalar) and not value.writable and sum(map(words.size, value.parts)) > _LARGEST_EXPRESSION:
            self.spend(len(value.parts))
            return Scalar(value.type, tuple(map(self.simple, words.words(value.parts))))
        return value

    def assign(self, target: Value, value: Value) -> None:
        check_writable(target)
        value = values.converted(value, target.type)
        if _in_steps(target) and values.storage(target) & values.storage(value) and target != value:
            value = self.copy(value)
        self._store(target, value)

    def _store(self, target: Value, value: Value) -> None:
        self.spend()
        if values.read_only(target) == values.read_only(value):
            return
        if isinstance(target, values.Varying) or isinstance(value, values.Varying):
            raise unsupported("copying a varbit")
        if isinstance(target, values.Absent) or isinstance(value, values.Absent):
            raise unsupported("copying standard_metadata")
        check_writable(target)
        if isinstance(target, Scalar) and isinstance(value, Scalar):
            low = target.type.width
            for part in target.parts:
                assert isinstance(part, ir.Ref)
                low -= part.width
                self.emit(ir.Assign(part, words.word(words.sliced(value.parts, low, part.width))))
        elif isinstance(target, Record) and isinstance(value, Record):
            if value.valid is not None:
                name = values.header_name(target)
                self.branch(value.valid, [ir.SetValid(name, True)], [ir.SetValid(name, False)])
            for key, item in target.members.items():
                self._store(item, value.members[key])


def check_writable(target: Value) -> None:
    if isinstance(target, values.Varying):
        raise unsupported("copying a varbit")
    if isinstance(target, Scalar | Record) and target.writable:
        return
    match target:
        case Scalar(parts=[ir.Ref(standard)]) if standard in ir.STANDARD:
            raise SourceError(f"{standard.name} cannot be written here")
    raise SourceError("this cannot be written: it is a constant, an in parameter or a computed value")


def _changes(value: ir.Expr) -> bool:
    return not all(isinstance(leaf, ir.Const | ir.Arg) for leaf in words.leaves(value))


def _in_steps(target: Value) -> bool:
    """Whether writing it takes several statements, of which the first could spoil what the next reads."""
    return not isinstance(target, Scalar) or len(target.parts) > 1
