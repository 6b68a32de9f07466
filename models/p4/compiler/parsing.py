"""A program's parser and deparser, as blocks."""

from collections.abc import Iterator
from functools import partial

from nfweave.models.p4 import ir
from nfweave.models.p4.compiler import building, headers, terms
from nfweave.models.p4.compiler.building import RARELY, Builder, extra, valid
from nfweave.models.p4.compiler.graph import Block, Do, End, Row, goto
from nfweave.models.p4.compiler.terms import LENGTH, Term, Var
from nfweave.models.p4.pipeline.sizes import SHORTEST_FRAME

_LONGEST = (1 << 16) - 1


def _cursor(state: str) -> Var:
    return Var(f"$cursor {state}", 16)


def _plus(left: Term, right: Term) -> Term:
    return terms.operation("+", left, right, 16)


def _extra_words(header: str, length: int, base: Term) -> Iterator[tuple[Var, terms.Bits]]:
    for first in range(0, length, 8):
        yield building.extra_word(header, first // 8), terms.bits(base, 8 * first, 8 * min(8, length - first))


class Parser:
    def __init__(self, build: Builder) -> None:
        self._build, self._program = build, build.program
        self._blocks = {name: Block() for name in (*self._program.states, ir.ACCEPT)}
        hashed = {
            part.header
            for item in headers.statements(self._program.ingress + self._program.egress, self._program)
            if isinstance(item, ir.Hash)
            for part in item.inputs
            if isinstance(part, ir.Rest)
        }
        self._wanted = {*self._program.emits, *hashed}

    def write(self) -> None:
        build = self._build
        for number, (name, state) in enumerate(self._program.states.items()):
            if number:
                build.block, build.cursor = self._blocks[name], _cursor(name)
            self._state(state, 0 if number else SHORTEST_FRAME)
        if self._program.states:
            build.block, build.cursor = self._blocks[ir.ACCEPT], _cursor(ir.ACCEPT)

    def _leading_to(self, state: str) -> Block:
        return Block([Do("set", (self._build.cursor,), _cursor(state))], goto(self._blocks[state]))

    def _state(self, state: ir.State, ahead: int) -> None:
        """`ahead` bytes are known to follow the cursor."""
        build = self._build
        for step in state.steps:
            if isinstance(step, ir.Assign):
                build.assign(step.target, build.value(step.value))
            elif isinstance(step, ir.SetValid):
                build.set(valid(step.header), int(step.valid))
            else:
                size = (
                    step.size if isinstance(step, ir.Need) else self._program.headers[step.header].size + step.varying
                )
                if size > ahead:
                    self._need(size)
                    ahead = size
                if isinstance(step, ir.Extract):
                    self._extract(step, size)
                    ahead -= size
        names = list(dict.fromkeys([*(case.state for case in state.cases), state.default]))
        rows = [Row(case.values, case.masks, names.index(case.state)) for case in state.cases]
        rows.append(Row((0,) * len(state.keys), (0,) * len(state.keys), names.index(state.default)))
        keys, targets = tuple(map(build.value, state.keys)), tuple(map(self._leading_to, names))
        build.close(End("branch", keys, targets, tuple(rows), odds=tuple(map(self._odds, names))), Block())

    def _odds(self, name: str) -> float:
        """Most packets are well formed, have no options, and have the headers that the program is looking for."""
        if name == ir.ACCEPT:
            return 0.3
        state = self._program.states[name]
        steps = state.steps
        failing = any(isinstance(step, ir.Assign) and step.target.field == ir.PARSER_ERROR for step in steps)
        return RARELY if failing or any(isinstance(step, ir.Extract) and step.varying for step in steps) else state.odds

    def _need(self, size: int) -> None:
        build = self._build
        short = self._leading_to(ir.ACCEPT)
        short.steps.append(Do("set", (ir.PACKET_TOO_SHORT,), building.variable(ir.PARSER_ERROR)))
        end = terms.operation("+", build.cursor, min(size, _LONGEST), 32)
        build.test(terms.operation("<=", end, LENGTH, 1), Block(), short, 1 / RARELY)

    def _extract(self, step: ir.Extract, size: int) -> None:
        build, header = self._build, self._program.headers[step.header]
        for field in header.fields:
            for word in building.words(field):
                build.set(building.variable(field, word.low), build.place(word, build.cursor))
        build.set(valid(header.name), 1)
        build.set(extra(header.name), step.varying)
        if header.name not in build.floating:
            build.set(building.start(header.name), build.cursor)
            build.cursor = _plus(build.cursor, size)
            return
        if header.name in self._wanted:
            for variable, _ in _extra_words(header.name, build.lengths[header.name][-1], 0):
                build.set(variable, 0)
            for variable, place in _extra_words(header.name, step.varying, _plus(build.cursor, header.size)):
                build.set(variable, terms.operation("<<", place, ir.WORD - place.width, ir.WORD))
        if size:
            build.do(Do("resize", (build.cursor, -size % (1 << ir.WORD))))


def deparse(build: Builder, *, undo: bool = False) -> None:
    """Puts the floating headers into the packet, or takes them out again."""
    program, at = build.program, Var("$emitted", 16)
    last = max((number for number, name in enumerate(program.emits) if name in build.floating), default=-1)

    def emit(header: ir.Header, length: int) -> None:
        size = header.size + length
        if size:
            build.do(Do("resize", (at, -size % (1 << ir.WORD) if undo else size)))
        if undo:
            return
        for field in header.fields:
            for word in building.words(field):
                build.do(Do("put", (build.place(word, at), build.value(word))))
        for variable, place in _extra_words(header.name, length, _plus(at, header.size)):
            build.do(Do("put", (place, terms.sliced(variable, ir.WORD - place.width, place.width))))
        build.set(at, _plus(at, size))

    build.set(at, 0)
    for name in program.emits[: last + 1]:
        header = program.headers[name]
        if name in build.floating:
            build.either(valid(name), partial(build.for_each_length, name, partial(emit, header)))
        else:
            build.either(valid(name), partial(build.set, at, _plus(_plus(at, extra(name)), header.size)))
