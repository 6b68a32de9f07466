"""An experiment's picture: its panels side by side, and where they came from."""

import io
import math
import textwrap
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure, SubFigure

from nfweave.dashboards import charts
from nfweave.dashboards.formats import show
from nfweave.dashboards.page import Lines, Series
from nfweave.dashboards.reproduction import Panel, Point, Reproduction

_WIDTH, _HEIGHT = 5.8, 3.3
_LETTERS_AN_INCH = 13
_Groups = dict[str, list[Point]]
"""By the legend's label."""


def draw_plate(found: Reproduction) -> dict[str, bytes]:
    """By each file's suffix."""
    groups = {panel.name: _groups(found.points, panel) for panel in found.panels}
    panels = [panel for panel in found.panels if groups[panel.name]]
    columns = min(len(panels), 2)
    heights = [_height(panel, groups[panel.name]) for panel in panels]
    rows = [max(heights[start : start + columns]) for start in range(0, len(panels), columns)]
    width = max(columns * _WIDTH, 7.5)
    with charts.styled():
        figure = Figure((width, sum(rows) + 0.9), layout="constrained")
        title = f"{found.paper}, {found.figure}: {found.title}"
        figure.suptitle(textwrap.fill(title, int(10 * width)), x=0.01, ha="left", size=11, weight="bold")
        figure.supxlabel(textwrap.fill(found.provenance, int(19 * width)), x=0.01, ha="left", size=6.5)
        places = figure.subfigures(len(rows), columns, squeeze=False, height_ratios=rows).flat
        for place, panel in zip(places, panels, strict=False):
            marks = [(mark.x, mark.label) for mark in found.marks if mark.panel == panel.name]
            _panel(place, panel, groups[panel.name], marks)
        images = {"png": io.BytesIO(), "pdf": io.BytesIO()}
        for form, image in images.items():
            figure.savefig(image, format=form, dpi=130)
    return {form: image.getvalue() for form, image in images.items()}


def _groups(points: Sequence[Point], panel: Panel) -> _Groups:
    groups: _Groups = {}
    for point in (point for point in points if point.panel == panel.name):
        groups.setdefault(f"{point.series} ({point.source})", []).append(point)
    return groups


def _legend_columns(groups: _Groups) -> int:
    return max(int(_LETTERS_AN_INCH * _WIDTH) // (6 + max(map(len, groups))), 1)


def _height(panel: Panel, groups: _Groups) -> float:
    points = [point for group in groups.values() for point in group]
    bars = 1 + 0.19 * len(points) + 0.1 * len({point.x for point in points})
    return (bars if panel.x.unit == "text" else _HEIGHT) + 0.2 * math.ceil(len(groups) / _legend_columns(groups))


def _panel(place: SubFigure, panel: Panel, groups: _Groups, marks: Sequence[tuple[float, str]]) -> None:
    axes = place.add_subplot()
    axes.set_title(textwrap.fill(panel.title, 62), loc="left", size=10)
    if panel.x.unit == "text":
        keys = _bars(axes, panel, groups)
    else:
        series = [_series(label, group, panel) for label, group in groups.items()]
        keys = [key for key, _ in charts.lines(axes, Lines(panel.name, panel.title, panel.x, panel.y, series, marks))]
    place.legend(keys, list(groups), loc="outside lower center", ncols=_legend_columns(groups), fontsize=8)


def _series(label: str, group: list[Point], panel: Panel) -> Series:
    points = sorted(group, key=lambda point: float(point.x))
    band = [point.low for point in points], [point.high for point in points]
    # A paper's text states a few values, and nothing about those between them.
    style = "points" if points[0].source == "from the paper" else panel.style
    spread = any(point.low is not None for point in points)
    return Series(label, [float(p.x) for p in points], [p.y for p in points], style, band if spread else None)


def _bars(axes: Axes, panel: Panel, groups: _Groups) -> list[Any]:
    """Each category has a bar for the series that it has, and no gap for the others."""
    categories: dict[str, list[tuple[int, Point]]] = {}
    for index, group in enumerate(groups.values()):
        for point in group:
            categories.setdefault(str(point.x), []).append((index, point))
    keys: dict[int, Any] = {}
    ticks, ends, top = [], [], 0.0
    for members in categories.values():
        ticks.append(top + (len(members) - 1) / 2)
        for row, (index, point) in zip(top + np.arange(len(members)), members, strict=True):
            colour = charts.COLOURS[index % len(charts.COLOURS)]
            hollow: Any = {"fill": False, "hatch": "////"} if point.source == "from the paper" else {}
            keys[index] = axes.barh(row, point.y or 0, 0.82, color=colour, edgecolor=colour, **hollow)
            if point.low is not None and point.high is not None:
                axes.plot((point.low, point.high), (row, row), color=charts.INK, marker="|", linewidth=0.8)
            end = max(point.y or 0, point.high or 0)
            ends += [end] * (end > 0)
            spot: Any = {"xycoords": "data" if end > 0 or not panel.y.log else ("axes fraction", "data")}
            text = show(point.y, panel.y.unit)
            axes.annotate(text, (end, row), (3, 0), textcoords="offset points", va="center", size=8, **spot)
        top += len(members) + 0.55
    axes.set_yticks(ticks, [textwrap.fill(name, 30) for name in categories])
    axes.set_ylim(top - 0.9, -0.65)
    axes.set_ylabel(panel.x.title)
    charts.scale(axes, "x", panel.y, ends)
    if axes.get_xscale() == "log":
        axes.set_xlim(min(ends) / 2, max(ends) * (2 * max(ends) / min(ends)) ** 0.16)
    else:
        axes.set_xlim(right=1.16 * max(ends, default=1))
    axes.grid(axis="x")
    return [keys[index] for index in range(len(groups))]
