"""What the engine reads: the bytes of a text between two marks. A set of symbols is an integer with a bit for each.

A line feed that ends the text is a symbol of its own, as `$` matches before it. So whether an anchor or `\\b` holds
depends only on the kinds of the two symbols around it, and a condition is a set of such pairs.
"""

import string
from collections.abc import Callable, Iterator

BEGIN, END, LAST_NEWLINE = 256, 257, 258
SYMBOLS = 259


def members(bits: int) -> Iterator[int]:
    while bits:
        lowest = bits & -bits
        yield lowest.bit_length() - 1
        bits ^= lowest


def set_of(text: str) -> int:
    return sum(1 << ord(char) for char in set(text))


def span(first: int, last: int) -> int:
    return (2 << last) - (1 << first)


BYTES = span(0, 255)
NEWLINE = set_of("\n")
DIGITS = set_of(string.digits)
UPPER, LOWER = set_of(string.ascii_uppercase), set_of(string.ascii_lowercase)
WORD = DIGITS | UPPER | LOWER | set_of("_")
SPACE = set_of(string.whitespace)


def either_case(symbols: int) -> int:
    return symbols | (symbols & UPPER) << 32 | (symbols & LOWER) >> 32


def with_last_newline(symbols: int) -> int:
    return symbols | 1 << LAST_NEWLINE if symbols & NEWLINE else symbols


MARKS = 1 << BEGIN | 1 << END
KINDS = (MARKS, WORD, BYTES & ~WORD & ~NEWLINE, NEWLINE, 1 << LAST_NEWLINE)


def pair(before: int, after: int) -> int:
    """The condition that holds only between these two kinds, given by their places in KINDS."""
    return 1 << before * len(KINDS) + after


def _where(holds: Callable[[int, int], bool]) -> int:
    return sum(pair(i, j) for i, before in enumerate(KINDS) for j, after in enumerate(KINDS) if holds(before, after))


ANYWHERE = _where(lambda before, after: True)
TEXT_START = _where(lambda before, after: before == MARKS)
LINE_START = _where(lambda before, after: before in (MARKS, NEWLINE, 1 << LAST_NEWLINE))
TEXT_END = _where(lambda before, after: after == MARKS)
LAST_LINE_END = _where(lambda before, after: after in (MARKS, 1 << LAST_NEWLINE))
LINE_END = _where(lambda before, after: after in (MARKS, NEWLINE, 1 << LAST_NEWLINE))
WORD_EDGE = _where(lambda before, after: (before == WORD) != (after == WORD))
