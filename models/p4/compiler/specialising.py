"""Rewrites a graph for what is known on the way through it.

An assignment of something cheap (a constant, an entry's argument, bits of the packet, another variable) is only
remembered, and is carried out when its source is about to change or the knowledge is about to be lost. Where ways
meet, the likeliest keep their knowledge, each in its own copy of what follows, and the rest share one copy. So for the
usual packet, validity is known, headers lie at constant offsets, and tables match the packet's own bytes.
"""

from collections import defaultdict
from dataclasses import dataclass, replace

from nfweave.models.p4 import ir
from nfweave.models.p4.compiler import branches, terms
from nfweave.models.p4.compiler.graph import MOST_WORK, Block, Do, End, Graph, goto, too_large
from nfweave.models.p4.compiler.terms import Bits, Op, Slice, Term, Var

_STEP_WORK = 30
_COPIES = 4
_TABLE_COPIES = 2
SMALL_TABLE = 4096
"""A larger table has one copy for the likeliest way and one for the rest, as each takes all its entries again."""
_LEAST_SHARE, _LIKELY_SHARE = 0.08, 0.2
_REACH, _BRANCH_STEPS = 12, 5
"""The steps for which an entry's arguments stay constants, on the likeliest way. Each entry has its own."""


def _is_cheap(term: Term) -> bool:
    if isinstance(term, Slice):
        return isinstance(term.value, Var)
    if isinstance(term, Bits):
        return isinstance(term.base, int | Var)
    if isinstance(term, Op) and isinstance(term.left, Var) and term.left.name.startswith("$cursor"):
        return term.op == "+" and isinstance(term.right, int)
    return isinstance(term, Var) or (terms.is_fixed(term) and sum(1 for _ in terms.within(term)) < 16)


def _overlap(one: Bits, other: Bits) -> bool:
    return one.base != other.base or max(one.offset, other.offset) < min(
        one.offset + one.width, other.offset + other.width
    )


@dataclass
class _Way:
    """A block that is still being written, and what is known at its end."""

    block: Block
    known: dict[Var, Term]
    """What these variables should hold. The terms speak only of variables that do hold their values."""
    weight: float
    reach: int = 0

    def now(self, term: Term) -> Term:
        return terms.replaced(term, self.known.get)

    def settle(self, variables: list[Var]) -> None:
        for variable in variables:
            self.block.steps.append(Do("set", (self.known.pop(variable),), variable))

    def settle_arguments(self) -> None:
        self.settle([variable for variable, term in self.known.items() if terms.has_args(term)])

    def do(self, step: Do) -> None:
        inputs = tuple(map(self.now, step.inputs))
        step = replace(step, inputs=inputs)
        if step.kind == "set" and inputs[0] == step.output:
            self.known.pop(step.output, None)
            return
        self.settle([variable for variable, term in self.known.items() if _is_changed(term, step)])
        if step.output:
            self.known.pop(step.output, None)
            waits = step.kind == "set" and _is_cheap(inputs[0]) and _source(inputs[0]) != step.output
            if waits and (self.reach > 0 or not terms.has_args(inputs[0])):
                self.known[step.output] = inputs[0]
                return
        if step.kind != "put" or inputs[0] != inputs[1]:
            self.block.steps.append(step)
            self.reach -= 1
            if self.reach == 0:
                self.settle_arguments()

    def branch(self, share: float) -> "_Way":
        return _Way(Block(), dict(self.known), self.weight * share, self.reach - _BRANCH_STEPS)


def _is_changed(term: Term, step: Do) -> bool:
    if isinstance(term, int):
        return False
    if step.kind == "put":
        return isinstance(term, Bits) and _overlap(term, step.place)
    if step.kind == "resize":
        if isinstance(term, Bits):
            at = step.inputs[0]
            return not (isinstance(at, int) and term.base == 0 and term.offset + term.width <= 8 * at)
        return _source(term) == terms.LENGTH
    source = _source(term)
    return source is not None and step.output is not None and source.name == step.output.name


def _source(term: Term) -> Var | None:
    """The one variable that a cheap term may read."""
    if not isinstance(term, Var):
        term = term.base if isinstance(term, Bits) else next(iter(terms.operands(term)), 0)
    return term if isinstance(term, Var) else None


class _Specialiser:
    def __init__(self, graph: Graph, tables: dict[str, ir.Table]) -> None:
        self._graph, self._tables = graph, tables
        self._live = graph.sweep()
        self._waiting: dict[Block, list[_Way]] = defaultdict(list)
        self._work = 0

    def run(self) -> Graph:
        old, new = self._graph, Graph(Block())
        zeros: dict[Var, Term] = {each: 0 for each in sorted(self._live[old.start], key=str) if each not in terms.GIVEN}
        self._waiting[old.start].append(_Way(new.start, zeros, 1))
        for block in old.ordered():
            for rank, way in enumerate(self._ways_through(block)):
                if block is old.loop:
                    way.settle(list(way.known))
                    new.loop = Block()
                    way.block.end = goto(new.loop)
                    way.block = new.loop
                for step in block.steps:
                    self._spend(way, 1)
                    way.do(step)
                self._spend(way, 1 + len(block.end.targets) + len(block.end.rows))
                self._end(way, block.end, _REACH if rank == 0 and block is not old.loop else 0)
        return new

    def _spend(self, way: _Way, steps: int) -> None:
        self._work += steps * (_STEP_WORK + len(way.known))
        if self._work > MOST_WORK:
            raise too_large()

    def _arrive(self, way: _Way, block: Block) -> None:
        """It goes straight through whatever it can decide for nothing."""
        while not block.steps and block is not self._graph.loop and block.end.kind in ("goto", "branch"):
            self._spend(way, 1)
            end = self._decided(way, block.end)
            if end.kind != "goto":
                break
            block = end.targets[0]
        live = self._live[block]
        way.known = {variable: term for variable, term in way.known.items() if variable in live}
        self._waiting[block].append(way)

    def _decided(self, way: _Way, end: End) -> End:
        if end.kind != "branch":
            return end
        return branches.branch(branches.choices(end, [*map(way.now, end.keys)]), branches.odds_of(end))

    def _ways_through(self, block: Block) -> list[_Way]:
        ways = self._waiting.pop(block, [])
        if len(ways) < 2:
            return ways
        alike: dict[object, list[_Way]] = defaultdict(list)
        for way in ways:
            has_arguments = any(map(terms.has_args, way.known.values()))
            alike[id(way) if has_arguments else frozenset(way.known.items())].append(way)
        groups = sorted(alike.values(), key=lambda group: -sum(way.weight for way in group))
        most = _COPIES
        if block.end.kind == "table":
            table = self._tables.get(block.end.table)
            most = 0 if not table else _TABLE_COPIES if table.size <= SMALL_TABLE else 1
        least = _LEAST_SHARE * sum(way.weight for way in ways)
        kept = [group for group in groups[:most] if sum(way.weight for way in group) >= least]
        rest = [way for group in groups[len(kept) :] for way in group]
        # The likely ones have much in common, which one rare way among them would lose.
        bar = _LIKELY_SHARE * max(way.weight for way in ways) if most > 1 else 0
        likely, rare = [way for way in rest if way.weight >= bar], [way for way in rest if way.weight < bar]
        return [_merged(group) for group in (*kept, likely, rare) if group]

    def _end(self, way: _Way, end: End, reach: int) -> None:
        """`reach` is for the arguments of a table's entries."""
        end = self._decided(way, end) if end.kind == "branch" else replace(end, keys=tuple(map(way.now, end.keys)))
        if end.kind == "goto":
            self._arrive(way, end.targets[0])
            return
        if end.kind == "repeat":
            way.settle(list(way.known))
        elif end.kind == "table" or (end.targets and way.reach <= _BRANCH_STEPS):
            way.settle_arguments()
            end = replace(end, keys=tuple(self._without_arguments(way, key, n) for n, key in enumerate(end.keys)))
        onward = {target: way.branch(share) for target, share in branches.odds_of(end).items()}
        way.block.end = end.leading(lambda target: onward[target].block)
        for number, (target, further) in enumerate(onward.items()):
            if end.kind == "table":
                further.reach = reach
            elif end.kind == "branch":
                further.known |= _learned(end, number)
            self._arrive(further, target)

    @staticmethod
    def _without_arguments(way: _Way, key: Term, number: int) -> Term:
        if not terms.has_args(key):
            return key
        way.block.steps.append(Do("set", (key,), held := Var(f"$key {number}", terms.width_of(key))))
        return held


def _learned(end: End, target: int) -> dict[Var, Term]:
    """The truth value that a plain test shows a variable to have."""
    key, row = end.keys[0], end.rows[0]
    if len(end.keys) == 1 and isinstance(key, Var) and key.name.startswith("$valid"):
        return {key: row.values[0] ^ (row.target != target)}
    return {}


def _merged(ways: list[_Way]) -> _Way:
    if len(ways) == 1:
        return ways[0]
    common = {
        variable: term
        for variable, term in ways[0].known.items()
        if all(way.known.get(variable) == term for way in ways) and not terms.has_args(term)
    }
    merged = _Way(Block(), common, sum(way.weight for way in ways))
    for way in ways:
        way.settle([variable for variable in way.known if variable not in common])
        way.block.end = goto(merged.block)
    return merged


def specialised(graph: Graph, program: ir.Program) -> Graph:
    return _Specialiser(graph, dict(program.tables)).run()
