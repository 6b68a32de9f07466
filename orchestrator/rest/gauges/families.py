"""The forms that a gauge takes."""

import time
from collections.abc import Mapping
from typing import Any

from prometheus_client.core import GaugeMetricFamily, Metric


def gauge(name: str, text: str, value: float) -> Metric:
    return GaugeMetricFamily(f"nfweave_{name}", text, value)


def gauges(name: str, text: str, labels: list[str], values: Mapping[Any, float]) -> Metric:
    """A key of `values` is its label's value, or a tuple of them."""
    family = GaugeMetricFamily(f"nfweave_{name}", text, labels=labels)
    for key, value in values.items():
        family.add_metric(key if isinstance(key, tuple) else [key], value)
    return family


def age(since: float | None) -> float:
    return max(time.time() - since, 0) if since else 0
