"""What an experiment found: one description serves its JSON, its CSV, its picture and the index."""

from typing import Literal

from nfweave.dashboards.formats import Unit, show
from nfweave.dashboards.page import Axis, Column, Table
from nfweave.models.plan import Part

Source = Literal["measured", "RTL", "simulated", "from the paper"]
Relation = Literal["about", "at least", "at most"]
Outcome = Literal["holds", "differs", "cannot be tested here"]

_CSV_COLUMNS = "panel", "series", "source", "x", "x_title", "x_unit", "y", "y_title", "y_unit", "low", "high", "seeds"


class Panel(Part):
    name: str
    title: str
    x: Axis
    """With the unit `text`, the points are grouped bars."""
    y: Axis
    style: Literal["marked", "line", "steps"] = "marked"


class Point(Part):
    panel: str
    series: str
    source: Source
    x: int | float | str
    y: float | None
    low: float | None = None
    high: float | None = None
    """The ends of the mean's 95% interval, where there were several runs."""
    seeds: tuple[int, ...] = ()


class Mark(Part):
    """A place on a panel's x axis to point out."""

    panel: str
    x: float
    label: str


class Verdict(Part):
    claim: str
    where: str
    outcome: Outcome
    relation: Relation
    stated: float
    tolerance: float
    unit: Unit
    ours: float | None
    sources: list[Source]
    """Of the points that `ours` came from."""
    why: str

    @property
    def theirs_shown(self) -> str:
        margin = f" ± {self.tolerance:.0%}" * (self.relation == "about")
        return f"{self.relation} {show(self.stated, self.unit)}{margin}"

    @property
    def ours_shown(self) -> str:
        return "-" if self.ours is None else f"{show(self.ours, self.unit)} ({', '.join(self.sources)})"

    @property
    def outcome_shown(self) -> str:
        if self.outcome != "differs" or self.ours is None:
            return self.outcome
        if self.unit == "share":
            return f"differs by {100 * (self.ours - self.stated):+.1f} points"
        if self.ours * self.stated <= 0:
            return f"differs by {show(self.ours - self.stated, self.unit, signed=True)}"
        return f"differs: {self.ours / self.stated:,.{3 if self.ours < 100 * self.stated else 6}g} times theirs"


class Reproduction(Part):
    """One experiment's run."""

    format: Literal[1] = 1
    name: str
    paper: str
    figure: str
    title: str
    method: str
    quick: bool
    seed: int
    versions: dict[str, str]
    machine: str
    seconds: float
    error: str | None
    """Why it did not run to its end. It then has no points."""
    notes: list[str]
    verdicts: list[Verdict]
    panels: list[Panel]
    marks: list[Mark]
    points: list[Point]

    @property
    def provenance(self) -> str:
        seeds = sorted({seed for point in self.points for seed in point.seeds} or {self.seed})
        drawn = f"seed {seeds[0]}" if len(seeds) == 1 else f"{len(seeds)} seeds from {seeds[0]} to {seeds[-1]}"
        versions = ", ".join(f"{name} {version}" for name, version in self.versions.items())
        return f"{'Quick' if self.quick else 'Full'} run, {drawn}. {self.machine} {versions}."

    def to_csv(self) -> str:
        """Nothing of the machine or the clock is in it, so a simulation's is the same for the same seed."""
        axes = {
            each.name: {"x_title": each.x.title, "x_unit": each.x.unit, "y_title": each.y.title, "y_unit": each.y.unit}
            for each in self.panels
        }
        rows = [dict(point) | axes[point.panel] for point in self.points]
        return Table(self.name, self.title, [Column(key, None) for key in _CSV_COLUMNS], rows).to_csv()
