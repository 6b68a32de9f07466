"""Policies, which order a chain's functions; branches, which only some of its packets take; and signals."""

from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from fractions import Fraction
from itertools import pairwise
from typing import Annotated, Literal, NamedTuple, Self

from pydantic import Field, model_validator

from nfweave.models.blocks import Behaviour
from nfweave.models.errors import BadValueError, shorten, suggest
from nfweave.models.fields import AboveZero, Duration, Name, OneOrMany, Share, Strict
from nfweave.models.units import MINUTE, SECOND

MAX_POLICIES = 128
MAX_BRANCHES = 16
MAX_VARIANTS = 64
_MAX_NAMES = 32
_BEAM = 256  # holds every subset of one size of 10 functions

Ranking = Annotated[tuple[Name, ...], Field(min_length=2, max_length=_MAX_NAMES)]
Variant = tuple[Fraction, tuple[int, ...]]


class Position(Strict):
    function: Name
    """One of the chain's."""
    at: Literal["first", "last"]
    """Which end of the chain it stands at."""


class Policy(Strict):
    """One rule about the order of a chain's functions. Give exactly one key."""

    order: Ranking | None = None
    """Packets meet these functions in this order. Others may come between."""
    priority: Ranking | None = None
    """Highest first: it judges a packet first, and a packet that it drops never counts at the others."""
    position: Position | None = None
    """Pins a function to one end of the chain."""

    @model_validator(mode="after")
    def _one_rule(self) -> Self:
        if sum(rule is not None for rule in (self.order, self.priority, self.position)) != 1:
            raise BadValueError("a policy is exactly one of order, priority and position", "give each its own entry")
        return self

    def __str__(self) -> str:
        if self.position:
            return f"position ({self.position.function} {self.position.at})"
        if self.order:
            return f"order ({' before '.join(self.order)})"
        return f"priority ({' over '.join(self.priority or ())})"


class Branch(Strict):
    """Functions that only packets with a label pass. The rest take the default edge, around them."""

    source: Name = Field(alias="from")
    """The function that gives the label."""
    label: Name
    """One of that function's `labels`."""
    to: Annotated[OneOrMany[Name], Field(min_length=1, max_length=_MAX_NAMES)]
    """In order. They are listed among the chain's functions too."""
    share: Annotated[Share, AboveZero]
    """Of the traffic that passes `from`."""
    sticky: bool = False
    """`from` may make it the default edge, and its first function may request the whole of a flow that it sees."""
    on_demand: bool = False
    """In the service, it reserves and runs nothing until a packet has its label."""
    meanwhile: Literal["drop", "pass"] = "drop"
    """On demand: what becomes of its packets while it is not there. `pass` lets them take the default edge."""
    idle_timeout: Duration = 5 * MINUTE
    """On demand: it is removed once no packet has taken it for this long. Default: 5min."""

    @model_validator(mode="after")
    def _demand_is_whole(self) -> Self:
        for key in ("meanwhile", "idle_timeout"):
            if not self.on_demand and getattr(self, key) != type(self).model_fields[key].default:
                raise BadValueError(f"{key} is only for a branch on demand", "add on_demand: true", key)
        if self.idle_timeout < 5 * SECOND:
            raise BadValueError("the idle_timeout is too short", "use 5s or more", "idle_timeout")
        return self

    @property
    def fraction(self) -> Fraction:
        """The share as it was written: 10%, 20% and 70% add up to exactly 1."""
        return Fraction(str(self.share))

    def __str__(self) -> str:
        return f"branch ({self.source} sends '{self.label}' to {', '.join(self.to)})"


class Signal(Strict):
    """Lets one function tell another, earlier or later, what it calls a flow."""

    source: Name = Field(alias="from")
    """The function that gives the label."""
    label: Name
    """One of that function's `labels`."""
    to: Name
    """The function that is told."""

    def __str__(self) -> str:
        return f"signal ({self.source} tells {self.to} '{self.label}')"


class Edges(NamedTuple):
    """What a chain lets its functions do as it runs, besides what its branches say."""

    skippable: tuple[str, ...] = ()
    signals: tuple[Signal, ...] = ()
    mice_first: bool = False


class _Rule(NamedTuple):
    """A policy or a branch, and its key path in the chain."""

    entry: Policy | Branch
    at: tuple[str, int]


def arrange(functions: Sequence[str], policies: Sequence[Policy], branches: Sequence[Branch]) -> tuple[str, ...]:
    """The order that satisfies the policies and branches, and swaps the fewest pairs of the listed one.

    That is exact for up to 10 functions. For more, it is the nearest order that a bounded search finds.
    """
    if not policies and not branches:
        return tuple(functions)
    for key, entries, limit in (("policies", policies, MAX_POLICIES), ("branches", branches, MAX_BRANCHES)):
        if len(entries) > limit:
            raise BadValueError(f"there are too many {key}", f"the limit is {limit}", key)
    rules = [_Rule(branch, ("branches", index)) for index, branch in enumerate(branches)]
    rules += [_Rule(policy, ("policies", index)) for index, policy in enumerate(policies)]
    after: list[dict[int, _Rule]] = [{} for _ in functions]
    for rule in rules:
        for first, second in _pairs(functions, rule):
            if against := _chain_of_rules(after, second, first):
                raise BadValueError(
                    f"{rule.entry} puts '{functions[first]}' before '{functions[second]}', but "
                    f"'{functions[second]}' must come first because of {' and '.join(against)}",
                    "remove or change one of them",
                    *rule.at,
                )
            after[first].setdefault(second, rule)
    _check_branches(branches)
    arranged = tuple(functions[position] for position in _nearest_order(after))
    variants(arranged, branches)  # so that too many are refused when the chain is read
    return arranged


def _pairs(functions: Sequence[str], rule: _Rule) -> Iterator[tuple[int, int]]:
    """Listed positions, of which the rule puts the first before the second."""
    entry = rule.entry
    if isinstance(entry, Branch):
        yield from pairwise(locate(functions, (entry.source, *entry.to), *rule))
    elif entry.position is None:
        yield from pairwise(locate(functions, entry.order or entry.priority or (), *rule))
    else:
        (pinned,) = locate(functions, (entry.position.function,), *rule)
        for other in range(len(functions)):
            if other != pinned:
                yield (pinned, other) if entry.position.at == "first" else (other, pinned)


def locate(functions: Sequence[str], names: Sequence[str], entry: object, at: tuple[str, int]) -> list[int]:
    """The positions of the functions that an entry of the chain names."""
    for name in names:
        if name not in functions:
            cause, fix = "which is not among the chain's functions", suggest(name, functions)
        elif names.count(name) > 1:
            cause, fix = "more than once", "name each function once"
        elif functions.count(name) > 1:
            cause, fix = "which the chain lists more than once", "define a function of another name for each use"
        else:
            continue
        raise BadValueError(f"{entry} names {shorten(name)}, {cause}", fix, *at)
    return [functions.index(name) for name in names]


def _chain_of_rules(after: list[dict[int, _Rule]], start: int, end: int) -> list[str]:
    """The rules along a shortest chain that forces `start` before `end`, or none."""
    reached: dict[int, list[_Rule]] = {start: []}
    queue = deque([start])
    while queue and end not in reached:
        here = queue.popleft()
        for there, rule in after[here].items():
            if there not in reached:
                reached[there] = [*reached[here], rule]
                queue.append(there)
    return list(dict.fromkeys(str(rule.entry) for rule in reached.get(end, ())))


def _nearest_order(after: list[dict[int, _Rule]]) -> Sequence[int]:
    """A beam search over the sets of functions placed so far, each a bit mask."""
    positions = range(len(after))
    if all(first < second for first in positions for second in after[first]):
        return positions
    needs = [sum(1 << first for first in positions if second in after[first]) for second in positions]
    beam: dict[int, tuple[int, tuple[int, ...]]] = {0: (0, ())}
    for _ in positions:
        grown: dict[int, tuple[int, tuple[int, ...]]] = {}
        for placed, (swaps, order) in beam.items():
            waiting = (position for position in positions if not placed >> position & 1)
            for overtaken, position in enumerate(waiting):
                if not needs[position] & ~placed:
                    option, key = (swaps + overtaken, (*order, position)), placed | 1 << position
                    grown[key] = min(grown.get(key, option), option)
        beam = dict(sorted(grown.items(), key=lambda item: item[1])[:_BEAM])
    return min(beam.values())[1]


def _check_branches(branches: Sequence[Branch]) -> None:
    for index, branch in enumerate(branches):
        for other in branches[:index]:
            if (other.source, other.label) == (branch.source, branch.label):
                raise BadValueError(f"{branch} has the label of {other}", "join them into one", "branches", index)
            if shared := [name for name in branch.to if name in other.to]:
                cause = f"'{shared[0]}' is on both {other} and {branch}"
                raise BadValueError(cause, "define a function of another name for each branch", "branches", index)
        siblings = [other for other in branches[: index + 1] if other.source == branch.source]
        if (total := sum(other.fraction for other in siblings)) > 1:
            cause = f"{' and '.join(map(str, siblings))} take {float(total * 100):.12g}% of the traffic"
            raise BadValueError(cause, "lower the shares to 100% or less in all", "branches", index, "share")


def check_labels(branches: Sequence[Branch], behaviours: Mapping[str, Behaviour]) -> None:
    """Refuses a branch on a label that its function never gives."""
    for index, branch in enumerate(branches):
        labels = behaviours[branch.source].labels
        if branch.label not in labels:
            fix = suggest(branch.label, labels) if labels else "add it to the function's labels"
            cause = f"'{branch.source}' gives no label {shorten(branch.label)}"
            raise BadValueError(cause, fix, "branches", index, "label")


def branch_at(functions: Sequence[str], branches: Sequence[Branch]) -> list[Branch | None]:
    """The branch that each position lies on, or None on the default edge."""
    by_name = {name: branch for branch in branches for name in branch.to}
    return [by_name.get(name) for name in functions]


def shares(functions: Sequence[str], branches: Sequence[Branch]) -> tuple[Fraction, ...]:
    """The share of the chain's traffic that each position sees. `functions` is in arranged order."""
    seen: list[Fraction] = []
    for branch in branch_at(functions, branches):
        seen.append(branch.fraction * seen[functions.index(branch.source)] if branch else Fraction(1))
    return tuple(seen)


def variants(functions: Sequence[str], branches: Sequence[Branch]) -> list[Variant]:
    """Each way through the arranged functions, as its probability and the positions passed.

    Different functions are taken to label packets independently. There are at most MAX_VARIANTS ways.
    """
    on = branch_at(functions, branches)
    ways: list[Variant] = [(Fraction(1), tuple(position for position, branch in enumerate(on) if branch is None))]
    for source in sorted({functions.index(branch.source) for branch in branches}):
        leaving = [branch for branch in branches if branch.source == functions[source]]
        choices: list[Variant] = [(Fraction(1) - sum(branch.fraction for branch in leaving), ())]
        choices += [(branch.fraction, tuple(map(functions.index, branch.to))) for branch in leaving]
        ways = [
            (chance * share, tuple(sorted(passed + extra)))
            for chance, passed in ways
            for share, extra in (choices if source in passed else [(Fraction(1), ())])
            if share
        ]
        if len(ways) > MAX_VARIANTS:
            cause = f"the branches give packets more than {MAX_VARIANTS} ways through the chain"
            raise BadValueError(cause, "use fewer branches", "branches")
    return ways
