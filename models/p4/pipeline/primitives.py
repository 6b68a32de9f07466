"""The actions of the slots' tables: each is a few primitives, and then an ending.

The arguments `to`, `x` and `y` are the numbers of variables. A variable holds only the bits that its `mask` allows.
"""

from collections.abc import Iterator
from dataclasses import fields, is_dataclass, replace
from itertools import product
from typing import Any, Literal

from nfweave.models.p4 import ir
from nfweave.models.p4.pipeline import sizes
from nfweave.models.p4.pipeline.description import (
    Action,
    Arg,
    Assign,
    Call,
    Load,
    Operand,
    Send,
    Statement,
    Store,
    Test,
    place,
)

HOST_HEADER = 16
"""The bytes before a packet that goes to its function's host side, and comes back from it.

Four 16-bit numbers (its plane, route, virtual port and window), the program's 32-bit tag, and its 32-bit inlet.
"""


def action(params: str, *body: Statement) -> Action:
    return Action(tuple(params.split()), body)


def move(target: str, source: Operand, when: Test | None = None) -> Assign:
    return Assign(target, "", source, when)


def get(where: Operand) -> tuple[Statement, ...]:
    return move("where", where), Call("get")


def put(where: Operand, value: Operand) -> tuple[Statement, ...]:
    return move("where", where), move("value", value), Call("put")


def dropping(tally: Operand) -> tuple[Statement, ...]:
    return Store("tallies", tally, "+", 1), move("route", ir.DROP_PORT), Send()


def _fetch(field: str, variable: str) -> Load:
    return Load(field, "variables", Arg(variable))


def _keep(source: Operand) -> Store:
    return Store("variables", Arg("to"), "", source)


_X, _Y, _MASK = _fetch("a", "x"), _fetch("b", "y"), Assign("a", "&", Arg("mask"))
_BASED = _fetch("where", "base"), Assign("where", "+", Arg("where"))


def _binary(op: Literal["+", "-", "&", "|", "^", "<<", ">>"]) -> Action:
    beyond = [move("a", 0, Test("b", ">", 63))] if op in ("<<", ">>") else []
    if op in ("+", "-", "<<"):
        return action("to x y mask", _X, _Y, Assign("a", op, "b"), *beyond, _MASK, _keep("a"))
    return action("to x y", _X, _Y, Assign("a", op, "b"), *beyond, _keep("a"))


def _comparison(op: Literal["==", "<"]) -> Action:
    return action("to x y no", _X, _Y, move("c", Arg("no")), Assign("c", "^", 1, Test("a", op, "b")), _keep("c"))


def _cell(beyond: int, *widening: Statement) -> tuple[Statement, ...]:
    """Leaves in `b` the cell for the index `x`, by the array's directory of pages."""
    return (
        *(_X, move("c", "a"), *widening, move("b", "c")),
        *(Assign("b", ">>", sizes.PAGE_BITS), Assign("b", "+", Arg("directory")), Load("b", "pages", "b")),
        *(Assign("c", "&", sizes.PAGE - 1), Assign("b", "+", "c"), move("b", beyond, Test("a", ">", Arg("last")))),
    )


def _keys(count: int) -> Action:
    return action(" ".join(f"x{n}" for n in range(count)), *(_fetch(f"key{n}", f"x{n}") for n in range(count)))


_WORDS = range(sizes.DIGEST_WORDS)

PRIMITIVES = {
    "set": action("to value", _keep(Arg("value"))),
    "slice": action("to x by mask", _X, Assign("a", ">>", Arg("by")), _MASK, _keep("a")),
    "raise": action("to x by mask", _X, Assign("a", "<<", Arg("by")), _MASK, _keep("a")),
    "offset": action("to x by mask", _X, Assign("a", "+", Arg("by")), _MASK, _keep("a")),
    "flip": action("to x mask bits", _X, _MASK, Assign("a", "^", Arg("bits")), _keep("a")),
    "join": action("to x by y", _X, Assign("a", "<<", Arg("by")), _Y, Assign("a", "|", "b"), _keep("a")),
    "add": _binary("+"),
    "sub": _binary("-"),
    "and": _binary("&"),
    "or": _binary("|"),
    "xor": _binary("^"),
    "shl": _binary("<<"),
    "shr": _binary(">>"),
    "equal": _comparison("=="),
    "less": _comparison("<"),
    "length": action("to", _keep("length")),
    "port": action("to", _keep("port")),
    "time": action("to mask", move("a", "arrival_time"), _MASK, _keep("a")),
    "get": action("to where", *get(Arg("where")), _keep("value")),
    "get_at": action("to where base", *_BASED, Call("get"), _keep("value")),
    "put": action("x where", move("where", Arg("where")), _fetch("value", "x"), Call("put")),
    "put_at": action("x where base", *_BASED, _fetch("value", "x"), Call("put")),
    "fill": action("where value", *put(Arg("where"), Arg("value"))),
    "copy": action("where from", *get(Arg("from")), move("where", Arg("where")), Call("put")),
    "step": action("where by", *get(Arg("where")), Assign("value", "+", Arg("by")), Call("put")),
    "checksum": action("where", move("where", Arg("where")), Call("checksum")),
    "resize": action(
        "x by", _fetch("where", "x"), move("value", Arg("by")), Call("resize"), Assign("length", "+", Arg("by"))
    ),
    "read": action("directory last x to", *_cell(sizes.ZERO), Load("a", "cells", "b"), _keep("a")),
    "write": action("directory last x y", *_cell(sizes.SINK), _fetch("a", "y"), Store("cells", "b", "", "a")),
    "count": action(
        "directory last x y",
        *_cell(sizes.SINK, Assign("c", "<<", 1)),
        *(Store("cells", "b", "+", 1), Assign("b", "+", 1), _fetch("a", "y"), Store("cells", "b", "+", "a")),
    ),
    "mark": action(
        "directory last x y to",
        *_cell(sizes.ZERO),
        *(move("meter_index", "b"), _fetch("meter_amount", "y"), Call("meter"), _keep("meter_colour")),
    ),
    "hash": action("algorithm", move("hash_algorithm", Arg("algorithm")), Call("hash_start")),
    "feed": action("x bits", _fetch("hash_value", "x"), move("hash_bits", Arg("bits")), Call("hash_add")),
    "feed_bytes": action("span", move("hash_value", Arg("span")), Call("hash_bytes")),
    "feed_span": action("x", _fetch("hash_value", "x"), Call("hash_bytes")),
    "hashed": action(
        "to x mask", _fetch("hash_modulus", "x"), Call("hash_finish"), move("a", "hash_result"), _MASK, _keep("a")
    ),
    "digest": action(
        "label " + " ".join(f"x{n}" for n in _WORDS),
        move("digest_label", Arg("label")),
        *(_fetch(f"digest{n}", f"x{n}") for n in _WORDS),
        Call("digest"),
    ),
    **{f"keys{count}": _keys(count) for count in (1, 2, 4, sizes.KEY_WORDS)},
    # Only the allocator uses these two.
    "tally": action(
        "packets bytes", Store("tallies", Arg("packets"), "+", 1), Store("tallies", Arg("bytes"), "+", "length")
    ),
    "clone": action("port", move("value", Arg("port")), Call("copy")),
}

ENDINGS = {
    "go": action("stage", move("stage", Arg("stage"))),
    "via": action("stage port", move("stage", Arg("stage")), move("route", Arg("port"))),
    "send": action("port", move("route", Arg("port")), Send()),
    "finish": action("", Send()),
    "drop": action("tally", *dropping(Arg("tally"))),
    "host": action(
        "plane tag",
        *(move("value", 0), Call("open"), move("where", 0), move("value", HOST_HEADER), Call("resize")),
        *(*put(place(0, 16), Arg("plane")), *put(place(16, 16), "route"), *put(place(32, 16), "port")),
        *(*put(place(48, 16), "outer"), *put(place(64, 32), Arg("tag")), *put(place(96, 32), "inlet")),
        *(move("route", ir.HOST_PORT), Send()),
    ),
}

REWRITES = frozenset(
    ("copy",) * copies + ("fill",) * fills + ("step",) * steps + ("checksum",) * sums
    for copies, fills, steps, sums in product(range(2), range(3), range(2), range(2))
)
"""The runs of primitives that may have any ending by which a packet passes on."""

_RESULTS = [name for name, each in PRIMITIVES.items() if "to" in each.params]
_PAIRED = ("set", "get", "get_at", "put", "fill", "copy", "slice", "join", "read", "write", "feed")
_TRIPLED = ("set", "get", "put", "read", "write", "feed")

RUNS = REWRITES | {
    *((name,) for name in PRIMITIVES),
    *((name, "keys1") for name in _RESULTS),
    *((name, name) for name in _PAIRED),
    *((name,) * 3 for name in _TRIPLED),
    *(("set", name) for name in ("read", "write", "count", "mark", "hashed", "resize")),
    *((*run, "keys2") for run in (("set",), ("set", "set"), ("get", "get"), ("get_at", "get_at"))),
    *(("length", "offset", "less", "keys1"), ("hash", "feed_bytes", "feed_bytes"), ("set", "hashed", "put")),
    *(("hash", "feed"), ("hash", "feed_bytes"), ("get", "put"), ("put", "get"), ("get", "join"), ("get", "feed")),
}
"""The runs that may end with `go`. A longer run saves lookups, and these are the ones that programs have most."""


def name_of(run: tuple[str, ...], ending: str) -> str:
    return "__".join((*run, ending))


def _renamed(item: Any, suffix: str) -> Any:
    if isinstance(item, Arg):
        return Arg(item.name + suffix)
    if not is_dataclass(item) or isinstance(item, type):
        return item
    return replace(item, **{each.name: _renamed(getattr(item, each.name), suffix) for each in fields(item)})


def _compound(run: tuple[str, ...], ending: str) -> Action:
    parts = list(enumerate([*(PRIMITIVES[name] for name in run), ENDINGS[ending]]))
    return Action(
        tuple(f"{param}_{number}" for number, part in parts for param in part.params),
        tuple(_renamed(statement, f"_{number}") for number, part in parts for statement in part.body),
    )


def _forms() -> Iterator[tuple[tuple[str, ...], str]]:
    yield from product(sorted(RUNS), ["go"])
    yield from product(sorted(REWRITES), ["via", "send", "finish"])
    yield from product([()], ["drop", "host"])


ACTIONS = {name_of(*form): _compound(*form) for form in _forms()}
