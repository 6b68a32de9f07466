"""A P4 program after checking: flat, frozen, and small enough to compile to table entries.

The front end has already inlined calls, unrolled header stacks, and rewritten `exit`, `return`, `?:`, signed and
saturating arithmetic, multiplication, `verify` and checksums in terms of what is here. Every value is unsigned, and
at most WORD bits wide; a truth value is one bit wide. An expression has no effects.

A packet's way through a program:

1. Every field is 0 and every header invalid, but for the standard fields that the switch fills in.
2. The parser runs. However it ends, the packet goes on, and the bytes that it has not consumed are the payload.
3. `ingress` runs. If MCAST_GRP is not 0, each member of that group gets a copy. Otherwise the packet is dropped if
   EGRESS_SPEC is DROP_PORT, and else goes to that port.
4. `egress` runs on each copy, with EGRESS_PORT set and EGRESS_SPEC 0. It drops the copy by leaving
   DROP_PORT in EGRESS_SPEC, and cannot send it elsewhere.
5. The valid headers among `emits` leave in that order, followed by the payload.

A header's fields are plain storage, whether or not it is valid. Packets take effect one at a time: none sees a
register between two accesses by another.
"""

import operator
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Literal, TypeAlias

WORD = 64
DROP_PORT = 511
HOST_PORT = 510
"""Where a function of the catalogue sends a packet that its host side must see first."""
ACCEPT = "accept"
ERRORS = (
    "NoError",
    "PacketTooShort",
    "NoMatch",
    "StackOutOfBounds",
    "HeaderTooShort",
    "ParserTimeout",
    "ParserInvalidArgument",
)
"""PARSER_ERROR counts these from 0, and then the program's own."""
PACKET_TOO_SHORT = ERRORS.index("PacketTooShort")
GREEN, YELLOW, RED = range(3)


def ones(width: int) -> int:
    return (1 << width) - 1


@dataclass(frozen=True, slots=True)
class Field:
    """Storage of any width for one packet. Its name is unique in the program."""

    name: str
    width: int
    header: str | None = None


INGRESS_PORT = Field("standard_metadata.ingress_port", 9)
EGRESS_SPEC = Field("standard_metadata.egress_spec", 9)
EGRESS_PORT = Field("standard_metadata.egress_port", 9)
MCAST_GRP = Field("standard_metadata.mcast_grp", 16)
PACKET_LENGTH = Field("standard_metadata.packet_length", 32)
"""Of the frame as it reached this program, in bytes."""
TIMESTAMP = Field("standard_metadata.ingress_global_timestamp", 48)
"""In microseconds."""
PARSER_ERROR = Field("standard_metadata.parser_error", 8)
STANDARD = (INGRESS_PORT, EGRESS_SPEC, EGRESS_PORT, MCAST_GRP, PACKET_LENGTH, TIMESTAMP, PARSER_ERROR)


@dataclass(frozen=True, slots=True)
class Header:
    name: str
    fields: tuple[Field, ...]
    """In the order of the wire. Together they are whole bytes."""
    varying: int = 0
    """Up to this many opaque bytes follow the fields: a varbit. Only Extract gives the header any."""

    @property
    def size(self) -> int:
        return sum(field.width for field in self.fields) // 8


@dataclass(frozen=True, slots=True)
class Const:
    value: int
    width: int


@dataclass(frozen=True, slots=True)
class Ref:
    """`width` bits of a field, upwards from bit `low`. Bit 0 is the least significant."""

    field: Field
    low: int
    width: int


@dataclass(frozen=True, slots=True)
class Arg:
    """Bits of the running action's parameter number `index`."""

    index: int
    low: int
    width: int


@dataclass(frozen=True, slots=True)
class Valid:
    header: str
    width: int = 1


@dataclass(frozen=True, slots=True)
class Peek:
    """Bits that begin `offset` bits past the parser's cursor. A Need has made sure that they exist."""

    offset: int
    width: int


@dataclass(frozen=True, slots=True)
class Resize:
    """Zeros are added, or bits cut off, at the high end."""

    value: "Expr"
    width: int


Operator: TypeAlias = Literal["+", "-", "&", "|", "^", "<<", ">>", "==", "!=", "<", "<="]
OPERATORS: dict[str, Callable[[int, int], int]] = {
    "+": operator.add,
    "-": operator.sub,
    "&": operator.and_,
    "|": operator.or_,
    "^": operator.xor,
    "<<": lambda value, count: value << min(count, WORD),
    ">>": operator.rshift,
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
}
"""For folding constants. The result is yet to be cut to its width."""


@dataclass(frozen=True, slots=True)
class Binary:
    """Modulo 2 ** width. A comparison is one bit wide, and anything else as wide as `left`.

    Both sides have the same width, but for a shift's count. A count of `width` or more gives 0.
    """

    op: Operator
    left: "Expr"
    right: "Expr"
    width: int


Expr: TypeAlias = Const | Ref | Arg | Valid | Peek | Resize | Binary


@dataclass(frozen=True, slots=True)
class Assign:
    """Both sides have the same width."""

    target: Ref
    value: Expr


@dataclass(frozen=True, slots=True)
class SetValid:
    header: str
    valid: bool


@dataclass(frozen=True, slots=True)
class If:
    condition: Expr
    then: "Block"
    otherwise: "Block" = ()
    odds: float = 1
    """How many times as likely `then` is as `otherwise`, by @likely and @unlikely. It is only a hint for speed."""


@dataclass(frozen=True, slots=True)
class Apply:
    """Runs a table's action, and then the block for the outcome. It has `cases`, or `hit` and `miss`, or neither."""

    table: str
    hit: "Block" = ()
    miss: "Block" = ()
    cases: tuple[tuple[tuple[str, ...], "Block"], ...] = ()
    """Each has the names of the actions that lead to it. An action is in one at most."""


@dataclass(frozen=True, slots=True)
class Read:
    """The target is as wide as the register. An index past its end reads 0."""

    target: Ref
    register: str
    index: Expr


@dataclass(frozen=True, slots=True)
class Write:
    """An index past the register's end writes nothing."""

    register: str
    index: Expr
    value: Expr


@dataclass(frozen=True, slots=True)
class Count:
    """Adds one packet and its length on arrival. An index past the end counts nothing."""

    counter: str
    index: Expr


@dataclass(frozen=True, slots=True)
class Mark:
    """Gives the packet's colour by RFC 2698, colour-blind. A cell with no rates, or past the end, gives GREEN."""

    target: Ref
    meter: str
    index: Expr


@dataclass(frozen=True, slots=True)
class Rest:
    """The varying bytes of a header, or with no header the payload. Only csum16 takes it, at a whole byte."""

    header: str | None


Algorithm: TypeAlias = Literal["crc16", "crc32", "crc32c", "csum16", "xor16", "identity"]


@dataclass(frozen=True, slots=True)
class Hash:
    """The target gets the low bits of the hash, after any modulus. A modulus of 0 gives 0.

    The inputs are joined, and padded at the end with zero bits to whole bytes. crc16 is CRC-16/ARC, and crc32 is
    zlib's. csum16 is RFC 1071's checksum, and xor16 the XOR of the same 16-bit words. identity is the first 8 bytes.
    """

    target: Ref
    algorithm: Algorithm
    inputs: tuple[Expr | Rest, ...]
    modulus: Expr | None = None


@dataclass(frozen=True, slots=True)
class Send:
    """Sends a digest, even if the packet is dropped later. Joined, the values are its fields in order."""

    digest: str
    values: tuple[Expr, ...]


Statement: TypeAlias = Assign | SetValid | If | Apply | Read | Write | Count | Mark | Hash | Send
Block: TypeAlias = tuple[Statement, ...]


@dataclass(frozen=True, slots=True)
class Extract:
    """Fills a header, makes it valid and moves the cursor. With too few bytes left, it does what Need does."""

    header: str
    varying: int = 0
    """The bytes taken beyond its fields. A computed length has become a select among states with constant ones."""


@dataclass(frozen=True, slots=True)
class Need:
    """Ends parsing with PACKET_TOO_SHORT in PARSER_ERROR, unless `size` bytes follow the cursor."""

    size: int


Step: TypeAlias = Extract | Need | Assign | SetValid


@dataclass(frozen=True, slots=True)
class Case:
    """It fits if each key, ANDed with its mask, equals its value."""

    values: tuple[int, ...]
    masks: tuple[int, ...]
    state: str


@dataclass(frozen=True, slots=True)
class State:
    """The steps run, and then the first case that fits is taken, or else `default`. ACCEPT ends parsing."""

    name: str
    steps: tuple[Step, ...]
    keys: tuple[Expr, ...] = ()
    cases: tuple[Case, ...] = ()
    default: str = ACCEPT
    odds: float = 1
    """How likely it is, against a state that has no @likely or @unlikely."""


@dataclass(frozen=True, slots=True)
class Param:
    """A named value of any width that the control plane gives or gets."""

    name: str
    width: int


@dataclass(frozen=True, slots=True)
class Action:
    name: str
    params: tuple[Param, ...]
    body: Block
    """It has no Apply."""
    scope: Literal["any", "tableonly", "defaultonly"] = "any"


MatchKind: TypeAlias = Literal["exact", "lpm", "ternary", "range", "optional"]


@dataclass(frozen=True, slots=True)
class Key:
    name: str
    kind: MatchKind
    parts: tuple[Expr, ...]
    """Joined, the most significant first. Only a key wider than WORD has several."""

    @property
    def width(self) -> int:
        return sum(part.width for part in self.parts)


@dataclass(frozen=True, slots=True)
class Call:
    action: str
    args: tuple[int, ...] = ()


@dataclass(frozen=True, slots=True)
class Entry:
    """One value and mask for each key, whatever its kind: a range has become several entries."""

    values: tuple[int, ...]
    masks: tuple[int, ...]
    priority: int
    """From 1. Of the entries that fit, the highest wins, and those never tie. It is 1 where all keys are exact."""
    call: Call


@dataclass(frozen=True, slots=True)
class Table:
    name: str
    keys: tuple[Key, ...]
    actions: tuple[Action, ...]
    default: Call
    size: int
    """The most entries that it may hold."""
    entries: tuple[Entry, ...] = ()
    """Those written in the program."""
    const_entries: bool = False
    const_default: bool = False
    numbered: bool = False
    """Each action's last parameter is the entry's number, or `size` on a miss: a direct counter's or meter's index."""
    line: int = 0
    meter: str | None = None
    """Its direct meter."""

    def action(self, name: str) -> Action:
        return next(action for action in self.actions if action.name == name)


@dataclass(frozen=True, slots=True)
class Register:
    """Its cells are at most WORD bits wide, and start at 0."""

    name: str
    width: int
    size: int


@dataclass(frozen=True, slots=True)
class Counter:
    name: str
    size: int


@dataclass(frozen=True, slots=True)
class Meter:
    name: str
    size: int
    unit: Literal["packets", "bytes"]


@dataclass(frozen=True, slots=True)
class Digest:
    name: str
    fields: tuple[Param, ...]


@dataclass(frozen=True)
class Program:
    name: str
    headers: Mapping[str, Header]
    metadata: tuple[Field, ...]
    """The fields of no header that the program uses, other than STANDARD: local variables and temporaries too."""
    states: Mapping[str, State]
    """The first is the start, and each comes before all that it leads to."""
    ingress: Block
    egress: Block
    emits: tuple[str, ...]
    tables: Mapping[str, Table]
    """A table may be applied in several places."""
    registers: Mapping[str, Register]
    counters: Mapping[str, Counter]
    meters: Mapping[str, Meter]
    digests: Mapping[str, Digest]
    errors: tuple[str, ...] = ERRORS


@dataclass(frozen=True, slots=True)
class Rates:
    """A meter cell's two buckets, in its unit and that unit a second. They start full."""

    committed: int
    committed_burst: int
    peak: int
    peak_burst: int


@dataclass(frozen=True, slots=True)
class Filling:
    entries: tuple[Entry, ...]
    """The program's own among them. The highest priority comes first."""
    default: Call


@dataclass(frozen=True)
class Contents:
    """What the control plane has given a program."""

    tables: Mapping[str, Filling]
    """Every table is here."""
    meters: Mapping[str, Mapping[int, Rates]]
    """By meter and index, for the cells that have rates."""
    groups: Mapping[int, tuple[int, ...]]
    """The ports of each multicast group. A group that is not here has none."""
