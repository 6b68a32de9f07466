"""A program as a graph of blocks. Each does some things in order, and then chooses where the packet goes."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple, TypeAlias, TypeVar

from nfweave.models.errors import BadValueError
from nfweave.models.p4.compiler import terms
from nfweave.models.p4.compiler.terms import Bits, Term, Var

T = TypeVar("T")

MOST_STEPS = 40_000
MOST_WORK = 3_000_000
"""Steps, each times the variables that are in use there. It bounds the compiler's time and memory."""


def too_large() -> BadValueError:
    return BadValueError("the program is too large to compile", "give it fewer statements, branches or fields")


@dataclass(frozen=True, slots=True)
class Do:
    """What `inputs` are depends on the kind.

    set: the value. put: the Bits and their value. resize: the place, and the bytes to add (if negative, to remove).
    read, write, count, mark: an index, and then a value or an amount. digest: its words.
    """

    kind: Literal["set", "put", "resize", "read", "write", "count", "mark", "digest"]
    inputs: tuple[Term, ...]
    output: Var | None = None
    name: str = ""
    """Of the register, counter, meter or digest."""

    @property
    def place(self) -> Bits:
        assert isinstance(self.inputs[0], Bits)
        return self.inputs[0]


class Row(NamedTuple):
    """It fits if each key, ANDed with its mask, equals its value."""

    values: tuple[int, ...]
    masks: tuple[int, ...]
    target: int
    """Its place among the targets."""


@dataclass(frozen=True, slots=True)
class End:
    """How a block ends.

    goto: at its one target. branch: by the first of the rows that fits the keys; the last fits any.
    table: by the table's entries, with a target for each action on a hit, and then for each on a miss.
    leave: by the port that is its key. With a target, a copy leaves, and the packet goes there.
    repeat: at the graph's `loop`. drop: nowhere.
    """

    kind: Literal["goto", "branch", "table", "leave", "repeat", "drop"]
    keys: tuple[Term, ...] = ()
    targets: tuple["Block", ...] = ()
    rows: tuple[Row, ...] = ()
    table: str = ""
    odds: tuple[float, ...] = field(default=(), compare=False)
    """A guess at how often each target is taken, against the others. By default they are equal."""

    def shares(self) -> list[float]:
        odds = self.odds or [1.0] * len(self.targets)
        return [each / sum(odds) for each in odds]

    def leading(self, to: Callable[["Block"], "Block"]) -> "End":
        return replace(self, targets=tuple(map(to, self.targets)))


DROP = End("drop")


@dataclass(eq=False, slots=True)
class Block:
    steps: list[Do] = field(default_factory=list)
    end: End = field(default=DROP, repr=False)


def goto(target: Block) -> End:
    return End("goto", targets=(target,))


def in_order(start: T, onward: Callable[[T], Iterable[T]]) -> list[T]:
    """All that can be reached, each before whatever it leads to."""
    done: list[T] = []
    seen, stack = {start}, [(start, iter(onward(start)))]
    while stack:
        if target := next((each for each in stack[-1][1] if each not in seen), None):
            seen.add(target)
            stack.append((target, iter(onward(target))))
        else:
            done.append(stack.pop()[0])
    return done[::-1]


@dataclass
class Graph:
    """It has no cycle, other than by `repeat`."""

    start: Block
    loop: Block | None = None
    """It picks the next member of a multicast group."""

    def ordered(self) -> list[Block]:
        return in_order(self.start, lambda block: block.end.targets)

    def sweep(self) -> dict[Block, set[Var]]:
        """Removes the steps whose results nothing needs. Gives the variables that are needed as each block begins."""
        blocks = self.ordered()[::-1]
        live: dict[Block, set[Var]] = {}
        looping: set[Var] = set()
        while True:
            kept, work = {}, 0
            for block in blocks:
                after = set(looping) if block.end.kind == "repeat" else set()
                live[block] = after.union(*(live[target] for target in block.end.targets))
                kept[block] = _needed(block, live[block])
                if (work := work + len(live[block])) > MOST_WORK:
                    raise too_large()
            if self.loop not in live or looping == live[self.loop]:
                break
            looping = live[self.loop]
        for block, steps in kept.items():
            block.steps = steps
        return live


def _needed(block: Block, live: set[Var]) -> list[Do]:
    """Turns what is live after it into what is live before it."""
    for key in block.end.keys:
        live.update(terms.variables(key))
    steps = []
    for step in reversed(block.steps):
        if step.kind in ("set", "read") and step.output not in live:
            continue
        if step.output:
            live.discard(step.output)
        for each in step.inputs:
            live.update(terms.variables(each))
        steps.append(step)
    return steps[::-1]


Pattern: TypeAlias = dict[Term, tuple[int, int]]
"""The value and mask of each key that it looks at."""
