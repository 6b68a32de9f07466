"""What the driver was told, kept on the switch so that any process can take over. Each is the metadata of an entry."""

import zlib
from typing import NamedTuple

from pydantic_core import from_json, to_json

from nfweave.models.agents.messages import pack_config, read, unpack_config
from nfweave.models.holdings import ChainConfig, InstanceSpec
from nfweave.models.p4.allocation import Placement
from nfweave.models.p4.changes import Entry
from nfweave.southbound.p4runtime.planes import Recipe

TABLE = "notes"
_LONGEST = 1 << 28


class Boot(NamedTuple):
    """It is made up by whoever finds the switch without one."""

    id: str


class ChainNote(NamedTuple):
    name: str
    config: ChainConfig
    recipes: dict[str, Recipe]
    placement: Placement


Note = Boot | InstanceSpec | ChainNote
_KINDS: dict[str, type[Note]] = {kind.__name__: kind for kind in (Boot, InstanceSpec, ChainNote)}


def entry(number: int, *, removed: bool = False) -> Entry:
    return Entry(TABLE, (number,), None if removed else "note")


def encode(note: Note) -> bytes:
    plain = note._replace(config=pack_config(note.config)) if isinstance(note, ChainNote) else note
    return zlib.compress(to_json((type(note).__name__, plain)), 1)


def decode(data: bytes) -> Note | None:
    """None if it is no note."""
    try:
        kind, content = from_json(zlib.decompressobj().decompress(data, _LONGEST))
        note = read(_KINDS[kind], content)
        return note._replace(config=unpack_config(note.config)) if isinstance(note, ChainNote) else note
    except (zlib.error, ValueError, TypeError, KeyError):
        return None
