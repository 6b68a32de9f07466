"""A model of BMv2's simple_switch, which runs the generated source as our own grammar reads it.

The front end stops at 64-bit arithmetic and has no resubmit or clone, so this takes over from the syntax tree. It
checks every name and width as P4 does, and the limits of p4c and BMv2 on widths, shifts and branches in actions.
"""

import operator
import re
from collections import defaultdict

from nfweave.models.p4 import interpreter
from nfweave.models.p4.changes import Cells, Entry, Fill
from nfweave.models.p4.language import grammar, syntax, tokens

RESUBMITTED, CLONED, DROP_PORT = 6, 1, 511
BOOL = "bool"
ARITHMETIC = {"+": operator.add, "-": operator.sub, "*": operator.mul, "&": operator.and_, "|": operator.or_}
ARITHMETIC |= {"^": operator.xor, "|-|": lambda a, b: max(a - b, 0)}
COMPARISONS = {"==": operator.eq, "!=": operator.ne, "<": operator.lt, "<=": operator.le, ">": operator.gt}


def path(node):
    return f"{path(node.operands[0])}.{node.text}" if node.kind == "member" else node.text


class SimpleSwitch:
    """An expression becomes its width (None for a plain integer) and a function that gives its value."""

    def __init__(self, source):
        self.values, self.widths, self.constants, self.types = defaultdict(int), {}, {}, {"bool": BOOL}
        self.actions, self.arrays, self.tables, self.entries, self.ids = {}, {}, {}, defaultdict(dict), {}
        self.headers, self.digests, self.scope, self.asked = {}, [], None, {}
        declared = {each.name: each for each in grammar.parse(tokens.tokenize(source, {}, {}))}
        for each in declared.values():
            if isinstance(each, syntax.Alias):
                self.types[each.name] = self.width(each.type)
            elif isinstance(each, syntax.Variable):
                self.constants[each.name] = self.width(each.type), self.typed(each.value, self.width(each.type))
        for prefix, struct in ("m", "metadata_t"), ("standard", "standard_metadata_t"):
            for field in (each for each in declared[struct].fields if each.type.name != "error"):
                self.widths[f"{prefix}.{field.name}"] = self.width(field.type)
        self.kept = [f"m.{name}" for name in re.findall(r"@field_list\(KEPT\) \S+ (\w+);", source)]
        for header in declared["headers_t"].fields:
            (field,) = declared[header.type.name].fields
            self.headers[f"h.{header.name}"] = self.widths[f"h.{header.name}.bits"] = self.width(field.type)
        parser, _, ingress, egress, *_ = (declared[path(e.operands[0])] for e in declared["main"].call.operands[1:])
        self.states = {state.name: self.state(state) for state in parser.states}
        for each in ingress.locals:
            self.declare(each)
        self.ingress, self.egress = self.statement(ingress.body), self.statement(egress.body)

    def commit(self, changes):
        for change in changes:
            if isinstance(change, Entry):
                self.entries[change.table][change.key, change.priority] = change
            elif isinstance(change, Cells):
                self.arrays[change.register][1].update(enumerate(change.values, change.start))
            elif isinstance(change, Fill):
                cells = self.arrays[change.register][1]
                cells.update((index, 0) for index in list(cells) if 0 <= index - change.start < change.length)

    def process(self, frame, port, time):
        """The packets that leave, each with its port."""
        left, given = [], {"standard.ingress_port": port, "standard.ingress_global_timestamp": time}
        while True:
            self.parse(frame, given)
            self.asked = asked = {}
            self.ingress()
            ended = dict(self.values)
            kept = {name: self.values[name] for name in self.kept}
            if "digest" in asked:
                self.digests.append(tuple(value() for value in asked["digest"]))
            if "clone" in asked:
                payload = self.parse(frame, {"standard.instance_type": CLONED})
                self.values.update(kept)
                left.append((asked["clone"] - 1, self.leave(payload)))
            if "resubmit" not in asked:
                break
            given = kept | {"standard.instance_type": RESUBMITTED}
        if (port := ended["standard.egress_spec"]) != DROP_PORT:
            payload = self.parse(frame, {})
            self.values.update(ended)
            left.append((port, self.leave(payload)))
        return left

    def parse(self, frame, given):
        self.values.clear()
        self.values.update(given | {"standard.packet_length": len(frame)})
        self.unread, state = frame, "start"
        while state != "accept":
            state = self.states[state]()
        return self.unread

    def leave(self, payload):
        self.egress()
        valid = [(name, width) for name, width in self.headers.items() if self.values[name]]
        return b"".join(self.values[f"{name}.bits"].to_bytes(width // 8) for name, width in valid) + payload

    def width(self, name):
        width = self.expression(name.size)[1]() if name.name == "bit" else self.types[name.name]
        assert width == BOOL or width <= 2048
        return width

    def state(self, state):
        steps, keys = [self.statement(each) for each in state.statements], [self.expression(k)[1] for k in state.keys]
        cases = []
        for row in state.cases:
            ends = [each.operands or [each] * 2 for each in row.keysets if each.kind != "_"]
            cases.append(([[self.expression(end)[1]() for end in pair] for pair in ends], row.outcome.text))

        def run():
            for step in steps:
                step()
            return next(
                to for ends, to in cases if all(a <= key() <= b for key, (a, b) in zip(keys, ends, strict=False))
            )

        return run

    def declare(self, node):
        assert node.name not in self.actions | self.arrays | self.tables
        if "id" in node.annotations:
            self.ids[node.name] = int(node.annotations["id"])
        if isinstance(node, syntax.Instantiation):
            self.arrays[node.name] = self.expression(node.call.operands[1])[1](), defaultdict(int)
        elif isinstance(node, syntax.Routine):
            self.scope = node.name
            params = [(self.local(each), each.qualifier) for each in node.params]
            self.actions[node.name], self.scope = (params, self.statement(node.body)), None
        else:
            keys = [(key.annotations["name"], key.kind, *self.expression(key.value)) for key in node.keys]
            allowed = {row.outcome.text: self.actions[row.outcome.text] for row in node.actions}
            self.tables[node.name] = keys, allowed, path(node.properties["default_action"].operands[0])

    def local(self, variable):
        name = f"{self.scope}:{variable.name}"
        assert name not in self.widths
        self.widths[name] = self.width(variable.type)
        return name

    def place(self, node):
        name = own if (own := f"{self.scope}:{path(node)}") in self.widths else path(node)
        return name, self.widths[name]

    def assignment(self, name, value):
        return lambda: self.values.__setitem__(name, value())

    def statement(self, node):
        match node:
            case syntax.Block():
                steps = [self.statement(each) for each in node.statements]
                return lambda: [step() for step in steps]
            case syntax.Variable():
                value = self.typed(node.value, self.width(node.type)) if node.value else lambda: None
                return self.assignment(self.local(node), value)
            case syntax.Assignment(operator=""):
                name, width = self.place(node.target)
                return self.assignment(name, self.typed(node.value, width))
            case syntax.Conditional() if self.scope is None:
                test, then = self.typed(node.condition, BOOL), self.statement(node.then)
                otherwise = self.statement(node.otherwise) if node.otherwise else lambda: None
                return lambda: then() if test() else otherwise()
            case syntax.Expression(kind="call"):
                owner, _, method = path(node.operands[0]).rpartition(".")
                if method in self.actions and not owner:
                    return self.call(*self.actions[method], node.operands[1:])
                return getattr(self, f"do_{method}")(owner, *node.operands[1:])
        raise NotImplementedError(node)

    def call(self, params, body, arguments):
        before, after = [], []
        for (name, direction), argument in zip(params, arguments, strict=True):
            if direction == "out":
                target, width = self.place(argument)
                assert width == self.widths[name]
                after.append(self.assignment(target, lambda name=name: self.values[name]))
            else:
                before.append(self.assignment(name, self.typed(argument, self.widths[name])))
        return lambda: [step() for step in (*before, body, *after)]

    def do_apply(self, table):
        keys, allowed, default = self.tables[table]

        def fits(match, value):
            return match == value if isinstance(match, int) else (match[0] ^ value) & match[1] == 0

        def run():
            values = [key[-1]() for key in keys]
            hits = [e for e in self.entries[table].values() if e.action and all(map(fits, e.key, values))]
            _, _, action, args, _ = max(hits, key=lambda each: each.priority, default=Entry(table, None, default))
            params, body = allowed[action]
            self.values.update(zip([name for name, _ in params], args, strict=True))
            body()

        return run

    def do_extract(self, _, header):
        name, size = path(header), self.headers[path(header)] // 8

        def run():
            assert len(self.unread) >= size
            self.values.update({name: 1, f"{name}.bits": int.from_bytes(self.unread[:size])})
            self.unread = self.unread[size:]

        return run

    def do_setValid(self, header):  # noqa: N802
        return self.assignment(header, lambda: 1)

    def do_setInvalid(self, header):  # noqa: N802
        return self.assignment(header, lambda: 0)

    def index(self, array, node):
        size, index = self.arrays[array][0], self.typed(node, 32)
        return lambda: min(index(), size)

    def do_read(self, array, target, index):
        (name, width), at, cells = self.place(target), self.index(array, index), self.arrays[array][1]
        assert width == 64
        return self.assignment(name, lambda: cells[at()])

    def do_write(self, array, index, value):
        at, value, cells = self.index(array, index), self.typed(value, 64), self.arrays[array][1]
        return lambda: cells.__setitem__(at(), value())

    def do_execute_meter(self, array, index, target):
        """No meter has rates."""
        self.index(array, index)
        return self.assignment(self.place(target)[0], lambda: 0)

    def do_hash(self, _, target, algorithm, base, data, limit):
        (name, width), ((bits, value),) = self.place(target), map(self.expression, data.operands)
        base, limit = self.expression(base)[1], self.expression(limit)[1]
        kind = algorithm.text.replace("crc32_custom", "crc32c")
        return self.assignment(
            name, lambda: (base() + interpreter.digest(kind, value().to_bytes(bits // 8)) % limit()) % (1 << width)
        )

    def do_digest(self, _, receiver, data):
        values = [self.typed(each, 64) for each in data.operands]
        return lambda: self.asked.update(digest=values)

    def do_clone_preserving_field_list(self, _, kind, session, fields):
        session = self.typed(session, 32)
        return lambda: self.asked.update(clone=session())

    def do_resubmit_preserving_field_list(self, _, fields):
        return lambda: self.asked.update(resubmit=True)

    def typed(self, node, wanted):
        width, value = self.expression(node)
        assert width == wanted or (width is None and 0 <= value() < 1 << wanted), f"line {node.line}"
        return value

    def pair(self, left, right):
        (one, first), (other, second) = self.expression(left), self.expression(right)
        if one is None or other is None:
            return (
                one or other,
                self.typed(left, other) if other else first,
                self.typed(right, one) if one else second,
            )
        assert one == other, f"line {left.line}"
        return one, first, second

    def expression(self, node):
        kind, operands, values = node.kind, node.operands, self.values
        if kind == "number":
            width, _, digits = node.text.rpartition("w")
            number = int(digits, 0)
            assert not width or number >> int(width) == 0
            return int(width) if width else None, lambda: number
        if kind == "name" and node.text in self.constants:
            return self.constants[node.text]
        if kind in ("name", "member"):
            name, width = self.place(node)
            return width, lambda: values[name]
        if kind in ("&&", "||"):
            one, other = (self.typed(each, BOOL) for each in operands)
            return BOOL, (lambda: one() and other()) if kind == "&&" else (lambda: one() or other())
        if kind in COMPARISONS:
            (_, one, other), compare = self.pair(*operands), COMPARISONS[kind]
            return BOOL, lambda: compare(one(), other())
        if kind == "?":
            test, (width, one, other) = self.typed(operands[0], BOOL), self.pair(*operands[1:])
            assert width, f"line {node.line}"
            return width, lambda: one() if test() else other()
        width, value = self.unbounded(node)
        assert width != BOOL
        assert (width or 0) <= 2048
        mask = (1 << width) - 1 if width else -1
        return width, lambda: value() & mask

    def unbounded(self, node):
        kind, operands = node.kind, node.operands
        if kind in ARITHMETIC:
            (width, one, other), operate = self.pair(*operands), ARITHMETIC[kind]
            return width, lambda: operate(one(), other())
        (width, one), *more = map(self.expression, operands)
        if kind == "cast":
            return self.width(node.types[0]), one
        assert width, f"line {node.line}"
        if kind == "unary" and node.text == "~":
            return width, lambda: ~one()
        if kind == "slice":
            high, low = (each() for _, each in more)
            assert 0 <= low <= high < width
            return high - low + 1, lambda: one() >> low
        ((size, other),) = more
        if kind == "++":
            return width + size, lambda: one() << size | other()
        assert size == 8 or (size is None and other() <= 256), f"line {node.line}"
        return width, {"<<": lambda: one() << other(), ">>": lambda: one() >> other()}[kind]
