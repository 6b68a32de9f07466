"""Writes blocks one after another, and reads and writes a program's fields in them.

Every word of every field is a variable. A header that stays in the packet is written there too, at once.
"""

from collections.abc import Callable, Iterator
from functools import partial

from nfweave.models.p4 import ir
from nfweave.models.p4.compiler import headers, terms
from nfweave.models.p4.compiler.graph import MOST_STEPS, Block, Do, End, Row, goto, too_large
from nfweave.models.p4.compiler.terms import Term, Var
from nfweave.models.p4.ir import ones

RARELY = 0.001


def valid(header: str) -> Var:
    return Var(f"$valid {header}", 1)


def start(header: str) -> Var:
    return Var(f"$start {header}", 16)


def extra(header: str) -> Var:
    """How many varying bytes it has."""
    return Var(f"$extra {header}", 16)


def extra_word(header: str, number: int) -> Var:
    """Eight of those bytes, padded at the end with zeros, for a header that floats."""
    return Var(f"$extra {number} {header}", ir.WORD)


def words(field: ir.Field) -> Iterator[ir.Ref]:
    for low in range(0, field.width, ir.WORD):
        yield ir.Ref(field, low, min(ir.WORD, field.width - low))


def variable(field: ir.Field, bit: int = 0) -> Var:
    """The word that holds that bit."""
    return Var(f"{bit // ir.WORD} {field.name}", min(ir.WORD, field.width - bit // ir.WORD * ir.WORD))


def _pieces(ref: ir.Ref) -> list[ir.Ref]:
    """Each lies in one word. The low one comes first."""
    low = min(ref.width, ir.WORD - ref.low % ir.WORD)
    return (
        [ref]
        if low == ref.width
        else [ir.Ref(ref.field, ref.low, low), ir.Ref(ref.field, ref.low + low, ref.width - low)]
    )


class Builder:
    def __init__(self, program: ir.Program) -> None:
        self.program = program
        self.floating = headers.floating(program)
        self.lengths = headers.varying_lengths(program)
        self.block = Block()
        self.cursor: Term = 0
        """Where the parser is in the packet, and afterwards where it stopped."""
        self.params: list[ir.Field] = []
        """Of the action that is being written."""
        self._size = 0
        self._ends: dict[ir.Field, int] = {}
        for header in program.headers.values():
            offset = 0
            for field in header.fields:
                self._ends[field] = offset = offset + field.width

    def do(self, step: Do) -> None:
        self._spend()
        self.block.steps.append(step)

    def set(self, target: Var, value: Term) -> None:
        self.do(Do("set", (value,), target))

    def close(self, end: End, following: Block) -> None:
        self._spend()
        self.block.end, self.block = end, following

    def _spend(self) -> None:
        self._size += 1
        if self._size > MOST_STEPS:
            raise too_large()

    def test(self, condition: Term, yes: Block, no: Block, odds: float = 1) -> None:
        """Goes on in `yes`, which is `odds` times as likely as `no`."""
        if isinstance(condition, terms.Op) and condition.width == 1 and not terms.is_fixed(condition):
            if condition.op in ("&", "|"):
                second = Block()
                self.test(condition.left, *((second, no) if condition.op == "&" else (yes, second)), odds)
                self.block = second
                return self.test(condition.right, yes, no, odds)
            if (
                condition.op in ("^", "==")
                and terms.width_of(condition.left) == 1
                and condition.right == int(condition.op == "^")
            ):
                self.test(condition.left, no, yes, 1 / odds)
                self.block = yes
                return None
        rows = Row((1,), (1,), 0), Row((0,), (0,), 1)
        return self.close(End("branch", (condition,), (yes, no), rows, odds=(odds, 1)), yes)

    def either(
        self, condition: Term, then: Callable[[], None], otherwise: Callable[[], None] = lambda: None, odds: float = 1
    ) -> None:
        yes, no, after = Block(), Block(), Block()
        self.test(condition, yes, no, odds)
        then()
        self.close(goto(after), no)
        otherwise()
        self.close(goto(after), after)

    def for_each_length(self, header: str, then: Callable[[int], None]) -> None:
        lengths = self.lengths[header]
        cases = [Block() for _ in lengths]
        rows = [Row((length,), (ones(16),), number) for number, length in enumerate(lengths)]
        after = Block()
        rows[-1] = Row((0,), (0,), len(rows) - 1)
        self.close(End("branch", (extra(header),), tuple(cases), tuple(rows)), after)
        for length, case in zip(lengths, cases, strict=True):
            self.block = case
            then(length)
            self.close(goto(after), after)

    def value(self, expr: ir.Expr) -> Term:
        match expr:
            case ir.Const():
                return expr.value & ones(expr.width)
            case ir.Ref():
                pieces = _pieces(expr)
                low, *high = (terms.sliced(variable(p.field, p.low), p.low % ir.WORD, p.width) for p in pieces)
                return terms.joined(high[0], low, pieces[0].width) if high else low
            case ir.Arg():
                return self.value(ir.Ref(self.params[expr.index], expr.low, expr.width))
            case ir.Valid():
                return valid(expr.header)
            case ir.Peek():
                return terms.bits(self.cursor, expr.offset, expr.width)
            case ir.Resize():
                return terms.sliced(self.value(expr.value), 0, expr.width)
            case ir.Binary():
                return terms.operation(expr.op, self.value(expr.left), self.value(expr.right), expr.width)

    def place(self, ref: ir.Ref, base: Term) -> terms.Bits:
        """In a header that begins at the byte `base`."""
        return terms.bits(base, self._ends[ref.field] - ref.low - ref.width, ref.width)

    def assign(self, target: ir.Ref, value: Term) -> None:
        pieces = _pieces(target)
        if len(pieces) > 1:
            self.set(whole := Var("$straddling", ir.WORD), value)
            for piece in pieces:
                self.assign(piece, terms.sliced(whole, piece.low - target.low, piece.width))
            return
        value = terms.sliced(value, 0, target.width)
        word, low = variable(target.field, target.low), target.low % ir.WORD
        rest = terms.operation("&", word, ones(word.width) ^ ones(target.width) << low, word.width)
        merged = terms.operation("|", rest, terms.operation("<<", value, low, word.width), word.width)
        header = target.field.header
        if header is None or header in self.floating:
            self.set(word, merged)
            return

        def in_place() -> None:
            self.do(Do("put", (self.place(target, start(header)), value)))
            self.set(word, self.place(ir.Ref(target.field, target.low - low, word.width), start(header)))

        self.either(valid(header), in_place, partial(self.set, word, merged))
