"""The page of a sweep."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from nfweave.dashboards.formats import Unit, counted, show, some
from nfweave.dashboards.page import Card, Column, Page, Table
from nfweave.dashboards.studies.sweep_charts import MOST_PANELS, Layout
from nfweave.dashboards.studies.sweep_figures import FIGURES, HEADLINES, PROVENANCE
from nfweave.models.studies.sweep import Cell, Plot, Row, Sweep

_ENDS = "_low", "_high"


def sweep_page(sweep: Sweep, plot: Plot) -> Page:
    figures, layout = _headlines(sweep, plot), Layout(sweep, plot.x)
    notes = list(sweep.notes)
    if len(layout.panels) > MOST_PANELS:
        notes.append(f"The charts show {MOST_PANELS} of {len(layout.panels):,} combinations. The tables have all.")
    currencies = {row["currency"] for row in sweep.summary}
    if len(currencies) > 1:
        notes.append("The scenarios' costs are in different currencies.")
    total, seeds = len(sweep.runs), len(sweep.runs) // len(sweep.summary)
    verdict = f"{sweep.failed:,} of {counted(total, 'run')} failed" if sweep.failed else f"{counted(total, 'run')} done"
    failures = [_failures(sweep)] if sweep.failed else []
    versions = sorted({str(row["nfweave_version"]) for row in sweep.runs if row["nfweave_version"]})
    maker = f"nfweave {some(versions)}".strip()
    return Page(
        "sweep",
        sweep.name,
        verdict + f", {sweep.reused:,} kept from an earlier sweep" * bool(sweep.reused),
        not sweep.failed,
        _cards(sweep, seeds),
        [*failures, *layout.charts(figures), _summary(sweep, figures, seeds), _runs(sweep, figures)],
        notes,
        str(only) if len(currencies) == 1 and (only := currencies.pop()) else None,
        f"Times are measured. Every other figure is planned or simulated by {maker}. "
        "Bands, whiskers and ± are Student's 95% confidence intervals for the mean over seeds.",
    )


def _headlines(sweep: Sweep, plot: Plot) -> list[Column]:
    """Acceptance goes wherever cost does, as a solver that refuses more pays less."""
    known = {figure.key: figure for figure in FIGURES[sweep.run]}
    keys = list(plot.figures or HEADLINES[sweep.run])
    if any(known[key].unit == "money" for key in keys):
        keys[:0] = ["acceptance", *(["unplaced"] if any(row.get("unplaced") for row in sweep.runs) else [])]
    return [known[key] for key in dict.fromkeys(keys)]


def _cards(sweep: Sweep, seeds: int) -> list[Card]:
    points = len(sweep.summary) // len(sweep.scenarios) // len(sweep.solvers)
    spent = sum(seconds for row in sweep.runs if isinstance(seconds := row["seconds"], float))
    settings = Card("Parameter settings", f"{points:,}", some(list(sweep.parameters)))
    return [
        Card("Scenarios", f"{len(sweep.scenarios):,}", some(sweep.scenarios)),
        *([settings] if sweep.parameters else []),
        Card("Solvers", f"{len(sweep.solvers):,}", some(sweep.solvers, 6)),
        Card("Seeds", f"{seeds:,}", "" if seeds > 1 else "intervals need two or more"),
        Card("Time in runs", show(spent, "seconds"), "over all workers"),
    ]


def _unit(values: Sequence[Cell]) -> Unit:
    """A number is shown as one only where that loses no digit."""
    numbers = [value for value in values if isinstance(value, int | float)]
    return "number" if numbers and all(value in (round(value), float(f"{value:.4g}")) for value in numbers) else "text"


def _places(sweep: Sweep) -> list[Column]:
    return [
        Column("scenario", "Scenario" if len(sweep.scenarios) > 1 else None),
        *(Column(name, name, _unit(values)) for name, values in sweep.parameters.items()),
        Column("solver", "Solver"),
    ]


def _failures(sweep: Sweep) -> Table:
    counts = Counter((row["solver"], row["error"]) for row in sweep.runs if row["error"])
    rows = [{"solver": solver, "runs": count, "error": error} for (solver, error), count in counts.most_common()]
    columns = Column("solver", "Solver"), Column("runs", "Runs", "count"), Column("error", "Error")
    return Table("failures", "Failures", columns, rows, "Run the sweep again to try these once more.", on_screen=8)


def _summary(sweep: Sweep, shown: Sequence[Column], seeds: int) -> Table:
    columns = [*_places(sweep), Column("runs", "Runs" if sweep.failed else None, "count")]
    columns += Column("failed", "Failed" if sweep.failed else None, "count"), Column("currency", None)
    rows: list[dict[str, Any]] = [dict(row) for row in sweep.summary]
    for figure in (*shown, *(each for each in FIGURES[sweep.run] if each not in shown and each.unit != "text")):
        # A mean of counts is no count.
        unit = "number" if figure.unit == "count" else figure.unit
        columns.append(Column(figure.key, figure.title if figure in shown else None, unit))
        if figure in shown:
            for row in rows:
                row[f"{figure.key}_margin"] = _margin(row, figure.key)
            varies = any(row[f"{figure.key}_margin"] for row in rows)
            columns.append(Column(f"{figure.key}_margin", "±" if varies else None, unit))
        columns += (Column(figure.key + end, None, unit) for end in _ENDS)
    note = f"Means over {seeds} seeds. ± is the 95% confidence interval, where seeds differ." if seeds > 1 else ""
    return Table("summary", "Summary", columns, rows, note, on_screen=30)


def _margin(row: Row, key: str) -> float | None:
    mean, low, high = (row[key + end] for end in ("", *_ENDS))
    if not (isinstance(mean, float) and isinstance(low, float) and isinstance(high, float)):
        return None
    return max(high - mean, mean - low)


def _runs(sweep: Sweep, shown: Sequence[Column]) -> Table:
    columns = [*_places(sweep), Column("seed", "Seed", "count"), *shown]
    columns += (each._replace(title=None) for each in FIGURES[sweep.run] if each not in shown)
    columns += Column("currency", None), Column("error", "Error" if sweep.failed else None)
    return Table("runs", "Runs", [*columns, *(Column(key, None) for key in PROVENANCE)], sweep.runs, on_screen=0)
