"""From changes to the updates of P4Runtime writes. Each is in bytes, as a field of a WriteRequest."""

from collections.abc import Iterable, Iterator
from typing import TypeAlias

from finsy.proto import p4r

from nfweave.models.p4.changes import Cells, Change, Entry, Fill, Match
from nfweave.models.p4.runtime import externs
from nfweave.models.p4.runtime.p4info import schema
from nfweave.models.p4.runtime.schema import meter_entry, nested, read_key, shortest

Identity: TypeAlias = tuple[str, tuple[Match, ...] | None, int]
Entries: TypeAlias = dict[Identity, bytes]
"""Those that a switch holds, each as a TableEntry."""

_HEADS = {kind: p4r.Update(type=kind).SerializeToString() for kind in p4r.Update.Type.values()}


def update(entity: p4r.Entity, kind: int = p4r.Update.MODIFY) -> bytes:
    return _update(kind, entity.SerializeToString())


def identity(entry: Entry) -> Identity:
    return entry.table, entry.key, entry.priority if schema().named[entry.table].prioritised else 0


def identity_of(message: p4r.TableEntry) -> Identity:
    table = schema().table(message.table_id)
    return table.name, read_key(table, message), message.priority


def entry_update(held: Entries, entry: Entry, metadata: bytes = b"") -> bytes:
    """It notes the change in `held`. Where that has no effect, it gives nothing."""
    old = held.pop(key := identity(entry), None)
    if entry.action is None:
        kind, message = p4r.Update.DELETE, old and schema().encode(entry)
    else:
        held[key] = new = schema().encode(entry, metadata)
        kind, message = p4r.Update.MODIFY if old else p4r.Update.INSERT, None if new == old else new
    return _update(kind, nested(p4r.Entity.TABLE_ENTRY_FIELD_NUMBER, message)) if message else b""


def updates_of(held: Entries, changes: Iterable[Change | Fill]) -> Iterator[bytes]:
    for change in changes:
        if isinstance(change, Entry):
            if made := entry_update(held, change):
                yield made
        elif isinstance(change, Fill):
            yield update(externs.entity(externs.Extern.CELLS, change))
        else:
            yield from map(update, entities_of(change))


def entities_of(change: Change) -> Iterator[p4r.Entity]:
    """Of cells or a meter. A read of these gives them back, if the switch holds them."""
    if isinstance(change, Cells):
        for index, value in enumerate(change.values, change.start):
            entity = p4r.Entity()
            cell = entity.register_entry
            cell.register_id, cell.index.index = schema().array_ids[change.register], index
            cell.data.bitstring = shortest(value)
            yield entity
    elif not isinstance(change, Entry):
        yield p4r.Entity(meter_entry=meter_entry(schema().array_ids[change.array], change.position, change.rates))


def _update(kind: int, entity: bytes) -> bytes:
    return nested(p4r.WriteRequest.UPDATES_FIELD_NUMBER, _HEADS[kind] + nested(p4r.Update.ENTITY_FIELD_NUMBER, entity))
