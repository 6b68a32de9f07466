"""Checks the description of an SWX pipeline, and turns entries into the bytes that its tables hold."""

import re
import struct
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, NotRequired, TypedDict

from nfweave.models.p4.changes import Entry

CPU_PORT = 510
DROP_PORT = 511
WINDOW = "window"
"""A ternary field of any key but the first: the bytes at the start of the packet's window."""

_HEAD = struct.Struct("<HHI")
_REMOVAL = 0xFFFF
_IN_WINDOW = 0x8000
_REACH = 256
"""An SWX instruction keeps a field's offset in one byte."""
_SPARE = ("spare bytes", 64)
"""SWX reads and writes eight bytes for any field, even a struct's last."""
_FIELD = re.compile(r"(?<!\S)(?:m|t|h\.\w+)\.\w+")
_CONSTANT_ADDITION = re.compile(r"(^|: )regadd \S+ \d\w* \d\w*$")
"""DPDK 22.11 makes it in the first register, whichever is named."""


class Action(TypedDict):
    args: NotRequired[str]
    instructions: Sequence[str]


class Table(TypedDict):
    key: Sequence[Sequence[str]]
    """Each is a field and `exact`, `ternary` or `lpm`."""
    actions: Sequence[str]
    default: str
    size: int


class Pipeline(TypedDict):
    structs: Mapping[str, Sequence[Sequence[Any]]]
    """Each field is a name and a number of bits. The last may add `varbit`."""
    metadata: str
    instructions: Sequence[str]
    headers: NotRequired[Mapping[str, str]]
    registers: NotRequired[Mapping[str, int]]
    meters: NotRequired[Mapping[str, int]]
    digest: NotRequired[str]
    window: NotRequired[int]
    """How many bytes WINDOW has."""
    actions: NotRequired[Mapping[str, Action]]
    tables: NotRequired[Mapping[str, Table]]


class _Field(NamedTuple):
    offset: int
    size: int
    swapped: bool
    """Its most significant byte comes first."""

    def placed(self, value: int) -> int:
        """As it lies in a struct that is read as one little-endian number."""
        if value >> 8 * self.size:
            raise ValueError(f"{value} does not fit in {8 * self.size} bits")
        if self.swapped:
            value = int.from_bytes(value.to_bytes(self.size), "little")
        return value << 8 * self.offset


@dataclass(frozen=True)
class _Shape:
    """An entry is a run of 64-bit words: its exact fields, the values of the others, their masks, the arguments."""

    number: int
    key: Sequence[tuple[str, _Field]]
    """Each field's kind of match, and its place in the entry."""
    mask_shift: int
    argument_shift: int
    size: int
    actions: frozenset[str]
    prioritised: bool


class Layout:
    def __init__(self, pipeline: Pipeline) -> None:
        self._pipeline = pipeline
        self._structs = {name: _offsets(fields) for name, fields in pipeline["structs"].items()}
        self._actions = pipeline.get("actions", {})
        self._shapes: dict[str, _Shape] = {}
        self._arguments: dict[str, tuple[int, list[_Field]]] = {}
        padded = {pipeline["metadata"], pipeline.get("digest")}
        self.completed: dict[str, object] = {
            "structs": {
                name: [*fields, _SPARE] if name in padded else fields for name, fields in pipeline["structs"].items()
            }
            | {"spare": [_SPARE]},
            "headers": {**pipeline.get("headers", {}), "spare bytes": "spare"},
            "metadata": pipeline["metadata"],
            "registers": pipeline.get("registers", {}),
            "meters": pipeline.get("meters", {}),
            "actions": {
                name: {**action, "instructions": self._checked(action["instructions"], action.get("args"))}
                for name, action in self._actions.items()
            },
            "tables": {name: self._table(name, table) for name, table in pipeline.get("tables", {}).items()},
            "instructions": self._checked(pipeline["instructions"], None),
        }
        """What the program is given."""
        if digest := pipeline.get("digest"):
            self.completed |= {"digest": digest, "digest_bytes": self._size(digest)}

    def learn(self, orders: Sequence[Sequence[bool]]) -> None:
        """Take the byte order that SWX chose for each argument of each action."""
        for number, ((name, action), swaps) in enumerate(zip(self._actions.items(), orders, strict=True)):
            fields = self._structs[action["args"]].values() if "args" in action else ()
            self._arguments[name] = (
                number,
                [_Field(*place, swap or place[1] > 8) for place, swap in zip(fields, swaps, strict=True)],
            )

    def packed(self, entry: Entry) -> bytes:
        """Raises ValueError for one that the table cannot hold."""
        shape = self._shapes.get(entry.table)
        if not shape:
            raise ValueError(f"there is no table '{entry.table}'")
        words, priority, number = 0, entry.priority if shape.prioritised else 0, _REMOVAL
        if entry.key is not None:
            if len(entry.key) != len(shape.key) or not shape.key:
                raise ValueError(f"the key of {entry.table} has {len(shape.key)} fields")
            for match, (kind, field) in zip(entry.key, shape.key, strict=True):
                if isinstance(match, int) != (kind == "exact"):
                    raise ValueError(f"{match} is no {kind} match, in {entry.table}")
                if isinstance(match, int):
                    words |= field.placed(match)
                    continue
                value, mask = match
                if kind == "lpm":
                    priority += 0 if shape.prioritised else mask
                    mask = ((1 << mask) - 1) << (8 * field.size - mask)
                words |= field.placed(value & mask) | field.placed(mask) << shape.mask_shift
        if entry.action is not None:
            if entry.action not in shape.actions:
                raise ValueError(f"{entry.table} has no action '{entry.action}'")
            number, fields = self._arguments[entry.action]
            if len(entry.args) != len(fields):
                raise ValueError(f"{entry.action} takes {len(fields)} arguments")
            words |= sum(map(_Field.placed, fields, entry.args)) << shape.argument_shift
        if priority >> 32:
            raise ValueError(f"the priority {priority} does not fit in 32 bits")
        return _HEAD.pack(shape.number, number, priority) + words.to_bytes(shape.size, "little")

    def _size(self, name: str | None) -> int:
        return sum(size for _, size in self._structs[name].values()) if name else 0

    def _field(self, name: str, arguments: str | None = None) -> _Field:
        if name == WINDOW:
            return _Field(_IN_WINDOW, self._pipeline.get("window", 0), swapped=True)
        holder, _, field = name.rpartition(".")
        holders = {"m": self._pipeline["metadata"], "t": arguments}
        type_name = holders.get(holder) or self._pipeline.get("headers", {}).get(holder[2:], "")
        if not (place := self._structs.get(type_name, {}).get(field)):
            raise ValueError(f"there is no field {name}")
        return _Field(*place, holder not in holders or place[1] > 8)

    def _checked(self, instructions: Sequence[str], arguments: str | None) -> list[str]:
        for text in instructions:
            if _CONSTANT_ADDITION.search(text):
                raise ValueError(f"in '{text}', the index or the value must be a field")
            for name in _FIELD.findall(text):
                if self._field(name, arguments).offset >= _REACH and "hash" not in text.split():
                    raise ValueError(f"in '{text}', {name} lies beyond its struct's first {_REACH} bytes")
        # SWX's own port for drops would not say that a packet has ended.
        return [re.sub(r"(^|: )drop$", rf"\1tx {DROP_PORT}", text) for text in instructions]

    def _table(self, name: str, table: Table) -> dict[str, object]:
        if unknown := {*table["actions"], table["default"]} - self._actions.keys():
            raise ValueError(f"the table {name} has no action '{min(unknown)}'")
        kinds = [kind for _, kind in table["key"]]
        holders = {field.rpartition(".")[0] for field, kind in table["key"] if (field, kind) != (WINDOW, "ternary")}
        if set(kinds) - {"exact", "ternary", "lpm"} or len(holders) > 1:
            raise ValueError(f"the key of {name} must be exact, ternary or lpm fields of one struct")
        fields = [self._field(field) for field, _ in table["key"]]
        exact = _words([field for field, kind in zip(fields, kinds, strict=True) if kind == "exact"])
        wild = _words([field for field, kind in zip(fields, kinds, strict=True) if kind != "exact"])
        key = [
            (kind, _moved(field, exact, 0) if kind == "exact" else _moved(field, wild, len(exact)))
            for field, kind in zip(fields, kinds, strict=True)
        ]
        actions = list(dict.fromkeys([table["default"], *table["actions"]]))
        argument_bytes = max(self._size(self._actions[action].get("args")) for action in actions)
        key_words = len(exact) + 2 * len(wild)
        self._shapes[name] = _Shape(
            len(self._shapes),
            key,
            64 * len(wild),
            64 * key_words,
            8 * (key_words + (argument_bytes + 7) // 8),
            frozenset(actions),
            "ternary" in kinds,
        )
        zeros = self._structs.get(self._actions[table["default"]].get("args", ""), {})
        return {
            "field": table["key"][0][0] if fields else None,
            "exact": exact,
            "wild": [offset for offset, _ in wild],
            "actions": actions,
            "default_arguments": " ".join(f"{argument} 0x0" for argument in zeros) or None,
            "argument_bytes": argument_bytes,
            "size": table["size"],
        }


def _offsets(fields: Sequence[Sequence[Any]]) -> dict[str, tuple[int, int]]:
    """Each field's offset and size, in bytes."""
    places, offset = {}, 0
    for name, bits, *_ in fields:
        places[name] = offset, bits // 8
        offset += bits // 8
    return places


def _words(fields: Sequence[_Field]) -> list[tuple[int, int]]:
    """Runs of up to eight bytes that cover these fields and nothing else, as offset and size."""
    words: list[tuple[int, int]] = []
    for place in sorted({place for field in fields for place in range(field.offset, field.offset + field.size)}):
        if words and sum(words[-1]) == place and words[-1][1] < 8:
            words[-1] = words[-1][0], words[-1][1] + 1
        else:
            words.append((place, 1))
    return words


def _moved(field: _Field, words: Sequence[tuple[int, int]], first: int) -> _Field:
    """From its place in the key's struct to its place in an entry, where `words` begin at word number `first`."""
    number = max(number for number, (offset, _) in enumerate(words) if offset <= field.offset)
    return field._replace(offset=8 * (first + number) + field.offset - words[number][0])
