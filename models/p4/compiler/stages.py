"""A compiled program: stages that name the pipeline's actions, but as yet no tenant's entries, pages or ports."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Literal, NamedTuple, TypeAlias

from nfweave.models.p4 import ir
from nfweave.models.p4.compiler.graph import Row
from nfweave.models.p4.compiler.terms import Term


@dataclass(frozen=True, slots=True)
class Link:
    """An argument that the allocator gives: an array's directory, or a digest's label."""

    kind: str
    name: str


Operand: TypeAlias = Term | Link
"""A term here is one that the entry settles."""


class Primitive(NamedTuple):
    name: str
    args: tuple[Operand, ...]


class Column(NamedTuple):
    """Where a key lies in a match table's long key, and what it is XORed with first. A constant has no width."""

    low: int
    width: int
    flip: Term = 0


@dataclass(frozen=True, slots=True)
class Leave:
    """By a port that the entry settles."""

    port: Term


@dataclass(eq=False, slots=True)
class Stage:
    position: int = field(default=0, kw_only=True)
    """Of its table, if the program began in the first slot. It goes on counting in later passes."""
    number: int = field(default=0, kw_only=True)
    arguments: tuple[ir.Arg, ...] = field(default=(), kw_only=True)
    """Those of the last table's entry that it or what follows uses. Each set of their values takes room again."""


@dataclass(eq=False, slots=True)
class Act(Stage):
    """One action. It is a stage only where no row of a match can carry it."""

    run: tuple[Primitive, ...]
    then: "Act | Match | Leave | Literal['drop']" = field(repr=False)
    repeats: bool = False
    """It leads back to the next member of a multicast group."""


ENTRIES = -1
"""As a row's target: the packets that fit the row meet the table's entries, whose keys are the remaining columns."""


@dataclass(eq=False, slots=True)
class Match(Stage):
    """branch: by its rows. table: by those and a tenant's entries, with targets that begin as graph.End's do.

    leave: by the ports of its plane. With a target, a `leave` sends a copy.
    """

    kind: str
    columns: tuple[Column, ...]
    targets: tuple[Act, ...] = field(default=(), repr=False)
    shares: tuple[float, ...] = ()
    rows: tuple[Row, ...] = ()
    table: str = ""


def following(stage: Act | Match) -> Iterator[tuple[Act | Match | None, float]]:
    """The stages that a packet may meet next, with a guess at their shares. None is the end, and a drop has none."""
    if isinstance(stage, Act):
        yield (stage.then if isinstance(stage.then, Act | Match) and not stage.repeats else None), 1
    elif stage.kind == "leave":
        yield (stage.targets[0] if stage.targets else None), 1
    else:
        for target, share in zip(stage.targets, stage.shares, strict=True):
            yield next(following(target))[0], share * (target.then != "drop")


@dataclass(frozen=True, eq=False)
class Compiled:
    program: ir.Program
    start: Act | Match
    entries: int
    """The most that it takes, when its tables are full."""
    slots: int
    """Those that its likeliest packet passes."""
    passes: int
    tables: int
    """The most passes and lookups of one packet, or of one copy in a multicast."""
    usual_tables: int
    fingerprint: str
