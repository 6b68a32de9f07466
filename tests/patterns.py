"""Seeded random patterns that Python's `re` reads alike, each with a way to write a text that it may match."""

import re
from collections.abc import Callable
from random import Random
from typing import NamedTuple

from nfweave.models.automata import why_not

ALPHABET = b"abcABC01_ -.'\n\x00\xe9"
_CLASSES = [".", r"\d", r"\w", r"\s", r"\W", r"\S", r"\D", "[a-c]", "[^a]", r"[^\sB]", r"[]\d-]", r"[\x80-\xff.]"]
_ANCHORS = ["^", "$", r"\b", r"\b", r"\B", r"\A"]
_REPEATS = {"*": (0, 3), "+": (1, 3), "?": (0, 1), "*?": (0, 2), "{2}": (2, 2), "{1,3}": (1, 3), "{0,2}": (0, 2)}
_REPEATS |= {"{2,}": (2, 4)}


class Pattern(NamedTuple):
    text: str
    example: Callable[[], bytes]
    """It takes no notice of anchors, so some examples are near misses."""


def _atom(random: Random, depth: int) -> Pattern:
    if depth and random.random() < 0.3:
        parts = [_series(random, depth - 1, random.randint(1, 3)) for _ in range(random.randint(1, 3))]
        opening = random.choice(["(", "(?:", "(?:", "(?i:", "(?-i:", "(?s:"])
        return Pattern(f"{opening}{'|'.join(each.text for each in parts)})", lambda: random.choice(parts).example())
    byte = random.choice(ALPHABET)
    literal = chr(byte) if bytes([byte]).isalnum() else rf"\x{byte:02x}"
    text = random.choice(_CLASSES) if random.random() < 0.25 else literal
    matching = re.findall(text.encode(), ALPHABET)
    return Pattern(text, lambda: random.choice(matching))


def _part(random: Random, depth: int) -> Pattern:
    if random.random() < 0.08:
        return Pattern(random.choice(_ANCHORS), bytes)
    atom = _atom(random, depth)
    # Unbounded repeats of repeats would make `re` itself take exponential time.
    repeats = [each for each in _REPEATS if not re.search(r"[*+,]|[^(]\?", atom.text) or each in ("?", "{2}")]
    if random.random() < 0.7:
        return atom
    repeat = random.choice(repeats)
    return Pattern(
        atom.text + repeat, lambda: b"".join(atom.example() for _ in range(random.randint(*_REPEATS[repeat])))
    )


def _series(random: Random, depth: int, length: int) -> Pattern:
    parts = [_part(random, depth) for _ in range(length)]
    return Pattern("".join(each.text for each in parts), lambda: b"".join(each.example() for each in parts))


def random_pattern(random: Random, depth: int = 2) -> Pattern:
    body = _series(random, depth, random.randint(4, 7))
    return Pattern(random.choice(["", "", "(?i)", "(?s)", "(?is)", "(?m)"]) + body.text, body.example)


def random_set(random: Random, count: int, depth: int = 2) -> dict[str, Pattern]:
    """So many that fit together, none of which matches nearly everything."""
    chosen: dict[str, Pattern] = {}
    while len(chosen) < count:
        pattern = random_pattern(random, depth)
        if not re.search(pattern.text.encode(), ALPHABET) and not why_not([("p", pattern.text)], tiles=36 // count + 1):
            chosen[f"p{len(chosen)}"] = pattern
    return chosen


def planted(random: Random, pattern: Pattern) -> bytes:
    """An example among noise, and at times with one byte changed."""
    before, after = (bytes(random.choices(ALPHABET, k=random.choice([0, 0, 1, 5]))) for _ in range(2))
    text = bytearray(before + pattern.example() + after or b"a")
    if random.random() < 0.4:
        text[random.randrange(len(text))] = random.choice(ALPHABET)
    return bytes(text)


def matching(patterns: dict[str, Pattern], text: bytes) -> set[str]:
    return {name for name, pattern in patterns.items() if re.search(pattern.text.encode(), text)}
