"""Numbers in a table, whichever decimal mark its author uses."""

import re
from collections.abc import Iterable

from nfweave.models.errors import BadValueError, shorten

_LEADING_NUMBER = re.compile(r"[+-]?[\d.,]+(?:[ '’\u00a0\u202f]\d{3}(?!\d)[\d.,]*)*")  # noqa: RUF001
_EITHER_WAY = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")


def _digits(text: str) -> tuple[str, str]:
    """The number that `text` starts with, without grouping spaces, and what follows it."""
    match = _LEADING_NUMBER.match(text)
    return (re.sub(r"[^\d.,+-]", "", match[0]), text[match.end() :]) if match else ("", text)


def _other(mark: str) -> str:
    return "," if mark == "." else "."


def decimal_mark(texts: Iterable[str]) -> str | None:
    """The mark that the first telling number shows. 1.234 and 1,234 tell nothing."""
    for text in texts:
        number = _digits(text)[0]
        marks = [char for char in number if char in ".,"]
        if marks and not _EITHER_WAY.fullmatch(number):
            return _other(marks[-1]) if marks.count(marks[-1]) > 1 else marks[-1]
    return None


def plain_number(text: str, mark: str | None, *, point_is_decimal: bool) -> str:
    """`text` with a decimal point and no grouping. Any unit stays.

    With no `mark` known, `point_is_decimal` says whether the file's form settles 1.234.
    """
    number, rest = _digits(text)
    if mark is None:
        if "," in number or ("." in number and not point_is_decimal):
            raise BadValueError(
                f"{shorten(text)} could have a decimal mark or a thousands separator",
                'add decimal: "." or decimal: "," beside the file\'s name',
            )
        return number + rest
    whole, _, fraction = number.partition(mark)
    grouped = re.fullmatch(rf"[+-]?[1-9]\d{{0,2}}(\{_other(mark)}\d{{3}})+", whole)
    if (_other(mark) in whole and not grouped) or not re.fullmatch(r"\d*", fraction):
        raise BadValueError(f"{shorten(text)} does not fit the decimal mark '{mark}'", "use one mark throughout")
    return whole.replace(_other(mark), "") + (f".{fraction}" if fraction else "") + rest
