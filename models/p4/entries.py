"""What a tenant writes under a chain's `config` for a P4 program, and the same as numbers that fit the program."""

import re
from collections.abc import Collection, Hashable, Mapping
from functools import lru_cache
from ipaddress import ip_address
from typing import Annotated

from pydantic import Field, StrictBool, StrictInt, StrictStr

from nfweave.models import units
from nfweave.models.errors import BadValueError, shorten, suggest
from nfweave.models.fields import Strict
from nfweave.models.p4 import ir, matching
from nfweave.models.switching import masks

MAX_ENTRIES = 100_000
"""In one table."""
MAX_METER_CELLS = 65_536
"""With rates, in one program."""
MAX_GROUPS = 256

_MAC = re.compile(r"[0-9a-f]{2}(:[0-9a-f]{2}){5}")
_INTEGER = re.compile(r"-?(0x[0-9a-f_]{1,600}|0b[01_]{1,2600}|[0-9_]{1,700})")

Written = StrictBool | StrictInt | Annotated[StrictStr, Field(max_length=4096)]
Port = Annotated[int, Field(ge=0, lt=ir.DROP_PORT)]


class Rates(Strict):
    """Packets within `rate` are green, those within `peak_rate` yellow, and the rest red."""

    rate: str
    """Such as 10Mbps for a meter of bytes, or 500pps for one of packets."""
    burst: Annotated[int, Field(ge=1, lt=1 << 32)]
    """In bytes or packets."""
    peak_rate: str | None = None
    """Default: `rate`."""
    peak_burst: Annotated[int, Field(ge=1, lt=1 << 32)] | None = None
    """Default: `burst`."""


class MeterCells(Rates):
    index: Written | None = None
    """One cell, or a range such as 0..15. Default: all."""


class ActionCall(Strict):
    action: str
    params: dict[str, Written] = Field(default_factory=dict)


class TableEntry(ActionCall):
    match: dict[str, Written] = Field(default_factory=dict)
    """By key. A key that is not exact may be left out, and then matches anything."""
    priority: Annotated[int, Field(ge=0, lt=1 << 31)] | None = None
    """Only with a ternary, range or optional key. The highest wins, and of equals the first. Default: 0."""
    meter: Rates | None = None
    """For the table's direct meter."""


class TableConfig(Strict):
    entries: Annotated[tuple[TableEntry, ...], Field(max_length=MAX_ENTRIES)] = ()
    default: ActionCall | None = None


class ProgramConfig(Strict):
    """A name may leave out its first parts, as `routes` for `MyIngress.routes`, if it then fits only one thing."""

    tables: dict[str, TableConfig] = Field(default_factory=dict)
    meters: dict[str, Annotated[tuple[MeterCells, ...], Field(max_length=MAX_METER_CELLS)]] = Field(
        default_factory=dict
    )
    groups: dict[
        Annotated[int, Field(ge=1, le=0xFFFF)], Annotated[tuple[Port, ...], Field(max_length=ir.DROP_PORT)]
    ] = Field(default_factory=dict, max_length=MAX_GROUPS)
    """The ports of each multicast group."""


class _Under:
    """Places a fault under these keys. It is entered several times for each entry, and a generator is slower."""

    def __init__(self, *keys: str | int) -> None:
        self._keys = keys

    def __enter__(self) -> None:
        pass

    def __exit__(self, _kind: object, error: BaseException | None, _trace: object) -> None:
        if isinstance(error, BadValueError):
            raise BadValueError(error.cause, error.fix, *self._keys, *error.at) from None


def full_name(what: str, written: str, names: Collection[str]) -> str:
    """Raises BadValueError."""
    fitting = [written] if written in names else [name for name in names if name.endswith(f".{written}")]
    if len(fitting) > 1:
        raise BadValueError(f"{shorten(written)} fits more than one {what}", f"write {' or '.join(fitting[:4])}")
    if not fitting:
        short = {name.rpartition(".")[2]: name for name in names}
        raise BadValueError(f"unknown {what} {shorten(written)}", suggest(written, names if "." in written else short))
    return fitting[0]


@lru_cache(maxsize=256)
def _by_full_name(what: str, written: tuple[str, ...], names: tuple[str, ...]) -> Mapping[str, str]:
    found: dict[str, str] = {}
    for name in written:
        with _Under(name):
            if found.setdefault(full := full_name(what, name, names), name) != name:
                raise BadValueError(f"{what} {full} is given twice")
    return found


def resolve(program: ir.Program, config: ProgramConfig | None = None) -> ir.Contents:
    """Raises BadValueError, whose `at` leads to the fault within the config."""
    config = config or ProgramConfig()
    tables = {}
    meters: dict[str, dict[int, ir.Rates]] = {}
    with _Under("tables"):
        given = _by_full_name("table", tuple(config.tables), tuple(program.tables))
        for name, table in program.tables.items():
            with _Under(given.get(name, name)):
                tables[name] = _filling(program, table, config.tables[given[name]] if name in given else None, meters)
    room = MAX_METER_CELLS
    with _Under("meters"):
        for name, written in _by_full_name("meter", tuple(config.meters), tuple(program.meters)).items():
            for position, cells in enumerate(config.meters[written]):
                with _Under(written, position):
                    indices = _indices(program.meters[name], cells.index)
                    if (room := room - len(indices)) < 0:
                        raise BadValueError(f"more than {MAX_METER_CELLS:,} meter cells are given rates")
                    meters.setdefault(name, {}).update(dict.fromkeys(indices, _rates(program.meters[name], cells)))
    for group, ports in config.groups.items():
        if len(set(ports)) < len(ports):
            raise BadValueError(f"group {group} has a port twice", "list each once", "groups", group)
    return ir.Contents(tables, meters, dict(config.groups))


def _filling(
    program: ir.Program, table: ir.Table, config: TableConfig | None, meters: dict[str, dict[int, ir.Rates]]
) -> ir.Filling:
    config = config or TableConfig()
    if config.entries and (table.const_entries or not table.keys):
        raise BadValueError(f"table {table.name} has {'const entries' if table.keys else 'no key'}", None, "entries")
    rows = matching.Rows(table, table.size)
    for position, entry in enumerate(config.entries):
        with _Under("entries", position):
            if entry.priority is not None and not matching.is_ordered(table):
                raise BadValueError(
                    "only a table with a ternary, range or optional key has priorities", None, "priority"
                )
            if entry.meter is not None:
                with _Under("meter"):
                    if table.meter is None or table.meter not in program.meters:
                        raise BadValueError(f"table {table.name} reads no direct meter")
                    meter = program.meters[table.meter]
                    meters.setdefault(meter.name, {})[rows.count] = _rates(meter, entry.meter)
            with _Under("match"):
                choices = _choices(table, entry.match)
            rows.add(choices, entry.priority or 0, _call(table, entry, "defaultonly"))
    default = table.default
    if config.default is not None:
        with _Under("default"):
            if table.const_default:
                raise BadValueError(f"the default action of table {table.name} is const")
            default = matching.numbered(table, _call(table, config.default, "tableonly"), table.size)
    return ir.Filling(rows.steady(), default)


def _call(table: ir.Table, written: ActionCall, barred: str) -> ir.Call:
    with _Under("action"):
        action = table.action(full_name("action", written.action, [action.name for action in table.actions]))
        if action.scope == barred:
            raise BadValueError(f"{action.name} is @{barred} in table {table.name}")
    params = {param.name: param.width for param in (action.params[:-1] if table.numbered else action.params)}
    if unknown := [name for name in written.params if name not in params]:
        cause = f"{action.name} has no parameter {shorten(unknown[0])}"
        raise BadValueError(cause, suggest(unknown[0], params), "params", unknown[0])
    arguments = []
    for name, width in params.items():
        if name not in written.params:
            raise BadValueError(f"{action.name} needs a value for {name}", "add it under params")
        with _Under("params", name):
            arguments.append(number(written.params[name], width))
    return ir.Call(action.name, tuple(arguments))


def identity(table: ir.Table, match: Mapping[str, bool | int | str], priority: int | None) -> Hashable:
    """The same for two entries that differ only in their actions, or in how they are written. Raises BadValueError."""
    return tuple(map(tuple, _choices(table, match))), priority or 0


def _choices(table: ir.Table, match: Mapping[str, bool | int | str]) -> list[list[matching.Pattern]]:
    given = _by_full_name("key", tuple(match), tuple(key.name for key in table.keys))
    choices = []
    for key in table.keys:
        if key.name not in given:
            choices.append([(0, 0)])
            continue
        with _Under(given[key.name]):
            choices.append(_patterns(key, match[given[key.name]]))
    return choices


def _patterns(key: ir.Key, written: bool | int | str) -> list[matching.Pattern]:
    width, text = key.width, str(written).strip()
    every = (1 << width) - 1
    if text == "_":
        return [(0, 0)]
    mark = next((mark for mark in ("&&&", "/", "..") if mark in text), None)
    if mark is None:
        return [(number(written, width), every)]
    if key.kind not in {"&&&": ("ternary", "lpm"), "/": ("lpm", "ternary"), "..": ("range", "ternary")}[mark]:
        raise BadValueError(f"{key.kind} key {key.name} cannot be matched with {mark}")
    first, _, second = text.partition(mark)
    value = number(first, width)
    if mark == "..":
        if value > (last := number(second, width)):
            raise BadValueError(f"the range {shorten(text)} is empty", "write its lower end first")
        return list(masks(value, last + 1, width))
    if mark == "/" and not 0 <= (length := _integer(second)) <= width:
        raise BadValueError(f"the prefix of {shorten(text)} must be from 0 to {width} bits long")
    mask = every ^ every >> length if mark == "/" else number(second, width)
    if value & ~mask:
        raise BadValueError(f"{shorten(text)} has bits set outside its mask", "clear them, or widen the mask")
    return [(value, mask)]


def number(written: bool | int | str, width: int) -> int:
    """A number, a truth value, or a MAC, IPv4 or IPv6 address, as `width` bits. Raises BadValueError."""
    value = _integer(written) if isinstance(written, str) else int(written)
    if not -(1 << width - 1) <= value < 1 << width:
        raise BadValueError(f"{shorten(written) if value.bit_length() < 4096 else 'this'} does not fit in {width} bits")
    return value % (1 << width)


def _integer(written: str) -> int:
    text = written.strip().lower()
    try:
        if text in ("true", "false"):
            return int(text == "true")
        if _MAC.fullmatch(text):
            return int(text.replace(":", ""), 16)
        if found := _INTEGER.fullmatch(text):
            return int(text, 0 if found[1][:2] in ("0x", "0b") else 10)
        return int(ip_address(text))
    except ValueError:
        fix = "write it like 80, 0x800, 10.0.0.1, 2001:db8::1 or 02:00:00:00:00:01"
        raise BadValueError(f"{shorten(written)} is not a number or an address", fix) from None


def _indices(meter: ir.Meter, written: bool | int | str | None) -> range:
    if written is None:
        return range(meter.size)
    first, _, last = str(written).partition("..")
    low, high = _integer(first), _integer(last or first)
    if not 0 <= low <= high < meter.size:
        raise BadValueError(f"meter {meter.name} has no cell {shorten(written)}", f"use 0 to {meter.size - 1}", "index")
    return range(low, high + 1)


def _rates(meter: ir.Meter, written: Rates) -> ir.Rates:
    def per_second(key: str, text: str) -> int:
        with _Under(key):
            rate = -(-units.RATE.parse(text) // 8) if meter.unit == "bytes" else units.PACKET_RATE.parse(text)
            if rate == 0:
                raise BadValueError("a meter's rate must be above zero")
            return rate

    committed, peak = per_second("rate", written.rate), per_second("peak_rate", written.peak_rate or written.rate)
    if peak < committed:
        raise BadValueError("the peak rate is below the rate", None, "peak_rate")
    return ir.Rates(committed, written.burst, peak, written.peak_burst or written.burst)
