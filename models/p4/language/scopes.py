"""Names, and what they stand for apart from values and types."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple, TypeAlias

from nfweave.models.errors import suggest
from nfweave.models.p4 import ir
from nfweave.models.p4.language import syntax
from nfweave.models.p4.language.limits import SourceError
from nfweave.models.p4.language.types import Bits, Named, Type
from nfweave.models.p4.language.values import Value


@dataclass(frozen=True, slots=True)
class Builtin:
    name: str


@dataclass(eq=False, slots=True)
class Routine:
    """An action or a function. Its body is checked wherever it is inlined, or at the end if that is nowhere."""

    syntax: syntax.Routine
    scope: "Scope"
    name: str
    """For the control plane."""
    used: bool = False


@dataclass(eq=False, slots=True)
class Blueprint:
    """A parser or a control as declared."""

    syntax: syntax.Component
    scope: "Scope"
    used: bool = False


@dataclass(eq=False, slots=True)
class Instance:
    blueprint: Blueprint
    name: str
    scope: "Scope"
    """With the constructor's arguments."""
    owned: dict[str, "Entity"] = field(default_factory=dict)
    """The instances inside it, which stay the same however often it is applied."""
    applied: tuple[list[Value], ir.Block] | None = None
    """What it was last applied to, and what that became."""


@dataclass(eq=False, slots=True)
class Extern:
    """A register, a counter or a meter."""

    kind: str
    name: str
    index: Bits | Named
    element: Bits | Named | None = None
    by_bytes: bool = False
    table: str | None = None
    """The one that a direct counter or meter belongs to."""


@dataclass(eq=False, slots=True)
class Table:
    name: str
    prelude: ir.Block
    """Computes the keys."""
    actions: dict[Routine, str]
    every_action: tuple[str, ...]
    exits: bool


Entity: TypeAlias = Value | Type | Builtin | Routine | Blueprint | Instance | Extern | Table


class Binding(NamedTuple):
    values: list[Value]
    """What each parameter stands for in the body."""
    copies: list[tuple[Value, Value]]
    """The arguments that get a value back afterwards, each with its copy."""


class Scope:
    def __init__(self, parent: "Scope | None" = None) -> None:
        self._parent = parent
        self._names: dict[str, tuple[int, Entity]] = {}
        self._visible: int | None = None

    def so_far(self) -> "Scope":
        """A view that later declarations stay out of, so nothing can use itself or what follows it."""
        view = Scope(self._parent)
        view._names, view._visible = self._names, len(self._names)
        return view

    def declare(self, name: str, entity: Entity) -> None:
        if name in self._names:
            raise SourceError(f"{name} is declared twice")
        self._names[name] = (len(self._names), entity)

    def find(self, name: str) -> Entity | None:
        """A dot before the name looks only among the global ones."""
        for scope in self._outwards():
            if name[0] == "." and scope._parent is not None:
                continue
            found = scope._names.get(name.removeprefix("."))
            if found and (scope._visible is None or found[0] < scope._visible):
                return found[1]
        return None

    def __getitem__(self, name: str) -> Entity:
        if (found := self.find(name)) is not None:
            return found
        names = [known for scope in self._outwards() for known in scope._names]
        if name in names:
            raise SourceError(f"{name} is used before its declaration is complete", "P4 has no recursion")
        fix = suggest(name, names[:2000]) if "V1Switch" in names else "begin with #include <v1model.p4>"
        raise SourceError(f"{name} is not declared", fix)

    def _outwards(self) -> Iterator["Scope"]:
        scope: Scope | None = self
        while scope is not None:
            yield scope
            scope = scope._parent
