"""Draws a page's charts with Matplotlib."""

import io
import math
import re
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, Literal

import matplotlib
import numpy as np
from matplotlib import ticker
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from nfweave.dashboards.formats import show
from nfweave.dashboards.page import Axis, Bars, Chart, Lines
from nfweave.models.compiled import Floats

INK, _RULE = "#1b2330", "#e1e5ea"
COLOURS = "#2b6fd6", "#e08a00", "#3a9c8c", "#c2418b", "#7a2fd0", "#d6492b", "#8ea4c2", "#8a7a1e", "#5d6878", "#35b5dd"
_MARKERS = "os^Dv<>"
_STYLE: dict[Any, Any] = {
    **dict.fromkeys(("text.color", "axes.labelcolor", "xtick.labelcolor", "ytick.labelcolor"), INK),
    **dict.fromkeys(("axes.edgecolor", "grid.color", "xtick.color", "ytick.color"), _RULE),
    **dict.fromkeys(("axes.spines.top", "axes.spines.right", "legend.frameon"), False),
    "axes.axisbelow": True,
    "font.size": 9,
    "svg.fonttype": "none",
    "text.parse_math": False,  # users' names are text
}
_CLOCK_STEPS = 60, 120, 300, 600, 900, 1800, *(3600 * hours for hours in (1, 2, 3, 4, 6, 12, 24, 48, 168, 720, 2160))
_LABEL_LENGTH = 40
_WIDTH = 6.2
_MOST_TICKS = 9


@contextmanager
def styled(salt: str = "") -> Iterator[None]:
    with matplotlib.rc_context(_STYLE | {"svg.hashsalt": salt}), warnings.catch_warnings():
        # A browser draws an SVG's text in its own fonts.
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        yield


def draw(chart: Chart, form: Literal["svg", "png", "pdf"]) -> bytes:
    """An SVG has no title or background, and takes its colours from the page that it is put in."""
    with styled(chart.name):
        height = min(1 + 0.24 * len(chart.labels), 60) if isinstance(chart, Bars) else 3.2
        figure = Figure((_WIDTH, height), layout="constrained")
        axes = figure.add_subplot()
        keys = _bars(axes, chart) if isinstance(chart, Bars) else lines(axes, chart)
        if len(keys) > 1:
            columns = max(80 // (8 + max(len(label) for _, label in keys)), 1)
            figure.set_figheight(height + 0.2 * math.ceil(len(keys) / columns))
            figure.legend(*zip(*keys, strict=True), loc="outside lower center", ncols=columns)
        if form != "svg":
            axes.set_title(chart.title, loc="left", wrap=True)
        image = io.BytesIO()
        undated: dict[str, Any] = {"svg": dict.fromkeys(("Date", "Creator", "Format", "Type"))}
        figure.savefig(image, format=form, dpi=150, transparent=form == "svg", metadata=undated.get(form))
    drawn = image.getvalue()
    if form == "svg":
        drawn = drawn[drawn.index(b"<svg") :]
        for colour, variable in ((INK, "ink"), (_RULE, "rule")):
            drawn = drawn.replace(f": {colour}".encode(), f": var(--{variable}, {colour})".encode())
    return drawn


def _short(label: str) -> str:
    """Names that are alike tend to differ at their ends."""
    return label if len(label) <= _LABEL_LENGTH else f"{label[: _LABEL_LENGTH - 13]}…{label[-12:]}"


def _numbers(values: Sequence[float | None]) -> Floats:
    return np.array(values, float)


def lines(axes: Axes, chart: Lines) -> list[tuple[Any, str]]:
    keys, heights = [], [y for series in chart.series for y in series.y if y is not None]
    for index, series in enumerate(chart.series):
        colour, style = COLOURS[index % len(COLOURS)], series.style
        (line,) = axes.plot(
            series.x,
            _numbers(series.y),
            color=colour,
            linestyle={"dashed": "--", "points": "none"}.get(style, "-"),
            drawstyle="steps-post" if style == "steps" else "default",
            marker=_MARKERS[index % len(_MARKERS)] if style in ("marked", "points") or len(series.x) == 1 else "",
            # Hollow, so that series which coincide can all be seen.
            markerfacecolor="none" if len(chart.series) > 1 else colour,
            markersize=6 if len(chart.series) > 1 else 4.5,
            linewidth=1.5,
            clip_on=False,
            in_layout=False,
        )
        if series.band:
            low, high = map(_numbers, series.band)
            if chart.y.log and heights and min(heights) > 0:
                low = np.maximum(low, min(heights) / 2)
            if style == "points" or np.isfinite(low).sum() < 2:
                axes.vlines(series.x, low, high, color=colour, linewidth=1)
            else:
                step: Any = "post" if style == "steps" else None
                axes.fill_between(series.x, low, high, color=colour, alpha=0.16, linewidth=0, step=step)
        keys.append((line, _short(series.label)))
    places = sorted({x for series in chart.series for x in series.x})
    scale(axes, "x", chart.x, places)
    scale(axes, "y", chart.y, heights)
    if all(series.style == "marked" for series in chart.series) and _roomy(axes, places):
        axes.set_xticks(places)
    _marks(axes, chart.marks)
    axes.grid()
    return keys


def _across(axes: Axes, places: Sequence[float]) -> Floats:
    """As shares of the x axis."""
    axes.get_xlim()  # settles automatic limits
    points = np.column_stack([places, np.ones(len(places))])
    return np.asarray((axes.transScale + axes.transLimits).transform(points))[:, 0]


def _roomy(axes: Axes, places: Sequence[float]) -> bool:
    """Whether each place can have a tick of its own."""
    if not 0 < len(places) <= _MOST_TICKS:
        return False
    longest = max(len(axes.xaxis.get_major_formatter()(place)) for place in places)
    return bool(np.all(np.diff(_across(axes, places)) > (longest + 2) / 70))


def _marks(axes: Axes, marks: Sequence[tuple[float, str]]) -> None:
    """Marks that stand too close for a label each share the first one's."""
    ordered = sorted(marks)
    for place, _ in ordered:
        axes.axvline(place, color=COLOURS[6], linestyle=":", linewidth=1)
    groups: list[tuple[float, float, list[str]]] = []
    for (place, label), share in zip(ordered, _across(axes, [place for place, _ in ordered]), strict=True):
        if not groups or share - groups[-1][1] > 0.035:
            groups.append((place, share, []))
        groups[-1][2].append(label)
    for place, _, labels in groups:
        text = _short(labels[0]) + f" (+{len(labels) - 1})" * (len(labels) > 1)
        spot: Any = {"xytext": (-1, 3), "textcoords": "offset points", "xycoords": ("data", "axes fraction")}
        axes.annotate(text, (place, 0), rotation=90, ha="right", va="bottom", size=8, in_layout=False, **spot)


def _bars(axes: Axes, chart: Bars) -> list[tuple[Any, str]]:
    keys, places, ends = [], np.arange(len(chart.labels)), np.zeros(len(chart.labels))
    for index, (label, lengths) in enumerate(chart.stacks.items()):
        keys.append((axes.barh(places, lengths, 0.7, ends, color=COLOURS[index % len(COLOURS)]), _short(label)))
        ends = ends + lengths
    for place, interval in enumerate(chart.intervals):
        if interval:
            axes.plot(interval, (place, place), color=INK, marker="|", linewidth=1)
    axes.set_yticks(places, list(map(_short, chart.labels)))
    axes.set_ylim(max(len(places), 1) - 0.4, -0.6)
    scale(axes, "x", chart.axis, ends.tolist())
    axes.grid(axis="x")
    return keys


def scale(axes: Axes, name: Literal["x", "y"], axis: Axis, values: Sequence[float]) -> None:
    """An axis is logarithmic only if all its `values` are above zero."""
    line = axes.xaxis if name == "x" else axes.yaxis
    line.set_label_text(axis.title)
    low, high = line.get_data_interval()
    least = min(values, default=0)
    if axis.log and 0 < least < high:
        axes.set(**{f"{name}scale": "log"})
        if low <= 0:
            axes.set(**{f"{name}lim": (least / 2, 1.2 * high)})
        span = high / least
        plain = ticker.MaxNLocator(6, steps=[1, 2, 5, 10])
        line.set_major_locator(plain if span < 5 else ticker.LogLocator(subs=(1, 2, 5) if span < 300 else (1,)))
        line.set_minor_locator(ticker.NullLocator())
    else:
        if axis.from_zero and low >= 0:
            axes.set(**{f"{name}lim": (0, 1.04 * high if high > 0 else 1)})
            low = 0
        step = next((each for each in _CLOCK_STEPS if high - low <= 7 * each), None)
        clock = axis.unit == "seconds" and step and high - low > 180
        plain = ticker.MaxNLocator(6, steps=[1, 2, 5, 10], integer=axis.unit == "count")
        line.set_major_locator(ticker.MultipleLocator(step or 1) if clock else plain)
    line.set_major_formatter(ticker.FuncFormatter(lambda value, _: _tick(float(value), axis)))


def _tick(value: float, axis: Axis) -> str:
    return re.sub(r"(\.\d*[1-9])0+%$|\.0+%$", r"\1%", show(value, axis.unit))
