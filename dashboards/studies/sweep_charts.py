"""Lays a sweep's summary out as charts: a parameter along the axis, a line for each solver, a panel for the rest."""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

from nfweave.dashboards.page import Axis, Bars, Chart, Column, Lines, Series
from nfweave.models.ranges import places, unit_of
from nfweave.models.studies.sweep import Cell, Row, Sweep

MOST_PANELS = 6
_MOST_LINES = 12
_MOST_BARS = 30


class Layout:
    def __init__(self, sweep: Sweep, x: str | None) -> None:
        self._sweep = sweep
        dimensions: dict[str, Sequence[Cell]] = {"solver": sweep.solvers, "scenario": sweep.scenarios}
        varied = {key: values for key, values in (dimensions | sweep.parameters).items() if len(values) > 1}
        numeric = (key for key in sweep.parameters if key in varied and places(varied[key]))
        self._x = x or next(numeric, None)
        self._axis = places(sweep.parameters[self._x]) if self._x else None
        rest = [key for key in varied if key != self._x]
        if self._axis:
            self._within = [key for key in rest if len(varied[key]) <= _MOST_LINES][:1]
        else:
            self._within = [self._x] if self._x else []
            # Solvers are compared within a scenario, whose costs may be far from another's.
            apart = "solver" in varied and len(sweep.scenarios) <= MOST_PANELS
            for key in (key for key in rest if key != "scenario" or not apart):
                sizes = (len(varied.get(each, [0])) for each in (*self._within, key))
                if not self._within or math.prod(sizes) <= _MOST_BARS:
                    self._within.insert(len(self._within) * bool(self._x), key)
        self.panels = self._grouped(sweep.summary, [key for key in rest if key not in self._within])

    def _grouped(self, rows: Sequence[Row], by: Sequence[str]) -> dict[str, list[Row]]:
        groups: dict[str, list[Row]] = {}
        for row in rows:
            groups.setdefault(self._label(row, by), []).append(row)
        return groups

    def _label(self, row: Row, by: Sequence[str]) -> str:
        cells = {key: "unset" if row[key] is None else str(row[key]) for key in by}
        return ", ".join(f"{key} = {cell}" if key in self._sweep.parameters else cell for key, cell in cells.items())

    def charts(self, figures: Sequence[Column]) -> list[Chart]:
        charts: list[Chart] = []
        for number, (panel, rows) in enumerate(list(self.panels.items())[:MOST_PANELS], 1):
            for figure in figures:
                if any(row[figure.key] is not None for row in rows):
                    name = figure.key + f"-{number}" * (len(self.panels) > 1)
                    title = f"{figure.title}: {panel}" if panel else figure.title or ""
                    charts.append((self._lines if self._axis else self._bars)(name, title, figure, rows))
        return charts

    def _lines(self, name: str, title: str, figure: Column, rows: Sequence[Row]) -> Lines:
        assert self._x is not None
        assert self._axis is not None
        scale, spots = self._axis
        spot = dict(zip(self._sweep.parameters[self._x], spots, strict=True))
        series = []
        for label, group in self._grouped(rows, self._within).items():
            ordered = sorted(group, key=lambda row: spot[row[self._x or ""]])
            mean, low, high = (_column(ordered, figure.key + end) for end in ("", "_low", "_high"))
            series.append(Series(label, sorted(spots), mean, "marked" if len(spots) <= 30 else "line", (low, high)))
        whole = scale == "number" and all(spot.is_integer() for spot in spots)
        unit = unit_of(self._sweep.parameters[self._x][0]) if scale == "number" else ""
        x = Axis(
            self._x + f" ({unit})" * bool(unit),
            "count" if whole else scale,
            log=_geometric(sorted(spots)),
            from_zero=False,
        )
        means = [value for value in _column(rows, figure.key) if value is not None]
        wide = figure.unit in ("seconds", "us") and 0 < 30 * min(means) < max(means)
        return Lines(name, title, x, _axis(figure, rows)._replace(log=wide), series, note=_caution(figure, rows))

    def _bars(self, name: str, title: str, figure: Column, rows: Sequence[Row]) -> Bars:
        shown = [row for row in rows if row[figure.key] is not None][:_MOST_BARS]
        mean, low, high = (_column(shown, figure.key + end) for end in ("", "_low", "_high"))
        intervals = [None if ends[0] == ends[1] else ends for ends in zip(low, high, strict=True)]
        labels = [self._label(row, self._within or ["solver"]) for row in shown]
        note = _caution(figure, rows) + f" These are the first {_MOST_BARS}." * (len(rows) > _MOST_BARS)
        return Bars(name, title, _axis(figure, rows), labels, {figure.key: mean}, intervals, note.strip())


def _column(rows: Sequence[Row], key: str) -> list[Any]:
    return [row[key] for row in rows]


def _axis(figure: Column, rows: Sequence[Row]) -> Axis:
    currencies = set(_column(rows, "currency")) if figure.unit == "money" else set()
    currency = currencies.pop() if len(currencies) == 1 else None
    return Axis(f"{figure.title}" + f" ({currency})" * bool(currency), figure.unit)


def _geometric(spots: Sequence[float]) -> bool:
    return len(spots) > 2 and 0 < 16 * spots[0] <= spots[-1] and all(b >= 1.5 * a for a, b in pairwise(spots))


def _caution(figure: Column, rows: Sequence[Row]) -> str:
    refusals = any(row["acceptance"] not in (None, 1) or row.get("unplaced") for row in rows)
    if figure.unit in ("money", "us") and not figure.key.startswith("decision") and refusals:
        return "This counts only what was accepted, and some was refused. Compare it only where acceptance is equal."
    return ""
