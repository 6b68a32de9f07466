"""Turns a study's options into the keys that its file would have."""

import re
from itertools import pairwise
from pathlib import Path
from typing import Any

from nfweave.models.errors import BadValueError, bad_input, shorten
from nfweave.models.readers.document import parse_value
from nfweave.models.studies.changes import MAX_PERIODS, parse_factor

_ADDITION = re.compile(r"(device|link|chain):\s*(?:(\{.*\})|(.+)@([^=]+)(?:=(.+))?)", re.IGNORECASE | re.DOTALL)
_SETTING = re.compile(r"(.+?:.+?):([^:=]+)=(.+)", re.DOTALL)


def changes_in(
    fail: list[str], scale: list[str], add: list[str], remove: list[str], settings: list[str]
) -> list[dict[str, Any]]:
    """In the order that one file would apply them."""
    with bad_input():
        changes = [*map(_addition, add), *map(_setting, settings)]
    changes += [{"scale": {pattern or "*": factor}} for pattern, _, factor in (each.rpartition("=") for each in scale)]
    return [*changes, {"remove": remove, "fail": fail}]


def _addition(text: str) -> dict[str, Any]:
    match = _ADDITION.fullmatch(text.strip())
    if not match or not (match[2] or match[1].lower() == "device"):
        fix = "write device:ENTRY@SITE[=COUNT], or a kind and its keys, as in 'link:{between: [a, b], ...}'"
        raise BadValueError(f"--add {shorten(text)} is not understood", fix)
    entry = parse_value(match[2], "--add") if match[2] else {"name": match[3], "site": match[4], "count": match[5]}
    return {"add": {f"{match[1].lower()}s": entry}}


def _setting(text: str) -> dict[str, Any]:
    if not (match := _SETTING.fullmatch(text)):
        raise BadValueError(
            f"--set {shorten(text)} is not KIND:NAME:KEY=VALUE", "write it like chain:web:max_latency=2ms"
        )
    value = parse_value(match[3], "--set")
    for key in reversed(match[2].split(".")):
        value = {key.strip(): value}
    return {"set": {match[1]: value}}


def forecast_in(
    file: Path | None, growth: str | None, periods: int | None, demand: str | None, length: str | None
) -> Path | dict[str, Any]:
    with bad_input():
        if [file, growth, demand].count(None) != 2 or (periods and growth is None) or (length and file):
            raise BadValueError(
                "give one forecast", "use --growth with --periods, or --demand, or --forecast FILE alone"
            )
        if file:
            return file
        if growth is not None:
            steps = [growth] * min(3 if periods is None else periods, MAX_PERIODS + 1)
        else:
            factors = [1.0, *map(parse_factor, (demand or "").split(","))]
            steps = [f"{100 * (later / earlier - 1)}%" for earlier, later in pairwise(factors)]
    return {"length": length, "periods": [{"growth": each} for each in steps]}
