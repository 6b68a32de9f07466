"""Chooses the pipeline's primitives for each step of a graph."""

from collections.abc import Sequence

from nfweave.models.errors import BadValueError
from nfweave.models.p4 import ir
from nfweave.models.p4.compiler import terms
from nfweave.models.p4.compiler.graph import Do
from nfweave.models.p4.compiler.stages import Column, Link, Operand, Primitive
from nfweave.models.p4.compiler.terms import Bits, Hashed, Op, Slice, Span, Term, Var, is_fixed
from nfweave.models.p4.compiler.tidying import is_matchable
from nfweave.models.p4.ir import ones
from nfweave.models.p4.pipeline import description, sizes

_BINARY = {"+": "add", "-": "sub", "&": "and", "|": "or", "^": "xor", "<<": "shl", ">>": "shr"}
_GIVEN = {terms.LENGTH: "length", terms.PORT: "port"}
_ALL = ones(ir.WORD)


def _place(bits: Bits) -> int:
    return description.place(bits.offset, bits.width)


class Selector:
    def __init__(self, program: ir.Program) -> None:
        self._program = program
        self._numbers: dict[Var | int, int] = {}
        self._temporaries = 0
        self._chosen: list[Primitive] = []

    def taken(self) -> list[Primitive]:
        """Those chosen since the last call."""
        chosen, self._chosen = self._chosen, []
        return chosen

    def _emit(self, name: str, *args: Operand) -> None:
        self._chosen.append(Primitive(name, args))

    def _number(self, variable: Var | int) -> int:
        if (number := self._numbers.setdefault(variable, len(self._numbers))) == sizes.VARIABLES:
            raise BadValueError(f"the program needs more than {sizes.VARIABLES:,} words for a packet's fields")
        return number

    def _held(self, term: Term) -> int:
        """The number of a variable that holds it until the step ends."""
        if isinstance(term, Var) and term not in terms.GIVEN:
            return self._number(term)
        self._temporaries += 1
        self._compute(to := self._number(self._temporaries), term)
        return to

    def step(self, step: Do) -> None:
        self._temporaries = 0
        to = [self._number(step.output)] if step.output else []
        if step.kind == "set":
            self._compute(to[0], step.inputs[0])
        elif step.kind == "put":
            self._put(step.place, step.inputs[1])
        elif step.kind == "resize":
            self._emit("resize", self._held(step.inputs[0]), step.inputs[1])
        elif step.kind == "digest":
            held = {term: self._held(term) for term in dict.fromkeys(step.inputs)}
            self._emit("digest", Link("digest", step.name), *map(held.__getitem__, step.inputs))
        else:
            kind = {"count": "counters", "mark": "meters"}.get(step.kind, "registers")
            last = getattr(self._program, kind)[step.name].size - 1
            self._emit(step.kind, Link(kind, step.name), last, *map(self._held, step.inputs), *to)

    def _compute(self, to: int, term: Term) -> None:
        """`to` is written last, so the term may read it."""
        if is_fixed(term):
            self._emit("set", to, term)
        elif term == terms.TIME:
            self._emit("time", to, ones(terms.TIME.width))
        elif isinstance(term, Var):
            self._emit(*((_GIVEN[term], to) if term in _GIVEN else ("slice", to, self._number(term), 0, _ALL)))
        elif isinstance(term, Slice):
            self._emit("slice", to, self._held(term.value), term.low, ones(term.width))
        elif isinstance(term, Bits):
            self._at("get", to, term)
        elif isinstance(term, Hashed):
            self._hash(to, term)
        else:
            assert isinstance(term, Op)
            self._operate(to, term)

    def _at(self, name: str, variable: int, bits: Bits) -> None:
        if bits.base == 0:
            self._emit(name, variable, _place(bits))
        else:
            self._emit(f"{name}_at", variable, _place(bits), self._held(bits.base))

    def _operate(self, to: int, term: Op) -> None:
        op, left, right, mask = term.op, term.left, term.right, ones(term.width)
        if op in terms.COMPARISONS:
            x, y = (right, left) if op == "<=" else (left, right)
            self._emit("less" if "<" in op else "equal", to, self._held(x), self._held(y), int(op in ("!=", "<=")))
        elif op == "+" and is_fixed(right):
            self._emit("offset", to, self._held(left), right, mask)
        elif op == "<<" and isinstance(right, int):
            self._emit("raise", to, self._held(left), right, mask)
        elif op in ("&", "|", "^") and is_fixed(right):
            kept = {"&": right, "|": terms.operation("^", right, _ALL, ir.WORD), "^": _ALL}[op]
            self._emit("flip", to, self._held(left), kept, 0 if op == "&" else right)
        elif op == "|" and (raised := next((each for each in (left, right) if _is_raised(each)), None)):
            assert isinstance(raised, Op)
            self._emit("join", to, self._held(raised.left), raised.right, self._held(right if raised is left else left))
        else:
            masks = [mask] if op in ("+", "-", "<<") else []
            self._emit(_BINARY[op], to, self._held(left), self._held(right), *masks)

    def _put(self, place: Bits, value: Term) -> None:
        where = _place(place)
        if place.base != 0:
            self._at("put", self._held(value), place)
        elif is_fixed(value):
            self._emit("fill", where, value)
        elif isinstance(value, Bits) and value.base == 0:
            self._emit("copy", where, _place(value))
        elif (
            isinstance(value, Op)
            and (value.op, value.left, value.width) == ("+", place, place.width)
            and is_fixed(value.right)
        ):
            self._emit("step", where, value.right)
        elif isinstance(value, Hashed) and (around := _checksum(place, value)) is not None:
            self._emit("checksum", around)
        else:
            self._at("put", self._held(value), place)

    def _hash(self, to: int, term: Hashed) -> None:
        feeding = []
        for part, width in _runs(term):
            if not isinstance(part, Span):
                feeding.append(Primitive("feed", (self._held(part), width)))
            elif isinstance(span := terms.joined(part.length, part.start, 16), int):
                feeding.append(Primitive("feed_bytes", (span,)))
            else:
                feeding.append(Primitive("feed_span", (self._held(span),)))
        self._emit("hash", description.HASHES.index(term.algorithm))
        self._chosen += feeding
        self._emit("hashed", to, self._held(term.modulus), ones(term.width))

    def columns(self, keys: Sequence[Term], what: str) -> tuple[Column, ...]:
        """Brings into the key words whatever a table cannot match where it lies."""
        self._temporaries = 0
        parts = [_parted(key) for key in keys]
        words = [
            [source] for source in dict.fromkeys(part[0] for part in parts) if source != 0 and not is_matchable(source)
        ]
        if len(words) > sizes.KEY_WORDS:
            words = _packed([word[0] for word in words], what)
        lows: dict[Term, int] = {0: 0, terms.LENGTH: sizes.column("length"), terms.PORT: sizes.column("port")}
        held = []
        for number, word in enumerate(words):
            value: Term = 0
            low = 0
            for source in word:
                lows[source] = sizes.column(f"key{number}") + low
                value, low = terms.joined(source, value, low), low + terms.width_of(source)
            held.append(self._held(value))
        if held:
            count = 1 << (len(held) - 1).bit_length()
            self._emit(f"keys{count}", *held, *held[:1] * (count - len(held)))
        for source, *_ in parts:
            if isinstance(source, Bits) and is_matchable(source):
                lows[source] = 8 * sizes.WINDOW_BYTES - source.offset - source.width
        return tuple(Column(lows[source] + low, width, flip) for source, low, width, flip in parts)


def _is_raised(term: Term) -> bool:
    """Whether it is a shift to the left that loses no bits."""
    match term:
        case Op("<<", value, int(count), width):
            return terms.width_of(value) + count <= width
    return False


def _parted(key: Term) -> tuple[Term, int, int, Term]:
    """What the table must see, which of its bits are the key, and what the entry XORs with them."""
    flip: Term = 0
    if is_fixed(key):
        return 0, 0, 0, key
    if isinstance(key, Op) and key.op == "^" and is_fixed(key.right):
        flip, key = key.right, key.left
    if isinstance(key, Slice):
        return key.value, key.low, key.width, flip
    return key, 0, terms.width_of(key), flip


def _packed(sources: list[Term], what: str) -> list[list[Term]]:
    words: list[list[Term]] = []
    for source in sorted(sources, key=terms.width_of, reverse=True):
        fitting = next((word for word in words if sum(map(terms.width_of, (*word, source))) <= ir.WORD), None)
        if fitting is None:
            words.append(fitting := [])
        fitting.append(source)
    if len(words) > sizes.KEY_WORDS:
        raise BadValueError(f"the key of {what} needs {len(words)} 64-bit words, and the switch has {sizes.KEY_WORDS}")
    return words


def _runs(term: Hashed) -> list[tuple[Term, int]]:
    """Its inputs and their widths, with fields that follow each other in the packet taken together."""
    runs: list[tuple[list[tuple[Term, int]], Bits | None]] = []
    for part, width in zip(term.inputs, term.widths, strict=True):
        place = part if isinstance(part, Bits) and part.width == width else None
        if isinstance(part, Span) and part.length == 0:
            continue
        if isinstance(part, Span) and isinstance(part.length, int) and part.length < 1 << 15:
            place = terms.bits(part.start, 0, 8 * part.length)
        last = runs[-1][1] if runs else None
        if place and last and (last.base, last.offset + last.width) == (place.base, place.offset):
            runs[-1] = [*runs[-1][0], (part, width)], Bits(last.base, last.offset, last.width + place.width)
        else:
            runs.append(([(part, width)], place))
    found: list[tuple[Term, int]] = []
    for parts, whole in runs:
        if whole and not whole.offset % 8 and not whole.width % 8:
            found.append((Span(terms.operation("+", whole.base, whole.offset // 8, 16), whole.width // 8), 0))
        else:
            found += parts
    return found


def _checksum(place: Bits, value: Hashed) -> int | None:
    """If it is the checksum of the bytes on both sides of its own place: those, as the pipeline takes them."""
    match _runs(value):
        case [(Span(int(start), int(before)), _), (Span(int(rest), int(after)), _)]:
            usual = (value.algorithm, value.modulus, value.width, place.width) == ("csum16", 0, 16, 16)
            if usual and not before % 2 and 8 * (start + before) == place.offset == 8 * (rest - 2) and after < 1 << 15:
                return description.checksummed(start, before + 2 + after, start + before)
    return None
