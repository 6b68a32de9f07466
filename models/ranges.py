"""The values of a parameter: evenly stepped, as a table shows them, and as places on an axis."""

import json
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from decimal import Decimal
from typing import Any, Literal

from nfweave.models import units
from nfweave.models.errors import BadValueError, check_known, shorten

Scale = Literal["number", "share", "bps", "seconds"]

_FIGURE = re.compile(r"([+-]?(?:\d{1,30}\.?\d{0,30}|\.\d{1,30})(?:[eE][+-]?\d{1,2})?)\s*([^\d\s.,+-]\D*)?", re.ASCII)
_RANGE_KEYS = "from", "to", "step"


def _split(value: object) -> tuple[Decimal, str] | None:
    match = _FIGURE.fullmatch(str(value).strip())
    return (Decimal(match[1]), match[2] or "") if match else None


def stepped(given: Mapping[str, Any], most: int) -> list[str]:
    """From `from` to `to`, both included. The step is 1 unless it is given."""
    check_known("key", map(str, given), _RANGE_KEYS)
    for key in ("from", "to"):
        if key not in given:
            raise BadValueError(f"the key '{key}' is missing", "write a range like {from: 1, to: 5, step: 1}")
    parts = {}
    for key, value in given.items():
        if not (part := _split(value)):
            raise BadValueError(f"{shorten(value)} is not a number", "write it like 0.5 or 2Gbps", key)
        parts[key] = part
    (first, unit), (last, _), (step, _) = parts["from"], parts["to"], parts.get("step", (Decimal(1), ""))
    if any(other != unit for _, other in parts.values()):
        raise BadValueError("the range mixes units", "write from, to and step in one unit")
    if step <= 0 or last < first:
        raise BadValueError("the range does not rise", "make step above zero, and to at least from")
    if (last - first) / step >= most:
        raise BadValueError("the range has too many values", f"the limit is {most:,}")
    return [f"{(first + index * step).normalize():f}{unit}" for index in range(int((last - first) / step) + 1)]


def _plain_number(value: object) -> int | float | None:
    part = _split(value)
    if not part or part[1] or re.match(r"0\d", str(value)):  # a site may be called 010
        return None
    return int(part[0]) if re.fullmatch(r"[+-]?\d{1,18}", str(value).strip()) else float(part[0])


def typed(value: Any) -> Any:
    """YAML's text as Python would hold it: numbers and truth values, in lists and dicts too."""
    if isinstance(value, dict):
        return {key: typed(each) for key, each in value.items()}
    if isinstance(value, list):
        return list(map(typed, value))
    if not isinstance(value, str):
        return value
    number = _plain_number(value)
    return {"true": True, "false": False}.get(value.lower(), value) if number is None else number


def cells(values: Sequence[Any]) -> list[int | float | str | None]:
    """One type for a whole column: whole numbers, numbers or text. None stays None."""
    numbers = [_plain_number(value) for value in values]
    if numbers.count(None) > sum(value is None for value in values):
        return [None if value is None else _text(value) for value in values]
    whole = not any(isinstance(number, float) for number in numbers)
    return [number if whole or number is None else float(number) for number in numbers]


def _text(value: Any) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key}: {_text(each)}" for key, each in value.items()) + "}"
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_text, value))}]"
    return json.dumps(value) if value is None or isinstance(value, bool) else str(value)


def places(values: Sequence[object]) -> tuple[Scale, list[float]] | None:
    """Where the values lie on an axis, if they are all figures of one kind."""
    parts = [part for value in values if (part := _split(value))]
    if len(parts) < len(values):
        return None
    written_in = {unit for _, unit in parts}
    if "%" in written_in and written_in <= {"%", ""}:
        return "share", [float(number / 100 if unit else number) for number, unit in parts]
    if written_in != {""}:
        with suppress(BadValueError):
            return "bps", [units.RATE.parse(value) for value in values]
        with suppress(BadValueError):
            return "seconds", [units.SPAN.parse(value) / units.SECOND for value in values]
        with suppress(BadValueError):
            one = units.parse_frequency(f"1{unit_of(values[0])}")
            return "number", [round(units.parse_frequency(value) / one, 9) for value in values]
    return ("number", [float(number) for number, _ in parts]) if len(written_in) == 1 else None


def unit_of(value: object) -> str:
    """On an axis of plain numbers, places count in the first value's unit."""
    return (_split(value) or (0, ""))[1]
