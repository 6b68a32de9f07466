"""The terms in which the fixed pipeline is described. Every field, argument and cell is an unsigned 64-bit word.

A packet has a *window*: its bytes from some offset on, which is 0 until `open` moves it. Tables match the window's
first bytes, and the calls below reach nothing outside it. A read past its end gives 0, and a write there does nothing.

| Call | Does |
|---|---|
| `open` | The window begins `value` bytes into the packet |
| `get` | `value` becomes the bits that `where` names: see `place` |
| `put` | Those bits become the low bits of `value` |
| `checksum` | Renews the RFC 1071 checksum that `where` names: see `checksummed` |
| `resize` | At byte `where`, inserts `value` bytes, or removes some if `value` is negative. Too long a packet is lost |
| `copy` | Sends a copy of the packet as it is now to the port `value` |
| `hash_start` | Begins a hash by `HASHES[hash_algorithm]`, as ir.Hash defines it |
| `hash_add` | Gives it the low `hash_bits` bits of `hash_value` |
| `hash_bytes` | Gives it the window's bytes that `hash_value` names (see `span`), or as many of them as there are |
| `hash_finish` | `hash_result` becomes the hash, modulo `hash_modulus` unless that is 0 |
| `meter` | `meter_colour` becomes that of `meter_amount` at the meter `meter_index` |
| `digest` | Sends the digest's fields to the control plane |
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal, TypeAlias

HASHES = ("crc32", "crc16", "csum16", "xor16", "identity", "crc32c")


def place(offset: int, width: int) -> int:
    """`width` bits, at most 64, that begin `offset` bits into the window. Adding to it moves it by bytes."""
    return offset // 8 | offset % 8 << 32 | width << 40


def span(start: int, length: int) -> int:
    """In bytes."""
    return start | length << 16


def checksummed(start: int, length: int, field: int) -> int:
    """A span, and the two bytes in it that hold its checksum, an even number of bytes from its start."""
    return span(start, length) | field << 32


@dataclass(frozen=True, slots=True)
class Arg:
    name: str


Operand: TypeAlias = str | Arg | int
"""A field's name, an argument of the action, or a constant."""


@dataclass(frozen=True, slots=True)
class Test:
    left: str
    op: Literal["==", "!=", "<", ">"]
    right: Operand


@dataclass(frozen=True, slots=True)
class Assign:
    """`target op= source`. A shift by more than 63 gives anything."""

    target: str
    op: Literal["", "+", "-", "&", "|", "^", "<<", ">>"]
    source: Operand
    when: Test | None = None


@dataclass(frozen=True, slots=True)
class Load:
    """An index past the end gives anything."""

    target: str
    array: str
    index: Operand


@dataclass(frozen=True, slots=True)
class Store:
    """`array[index] op= value`."""

    array: str
    index: Operand
    op: Literal["", "+"]
    value: Operand


@dataclass(frozen=True, slots=True)
class Call:
    name: str


@dataclass(frozen=True, slots=True)
class Send:
    """The packet leaves by the port in the field `route`, or is dropped if that is 511. Nothing more runs."""


Statement: TypeAlias = Assign | Load | Store | Call | Send


@dataclass(frozen=True, slots=True)
class Apply:
    table: str


@dataclass(frozen=True, slots=True)
class If:
    test: Test
    then: tuple["Control", ...]


@dataclass(frozen=True, slots=True)
class Resubmit:
    """The packet begins `lap` again, with its bytes, window, fields and variables. No other packet comes between."""


Control: TypeAlias = Statement | Apply | If | Resubmit


@dataclass(frozen=True, slots=True)
class Action:
    params: tuple[str, ...]
    body: tuple[Statement, ...]


@dataclass(frozen=True, slots=True)
class Key:
    """A field, or `window` for the window's first bytes."""

    field: str
    kind: Literal["exact", "ternary"]
    width: int = 64


@dataclass(frozen=True, slots=True)
class Table:
    keys: tuple[Key, ...]
    actions: tuple[str, ...]
    default: str
    """It has no parameters."""
    size: int


@dataclass(frozen=True)
class Pipeline:
    fields: tuple[str, ...]
    """A packet's own. `arrival_port`, `arrival_length` and `arrival_time` (µs) are given, and `passes` starts at 0.

    The rest start with anything.
    """
    digest: tuple[str, ...]
    """The fields that a digest carries."""
    variables: int
    """The size of the array `variables`, which is a packet's own too."""
    registers: Mapping[str, int]
    """The other arrays, with their sizes."""
    meters: Mapping[str, int]
    """There is one array."""
    actions: Mapping[str, Action]
    tables: Mapping[str, Table]
    entrance: tuple[Control, ...]
    """It runs once."""
    lap: tuple[Control, ...]
    """It runs next, and again after each Resubmit. It never runs off its end."""
