"""The server's copy of the table entries, which checks each update and answers each read."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from finsy.proto import p4r
from grpc import StatusCode

from nfweave.models.p4.changes import Entry, Match
from nfweave.models.p4.runtime.schema import EntityError, Schema, Table, read_call, read_key

MAX_METADATA = 512 << 20
"""Bytes, of all entries together."""
_UNSUPPORTED = {"meter_config", "counter_data", "meter_counter_data", "idle_timeout_ns", "time_since_last_hit"}

_Identity = tuple[tuple[Match, ...] | None, int]
"""The key, or None for the default entry, and the priority."""


class _Held(NamedTuple):
    message: bytes
    metadata: bytes


class Tables:
    """Its methods raise EntityError. Updates stand once they are `kept`."""

    def __init__(self, schema: Schema) -> None:
        self._schema = schema
        self._held: dict[int, dict[_Identity, _Held]] = {number: {} for number in schema.tables}
        self._metadata_bytes = 0
        self._undo: list[tuple[int, _Identity, _Held | None]] = []

    def update(self, kind: int, message: p4r.TableEntry) -> Entry:
        table = self._schema.table(message.table_id)
        if message.is_const:
            raise EntityError("a controller cannot write a constant entry")
        identity = key, priority = _identity(table, message)
        old = self._held[table.id].get(identity)
        if key is None and kind != p4r.Update.MODIFY:
            raise EntityError("a default entry can only be modified")
        if kind == p4r.Update.INSERT:
            if old:
                raise EntityError(f"{table.name} has that entry already", StatusCode.ALREADY_EXISTS)
            if len(self._held[table.id]) - ((None, 0) in self._held[table.id]) >= table.size:
                raise EntityError(f"{table.name} is full, at {table.size} entries", StatusCode.RESOURCE_EXHAUSTED)
        elif not old and key is not None:
            raise EntityError(f"{table.name} has no such entry", StatusCode.NOT_FOUND)
        if kind == p4r.Update.DELETE:
            self._change(table.id, identity, None)
            return Entry(table.name, key, None, (), priority)
        if any(field.name in _UNSUPPORTED for field, _ in message.ListFields()):
            raise EntityError(f"{table.name} has no direct counter, direct meter or idle timeout")
        if not message.HasField("action") and kind == p4r.Update.MODIFY:
            if key is None or not old:
                message = _initial(table)
            else:
                message.action.CopyFrom(p4r.TableEntry.FromString(old.message).action)
        action, args = read_call(table, message.action.action)
        metadata = message.metadata
        if self._metadata_bytes + len(metadata) > MAX_METADATA:
            raise EntityError(f"metadata has at most {MAX_METADATA:,} bytes in all", StatusCode.RESOURCE_EXHAUSTED)
        self._change(table.id, identity, _Held(message.SerializeToString(), metadata))
        return Entry(table.name, key, action, args, priority)

    def keep(self) -> None:
        self._undo.clear()

    def undo(self) -> None:
        while self._undo:
            self._put(*self._undo.pop())

    def read(self, wanted: p4r.TableEntry) -> Iterator[bytes]:
        if wanted.table_id:
            tables: Iterable[Table] = [self._schema.table(wanted.table_id)]
        elif {field.name for field, _ in wanted.ListFields()} - {"is_default_action"}:
            raise EntityError("a read of all tables takes no filter")
        else:
            tables = self._schema.tables.values()
        for table in tables:
            found = self._candidates(table, wanted)
            if wanted.priority or wanted.controller_metadata or wanted.HasField("action"):
                yield from (each for each in found if _fits(p4r.TableEntry.FromString(each), wanted))
            else:
                yield from found

    def _candidates(self, table: Table, wanted: p4r.TableEntry) -> list[bytes]:
        held, metadata = self._held[table.id], wanted.metadata
        if wanted.is_default_action:
            found = [held.get(_identity(table, wanted)) or _Held(_initial(table).SerializeToString(), b"")]
        elif wanted.match and (wanted.priority or not table.prioritised):
            found = [one] if (one := held.get(_identity(table, wanted))) else []
        else:
            key = read_key(table, wanted) if wanted.match else None
            found = [each for (own, _), each in held.items() if own is not None and key in (None, own)]
        return [each.message for each in found if metadata in (b"", each.metadata)]

    def _change(self, table: int, identity: _Identity, new: _Held | None) -> None:
        self._undo.append((table, identity, self._put(table, identity, new)))

    def _put(self, table: int, identity: _Identity, new: _Held | None) -> _Held | None:
        if old := self._held[table].pop(identity, None):
            self._metadata_bytes -= len(old.metadata)
        if new:
            self._held[table][identity] = new
            self._metadata_bytes += len(new.metadata)
        return old


def _identity(table: Table, message: p4r.TableEntry) -> _Identity:
    priority = message.priority
    if message.is_default_action:
        if message.match or priority:
            raise EntityError("a default entry has no match and no priority")
        return None, 0
    if not table.keys:
        raise EntityError(f"{table.name} has no key, and so only a default entry")
    if priority < 0 or bool(priority) != table.prioritised:
        raise EntityError(f"an entry of {table.name} has {'a priority from 1' if table.prioritised else 'no priority'}")
    return read_key(table, message), priority


def _initial(table: Table) -> p4r.TableEntry:
    return p4r.TableEntry(table_id=table.id, is_default_action=True, action=p4r.TableAction(action=table.default))


def _fits(entry: p4r.TableEntry, wanted: p4r.TableEntry) -> bool:
    return (
        wanted.priority in (0, entry.priority)
        and wanted.controller_metadata in (0, entry.controller_metadata)
        and wanted.action.action.action_id in (0, entry.action.action.action_id)
    )
