"""What a study shows, apart from how: one description serves the terminal, the report, CSV and data frames."""

import csv
import io
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from nfweave.dashboards.formats import Unit
from nfweave.models.network import Network
from nfweave.models.plan import Plan

_FORMULA_STARTS = "=", "+", "-", "@", "\t", "\r"


class Card(NamedTuple):
    title: str
    value: str
    detail: str = ""


class Column(NamedTuple):
    key: str
    title: str | None
    """With None, the column is only in CSV and data frames."""
    unit: Unit = "text"
    signed: bool = False
    brief: bool = True
    """Whether the terminal shows it too."""


@dataclass(frozen=True)
class Table:
    name: str
    title: str
    columns: Sequence[Column]
    rows: Sequence[Mapping[str, Any]]
    """The most important first."""
    note: str = ""
    on_screen: int = 12
    """How many rows the terminal shows."""

    def to_csv(self) -> str:
        text = io.StringIO()
        writer = csv.writer(text)
        writer.writerow(csv_cell(column.key) for column in self.columns)
        writer.writerows([csv_cell(row[column.key]) for column in self.columns] for row in self.rows)
        return text.getvalue()


def csv_cell(value: Any) -> Any:
    """Text that a spreadsheet would run as a formula gets an apostrophe in front."""
    if isinstance(value, list | tuple):
        value = "; ".join(map(str, value))
    return f"'{value}" if isinstance(value, str) and value.startswith(_FORMULA_STARTS) else value


class Axis(NamedTuple):
    title: str
    unit: Unit = "number"
    log: bool = False
    from_zero: bool = True


class Series(NamedTuple):
    label: str
    x: Sequence[float]
    y: Sequence[float | None]
    style: Literal["line", "marked", "steps", "dashed", "points"] = "line"
    """`steps` holds each value until the next."""
    band: tuple[Sequence[float | None], Sequence[float | None]] | None = None
    """The ends of each value's interval."""


@dataclass(frozen=True)
class Lines:
    name: str
    title: str
    x: Axis
    y: Axis
    series: Sequence[Series]
    marks: Sequence[tuple[float, str]] = ()
    """Places on the x axis to point out."""
    note: str = ""


@dataclass(frozen=True)
class Bars:
    """Horizontal, with the first label on top."""

    name: str
    title: str
    axis: Axis
    labels: Sequence[str]
    stacks: Mapping[str, Sequence[float]]
    """By what each part stands for: its length in each bar."""
    intervals: Sequence[tuple[float, float] | None] = ()
    note: str = ""


Chart = Lines | Bars


@dataclass(frozen=True)
class Map:
    """A plan's loads, with some links and sites picked out."""

    title: str
    network: Network
    plan: Plan
    ceiling: float
    bad_links: Sequence[str] = ()
    bad_sites: Sequence[str] = ()
    bad: str = ""
    """What those are, for the legend."""
    chosen_links: Sequence[str] = ()
    chosen_sites: Sequence[str] = ()
    chosen: str = ""


@dataclass(frozen=True)
class Page:
    command: str
    name: str
    verdict: str
    good: bool
    """If not, the command ends with status 3."""
    cards: Sequence[Card] = ()
    sections: Sequence[Table | Chart | Map] = ()
    notes: Sequence[str] = ()
    currency: str | None = None
    method: str = field(default="Every figure is planned with a queueing model. Nothing here was measured.")

    @property
    def tables(self) -> list[Table]:
        return [each for each in self.sections if isinstance(each, Table)]
