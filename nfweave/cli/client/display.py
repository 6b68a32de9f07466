"""The service's answers, for people. Lines are never wrapped, so that ids can be copied and rows searched."""

import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any

Columns = Mapping[str, str | Callable[[Any], str]]
"""By heading: an item's key, or what to make of the item."""


def shown(value: Any, unit: Any = "text", currency: str | None = None) -> str:
    from nfweave.dashboards.formats import show

    return show(None if value in ("", []) else value, unit, currency)


def figure(key: str, unit: str) -> Callable[[Any], str]:
    return lambda item: shown(item[key], unit)


def moment(key: str) -> Callable[[Any], str]:
    """To the second."""
    return lambda item: re.sub(r"\.\d+", "", shown(item[key]))


def pairs(mapping: Mapping[str, Any]) -> str:
    return " ".join(f"{key}={shown(value)}" for key, value in mapping.items())


def printable(text: str) -> str:
    """One tenant's text must not steer an operator's terminal."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f]", lambda found: repr(found[0])[1:-1], text)


def _cell(item: Any, column: str | Callable[[Any], str]) -> str:
    return printable(shown(item.get(column)) if isinstance(column, str) else column(item))


def print_table(items: Sequence[Any], columns: Columns) -> None:
    from rich.cells import cell_len, set_cell_size

    rows = [[each.upper() for each in columns], *([_cell(item, each) for each in columns.values()] for item in items)]
    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        print("  ".join(map(set_cell_size, row, widths)).rstrip())


def print_fields(item: Any, columns: Columns) -> None:
    for heading, column in columns.items():
        if (text := _cell(item, column)) != "-":
            print(f"{heading}: {text}")


def table(columns: Columns) -> Callable[[Any], None]:
    return lambda page: print_table(page["items"], columns)


def fields(columns: Columns) -> Callable[[Any], None]:
    return lambda item: print_fields(item, columns)
