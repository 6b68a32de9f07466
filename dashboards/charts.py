"""Draws a page's charts with Matplotlib."""

import io
import warnings
from collections.abc import Sequence
from typing import Any, Literal

import matplotlib
import numpy as np
from matplotlib import ticker
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from nfweave.dashboards.formats import show
from nfweave.dashboards.page import Axis, Bars, Chart, Lines
from nfweave.models.compiled import Floats

_INK, _RULE = "#1b2330", "#e1e5ea"
_COLOURS = "#2b6fd6", "#e08a00", "#3a9c8c", "#c2418b", "#7a2fd0", "#d6492b", "#8ea4c2", "#8a7a1e", "#5d6878", "#35b5dd"
_MARKERS = "osD^vPX"
_STYLE: dict[Any, Any] = {
    **dict.fromkeys(("text.color", "axes.labelcolor", "xtick.labelcolor", "ytick.labelcolor"), _INK),
    **dict.fromkeys(("axes.edgecolor", "grid.color", "xtick.color", "ytick.color"), _RULE),
    **dict.fromkeys(("axes.spines.top", "axes.spines.right", "legend.frameon"), False),
    "axes.axisbelow": True,
    "font.size": 9,
    "svg.fonttype": "none",
    "text.parse_math": False,  # users' names are text
}
_CLOCK_STEPS = 60, 120, 300, 600, 900, 1800, *(3600 * hours for hours in (1, 2, 3, 4, 6, 12, 24, 48, 168, 720, 2160))
_LABEL_LENGTH = 40


def draw(chart: Chart, form: Literal["svg", "png", "pdf"]) -> bytes:
    """An SVG has no title or background, and takes its colours from the page that it is put in."""
    with matplotlib.rc_context(_STYLE | {"svg.hashsalt": chart.name}), warnings.catch_warnings():
        # A browser draws an SVG's text in its own fonts.
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        height = min(1.2 + 0.24 * len(chart.labels), 9) if isinstance(chart, Bars) else 3.4
        figure = Figure((6.6, height), layout="constrained")
        axes = figure.add_subplot()
        keys = _bars(axes, chart) if isinstance(chart, Bars) else _lines(axes, chart)
        if len(keys) > 1:
            columns = max(80 // (8 + max(len(label) for _, label in keys)), 1)
            figure.legend(*zip(*keys, strict=True), loc="outside lower center", ncols=columns)
        if form != "svg":
            axes.set_title(chart.title, loc="left", wrap=True)
        image = io.BytesIO()
        undated: dict[str, Any] = {"svg": dict.fromkeys(("Date", "Creator", "Format", "Type"))}
        figure.savefig(image, format=form, dpi=150, transparent=form == "svg", metadata=undated.get(form))
    drawn = image.getvalue()
    if form == "svg":
        drawn = drawn[drawn.index(b"<svg") :]
        for colour, variable in ((_INK, "ink"), (_RULE, "rule")):
            drawn = drawn.replace(f": {colour}".encode(), f": var(--{variable}, {colour})".encode())
    return drawn


def _short(label: str) -> str:
    return label if len(label) <= _LABEL_LENGTH else f"{label[: _LABEL_LENGTH - 1]}…"


def _numbers(values: Sequence[float | None]) -> Floats:
    return np.array(values, float)


def _lines(axes: Axes, chart: Lines) -> list[tuple[Any, str]]:
    keys = []
    for index, series in enumerate(chart.series):
        colour, style = _COLOURS[index % len(_COLOURS)], series.style
        (line,) = axes.plot(
            series.x,
            _numbers(series.y),
            color=colour,
            linestyle={"dashed": "--", "points": "none"}.get(style, "-"),
            drawstyle="steps-post" if style == "steps" else "default",
            marker=_MARKERS[index % len(_MARKERS)] if style in ("marked", "points") else "",
            markersize=4,
            linewidth=1.5,
        )
        if series.band:
            low, high = map(_numbers, series.band)
            axes.fill_between(series.x, low, high, color=colour, alpha=0.18, linewidth=0)
        keys.append((line, _short(series.label)))
    _scale(axes, "x", chart.x)
    _scale(axes, "y", chart.y)
    for place, label in chart.marks:
        axes.axvline(place, color=_COLOURS[8], linestyle=":", linewidth=1)
        spot = {"xytext": (3, -2), "textcoords": "offset points", "xycoords": ("data", "axes fraction")}
        axes.annotate(_short(label), (place, 1), rotation=90, va="top", size=8, **spot)  # type: ignore[arg-type]
    axes.grid()
    return keys


def _bars(axes: Axes, chart: Bars) -> list[tuple[Any, str]]:
    keys, places, ends = [], np.arange(len(chart.labels)), np.zeros(len(chart.labels))
    for index, (label, lengths) in enumerate(chart.stacks.items()):
        keys.append((axes.barh(places, lengths, 0.7, ends, color=_COLOURS[index % len(_COLOURS)]), _short(label)))
        ends = ends + lengths
    for place, interval in enumerate(chart.intervals):
        if interval:
            axes.plot(interval, (place, place), color=_INK, marker="|", linewidth=1)
    axes.set_yticks(places, list(map(_short, chart.labels)))
    axes.set_ylim(max(len(places), 1) - 0.4, -0.6)
    _scale(axes, "x", chart.axis)
    axes.grid(axis="x")
    return keys


def _scale(axes: Axes, name: Literal["x", "y"], axis: Axis) -> None:
    line = axes.xaxis if name == "x" else axes.yaxis
    line.set_label_text(axis.title)
    low, high = line.get_data_interval()
    if axis.log and 0 < low < high:
        axes.set(**{f"{name}scale": "log"})
        span = high / low
        plain = ticker.MaxNLocator(6, steps=[1, 2, 5, 10])
        line.set_major_locator(plain if span < 5 else ticker.LogLocator(subs=(1, 2, 5) if span < 1000 else (1,)))
        line.set_minor_locator(ticker.NullLocator())
    else:
        if axis.from_zero and low >= 0:
            axes.set(**{f"{name}lim": (0, 1.04 * high if high > 0 else 1)})
            low = 0
        step = next((each for each in _CLOCK_STEPS if high - low <= 7 * each), None)
        clock = axis.unit == "seconds" and step and high - low > 180
        plain = ticker.MaxNLocator(6, steps=[1, 2, 5, 10], integer=axis.unit == "count")
        line.set_major_locator(ticker.MultipleLocator(step or 1) if clock else plain)
    line.set_major_formatter(ticker.FuncFormatter(lambda value, _: show(float(value), axis.unit)))
