"""The pattern compiler, through a model of the engine that reads only its tables."""

import os
import re
from fractions import Fraction
from functools import cache
from random import Random

import pytest

from nfweave.models.automata import SETS, TILES, Program, compile_patterns, share_of, why_not
from nfweave.models.automata.symbols import BEGIN, END, LAST_NEWLINE
from nfweave.models.errors import BadValueError
from nfweave.models.settings.payload import INJECTIONS, INTRUSIONS, UrlFilterConfig
from tests.patterns import matching, planted, random_pattern, random_set

SEEDS = range(int(os.environ.get("NFWEAVE_SEEDS", "4")))


def first_match(program: Program, text: bytes) -> str | None:
    rows = program.rows

    @cache
    def hearing(tile: int, tracks: int) -> int:
        heard = 0
        for quad in range(3):
            entry = sum(rows[8 * (tracks >> 4 * quad & 15) + row][tile] >> 20 << 12 * row for row in range(8))
            heard |= entry >> 32 * quad & 0xFFFFFFFF
        return heard

    enabled = [hearing(tile, 0) for tile in range(program.tiles)]
    for symbol in [BEGIN, *text[:-1], LAST_NEWLINE if text.endswith(b"\n") else text[-1], END]:
        tracks = 0
        for tile in range(program.tiles):
            state = enabled[tile] & rows[program.row_of[symbol]][tile]
            enabled[tile], tracks = 0, tracks & rows[128][tile]
            for group in (group for group in range(8) if state >> 4 * group & 15):
                effect = rows[8 * (state >> 4 * group & 15) + group][tile]
                if effect & 0x80:
                    return program.names[8 * tile + group]
                enabled[tile] |= (effect & 0x7F) << 4 * group
                tracks |= effect >> 8 & 0xFFF
            enabled[tile] |= hearing(tile, tracks)
    return None


@pytest.mark.parametrize("seed", SEEDS)
def test_random_patterns_match_what_re_matches(seed: int) -> None:
    random = Random(seed)
    outcomes = []
    for count in (1, 1, 1, 1, 1, 1, 1, 1, 2, 4):
        patterns = random_set(random, count)
        program = compile_patterns((name, each.text) for name, each in patterns.items())
        for text in (planted(random, each) for each in patterns.values() for _ in range(20)):
            expected = matching(patterns, text)
            assert first_match(program, text) in (expected or {None}), (patterns, text)
            outcomes.append(bool(expected))
    assert 0.2 < sum(outcomes) / len(outcomes) < 0.9


def test_patterns_that_begin_alike_share_positions_and_keep_their_names() -> None:
    patterns = [(f"p{n}", rf"/a/rather/long/(?:path|route)+/that/they/share/{n}\b") for n in range(40)]
    program = compile_patterns(patterns)
    assert program.tiles <= 8
    for n in range(45):
        found = first_match(program, b"/a/rather/long/routepath/that/they/share/%d" % n)
        assert found == (f"p{n}" if n < 40 else None)


def test_the_built_in_patterns_leave_room_for_a_tenants_own() -> None:
    own = [(f"own{n}", rf"(?i)\bkey{n}=\d+;x") for n in range(32 - len(INJECTIONS))]
    assert compile_patterns(INJECTIONS.items()).tiles <= TILES - 10
    assert first_match(compile_patterns([*own, *INJECTIONS.items()]), b"&KEY20=77;x") == "own20"
    assert why_not(INTRUSIONS.items()) is None


@pytest.mark.parametrize(
    ("pattern", "matched", "missed"),
    [
        (r"a(?i)b|c", b"C", b"Ab"),
        (r"(?:(?i)a)b", b"Ab", b"AB"),
        (r"(?i)[^a]", b"b", b"A"),
        (r"a\Z", b"a\n", b"a\n\n"),
        (r"a\z", b"a", b"a\n"),
        (r"a$\n", b"a\n", b"a\nb"),
        (r"\Qa.(\E+b", b"a.((b", b"ax(b"),
        (r"[[:alpha:][:^print:]]", b"\x01", b"1 ;"),
        (r"\h\v\cA\e\101\x{42}\0", b"\xa0\x85\x01\x1bAB\0", b"\n\x85\x01\x1bAB\0"),
        (r"[\b]", b"\x08", b"b"),
        (r"a{,2}", b"a{,2}", b"aa"),
        ("(?x) a \\  b + # why\n c(?#no)d", b"a bbcd", b"abcd"),
        (r"(?P<one>a)(?<two>b)", b"ab", b"a"),
        ("é+x", b"\xc3\xa9\xa9x", b"\xe9x"),
        (r"a.{300}b", b"aa" + bytes(299) + b"b", b"a" + bytes(301) + b"b"),
        (r"a[^x]{2,100}b", b"a" + bytes(100) + b"b", b"a" + bytes(101) + b"b"),
    ],
)
def test_the_syntax_is_pcres(pattern: str, matched: bytes, missed: bytes) -> None:
    program = compile_patterns([("p", pattern)])
    assert (first_match(program, matched), first_match(program, missed)) == ("p", None)


@pytest.mark.parametrize(
    ("pattern", "reason"),
    [
        (r"(a)\1", "back-references"),
        (r"a(?=b)", "look-around"),
        (r"(?<!a)b", "look-around"),
        (r"(?>a)", r"a group that begins '\(\?>'"),
        (r"a++", "possessive"),
        (r"\p{L}", r"\\p is not supported"),
        (r"a*", "the empty string"),
        (r"a|\b", "the empty string"),
        (r"a^b", "never match"),
        (r"(a", "never closed"),
        (r"a)", "closes no group"),
        (r"[a", "ends within a class"),
        ("a\\", "lone backslash"),
        (r"[z-a]", "out of order"),
        (r"a{3,2}", "out of order"),
        (r"[[:vowel:]]", "no class"),
        (r"a**", "nothing to repeat"),
        (r"\x{100}", "more than a byte"),
        ("(" * 500 + "a" + ")" * 500, "nested more than"),
        (r"((a{999}){999}){999}", "too long"),
        (r"((()){999}){999999999999}a", "too long"),
        (r"x(a?){999}y", "can follow one another"),
        (r"a{500}", "1,152 positions"),
        (r"x(?:abcdefghijklmnopqrstuvwxyz0123456789)+y", "has 36 positions"),
        ("x" + "".join(f"(?:{letter}12345)?" for letter in "abcdefghijklmnop") + "y", "more than 12 tracks"),
        ("".join(rf"\x{byte:02x}" for byte in range(128, 256)), "classes of bytes"),
    ],
    ids=lambda each: each[:20],
)
def test_a_pattern_is_refused_by_name_with_the_reason(pattern: str, reason: str) -> None:
    with pytest.raises(BadValueError, match=f"the pattern 'mine' cannot be used on an FPGA: .*{reason}"):
        compile_patterns([("mine", pattern), *INJECTIONS.items()])


@pytest.mark.parametrize("seed", SEEDS)
def test_a_damaged_pattern_is_compiled_or_refused(seed: int) -> None:
    random = Random(seed)
    reasons = set()
    for _ in range(100):
        text = list(random_pattern(random).text)
        for _ in range(3):
            text[random.randrange(len(text))] = random.choice("()[]{}\\|*+?^$-:,Q9é")
        reasons.add(re.sub(r"\W", "", why_not([("p", "".join(text))]) or ""))
    assert "" in reasons
    assert len(reasons) > 4


def test_the_planner_is_told_what_a_chains_patterns_take() -> None:
    assert share_of(None) == share_of(UrlFilterConfig(drop_cut_urls=True)) == (0, None)
    for settings in (UrlFilterConfig(patterns={"own": "^/admin"}), UrlFilterConfig(ignore=("subquery",))):
        assert share_of(settings) == (Fraction(1, SETS - 1), None)
    _, obstacle = share_of(UrlFilterConfig(patterns={"own": "a{500}"}))
    assert "the pattern 'own' cannot be used on an FPGA" in obstacle
