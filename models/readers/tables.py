"""Demands from a table: a list with a header, or a square matrix."""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from nfweave.models.chains import Demands
from nfweave.models.errors import BadValueError, shorten, suggest
from nfweave.models.names import folded
from nfweave.models.readers.numbers import decimal_mark, plain_number
from nfweave.models.readers.sheets import Cell, Sheet, csv_readings, text_of, workbook_sheets
from nfweave.models.readers.source import Demand, Quantity, Source

_ROWS_ABOVE_HEADER = 50
_SYNONYMS = {
    **dict.fromkeys(("source", "src", "from", "origin"), "source"),
    **dict.fromkeys(("destination", "target", "dst", "dest", "to"), "destination"),
    **dict.fromkeys(("rate", "demand", "bandwidth"), "rate"),
}
_REQUIRED = ("source", "destination", "rate")
_TRAFFIC = ("arrivals", "burst", "packet_size")
_TEXT = ("source", "destination", "name", "functions", "arrivals", "affinity", "backups")
_NUMERIC = (
    "rate",
    "reverse_rate",
    "reverse_ratio",
    "max_latency",
    "min_availability",
    "max_loss",
    "flows",
    "split",
    "priority",
)
TIME_COLUMNS = {
    **dict.fromkeys(("time", "at", "arrival", "arrival_time", "start", "start_time", "timestamp"), "time"),
    **dict.fromkeys(("lifetime", "duration", "holding_time"), "lifetime"),
    **dict.fromkeys(("end", "end_time", "departure", "departure_time"), "end"),
}
"""Further headings in a table that runs over time, with the key that each gives."""
_COLUMNS = tuple(dict.fromkeys(_TEXT + _NUMERIC + _TRAFFIC))
_IGNORED = ("comment", "comments", "note", "notes", "description")
_NO_DEMAND = ("", "-", "–")
_DATE_OR_CLOCK = re.compile(r"\d[-:/]\d|^\d+\.\d+\.\d{4}")
_UNIT_IN_HEADING = re.compile(
    r"(.+?)(?:\s*[(\[](.+)[)\]]|[ _](?:in )?([kmgt]?b(?:ps|it/s)|[nuµm]?s|min|h))", re.IGNORECASE
)


@dataclass(frozen=True)
class _Table:
    sheet: Sheet
    header: int
    """The header's index among the sheet's rows."""
    is_matrix: bool

    @property
    def heading(self) -> tuple[int, list[str]]:
        line, cells = self.sheet.rows[self.header]
        return line, [text_of(cell) for cell in cells]

    @property
    def body(self) -> list[tuple[int, list[Cell]]]:
        return self.sheet.rows[self.header + 1 :]


def read_table(path: Path, entry: Demands, sites: Collection[str], timed: Collection[str] = ()) -> Source:
    """`timed` are the keys of `TIME_COLUMNS` that it may have."""
    source = Source(str(path))
    table = _find_table(path, entry, {folded(site) for site in sites}, source)
    records = list(_matrix(table, source) if table.is_matrix else _list(table, source, timed))

    def is_number(key: str, cell: Cell) -> bool:
        return isinstance(cell, str) and key not in _TEXT and not (key in timed and _DATE_OR_CLOCK.search(cell))

    numbers = (str(cell) for _, cells, _ in records for key, cell in cells.items() if is_number(key, cell))
    mark = entry.decimal or decimal_mark(numbers)
    for line, cells, units in records:
        try:
            values = {
                key: plain_number(str(cell), mark, point_is_decimal=table.sheet.name != ";")
                if is_number(key, cell)
                else text_of(cell)
                for key, cell in cells.items()
            }
        except BadValueError as error:
            source.fail(error.cause, error.fix, line)
        source.demands.append(_demand(values, units, line))
    return source


def _find_table(path: Path, entry: Demands, sites: set[str], source: Source) -> _Table:
    is_workbook = path.suffix.lower() in (".xlsx", ".xlsm")
    sheets = workbook_sheets(path) if is_workbook else list(csv_readings(path))
    if entry.sheet is not None:
        titles = [sheet.name for sheet in sheets] if is_workbook else []
        if entry.sheet not in titles:
            source.fail(f"there is no sheet {shorten(entry.sheet)}", suggest(entry.sheet, titles))
        sheets = [sheets[titles.index(entry.sheet)]]
    tables = [table for sheet in sheets if (table := _locate(sheet, sites))]
    if is_workbook and len(tables) > 1:
        titles = [table.sheet.name for table in tables]
        source.fail(f"several sheets hold demands: {', '.join(titles)}", f"add sheet: {titles[0]} to the entry")
    if not tables:
        fix = "head the columns source, destination and rate, or give a matrix with the sites along both edges"
        source.fail("no table of demands was found", fix, 1)
    return tables[0]


def _locate(sheet: Sheet, sites: set[str]) -> _Table | None:
    for index, (_, row) in enumerate(sheet.rows[:_ROWS_ABOVE_HEADER]):
        texts = [text_of(cell) for cell in row]
        if len({_column(text)[0] for text in texts}.intersection(_REQUIRED)) >= 2:
            return _Table(sheet, index, is_matrix=False)
        labels = [text for text in texts if text][-max(len(texts) - 1, 1) :]
        known = sum(folded(text) in sites for text in labels)
        # A list that lacks its header has sites too, but they stop short of its last column.
        if known >= 2 or (known == len(labels) == 1 and not texts[0]):
            return _Table(sheet, index, is_matrix=True)
    return None


def _column(heading: str) -> tuple[str, str | None]:
    """A heading's key, and the unit that it states."""
    match = _UNIT_IN_HEADING.fullmatch(heading[:200])
    name, unit = (match[1], match[2] or match[3]) if match else (heading, None)
    key = re.sub(r"[\s-]+", "_", name.strip().lower())
    return _SYNONYMS.get(key, key), unit


_Record = tuple[int, dict[str, Cell], dict[str, str]]
"""A demand's line, its cells by key, and the units that the header states."""


def _list(table: _Table, source: Source, timed: Collection[str]) -> Iterator[_Record]:
    header_line, headings = table.heading
    columns = [(TIME_COLUMNS.get(key, key), unit) for key, unit in map(_column, headings)]
    known = (*timed, *_COLUMNS)
    keys = [key for key, _ in columns]
    for heading, key in zip(headings, keys, strict=True):
        if key and key not in known + _IGNORED:
            fix = f"{suggest(key, known)} A column headed notes is ignored."
            source.fail(f"unknown column {shorten(heading)}", fix, header_line)
        if key in known and keys.count(key) > 1:
            source.fail(f"two columns give the {key}", "keep one of them", header_line)
    for key in _REQUIRED:
        if key not in keys:
            source.fail(f"the column '{key}' is missing", "add it to the header", header_line)
    units = {key: unit for key, unit in columns if unit}
    for line, row in table.body:
        if len(row) > len(keys):
            source.fail("the row has more cells than the header", "put quotes round values with commas", line)
        if row == table.sheet.rows[table.header][1]:
            continue
        cells = {key: cell for key, cell in zip(keys, row, strict=False) if key in known and cell != ""}
        for key in _REQUIRED:
            if key not in cells:
                source.fail(f"the row has no {key}", "fill it in, or remove the row", line)
        yield line, cells, units


def _matrix(table: _Table, source: Source) -> Iterator[_Record]:
    header_line, headings = table.heading
    if not table.body:
        return
    margin = min(next(index for index, cell in enumerate(row) if cell != "") for _, row in table.body)
    if max(len(row) for _, row in table.body) == len(headings) + 1 == margin + len(table.body) + 1:
        headings.insert(margin, "")  # the corner cell was left out
    corner, targets = headings[margin], headings[margin + 1 :]
    rows = [text_of(row[margin]) for _, row in table.body]
    for labels, edge in ((targets, "column"), (rows, "row")):
        if len(set(labels)) < len(labels) or "" in labels:
            source.fail(f"a {edge} of the matrix has no site, or repeats one", "name each site once", header_line)
    stated = re.search(r"\b[kmgt]?b(ps|it/s)\b", corner, re.IGNORECASE)
    for (line, row), name in zip(table.body, rows, strict=True):
        if len(row) > len(headings):
            source.fail("the row has more cells than the header", "put quotes round values with commas", line)
        for target, cell in zip(targets, row[margin + 1 :], strict=False):
            if cell not in _NO_DEMAND:
                yield (
                    line,
                    {"source": name, "destination": target, "rate": cell},
                    {"rate": stated[0]} if stated else {},
                )


def _demand(values: dict[str, str], units: dict[str, str], line: int) -> Demand:
    source, target, rate = (values.pop(key) for key in _REQUIRED)
    terms: dict[str, Any] = {
        key: f"{value}{units[key]}" if key in units and _takes_unit(key, value) else value
        for key, value in values.items()
    }
    if "functions" in terms:
        terms["functions"] = [name for name in re.split(r"\s*(?:->|[,;>|+→])\s*|\s+", terms["functions"]) if name]
    if traffic := {key: terms.pop(key) for key in _TRAFFIC if key in terms}:
        terms["traffic"] = traffic
    return Demand(source, target, Quantity(rate, units.get("rate")), line, terms)


def _takes_unit(key: str, value: str) -> bool:
    measured = key in _NUMERIC or (key in TIME_COLUMNS and not _DATE_OR_CLOCK.search(value))
    return measured and value[-1:].isdigit()
