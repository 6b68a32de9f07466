"""The simulator against the node: chains that were not calibrated are predicted, and then compared."""

import csv
import io
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from statistics import mean, median
from typing import Literal, NamedTuple

from nfweave.lab.calibration.cases import LOADS, SIZES, Case
from nfweave.lab.calibration.observing import Observed
from nfweave.lab.calibration.predicting import Predictor
from nfweave.lab.calibration.rounds import Rounds
from nfweave.models.profiles import ProfileFile
from nfweave.models.progress import Progress

Figure = Literal["saturation_mpps", "median_us", "p99_us"]
TARGETS: dict[Figure, float] = {"saturation_mpps": 0.1, "median_us": 0.2}
"""How far a prediction may be from the measurement."""
NAMES: dict[Figure, str] = {"saturation_mpps": "Saturation", "median_us": "Median latency", "p99_us": "p99 latency"}

_BUSY = 0.1


class Row(NamedTuple):
    chains: str
    size: str
    load: float | None
    """A share of the measured saturation."""
    figure: Figure
    measured: float
    simulated: float
    without_workers: float
    """What is simulated for a server that does not state its `workers`."""

    @property
    def error(self) -> float:
        return self.simulated / self.measured - 1

    @property
    def missed(self) -> bool:
        return self.figure in TARGETS and abs(self.error) > TARGETS[self.figure]

    @property
    def shown(self) -> str:
        return f"{self.measured:.{2 if self.load is None else 1}f} {self.error:+4.0%}{'*' if self.missed else ' '}"


@dataclass(frozen=True)
class Check:
    rows: list[Row]
    disturbed: float
    """The share of the batches in which another process got in the way."""

    def records(self) -> list[dict[str, object]]:
        return [
            {key: round(value, 4) if isinstance(value, float) else value for key, value in each.items()}
            for each in (row._asdict() | {"error": row.error, "missed": row.missed} for row in self.rows)
        ]

    def to_csv(self) -> str:
        writer = csv.DictWriter(text := io.StringIO(), [*Row._fields, "error", "missed"], lineterminator="\n")
        writer.writeheader()
        writer.writerows(self.records())
        return text.getvalue()

    def tables(self) -> Iterator[tuple[str, list[str], list[list[str]]]]:
        """Titles, headings and cells, with a line for each case and size."""
        loads = [f"{100 * load:g}% load" for load in LOADS]
        for title, first, figures in (
            ("Saturation and median latency", ["Mpps"], TARGETS.keys()),
            ("p99 latency", [], NAMES.keys() - TARGETS.keys()),
        ):
            lines = groupby((row for row in self.rows if row.figure in figures), lambda row: (row.chains, row.size))
            cells = [[*key, *(row.shown for row in rows)] for key, rows in lines]
            said = f"{title} in us, as measured, with the simulator's error." + " A * marks a miss." * bool(first)
            yield said, ["Chain", "Bytes", *first, *loads], cells

    def summary(self) -> Iterator[str]:
        for figure, name in NAMES.items():
            rows = [each for each in self.rows if each.figure == figure]
            if errors := [each.error for each in rows]:
                usual, worst = median(map(abs, errors)), max(errors, key=abs)
                said = f"{name}: the median error is {usual:.0%}, and the worst {worst:+.0%}."
                held = f" {sum(not each.missed for each in rows)} of {len(rows)} are within"
                yield said + (f"{held} {TARGETS[figure]:.0%}." if figure in TARGETS else "")
        if self.disturbed > _BUSY:
            yield f"The machine was busy: other work got in the way of {self.disturbed:.0%} of the batches."


def check(rounds: Rounds, profiles: ProfileFile, progress: Progress) -> Check:
    rows: list[Row] = []
    for number, (case, observed) in enumerate(rounds.observed):
        progress(f"Simulating {case.name}", number / len(rounds.observed))
        rows += _compare(case, observed, profiles)
    disturbed = [each.disturbed for _, sizes in rounds.observed for size in sizes for each in size.loads]
    return Check(rows, mean(disturbed or [0]))


def _compare(case: Case, observed: Sequence[Observed], profiles: ProfileFile) -> Iterator[Row]:
    """The simulator is told the rate that was sent, and nothing else that was measured."""
    both = Predictor(case, profiles, workers=1), Predictor(case, profiles, workers=None)
    for size, full, loads in observed:
        rates = (each.saturation(SIZES[size]) / 1e6 for each in both)
        yield Row(case.name, size, None, "saturation_mpps", full / 1e6, *rates)
        for load, pps, latency, _ in loads:
            medians, tails = zip(latency, *(each.latency(SIZES[size], pps) for each in both), strict=True)
            yield Row(case.name, size, load, "median_us", *medians)
            yield Row(case.name, size, load, "p99_us", *tails)
