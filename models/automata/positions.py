"""From a pattern's tree to an automaton with one state for each place where the pattern reads a symbol.

This is Glushkov's construction. Its size is that of the pattern with repeats written out, so nothing explodes. Edges
first carry the conditions of the anchors that they cross, and positions are then split until none is left.
"""

from collections import defaultdict
from dataclasses import dataclass, field

from nfweave.models.automata.symbols import ANYWHERE, BEGIN, END, KINDS, pair, with_last_newline
from nfweave.models.automata.syntax import Anchor, Choice, Node, OneOf, Repeat, Series
from nfweave.models.errors import BadValueError

MAX_NODES = 8192
MAX_EDGES = 32768

_OUTSIDE = -1  # before a match, or after it
_EVERY_KIND = range(len(KINDS))


@dataclass
class Position:
    """It becomes active on one of its symbols, if it starts or one of its sources was active."""

    pattern: int
    symbols: int
    starts: bool = False
    accepts: bool = False
    sources: set[int] = field(default_factory=set)


Automaton = list[Position]


@dataclass
class _Piece:
    """Under which conditions a part of a pattern is empty, begins at each position, and ends at each."""

    empty: int = ANYWHERE
    first: dict[int, int] = field(default_factory=dict)
    last: dict[int, int] = field(default_factory=dict)


def _either(one: dict[int, int], other: dict[int, int], condition: int = ANYWHERE) -> dict[int, int]:
    """Of two parts, which share no position."""
    return one | {at: each & condition for at, each in other.items() if each & condition} if condition else one


class _Builder:
    def __init__(self) -> None:
        self.symbols: list[int] = []
        self.edges: dict[tuple[int, int], int] = defaultdict(int)
        self.nodes = self.links = 0

    def build(self, node: Node) -> _Piece:
        self.nodes += 1
        if self.nodes > MAX_NODES:
            raise BadValueError("it is too long with its repeats written out", "use shorter repeats")
        whole = _Piece()
        match node:
            case OneOf(symbols):
                self.symbols.append(with_last_newline(symbols))
                whole = _Piece(0, {len(self.symbols) - 1: ANYWHERE}, {len(self.symbols) - 1: ANYWHERE})
            case Anchor(condition):
                whole.empty = condition
            case Series(parts):
                for part in parts:
                    whole = self.join(whole, self.build(part))
            case Choice(parts):
                whole.empty = 0
                for piece in map(self.build, parts):
                    whole = _Piece(whole.empty | piece.empty, whole.first | piece.first, whole.last | piece.last)
            case Repeat():
                whole = self.repeat(node)
        return whole

    def repeat(self, node: Repeat) -> _Piece:
        copies = [self.build(node.part) for _ in range(max(node.least, 1) if node.most is None else node.most)]
        if node.most is None:
            self.link(copies[-1].last, copies[-1].first)
        # As x(x(x)?)? and not x?x?x?, so that each copy follows only the one before it.
        whole = _Piece()
        for index in reversed(range(len(copies))):
            whole = self.join(copies[index], whole)
            whole.empty |= ANYWHERE if index >= node.least else 0
        return whole

    def join(self, left: _Piece, right: _Piece) -> _Piece:
        self.link(left.last, right.first)
        first = _either(left.first, right.first, left.empty)
        return _Piece(left.empty & right.empty, first, _either(right.last, left.last, right.empty))

    def link(self, last: dict[int, int], first: dict[int, int]) -> None:
        self.links += len(last) * len(first)
        if self.links > MAX_EDGES:
            raise BadValueError("too many of its parts can follow one another", "use fewer optional parts")
        for source, leaving in last.items():
            for target, entering in first.items():
                self.edges[source, target] |= leaving & entering


def automaton_of(tree: Node, pattern: int) -> tuple[Automaton, int]:
    """With the work that it took, as so many plain positions would. Raises BadValueError."""
    builder = _Builder()
    whole = builder.build(tree)
    if whole.empty:
        raise BadValueError("it matches the empty string")
    builder.link({_OUTSIDE: ANYWHERE}, whole.first)
    builder.link(whole.last, {_OUTSIDE: ANYWHERE})
    automaton = _without_conditions(builder.symbols, builder.edges, pattern)
    return automaton, max(len(automaton), builder.nodes // 4, builder.links // 16)


def _split(symbols: int, entering: set[int], leaving: set[int]) -> dict[int, int]:
    """A position's symbols, in as few groups as its edges can tell apart. Each is keyed by one of its kinds."""
    groups: dict[int, int] = defaultdict(int)
    seen: dict[tuple[bool, ...], int] = {}
    for kind in (kind for kind in _EVERY_KIND if symbols & KINDS[kind]):
        into = [bool(each & pair(other, kind)) for each in entering for other in _EVERY_KIND]
        out_of = [bool(each & pair(kind, other)) for each in leaving for other in _EVERY_KIND]
        groups[seen.setdefault((*into, *out_of), kind)] |= symbols & KINDS[kind]
    return groups


def _without_conditions(symbols: list[int], edges: dict[tuple[int, int], int], pattern: int) -> Automaton:
    """A condition at either end of a match becomes a position that reads the symbol beyond that end."""
    entering, leaving = defaultdict[int, set[int]](set), defaultdict[int, set[int]](set)
    for (source, target), condition in edges.items():
        if condition != ANYWHERE:
            leaving[source].add(condition)
            entering[target].add(condition)

    positions: Automaton = []

    def add(symbols: int, *, starts: bool = False, accepts: bool = False) -> int:
        positions.append(Position(pattern, symbols, starts, accepts))
        return len(positions) - 1

    parts = [
        {kind: add(group) for kind, group in _split(each, entering[at], leaving[at]).items()}
        for at, each in enumerate(symbols)
    ]
    for (source, target), condition in edges.items():
        if source == _OUTSIDE:
            for kind, at in parts[target].items():
                before = [KINDS[other] for other in _EVERY_KIND if condition & pair(other, kind)]
                if len(before) == len(KINDS):
                    positions[at].starts = True
                else:
                    positions[at].sources.add(add(sum(before) & ~(1 << END), starts=True))
        elif target == _OUTSIDE:
            for kind, at in parts[source].items():
                after = [KINDS[other] for other in _EVERY_KIND if condition & pair(kind, other)]
                if len(after) == len(KINDS):
                    positions[at].accepts = True
                else:
                    positions[add(sum(after) & ~(1 << BEGIN), accepts=True)].sources.add(at)
        else:
            for kind, at in parts[target].items():
                positions[at].sources |= {
                    each for other, each in parts[source].items() if condition & pair(other, kind)
                }
    return positions
