"""What the front end refuses: at which line, in which words, and after how little work."""

import os
import re
from random import Random

import pytest

from nfweave.models.errors import InputError
from nfweave.models.p4 import programs
from nfweave.models.p4.entries import resolve
from nfweave.models.p4.interpreter import Interpreter
from nfweave.models.p4.language import limits, read_program
from tests.p4.generate import generate
from tests.p4.sources import source

KEYED = "action a() {} table t { key = { hdr.h.a: %s; } actions = { a; } %s }"
MORE = "state more { %s }"

OUTSIDE = [
    ("top", "header_union U { tag_t a; }", "header_union"),
    ("top", "extern Thing { Thing(); }", "an extern declaration"),
    ("top", "package Top();", "a package declaration"),
    ("top", "control Kind(inout H h);", "a control type declaration"),
    ("top", "struct S<T> { T t; }", "a generic declaration"),
    ("top", "struct S { varbit<8> v; }", "a varbit outside a header"),
    ("top", "header V { varbit<8> v; bit<8> b; }", "a varbit that is not its header's last field"),
    ("top", "struct S { bit<8> b[4]; }", "an array"),
    ("top", "typedef bit<0> Z;", "a width of 0"),
    ("top", "#pragma once", "the directive '#pragma'"),
    ("top", "#if 1 + 1", "an expression in #if"),
    ("top", "#define JOIN(a, b) a ## b", "# or ## in a macro"),
    ("top", "#include <psa.p4>", "#include of '<psa.p4>'"),
    ("states", "value_set<bit<8>>(4) v;", "value_set"),
    ("states", MORE % "packet.extract(hdr.tags[0]); transition more;", "a parser loop that fills no header stack"),
    ("states", MORE % "packet.advance(3); transition accept;", "advancing by part of a byte"),
    ("states", MORE % "packet.advance((bit<32>)hdr.h.c); transition accept;", "advancing by a length"),
    ("local", "action_profile(4) p;", "an instance of action_profile"),
    ("local", "register<bit<128>>(4) r;", "a register of anything but bits"),
    ("local", KEYED % ("selector", ""), "the match kind selector"),
    ("local", KEYED % ("exact", "support_timeout = true;"), "the table property support_timeout"),
    ("local", KEYED % ("ternary", "const entries = { 1: a() @priority(3); }"), "@priority"),
    ("body", "for (bit<8> i in 0 .. 3) {}", "a for loop"),
    ("body", "hdr.tags[meta.m].value = 1;", "an index that is not a constant"),
    ("body", "meta.m = hdr.h.a * hdr.h.b;", "multiplying two values that are not constants"),
    ("body", "meta.m = hdr.h.a / 3;", "/ by anything but a constant power of two"),
    ("body", "meta.m = hdr.h.c[0 +: 8];", "a slice with +:"),
    ("body", "bit<128> w = 1; w = w + (bit<128>)meta.m;", "+ on values wider than 64 bits"),
    ("body", "clone(CloneType.I2E, 1);", "calling clone"),
    ("body", "recirculate_preserving_field_list(0);", "calling recirculate_preserving_field_list"),
    ("body", "random(meta.m, 8w0, 8w9);", "calling random"),
    ("body", "truncate(64);", "calling truncate"),
    ("body", "hash(meta.m, HashAlgorithm.random, 8w0, {hdr.h.a}, 8w9);", "HashAlgorithm.random"),
    ("body", "meta.m = (bit<8>)std.enq_qdepth;", "standard_metadata.enq_qdepth"),
    ("body", "mark_to_drop();", "mark_to_drop with no argument"),
    ("body", "hdr.h = {#};", "an invalid-header expression"),
]

WRONG = [
    ("top", "const bit<8> a = 1; const bit<8> a = 2;", "a is declared twice"),
    ("top", "header X { H inner; }", "a header cannot have a field of type H"),
    ("top", "enum bit<2> X { a = 4 }", "does not fit in bit<2>"),
    ("top", "bit<8> f(in bit<8> x) { if (x == 1) { return 2; } }", "can end without returning"),
    ("top", "bit<8> f(in bit<8> x) { return f(x); }", "P4 has no recursion"),
    ("top", "void f(in bit<8> x) { x = 1; }", "cannot be written"),
    ("top", "void f() { exit; }", "a function cannot exit"),
    ("top", "action never() { bit<8> x = true; }", "expected bit<8>, not bool"),
    ("top", "const int x = 1 / 0;", "division by zero"),
    ("top", "const bit<8> x = 0x;", "is not a number"),
    ("top", "/* open", "this comment never ends"),
    ("top", "#ifdef X", "has no #endif"),
    ("top", "#error stop", "#error 'stop'"),
    ("states", MORE % "transition acept;", "did you mean 'accept'?"),
    ("states", MORE % "packet.extract(meta.m); transition accept;", "extract needs a header"),
    ("states", MORE % "transition select(hdr.h.a) { 256: accept; }", "does not fit in bit<8>"),
    ("states", MORE % "transition select(hdr.h.a, hdr.h.b) { 1: accept; }", "for each of 2 keys"),
    ("local", KEYED % ("exact", "default_action = NoAction;"), "not among the actions"),
    ("local", KEYED % ("exact", "const entries = { 1: a(); 1: a(); }"), "two entries with the same match"),
    ("local", KEYED % ("exact", "const entries = { 1 &&& 1: a(); }"), "cannot be matched with &&&"),
    ("local", KEYED % ("lpm", "const entries = { 1 &&& 1: a(); }"), "is not a prefix"),
    ("local", KEYED % ("lpm; hdr.h.b: lpm", ""), "more than one lpm key"),
    ("local", KEYED % ("exact", "size = 1 << 21;"), "size must be from 0 to 1,048,576"),
    ("local", KEYED % ("exact", "") + " action b() { t.apply(); }", "only in a control's apply block"),
    ("local", "register<bit<8>>(1 << 25) r;", "from 1 to 16,777,216 cells"),
    ("body", "meta.m = hdr.h.c;", "cast it: (bit<8>)"),
    ("body", "meta.m = hdr.h.a + (int<8>)hdr.h.b;", "different types, bit<8> and int<8>"),
    ("body", "meta.m = (bit<8>)(int<16>)hdr.h.c;", "int<16> cannot be cast to bit<8>"),
    ("body", "if (meta.m) {}", "expected bool, not bit<8>"),
    ("body", "meta.mm = 1;", "did you mean 'm'?"),
    ("body", "meta.m = hdr.h.a[8:1];", "has no slice [8:1]"),
    ("body", "hdr.tags[2].setValid();", "has no element 2"),
    ("body", "hdr.tags.next.setValid();", "only in a parser"),
    ("body", "std.ingress_port = 3;", "standard_metadata.ingress_port cannot be written"),
    ("body", "const bit<8> x = meta.m;", "must be known when the program is compiled"),
    ("body", "switch (meta.m) { 1: {} 1: {} }", "the same label twice"),
    ("body", "meta.m = 1 meta.m = 2;", "expected ';', not 'meta'"),
    ("body", "meta.m = 1; § ", "not '§'"),
    ("egress", "digest(1, {hdr.h.a});", "only in ingress"),
]


def refusal(text):
    with pytest.raises(InputError) as caught:
        read_program(text, "mine.p4")
    (fault,) = caught.value.faults
    return fault


def refused_where_it_stands(part, text):
    whole = source(**{part: text})
    fault = refusal(whole)
    assert (fault.file, fault.line) == ("mine.p4", 1 + whole[: whole.index(text)].count("\n"))
    return fault


@pytest.mark.parametrize(("part", "text", "construct"), OUTSIDE, ids=[each[2] for each in OUTSIDE])
def test_what_is_outside_the_subset_is_refused_by_name(part, text, construct):
    cause = refused_where_it_stands(part, text).cause
    assert cause.startswith(construct)
    assert cause.endswith("is outside the supported subset of P4")


@pytest.mark.parametrize(("part", "text", "words"), WRONG, ids=[each[2] for each in WRONG])
def test_what_is_wrong_is_refused(part, text, words):
    assert words in str(refused_where_it_stands(part, text))


def test_a_deparser_only_emits():
    assert "anything but emit" in refusal(source(emits="if (hdr.h.a == 1) { packet.emit(hdr.h); }")).cause


@pytest.mark.parametrize("written", ['"{}"', "<{}>", '"own.p4"', "<../include/core.p4>", '"flows.p4"', "NAME", ""])
def test_no_file_of_the_host_can_be_included(tmp_path, monkeypatch, written):
    (own := tmp_path / "own.p4").write_text("const bit<8> secret = 1;")
    monkeypatch.chdir(tmp_path)
    fault = refusal(source(top=f'#define NAME "own.p4"\n#include {written.format(own)}'))
    assert fault.cause.startswith("#include of")


def test_lines_are_counted_through_comments_continuations_and_includes():
    text = "#include <nfweave.p4>\n/* one\ntwo */\n#define BAD \\\n  nothing\n\nconst bit<8> x = BAD;"
    saved = text, text.replace("\n", "\r\n"), text.replace("\n", "\r"), f"\ufeff{text}"
    assert [refusal(each).line for each in saved] == [7] * 4


def doubling(first, later, count=30):
    return first + "".join(later.replace("THIS", str(n)).replace("LAST", str(n - 1)) for n in range(1, count))


DEEP, PARTS, TOKENS = "nests more than 100", "more than 20,000 parts", "more than 20,000 tokens"
CONTROLS = "control CTHIS(inout M m) { CLAST() c; apply { if (m.m == 1) { c.apply(m); } else { c.apply(m); } } }"
KEYS = "".join(f'hdr.h.c: ternary @name("k{n}");' for n in range(300))

HUGE = {
    "characters": ("longer than 262,144", {"top": " " * (1 << 18)}),
    "a name": ("longer than 128", {"top": "x" * 129}),
    "a width": ("from 1 to 2048 bits", {"top": "typedef bit<2049> w;"}),
    "brackets": (DEEP, {"body": f"meta.m = {'(' * 5000}1{')' * 5000};"}),
    "blocks": (DEEP, {"body": "{" * 5000 + "}" * 5000}),
    "a sum": (DEEP, {"body": f"meta.m = {'+'.join(['meta.m'] * 2000)};"}),
    "returns": (DEEP, {"body": "if (meta.m == 1) { return; }" * 200}),
    "macros": (TOKENS, {"top": doubling("#define A0\n", "#define ATHIS ALAST ALAST\n") + "A29"}),
    "macro arguments": (TOKENS, {"top": "#define D(x) x x\n" + "D(" * 40 + "a" + ")" * 40}),
    "empty arguments": (TOKENS, {"top": "#define D(x) " + "x " * 1000 + "\n" + "D() " * 1000}),
    "calls": (PARTS, {"local": doubling("action a0() {}", "action aTHIS() { aLAST(); aLAST(); }")}),
    "controls": (PARTS, {"top": doubling("control C0(inout M m) { apply { m.m = 1; } }", CONTROLS, 19)}),
    "structs": ("2,048 fields", {"top": doubling("struct S0 { bit a; }", "struct STHIS { SLAST a; SLAST b; }")}),
    "constants": ("4096 bits", {"top": doubling("const int c0 = 3;", "const int cTHIS = cLAST * cLAST;")}),
    "stacks": (PARTS, {"body": "tag_t[1000] s;" + "s = s;" * 1000}),
    "keys": (
        PARTS,
        {"local": f"table t {{ key = {{ {KEYS} }} actions = {{ NoAction; }} entries = {{ {'_: NoAction;' * 300} }} }}"},
    ),
    "a select": (PARTS, {"states": MORE % f"transition select({'meta.m,' * 300}) {{ {'_: accept;' * 300} }}"}),
}


@pytest.mark.parametrize("name", HUGE)
def test_what_is_too_large_meets_a_limit(monkeypatch, name):
    """The two largest limits are lowered, to be met sooner."""
    monkeypatch.setattr(limits, "STEPS", 20_000)
    monkeypatch.setattr(limits, "TOKENS", 20_000)
    words, parts = HUGE[name]
    assert words in refusal(source(**parts)).cause


def mutated(random, words):
    words = list(words)
    for _ in range(random.choice((1, 1, 2))):
        at = random.randrange(len(words))
        alike = [word for word in words if word[0].isalpha() == words[at][0].isalpha() and word != "\n"]
        way = random.random()
        if way < 0.6:
            words[at] = random.choice(alike)
        elif way < 0.8:
            words[at] = random.choice(("0", "-1", "_", "1 << 70", "{}", "{1, 2}", "true", '""', "error", "std", "hdr"))
        else:
            words[at : at + random.randint(0, 3)] = random.sample(words, random.randint(0, 2))
    return " ".join(words)


@pytest.mark.parametrize("seed", range(int(os.environ.get("NFWEAVE_SEEDS", 1)) * 8))
def test_a_mutated_program_is_refused_or_runs(seed):
    random, case = Random(seed), generate(seed, statements=4, packets=4)
    text = case.source if seed % 4 else programs.source(programs.NAMES[seed // 4 % len(programs.NAMES)])
    words = re.findall(r"#.*|\w+|&&&|\.\.|[-+&|<>=!^]+|\S|\n", re.sub("//.*", "", text))
    for _ in range(20):
        try:
            program = read_program(text := mutated(random, words), "mutant.p4")
        except InputError as error:
            assert 1 <= error.faults[0].line <= text.count("\n") + 1  # noqa: PT017
            continue
        switch = Interpreter(program, resolve(program))
        for packet in case.packets:
            switch.process(*packet)
