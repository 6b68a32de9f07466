"""Means over seeds, with confidence intervals."""

import math
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from statistics import fmean

from nfweave.models.studies.sweep import Cell, Row

_CONFIDENCE = 0.95


@cache
def _student(count: int) -> float:
    from scipy.special import stdtrit

    return float(stdtrit(count - 1, (1 + _CONFIDENCE) / 2))


def interval(values: Sequence[float], most: float = math.inf) -> tuple[float | None, float | None, float | None]:
    """The mean and the ends of Student's interval, which needs two values. The ends stay within 0 and `most`."""
    if len(values) < 2:
        return (float(values[0]) if values else None), None, None
    mean = fmean(values) if len(set(values)) > 1 else float(values[0])
    variance = math.fsum((value - mean) ** 2 for value in values) / (len(values) - 1)
    half = _student(len(values)) * math.sqrt(variance / len(values))
    return mean, max(mean - half, 0.0 if min(values) >= 0 else -math.inf), min(mean + half, most)


def summarise(rows: Iterable[Row], by: Sequence[str], figures: Mapping[str, float]) -> list[Row]:
    """One row for each group that agrees in the columns `by`. `figures` gives the most that each figure can be.

    A row with an `error` is counted as failed, and adds to no mean.
    """
    groups: dict[tuple[Cell, ...], list[Row]] = {}
    for row in rows:
        groups.setdefault(tuple(row[key] for key in by), []).append(row)
    summary = []
    for place, group in groups.items():
        good = [row for row in group if not row.get("error")]
        line: Row = dict(zip(by, place, strict=True)) | {"runs": len(good), "failed": len(group) - len(good)}
        for key, most in figures.items():
            values = [value for row in good if isinstance(value := row[key], int | float)]
            line[key], line[f"{key}_low"], line[f"{key}_high"] = interval(values, most)
        summary.append(line)
    return summary
