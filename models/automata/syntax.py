"""Reads a regular expression into a tree. The syntax is PCRE's for bytes, less what no finite automaton can do."""

import re
import string
from dataclasses import dataclass

from nfweave.models.automata import symbols
from nfweave.models.automata.symbols import BYTES, DIGITS, NEWLINE, SPACE, WORD, set_of, span
from nfweave.models.errors import BadValueError

MAX_NESTING = 64


@dataclass(frozen=True)
class OneOf:
    symbols: int


@dataclass(frozen=True)
class Anchor:
    condition: int


@dataclass(frozen=True)
class Series:
    parts: tuple["Node", ...]


@dataclass(frozen=True)
class Choice:
    parts: tuple["Node", ...]


@dataclass(frozen=True)
class Repeat:
    part: "Node"
    least: int
    most: int | None


Node = OneOf | Anchor | Series | Choice | Repeat

_CLASSES = {"d": DIGITS, "w": WORD, "s": SPACE, "h": set_of(" \t\xa0"), "v": set_of("\n\v\f\r\x85")}
_CLASSES |= {letter.upper(): BYTES & ~each for letter, each in _CLASSES.items()}
_POSIX = {
    "alnum": WORD & ~set_of("_"),
    "alpha": symbols.UPPER | symbols.LOWER,
    "ascii": span(0, 127),
    "blank": set_of(" \t"),
    "cntrl": span(0, 31) | 1 << 127,
    "digit": DIGITS,
    "graph": span(33, 126),
    "lower": symbols.LOWER,
    "print": span(32, 126),
    "punct": set_of(string.punctuation),
    "space": SPACE,
    "upper": symbols.UPPER,
    "word": WORD,
    "xdigit": set_of(string.hexdigits),
}
_CONTROLS = {"a": 7, "b": 8, "t": 9, "n": 10, "f": 12, "r": 13, "e": 27}  # \b is one only within a class
_ANCHORS = {
    "A": symbols.TEXT_START,
    "z": symbols.TEXT_END,
    "Z": symbols.LAST_LINE_END,
    "b": symbols.WORD_EDGE,
    "B": symbols.ANYWHERE & ~symbols.WORD_EDGE,
}
_REPEATS = {"*": (0, None), "+": (1, None), "?": (0, 1)}
_REPEAT = r"[*+?]|\{([0-9]+)(,([0-9]*))?\}"
_QUOTING = re.compile(r"\\Q(.*?)(?:\\E|\Z)|(\\E)|\\.", re.DOTALL)


def parse(pattern: str) -> Node:
    """Raises BadValueError. A character beyond ASCII stands for its bytes in UTF-8."""
    reader = _Reader(_QUOTING.sub(_unquoted, pattern.encode().decode("latin-1")))
    tree = reader.choice(0)
    if reader.take(r"\)"):
        raise BadValueError("a ) closes no group", r"write \) for the character")
    return tree


def _unquoted(found: re.Match[str]) -> str:
    if found[1] is None and not found[2]:
        return found[0]
    return "".join(rf"\x{ord(char):02x}" for char in found[1] or "")


class _Reader:
    def __init__(self, text: str) -> None:
        self.text = text
        self.at = 0
        self.flags: set[str] = set()

    def take(self, form: str) -> re.Match[str] | None:
        found = re.compile(form, re.DOTALL).match(self.text, self.at)
        self.at = found.end() if found else self.at
        return found

    def skip_remarks(self) -> None:
        self.take(r"(?:\(\?#[^)]*\)|[ \t-\r]|#[^\n]*)*" if "x" in self.flags else r"(?:\(\?#[^)]*\))*")

    def choice(self, depth: int) -> Node:
        parts = [self.series(depth)]
        while self.take(r"\|"):
            parts.append(self.series(depth))
        return Choice(tuple(parts))

    def series(self, depth: int) -> Node:
        parts = []
        self.skip_remarks()
        while not self.take(r"(?=[|)]|\Z)"):
            if flags := self.take(r"\(\?([imsx]*)(?:-([imsx]+))?\)"):
                self.set_flags(flags)
            else:
                parts.append(self.repeated(self.atom(depth)))
            self.skip_remarks()
        return Series(tuple(parts))

    def set_flags(self, found: re.Match[str]) -> None:
        self.flags = (self.flags | set(found[1] or "")) - set(found[2] or "")

    def repeated(self, part: Node) -> Node:
        self.skip_remarks()
        if not (found := self.take(_REPEAT)):
            return part
        if isinstance(part, Anchor):
            raise BadValueError(f"{found[0]} repeats an anchor")
        if self.take(r"\+"):
            raise BadValueError("possessive repeats are not supported", f"remove the + after {found[0]}")
        self.take(r"\?")  # being lazy changes where a match ends, but not whether there is one
        if found[0] in _REPEATS:
            return Repeat(part, *_REPEATS[found[0]])
        least = int(found[1])
        most = int(found[3]) if found[3] else None if found[2] else least
        if most is not None and most < least:
            raise BadValueError(f"the bounds of {found[0]} are out of order")
        return Repeat(part, least, most)

    def atom(self, depth: int) -> Node:
        if found := self.take(_REPEAT):
            raise BadValueError(f"{found[0]} has nothing to repeat", r"put \ before it for the character")
        if self.take(r"\("):
            return self.group(depth + 1)
        if self.take(r"\^"):
            return Anchor(symbols.LINE_START if "m" in self.flags else symbols.TEXT_START)
        if self.take(r"\$"):
            return Anchor(symbols.LINE_END if "m" in self.flags else symbols.LAST_LINE_END)
        if found := self.take(r"\\([AzZbB])"):
            return Anchor(_ANCHORS[found[1]])
        if self.take(r"\."):
            return OneOf(BYTES if "s" in self.flags else BYTES & ~NEWLINE)
        if self.take(r"\\[1-9](?![0-7]{2})|\\[gk]"):
            raise BadValueError("back-references are not supported")
        return OneOf(self.brackets() if self.take(r"\[") else self.cased(self.member()))

    def group(self, depth: int) -> Node:
        if depth > MAX_NESTING:
            raise BadValueError(f"groups are nested more than {MAX_NESTING} deep")
        if self.take(r"\?<?[=!]"):
            raise BadValueError("look-around is not supported")
        outer = self.flags
        if flags := self.take(r"\?([imsx]*)(?:-([imsx]+))?:"):
            self.set_flags(flags)
        elif not self.take(r"\?(?:P?<\w+>|'\w+')") and (found := self.take(r"[?*].?")):
            raise BadValueError(f"a group that begins {'(' + found[0]!a} is not supported")
        inner = self.choice(depth)
        if not self.take(r"\)"):
            raise BadValueError("a ( is never closed", r"write \( for the character")
        self.flags = outer
        return inner

    def brackets(self) -> int:
        if self.take(r"([:.=])[^\]]*\1\]"):
            raise BadValueError("a POSIX class stands outside brackets", "write it like [[:alpha:]]")
        negated = self.take(r"\^")
        found = self.range()  # the first may be a ]
        while not self.take(r"\]"):
            found |= self.range()
        return BYTES & ~found if negated else found

    def range(self) -> int:
        if named := self.take(r"\[([:.=])(\^?)([^\]]*)\1\]"):
            if named[1] != ":" or named[3] not in _POSIX:
                raise BadValueError(f"there is no class {named[0]!a}")
            return BYTES & ~self.cased(_POSIX[named[3]]) if named[2] else self.cased(_POSIX[named[3]])
        first = self.member()
        if first.bit_count() > 1 or not self.take(r"-(?!\])"):
            return self.cased(first)
        last = 0 if self.take(r"\[:[^\]]*:\]") else self.member()
        if last.bit_count() != 1 or last < first:
            raise BadValueError("a range in a class is out of order, or ends in a class", r"write \- for the character")
        return self.cased(2 * last - first)

    def member(self) -> int:
        """One byte, or a class such as \\d."""
        if found := self.take(r"\\x(?:\{([0-9a-fA-F]+)\}|([0-9a-fA-F]{1,2}))|\\([0-7]{1,3})"):
            value = int(found[3], 8) if found[3] else int(found[1] or found[2], 16)
            if value > 255:
                raise BadValueError(f"{found[0]} is more than a byte")
            return 1 << value
        if found := self.take(r"\\c([ -~])"):
            return 1 << (ord(found[1].upper()) ^ 64)
        if found := self.take(r"\\([a-zA-Z0-9])"):
            if found[1] not in _CLASSES and found[1] not in _CONTROLS:
                raise BadValueError(f"{found[0]} is not supported")
            return _CLASSES.get(found[1]) or 1 << _CONTROLS[found[1]]
        if found := self.take(r"\\.|[^\\]"):
            return 1 << ord(found[0][-1])
        raise BadValueError("it ends within a class, or in a lone backslash")

    def cased(self, found: int) -> int:
        return symbols.either_case(found) if "i" in self.flags else found
