"""Random expressions and control flow mean what the P4-16 specification says.

Each is built as source together with a Python function that follows the specification, and knows nothing of the IR.
"""

import operator
import os
from contextlib import suppress
from random import Random

import pytest

from tests.p4.random_source import interesting
from tests.p4.sources import running

SEEDS = range(int(os.environ.get("NFWEAVE_SEEDS", 1)) * 40)
ORDERS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
EQUALITIES = {"==": operator.eq, "!=": operator.ne}
BITWISE = {"&": operator.and_, "|": operator.or_, "^": operator.xor}
INPUT_BITS = 256
WIDTHS = 1, 2, 7, 8, 16, 31, 32, 33, 63, 64, 65, 128


def wrapped(value, width, signed):
    value %= 1 << width
    return value - (1 << width) if signed and value >> width - 1 else value


def number(random, width, signed, depth):
    """Source of that type, and its value as a function of the input's bits."""
    kind, low, high = f"{'int' if signed else 'bit'}<{width}>", -(signed << width - 1), (1 << width - signed) - 1

    def inner(width=width, signed=signed):
        return number(random, width, signed, depth - 1)

    def made(text, value):
        return f"({text})", lambda bits: wrapped(value(bits), width, signed)

    forms = ["bitwise", "invert", "shift", "resize", "sign", "slice", "choice", *["join"] * (width > 1)]
    forms += ["add", "saturate", "multiply", "negate", "shift_by", *["divide"] * (not signed)] * (width <= 64)
    form = random.choice(forms if depth else ["input", "input", "input", "constant"])
    if form == "input":
        at = random.choice((0, 64, random.randint(0, INPUT_BITS - width)))
        return made(f"({kind})hdr.h.x[{at + width - 1}:{at}]", lambda bits: bits >> at)
    if form == "constant":
        value = wrapped(interesting(random, width), width, signed)
        return made(f"({kind}){value}", lambda _: value)
    if form in ("resize", "sign"):
        text, value = inner(random.choice(WIDTHS), signed) if form == "resize" else inner(width, not signed)
        return made(f"({kind}){text}", value)
    if form == "slice":
        whole = random.choice([each for each in WIDTHS if each >= width])
        (text, value), at = inner(whole, random.random() < 0.5), random.randint(0, whole - width)
        return made(f"({kind}){text}[{at + width - 1}:{at}]", lambda bits: value(bits) >> at)
    if form == "join":
        rest = random.randrange(1, width)
        (x, f), (y, g) = inner(width - rest), inner(rest, random.random() < 0.5)
        return made(f"{x} ++ {y}", lambda bits: f(bits) << rest | g(bits) % (1 << rest))
    (x, f), (y, g) = inner(), inner()
    match form:
        case "bitwise" | "add":
            op, does = random.choice(
                [*(BITWISE if form == "bitwise" else {"+": int.__add__, "-": int.__sub__}).items()]
            )
            return made(f"{x} {op} {y}", lambda bits: does(f(bits), g(bits)))
        case "saturate":
            op, sign = random.choice((("|+|", 1), ("|-|", -1)))
            return made(f"{x} {op} {y}", lambda bits: max(low, min(high, f(bits) + sign * g(bits))))
        case "multiply":
            factor = wrapped(interesting(random, width), width, signed)
            return made(f"{x} * {factor}", lambda bits: f(bits) * factor)
        case "divide":
            (op, does), by = random.choice((("/", int.__floordiv__), ("%", int.__mod__))), 1 << random.randrange(width)
            return made(f"{x} {op} {by}", lambda bits: does(f(bits), by))
        case "invert" | "negate":
            return made(f"~{x}", lambda bits: ~f(bits)) if form == "invert" else made(f"-{x}", lambda bits: -f(bits))
        case "shift" | "shift_by":
            count = random.randint(0, width + 2)
            z, h = inner(random.choice((3, 8)), False) if form == "shift_by" else (count, lambda _: count)
            op, does = random.choice((("<<", operator.lshift), (">>", operator.rshift)))
            return made(f"{x} {op} {z}", lambda bits: does(f(bits), h(bits)))
    shape = random.choice(WIDTHS), random.random() < 0.5
    (a, p), (b, q) = inner(*shape), inner(*shape)
    op, holds = random.choice([*(EQUALITIES | (ORDERS if shape[0] <= 64 else {})).items()])
    return made(f"{a} {op} {b} ? {x} : {y}", lambda bits: f(bits) if holds(p(bits), q(bits)) else g(bits))


@pytest.mark.parametrize("seed", SEEDS)
def test_expressions(seed):
    random = Random(seed)
    shapes = [(random.choice(WIDTHS), random.random() < 0.5) for _ in range(6)]
    made = [number(random, *shape, random.randint(1, 3)) for shape in shapes]
    switch = running(
        fields=f"bit<{INPUT_BITS}> x; " + " ".join(f"bit<128> y{n};" for n in range(len(made))),
        body=" ".join(f"hdr.h.y{n} = (bit<128>)(bit<{shapes[n][0]}>){text};" for n, (text, _) in enumerate(made)),
    )
    for _ in range(10):
        given = b"".join(interesting(random, 64).to_bytes(8) for _ in range(4))
        [(_, left)] = switch.process(given + bytes(16 * len(made)), 1).packets
        for n, (text, value) in enumerate(made):
            expected = value(int.from_bytes(given)) % (1 << shapes[n][0])
            assert int.from_bytes(left[32 + 16 * n : 48 + 16 * n]) == expected, (text, given.hex())


class ReturnError(Exception):
    pass


class ExitError(Exception):
    pass


class Flow:
    """Statements on four bytes, with calls whose arguments overlap, tables, and jumps out of them all.

    A statement is its source, and a function of the variables: a dict of one-item lists.
    """

    FIELDS = tuple(f"hdr.h.{name}" for name in "abcd")

    def __init__(self, random):
        self.random, self.top, self.local = random, [], []
        self._count = 0

    def value(self, names, depth):
        name, constant = self.random.choice(names), self.random.randrange(256)
        if depth == 0 or self.random.random() < 0.4:
            return f"({name} ^ {constant})" if constant & 1 else name, lambda v: v[name][0] ^ constant * (constant & 1)
        if self.random.random() < 0.5:
            return self.call(names, depth - 1, "function")
        (x, f), (y, g) = self.value(names, depth - 1), self.value(names, depth - 1)
        return f"({x} - {y})", lambda v: (f(v) - g(v)) % 256

    def truth(self, names, depth, inside):
        if inside == "control" and self.random.random() < 0.3:
            name, apply = self.table(names, depth)
            return f"{name}.apply().hit", apply
        if depth and self.random.random() < 0.4:
            (x, f), (y, g) = self.truth(names, depth - 1, inside), self.truth(names, depth - 1, inside)
            both = f"({x} && {y})", lambda v: f(v) and g(v)
            return self.random.choice((both, (f"({x} || !{y})", lambda v: f(v) or not g(v))))
        text, value = self.value(names, depth)
        return f"({text} < 128)", lambda v: value(v) < 128

    def routine(self, depth, kind, directions):
        """Only an action sees the header. The function gives the result, if it has one."""
        self._count += 1
        name, params = f"r{self._count}", [f"p{n}" for n in range(len(directions))]
        writable = [param for param, way in zip(params, directions, strict=True) if way != "in"]
        shared = list(self.FIELDS) * (kind == "action")
        text, body = self.block(params + shared, writable + shared, depth, kind)
        signature = ", ".join(f"{way} bit<8> {param}" for param, way in zip(params, directions, strict=True))
        if kind == "function":
            self.top.append(f"bit<8> {name}({signature}) {{ {text} return p0; }}")
        else:
            self.local.append(f"action {name}({signature}) {{ {text} }}")

        def run(v, cells):
            own = v | dict(zip(params, cells, strict=True))
            try:
                body(own)
            except ReturnError as jump:
                return jump.args[0]
            return own.get("p0", [0])[0]

        return name, run

    def call(self, names, depth, kind):
        writable = [name for name in names if name in self.writable]
        directions = [self.random.choice(("in", "inout")) if writable else "in" for _ in range(2)]
        given = [
            self.value(names, depth) if way == "in" else (self.random.choice(writable), None) for way in directions
        ]
        outer = self.writable
        name, run = self.routine(depth, kind, directions)
        self.writable = outer

        def called(v):
            cells = [[value(v) if value else v[text][0]] for text, value in given]
            try:
                return run(v, cells)
            finally:  # even an exit copies out
                for (text, value), cell in zip(given, cells, strict=True):
                    if value is None:
                        v[text][0] = cell[0]

        return f"{name}({', '.join(text for text, _ in given)})", called

    def table(self, names, depth):
        outer, key = self.writable, self.random.choice(names)
        (hit, on_hit), (miss, on_miss) = (self.routine(depth, "action", ()) for _ in range(2))
        self.writable = outer
        self.local.append(
            f"table t{hit} {{ key = {{ {key}: ternary; }} actions = {{ {hit}; {miss}; }} default_action = {miss};"
            f" const entries = {{ 0 &&& 2: {hit}; }} }}"
        )

        def apply(v):
            fits = not v[key][0] & 2
            (on_hit if fits else on_miss)(v, [])
            return fits

        return f"t{hit}", apply

    def statement(self, names, depth, inside):
        random, writable = self.random, self.writable
        form = random.choice(["assign"] * 2 * bool(writable) + ["jump"] + ["if", "if", "call"] * bool(depth))
        if form == "assign":
            target, (text, value) = random.choice(writable), self.value(names, depth)
            return f"{target} = {text} + 1;", lambda v: v[target].__setitem__(0, (value(v) + 1) % 256)
        if form == "call" and inside != "function":
            text, called = self.call(names, depth - 1, "action")
            return f"{text};", called
        test, holds = self.truth(names, max(depth - 1, 0), inside)
        if form == "jump":
            result, value = self.value(names, 0)
            exits = inside != "function" and random.random() < 0.4

            def jump(v):
                if holds(v):
                    raise ExitError if exits else ReturnError(value(v))

            return f"if ({test}) {'exit' if exits else 'return'} {result * (inside == 'function')};", jump
        (x, f), (y, g) = (self.block(names, writable, depth - 1, inside) for _ in range(2))
        return f"if ({test}) {{ {x} }} else {{ {y} }}", lambda v: f(v) if holds(v) else g(v)

    def block(self, names, writable, depth, inside):
        self.writable = writable
        made = [self.statement(names, depth, inside) for _ in range(self.random.randint(1, 3))]
        return " ".join(text for text, _ in made), lambda v: [run(v) for _, run in made]


@pytest.mark.parametrize("seed", SEEDS)
def test_calls_tables_and_jumps(seed):
    random = Random(seed)
    flow = Flow(random)
    body, run = flow.block(flow.FIELDS, flow.FIELDS, 3, "control")
    parts = {"top": "\n".join(flow.top), "local": "\n".join(flow.local), "body": body}
    switch = running(fields="bit<8> a; bit<8> b; bit<8> c; bit<8> d;", **parts)
    for _ in range(20):
        given = random.randbytes(4)
        variables = {name: [byte] for name, byte in zip(flow.FIELDS, given, strict=True)}
        with suppress(ReturnError, ExitError):
            run(variables)
        assert switch.process(given, 1).packets == [(0, bytes(cell[0] for cell in variables.values()))], parts
