"""Flows' labels from a table, in which each row names a flow or a host. Columns that are not needed are ignored."""

import re
from collections.abc import Callable, Iterator
from functools import lru_cache
from ipaddress import ip_network
from pathlib import Path
from typing import Literal, NoReturn

from nfweave.lab.replay.directions import Key
from nfweave.models.errors import BadValueError, Fault, InputError, shorten, suggest
from nfweave.models.names import folded
from nfweave.models.readers.sheets import Sheet, csv_readings, text_of, workbook_sheets
from nfweave.models.rules import PROTOCOLS

CLASH = "\0"
"""The label of a flow that rows give different ones."""

_ROWS_ABOVE_HEADER = 50
_MOST_FORMS = 256
_SOURCE, _TARGET, _ADDRESS = (
    "(s|src|source|client|idorig)",
    "(d|dst|dest|destination|server|idresp)",
    "(ip|addr|address|ipaddr|ipaddress|host)",
)
_HEADINGS = {
    "src": f"{_SOURCE}{_ADDRESS}|src|source|client|sa|idorigh|ip(v6)?src|ipv[46]srcaddr|{_ADDRESS}|prefix",
    "dst": f"{_TARGET}{_ADDRESS}|dst|dest|destination|server|da|idresph|ip(v6)?dst|ipv[46]dstaddr",
    "proto": "(ip)?proto(col)?|pr",
    "src_port": f"(l4|tcp|udp)?{_SOURCE}(port|pt|p)",
    "dst_port": f"(l4|tcp|udp)?({_TARGET}|ds)(port|pt|p)|port",
}
"""As flow meters write them, in lower case and with only their letters and digits. The order is a key's."""
_LABELS = "label", "class", "category", "application", "app"
_ANY = "", "*", "-", "any"
_NAMED = PROTOCOLS | {"igmp": 2, "ipv6": 41, "ah": 51, "ipv6-icmp": 58, "icmp6": 58, "ospf": 89, "pim": 103}
_NAMED |= {"rtp": 17, "rtcp": 17, "udt": 17}  # as Argus names some of UDP
_WITH_PORTS = 6, 17, 132

_Part = tuple[int, int] | None
"""What a row asks of one field: the bits at its end that do not matter, and the others."""
_Form = tuple[int | None, ...]


class Labels:
    """A row fits a flow in either direction. Of several, the one that fixes the most bits wins."""

    def __init__(self, path: Path, column: str | None = None) -> None:
        self._path = path
        self._rows: dict[_Form, dict[tuple[int, ...], str]] = {}
        self.skipped = 0
        """Rows that are not of IP, or have no label."""
        spellings: dict[str, str] = {}
        for line, parts, label in self._read(column):
            rows = self._rows.setdefault(tuple(part and part[0] for part in parts), {})
            values, label = tuple(part[1] for part in parts if part), spellings.setdefault(folded(label), label)
            rows[values] = label if rows.get(values, label) == label else CLASH
            if len(self._rows) > _MOST_FORMS:
                self._fail(f"the rows come in over {_MOST_FORMS} forms", "use fewer lengths of prefix", line)
        if not self._rows:
            self._fail("no row has a label", "add one for each flow or host")
        self._forms = sorted(self._rows, key=_fixed, reverse=True)

    def of(self, key: Key) -> str | None:
        src, dst = (len(each) << 128 | int.from_bytes(each) for each in key[:2])
        ways = (src, dst, key[2], key[3], key[4]), (dst, src, key[2], key[4], key[3])
        found: set[str | None] = set()
        fixed = 0
        for form in self._forms:
            if found and _fixed(form) < fixed:
                break
            fixed, rows = _fixed(form), self._rows[form]
            for way in ways:
                found.add(
                    rows.get(tuple(each >> free for each, free in zip(way, form, strict=True) if free is not None))
                )
            found.discard(None)
        return CLASH if len(found) > 1 else next(iter(found), None)

    def _read(self, column: str | None) -> Iterator[tuple[int, list[_Part], str]]:
        sheet, header, places = self._table(column)
        heading = sheet.rows[header][1]
        for line, row in sheet.rows[header + 1 :]:
            if row == heading:
                continue
            if len(row) > len(heading):
                self._fail("the row has more cells than the header", "put quotes round values with commas", line)
            src, dst, proto, src_port, dst_port, label = (
                text_of(row[at]) if at is not None and at < len(row) else "" for at in places
            )
            try:
                number = _protocol(proto.lower())
                if number is False or not label:
                    self.skipped += 1
                    continue
                # Meters write ICMP's type and code as ports, each in its own way.
                ports = (src_port, dst_port) if number is None or number[1] in _WITH_PORTS else ("", "")
                parts = [_address(src), _address(dst), number, *map(_port, ports)]
            except BadValueError as error:
                self._fail(error.cause, error.fix, line)
            if not any(parts):
                self._fail("the row names no flow or host", "give it an address or a port, or remove it", line)
            yield line, parts, label

    def _table(self, column: str | None) -> tuple[Sheet, int, list[int | None]]:
        is_workbook = self._path.suffix.lower() in (".xlsx", ".xlsm")
        wanted, nearest = [_squeezed(column)] if column else _LABELS, None
        for sheet in workbook_sheets(self._path) if is_workbook else csv_readings(self._path):
            for index, (line, row) in enumerate(sheet.rows[:_ROWS_ABOVE_HEADER]):
                headings = [_squeezed(text_of(cell)) for cell in row]
                places = [self._place(headings, re.compile(each).fullmatch, line) for each in _HEADINGS.values()]
                if places[0] is None and places[1] is None:
                    continue
                if label := next((each for each in wanted if each in headings), None):
                    return sheet, index, [*places, self._place(headings, label.__eq__, line)]
                nearest = line, list(map(text_of, row))
        if nearest:
            fix = f"name the column that holds them with --label-column: {suggest(column or 'label', nearest[1])}"
            self._fail(f"no column is headed {shorten(column or 'label')}", fix, nearest[0])
        fix = "head its columns src, dst, proto, src_port, dst_port and label"
        raise InputError(Fault("no table of labels was found", fix, str(self._path), 1))

    def _place(self, headings: list[str], fits: Callable[[str], object], line: int) -> int | None:
        places = [at for at, heading in enumerate(headings) if fits(heading)]
        if len(places) > 1:
            self._fail(f"columns {places[0] + 1} and {places[1] + 1} give the same thing", "keep one of them", line)
        return places[0] if places else None

    def _fail(self, cause: str, fix: str | None, line: int | None = None) -> NoReturn:
        raise InputError(Fault(cause, fix, str(self._path), line))


def _squeezed(heading: str) -> str:
    return re.sub(r"[\W_]", "", folded(heading[:200]))


@lru_cache(maxsize=_MOST_FORMS)
def _fixed(form: _Form) -> int:
    return sum(bits - free for bits, free in zip((128, 128, 8, 16, 16), form, strict=True) if free is not None)


@lru_cache(maxsize=1 << 16)
def _address(text: str) -> _Part:
    if text.lower() in _ANY:
        return None
    try:
        prefix = ip_network(text.strip("[]"), strict=False)
    except ValueError:
        raise BadValueError(
            f"{shorten(text)} is not an address or prefix", "write it like 10.1.0.7 or 10.1.0.0/16"
        ) from None
    free = prefix.max_prefixlen - prefix.prefixlen
    return free, (prefix.max_prefixlen // 8 << 128 | int(prefix.network_address)) >> free


@lru_cache(maxsize=256)
def _protocol(text: str) -> _Part | Literal[False]:
    """False for what is not IP."""
    if text in _ANY:
        return None
    if text in ("arp", "rarp", "llc"):
        return False
    if (number := _NAMED.get(text, _whole(text))) is None or number > 255:
        raise BadValueError(f"unknown protocol {shorten(text)}", "give its number, or a name like tcp")
    return 0, number


def _port(text: str) -> _Part:
    if text.lower() in _ANY:
        return None
    if (number := _whole(text)) is None or number > 0xFFFF:
        raise BadValueError(f"{shorten(text)} is not a port", "give a number up to 65535, with no separator")
    return 0, number


def _whole(text: str) -> int | None:
    """A data frame writes 443.0 in a column that has blanks."""
    found = re.fullmatch(r"([0-9]{1,5})(?:[.,]00?)?|0x([0-9a-fA-F]{1,4})", text)
    return None if found is None else int(found[1]) if found[1] else int(found[2], 16)
