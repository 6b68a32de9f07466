"""Means and percentiles with confidence intervals, for latencies that are far from independent.

The run is cut into batches, which are nearly independent. A mean's interval comes from the batch means.
A percentile's comes from the share of each batch that lies above it (Woodruff's method).
"""

import math
from typing import Any

import numpy as np

from nfweave.models.compiled import Records
from nfweave.models.plan import Measured
from nfweave.simulator.fabric import PICOSECONDS

_BATCHES = 20
_STUDENT_T = 2.093
"""95%, with 19 degrees of freedom."""
_PERCENTILES = np.array([50, 95, 99])


def microseconds(picoseconds: float) -> float:
    return round(float(picoseconds) / 1e6, 4)


def measure(tally: Any, latencies: Records, duration: int) -> Measured:
    sent, arrived = int(tally["sent"]), int(tally["sent"] - tally["lost"])
    figures: dict[str, Any] = {"mean_us": None, "p99_us": None}
    if len(latencies):
        figures = _latency_figures(latencies, tally["total"] / arrived) | {"max_us": microseconds(tally["longest"])}
    return Measured(
        packets=sent,
        probes=tally["probes"],
        loss=1 - arrived / sent if sent else 0.0,
        throughput_bps=round(8 * int(tally["bytes"]) * PICOSECONDS / duration),
        **figures,
    )


def _latency_figures(latencies: Records, mean: float) -> dict[str, Any]:
    ordered, count = np.sort(latencies), len(latencies)

    def at(shares: Records) -> Records:
        values: Records = ordered[np.clip(np.ceil(shares * count - 1e-9).astype(int) - 1, 0, count - 1)]
        return values

    shares = _PERCENTILES / 100
    values = at(shares)
    figures: dict[str, Any] = {"mean_us": microseconds(mean)}
    figures |= {f"p{percent}_us": microseconds(value) for percent, value in zip(_PERCENTILES, values, strict=True)}
    if count >= 5 * _BATCHES:
        batches = latencies[: count - count % _BATCHES].reshape(_BATCHES, -1)
        series = np.vstack([batches.mean(axis=1), (batches > values[:, None, None]).mean(axis=2)])
        widths = _STUDENT_T * series.std(axis=1, ddof=1) / math.sqrt(_BATCHES)
        figures["mean_ci_us"] = microseconds(max(mean - widths[0], 0)), microseconds(mean + widths[0])
        for percent, low, high in zip(_PERCENTILES, at(shares - widths[1:]), at(shares + widths[1:]), strict=True):
            figures[f"p{percent}_ci_us"] = microseconds(low), microseconds(high)
    return figures
