"""How a figure is shown to people, by its unit."""

import math
from collections.abc import Callable, Sequence
from typing import Any, Literal

from nfweave.models.units import MICROSECOND, RATE, SECOND, TIME

Unit = Literal["text", "count", "number", "factor", "money", "bps", "us", "seconds", "share", "availability"]
"""Data keeps plain numbers: bit/s, µs, seconds, and shares from 0 to 1."""

_LONG_SPANS = ("d", 2 * 86400, 86400), ("h", 3600, 3600), ("min", 60, 60)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def some(names: Sequence[str], most: int = 3) -> str:
    return ", ".join(names[:most]) + (f" and {len(names) - most:,} more" if len(names) > most else "")


def _number(amount: float) -> str:
    return f"{amount:,.0f}" if amount >= 1000 else f"{amount:.4g}"


def _money(amount: float) -> str:
    if amount >= 1000:
        return f"{amount:,.0f}"
    return f"{amount:.2f}".removesuffix(".00") if amount >= 0.1 else f"{amount:.2g}"


def _seconds(amount: float) -> str:
    long = (f"{amount / length:.3g} {unit}" for unit, start, length in _LONG_SPANS if amount >= start)
    return next(long, TIME.show(amount * SECOND)) if amount else "0"


def _availability(share: float) -> str:
    """With two digits after the last nine."""
    digits = min(max(math.ceil(-math.log10(1 - share)), 1), 10) if share < 1 else 0
    return f"{100 * share:.{digits}f}%"


_WRITERS: dict[Unit, Callable[[float], str]] = {
    "count": lambda amount: f"{amount:,.0f}",
    "number": _number,
    "factor": lambda amount: f"×{_number(amount)}",
    "money": _money,
    "bps": lambda amount: RATE.show(amount) if amount else "0",
    "us": lambda amount: TIME.show(amount * MICROSECOND) if amount else "0",
    "seconds": _seconds,
    "share": lambda share: f"{100 * share:.3g}%" if share < 9.995 else f"{100 * share:,.0f}%",
    "availability": _availability,
}


def show(value: Any, unit: Unit = "text", currency: str | None = None, *, signed: bool = False) -> str:
    if value is None or (isinstance(value, float) and not math.isfinite(value)):
        return "-"
    if isinstance(value, bool):
        return "yes" if value else "no"
    if unit == "text":
        return some(value, 6) if isinstance(value, list | tuple) else str(value)
    sign = "−" if value < 0 else "+" * (signed and value > 0)
    return sign + _WRITERS[unit](abs(value)) + (f" {currency}" if unit == "money" and currency else "")
