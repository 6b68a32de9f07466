"""What a paper states, and the verdict that our points give on it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from nfweave.dashboards.formats import Unit
from nfweave.dashboards.reproduction import Outcome, Point, Relation, Source, Verdict


class UntestableError(Exception):
    """This run's points cannot settle a claim. The message says why."""


class Data:
    """An experiment's own points. The paper's are not among them, so no claim can rest on itself."""

    def __init__(self, points: Sequence[Point]) -> None:
        self._points = [point for point in points if point.source != "from the paper"]
        self.used: set[Source] = set()

    def series(self, panel: str, series: str, source: Source | None = None) -> dict[float | str, float]:
        """Each x's value. `source` tells apart series of one name."""
        points = [p for p in self._points if (p.panel, p.series) == (panel, series) and source in (None, p.source)]
        if len(sources := {point.source for point in points}) != 1:
            raise KeyError(f"{panel} has {len(sources)} series called {series}")
        self.used |= sources
        return {point.x: point.y for point in points if point.y is not None}

    def y(self, panel: str, series: str, x: float | str, source: Source | None = None) -> float:
        values = self.series(panel, series, source)
        if x not in values:
            raise UntestableError(f"This run has no value for {series} at {x}.")
        return values[x]


@dataclass(frozen=True)
class Claim:
    text: str
    where: str
    """The section or table that states it."""
    relation: Relation
    stated: float
    unit: Unit
    ours: Callable[[Data], float] | None
    """With None, it cannot be tested here."""
    why: str | Callable[[Data], str]
    """Why ours would differ, or why it cannot be tested. A claim that holds does not show it."""
    tolerance: float = 0.2
    """For `about`, as a share of what is stated."""

    def judged(self, points: Sequence[Point]) -> Verdict:
        data = Data(points)
        try:
            ours = self.ours(data) if self.ours else None
        except UntestableError as error:
            return self.untested(str(error))
        sources = sorted(data.used)
        if ours is not None and self._met_by(ours):
            return self._verdict("holds", ours, sources, "")
        why = self.why if isinstance(self.why, str) else self.why(data)
        return self.untested(why) if ours is None else self._verdict("differs", ours, sources, why)

    def untested(self, why: str) -> Verdict:
        return self._verdict("cannot be tested here", None, [], why)

    def _met_by(self, ours: float) -> bool:
        if self.relation == "about":
            return abs(ours - self.stated) <= self.tolerance * abs(self.stated)
        return ours >= self.stated if self.relation == "at least" else ours <= self.stated

    def _verdict(self, outcome: Outcome, ours: float | None, sources: list[Source], why: str) -> Verdict:
        stated = {key: getattr(self, key) for key in ("where", "relation", "stated", "tolerance", "unit")}
        return Verdict(claim=self.text, outcome=outcome, ours=ours, sources=sources, why=why, **stated)
