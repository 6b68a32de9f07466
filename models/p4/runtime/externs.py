"""The switch's own extern, for what P4Runtime has no message for: runs of cells, swaps, its clock and its waiting room.

An entry holds a BytesValue. That is JSON, but for cells that are read, which are 64-bit little-endian numbers.
"""

from contextlib import suppress
from enum import IntEnum

from finsy.proto import p4r
from google.protobuf.message import DecodeError
from google.protobuf.wrappers_pb2 import BytesValue
from pydantic_core import to_json

TYPE_ID = 0x81
TYPE_NAME = "nfweave"


class Extern(IntEnum):
    CELLS = TYPE_ID << 24 | 1
    """Read with a list of [register, start, count]. Written with [register, start, count, value]."""
    SWAP = TYPE_ID << 24 | 2
    """Written with a `changes.Swap`. If a cell is not as expected, the update fails as ABORTED."""
    STATUS = TYPE_ID << 24 | 3
    """Read. It has the switch's clock, its counts of packets, and a `revision` that each write of anything but swaps
    raises by one. Its `room` has the last pause's `owner` and `paths`, their packets that it has `queued` and `lost`,
    and whether it is `busy` with them."""
    PAUSE = TYPE_ID << 24 | 4
    """Written with a `changes.Pause`."""
    SCAN = TYPE_ID << 24 | 5
    """Read with [runs, since, span]. It gives 32-bit numbers: the places, among the runs' cells, of those that are not
    zero and whose low 32 bits are at most `span` after `since`."""


def entity(extern: Extern, content: object = None) -> p4r.Entity:
    made = p4r.Entity()
    made.extern_entry.extern_type_id, made.extern_entry.extern_id = TYPE_ID, extern
    made.extern_entry.entry.Pack(BytesValue(value=content if isinstance(content, bytes) else to_json(content)))
    return made


def content(entry: p4r.ExternEntry) -> bytes:
    value = BytesValue()
    with suppress(DecodeError):
        entry.entry.Unpack(value)
    return bytes(value.value)
