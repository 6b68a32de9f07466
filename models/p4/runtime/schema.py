"""Table entries as P4Runtime messages, and back. The pipeline's own names are the P4Info's aliases."""

from collections.abc import Mapping
from functools import lru_cache
from typing import NamedTuple

from finsy.proto import p4i, p4r
from grpc import StatusCode

from nfweave.models.p4.changes import Entry, Match, Rates

_KINDS = {p4i.MatchField.EXACT: "exact", p4i.MatchField.TERNARY: "ternary", p4i.MatchField.LPM: "lpm"}


class EntityError(Exception):
    """What is wrong with one update or one read, with the code that the specification gives it."""

    def __init__(self, message: str, code: StatusCode = StatusCode.INVALID_ARGUMENT) -> None:
        super().__init__(message)
        self.code = code


class _Action(NamedTuple):
    id: int
    name: str
    widths: tuple[int, ...]


class _Key(NamedTuple):
    name: str
    kind: str
    width: int


class Table(NamedTuple):
    id: int
    name: str
    keys: tuple[_Key, ...]
    """A field's id is its place here, from 1, and so is a parameter's."""
    actions: Mapping[int, _Action]
    size: int
    prioritised: bool
    default: p4r.Action


def shortest(value: int) -> bytes:
    return value.to_bytes((value.bit_length() + 7) // 8 or 1)


def number(data: bytes, width: int) -> int:
    value = int.from_bytes(data)
    if not data or value >> width:
        raise EntityError(f"a value is empty, or does not fit in {width} bits", StatusCode.OUT_OF_RANGE)
    return value


def nested(field: int, message: bytes) -> bytes:
    """The message that has this one as its field of that number, which is below 16."""
    size, head = len(message), [field << 3 | 2]
    while size > 127:
        head.append(size & 127 | 128)
        size >>= 7
    return bytes((*head, size)) + message


def meter_entry(meter_id: int, index: int, rates: Rates | None) -> p4r.MeterEntry:
    config = p4r.MeterConfig(cir=rates.cir, cburst=rates.cbs, pir=rates.pir, pburst=rates.pbs) if rates else None
    return p4r.MeterEntry(meter_id=meter_id, index=p4r.Index(index=index), config=config)


class Schema:
    def __init__(self, p4info: p4i.P4Info) -> None:
        self.p4info = p4info
        actions = {
            each.preamble.id: _Action(each.preamble.id, each.preamble.alias, tuple(p.bitwidth for p in each.params))
            for each in p4info.actions
        }
        self.tables = {each.preamble.id: _table(each, actions) for each in p4info.tables}
        self.named = {table.name: table for table in self.tables.values()}
        self._action_ids = {action.name: action.id for action in actions.values()}
        self.array_ids = {each.preamble.alias: each.preamble.id for each in (*p4info.registers, *p4info.meters)}

    def encode(self, entry: Entry, metadata: bytes = b"") -> bytes:
        """A TableEntry, byte for byte as protobuf would write it. With no action it is only the key.

        Messages that are joined are merged, so it is put together from pieces, most of which many entries share.
        """
        table = self.named[entry.table]
        pieces = [_head(table.id)]
        for field, (key, match) in enumerate(zip(table.keys, entry.key or (), strict=entry.key is not None), 1):
            if match != (0, 0):
                pieces.append(_match(field, key, match))
        if entry.action is not None:
            pieces.append(_call(self._action_ids[entry.action], entry.args))
        pieces.append(_tail(entry.priority if table.prioritised else 0, entry.key is None, metadata))
        return b"".join(pieces)

    def table(self, table_id: int) -> Table:
        if table_id not in self.tables:
            raise EntityError(f"there is no table {table_id:#x}", StatusCode.NOT_FOUND)
        return self.tables[table_id]


def read_key(table: Table, message: p4r.TableEntry) -> tuple[Match, ...]:
    """Raises EntityError."""
    key: list[Match | None] = [None] * len(table.keys)
    for match in message.match:
        place = match.field_id - 1
        if not 0 <= place < len(key) or key[place] is not None:
            raise EntityError(f"{table.name} has no field {place + 1}, or it is given twice")
        name, kind, width = table.keys[place]
        if not match.HasField(kind):
            raise EntityError(f"{name} is matched by {kind}")
        if kind == "exact":
            key[place] = number(match.exact.value, width)
            continue
        if kind == "ternary":
            given = match.ternary
            value, mask = key[place] = number(given.value, width), number(given.mask, width)
        else:
            value, length = key[place] = number(match.lpm.value, width), match.lpm.prefix_len
            mask = -1 << width - length if 0 < length <= width else 0
        if not mask or value & ~mask:
            raise EntityError(f"the mask of {name} is empty, or its value has bits outside it")
    if None in key:
        for field, match_found in zip(table.keys, key, strict=True):
            if match_found is None and field.kind == "exact":
                raise EntityError(f"the exact field {field.name} is missing")
        return tuple((0, 0) if each is None else each for each in key)
    return tuple(key)  # type: ignore[arg-type]


def read_call(table: Table, message: p4r.Action) -> tuple[str, tuple[int, ...]]:
    """The action's name and arguments. Raises EntityError."""
    if not (action := table.actions.get(message.action_id)):
        raise EntityError(f"{table.name} has no action {message.action_id:#x}")
    given = {each.param_id: each.value for each in message.params}
    if len(message.params) != len(action.widths) or given.keys() != set(range(1, len(action.widths) + 1)):
        raise EntityError(f"{action.name} takes each of its {len(action.widths)} parameters once")
    return action.name, tuple([number(given[place], width) for place, width in enumerate(action.widths, 1)])


def _table(info: p4i.Table, actions: Mapping[int, _Action]) -> Table:
    keys = tuple(_Key(field.name, _KINDS[field.match_type], field.bitwidth) for field in info.match_fields)
    initial = info.initial_default_action
    params = [p4r.Action.Param(param_id=each.param_id, value=each.value) for each in initial.arguments]
    return Table(
        info.preamble.id,
        info.preamble.alias,
        keys,
        {each.id: actions[each.id] for each in info.action_refs},
        info.size,
        any(key.kind == "ternary" for key in keys),
        p4r.Action(action_id=initial.action_id, params=params),
    )


@lru_cache(maxsize=1024)
def _head(table_id: int) -> bytes:
    return bytes(p4r.TableEntry(table_id=table_id).SerializeToString())


@lru_cache(maxsize=4096)
def _match(field: int, key: _Key, match: Match) -> bytes:
    message = p4r.TableEntry()
    if isinstance(match, int):
        message.match.add(field_id=field).exact.value = shortest(match)
    elif match[1] and key.kind == "ternary":
        ternary = message.match.add(field_id=field).ternary
        ternary.value, ternary.mask = shortest(match[0] & match[1]), shortest(match[1])
    elif match[1]:
        prefix = message.match.add(field_id=field).lpm
        prefix.value, prefix.prefix_len = shortest(match[0] & -1 << key.width - match[1]), match[1]
    return bytes(message.SerializeToString())


@lru_cache(maxsize=4096)
def _call(action_id: int, args: tuple[int, ...]) -> bytes:
    message = p4r.TableEntry()
    action = message.action.action
    action.action_id = action_id
    for place, value in enumerate(args, 1):
        action.params.add(param_id=place, value=shortest(value))
    return bytes(message.SerializeToString())


@lru_cache(maxsize=256)
def _tail(priority: int, default: bool, metadata: bytes) -> bytes:
    return bytes(p4r.TableEntry(priority=priority, is_default_action=default, metadata=metadata).SerializeToString())
