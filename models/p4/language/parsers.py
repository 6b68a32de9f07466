"""Unrolls a parser into states that form no loop, whose only decisions are their selects.

A state is checked once for each way in which the header stacks can be filled when it is reached, so `next` and `last`
are constants. A sub-parser's states are copied for each call.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import groupby, product
from math import prod
from typing import Any, TypeAlias

from nfweave.models.errors import suggest
from nfweave.models.p4 import ir, matching
from nfweave.models.p4.language import (
    calls,
    components,
    expressions,
    jumps,
    keysets,
    limits,
    packets,
    statements,
    syntax,
    values,
    words,
)
from nfweave.models.p4.language.builder import Builder
from nfweave.models.p4.language.limits import SourceError, unsupported
from nfweave.models.p4.language.scopes import Instance, Scope
from nfweave.models.switching import masks

_Ending: TypeAlias = tuple[tuple[ir.Expr, ...], tuple[ir.Case, ...], str]
"""A state's keys, cases and default."""


@dataclass(eq=False)
class _Frame:
    """One application of a parser."""

    instance: Instance
    scope: Scope
    states: dict[str, syntax.State]
    resume: Callable[[], _Ending] | None
    """What follows its accept, if it is a sub-parser."""
    depth: int
    reached: set[str] = field(default_factory=set)


def unroll(build: Builder, instance: Instance, arguments: list[values.Value]) -> dict[str, ir.State]:
    return _Unroller(build).run(instance, arguments)


class _Unroller:
    def __init__(self, build: Builder) -> None:
        self._build = build
        self._states: dict[str, ir.State] = {}
        self._names: dict[object, str] = {}
        self._waiting: dict[str, tuple[Callable[[], _Ending], dict[str, int], str]] = {}
        self._written: dict[str, syntax.State] = {}
        self._frames: list[_Frame] = []

    def run(self, instance: Instance, arguments: list[values.Value]) -> dict[str, ir.State]:
        build = self._build
        build.filled = {}
        first = self._defer(None, "#start", instance.name, partial(self._enter, instance, arguments, None, 0))
        order = self._explore(first)
        for frame in self._frames:  # states that nothing reaches are checked too
            for state in frame.states.values():
                if state.name not in frame.reached:
                    build.filled = {}
                    with build.aside(inside="parser", path=frame.instance.name):
                        self._state(frame, state)
        for name in self._written.keys() & order:
            self._states[name] = replace(self._states[name], odds=self._written[name].odds)
        return _joined({name: self._states[name] for name in order})

    def _line(self, name: str) -> int | None:
        return self._written[name].line if name in self._written else None

    def _explore(self, first: str) -> list[str]:
        """Lays out the states that can be reached, and lists each before all that it leads to."""
        finished: dict[str, None] = {}
        path = {first: iter(self._successors(first))}
        while path:
            current = next(reversed(path))
            following = next(path[current], None)
            if following is None:
                finished[path.popitem()[0]] = None
            elif following in path:
                loop = f"a parser loop that fills no header stack, through state {following.partition('#')[0]},"
                raise unsupported(loop, "extract into a stack's next each time round", self._line(following))
            elif following not in finished:
                path[following] = iter(self._successors(following))
        return list(reversed(finished))

    def _successors(self, name: str) -> list[str]:
        if name in self._waiting:
            work, filled, path = self._waiting.pop(name)
            self._build.filled = dict(filled)
            with self._build.aside(inside="parser", path=path, once=True) as block:
                ending = work()
            self._lay(name, block, ending)
        if len(self._states) > limits.STATES:
            raise SourceError(f"the parser has more than {limits.STATES:,} states when unrolled", line=self._line(name))
        return _targets(self._states[name])

    def _defer(self, frame: _Frame | None, label: str, path: str, work: Callable[[], _Ending]) -> str:
        filled = {stack: count for stack, count in self._build.filled.items() if count}
        key = (frame, label, frozenset(filled.items()))
        if key not in self._names:
            self._names[key] = self._build.unique(label)
            self._waiting[self._names[key]] = (work, filled, path)
        return self._names[key]

    def _enter(
        self, instance: Instance, arguments: list[values.Value], resume: Callable[[], _Ending] | None, depth: int
    ) -> _Ending:
        declared = instance.blueprint.syntax
        states: dict[str, syntax.State] = {}
        with self._build.at(declared):
            if depth > limits.NESTING:
                raise limits.too_deep()
            scope = components.enter(self._build, instance, arguments)
            for state in declared.states:
                if state.name in ("accept", "reject", *states) or state.name in (item.name for item in declared.locals):
                    raise SourceError(f"{state.name} is declared twice", line=state.line)
                self._build.spend(1 + len(states) // 8)
                states[state.name] = state
            if "start" not in states:
                raise SourceError(f"parser {declared.name} has no start state")
        self._frames.append(_Frame(instance, scope, states, resume, depth))
        return (), (), self._target(self._frames[-1], "start")

    def _target(self, frame: _Frame, name: str) -> str:
        if name == "accept" and frame.resume:
            return self._defer(frame, "#resumed", frame.instance.name, frame.resume)
        if name in ("accept", "reject"):
            return ir.ACCEPT
        if name not in frame.states:
            raise SourceError(f"there is no state {name}", suggest(name, ["accept", "reject", *frame.states]))
        found = self._defer(frame, name, frame.instance.name, partial(self._state, frame, frame.states[name]))
        self._written[found] = frame.states[name]
        return found

    def _state(self, frame: _Frame, state: syntax.State) -> _Ending:
        frame.reached.add(state.name)
        return self._from(frame, state, Scope(frame.scope), 0)

    def _from(self, frame: _Frame, state: syntax.State, scope: Scope, start: int) -> _Ending:
        build = self._build
        for position, node in enumerate(state.statements[start:], start):
            with build.at(node):
                called = calls.applied_instance(build, scope, node) if isinstance(node, syntax.Expression) else None
                if called is None or called.blueprint.syntax.body is not None:
                    statements.run(build, scope, node)
                    continue
                assert isinstance(node, syntax.Expression)
                binding = components.bind(build, scope, called, node)
                if binding.copies:
                    raise unsupported("giving a sub-parser two arguments that overlap")
                resume = partial(self._resume, frame, state, scope, position + 1)
                work = partial(self._enter, called, binding.values, resume, frame.depth + 1)
                return (), (), self._defer(frame, build.unique("#call"), called.name, work)
        with build.at(state):
            return self._transition(frame, state, scope)

    def _resume(self, frame: _Frame, state: syntax.State, scope: Scope, start: int) -> _Ending:
        self._build.context = replace(self._build.context, path=frame.instance.name)
        return self._from(frame, state, Scope(scope), start)

    def _transition(self, frame: _Frame, state: syntax.State, scope: Scope) -> _Ending:
        build = self._build
        subjects = []
        for node, subject in zip(state.keys, expressions.in_order(build, scope, state.keys), strict=True):
            if not isinstance(subject, values.Scalar):
                raise unsupported(f"a select on {subject.type}", line=node.line)
            subjects.append(subject)
        keys = tuple(part for subject in subjects for part in words.words(subject.parts))
        cases: list[ir.Case] = []
        default = None
        for row in state.cases:
            with build.at(row):
                if row.outcome.kind != "name":
                    raise SourceError("expected the name of a state")
                target = self._target(frame, row.outcome.text)
                given = zip(keysets.spread(row.keysets, len(subjects)), subjects, strict=True)
                choices = [keysets.patterns(build, scope, keyset, subject.type) for keyset, subject in given]
                if len(cases) + prod(map(len, choices)) > limits.PROGRAM_ENTRIES:
                    raise SourceError(f"a select has more than {limits.PROGRAM_ENTRIES:,} cases, with ranges expanded")
                for patterns in product(*choices):
                    build.spend(len(keys))
                    if default is None and any(mask for _, mask in patterns):
                        wanted, masked = (_split(side, subjects) for side in zip(*patterns, strict=True))
                        cases.append(ir.Case(wanted, masked, target))
                    elif default is None:
                        default = target
        if default is None:
            default = self._branch((jumps.Reject(ir.ERRORS.index("NoMatch")),), ir.ACCEPT)
        return keys if cases else (), tuple(cases), default

    def _branch(self, block: Sequence[Any], then: str) -> str:
        name = self._build.unique("#branch")
        self._lay(name, block, ((), (), then))
        return name

    def _lay(self, name: str, block: Sequence[Any], ending: _Ending) -> None:
        """Makes states of a block. Each decision in it ends one."""
        steps: list[ir.Step] = []
        for item in block:
            if isinstance(item, jumps.Reject):
                steps.append(ir.Assign(words.whole(ir.PARSER_ERROR), ir.Const(item.error, ir.PARSER_ERROR.width)))
                ending = ((), (), ir.ACCEPT)
                break
            if isinstance(item, ir.If | jumps.Fork):
                fork = self._fork(item) if isinstance(item, ir.If) else item
                joined = self._build.unique("#joined")
                cases = [
                    ir.Case((value,), (mask,), state)
                    for numbers, inner in fork.blocks
                    for state in [self._branch(inner, joined)]
                    for value, mask in _covering(numbers, fork.key.width)
                ]
                default = self._branch(fork.default, joined)
                self._states[name] = ir.State(name, tuple(steps), (fork.key,) if cases else (), tuple(cases), default)
                name, steps = joined, []
            elif isinstance(item, ir.Step):
                steps.append(item)
            else:
                raise unsupported("using an extern in a parser")
        self._states[name] = ir.State(name, tuple(steps), *ending)

    def _fork(self, choice: ir.If) -> jumps.Fork:
        """On a plain field where possible, which a switch can match at no cost."""
        match choice.condition:
            case ir.Binary("==", key, ir.Const(value)):
                return jumps.Fork(key, (((value,), choice.then),), choice.otherwise)
            case ir.Binary("!=", key, ir.Const(value)):
                return jumps.Fork(key, (((value,), choice.otherwise),), choice.then)
        key, results = packets.tabulated(self._build, choice.condition) or (choice.condition, {1: [1]})
        return jumps.Fork(key, ((tuple(results.get(1, ())), choice.then),), choice.otherwise)


def _split(numbers: Sequence[int], subjects: Sequence[values.Scalar]) -> tuple[int, ...]:
    pieces = (words.constant(number, subject.type.width) for number, subject in zip(numbers, subjects, strict=True))
    return tuple(words.value_of((part,)) or 0 for parts in pieces for part in parts)


def _covering(numbers: Iterable[int], width: int) -> list[matching.Pattern]:
    found: list[matching.Pattern] = []
    for _, pairs in groupby(enumerate(sorted(numbers)), lambda pair: pair[1] - pair[0]):
        run = [number for _, number in pairs]
        found += masks(run[0], run[-1] + 1, width)
    return found


def _targets(state: ir.State) -> list[str]:
    return [name for name in dict.fromkeys([*(case.state for case in state.cases), state.default]) if name != ir.ACCEPT]


def _joined(states: dict[str, ir.State]) -> dict[str, ir.State]:
    """Skips the states that do nothing, and joins each to a sole predecessor that decides nothing."""
    onward: dict[str, str] = {}
    first = next(iter(states))
    for name, state in reversed(list(states.items())):
        cases = tuple(replace(case, state=onward.get(case.state, case.state)) for case in state.cases)
        states[name] = state = replace(state, cases=cases, default=onward.get(state.default, state.default))
        if not state.steps and not state.cases and name != first and state.odds == 1:
            onward[name] = states.pop(name).default
    ways_in = [name for state in states.values() for name in _targets(state)]
    for name in list(states):
        while name in states and not (state := states[name]).cases and ways_in.count(state.default) == 1:
            following = states.pop(state.default)
            states[name] = replace(following, name=name, steps=state.steps + following.steps, odds=state.odds)
    return states
