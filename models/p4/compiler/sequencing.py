"""Turns a program's control flow into a graph, plainly. `specialising` then makes it quick."""

from collections.abc import Sequence
from functools import partial

from nfweave.models.errors import BadValueError
from nfweave.models.p4 import ir
from nfweave.models.p4.compiler import building, headers, parsing, terms
from nfweave.models.p4.compiler.building import RARELY, Builder, variable
from nfweave.models.p4.compiler.graph import Block, Do, End, Graph, goto
from nfweave.models.p4.compiler.terms import LENGTH, Term, Var
from nfweave.models.p4.ir import ones
from nfweave.models.p4.pipeline import sizes

GROUPS = "$groups"
"""The table that gives, for a multicast group and a count of the copies made, the next port."""
MEMBERS = 512
"""Of all a program's groups."""

_ARRIVED = Var("$arrived", 16)
_RESULT = Var("$result", ir.WORD)
_SPEC, _GROUP = variable(ir.EGRESS_SPEC), variable(ir.MCAST_GRP)


def sequenced(program: ir.Program) -> Graph:
    return _Sequencer(program).graph()


class _Sequencer(Builder):
    def graph(self) -> Graph:
        graph = Graph(self.block)
        self.set(_ARRIVED, LENGTH)
        for field, value in ((ir.INGRESS_PORT, terms.PORT), (ir.PACKET_LENGTH, _ARRIVED), (ir.TIMESTAMP, terms.TIME)):
            self.set(variable(field), value)
        parsing.Parser(self).write()
        self._run(self.program.ingress)
        multicast = Block()
        self.test(terms.operation("==", _GROUP, 0, 1), Block(), multicast, 1 / RARELY)
        # Leaving by DROP_PORT drops it too, so this is only to keep it from egress's state.
        if any(isinstance(item, ir.Write | ir.Count | ir.Mark | ir.Send) for item in self._egress_statements()):
            self.test(terms.operation("!=", _SPEC, ir.DROP_PORT, 1), Block(), Block(), 10)
        self.close(End("leave", (self._egress(_SPEC, Block()),)), multicast)
        graph.loop = self._multicast()
        return graph

    def _egress_statements(self) -> list[ir.Statement]:
        return list(headers.statements(self.program.egress, self.program))

    def _egress(self, port: Term, dropped: Block) -> Term:
        self.set(leaving := Var("$leaving", 9), port)
        self.set(variable(ir.EGRESS_PORT), leaving)
        self.set(_SPEC, 0)
        self._run(self.program.egress)
        self.test(terms.operation("!=", _SPEC, ir.DROP_PORT, 1), Block(), dropped, 10)
        parsing.deparse(self)
        if self.floating:
            runt = Block()
            self.test(terms.operation("<=", sizes.SHORTEST_FRAME, LENGTH, 1), Block(), runt, 1 / RARELY)
            main, self.block = self.block, runt
            parsing.deparse(self, undo=True)
            self.close(goto(dropped), main)
        return leaving

    def _multicast(self) -> Block:
        """Each copy goes through egress in turn, and what that changed is then changed back."""
        changing = self._egress_statements()
        targets = (item.target for item in changing if isinstance(item, ir.Assign | ir.Read | ir.Mark | ir.Hash))
        saved = {
            word: Var(f"$saved {variable(word.field, word.low).name}", word.width)
            for field in dict.fromkeys(target.field for target in targets)
            for word in building.words(field)
        }
        validities = {item.header: Var(f"$was {item.header}", 1) for item in changing if isinstance(item, ir.SetValid)}
        group, copies = Var("$group", 16), Var("$copies", 8)
        self.set(group, _GROUP)
        for word, copy in saved.items():
            self.set(copy, self.value(word))
        for header, copy in validities.items():
            self.set(copy, building.valid(header))
        loop, member, sent, again = Block(), Block(), Block(), Block()
        self.close(goto(loop), loop)
        self.close(End("table", (group, copies), (member, Block()), table=GROUPS), member)
        self.set(copies, terms.operation("+", copies, 1, copies.width))
        self.close(End("leave", (self._egress(ir.Arg(0, 0, 9), again),), (sent,)), sent)
        parsing.deparse(self, undo=True)
        self.close(goto(again), again)
        for header, copy in validities.items():
            self.set(building.valid(header), copy)
        for word, copy in saved.items():
            self.assign(word, copy)
        self.close(End("repeat"), Block())
        return loop

    def _run(self, block: ir.Block) -> None:
        for item in block:
            match item:
                case ir.Assign():
                    self.assign(item.target, self.value(item.value))
                case ir.SetValid():
                    self.set(building.valid(item.header), int(item.valid))
                case ir.If():
                    then, otherwise = partial(self._run, item.then), partial(self._run, item.otherwise)
                    self.either(self.value(item.condition), then, otherwise, item.odds)
                case ir.Apply():
                    self._apply(item)
                case ir.Read():
                    self._fetch(item.target, Do("read", (self.value(item.index),), name=item.register))
                case ir.Write():
                    self.do(Do("write", (self.value(item.index), self.value(item.value)), name=item.register))
                case ir.Count():
                    self.do(Do("count", (self.value(item.index), _ARRIVED), name=item.counter))
                case ir.Mark():
                    amount = _ARRIVED if self.program.meters[item.meter].unit == "bytes" else 1
                    self._fetch(item.target, Do("mark", (self.value(item.index), amount), name=item.meter))
                case ir.Hash():
                    self._hash(item)
                case ir.Send():
                    self._digest(item)

    def _fetch(self, target: ir.Ref, step: Do) -> None:
        word = variable(target.field, target.low)
        direct = target.field.header is None and (target.low % ir.WORD, target.width) == (0, word.width)
        self.do(Do(step.kind, step.inputs, word if direct else _RESULT, step.name))
        if not direct:
            self.assign(target, _RESULT)

    def _apply(self, apply: ir.Apply) -> None:
        table, after = self.program.tables[apply.table], Block()
        hit, miss, cases = Block(), Block(), [Block() for _ in apply.cases]
        chosen = {name: case for (names, _), case in zip(apply.cases, cases, strict=True) for name in names}
        hits = [Block() for _ in table.actions]
        misses = [Block() for _ in table.actions] if apply.hit or apply.miss else hits
        keys = tuple(self.value(part) for key in table.keys for part in key.parts)
        self.close(End("table", keys, (*hits, *misses), table=table.name), after)
        for starts, outcome in ((hits, hit), (misses, miss))[: 1 + (misses is not hits)]:
            for action, start in zip(table.actions, starts, strict=True):
                self.block = start
                self.params = [ir.Field(f"$param {n}", param.width) for n, param in enumerate(action.params)]
                for number, param in enumerate(self.params):
                    for word in building.words(param):
                        self.set(variable(param, word.low), ir.Arg(number, word.low, word.width))
                self._run(action.body)
                self.close(goto(chosen.get(action.name, outcome)), after)
        for start, body in zip(
            (hit, miss, *cases), (apply.hit, apply.miss, *(body for _, body in apply.cases)), strict=True
        ):
            self.block = start
            self._run(body)
            self.close(goto(after), after)

    def _hash(self, item: ir.Hash, done: Sequence[tuple[Term, int]] = (), first: int = 0) -> None:
        inputs = list(done)
        for number, part in enumerate(item.inputs[first:], first):
            if not isinstance(part, ir.Rest):
                inputs.append((self.value(part), part.width))
            elif part.header is None:
                inputs.append((terms.Span(self.cursor, ones(16)), 0))
            elif part.header not in self.floating:
                start = terms.operation("+", building.start(part.header), self.program.headers[part.header].size, 16)
                inputs.append((terms.Span(start, building.extra(part.header)), 0))
            else:
                # Only csum16 takes these, and to that the padding matters only where it is an odd number of bytes.
                lengths = self.lengths[part.header]
                inputs += [(building.extra_word(part.header, n), ir.WORD) for n in range(-(-lengths[-1] // 8))]
                if any(length % 2 for length in lengths):
                    odd, even = (partial(self._hash, item, inputs + more, number + 1) for more in ([(0, 8)], []))
                    return self.either(terms.sliced(building.extra(part.header), 0, 1), odd, even)
        modulus = 0 if item.modulus is None else self.value(item.modulus)
        values, widths = tuple(value for value, _ in inputs), tuple(width for _, width in inputs)
        hashed = terms.Hashed(item.algorithm, values, widths, modulus, item.target.width)
        is_zero = 0 if item.modulus is None else terms.operation("==", modulus, 0, 1)
        return self.either(is_zero, partial(self.assign, item.target, 0), partial(self.assign, item.target, hashed))

    def _digest(self, item: ir.Send) -> None:
        """Its bits are dealt into words from the low end."""
        width = sum(value.width for value in item.values)
        if width > (most := sizes.DIGEST_WORDS * ir.WORD):
            raise BadValueError(f"digest {item.digest} has {width} bits, and the switch sends at most {most}")
        words: list[Term] = [0] * sizes.DIGEST_WORDS
        for value in item.values:
            number, low = divmod(width := width - value.width, ir.WORD)
            term = self.value(value)
            words[number] = terms.operation("|", words[number], terms.operation("<<", term, low, ir.WORD), ir.WORD)
            if low + value.width > ir.WORD:
                high = terms.sliced(term, ir.WORD - low, ir.WORD)
                words[number + 1] = terms.operation("|", words[number + 1], high, ir.WORD)
        self.do(Do("digest", tuple(words), name=item.digest))
